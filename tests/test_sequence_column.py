"""A column of the table that tells sequences apart, in place of lengths."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from baumwelch import hmm, select_states
from baumwelch.emissions import Gaussian

LENGTHS = [40, 25, 35]


@pytest.fixture(scope="module")
def tables():
    """Three sequences end to end, and the same rows interleaved, each under its former number."""
    rng = np.random.default_rng(0)
    x = rng.normal(3 * (np.arange(100) // 7 % 2), 1)
    together = pd.DataFrame({"id": np.repeat(["m", "z", "a"], LENGTHS), "x": x})
    steps = together.groupby("id").cumcount().to_numpy()
    return together, together.iloc[np.argsort(steps, kind="stable")]


@pytest.mark.parametrize("convert", [lambda it: it, lambda it: pl.DataFrame(it.to_dict("list"))])
@pytest.mark.parametrize("model", [hmm.GaussianHMM(2), hmm.MixedHMM(2, [Gaussian("x")])])
def test_results_are_those_of_lengths_in_the_order_of_the_rows(tables, model, convert):
    together, mixed = tables
    X, rows, table = together[["x"]], mixed.index, convert(mixed)
    expected = model.set_params(random_state=0).fit(X, LENGTHS).transmat_
    assert_array_equal(model.fit(table, sequence="id").transmat_, expected)
    assert list(model.feature_names_in_) == ["x"]
    assert_array_equal(
        model.score_sequences(table, sequence="id"), model.score_sequences(X, LENGTHS)
    )
    for method in (model.predict, model.predict_proba, model.filter):
        assert_array_equal(method(table, sequence="id"), method(X, LENGTHS)[rows])
    assert_array_equal(
        model.log_lattices(table, sequence="id")[1], model.log_lattices(X, LENGTHS)[1][rows]
    )
    paths = model.sample_paths(X, LENGTHS, n_paths=2, random_state=1)
    assert_array_equal(
        model.sample_paths(table, sequence="id", n_paths=2, random_state=1), paths[:, rows]
    )
    assert_allclose(model.forecast(table, sequence="id").states, model.forecast(X, LENGTHS).states)


def test_other_evidence_follows_the_rows_and_the_order_of_appearance(tables):
    together, mixed = tables
    model = hmm.GaussianHMM(2, random_state=0).fit(together, sequence="id")
    known = np.where(np.arange(100) % 9 == 0, 1, -1)
    weights = {"sequence_weights": [1, 2, 3]}
    expected = model.score(together[["x"]], LENGTHS, known_states=known, **weights)
    assert model.score(mixed, sequence="id", known_states=known[mixed.index], **weights) == expected
    chosen = select_states(hmm.GaussianHMM(random_state=0), mixed, candidates=[1, 2], sequence="id")
    assert chosen.best.n_components == 2


def test_a_sequence_column_that_cannot_serve_is_refused(tables):
    table, model = tables[0], hmm.GaussianHMM(2)
    with pytest.raises(ValueError, match="'animal' must name one column"):
        model.fit(table, sequence="animal")
    with pytest.raises(ValueError, match="not the labels themselves"):
        model.fit(table, sequence=table.id)
    with pytest.raises(ValueError, match="in place of lengths"):
        model.fit(table, LENGTHS, sequence="id")
    with pytest.raises(ValueError, match="named columns, not an array"):
        model.fit(np.zeros((5, 2)), sequence="id")
    with pytest.raises(ValueError, match="row 3 has no value in the sequence column"):
        model.fit(table.assign(id=table.id.mask(table.index == 3)), sequence="id")
