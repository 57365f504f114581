"""The families that have no estimator of their own, against SciPy and published fits."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import baumwelch
from baumwelch import emissions as e
from baumwelch.hmm import MixedHMM
from baumwelch.movement import steps_and_angles


def column(*values):
    return np.array(values, float)[:, None]


def with_mass(law, mass):
    return lambda x: np.where(x == 0, np.log(mass), np.log1p(-mass) + law.logpdf(x + (x == 0)))


def inflated(law, mass):
    return lambda x: np.log(mass * (x == 0) + (1 - mass) * law.pmf(x))


A, B, P = np.array([0.7, 40.0]), np.array([1.3, 4.0]), np.array([0.15, 0.8])
a, b, p, zeros = column(*A), column(*B), column(*P), column(0.3, 0.05)
Z = zeros[:, 0]
CASES = {
    "gamma": (
        e.Gamma(means=a, deviations=b, zero_masses=zeros),
        with_mass(stats.gamma((A / B) ** 2, scale=B**2 / A), Z),
    ),
    "exponential": (e.Exponential(means=a), stats.expon(scale=A).logpdf),
    "weibull": (
        e.Weibull(scales=a, shapes=b, zero_masses=zeros),
        with_mass(stats.weibull_min(B, scale=A), Z),
    ),
    "log-normal": (
        e.LogNormal(log_means=b, log_deviations=p),
        stats.lognorm(P, scale=np.exp(B)).logpdf,
    ),
    "student-t": (e.StudentT(locations=a, scales=p, degrees=b), stats.t(B, A, P).logpdf),
    "beta": (e.Beta(means=p, precisions=9 * b), stats.beta(9 * P * B, 9 * (1 - P) * B).logpdf),
    "binomial": (e.Binomial(n_trials=300, emissionprob=p), stats.binom(300, P).logpmf),
    "von-mises": (e.VonMises(means=3 * p, concentrations=a), stats.vonmises(A, 3 * P).logpdf),
    "wrapped-cauchy": (
        e.WrappedCauchy(means=-3 * p, concentrations=p),
        lambda x: stats.wrapcauchy(P).logpdf((x + 3 * P) % (2 * np.pi)),
    ),
    "zero-inflated-poisson": (
        e.ZeroInflatedPoisson(lambdas=3 * b, zero_masses=zeros),
        inflated(stats.poisson(3 * B), Z),
    ),
    "zero-inflated-negative-binomial": (
        e.ZeroInflatedNegativeBinomial(means=5 * a, shapes=b, zero_masses=zeros),
        inflated(stats.nbinom(B, B / (B + 5 * A)), Z),
    ),
}


def truth(name):
    model = MixedHMM(2, [CASES[name][0]])
    model.startprob_, model.transmat_ = [0.5, 0.5], [[0.95, 0.05], [0.1, 0.9]]
    return model


def command(*words, folder):
    line = [sys.executable, "-m", "baumwelch", *map(str, words)]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("name", CASES)
def test_densities_are_scipys(name):
    X, _ = truth(name).sample(500, random_state=0)
    assert truth(name)._compute_log_likelihood(X) == pytest.approx(CASES[name][1](X), rel=1e-11)


@pytest.mark.parametrize("name", CASES)
def test_python_and_the_command_find_the_same_fit_and_share_its_file(name, tmp_path):
    X, _ = truth(name).sample(2000, random_state=1)
    table = pd.DataFrame({"value": X[:, 0]})
    model = MixedHMM(2, [CASES[name][0]._without_tables()], random_state=0).fit(table)
    assert model.score(table) >= truth(name).score(X)
    model.save(tmp_path / "python.json")
    assert baumwelch.load(tmp_path / "python.json").score(table) == model.score(table)

    table.to_csv(tmp_path / "d.csv", index=False)
    trials = ["--trials", 300] if name == "binomial" else []
    trained = command("train", "d.csv", "-k", 2, "-f", f"value={name}", *trials, folder=tmp_path)
    assert name in trained.stdout, trained.stderr
    loaded = baumwelch.load(tmp_path / "model.json")
    assert loaded.score(table) == pytest.approx(model.score(table), abs=0.01)
    for use in ("forecast", "report"):
        assert command(use, "python.json", "d.csv", folder=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("options", "cell", "message"),
    [
        ("gamma", -0.5, 'line 4, column "x": -0.5 is not a finite number, 0 or more'),
        ("beta", 1.5, 'line 4, column "x": 1.5 is not a number above 0 and below 1'),
        ("von-mises", 170, 'line 4, column "x": 170 is not an angle in radians'),
        ("binomial", 1, "binomial emissions need --trials"),
    ],
)
def test_the_command_names_the_line_of_a_value_outside_the_support(
    options, cell, message, tmp_path
):
    (tmp_path / "d.csv").write_text(f"x\n0.25\n0.5\n{cell}\n0.75\n")
    assert message in command("train", "d.csv", "-k", 2, "-f", options, folder=tmp_path).stderr


def test_steps_and_angles_are_movehmms(shared, tmp_path):
    elk = pd.read_csv(shared / "statistics/data/elk.csv")
    # The animals' rows are interleaved.
    mixed = elk.iloc[np.argsort(elk.groupby("id").cumcount(), kind="stable")]
    step, angle = steps_and_angles(mixed.x_km, mixed.y_km, sequence=mixed.id)
    np.testing.assert_allclose(step, mixed.step, atol=1e-9)
    np.testing.assert_allclose(np.exp(1j * angle), np.exp(1j * mixed.angle), atol=1e-6)

    mixed[["id", "x_km", "y_km"]].to_csv(tmp_path / "d.csv", index=False)
    options = ["--columns", "x_km,y_km", "--sequence-column", "id", "-o", "out.csv"]
    command("steps", "d.csv", *options, folder=tmp_path)
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "out.csv")[["step", "angle"]].T, [step, angle]
    )


def test_steps_on_the_earth():
    # A degree of the equator, across the date line, and then a quarter of a meridian.
    step, angle = steps_and_angles([179.5, -179.5, -179.5], [0, 0, 90], lonlat=True)
    assert step[:2] == pytest.approx([111.319491, 10001.965729], abs=1e-6)
    assert angle[1] == pytest.approx(np.pi / 2)
    with pytest.raises(ValueError, match="position 1, column 1: 120 is not a latitude"):
        steps_and_angles([0, 0], [0, 120], lonlat=True)


def test_elk_have_movehmms_parameters(shared):
    case = json.loads((shared / "statistics/cases.json").read_text())["elk_gamma_vm"]
    elk, want = pd.read_csv(shared / "statistics" / case["data"]), case["parameters"]
    model = MixedHMM(2, [e.Gamma("step"), e.VonMises("angle")], smoothing=False, random_state=0)
    step, angle = model.fit(elk, sequence="id").emissions_
    assert model.score(elk, sequence="id") == pytest.approx(case["log_likelihood"], abs=1e-4)
    found = [step.means, step.deviations, step.zero_masses, angle.means, angle.concentrations]
    published = [*want["step"].values(), *want["angle"].values()]
    assert np.ravel(found) == pytest.approx(np.ravel(published), abs=2e-3)
