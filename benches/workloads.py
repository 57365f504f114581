"""Seeded workloads: data sampled from one model, and a blurred copy of it to start from."""

import time
from dataclasses import dataclass

import numpy as np

from baumwelch import hmm as ours

ITERATIONS = 10
#: Whether two answers to each call are the same.
AGREE = {
    "score": lambda got, want: np.isclose(got, want, rtol=1e-10),
    "decode": lambda got, want: np.isclose(got[0], want[0], rtol=1e-10),
    "predict_proba": lambda got, want: np.allclose(got, want, rtol=0, atol=1e-8),
}


@dataclass(frozen=True)
class Shape:
    family: str  # categorical, poisson, diag, full or mixture
    states: int
    width: int  # symbols, or else columns
    sequences: int
    rows: int
    stay: float = 0.9
    contrast: float = 1.0  # how far apart the states' emissions are
    components: int = 1
    band: int | None = None  # the longest possible move, if there is one

    def __str__(self):
        return (
            f"{self.family}, {self.states} states, width {self.width}, "
            f"{self.rows:,} rows in {self.sequences:,}, stay {self.stay}, contrast {self.contrast}"
        )

    @property
    def multiply_adds(self):
        """What an EM iteration cannot avoid for one row: both recursions and all counts."""
        columns = self.width * self.states * self.components
        emissions = {"categorical": 0, "poisson": 2 * columns, "full": columns * (self.width + 3)}
        return 3 * self.states**2 + emissions.get(self.family, 4 * columns)


NAMED = {
    "tiny": Shape("categorical", 2, 3, 1, 100),
    "dna": Shape("categorical", 4, 4, 1, 1_000_000, stay=0.995),
    "clicks": Shape("categorical", 16, 64, 10_000, 400_000, stay=0.5),
    "words": Shape("categorical", 128, 2_000, 2_000, 50_000, stay=0.1),
    "regimes": Shape("diag", 3, 1, 1, 1_000_000, stay=0.98),
    "sensors": Shape("diag", 8, 13, 1_000, 300_000, contrast=0.5),
    "motion": Shape("full", 8, 10, 100, 200_000, contrast=0.5),
    "speech": Shape("mixture", 5, 13, 500, 100_000, contrast=0.5, components=4),
    "spikes": Shape("poisson", 6, 20, 200, 200_000, contrast=0.4),
}


def draw_parameters(shape, rng):
    states, width = shape.states, shape.width

    def simplex(*size):
        weights = rng.gamma(1 / shape.contrast**2, size=size) + 1e-6
        return weights / weights.sum(-1, keepdims=True)

    moves = rng.exponential(size=(states, states))
    if shape.band is not None:
        moves = np.triu(np.tril(moves, shape.band), -shape.band)
    moves *= (1 - shape.stay) / moves.sum(1, keepdims=True)
    drawn = {
        "startprob_": np.full(states, 1 / states),
        "transmat_": moves + shape.stay * np.eye(states),
    }
    size = (states, shape.components, width) if shape.family == "mixture" else (states, width)
    if shape.family == "categorical":
        return drawn | {"emissionprob_": simplex(*size)}
    if shape.family == "poisson":
        return drawn | {"lambdas_": rng.lognormal(1, shape.contrast, size)}
    drawn |= {"means_": shape.contrast * rng.standard_normal(size)}
    if shape.family == "full":
        roots = rng.standard_normal((states, width, 2 * width))
        return drawn | {"covars_": (roots @ roots.mT / (2 * width) + np.eye(width)) / 2}
    drawn |= {"covars_": rng.lognormal(0, 0.3 * min(shape.contrast, 1), size)}
    return drawn | ({"weights_": simplex(*size[:2])} if shape.family == "mixture" else {})


def estimator(hmm, shape, parameters, iterations=ITERATIONS, **options):
    """An estimator from a module with hmmlearn's API, set to run exactly `iterations`."""
    options |= {"n_iter": iterations, "tol": -np.inf, "init_params": ""}
    if shape.family == "categorical":
        model = hmm.CategoricalHMM(shape.states, **options)
    elif shape.family == "poisson":
        model = hmm.PoissonHMM(shape.states, **options)
    elif shape.family == "mixture":
        model = hmm.GMMHMM(shape.states, shape.components, **options)
    else:
        model = hmm.GaussianHMM(shape.states, shape.family, covars_prior=0, **options)
    model.n_features = shape.width
    for name, value in parameters.items():
        setattr(model, name, value.copy())
    return model


def make(shape, seed=0):
    """Returns the rows, the lengths of the sequences and the starting parameters."""
    rng = np.random.default_rng(seed)
    truth, blur = draw_parameters(shape, rng), draw_parameters(shape, rng)
    rows = estimator(ours, shape, truth).sample(shape.rows, random_state=seed)[0]
    shares = rng.dirichlet(np.full(shape.sequences, 2.0))
    lengths = 1 + rng.multinomial(shape.rows - shape.sequences, shares)
    return rows, lengths, {name: 0.7 * truth[name] + 0.3 * blur[name] for name in truth}


def best_time(call, budget=0.3):
    """The shortest of the calls that fit `budget` seconds (at least one), and the last answer."""
    times, deadline = [], time.perf_counter() + budget
    while not times or time.perf_counter() < deadline:
        began = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - began)
    return min(times), answer
