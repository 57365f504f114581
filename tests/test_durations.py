"""Stays with laws of their own, in Python and in the command."""

import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

import baumwelch
from baumwelch.emissions import Gaussian
from baumwelch.hmm import MixedHMM

SEQUENCES, STEPS = 12, 500


def make(durations, states=2, **settings):
    return MixedHMM(states, [Gaussian("y")], durations=durations, random_state=0, **settings)


@pytest.fixture(scope="module")
def table():
    """Stays of 1 + Poisson(6) and of 1 + Poisson(15) rows, with some cells missing."""
    rng = np.random.default_rng(0)
    order = np.arange(STEPS) % 2
    paths = [np.repeat(order, 1 + rng.poisson(6 + 9 * order))[:STEPS] for _ in range(SEQUENCES)]
    y = rng.normal(1.5 * np.concatenate(paths))
    y[rng.random(len(y)) < 0.1] = np.nan
    return pd.DataFrame({"id": np.arange(len(y)) // STEPS, "y": y, "state": np.concatenate(paths)})


@pytest.fixture(scope="module")
def fitted(table):
    return make("poisson").fit(table, sequence="id")


def command(*words):
    line = [sys.executable, "-m", "baumwelch", *map(str, words)]
    return subprocess.run(line, capture_output=True, text=True)


@pytest.mark.parametrize("law", ["poisson", "negative-binomial", "gamma", "free"])
def test_each_law_finds_the_stays_and_decodes_better_than_a_plain_chain(table, law):
    model, plain = (make(each).fit(table, sequence="id") for each in (law, None))
    stays = model.estimates(table, sequence="id").where(parameter="mean_stays")
    assert_allclose(stays["estimate"], model.get_mean_stays())
    assert (abs(stays["estimate"] - [7, 16]) < 3 * stays["standard_error"]).all()
    assert (stays["standard_error"] < 0.5).all()
    truth = stats.poisson.pmf(np.arange(60), [[6], [15]])
    assert abs(model.get_stay_probabilities(60).cumsum(1) - truth.cumsum(1)).max() < 0.12
    errors = [(each.predict(table) != table.state).mean() for each in (model, plain)]
    assert errors[0] < 0.8 * errors[1]
    assert_allclose(model.get_stationary_distribution(), [7 / 23, 16 / 23], atol=0.02)


def test_some_states_can_stay_geometric(table):
    model = make({1: "gamma"}).fit(table, sequence="id")
    assert model.transmat_[0, 0] > 0.7
    assert model.transmat_[1, 1] == 0
    assert model.duration_means_[0] == 0
    assert model.duration_shapes_[1] > 5
    assert model.emissions_[0].means[0, 0] < model.emissions_[0].means[1, 0]


def test_samples_have_the_law(fitted):
    states = fitted.sample(100_000, random_state=0)[1]
    ends = np.flatnonzero(np.diff(states))
    lengths, kinds = np.diff(ends), states[ends[1:]]
    for state, law in enumerate(fitted.get_stay_probabilities(40)):
        seen = np.bincount(lengths[kinds == state], minlength=41)[1:41]
        assert abs(seen / seen.sum() - law).max() < 0.02


def test_a_pickled_live_filter_remembers_how_long_the_stay_has_lasted(table, fitted):
    first = table[:STEPS]
    live = pickle.loads(pickle.dumps(fitted.live_filter(first[:300])))
    found = [live.update(y) for y in first.y[300:]]
    assert_allclose(found, fitted.filter(first)[300:], atol=1e-12)
    assert_allclose(live.forecast(2000).states[-1], fitted.get_stationary_distribution(), atol=1e-6)


def test_batches_give_the_same_fit(table, fitted):
    batches = [(part, [STEPS] * 4) for _, part in table[["y"]].groupby(table.id // 4)]
    model = make("poisson").fit_batches(batches)
    assert_allclose(model.duration_means_, fitted.duration_means_, rtol=1e-4)
    counts = pickle.loads(pickle.dumps(sum(model.e_step(*batch) for batch in batches)))
    assert counts.n_rows == pytest.approx(len(table))


def test_lags_combine_with_durations(table):
    rows = table.assign(y=table.y.fillna(0.75))
    model = MixedHMM(2, [Gaussian("y", lags=1)], durations="poisson", random_state=0)
    assert_allclose(model.fit(rows, sequence="id").get_mean_stays(), [7, 16], rtol=0.1)
    assert model.forecast(rows).states.shape == (1, 2)
    with pytest.raises(ValueError, match="lags in a forecast of more than one step"):
        model.forecast(rows, steps=2)


def test_fixed_laws_survive_a_clone_and_a_fit(table):
    model = make("free", fixed="durations")
    model.duration_hazards_ = hazards = np.array([[0, 0, 0.2, 0], [0, 0, 0, 0.1]])
    model = clone(model).fit(table, sequence="id")
    assert_array_equal(model.duration_hazards_, hazards)
    assert np.diff(np.flatnonzero(np.diff(model.predict(table[:STEPS])))).min() >= 3


def test_the_command_and_python_share_the_model(table, fitted, tmp_path):
    data, path = tmp_path / "rows.csv", tmp_path / "model.json"
    table[["id", "y"]].to_csv(data, index=False, na_rep="NA")
    options = ["train", data, "-k", 2, "--sequence-column", "id", "-o", path, "--durations"]
    result = command(*options, "poisson")
    assert "Durations" in result.stdout, result.stderr
    assert_allclose(baumwelch.load(path).duration_means_, fitted.duration_means_, rtol=1e-4)
    ahead = pd.read_csv(io.StringIO(command("forecast", path, data, "--steps", 5).stdout))
    assert_allclose(ahead.p_1[-5:], fitted.forecast(table, steps=5).states[:, 1], atol=1e-4)
    assert command(*options, "free", "--init", path).returncode == 0
    assert baumwelch.load(path).duration_hazards_.shape[1] > 20
    assert command(*options, "free,0=gamma").returncode == 0
    loaded = baumwelch.load(path)
    assert loaded.durations == ["gamma", "free"]
    loaded.save(path)
    assert_array_equal(baumwelch.load(path).duration_hazards_, loaded.duration_hazards_)
    for words, reason in [
        (["weibull"], "is none of"),
        (["2=gamma"], 'names the state "2"'),
        (["gamma,free"], "two laws"),
        (["gamma", "--end"], "do not combine with end probabilities"),
        (["gamma", "--variational"], "do not combine with variational Bayes"),
    ]:
        assert reason in command(*options, *words).stderr


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"durations": ["gamma"] * 3}, "one for each state"),
        ({"durations": {2: "gamma"}}, "names the state 2"),
        ({"durations": "gamma", "states": 1}, "never left"),
        ({"durations": "gamma", "stationary": True}, "a stationary start"),
        ({"durations": "gamma", "transition_covariates": "state"}, "covariates of the transitions"),
        ({"durations": ["gamma", "poisson"], "shared": "durations"}, "the same law"),
    ],
)
def test_what_does_not_combine_is_refused(table, settings, reason):
    with pytest.raises(ValueError, match=reason):
        make(**settings).fit(table)


