"""Looks for cliffs: random shapes beside hmmlearn's `scaling` mode, with the answers checked.

python benches/shapes.py [--count 40] [--seed 0] [--short]
"""

import argparse
import logging

import numpy as np
from hmmlearn import hmm as peer
from workloads import AGREE, Shape, best_time, estimator, make

from baumwelch import hmm as ours


def random_shape(rng, effort):
    def spread(low, high):
        return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))

    family = rng.choice(
        ["categorical", "categorical", "diag", "diag", "full", "poisson", "mixture"]
    )
    states = spread(2, 300 if family in ("categorical", "diag") else 30)
    width = spread(2, 500) if family == "categorical" else spread(1, 50)
    # Roughly hmmlearn's nanoseconds a row, which bound the rows so that a run stays short.
    per_column = {"categorical": 0, "diag": 10, "full": 40, "poisson": 60, "mixture": 100}[family]
    cost = 150 + 4 * states**2 + per_column * states * width
    rows = spread(5_000, max(5_000, min(3_000_000, effort * 1e9 / cost)))
    most = effort * (5e3 / states if family in ("poisson", "mixture") else 2e4)
    sequences = rng.choice([1, 1, 3, rows // 200, min(rows // 4, 1 + int(most))])
    stay, contrast = [(0.9, 1.0), (0.5, 1.0), (0.99, 0.5), (0.999, 0.1)][rng.integers(4)]
    return Shape(
        str(family),
        states,
        width,
        int(sequences),
        rows,
        stay,
        contrast,
        1 + 2 * (family == "mixture"),
    )


def short_shape(rng):
    """One sequence of 1,000 to 20,000 rows, with 2 to 8 states."""
    family, most = [("categorical", 30), ("diag", 1), ("diag", 5), ("poisson", 3)][rng.integers(4)]
    width = int(rng.integers(2 if family == "categorical" else 1, most + 1))
    rows, stay = int(1000 * 20 ** rng.random()), float(rng.choice([0.9, 0.98, 0.995]))
    return Shape(family, int(rng.integers(2, 9)), width, 1, rows, stay)


def speed_ups(shape, seed, iterations):
    rows, lengths, start = make(shape, seed)

    def both(call):
        mine = best_time(lambda: call(estimator(ours, shape, start, iterations)), 0.05)
        other = best_time(
            lambda: call(estimator(peer, shape, start, iterations, implementation="scaling")), 0.02
        )
        return other[0] / mine[0], mine[1], other[1]

    ratio, got, want = both(lambda model: model.fit(rows, lengths))
    # hmmlearn's mixture update is not the exact M-step, so only the first entry must agree.
    entries = 1 if shape.family == "mixture" else 2
    assert np.allclose(
        list(got.monitor_.history)[:entries], list(want.monitor_.history)[:entries], rtol=1e-6
    ), shape
    ratios = [ratio]
    for name, agree in AGREE.items():
        ratio, got, want = both(lambda model, name=name: getattr(model, name)(rows, lengths))
        assert agree(got, want), (name, shape)
        ratios.append(ratio)
    return ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--effort", type=float, default=0.2, help="hmmlearn's seconds for an iteration"
    )
    parser.add_argument("--short", action="store_true", help="ten iterations on a short sequence")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    rng, table = np.random.default_rng(options.seed), []

    def show(ratios, label):
        print(*(f"{ratio:8.1f}" for ratio in ratios), label, flush=True)

    print(*(f"{name[:8]:>8}" for name in ["fit", *AGREE]))
    for seed in range(options.count):
        shape = short_shape(rng) if options.short else random_shape(rng, options.effort)
        table.append(speed_ups(shape, seed, 10 if options.short else 3))
        show(table[-1], shape)
    show(np.min(table, axis=0), "least")
    show(np.exp(np.log(table).mean(axis=0)), "geometric mean")


if __name__ == "__main__":
    main()
