"""Times a whole default fit beside one start of statsmodels, depmixS4, mhsmm and msm. Linux only.

    python benches/statistics_peers.py [--rows N] [--rscript PATH] [--only PART,PART]

The parts are passes, memory, fits, durations and time. It needs ../shared, statsmodels, and R with
depmixS4, mhsmm and msm (conda-forge's `r-depmixs4`, `r-mhsmm` and `r-msm`). The peers' times
leave out their imports, reading the file and standard errors. The command is the one that pip
installs, and its times include starting Python and reading the file.
"""

import argparse
import json
import logging
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression
from workloads import best_time

from baumwelch.emissions import Categorical, Gaussian
from baumwelch.hmm import ContinuousTimeHMM, MixedHMM

SIMULATE = Path(__file__).resolve().parents[2] / "shared/statistics/simulate.py"
SEEDS = range(5)
#: How far below the peer's a log-likelihood may be, since both sides stop short of the top.
SLACK = 0.01
#: How far above it may be. More would mean another model, or a peer that lost its way.
LEAD = 1.0
HEADER = """
| Peer and model | Peer, s | Python, s | Command, s | Peer's score | Our least lead |
|---|---|---|---|---|---|"""

# In depmixS4 a row's covariate drives the move out of it, so it gets the next row's.
DEPMIX = """
suppressMessages(library(depmixS4))
rows <- read.csv(commandArgs(TRUE)[1])
rows$z <- c(rows$z[-1], 0)
set.seed(1)
seconds <- system.time(capture.output(
    fitted <- fit(depmix(g ~ 1, data = rows, nstates = 2, transition = ~z))
))[["elapsed"]]
cat(sprintf("%f %f", seconds, logLik(fitted)))
"""

# Three states of 1 + Poisson rows, from a start near the truth.
MHSMM = """
suppressMessages(library(mhsmm))
rows <- read.csv(commandArgs(TRUE)[1])
start <- hsmmspec(
    init = rep(1 / 3, 3), transition = (1 - diag(3)) / 2, dens.emission = dnorm.hsmm,
    parms.emission = list(mu = c(-0.5, 2.3, 4.5), sigma = rep(1.5, 3)),
    sojourn = list(lambda = c(8, 25, 35), shift = rep(1, 3), type = "poisson")
)
data <- structure(list(x = rows$semi, N = nrow(rows)), class = "hsmm.data")
seconds <- system.time(fitted <- hsmmfit(data, start, mstep = mstep.norm, M = 200))[["elapsed"]]
cat(sprintf("%f %f", seconds, tail(fitted$loglik, 1)))
"""

# From a start near the truth. Scaling the objective makes msm about twice as fast as its default.
MSM = """
suppressMessages(library(msm))
rows <- read.csv(commandArgs(TRUE)[1])
near <- rbind(c(0, 1, 0), c(1, 0, 1), c(0, 1, 0))
seconds <- system.time(fitted <- msm(
    seen ~ time, subject = subject, data = rows, qmatrix = 0.2 * near, ematrix = 0.1 * near,
    hessian = FALSE, control = list(fnscale = nrow(rows) / 10)
))[["elapsed"]]
cat(sprintf("%f %f", seconds, logLik(fitted)))
"""

# A child's ru_maxrss starts at its parent's, so the child reads its own peak.
WITH_PEAK = """
import pathlib, sys
from baumwelch.__main__ import main
code = main()
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
sys.exit(code)
"""


@dataclass(frozen=True)
class Model:
    """One Gaussian column, with at most one covariate on its mean and one on the transitions."""

    column: str
    on_mean: str | None = None
    on_transitions: str | None = None
    stationary: bool = False
    states: int = 2
    durations: str | None = None
    sequence = None

    def estimator(self, **settings):
        return MixedHMM(
            self.states,
            [Gaussian(self.column, covariates=self.on_mean)],
            transition_covariates=self.on_transitions,
            stationary=self.stationary,
            durations=self.durations,
            **settings,
        )

    def arguments(self, path):
        line = ["train", path, "--states", self.states, "--family", f"{self.column}=gaussian"]
        # The file also has the subjects and times of the panel.
        line += ["--order", "file"]
        line += ["--covariates", self.on_mean] if self.on_mean else []
        line += ["--transition-covariates", self.on_transitions] if self.on_transitions else []
        line += ["--stationary"] if self.stationary else []
        line += ["--durations", self.durations] if self.durations else []
        return [*map(str, line), "--quiet", "--json", "-o", str(path.with_suffix(".json"))]


