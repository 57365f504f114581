"""Checking a model against data: residuals, the likelihood of each row, and other likely paths."""

import json
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Unpack

from numpy.typing import ArrayLike

from . import _core
from ._grouping import by_row
from ._inference import Inference
from ._layout import Layout
from ._logarithms import exponential
from ._parameters import count
from ._tables import adopt, column_names, in_kind_of
from ._types import Evidence, Floats, Observations, States

Given = Literal["past", "others"]


class Paths(NamedTuple):
    """The likeliest paths through each sequence, the best first.

    Attributes
    ----------
    states : array, shape (n_paths, n_samples)
        Row ``i`` has each sequence's path of rank ``i``, or -1 where it has no more paths.
    log_probabilities : array, shape (n_paths, n_sequences)
        The logarithm of each path's probability, given its sequence.
    """

    states: States
    log_probabilities: Floats

    @property
    def probabilities(self) -> Floats:
        """The probability of each path, given its sequence. For a long one it underflows to 0."""
        return exponential(self.log_probabilities)


class Finding(NamedTuple):
    """One way in which the residuals of a column reject a model.

    Attributes
    ----------
    column : str
        The name of the column, or else its number among those that the model reads.
    fault : {"zeros", "drift", "autocorrelation", "clusters", "outliers", "shape"}
        The kind of finding.
    text : str
        What is wrong, and what to try.
    """

    column: str
    fault: str
    text: str


class Checking(Inference):
    """The calls that say how well a model suits some data."""

    if TYPE_CHECKING:

        def _layout(self) -> Layout: ...

    def residuals(
        self,
        X: Observations,
        lengths: ArrayLike | None = None,
        *,
        given: Given = "past",
        **evidence: Unpack[Evidence],
    ) -> Any:
        """Return the normal pseudo-residual of each cell; NaN if it is missing or only a lag.

        There is a column for each that the model reads, in the order of its emissions. A table
        gives a table of the same library, whose columns are named ``COLUMN_residual``.

        Parameters
        ----------
        given : {"past", "others"}
            Whether each row is predicted from the earlier rows of its sequence, or from all the
            others. The first suits checks of the model, and the second a search for outliers.
        """
        model, data = self._prepare(X, lengths, evidence)
        values = by_row(_core.residuals(model, data, given), X, evidence)
        names = [f"{name}_residual" for name in self._names_read(X, evidence, model.width)]
        return in_kind_of(X, values, names)

    def row_log_likelihoods(
        self,
        X: Observations,
        lengths: ArrayLike | None = None,
        *,
        given: Given = "past",
        **evidence: Unpack[Evidence],
    ) -> Floats:
        """Return the log-likelihood of each row given other rows, as `residuals` takes them.

        A low one marks an anomaly. Those given the past add up to `score`, without any sequence
        weights or end probabilities.
        """
        model, data = self._prepare(X, lengths, evidence)
        return by_row(_core.row_log_likelihoods(model, data, given), X, evidence)

    def diagnose(
        self, X: Observations, lengths: ArrayLike | None = None, **evidence: Unpack[Evidence]
    ) -> list[Finding]:
        """Return the ways in which the residuals reject the model, each with what to try."""
        checks = self._diagnosis(X, lengths, evidence).items()
        return [Finding(name, **it) for name, check in checks for it in check["findings"]]

    def likeliest_paths(
        self,
        X: Observations,
        lengths: ArrayLike | None = None,
        *,
        n_paths: int,
        **evidence: Unpack[Evidence],
    ) -> Paths:
        """Return the ``n_paths`` likeliest paths through each sequence, or all that it has."""
        model, data = self._prepare(X, lengths, evidence)
        states, logs = _core.likeliest_paths(model, data, count("n_paths", n_paths))
        return Paths(by_row(states.T, X, evidence).T, logs)

    def _diagnosis(self, X: Observations, lengths: Any, evidence: Evidence) -> dict[str, Any]:
        """Return the library's check of each column, by name."""
        model, data = self._prepare(X, lengths, evidence)
        checks = json.loads(_core.diagnose(model, data))["columns"]
        return dict(zip(self._names_read(X, evidence, model.width), checks, strict=True))

    def _names_read(self, X: Observations, evidence: Evidence, width: int) -> list[str]:
        """Return a distinct name for each column that the emissions read."""
        layout = self._layout()
        own = [name for name in column_names(adopt(X)) or [] if name != evidence.get("sequence")]
        for names in (layout.names, layout.columns(), own):
            if names is not None and len(set(names)) == len(names) == width:
                return [str(name) for name in names]
        return [str(position) for position in range(width)]
