//! `baumwelch forecast`.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use baumwelch::emission::Categorical;
use baumwelch::{Emission, Filter, Hmm, Matrix};
use serde_json::{Map, Value};

use super::decode::{extend_header, probability_columns};
use crate::arguments::Forecast;
use crate::bind::load::{self, Future};
use crate::bind::{Data, Part};
use crate::output::csv::{Dialect, end_row};
use crate::output::text::{counted, quoted};
use crate::output::{Sink, check_target, write_json, write_to};
use crate::session::Session;

/// A column with more symbols than this gets only its likeliest one.
const MOST_SYMBOLS: usize = 32;
const DEFAULT_STEPS: u32 = 10;

pub fn run(session: &Session, options: &Forecast) -> Result<()> {
    let (mut model, data) = super::apply::load(session, &options.apply, false)?;
    if let Some(path) = &options.apply.output {
        check_target(path, &options.future)?;
    }
    let (horizons, path) = (horizons(&model, options)?, options.future.as_deref());
    let future = match horizons {
        Some(_) => None,
        None => load::future(session, &model, path, data.sequence_column.as_ref())?,
    };
    let time = model.chain.time.as_ref().map(|time| time.place(&model.covariates));
    let futures = future.map(|future| by_sequence(&future, &data, options.steps)).transpose()?;
    let dataset = data.dataset()?;
    let filtered = session.engine.last_saved_logs(&model, &dataset);
    let filtered = filtered.map_err(|error| data.explain(error))?;
    let mut header = vec!["sequence".to_owned(), "ahead".to_owned()];
    header.extend(probability_columns(&model));
    for part in &data.parts {
        extend_header(&mut header, names(part));
    }
    let (states, mut vocabularies) = (model.n_states(), Vec::new());
    for (emission, part) in model.emissions.iter_mut().zip(&data.parts) {
        let large = part.symbols.len() > MOST_SYMBOLS;
        vocabularies.push(large.then(|| Vocabulary::new(emission)));
        if large && time.is_none() {
            // This spares the filter a forecast of every symbol at every step.
            *emission = Categorical::blank(states, 1)?.into();
        }
    }
    let mut filter = Filter::new(model)?;
    write_to(options.apply.output.as_deref(), |output| {
        if !options.json {
            output.write_all(&Dialect::CSV.header(&header))?;
        }
        for (sequence, ((name, steps), logs)) in data.sequences.iter().zip(&filtered).enumerate() {
            filter.restore(logs, steps.len(), 0.0)?;
            filter.recall(&dataset, sequence)?;
            let future = futures.as_ref().map(|futures| &futures[sequence % futures.len()]);
            let forecast = match (future, &horizons) {
                (Some(future), _) => filter.forecast_given(future),
                (None, Some(horizons)) => filter.forecast_at(horizons),
                (None, None) => filter.forecast(options.steps.unwrap_or(DEFAULT_STEPS) as usize),
            };
            let forecast = forecast.with_context(|| format!("sequence {}", quoted(name)))?;
            for (step, states) in forecast.states.rows().enumerate() {
                let ahead = match (future.zip(time), &horizons) {
                    (Some((future, time)), _) => {
                        (future[step][time] - filter.latest_rows()[0]).into()
                    }
                    (None, Some(horizons)) => horizons[step].into(),
                    (None, None) => (step + 1).into(),
                };
                let mut row = vec![Value::from(name), ahead];
                row.extend(states.iter().copied().map(Value::from));
                for (index, part) in data.parts.iter().enumerate() {
                    let (means, variances) = (&forecast.means[index], &forecast.variances[index]);
                    match &vocabularies[index] {
                        Some(vocabulary) => row.extend(symbol(part, vocabulary.likeliest(states))),
                        None => row.extend(values(part, &means[step], &variances[step])),
                    }
                }
                write_row(output, &header, row, options.json)?;
            }
        }
        Ok(())
    })
}

