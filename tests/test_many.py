"""Many fits, and many models' scores, in one call."""

import os
import pickle
import signal
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from baumwelch import FailedFit, fit_each, hmm, score_table
from baumwelch.base import BaseHMM
from baumwelch.emissions import Categorical, Gaussian
from models import FAMILIES, assert_same_parameters, blank, draw, make
from test_hooks import exponential


def data_sets(family, count=4):
    return [draw(family, [60 + 20 * seed], seed=seed)[0] for seed in range(count)]


def assert_same_fits(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert_same_parameters(ours, theirs, 0)
        assert ours.monitor_.history == theirs.monitor_.history


@pytest.mark.parametrize("family", FAMILIES)
def test_the_models_are_those_of_single_fits(family):
    estimator, sets = blank(family, 2, n_jobs=3), data_sets(family)
    assert_same_fits(fit_each(estimator, sets), [clone(estimator).fit(X) for X in sets])
    assert not hasattr(estimator, "startprob_")


@pytest.mark.parametrize("source", [None, np.random.RandomState(1), np.random.default_rng(1)])
def test_seeds_are_drawn_as_clones_draw_them(source):
    estimator, sets = blank("diag", random_state=source, n_init=1, n_iter=1), data_sets("diag")
    np.random.seed(0)  # noqa: NPY002
    found = fit_each(estimator, sets)
    np.random.seed(0)  # noqa: NPY002
    assert_same_fits(found, [clone(estimator).fit(X) for X in sets])


def test_a_dict_with_lengths_evidence_and_a_fixed_state():
    X, states = draw("poisson", [50, 70])
    estimator = blank("poisson", fixed="lambdas:0")
    estimator.lambdas_ = make("poisson").lambdas_
    sets = {"one": X, "two": (X, [50, 70]), "known": (X, None, {"known_states": states})}
    found = fit_each(estimator, sets)
    assert list(found) == list(sets)
    expected = [clone(estimator).fit(X), clone(estimator).fit(X, [50, 70])]
    assert_same_fits(found.values(), [*expected, clone(estimator).fit(X, known_states=states)])
    assert_array_equal(found["two"].lambdas_[0], estimator.lambdas_[0])


@pytest.mark.parametrize("verbose", [False, True])
def test_a_bad_data_set_does_not_lose_the_others(verbose, caplog):
    estimator, (good, other) = blank("poisson", verbose=verbose), data_sets("poisson", 2)
    found = fit_each(estimator, {"a": good, "negative": -1 - good, "empty": [], "b": other})
    assert [bool(model) for model in found.values()] == [True, False, False, True]
    assert_same_fits([found["a"], found["b"]], [clone(estimator).fit(X) for X in (good, other)])
    assert "2 of 4 data sets could not be fitted; the first is 'negative'" in caplog.text
    failure = pickle.loads(pickle.dumps(found["empty"]))
    assert isinstance(failure, FailedFit)
    assert "no observations" in str(failure.error)
    with pytest.raises(AttributeError, match=r"'negative' has no model.*not a count"):
        score_table(found, good)


def test_a_fault_in_every_fit_is_raised():
    with pytest.raises(ValueError, match="covariance_type"):
        fit_each(hmm.GaussianHMM(2, "round"), data_sets("diag"))
    assert fit_each(hmm.GaussianHMM(2), []) == []


def test_classes_with_hooks_are_fitted_and_scored():
    waits = np.random.default_rng(0).exponential(size=(3, 80, 1))
    estimator = exponential(BaseHMM)(2, n_iter=3, random_state=0)
    models = fit_each(estimator, waits)
    assert_same_fits(models, [clone(estimator).fit(X) for X in waits])
    assert_array_equal(score_table(models, waits)[:, 1], models[1].score_sequences(waits))


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_stops_fits_that_would_not_end():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            fit_each(blank("diag", n_iter=10**9, tol=-np.inf), data_sets("diag", 6))
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_column_is_what_its_model_scores(family, count):
    lengths = [9, 1, 30, 4]
    X, states = draw(family, lengths)
    evidence = {"known_states": np.where(states == 0, 0, -1)}
    models = [make(family, 2 + seed % 3, seed, n_jobs=2) for seed in range(count)]
    expected = np.column_stack([it.score_sequences(X, lengths, **evidence) for it in models])
    assert_array_equal(score_table(models, X, lengths, **evidence), expected)


def test_models_that_read_differently_each_read_their_own_way():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=90), "y": rng.normal(5, size=90)})
    frame["s"] = rng.choice(list("abc"), 90)
    models = [hmm.GaussianHMM(2).fit(frame[names]) for names in (["x", "y"], ["y", "x"], ["y"])]
    models += [hmm.CategoricalHMM(2, symbols=list(it)).fit(frame["s"]) for it in ("abc", "cba")]
    models += [hmm.MixedHMM(2, [Gaussian("x"), Categorical("s")]).fit(frame), models[0]]
    sequences = [frame[:40], frame[40:]]
    expected = np.column_stack([model.score_sequences(sequences) for model in models])
    assert_array_equal(score_table(models, sequences), expected)


def test_an_error_names_the_model():
    models = {"wide": hmm.CategoricalHMM().fit([0, 5]), "narrow": hmm.CategoricalHMM().fit([0, 1])}
    with pytest.raises(ValueError, match="model 'narrow': sequence 1, position 0"):
        score_table(models, [[0, 1], [5]])
    with pytest.raises(ValueError, match="no models"):
        score_table([], [0])
