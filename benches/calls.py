"""Times the calls that have no counterpart in hmmlearn, and starting up.

python benches/calls.py
"""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from workloads import NAMED, best_time, estimator, make

import baumwelch
from baumwelch import hmm


def calls(name):
    rows, lengths, start = make(NAMED[name])
    model = estimator(hmm, NAMED[name], start)
    score = model.score(rows, lengths)
    timed = {
        "score": lambda: model.score(rows, lengths),
        "score_sequences": lambda: model.score_sequences(rows, lengths),
        "filter": lambda: model.filter(rows, lengths),
        "forecast": lambda: model.forecast(rows, steps=10),
        "sample": lambda: model.sample(len(rows), random_state=0),
        "sample_paths": lambda: model.sample_paths(rows, lengths, n_paths=1, random_state=0),
    }
    results = {call: best_time(run, 0.2) for call, run in timed.items()}
    assert np.isclose(results["score_sequences"][1].sum(), score)
    last = results["filter"][1][-1]
    assert np.allclose(last, model.predict_proba(rows[-lengths[-1] :])[-1])
    cells = [f"{call} {seconds * 1e9 / len(rows):.1f}" for call, (seconds, _) in results.items()]
    live = model.live_filter()
    update = best_time(lambda: [live.update(row) for row in rows[:1000]], 0.05)[0] * 1e6
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model.json")
        load, loaded = best_time(lambda: baumwelch.load(Path(folder) / "model.json"), 0.05)
    assert loaded.score(rows, lengths) == score
    print(f"{name}, ns a row:", ", ".join(cells), f"live {update:.0f}; load {load * 1e3:.2f} ms")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for name in ("dna", "words", "sensors"):
        calls(name)
    for module in ("baumwelch", "baumwelch.hmm", "hmmlearn.hmm"):
        command = [sys.executable, "-c", f"import {module}"]
        seconds = best_time(lambda command=command: subprocess.run(command, check=True), 0)[0]
        print(f"starting Python and importing {module}: {seconds:.2f} s")
