"""Times a whole default fit beside hmmlearn's default ten iterations, and scores both.

    python benches/defaults.py [--rows N] [WORKLOAD ...]

The data are drawn from known models. Exits 1 where our fit is the slower, or is worse than
hmmlearn's. Scores are log-likelihoods less that of the true model, so a good fit is above 0.
"""

import argparse
import logging
import sys
import time
from typing import Any

import numpy as np
from hmmlearn import hmm as peer

from baumwelch import hmm

# Class, states, symbols or columns, probability of staying, and the constructor's other arguments.
WORKLOADS: dict[str, tuple[str, int, int, float, dict[str, Any]]] = {
    "coin": ("CategoricalHMM", 2, 2, 0.95, {}),
    "dna": ("CategoricalHMM", 4, 4, 0.995, {}),
    "clicks": ("CategoricalHMM", 10, 64, 0.5, {}),
    "switch": ("GaussianHMM", 2, 1, 0.98, {}),
    "regimes": ("GaussianHMM", 3, 1, 0.98, {}),
    "levels": ("GaussianHMM", 8, 1, 0.9, {}),
    "sensors": ("GaussianHMM", 8, 13, 0.9, {}),
    "motion": ("GaussianHMM", 8, 10, 0.9, {"covariance_type": "full"}),
    "speech": ("GMMHMM", 5, 13, 0.9, {"n_mix": 4}),
    "spikes": ("PoissonHMM", 6, 20, 0.9, {}),
}


def true_model(name: str, rng: np.random.Generator) -> Any:
    kind, states, width, stay, options = WORKLOADS[name]
    model = getattr(hmm, kind)(states, **options)
    model.startprob_ = np.full(states, 1 / states)
    model.transmat_ = stay * np.eye(states) + (1 - stay) * rng.dirichlet(np.ones(states), states)
    shape = (states, options["n_mix"], width) if kind == "GMMHMM" else (states, width)
    if kind == "CategoricalHMM":
        model.emissionprob_ = rng.dirichlet(np.ones(width), states)
    elif kind == "PoissonHMM":
        model.lambdas_ = 3 * np.exp(rng.normal(0, 0.4, shape))
    else:
        model.means_ = rng.normal(0, 1 if width == 1 else 0.5, shape)
        if options.get("covariance_type") == "full":
            factors = rng.normal(0, width**-0.5, (states, width, width))
            model.covars_ = factors @ factors.transpose(0, 2, 1) + 0.5 * np.eye(width)
        else:
            model.covars_ = rng.uniform(0.5, 1.5, shape)
    if kind == "GMMHMM":
        model.weights_ = rng.dirichlet(np.full(options["n_mix"], 5.0), states)
    return model


def timed_fit(module: Any, name: str, X: np.ndarray) -> tuple[float, float]:
    """The seconds that a default fit takes, and its log-likelihood."""
    kind, states, _, _, options = WORKLOADS[name]
    began = time.perf_counter()
    model = getattr(module, kind)(states, random_state=0, **options).fit(X)
    return time.perf_counter() - began, model.score(X)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print(f"{'':10}{'ours, s':>9}{'hmmlearn':>10}{'ratio':>7}{'our score':>12}{'hmmlearn':>12}")
    missed = False
    for name in arguments.workloads:
        truth = true_model(name, np.random.default_rng(0))
        X, _ = truth.sample(arguments.rows, random_state=0)
        goal = truth.score(X)
        (ours, our_score), (theirs, their_score) = (timed_fit(m, name, X) for m in (hmm, peer))
        times = f"{ours:9.2f}{theirs:10.2f}{theirs / ours:7.1f}"
        print(f"{name:10}{times}{our_score - goal:12.1f}{their_score - goal:12.1f}", flush=True)
        missed |= ours > theirs or our_score < their_score - 0.5
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
