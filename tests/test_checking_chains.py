"""Residuals and ranked paths of the other chains, from nothing but their scores."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from baumwelch import hmm
from baumwelch.emissions import Categorical, Gaussian
from test_paths import assert_ranked

CHAINS = ["poisson", "negative-binomial", "gamma", "free", "one geometric", "deviations", "time"]


def drawn(rows):
    rng = np.random.default_rng(0)
    states = np.repeat(np.arange(rows) % 2, rng.integers(2, 9, rows))[:rows]
    return pd.DataFrame({"y": rng.normal(2 * states), "t": rng.exponential(size=rows).cumsum()})


@pytest.fixture(scope="module", params=CHAINS)
def model(request):
    if (chain := request.param) == "time":
        model = hmm.ContinuousTimeHMM(2, [Gaussian("y")], time_column="t")
    elif chain == "deviations":
        model = hmm.MixedHMM(2, [Gaussian("y", lags=2, lag_form="deviations")])
    else:
        laws = ["geometric", "poisson"] if chain == "one geometric" else chain
        model = hmm.MixedHMM(2, [Gaussian("y")], durations=laws)
    return model.set_params(random_state=0).fit(drawn(600))


def score_with(model, table, row, value):
    return model.score(table.assign(y=table.y.mask(table.index == row, value)))


def test_a_residual_is_the_integral_of_the_likelihood(model):
    assert_integrals(model, "past")
    # Later rows would keep the row as their lag, which a score with another value does not.
    if not model.emissions[0].lags:
        assert_integrals(model, "others")


def assert_integrals(model, given):
    table, (nodes, weights) = drawn(700), special.roots_legendre(40)
    table.loc[400, "y"] = 7.0
    found = model.residuals(table, given=given)["y_residual"]
    logs = model.row_log_likelihoods(table, given=given)
    for row in (2, 400, 699):
        seen, cell = table[: row + 1] if given == "past" else table, table.y[row]
        without = score_with(model, seen, row, np.nan)
        assert logs[row] == pytest.approx(model.score(seen) - without, abs=1e-8)
        above = [score_with(model, seen, row, cell + 6 * (1 + it)) - without for it in nodes]
        assert found[row] == pytest.approx(stats.norm.isf(6 * weights @ np.exp(above)), abs=1e-6)


def test_the_live_filter_scores_each_row(model):
    table, live = drawn(12), model.live_filter()
    for (_, row), expected in zip(table.iterrows(), model.row_log_likelihoods(table), strict=True):
        live.update(row)
        assert live.row_log_likelihood == pytest.approx(expected)


def test_the_likeliest_paths_equal_enumeration(model):
    table = drawn(8)
    paths = np.array(list(itertools.product(range(2), repeat=len(table))))
    shares = special.softmax([model.score(table, known_states=path) for path in paths])
    assert_ranked(model.likeliest_paths(table, n_paths=60), paths, shares, 60)


def test_no_single_change_of_a_long_path_is_skipped(model):
    table = drawn(400)
    states, logs = model.likeliest_paths(table, n_paths=15)
    own = [model.score(table, known_states=path) for path in states]
    assert_allclose(logs[:, 0] + model.score(table), own, 1e-10)
    assert own[0] == pytest.approx(model.decode(table)[0])
    found = set(map(tuple, states))
    changed = [path for path in states[0] ^ np.eye(400, dtype=int) if tuple(path) not in found]
    assert max(model.score(table, known_states=path) for path in changed) <= own[-1] + 1e-9


def test_a_death_has_a_likelihood_and_no_residual():
    table = drawn(400).assign(who=np.arange(400) // 10, dead=(np.arange(400) % 20 == 9).astype(int))
    emissions = [Gaussian("y"), Categorical("dead")]
    model = hmm.ContinuousTimeHMM(3, emissions, time_column="t", exact_death="dead=1")
    model.set_params(random_state=0).fit(table, sequence="who")
    assert model.row_log_likelihoods(table).sum() == pytest.approx(model.score(table))
    assert model.residuals(table)["y_residual"].isna().equals(table.dead == 1)
    best = model.likeliest_paths(table, n_paths=2).states[0]
    assert (best == model.predict(table)).all()
