"""The base class for emissions of your own: its hooks, and the calls that go through them."""

import copy
from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _hooks
from ._columns import numbers
from ._estimator import ChainEstimator
from ._inference import DECODER_ALGORITHMS
from ._lattices import Lattice, Pass
from ._layout import Layout
from ._logarithms import exponential, logarithm
from ._monitor import ConvergenceMonitor
from ._parameters import floats, seed, table
from ._sequences import Sequences, gather
from ._streaming import LiveFilter
from ._tables import Frame, column, column_names
from ._types import Array, Evidence, Floats, Observations, Seed, Table

__all__ = ["DECODER_ALGORITHMS", "BaseHMM", "ConvergenceMonitor"]

#: What scikit-learn's metadata routing passes on without being asked to.
_ROUTED = dict.fromkeys(["lengths", *Evidence.__annotations__], True)


@dataclass(eq=False, repr=False)
class BaseHMM(ChainEstimator):
    """A hidden Markov model whose emissions a subclass supplies.

    Override `_compute_log_likelihood` (or `_compute_likelihood`) for inference,
    `_generate_sample_from_state` for sampling, and `_init`, `_check`,
    `_initialize_sufficient_statistics`, `_accumulate_sufficient_statistics` and `_do_mstep` for
    training. The recursions run in Rust. For `aic` and `bic`, also define
    ``_get_n_fit_scalars_per_param``: the number of free parameters for each letter.

    Parameters
    ----------
    n_components : int
        The number of states.
    startprob_prior, transmat_prior : float or array
        Dirichlet concentrations, each 1 or more, for ``startprob_`` and the rows of ``transmat_``.
    algorithm : {"viterbi", "map"}
        How `decode` and `predict` choose states.
    random_state : int, RandomState or Generator, optional
        The source of every random choice. None draws from NumPy's global generator.
    n_iter : int, optional
        The most iterations. None runs to convergence, and warns if 1,000 are not enough.
    tol : float, optional
        Stop once an iteration gains less than this. None scales it with the size of the data.
        After a fit, ``tol`` and ``n_iter`` read as the values that it used.
    verbose : bool
        Print each iteration to standard error.
    params, init_params : str
        Letters for the parameters that `fit` updates, and for those it initialises even if they
        are set: "s" for ``startprob_``, "t" for ``transmat_``, and others for the emissions.
    implementation : {"log", "scaling"}
        Both give the exact answer. It decides only the form of the lattices given to hooks.
    n_jobs : int, optional
        The most threads. None or -1 is all cores, -2 all but one. Results do not depend on it.

    Attributes
    ----------
    startprob_ : array, shape (n_components,)
        The probability of each first state.
    transmat_ : array, shape (n_components, n_components)
        Row ``i`` has the probability of each state after state ``i``. Zeros stay zeros.
    monitor_ : ConvergenceMonitor
        The history of the last fit.
    n_features_in_ : int
        The number of columns that an array must have.
    feature_names_in_ : array of str
        The names of the columns that the model reads, if it was fitted to a table.
    sequence_column_ : str
        The column that told the sequences of the fit apart, if one did. It divides later tables.
    """

    __metadata_request__fit = __metadata_request__partial_fit = _ROUTED
    __metadata_request__predict = __metadata_request__predict_proba = _ROUTED
    # `Pipeline.score` always routes `sample_weight=None`, and fails unless a step knows the name.
    __metadata_request__score = _ROUTED | {"sample_weight": None}

    def fit(
        self,
        X: Observations,
        y: ArrayLike | None = None,
        *,
        lengths: ArrayLike | None = None,
        **evidence: Unpack[Evidence],
    ) -> Self:
        """Initialise what ``init_params`` names or is unset, then train what ``params`` names.

        The lengths may come second, as in hmmlearn, or by name. In that case ``y`` is ignored: it
        is the target that a scikit-learn pipeline hands to every step.
        """
        # Emissions that the fit does not initialise still belong to the columns that they had.
        layout = self._layout() if set(self.init_params) <= set("st") else Layout(None)
        layout.sequence = None
        sequences = gather(X, y if lengths is None else lengths, evidence, layout)
        self._keep_names(layout.names or column_names(sequences.table))
        self._keep_sequence_column(sequences.column)
        self._call_init(sequences)
        self._iterate_hooks(sequences)
        return self

    def _init(self, X: Array, lengths: ArrayLike | None = None) -> None:
        """Set the parameters that ``init_params`` names, or that are unset, before training."""
        if getattr(self, "n_features", None) == self._learned.get("n_features"):
            self._learn("n_features", np.shape(X)[1])
        states = self._n_states()
        uniform = _core.Model({"blank": (states, False)}).fields()
        if self._initialises("s"):
            self._keep_chain(uniform, "s")
        if self._initialises("t"):
            # Rows that differ let states with the same emissions part ways.
            moves = np.random.default_rng(seed(self.random_state)).dirichlet([5] * states, states)
            self._learn("transmat_", (moves + np.eye(states)) / 2)

    def _check(self) -> None:
        """Raise ValueError unless the parameters are valid."""
        self.startprob_ = floats("startprob_", getattr(self, "startprob_", None))
        self.transmat_ = floats("transmat_", getattr(self, "transmat_", None))
        self._chain().validate()

    def _compute_log_likelihood(self, X: Array) -> Floats:
        """Return the log-likelihood of each row of one sequence (row) in each state (column)."""
        if not _hooks.PLAIN_LIKELIHOOD.replaced(self, BaseHMM):
            raise NotImplementedError("override _compute_log_likelihood or _compute_likelihood")
        return logarithm(self._compute_likelihood(X))

    def _compute_likelihood(self, X: Array) -> Floats:
        """Return the exponential of `_compute_log_likelihood`. Either may be overridden."""
        return exponential(self._compute_log_likelihood(X))

    def _generate_sample_from_state(self, state: int, random_state: np.random.RandomState) -> Any:
        """Return one observation drawn from a state."""
        return ()

    def _initialize_sufficient_statistics(self) -> dict[str, Any]:
        """Return empty statistics: ``nobs`` sequences, and counts ``start``, ``trans``, ``end``."""
        states = self.n_components
        start, end = np.zeros(states), np.zeros(states)
        return {"nobs": 0, "start": start, "trans": np.zeros((states, states)), "end": end}

    def _accumulate_sufficient_statistics(
        self,
        stats: dict[str, Any],
        X: Array,
        lattice: Floats,
        posteriors: Floats,
        fwdlattice: Any,
        bwdlattice: Any,
    ) -> None:
        """Add one sequence to ``stats``. Its ``posteriors`` are multiplied by its weight.

        The three lattices hold logarithms, unless ``implementation`` is "scaling". Pass the
        forward and backward ones on as they came: they are computed only if they are read.
        """
        stats["nobs"] += 1
        stats["start"] += posteriors[0]
        stats["end"] += posteriors[-1]
        stats["trans"] += fwdlattice.source.transitions * posteriors[0].sum()

    def _do_mstep(self, stats: dict[str, Any]) -> None:
        """Update the parameters that ``params`` names from the statistics of all sequences."""
        model, letters = self._chain(), self._kinds(self.params)
        counts = model.zero_statistics()._with_chain(stats["start"], stats["trans"], stats["end"])
        self._keep_chain(self._online().m_step(model, counts, letters)[0].fields(), letters)

    def _hook_rows(self, rows: Table) -> Array:
        """Return observations as the array that hooks are given."""
        if type(rows) is Frame:
            rows = self._layout().aligned(rows)
        if type(rows) is Frame or isinstance(rows, np.ma.MaskedArray) or rows.dtype == object:
            try:
                return numbers(rows, discrete=False)
            except ValueError:
                if type(rows) is Frame:
                    return np.hstack(
                        [column(rows, at).astype(object) for at in range(rows.shape[1])]
                    )
        return np.asarray(rows)

    def _hook_table(self, rows: Array) -> Floats:
        shape = (len(rows), self.n_components)
        return table("the log-likelihoods", self._compute_log_likelihood(rows), shape)

    def _call_init(self, sequences: Sequences) -> None:
        rows = self._hook_rows(sequences.table)
        self.n_features_in_ = rows.shape[1]
        self._init(rows, sequences.sizes())

    def _log_prior(self) -> float:
        return self._online().log_prior(self._chain(), self._kinds(self.params))

    def _iterate_hooks(self, sequences: Sequences) -> None:
        """Run Baum-Welch with an M-step and emission statistics that are written in Python."""
        self._check()
        rows, threads = self._hook_rows(sequences.table), self._threads()
        scaled = self.implementation == "scaling"
        stopping = self._stopping(sequences.without_observations().weighted_rows)
        for _ in range(stopping.iterations):
            stats, model = self._initialize_sufficient_statistics(), self._chain()
            objective = self._log_prior()
            for index, (start, end), weight, sequence in sequences.each():
                logs = self._hook_table(rows[start:end])
                step = Pass(model, sequence.data([(logs, False)], threads), index, scaled)
                objective += weight * step.statistics.log_likelihood
                lattice = exponential(logs) if scaled else logs
                with np.errstate(under="ignore"):
                    posteriors = weight * step.posteriors
                forward, backward = Lattice(step, backward=False), Lattice(step, backward=True)
                self._accumulate_sufficient_statistics(
                    stats, rows[start:end], lattice, posteriors, forward, backward
                )
            self._do_mstep(stats)
            if stopping.report(objective):
                break
        stopping.warn_at_cap(self.monitor_.iter == stopping.iterations)

    def _prepare(
        self, X: Observations, lengths: ArrayLike | None, evidence: Evidence
    ) -> tuple[_core.Model, _core.Data]:
        """Return the model and the data of a call."""
        self._check()
        sequences = gather(X, lengths, evidence, self._layout())
        rows = self._hook_rows(sequences.table)
        tables = [self._hook_table(rows[start:end]) for start, end in sequences.bounds()]
        logs = tables[0] if len(tables) == 1 else np.concatenate(tables)
        return self._chain(), sequences.data([(logs, False)], self._threads())

    def _count_parameters(self) -> int:
        if not hasattr(self, "_get_n_fit_scalars_per_param"):
            raise NotImplementedError("define _get_n_fit_scalars_per_param to use aic and bic")
        return int(sum(self._get_n_fit_scalars_per_param().values()))

    def _simulate(
        self, length: int, random_state: Seed, first: int | None, covariates: Floats | None
    ) -> tuple[Array, Array]:
        self._check()
        # The library draws the states, with an emission of one symbol as a placeholder.
        placeholder = {"family": "categorical", "blank": (self.n_components, 1)}
        drawn = seed(random_state)
        states = _core.Model(self._fields([placeholder])).sample(length, drawn, first)[1]
        source = np.random.RandomState(np.random.MT19937(drawn))
        rows = [self._generate_sample_from_state(state, random_state=source) for state in states]
        return np.array(rows).reshape(len(rows), -1 if np.size(rows[0]) else 0), states

    def _live_filter(self, X: Observations, lengths: Any, evidence: Evidence) -> LiveFilter:
        self._check()
        source = (self._chain(),) if X is None else self._prepare(X, lengths, evidence)
        return LiveFilter(_core.Filter(*source), copy.deepcopy(self)._row_logs)

    def _row_logs(self, row: Table) -> Floats:
        return self._hook_table(self._hook_rows(row))
