"""`baumwelch.vhmm`, against hmmlearn and on real data."""

import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hmmlearn import vhmm as peer
from sklearn.base import clone

import baumwelch
from baumwelch import vhmm
from baumwelch.emissions import Bernoulli, Categorical, Gaussian, NegativeBinomial, Poisson

# Importing hmmlearn's tests turns on NumPy's warnings, which the other tests must not inherit.
with np.errstate():
    from hmmlearn.tests import test_variational_categorical as categorical_suite
    from hmmlearn.tests import test_variational_gaussian as gaussian_suite

KINDS = ["full", "tied", "diag", "spherical"]
LENGTHS = [150, 1, 249]
LEVEL = np.arange(400) // 20 % 2


def normal(width):
    return 3 * LEVEL[:, None] + np.random.default_rng(0).normal(size=(400, width))


def table():
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "x": normal(1)[:, 0],
            "count": rng.poisson(1 + 5 * LEVEL),
            "mark": rng.binomial(1, 0.1 + 0.7 * LEVEL),
            "word": np.array(["a", "b", "c"])[rng.binomial(2, 0.1 + 0.7 * LEVEL)],
        }
    )


def estimators(states=4, **settings):
    families = [Gaussian("x"), Poisson("count"), Bernoulli("mark"), Categorical("word")]
    settings |= {"random_state": 0}
    return [
        (vhmm.VariationalGaussianHMM(states, **settings), table()[["x"]]),
        (vhmm.VariationalGaussianHMM(states, "tied", **settings), normal(2)),
        (vhmm.VariationalPoissonHMM(states, **settings), table()[["count"]]),
        (vhmm.VariationalBernoulliHMM(states, **settings), table()[["mark"]]),
        (vhmm.VariationalCategoricalHMM(states, **settings), table()[["word"]]),
        (vhmm.VariationalMixedHMM(states, families, end=True, **settings), table()),
    ]


def distributions(model):
    suffixes = ("_prior_", "_posterior_")
    return {name: value for name, value in vars(model).items() if name.endswith(suffixes)}


def race(ours, theirs, X):
    """Fit both from hmmlearn's start, and compare all that they learn."""
    theirs._init(X, LENGTHS)
    vars(ours).update(copy.deepcopy(distributions(theirs)))
    theirs.init_params = ours.init_params = ""
    theirs.fit(X, LENGTHS)
    ours.fit(X, LENGTHS)
    assert distributions(ours).keys() == distributions(theirs).keys()
    for name, value in distributions(theirs).items():
        np.testing.assert_allclose(getattr(ours, name), value, rtol=1e-7, err_msg=name)
    return np.array(ours.monitor_.history), np.array(theirs.monitor_.history)


@pytest.mark.parametrize("params", ["ste", "te", "st"])
def test_categorical_iterations_are_hmmlearns(params):
    X = np.random.default_rng(0).binomial(3, 0.1 + 0.7 * LEVEL)[:, None]
    settings = {"n_iter": 200, "tol": 1e-3, "random_state": 1, "params": params}
    ours, theirs = (it.VariationalCategoricalHMM(3, **settings) for it in (vhmm, peer))
    np.testing.assert_allclose(*race(ours, theirs, X), rtol=1e-9)


