"""Times a default fit beside hmmlearn's default fit, and checks that its model is no worse.

    python benches/defaults.py [--rows N,N] [--seeds N] [WORKLOAD ...]

The data are drawn from known models. Each cell gives our mean time in milliseconds, and how many
times as long hmmlearn takes. Exits 1 where our fit scores below hmmlearn's, or the true model's.
"""

import argparse
import logging
import sys
import time
import warnings
from statistics import fmean, geometric_mean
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


def timed_fits(module: Any, name: str, X: np.ndarray, seeds: int) -> tuple[float, float]:
    """The mean seconds that a default fit takes, and its mean log-likelihood."""
    kind, states, _, _, options = WORKLOADS[name]
    models = [getattr(module, kind)(states, random_state=seed, **options) for seed in range(seeds)]
    began = time.perf_counter()
    for model in models:
        model.fit(X)
    return (time.perf_counter() - began) / seeds, fmean(model.score(X) for model in models)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", default="1000,10000,100000")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    ratios: dict[int, list[float]] = {int(rows): [] for rows in arguments.rows.split(",")}
    print(f"{'rows':10}" + "".join(f"{rows:>20,}" for rows in ratios))
    worse, below_truth = [], []
    for name in arguments.workloads:
        truth, cells = true_model(name, np.random.default_rng(0)), ""
        # The first fit of a kind pays for imports and for starting threads.
        for module in (hmm, peer):
            timed_fits(module, name, truth.sample(300, random_state=1)[0], 1)
        for rows, column in ratios.items():
            X, _ = truth.sample(rows, random_state=0)
            ours, our_score = timed_fits(hmm, name, X, arguments.seeds)
            theirs, their_score = timed_fits(peer, name, X, arguments.seeds)
            column.append(theirs / ours)
            cells += f"{ours * 1e3:12.1f} ({column[-1]:4.1f}x)"
            worse += [(name, rows)] * (our_score < their_score - 0.5)
            below_truth += [(name, rows)] * (our_score < truth.score(X))
        print(f"{name:10}{cells}", flush=True)
    print(f"{'mean':10}" + "".join(f"{geometric_mean(it):19.1f}x" for it in ratios.values()))
    print(f"Below hmmlearn's score: {worse or 'none'}. Below the truth's: {below_truth or 'none'}.")
    return int(bool(worse or below_truth))


if __name__ == "__main__":
    sys.exit(main())
