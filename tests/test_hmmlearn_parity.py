"""From the same start and priors, hmmlearn's answers."""

import inspect

import numpy as np
import pytest
from hmmlearn import base as peer_base
from hmmlearn import hmm as peer
from numpy.testing import assert_allclose, assert_array_equal

from baumwelch import base, hmm
from models import (
    COVARIANCE_TYPES,
    HMMLEARN_FAMILIES,
    MIXTURES,
    PARTS,
    SYMBOLS,
    WIDTH,
    assert_same_parameters,
    covariances,
    draw,
    make,
)

LENGTHS = [300, 1, 150, 49]
RNG = np.random.default_rng(5)
CHAIN_PRIORS = {"startprob_prior": np.array([2, 1.5, 3]), "transmat_prior": 1 + RNG.random((3, 3))}


def emission_priors(family):
    if family == "categorical":
        return {"emissionprob_prior": 1 + np.arange(3 * SYMBOLS).reshape(3, -1) / 4}
    if family not in COVARIANCE_TYPES:
        return {}
    kind = "diag" if family == "spherical" else family
    return {
        "means_prior": np.arange(3.0 * WIDTH).reshape(3, -1),
        "means_weight": 2.5,
        "covars_prior": covariances(kind, (3,), np.random.default_rng(1)),
        "covars_weight": 6.0,
    }


def fitted(module, family, X, seed, **options):
    model = make(family, seed=seed, module=module, **options).fit(X, LENGTHS)
    if module is peer and family == "spherical":
        # After a fit, hmmlearn holds each spherical variance once for every column.
        model.covars_ = model._covars_[:, 0]
    return model


@pytest.mark.parametrize("with_priors", [False, True])
@pytest.mark.parametrize("family", HMMLEARN_FAMILIES)
def test_ten_iterations(family, with_priors):
    X, _ = draw(family, LENGTHS)
    options = {"n_iter": 10, "tol": -np.inf}
    if with_priors:
        options |= CHAIN_PRIORS | emission_priors(family)
    elif family in COVARIANCE_TYPES:
        options["covars_prior"] = 0.0
    ours, theirs = (fitted(module, family, X, 1, **options) for module in (hmm, peer))
    assert_same_parameters(ours, theirs, 1e-8)
    assert ours.monitor_.iter == 10
    if not with_priors:
        assert_allclose(ours.monitor_.history, theirs.monitor_.history, rtol=1e-10)


@pytest.mark.parametrize("family", MIXTURES)
def test_mixtures_reach_the_same_fixed_point(family):
    X, _ = draw(family, LENGTHS)
    kind = family.removeprefix("mixture-")
    spread = covariances(kind, (3, PARTS), np.random.default_rng(1))
    prior, weight = (spread, 4.0) if kind in ("full", "tied") else (1.5, spread)
    options = {"covars_prior": prior, "covars_weight": weight, "weights_prior": 2.0}
    options |= CHAIN_PRIORS | {"means_prior": 1.0, "means_weight": 0.5, "tol": -np.inf}
    ours = make(family, n_iter=3000, **options).fit(X, LENGTHS)
    theirs = make(family, module=peer, n_iter=10, **options)
    for name in ("startprob_", "transmat_", "weights_", "means_", "covars_"):
        setattr(theirs, name, getattr(ours, name).copy())
    assert_same_parameters(ours, theirs.fit(X, LENGTHS), 1e-8)


@pytest.mark.parametrize("family", HMMLEARN_FAMILIES + MIXTURES)
def test_inference(family):
    X, _ = draw(family, LENGTHS)
    ours, theirs = make(family), make(family, module=peer)
    assert ours.score(X, LENGTHS) == pytest.approx(theirs.score(X, LENGTHS), rel=1e-12)
    assert_allclose(ours.predict_proba(X, LENGTHS), theirs.predict_proba(X, LENGTHS), atol=1e-10)
    assert ours.decode(X, LENGTHS)[0] == pytest.approx(theirs.decode(X, LENGTHS)[0], rel=1e-12)
    for algorithm in ("viterbi", "map"):
        assert_array_equal(*(each.decode(X, LENGTHS, algorithm)[1] for each in (ours, theirs)))
    assert_allclose(ours.get_stationary_distribution(), theirs.get_stationary_distribution())
    if family not in MIXTURES:
        assert ours.aic(X, LENGTHS) == pytest.approx(theirs.aic(X, LENGTHS))
        assert ours.bic(X, LENGTHS) == pytest.approx(theirs.bic(X, LENGTHS))


@pytest.mark.parametrize("params", ["s", "t", "m", "mc", "tm"])
def test_params_chooses_what_changes(params):
    X, _ = draw("diag", LENGTHS)
    options = {"n_iter": 4, "params": params, "covars_prior": 0.1, "tol": -np.inf}
    assert_same_parameters(*(fitted(each, "diag", X, 1, **options) for each in (hmm, peer)), 1e-8)


@pytest.mark.parametrize("tol", [5.0, 1e-2, 1e-4])
def test_tol_stops_at_the_same_iteration(tol):
    X, _ = draw("poisson", LENGTHS)
    ours, theirs = (fitted(each, "poisson", X, 1, n_iter=500, tol=tol) for each in (hmm, peer))
    assert ours.monitor_.iter == theirs.monitor_.iter < 500
    assert ours.monitor_.converged
    assert_same_parameters(ours, theirs, 1e-8)


@pytest.mark.parametrize("name", ["BaseHMM", *peer.__all__])
def test_signatures_begin_as_in_hmmlearn(name):
    modules = (base, peer_base) if name == "BaseHMM" else (hmm, peer)
    ours, theirs = (getattr(module, name) for module in modules)
    methods = ["fit", "score", "score_samples", "decode", "predict", "predict_proba", "sample"]
    for method in ["__init__", "aic", "bic", *methods]:
        given, wanted = (inspect.signature(getattr(c, method)).parameters for c in (ours, theirs))
        assert wanted.keys() <= given.keys()
        positional = [
            [each.name for each in side.values() if each.kind == each.POSITIONAL_OR_KEYWORD]
            for side in (given, wanted)
        ]
        # `fit` and `score` call their second argument `y`, so that a pipeline can name `lengths`.
        assert ["lengths" if name == "y" else name for name in positional[0]] == positional[1]


@pytest.mark.parametrize("family", [*COVARIANCE_TYPES, "mixture-diag"])
def test_writing_to_the_private_covariances_works_or_raises(family):
    X, _ = draw(family, [50])
    ours, theirs = make(family), make(family, module=peer)
    name = "covars_" if family in MIXTURES else "_covars_"
    assert_array_equal(ours._covars_, getattr(theirs, name))
    ours._covars_ = ours._covars_ * 2
    setattr(theirs, name, getattr(theirs, name) * 2)
    assert ours.score(X) == pytest.approx(theirs.score(X))
    if family in ("spherical", "tied"):
        with pytest.raises(ValueError, match="read-only"):
            ours._covars_[...] *= 3
    else:
        ours._covars_[0] *= 3
        getattr(theirs, name)[0] *= 3
    assert ours.score(X) == pytest.approx(theirs.score(X))
