//! The live filter.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::sync::MutexExt;

use crate::arrays::{Numbers, Rows, Vector, rows, vector};
use crate::call::raised;
use crate::data::Data;
use crate::model::{Model, copy};

/// What a filter has seen: its log-probabilities, its number of rows, their log-likelihood and the
/// latest of them.
type Position = (Vec<f64>, usize, f64, Vec<f64>);

/// Threads that share one take turns, since a forecast runs without the interpreter lock.
#[pyclass(frozen, module = "baumwelch._core")]
pub(crate) struct Filter(Mutex<baumwelch::Filter>);

impl Filter {
    /// Waits without the interpreter lock, which the thread whose turn it is may need.
    fn lock(&self, py: Python<'_>) -> MutexGuard<'_, baumwelch::Filter> {
        self.0.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Filter {
    /// A filter at the beginning of a sequence, or after the last one of `data`.
    #[new]
    #[pyo3(signature = (model, data=None))]
    fn new(py: Python<'_>, model: &Model, data: Option<&Data>) -> PyResult<Self> {
        let model = copy(&model.0).map_err(raised)?;
        match data {
            Some(data) => {
                data.run(py, |engine, data| baumwelch::Filter::after(engine, model, data))
            }
            None => baumwelch::Filter::new(model).map_err(raised),
        }
        .map(|filter| Self(Mutex::new(filter)))
    }

    fn __getnewargs__(&self, py: Python<'_>) -> PyResult<(Model,)> {
        Ok((Model(copy(self.lock(py).model()).map_err(raised)?),))
    }

    fn __getstate__(&self, py: Python<'_>) -> Position {
        let filter = self.lock(py);
        (
            filter.saved_logs(),
            filter.n_rows(),
            filter.log_likelihood(),
            filter.latest_rows().to_vec(),
        )
    }

    fn __setstate__(&self, py: Python<'_>, position: Position) -> PyResult<()> {
        let (logs, rows, log_likelihood, latest) = position;
        self.lock(py).restore_latest_rows(&latest).map_err(raised)?;
        self.lock(py).restore(&logs, rows, log_likelihood).map_err(raised)
    }

    fn reset(&self, py: Python<'_>) {
        self.lock(py).reset();
    }

    fn update<'py>(&self, py: Python<'py>, row: Numbers) -> PyResult<Vector<'py>> {
        Ok(vector(py, self.lock(py).update(row.0.values()).map_err(raised)?))
    }

    #[getter]
    fn probabilities<'py>(&self, py: Python<'py>) -> Vector<'py> {
        vector(py, self.lock(py).probabilities())
    }

    #[getter]
    fn log_likelihood(&self, py: Python<'_>) -> f64 {
        self.lock(py).log_likelihood()
    }

    #[getter]
    fn row_log_likelihood(&self, py: Python<'_>) -> f64 {
        self.lock(py).row_log_likelihood()
    }

    /// The probabilities of the states, and the means and the variances of each emission.
    fn forecast<'py>(
        &self,
        py: Python<'py>,
        steps: usize,
        future: Option<Numbers>,
        horizons: Option<Vec<f64>>,
    ) -> PyResult<(Rows<'py>, Vec<Rows<'py>>, Vec<Rows<'py>>)> {
        let forecast = {
            let filter = &*self.lock(py);
            let forecast = || match (&future, &horizons) {
                (Some(Numbers(future)), _) => filter.forecast_given(future),
                (None, Some(horizons)) => filter.forecast_at(horizons),
                (None, None) => filter.forecast(steps),
            };
            py.detach(forecast).map_err(raised)?
        };
        let each =
            |tables: &[_]| tables.iter().map(|table| rows(py, table)).collect::<PyResult<_>>();
        Ok((rows(py, &forecast.states)?, each(&forecast.means)?, each(&forecast.variances)?))
    }
}
