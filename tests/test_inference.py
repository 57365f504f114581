"""Every inference call, against the enumeration of all paths."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import baumwelch
from models import FAMILIES, Paths, draw, log_table, make

STEPS = 6


def with_gaps(X):
    """A whole row missing, and one cell of another."""
    X = X.astype(float)
    X[2], X[4, 0] = np.nan, np.nan
    return X


def assert_matches(model, X, paths, **evidence):
    assert model.score(X, **evidence) == pytest.approx(paths.log_likelihood, rel=1e-11)
    assert_allclose(model.predict_proba(X, **evidence), paths.posteriors, atol=1e-11)
    log_joint = sum(model.log_lattices(X, **evidence))
    assert_allclose(np.exp(log_joint - paths.log_likelihood), paths.posteriors, atol=1e-11)
    log_probability, path = model.decode(X, **evidence)
    assert_array_equal(path, paths.best)
    assert log_probability == pytest.approx(np.log(paths.weights.max()), rel=1e-11)
    log_marginals, states = model.decode(X, algorithm="map", **evidence)
    assert_array_equal(states, paths.posteriors.argmax(axis=1))
    assert log_marginals == pytest.approx(np.log(paths.posteriors.max(axis=1)).sum(), abs=1e-10)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_scores_posteriors_and_paths(family, gaps):
    model, (X, _) = make(family), draw(family, [STEPS])
    X = with_gaps(X) if gaps else X
    assert_matches(model, X, Paths(model, log_table(model, X)))


@pytest.mark.parametrize("family", ["categorical", "full"])
def test_known_states_and_state_priors(family):
    model, (X, _) = make(family), draw(family, [STEPS])
    priors = np.random.default_rng(0).random((STEPS, 3))
    priors[1] = np.nan
    logs = log_table(model, X) + np.log(np.nan_to_num(priors, nan=1))
    logs[0, [0, 1]] = logs[3, [1, 2]] = -np.inf
    paths = Paths(model, logs)
    masked = np.ma.masked_equal([2, 9, 9, 0, 9, 9], 9)
    for states in ([2, -1, -1, 0, -1, -1], [2, None, np.nan, 0, None, -1], masked):
        assert_matches(model, X, paths, known_states=states, state_priors=priors)


def test_scores_of_sequences_and_their_weights():
    model, lengths, weights = make("diag"), [4, 1, 5], [0.5, 3, 0]
    X, _ = draw("diag", lengths)
    parts = np.split(X, np.cumsum(lengths)[:-1])
    expected = [Paths(model, log_table(model, part)).log_likelihood for part in parts]
    assert_allclose(model.score_sequences(X, lengths), expected)
    assert model.score(parts, sequence_weights=weights) == pytest.approx(np.dot(weights, expected))


@pytest.mark.parametrize("family", FAMILIES)
def test_filters_do_not_look_ahead(family):
    model, X = make(family), with_gaps(draw(family, [STEPS])[0])
    logs = log_table(model, X)
    expected = [Paths(model, logs[: step + 1]).posteriors[-1] for step in range(STEPS)]
    assert_allclose(model.filter(X), expected, atol=1e-11)
    live = model.live_filter()
    assert_allclose([live.update(row) for row in X], expected, atol=1e-11)
    assert live.log_likelihood == pytest.approx(model.score(X))
    resumed = pickle.loads(pickle.dumps(model.live_filter(X[:2])))
    assert_allclose([resumed.update(list(row)) for row in X[2:]], expected[2:], atol=1e-11)
    resumed.reset()
    assert_allclose(resumed.probabilities, model.startprob_)


def test_threads_may_share_a_live_filter():
    model = make("categorical")
    live = model.live_filter()

    def step(_):
        live.update(1)
        live.forecast(2000)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(step, range(400)))
    assert live.log_likelihood == pytest.approx(model.score([1] * 400))


def test_a_live_filter_survives_a_bad_observation():
    live = make("categorical").live_filter()
    before = live.update(1)
    with pytest.raises(ValueError, match="position 1"):
        live.update(17)
    assert_array_equal(live.probabilities, before)
    assert_allclose(live.update(None), before @ make("categorical").transmat_)


def test_forecasts():
    model, (X, _) = make("diag"), draw("diag", [3])
    ahead = Paths(model, np.vstack([log_table(model, X), np.zeros((3, 3))])).posteriors[3:]
    states, means, variances = model.forecast(X, steps=3)
    assert_allclose(states, ahead)
    assert_allclose(means, ahead @ model.means_)
    squares = model.means_**2 + np.diagonal(model.covars_, axis1=1, axis2=2)
    assert_allclose(variances, ahead @ squares - means**2)


def test_a_forecast_of_symbols_gives_their_probabilities():
    model = make("categorical")
    following = [np.exp(model.score([0, 2, symbol]) - model.score([0, 2])) for symbol in range(4)]
    assert_allclose(model.forecast([0, 2]).means, [following])


def test_sampled_paths_follow_the_posterior():
    model, X = make("categorical", states=2), [[0], [3], [1], [1]]
    drawn = model.sample_paths(X, n_paths=40_000, random_state=0)
    shares = np.bincount(drawn @ [8, 4, 2, 1], minlength=16) / len(drawn)
    assert_allclose(shares, Paths(model, log_table(model, X)).shares, atol=0.008)


@pytest.mark.parametrize("family", FAMILIES)
def test_samples_come_from_the_model(family):
    model = make(family)
    X, states = model.sample(30_000, random_state=0, currstate=2)
    assert states[0] == 2
    assert_allclose(np.bincount(states) / len(X), model.get_stationary_distribution(), atol=0.03)
    expected = model.live_filter().forecast(200).means[-1]
    observed = np.bincount(X[:, 0]) / len(X) if family == "categorical" else X.mean(axis=0)
    assert_allclose(observed, expected, rtol=0.05, atol=0.03 if X.dtype.kind == "i" else 0.3)


def test_an_impossible_sequence():
    model = make("categorical")
    model.emissionprob_ = np.tile([0.5, 0.5, 0, 0], (3, 1))
    X = [[0, 1], [1, 0, 3, 0]]
    assert model.score(X) == -np.inf
    for call in (model.predict, model.predict_proba, model.filter, model.fit):
        with pytest.raises(ValueError, match=r"sequence 1 .* position 2"):
            call(X)


def test_forward_and_backward():
    problem = [0, 1, 0], [[0.6, 0.4], [0.5, 0.5]], [[0.7, 0.3], [0.4, 0.6]], [0.8, 0.2]
    log_alpha, log_likelihood = baumwelch.forward(*problem)
    log_beta = baumwelch.backward(*problem)
    assert log_likelihood == pytest.approx(np.log(0.152544), abs=1e-12)
    assert_allclose(log_beta, np.log([[0.2364, 0.252], [0.58, 0.55], [1, 1]]), atol=1e-12)
    assert_allclose(np.exp(log_alpha + log_beta).sum(axis=1), 0.152544, rtol=1e-12)


def test_viterbi():
    b = [[0.1, 0.4, 0.5], [0.6, 0.3, 0.1]]
    path, log_probability = baumwelch.viterbi([0, 1, 2], [[0.7, 0.3], [0.4, 0.6]], b, [0.6, 0.4])
    assert path.tolist() == [1, 0, 0]
    assert log_probability == pytest.approx(np.log(0.01344), abs=1e-12)
    even = np.full((2, 2), 0.5)
    assert baumwelch.viterbi([0, 1, 1], even, even, even[0])[0].tolist() == [0, 0, 0]


def test_baum_welch():
    obs = [0, 0, 0, 1, 1, 1] * 10
    model = baumwelch.baum_welch(obs, 2, 2, 25, 3)
    history = model.loglik_history
    assert len(history) == 26
    assert np.diff(history).min() > -1e-9
    assert history[-1] == pytest.approx(
        baumwelch.forward(obs, model.a, model.b, model.pi)[1], abs=1e-9
    )
    assert_array_equal(baumwelch.baum_welch(obs, 2, 2, 25, 3).a, model.a)
    assert baumwelch.baum_welch(obs, 2, 2, 25, 4).loglik_history[0] != history[0]
    assert baumwelch.baum_welch([1] * 20, 2, 2, 20, 0).loglik_history[-1] == pytest.approx(
        0, abs=1e-6
    )