/// The spans after each last row, for a model in continuous time that needs no table of the future.
fn horizons(model: &Hmm, options: &Forecast) -> Result<Option<Vec<f64>>> {
    let Some(time) = &model.chain.time else {
        ensure!(
            options.horizon.is_empty(),
            "--horizon is for models in continuous time; say --steps"
        );
        return Ok(None);
    };
    if options.future.is_some() || model.covariates.len() > 1 {
        return Ok(None);
    }
    let steps = 1..=options.steps.unwrap_or(DEFAULT_STEPS);
    let usual = steps.map(|step| f64::from(step) * time.usual_gap.unwrap_or(1.0));
    Ok(Some(if options.horizon.is_empty() { usual.collect() } else { options.horizon.clone() }))
}

/// The covariates of the steps after each sequence of `data`, or else one table for all of them.
fn by_sequence(future: &Future, data: &Data, steps: Option<u32>) -> Result<Vec<Matrix>> {
    let first_steps = |rows: std::ops::Range<usize>| {
        let steps = steps.map_or(rows.len(), |steps| steps as usize);
        ensure!(
            steps <= rows.len(),
            "--future has {}, too few for --steps {steps}",
            counted(rows.len(), "row")
        );
        Ok(Matrix::from_fn(steps, future.rows.n_columns(), |step, at| {
            future.rows[rows.start + step][at]
        }))
    };
    if !future.is_grouped {
        return Ok(vec![first_steps(0..future.rows.n_rows())?]);
    }
    let named: HashMap<_, _> = future.sequences.iter().collect();
    let own = |name: &String| {
        let rows = named.get(&name[..]).context("--future has no rows for it");
        rows.cloned().and_then(first_steps).with_context(|| format!("sequence {}", quoted(name)))
    };
    data.sequences.names.iter().map(own).collect()
}

/// The probabilities of many symbols.
struct Vocabulary {
    /// States × symbols.
    probabilities: Matrix,
    /// Each symbol with its greatest probability in any state, the greatest first.
    peaks: Vec<(usize, f64)>,
}

impl Vocabulary {
    fn new(emission: &Emission) -> Self {
        let probabilities = emission.means();
        let peak = |symbol: usize| probabilities.rows().map(|row| row[symbol]).fold(0.0, f64::max);
        let mut peaks: Vec<_> = (0..probabilities.n_columns()).map(peak).enumerate().collect();
        peaks.sort_by(|one, other| other.1.total_cmp(&one.1));
        Self { probabilities, peaks }
    }

    /// The likeliest symbol and its probability, given the probability of each state.
    fn likeliest(&self, states: &[f64]) -> (usize, f64) {
        let mut best = (0, 0.0);
        for &(symbol, peak) in &self.peaks {
            if peak <= best.1 {
                break;
            }
            let rows = self.probabilities.rows().zip(states);
            let probability: f64 = rows.map(|(row, share)| share * row[symbol]).sum();
            if probability > best.1 {
                best = (symbol, probability);
            }
        }
        best
    }
}

fn symbol(part: &Part, (symbol, probability): (usize, f64)) -> [Value; 2] {
    [part.symbols[symbol].clone().into(), probability.into()]
}

/// The columns of a part.
fn names(part: &Part) -> Vec<String> {
    if !part.family.reads_labels() {
        let moments = |name| [format!("{name}_mean"), format!("{name}_sd")];
        return part.columns.iter().flat_map(moments).collect();
    }
    let column = &part.columns[0];
    let shown = part.symbols.iter().filter(|_| part.symbols.len() <= MOST_SYMBOLS);
    let each = shown.map(|symbol| format!("p_{column}_{symbol}"));
    [column.clone(), format!("p_{column}")].into_iter().chain(each).collect()
}

fn values(part: &Part, means: &[f64], variances: &[f64]) -> Vec<Value> {
    if !part.family.reads_labels() {
        let moments = means.iter().zip(variances);
        return moments.flat_map(|(&mean, it)| [mean, it.sqrt()]).map(Value::from).collect();
    }
    let likeliest = (0..means.len())
        .fold(0, |best, symbol| if means[symbol] > means[best] { symbol } else { best });
    let each = means.iter().copied().map(Value::from);
    symbol(part, (likeliest, means[likeliest])).into_iter().chain(each).collect()
}

pub fn write_row(output: Sink, header: &[String], values: Vec<Value>, json: bool) -> Result<()> {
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
