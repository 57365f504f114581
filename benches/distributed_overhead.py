"""Times the rounds of a fit on a local Dask cluster, beside the same E-steps without Dask.

    python benches/distributed_overhead.py [--workers 2]

Exits 1 if the fits differ, or if shards that take a second an iteration lose 10% or more to Dask.
"""

import argparse
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from dask import delayed
from distributed import Client

from baumwelch import distributed, hmm
from baumwelch.base import ConvergenceMonitor

STATES, COLUMNS, SEQUENCE_ROWS = 64, 4, 1000


class Stopwatch(ConvergenceMonitor):
    def __init__(self, rounds: int) -> None:
        super().__init__(-np.inf, rounds + 1, verbose=False)
        self.times: list[float] = []

    def report(self, log_prob: float) -> None:
        super().report(log_prob)
        self.times.append(time.perf_counter())

    @property
    def round_s(self) -> float:
        return float(np.median(np.diff(self.times)))


def started(seed: int) -> hmm.GaussianHMM:
    rng = np.random.default_rng(seed)
    model = hmm.GaussianHMM(STATES, init_params="", covars_prior=0.1, n_jobs=1)
    model.startprob_ = np.full(STATES, 1 / STATES)
    model.transmat_ = 0.5 * np.eye(STATES) + 0.5 * rng.dirichlet(np.ones(STATES), STATES)
    model.means_ = rng.normal(0, 1, (STATES, COLUMNS))
    model.covars_ = np.ones((STATES, COLUMNS))
    return model


def shard(seed: int, sequences: int, rows: int = SEQUENCE_ROWS) -> tuple[np.ndarray, list[int]]:
    return started(0).sample(sequences * rows, random_state=seed)[0], [rows] * sequences


def sequences_a_second() -> int:
    trial, model, seconds = shard(0, 100), started(1), []
    for _ in range(3):
        began = time.perf_counter()
        model.e_step(*trial)
        seconds.append(time.perf_counter() - began)
    return round(100 / min(seconds))


def on_threads(shards: list[tuple[np.ndarray, list[int]]], rounds: int) -> tuple[float, np.ndarray]:
    """Return the time of a round with one thread for each shard, and the fitted means."""
    model, seconds = started(1), []
    with ThreadPoolExecutor(len(shards)) as pool:
        for _ in range(rounds + 1):
            began = time.perf_counter()
            first, *others = pool.map(lambda each: model.e_step(*each), shards)
            model.m_step(sum(others, first))
            seconds.append(time.perf_counter() - began)
    return statistics.median(seconds), model.means_


def on_cluster(client: Client, shards: list[object], rounds: int) -> tuple[float, np.ndarray]:
    model = started(1)
    model.monitor_ = stopwatch = Stopwatch(rounds)
    distributed.fit(model, shards, client)
    return stopwatch.round_s, model.means_


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    workers, rounds, sequences = arguments.workers, arguments.rounds, sequences_a_second()
    plain_s, expected = on_threads([shard(seed, sequences) for seed in range(workers)], rounds)
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    with Client(n_workers=workers, threads_per_worker=1, **options) as client:
        shards = [delayed(shard)(seed, sequences) for seed in range(workers)]
        dask_s, means = on_cluster(client, shards, rounds)
        overhead, gap = dask_s / plain_s - 1, abs(means - expected).max()
        print(f"{workers} shards of {sequences * SEQUENCE_ROWS:,} rows, {STATES} states")
        print(f"a round takes {plain_s:.3f} s on threads and {dask_s:.3f} s on Dask")
        print(f"overhead {overhead:.1%}; means within {gap:.1e}")
        for count in (workers, 20, 100):
            shards = [delayed(shard)(seed, 1, 600) for seed in range(count)]
            round_ms = 1e3 * on_cluster(client, shards, rounds)[0]
            print(f"a round of {count:3} shards with next to no work: {round_ms:5.1f} ms")
    return not (overhead < 0.1 and gap < 1e-9)


if __name__ == "__main__":
    sys.exit(main())
