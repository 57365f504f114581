"""How time and memory grow with threads, rows, non-zero transitions and awkward data.

python benches/scaling.py [threads] [sparse] [memory] [isa] [features] [missing] [fallback]
"""

import logging
import os
import resource
import subprocess
import sys

import numpy as np
from workloads import NAMED, Shape, best_time, estimator, make

from baumwelch import hmm


def fit_time(shape, workload, iterations=3, budget=0.3, evidence=None, **options):
    """Seconds for a row and an iteration, and the last log-likelihood."""
    rows, lengths, start = workload

    def fit():
        return estimator(hmm, shape, start, iterations, **options).fit(
            rows, lengths, **(evidence or {})
        )

    seconds, model = best_time(fit, budget)
    history = list(model.monitor_.history)
    assert np.isfinite(history).all()
    assert history == sorted(history)
    return seconds / iterations / len(rows), history[-1]


def threads():
    for name in list(NAMED)[1:]:
        workload = make(NAMED[name])
        (one, alone), (two, shared) = (
            fit_time(NAMED[name], workload, 10, n_jobs=n) for n in (1, 2)
        )
        assert alone == shared
        print(f"{name}: two threads are {one / two:.2f} times as fast as one")


def sparse():
    for band in (1, 4, 16, 64, None):
        shape = Shape("categorical", 1000, 50, 128, 12_800, band=band)
        workload = make(shape)
        edges = np.count_nonzero(workload[2]["transmat_"])
        seconds = fit_time(shape, workload, 2)[0]
        print(f"1,000 states, {edges:,} transitions: {seconds * 1e6:.1f} µs a row")


def memory():
    shape = Shape("categorical", 12, 20, 1, 500_000)
    rows, _, start = make(shape)
    rows = np.tile(rows.astype(np.uint8), (100, 1))

    def peak():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    before = peak()
    fitted = hmm.CategoricalHMM(12, n_iter=2, random_state=0).fit(rows)
    print(f"50 million rows, from no start: {peak() - before:.0f} MB beyond the input")
    assert fitted.score(rows[: shape.rows]) > estimator(hmm, shape, start).score(rows[: shape.rows])
    tenth, whole = (
        fit_time(shape, (part, None, start), 2, 1.5)[0] for part in (rows[:5_000_000], rows)
    )
    print(f"ten times the rows take {10 * whole / tenth:.1f} times as long")


def isa():
    def run(name):
        command = [sys.executable, __file__, "each"]
        text = subprocess.check_output(command, env=os.environ | {"BAUMWELCH_ISA": name}, text=True)
        return np.loadtxt(text.splitlines())

    for name, wide, narrow in zip(NAMED, run("avx512"), run("avx2"), strict=True):
        assert np.isclose(wide[1], narrow[1], rtol=1e-10)
        print(f"{name}: AVX2 takes {narrow[0] / wide[0]:.2f} times as long as AVX-512")


def each():
    for shape in NAMED.values():
        print(*fit_time(shape, make(shape), budget=0.15))


def with_gaps(workload, share):
    rows, lengths, start = workload
    is_missing = np.random.default_rng(1).random(rows.shape) < share
    return np.where(is_missing, np.nan, rows), lengths, start


def left_to_right(workload):
    """A start whose chain the data contradict, so that the fast arithmetic underflows."""
    rows, lengths, start = workload
    onward = np.triu(start["transmat_"])
    return rows, lengths, start | {"transmat_": onward / onward.sum(1, keepdims=True)}


def features():
    """The cost of missing cells, known states and extended arithmetic beside a plain fit."""
    rng = np.random.default_rng(0)
    for name in ("dna", "clicks", "regimes", "sensors", "motion", "spikes"):
        shape = NAMED[name]
        rows, lengths, start = workload = make(shape)
        path = estimator(hmm, shape, start).predict(rows, lengths)
        labels = {"known_states": np.where(rng.random(len(rows)) < 0.1, path, -1)}
        plain, *others = (
            fit_time(shape, case, 5, 0.1, evidence)[0]
            for case, evidence in [
                (workload, None),
                (with_gaps(workload, 0.1), None),
                (workload, labels),
                (left_to_right(workload), None),
            ]
        )
        cases = zip(("10% missing", "10% known", "left-to-right"), others, strict=True)
        print(f"{name}:", ", ".join(f"{case} {other / plain:.1f}x" for case, other in cases))


def missing():
    """The cost of cells that are missing at random under full covariances."""
    for states, width in [(2, 3), (3, 6), (8, 10), (3, 20), (3, 50)]:
        shape = Shape("full", states, width, 100, 100_000, contrast=0.5)
        workload = make(shape)
        plain, tenth, more = (
            fit_time(shape, with_gaps(workload, share), 5)[0] for share in (0, 0.1, 0.3)
        )
        print(f"{states} states, {width} columns: {tenth / plain:.1f}x, {more / plain:.1f}x at 30%")


def fallback():
    """The cost of extended arithmetic on one sequence of a million rows."""
    for family, width in [("diag", 1), ("categorical", 4)]:
        for states, band in [(2, None), (4, None), (8, None), (24, None), (24, 1)]:
            shape = Shape(family, states, width, 1, 1_000_000, stay=0.98, band=band)
            workload = make(shape)
            plain, hard = (fit_time(shape, it, 5)[0] for it in (workload, left_to_right(workload)))
            print(f"{family}, {states} states, band {band}: {hard / plain:.1f}x")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    # Memory goes first, since it reads the process's high-water mark.
    everything = ["memory", "threads", "sparse", "isa", "features", "missing", "fallback"]
    for section in sys.argv[1:] or everything:
        globals()[section]()
