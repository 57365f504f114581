//! The result of an E-step.

use baumwelch::limits;
use pyo3::prelude::*;
use pyo3::types::PyInt;

use crate::arrays::{Numbers, Rows, Vector, rows, vector};
use crate::call::{from_json, raised, to_json};

/// The expected counts of some sequences under a model, as ``e_step`` returns them.
///
/// Those of separate sequences add, with ``+`` or ``sum``, and ``*`` weighs them. They pickle,
/// and ``Statistics(statistics.to_json())`` has the same bits. ``m_step`` applies them.
#[pyclass(frozen, eq, module = "baumwelch")]
#[derive(PartialEq)]
pub(crate) struct Statistics(pub baumwelch::Statistics);

impl Statistics {
    /// A copy, unless there is no memory for one.
    pub(crate) fn copy(&self) -> PyResult<baumwelch::Statistics> {
        let sums: usize = self.0.emissions.iter().map(Vec::len).sum();
        limits::check_table_memory(sums + self.0.transitions.values().len()).map_err(raised)?;
        Ok(self.0.clone())
    }
}

#[pymethods]
impl Statistics {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        from_json(json).map(Self)
    }

    /// Return the statistics as JSON, which the Rust library reads too.
    fn to_json(&self) -> PyResult<String> {
        to_json(&self.0)
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((self.to_json()?,))
    }

    fn __repr__(&self) -> String {
        format!(
            "<Statistics of {:.0} rows, log-likelihood {}>",
            self.n_rows(),
            self.0.log_likelihood
        )
    }

    fn __add__(&self, other: &Self) -> PyResult<Self> {
        let mut total = self.copy()?;
        total.add(&other.0).map_err(raised)?;
        Ok(Self(total))
    }

    /// `sum` begins with the integer 0.
    fn __radd__(this: Bound<'_, Self>, other: Bound<'_, PyInt>) -> Py<PyAny> {
        if other == 0 { this.into_any().unbind() } else { this.py().NotImplemented() }
    }

    fn __mul__(&self, factor: f64) -> PyResult<Self> {
        let mut scaled = self.copy()?;
        scaled.scale(factor);
        Ok(Self(scaled))
    }

    fn __rmul__(&self, factor: f64) -> PyResult<Self> {
        self.__mul__(factor)
    }

    /// The log-likelihood of the sequences under the model of the E-step.
    #[getter]
    fn log_likelihood(&self) -> f64 {
        self.0.log_likelihood
    }

    /// The number of rows, each counted by the weight of its sequence.
    #[getter]
    fn n_rows(&self) -> f64 {
        self.0.n_rows()
    }

    /// The expected number of sequences that start in each state.
    #[getter]
    fn start<'py>(&self, py: Python<'py>) -> Vector<'py> {
        vector(py, &self.0.start)
    }

    /// The expected number of moves from each state (row) to each state (column).
    #[getter]
    fn transitions<'py>(&self, py: Python<'py>) -> PyResult<Rows<'py>> {
        rows(py, &self.0.transitions)
    }

    /// The expected number of sequences that end in each state.
    #[getter]
    fn end<'py>(&self, py: Python<'py>) -> Vector<'py> {
        vector(py, &self.0.end)
    }

    /// The same statistics of the emissions, with other counts for the chain.
    fn _with_chain(&self, start: Numbers, transitions: Numbers, end: Numbers) -> PyResult<Self> {
        let mut statistics = self.copy()?;
        statistics.start = start.0.into_values();
        statistics.transitions = transitions.0;
        statistics.end = end.0.into_values();
        Ok(Self(statistics))
    }

    /// Each emission's sums, as its family lays them out.
    fn _sums<'py>(&self, py: Python<'py>) -> Vec<Vector<'py>> {
        self.0.emissions.iter().map(|sums| vector(py, sums)).collect()
    }

    /// The same counts for the chain, with other sums for each emission, about the same centres.
    fn _with_sums(&self, sums: Vec<Numbers>) -> PyResult<Self> {
        let mut statistics = self.copy()?;
        statistics.emissions = sums.into_iter().map(|it| it.0.into_values()).collect();
        Ok(Self(statistics))
    }
}
