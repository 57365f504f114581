//! `baumwelch residuals`: how surprising each step is.

use anyhow::Result;

use super::per_step::write_steps;
use crate::arguments::{Given, Residuals};
use crate::output::write_to;
use crate::session::Session;
use crate::store::Store;

pub fn run(session: &Session, options: &Residuals) -> Result<()> {
    let (model, data) = super::apply::load(session, &options.apply, true)?;
    let (engine, dataset) = (&session.engine, data.dataset()?);
    let given = match options.given {
        Given::Past => baumwelch::Given::Past,
        Given::Others => baumwelch::Given::Others,
    };
    let mut residuals = Store::zeros(dataset.n_rows() * model.width())?;
    engine
        .residuals_into(&model, &dataset, given, &mut residuals)
        .map_err(|it| data.explain(it))?;
    let mut logs = Store::zeros(dataset.n_rows())?;
    engine
        .row_log_likelihoods_into(&model, &dataset, given, &mut logs)
        .map_err(|it| data.explain(it))?;
    let columns = data.parts.iter().flat_map(|part| &part.columns);
    let names =
        columns.map(|name| format!("{name}_residual")).chain(["log_likelihood".into()]).collect();
    write_to(options.apply.output.as_deref(), |output| {
        write_steps(output, &model, &data, &[], names, &[&residuals, &logs])
    })
}
