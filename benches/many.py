"""Times `fit_each` and `score_table` against loops over hmmlearn, and checks their answers.

    python benches/many.py

hmmlearn's loops run on part of the work, and their times are scaled up to all of it.
"""

import logging

import numpy as np
from hmmlearn import hmm as peer
from sklearn.base import clone
from workloads import Shape, best_time, draw_parameters, estimator, make

import baumwelch
from baumwelch import hmm


def report(job, ours, theirs):
    print(f"{job}: {ours:.3f} s; a loop over hmmlearn {theirs:.1f} s; {theirs / ours:.0f} times")


def fits(count=1000, compared=100):
    data_sets = [make(Shape("diag", 3, 1, 1, 500), seed)[0] for seed in range(count)]
    template, some = hmm.GaussianHMM(3, random_state=0), data_sets[:compared]
    ours, models = best_time(lambda: baumwelch.fit_each(template, data_sets))
    theirs, rivals = best_time(lambda: [peer.GaussianHMM(3, random_state=0).fit(X) for X in some])
    loop, singles = best_time(lambda: [clone(template).fit(X) for X in some])
    gains = []
    for X, model, single, rival in zip(some, models, singles, rivals, strict=False):
        assert model.score(X) == single.score(X)
        gains.append(model.score(X) - rival.score(X))
    assert np.median(gains) > 0
    report(f"{count:,} default fits of 3 states to 500 rows", ours, theirs * count / compared)
    print(f"  a loop over fit {loop * count / compared:.3f} s")
    print(
        f"  log-likelihood over hmmlearn's: median {np.median(gains):+.1f}, least {min(gains):+.1f}"
    )


def scores(count=100, compared=2):
    shape = Shape("diag", 5, 3, 10_000, 300_000)
    rows, lengths, _ = make(shape)
    sequences = np.split(rows, np.cumsum(lengths)[:-1])
    parameters = [draw_parameters(shape, np.random.default_rng(seed)) for seed in range(count)]
    models = [estimator(hmm, shape, each) for each in parameters]
    rivals = [estimator(peer, shape, each) for each in parameters[:compared]]
    ours, table = best_time(lambda: baumwelch.score_table(models, sequences), 1)
    theirs, expected = best_time(lambda: [[it.score(X) for it in rivals] for X in sequences])
    assert np.allclose(table[:, :compared], expected, rtol=1e-10, atol=0)
    report(
        f"{count} models on {len(sequences):,} sequences of 30 rows",
        ours,
        theirs * count / compared,
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    fits()
    scores()
