"""Continuous time in Python and in the command, against msm's fits and SciPy's exponential."""

import io
import json
import pickle
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from sklearn.base import clone

import baumwelch
from baumwelch.emissions import Categorical, Gaussian
from baumwelch.hmm import ContinuousTimeHMM

VISITS = Path(__file__).parent.parent / "examples/data/visits.csv"
#: For each of msm's fits: the command's options, and the estimator.
PUBLISHED = {
    "cav_misclassification": (
        "--time-column years --recorded-column state --moves 1-2,1-4,2-3,2-4,3-4 --exact-death 4 "
        "--misclassified 1-2,2-1,2-3,3-2 --first-state 1 --exact-first",
        ContinuousTimeHMM(
            4,
            [Categorical("state")],
            time_column="years",
            recorded_column="state",
            moves=[(1, 2), (1, 4), (2, 3), (2, 4), (3, 4)],
            misclassified=["1-2", "2-1", "2-3", "3-2"],
            exact_death=4,
            first_state=1,
            exact_first=True,
        ),
    ),
    "fev_gaussian": (
        "--states 3 --time-column days --family fev=gaussian --covariates acute "
        "--shared covariates --moves 0-1,0-2,1-2 --exact-death dead=1 --first-state 0",
        ContinuousTimeHMM(
            3,
            [Gaussian("fev", covariates="acute"), Categorical("dead")],
            shared="covariates",
            time_column="days",
            moves="0-1,0-2,1-2",
            exact_death="dead=1",
            first_state=0,
        ),
    ),
}
GRADES = (
    "--sequence-column patient --time-column date --recorded-column grade --misclassified all "
    "--moves 1-2,1-4,2-3,2-4,3-4 --exact-death 4"
)


def command(*words, succeeds=True):
    line = [sys.executable, "-m", "baumwelch", *" ".join(map(str, words)).split()]
    result = subprocess.run(line, capture_output=True, text=True)
    assert (result.returncode == 0) == succeeds, result.stderr
    return result


def table(*words):
    return pd.read_csv(io.StringIO(command(*words).stdout))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def visits():
    return pd.read_csv(VISITS, parse_dates=["date"])


def graded(**settings):
    return ContinuousTimeHMM(
        4,
        [Categorical("grade"), Gaussian("capacity")],
        time_column="date",
        recorded_column="grade",
        misclassified="all",
        moves="1-2,1-4,2-3,2-4,3-4",
        exact_death=4,
        **{"random_state": 0} | settings,
    )


@pytest.fixture(scope="module")
def fitted(visits):
    return graded().fit(visits, sequence="patient")


@pytest.mark.parametrize("name", PUBLISHED)
def test_default_fits_are_those_of_msm(name, shared):
    home = shared / "statistics"
    case, (options, estimator) = (
        json.loads((home / "cases.json").read_text())[name],
        PUBLISHED[name],
    )
    path, rows = home / case["data"], pd.read_csv(home / case["data"])
    result = json.loads(command("train", path, "--sequence-column patient --json", options).stdout)
    assert result["log_likelihood"] == pytest.approx(case["log_likelihood"], abs=0.05)
    assert result["candidates"][0]["parameters"] == case["free_parameters"]
    for seed in range(8):
        model = clone(estimator).set_params(random_state=seed).fit(rows, sequence="patient")
        assert model.score(rows) == pytest.approx(case["log_likelihood"], abs=0.05)

    for ours in table("estimates model.json", path), pd.DataFrame(model.estimates(rows)):
        for key in case["standard_errors"].keys() - {"start"}:
            values, errors = (np.ravel(case[it][key]) for it in ("parameters", "standard_errors"))
            for value, error in zip(values[errors > 0], errors[errors > 0], strict=True):
                if key == "intensities" and value < 0:
                    # Our table has the diagonal as mean stays.
                    value, error = -1 / value, error / value**2
                row = ours.loc[abs(ours.estimate - value) < 0.1 * error]
                assert any(abs(row.standard_error / error - 1) < 0.03), (key, value, error)


def test_estimates_do_not_depend_on_the_unit_of_time(visits, fitted):
    seconds = visits.assign(date=(visits.date - visits.date.min()).dt.total_seconds())
    model = graded().fit(seconds, sequence="patient")
    days, ours = (pd.DataFrame(it) for it in (fitted.estimates(visits), model.estimates(seconds)))
    assert ours.status.tolist() == days.status.tolist()
    factors = days.parameter.map({"intensities": 1 / 86_400, "mean_stays": 86_400}).fillna(1)
    assert_allclose(ours.standard_error, days.standard_error * factors, rtol=1e-3)


