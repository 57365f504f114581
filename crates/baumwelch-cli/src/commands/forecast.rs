//! `baumwelch forecast`.

use anyhow::Result;
use baumwelch::Filter;
use serde_json::{Map, Value};

use super::decode::{extend_header, probability_columns};
use crate::Session;
use crate::arguments::Forecast;
use crate::bind::{Family, Part};
use crate::output::table::{Dialect, end_row};
use crate::output::{Sink, write_json, write_to};

/// A column with more symbols than this gets only its likeliest one.
const MOST_SYMBOLS: usize = 32;

pub fn run(session: &Session, options: &Forecast) -> Result<()> {
    let (model, data) = super::load(session, &options.apply, false)?;
    let filtered = session.engine.last_log_filter(&model, &data.dataset()?);
    let filtered = filtered.map_err(|error| data.explain(error))?;
    let mut header = vec!["sequence".to_owned(), "ahead".to_owned()];
    header.extend(probability_columns(&model));
    for part in &data.parts {
        extend_header(&mut header, names(part));
    }
    let mut filter = Filter::new(model)?;
    write_to(options.apply.output.as_deref(), |output| {
        if !options.json {
            output.write_all(&Dialect::CSV.header(&header))?;
        }
        for ((name, steps), logs) in data.sequences.iter().zip(filtered.rows()) {
            filter.restore(logs, steps.len(), 0.0)?;
            let forecast = filter.forecast(options.steps as usize)?;
            for (step, states) in forecast.states.rows().enumerate() {
                let mut row = vec![Value::from(name), (step + 1).into()];
                row.extend(states.iter().copied().map(Value::from));
                for (index, part) in data.parts.iter().enumerate() {
                    row.extend(values(
                        part,
                        &forecast.means[index][step],
                        &forecast.variances[index][step],
                    ));
                }
                write_row(output, &header, row, options.json)?;
            }
        }
        Ok(())
    })
}

/// The columns that [`values`] fills.
fn names(part: &Part) -> Vec<String> {
    let first = &part.columns[0];
    match part.family {
        Family::Categorical => {
            let each = part.symbols.iter().filter(|_| part.symbols.len() <= MOST_SYMBOLS);
            [first.clone(), format!("p_{first}")]
                .into_iter()
                .chain(each.map(|symbol| format!("p_{first}_{symbol}")))
                .collect()
        }
        _ => part
            .columns
            .iter()
            .flat_map(|name| [format!("{name}_mean"), format!("{name}_sd")])
            .collect(),
    }
}

fn values(part: &Part, means: &[f64], variances: &[f64]) -> Vec<Value> {
    match part.family {
        Family::Categorical => {
            let likeliest = (0..means.len())
                .fold(0, |best, symbol| if means[symbol] > means[best] { symbol } else { best });
            let each =
                means.iter().filter(|_| means.len() <= MOST_SYMBOLS).copied().map(Value::from);
            [part.symbols[likeliest].clone().into(), means[likeliest].into()]
                .into_iter()
                .chain(each)
                .collect()
        }
        _ => means
            .iter()
            .zip(variances)
            .flat_map(|(&mean, variance)| [mean.into(), variance.sqrt().into()])
            .collect(),
    }
}

fn write_row(output: Sink, header: &[String], values: Vec<Value>, json: bool) -> Result<()> {
    if json {
        return write_json(output, &header.iter().cloned().zip(values).collect::<Map<_, _>>());
    }
    let mut row = Vec::new();
    for value in values {
        match value.as_f64() {
            Some(number) => Dialect::CSV.push_number(&mut row, number),
            None => Dialect::CSV.push_text(&mut row, value.as_str().unwrap_or("").as_bytes()),
        }
    }
    end_row(&mut row);
    Ok(output.write_all(&row)?)
}
