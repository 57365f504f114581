"""Times the command, end to end, beside pandas with hmmlearn, and checks that they agree.

    python benches/command.py [--rows N] [--iterations N] [--only read,train,decode]

Build the command first, with `cargo build --release -p baumwelch-cli`. Both sides start from the
same model and run the same iterations; hmmlearn uses its faster `scaling` mode. The peer's
times leave out the start of Python and its imports.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from hmmlearn.hmm import GaussianHMM

COMMAND = Path(__file__).resolve().parents[1] / "target" / "release" / "baumwelch"
COLUMNS = ["flow", "vibration"]
Result = TypeVar("Result")


def command(*arguments: object) -> str:
    line = [str(COMMAND), "--quiet", *map(str, arguments)]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def write_model(path: Path, stay: float, means: list[list[float]]) -> None:
    transitions = np.full((3, 3), (1 - stay) / 2)
    np.fill_diagonal(transitions, stay)
    covariances = {"diagonal": [[25.0, 0.25]] * 3}
    model = {
        "column_names": COLUMNS,
        "chain": {"start": [1 / 3] * 3, "transitions": transitions.tolist()},
        "emissions": [{"family": "gaussian", "means": means, "covariances": covariances}],
    }
    path.write_text(json.dumps({"format": "baumwelch-hmm", "version": 1, "model": model}))


def write_inputs(folder: Path, rows: int) -> None:
    """Writes data.csv, rounded as a logger would round it, and start.json."""
    truth, data = folder / "truth.json", folder / "data.csv"
    write_model(truth, 0.97, [[14, 1.3], [46, 2.4], [36, 4.3]])
    write_model(folder / "start.json", 0.8, [[20, 1.0], [40, 2.0], [30, 5.0]])
    command("sample", truth, "--length", rows, "-o", data)
    table = pd.read_csv(data, engine="pyarrow").round(3).reset_index(names="row")
    pyarrow.csv.write_csv(pa.Table.from_pandas(table), data)


def peer_model(path: Path, iterations: int) -> GaussianHMM:
    saved = json.loads(path.read_text())["model"]
    model = GaussianHMM(
        3, n_iter=iterations, tol=-np.inf, init_params="", covars_prior=0, implementation="scaling"
    )
    model.startprob_ = np.array(saved["chain"]["start"])
    model.transmat_ = np.array(saved["chain"]["transitions"])
    model.means_ = np.array(saved["emissions"][0]["means"])
    model.covars_ = np.array(saved["emissions"][0]["covariances"]["diagonal"])
    return model


def read(folder: Path, _: int) -> tuple[float, float]:
    """The command's time includes scoring, which is the least that it can do with a file."""
    ours, result = timed(
        lambda: command("score", folder / "start.json", folder / "data.csv", "--json")
    )
    theirs, table = timed(lambda: pd.read_csv(folder / "data.csv", usecols=COLUMNS))
    assert json.loads(result)["steps"] == len(table)
    return ours, theirs


def train(folder: Path, iterations: int) -> tuple[float, float]:
    data, start, fitted = folder / "data.csv", folder / "start.json", folder / "fitted.json"
    options = ["--init", start, "--iterations", iterations, "--tolerance", 0, "-o", fitted]
    ours = timed(lambda: command("train", data, *options))[0]
    peer = peer_model(start, iterations)
    theirs = timed(lambda: peer.fit(pd.read_csv(data, usecols=COLUMNS).to_numpy()))[0]
    own = peer_model(fitted, 0)
    np.testing.assert_allclose(own.means_, peer.means_, rtol=1e-7)
    np.testing.assert_allclose(own.transmat_, peer.transmat_, rtol=1e-7)
    return ours, theirs


def decode(folder: Path, _: int) -> tuple[float, float]:
    data, model = folder / "data.csv", folder / "truth.json"

    def peer() -> Any:
        table = pd.read_csv(data)
        table["state"] = peer_model(model, 0).predict(table[COLUMNS].to_numpy())
        table.to_csv(folder / "theirs.csv", index=False)
        return table

    ours = timed(lambda: command("decode", model, data, "-o", folder / "ours.csv"))[0]
    theirs, table = timed(peer)
    pd.testing.assert_frame_equal(pd.read_csv(folder / "ours.csv", engine="pyarrow"), table)
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--iterations", type=int, default=5)
    parser.add_argument("--only", default="read,train,decode")
    options = parser.parse_args()
    jobs = {"read": read, "train": train, "decode": decode}
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), options.rows)
        print(f"{'':8}{'baumwelch':>11}{'peer':>10}{'ratio':>8}")
        for name in options.only.split(","):
            ours, theirs = jobs[name](Path(folder), options.iterations)
            print(f"{name:8}{ours:10.2f}s{theirs:9.2f}s{theirs / ours:8.1f}", flush=True)


if __name__ == "__main__":
    main()
