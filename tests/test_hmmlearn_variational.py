"""From the same seed, `baumwelch.hmmlearn.vhmm` gives hmmlearn's own variational fits."""

import inspect
import pickle

import numpy as np
import pytest
from hmmlearn import base as peer_base
from hmmlearn import vhmm as peer
from numpy.testing import assert_allclose
from scipy.special import digamma

import baumwelch
from baumwelch import vhmm as own
from baumwelch.hmmlearn import base, vhmm
from baumwelch.hmmlearn.better import vhmm as better
from models import COVARIANCE_TYPES, WIDTH, assert_same_attributes, draw

FAMILIES = ["categorical", *COVARIANCE_TYPES]
LENGTHS = [150, 1, 99]


def fitted(module, family, mixin=None, **options):
    name = "VariationalCategoricalHMM" if family == "categorical" else "VariationalGaussianHMM"
    options |= {} if family == "categorical" else {"covariance_type": family}
    estimator = getattr(module, name)
    estimator = type("Subclass", (mixin, estimator), {}) if mixin else estimator
    return estimator(3, random_state=2, **options).fit(draw(family, LENGTHS)[0], LENGTHS)


def priors(family):
    chain = {"startprob_prior": 2.0, "transmat_prior": 0.2 + np.eye(3)}
    if family == "categorical":
        return chain | {"emissionprob_prior": 0.7}
    unit = {"spherical": 1, "diag": np.ones(WIDTH)}.get(family, np.eye(WIDTH))
    dof, scale = (4, unit) if family == "tied" else ([4] * 3, [unit] * 3)
    means = {"means_prior": np.ones((3, WIDTH)), "beta_prior": [0.5] * 3}
    return chain | means | {"dof_prior": dof, "scale_prior": scale}


@pytest.mark.parametrize("with_priors", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_seeded_script(family, with_priors):
    options, X = priors(family) if with_priors else {}, draw(family, LENGTHS)[0]
    ours, theirs = (fitted(module, family, **options) for module in (vhmm, peer))
    assert_same_attributes(ours, theirs)
    assert np.diff(ours.monitor_.history).min() > -1e-9
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)
    assert_allclose(ours.sample(20)[0], theirs.sample(20)[0])
    for model in (ours, theirs):
        model.set_params(
            init_params="t", params="te" if family == "categorical" else "tm", n_iter=3
        ).fit(X[::-1])
    assert_same_attributes(ours, theirs)


class EditsStatistics:
    def _do_mstep(self, stats):
        self.seen_ = dict(stats)
        super()._do_mstep(stats | {"trans": stats["trans"] + 1})


class Tempered(EditsStatistics):
    def _compute_subnorm_log_likelihood(self, X):
        return super()._compute_subnorm_log_likelihood(X) / 2


@pytest.mark.parametrize("mixin", [EditsStatistics, Tempered])
@pytest.mark.parametrize("family", FAMILIES)
def test_hooks(family, mixin):
    assert_same_attributes(*(fitted(it, family, mixin, n_iter=5) for it in (vhmm, peer)))


@pytest.mark.parametrize("implementation", ["log", "scaling"])
def test_an_emission_of_ones_own(implementation):
    class Counts:
        def _get_n_fit_scalars_per_param(self):
            return {"s": 1, "t": 2, "e": 4}

        def _init(self, X, lengths):
            super()._init(X, lengths)
            self.sums_ = np.array([[2.0, 9.0], [1.0, 1.0]])

        def _compute_subnorm_log_likelihood(self, X):
            totals, rows = self.sums_
            return X * (digamma(totals) - np.log(rows)) - totals / rows

        def _accumulate_sufficient_statistics(self, stats, X, lattice, posteriors, *lattices):
            super()._accumulate_sufficient_statistics(stats, X, lattice, posteriors, *lattices)
            stats["sums"] = stats.get("sums", 1) + np.c_[X, np.ones(len(X))].T @ posteriors

        def _do_mstep(self, stats):
            super()._do_mstep(stats)
            self.sums_ = stats["sums"]

    X, options = draw("poisson", LENGTHS)[0][:, :1], {"implementation": implementation, "n_iter": 9}
    classes = (type("Own", (Counts, it.VariationalBaseHMM), {}) for it in (base, peer_base))
    assert_same_attributes(*(it(2, random_state=1, **options).fit(X, LENGTHS) for it in classes))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_outlier_with_a_cluster_of_its_own_changes_only_the_first_bound():
    X = np.r_[draw("full", [200])[0], [[300, 300]]]
    ours, theirs = (it.VariationalGaussianHMM(3, random_state=0).fit(X) for it in (vhmm, peer))
    assert np.isfinite(ours.monitor_.history.popleft())
    assert not np.isfinite(theirs.monitor_.history.popleft())
    assert_same_attributes(ours, theirs)


@pytest.mark.parametrize("seed", range(5))
def test_a_large_alphabet_gives_a_bound_that_rises(seed):
    X = np.random.default_rng(seed).integers(0, 400, (300, 1))
    model = vhmm.VariationalCategoricalHMM(4, random_state=seed, n_iter=20).fit(X)
    assert np.diff(model.monitor_.history).min() > -1e-9
    assert model.transmat_posterior_.sum() == pytest.approx(4 + 299)


@pytest.mark.parametrize("name", ["VariationalCategoricalHMM", "VariationalGaussianHMM"])
def test_defaults(name):
    ours, theirs = (inspect.signature(getattr(it, name)).parameters for it in (vhmm, peer))
    assert [(it.name, it.default) for it in ours.values()] == [
        (it.name, it.default) for it in theirs.values()
    ]


@pytest.mark.parametrize("family", FAMILIES)
def test_pickles_and_model_files_keep_the_posterior(family, tmp_path):
    theirs, X = fitted(peer, family, n_iter=20), draw(family, LENGTHS)[0]
    # Protocol 0 names modules in plain lines, which stand in for the replacement here.
    ours = pickle.loads(pickle.dumps(theirs, 0).replace(b"chmmlearn.", b"cbaumwelch.hmmlearn."))
    assert type(ours) is getattr(vhmm, type(theirs).__name__)
    baumwelch.from_hmmlearn(theirs).save(tmp_path / "model.json")
    loaded = baumwelch.load(tmp_path / "model.json")
    assert type(loaded) is getattr(own, type(theirs).__name__)
    assert_allclose([ours.score(X), loaded.score(X)], theirs.score(X))
    for model in (ours, theirs, loaded):
        model.set_params(init_params="", n_iter=1).fit(X)
    assert_same_attributes(ours, theirs)
    assert_allclose(loaded.transmat_posterior_, theirs.transmat_posterior_)


@pytest.mark.parametrize("family", FAMILIES)
def test_better_fits_are_the_librarys_own(family):
    ours, wanted, X = fitted(better, family), fitted(own, family), draw(family, LENGTHS)[0]
    assert ours.monitor_.history == wanted.monitor_.history
    assert ours.score(X) == pytest.approx(wanted.score(X))
