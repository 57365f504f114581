//! Many fits, or many models' scores, in one call.

use pyo3::prelude::*;

use crate::arrays::{Rows, rows};
use crate::call::{detached, raised};
use crate::data::Data;
use crate::model::Model;
use crate::training::{Fit, Training};

/// For each job, its `Fit` or the exception that ended it.
#[pyfunction]
pub(crate) fn fit_each(
    py: Python<'_>,
    jobs: Vec<(Py<Training>, Py<Model>, Py<Data>)>,
    threads: usize,
) -> PyResult<Vec<Py<PyAny>>> {
    let jobs = jobs
        .iter()
        .map(|(training, model, data)| (&training.get().0, &model.get().0, data.get().dataset()));
    let fits = detached(py, threads, |engine, _| Ok(engine.fit_each(jobs)))?;
    let outcome = |fit| match fit {
        Ok(fit) => Ok(Py::new(py, Fit::new(py, fit)?)?.into_any()),
        Err(error) => Ok(raised(error).into_value(py).into_any()),
    };
    fits.into_iter().map(outcome).collect()
}

/// Sequences × models: the log-likelihoods.
#[pyfunction]
pub(crate) fn score_table<'py>(
    py: Python<'py>,
    models: Vec<Py<Model>>,
    data: &Data,
) -> PyResult<Rows<'py>> {
    let models = models.iter().map(|model| &model.get().0);
    rows(py, &data.run(py, |engine, data| engine.score_table(models, data))?)
}
