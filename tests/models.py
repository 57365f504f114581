"""Seeded models of every family, and an oracle that shares no code with the package."""

import itertools

import numpy as np
from scipy import special, stats

from baumwelch import hmm

COVARIANCE_TYPES = ["spherical", "diag", "full", "tied"]
HMMLEARN_FAMILIES = ["categorical", "multinomial", "poisson", *COVARIANCE_TYPES]
MIXTURES = [f"mixture-{kind}" for kind in COVARIANCE_TYPES]
FAMILIES = [*HMMLEARN_FAMILIES, *MIXTURES, "bernoulli", "negative-binomial"]
TABLES = ["startprob_", "transmat_", "emissionprob_", "lambdas_", "means_", "covars_"]
TABLES += ["weights_", "shapes_", "endprob_"]
WIDTH, PARTS, SYMBOLS, TRIALS = 2, 2, 4, 6


def covariances(kind, components, rng):
    if kind in ("spherical", "diag"):
        return rng.uniform(0.5, 1.5, components + (WIDTH,) * (kind == "diag"))
    factors = rng.normal(
        0, 0.5, (*(components if kind == "full" else components[:-1]), WIDTH, WIDTH)
    )
    return factors @ factors.swapaxes(-1, -2) + 0.5 * np.eye(WIDTH)


def recipe(family, states, rng):
    """The name of the class, its settings and its emission parameters."""
    table = (states, WIDTH)
    if family in COVARIANCE_TYPES:
        tables = {"means_": rng.normal(0, 3, table), "covars_": covariances(family, (states,), rng)}
        return "GaussianHMM", {"covariance_type": family}, tables
    if family in MIXTURES:
        kind = family.removeprefix("mixture-")
        tables = {
            "weights_": rng.dirichlet([8] * PARTS, states),
            "means_": rng.normal(0, 5, (states, PARTS, WIDTH)),
            "covars_": covariances(kind, (states, PARTS), rng),
        }
        return "GMMHMM", {"covariance_type": kind, "n_mix": PARTS}, tables
    shares, rates = rng.dirichlet([1] * SYMBOLS, states), rng.gamma(1.5, 8, table)
    return {
        "categorical": ("CategoricalHMM", {}, {"emissionprob_": shares}),
        "multinomial": ("MultinomialHMM", {"n_trials": TRIALS}, {"emissionprob_": shares}),
        "bernoulli": ("BernoulliHMM", {}, {"emissionprob_": rng.uniform(0.05, 0.95, (states, 5))}),
        "poisson": ("PoissonHMM", {}, {"lambdas_": rates}),
        "negative-binomial": (
            "NegativeBinomialHMM",
            {},
            {"means_": rates, "shapes_": rng.uniform(2, 6, table)},
        ),
    }[family]


def make(family, states=3, seed=0, module=hmm, **options):
    """An estimator of `module` with every parameter set, which a fit starts from."""
    rng = np.random.default_rng(seed)
    name, settings, tables = recipe(family, states, rng)
    model = getattr(module, name)(states, **{"init_params": "", **settings, **options})
    model.startprob_ = rng.dirichlet([3] * states)
    model.transmat_ = 0.7 * np.eye(states) + 0.3 * rng.dirichlet([2] * states, states)
    for name, value in tables.items():
        setattr(model, name, value)
    return model


def blank(family, states=3, module=hmm, **options):
    """An estimator with no parameters."""
    name, settings, _ = recipe(family, states, np.random.default_rng(0))
    return getattr(module, name)(states, **{"random_state": 0, **settings, **options})


def draw(family, lengths, states=3, seed=0):
    """Sequences from `make(family)`, end to end, with their states."""
    model = make(family, states, seed)
    samples = [model.sample(length, random_state=index) for index, length in enumerate(lengths)]
    return tuple(np.concatenate(parts) for parts in zip(*samples, strict=True))


def tables(model):
    return {name: np.array(getattr(model, name)) for name in TABLES if hasattr(model, name)}


