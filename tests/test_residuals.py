"""Pseudo-residuals and the likelihood of each row, against SciPy and the plain recursions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from baumwelch import emissions as e
from baumwelch import hmm
from baumwelch.base import BaseHMM
from models import FAMILIES, draw, log_table, make
from test_mixed import frame_of, mixed


def alone(emission):
    model = hmm.MixedHMM(1, [emission])
    model.startprob_, model.transmat_ = [1.0], [[1.0]]
    return model


def one(family, **values):
    return family(0, **{k: v if k == "n_trials" else [[v]] for k, v in values.items()})


def normal_score(ln_lower, ln_upper):
    smaller = special.ndtri_exp(np.minimum(ln_lower, ln_upper))
    return np.where(ln_lower < ln_upper, smaller, -smaller)


def ln_integral(log_density, start, end):
    """By quadrature on stretches that shrink towards `start`, since a tail may fall steeply."""
    if np.isinf(end):
        edges = start + np.sign(end) * max(abs(start), 1) * np.r_[0, np.geomspace(1e-9, 1e9, 120)]
    else:
        shares = np.geomspace(1e-9, 0.5, 60)
        edges = start + (end - start) * np.r_[0, shares, 1 - shares[-2::-1], 1]
    nodes, weights = special.roots_legendre(40)
    half = np.diff(edges)[:, None] / 2
    with np.errstate(over="ignore", divide="ignore"):
        logs = log_density(edges[:-1, None] + half * (1 + nodes))
    return special.logsumexp(logs, b=abs(half) * weights)


def wrapped_cauchy(mean, length):
    return lambda x: stats.wrapcauchy.logpdf((x - mean) % (2 * np.pi), length)


LINE, SIZES, CIRCLE = (-np.inf, np.inf), (0, np.inf), (-np.pi, np.pi)
CONTINUOUS = [
    (one(e.Gaussian, means=1, covars=4), stats.norm(1, 2).logpdf, LINE, [-500, 0, 90]),
    (
        one(e.StudentT, locations=1, scales=2, degrees=3),
        stats.t(3, 1, 2).logpdf,
        LINE,
        [-1e30, 1, 4],
    ),
    (
        one(e.StudentT, locations=0, scales=1, degrees=1e4),
        stats.t(1e4).logpdf,
        LINE,
        [-0.3, 2, 200],
    ),
    (one(e.Gamma, means=4, deviations=2), stats.gamma(4).logpdf, SIZES, [1e-100, 3, 9, 5000]),
    (one(e.Gamma, means=1e6, deviations=1e3), stats.gamma(1e6).logpdf, SIZES, [9e5, 1e6, 1.002e6]),
    (one(e.Exponential, means=2), stats.expon(0, 2).logpdf, SIZES, [1e-300, 1, 1e4]),
    (one(e.Weibull, scales=2, shapes=5), stats.weibull_min(5, 0, 2).logpdf, SIZES, [1e-90, 2, 12]),
    (
        one(e.LogNormal, log_means=0, log_deviations=0.1),
        stats.lognorm(0.1).logpdf,
        SIZES,
        [1e-3, 1.1, 500],
    ),
    (
        one(e.Beta, means=0.2, precisions=500),
        stats.beta(100, 400).logpdf,
        (0, 1),
        [1e-9, 0.21, 0.999],
    ),
    (
        one(e.VonMises, means=3, concentrations=2),
        stats.vonmises(2, 3).logpdf,
        CIRCLE,
        [-3.14159, 0, 3],
    ),
    (
        one(e.VonMises, means=0.5, concentrations=900),
        stats.vonmises(900, 0.5).logpdf,
        CIRCLE,
        [-3, 0.4, 0.51, 3],
    ),
    (
        one(e.VonMises, means=0, concentrations=1e5),
        stats.vonmises(1e5).logpdf,
        CIRCLE,
        [-0.2, 0.003],
    ),
    (
        one(e.WrappedCauchy, means=-2, concentrations=0.7),
        wrapped_cauchy(-2, 0.7),
        CIRCLE,
        [-3.1415, -1, 3.14159],
    ),
]


@pytest.mark.parametrize(("emission", "log_density", "ends", "values"), CONTINUOUS)
def test_each_continuous_law_far_into_its_tails(emission, log_density, ends, values):
    tails = [np.array([ln_integral(log_density, x, end) for x in values]) for end in ends]
    found = alone(emission).residuals(np.c_[values])[:, 0]
    assert_allclose(found, normal_score(*tails), rtol=1e-7, atol=1e-7)


def inflated(law, mass):
    return lambda x: np.logaddexp(np.where(x == 0, np.log(mass), -np.inf), np.log1p(-mass) + law(x))


NEGATIVE = stats.nbinom(3, 3 / 23).logpmf
DISCRETE = [
    (one(e.Poisson, lambdas=3), stats.poisson(3).logpmf, [0, 1, 3, 8, 2000]),
    (one(e.Poisson, lambdas=5e4), stats.poisson(5e4).logpmf, [0, 40_000, 50_000, 50_400, 70_000]),
    (one(e.NegativeBinomial, means=20, shapes=3), NEGATIVE, [0, 1, 20, 9000]),
    (one(e.Binomial, n_trials=900, emissionprob=0.1), stats.binom(900, 0.1).logpmf, [0, 95, 900]),
    (one(e.Bernoulli, emissionprob=1e-30), stats.bernoulli(1e-30).logpmf, [0, 1]),
    (
        one(e.ZeroInflatedPoisson, lambdas=3, zero_masses=0.4),
        inflated(stats.poisson(3).logpmf, 0.4),
        [0, 1, 300],
    ),
    (
        one(e.ZeroInflatedNegativeBinomial, means=20, shapes=3, zero_masses=0.4),
        inflated(NEGATIVE, 0.4),
        [0, 1, 300],
    ),
    (
        e.Categorical(0, emissionprob=[stats.binom.pmf(range(10), 9, 0.01)]),
        stats.binom(9, 0.01).logpmf,
        [0, 2, 9],
    ),
]


@pytest.mark.parametrize(("emission", "log_mass", "values"), DISCRETE)
def test_each_discrete_law_counts_half_of_its_value(emission, log_mass, values):
    counts = np.arange(100_000)
    logs = log_mass(counts)
    shares = np.sign(np.c_[values] - counts) / 2 + 0.5
    tails = [special.logsumexp(logs, axis=1, b=each) for each in (shares, 1 - shares)]
    found = alone(emission).residuals(np.c_[values])[:, 0]
    assert_allclose(found, normal_score(*tails), rtol=1e-7, atol=1e-7)


def test_a_mass_at_zero_lies_below_all_sizes():
    model = alone(one(e.Gamma, means=4, deviations=2, zero_masses=0.1))
    expected = stats.norm.ppf(0.1 + 0.9 * stats.gamma(4).cdf([0, 2, 7]))
    assert_allclose(model.residuals(np.c_[[0.0, 2, 7]])[:, 0], expected)


def test_a_multinomial_is_binomial_given_the_counts_that_are_present():
    model = alone(e.Multinomial([0, 1, 2], emissionprob=[[0.2, 0.3, 0.5]]))
    law = stats.binom([[10], [5]], [[0.2, 0.3, 0.5], [0.4, 0.6, 0.5]])
    X = np.array([[4, 1, 5], [4, 1, np.nan]])
    assert_allclose(model.residuals(X), stats.norm.ppf(law.cdf(X) - law.pmf(X) / 2))


def test_a_mixture_is_marginalised_by_column():
    model, (X, _) = make("mixture-full", 1), draw("mixture-full", [20], 1)
    deviations = np.sqrt(np.diagonal(model.covars_[0], axis1=1, axis2=2))
    shares = model.weights_[0] @ stats.norm.cdf(X[:, None], model.means_[0], deviations)
    assert_allclose(model.residuals(X), stats.norm.ppf(shares))


REGRESSIONS = [
    (e.Gaussian, {"means": 1, "covars": 4}, lambda s: stats.norm(1 + s, 2)),
    (e.StudentT, {"locations": 1, "scales": 2, "degrees": 3}, lambda s: stats.t(3, 1 + s, 2)),
    (e.Gamma, {"means": 4, "deviations": 2}, lambda s: stats.gamma(4, 0, np.exp(s))),
    (e.Poisson, {"lambdas": 3}, lambda s: stats.poisson(3 * np.exp(s))),
    (e.NegativeBinomial, {"means": 3, "shapes": 3}, lambda s: stats.nbinom(3, special.expit(-s))),
    (e.Binomial, {"emissionprob": 0.5}, lambda s: stats.binom(6, special.expit(s))),
]


@pytest.mark.parametrize(("family", "tables", "law"), REGRESSIONS)
def test_covariates_and_lags_move_each_row(family, tables, law):
    table = pd.DataFrame({"y": [2, 1, 4, np.nan, 3, 5, 2], "x": [0, 1, -1, 2, 0.5, 1.5, 0]})
    settings = {name: [[value]] for name, value in tables.items()}
    settings |= {"n_trials": 6} if family is e.Binomial else {}
    slopes = {"covariate_slopes": [[[0.4]]], "lag_slopes": [[[[-0.1]]]]}
    model = alone(family("y", covariates="x", lags=1, **settings, **slopes))
    law = law(0.4 * table.x - 0.1 * table.y.shift())
    shares = law.cdf(table.y) - (law.pmf(table.y) / 2 if hasattr(law.dist, "pmf") else 0)
    assert_allclose(model.residuals(table)["y_residual"], stats.norm.ppf(shares))
    logs = model.row_log_likelihoods(table)
    assert logs[0] == 0
    assert logs.sum() == pytest.approx(model.score(table))


def ln_weights(ln_start, ln_moves, logs, given, ln_end=0):
    """The law of each state given the other rows. `ln_moves[t]` leads into row t."""
    before, after = np.empty_like(logs), np.zeros_like(logs)
    before[0], after[-1] = ln_start, ln_end
    for t in range(1, len(logs)):
        before[t] = np.logaddexp.reduce((before[t - 1] + logs[t - 1])[:, None] + ln_moves[t])
        before[t] -= before[t].max()
        after[-t - 1] = np.logaddexp.reduce(ln_moves[-t] + logs[-t] + after[-t], axis=1)
        after[-t - 1] -= after[-t - 1].max()
    return special.log_softmax(before + after if given == "others" else before, axis=1)


def assert_normal_residuals(model, X, x, law, weights, given):
    x = np.c_[x]
    tails = [special.logsumexp(weights + tail(x), axis=1) for tail in (law.logcdf, law.logsf)]
    found = np.asarray(model.residuals(X, given=given))[:, 0]
    assert_allclose(found, normal_score(*tails), rtol=1e-8, atol=1e-8)
    logs = np.nan_to_num(special.logsumexp(weights + law.logpdf(x), axis=1))
    assert_allclose(model.row_log_likelihoods(X, given=given), logs, rtol=1e-8, atol=1e-8)


CHAINS = {
    "dense": [[0.9, 0.07, 0.03], [0.1, 0.8, 0.1], [0.2, 0.1, 0.7]],
    "left to right": [[0.999, 0.001, 0], [0, 0.999, 0.001], [0, 0, 1]],
    "all but closed": [[1, 1e-300, 0], [1e-200, 1, 1e-300], [0, 1e-250, 1]],
}


@pytest.mark.parametrize("given", ["past", "others"])
@pytest.mark.parametrize("chain", CHAINS)
def test_a_long_sequence_with_gaps_and_outliers(chain, given):
    model = hmm.GaussianHMM(3)
    model.startprob_, model.transmat_ = np.array([0.5, 0.3, 0.2]), np.array(CHAINS[chain])
    model.means_, model.covars_ = np.c_[[0.0, 3, 6]], np.c_[[1.0, 1, 9]]
    x = model.sample(6000, random_state=0, currstate=0)[0][:, 0]
    x[100::611], x[300::977], x[5::50] = 400, -70, np.nan
    law = stats.norm([0, 3, 6], [1, 1, 3])
    with np.errstate(divide="ignore"):
        moves = [np.log(model.transmat_)] * len(x)
    logs = np.nan_to_num(law.logpdf(np.c_[x]))
    weights = ln_weights(np.log(model.startprob_), moves, logs, given)
    assert_normal_residuals(model, x, x, law, weights, given)
    alike = [model.set_params(n_jobs=jobs).residuals(x, given=given) for jobs in (1, 3)]
    assert_array_equal(*alike)


@pytest.mark.parametrize("given", ["past", "others"])
def test_covariates_on_the_chain(given):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.normal(1, 2, 3000), "z": rng.normal(size=3000)})
    emission = e.Gaussian("y", means=[[0], [2]], covars=[[1], [4]])
    model = hmm.MixedHMM(2, [emission], transition_covariates="z", start_covariates="z")
    model.startprob_, model.transmat_ = [0.3, 0.7], [[0.9, 0.1], [0.2, 0.8]]
    model.transition_slopes_ = slopes = np.array([[[0], [1.5]], [[-2], [0]]])
    model.start_slopes_ = np.array([[0], [1.0]])
    z, law = table.z.to_numpy(), stats.norm([0, 2], [1, 2])
    moves = special.log_softmax(np.log(model.transmat_) + z[:, None, None] * slopes[..., 0], axis=2)
    start = np.log(model.startprob_) + np.array([0, z[0]])
    weights = ln_weights(start, moves, law.logpdf(table[["y"]]), given)
    assert_normal_residuals(model, table, table.y, law, weights, given)


def test_end_probabilities_count_only_given_the_others():
    model = mixed(end=True)
    table = frame_of(model.sample(8, random_state=3)[0])
    holed = table.copy()
    holed.loc[len(table) - 1] = np.nan
    gain = model.score(table) - model.score(holed)
    assert model.row_log_likelihoods(table, given="others")[-1] == pytest.approx(gain)
    live = model.live_filter()
    for (_, row), expected in zip(table.iterrows(), model.row_log_likelihoods(table), strict=True):
        live.update(row)
        assert live.row_log_likelihood == pytest.approx(expected)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_rows_add_up_to_each_sequence(family):
    model, (X, _) = make(family), draw(family, lengths := [1, 30, 200])
    logs = model.row_log_likelihoods(X, lengths)
    assert_allclose(np.add.reduceat(logs, [0, 1, 31]), model.score_sequences(X, lengths))
    assert logs[0] == pytest.approx(special.logsumexp(log_table(model, X[:1]), b=model.startprob_))


def test_a_table_gives_a_table_in_the_order_of_its_rows():
    model, (X, _) = make("diag"), draw("diag", [5, 5])
    order = [0, 5, 1, 6, 2, 7, 3, 8, 4, 9]
    table = pd.DataFrame(X, list("abcdefghij"), ["x", "y"]).assign(who=np.repeat([1, 2], 5))
    found = model.residuals(table.iloc[order], sequence="who")
    assert list(found.index) == list(table.index[order])
    assert_array_equal(found, model.residuals(X, [5, 5])[order])
    polars = model.residuals(pl.DataFrame(X, ["x", "y"], orient="row"))
    assert polars.columns == list(found.columns) == ["x_residual", "y_residual"]


def test_refusals():
    class Own(BaseHMM):
        def _compute_log_likelihood(self, X):
            return -np.square(X - [0, 1])

    own = Own(2)
    own.startprob_, own.transmat_ = [0.5, 0.5], np.eye(2)
    assert own.row_log_likelihoods([[0.0], [1]]).sum() == pytest.approx(own.score([[0.0], [1]]))
    with pytest.raises(ValueError, match="no distribution function"):
        own.residuals([[0.0], [1]])
    with pytest.raises(ValueError, match="'past' or 'others'"):
        make("diag").residuals([[0.0, 1]], given="future")
    with pytest.raises(ValueError, match="impossible under the model from position 1"):
        alone(one(e.Poisson, lambdas=0)).residuals([[0], [1]])
