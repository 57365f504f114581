"""A raw table gets errors and warnings that say what is wrong with it, and what to do."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import baumwelch
from baumwelch import hmm, vhmm
from baumwelch.base import BaseHMM
from baumwelch.emissions import Binomial, Categorical, Gamma, Gaussian, Multinomial


@pytest.fixture
def weather():
    rng = np.random.default_rng(0)
    seasons = np.repeat([5, 20, 5, 20], 30)
    return pd.DataFrame({"heat": rng.normal(seasons), "rain": rng.gamma(2, 40 / seasons)})


def test_a_bad_cell_is_refused_by_the_name_of_its_column(weather):
    model = hmm.MixedHMM(2, [Gamma("rain"), Gaussian("heat")], random_state=0).fit(weather)
    weather.loc[70, "rain"] = -99
    for call in (model.fit, model.score, model.predict):
        with pytest.raises(ValueError, match="sequence 1, position 10, column 'rain': -99 is not"):
            call(weather, [60, 60])


def test_a_bad_known_state_is_not_blamed_on_a_column(weather):
    with pytest.raises(ValueError, match="position 0, column 0: 7 is not"):
        hmm.GaussianHMM(2).fit(weather, known_states=[7] * len(weather))


def test_dates_and_words_among_numbers_come_with_a_remedy(weather):
    dated = weather.assign(day=pd.date_range("2020", periods=len(weather)))
    with pytest.raises(ValueError, match=r"column 'day'.* Leave out columns of dates"):
        hmm.GaussianHMM(2).fit(dated)
    holiday = weather.astype(str).mask(weather.heat == weather.heat[11], ".")
    with pytest.raises(ValueError, match=r"column 'heat': row 11 has '\.'.* NaN for missing"):
        hmm.GaussianHMM(2).fit(holiday)
    with pytest.raises(ValueError, match=r"list\(text\)"):
        hmm.CategoricalHMM(2).fit("some text")


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_a_clock_among_the_columns_is_named(weather, library, caplog):
    panel = weather.assign(site=[0, 1] * 60, year=1900 + np.arange(120) // 2 / 4)
    hmm.GaussianHMM(2, random_state=0).fit(library(panel), sequence="site")
    assert "columns ['year'] are evenly spaced" in caplog.text
    caplog.clear()
    hmm.GaussianHMM(2, random_state=0).fit(library(weather.assign(constant=1)))
    hmm.MixedHMM(2, [Gaussian(["heat", "year"])], random_state=0).fit(library(panel), [120])
    assert "evenly spaced" not in caplog.text


def test_a_choice_of_states_says_when_it_means_little(weather, caplog):
    def advice(X, candidates):
        caplog.clear()
        baumwelch.select_states(hmm.GaussianHMM(random_state=0), X, candidates=candidates)
        return caplog.text

    prices = pd.DataFrame({"close": np.random.default_rng(0).normal(size=2000).cumsum()})
    assert "cut columns ['close'] into levels" in advice(prices, [2, 3])
    assert "['rain'] are often exactly 0" in advice(
        weather[["rain"]].mask(weather.heat > 9, 0, axis=0), [2, 3]
    )
    assert "a wider range" in advice(weather[["heat"]], [2, 1])
    assert advice(weather[["heat"]], [1, 2, 3]) == advice(weather[["heat"]], [2]) == ""


def test_a_choice_of_states_needs_no_residuals(weather):
    class Levels(BaseHMM):
        def _compute_log_likelihood(self, X):
            return -((X - np.array([5, 20, 99])[: self.n_components]) ** 2) / 2

        def _get_n_fit_scalars_per_param(self):
            return {"t": self.n_components**2}

    found = baumwelch.select_states(Levels(random_state=0), weather.heat, candidates=[1, 2, 3])
    assert found.best.n_components == 2


@pytest.mark.parametrize("in_batches", [False, True])
def test_too_many_parameters_for_the_data(in_batches, caplog):
    def is_degenerate(model, X):
        caplog.clear()
        model.set_params(random_state=0, n_init=1, n_iter=2)
        model.fit_batches(np.split(X, 4)) if in_batches else model.fit(X)
        return "degenerate" in caplog.text

    assert is_degenerate(hmm.GaussianHMM(6), np.arange(20.0))
    assert not is_degenerate(hmm.GaussianHMM(2), np.arange(20.0))
    assert is_degenerate(hmm.CategoricalHMM(2), np.arange(80))
    assert is_degenerate(hmm.CategoricalHMM(2), np.arange(80).astype(str))
    # Symbols that never occur do not count.
    sparse = np.array([0, 5, 5, 20_000] * 20)
    assert not is_degenerate(hmm.CategoricalHMM(2), sparse)
    table = np.column_stack([np.arange(80) % 3, np.arange(80) % 2, sparse])
    assert not is_degenerate(hmm.MixedHMM(2, [Multinomial([0, 1]), Categorical(2)]), table)


def test_an_emission_prints_only_what_is_set():
    emissions = [Gaussian("flow", lags=2), Binomial(["a", "b"], n_trials=3), Gamma(means=[[1.0]])]
    expected = "Gaussian('flow', lags=2), Binomial(['a', 'b'], n_trials=3), Gamma(means=[[1.0]])"
    assert repr(emissions) == f"[{expected}]"
    assert "Gaussian('flow', lags=2)" in repr(hmm.MixedHMM(2, emissions))


def test_labels_as_known_states_come_with_a_remedy(weather):
    with pytest.raises(ValueError, match=r"known_states: .*Categorical\(labels\)\.codes"):
        hmm.GaussianHMM(2).fit(weather, known_states=pd.Series(["dry", "wet"] * 60))


def test_a_range_of_states_with_durations_may_begin_at_one(weather):
    blank = hmm.MixedHMM(2, [Gaussian("heat")], durations="gamma", random_state=0)
    found = baumwelch.select_states(blank, weather, candidates=iter([1, 2]))
    assert [model.durations for model in found.models] == [None, "gamma"]


def test_a_refused_combination_is_named(weather):
    plain, timed = [Gaussian("heat")], weather.assign(time=np.arange(120.0))
    refusals = {
        "takes no covariates or lags": [
            vhmm.VariationalMixedHMM(2, [Gaussian("heat", lags=1)]),
            vhmm.VariationalMixedHMM(2, [Gaussian("heat", covariates="rain")]),
        ],
        "durations: they do not combine": [
            hmm.ContinuousTimeHMM(2, plain, durations="gamma"),
            hmm.MixedHMM(2, plain, durations="gamma", stationary=True),
        ],
    }
    for message, models in refusals.items():
        for model in models:
            with pytest.raises(ValueError, match=message):
                model.fit(timed)


def test_estimates_name_things_as_the_other_calls_do(weather):
    X = weather.to_numpy()
    found = hmm.GaussianHMM(2, random_state=0).fit(X).estimates(X).where(parameter="means")
    assert set(found["column"]) == {"0", "1"}
    letters = list("to be or not to be" * 5)
    model = hmm.CategoricalHMM(1).fit(letters)
    assert "␣" in repr(model.estimates(letters))
    assert "␣" in model.summary(letters).text
    assert ["Steps", "90"] in model.summary(letters).facts
