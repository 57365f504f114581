"""Times the residuals and the likeliest paths, and counts how often a true model is rejected.

python benches/checking.py
"""

import numpy as np
from scipy import stats
from workloads import best_time

from baumwelch.emissions import Gamma, Gaussian, Poisson, VonMises
from baumwelch.hmm import MixedHMM

ROWS, DRAWS = 100_000, 1000
MEANS = np.c_[[2.0, 6, 14]]
FAMILIES = {
    "Gaussian": (Gaussian(0, means=MEANS, covars=MEANS), stats.norm(MEANS.T, MEANS.T**0.5)),
    "Poisson": (Poisson(0, lambdas=MEANS), stats.poisson(MEANS.T)),
    "gamma": (Gamma(0, means=MEANS, deviations=MEANS / 2), stats.gamma(4, 0, MEANS.T / 4)),
    "von Mises": (VonMises(0, means=0 * MEANS, concentrations=MEANS), stats.vonmises(MEANS.T)),
}


def model_of(emission):
    model = MixedHMM(3, [emission])
    model.startprob_, model.transmat_ = np.full(3, 1 / 3), 0.02 + 0.94 * np.eye(3)
    return model


def by_scipy(model, law, X):
    """The residuals as a user would compute them from the filter."""
    weights = np.vstack([model.startprob_, model.filter(X)[:-1] @ model.transmat_])
    shares = (law.cdf(X) + law.cdf(X - 1)) / 2 if hasattr(law.dist, "pmf") else law.cdf(X)
    return stats.norm.ppf((weights * shares).sum(axis=1))


def time_calls(name, model, law):
    X = model.sample(ROWS, random_state=0)[0]
    calls = {
        "residuals": lambda: model.residuals(X)[:, 0],
        "by SciPy": lambda: by_scipy(model, law, X),
        "given others": lambda: model.residuals(X, given="others"),
        "row_log_likelihoods": lambda: model.row_log_likelihoods(X),
        "10 paths": lambda: model.likeliest_paths(X, n_paths=10),
    }
    results = {call: best_time(run, 0.3) for call, run in calls.items()}
    assert np.allclose(results["residuals"][1], results["by SciPy"][1], atol=1e-6)
    assert np.isclose(results["row_log_likelihoods"][1].sum(), model.score(X))
    best = results["10 paths"][1].log_probabilities[0, 0]
    assert np.isclose(best + model.score(X), model.decode(X)[0])
    print(f"{name}, ms:", ", ".join(f"{call} {it[0] * 1e3:.1f}" for call, it in results.items()))


if __name__ == "__main__":
    models = {name: model_of(emission) for name, (emission, _) in FAMILIES.items()}
    for name, model in models.items():
        time_calls(name, model, FAMILIES[name][1])
    rng = np.random.default_rng(0)
    for rows in (50, 200, 2000):
        drawn = ((it, it.sample(rows, rng)[0]) for it in models.values() for _ in range(DRAWS))
        rejected = np.mean([bool(model.diagnose(X)) for model, X in drawn])
        print(f"{rows} rows: {rejected:.1%} of true models are rejected")
