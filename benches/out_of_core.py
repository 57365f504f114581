"""Fits data four times the size of a memory cap, and compares the result with the fit in memory.

    python benches/out_of_core.py [--cap-mb 384]

Linux only. The cap is RLIMIT_DATA: all private memory of the process, the interpreter's included,
but not the pages of a mapped file, which the kernel can drop. Exits 1 if a fit differs.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

# Each thread of NumPy's linear algebra, which is not used here, would reserve a share of the cap.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from baumwelch import hmm

STATES, COLUMNS, SEQUENCE_ROWS, BATCH_SEQUENCES, ITERATIONS = 4, 8, 10_000, 20, 5
SEQUENCE_BYTES = SEQUENCE_ROWS * COLUMNS * 8


def write_data(path: Path, sequences: int) -> None:
    rng = np.random.default_rng(0)
    truth = hmm.GaussianHMM(STATES)
    truth.startprob_ = np.full(STATES, 1 / STATES)
    truth.transmat_ = 0.9 * np.eye(STATES) + 0.1 * rng.dirichlet(np.ones(STATES), STATES)
    truth.means_ = rng.normal(0, 1, (STATES, COLUMNS))
    truth.covars_ = rng.uniform(0.5, 1.5, (STATES, COLUMNS))
    with path.open("wb") as file:
        for seed in range(sequences):
            truth.sample(SEQUENCE_ROWS, random_state=seed)[0].tofile(file)


def batches(path: Path) -> Iterator[np.ndarray]:
    with path.open("rb") as file:
        while (values := np.fromfile(file, count=BATCH_SEQUENCES * SEQUENCE_BYTES // 8)).size:
            yield values.reshape(-1, SEQUENCE_ROWS, COLUMNS)


def fit(source: str, path: Path, cap: int | None) -> tuple[float, np.ndarray] | None:
    """Return the seconds and the parameters of a fit, or None if it ran out of memory."""
    if cap:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    model = hmm.GaussianHMM(STATES, n_iter=ITERATIONS, tol=-np.inf, random_state=0)
    began = time.perf_counter()
    try:
        if source == "batches":
            model.fit_batches(lambda: batches(path))
        else:
            values = np.memmap(path, np.float64, "r") if source == "mapped" else np.fromfile(path)
            model.fit(values.reshape(-1, SEQUENCE_ROWS, COLUMNS))
    except MemoryError:
        return None
    tables = model.startprob_, model.transmat_, model.means_, model.covars_
    return time.perf_counter() - began, np.concatenate([table.ravel() for table in tables])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap-mb", type=int, default=384)
    cap = parser.parse_args().cap_mb << 20
    runs = [("loaded", None), ("loaded", cap), ("mapped", cap), ("batches", cap)]
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool,
    ):
        path = Path(folder) / "data.f64"
        write_data(path, -(-4 * cap // SEQUENCE_BYTES))
        print(f"{path.stat().st_size >> 20} MB of data, a cap of {cap >> 20} MB")
        results = [pool.apply(fit, (source, path, limit)) for source, limit in runs]
    reference, control, *capped = results
    assert reference, "the fit in memory needs more memory than this machine has"
    print(f"loaded, no cap   {reference[0]:6.2f} s")
    print(f"loaded, capped   {'fitted, so the cap does not hold' if control else 'out of memory'}")
    agree = control is None
    for (source, _), result in zip(runs[2:], capped, strict=True):
        seconds, gap = (result[0], abs(result[1] - reference[1]).max()) if result else (0, np.inf)
        print(f"{source + ', capped':17}{seconds:6.2f} s, parameters within {gap:.1e}")
        agree &= bool(gap < 1e-9)
    return not agree


if __name__ == "__main__":
    sys.exit(main())
