"""Subclasses that override the documented hooks."""

import numpy as np
import pandas as pd
import pytest
from hmmlearn.base import BaseHMM as PeerBase
from numpy.testing import assert_allclose, assert_array_equal

from baumwelch import hmm
from baumwelch.base import BaseHMM
from models import FAMILIES, assert_same_parameters, draw, make

LENGTHS = [120, 1, 79]


def exponential(base):
    """The same subclass, written once, on either package's base class."""

    class Exponential(base):
        def _init(self, X, lengths=None):
            super()._init(X, lengths)
            self.scales_ = np.quantile(X, [0.3, 0.9])

        def _get_n_fit_scalars_per_param(self):
            return {"s": 1, "t": 2, "r": 2}

        def _compute_log_likelihood(self, X):
            return -X / self.scales_ - np.log(self.scales_)

        def _generate_sample_from_state(self, state, random_state):
            return [random_state.exponential(self.scales_[state])]

        def _initialize_sufficient_statistics(self):
            return super()._initialize_sufficient_statistics() | {"rows": 0, "total": 0}

        def _accumulate_sufficient_statistics(self, stats, X, lattice, posteriors, fwd, bwd):
            super()._accumulate_sufficient_statistics(stats, X, lattice, posteriors, fwd, bwd)
            stats["rows"] += posteriors.sum(axis=0)
            stats["total"] += X[:, 0] @ posteriors
            self.lattices = np.array(lattice), fwd + 0, bwd[:], fwd.shape

        def _do_mstep(self, stats):
            super()._do_mstep(stats)
            self.scales_ = stats["total"] / stats["rows"]

    return Exponential


def started(base, **options):
    model = exponential(base)(2, params="str", init_params="", n_iter=8, tol=-np.inf, **options)
    model.startprob_, model.transmat_ = np.array([0.4, 0.6]), np.array([[0.8, 0.2], [0.3, 0.7]])
    return model


@pytest.fixture
def waits():
    return np.random.default_rng(0).exponential(np.repeat([1, 9] * 5, 20))[:, None]


@pytest.mark.parametrize("implementation", ["log", "scaling"])
def test_a_custom_emission_behaves_as_on_hmmlearn(waits, implementation):
    ours, theirs = (
        started(base, implementation=implementation, transmat_prior=2.0).fit(waits, LENGTHS)
        for base in (BaseHMM, PeerBase)
    )
    assert_same_parameters(ours, theirs, 1e-10)
    assert_allclose(ours.scales_, theirs.scales_, rtol=1e-10)
    for given, wanted in zip(ours.lattices, theirs.lattices, strict=True):
        assert_allclose(given, wanted, rtol=1e-9, atol=1e-12)
    assert_allclose(ours.predict_proba(waits), theirs.predict_proba(waits), atol=1e-10)
    assert_array_equal(ours.predict(waits, LENGTHS), theirs.predict(waits, LENGTHS))
    assert ours.bic(waits, LENGTHS) == pytest.approx(theirs.bic(waits, LENGTHS))


def test_a_custom_emission_has_every_call(waits):
    model = exponential(BaseHMM)(2, random_state=0).fit(pd.DataFrame(waits))
    assert_allclose(model.scales_, [1, 9], rtol=0.25)
    X, states = model.sample(5000)
    assert_allclose([X[states == state].mean() for state in (0, 1)], model.scales_, rtol=0.1)
    live = model.live_filter()
    assert_allclose([live.update(wait) for wait in waits[:9, 0]], model.filter(waits[:9]))
    assert_allclose(model.forecast(waits).states, model.filter(waits)[-1:] @ model.transmat_)


def test_the_likelihood_may_be_given_without_logarithms():
    class Table(BaseHMM):
        def _compute_likelihood(self, X):
            return expected.emissionprob_.T[X[:, 0]]

    expected, model = make("categorical"), Table(3)
    model.startprob_, model.transmat_ = expected.startprob_, expected.transmat_
    assert model.score([0, 3, 1]) == pytest.approx(expected.score([0, 3, 1]))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_hooks_of_built_in_classes_train_as_the_library_does(family):
    X, states = draw(family, LENGTHS)
    evidence = {"sequence_weights": [1, 2, 0.5], "known_states": np.where(states == 0, 0, -1)}
    plain, hooked = (make(family, n_iter=4, tol=-np.inf, transmat_prior=2) for _ in range(2))
    calls = []

    class Counting(type(hooked)):
        def _do_mstep(self, stats):
            calls.append(stats["nobs"])
            super()._do_mstep(stats)

    hooked.__class__ = Counting
    assert_same_parameters(*(m.fit(X, LENGTHS, **evidence) for m in (hooked, plain)), 1e-9)
    assert_allclose(hooked.monitor_.history, plain.monitor_.history)
    assert calls == [3] * 4


def test_an_overridden_m_step_constrains_a_built_in_class():
    class Centred(hmm.GaussianHMM):
        def _do_mstep(self, stats):
            super()._do_mstep(stats)
            self.means_[0] = 0

    X, _ = draw("diag", [300])
    model = Centred(3, random_state=0, n_iter=5).fit(X)
    assert_array_equal(model.means_[0], 0)
    with pytest.raises(TypeError, match="_do_mstep"):
        model.fit_batches([X])


@pytest.mark.parametrize("hook", ["_compute_log_likelihood", "_compute_likelihood"])
def test_an_overridden_likelihood_is_used(hook):
    def doubled(self, X):
        table = getattr(hmm.PoissonHMM, hook)(self, X)
        return table + np.log(2) if "log" in hook else table * 2

    model, (X, _) = make("poisson"), draw("poisson", [20])
    expected = model.score(X) + 20 * np.log(2)
    model.__class__ = type("Doubled", (hmm.PoissonHMM,), {hook: doubled})
    assert model.score(X) == pytest.approx(expected)


def test_overridden_init_check_and_sampling_are_used():
    class Ordered(hmm.GaussianHMM):
        def _init(self, X, lengths=None):
            super()._init(X, lengths)
            self.transmat_ = np.array([[0.9, 0.1], [0, 1]])

        def _check(self):
            super()._check()
            if self.transmat_[1, 0]:
                raise ValueError("no way back")

        def _generate_sample_from_state(self, state, random_state):
            return super()._generate_sample_from_state(state, random_state).round()

    frame = pd.DataFrame(draw("diag", [200])[0], columns=["x", "y"])
    model = Ordered(2, random_state=0).fit(frame)
    assert model.transmat_[1, 0] == 0
    assert model.score(frame[["y", "x"]]) == model.score(frame)
    X, _ = model.sample(10)
    assert X.shape == (10, 2)
    assert_array_equal(X, X.round())
    model.transmat_ = np.full((2, 2), 0.5)
    with pytest.raises(ValueError, match="no way back"):
        model.score(frame)
