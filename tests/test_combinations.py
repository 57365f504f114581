"""Seeded fits that combine families, chains and awkward data, and every call on each.

`python tests/test_combinations.py FIRST LAST` tries more seeds than the suite does.
"""

import logging
import pickle
import sys
import traceback

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import baumwelch
from baumwelch import emissions as e
from baumwelch.hmm import ContinuousTimeHMM, MixedHMM

#: For each family: its draws given each row's level, and whether it takes covariates and lags.
FAMILIES = {
    e.Gaussian: (lambda rng, level: rng.normal(level), True),
    e.StudentT: (lambda rng, level: level + rng.standard_t(3, len(level)), True),
    e.Poisson: (lambda rng, level: rng.poisson(level), True),
    e.NegativeBinomial: (lambda rng, level: rng.negative_binomial(3, 3 / (3 + level)), True),
    e.Bernoulli: (lambda rng, level: rng.random(len(level)) < level / 8, True),
    e.Gamma: (lambda rng, level: rng.gamma(2, level), True),
    e.Weibull: (lambda rng, level: level * rng.weibull(2, len(level)), False),
    e.LogNormal: (lambda rng, level: rng.lognormal(level / 2), False),
    e.Exponential: (lambda rng, level: rng.exponential(level), False),
    e.Beta: (lambda rng, level: rng.beta(level + 1, 3), False),
    e.VonMises: (lambda rng, level: rng.vonmises(level, 2), False),
    e.WrappedCauchy: (lambda rng, level: rng.vonmises(level, 1), False),
    e.ZeroInflatedPoisson: (lambda rng, level: rng.poisson(level * rng.integers(2)), False),
    e.ZeroInflatedNegativeBinomial: (lambda rng, level: rng.poisson(level**2) // 3, False),
    e.GaussianMixture: (lambda rng, level: rng.normal(level), False),
}
BOUNDED = (e.Bernoulli, e.Beta, e.VonMises, e.WrappedCauchy)
MEANS = {
    "plain": {},
    "covariates": {"covariates": "x"},
    "lags": {"lags": 2},
    "deviations": {"lags": 1, "lag_form": "deviations"},
}
CHAINS = {
    "plain": {},
    "end": {"end": True},
    "stationary": {"stationary": True},
    "covariates": {"transition_covariates": "z", "start_covariates": "x"},
    "time": {"time_column": "t"},
    **{law: {"durations": law} for law in ("poisson", "negative-binomial", "gamma", "free")},
}


def estimator(states, emissions, chain, **settings):
    kind = ContinuousTimeHMM if chain == "time" else MixedHMM
    return kind(states, emissions, **CHAINS[chain], **settings)


def combines(chain, means):
    """What the table in docs/choosing.md says."""
    if chain == "time":
        return means in ("plain", "covariates")
    return means != "deviations" or "durations" not in CHAINS[chain]


def table_of(rng, rows, sequences):
    table = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.exponential(size=rows)})
    table["t"] = np.cumsum(rng.exponential(size=rows).round(1))
    table["id"] = np.arange(rows) * sequences // rows
    return table, 1.0 + 3 * (np.cumsum(rng.random(rows) < 0.1) % 2)


