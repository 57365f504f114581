//! The laws of stays, as entries of a model's dictionary.

use baumwelch::{Chain, DurationLaw, Durations};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::rows;
use crate::call::raised;
use crate::dictionary::Fields;

fn parsed(names: Vec<String>) -> PyResult<Vec<DurationLaw>> {
    names.iter().map(|name| name.parse().map_err(raised)).collect()
}

/// The names of the tables that these laws have.
#[pyfunction]
pub(crate) fn duration_tables(laws: Vec<String>) -> PyResult<Vec<&'static str>> {
    Ok(Durations::blank(&parsed(laws)?).tables().map(|(spec, _)| spec.name).collect())
}

/// Gives the chain any durations. Tables that are left out are blank.
pub(crate) fn read_durations(fields: &Fields, chain: &mut Chain) -> PyResult<()> {
    let Some(names) = fields.get("durations")? else { return Ok(()) };
    let mut durations = Durations::blank(&parsed(names)?);
    if fields.get::<Bound<PyAny>>("transitions")?.is_none() {
        *chain = chain.clone().with_durations(&durations.laws).map_err(raised)?;
    }
    durations.tables_mut().try_for_each(|(spec, table)| fields.read_table(spec.name, table))?;
    chain.durations = Some(durations);
    Ok(())
}

pub(crate) fn write_durations(fields: &Bound<'_, PyDict>, chain: &Chain) -> PyResult<()> {
    let Some(durations) = &chain.durations else { return Ok(()) };
    fields.set_item("durations", Vec::from_iter(durations.laws.iter().map(|law| law.name())))?;
    durations.tables().try_for_each(|(spec, it)| fields.set_item(spec.name, rows(fields.py(), it)?))
}