# hmmlearn treats several diagonal or spherical variances as a matrix; its own layer covers those.
@pytest.mark.parametrize(("kind", "width"), [(it, 1) for it in KINDS] + [("full", 3), ("tied", 3)])
def test_gaussian_iterations_are_hmmlearns(kind, width):
    X, settings = normal(width), {"n_iter": 200, "tol": 1e-3, "random_state": 1}
    models = [it.VariationalGaussianHMM(3, kind, **settings) for it in (vhmm, peer)]
    ours, theirs = race(*models, X)
    # hmmlearn leaves out √(2π).
    np.testing.assert_allclose(ours, theirs - X.size * math.log(math.tau) / 2, rtol=1e-9)
    assert models[0].score(X, LENGTHS) == pytest.approx(models[1].score(X, LENGTHS), rel=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("params", ["stmc", "stc", "m"])
def test_the_bound_never_falls(kind, params):
    X = normal(3)
    start = peer.VariationalGaussianHMM(4, kind, random_state=0)
    start._init(X, LENGTHS)
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    model = vhmm.VariationalGaussianHMM(
        4, kind, n_iter=50, tol=-np.inf, params=params, init_params=""
    )
    vars(model).update(distributions(start))
    history = np.array(model.fit(X, LENGTHS).monitor_.history)
    assert len(history) == 50
    assert np.diff(history).min() > -1e-9
    assert model.lower_bound(X, LENGTHS) >= model.lower_bound_ - 1e-9


def assert_bound_never_falls(model, X, lengths, n_iter):
    model.set_params(n_iter=1, init_params="")
    bounds = [model.fit(X, lengths).lower_bound_ for _ in range(n_iter)]
    assert np.diff(bounds).min() > -1e-8


@pytest.mark.parametrize(
    ("suite", "case", "test"),
    [
        (suite, case, test)
        for suite in (categorical_suite, gaussian_suite)
        for case in dir(suite)
        for test in dir(getattr(suite, case))
        # The two that are left out expect the optimum that hmmlearn's start leads to.
        if case[:4] == "Test" and test[:4] == "test" and not test.endswith(("1d", "_mean", "_em"))
    ],
)
def test_hmmlearns_own_tests_pass_with_the_bound_for_the_score(suite, case, test, monkeypatch):
    monkeypatch.setattr(suite, "vhmm", vhmm)
    monkeypatch.setattr(suite, "assert_log_likelihood_increasing", assert_bound_never_falls)
    np.random.seed(0)  # noqa: NPY002
    getattr(getattr(suite, case)(), test)("log")


@pytest.mark.parametrize(("model", "X"), estimators())
def test_surplus_states_empty_out_and_the_posterior_is_kept(model, X, tmp_path, caplog):
    model.fit(X, LENGTHS)
    assert model.empty_states_ == [2, 3]
    assert not caplog.records
    model.save(tmp_path / "model.json")
    for other in (baumwelch.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert type(other) is type(model)
        assert other.empty_states_ == [2, 3]
        assert other.score(X, LENGTHS) == model.score(X, LENGTHS)
        assert other.lower_bound(X, LENGTHS) == model.lower_bound(X, LENGTHS)
        other.set_params(init_params="", n_iter=1).fit(X, LENGTHS)
        assert other.lower_bound_ == pytest.approx(model.lower_bound(X, LENGTHS), rel=1e-12)


@pytest.mark.parametrize(("model", "X"), estimators(3))
def test_every_way_to_fit_gives_the_same_bound(model, X):
    bound = clone(model).fit(X, LENGTHS).lower_bound_
    batches = [(X[:151], LENGTHS[:2]), X[151:]]
    assert clone(model).fit_batches(batches).lower_bound_ == pytest.approx(bound, rel=1e-9)
    (together,) = baumwelch.fit_each(model, [(X, LENGTHS)])
    assert together.lower_bound_ == bound
    stepped = copy.deepcopy(together).m_step(together.e_step(X, LENGTHS))
    together.set_params(init_params="", n_iter=1).fit(X, LENGTHS)
    np.testing.assert_allclose(stepped.transmat_posterior_, together.transmat_posterior_)


def test_a_cluster_gives_the_same_bound():
    distributed = pytest.importorskip("distributed")
    X, model = normal(2), vhmm.VariationalGaussianHMM(3, random_state=0)
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None):
        spread = baumwelch.distributed.fit(clone(model), [X[:200], X[200:]])
    assert spread.lower_bound_ == pytest.approx(model.fit(X, [200, 200]).lower_bound_, rel=1e-9)


def test_a_weight_counts_as_copies():
    X, model = table()[["word"]], vhmm.VariationalCategoricalHMM(2, random_state=0)
    twice = clone(model).fit(pd.concat([X, X]), [400, 400])
    assert model.fit(X, sequence_weights=[2]).lower_bound_ == pytest.approx(
        twice.lower_bound_, abs=1e-4
    )


def test_the_bound_chooses_the_number_of_states():
    model = vhmm.VariationalGaussianHMM(random_state=0)
    selection = baumwelch.select_states(model, normal(2), candidates=range(1, 5))
    assert selection.best.n_components == 2
    assert max(row["lower_bound"] for row in selection.table) == selection.table[1]["lower_bound"]
    with pytest.raises(ValueError, match="lower_bound"):
        baumwelch.select_states(baumwelch.hmm.GaussianHMM(), normal(2), criterion="lower_bound")


@pytest.mark.parametrize(
    ("file", "columns"),
    [("speed", ["rt"]), ("geyser", ["waiting", "duration"]), ("sp500_daily_1990s", ["return_pct"])],
)
def test_real_data_leave_states_empty_in_any_units(shared, file, columns):
    X = pd.read_csv(shared / f"data/{file}.csv")[columns].to_numpy(float)
    units = 2.0 ** np.array([0, -20, 20])
    fits = [vhmm.VariationalGaussianHMM(12, random_state=0).fit(X * unit) for unit in units]
    assert 6 <= len(fits[0].empty_states_) <= 10
    assert fits[0].empty_states_ == fits[1].empty_states_ == fits[2].empty_states_
    # hmmlearn, with the same prior and its own start, reaches no higher bound.
    priors = {name[:-1]: it for name, it in distributions(fits[0]).items() if "_prior" in name}
    theirs = peer.VariationalGaussianHMM(12, random_state=0, implementation="scaling", **priors)
    bound = theirs.fit(X).monitor_.history[-1] - X.size * math.log(math.tau) / 2
    assert fits[0].lower_bound_ >= bound


def test_no_state_collapses_onto_the_ties_of_rounded_columns(shared):
    X = pd.read_csv(shared / "data/signs.csv").filter(like="d_")[:3000]
    model = vhmm.VariationalGaussianHMM(25, n_init=1, random_state=4).fit(X)
    assert np.diff(model.monitor_.history).min() > -1e-8
    assert np.linalg.eigvalsh(model.covars_).min() > 0.1


def test_a_prior_that_tells_states_apart_keeps_them_in_place():
    model = vhmm.VariationalGaussianHMM(2, means_prior=[[3], [0]], beta_prior=5, random_state=0)
    assert model.fit(normal(1)).means_.ravel() == pytest.approx([3, 0], abs=0.2)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (vhmm.VariationalGaussianHMM(2, dof_prior=1), "2 columns need over 1"),
        (vhmm.VariationalGaussianHMM(2, scale_prior=[[1, 2], [2, 1]]), "positive definite"),
        (vhmm.VariationalGaussianHMM(2, transmat_prior=-1), "prior: transitions"),
        (vhmm.VariationalGaussianHMM(2, beta_prior=[1, 2, 3]), "beta_prior has shape"),
        (vhmm.VariationalMixedHMM(2, [NegativeBinomial()]), "not NegativeBinomial"),
        (vhmm.VariationalMixedHMM(2, [Gaussian(means_weight=2)]), "its own prior"),
        (vhmm.VariationalMixedHMM(2, [Gaussian()], emission_priors=[{"df": 3}]), "'df'"),
    ],
)
def test_bad_settings_are_named(model, words):
    with pytest.raises(ValueError, match=words):
        model.fit(normal(2))


def test_partial_fit_is_refused():
    with pytest.raises(TypeError, match="fit_batches"):
        vhmm.VariationalGaussianHMM(2).partial_fit(normal(2))
