"""Parameters that are fixed, or shared between states."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import baumwelch
from baumwelch import hmm
from baumwelch.emissions import Categorical, Gaussian, Poisson
from models import FAMILIES, assert_same_parameters, blank, draw, make, tables

NAN = np.nan
LEVELS = np.repeat([0, 1, 2] * 4, 40)


def levels():
    return np.random.default_rng(0).normal(5 * LEVELS, 1 + LEVELS / 4)[:, None]


def with_an_idle_state(**options):
    model = hmm.GaussianHMM(3, fixed="means:idle", shared="covars", random_state=0, **options)
    model.means_, model.state_names_ = [[NAN], [NAN], [0.25]], ["a", "b", "idle"]
    return model


@pytest.mark.parametrize("family", FAMILIES)
def test_one_state_is_frozen_and_the_others_are_found(family, caplog):
    (X, _), truth = draw(family, [600]), tables(make(family))
    names = (
        truth.keys() - {"startprob_", "transmat_"} - ({"covars_"} if family == "tied" else set())
    )
    model = blank(family, fixed=[f"{name}:1" for name in names])
    for name in names:
        value = truth[name].copy()
        value[[0, 2]] = NAN
        setattr(model, name, value)
    model.fit(X)
    for name in names:
        assert_array_equal(getattr(model, name)[1], truth[name][1])
    assert model.score(X) >= make(family).score(X)
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("family", "selector", "params"),
    [
        ("diag", "covars", "stm"),
        ("diag", ["covariances", "transmat_"], "sm"),
        ("poisson", "lambdas_", "st"),
        ("poisson", "0.rates", "st"),
        ("categorical", ("emissionprob", "startprob"), "t"),
        ("negative-binomial", "shapes", "stm"),
    ],
)
def test_fixing_a_whole_table_is_leaving_out_its_letter(family, selector, params):
    X, _ = draw(family, [200], seed=1)
    ours, expected = make(family, fixed=selector, n_iter=5), make(family, params=params, n_iter=5)
    assert_same_parameters(ours.fit(X), expected.fit(X), 0)
    assert ours.bic(X) == expected.bic(X)


def test_a_shared_variance_is_the_pooled_one():
    X = levels()
    model = hmm.GaussianHMM(3, shared="covars_", smoothing=False).fit(X, known_states=LEVELS)
    assert_allclose(model.covars_.ravel(), np.mean((X - model.means_[LEVELS]) ** 2))


def test_information_criteria_count_what_is_free():
    X = levels()
    model = with_an_idle_state().fit(X)
    assert model.aic(X) == pytest.approx(2 * (2 + 6 + 2 + 1) - 2 * model.score(X))


def test_part_of_the_chain_is_fixed():
    model = hmm.GaussianHMM(3, fixed=["startprob:0", "transmat:2"], random_state=0)
    model.startprob_, model.transmat_ = [0.7, NAN, NAN], [[NAN] * 3, [NAN] * 3, [0.05, 0, 0.95]]
    model.fit(levels())
    assert (model.startprob_[0], model.transmat_[2].tolist()) == (0.7, [0.05, 0, 0.95])
    assert_allclose([model.startprob_.sum(), *model.transmat_.sum(axis=1)], 1)


def test_states_that_are_not_fixed_start_as_given_unless_they_are_nan():
    model = hmm.GaussianHMM(3, fixed="means:0", init_params="stc", params="stc", random_state=0)
    model.means_ = [[0], [4], [NAN]]
    means = model.fit(levels()).means_.ravel()
    assert means[:2].tolist() == [0, 4]
    assert means[2] > 6


def test_constraints_survive_files_clones_and_later_fits(tmp_path):
    X = levels()
    model = with_an_idle_state().fit(X)
    assert_allclose(np.sort(model.means_.ravel()), [0.25, 5, 10], atol=0.3)
    model.save(tmp_path / "model.json")
    loaded = baumwelch.load(tmp_path / "model.json")
    assert (loaded.fixed, loaded.shared) == (["means:idle"], ["covariances"])
    assert loaded.bic(X) == model.bic(X)
    for again in (clone(model), loaded.set_params(random_state=0), loaded):
        assert_same_parameters(again.fit(X), model, 0)


def test_a_clone_of_a_loaded_mixed_model_keeps_only_its_fixed_values(tmp_path):
    X = pd.DataFrame({"level": levels().ravel(), "mode": np.array(list("abc"))[LEVELS]})
    emissions = [
        Gaussian("level", means=[[0.25], [NAN], [NAN]]),
        Categorical("mode", emissionprob=0.1 + 0.7 * np.eye(3), symbols=list("abc")),
    ]
    model = hmm.MixedHMM(3, emissions, fixed=["means:0", "emissionprob"], random_state=0).fit(X)
    model.save(tmp_path / "model.json")
    again = clone(baumwelch.load(tmp_path / "model.json").set_params(random_state=0))
    assert again.emissions_[0].covars is None
    assert again.fit(X).emissions_[0].means[0] == 0.25
    assert_array_equal(again.emissions_[1].emissionprob, emissions[1].emissionprob)
    assert again.score(X) == pytest.approx(model.score(X))


@pytest.mark.parametrize("way", ["batches", "online", "m_step", "hook"])
def test_every_way_to_train_keeps_them(way):
    class Hooked(hmm.GaussianHMM):
        def _do_mstep(self, stats):
            super()._do_mstep(stats)

    X, model = levels(), with_an_idle_state(n_iter=3)
    if way == "batches":
        model.fit_batches(np.split(X, 2))
    elif way == "online":
        model.partial_fit(X).partial_fit(X + 1)
    elif way == "m_step":
        model.fit(X).m_step(model.e_step(X + 1))
    else:
        model.__class__ = Hooked
        model.fit(X)
    assert model.means_[2, 0] == 0.25
    assert np.ptp(model.covars_) == 0


@pytest.mark.parametrize("selector", ["1.rates:0+2", "events.lambdas:0+2"])
def test_a_selector_picks_one_emission(selector):
    events = np.random.default_rng(0).poisson(1 + 4 * LEVELS)
    frame = pd.DataFrame({"level": levels()[:, 0], "events": events})
    emissions = [Gaussian("level"), Poisson("events", lambdas=[[9], [NAN], [1]])]
    model = hmm.MixedHMM(3, emissions, fixed=selector, random_state=0).fit(frame)
    assert model.emissions_[1].lambdas[[0, 2], 0].tolist() == [9, 1]
    assert_allclose(model.emissions_[0].means.ravel(), [10, 5, 0], atol=0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": "covars:0"}, "has no value: set covars_"),
        ({"fixed": "means:1"}, "means, row 1, column 0: NaN"),
        ({"fixed": "means:7"}, "no state"),
        ({"fixed": "meens"}, "the parameters are start, transitions, means"),
        ({"fixed": "means:"}, "not of the form"),
        ({"shared": 3}, "shared must be text"),
    ],
)
def test_bad_selectors_are_named(options, message):
    model = hmm.GaussianHMM(2, **options)
    model.means_ = [[0], [NAN]]
    with pytest.raises(ValueError, match=message):
        model.fit(levels())
