"""Training, scoring and decoding on a Dask cluster. It needs the extra ``baumwelch[dask]``.

Every function takes the data as ``shards``, in one of two forms:

- a list of futures, delayed values or plain values, each ``(X, lengths)`` or anything else that
  ``fit_batches`` takes as a batch, and each of whole sequences;
- a Dask DataFrame in which the column ``sequence`` says which sequence a row belongs to. Rows keep
  their order, and a sequence that spans partitions is brought together.

Without a ``client`` they use the current one, or else start a local cluster on loopback.
"""

from collections.abc import Hashable
from typing import Any, TypeVar

from distributed import Client

from ..base import BaseHMM
from ..hmm._training import Trainable
from ._cluster import Cluster, connected

__all__ = ["fit", "predict", "predict_proba", "score"]

Estimator = TypeVar("Estimator", bound=Trainable)


def fit(
    model: Estimator, shards: Any, client: Client | None = None, *, sequence: Hashable = "sequence"
) -> Estimator:
    """Do what ``model.fit`` does on all the shards together, and return ``model``.

    The data stay on the workers. Only the sample for the search comes to this process, and then
    one set of statistics for each iteration. If a worker is lost, Dask makes its shards again.
    """
    if not isinstance(model, Trainable):
        raise TypeError(f"only the estimators of baumwelch.hmm train on Dask, not {type(model)}")
    with connected(client) as active:
        model._fit_shards(Cluster(active, shards, sequence, model))
    if not isinstance(shards, list):
        model._keep_sequence_column(sequence)
    return model


def score(
    model: BaseHMM, shards: Any, client: Client | None = None, *, sequence: Hashable = "sequence"
) -> float:
    """Return the log-likelihood of all the shards together."""
    with connected(client) as active:
        scores = active.gather(Cluster(active, shards, sequence, model).call("score"))
    return float(sum(score for score in scores if score is not None))


def predict(
    model: BaseHMM,
    shards: Any,
    client: Client | None = None,
    *,
    sequence: Hashable = "sequence",
    gather: bool = True,
) -> list[Any]:
    """Return the decoded states as an array for each shard, or a Series for each partition.

    A Series has the rows and the index of its partition. An empty shard or partition gives None.
    With ``gather=False`` the results stay on the workers of your client, and futures come back.
    """
    return _each("predict", model, shards, client, sequence, gather)


def predict_proba(
    model: BaseHMM,
    shards: Any,
    client: Client | None = None,
    *,
    sequence: Hashable = "sequence",
    gather: bool = True,
) -> list[Any]:
    """Return the posteriors of each shard, as `predict` returns its states."""
    return _each("predict_proba", model, shards, client, sequence, gather)


def _each(
    method: str,
    model: BaseHMM,
    shards: Any,
    client: Client | None,
    sequence: Hashable,
    gather: bool,
) -> list[Any]:
    with connected(client, may_start=gather) as active:
        futures = Cluster(active, shards, sequence, model).call(method)
        return list(active.gather(futures)) if gather else futures
