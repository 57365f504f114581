"""The E-step and the M-step, online EM, and data that are not in memory."""

import errno
import os
import pickle
import tempfile
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from baumwelch import Statistics, hmm, load
from baumwelch.emissions import Poisson
from models import FAMILIES, assert_same_parameters, blank, draw, make, with_a_rare_regime

LENGTHS = [200, 1, 99, 150, 50]


def batches_of(X):
    return [(X[:201], [200, 1]), X[201:300], X[:0], [X[300:450], X[450:]]]


@pytest.mark.parametrize("family", FAMILIES)
def test_statistics_add_serialise_and_apply(family):
    X, _ = draw(family, LENGTHS)
    model = make(family, seed=1)
    for _ in range(3):
        first, second = model.e_step(X[:201], LENGTHS[:2]), model.e_step(X[201:], LENGTHS[2:])
        total = sum([Statistics(first.to_json()), pickle.loads(pickle.dumps(second))])
        assert total == first + second
        assert total.log_likelihood == pytest.approx(model.score(X, LENGTHS))
        model.m_step(total)
    assert_same_parameters(model, make(family, seed=1, n_iter=3).fit(X, LENGTHS), 1e-10)


def test_statistics_hold_the_expected_counts():
    X, _ = draw("poisson", LENGTHS)
    counts = 2 * make("poisson").e_step(X, LENGTHS)
    posteriors = make("poisson").predict_proba(X, LENGTHS)
    assert counts.n_rows == pytest.approx(2 * len(X))
    assert_allclose(counts.start + counts.transitions.sum(axis=0), 2 * posteriors.sum(axis=0))
    assert_allclose(counts.end, 2 * posteriors[np.cumsum(LENGTHS) - 1].sum(axis=0))
    with pytest.raises(ValueError, match="different models"):
        counts + make("diag").e_step(X)


@pytest.mark.parametrize("family", ["categorical", "poisson", "full", "mixture-diag"])
def test_partial_fit_approaches_the_truth(family):
    X, _ = draw(family, [400] * 60)
    model = blank(family)
    for batch in np.split(X, 60):
        model = pickle.loads(pickle.dumps(model.partial_fit(batch)))
    assert (model.score(X) - make(family).score(X)) / len(X) > -0.01


def test_a_small_batch_does_not_wipe_out_a_fit():
    X, _ = draw("diag", [20_000])
    model = blank("diag").fit(X)
    before = model.score(X)
    assert -0.01 < (model.partial_fit(X[:10]).score(X) - before) / len(X) < 0


@pytest.mark.parametrize("family", FAMILIES)
def test_batches_give_the_fit_in_memory(family):
    X, _ = draw(family, LENGTHS)
    options = {"n_iter": 5, "tol": -np.inf, "n_init": 3}
    expected = blank(family, **options).fit(X, LENGTHS)
    assert_same_parameters(blank(family, **options).fit_batches(batches_of(X)), expected, 1e-9)


def test_batches_too_large_for_the_search_with_evidence():
    lengths = [60_000, 90_000, 30_000]
    X, states = draw("diag", lengths)
    labels = np.where((np.arange(len(X)) % 3000 == 0) & (np.arange(len(X)) < 60_000), states, -1)

    def batches():
        yield X[:60_000], None, {"known_states": labels[:60_000]}
        yield X[60_000:], lengths[1:], {"sequence_weights": [2, 1]}

    expected = blank("diag", n_iter=3).fit(
        X, lengths, known_states=labels, sequence_weights=[1, 2, 1]
    )
    assert_same_parameters(blank("diag", n_iter=3).fit_batches(batches), expected, 1e-9)


def test_batches_of_long_sequences_with_end_probabilities():
    parts = np.split(draw("poisson", [30_000] * 6)[0], 6)
    ours, expected = (
        hmm.MixedHMM(3, [Poisson()], end=True, n_iter=2, random_state=0) for _ in range(2)
    )
    assert_same_parameters(ours.fit_batches(parts), expected.fit(parts), 1e-9)


def test_symbols_are_collected_from_every_batch():
    text = [pd.Series(list("abab" * 5), name="s"), pd.Series(list("cdca" * 5), name="s")]
    assert hmm.CategoricalHMM(2).fit_batches(text).symbols_ == list("abcd")
    assert hmm.CategoricalHMM(2).fit_batches([[0, 1, 1], [5, 0, 0]]).n_features == 6


def test_bad_sources_are_named():
    X, _ = draw("poisson", LENGTHS)
    with pytest.raises(TypeError, match="only once"):
        blank("poisson").fit_batches(iter([X]))
    once = iter([X, X])
    with pytest.raises(ValueError, match="a pass gave 0 batches"):
        blank("poisson").fit_batches(lambda: once)
    for model in (blank("poisson"), make("poisson")):
        with pytest.raises(ValueError, match="batch 1: sequence 0, position 0"):
            model.fit_batches([X, -X - 1])
        with pytest.raises(ValueError, match="batch 1: it has 1 columns"):
            model.fit_batches([X, X[:, :1]])


@pytest.mark.parametrize(
    ("family", "dtype"),
    [("diag", "f8"), ("diag", "f4"), *(("poisson", kind) for kind in ("u1", "i2", "i8", "f8"))],
)
def test_a_mapped_array_is_not_brought_into_memory(tmp_path, family, dtype):
    X = np.tile(draw(family, [1 << 15])[0].astype(dtype), (64, 1))
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    model = make(family, n_iter=1).fit(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 8
    assert_same_parameters(model, make(family, n_iter=1).fit(X), 1e-9)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no full device to write to")
def test_a_full_temporary_folder_is_an_error(tmp_path, monkeypatch):
    mapped = np.memmap(tmp_path / "X", np.float32, "w+", shape=(1 << 21, 2))
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: open("/dev/full", "w+b"))  # noqa: SIM115
    with pytest.raises(OSError, match=r"33,554,432 bytes.*TMPDIR") as raised:
        make("diag").score(mapped)
    assert raised.value.errno == errno.ENOSPC


@pytest.mark.parametrize("continues", [False, True])
@pytest.mark.parametrize("saved", [False, True])
def test_daily_updates_do_no_harm(continues, saved, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(0, 1 + 2 * (np.cumsum(rng.random(1600) < 0.02) % 2))[:, None]
    model = hmm.GaussianHMM(2, random_state=0).fit(X[:1000])
    if saved:
        model.save(tmp_path / "model.json")
        model = load(tmp_path / "model.json")
    before = model.score(X)
    for row in X[1000:]:
        model = pickle.loads(pickle.dumps(model.partial_fit(row[None], continues=continues)))
    assert model.score(X) > before - 5


def test_a_batch_that_continues_counts_the_move_into_it():
    model = hmm.CategoricalHMM(2, random_state=0).fit([0] * 50 + [1] * 50)
    assert model.transmat_[1, 0] < 0.0002
    assert model.partial_fit([0], continues=True).transmat_[1, 0] > 0.005


def test_a_rare_regime_outside_the_sample_is_found_in_batches():
    X = with_a_rare_regime()
    model = hmm.GaussianHMM(3, random_state=0).fit_batches(np.split(X, 4))
    assert_allclose(model.means_.ravel(), [0, 5, 20], atol=0.3)