def test_living_states_without_roles_are_sorted(visits):
    emissions = [Gaussian("capacity"), Categorical("dead")]
    for seed in range(3):
        model = ContinuousTimeHMM(
            4, emissions, time_column="date", exact_death="dead=1", random_state=seed
        )
        means = model.fit(visits, sequence="patient").emissions_[0].means
        assert_allclose(means[:3, 0], [50, 75, 95], atol=1.5)
    assert np.isnan(model.forecast(visits[visits.patient == 1]).means[0]).all()


def test_every_kind_of_date_is_days(visits, fitted):
    days = (visits.date - pd.Timestamp("2000-01-01")).dt.days
    expected = graded().fit(visits.assign(date=days), sequence="patient").intensities_
    assert_allclose(fitted.intensities_, expected, rtol=1e-9)
    zoned = visits.date.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    for dates in visits.date.astype(str), visits.date.dt.date, zoned, zoned.astype(str):
        assert fitted.score(visits.assign(date=dates)) == pytest.approx(fitted.score(visits))
    with pytest.raises(ValueError, match=r"covariate 'date': row 0 has 5989.0, not a date"):
        fitted.score(visits.assign(date=days))

    fitted.save("model.json")
    spellings = [visits.date.dt.strftime(it) for it in ("%d/%m/%Y", "%Y%m%d", "%d %b %Y %H:%M")]
    for dates in *spellings, zoned, zoned.dt.strftime("%d.%m.%Y %H:%M %z"):
        visits.assign(date=dates).to_csv("rows.csv", index=False)
        score = float(command("score model.json rows.csv").stdout)
        assert score == pytest.approx(fitted.score(visits))
    visits.assign(date=days).to_csv("rows.csv", index=False)
    assert "line 2" in command("score model.json rows.csv", succeeds=False).stderr


def test_the_command_and_python_share_a_model(visits, fitted):
    command("train", VISITS, GRADES, "--columns capacity -o model.json")
    loaded = baumwelch.load("model.json")
    assert list(loaded.state_names_) == list(fitted.state_names_) == ["1", "2", "3", "4"]
    assert loaded.score(visits) == pytest.approx(fitted.score(visits), abs=1e-3)
    assert clone(loaded).fit(visits, sequence="patient").aic(visits) == pytest.approx(
        fitted.aic(visits), abs=1e-3
    )
    assert (table("decode model.json", VISITS).state == loaded.predict(visits) + 1).all()
    assert pickle.loads(pickle.dumps(loaded)).score(visits) == loaded.score(visits)
    summary = command("show model.json").stdout
    assert "Intensities, per day" in summary
    assert "0.000 ± 1.000" not in summary


def test_a_forecast_takes_a_horizon(visits, fitted):
    rows = visits[visits.patient == 1].iloc[:3]
    now = fitted.filter(rows)[-1]
    expected = [now @ expm(fitted.intensities_ * days) for days in (30, 365)]
    assert_allclose(fitted.transitions_over(30), expm(fitted.intensities_ * 30), atol=1e-12)
    future = {"date": [rows.date.iloc[-1] + timedelta(days) for days in (30, 365)]}
    live = fitted.live_filter()
    for row in rows.itertuples():
        live.update(row)
    for forecast in (
        fitted.forecast(rows, horizon=[30, 365]),
        fitted.forecast(rows, horizon=[timedelta(30), pd.Timedelta(days=365)]),
        fitted.forecast(rows, future=future),
        pickle.loads(pickle.dumps(live)).forecast(horizon=[30, 365]),
    ):
        assert_allclose(forecast.states, expected, atol=1e-12)

    fitted.save("model.json")
    rows.to_csv("rows.csv", index=False)
    pd.DataFrame(future).to_csv("future.csv", index=False)
    for option in "--horizon 30,365", "--future future.csv":
        ahead = table("forecast model.json rows.csv", option)
        assert ahead.ahead.tolist() == [30, 365]
        assert_allclose(ahead.iloc[:, 2:6], expected, atol=1e-5)
    assert_allclose(table("forecast model.json rows.csv --steps 1").ahead, fitted.usual_gap_)


