"""The table and chart of docs/performance.md: one EM iteration beside every peer that is installed.

pip install . hmmlearn matplotlib dynamax pomegranate
python benches/peers.py [--chart docs/images/speed.svg] [WORKLOAD ...]

Each peer must first give our log-likelihood under the starting model.
"""

import argparse
import importlib.util
import logging
import os
from functools import partial

import numpy as np
from hmmlearn import hmm as hmmlearn
from workloads import AGREE, ITERATIONS, NAMED, best_time, estimator, make

from baumwelch import hmm as ours

#: Slow peers get this share of the rows; their time is linear in them.
PEER_SHARE = 0.1


def head(rows, lengths, share):
    """Whole sequences, or the start of the only one, that make up about `share` of the rows."""
    if len(rows) < 10_000:
        return rows, lengths
    lengths = (
        lengths[: int(len(lengths) * share)] if len(lengths) > 1 else (lengths * share).astype(int)
    )
    return rows[: lengths.sum()], lengths


def equal_lengths(rows, lengths):
    """Sequences x steps x columns, which is what the tensor libraries are fastest on."""
    steps = len(rows) // len(lengths)
    return rows[: steps * len(lengths)].reshape(len(lengths), steps, -1)


def check(shape, start, rows, lengths, theirs, tolerance=1e-9):
    want = estimator(ours, shape, start).score(rows.reshape(-1, rows.shape[-1]), lengths)
    assert np.isclose(theirs, want, rtol=tolerance), (theirs, want)


def time_ours(shape, start, rows, lengths):
    seconds, _ = best_time(lambda: estimator(ours, shape, start).fit(rows, lengths), 0.5)
    return seconds / ITERATIONS / len(rows)


def time_hmmlearn(shape, start, rows, lengths, implementation):
    def fit(iterations):
        return estimator(hmmlearn, shape, start, iterations, implementation=implementation).fit(
            rows, lengths
        )

    # The difference of two fits leaves out what hmmlearn spends before its first iteration.
    (short, model), (long, _) = best_time(lambda: fit(1), 0.1), best_time(lambda: fit(3), 0.1)
    check(shape, start, rows, lengths, model.monitor_.history[0])
    return (long - short) / 2 / len(rows)


def time_dynamax(shape, start, rows, lengths):
    import jax
    from dynamax import hidden_markov_model as models

    jax.config.update("jax_enable_x64", True)
    given = {name: jax.numpy.asarray(value) for name, value in start.items()}
    states, width = shape.states, shape.width
    if shape.family == "categorical":
        model, emission = (
            models.CategoricalHMM(states, 1, width),
            {"emission_probs": given["emissionprob_"][:, None]},
        )
    elif shape.family == "poisson":
        model, emission = models.PoissonHMM(states, width), {"emission_rates": given["lambdas_"]}
    elif shape.family == "full":
        model = models.GaussianHMM(states, width)
        emission = {"emission_means": given["means_"], "emission_covariances": given["covars_"]}
    else:
        emission = {
            "emission_means": given["means_"],
            "emission_scale_diags": given["covars_"] ** 0.5,
        }
        model = models.DiagonalGaussianHMM(states, width)
        if shape.family == "mixture":
            model = models.DiagonalGaussianMixtureHMM(states, shape.components, width)
            emission["emission_weights"] = given["weights_"]
    parameters, properties = model.initialize(
        initial_probs=given["startprob_"], transition_matrix=given["transmat_"], **emission
    )
    batch = equal_lengths(rows, lengths)
    data = jax.numpy.asarray(batch, dtype=None if shape.family == "categorical" else float)
    state = model.initialize_m_step_state(parameters, properties)

    @jax.jit
    def iteration(parameters, data):
        statistics, scores = jax.vmap(lambda sequence: model.e_step(parameters, sequence))(data)
        return model.m_step(parameters, properties, statistics, state)[0], scores.sum()

    check(shape, start, batch, [batch.shape[1]] * len(batch), iteration(parameters, data)[1])
    return (
        best_time(lambda: jax.block_until_ready(iteration(parameters, data)))[0]
        / batch[..., 0].size
    )


