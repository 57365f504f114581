"""Fits that are right by default, in every family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import baumwelch
from baumwelch import hmm
from models import (
    COVARIANCE_TYPES,
    FAMILIES,
    MIXTURES,
    assert_same_parameters,
    blank,
    draw,
    make,
    tables,
)

NORMAL = COVARIANCE_TYPES + MIXTURES


def assert_valid(model, X):
    model._check()
    assert all(np.isfinite(table).all() for table in tables(model).values())
    assert np.isfinite(model.score(X))


@pytest.mark.parametrize("family", FAMILIES)
def test_default_fits_score_as_well_as_the_truth(family):
    X, _ = draw(family, [1000])
    model = blank(family).fit(X)
    assert model.score(X) >= make(family).score(X)
    assert model.monitor_.converged
    assert np.diff(model.monitor_.history).min() > -1e-8


@pytest.mark.parametrize("family", ["poisson", "diag", "bernoulli"])
def test_seeds_agree_on_the_labels(family):
    X, _ = draw(family, [1500])
    first, second = (blank(family, random_state=seed).fit(X) for seed in (1, 2))
    assert_same_parameters(first, second, 0.01)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_unreachable_state_keeps_its_parameters(family, caplog):
    X, _ = draw(family, [200])
    model = make(family, n_iter=3)
    model.startprob_ = np.array([0.5, 0.5, 0])
    model.transmat_ = np.array([[0.8, 0.2, 0], [0.3, 0.7, 0], [0.2, 0.3, 0.5]])
    before = tables(model)
    model.fit(X)
    assert_valid(model, X)
    assert model.unvisited_states_ == [2]
    assert "states [2]" in caplog.text
    for name, table in tables(model).items():
        if (family, name) != ("tied", "covars_"):
            assert_array_equal(table[2], before[name][2])


@pytest.mark.parametrize("family", FAMILIES)
def test_constant_data_and_single_rows(family):
    row = draw(family, [1])[0]
    for X in (row, np.repeat(row, 30, axis=0)):
        assert_valid(blank(family).fit(X), X)


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e8)])
@pytest.mark.parametrize("family", NORMAL)
def test_units_do_not_matter(family, scale, offset):
    X, _ = draw(family, [400], states=2)
    plain, moved = (blank(family, 2).fit(data) for data in (X, X * scale + offset))
    assert moved.score(X * scale + offset) + X.size * np.log(scale) == pytest.approx(
        plain.score(X), abs=0.01
    )
    assert_array_equal(moved.predict(X * scale + offset), plain.predict(X))


def test_narrow_types_do_not_overflow():
    X = np.random.default_rng(0).integers(100, 128, (500, 2)).astype(np.int8)
    for estimator in (hmm.GaussianHMM, hmm.PoissonHMM, hmm.MultinomialHMM):
        assert_same_parameters(estimator().fit(X), estimator().fit(X.astype(float)), 1e-12)


@pytest.mark.parametrize("family", NORMAL)
def test_min_covar_is_a_floor_at_every_iteration(family):
    X, _ = draw(family, [300])
    model = blank(family, min_covar=4.0).fit(X)
    is_matrix = family not in ("mixture-diag", "mixture-spherical")
    least = np.linalg.eigvalsh(model.covars_).min() if is_matrix else model.covars_.min()
    assert least == pytest.approx(4.0)


def test_rounded_data_do_not_collapse_a_state():
    X = np.round(np.random.default_rng(0).normal(np.repeat([0, 5, 0, 5], 100), 1.5))
    model = hmm.GaussianHMM(3, random_state=0).fit(X)
    assert model.collapsed_states_ == []
    assert model.covars_.min() > 0.01


def test_mixtures_get_their_own_components_from_any_seed():
    X, _ = draw("mixture-tied", [1000])
    truth = make("mixture-tied").score(X)
    for seed in range(20):
        assert blank("mixture-tied").set_params(random_state=seed).fit(X).score(X) >= truth


def test_exact_levels_are_states_and_collapse_only_without_smoothing(caplog):
    X = np.repeat([0.0, 1.0] * 5, 10)
    model = hmm.GaussianHMM(2, random_state=0).fit(X)
    assert_allclose(model.means_.ravel(), [0, 1], atol=1e-3)
    assert (model.collapsed_states_, caplog.text) == ([], "")
    model.set_params(smoothing=False).fit(X)
    assert model.collapsed_states_ == [0, 1]
    assert "collapsed" in caplog.text


def test_stopping_at_the_default_cap_is_reported(caplog):
    X, _ = draw("categorical", [30])
    make("categorical", n_iter=2).fit(X)
    assert "converging" not in caplog.text
    assert make("categorical", tol=-np.inf).fit(X).monitor_.iter == 1000
    assert "before converging" in caplog.text


def test_supplied_parameters_are_not_searched_over():
    X, _ = draw("diag", [500])
    model = make("diag", init_params="stc", params="stc", random_state=0)
    means = model.means_
    assert model.fit(X).means_ is means
    assert model.score(X) >= make("diag").score(X)


def test_acceleration_saves_iterations():
    X, _ = draw("categorical", [3000])
    plain, fast = (make("categorical", accelerate=flag).fit(X) for flag in (False, True))
    assert fast.score(X) > plain.score(X) - 1e-3
    assert fast.monitor_.iter < plain.monitor_.iter / 2
    assert np.diff(fast.monitor_.history).min() > -1e-8


def test_supervised_training_counts():
    X, states = draw("diag", [600])
    model = blank("diag").set_params(smoothing=False).fit(X, known_states=states)
    moves = np.zeros((3, 3))
    np.add.at(moves, (states[:-1], states[1:]), 1)
    assert_allclose(model.transmat_, moves / moves.sum(axis=1, keepdims=True))
    assert_allclose(model.means_, [X[states == state].mean(axis=0) for state in range(3)])


def test_a_few_labels_fix_the_order_of_the_states():
    X, states = draw("poisson", [1000])
    labels = np.where(np.arange(len(X)) % 50 == 0, states, -1)
    assert (blank("poisson").fit(X, known_states=labels).predict(X) == states).mean() > 0.9


@pytest.mark.parametrize("family", FAMILIES)
def test_a_weight_repeats_a_sequence(family):
    a, b, c = np.split(draw(family, [60, 60, 60])[0], 3)
    weighted = make(family, n_iter=4).fit([a, b, c], sequence_weights=[2, 0, 1])
    assert_same_parameters(weighted, make(family, n_iter=4).fit([a, a, c]), 1e-9)


@pytest.mark.parametrize("family", FAMILIES)
def test_training_with_missing_values_climbs(family):
    X = draw(family, [600])[0].astype(float)
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    model = blank(family).fit(X)
    assert np.diff(model.monitor_.history).min() > -1e-8
    assert model.score(X) >= make(family).score(X)


@pytest.mark.parametrize("criterion", ["bic", "aic", "held_out"])
def test_the_number_of_states_is_chosen(criterion):
    X, _ = draw("diag", [1500, 1500])
    held_out = X[1500:] if criterion == "held_out" else None
    selection = baumwelch.select_states(
        blank("diag"), X[:1500], candidates=range(1, 5), criterion=criterion, held_out=held_out
    )
    assert [row["n_components"] for row in selection.table] == [1, 2, 3, 4]
    choose = max if criterion == "held_out" else min
    chosen = choose(selection.table, key=lambda row: row[criterion])["n_components"]
    assert selection.best.n_components == chosen
    assert chosen == 3 or (criterion == "aic" and chosen == 4)
