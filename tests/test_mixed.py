"""Columns of different families, and end probabilities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from baumwelch import hmm
from baumwelch.emissions import Categorical, Gaussian, Poisson
from models import Paths, assert_same_parameters, blank, draw, log_table, make

NORMAL, SYMBOLS, OTHERS = make("full"), make("categorical"), make("categorical", seed=1)


def mixed(columns=(["x", "y"], "a", "b"), end=False):
    emissions = [
        Gaussian(columns[0], covariance_type="full", means=NORMAL.means_, covars=NORMAL.covars_),
        Categorical(columns[1], emissionprob=SYMBOLS.emissionprob_, symbols=list("ACGT")),
        Categorical(columns[2], emissionprob=OTHERS.emissionprob_),
    ]
    model = hmm.MixedHMM(3, emissions, end=end, init_params="")
    model.startprob_, model.transmat_ = NORMAL.startprob_, NORMAL.transmat_
    if end:
        model.endprob_ = np.array([0.02, 0.1, 0.2])
        model.transmat_ = model.transmat_ * (1 - model.endprob_[:, None])
    return model


def frame_of(rows):
    return pd.DataFrame(rows, columns=["x", "y", "a", "b"]).infer_objects()


@pytest.mark.parametrize("end", [False, True])
def test_against_enumeration(end):
    frame = pd.DataFrame(
        {"b": [0, 3, 1, np.nan, 2], "a": ["C", None, "T", "A", "A"], "note": "unused"}
        | {"x": [0.1, np.nan, 2, 1, -1], "y": [0.0, 1, 1, -2, 2]}
    )
    logs = log_table(NORMAL, frame[["x", "y"]]) + log_table(OTHERS, frame[["b"]])
    logs += log_table(SYMBOLS, np.c_[[1, np.nan, 3, 0, 0]])
    model = mixed(end=end)
    paths = Paths(model, logs)
    assert model.score(frame) == pytest.approx(paths.log_likelihood)
    assert_allclose(model.predict_proba(frame), paths.posteriors, atol=1e-12)
    assert_array_equal(model.predict(frame), paths.best)
    by_position = mixed(([3, 4], 1, 0), end)
    assert by_position.score(frame.to_numpy()) == model.score(frame)
    for each in (model, by_position):
        live = each.live_filter()
        assert_allclose([live.update(row) for _, row in frame.iterrows()], model.filter(frame))
    assert [means.shape for means in model.forecast(frame, steps=2).means] == [
        (2, 2),
        (2, 4),
        (2, 4),
    ]


def test_samples_can_be_scored():
    named, placed = mixed(), mixed(([4, 0], 3, 1))
    rows, scattered = (model.sample(20, random_state=0)[0] for model in (named, placed))
    assert named.score(rows) == named.score(frame_of(rows)) == placed.score(scattered)


def test_a_default_fit_with_end_probabilities():
    truth = mixed(end=True)
    sequences = [frame_of(truth.sample(10_000, random_state=seed)[0]) for seed in range(200)]
    emissions = [Gaussian(["x", "y"], covariance_type="full"), Categorical("a"), Categorical("b")]
    model = hmm.MixedHMM(3, emissions, end=True, random_state=0).fit(sequences)
    assert model.score(sequences) >= truth.score(sequences)
    assert_allclose(model.transmat_.sum(axis=1) + model.endprob_, 1)
    assert_allclose(np.sort(model.endprob_), truth.endprob_, atol=0.04)
    assert emissions[0].means is None
    assert_same_parameters(clone(model).fit(sequences), model, 0)
    before = model.score(sequences)
    model.set_params(init_params="", n_iter=1).fit(sequences[:1] + sequences)
    assert model.score(sequences) == pytest.approx(before, abs=1)


def test_one_emission_may_be_given_a_start_and_another_not():
    levels = np.repeat([0, 1] * 5, 30)
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(5 * levels), rng.poisson(1 + 8 * levels)]
    emissions = [Gaussian(0), Poisson(1, lambdas=[[8], [2]])]
    model = hmm.MixedHMM(2, emissions, n_iter=0, n_init=1, params="stc", random_state=0).fit(X)
    assert model.emissions_[1].lambdas.tolist() == [[8], [2]]
    assert model.emissions_[0].means.any()
    model.set_params(n_iter=None, n_init=None, params="stmc").fit(X)
    assert_array_equal(model.predict(X), 1 - levels)


def test_one_emission_is_the_estimator_of_its_family():
    X, _ = draw("poisson", [300])
    model, expected = hmm.MixedHMM(3, [Poisson()], random_state=0).fit(X), blank("poisson").fit(X)
    assert_array_equal(model.emissions_[0].lambdas, expected.lambdas_)
    assert model.bic(X) == expected.bic(X)


@pytest.mark.parametrize(
    ("emissions", "message"),
    [
        ([], "list of families"),
        (Gaussian(0), "list of families"),
        ([Gaussian(), Poisson(0)], "which columns"),
        ([Gaussian(0), Poisson(0)], "twice"),
        ([Gaussian("x"), Poisson(1)], "all columns by name"),
        ([Gaussian(0), Poisson(2)], "column 2"),
    ],
)
def test_bad_emissions_are_named(emissions, message):
    with pytest.raises(ValueError, match=message):
        hmm.MixedHMM(2, emissions).fit(np.ones((9, 2)))
