"""From the same seed, `baumwelch.hmmlearn` gives hmmlearn's own numbers."""

import inspect
import logging

import numpy as np
import pandas as pd
import pytest
from hmmlearn import hmm as peer
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from baumwelch.hmmlearn import hmm
from models import (
    COVARIANCE_TYPES,
    HMMLEARN_FAMILIES,
    MIXTURES,
    WIDTH,
    assert_same_attributes,
    blank,
    draw,
    make,
)

FAMILIES = HMMLEARN_FAMILIES + MIXTURES
LENGTHS = [200, 1, 99]


def both(family, X, lengths=LENGTHS, **options):
    return [blank(family, module=module, **options).fit(X, lengths) for module in (hmm, peer)]


def priors(family):
    chain = {"startprob_prior": [2, 0.9, 3], "transmat_prior": 0.5 + 2 * np.eye(3)}
    if family in MIXTURES:
        scale = np.eye(WIDTH) if family.endswith(("full", "tied")) else 1.5
        own = {"weights_prior": 2.0, "means_prior": 0.5, "means_weight": 0.3}
        own |= {"covars_prior": scale, "covars_weight": 3.0}
    elif family in COVARIANCE_TYPES:
        own = {"means_prior": np.arange(3.0 * WIDTH).reshape(3, -1), "means_weight": 2}
        own |= {"covars_prior": 0.5, "covars_weight": 7, "min_covar": 0.1}
    else:
        own = {
            "categorical": {"emissionprob_prior": np.array([0.7, 1, 2, 3, 0.5]), "n_features": 5},
            "poisson": {"lambdas_prior": 20.0, "lambdas_weight": 4.0},
        }.get(family, {})
    return own | {name: np.array(value) for name, value in chain.items()}


@pytest.mark.parametrize("with_priors", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_seeded_script(family, with_priors):
    X, _ = draw(family, LENGTHS)
    options = priors(family) | {"n_iter": 60, "implementation": "scaling"} if with_priors else {}
    ours, theirs = both(family, X, random_state=3, **options)
    assert_same_attributes(ours, theirs)
    for call in ("score", "predict_proba", "aic", "bic"):
        assert_allclose(*(getattr(it, call)(X, LENGTHS) for it in (ours, theirs)), 1e-7, 1e-9)
    for algorithm in ("viterbi", "map"):
        assert_allclose(*(it.decode(X, LENGTHS, algorithm)[0] for it in (ours, theirs)))
    # Some classes now hold a generator that has moved on, and a second fit draws from there.
    assert_same_attributes(ours.fit(X), theirs.fit(X))


@pytest.mark.parametrize("family", FAMILIES)
def test_samples_and_paths(family):
    ours, theirs = (make(family, module=module, random_state=4) for module in (hmm, peer))
    ours.n_features = theirs.n_features = make(family).n_features
    for options in ({}, {"currstate": 2}, {"random_state": 9}):
        (X, states), wanted = (it.sample(300, **options) for it in (ours, theirs))
        assert_allclose(X, wanted[0])
        assert X.dtype == wanted[0].dtype
        assert_array_equal(states, wanted[1])
    assert_allclose(ours.get_stationary_distribution(), theirs.get_stationary_distribution())
    assert_array_equal(ours.predict(X.round().astype(int)), theirs.predict(X.round().astype(int)))


@pytest.mark.parametrize("family", ["diag", "mixture-diag", "categorical", "poisson"])
@pytest.mark.parametrize("init_params", ["stmcwel", "tc", ""])
def test_the_global_generator_is_left_where_hmmlearn_leaves_it(family, init_params):
    X, results = draw(family, LENGTHS)[0], []
    for module in (hmm, peer):
        np.random.seed(1)  # noqa: NPY002
        model = make(family, module=module, init_params=init_params).fit(X, LENGTHS)
        results.append((model, np.random.rand()))  # noqa: NPY002
    assert_same_attributes(results[0][0], results[1][0])
    assert results[0][1] == results[1][1]


@pytest.mark.parametrize(
    ("family", "params"),
    [("full", "t"), ("diag", "sm"), ("poisson", "l"), *(("mixture-tied", it) for it in "mcw")],
)
def test_params(family, params):
    assert_same_attributes(*both(family, draw(family, LENGTHS)[0], params=params))


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_a_column_of_zeros_beside_large_numbers(covariance_type):
    X = draw("diag", LENGTHS)[0] * [1e4, 0]
    assert_same_attributes(*both(covariance_type, X))


def test_a_state_with_next_to_no_rows():
    X, models = draw("diag", LENGTHS)[0], [make("diag", module=it, n_iter=3) for it in (hmm, peer)]
    for model in models:
        model.means_[2] = X.max(axis=0) + 6
    assert_same_attributes(*(model.fit(X) for model in models))


def test_tied_paths_and_impossible_sequences():
    X = np.random.default_rng(0).integers(0, 2, (500, 1))
    models = [module.CategoricalHMM(2) for module in (hmm, peer)]
    for model in models:
        model.startprob_, model.transmat_ = [0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]]
        model.emissionprob_ = [[0.9, 0.1, 0], [0.1, 0.9, 0]]
    for rows in (X, np.r_[X[:9], [[2]], X[:9]]):
        ours, theirs = (model.decode(rows) for model in models)
        assert ours[0] == pytest.approx(theirs[0])
        assert_array_equal(ours[1], theirs[1])
    score, posteriors = models[0].score_samples([[0], [2], [1]], [2, 1])
    assert score == -np.inf
    assert_allclose(posteriors, [[np.nan] * 2, [np.nan] * 2, [0.1, 0.9]])