def spoil(rng, cells, is_bounded):
    """Gives a column one of the faults of real data, or none."""
    fault, rows = rng.integers(8), len(cells)
    if fault == 0:
        cells[rng.random(rows) < 0.1] = np.nan
    elif fault == 1:
        cells[rows // 3 : rows // 2] = cells[0]
    elif fault == 2:
        cells[rows // 2 : rows // 2 + 9] = np.nan
    elif fault == 3:
        cells[:] = rng.choice(cells[:6], rows)
    elif fault == 4 and not is_bounded:
        cells[rng.integers(rows)] = 1e5 * cells.max()
    elif fault == 5:
        cells[:] = cells[0]
    return cells


def check_calls(model, table, folder):
    on = {"sequence": "id"}
    score, ahead = model.score(table, **on), table[-3:].assign(t=table.t.max() + np.arange(1, 4))
    assert np.isfinite(score)
    assert (np.diff(model.monitor_.history) > -1e-6 * (1 + abs(score))).all()
    for shares in (model.predict_proba(table, **on), model.filter(table, **on)):
        assert_allclose(np.sum(shares, axis=1), 1)
    best, path = model.decode(table, **on)
    assert best <= score + 1e-6
    assert path.max() < model.n_components
    assert model.sample_paths(table, n_paths=2, **on).max() < model.n_components
    if not model.end:
        assert_allclose(np.sum(model.row_log_likelihoods(table, **on)), score, atol=1e-6)
    assert len(model.residuals(table, **on)) == len(table)
    future = {"future": ahead} if hasattr(model, "covariates_") and model.covariates_ else {}
    assert not np.isnan(model.sample(3, **future)[0].astype(float)).any()
    if table[-2:].notna().all(axis=None):
        has_lags = any(getattr(each, "lags", 0) for each in model.emissions)
        steps = 1 if has_lags and model.durations else 3
        forecast = model.forecast(table, steps=steps, **future, **on)
        assert_allclose(forecast.states.sum(axis=1), 1)
        assert not any(np.isnan(each).any() for each in forecast.means)
    model.save(folder / "model.json")
    for copy in (baumwelch.load(folder / "model.json"), pickle.loads(pickle.dumps(model))):
        assert_allclose(copy.score(table, **on), score)


def check_random_fit(seed, folder):
    rng = np.random.default_rng(seed)
    chain, emissions = rng.choice(list(CHAINS)), []
    sequences = 4 if chain == "covariates" else rng.choice([1, 4])
    table, level = table_of(rng, rng.choice([40, 150, 400]), sequences)
    for name in ["a", "b"][: rng.integers(1, 3)]:
        family = list(FAMILIES)[rng.integers(len(FAMILIES))]
        draw, has_link = FAMILIES[family]
        forms = [it for it in MEANS if combines(chain, it) and (has_link or it == "plain")]
        if family not in (e.Gaussian, e.StudentT):
            forms = [it for it in forms if it != "deviations"]
        table[name] = spoil(rng, draw(rng, level).astype(float), family in BOUNDED)
        emissions.append(family(name, **MEANS[rng.choice(forms)]))
    states, shares = rng.integers(2, 4), type(emissions[0]) is e.Gaussian and rng.random() < 0.5
    settings = {"shared": "a.variances"} if shares else {}
    model = estimator(states, emissions, chain, random_state=seed, n_iter=30, **settings)
    try:
        model.fit(table, sequence="id")
    except ValueError as error:
        # A column that repeats a few values can leave its lags nothing to go on.
        if "lags: one is constant, or is collinear" in str(error):
            return
        raise
    check_calls(model, table, folder)


# The larger seeds put an outlier among the lags, or tie a regression's cells.
@pytest.mark.parametrize("seed", [*range(60), 161, 369, 518, 526, 623, 871])
def test_a_random_combination_gives_a_sound_model(seed, tmp_path):
    check_random_fit(seed, tmp_path)


@pytest.mark.parametrize("means", MEANS)
@pytest.mark.parametrize("chain", ["end", "stationary", "covariates", "time", "gamma"])
def test_what_combines_with_what(chain, means, tmp_path):
    rng = np.random.default_rng(0)
    table, level = table_of(rng, 600, 30)
    table["y"] = rng.normal(level)
    model = estimator(2, [e.Gaussian("y", **MEANS[means])], chain, random_state=0)
    if not combines(chain, means):
        with pytest.raises(ValueError, match="not combine"):
            model.fit(table, sequence="id")
        return
    check_calls(model.fit(table, sequence="id"), table, tmp_path)
    errors = model.estimates(table, sequence="id").where(parameter="means")["standard_error"]
    assert ((errors > 0) & (errors < 0.5)).all()


if __name__ == "__main__":
    import pathlib
    import tempfile

    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(*map(int, sys.argv[1:])):
            try:
                check_random_fit(number, pathlib.Path(scratch))
            except (Exception, AssertionError):
                print(f"Seed {number}:", traceback.format_exc(limit=-3), flush=True)
