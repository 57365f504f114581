"""The recursions of hmmlearn's compiled module, which programs call for filtering and the like."""

import numpy as np

from .._core import sequential_viterbi
from .._lattices import log_pair_sums
from .._logarithms import exponential, log_sum, logarithm
from .._types import Floats, States
from ._passes import Chain

__all__ = [
    "backward_log",
    "backward_scaling",
    "compute_log_xi_sum",
    "compute_scaling_xi_sum",
    "forward_log",
    "forward_scaling",
    "viterbi",
]


def forward_log(start: Floats, transitions: Floats, logs: Floats) -> tuple[float, Floats]:
    """Return the log-likelihood and log alpha."""
    forward = Chain(start, transitions).log_lattice(logs, backward=False)
    return float(log_sum(forward[-1])), forward


def backward_log(start: Floats, transitions: Floats, logs: Floats) -> Floats:
    """Return log beta."""
    return Chain(start, transitions).log_lattice(logs, backward=True)


def forward_scaling(
    start: Floats, transitions: Floats, likelihoods: Floats
) -> tuple[float, Floats, Floats]:
    """Return the log-likelihood, alpha with rows that sum to 1, and each step's factor."""
    log_likelihood, forward = forward_log(start, transitions, logarithm(likelihoods))
    if log_likelihood == -np.inf:
        raise ValueError("the sequence is impossible, or its likelihoods underflow")
    totals = log_sum(forward, axis=1)
    factors = exponential(-np.diff(totals, prepend=0))
    return log_likelihood, exponential(forward - totals[:, None]), factors


def backward_scaling(
    start: Floats, transitions: Floats, likelihoods: Floats, factors: Floats
) -> Floats:
    """Return beta, multiplied by the factors of its own step and all later ones."""
    later = np.cumsum(logarithm(factors)[::-1])[::-1, None]
    return exponential(backward_log(start, transitions, logarithm(likelihoods)) + later)


def compute_log_xi_sum(
    forward: Floats, transitions: Floats, backward: Floats, logs: Floats
) -> Floats:
    """Return the logarithms of the expected transitions, from lattices of logarithms."""
    sums = log_pair_sums(forward, logarithm(transitions), backward, logs)
    return sums - log_sum(forward[-1])


def compute_scaling_xi_sum(
    forward: Floats, transitions: Floats, backward: Floats, likelihoods: Floats
) -> Floats:
    """Return the expected transitions, from scaled lattices."""
    return exponential(
        log_pair_sums(*map(logarithm, (forward, transitions, backward, likelihoods)))
    )


def viterbi(start: Floats, transitions: Floats, logs: Floats) -> tuple[float, States]:
    """Return the log-probability of the likeliest path, and the path."""
    return sequential_viterbi(start, transitions, logs, [len(logs)])
