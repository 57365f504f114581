"""The plots show what the model holds."""

from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from baumwelch import hmm, plot
from baumwelch.emissions import Gamma, Gaussian
from models import draw, make
from test_mixed import frame_of, mixed

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def render():
    yield
    pyplot.gcf().canvas.draw()
    pyplot.close("all")


def test_each_step_is_shaded_by_its_state():
    model, (X, _) = make("diag"), draw("diag", [80])
    model.state_names_ = ["$\\bad{$", "_low", "high"]
    ax = plot.states(model, pd.DataFrame(X, pd.date_range("2020", periods=80), ["x", "y"]))
    assert_array_equal(np.transpose([it.lines[0].get_ydata() for it in ax.child_axes]), X)
    legend = np.array([patch.get_facecolor() for patch in ax.get_legend().get_patches()])
    (mesh,) = ax.collections
    assert_allclose(mesh.to_rgba(mesh.get_array()).reshape(-1, 4), legend[model.predict(X)])


def test_each_column_has_its_own_scale():
    X = np.random.default_rng(0).normal(size=(60, 10)) * 10.0 ** np.arange(-2, 8)
    table = pd.DataFrame(X, columns=list("abcdefghij"))
    model = hmm.GaussianHMM(2, random_state=0).fit(table)
    ax = plot.states(model, table)
    assert [strip.get_ylabel() for strip in ax.child_axes] == list("abcdefgh")
    for strip, values in zip(ax.child_axes, X.T, strict=False):
        assert 1 < np.ptp(strip.get_ylim()) / np.ptp(values) < 1.5
        assert strip.get_xlim() == ax.get_xlim() == (-0.5, 59.5)
    assert_array_equal(plot.states(model, table, columns="j").lines[0].get_ydata(), table.j)


def test_interleaved_sequences_are_named():
    table = pd.DataFrame({"id": [7, 3] * 20, "x": np.random.default_rng(0).normal(size=40)})
    model = hmm.GaussianHMM(2, random_state=0).fit(table, sequence="id")
    ax = plot.states(model, table)
    (top,) = ax.child_axes
    assert [it.get_text() for it in top.get_xticklabels()] == ["7", "3"]
    assert_array_equal(top.get_xticks(), [9.5, 29.5])
    assert_array_equal(ax.lines[0].get_ydata(), [*table.x[::2], *table.x[1::2]])


@pytest.mark.parametrize(("form", "kind"), [("%Y%m%d", int), ("%Y%m", int), ("%Y/%m/%d", str)])
def test_dates_that_begin_with_the_year_are_read(form, kind):
    months = pd.date_range("1958-03-01", periods=40, freq="MS")
    x = np.random.default_rng(0).normal(size=40)
    table = pd.DataFrame({"date": months.strftime(form).astype(kind), "x": x})
    model = hmm.MixedHMM(2, [Gaussian("x")], random_state=0).fit(table)
    assert_array_equal(plot.states(model, table).lines[0].get_xdata(), months)
    counter = table.assign(date=195801 + np.arange(40))
    assert_array_equal(plot.states(model, counter).lines[0].get_xdata(), counter.date)


def test_long_sequences_take_a_bounded_number_of_stripes():
    (mesh,) = plot.states(make("poisson"), draw("poisson", [30_000])[0]).collections
    assert mesh.get_array().size <= 4000


def test_a_long_column_of_symbols_is_drawn_as_shares():
    X, _ = draw("categorical", [5000])
    shares = [line.get_ydata().mean() for line in plot.states(make("categorical"), X).lines]
    assert_allclose(shares, np.bincount(X[:, 0]) / len(X))


def test_mixed_columns_and_end_probabilities():
    model = mixed(end=True)
    sequences = [frame_of(model.sample(30, random_state=seed)[0]) for seed in range(3)]
    ax = plot.states(model, sequences)
    assert (len(ax.child_axes), len(ax.lines)) == (4, 2)
    (image,) = plot.transitions(model).images
    assert_array_equal(image.get_array(), np.c_[model.transmat_, model.endprob_])


def test_convergence():
    model = make("diag").fit(draw("diag", [200])[0])
    assert_array_equal(plot.convergence(model).lines[0].get_ydata(), model.monitor_.history)


def test_the_axis_has_the_tables_times():
    model, (X, _) = make("diag"), draw("diag", [30, 30])
    days = pd.date_range("2020-01-01", periods=30)
    table = pd.DataFrame(X, columns=["x", "y"]).assign(day=[*days.astype(str)] * 2)
    model.feature_names_in_ = np.array(["x", "y"])
    ax = plot.states(model, table[:30])
    assert ax.get_xlabel() == "day"
    assert_array_equal(ax.child_axes[0].lines[0].get_xdata(), days)
    ax = plot.states(model, table, [30, 30])
    assert [it.get_text() for it in ax.get_xticklabels()] == list(table.day[ax.get_xticks()])


