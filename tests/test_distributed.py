"""Fits on a real cluster of worker processes, on loopback."""

import os
import signal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask import delayed
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from baumwelch import distributed, hmm
from baumwelch.base import ConvergenceMonitor
from baumwelch.emissions import Categorical, Gamma, Gaussian
from models import FAMILIES, assert_same_parameters, blank, draw, make, with_a_rare_regime

LENGTHS = [40, 1, 19] * 10
OPTIONS = {"n_iter": 4, "tol": -np.inf, "n_init": 3}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_too_many_parameters_for_the_data(client, caplog):
    model = hmm.CategoricalHMM(2, random_state=0, **OPTIONS)
    distributed.fit(model, [np.array([0, 5, 5, 2000] * 10)] * 2, client)
    assert "degenerate" not in caplog.text
    distributed.fit(model, np.split(np.arange(80), 2), client)
    assert "degenerate" in caplog.text


def shards_of(X):
    return [delayed(tuple)([part, LENGTHS[:3]]) for part in np.split(X, 10)]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_fit_of_one_process(client, family):
    X, _ = draw(family, LENGTHS)
    model = blank(family, **OPTIONS)
    assert distributed.fit(model, shards_of(X), client) is model
    assert_same_parameters(model, blank(family, **OPTIONS).fit(X, LENGTHS), 1e-9)


def test_futures_delayed_and_plain_shards_with_a_subsample(client):
    lengths = [50_000] * 4
    X, _ = draw("poisson", lengths)
    a, b, c, d = np.split(X, 4)
    shards = [client.submit(tuple, [a, None]), (delayed(np.copy)(b), [len(b)]), (c, None), X[:0], d]
    model = distributed.fit(blank("poisson", **OPTIONS), shards, client)
    assert_same_parameters(model, blank("poisson", **OPTIONS).fit(X, lengths), 1e-9)


def test_a_rare_regime_outside_the_sample_is_found(client):
    shards = np.split(with_a_rare_regime(), 4)
    model = distributed.fit(hmm.GaussianHMM(3, random_state=0), shards, client)
    assert np.allclose(model.means_.ravel(), [0, 5, 20], atol=0.3)


def test_scoring_and_decoding(client):
    model, (X, _) = make("full"), draw("full", LENGTHS)
    assert distributed.score(model, shards_of(X), client) == pytest.approx(model.score(X, LENGTHS))
    paths = distributed.predict(model, shards_of(X), client)
    assert_array_equal(np.concatenate(paths), model.predict(X, LENGTHS))
    futures = distributed.predict_proba(model, shards_of(X), client, gather=False)
    assert_allclose(np.concatenate(client.gather(futures)), model.predict_proba(X, LENGTHS))


@pytest.mark.parametrize("interleaved", [False, True])
def test_sequences_that_span_partitions_are_brought_together(client, interleaved):
    lengths = [250, 10, 90, 50]
    X, states = draw("diag", lengths)
    frame = pd.DataFrame(
        {"x": X[:, 0], "mode": np.array(list("abc"))[(states + (X[:, 1] > 0)) % 3]}
    )
    labelled = frame.assign(run=np.repeat(["p", "q", "r", "s"], lengths))
    if interleaved:
        labelled = labelled.iloc[np.argsort(labelled.groupby("run").cumcount(), kind="stable")]
    table = dd.from_pandas(labelled, npartitions=5, sort=False)
    ours, expected = (
        hmm.MixedHMM(2, [Gaussian("x"), Categorical("mode")], random_state=0, **OPTIONS)
        for _ in range(2)
    )
    distributed.fit(ours, table, client, sequence="run")
    assert_same_parameters(ours, expected.fit(frame, lengths), 1e-9)
    decoded = pd.concat(distributed.predict(ours, table, client, sequence="run"))
    assert_array_equal(decoded, expected.predict(frame, lengths)[labelled.index])
    with pytest.raises(ValueError, match="no column 'sequence'"):
        distributed.fit(ours, table, client)


def test_results_come_back_in_the_order_of_the_rows_whatever_the_index(client):
    model, (X, _) = make("diag"), draw("diag", [30] * 3)
    frame = pd.DataFrame(X).assign(run=np.repeat(list("pqr"), 30))
    order = np.arange(90).reshape(3, 30).T.ravel()
    frame = frame.iloc[order].set_axis(np.repeat(range(30), 3))
    table = dd.from_delayed([delayed(frame[a:b]) for a, b in [(0, 2), (2, 2), (2, 50), (50, 90)]])
    frame["state"] = pd.concat(distributed.predict(model, table, client, sequence="run"))
    assert_array_equal(frame["state"], model.predict(X, [30] * 3)[order])
    posteriors = pd.concat(distributed.predict_proba(model, table, client, sequence="run"))
    assert_allclose(posteriors, model.predict_proba(X, [30] * 3)[order])
    score = distributed.score(model, table, client, sequence="run")
    assert score == pytest.approx(model.score(X, [30] * 3))


