"""The estimators as objects: scikit-learn's protocols, attributes, monitors and seeds."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from baumwelch import hmm, utils
from baumwelch.base import ConvergenceMonitor
from models import COVARIANCE_TYPES, FAMILIES, assert_same_parameters, blank, draw, make, tables


@pytest.mark.parametrize("family", FAMILIES)
def test_pickle_clone_and_refit(family):
    X, _ = draw(family, [200])
    model = blank(family, 2, n_init=2)
    settings = model.get_params()
    with pytest.raises(NotFittedError):
        model.score(X)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
    check_is_fitted(model.fit(X))
    assert model.get_params() == settings
    assert type(model).__name__ in repr(model)
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert twin.score(X) == model.score(X)
        assert_same_parameters(twin.fit(X), model, 0)
    assert_same_parameters(clone(model).fit(X), model, 0)


def test_grid_search_over_sequences():
    sequences = np.split(draw("diag", [100] * 9)[0], 9)
    search = GridSearchCV(blank("diag"), {"n_components": [1, 3]}, cv=KFold(3)).fit(sequences)
    assert search.best_params_ == {"n_components": 3}


def test_a_pipeline():
    X, _ = draw("diag", [300])
    pipeline = make_pipeline(StandardScaler(), blank("diag")).fit(X)
    assert_array_equal(pipeline.predict(X), blank("diag").fit(X).predict(X))


def test_lengths_and_known_states_pass_through_a_pipeline():
    lengths = [100, 200]
    X, states = draw("diag", lengths)
    scaled, given = StandardScaler().fit_transform(X), {"lengths": lengths, "known_states": states}
    expected = blank("diag").fit(scaled, lengths, known_states=states)
    pipeline = make_pipeline(StandardScaler(), blank("diag"))
    pipeline.fit(X, gaussianhmm__lengths=lengths, gaussianhmm__known_states=states)
    assert_same_parameters(pipeline[-1], expected, 0)
    assert pipeline.score(X, lengths) == expected.score(scaled, lengths)
    with config_context(enable_metadata_routing=True):
        routed = clone(pipeline).fit(X, **given)
        assert_same_parameters(routed[-1], expected, 0)
        assert routed.score(X, **given) == expected.score(scaled, **given)
        assert_array_equal(routed.predict(X, **given), states)
        assert_array_equal(
            routed.predict_proba(X, **given), expected.predict_proba(scaled, **given)
        )
        routed[-1].set_fit_request(known_states="labels")
        assert_same_parameters(routed.fit(X, lengths=lengths, labels=states)[-1], expected, 0)


@pytest.mark.parametrize("family", FAMILIES)
def test_what_scikit_learn_asks_about_the_input(family):
    model, (X, _) = blank(family, n_init=1), draw(family, [50])
    assert get_tags(model).input_tags.allow_nan
    assert not hasattr(model, "n_features_in_")
    assert model.fit(X).n_features_in_ == X.shape[1]


def test_tol_and_n_iter_read_as_the_values_in_force():
    X, _ = draw("diag", [20_000])
    model = blank("diag", n_init=1).fit(X)
    assert (model.tol, model.n_iter) == (model.monitor_.tol, 1000)
    assert (clone(model).tol, model.get_params()["n_iter"]) == (None, None)
    assert model.tol > model.fit(X[:100]).tol == blank("diag").fit(X[:100]).tol
    assert model.set_params(tol=0.5, n_iter=7).tol == model.fit(X[:100]).monitor_.tol == 0.5
    assert clone(model).n_iter == 7


@pytest.mark.parametrize("paths", [False, True])
def test_successive_samples_differ_and_the_seed_repeats_the_series(paths):
    X = np.random.default_rng(0).normal(size=(50, 2))

    def one(model, **seed):
        return (model.sample_paths(X, **seed) if paths else model.sample(9, **seed)[0]).tobytes()

    def series(model):
        return [one(model) for _ in range(4)]

    model = blank("diag", n_iter=1, n_init=1).fit(X)
    expected = series(model)
    assert len(set(expected)) == 4
    assert series(model.fit(X)) == series(clone(model).fit(X)) == expected
    assert one(model.set_params(random_state=0)) == one(model, random_state=0) == expected[0]
    assert one(pickle.loads(pickle.dumps(model))) == one(model) == expected[1]
    assert one(model.set_params(random_state=1)) not in expected


def test_an_earlier_fit_does_not_leak(caplog):
    rng = np.random.default_rng(0)
    wide, narrow = rng.multinomial(9, [0.25] * 4, 80), rng.multinomial(4, [0.5] * 2, 60)
    cases = [(name, wide, narrow) for name in ("GaussianHMM", "PoissonHMM", "MultinomialHMM")]
    cases += [("CategoricalHMM", list("abcdefg" * 9), narrow[:, 0]), ("GMMHMM", wide, narrow)]
    for name, first, second in cases:
        used = getattr(hmm, name)(3, random_state=0).fit(first)
        tables(used)
        used.set_params(n_components=2).fit(second)
        fresh = getattr(hmm, name)(2, random_state=0).fit(second)
        assert_same_parameters(used, fresh, 0)
        assert_array_equal(used.sample(5)[0], fresh.sample(5)[0])
        assert used.monitor_.history == fresh.monitor_.history
    assert "overwritten" not in caplog.text


@pytest.mark.parametrize("family", FAMILIES)
def test_a_seed_neither_reads_nor_moves_the_global_generator(family):
    X, _ = draw(family, [100])
    fits = []
    for global_seed in (1, 2):
        np.random.seed(global_seed)  # noqa: NPY002
        fits.append(blank(family, n_init=2, n_iter=2).fit(X))
        fits[-1].sample(3)
        assert np.random.rand() == np.random.RandomState(global_seed).rand()  # noqa: NPY002
    assert_same_parameters(*fits, 0)


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_moves_on(generator):
    model, source = make("diag"), generator(0)
    first, second = (model.sample(5, source)[0] for _ in range(2))
    assert_array_equal(first, model.sample(5, generator(0))[0])
    assert (first != second).all()


def test_threads_do_not_change_the_bits():
    X, _ = draw("diag", [100_000])
    one, three = (blank("diag", n_jobs=jobs, n_iter=3).fit(X) for jobs in (1, 3))
    assert_same_parameters(one, three, 0)
    assert_array_equal(one.predict_proba(X), three.set_params(n_jobs=-2).predict_proba(X))


@pytest.mark.parametrize("family", COVARIANCE_TYPES)
def test_attributes_changed_in_place_are_seen(family):
    model, twin, (X, _) = make(family), make(family), draw(family, [30])
    before = model.score(X)
    model.means_[0] += 1
    model.transmat_[1] = [0.2, 0.3, 0.5]
    model.covars_[...] *= 3
    twin.means_, twin.transmat_ = model.means_.copy(), model.transmat_.tolist()
    twin.covars_ = 3 * twin.covars_
    assert model.score(X) == twin.score(X) != before


def test_a_fit_writes_to_no_array_of_the_user():
    model, (X, _) = make("full"), draw("full", [100])
    given = {name: getattr(model, name) for name in tables(model)} | {"X": X}
    copies = copy.deepcopy(given)
    model.fit(X)
    for name, array in given.items():
        assert_array_equal(array, copies[name])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("startprob_", [0.5, 0.5], r"startprob_ must have shape \(3,\)"),
        ("transmat_", np.ones((3, 3)), "row 0.*sum to 3"),
        ("means_", np.full((3, 2), np.nan), "NaN"),
        ("covars_", -np.ones((3, 2)), "above 0"),
        ("covars_", np.ones((3, 2, 2)), "off the diagonal"),
        ("covariance_type", "round", "covariance_type"),
        ("transmat_prior", 0.5, "prior"),
        ("means_prior", np.ones(5), "means_prior has shape"),
        ("implementation", "fast", "implementation"),
        ("n_components", 2.5, "n_components"),
        ("n_features", 3, "n_features"),
        ("n_iter", -1, "n_iter"),
        ("n_init", 0, "n_init"),
        ("n_jobs", 0, "n_jobs"),
        ("tol", np.nan, "tol"),
    ],
)
def test_bad_settings_are_named(name, value, message):
    model = make("diag")
    setattr(model, name, value)
    with pytest.raises(ValueError, match=message):
        model.fit(draw("diag", [30])[0])


class StopAtThree(ConvergenceMonitor):
    @property
    def converged(self):
        return self.iter == 3


def test_a_monitor_of_the_users_decides():
    X, _ = draw("categorical", [300])
    expected = make("categorical", n_iter=3).fit(X)
    subclassed, replaced, changed = (make("categorical") for _ in range(3))
    subclassed.monitor_ = StopAtThree(1e9, 50, False)
    replaced.monitor_ = ConvergenceMonitor(0, 3, False)
    changed.monitor_.n_iter = 3
    for model in (subclassed, replaced, changed):
        monitor = model.monitor_
        assert model.fit(X).monitor_ is monitor
        assert monitor.history == expected.monitor_.history
        assert_same_parameters(model, expected, 0)


def test_an_exception_in_a_monitor_leaves_the_model_as_it_was():
    class Failing(ConvergenceMonitor):
        def report(self, log_prob):
            super().report(log_prob)
            if self.iter == 2:
                raise ZeroDivisionError

    model = make("poisson")
    model.monitor_ = Failing(0, 10, False)
    with pytest.raises(ZeroDivisionError):
        model.fit(draw("poisson", [50])[0])
    assert_same_parameters(model, make("poisson"), 0)


def test_verbose_prints_each_iteration(capsys):
    model = make("poisson", n_iter=4, tol=-np.inf, verbose=True).fit(draw("poisson", [50])[0])
    printed = np.loadtxt(capsys.readouterr().err.splitlines())
    assert_allclose(printed[:, :2], list(enumerate(model.monitor_.history, 1)))


def test_log_normalize():
    logs = np.array([[1000.0, 1000 + np.log(3)], [-np.inf, -np.inf]])
    utils.log_normalize(logs, axis=1)
    assert_allclose(np.exp(logs), [[0.25, 0.75], [0, 0]])
