//! Checking a model against data: residuals, the likelihood of each row, and the likeliest paths.

use baumwelch::{Estimation, Given, Matrix};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Rows, Vector, filled, rows};
use crate::call::to_json;
use crate::data::Data;
use crate::model::Model;
use crate::names::Letters;

fn parse(given: &str) -> PyResult<Given> {
    match given {
        "past" => Ok(Given::Past),
        "others" => Ok(Given::Others),
        _ => Err(PyValueError::new_err(format!("given must be 'past' or 'others', not {given:?}"))),
    }
}

#[pyfunction]
pub(crate) fn residuals<'py>(
    py: Python<'py>,
    model: &Model,
    data: &Data,
    given: &str,
) -> PyResult<Rows<'py>> {
    let given = parse(given)?;
    let fill = |out: &mut _| {
        data.run(py, |engine, data| engine.residuals_into(&model.0, data, given, out))
    };
    Ok(filled(py, [data.n_rows(), model.0.width()], fill)?.1)
}

#[pyfunction]
pub(crate) fn row_log_likelihoods<'py>(
    py: Python<'py>,
    model: &Model,
    data: &Data,
    given: &str,
) -> PyResult<Vector<'py>> {
    let given = parse(given)?;
    let fill = |out: &mut _| {
        data.run(py, |engine, data| engine.row_log_likelihoods_into(&model.0, data, given, out))
    };
    Ok(filled(py, data.n_rows(), fill)?.1)
}

/// Paths × rows of states, and paths × sequences of log-probabilities. A sequence that has no more
/// paths gets -1 and -∞.
#[pyfunction]
pub(crate) fn likeliest_paths<'py>(
    py: Python<'py>,
    model: &Model,
    data: &Data,
    count: usize,
) -> PyResult<(Rows<'py, i64>, Rows<'py>)> {
    let found = data.run(py, |engine, data| engine.likeliest_paths(&model.0, data, count))?;
    let count = found.iter().map(Vec::len).max().unwrap_or(0);
    let ((), states) = filled(py, [count, data.n_rows()], |out| {
        out.fill(-1);
        let mut first = 0;
        for paths in &found {
            for (out, path) in out.chunks_exact_mut(data.n_rows()).zip(paths) {
                out[first..]
                    .iter_mut()
                    .zip(&path.states)
                    .for_each(|(out, &state)| *out = state.into());
            }
            first += paths[0].states.len();
        }
        Ok(())
    })?;
    let log = |rank: usize, sequence: usize| {
        found[sequence].get(rank).map_or(f64::NEG_INFINITY, |it| it.log_probability)
    };
    Ok((states, rows(py, &Matrix::from_fn(count, found.len(), log))?))
}

/// As JSON.
#[pyfunction]
pub(crate) fn diagnose(py: Python<'_>, model: &Model, data: &Data) -> PyResult<String> {
    to_json(&data.run(py, |engine, data| engine.diagnose(&model.0, data))?)
}

/// As JSON.
#[pyfunction]
pub(crate) fn histograms(
    py: Python<'_>,
    model: &Model,
    data: &Data,
    most: usize,
) -> PyResult<String> {
    to_json(&data.run(py, |engine, data| engine.histograms(&model.0, data, most))?)
}

/// As JSON.
#[pyfunction]
pub(crate) fn stay_histograms(py: Python<'_>, model: &Model, data: &Data) -> PyResult<String> {
    to_json(&data.run(py, |engine, data| engine.stay_histograms(&model.0, data))?)
}

/// As JSON.
#[pyfunction]
pub(crate) fn curves(
    py: Python<'_>,
    model: &Model,
    data: &Data,
    update: Letters,
    level: f64,
) -> PyResult<String> {
    let estimation = Estimation { level, update: update.0, ..Estimation::default() };
    to_json(&data.run(py, |engine, data| estimation.curves(engine, &model.0, data))?)
}
