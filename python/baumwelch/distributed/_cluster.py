"""Shards that live on Dask workers."""

# Older releases of Dask cannot evaluate `Future[Any]`.
from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof
from distributed import Client, Future, default_client

from .. import _core
from .._reader import Reader
from .._shards import Outline, Result, Shards, arguments_of, blamed_on, outline_of, read
from .._tables import adopt
from ..base import BaseHMM
from ._frames import Regrouped, numbered_like

#: How many statistics are added at a time. The tree depends on the number of shards alone.
_FAN_IN = 8


@contextmanager
def connected(client: Client | None, may_start: bool = True) -> Iterator[Client]:
    """Give this client, or the current one, or one on a local cluster that lasts for the block."""
    try:
        existing = client or default_client()
    except ValueError:
        if not may_start:
            raise ValueError(
                "futures need a cluster that outlives the call: pass a client"
            ) from None
        existing = None
    if existing:
        yield existing
        return
    # Threads are enough, since the engine releases the interpreter lock, and unlike processes they
    # neither copy the data nor import the user's script again.
    with Client(
        processes=False,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        # Even without a dashboard, the scheduler would claim its usual port.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        memory_limit=None,
        set_as_default=False,
    ) as local:
        yield local


class Cluster(Shards):
    """Each shard is a future. So is its laid-out form, which Dask can make again from it."""

    def __init__(self, client: Client, shards: Any, sequence: Hashable, model: BaseHMM) -> None:
        self._client, self._model = client, model
        self._frame, self.noun = None, "shard"
        if hasattr(shards, "to_delayed") and hasattr(shards, "columns"):
            self._frame, self.noun = Regrouped(shards, sequence, client), "partition"
            shards = self._frame.shards()
        elif not isinstance(shards, list) or not shards:
            raise ValueError("shards must be a Dask DataFrame, or a list that is not empty")
        self._shards = self._futures(shards)
        slots = list(client.nthreads().values()) or [1]
        spare = max(min(sum(slots) // len(shards), *slots), 1)
        self._threads = spare if model.n_jobs is None else model._threads()

    def call(self, method: str) -> list[Future[Any]]:
        """Start a method of the estimator on each shard."""
        model = copy.copy(self._model)
        model.n_jobs = self._threads or None
        by_partition = self._frame if method != "score" else None
        results = self._map(_call, self._shards, model, method, by_partition is not None)
        return by_partition.restore(results) if by_partition else results

    def _outlines(self, reader: Reader) -> list[Outline | None]:
        return self._gather(self._map(_outline, self._shards, reader))

    def lay_out(self, reader: Reader) -> None:
        self._laid_out = self._map(LaidOut, self._shards, reader, self._threads)

    def _each(self, visit: Callable[[int, _core.Data], Result]) -> list[Result]:
        results = self._gather(self._map(_visit, self._laid_out, visit))
        return [result for result in results if result is not None]

    def e_step(self, model: _core.Model) -> _core.Statistics:
        level = self._tasks(_e_step, self._laid_out, model)
        while len(level) > _FAN_IN:
            groups = (level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN))
            level = [delayed(_add)(*group) for group in groups]
        return _add(*self._client.gather(self._client.compute(level, optimize_graph=False)))

    def _futures(self, shards: list[Any]) -> list[Future[Any]]:
        """Make each shard a future. A plain value goes in the graph, to survive a lost worker."""
        lazy = {}
        for index, shard in enumerate(shards):
            parts = shard if isinstance(shard, tuple) else (shard,)
            if not isinstance(shard, Future):
                is_lazy = any(isinstance(part, Delayed | Future) for part in parts)
                lazy[index] = delayed(_same)(shard if is_lazy else delayed(shard, traverse=False))
        made = dict(zip(lazy, self._client.compute(list(lazy.values())), strict=True))
        return [made.get(index, shard) for index, shard in enumerate(shards)]

    def _tasks(
        self, task: Callable[..., Any], shards: Sequence[Future[Any]], *shared: Any
    ) -> list[Any]:
        """Return ``task(shard, index, *shared)`` for each shard."""
        bound: Any = _Bound(self.noun, task, shared)
        if len(shards) > _FAN_IN:
            # Workers then pass it among themselves, which takes a hop but spares the scheduler.
            bound = delayed(bound, traverse=False)
        return [delayed(_apply)(bound, shard, index) for index, shard in enumerate(shards)]

    def _map(
        self, task: Callable[..., Any], shards: Sequence[Future[Any]], *shared: Any
    ) -> list[Future[Any]]:
        return list(self._client.compute(self._tasks(task, shards, *shared), optimize_graph=False))

    def _gather(self, futures: list[Future[Any]]) -> list[Any]:
        """Return the results. A shard that could not be made is named, unlike in Dask's error."""
        try:
            return list(self._client.gather(futures))
        except Exception as error:
            for index, shard in enumerate(self._shards):
                if shard.status in ("error", "lost", "cancelled"):
                    error.add_note(f"{self.noun} {index} could not be made ({shard.key})")
            raise


class _Bound:
    """A task and its shared arguments, as one value that Dask does not look into."""

    def __init__(self, noun: str, task: Callable[..., Any], shared: tuple[Any, ...]) -> None:
        self.noun, self.task, self.shared = noun, task, shared


class LaidOut:
    """A shard on its worker, in the form that the engine reads."""

    def __init__(self, shard: Any, index: int, reader: Reader, threads: int) -> None:
        self._arguments = shard, index, reader, threads
        sequences = read(shard, reader)
        self.data = sequences and reader.data(sequences, threads).laid_out()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __sizeof__(self) -> int:
        """Tell the scheduler that this is costly to move."""
        return int(sizeof(self._arguments[0])) + sys.getsizeof(self._arguments)


def _same(shard: Any) -> Any:
    return shard


def _apply(bound: _Bound, shard: Any, index: int) -> Any:
    with blamed_on(bound.noun, index):
        return bound.task(shard, index, *bound.shared)


def _outline(shard: Any, index: int, reader: Reader) -> Outline | None:
    return outline_of(shard, reader)


def _visit(shard: LaidOut, index: int, visit: Callable[[int, _core.Data], Any]) -> Any:
    return shard.data and visit(index, shard.data)


def _e_step(shard: LaidOut, index: int, model: _core.Model) -> _core.Statistics:
    return model.e_step(shard.data) if shard.data else model.zero_statistics()


def _add(first: _core.Statistics, *others: _core.Statistics) -> _core.Statistics:
    return sum(others, first)


def _call(shard: Any, index: int, model: BaseHMM, method: str, numbered: bool) -> Any:
    X, lengths, evidence = arguments_of(shard)
    if not len(rows := adopt(X)):
        return None
    result = getattr(model, method)(rows, lengths, **evidence)
    return numbered_like(X, result) if numbered else result