def test_a_sample_has_exact_deaths_and_gives_the_model_back(fitted):
    fitted.save("model.json")
    dates = pd.date_range("2020-01-01", periods=6, freq="700D")
    plan = pd.DataFrame({"patient": np.repeat(range(4000), 6), "date": np.tile(dates, 4000)})
    plan.to_csv("plan.csv", index=False)
    drawn = table("sample model.json --future plan.csv")
    deaths = drawn[drawn.grade == 4]
    assert deaths.patient.is_unique
    assert deaths.capacity.isna().all()
    assert drawn.patient.nunique() == 4000
    assert deaths.date.nunique() == len(deaths)
    again = graded().fit(drawn, sequence="patient")
    assert_allclose(again.intensities_.diagonal(), fitted.intensities_.diagonal(), rtol=0.08)

    rows, states = fitted.sample(future={"date": ["2020-01-01", "2220-01-01", "2221-01-01"]})
    assert states[-1] == 3
    assert len(rows) == 2
    assert np.isnan(rows[1, 1])
    assert 2020 <= rows[1, 2].year < 2220


def test_batches_and_workers_give_the_fit_in_memory(visits, fitted):
    parts = [part for _, part in visits.groupby(visits.patient // 100)]
    batches = [(part, None, {"sequence": "patient"}) for part in parts]
    assert_allclose(graded().fit_batches(batches).intensities_, fitted.intensities_, rtol=1e-6)

    distributed = pytest.importorskip("distributed")
    from baumwelch.distributed import fit

    with distributed.Client(processes=False, n_workers=2, dashboard_address=None) as client:
        spread = fit(graded(), batches, client=client)
    assert_allclose(spread.intensities_, fitted.intensities_, rtol=1e-6)


def test_intensities_can_be_given_and_fixed(visits, fitted):
    model = graded(fixed="intensities:3")
    model.intensities_ = np.full((4, 4), np.nan)
    model.intensities_[2] = [0, 0, 0, 0.002]
    clone(model).fit(visits, sequence="patient")
    model.fit(visits, sequence="patient")
    assert model.intensities_[2, 3] == 0.002
    assert model.intensities_[0, 1] == pytest.approx(fitted.intensities_[0, 1], rel=0.05)
    assert model._count_parameters() == fitted._count_parameters() - 1
    assert_allclose(model.transmat_, expm(model.intensities_ * model.usual_gap_), atol=1e-12)

    online = graded().partial_fit(visits[visits.patient <= 125], sequence="patient")
    online.partial_fit(visits[visits.patient > 125], sequence="patient")
    assert online.score(visits) > fitted.score(visits) - 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--moves 1-5", '"5" is not among the states'),
        ("--moves 1-2,4-1 --exact-death 4", "no move leads out of"),
        ("--moves 1-2,2-3,3-4", "--misclassified"),
        ("--states 5", "records 4 states"),
        ("--misclassified 3-4 --exact-death 4", "cannot be misclassified"),
        ("--columns capacity --lags 1", "lags"),
        ("--transition-covariates dead", "covariates on the transitions"),
        ("--stationary", "stationary start"),
        ("--end", "end probabilities"),
        ("--variational", "variational"),
        ("--order reverse", "goes back in time"),
    ],
)
def test_mistakes_are_named(options, message):
    start = "--sequence-column patient --time-column date --recorded-column grade"
    assert message in command("train", VISITS, start, options, succeeds=False).stderr


def uneven(rng):
    return np.cumsum(rng.exponential(3, 200))


@pytest.mark.parametrize(
    ("name", "times", "is_uneven"),
    [
        ("date", lambda rng: pd.Timestamp("2020") + pd.to_timedelta(uneven(rng), "h"), True),
        ("date", lambda rng: pd.date_range("2020", periods=300)[rng.random(300) < 0.7], True),
        ("time", uneven, True),
        ("years", uneven, True),
        ("date", lambda rng: pd.bdate_range("2020", periods=300)[rng.random(300) < 0.96], False),
        ("day", lambda rng: [day for day in range(300) if day % 7 < 5], False),
        ("date", lambda rng: pd.date_range("2000", periods=200, freq="ME"), False),
        ("quarter", lambda rng: pd.period_range("1970", periods=200, freq="Q"), False),
        ("year", lambda rng: 2000 + np.arange(200) // 12, False),
        ("time", lambda rng: pd.date_range("2020", periods=200, freq="bh"), False),
        ("time", lambda rng: np.arange(200) + rng.normal(0, 0.05, 200), False),
    ],
)
def test_train_points_out_times_that_are_clearly_uneven(name, times, is_uneven):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: times(rng)})
    rows.assign(x=rng.normal(size=len(rows))).to_csv("rows.csv", index=False)
    for options in "", "--order file":
        notes = command("train rows.csv --states 1 --columns x", options).stderr
        assert ("--time-column" in notes) == is_uneven, notes