def time_pomegranate(shape, start, rows, lengths):
    import torch
    from pomegranate import distributions
    from pomegranate.gmm import GeneralMixtureModel
    from pomegranate.hmm import DenseHMM

    given = {name: torch.tensor(value, dtype=torch.float32) for name, value in start.items()}

    def emission(state):
        if shape.family == "categorical":
            return distributions.Categorical(given["emissionprob_"][state][None].clone())
        if shape.family == "poisson":
            return distributions.Poisson(given["lambdas_"][state].clone())
        means, covariances = given["means_"][state].clone(), given["covars_"][state].clone()
        if shape.family != "mixture":
            return distributions.Normal(means, covariances, covariance_type=shape.family)
        parts = [
            distributions.Normal(*part, covariance_type="diag")
            for part in zip(means, covariances, strict=True)
        ]
        return GeneralMixtureModel(parts, priors=given["weights_"][state].clone())

    def model():
        return DenseHMM(
            [emission(state) for state in range(shape.states)],
            edges=given["transmat_"].clone(),
            starts=given["startprob_"].clone(),
            max_iter=1,
        )

    # It steps through time in Python, so a long sequence is cut short.
    batch = equal_lengths(rows, lengths)[:, :2_000]
    data = torch.tensor(
        batch, dtype=torch.int64 if shape.family == "categorical" else torch.float32
    )
    # Its default end probability is 1 / states, and it computes in single precision.
    score = model().log_probability(data).double().sum() + len(batch) * np.log(shape.states)
    check(shape, start, batch, [batch.shape[1]] * len(batch), float(score), 1e-4)
    fresh = model()
    return best_time(lambda: fresh.summarize(data))[0] / batch[..., 0].size


PEERS = {
    "hmmlearn scaling": lambda *workload: time_hmmlearn(*workload, "scaling"),
    "hmmlearn log": lambda *workload: time_hmmlearn(*workload, "log"),
    "dynamax": time_dynamax,
    "pomegranate": time_pomegranate,
}


def inference(name):
    """A row of how many times as fast as hmmlearn's `scaling` mode each call is."""
    rows, lengths, start = make(NAMED[name])
    mine = estimator(ours, NAMED[name], start)
    other = estimator(hmmlearn, NAMED[name], start, implementation="scaling")
    ratios = []
    for call, agree in AGREE.items():
        (fast, got), (slow, want) = (
            best_time(partial(getattr(model, call), rows, lengths)) for model in (mine, other)
        )
        assert agree(got, want), (name, call)
        ratios.append(f"{slow / fast:.0f}x")
    return f"| `{name}` | {' | '.join(ratios)} |"


def draw(table, path):
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for peer, marker in zip(next(iter(table.values())), "osD^", strict=False):
        axes.plot([row[peer] for row in table.values()], list(table), marker, label=peer)
    axes.set(
        xscale="log", xlim=(1, None), xlabel="Times as long as baumwelch, for one EM iteration"
    )
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(NAMED))
    parser.add_argument("--chart")
    parser.add_argument(
        "--peak", type=float, default=64.0, help="a core's multiply-adds a nanosecond"
    )
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    peers = {
        name: time for name, time in PEERS.items() if importlib.util.find_spec(name.split()[0])
    }
    print("| Workload | baumwelch | Share of peak |", " | ".join(peers), "|")
    table = {}
    for name in options.workloads:
        shape = NAMED[name]
        rows, lengths, start = make(shape)
        mine = time_ours(shape, start, rows, lengths)
        times = {
            peer: time(shape, start, *head(rows, lengths, PEER_SHARE))
            for peer, time in peers.items()
        }
        table[name] = {peer: seconds / mine for peer, seconds in times.items()}
        share = shape.multiply_adds / (mine * 1e9 * options.peak * os.cpu_count())
        cells = [f"{times[peer] * 1e9:,.0f} ({ratio:,.0f}x)" for peer, ratio in table[name].items()]
        print(f"| `{name}` | {mine * 1e9:,.1f} | {share:.0%} |", " | ".join(cells), "|", flush=True)
    print("\n| Workload |", " | ".join(AGREE), "|")
    print(*map(inference, options.workloads), sep="\n")
    if options.chart:
        draw(table, options.chart)


if __name__ == "__main__":
    main()
