"""Times a whole default fit with each family and kind of chain, at sizes ten times apart.

    python benches/features.py [--rows N,N] [--only NAME,NAME] [--command PATH]

Each fit has three states. A cell has the milliseconds of the crate's `Training::fit`, of Python's
`fit`, and of the command, which also reads a CSV file. All three must reach the same
log-likelihood, and decode most rows as their true states.
"""

import argparse
import itertools
import json
import logging
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.base import clone
from workloads import best_time

from baumwelch import emissions as e
from baumwelch._sequences import gather
from baumwelch.hmm import ContinuousTimeHMM, MixedHMM
from baumwelch.vhmm import VariationalMixedHMM

LEAST_ACCURACY = 0.8


def mixed(*emissions, **settings):
    return MixedHMM(3, list(emissions), **settings)


#: For each feature: its estimator, and the command's options for the same model.
FEATURES = {
    "Gaussian": (mixed(e.Gaussian("y")), "-f y=gaussian"),
    "Student's t": (mixed(e.StudentT("heavy")), "-f heavy=student-t"),
    "Negative binomial": (mixed(e.NegativeBinomial("count")), "-f count=negative-binomial"),
    "Beta": (mixed(e.Beta("share")), "-f share=beta"),
    "Weibull": (mixed(e.Weibull("size")), "-f size=weibull"),
    "Gamma and von Mises": (
        mixed(e.Gamma("size"), e.VonMises("angle")),
        "-f size=gamma,angle=von-mises",
    ),
    "Covariate on the mean": (
        mixed(e.Gaussian("moved", covariates="x")),
        "-f moved=gaussian --covariates x",
    ),
    "Lag as a regressor": (mixed(e.Gaussian("eased", lags=1)), "-f eased=gaussian --lags 1"),
    "Lags as deviations": (
        mixed(e.Gaussian("noisy", lags=2, lag_form="deviations")),
        "-f noisy=gaussian --lags 2 --lag-form deviations",
    ),
    "Covariate on the transitions": (
        mixed(e.Gaussian("y"), transition_covariates="x"),
        "-f y=gaussian --transition-covariates x",
    ),
    "Poisson stays": (
        mixed(e.Gaussian("y"), durations="poisson"),
        "-f y=gaussian --durations poisson",
    ),
    "Gamma stays": (mixed(e.Gaussian("y"), durations="gamma"), "-f y=gaussian --durations gamma"),
    "Continuous time": (
        ContinuousTimeHMM(3, [e.Gaussian("y")], time_column="t"),
        "-f y=gaussian --time-column t",
    ),
    "Variational": (VariationalMixedHMM(3, [e.Gaussian("y")]), "-f y=gaussian --variational"),
}


def simulate(rows, rng):
    """A table with a column for each family, and the state of each row."""
    visited = np.cumsum(rng.integers(1, 3, rows)) % 3
    states = np.repeat(visited, 1 + rng.negative_binomial(8, 8 / (8 + 12 + 9 * visited)))[:rows]
    level, x, noise = 2.0 * states, rng.normal(size=rows), partial(rng.normal, size=rows)
    table = {
        "x": x,
        "t": np.cumsum(rng.gamma(3, 1 / 3, rows)),
        "y": level + noise(),
        "heavy": level + 0.8 * rng.standard_t(4, rows),
        "count": rng.negative_binomial(5, 5 / (5 + 3.0**states * 2)),
        "share": rng.beta(2 + 3 * states, 8 - 3 * states),
        "size": 3.0**states * rng.weibull(2, rows) + 1e-3,
        "angle": rng.vonmises(0, 0.3 + 2 * states),
        "moved": level + (1 - states) * x + noise(),
        "eased": lfilter([1], [1, -0.5], level + noise()),
        "noisy": 1.5 * level + lfilter([1], [1, -0.5, 0.2], noise()),
    }
    return pd.DataFrame(table).round(6), states


def accuracy(path, states):
    return max(np.mean(np.array(it)[path] == states) for it in itertools.permutations(range(3)))


def call_of_the_crate(estimator, table):
    """The one call of the crate that `fit` makes, with its arguments already converted."""
    start = estimator._start(estimator.init_params)
    data = estimator._data_to_fit(start, gather(table, None, {}, start.reader))
    training = estimator._training(start, estimator._stopping(data.weighted_rows))
    return partial(training.fit, start.model, data)


def measure(name, table, states, command, folder):
    """The seconds in the crate, in Python and through the command."""
    estimator, options = FEATURES[name]
    used = table[[it for it in table if it in options.replace("=", " ").replace(",", " ").split()]]
    used.to_csv(folder / "rows.csv", index=False)
    estimator = clone(estimator).set_params(random_state=0)
    in_rust, fit = best_time(call_of_the_crate(clone(estimator), used))
    in_python, model = best_time(lambda: estimator.fit(used))
    line = [command, "train", "rows.csv", "-k", "3", *options.split(), "--json", "-qo", "out.json"]
    by_command, summary = best_time(lambda: subprocess.check_output(line, cwd=folder))
    assert fit.history[-1] == model.monitor_.history[-1], name
    np.testing.assert_allclose(json.loads(summary)["log_likelihood"], model.score(used), rtol=1e-6)
    assert accuracy(model.predict(used), states) > LEAST_ACCURACY, name
    return in_rust, in_python, by_command


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", default="1000,10000,100000,1000000")
    parser.add_argument("--only", default=",".join(FEATURES))
    parser.add_argument("--command", default="baumwelch")
    options = parser.parse_args()
    data = [simulate(int(rows), np.random.default_rng(0)) for rows in options.rows.split(",")]
    print("| Model |", " | ".join(f"{len(table):,} rows" for table, _ in data), "|")
    print("|---" * (len(data) + 1) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only.split(","):
            times = [measure(name, *each, options.command, Path(folder)) for each in data]
            cells = (" / ".join(f"{1e3 * it:,.0f}" for it in three) for three in times)
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main()