class Panel:
    """Three states in continuous time, whose moves and errors are between neighbours."""

    NEAR = "1-2,2-1,2-3,3-2"
    OPTIONS = (
        ("time_column", "time"),
        ("recorded_column", "seen"),
        ("moves", NEAR),
        ("misclassified", NEAR),
        ("first_state", "1"),
    )
    sequence = "subject"

    def estimator(self, **settings):
        return ContinuousTimeHMM(3, [Categorical("seen")], **dict(self.OPTIONS), **settings)

    def arguments(self, path):
        line = ["train", str(path), "--sequence-column", self.sequence]
        line += [f"--{name.replace('_', '-')}={value}" for name, value in self.OPTIONS]
        return [*line, "--quiet", "--json", "-o", str(path.with_suffix(".json"))]


def output(*line):
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def fit_statsmodels(model, table):
    drivers = None
    if model.on_transitions:
        drivers = np.column_stack([np.ones(len(table)), table[model.on_transitions]])
    peer = MarkovRegression(
        table[model.column].to_numpy(),
        model.states,
        exog=table[[model.on_mean]].to_numpy(),
        exog_tvtp=drivers,
        switching_variance=True,
    )
    seconds, result = timed(partial(peer.fit, cov_type="none"))
    return seconds, result.llf


def fit_in_python(model, table, seed):
    estimator = model.estimator(random_state=seed)
    seconds, fitted = timed(lambda: estimator.fit(table, sequence=model.sequence))
    return seconds, fitted.score(table)


def fit_by_command(model, path, seed):
    line = [sys.executable, "-m", "baumwelch", *model.arguments(path), "--seed", str(seed)]
    seconds, summary = timed(lambda: output(*line))
    return seconds, json.loads(summary)["log_likelihood"]


def race(name, model, peer, table, path):
    """Prints a row of the table, and returns how far each of our fits scored above the peer."""
    theirs, their_score = peer
    cells, leads = [name, f"{theirs:.1f}"], []
    for fit, data in ((fit_in_python, table), (fit_by_command, path)):
        times, scores = zip(*(fit(model, data, seed) for seed in SEEDS), strict=True)
        ours = statistics.median(times)
        cells.append(f"{ours:.3f} ({theirs / ours:,.0f}x)")
        leads += [score - their_score for score in scores]
    print("|", " | ".join(cells), f"| {their_score:,.3f} | {min(leads):+.4f} |", flush=True)
    return leads


def fits(table, path, rscript):
    print("\n| Peer and model | Peer, s | Python, s | Command, s | Peer's score | Our least lead |")
    print("|---|---|---|---|---|---|")
    peer = map(float, output(rscript, "-e", DEPMIX, path).split())
    name = "depmixS4: Gaussian, covariate on transitions"
    leads = race(name, Model("g", None, "z"), peer, table, path)
    for name, driver in (("regression", None), ("regression, covariate on transitions", "z")):
        model = Model("y", "x", driver, stationary=True)
        leads += race(f"statsmodels: {name}", model, fit_statsmodels(model, table), table, path)
    assert min(leads) > -SLACK and max(leads) < LEAD, leads


