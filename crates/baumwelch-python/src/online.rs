//! Updating a model after its fit, by M-steps or by online EM.

use baumwelch::MStep;
use pyo3::prelude::*;

use crate::call::{from_json, raised, to_json};
use crate::data::Data;
use crate::model::{Model, check_room, copy};
use crate::names::Letters;
use crate::statistics::Statistics;

/// The models and statistics, old and new, that a step of online EM may hold at once.
const STEP_COPIES: usize = 10;

/// An updated model, its unvisited states and its collapsed ones.
type Update = (Model, Vec<usize>, Vec<usize>);

/// What training leaves for later updates: its smoothing, its running average and its last row.
#[pyclass(frozen, module = "baumwelch._core")]
#[derive(Clone)]
pub(crate) struct Online(pub baumwelch::Online);

#[pymethods]
impl Online {
    #[new]
    #[pyo3(signature = (json=None))]
    fn new(json: Option<&str>) -> PyResult<Self> {
        Ok(Self(json.map(from_json).transpose()?.unwrap_or_default()))
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((to_json(&self.0)?,))
    }

    /// A fresh average, in which the model so far stands for `rows` rows.
    #[pyo3(signature = (rows, sequences=None))]
    fn after(&self, rows: f64, sequences: Option<f64>) -> Self {
        Self(self.0.clone().after_sequences(rows, sequences.unwrap_or(rows)))
    }

    fn log_prior(&self, model: &Model, which: Letters) -> PyResult<f64> {
        model.validate()?;
        Ok(model.0.smoothed_log_prior(which.0, self.0.smoothing()))
    }

    fn m_step(
        &self,
        py: Python,
        model: &Model,
        of: &Statistics,
        which: Letters,
    ) -> PyResult<Update> {
        let mut model = copy(&model.0).map_err(raised)?;
        let step = py.detach(|| model.smoothed_m_step(&of.0, which.0, self.0.smoothing()));
        let MStep { unvisited, collapsed } = step.map_err(raised)?;
        Ok((Model(model), unvisited, collapsed))
    }

    /// The average after one more batch, and the update that it gives.
    fn update(
        &self,
        py: Python<'_>,
        model: &Model,
        batch: &Data,
        which: Letters,
        decay: Option<f64>,
        continues: bool,
    ) -> PyResult<(Self, Update)> {
        batch.run(py, |engine, batch| {
            check_room(&model.0, STEP_COPIES)?;
            let (mut model, mut online) = (model.0.clone(), self.0.clone());
            if let Some(decay) = decay {
                online = online.with_decay(decay)?;
            }
            let step = online.update(engine, &mut model, batch, continues, which.0)?;
            Ok((Self(online), (Model(model), step.unvisited, step.collapsed)))
        })
    }
}
