"""Times one iteration of variational Bayes beside hmmlearn's, from the same prior and posterior.

python benches/variational.py [WORKLOAD ...]
"""

import copy
import logging
import math
import sys

import numpy as np
from hmmlearn import vhmm as peer
from workloads import ITERATIONS, NAMED, best_time, make

from baumwelch import vhmm

WORKLOADS = ("dna", "clicks", "words", "regimes", "sensors", "motion")
#: hmmlearn is timed on this share of the rows, and for this many iterations.
PEER_SHARE, PEER_ITERATIONS = 0.1, 2
#: The rows in each state that the starting posterior is worth.
ROWS = 1000.0


def distributions(shape, start):
    """hmmlearn's default prior, and a posterior about the parameters in `start`."""
    names = [name[:-1] for name in start if name not in ("means_", "covars_")]
    pairs = {name: (1 / start[name + "_"].shape[-1], ROWS * start[name + "_"]) for name in names}
    pairs = {name: (np.full_like(own, prior), own + prior) for name, (prior, own) in pairs.items()}
    if shape.family != "categorical":
        ones, covars = np.ones(shape.states), start["covars_"]
        unit = np.eye(shape.width) if shape.family == "full" else 1
        pairs["means"] = 0 * start["means_"], start["means_"]
        pairs["beta"] = ones, ROWS * ones
        pairs["dof"] = shape.width * ones, ROWS * ones
        pairs["scale"] = 1e-3 * unit * np.ones_like(covars), ROWS * covars
    roles = list(enumerate(("prior", "posterior")))
    return {f"{name}_{role}_": pair[at] for name, pair in pairs.items() for at, role in roles}


def fit(module, shape, tables, data, iterations, **options):
    options |= {"n_iter": iterations, "tol": -math.inf, "init_params": ""}
    if shape.family == "categorical":
        model = module.VariationalCategoricalHMM(shape.states, n_features=shape.width, **options)
    else:
        model = module.VariationalGaussianHMM(shape.states, shape.family, **options)
    vars(model).update(copy.deepcopy(tables))
    if module is peer:
        # Its set-up runs k-means even when nothing is to be initialised.
        model.n_features, model._init = shape.width, lambda *_: None
    else:
        # As in a model converted from hmmlearn's. The work is the same.
        model._learned["wishart_variances"] = True
    return model.fit(*data)


def race(name):
    shape = NAMED[name]
    rows, lengths, start = make(shape)
    tables, size = distributions(shape, start), int(PEER_SHARE * len(rows))
    ends = np.unique(np.minimum(np.cumsum(lengths), size))
    part = rows[:size], np.diff(ends, prepend=0)
    seconds = best_time(lambda: fit(vhmm, shape, tables, (rows, lengths), ITERATIONS))[0]
    ours, checked = (
        seconds / ITERATIONS / len(rows),
        fit(vhmm, shape, tables, part, PEER_ITERATIONS),
    )
    cells = [f"`{name}`", f"{ours * 1e9:,.1f}"]
    for mode in ("scaling", "log"):
        seconds, model = best_time(
            lambda mode=mode: fit(peer, shape, tables, part, PEER_ITERATIONS, implementation=mode)
        )
        # hmmlearn's bound leaves out a Gaussian's √(2π).
        left_out = (shape.family != "categorical") * part[0].size * math.log(math.tau) / 2
        bounds = np.array(model.monitor_.history) - left_out
        np.testing.assert_allclose(checked.monitor_.history, bounds, rtol=1e-9)
        np.testing.assert_allclose(checked.transmat_, model.transmat_, rtol=1e-6)
        theirs = seconds / PEER_ITERATIONS / size
        cells.append(f"{theirs * 1e9:,.0f} ({theirs / ours:,.0f}x)")
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print("| Workload | baumwelch | hmmlearn `scaling` | hmmlearn `log` |\n|---|---|---|---|")
    for workload in sys.argv[1:] or WORKLOADS:
        race(workload)