def expanded(fitted, tail=1e-12):
    """The plain model with a state for each state and age, up to where the laws' tails begin."""
    laws = [law[law[::-1].cumsum()[::-1] > tail] for law in fitted.get_stay_probabilities(1000)]
    sizes = [len(law) for law in laws]
    hazards = np.concatenate([law / law[::-1].cumsum()[::-1] for law in laws])
    firsts, state = np.cumsum([0, *sizes[:-1]]), np.repeat(range(len(laws)), sizes)
    own = fitted.emissions_[0]
    normal = Gaussian(own.columns, means=own.means[state], covars=own.covars[state])
    plain = MixedHMM(len(state), [normal])
    plain.startprob_, plain.transmat_ = np.zeros(len(state)), np.diag(1 - hazards[:-1], 1)
    plain.startprob_[firsts] = fitted.startprob_
    plain.transmat_[:, firsts] += hazards[:, None] * fitted.transmat_[state]
    return plain


def durations(table, path, rscript):
    print(HEADER)
    model, peer = Model("semi", states=3, durations="poisson"), output(rscript, "-e", MHSMM, path)
    leads = race("mhsmm: Gaussian, Poisson stays", model, map(float, peer.split()), table, path)
    assert min(leads) > -SLACK and max(leads) < LEAD, leads
    fitted = model.estimator(random_state=0).fit(table)
    print("\n| Recursion | States | One E-step, ms |\n|---|---|---|")
    for name, each in (("Semi-Markov", fitted), ("Plain, over ages", expanded(fitted))):
        compiled, data = each._prepare(table, None, {})
        seconds, counts = best_time(partial(compiled.e_step, data))
        np.testing.assert_allclose(counts.log_likelihood, fitted.score(table), rtol=1e-9)
        print(f"| {name} | {each.n_components} | {seconds * 1e3:.1f} |")


def continuous_time(table, path, rscript):
    print(HEADER)
    peer = map(float, output(rscript, "-e", MSM, path).split())
    leads = race("msm: three states, misclassified", Panel(), peer, table, path)
    assert min(leads) > -SLACK and max(leads) < LEAD, leads


def pass_time(model, table):
    """The seconds of one E-step, a few iterations into a fit, without converting the table."""
    fitted = model.estimator(random_state=0, n_iter=3, n_init=1).fit(table[:5000])
    compiled, data = fitted._prepare(table, None, {})
    seconds, counts = best_time(lambda: compiled.e_step(data))
    np.testing.assert_allclose(counts.log_likelihood, fitted.score(table), rtol=1e-9)
    return seconds


def passes(table):
    print("\n| States | Plain pass, ms | With a transition covariate, ms |\n|---|---|---|")
    for states in (2, 3, 4, 8):
        plain, driven = (pass_time(Model("g", None, z, states=states), table) for z in (None, "z"))
        print(f"| {states} | {plain * 1e3:.2f} | {driven * 1e3:.2f} ({driven / plain:.1f}x) |")


def peak_megabytes(model, path):
    # A few iterations reach the peak, and more states than the data have would take long to settle.
    brief = ["--starts", "1", "--iterations", "3"] if model.states > 2 else []
    printed = output(sys.executable, "-c", WITH_PEAK, *model.arguments(path), *brief)
    return int(printed.split()[-1]) * 1024 / 1e6


def memory(table, path):
    longer = path.with_name("longer.csv")
    pd.concat([table] * 10).to_csv(longer, index=False)
    print(f"\n| States | Peak at {len(table):,} rows, MB | At ten times | Bytes a further row |")
    print("|---|---|---|---|")
    for states in (2, 8):
        model = Model("g", None, "z", states=states)
        small, large = (peak_megabytes(model, file) for file in (path, longer))
        each = (large - small) * 1e6 / (9 * len(table))
        print(f"| {states} | {small:.0f} | {large:.0f} | {each:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000, help="use only the first rows")
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--only", default="passes,memory,fits,durations,time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        output(sys.executable, SIMULATE, path)
        table = pd.read_csv(
            path,
            usecols=["z", "x", "g", "y", "semi", "subject", "time", "seen"],
            nrows=options.rows,
        )
        table.to_csv(path, index=False)
        parts = {
            "fits": partial(fits, table, path, options.rscript),
            "durations": partial(durations, table, path, options.rscript),
            "time": partial(continuous_time, table, path, options.rscript),
            "passes": partial(passes, table),
            "memory": partial(memory, table, path),
        }
        for name in options.only.split(","):
            parts[name]()


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main()
