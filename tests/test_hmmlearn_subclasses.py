"""Subclasses that use hmmlearn's private names behave on `baumwelch.hmmlearn` as on hmmlearn."""

import copy

import hmmlearn._hmmc
import hmmlearn.stats
import numpy as np
import pytest
from hmmlearn import hmm as peer
from numpy.testing import assert_allclose

from baumwelch.hmmlearn import _hmmc, base, hmm, stats
from models import COVARIANCE_TYPES, HMMLEARN_FAMILIES, MIXTURES, assert_same_attributes, draw, make
from test_hooks import started

FAMILIES = HMMLEARN_FAMILIES + MIXTURES
LENGTHS = [120, 1, 79]


def fitted_with(mixin, family, **options):
    """The same subclass of each package's class, fitted from the same start."""
    X, models = draw(family, LENGTHS)[0], []
    for module in (hmm, peer):
        model = make(family, module=module, n_iter=4, tol=-np.inf, **options)
        model.__class__ = type("Subclass", (mixin, type(model)), {})
        models.append(model.fit(X, LENGTHS))
    return models


class EditsStatistics:
    def _do_mstep(self, stats):
        self.seen_ = copy.deepcopy(stats)
        for key in stats.keys() & {"trans", "post", "post_mix_sum", "obs", "obs**2", "c_n", "m_n"}:
            stats[key] = stats[key] + 0.25
        if "post_sum" in stats:
            stats["post_sum"] = stats["post_mix_sum"].sum(axis=1)
        super()._do_mstep(stats)


class WeighsRows(EditsStatistics):
    def _accumulate_sufficient_statistics(self, stats, X, lattice, posteriors, forward, backward):
        weights = np.linspace(0.5, 1.5, len(X))[:, None]
        arguments = lattice, posteriors * weights, np.array(forward), np.array(backward)
        super()._accumulate_sufficient_statistics(stats, X, *arguments)


@pytest.mark.parametrize("mixin", [EditsStatistics, WeighsRows])
@pytest.mark.parametrize("family", FAMILIES)
def test_hooks_read_and_write_the_statistics(family, mixin):
    assert_same_attributes(*fitted_with(mixin, family))


@pytest.mark.parametrize("implementation", ["log", "scaling"])
@pytest.mark.parametrize("family", ["diag", "categorical", "mixture-full"])
@pytest.mark.parametrize("factor", [0, 3])
def test_rows_that_a_hook_leaves_unnormalised(family, implementation, factor):
    class Careless(WeighsRows):
        def _do_mstep(self, stats):
            super(EditsStatistics, self)._do_mstep(stats)
            for name in {"transmat_", "emissionprob_", "weights_"} & vars(self).keys():
                getattr(self, name)[1, 0] *= factor or 0.1
            self.transmat_[2, 0] *= factor
            self.startprob_ = self.startprob_ / 2

    assert_same_attributes(*fitted_with(Careless, family, implementation=implementation))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_likelihood_that_builds_on_the_built_in_one(family):
    class Tempered:
        def _compute_log_likelihood(self, X):
            return super()._compute_log_likelihood(X) / 2

    ours, theirs = fitted_with(Tempered, family)
    assert_same_attributes(ours, theirs)
    X, _ = draw(family, LENGTHS)
    for call in ("score_samples", "decode"):
        for given, wanted in zip(
            *(getattr(it, call)(X, LENGTHS) for it in (ours, theirs)), strict=True
        ):
            assert_allclose(given, wanted, atol=1e-9)


def test_other_hooks():
    class Unusual:
        def _compute_log_weighted_gaussian_densities(self, X, state):
            return super()._compute_log_weighted_gaussian_densities(X, state) * 0.8

        def _compute_posteriors_log(self, forward, backward):
            return super()._compute_posteriors_log(forward, backward * 0.9)

        def _do_estep(self, X, lengths):
            return super()._do_estep(X[::-1], lengths)

        def _compute_lower_bound(self, log_likelihood):
            return log_likelihood - self.means_.sum()

    assert_same_attributes(*fitted_with(Unusual, "mixture-tied"))


@pytest.mark.parametrize("family", ["diag", "poisson"])
def test_a_subclass_may_replace_the_sums_of_its_base_class(family):
    class OwnSums:
        def _accumulate_sufficient_statistics(self, stats, X, lattice, posteriors, *lattices):
            chain = next(it for it in type(self).__mro__ if it.__name__ == "BaseHMM")
            chain._accumulate_sufficient_statistics(self, stats, X, lattice, posteriors, *lattices)
            stats["post"] += posteriors[::2].sum(axis=0)
            stats["obs"] += posteriors[::2].T @ X[::2]

    assert_same_attributes(*fitted_with(OwnSums, family, params="stm" if family == "diag" else "l"))


def test_a_patched_class_is_honoured(monkeypatch):
    model, X = make("poisson", module=hmm), draw("poisson", [5])[0]
    monkeypatch.setattr(hmm.PoissonHMM, "_compute_log_likelihood", lambda _, X: np.ones((5, 3)))
    assert model.score(X) == pytest.approx(5)


@pytest.mark.parametrize("implementation", ["log", "scaling"])
def test_an_emission_of_ones_own(implementation):
    waits = np.random.default_rng(0).exponential(np.repeat([1, 9] * 5, 20))[:, None]
    ours, theirs = (
        started(it, implementation=implementation, transmat_prior=0.8).fit(waits, LENGTHS)
        for it in (base._BaseHMM, peer.BaseHMM)
    )
    assert isinstance(ours, base._AbstractHMM)
    assert_same_attributes(ours, theirs)
    assert_allclose(ours.sample(20, 1)[0], theirs.sample(20, 1)[0])


def test_a_training_loop_of_ones_own():
    X, models = draw("tied", LENGTHS)[0], [make("tied", module=it) for it in (hmm, peer)]
    for model in models:
        model._init(X, LENGTHS)
        model.monitor_._reset()
        while not model.monitor_.converged:
            sums, log_likelihood = model._do_estep(X, LENGTHS)
            model._do_mstep(sums)
            model.monitor_.report(log_likelihood)
    assert_same_attributes(*models)


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_the_normal_density(kind):
    model, X = make(kind, module=peer), draw(kind, [20])[0]
    cases = [model._covars_] + [np.ones_like(model._covars_)] * (kind in ("full", "tied"))
    for covars in cases:
        arguments = X, model.means_, covars, kind
        wanted = hmmlearn.stats.log_multivariate_normal_density(*arguments)
        assert_allclose(stats.log_multivariate_normal_density(*arguments), wanted, rtol=1e-6)


@pytest.mark.parametrize("total", [1, 0.4])
def test_the_compiled_recursions(total):
    model, results = make("poisson", module=peer), []
    start, moves = model.startprob_, model.transmat_ * total
    logs = model._compute_log_likelihood(draw("poisson", [30])[0])
    for it in (_hmmc, hmmlearn._hmmc):
        score, forward = it.forward_log(start, moves, logs)
        backward = it.backward_log(start, moves, logs)
        _, scaled, factors = it.forward_scaling(start, moves, np.exp(logs))
        behind = it.backward_scaling(start, moves, np.exp(logs), factors)
        results.append([score, forward, backward, scaled, factors, behind])
        results[-1] += [it.compute_log_xi_sum(forward, moves, backward, logs)]
        results[-1] += [it.compute_scaling_xi_sum(scaled, moves, behind, np.exp(logs))]
        results[-1] += it.viterbi(start, moves, logs)
    for given, wanted in zip(*results, strict=True):
        assert_allclose(given, wanted, rtol=1e-9, atol=1e-12)
