"""Shards that live on Dask workers."""

# Older releases of Dask cannot evaluate `Future[Any]`.
from __future__ import annotations

import copy
import functools
import operator
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof
from distributed import Client, Future, default_client

from .. import _core
from .._reader import Reader
from .._sequences import Pieces, Sequences
from .._shards import Shards, Summary, arguments_of, blamed_on, cut, read, summarise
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
        self._frame = None
        if hasattr(shards, "to_delayed") and hasattr(shards, "columns"):
            self._frame = Regrouped(shards, sequence, client)
            shards = self._frame.shards()
        elif not isinstance(shards, list) or not shards:
            raise ValueError("shards must be a Dask DataFrame, or a list that is not empty")
        self._shards = self._futures(shards)
        slots = list(client.nthreads().values()) or [1]
        spare = max(min(sum(slots) // len(shards), *slots), 1)
        self._threads = spare if model.n_jobs is None else model._threads()

    def name(self, index: int) -> str:
        return f"{'partition' if self._frame else 'shard'} {index}"

    def call(self, method: str) -> list[Future[Any]]:
        """Start a method of the estimator on each shard."""
        model = copy.copy(self._model)
        model.n_jobs = self._threads or None
        by_partition = self._frame if method != "score" else None
        results = self._map(_call, self._shards, model, method, by_partition is not None)
        return by_partition.restore(results) if by_partition else results

    def _summaries(self) -> list[Summary | None]:
        return self._gather(self._map(summarise, self._shards, self._reader))

    def lay_out(self, reader: Reader, model: _core.Model) -> None:
        self._reader = reader
        self._laid_out = self._map(LaidOut, self._shards, reader, self._threads)
        self._gather(self._map(_check, self._laid_out, model))

    def _cut(self, wanted: dict[int, list[Pieces]]) -> list[Sequences]:
        submit = functools.partial(self._client.submit, _apply, pure=False)
        tasks = {index: _Bound(_cut, (sequences,)) for index, sequences in wanted.items()}
        return self._gather([submit(tasks[i], self._laid_out[i], self.name(i)) for i in tasks])

    def e_step(self, model: _core.Model) -> _core.Statistics:
        level = self._tasks(_e_step, self._laid_out, model)
        while len(level) > _FAN_IN:
            groups = (level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN))
            level = [delayed(_add)(*group) for group in groups]
        return _add(*self._client.gather(self._client.compute(level, optimize_graph=False)))

    def worst_stretches(self, model: _core.Model) -> list[_core.Data]:
        found = self._gather(self._map(_worst_stretches, self._laid_out, model))
        return [stretches for stretches in found if stretches]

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
        """Return ``task(shard, name, *shared)`` for each shard."""
        bound: Any = _Bound(task, shared)
        if len(shards) > _FAN_IN:
            # Workers then pass it among themselves, which takes a hop but spares the scheduler.
            bound = delayed(bound, traverse=False)
        return [delayed(_apply)(bound, shard, self.name(i)) for i, shard in enumerate(shards)]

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
                    error.add_note(f"{self.name(index)} could not be made ({shard.key})")
            raise


class _Bound:
    """A task and its shared arguments, as one value that Dask does not look into."""

    def __init__(self, task: Callable[..., Any], shared: tuple[Any, ...]) -> None:
        self.task, self.shared = task, shared


class LaidOut:
    """A shard on its worker, in the form that the engine reads."""

    def __init__(self, shard: Any, name: str, reader: Reader, threads: int) -> None:
        self._arguments = shard, name, reader, threads
        self.reader = reader
        with blamed_on(name):
            self.sequences = read(shard, reader)
            self.data = self.sequences and reader.data(self.sequences, threads).laid_out()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __sizeof__(self) -> int:
        """Tell the scheduler that this is costly to move."""
        return int(sizeof(self._arguments[0])) + sys.getsizeof(self._arguments)


def _same(shard: Any) -> Any:
    return shard


def _apply(bound: _Bound, shard: Any, name: str) -> Any:
    return bound.task(shard, name, *bound.shared)


def _check(shard: LaidOut, name: str, model: _core.Model) -> None:
    with blamed_on(name):
        if shard.data:
            model.check(shard.data)


def _cut(shard: LaidOut, name: str, wanted: list[Pieces]) -> Sequences:
    assert shard.sequences
    with blamed_on(name):
        return cut(shard.sequences, wanted, shard.reader)


def _e_step(shard: LaidOut, name: str, model: _core.Model) -> _core.Statistics:
    with blamed_on(name):
        return model.e_step(shard.data) if shard.data else model.zero_statistics()


def _worst_stretches(shard: LaidOut, name: str, model: _core.Model) -> _core.Data | None:
    return model.worst_stretches(shard.data) if shard.data else None


def _add(*statistics: _core.Statistics) -> _core.Statistics:
    return functools.reduce(operator.add, statistics)


def _call(shard: Any, name: str, model: BaseHMM, method: str, numbered: bool) -> Any:
    X, lengths, evidence = arguments_of(shard)
    with blamed_on(name):
        if not len(rows := adopt(X)):
            return None
        result = getattr(model, method)(rows, lengths, **evidence)
    return numbered_like(X, result) if numbered else result