def test_a_bad_shard_is_named(client):
    X, _ = draw("poisson", LENGTHS)
    X[7 * 60 + 43, 1] = -5
    for call in (distributed.fit, distributed.score):
        with pytest.raises(ValueError, match="shard 7: sequence 2, position 2, column 1"):
            call(make("poisson"), shards_of(X), client)
    with pytest.raises(ValueError, match="shard 1: lengths sum to 3"):
        distributed.fit(blank("poisson"), [(X[:9], [9]), (X[:9], [3])], client)
    with pytest.raises(ZeroDivisionError, match="shard 1 could not be made"):
        distributed.fit(blank("poisson"), [X[:9], delayed(divmod)(1, 0)], client)


def test_a_worker_killed_during_the_fit_changes_nothing(client):
    killed = []

    class Killer(ConvergenceMonitor):
        def report(self, log_prob):
            super().report(log_prob)
            if self.iter == 2:
                holdings = client.has_what()
                busiest = max(holdings, key=lambda worker: len(holdings[worker]))
                killed.append(client.run(os.getpid)[busiest])
                os.kill(killed[0], signal.SIGKILL)

    X, _ = draw("full", LENGTHS)
    expected = distributed.fit(blank("full", **OPTIONS), shards_of(X), client)
    model = blank("full", **OPTIONS)
    model.monitor_ = Killer(-np.inf, 4, False)
    assert_same_parameters(distributed.fit(model, shards_of(X), client), expected, 0)
    assert len(killed) == 1
    assert killed[0] not in client.run(os.getpid).values()


def test_without_a_client_a_local_cluster_is_started():
    X, _ = draw("diag", LENGTHS)
    model = distributed.fit(make("diag", n_iter=2), shards_of(X))
    assert_same_parameters(model, make("diag", n_iter=2).fit(X, LENGTHS), 1e-9)


def test_covariates_reach_the_workers(client):
    rng = np.random.default_rng(0)
    heat, soil = rng.normal(50, 5, 3000), np.repeat(["clay", "loam", "sand"], 1000)
    states = np.cumsum(rng.random(3000) < np.where(heat > 50, 0.3, 0.05)) % 2
    # Each partition holds one level, and only all of them together are of full rank.
    columns = {"y": rng.normal(4 * states), "heat": heat, "soil": soil}
    table = pd.DataFrame(columns | {"id": np.arange(3000) // 100})
    settings = {"transition_covariates": ["heat", "soil"], "stationary": True, "random_state": 0}
    local = hmm.MixedHMM(2, [Gaussian("y")], **settings).fit(table, sequence="id")
    frame, model = dd.from_pandas(table, npartitions=3), hmm.MixedHMM(2, [Gaussian()], **settings)
    distributed.fit(model, frame, client, sequence="id")
    assert_allclose(model.transition_slopes_, local.transition_slopes_, atol=1e-3)
    found = pd.concat(distributed.predict(local, frame, client, sequence="id"))
    assert_array_equal(found, local.predict(table, sequence="id"))


@pytest.mark.parametrize("law", ["gamma", "free"])
def test_durations_reach_the_workers(client, law):
    rng = np.random.default_rng(0)
    states = np.repeat(np.arange(400) % 2, 1 + rng.poisson(9, 400))[:3000]
    table = pd.DataFrame({"y": rng.normal(3 * states), "id": np.arange(3000) // 250})
    settings = {"durations": law, "random_state": 0}
    local, model = (hmm.MixedHMM(2, [Gaussian("y")], **settings) for _ in range(2))
    local.fit(table, sequence="id")
    frame = dd.from_pandas(table, npartitions=3)
    distributed.fit(model, frame, client, sequence="id")
    assert_allclose(model.get_stay_probabilities(30), local.get_stay_probabilities(30), atol=1e-4)
    found = pd.concat(distributed.predict(local, frame, client, sequence="id"))
    assert_array_equal(found, local.predict(table, sequence="id"))


def test_regressions_and_rare_zeros_reach_the_workers(client):
    rng = np.random.default_rng(0)
    x, states = rng.normal(size=3000), np.cumsum(rng.random(3000) < 0.05) % 2
    step = rng.gamma(2, 1 + 4 * states) * (np.arange(3000) != 2950)
    columns = {"y": rng.normal(np.where(states, 2, -1) * x), "step": step, "x": x}
    table = pd.DataFrame(columns | {"id": np.arange(3000) // 100})
    emissions = [Gaussian("y", covariates="x", lags=2), Gamma("step")]
    local, model = (hmm.MixedHMM(2, emissions, random_state=0) for _ in range(2))
    local.fit(table, sequence="id")
    frame = dd.from_pandas(table, npartitions=3)
    distributed.fit(model, frame, client, sequence="id")
    scores = [each.score(table, sequence="id") for each in (model, local)]
    assert_allclose(*scores, atol=1e-3)
    found = pd.concat(distributed.predict(local, frame, client, sequence="id"))
    assert_array_equal(found, local.predict(table, sequence="id"))
