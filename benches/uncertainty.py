"""Measures how often 95% intervals cover the truth, and how long standard errors take.

    python benches/uncertainty.py [--sets N] [--only coverage,bootstrap,speed]

NumPy draws the data. Every fit has the default settings, and so searches for its own start.
"""

import argparse
import logging
import sys
from collections import defaultdict

import numpy as np
import pandas as pd
from workloads import best_time

import baumwelch
from baumwelch.emissions import Gaussian
from baumwelch.hmm import MixedHMM

#: The share of data sets in which an interval must cover the truth.
COVERAGE = (0.93, 0.97)
MOST_SECONDS = 0.5
AT = 1.0


def long_run(moves):
    return np.linalg.matrix_power(moves, 4096)[0]


def draw_states(moves, rng):
    """A path, given the matrix of the move into each row. It starts in state 0."""
    following = (rng.random((len(moves), 1, 1)) > moves.cumsum(axis=2)[..., :-1]).sum(axis=2)
    path = [0]
    for choices in following[1:].tolist():
        path.append(choices[path[-1]])
    return np.array(path)


def of_chain(moves, point=None):
    """The true values that follow from a matrix of moves, by `key`."""
    truth = {("transitions", i, j, None, point): it for (i, j), it in np.ndenumerate(moves)}
    for name, values in [
        ("mean_stays", 1 / (1 - moves.diagonal())),
        ("long_run_shares", long_run(moves)),
    ]:
        truth |= {(name, state, None, None, point): it for state, it in enumerate(values)}
    return truth


def by_state(name, values, term=None):
    return {(name, state, None, term, None): it for state, it in enumerate(values)}


def key(row):
    return (
        row["parameter"],
        row["state"],
        row["to"],
        row["term"],
        0 if row.get("point") == 0 else None,
    )


class Plain:
    """Normal states, with constant transitions."""

    at = None

    def __init__(self, moves, means, deviations):
        self.moves, self.means, self.deviations = map(np.array, (moves, means, deviations))
        self.estimator = MixedHMM(len(means), [Gaussian("y")], random_state=0)
        self.truth = of_chain(self.moves) | by_state("means", means)
        self.truth |= by_state("deviations", deviations)

    def draw(self, rows, rng):
        path = draw_states(np.broadcast_to(self.moves, (rows, *self.moves.shape)), rng)
        return pd.DataFrame({"y": rng.normal(self.means[path], self.deviations[path])})


class Driven:
    """Normal states whose means move with ``x``, and whose transitions move with ``z``."""

    def __init__(self, logits, logit_slopes, intercepts, slopes, deviations):
        self.logits, self.logit_slopes = np.array(logits), np.array(logit_slopes)
        self.emission, self.at = np.array([intercepts, slopes, deviations]), {"z": AT}
        self.estimator = MixedHMM(
            len(slopes), [Gaussian("y", covariates="x")], transition_covariates="z", random_state=0
        )
        self.truth = of_chain(self.moves(np.array([AT]))[0], point=0)
        self.truth |= by_state("intercepts", intercepts) | by_state("deviations", deviations)
        self.truth |= by_state("covariate_slopes", slopes, "x")
        for i, j in np.argwhere(1 - np.eye(len(slopes))).tolist():
            self.truth["transition_intercepts", i, j, None, None] = logits[i][j]
            self.truth["transition_slopes", i, j, "z", None] = logit_slopes[i][j]

    def moves(self, z):
        odds = np.exp(self.logits + self.logit_slopes * z[:, None, None])
        return odds / odds.sum(axis=2, keepdims=True)

    def draw(self, rows, rng):
        x, z = rng.normal(size=(2, rows))
        intercepts, slopes, deviations = self.emission[:, draw_states(self.moves(z), rng)]
        return pd.DataFrame({"y": rng.normal(intercepts + slopes * x, deviations), "x": x, "z": z})


