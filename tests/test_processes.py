"""Long calls among threads, signals and forks."""

import multiprocessing
import os
import signal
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
