"""Covariates on the chain, and a stationary start."""

import logging
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import norm
from sklearn.base import clone

import baumwelch
from baumwelch.emissions import Gamma, Gaussian, VonMises
from baumwelch.hmm import MixedHMM

SEQUENCES, STEPS = 200, 40


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    heat, wet = rng.normal(20, 5, (SEQUENCES, STEPS)), rng.random((SEQUENCES, STEPS)) < 0.4
    age = np.repeat(rng.normal(size=(SEQUENCES, 1)), STEPS, axis=1)
    states = rng.random((SEQUENCES, STEPS)) < expit(2 * age)
    for step in range(1, STEPS):
        before = states[:, step - 1]
        odds = np.where(before, -1 - wet[:, step], -6 + 0.2 * heat[:, step])
        states[:, step] = before ^ (rng.random(SEQUENCES) < expit(odds))
    columns = {"heat": heat, "soil": np.where(wet, "wet", "dry"), "age": age}
    columns |= {"y": rng.normal(4.0 * states), "id": np.indices(states.shape)[0]}
    return pd.DataFrame({name: cells.ravel() for name, cells in columns.items()})


def blank(**settings):
    settings = {"transition_covariates": ["heat", "soil"], "random_state": 0} | settings
    return MixedHMM(2, [Gaussian("y")], **settings)


@pytest.fixture(scope="module")
def fitted(table):
    return blank(start_covariates="age").fit(table, sequence="id")


def low_first(model):
    return np.argsort(model.emissions_[0].means.ravel())


def moves_at(model, heat, soil):
    coef = model.transition_coef_
    odds = np.exp(coef["intercept"] + heat * coef["heat"] + (soil == "wet") * coef["soil=wet"])
    return odds / odds.sum(axis=1, keepdims=True)


def test_the_coefficients_are_the_true_ones_and_give_the_likelihood(table, fitted):
    order = low_first(fitted)
    coef = {term: it[np.ix_(order, order)] for term, it in fitted.transition_coef_.items()}
    assert_allclose(coef["heat"], [[0, 0.2], [0, 0]], atol=0.03)
    assert_allclose(coef["soil=wet"], [[0, 0], [-1, 0]], atol=0.2)
    assert_allclose(coef["intercept"], [[0, -6], [-1, 0]], atol=0.5)
    assert_allclose(np.diff(fitted.start_coef_["age"][order]), 2, atol=0.6)

    rows, normal = table[:STEPS], fitted.emissions_[0]
    alpha = np.exp(fitted.start_coef_["intercept"] + rows.age[0] * fitted.start_coef_["age"])
    alpha /= alpha.sum()
    for step, row in rows.iterrows():
        alpha = alpha @ moves_at(fitted, row.heat, row.soil) if step else alpha
        alpha = alpha * norm.pdf(row.y, normal.means.ravel(), np.sqrt(np.ravel(normal.covars)))
    assert_allclose(fitted.score(rows), np.log(alpha.sum()))
    live = fitted.live_filter()
    for row in rows.to_dict("records"):
        live.update(row)
    assert_allclose(live.probabilities, alpha / alpha.sum())
    ahead = fitted.forecast(rows, future={"heat": [30, 10], "soil": "wet", "age": 0}).states
    assert_allclose(
        ahead[1], live.probabilities @ moves_at(fitted, 30, "wet") @ moves_at(fitted, 10, "wet")
    )


def test_every_form_of_the_data_gives_the_same_fit(table, fitted):
    expected, model = fitted.score(table, sequence="id"), clone(fitted)
    parts = [rows.drop(columns="id") for _, rows in table.groupby("id")]
    mixed = table.iloc[np.argsort(np.arange(len(table)) % STEPS, kind="stable")]
    assert model.fit(parts).score(parts) == expected
    assert model.fit(mixed, sequence="id").score(mixed, sequence="id") == expected
    batches = [(rows, None, {"sequence": "id"}) for _, rows in table.groupby(table.id // 70)]
    assert_allclose(model.fit_batches(batches).score(parts), expected, atol=1e-4, rtol=0)
    moved = table.assign(heat=1e6 + 1e3 * table.heat)
    assert_allclose(
        model.fit(moved, sequence="id").score(moved, sequence="id"), expected, atol=1e-4, rtol=0
    )
    assert_allclose(
        1e3 * model.transition_coef_["heat"], fitted.transition_coef_["heat"], atol=1e-4
    )
    all_others = clone(fitted).set_params(emissions=[Gaussian()]).fit(table, sequence="id")
    assert all_others.score(table, sequence="id") == expected


def test_a_model_remembers_its_sequence_column(table, fitted, tmp_path):
    mixed = table.iloc[np.argsort(np.arange(len(table)) % STEPS, kind="stable")]
    fitted.save(tmp_path / "model.json")
    batched = blank().fit_batches([(table, None, {"sequence": "id"})])
    for model in (fitted, baumwelch.load(tmp_path / "model.json"), batched):
        assert model.score(mixed) == model.score(table, sequence="id")
        assert_array_equal(model.predict(mixed), model.predict(mixed, sequence="id"))
    as_one = fitted.score(table, [len(table)])
    assert as_one == fitted.score(table.drop(columns="id")) != fitted.score(table)
    assert baumwelch.score_table([fitted], table).shape == (SEQUENCES, 1)
    assert not hasattr(batched.fit(table), "sequence_column_")


def test_a_model_survives_saving_and_its_samples_follow_the_covariates(table, fitted, tmp_path):
    fitted.save(tmp_path / "model.json")
    for copy in (baumwelch.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fitted))):
        assert copy.score(table, sequence="id") == fitted.score(table, sequence="id")
        assert copy.covariates_ == fitted.covariates_
    states = low_first(fitted)[fitted.sample(random_state=0, future=table)[1]]
    left, hot = np.diff(states)[states[:-1] == 0], table.heat.to_numpy()[1:][states[:-1] == 0]
    assert_allclose(left[hot > 25].mean(), expit(-6 + 0.2 * hot[hot > 25]).mean(), atol=0.05)