def test_each_density_is_scaled_by_its_states_share():
    model, (X, _) = make("diag"), draw("diag", [2000])
    ax = plot.densities(model, X)[1]
    counts, edges, _ = ax.patches[0].get_data()
    assert_array_equal(counts[:-1], np.histogram(X[:, 1], edges)[0][:-1])
    assert counts.sum() == len(X)
    for state, rows in enumerate(model.predict_proba(X).sum(axis=0)):
        points, heights = ax.lines[state].get_data()
        law = stats.norm(model.means_[state, 1], np.sqrt(model.covars_[state, 1, 1]))
        assert_allclose(heights, rows * np.diff(edges)[0] * law.pdf(points), 0.01, 0.01)


def test_counts_have_their_probabilities_and_an_outlier_gets_no_bin():
    model, (X, _) = make("poisson", 1), draw("poisson", [500], 1)
    X[7] = 1e6
    (ax,) = plot.densities(model, X, columns="0")
    points, heights = ax.lines[0].get_data()
    assert_allclose(heights, 500 * stats.poisson.pmf(points, model.lambdas_[0, 0]), atol=1e-12)
    assert "1 too far out" in ax.get_xlabel()


def test_a_mass_at_zero_is_left_out_of_the_bars_and_the_curves():
    rain = np.random.default_rng(0).gamma(3, 2, 2000) * (np.arange(2000) % 5 < 2)
    (ax,) = plot.densities(hmm.MixedHMM(1, [Gamma()]).fit(rain), rain)
    counts, edges, _ = ax.patches[0].get_data()
    points, heights = ax.lines[0].get_data()
    assert "1,200 zeros not shown" in ax.get_xlabel()
    assert counts.sum() == 800
    assert heights.sum() * np.diff(points)[0] / np.diff(edges)[0] == pytest.approx(800, rel=0.01)


@pytest.mark.parametrize("step", [1, 5 / 9])
def test_each_bin_holds_equally_many_of_the_values_of_a_rounded_column(step):
    heat = (np.tile(np.arange(70), 20) * step).round(1)
    (ax,) = plot.densities(hmm.GaussianHMM(1).fit(heat), heat)
    assert_array_equal(ax.patches[0].get_data()[0], [40] * 35)


def test_a_regressions_density_is_averaged_over_its_rows():
    x = np.repeat([0.0, 10], 500)
    table = pd.DataFrame({"x": x, "y": np.random.default_rng(0).normal(x)})
    model = hmm.MixedHMM(1, [Gaussian("y", covariates="x")]).fit(table)
    (ax,) = plot.densities(model, table)
    points, heights = ax.lines[0].get_data()
    shares = stats.norm.pdf(points) + stats.norm.pdf(points, 10)
    assert_allclose(heights / heights.sum(), shares / shares.sum(), atol=1.5e-3)


def test_residual_plots_show_the_residuals():
    model, (X, _) = make("diag"), draw("diag", [40])
    ((left, right),) = plot.residuals(model, X, columns=1)
    residuals = model.residuals(X)[:, 1]
    expected, observed = left.lines[0].get_data()
    assert_allclose(observed, np.sort(residuals))
    assert_allclose(expected, stats.norm.ppf((np.arange(40) + 0.5) / 40))
    centred = residuals - residuals.mean()
    first = right.collections[0].get_segments()[0][1, 1]
    assert first == pytest.approx(np.mean(centred[1:] * centred[:-1]) / centred.var())
    with pytest.raises(ValueError, match="columns must be some of"):
        plot.residuals(model, X, columns="z")


def test_the_bands_against_a_covariate_are_the_estimates():
    table = pd.read_csv(Path(__file__).parent.parent / "examples/data/rates.csv")
    table["era"] = np.where(np.arange(len(table)) // 20 % 2, "odd", "even")
    drivers = ["unemployment", "era"]
    model = hmm.MixedHMM(2, [Gaussian("inflation")], transition_covariates=drivers, random_state=0)
    shares, out_of_first, _, by_era, _, _ = plot.covariates(model.fit(table), table)
    values, moves = out_of_first.lines[0].get_data()
    rows = pd.DataFrame(model.estimates(table, at={"unemployment": values})).dropna(subset="point")
    rows = rows[(rows.parameter == "transitions") & (rows.state == 0) & (rows.to == 1)]
    assert_allclose(moves, rows.estimate)
    band = out_of_first.collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose(np.unique(band), np.unique(rows[["lower", "upper"]]))
    assert_allclose(sum(line.get_ydata() for line in shares.lines), 1)
    assert [it.get_text() for it in by_era.get_xticklabels()] == ["even", "odd"]
    elsewhere = plot.covariates(model, table[:60])[0]
    assert not elsewhere.collections
    assert "not a fit to these data" in elsewhere.figure.get_supxlabel()


def test_the_expected_stays_allow_for_short_sequences():
    model = hmm.MixedHMM(
        2, [Gaussian(0, means=[[0], [50]], covars=[[1], [1]])], durations="poisson"
    )
    model.startprob_, model.transmat_, model.duration_means_ = [1, 0], [[0, 1], [1, 0]], [4, 9]
    X = [model.sample(16, random_state=seed)[0] for seed in range(1500)]
    for ax in plot.stays(model, X):
        counts, expected = ax.patches[0].get_data().values, ax.lines[0].get_ydata()
        assert counts.sum() > 500
        assert np.all(abs(counts - expected) < 4 * np.sqrt(expected) + 1)
