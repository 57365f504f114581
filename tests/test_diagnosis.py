"""The residuals reject wrong models, for the right reason, and spare right ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from baumwelch import hmm
from baumwelch.emissions import Gamma, Gaussian, VonMises
from models import FAMILIES, make


def faults(model, X):
    return [finding.fault for finding in model.fit(X).diagnose(X)]


def test_true_models_are_seldom_rejected():
    rng, rejected = np.random.default_rng(0), []
    for seed, family in enumerate(FAMILIES * 30):
        model, lengths = make(family, seed=seed), [[40], [500, 500], [4] * 30][seed % 3]
        X = [model.sample(length, random_state=rng)[0] for length in lengths]
        rejected.append(bool(model.diagnose(X)))
    assert np.mean(rejected) <= 0.02


def test_a_mass_at_zero_and_angles_are_no_fault():
    step = Gamma(0, means=[[1], [5]], deviations=[[1], [2]], zero_masses=[[0.5], [0.1]])
    angle = VonMises(1, means=[[3.1], [0]], concentrations=[[2], [5]])
    model = hmm.MixedHMM(2, [step, angle])
    model.startprob_, model.transmat_ = [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]]
    assert model.diagnose(model.sample(20_000, random_state=0)[0]) == []


@pytest.mark.parametrize("states", [2, 8])
def test_prices_are_told_from_returns(states):
    returns = np.random.default_rng(0).normal(0, 0.01, 2000)
    model = hmm.GaussianHMM(states, random_state=0)
    prices = pd.DataFrame({"close": 100 * np.exp(returns.cumsum())})
    (finding,) = model.fit(prices).diagnose(prices)
    assert finding[:2] == ("close", "drift")
    assert "returns in place of prices" in finding.text
    assert faults(hmm.GaussianHMM(2, random_state=0), returns) == []


def test_lags_cure_autocorrelation():
    noise = signal.lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=2000))
    table = pd.DataFrame({"y": noise + np.repeat([0, 30, 0, 30], 500)})
    (finding,) = hmm.GaussianHMM(2, random_state=0).fit(table).diagnose(table)[:1]
    assert finding.fault == "autocorrelation"
    assert "Try lags" in finding.text
    lagged = hmm.MixedHMM(2, [Gaussian("y", lags=1)], random_state=0)
    assert faults(lagged, table.assign(y=noise)) == []


def test_wrong_families_and_too_few_states():
    rng = np.random.default_rng(0)
    assert "outliers" in faults(hmm.GaussianHMM(1), rng.standard_t(3, 2000))
    assert "shape" in faults(hmm.GaussianHMM(1), rng.uniform(size=2000))
    assert "clusters" in faults(hmm.GaussianHMM(1), rng.normal(0, np.repeat([1, 2] * 10, 100)))
    counts = rng.negative_binomial(2, 0.2, 1000)
    assert "negative binomial" in hmm.PoissonHMM(1).fit(counts).diagnose(counts)[0].text


def test_rainfall_is_sent_to_the_gamma_family():
    rng = np.random.default_rng(0)
    rain = rng.gamma(2, 3, 600) * np.repeat([0, 1] * 30, 10)
    (finding,) = hmm.GaussianHMM(2, random_state=0).fit(rain).diagnose(rain)
    assert finding.fault == "zeros"
    assert "0 in 50% of the steps" in finding.text
    assert "zeros" not in faults(hmm.MixedHMM(2, [Gamma()], random_state=0), rain)
    assert "zeros" not in faults(hmm.GaussianHMM(2), rain * rng.choice([-1, 1], 600))


@pytest.mark.parametrize(("period", "rows"), [(24, 2000), (60, 2000), (168, 10_000)])
def test_a_cycle_is_no_drift(period, rows):
    noise = np.random.default_rng(0).normal(0, 0.01, rows)
    demand = np.sin(2 * np.pi * np.arange(rows) / period) + noise
    assert faults(hmm.GaussianHMM(2, random_state=0), demand)[0] == "autocorrelation"


def test_sizes_that_alternate_are_no_clusters():
    rng = np.random.default_rng(0)
    # Each size is paired with that of the opposite rank, and the pairs are independent.
    ranked = np.sort(abs(rng.normal(size=2000)))
    pairs = rng.permuted(np.column_stack([ranked[:1000], ranked[:999:-1]]), axis=1)
    values = rng.permutation(pairs).ravel() * rng.choice([-1, 1], 2000)
    assert faults(hmm.GaussianHMM(1), values) == []
