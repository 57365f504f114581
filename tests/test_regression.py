"""Emissions with covariates and lags, against least squares and published fits."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor

import baumwelch
from baumwelch import emissions as e
from baumwelch.hmm import MixedHMM
from test_families import command


@pytest.fixture(scope="module")
def table():
    """Two regimes, in which `y` follows `x`, `soil` and its own past, and `count` follows `x`."""
    rng, rows = np.random.default_rng(0), 1500
    state = np.cumsum(rng.random(rows) < 0.03) % 2
    x, soil = rng.normal(50, 10, rows), rng.choice(["clay", "loam", "sand"], rows)
    y = 4 * state + np.where(state, -0.1, 0.2) * (x - 50) + (soil == "sand") + rng.normal(size=rows)
    for row in range(1, rows):
        y[row] += 0.5 * y[row - 1]
    count = rng.poisson(np.exp(state + 0.02 * x))
    return pd.DataFrame(
        {"id": np.arange(rows) // 500, "x": x, "soil": soil, "y": y, "count": count}
    )


def blank(**options):
    emissions = [
        e.Gaussian("y", covariates=["x", "soil"], lags=1),
        e.Poisson("count", covariates="x"),
    ]
    return MixedHMM(2, emissions, random_state=0, **options)


@pytest.fixture(scope="module")
def fitted(table):
    return blank(shared=["lags", "variances"]).fit(table, sequence="id")


def test_each_emission_has_its_own_coefficients(fitted):
    y, count = fitted.emission_coef_
    assert list(y) == ["intercept", "x", "soil=loam", "soil=sand", "y[t-1]"]
    assert y["x"].ravel() == pytest.approx([0.2, -0.1], abs=0.01)
    assert y["intercept"].ravel() == pytest.approx([-10, 9], abs=0.6)
    assert y["y[t-1]"][0] == y["y[t-1]"][1] == pytest.approx(0.5, abs=0.02)
    assert count["x"].ravel() == pytest.approx([0.02, 0.02], abs=0.004)
    assert fitted.emissions_[0].lag_slopes.shape == (2, 1, 1, 1)


@pytest.mark.parametrize(
    ("family", "peer"),
    [
        (e.Poisson, PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)),
        (e.Gamma, GammaRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)),
        (e.Bernoulli, LogisticRegression(C=1e30, solver="newton-cholesky", tol=1e-12)),
    ],
)
def test_one_state_is_a_generalised_linear_model(table, family, peer):
    response = table["count"] > 4 if family is e.Bernoulli else table["count"] + 1
    model = MixedHMM(1, [family("response", covariates=["x", "y"])], smoothing=False)
    found = model.fit(table.assign(response=response)).emission_coef_[0]
    peer.fit(table[["x", "y"]], response)
    assert np.ravel(list(found.values())) == pytest.approx(
        np.r_[peer.intercept_, peer.coef_.ravel()], abs=1e-5
    )


def test_one_state_is_a_vector_autoregression(table):
    columns = table[["y", "count"]].to_numpy(float)
    model = MixedHMM(1, [e.Gaussian(lags=2, covariance_type="full")]).fit(columns)
    design = np.c_[np.ones(len(columns) - 2), columns[1:-1], columns[:-2]]
    want = np.linalg.lstsq(design, columns[2:])[0]
    assert np.vstack(list(model.emission_coef_[0].values())) == pytest.approx(want, abs=1e-8)
    residuals = columns[2:] - design @ want
    assert model.emissions_[0].covars[0] == pytest.approx(residuals.T @ residuals / len(design))
    assert model.bic(columns) == pytest.approx(13 * np.log(len(design)) - 2 * model.score(columns))


def test_a_fit_survives_files_pickles_and_further_training(fitted, table, tmp_path):
    score = fitted.score(table, sequence="id")
    fitted.save(tmp_path / "model.json")
    for model in baumwelch.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fitted)):
        assert model.score(table, sequence="id") == score
        model.set_params(init_params="", n_iter=1).fit(table, sequence="id")
        assert model.score(table, sequence="id") == pytest.approx(score, abs=0.05)
    assert clone(fitted).fit(table, sequence="id").score(table, sequence="id") == score


def test_slopes_can_be_given_and_fixed(table):
    given = e.Gaussian("y", lags=1, lag_slopes=[0.25, 0.5])
    model = MixedHMM(2, [given], fixed="lags", random_state=0).fit(table)
    assert model.emission_coef_[0]["y[t-1]"].ravel().tolist() == [0.25, 0.5]


def test_the_live_filter_remembers_its_lags(fitted, table):
    head, future = table[:40], table[40:43]
    live = fitted.live_filter()
    for index, row in head.iterrows():
        live = pickle.loads(pickle.dumps(live)) if index == 20 else live
        live.update(row.to_dict())
    assert live.log_likelihood == pytest.approx(fitted.score(head))
    ahead = fitted.forecast(head, future=future).means[0]
    assert live.forecast(future=future).means[0] == pytest.approx(ahead)
    assert fitted.sample(future=future, random_state=0)[0].shape == (3, 2)


def test_the_command_agrees(table, tmp_path):
    # A row that is only conditioned on needs no covariates.
    table = table.assign(soil=table.soil.mask(table.index == 500), x=table.x.mask(table.index == 0))
    table.to_csv(tmp_path / "d.csv", index=False)
    table[1:4].to_csv(tmp_path / "next.csv", columns=["x", "soil"], index=False)
    options = "--sequence-column id -f y=gaussian --covariates x,soil --lags 1 --shared lags"
    trained = command("train", "d.csv", "-k", "1..3", *options.split(), folder=tmp_path)
    for expected in "2 states", "soil=sand", "y[t-1]", "intercept":
        assert expected in trained.stdout, trained.stderr
    ours = MixedHMM(2, blank().emissions[:1], shared="lags", random_state=0).fit(
        table, sequence="id"
    )
    theirs = baumwelch.load(tmp_path / "model.json")
    assert theirs.score(table, sequence="id") == pytest.approx(
        ours.score(table, sequence="id"), abs=0.01
    )

    def output(*words):
        result = command(*words, "-o", "out.csv", folder=tmp_path)
        assert result.returncode == 0, result.stderr
        out = pd.read_csv(tmp_path / "out.csv")
        (tmp_path / "out.csv").unlink()
        return out

    assert (
        output("decode", "model.json", "d.csv").state == theirs.predict(table, sequence="id")
    ).all()
    ahead = output("forecast", "model.json", "d.csv", "--future", "next.csv")
    want = theirs.forecast(table[:500], future=table[1:4]).means[0].ravel()
    assert ahead.y_mean[:3].tolist() == pytest.approx(want)
    assert len(output("sample", "model.json", "--future", "next.csv")) == 3
    assert "y[t-1]" in command("report", "model.json", "d.csv", folder=tmp_path).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-f soil=categorical --lags 1", "take no covariates or lags"),
        ("-f y=t,x=t,twice=t --lags 1", 'leave out the column "twice"'),
        ("-f x=log-normal --lags 1", "log-normal emissions take no covariates or lags"),
        ("-f count=zinb --variational", "not zero-inflated-negative-binomial"),
        ("-f y=gaussian --covariates x,twice", '"twice" is collinear with "x"'),
        ("-f y=gaussian --covariates gap --lags 1", 'step 8: the covariate "gap" is missing'),
        ("-f y=gaussian --shared lags", '"lags": the parameters are'),
        ("-f high=bernoulli --covariates x", 'warning: the slope of "x"'),
    ],
)
def test_the_command_says_what_is_wrong(table, options, message, tmp_path):
    more = {"twice": 2 * table.x, "gap": table.x.mask(table.index == 7), "high": 1 * (table.x > 50)}
    table.assign(**more).to_csv(tmp_path / "d.csv", index=False)
    words = ["train", "d.csv", "-k", 2, "--sequence-column", "id", *options.split()]
    assert message in command(*words, folder=tmp_path).stderr


def test_collinear_lags_are_blamed_on_their_column(table):
    wide = table.assign(twice=2 * table.x, ramp=table.index)
    with pytest.raises(ValueError, match='leave out the column "twice"'):
        MixedHMM(2, [e.Gaussian(["x", "twice", "y"], lags=2)]).fit(wide)
    with pytest.raises(ValueError, match='"ramp" can have no more than 1'):
        MixedHMM(2, [e.Gaussian(["y", "ramp"], lags=3)]).fit(wide)


def test_coded_levels_give_the_commands_model(table, tmp_path):
    coded = table.assign(dose=np.where(table.soil == "sand", 10, 2))
    coded.to_csv(tmp_path / "d.csv", index=False)
    words = "train d.csv -k 2 -f y=gaussian --covariates dose --factors dose --sequence-column id"
    assert command(*words.split(), "-o", "m.json", folder=tmp_path).returncode == 0
    theirs = baumwelch.load(tmp_path / "m.json")
    ours = MixedHMM(2, [e.Gaussian("y", covariates="dose")], random_state=0)
    ours.fit(coded.astype({"dose": "category"}), sequence="id")
    assert ours.covariates_[0].levels == theirs.covariates_[0].levels == ["2", "10"]
    slopes = [model.emission_coef_[0]["dose=10"] for model in (ours, theirs)]
    assert slopes[0] == pytest.approx(slopes[1], rel=1e-9)


def test_shards_give_the_fit_in_memory(fitted, table):
    model = blank(shared=["lags", "variances"])
    model.fit_batches(lambda: (part for _, part in table.groupby("id")))
    assert model.score(table, sequence="id") == pytest.approx(
        fitted.score(table, sequence="id"), abs=0.01
    )


def test_road_deaths_have_depmixs4s_coefficients(shared):
    case = json.loads((shared / "statistics/cases.json").read_text())["traffic_poisson_glm"]
    traffic = pd.read_csv(shared / "statistics" / case["data"])
    model = MixedHMM(
        2, [e.Poisson("deaths", covariates=["temp", "prec"])], smoothing=False, random_state=0
    )
    found = np.hstack(list(model.fit(traffic).emission_coef_[0].values()))
    assert found == pytest.approx(np.array(case["parameters"]["log_rate_coef"]), rel=0.01)


def test_the_taylor_rule_with_three_regimes_reaches_the_best_of_statsmodels(shared):
    rates = pd.read_csv(shared / "statistics/data/fedfunds.csv")[3:]
    rule = e.Gaussian("fedfunds", covariates=["ogap", "inf"], lags=1)
    model = MixedHMM(3, [rule], shared="variances", stationary=True, random_state=0)
    assert model.fit(rates).score(rates) == pytest.approx(-180.806, abs=0.01)


def test_hamiltons_autoregression_has_the_published_estimates(shared, tmp_path):
    gnp = pd.read_csv(shared / "statistics/data/gnp.csv")[["growth"]]
    growth = e.Gaussian("growth", lags=4, lag_form="deviations")
    settings = {"shared": ["lags", "variances"], "stationary": True, "smoothing": False}
    model = MixedHMM(2, [growth], random_state=0, **settings).fit(gnp)
    assert model.score(gnp) == pytest.approx(-181.26339, abs=1e-3)
    assert model.emission_coef_[0]["mean"].ravel() == pytest.approx([-0.3588, 1.1635], abs=5e-3)
    assert model.predict_proba(gnp).shape == (len(gnp), 2)
    model.save(tmp_path / "model.json")
    reopened = baumwelch.load(tmp_path / "model.json")
    assert reopened.emissions[0].lag_form == "deviations"
    ahead = [it.forecast(gnp, steps=3).means for it in (model, reopened)]
    np.testing.assert_array_equal(*ahead)