def test_the_last_outcome_of_a_multinomial_takes_what_a_row_lacks():
    X, ours, theirs = (
        draw("multinomial", [30])[0],
        *(make("multinomial", module=it) for it in (hmm, peer)),
    )
    ours.emissionprob_, theirs.emissionprob_ = [[0.24] * 4] * 3, [[0.24] * 3 + [0.28]] * 3
    assert ours.score(X) == pytest.approx(theirs.score(X))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_symbols_in_rows():
    X = draw("categorical", LENGTHS)[0].reshape(-1, 5)
    ours, theirs = both("categorical", X, [20, 40])
    assert_same_attributes(ours, theirs)
    assert_allclose(ours.predict_proba(X[:1]), theirs.predict_proba(X[:1]), atol=1e-9)
    assert_allclose(ours.decode(X, [20, 40])[0], theirs.decode(X, [20, 40])[0])


@pytest.mark.parametrize("form", [pd.DataFrame, np.ndarray.tolist, np.asfortranarray, np.float32])
def test_forms_of_input(form):
    X = form(draw("diag", LENGTHS)[0])
    ours, theirs = both("diag", X, np.int32(LENGTHS))
    assert_allclose(ours.means_, theirs.means_, rtol=1e-5)


@pytest.mark.parametrize(
    ("X", "lengths"), [([0.5, 1.5], None), ([[np.nan, 1]], None), ([[0, 1], [1, 2]], [1, 2])]
)
def test_what_hmmlearn_refuses_is_refused(X, lengths):
    for module in (hmm, peer):
        for call in ("fit", "score", "predict"):
            with pytest.raises(ValueError, match=r"2D|NaN|sum|add up"):
                getattr(make("diag", module=module), call)(np.array(X), lengths)


@pytest.mark.parametrize("name", ["BaseHMM", *peer.__all__])
def test_signatures_and_defaults(name):
    ours, theirs = getattr(hmm, name), getattr(peer, name)
    for method in ("__init__", "fit", "score", "decode", "predict", "sample", "bic"):
        given, wanted = (inspect.signature(getattr(it, method)).parameters for it in (ours, theirs))
        assert [(it.name, it.kind, it.default) for it in given.values()] == [
            (it.name, it.kind, it.default) for it in wanted.values()
        ]
    assert repr(clone(ours(2, n_iter=3))) == repr(theirs(2, n_iter=3))


def test_progress_and_warnings_go_where_hmmlearns_do(capsys, caplog):
    X, printed = draw("diag", LENGTHS)[0], []
    for module in (hmm, peer):
        blank("diag", module=module, verbose=True).fit(X)
        printed.append(np.loadtxt(capsys.readouterr().err.splitlines()))
    assert_allclose(*printed, atol=1e-7)
    with caplog.at_level(logging.WARNING):
        blank("diag", module=hmm).fit(X).fit(X)
    assert {record.name for record in caplog.records} == {"hmmlearn.base"}


class TestDepartures:
    def test_a_state_with_no_rows_keeps_its_parameters(self):
        model, X = make("diag", module=hmm), draw("diag", LENGTHS)[0]
        model.means_[2], before = 1e3, model.transmat_[2]
        assert_array_equal(model.fit(X).means_[2], 1e3)
        assert_array_equal(model.transmat_[2], before)
        assert np.isfinite(model.score(X))

    def test_a_large_offset_changes_no_variance(self):
        X, near, far = draw("full", LENGTHS)[0], *(make("full", module=hmm) for _ in range(2))
        far.means_ = far.means_ + 1e8
        assert_allclose(far.fit(X + 1e8).covars_, near.fit(X).covars_, atol=1e-6)

    def test_variances_are_taken_about_fixed_means(self):
        model, X = make("diag", module=hmm, params="c", n_iter=1), draw("diag", LENGTHS)[0]
        shares = model.predict_proba(X)
        squares = np.einsum("ts,tsc->sc", shares, (X[:, None] - model.means_) ** 2)
        assert_allclose(model.fit(X)._covars_, (squares + 0.01) / shares.sum(axis=0)[:, None])

    def test_a_fitted_spherical_model_samples_each_states_own_variance(self):
        model = blank("spherical", module=hmm).fit(draw("spherical", LENGTHS)[0])
        model._covars_ = np.outer([1, 4, 16], [1, 1])
        X, states = model.sample(3000)
        assert_allclose([X[states == it, 0].var() for it in range(3)], [1, 4, 16], rtol=0.25)

    def test_bad_rows_are_named(self):
        with pytest.raises(ValueError, match=r"sequence 1.* position 2"):
            make("poisson", module=hmm).score([[1, 1]] * 4 + [[1, 0.5]], [2, 3])
        model = make("categorical", module=hmm)
        model.emissionprob_ = [[0.5, 0.5, 0]] * 3
        with pytest.raises(ValueError, match="sequence 2 is impossible"):
            model.fit([[0], [1], [2]], [1, 1, 1])

    def test_constant_counts_and_collapsing_parts_give_no_nan(self):
        assert_allclose(hmm.PoissonHMM(2).fit([[3]] * 20).lambdas_, 3)
        X = np.r_[draw("diag", [100])[0], np.full((20, WIDTH), 50)]
        assert np.isfinite(blank("mixture-full", module=hmm).fit(X).score(X))
