//! `baumwelch forecast`.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use baumwelch::emission::Categorical;
use baumwelch::{Emission, Filter, Forecast, Hmm, Matrix};
use serde_json::Value;

use super::header::{extend_header, probability_columns};
use crate::arguments;
use crate::bind::future::Future;
use crate::bind::{Data, Part};
use crate::output::records::{Records, number};
use crate::output::text::{counted, quoted};
use crate::output::{check_target, write_to};
use crate::session::Session;

/// A column with more symbols than this gets only its likeliest one.
const MOST_SYMBOLS: usize = 32;
const DEFAULT_STEPS: u32 = 10;

pub fn run(session: &Session, options: &arguments::Forecast) -> Result<()> {
    let (mut model, data) = super::apply::load(session, &options.apply, false)?;
    if let Some(path) = &options.apply.output {
        check_target(path, &options.future)?;
    }
    let (horizons, path) = (horizons(&model, options)?, options.future.as_deref());
    let future = match horizons {
        Some(_) => None,
        None => Future::read(session, &model, path, data.sequence_column.as_ref())?,
    };
    let future_rows =
        future.as_ref().map(|it| by_sequence(it, &data, options.steps)).transpose()?;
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
        if large && model.chain.time.is_none() {
            // This spares the filter a forecast of every symbol at every step.
            *emission = Categorical::blank(states, 1)?.into();
        }
    }
    let mut filter = Filter::new(model)?;
    write_to(options.apply.output.as_deref(), |output| {
        let mut records = Records::begin(output, header, options.json)?;
        for (sequence, ((name, steps), logs)) in data.sequences.iter().zip(&filtered).enumerate() {
            filter.restore(logs, steps.len(), 0.0)?;
            filter.recall(&dataset, sequence)?;
            let (forecast, aheads) = match future.as_ref().zip(future_rows.as_ref()) {
                Some((future, rows)) => given(&filter, steps.len(), future, rows[sequence].clone()),
                None => unaided(&filter, horizons.as_deref(), options.steps),
            }
            .with_context(|| format!("sequence {}", quoted(name)))?;
            for (step, (states, ahead)) in forecast.states.rows().zip(aheads).enumerate() {
                let mut row = vec![Value::from(name), ahead];
                row.extend(states.iter().copied().map(Value::from));
                for (index, part) in data.parts.iter().enumerate() {
                    let (means, variances) = (&forecast.means[index], &forecast.variances[index]);
                    match &vocabularies[index] {
                        Some(vocabulary) => row.extend(symbol(part, vocabulary.likeliest(states))),
                        None => row.extend(values(part, &means[step], &variances[step])),
                    }
                }
                records.write(row)?;
            }
        }
        Ok(())
    })
}

/// The spans after each last row, for a model in continuous time that needs no table of the future.
fn horizons(model: &Hmm, options: &arguments::Forecast) -> Result<Option<Vec<f64>>> {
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

/// The forecast at the `horizons`, or else of some `steps`, and how far ahead each of its rows is.
fn unaided(
    filter: &Filter,
    horizons: Option<&[f64]>,
    steps: Option<u32>,
) -> Result<(Forecast, Vec<Value>)> {
    let Some(horizons) = horizons else {
        let steps = steps.unwrap_or(DEFAULT_STEPS) as usize;
        return Ok((filter.forecast(steps)?, (1..=steps).map(Value::from).collect()));
    };
    Ok((filter.forecast_at(horizons)?, horizons.iter().copied().map(Value::from).collect()))
}

/// The same for these `rows` of the `future`, after a sequence of this `length`.
fn given(
    filter: &Filter,
    length: usize,
    future: &Future,
    rows: Range<usize>,
) -> Result<(Forecast, Vec<Value>)> {
    let (all, model) = (&future.rows, filter.model());
    let own = Matrix::from_fn(rows.len(), all.n_columns(), |step, at| all[rows.start + step][at]);
    let forecast = filter.forecast_given(&own);
    let forecast =
        forecast.map_err(|error| future.explain(error, |at| rows.start + at - length))?;
    let time = model.chain.time.as_ref().map(|time| time.place(&model.covariates));
    let ahead = |step: usize| match time {
        Some(time) => (own[step][time] - filter.latest_rows()[0]).into(),
        None => (step + 1).into(),
    };
    Ok((forecast, (0..rows.len()).map(ahead).collect()))
}

/// The rows of the `future` that follow each sequence of `data`.
fn by_sequence(future: &Future, data: &Data, steps: Option<u32>) -> Result<Vec<Range<usize>>> {
    let first_steps = |rows: Range<usize>| {
        let steps = steps.map_or(rows.len(), |steps| steps as usize);
        ensure!(
            steps <= rows.len(),
            "--future has {}, too few for --steps {steps}",
            counted(rows.len(), "row")
        );
        Ok(rows.start..rows.start + steps)
    };
    if !future.is_grouped {
        return Ok(vec![first_steps(0..future.rows.n_rows())?; data.sequences.names.len()]);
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
        return moments.flat_map(|(&mean, it)| [mean, it.sqrt()]).map(number).collect();
    }
    let likeliest = (0..means.len())
        .fold(0, |best, symbol| if means[symbol] > means[best] { symbol } else { best });
    let each = means.iter().copied().map(Value::from);
    symbol(part, (likeliest, means[likeliest])).into_iter().chain(each).collect()
}
