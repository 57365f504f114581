"""Whole programs with hmmlearn replaced, its pickles, and converting its models."""

import os
import pickle
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from hmmlearn import hmm as peer
from numpy.testing import assert_allclose

import baumwelch
from baumwelch import hmm as own
from baumwelch.hmmlearn import hmm
from baumwelch.hmmlearn.better import hmm as better
from models import HMMLEARN_FAMILIES, MIXTURES, blank, draw, make

FAMILIES = HMMLEARN_FAMILIES + MIXTURES
RUNNER = ["-m", "baumwelch.as_hmmlearn"]
PROGRAM = """
import sys
import hmmlearn.hmm
print(__name__, hmmlearn.hmm.__name__, sys.argv[1:])
sys.exit(3)
"""
WORKERS = """
import multiprocessing, subprocess, sys
import joblib

def home(_=None):
    from hmmlearn import hmm
    return hmm.__name__

if __name__ == "__main__":
    import baumwelch
    baumwelch.replace_hmmlearn(better_fits=True)
    found = joblib.Parallel(2)([joblib.delayed(home)()])
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            found += pool.map(home, [0])
    code = "import hmmlearn.hmm; print(hmmlearn.hmm.__name__)"
    found += subprocess.check_output([sys.executable, "-c", code], text=True).split()
    print(len(found) > 2, *{home(), *found})
"""


def python(*arguments, cwd=None, **environment):
    command, env = [sys.executable, *arguments], os.environ | environment
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


