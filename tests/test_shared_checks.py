"""The checks and the published fits that are kept beside the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hmmlearn import hmm as peer

from baumwelch import hmm
from baumwelch.emissions import Categorical, Gaussian

#: Tests of hmmlearn's that may fail here. docs/hmmlearn.md says why the result here is right.
UNDERFLOW = {"TestGaussianHMMWithSphericalCovars::test_underflow_from_scaling[scaling]"}
EXCEPTIONS = UNDERFLOW | {
    "TestGMMHMM_MultiSequence::test_chunked[diag]",
    "TestGMMHMM_MultiSequence::test_chunked[spherical]",
    "TestGMMHMM_MultiSequence::test_chunked[tied]",
    "TestGMMHMM_MultiSequence::test_chunked[full]",
}
#: These expect a variational fit to gain likelihood after its first iteration, or one state in
#: particular to empty. test_variational.py runs the former with a check on the bound instead.
EXCEPTIONS |= {
    f"{case}::test_{name}[{mode}]"
    for cases, names in [
        (
            ["TestVariationalCategorical"],
            "n_features init_incorrect_priors fit_and_compare_with_em fit_length_1_sequences",
        ),
        (
            ["TestFull", "TestTied", "TestSpherical", "TestDiagonal"],
            "random_fit initialization common_initialization",
        ),
    ]
    for case in cases
    for name in names.split()
    for mode in ("log", "scaling")
}


def run(script, *arguments, package="baumwelch", **environment):
    command = [sys.executable, script, package, *arguments]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path} | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(("check", "cases"), [("pitfalls", 20), ("inputs", 21), ("defaults", 16)])
def test_every_case_passes(shared, check, cases):
    result = run(shared / f"checks/{check}.py")
    assert f"{cases} passed, 0 failed" in result.stdout, result.stdout + result.stderr


def test_published_models_are_reproduced(shared):
    result = run(shared / "checks/published.py", "models")
    assert "10 passed, 0 failed" in result.stdout, result.stdout + result.stderr


def test_published_durations_and_autoregressions_are_reproduced(shared):
    result = run(shared / "checks/published.py", "durations")
    assert "3 passed, 0 failed" in result.stdout, result.stdout + result.stderr


def test_published_standard_errors_and_residuals_are_reproduced(shared):
    result = run(shared / "checks/published.py", "uncertainty")
    assert "6 passed, 0 failed" in result.stdout, result.stdout + result.stderr


def test_default_fits_reach_the_best_known_models(shared):
    result = run(shared / "checks/optima.py")
    assert result.returncode == 0, result.stdout + result.stderr


def test_programs_give_the_same_numbers_with_hmmlearn_replaced(shared):
    result = run(shared / "checks/switching.py")
    assert "10 passed, 0 failed" in result.stdout, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("package", "exceptions"), [("baumwelch", EXCEPTIONS), ("baumwelch.hmmlearn", UNDERFLOW)]
)
def test_hmmlearn_suite(shared, package, exceptions):
    # On a busy machine, the threads of scikit-learn's k-means spend their time waiting.
    script, options = shared / "checks/hmmlearn_suite.py", ["-rfEp", "--tb=short"]
    output = run(script, *options, package=package, OMP_NUM_THREADS="1").stdout
    failed = set(re.findall(r"^(?:FAILED|ERROR) \S*?\.py(?:::)?(\S*)", output, re.MULTILINE))
    assert failed <= exceptions, output
    assert re.search(r"^PASSED \S*test_variational_gaussian", output, re.MULTILINE)
    assert int(re.search(r"(\d+) passed", output)[1]) > 200


@pytest.mark.parametrize("covariance_type", ["diag", "spherical", "tied", "full"])
def test_the_fits_that_test_chunked_compares_are_no_worse_than_hmmlearns(covariance_type):
    rng = np.random.default_rng(0)
    X = rng.normal(np.repeat([[-17, 19], [-11, -1], [-20, -17]], 335, axis=0)[:1000], 0.15)
    for lengths in (None, [200] * 5):
        ours, theirs = (
            module.GMMHMM(3, 2, covariance_type=covariance_type, random_state=1).fit(X, lengths)
            for module in (hmm, peer)
        )
        assert ours.score(X, lengths) >= theirs.score(X, lengths)


@pytest.mark.parametrize(
    ("log_likelihood", "rates"), [(-341.8787, [15.42, 26.02]), (-328.5275, [13.13, 19.71, 29.71])]
)
def test_earthquakes(shared, log_likelihood, rates):
    counts = pd.read_csv(shared / "data/earthquakes.csv")["count"]
    model = hmm.PoissonHMM(len(rates), smoothing=False, random_state=0).fit(counts)
    assert model.score(counts) == pytest.approx(log_likelihood, abs=1e-4)
    assert model.lambdas_.ravel() == pytest.approx(rates, abs=0.01)


def test_response_times(shared):
    times = pd.read_csv(shared / "data/speed.csv")["rt"]
    model = hmm.GaussianHMM(2, smoothing=False, random_state=0).fit(times)
    assert model.score(times) == pytest.approx(-88.73, abs=0.005)


def test_response_times_with_accuracy(shared):
    speed, lengths = pd.read_csv(shared / "data/speed.csv"), [168, 134, 137]
    times = Gaussian("rt", means=[[5.52], [6.39]], covars=np.square([[0.202], [0.24]]))
    correct = [[0.528, 0.472], [0.902, 0.098]]
    model = hmm.MixedHMM(
        2, [times, Categorical("corr", emissionprob=correct, symbols=["cor", "inc"])]
    )
    model.startprob_, model.transmat_ = [0, 1], [[0.899, 0.101], [0.084, 0.916]]
    assert model.score(speed, lengths) == pytest.approx(-296.115107102, abs=1e-8)
    fitted = hmm.MixedHMM(2, [Gaussian("rt"), Categorical("corr")], random_state=0)
    assert fitted.fit(speed, lengths).score(speed, lengths) >= -296.115107102
