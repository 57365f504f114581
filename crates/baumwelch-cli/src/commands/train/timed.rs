//! What the options of continuous time add to a new model and to the columns that it reads.

use anyhow::{Result, ensure};
use baumwelch::Hmm;

use crate::arguments::{ByColumn, Train};
use crate::bind::Family;
use crate::options::Reading;
use crate::read::table::same_name;

/// How to read the input, and the families that are asked for, with the columns that record states or
/// deaths among them.
pub fn columns(options: &Train) -> Result<(Reading, Vec<ByColumn<Family>>)> {
    let (mut reading, mut families) = (options.reading.clone(), options.shape.families()?);
    let timing = &options.shape.timing;
    ensure!(
        timing.exact_death.is_empty()
            || timing.recorded_column.is_some()
            || !(families.is_empty() && reading.columns.is_empty()),
        "--exact-death needs --recorded-column, or else the columns to model in --columns"
    );
    let categorical: Family = "categorical".parse().map_err(anyhow::Error::msg)?;
    let is_one_each = families.iter().filter(|(name, _)| name.is_none()).count() > 1;
    for column in timing.categorical_columns() {
        let is_it = |name: &String| same_name(name, column);
        if !families.iter().any(|(name, _)| name.as_ref().is_some_and(is_it)) {
            families.push((Some(column.into()), categorical));
        }
        if !reading.columns.is_empty() && !reading.columns.iter().any(is_it) {
            reading.columns.push(column.into());
            families.extend(is_one_each.then_some((None, categorical)));
        }
    }
    Ok((reading, families))
}

/// Puts a model whose columns have names in continuous time, if the options ask for that.
pub fn apply(model: Hmm, options: &Train) -> Result<Hmm> {
    let spelt = |column: &str| {
        let found = model.column_names.iter().find(|name| same_name(name, column));
        found.map_or(column, |name| name).to_owned()
    };
    match options.shape.timing.panel(spelt) {
        Some(panel) => Ok(model.with_time(&panel)?),
        None => Ok(model),
    }
}