def assert_same_parameters(ours, theirs, tolerance):
    expected = tables(theirs)
    assert tables(ours).keys() == expected.keys()
    for name, value in tables(ours).items():
        np.testing.assert_allclose(value, expected[name], tolerance, tolerance, err_msg=name)


def assert_same_attributes(ours, theirs):
    """Both hold the same things under the same names, down to their monitors and generators."""
    if isinstance(theirs, np.random.RandomState):
        np.testing.assert_equal(ours.get_state(), theirs.get_state())
    elif isinstance(theirs, dict) or hasattr(theirs, "__dict__"):
        ours, theirs = (getattr(each, "__dict__", each) for each in (ours, theirs))
        assert ours.keys() == theirs.keys()
        for name, value in theirs.items():
            assert_same_attributes(ours[name], value)
    elif isinstance(theirs, tuple):
        assert_same_attributes(*(dict(enumerate(each)) for each in (ours, theirs)))
    elif theirs is None or isinstance(theirs, str):
        assert ours == theirs
    else:
        assert np.shape(ours) == np.shape(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9, equal_nan=False)


def normal_log_density(row, mean, covariance):
    seen = ~np.isnan(row)
    if not seen.any():
        return 0.0
    return stats.multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(row[seen])


def log_density(model, state, row):
    """The log-likelihood of a row, with its NaN cells marginalised."""
    seen = ~np.isnan(row)
    if not seen.any():
        return 0.0
    match model:
        case hmm.GaussianHMM():
            return normal_log_density(row, model.means_[state], model.covars_[state])
        case hmm.GMMHMM():
            tied = model.covariance_type == "tied"
            covars = [
                model.covars_[state] if tied else model.covars_[state][p] for p in range(PARTS)
            ]
            matrices = [c if np.ndim(c) == 2 else c * np.eye(WIDTH) for c in covars]
            parts = zip(model.means_[state], matrices, strict=True)
            logs = [normal_log_density(row, mean, matrix) for mean, matrix in parts]
            return special.logsumexp(logs, b=model.weights_[state])
        case hmm.CategoricalHMM():
            return np.log(model.emissionprob_[state, int(row[0])])
        case hmm.MultinomialHMM():
            shares = model.emissionprob_[state, seen]
            return stats.multinomial.logpmf(row[seen], row[seen].sum(), shares / shares.sum())
        case hmm.BernoulliHMM():
            return stats.bernoulli.logpmf(row, model.emissionprob_[state])[seen].sum()
        case hmm.PoissonHMM():
            return stats.poisson.logpmf(row, model.lambdas_[state])[seen].sum()
    means, shapes = model.means_[state], model.shapes_[state]
    return stats.nbinom.logpmf(row, shapes, shapes / (shapes + means))[seen].sum()


def log_table(model, X):
    states = range(model.n_components)
    return np.array([[log_density(model, s, row) for s in states] for row in np.asarray(X, float)])


class Paths:
    """Every path through one short sequence, with its weight."""

    def __init__(self, model, logs):
        steps, states = logs.shape
        self.paths = np.array(list(itertools.product(range(states), repeat=steps)))
        self.weights = (
            model.startprob_[self.paths[:, 0]]
            * model.transmat_[self.paths[:, :-1], self.paths[:, 1:]].prod(axis=1)
            * np.exp(logs[np.arange(steps), self.paths].sum(axis=1))
            * getattr(model, "endprob_", np.ones(states))[self.paths[:, -1]]
        )
        self.log_likelihood = np.log(self.weights.sum())
        self.shares = self.weights / self.weights.sum()
        self.posteriors = np.einsum("p,pts->ts", self.shares, np.eye(states)[self.paths])
        self.best = self.paths[self.weights.argmax()]


def with_a_rare_regime():
    """Two levels in 800,000 rows, and 100 rows of a third."""
    rng = np.random.default_rng(0)
    levels = 5 * np.repeat(rng.integers(0, 2, 16_000), 50)
    levels[612_345:612_445] = 20
    return rng.normal(levels)[:, None]
