//! Continuous time among the fields of a model.

use baumwelch::{Hmm, Matrix, Panel, Time};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::rows;
use crate::call::{from_json, raised, to_json};

/// Puts a model in the continuous time that a `panel`, as JSON, describes. Intensities that are left
/// out are blank, and their diagonal plays no part.
pub(crate) fn read_panel(
    mut model: Hmm,
    panel: &str,
    intensities: Option<Matrix>,
    usual_gap: Option<f64>,
) -> PyResult<Hmm> {
    let (panel, states): (Panel, _) = (from_json(panel)?, model.n_states());
    let intensities = intensities.unwrap_or_else(|| Matrix::filled(states, states, 1.0));
    model.chain.time = Some(Time { usual_gap, ..Time::new("", intensities) });
    model.with_time(&panel).map_err(raised)
}

/// Adds the whole of any continuous `time` as JSON, and what an estimator keeps of it.
pub(crate) fn write_time(fields: &Bound<'_, PyDict>, model: &Hmm) -> PyResult<()> {
    let Some((time, panel)) = model.chain.time.as_ref().zip(model.panel()) else { return Ok(()) };
    let mut generator = time.intensities.clone();
    (0..model.n_states()).for_each(|state| generator[state][state] -= time.exit_rate(state));
    fields.set_item("time", to_json(time)?)?;
    fields.set_item("panel", to_json(&panel)?)?;
    fields.set_item("intensities", rows(fields.py(), &generator)?)?;
    fields.set_item("usual_gap", time.usual_gap)
}