TWO_PLAIN = Plain([[0.9, 0.1], [0.15, 0.85]], [0, 2.5], [1, 1.3])
TWO_DRIVEN = Driven([[0, -2], [-1.5, 0]], [[0, 0.8], [-0.6, 0]], [0, 3], [0.5, -1], [1, 1.3])
FOUR_PLAIN = Plain(np.full((4, 4), 0.04) + 0.84 * np.eye(4), [0, 3, 6, 9], [1, 1.2, 0.8, 1.1])
THREE_DRIVEN = Driven(
    -2.5 * (1 - np.eye(3)),
    [[0, 0.5, -0.3], [0.4, 0, 0.6], [-0.5, 0.2, 0]],
    [0, 3, 6],
    [0.5, -1, 0.2],
    [1, 1.3, 0.8],
)


def coverage(name, case, rows, sets, **options):
    """Print how often each quantity's interval covers it, and return those shares.

    An interval that is missing counts as a miss.
    """
    rng = np.random.default_rng(1)
    tables = [case.draw(rows, rng) for _ in range(sets)]
    covers = defaultdict(int)
    for table, model in zip(tables, baumwelch.fit_each(case.estimator, tables), strict=True):
        found = {key(row): row for row in model.estimates(table, at=case.at, **options)}
        for quantity, truth in case.truth.items():
            covers[quantity] += found[quantity]["lower"] <= truth <= found[quantity]["upper"]
    shares = {quantity: count / sets for quantity, count in covers.items()}
    print(f"\n{name}: {sets} data sets of {rows} rows")
    for quantity, share in shares.items():
        print(f"  {' '.join(str(it) for it in quantity[:4] if it is not None):<32}{share:.1%}")
    low, mean, high = (of(list(shares.values())) for of in (min, np.mean, max))
    print(f"  from {low:.1%} to {high:.1%}, and {mean:.1%} on average", flush=True)
    return shares.values()


def speed(name, case):
    """Print the time of the standard errors on 100,000 rows, and return it."""
    table = case.draw(100_000, np.random.default_rng(1))
    model = case.estimator.fit(table)
    times = []
    for threads in (1, None):
        model.n_jobs = threads
        seconds, estimates = best_time(lambda: model.estimates(table, at=case.at), budget=1.5)
        times.append(seconds)
    found = {key(row): row for row in estimates}
    scores = [
        (found[it]["estimate"] - truth) / found[it]["standard_error"]
        for it, truth in case.truth.items()
    ]
    assert 0.5 < np.std(scores) < 1.5, "the errors do not describe the distances from the truth"
    parameters = dict(model.summary(table).facts)["Free parameters"]
    print(
        f"{name}, {parameters} parameters: {times[0]:.3f} s on one thread, {times[1]:.3f} s on all"
    )
    return times[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=1000)
    parser.add_argument("--only", default="coverage,bootstrap,speed")
    arguments = parser.parse_args()
    logging.getLogger("baumwelch").setLevel(logging.ERROR)
    misses = []
    if "coverage" in arguments.only:
        for name, case in [("Plain", TWO_PLAIN), ("With covariates", TWO_DRIVEN)]:
            shares = coverage(name, case, 2000, arguments.sets)
            misses += [name] * any(not COVERAGE[0] <= it <= COVERAGE[1] for it in shares)
    if "bootstrap" in arguments.only:
        coverage("Short, by the information", TWO_PLAIN, 100, arguments.sets)
        coverage("Short, by the bootstrap", TWO_PLAIN, 100, arguments.sets, bootstrap=199)
    if "speed" in arguments.only:
        for name, case in [("4 plain states", FOUR_PLAIN), ("3 with covariates", THREE_DRIVEN)]:
            misses += [name] * (speed(name, case) > MOST_SECONDS)
    sys.exit(f"Outside the targets: {', '.join(misses)}" if misses else 0)


if __name__ == "__main__":
    main()
