"""Times whole programs that import hmmlearn, as they are and under `baumwelch.as_hmmlearn`.

    python benches/programs.py [--repeats N] [PROGRAM ...]

A time is that of the process, from its start to its exit, with the imports and k-means included.
Both runs must print the same numbers.
"""

import argparse
import json
import subprocess
import sys
import time

import numpy as np

#: On 200,000 rows, the fits of hmmlearn's two implementations differ from each other by 3e-7.
TOLERANCE = 1e-5


def regimes(rows, columns, states, seed=0):
    """Overlapping levels that each last 25 rows or a multiple of that."""
    rng = np.random.default_rng(seed)
    levels = rng.normal(0, 1.5, (states, columns))
    return rng.normal(levels[np.repeat(rng.integers(0, states, rows // 25), 25)])


def one_small_fit():
    """A default fit of 3 Gaussians to 1,000 rows."""
    from hmmlearn import hmm

    X = regimes(1000, 1, 3)
    model = hmm.GaussianHMM(3, random_state=0).fit(X)
    return [model.score(X), model.predict(X).mean()]


def one_large_fit():
    """A default fit of 5 full Gaussians to 200,000 rows of 4 columns, then its posteriors."""
    from hmmlearn import hmm

    X = regimes(200_000, 4, 5)
    model = hmm.GaussianHMM(5, "full", random_state=0).fit(X)
    return [*model.monitor_.history, *model.predict_proba(X).mean(axis=0)]


def restarts():
    """BIC for 2 to 5 Gaussians, from 5 seeds each, on 5,000 rows, with up to 100 iterations."""
    from hmmlearn import hmm

    X = regimes(5000, 2, 4)
    return [
        hmm.GaussianHMM(states, n_iter=100, random_state=seed).fit(X).bic(X)
        for states in range(2, 6)
        for seed in range(5)
    ]


def classifier():
    """A mixture model for each of 10 classes, which then each score 500 sequences one by one."""
    from hmmlearn import hmm

    classes = [regimes(5000, 13, 8, seed) for seed in range(10)]
    models = [hmm.GMMHMM(4, 2, random_state=0).fit(X, [50] * 100) for X in classes]
    sequences = [rows for X in classes for rows in np.split(X, 100)[::2]]
    return [max(model.score(rows) for model in models) for rows in sequences]


def symbols():
    """100 iterations of 4 states on 200,000 symbols, then the likeliest path."""
    from hmmlearn import hmm

    X = np.digitize(regimes(200_000, 1, 4), [-1, 0, 1])
    model = hmm.CategoricalHMM(4, n_iter=100, random_state=0).fit(X)
    return [*model.monitor_.history, model.decode(X)[0]]


def variational():
    """A default variational fit of 6 full Gaussians to 20,000 rows of 3 columns."""
    from hmmlearn import vhmm

    X = regimes(20_000, 3, 4)
    model = vhmm.VariationalGaussianHMM(6, random_state=0).fit(X)
    return [*model.monitor_.history, model.score(X)]


PROGRAMS = {
    program.__name__: program
    for program in (one_small_fit, one_large_fit, restarts, classifier, symbols, variational)
}


def timed(runner, name, repeats):
    """The least time of a program in a new process, and its answer."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        answer = subprocess.check_output([sys.executable, *runner, __file__, "--run", name])
        times.append(time.perf_counter() - began)
    return min(times), json.loads(answer)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--run", choices=PROGRAMS, help="run one program, and print its answer")
    options = parser.parse_args()
    if options.run:
        print(json.dumps(PROGRAMS[options.run]()))
        return
    print("| Program | hmmlearn, s | Replaced, s | Times as fast |\n|---|---|---|---|")
    for name in options.programs:
        before, wanted = timed([], name, options.repeats)
        after, answer = timed(["-m", "baumwelch.as_hmmlearn"], name, options.repeats)
        np.testing.assert_allclose(answer, wanted, rtol=TOLERANCE)
        title = PROGRAMS[name].__doc__.removesuffix(".")
        print(f"| {title} | {before:.2f} | {after:.2f} | {before / after:.1f} |", flush=True)


if __name__ == "__main__":
    main()
