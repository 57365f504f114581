//! Standard errors and intervals.

use baumwelch::{Cells, Estimation, Quantity, Summary};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::arrays::Numbers;
use crate::call::raised;
use crate::data::Data;
use crate::model::Model;
use crate::names::Letters;

/// A fit's table of estimates.
#[pyclass(frozen, module = "baumwelch._core")]
pub(crate) struct Estimates(baumwelch::Estimates);

/// A summary as text, and its facts, rows and notes.
type Readable = (String, Vec<[String; 2]>, Vec<Vec<String>>, Vec<String>);

#[pymethods]
impl Estimates {
    /// `bootstrap` is the number of data sets, and the seed.
    #[new]
    fn new(
        py: Python<'_>,
        model: &Model,
        data: &Data,
        update: Letters,
        level: f64,
        at: Option<Numbers>,
        bootstrap: Option<(usize, u64)>,
    ) -> PyResult<Self> {
        let (at, (bootstrap, seed)) = (at.map(|it| it.0).unwrap_or_default(), bootstrap.unzip());
        let estimation =
            Estimation { level, update: update.0, at, bootstrap, seed: seed.unwrap_or(0) };
        data.run(py, |engine, data| estimation.estimates(engine, &model.0, data)).map(Self)
    }

    /// Each column's name, and a list of its cells.
    fn columns(&self, py: Python<'_>) -> PyResult<Vec<(String, Py<PyAny>)>> {
        let list = |cells| match cells {
            Cells::Text(cells) => cells.into_py_any(py),
            Cells::States(cells) => cells.into_py_any(py),
            Cells::Numbers(cells) => cells.into_py_any(py),
        };
        self.0.columns().into_iter().map(|(name, cells)| Ok((name, list(cells)?))).collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }

    fn summary(&self) -> Readable {
        let summary = self.0.summary();
        let text = summary.to_string();
        let Summary { facts, rows, notes, .. } = summary;
        (text, facts, rows, notes)
    }
}

type Row = (&'static str, [Option<usize>; 2], [Option<String>; 2], bool, f64);

/// For each of a model's quantities: its parameter, its two states, its column and term, whether it
/// holds at the covariates' centres, and its value.
#[pyfunction]
pub(crate) fn quantities(model: &Model) -> PyResult<Vec<Row>> {
    let row = |(Quantity { parameter, column, state, to, term, at, .. }, value)| {
        (parameter, [state, to], [column, term], !at.is_empty(), value)
    };
    Ok(model.0.quantities().map_err(raised)?.into_iter().map(row).collect())
}