def printed(*arguments, **options):
    result = python(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.mark.parametrize(
    "program", [["tool.py"], ["-m", "tool"], ["-c", PROGRAM], ["installed"]], ids=lambda it: it[0]
)
def test_a_program_keeps_its_name_arguments_and_exit_code(program, tmp_path):
    (tmp_path / "tool.py").write_text(PROGRAM)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/installed").write_text(f"#!{sys.executable}{PROGRAM}")
    (tmp_path / "bin/installed").chmod(0o755)
    arguments = ["-m", "two words", "--better-fits", "--help"]
    path = os.pathsep.join([str(tmp_path / "bin"), os.environ["PATH"]])
    result = python(*RUNNER, *program, *arguments, cwd=tmp_path, PATH=path)
    assert result.stdout == f"__main__ baumwelch.hmmlearn.hmm {arguments}\n", result.stderr
    assert result.returncode == 3


def test_the_interpreter_keeps_its_options_and_nothing_is_imported_early():
    code = "import sys; print(sys.flags.optimize, 'numpy' in sys.modules)"
    assert printed("-O", *RUNNER, "-c", code) == "1 False"
    assert printed("-Om", RUNNER[1], "--better-fits", "-c", code) == "1 False"


@pytest.mark.parametrize(
    ("words", "message"), [([], "name a script"), (["absent.py"], "absent.py")]
)
def test_a_missing_program_is_named(words, message):
    result = python(*RUNNER, *words)
    assert result.returncode == 2
    assert message in result.stderr


def test_every_kind_of_worker_gets_the_same_choice(tmp_path):
    (tmp_path / "workers.py").write_text(WORKERS)
    assert printed("workers.py", cwd=tmp_path) == "True baumwelch.hmmlearn.better.hmm"


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_pickles_go_to_where_hmmlearn_is_not_installed_and_come_back(tmp_path):
    (tmp_path / "packages").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith("hmmlearn"):
            (tmp_path / "packages" / entry.name).symlink_to(entry)
    cases = [(blank(it, module=peer), draw(it, [100])[0]) for it in FAMILIES]
    (tmp_path / "old").write_bytes(pickle.dumps([(it.fit(X), X) for it, X in cases]))
    code = """if True:
        import importlib.metadata, importlib.util, pickle, baumwelch
        assert not importlib.util.find_spec("hmmlearn")
        baumwelch.replace_hmmlearn()
        assert importlib.metadata.version("hmmlearn") == "0.3.3"
        cases = pickle.load(open("old", "rb"))
        scores = [model.score(X) for model, X in cases]
        pickle.dump((scores, [model.fit(X) for model, X in cases]), open("new", "wb"))
    """
    path = os.pathsep.join([str(Path(baumwelch.__file__).parents[1]), str(tmp_path / "packages")])
    printed("-S", "-c", code, cwd=tmp_path, PYTHONPATH=path)
    scores, refitted = pickle.loads((tmp_path / "new").read_bytes())
    assert_allclose(scores, [model.score(X) for model, X in cases])
    for ours, (theirs, X) in zip(refitted, cases, strict=True):
        assert type(ours) is type(theirs)
        assert ours.score(X) == pytest.approx(theirs.fit(X).score(X))


def test_a_late_replacement_warns_and_a_repeated_one_does_not():
    code = """if True:
        import hmmlearn, baumwelch, pickle
        baumwelch.replace_hmmlearn()
        import hmmlearn.stats
        baumwelch.replace_hmmlearn()
        pickle.dumps(hmmlearn.hmm.GaussianHMM())
        print(hmmlearn is baumwelch.hmmlearn, hmmlearn.__version__)
    """
    result = python("-W", "always", "-c", code)
    assert result.stdout == "True 0.3.3\n"
    assert result.stderr.count("already imported") == 1


def test_a_python_without_baumwelch_keeps_its_own_hmmlearn(tmp_path):
    (tmp_path / "hmmlearn").mkdir()
    (tmp_path / "hmmlearn/__init__.py").write_text("__version__ = 'its own'")
    path = os.pathsep.join([str(Path(baumwelch.__file__).with_name("_import_path")), str(tmp_path)])
    code = "import hmmlearn; print(hmmlearn.__version__)"
    result = python("-S", "-c", code, PYTHONPATH=path)
    assert result.stdout == "its own\n"
    assert "hmmlearn is not replaced" in result.stderr


@pytest.mark.parametrize("family", FAMILIES)
def test_better_fits_are_the_librarys_own(family):
    X, lengths = draw(family, [150, 50])[0], [150, 50]
    ours, wanted = (blank(family, module=it).fit(X, lengths) for it in (better, own))
    assert ours.score(X, lengths) == pytest.approx(wanted.score(X, lengths))
    assert ours.monitor_.history == wanted.monitor_.history
    assert ours.monitor_.converged
    assert pickle.loads(pickle.dumps(ours)).fit(X, lengths).score(X) == ours.score(X)
    assert blank(family, module=better, n_iter=2, tol=-np.inf).fit(X).monitor_.iter == 2


@pytest.mark.parametrize("module", [peer, hmm])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_converted_model_is_saved_and_scores_the_same(family, module, tmp_path):
    X, _ = draw(family, [200])
    model = blank(family, module=module, transmat_prior=0.5 + 2 * np.eye(3)).fit(X)
    converted = baumwelch.from_hmmlearn(model)
    converted.save(tmp_path / "model.json")
    for each in (converted, baumwelch.load(tmp_path / "model.json")):
        assert type(each) is getattr(own, type(model).__name__)
        assert each.score(X) == pytest.approx(model.score(X))
        assert_allclose(each.transmat_prior, 1 + 1.5 * np.eye(3))
        assert each.sample(5)[0].shape == (5, X.shape[1])
    assert not np.shares_memory(converted.transmat_, model.transmat_)


def test_what_cannot_be_converted_says_why():
    with pytest.raises(TypeError, match="not BaseHMM"):
        baumwelch.from_hmmlearn(peer.BaseHMM())
    with pytest.raises(ValueError, match="call fit"):
        baumwelch.from_hmmlearn(peer.GaussianHMM())
    model = make("diag", module=peer)
    model._compute_log_likelihood = np.negative
    with pytest.raises(TypeError, match="its own _compute_log_likelihood"):
        baumwelch.from_hmmlearn(model)
