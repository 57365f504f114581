"""A Dask DataFrame with a sequence column, as shards of whole sequences."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import delayed
from distributed import Client

from .._types import Array, Table


class Regrouped:
    """A shard for each partition. A sequence goes to the first partition that holds it.

    The rows of a shard are indexed by their place in the whole frame, since the user's index may
    repeat. That is how results find their way back.
    """

    def __init__(self, frame: Any, sequence: Hashable, client: Client) -> None:
        if sequence not in frame.columns:
            raise ValueError(
                f"there is no column {sequence!r}; name the one that tells sequences apart"
            )
        self._sequence, self._client = sequence, client
        self._partitions = client.compute(frame.to_delayed())
        found = client.gather(
            [client.submit(_labels, part, sequence, i) for i, part in enumerate(self._partitions)]
        )
        self._offsets = np.cumsum([0, *(size for size, _ in found)]).tolist()
        #: For each partition, the labels of its sequences by the shard that they go to.
        self._routes: list[dict[int, list[Hashable]]] = [{} for _ in found]
        owners: dict[Hashable, int] = {}
        for index, (_, labels) in enumerate(found):
            for label in labels:
                self._routes[index].setdefault(owners.setdefault(label, index), []).append(label)

    def shards(self) -> list[Any]:
        """Return the delayed shards. One whose sequences all began earlier has no rows."""
        pieces: list[list[Any]] = [[] for _ in self._partitions]
        for index, routes in enumerate(self._routes):
            for owner, labels in {index: [], **routes}.items():
                opaque = delayed(labels, traverse=False)
                arguments = self._partitions[index], self._offsets[index], self._sequence, opaque
                pieces[owner].append(delayed(_rows)(*arguments))
        return [delayed(_grouped)(self._sequence, *each) for each in pieces]

    def restore(self, results: list[Any]) -> list[Any]:
        """From futures of `numbered_like` for each shard, return those for each partition."""
        tasks = [
            delayed(_restored)(partition, first, *(results[owner] for owner in routes))
            for partition, first, routes in zip(
                self._partitions, self._offsets, self._routes, strict=False
            )
        ]
        return list(self._client.compute(tasks, optimize_graph=False))


def numbered_like(shard: Table, values: Array) -> Any:
    """Return a value, or a row of values, for each row of a shard, in the order of the frame."""
    if values.ndim == 1:
        return pd.Series(values, shard.index, name="state").sort_index()
    return pd.DataFrame(values, shard.index).sort_index()


def _restored(partition: Table, first: int, *results: Any) -> Any:
    if not results:
        return None
    rows = pd.concat([result.loc[first : first + len(partition) - 1] for result in results])
    return rows.sort_index().set_axis(partition.index)


def _labels(partition: Table, sequence: Hashable, index: int) -> tuple[int, list[Hashable]]:
    if partition[sequence].isna().any():
        raise ValueError(f"partition {index}: some rows have no value in the column {sequence!r}")
    return len(partition), partition[sequence].drop_duplicates().tolist()


def _rows(partition: Table, first: int, sequence: Hashable, labels: list[Hashable]) -> Table:
    numbered = partition.set_axis(pd.RangeIndex(first, first + len(partition)))
    wanted = numbered[sequence].isin(labels)
    return numbered if wanted.all() else numbered[wanted]


def _grouped(sequence: Hashable, *pieces: Table) -> tuple[Table, Array]:
    """Return the rows with each sequence together, in order of appearance, and the lengths."""
    frame = pd.concat(pieces)
    codes = frame[sequence].factorize()[0]
    frame = frame.drop(columns=sequence)
    if (np.diff(codes) < 0).any():
        frame = frame.iloc[np.argsort(codes, kind="stable")]
    return frame, np.bincount(codes)
