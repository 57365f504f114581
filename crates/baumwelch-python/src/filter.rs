//! The live filter.

use pyo3::prelude::*;

use crate::arrays::{Rows, Table, Vector, rows, vector};
use crate::call::raised;
use crate::data::Data;
use crate::model::Model;

/// What a filter has seen: its log-probabilities, its number of rows and their log-likelihood.
type Position = (Vec<f64>, usize, f64);

#[pyclass(module = "baumwelch._core")]
pub(crate) struct Filter(baumwelch::Filter);

#[pymethods]
impl Filter {
    /// A filter at the beginning of a sequence, or after the last one of `data`.
    #[new]
    #[pyo3(signature = (model, data=None))]
    fn new(py: Python<'_>, model: &Model, data: Option<&Data>) -> PyResult<Self> {
        let model = model.0.clone();
        match data {
            Some(data) => {
                data.run(py, |engine, data| baumwelch::Filter::after(engine, model, data))
            }
            None => baumwelch::Filter::new(model).map_err(raised),
        }
        .map(Self)
    }

    fn __getnewargs__(&self) -> (Model,) {
        (Model(self.0.model().clone()),)
    }

    fn __getstate__(&self) -> Position {
        (self.0.log_probabilities().to_vec(), self.0.n_rows(), self.0.log_likelihood())
    }

    fn __setstate__(&mut self, position: Position) -> PyResult<()> {
        let (logs, rows, log_likelihood) = position;
        self.0.restore(&logs, rows, log_likelihood).map_err(raised)
    }

    fn reset(&mut self) {
        self.0.reset();
    }

    fn update<'py>(&mut self, py: Python<'py>, row: Table) -> PyResult<Vector<'py>> {
        Ok(vector(py, self.0.update(row.0.values()).map_err(raised)?))
    }

    #[getter]
    fn probabilities<'py>(&self, py: Python<'py>) -> Vector<'py> {
        vector(py, self.0.probabilities())
    }

    #[getter]
    fn log_likelihood(&self) -> f64 {
        self.0.log_likelihood()
    }

    /// The probabilities of the states, and the means and the variances of each emission.
    fn forecast<'py>(
        &self,
        py: Python<'py>,
        steps: usize,
    ) -> PyResult<(Rows<'py>, Vec<Rows<'py>>, Vec<Rows<'py>>)> {
        let forecast = py.detach(|| self.0.forecast(steps)).map_err(raised)?;
        let each =
            |tables: &[_]| tables.iter().map(|table| rows(py, table)).collect::<PyResult<_>>();
        Ok((rows(py, &forecast.states)?, each(&forecast.means)?, each(&forecast.variances)?))
    }
}
