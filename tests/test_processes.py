"""Long calls among threads, signals and forks."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from baumwelch import hmm
from models import assert_same_parameters, draw, make

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and fork")


@pytest.mark.parametrize("stage", ["iterations", "search"])
def test_ctrl_c_stops_a_fit_that_would_not_end(stage):
    """The timer's thread can send the signal only if the fit has released the interpreter lock."""
    X, _ = draw("diag", [200_000])
    model = make("diag", n_iter=10**9, tol=-np.inf)
    if stage == "search":
        model.set_params(init_params="stmc", n_init=10_000)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert_same_parameters(model, make("diag"), 0)


def threaded_score(X):
    return hmm.GaussianHMM(3, n_iter=2, n_init=2, random_state=0, n_jobs=2).fit(X).score(X)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_use_threads():
    X, _ = draw("diag", [100_000])
    expected = threaded_score(X)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_score, (X,)).get(timeout=60) == expected


CAPPED = """
import resource
from baumwelch import hmm

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 900_000_000,) * 2)
X = [0, 1, 2_000_003] * 100
for states in (1, 4, 12, 20, 40, 90):
    try:
        model = hmm.CategoricalHMM(states, n_init=1, n_iter=2, n_jobs=1).fit(X)
        model.m_step(model.e_step(X)).partial_fit(X).score(X)
        print("fitted")
    except MemoryError:
        print("refused")
    model = None
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_model_too_large_for_memory_raises_instead_of_aborting():
    outcomes = subprocess.check_output([sys.executable, "-c", CAPPED], text=True).split()
    assert (outcomes[0], outcomes[-1], len(outcomes)) == ("fitted", "refused", 6)
