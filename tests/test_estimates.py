"""Standard errors, the summary, the bootstrap and the notebook's display."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from baumwelch import hmm, vhmm
from baumwelch.emissions import Categorical, Gaussian
from models import FAMILIES, make

RESULTS = ["estimate", "standard_error", "lower", "upper"]


@pytest.fixture(scope="module")
def rates():
    table = pd.read_csv(Path(__file__).parent.parent / "examples/data/rates.csv")
    return table.assign(half=np.where(np.arange(len(table)) % 4 < 2, "first", "second"))


@pytest.fixture(scope="module")
def driven():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"z": rng.normal(10, 2, 1500), "soil": rng.choice(["clay", "sand"], 1500)})
    moves = rng.random(1500) < 1 / (1 + np.exp(2 - 0.4 * (table.z - 10) - (table.soil == "sand")))
    table["y"] = rng.normal(4 * (np.cumsum(moves) % 2))
    model = hmm.MixedHMM(2, [Gaussian("y")], transition_covariates=["z", "soil"], random_state=0)
    return model.fit(table), table


def test_one_state_gives_the_errors_of_least_squares(rates):
    model = hmm.MixedHMM(1, [Gaussian("rate", covariates="inflation")]).fit(rates)
    table, line = model.estimates(rates, level=0.9), stats.linregress(rates.inflation, rates.rate)
    # Maximum likelihood divides by the number of rows.
    factor = np.sqrt(1 - 2 / len(rates))
    [slope], [intercept] = (table.where(parameter=it) for it in ("covariate_slopes", "intercepts"))
    assert slope["standard_error"] == pytest.approx(factor * line.stderr, rel=1e-3)
    assert intercept["standard_error"] == pytest.approx(factor * line.intercept_stderr, rel=1e-3)
    ends = stats.norm.interval(0.9, line.slope, factor * line.stderr)
    assert (slope["lower"], slope["upper"]) == pytest.approx(ends, rel=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("rows", [40, 600])
def test_a_default_fit_has_estimates_within_their_ranges(family, rows):
    truth = make(family, states=2)
    X = truth.sample(rows, random_state=0)[0]
    model = type(truth)(**truth.get_params() | {"init_params": "stemcwl", "random_state": 0}).fit(X)
    table = pd.DataFrame(model.estimates(X))
    known = table[table.status == "estimated"]
    assert len(known) > 0
    assert ((known.lower < known.estimate) & (known.estimate < known.upper)).all()
    shares = known[known.parameter.isin(["transitions", "probabilities", "long_run_shares"])]
    assert (shares.lower >= 0).all()
    assert (shares.upper <= 1).all()
    assert table[table.status != "estimated"][RESULTS[1:]].isna().all(axis=None)


def test_a_state_on_tied_values_is_marked_and_the_others_keep_their_errors():
    rng = np.random.default_rng(0)
    X = np.where(np.arange(200_000) // 50 % 2, rng.normal(5, 1, 200_000), 0)
    table = hmm.GaussianHMM(2, random_state=3).fit(X).estimates(X)
    assert table.where(parameter="variances")["status"].tolist() == ["boundary", "estimated"]
    error = table.where(parameter="means", state=1)["standard_error"]
    assert error == pytest.approx(100_000**-0.5, rel=0.01)


def test_chosen_covariates_give_the_chain_at_those_values(driven):
    model, table = driven
    estimates = model.estimates(table, at={"z": [0, 12], "soil": "sand"})
    moves = estimates.where(parameter="transitions", state=0, to=1, at_soil="sand")
    coef = {name: values[0, 1] for name, values in model.transition_coef_.items()}
    log_odds = coef["intercept"] + coef["soil=sand"] + coef["z"] * moves["at_z"]
    assert moves["at_z"].tolist() == [0, 12]
    assert moves["estimate"] == pytest.approx(1 / (1 + np.exp(-log_odds)))

    # Where every covariate is 0, a move's interval is that of its intercept.
    estimates = model.estimates(table, at=pl.DataFrame({"z": [0.0]}))
    [move] = estimates.where(parameter="transitions", state=0, to=1, point=0)
    [intercept] = estimates.where(parameter="transition_intercepts", state=0)
    for end in ("lower", "upper"):
        assert np.log(move[end] / (1 - move[end])) == pytest.approx(intercept[end], rel=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": {"depth": 1}}, "covariates .*, not of .'depth'"),
        ({"at": {"soil": "peat"}}, "'peat', which is not among the levels"),
        ({"at": {"z": np.nan}}, "has no value"),
        ({"at": {"z": np.zeros(100_000)}}, "limit of 200000"),
        ({"level": 95}, "level: 95 is not between 0 and 1"),
        ({"bootstrap": 5}, "bootstrap: 5 is not from 20"),
    ],
)
def test_bad_options_are_named(driven, options, message):
    with pytest.raises(ValueError, match=message):
        driven[0].estimates(driven[1], **options)


def test_what_is_no_maximum_of_the_likelihood_is_refused(driven):
    model, table = driven
    with pytest.raises(ValueError, match="not a fit to these data"):
        model.estimates(table[:750])
    with pytest.raises(ValueError, match="variational"):
        vhmm.VariationalGaussianHMM(2, random_state=0).fit(table.y).estimates(table.y)


def test_what_a_fit_did_not_update_is_fixed():
    model = make("poisson", states=2, params="l")
    X = model.sample(300, random_state=0)[0]
    table = model.fit(X).estimates(X)
    assert {row["parameter"] for row in table if row["status"] != "fixed"} == {"rates"}


def test_weights_count_as_repeated_sequences():
    model = make("poisson", states=2)
    X = model.sample(400, random_state=0)[0]
    once = model.fit(X).estimates(X).where(parameter="rates")["standard_error"]
    for options, tolerance in [({}, 1e-3), ({"bootstrap": 400, "random_state": 0}, 0.15)]:
        table = model.estimates(X, sequence_weights=[4], **options).where(parameter="rates")
        assert table["standard_error"] == pytest.approx(once / 2, rel=tolerance)
    with pytest.raises(ValueError, match="weights that are not whole"):
        model.estimates(X, sequence_weights=[0.5], bootstrap=20)


def test_the_bootstrap_gives_a_boundary_an_interval_and_follows_its_seed():
    X = np.random.default_rng(0).poisson(np.repeat([3, 7], 40))
    model = hmm.PoissonHMM(2, random_state=0).fit(X)
    table = model.estimates(X, bootstrap=200)
    [back] = table.where(parameter="transitions", state=1, to=0)
    assert back["status"] == "boundary"
    assert 0 <= back["lower"] <= back["estimate"] < 0.01 < back["upper"]
    assert repr(table) == repr(model.estimates(X, bootstrap=200))
    assert repr(table) != repr(model.estimates(X, bootstrap=200, random_state=1))


def test_the_summary_has_the_criteria_and_the_table_goes_anywhere(driven):
    model, table = driven
    text, estimates = str(model.summary(table)), model.estimates(table)
    assert all(f"{it(table):.3f}" in text for it in (model.score, model.aic, model.bic))
    assert "Free parameters  11" in text
    assert f"{estimates[0]['standard_error']:.5f}" in text
    assert pl.DataFrame(estimates).shape == pd.DataFrame(estimates).shape
    assert repr(pickle.loads(pickle.dumps(estimates))) == repr(estimates)


def test_a_notebook_shows_the_parameters_and_names_stay_text():
    table = pd.DataFrame({"<i>": list(np.repeat(["<b>", "a\x1b"] * 5, 10))})
    model = hmm.MixedHMM(2, [Categorical("<i>")], random_state=0)
    assert "<caption>transitions" not in model._repr_html_()
    shown = model.fit(table)._repr_mimebundle_()["text/html"]
    assert f"<td>{model.transmat_[0, 1]:.6g}</td>" in shown
    for result in (model, model.summary(table), model.estimates(table)):
        html = result._repr_html_()
        assert [it in html for it in ("&lt;b&gt;", "<b>", "<i>")] == [True, False, False]
        assert "\x1b" not in repr(result)
