"""What the families whose means may depend on covariates and lags have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from .._covariates import names_in
from .._parameters import count, floats
from .._types import Fields, Floats
from ._emission import Emission, Parameter

_COVARIATE_SLOPES = Parameter("covariate_slopes", "covariate_slopes", "m")
_LAG_SLOPES = Parameter("lag_slopes", "lag_slopes", "m")


@dataclass(eq=False, repr=False, kw_only=True)
class Regressed(Emission):
    """A family whose means may move with covariates and with its own earlier rows.

    Its other parameters then hold where every covariate and lag is at its centre.
    ``MixedHMM.emission_coef_`` has the intercepts and the slopes by name.

    Attributes
    ----------
    covariates : str or list of str
        The columns of the table on which the means depend.
    lags : int
        The number of earlier rows on which they depend.
    lag_form : {"regressors", "deviations"}
        Whether the lags act by their values, or by their deviations from the means of their own
        states, as in Hamilton's autoregression.
    covariate_slopes : array, shape (n_components, n_columns, n_terms)
        On the scale of the link, for each number and each level of a text past its first.
    lag_slopes : array, shape (n_components, n_columns, lags, n_columns)
        Entry ``[s, j, n, i]`` is the effect on column ``j`` of column ``i``, ``n + 1`` rows before.
    lag_centres : array, shape (n_columns,)
        The value at which each column's lags have no effect. A fit takes its mean, unless the
        slopes are given; the default is then 0.
    regressor_scales : array
        The standard deviation of each term and lag in the training data.
    """

    covariates: str | Sequence[str] | None = None
    lags: int = 0
    lag_form: str = "regressors"
    covariate_slopes: ArrayLike | None = None
    lag_slopes: ArrayLike | None = None
    lag_centres: ArrayLike | None = None
    regressor_scales: ArrayLike | None = None

    _companions: ClassVar = ("lag_centres", "regressor_scales")

    def _covariate_names(self) -> list[str]:
        return names_in(self.covariates)

    def _n_lags(self) -> int:
        return count("lags", self.lags, least=0)

    def _slope_tables(self) -> list[Parameter]:
        if self.covariates is None and self.lags == 0:
            return []
        return [_COVARIATE_SLOPES] * bool(self._covariate_names()) + [_LAG_SLOPES] * bool(self.lags)

    def _fields(self, n_states: int, size: int = 0) -> Fields:
        fields = super()._fields(n_states, size)
        if self.lag_form != "regressors" and not self.lags:
            raise ValueError(f"lag_form={self.lag_form!r} needs lags")
        if tables := self._slope_tables():
            fields["lag_form"] = self.lag_form
            fields["covariates"], fields["lags"] = self._covariate_names(), self._n_lags()
            for name in [table.field for table in tables] + list(self._companions):
                if (value := getattr(self, name)) is None:
                    continue
                fields[name] = values = floats(name, value)
                if name not in self._companions:
                    if values.shape[:1] != (n_states,):
                        raise ValueError(f"{name} needs {n_states} rows, one for each state")
                    fields[name] = values.reshape(n_states, -1)
        return fields

    @classmethod
    def _parameters(cls, fields: Fields) -> dict[str, Floats]:
        return super()._parameters(fields) | cls._slopes(fields)

    @classmethod
    def _slopes(cls, fields: Fields) -> dict[str, Floats]:
        if "lags" not in fields:
            return {}
        states, width = fields[cls._tables[0].name].shape
        shapes = {"covariate_slopes": (-1,), "lag_slopes": (fields["lags"], width)}
        slopes = {
            name: fields[name].reshape(states, width, *shape)
            for name, shape in shapes.items()
            if name in fields
        }
        return slopes | {name: fields[name] for name in cls._companions if name in fields}

    @classmethod
    def _regressors(cls, fields: Fields) -> dict[str, Any]:
        if "lags" not in fields:
            return {}
        of_lags = {name: fields[name] for name in ("lags", "lag_form")}
        return {"covariates": fields["covariates"] or None} | of_lags