def test_a_stationary_start_is_the_long_run_and_no_parameter(table, tmp_path):
    model = blank(transition_covariates=None, stationary=True).fit(table, sequence="id")
    assert_allclose(model.startprob_ @ model.transmat_, model.startprob_)
    assert_allclose(model.aic(table, sequence="id") / 2 + model.score(table, sequence="id"), 6)
    model.save(tmp_path / "model.json")
    assert baumwelch.load(tmp_path / "model.json").stationary
    selection = baumwelch.select_states(
        blank(stationary=True), table, candidates=[1, 2, 3], sequence="id"
    )
    assert selection.best.n_components == 2


def test_fixed_slopes_stay_as_they_were_given(table):
    model = blank(fixed="transition_slopes", transition_covariates="heat")
    model.transition_slopes_ = slopes = np.array([[[0], [0.2]], [[0], [0]]])
    model = clone(model).fit(table, sequence="id")
    assert_array_equal(model.transition_slopes_, slopes)
    assert_allclose(model.transition_coef_["intercept"][0, 1], -6, atol=0.2)


def test_faults_in_the_covariates_are_named(table, fitted, caplog):
    faults = {
        "covariate 'heat': row 7 has no value": table.assign(
            heat=table.heat.mask(table.index == 7)
        ),
        "covariate 'soil': row 2 has 'icy'": table.assign(
            soil=table.soil.mask(table.index == 2, "icy")
        ),
        "covariate 'heat' must name one column": table.drop(columns="heat"),
        "needs a table with named columns": table[["y"]].to_numpy(),
    }
    for message, data in faults.items():
        with pytest.raises(ValueError, match=message):
            fitted.score(data)
    with pytest.raises(ValueError, match="pass them as future="):
        fitted.forecast(table)
    wider = table.assign(twice=2 * table.heat - table.age, one=1)
    refusals = {
        '"twice" is collinear with "heat" and "age"': blank(
            transition_covariates=["heat", "age", "twice"]
        ),
        '"one" is the same in every row': blank(transition_covariates="one"),
        "the same in the first row of every sequence": blank(start_covariates="age"),
        "both modelled and a covariate": blank(transition_covariates="y"),
    }
    for message, model in refusals.items():
        with pytest.raises(ValueError, match=message):
            model.fit(wider)
    with caplog.at_level(logging.WARNING):
        blank(transition_covariates="high").fit(table.assign(high=table.y > 2))
    assert 'the slope of "high" on the move from state 0 to 1 runs away' in caplog.text


def test_a_stray_word_does_not_turn_numbers_into_levels(table):
    typed = table.heat.round().astype(str).mask(table.index == 7, "?")
    with pytest.raises(ValueError, match=r"covariate 'heat': row 7 has '\?' among numbers"):
        blank().fit(table.assign(heat=typed), sequence="id")
    broods = np.array(["0", "1", "2", "3+"])[table.index % 4]
    model = blank(transition_covariates="brood").fit(table.assign(brood=broods), sequence="id")
    assert model.covariates_[0].levels == ["0", "1", "2", "3+"]


def test_categories_that_are_numbers_are_levels(table):
    coded = table.assign(soil=np.where(table.soil == "dry", 1, 5) + table.id % 2)
    by_text = blank().fit(coded.astype({"soil": str}), sequence="id")
    model = blank().fit(coded.astype({"soil": "category"}), sequence="id")
    assert model.covariates_[1].levels == ["1", "2", "5", "6"]
    assert model.score(coded, sequence="id") == by_text.score(coded, sequence="id")


@pytest.mark.parametrize(
    ("covariates", "warns"), [(["temp10"], False), (["temp10", "cos24", "sin24"], True)]
)
def test_a_steep_slope_that_the_data_barely_hold_is_named(shared, caplog, covariates, warns):
    track = pd.read_csv(shared / "statistics/data/elephant.csv")
    emissions = [Gamma("step"), VonMises("angle")]
    with caplog.at_level(logging.WARNING):
        model = MixedHMM(3, emissions, transition_covariates=covariates, random_state=0).fit(track)
    sizes = abs(model.transition_slopes_[0, 2]) * [each.scale for each in model.covariates_]
    steepest = covariates[sizes.argmax()]
    assert ("runs away" in caplog.text) == warns
    assert (f'"{steepest}" on the move from state 0 to 2 runs away' in caplog.text) == warns
