//! `baumwelch estimates`.

use anyhow::{Context, Result, ensure};
use baumwelch::{Cells, Covariate, Estimation, Hmm, Matrix};
use serde_json::Value;

use crate::arguments::{Apply, Uncertainty};
use crate::output::records::{Records, number};
use crate::output::text::{quoted, quoted_list};
use crate::output::{tell, write_to};
use crate::read::table::same_name;
use crate::saved::state_names;
use crate::session::Session;

pub fn run(session: &Session, apply: &Apply, options: &Uncertainty) -> Result<()> {
    let (model, data) = super::apply::load(session, apply, false)?;
    let Uncertainty { level, bootstrap, seed, json, .. } = *options;
    let at = points(&model, &options.at)?;
    let estimation = Estimation { level, at, bootstrap, seed, ..Estimation::default() };
    let spinner = session.spinner("Estimating");
    let estimates = estimation.estimates(&session.engine, &model, &data.dataset()?);
    drop(spinner);
    let (estimates, target) = (estimates.map_err(|it| data.explain(it))?, apply.output.as_deref());
    if options.summary {
        return write_to(target, |output| Ok(writeln!(output, "{estimates}")?));
    }
    estimates.warnings().iter().for_each(|it| tell(format_args!("warning: {it}")));
    let (header, columns): (Vec<_>, Vec<_>) = estimates.columns().into_iter().unzip();
    let states = state_names(&model);
    let cell = |column: &Cells, row: usize| match column {
        Cells::Text(cells) => Value::from(cells[row].clone()),
        Cells::States(cells) => cells[row].map(|state| states[state].clone()).into(),
        Cells::Numbers(cells) => number(cells[row]),
    };
    write_to(target, |output| {
        let mut records = Records::begin(output, header, json)?;
        (0..estimates.rows.len())
            .try_for_each(|row| records.write(columns.iter().map(|it| cell(it, row)).collect()))
    })
}

/// Points × covariates, from the options `--at`. A lone value holds at every point.
fn points(model: &Hmm, options: &[String]) -> Result<Matrix> {
    let names = Vec::from_iter(model.covariates.iter().map(|it| &it.name));
    ensure!(
        options.is_empty() || !names.is_empty(),
        "--at is for covariates, and the model has none"
    );
    let mut columns = vec![Vec::new(); names.len()];
    for option in options {
        let place =
            |(at, _)| names.iter().position(|it| same_name(it, &option[..at])).zip(Some(at));
        let (place, at) = option.match_indices('=').find_map(place).with_context(|| {
            let (option, names) = (quoted(option), quoted_list(&names));
            format!("--at {option} is not NAME=VALUE,… for one of the covariates {names}")
        })?;
        columns[place].extend(cells(&model.covariates[place], &option[at + 1..])?);
    }
    let count = columns.iter().map(Vec::len).max().unwrap_or(0);
    ensure!(
        columns.iter().all(|it| it.len() <= 1 || it.len() == count),
        "--at needs the same number of values for each covariate, or else one"
    );
    Ok(Matrix::from_fn(count, names.len(), |point, place| {
        columns[place].get(point).or(columns[place].first()).copied().unwrap_or(f64::NAN)
    }))
}

/// The numbers, or the indices of the levels, in a `list` with commas.
fn cells(Covariate { name, levels, .. }: &Covariate, list: &str) -> Result<Vec<f64>> {
    let level = |text: &str| levels.iter().position(|it| it == text.trim()).map(|it| it as f64);
    let cell = |text: &str| {
        let (cell, expected) = match levels.is_empty() {
            true => (text.trim().parse().ok().filter(|it: &f64| it.is_finite()), "a number".into()),
            false => (level(text), format!("one of {}", quoted_list(levels))),
        };
        cell.with_context(|| format!("--at {}: {} is not {expected}", quoted(name), quoted(text)))
    };
    // A level may have a comma of its own.
    level(list).map_or_else(|| list.split(',').map(cell).collect(), |only| Ok(vec![only]))
}
