"""The plots show what the model holds."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

from baumwelch import plot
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
    assert_array_equal(np.transpose([line.get_ydata() for line in ax.lines]), X)
    legend = np.array([patch.get_facecolor() for patch in ax.get_legend().get_patches()])
    (mesh,) = ax.collections
    assert_allclose(mesh.to_rgba(mesh.get_array()).reshape(-1, 4), legend[model.predict(X)])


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
    assert len(plot.states(model, sequences).lines) == 4 + 2
    (image,) = plot.transitions(model).images
    assert_array_equal(image.get_array(), np.c_[model.transmat_, model.endprob_])


def test_convergence():
    model = make("diag").fit(draw("diag", [200])[0])
    assert_array_equal(plot.convergence(model).lines[0].get_ydata(), model.monitor_.history)
