"""Tables, series and tensors of any library are read alike, and columns are found by name."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import baumwelch
from baumwelch import hmm
from baumwelch.base import BaseHMM
from baumwelch.emissions import Categorical, Gaussian
from models import assert_same_parameters, blank, draw, make

X, STATES = draw("diag", [40, 40, 20])
LENGTHS, CUTS = [40, 40, 20], [40, 80]
FRAME = pd.DataFrame(X, columns=["x", "y"])
SWAPPED = FRAME[["y", "x"]]
LIBRARIES = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "records": lambda frame: frame.to_records(index=False),
}
SERIES = [pd.Series, pl.Series, pa.array, lambda values: pa.chunked_array([values])]


class Tensor:
    """Like a tensor of torch, it has the array protocol and is no array."""

    def __init__(self, values):
        self._values = np.asarray(values)

    def __array__(self, dtype=None, copy=None):
        return self._values

    def __len__(self):
        return len(self._values)


@pytest.fixture(params=LIBRARIES)
def convert(request):
    return LIBRARIES[request.param]


def test_names_are_kept_and_matched(convert):
    model = blank("diag").fit(convert(FRAME))
    assert_same_parameters(model, blank("diag").fit(X), 0)
    assert model.feature_names_in_.tolist() == ["x", "y"]
    shouted = SWAPPED.set_axis([" Y", "X "], axis=1)
    for frame in (SWAPPED, shouted, SWAPPED.assign(note="text", when=pd.Timestamp(0))):
        assert model.score(convert(frame)) == model.score(X)
    assert not hasattr(model.fit(X), "feature_names_in_")
    assert model.score(convert(SWAPPED)) == model.score(X[:, ::-1])


@pytest.mark.parametrize("names", [["a", "b"], ["x", "z"], ["Y", " y"], ["x", "y y"]])
def test_other_names_are_refused(convert, names):
    model, renamed = blank("diag").fit(FRAME), convert(FRAME.set_axis(names, axis=1))
    for call in (model.score, model.partial_fit, lambda table: model.predict([FRAME, table])):
        with pytest.raises(ValueError, match="needs one column named"):
            call(renamed)


def test_exact_names_come_first_and_no_column_is_read_twice():
    frame = FRAME.set_axis(["v", "V"], axis=1)
    model = blank("diag").fit(frame)
    assert model.score(frame[["V", "v"]]) == model.score(X)
    with pytest.raises(ValueError, match="named 'V'"):
        model.score(frame.set_axis(["v", "w"], axis=1))


def test_repeated_names_are_read_only_in_the_same_order():
    frame = FRAME.set_axis(["close", "close"], axis=1)
    model = blank("diag").fit(frame)
    assert model.score(frame) == model.score(X)
    with pytest.raises(ValueError, match="named 'close'"):
        model.score(frame.assign(other=1))


@pytest.mark.parametrize(
    "labels", [[0, 1], [1, 0], [2020, 2021], pd.MultiIndex.from_tuples([("p", 1), ("p", 2)])]
)
def test_labels_need_not_be_text(tmp_path, labels):
    frame = FRAME.set_axis(labels, axis=1)
    blank("diag").fit(frame).save(tmp_path / "model.json")
    model = baumwelch.load(tmp_path / "model.json")
    assert model.score(frame.iloc[:, ::-1]) == model.score(X)
    assert_allclose(model.live_filter().update(frame.iloc[0, ::-1]), model.filter(X)[0])
    with pytest.raises(ValueError, match="needs one column named"):
        model.score(FRAME.set_axis([5, 6], axis=1))


def test_the_default_labels_of_pandas_are_no_names():
    for seen, other in [(FRAME, pd.DataFrame(X)), (pd.DataFrame(X), FRAME)]:
        model = blank("diag").fit(seen)
        assert model.score(other) == model.score(X)


def test_an_index_that_arrow_stored_is_not_modelled():
    table = pa.Table.from_pandas(FRAME.set_axis(np.random.default_rng(0).permutation(len(X))))
    assert table.num_columns == 3
    assert_same_parameters(blank("diag").fit(table), blank("diag").fit(X), 0)


def test_each_table_of_a_list_or_a_batch_is_matched(convert):
    parts = [convert(FRAME[:40]), convert(SWAPPED[40:80]), pl.from_pandas(SWAPPED[80:])]
    expected = blank("diag", n_iter=5).fit(FRAME, LENGTHS)
    assert_same_parameters(blank("diag", n_iter=5).fit(parts), expected, 0)
    assert_same_parameters(blank("diag", n_iter=5).fit_batches(parts), expected, 1e-9)
    assert expected.score([X[:40], *parts[1:]]) == expected.score(X, LENGTHS)
    with pytest.raises(ValueError, match="sequence 1: X needs one column named 'y'"):
        blank("diag").fit([parts[0], convert(FRAME.rename(columns={"y": "z"}))])


def test_rows_with_names_are_matched():
    model = blank("diag").fit(FRAME)
    series = [row for _, row in SWAPPED.iterrows()]
    for rows in (SWAPPED.to_dict("records"), series, list(SWAPPED.itertuples())):
        assert model.score(rows) == model.score(X)
        assert_allclose(model.live_filter().update(rows[0]), model.filter(X)[0])


@pytest.mark.parametrize("columns", [(0, 1), (2, 0)])
def test_a_model_of_positions_follows_the_names_that_it_was_fitted_to(tmp_path, columns):
    frame = FRAME.assign(z=X.sum(axis=1))
    model = hmm.MixedHMM(2, [Gaussian(column) for column in columns], random_state=0).fit(frame)
    model.save(tmp_path / "model.json")
    for each in (model, baumwelch.load(tmp_path / "model.json")):
        assert each.score(frame[["y", "z", "x"]]) == model.score(frame.to_numpy())
    assert model.score([frame[:9], frame[9:][["z", "y", "x"]]]) == model.score(frame, [9, 91])
    assert_same_parameters(
        model.fit_batches([frame]), baumwelch.load(tmp_path / "model.json"), 1e-9
    )


def test_emissions_of_your_own_get_the_columns_in_one_order(convert):
    class First(BaseHMM):
        def _compute_log_likelihood(self, X):
            return -np.square(X[:, :1] - [0, 3])

    model = First(2, random_state=0).fit(convert(FRAME))
    assert model.n_features_in_ == 2
    assert model.score(convert(SWAPPED)) == model.score(X)
    assert model.set_params(init_params="").fit(SWAPPED).score(FRAME) == model.score(X)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_text_whole_numbers_and_booleans_with_gaps(convert, dtype):
    cells = {
        "word": ["b", None, "a", "c"],
        "code": [None, 2, 0, 1],
        "flag": [True, False, None, True],
    }
    frame = pd.DataFrame({name: values * 5 for name, values in cells.items()}, dtype=object)
    emissions = [Categorical(name) for name in cells]
    model = hmm.MixedHMM(2, emissions, random_state=0).fit(convert(frame.astype({"word": dtype})))
    assert model.emissions_[0].symbols == list("abc")
    expected = hmm.MixedHMM(2, emissions, random_state=0).fit(frame.to_numpy())
    assert model.score(frame) == expected.score(frame)


def test_nulls_among_encoded_text_are_missing():
    model, words = make("categorical", symbols=list("ACGT")), ["T", None, "C"]
    encoded = pa.array(words).dictionary_encode()
    for form in (encoded, pa.table({"s": encoded}), pl.Series(words, dtype=pl.Enum(["T", "C"]))):
        assert model.score(form) == model.score(words)


@pytest.mark.parametrize("series", SERIES)
def test_series_serve_for_every_argument(series):
    x, labels = X[:, 0].tolist(), [None, *STATES[1:].tolist()]
    expected = blank("diag").fit(x, LENGTHS, known_states=labels, sequence_weights=[1, 2, 3])
    evidence = {"known_states": series(labels), "sequence_weights": series([1, 2, 3])}
    assert_same_parameters(blank("diag").fit(series(x), series(LENGTHS), **evidence), expected, 0)
    assert expected.score([series(x[:40]), series(x[40:])]) == expected.score(x, [40, 60])


def test_the_name_of_a_series_is_that_of_its_column_unless_a_list_has_several():
    model = blank("diag").fit(FRAME["x"])
    assert model.score(pl.Series(X[:, 0])) == model.score(X[:, 0])
    for other in (FRAME["y"], [FRAME["x"], FRAME["y"]]):
        with pytest.raises(ValueError, match="named 'x'"):
            model.score(other)
    assert not hasattr(model.fit([FRAME["x"], FRAME["y"][:50]]), "feature_names_in_")


@pytest.mark.parametrize("wrap", [Tensor, np.asarray, np.ndarray.tolist])
def test_tensors_and_lists_of_them(wrap):
    def batches(rows):
        return [wrap(rows[:80].reshape(2, 40, *rows.shape[1:])), wrap(rows[None, 80:])]

    model, priors = make("diag"), np.eye(3)[STATES] + 0.5
    for keyword, rows in [("known_states", STATES), ("state_priors", priors)]:
        expected = model.score_sequences(X, LENGTHS, **{keyword: rows})
        for form in (batches, lambda rows: [*map(wrap, np.split(rows, CUTS))]):
            assert_array_equal(model.score_sequences(form(X), **{keyword: form(rows)}), expected)
        found = model.score_sequences(batches(X)[0], **{keyword: batches(rows)[0]})
        assert_allclose(found, expected[:2], rtol=1e-13)
    assert_allclose(model.live_filter().update(wrap(X[0])), model.filter(X)[0])


def test_evidence_for_only_some_sequences(convert):
    model, parts = make("diag"), np.split(X, CUTS)
    labels = np.where(np.arange(len(X)) // 40 == 1, STATES, -1)
    expected = model.score(X, LENGTHS, known_states=labels)
    assert model.score(parts, known_states=[None, STATES[40:80], None]) == expected
    priors = convert(pd.DataFrame(np.eye(3)[STATES[40:80]], columns=list("abc")))
    assert model.score(parts, state_priors=[None, priors, None]) == pytest.approx(expected)
    assert model.score(parts, known_states=[None] * 3) == model.score(parts)


def test_evidence_must_be_cut_as_the_sequences_are():
    model = make("diag")
    with pytest.raises(ValueError, match="20 rows for sequence 0, but X has 40"):
        model.score(X, LENGTHS, known_states=np.split(STATES, [20, 60]))
    with pytest.raises(ValueError, match="2 rows for sequence 0, but X has 50"):
        model.score(X.reshape(2, 50, 2), known_states=STATES.reshape(2, 50).T)


def test_gaps_survive_a_list():
    model, masked = make("diag"), np.ma.masked_greater(X, 2)
    assert model.score(list(masked)) == model.score(masked.filled(np.nan))
    assert_allclose(model.live_filter().update(masked[0]), model.filter(masked)[0])
    words = np.array(["a", "b"] * 5)
    for gap in (np.full(5, np.nan), pd.Series([np.nan] * 5), pl.Series([None] * 5)):
        assert hmm.CategoricalHMM(2).fit([words, gap]).symbols_ == ["a", "b"]
    assert hmm.CategoricalHMM(2).fit(list(np.ma.masked_equal(words, "b"))).symbols_ == ["a"]


@pytest.mark.parametrize("cells", [pd.date_range("2020", periods=2), ["u", "v"], [[1, 2], [3, 4]]])
def test_a_column_that_is_not_numbers_is_named(convert, cells):
    with pytest.raises(ValueError, match="column 'b'"):
        blank("diag").fit(convert(pd.DataFrame({"a": [1.5, 2], "b": cells})))
