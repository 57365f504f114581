"""Every form of the same data gives the same answer, and bad data a clear error."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from baumwelch import hmm
from models import FAMILIES, assert_same_parameters, blank, draw, make

DTYPES = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "g", ">i4", ">f8", "O"]


def layouts(X):
    unaligned = np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)
    scattered = np.repeat(np.repeat(X, 2, axis=0), 2, axis=1)[::2, ::2]
    frame = pd.DataFrame(X)
    yield from (np.asfortranarray(X), unaligned, scattered, X[::-1].copy()[::-1], X.tolist())
    yield from (frame, frame.convert_dtypes(), frame.convert_dtypes(dtype_backend="pyarrow"))
    yield from (np.ma.masked_array(X), X[None], [X], [frame])


@pytest.mark.parametrize("family", FAMILIES)
def test_any_type_or_stride(family):
    model = make(family)
    X = np.minimum(np.abs(draw(family, [40])[0]).round(), 100)
    expected = model.score(X)
    for form in (*(X.astype(dtype) for dtype in DTYPES), *layouts(X), *layouts(X.astype(int))):
        assert model.score(form) == pytest.approx(expected, rel=1e-13)


def test_booleans_are_marks():
    model, (X, _) = make("bernoulli"), draw("bernoulli", [30])
    for form in (X.astype(bool), pd.DataFrame(X.astype(bool)), pd.DataFrame(X).astype("boolean")):
        assert model.score(form) == pytest.approx(model.score(X))


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4"])
def test_the_largest_value_of_a_type_is_not_missing(dtype):
    X = np.array([[1], [np.iinfo(dtype).max]], dtype)
    assert hmm.PoissonHMM().fit(X).lambdas_.item() == pytest.approx(X.mean())


@pytest.mark.parametrize("family", ["categorical", "poisson", "full"])
def test_every_way_of_saying_missing(family):
    model, (X, _) = make(family), draw(family, [20])
    gaps = np.random.default_rng(0).random(X.shape) < 0.3
    with_nan = np.where(gaps, np.nan, X)
    forms = [
        np.ma.masked_array(X, gaps),
        np.where(gaps, None, X).tolist(),
        np.where(gaps, pd.NA, X),
    ]
    forms += [pd.DataFrame(with_nan).convert_dtypes(), pd.DataFrame(np.where(gaps, pd.NA, X))]
    for form in forms:
        assert model.score(form) == pytest.approx(model.score(with_nan), rel=1e-13)
    assert model.score(with_nan) != pytest.approx(model.score(X))


@pytest.mark.parametrize("family", ["categorical", "diag"])
@pytest.mark.parametrize("lengths", [[30, 1, 9], [10, 10, 10]])
def test_a_list_of_sequences(family, lengths):
    X, states = draw(family, lengths)
    parts, labels = (np.split(each, np.cumsum(lengths)[:-1]) for each in (X, states))
    expected = blank(family).fit(X, lengths, known_states=states)
    forms = [parts, tuple(parts), [part.tolist() for part in parts], [*map(pd.DataFrame, parts)]]
    if family == "categorical":
        forms += [[part.ravel() for part in parts], [part.ravel().tolist() for part in parts]]
    for form in forms:
        assert_same_parameters(blank(family).fit(form, known_states=labels), expected, 1e-12)


def test_one_column_may_be_flat():
    x = np.random.default_rng(0).normal(size=50)
    expected = hmm.GaussianHMM(random_state=0).fit(x[:, None])
    for form in (x, x.tolist(), pd.Series(x, name="x")):
        assert_same_parameters(hmm.GaussianHMM(random_state=0).fit(form), expected, 0)


def test_symbols_may_be_text():
    codes = draw("categorical", [300])[0].ravel().astype(float)
    codes[5] = np.nan
    text = [None if np.isnan(code) else "ACGT"[int(code)] for code in codes]
    expected = blank("categorical").fit(codes)
    masked = np.ma.masked_equal([letter or "?" for letter in text], "?")
    for form in (text, pd.Series(text), pd.Series(text, dtype="category"), masked):
        model = blank("categorical").fit(form)
        assert model.symbols_ == list("ACGT")
        assert_same_parameters(model, expected, 1e-12)
    assert model.score(codes) == model.score(text)
    assert set(model.sample(200)[0].ravel()) == set("ACGT")
    assert_allclose(model.live_filter().update("G"), model.filter([2])[0])
    with pytest.raises(ValueError, match="row 1: 'N' is not one of"):
        model.score(["A", "N"])


@pytest.mark.parametrize(
    ("symbols", "X"),
    [
        (None, [1, 4, 3]),
        (list("ACGT"), ["C", "N", "T"]),
        (list("ACGT"), [1, 9, 3]),
        ("5678", [6, 0, 8]),
    ],
)
def test_unknown_symbols_may_be_missing(symbols, X):
    model = make("categorical", symbols=symbols)
    with pytest.raises(ValueError, match="is not"):
        model.score(X)
    expected = make("categorical").filter([1, np.nan, 3])
    assert_array_equal(model.set_params(unknown="missing").filter(X), expected)
    live = model.live_filter()
    assert_allclose([live.update(symbol) for symbol in X], expected)
    with pytest.raises(ValueError, match="unknown must be"):
        model.set_params(unknown="skip").score(X)


@pytest.mark.parametrize("value", [-1, 7.5, np.inf])
def test_what_is_no_symbol_is_not_an_unknown_one(value):
    with pytest.raises(ValueError, match="position 1"):
        make("categorical", unknown="missing").score([9, value])


def test_symbols_named_by_numbers_are_read_by_name():
    plain, named = make("categorical"), make("categorical", symbols=["10", "1", "2", "3"])
    assert named.score([10, 1, np.nan, 3]) == plain.score([0, 1, np.nan, 3])
    assert_array_equal(named.sample(50, 0)[0], np.array([10, 1, 2, 3])[plain.sample(50, 0)[0]])


@pytest.mark.parametrize(
    ("family", "X", "message"),
    [
        ("categorical", [0, 1, 4], "position 2.*4 is not"),
        ("categorical", [0, -1], "position 1.*-1 is not"),
        ("categorical", [0, 0.5], "position 1.*0.5 is not"),
        ("categorical", np.zeros((3, 2), int), "one column"),
        ("categorical", [[0, 1], []], "sequence 1 is empty"),
        ("multinomial", [[0], [1]], "CategoricalHMM"),
        ("bernoulli", [[0, 1, 0, 1, 2]], "column 4: 2 is not"),
        ("poisson", [[1, -3]], "column 1: -3 is not a count"),
        ("negative-binomial", [[1.5, 3]], "column 0: 1.5 is not a count"),
        ("diag", [[0, np.inf]], "column 1: inf is not"),
        ("diag", [[0, 1], [2, "x"]], "row 1"),
        ("diag", pd.DataFrame({"a": [1], "b": ["x"]}), "column 'b'"),
        ("diag", pd.DataFrame({"a": [1], "b": pd.to_datetime(["2020"])}), "column 'b'"),
        ("diag", np.ones((2, 2), complex), "complex"),
        ("diag", np.empty((0, 2)), "no observations"),
        ("multinomial", np.empty((3, 0)), "no observations"),
        ("diag", [np.ones((2, 2)), np.ones((2, 3))], "sequence 1 has 3 columns"),
        ("diag", np.ones((1, 1, 1, 2)), "shape"),
        ("diag", None, "NoneType"),
    ],
)
def test_bad_observations_are_named(family, X, message):
    for call in (make(family).score, make(family).fit):
        with pytest.raises(ValueError, match=message):
            call(X)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_wrong_width_is_refused(family):
    X, _ = draw(family, [5])
    with pytest.raises(ValueError, match="column"):
        make(family).score(np.hstack([X, X]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lengths": [2, 2]}, "sum to 4, but X has 5"),
        ({"lengths": [6, -1]}, "sequence 1 has length -1"),
        ({"lengths": [0, 5]}, "sequence 0 has length 0"),
        ({"lengths": [2.5, 2.5]}, "length 2.5"),
        ({"lengths": []}, "lengths"),
        ({"known_states": [0, 0, 3, 0, 0]}, "position 2.*known state"),
        ({"known_states": [0, -2, 0, 0, 0]}, "position 1.*-2 is not a known state"),
        ({"known_states": [0, 1]}, "known_states has shape"),
        ({"state_priors": np.ones((5, 2))}, "state_priors: expected 3"),
        ({"state_priors": -np.ones((5, 3))}, "state prior"),
        ({"sequence_weights": [1, 1]}, "weights"),
        ({"sequence_weights": [-1]}, "weights"),
    ],
)
def test_bad_lengths_and_evidence_are_named(arguments, message):
    for call in (make("diag").score, blank("diag").fit):
        with pytest.raises(ValueError, match=message):
            call(np.arange(10.0).reshape(5, 2), **arguments)


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="known_state"):
        make("categorical").score([0], known_state=[0])


def test_flat_sequences_of_one_length_are_not_taken_for_rows():
    with pytest.raises(ValueError, match="rows or sequences"):
        hmm.GaussianHMM(2).fit([np.arange(50.0), np.arange(50.0)])


@pytest.mark.parametrize(("count", "length"), [(2, 30), (30, 4)])
def test_evidence_for_each_sequence_shows_that_flat_arrays_are_sequences(count, length):
    x = np.random.default_rng(0).normal(size=(count, length))
    others = [None] * (count - 1)
    for evidence in (
        {"known_states": [*others, np.ones(length)]},
        {"state_priors": [*others, np.ones((length, 3))]},
        {"sequence_weights": np.arange(count)},
    ):
        expected = blank("diag").fit(x[:, :, None], **evidence)
        assert_same_parameters(blank("diag").fit(list(x), **evidence), expected, 0)


def test_sizes_past_the_limits_are_refused_before_allocating():
    with pytest.raises(ValueError, match="limit"):
        hmm.CategoricalHMM(2).fit([0, 2**40])
    with pytest.raises(ValueError, match="limit"):
        hmm.GaussianHMM(10**6).fit([0.0, 1.0])


def test_a_multinomial_samples_the_usual_total_of_its_training_rows():
    model = hmm.MultinomialHMM(1).fit([[1, 2], [3, 3], [4, 3], [np.nan, 90]])
    assert model.n_trials == 5
    assert (model.sample(4)[0].sum(axis=1) == 5).all()
    with pytest.raises(ValueError, match="row 1 sums to 6"):
        hmm.MultinomialHMM(1, n_trials=3).fit([[1, 2], [3, 3]])
