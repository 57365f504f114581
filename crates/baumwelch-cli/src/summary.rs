//! A model as a few small tables, for the terminal and the report.

use std::fmt::Write;

use anyhow::Result;
use baumwelch::{Emission, Hmm, Matrix};
use serde::Serialize;

use crate::bind::{Family, Part};
use crate::output::text::{aligned, brief, counted, label, probability};
use crate::saved::{Notes, TrainingNotes, state_names};

/// Larger tables are cut short; the model file has everything.
const MOST_COLUMNS: usize = 12;
const MOST_TYPICAL_SYMBOLS: usize = 24;

/// A row of names, then a row for each state.
#[derive(Serialize)]
pub struct StateTable {
    pub title: String,
    pub rows: Vec<Vec<String>>,
    /// Whether the cells are words rather than numbers.
    pub wordy: bool,
}

impl StateTable {
    fn new(
        title: String,
        states: &[String],
        columns: &[String],
        cell: impl Fn(usize, usize) -> String,
    ) -> Self {
        let shown = columns.len().min(MOST_COLUMNS);
        let header =
            ["state".into()].into_iter().chain(columns[..shown].iter().map(|name| label(name)));
        let row = |(state, name): (usize, &String)| {
            [label(name)].into_iter().chain((0..shown).map(|column| cell(state, column))).collect()
        };
        let title = if shown < columns.len() {
            format!("{title}, the first {shown} of {}", columns.len())
        } else {
            title
        };
        let rows =
            [header.collect()].into_iter().chain(states.iter().enumerate().map(row)).collect();
        Self { title, rows, wordy: false }
    }
}

pub fn summary(model: &Hmm) -> Result<String> {
    let mut text = counted(model.n_states(), "state");
    if let Some(training) = TrainingNotes::of(model) {
        let (steps, sequences) =
            (counted(training.steps, "step"), counted(training.sequences, "sequence"));
        write!(text, ", trained on {steps} in {sequences}, {}", training.ending())?;
        if let Some(log_likelihood) = training.log_likelihood {
            write!(text, "\nLog-likelihood: {log_likelihood:.4}")?;
        }
    }
    text.push('\n');
    for table in emission_tables(model)?.into_iter().chain(chain_tables(model)?) {
        write!(text, "\n{}\n{}", table.title, aligned(&table.rows, table.wordy))?;
    }
    Ok(text)
}

/// How many steps the model expects each state to last.
pub fn mean_stays(model: &Hmm) -> Result<Vec<String>> {
    /// A longer stay comes from a prior or from rounding, and not from the data.
    const LONGEST: f64 = 1e9;
    let absorbing = TrainingNotes::of(model).map(|notes| notes.absorbing).unwrap_or_default();
    let describe = |(state, stay): (usize, f64)| {
        if stay > LONGEST || absorbing.contains(&state) { "never left".into() } else { brief(stay) }
    };
    Ok(model.chain.mean_stays()?.into_iter().enumerate().map(describe).collect())
}

/// The transitions, unless there are too many to read, and how long states last.
pub fn chain_tables(model: &Hmm) -> Result<Vec<StateTable>> {
    let stays = mean_stays(model)?;
    let (states, chain) = (state_names(model), &model.chain);
    let targets: Vec<_> = states.iter().map(|name| format!("to {name}")).collect();
    let transitions = (states.len() <= MOST_COLUMNS).then(|| {
        StateTable::new("Transitions".into(), &states, &targets, |from, to| {
            probability(chain.transitions[from][to])
        })
    });
    let columns = ["mean stay", "start", "end"].map(String::from);
    let columns = &columns[..2 + usize::from(chain.end.is_some())];
    let visits = StateTable::new("Visits".into(), &states, columns, |state, column| {
        match (column, &chain.end) {
            (0, _) => stays[state].clone(),
            (2, Some(end)) => probability(end[state]),
            _ => probability(chain.start[state]),
        }
    });
    Ok(transitions.into_iter().chain([visits]).collect())
}

pub fn emission_tables(model: &Hmm) -> Result<Vec<StateTable>> {
    let states = state_names(model);
    let table = |(emission, part): (&Emission, Part)| {
        let (means, Part { family, columns, symbols }) = (emission.means(), part);
        let share = |state: usize, column: usize| probability(means[state][column]);
        let title = match &columns[0][..] {
            "symbol" => format!("Emissions ({family})"),
            name => format!("Emissions of {} ({family})", label(name)),
        };
        match family {
            Family::Categorical if symbols.len() > MOST_COLUMNS => {
                let typical = typical_symbols(&means, &symbols);
                let header = ["favours, likeliest first".into()];
                StateTable {
                    wordy: true,
                    ..StateTable::new(title, &states, &header, |state, _| typical[state].clone())
                }
            }
            Family::Categorical => StateTable::new(title, &states, &symbols, share),
            Family::Bernoulli => StateTable::new(
                format!("Emissions ({family}): probability of 1"),
                &states,
                &columns,
                share,
            ),
            Family::Multinomial => {
                let share = |state: usize, column: usize| {
                    probability(means[state][column] / means[state].iter().sum::<f64>())
                };
                StateTable::new(
                    format!("Emissions ({family}): share of the counts"),
                    &states,
                    &columns,
                    share,
                )
            }
            Family::Poisson => StateTable::new(
                format!("Emissions ({family}): rate"),
                &states,
                &columns,
                |state, column| brief(means[state][column]),
            ),
            Family::NegativeBinomial | Family::Gaussian | Family::GaussianMixture => {
                let deviations = emission.variances().map(f64::sqrt);
                let title = format!("Emissions ({family}): mean ± standard deviation");
                StateTable::new(title, &states, &columns, |state, column| {
                    spread(means[state][column], deviations[state][column])
                })
            }
        }
    };
    Ok(model.emissions.iter().zip(Part::all(model)?).map(table).collect())
}

/// A mean to as many places as its deviation needs, so that close states still differ.
fn spread(mean: f64, deviation: f64) -> String {
    match deviation {
        1e-5..1e7 if mean.abs() < 1e12 => {
            let places = (2.0 - deviation.log10().floor()).max(0.0) as usize;
            format!("{mean:.places$} ± {deviation:.places$}")
        }
        _ => format!("{} ± {}", brief(mean), brief(deviation)),
    }
}

/// For each state, the symbols that no other state emits more often.
fn typical_symbols(probabilities: &Matrix, symbols: &[String]) -> Vec<String> {
    let mut favoured = vec![Vec::new(); probabilities.n_rows()];
    for symbol in 0..symbols.len() {
        let of = |state: &usize| probabilities[*state][symbol];
        let state =
            (0..favoured.len()).max_by(|one, other| of(one).total_cmp(&of(other))).unwrap_or(0);
        favoured[state].push(symbol);
    }
    let list = |(mut favoured, row): (Vec<usize>, &[f64])| {
        favoured.sort_by(|&one, &other| row[other].total_cmp(&row[one]));
        let shown =
            favoured.iter().take(MOST_TYPICAL_SYMBOLS).map(|&symbol| label(&symbols[symbol]));
        let more = (favoured.len() > MOST_TYPICAL_SYMBOLS).then(|| "…".into());
        shown.chain(more).collect::<Vec<_>>().join(" ")
    };
    favoured.into_iter().zip(probabilities.rows()).map(list).collect()
}
