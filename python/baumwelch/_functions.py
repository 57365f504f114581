"""The textbook algorithms for discrete models, as plain functions.

``obs`` is one sequence of symbols from 0. ``a[i, j]`` is the probability of moving from state
``i`` to ``j``, ``b[i, k]`` that of state ``i`` emitting symbol ``k``, and ``pi[i]`` that of
starting in state ``i``.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _parameters
from ._parameters import count
from ._reader import Reader
from ._sequences import gather
from ._types import Floats, States
from .emissions import Categorical


class DiscreteModel(NamedTuple):
    """A model that `baum_welch` trained.

    Attributes
    ----------
    a, b, pi : array
        The transition, emission and start probabilities.
    loglik_history : array, shape (max_iter + 1,)
        The log-likelihood of the random start, and after each iteration.
    """

    a: Floats
    b: Floats
    pi: Floats
    loglik_history: Floats


def forward(obs: ArrayLike, a: ArrayLike, b: ArrayLike, pi: ArrayLike) -> tuple[Floats, float]:
    """Return log alpha, of shape (steps, states), and the log-likelihood."""
    model, data = _problem(obs, a, b, pi)
    return model.log_lattice(data, backward=False), model.score(data)


def backward(obs: ArrayLike, a: ArrayLike, b: ArrayLike, pi: ArrayLike) -> Floats:
    """Return log beta, of shape (steps, states). Its last row is 0."""
    model, data = _problem(obs, a, b, pi)
    return model.log_lattice(data, backward=True)


def viterbi(obs: ArrayLike, a: ArrayLike, b: ArrayLike, pi: ArrayLike) -> tuple[States, float]:
    """Return the likeliest path and its log-probability with ``obs``. Ties go to lower states."""
    model, data = _problem(obs, a, b, pi)
    log_probability, path = model.viterbi(data)
    return path, log_probability


def baum_welch(
    obs: ArrayLike, n_states: int, n_symbols: int, max_iter: int = 100, seed: int = 0
) -> DiscreteModel:
    """Run exactly ``max_iter`` iterations of Baum-Welch from one seeded random start.

    For a search among starts, and to run until convergence, use `baumwelch.hmm.CategoricalHMM`.
    """
    states, symbols = count("n_states", n_states), count("n_symbols", n_symbols)
    emission = Categorical()
    blank = _core.Model(
        {"blank": (states, False), "emissions": [emission._fields(states, symbols)]}
    )
    data = _data(obs, emission)
    iterations, drawn = count("max_iter", max_iter, least=0), _parameters.seed(seed)
    start = _core.Training("ste", "ste", 0, None, drawn).random_start(blank, data)
    fit = _core.Training("", "ste", iterations, -np.inf, drawn, score_last=True).fit(start, data)
    fields = fit.model.fields()
    b = fields["emissions"][0]["probabilities"]
    return DiscreteModel(fields["transitions"], b, fields["start"], np.array(fit.history))


def _problem(
    obs: ArrayLike, a: ArrayLike, b: ArrayLike, pi: ArrayLike
) -> tuple[_core.Model, _core.Data]:
    states = np.size(pi)
    emission = Categorical(emissionprob=_parameters.state_rows("b", b, states))
    start, moves = _parameters.table("pi", pi, (states,)), _parameters.table("a", a, (states,) * 2)
    fields = {"start": start, "transitions": moves, "emissions": [emission._fields(states)]}
    return _core.Model(fields), _data(obs, emission)


def _data(obs: ArrayLike, emission: Categorical) -> _core.Data:
    reader = Reader(None, [emission])
    return reader.data(gather(obs, None, {}, reader), threads=0)
