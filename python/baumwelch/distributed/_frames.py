"""A Dask DataFrame with a sequence column, as shards of whole sequences."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import delayed
from distributed import Client

from .._types import Array, Table


def shards_of(frame: Any, sequence: Hashable, client: Client) -> list[Any]:
    """Return a delayed shard for each partition. A sequence goes to the first that holds it."""
    if sequence not in frame.columns:
        raise ValueError(
            f"there is no column {sequence!r}; name the one that tells sequences apart"
        )
    partitions = client.compute(frame.to_delayed())
    found = client.gather(
        [client.submit(_labels, part, sequence, index) for index, part in enumerate(partitions)]
    )
    owners: dict[Hashable, int] = {}
    arriving: list[dict[int, list[Hashable]]] = [{} for _ in partitions]
    leaving: list[list[Hashable]] = [[] for _ in partitions]
    for index, labels in enumerate(found):
        for label in labels:
            if (owner := owners.setdefault(label, index)) != index:
                arriving[owner].setdefault(index, []).append(label)
                leaving[index].append(label)

    def rows(index: int, labels: list[Hashable], wanted: bool) -> Any:
        opaque = delayed(labels, traverse=False)
        return delayed(_rows)(partitions[index], sequence, opaque, wanted)

    return [
        delayed(_grouped)(
            sequence,
            rows(index, leaving[index], wanted=False),
            *(rows(source, labels, wanted=True) for source, labels in arriving[index].items()),
        )
        for index in range(len(partitions))
    ]


def indexed_like(frame: Table, values: Array) -> Any:
    """Return one value, or one row of values, for each row of ``frame`` under its index."""
    if values.ndim == 1:
        return pd.Series(values, frame.index, name="state")
    return pd.DataFrame(values, frame.index)


def _labels(partition: Table, sequence: Hashable, index: int) -> list[Hashable]:
    if partition[sequence].isna().any():
        raise ValueError(f"partition {index}: some rows have no value in the column {sequence!r}")
    return list(partition[sequence].drop_duplicates().tolist())


def _rows(partition: Table, sequence: Hashable, labels: list[Hashable], wanted: bool) -> Table:
    return partition[partition[sequence].isin(labels) == wanted] if labels else partition


def _grouped(sequence: Hashable, *pieces: Table) -> tuple[Table, Array]:
    """Return the rows with each sequence together, in order of appearance, and the lengths."""
    frame = pd.concat(pieces)
    codes = frame[sequence].factorize()[0]
    frame = frame.drop(columns=sequence)
    if (np.diff(codes) < 0).any():
        frame = frame.iloc[np.argsort(codes, kind="stable")]
    return frame, np.bincount(codes)
