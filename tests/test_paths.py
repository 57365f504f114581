"""The likeliest paths, against enumeration."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from baumwelch import hmm
from baumwelch.emissions import Gaussian
from models import FAMILIES, Paths, draw, log_table, make
from test_mixed import frame_of, mixed


def assert_ranked(found, paths, shares, count):
    """The best `count` probabilities, each with a path of its own that has it."""
    assert_allclose(found.probabilities[:, 0], np.sort(shares[shares > 0])[::-1][:count], 1e-9)
    share_of = dict(zip(map(tuple, paths), shares, strict=True))
    assert_allclose(found.probabilities[:, 0], [share_of.pop(tuple(it)) for it in found.states])


@pytest.mark.parametrize("count", [1, 7, 1000])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(family, count):
    model, (X, _) = make(family), draw(family, [5])
    every = Paths(model, log_table(model, X))
    assert_ranked(model.likeliest_paths(X, n_paths=count), every.paths, every.shares, count)


@pytest.mark.parametrize("seed", range(20))
def test_ties_and_impossible_moves(seed):
    rng, model = np.random.default_rng(seed), make("categorical")
    moves = rng.integers(0, 2, (3, 3)) + np.eye(3)
    model.transmat_, model.startprob_ = moves / moves.sum(1, keepdims=True), np.array([0.5, 0, 0.5])
    X = np.where(rng.random((6, 1)) < 0.6, np.nan, rng.integers(0, 4, (6, 1)))
    every = Paths(model, log_table(model, X))
    assert_ranked(model.likeliest_paths(X, n_paths=40), every.paths, every.shares, 40)


def test_end_probabilities():
    model = mixed(end=True)
    table = frame_of(model.sample(4, random_state=3)[0])
    paths = np.array(list(itertools.product(range(3), repeat=len(table))))
    logs = np.array([model.score(table, known_states=path) for path in paths])
    assert_ranked(model.likeliest_paths(table, n_paths=30), paths, special.softmax(logs), 30)


def test_covariates_and_lags():
    rng = np.random.default_rng(0)
    y, z = rng.normal(size=(2, 9))
    emission = Gaussian("y", means=[[0], [1]], covars=[[1], [1]], lags=1)
    emission.lag_slopes = [[[[0.5]]], [[[-0.2]]]]
    model = hmm.MixedHMM(2, [emission], transition_covariates="z")
    model.startprob_, model.transmat_ = np.array([0.3, 0.7]), [[0.9, 0.1], [0.2, 0.8]]
    model.transition_slopes_ = slopes = np.array([[[0], [1.5]], [[-2], [0]]])
    moves = special.log_softmax(np.log(model.transmat_) + z[:, None, None] * slopes[..., 0], axis=2)
    paths = np.array(list(itertools.product(range(2), repeat=8)))
    logs = stats.norm.logpdf(y[1:], paths + np.array([0.5, -0.2])[paths] * y[:-1]).sum(1)
    logs += np.log(model.startprob_[paths[:, 0]])
    logs += moves[range(2, 9), paths[:, :-1], paths[:, 1:]].sum(1)
    found = model.likeliest_paths(pd.DataFrame({"y": y, "z": z}), n_paths=50)
    assert_ranked(found, np.c_[paths[:, 0], paths], special.softmax(logs), 50)


def test_a_long_sequence_against_the_list_recursion():
    model, count = make("categorical"), 25
    X, _ = draw("categorical", [1500])
    logs, moves = np.log(model.emissionprob_[:, X[:, 0]].T), np.log(model.transmat_)
    best = (np.log(model.startprob_) + logs[0])[None]
    for row in logs[1:]:
        best = np.sort((best[:, :, None] + moves).reshape(-1, 3), axis=0)[-count:] + row
    states, found = model.likeliest_paths(X, n_paths=count)
    assert_allclose(found[:, 0] + model.score(X), np.sort(best.ravel())[::-1][:count], 1e-12)
    assert len(np.unique(states, axis=0)) == count
    own = [model.score(X, known_states=path) - model.score(X) for path in states]
    assert_allclose(found[:, 0], own, 1e-10)


def test_each_sequence_has_its_own_ranking():
    model, (X, _) = make("diag"), draw("diag", [1, 40])
    found = model.likeliest_paths(X, [1, 40], n_paths=5)
    assert_array_equal(found.states[0], model.predict(X, [1, 40]))
    assert_array_equal(found.states[:, 1:], model.likeliest_paths(X[1:], n_paths=5).states)
    assert_array_equal(found.states[3:, 0], -1)
    assert found.probabilities[:, 0].sum() == pytest.approx(1)


@pytest.mark.parametrize(("count", "rows"), [(100_001, 5), (100_000, 10_001)])
def test_too_many_are_refused(count, rows):
    with pytest.raises(ValueError, match="more than the limit"):
        make("diag").likeliest_paths(np.zeros((rows, 2)), n_paths=count)