def test_calls_that_know_no_durations_are_refused(table, fitted):
    with pytest.raises(ValueError, match="lattices"):
        fitted.log_lattices(table)
    with pytest.raises(ValueError, match="continues a sequence"):
        fitted.partial_fit(table[:100], continues=True)


def test_the_published_returns_have_the_peers_likelihood(shared):
    case = json.loads((shared / "statistics/cases.json").read_text())["sp500_hsmm_nbinom"]
    given = {name: np.array(values) for name, values in case["parameters"].items()}
    normal = Gaussian("return_pct", means=given["mean"][:, None], covars=given["variance"][:, None])
    model = MixedHMM(2, [normal], durations="negative-binomial")
    model.startprob_, model.transmat_ = given["start"], given["jumps"]
    model.duration_shapes_ = given["duration_size"]
    model.duration_means_ = given["duration_size"] * (1 / given["duration_prob"] - 1)
    returns = pd.read_csv(shared / "statistics" / case["data"])
    assert model.score(returns) == pytest.approx(case["log_likelihood"], abs=1e-7)


def test_the_published_returns_have_the_given_standard_errors(shared):
    case = json.loads((shared / "statistics/cases.json").read_text())["sp500_hsmm_nbinom"]
    returns = pd.read_csv(shared / "statistics" / case["data"])
    model = MixedHMM(2, [Gaussian("return_pct")], durations="negative-binomial", random_state=0)
    estimates = model.fit(returns).estimates(returns)
    names = {"means": "mean", "variances": "variance", "duration_shapes": "duration_size"}
    for ours, theirs in names.items():
        errors = estimates.where(parameter=ours)["standard_error"]
        assert_allclose(errors[::-1], case["standard_errors"][theirs], rtol=0.03)


def test_the_cows_beat_the_peers_best_iteration(shared):
    cows = pd.read_csv(shared / "statistics/data/cows.csv")
    settings = {"durations": "gamma", "fixed": ["start", "transitions"], "random_state": 0}
    model = MixedHMM(3, [Gaussian("activity")], **settings)
    model.startprob_, model.transmat_ = [1, 0, 0], [[0, 1, 0], [0, 0, 1], [0, 1, 0]]
    assert model.fit(cows, sequence="cow").score(cows) > -15_726.94
    assert model._count_parameters() == 12
