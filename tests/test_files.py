"""The model file, shared with the command."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import baumwelch
from models import FAMILIES, MIXTURES, PARTS, assert_same_parameters, covariances, draw, make
from test_hmmlearn_parity import CHAIN_PRIORS, emission_priors
from test_mixed import mixed


def command(*arguments):
    call = [sys.executable, "-m", "baumwelch", *map(str, arguments)]
    return subprocess.run(call, capture_output=True, text=True, check=True).stdout


def priors(family):
    if family in MIXTURES:
        kind = family.removeprefix("mixture-")
        spread = covariances(kind, (3, PARTS), np.random.default_rng(0))
        prior, weight = (spread, 4.0) if kind in ("full", "tied") else (1.5, spread)
        return {"covars_prior": prior, "covars_weight": weight, "means_weight": [1.0, 2.0]}
    return (
        emission_priors(family)
        or {
            "bernoulli": {"present_prior": 2.0, "absent_prior": [3.0, 4.0, 5.0]},
            "multinomial": {"emissionprob_prior": 2.0},
            "poisson": {"lambdas_prior": [3.0, 4.0, 5.0], "lambdas_weight": 2.0},
            "negative-binomial": {"counts_prior": 3.0, "counts_weight": 2.0},
        }[family]
    )


@pytest.mark.parametrize("with_priors", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_loaded_model_has_the_same_parameters_and_priors(tmp_path, family, with_priors):
    model = make(family, n_iter=2, **(CHAIN_PRIORS | priors(family) if with_priors else {}))
    model.save(tmp_path / "model.json")
    loaded = baumwelch.load(tmp_path / "model.json")
    assert type(loaded) is type(model)
    assert_same_parameters(loaded, model, 0)
    np.testing.assert_array_equal(loaded.sample(9, 0)[0], model.sample(9, 0)[0])
    X, _ = draw(family, [100])
    assert_same_parameters(loaded.set_params(n_iter=2, init_params="").fit(X), model.fit(X), 1e-12)


@pytest.mark.parametrize("columns", [(["x", "y"], "a", "b"), ([0, 1], 2, 3), ([4, 0], 3, 1)])
def test_a_mixed_model_keeps_its_columns_names_and_metadata(tmp_path, columns):
    model = mixed(columns, end=True)
    model.state_names_, model.metadata_ = ["low", "middle", "high"], {"by": {"run": [1, 2]}}
    model.save(tmp_path / "first.json")
    loaded = baumwelch.load(tmp_path / "first.json")
    loaded.save(tmp_path / "second.json")
    assert (tmp_path / "first.json").read_text() == (tmp_path / "second.json").read_text()
    assert (loaded.state_names_, loaded.metadata_) == (model.state_names_, model.metadata_)
    X, _ = model.sample(300, random_state=0)
    assert loaded.score(X) == model.score(X)
    assert not hasattr(loaded.set_params(n_iter=1).fit(X), "state_names_")


@pytest.mark.parametrize("columns", [["level"], ["colour"], ["level", "colour"]])
def test_models_pass_between_the_command_and_python(tmp_path, columns):
    X, states = draw("diag", [300])
    frame = pd.DataFrame({"level": X[:, 0], "colour": np.array(["red", "blue", "green"])[states]})
    frame[columns].to_csv(tmp_path / "data.csv", index=False)
    options = "--columns", ",".join(columns), "--states", 2, "-o", tmp_path / "first.json"
    command("train", tmp_path / "data.csv", *options)
    model = baumwelch.load(tmp_path / "first.json")
    assert model.score(frame) == pytest.approx(model.metadata_["training"]["log_likelihood"])
    model.save(tmp_path / "second.json")
    first, second = (json.loads((tmp_path / f"{n}.json").read_text()) for n in ("first", "second"))
    assert first == second


def test_failures_name_the_file_and_lose_nothing(tmp_path):
    path = tmp_path / "model.json"
    with pytest.raises(FileNotFoundError, match=r"model\.json"):
        baumwelch.load(path)
    path.write_text("precious")
    with pytest.raises(ValueError, match=r"model\.json"):
        baumwelch.load(path)
    model = make("diag")
    model.transmat_[0, 0] = 7
    with pytest.raises(ValueError, match="transitions"):
        model.save(path)
    assert path.read_text() == "precious"


def test_the_command_starts_without_numpy():
    script = (
        "import sys; from baumwelch.__main__ import main; code = main();"
        "sys.exit(code or any(name in sys.modules for name in ('numpy', 'sklearn')))"
    )
    call = [sys.executable, "-c", script, "--version"]
    assert baumwelch.__version__ in subprocess.check_output(call, text=True)
