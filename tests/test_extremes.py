"""Cells at the edge of what a double holds get a sound fit, or a clear error."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from baumwelch import emissions as e
from baumwelch import vhmm
from baumwelch.hmm import MixedHMM

EXAMPLES = Path(__file__).parent.parent / "examples" / "data"
COUNTS = [e.Poisson, e.NegativeBinomial, e.ZeroInflatedPoisson, e.ZeroInflatedNegativeBinomial]


def one_state(emission):
    model = MixedHMM(1, [emission])
    model.startprob_, model.transmat_ = [1.0], [[1.0]]
    return model


def regimes(seed):
    rng = np.random.default_rng(seed)
    level = np.repeat([1.0, 8] * 3, 10)
    columns = {"count": rng.poisson(level), "size": rng.gamma(2, level), "y": rng.normal(level)}
    return pd.DataFrame(columns | {"x": rng.normal(size=60)}, dtype=float)


def assert_climbs(emission, table, seed, **options):
    model = MixedHMM(2, [emission], n_init=1, n_iter=30, tol=0, random_state=seed, **options)
    history = np.array(model.fit(table).monitor_.history)
    assert np.isfinite(history).all()
    assert (np.diff(history) > -1e-6 * (abs(history[1:]) + len(table))).all()


@pytest.mark.parametrize("count", [1e9, 1e12, 2.0**53])
def test_large_counts_have_their_limiting_densities(count):
    at_the_mean = -0.5 * np.log(2 * np.pi * count)
    assert one_state(e.Poisson(lambdas=[[count]])).score([count]) == pytest.approx(at_the_mean)
    spread = one_state(e.NegativeBinomial(means=[[count / 3]], shapes=[[2.5]]))
    assert spread.score([count]) == pytest.approx(stats.gamma(2.5, 0, count / 7.5).logpdf(count))


@pytest.mark.parametrize("mean", [0.99e7, 1.01e7])
def test_both_forms_of_a_counts_density_are_scipys(mean):
    cells = np.array([[0], [1], [7], [1e7], [1e7 + 4000], [np.nan]])
    cases = [
        (e.Poisson(lambdas=[[mean]]), stats.poisson(mean)),
        (e.NegativeBinomial(means=[[mean]], shapes=[[3]]), stats.nbinom(3, 3 / (3 + mean))),
    ]
    for emission, law in cases:
        found = one_state(emission)._compute_log_likelihood(cells)
        assert found == pytest.approx(np.nan_to_num(law.logpmf(cells)), rel=1e-7)


@pytest.mark.parametrize("family", [e.Poisson, e.NegativeBinomial])
def test_a_regression_on_large_counts_is_its_family_at_each_mean(family):
    def model(mean, **regressors):
        own = {"lambdas": [[mean]]} if family is e.Poisson else {"means": [[mean]], "shapes": [[4]]}
        return one_state(family("n", **own, **regressors))

    # The first row is only a lag, which multiplies the mean by e²⁰.
    regression = model(1e4, lags=1, lag_slopes=[[[[10.0]]]])
    table = pd.DataFrame({"n": [2, round(1e4 * np.exp(20)) + 1e6]})
    assert regression.score(table) == pytest.approx(model(1e4 * np.exp(20)).score(table[1:]))


@pytest.mark.parametrize("mean", [0.99e7, 1.01e7, 1e14])
def test_the_bound_of_one_state_on_large_counts_is_their_evidence(mean):
    # Under a gamma prior on its rate, a lone count is negative binomial.
    model = vhmm.VariationalPoissonHMM(1, shape_prior=2.0, rate_prior=2 / mean).fit([mean])
    evidence = stats.gamma(2, 0, mean / 2).logpdf(mean)
    assert model.lower_bound_ == pytest.approx(evidence)


@pytest.mark.parametrize("total", [1e7, 1.2e7, 4e14])
def test_a_multinomial_row_at_its_mean(total):
    rows = np.array([[total / 4, 3 * total / 4, np.nan], [1, 0, 0]])
    model = one_state(e.Multinomial(emissionprob=[[0.1, 0.3, 0.6]]))
    expected = [-0.5 * np.log(2 * np.pi * total * 3 / 16), np.log(0.1)]
    assert model._compute_log_likelihood(rows)[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("count", [1e11, 1e15])
def test_huge_counts_do_not_lower_the_objective(count, seed):
    one, every = regimes(seed), regimes(seed)
    one.loc[25, "count"], every["count"] = count, every["count"] * count / 100
    regressions = [family("count", covariates="x") for family in COUNTS[:2]]
    for emission in [family("count") for family in COUNTS] + regressions:
        assert_climbs(emission, one, seed)
        assert_climbs(emission, every, seed)


def test_a_count_past_the_whole_numbers_of_a_double_is_refused():
    with pytest.raises(ValueError, match=r"position 1, column 'n'.* from 0 to 2\^53"):
        MixedHMM(2, [e.Poisson("n")]).fit(pd.DataFrame({"n": [1, 1e16, 2]}))


@pytest.mark.parametrize("seed", range(3))
def test_a_subnormal_size_in_a_regression(seed):
    table = regimes(seed)
    table.loc[5, "size"] = 5e-324
    assert_climbs(e.Gamma("size", covariates="x", lags=1), table, seed)
    model = one_state(
        e.Gamma("size", means=[[1]], deviations=[[2]], lags=1, lag_slopes=[[[[1.0]]]])
    )
    # The shape is ¼, and the lag of 3 multiplies the scale of 4 by e³.
    expected = stats.gamma(0.25).logpdf(1) + 1 - 0.75 * np.log(5e-324) - 0.25 * (np.log(4) + 3)
    assert model.score(pd.DataFrame({"size": [3, 5e-324]})) == pytest.approx(expected)


@pytest.mark.parametrize("smoothing", [True, False])
@pytest.mark.parametrize("outlier", [1e10, 1e11, 3e11])
@pytest.mark.parametrize("family", [e.Gaussian, e.StudentT])
def test_a_state_that_fits_an_outlier_exactly(family, outlier, smoothing):
    table = pd.read_csv(EXAMPLES / "rates.csv")[:49]
    table.loc[9, "rate"] = outlier
    emission = family("rate", covariates=["inflation", "unemployment"], lags=2)
    assert_climbs(emission, table, 0, smoothing=smoothing)


def test_a_row_whose_shift_is_at_its_limit_does_not_pull_on_the_slope():
    # The last row's shift of -1000 counts as -300, so the other rows alone set the slope.
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": np.r_[rng.normal(size=300), -1000.0]})
    table["size"] = rng.gamma(4, np.exp(table.x.clip(lower=-300)) / 4)
    start = MixedHMM(1, [e.Gamma("size", covariates="x")], tol=1e-9).fit(table[:-1])
    slope = start.emissions_[0].covariate_slopes.item()
    start.set_params(init_params="", n_iter=200).fit(table)
    assert start.emissions_[0].covariate_slopes.item() == pytest.approx(slope, abs=0.01)


def test_a_step_does_not_take_a_row_that_peaks_at_the_limit_back_across_it():
    # The last row's shift begins at -302 and fits best at -300. The others ask for a gentler slope.
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300)})
    table["size"] = rng.gamma(4, np.exp(table.x) / 4)
    model = MixedHMM(1, [e.Gamma("size", covariates="x")], tol=1e-9).fit(table)
    slope = model.emissions_[0].covariate_slopes.item()
    table["size"] *= np.exp(-0.02 * table.x)
    table.loc[300] = -302 / slope, np.exp(-300)
    before = model.score(table)
    for _ in range(5):
        after = model.set_params(init_params="", n_iter=1, smoothing=0).fit(table).score(table)
        assert after > before - 1e-9
        before = after


@pytest.mark.parametrize("seed", range(6))
def test_acceleration_keeps_the_bounds(seed):
    rng, level = np.random.default_rng(seed), np.repeat([2, 5] * 3, 20)
    table = pd.DataFrame({"y": rng.uniform(level, level + 4), "n": rng.binomial(9, level / 9)})
    emissions = [e.StudentT("y"), e.NegativeBinomial("n")]
    model = MixedHMM(2, emissions, accelerate=True, tol=1e-9, random_state=seed).fit(table)
    assert model.emissions_[0].degrees.max() <= 1e4
    assert model.emissions_[1].shapes.max() <= 1e8


def test_a_mean_that_overflows_has_an_infinite_variance():
    ahead = one_state(e.LogNormal(log_means=[[0]], log_deviations=[[1000]])).forecast([1.0])
    assert np.isposinf([ahead.means, ahead.variances]).all()
