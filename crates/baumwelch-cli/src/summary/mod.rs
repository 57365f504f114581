//! A model as a few small tables, for the terminal and the report.

mod chain;
mod emissions;
mod table;

use std::fmt::Write;

use anyhow::Result;
use baumwelch::Hmm;

pub use self::chain::{chain_tables, mean_stays, unit_of_time};
pub use self::emissions::emission_tables;
use crate::output::text::{aligned, counted, label};
use crate::saved::{Notes, TrainingNotes, state_names};

pub fn summary(model: &Hmm) -> Result<String> {
    let mut text = counted(model.n_states(), "state");
    if let Some(training) = TrainingNotes::of(model) {
        let (steps, sequences) =
            (counted(training.steps, "step"), counted(training.sequences, "sequence"));
        write!(text, ", trained on {steps} in {sequences}, {}", training.ending())?;
        if let Some(log_likelihood) = training.log_likelihood {
            write!(text, "\nLog-likelihood: {log_likelihood:.4}")?;
        }
        if let Some(lower_bound) = training.lower_bound {
            write!(text, "\nLower bound on the log evidence: {lower_bound:.4}")?;
        }
    }
    let (names, empty) = (state_names(model), model.empty_states());
    if !empty.is_empty() {
        let empty: Vec<_> = empty.iter().map(|&state| label(&names[state])).collect();
        write!(text, "\nEmpty states, which keep their prior: {}", empty.join(", "))?;
    }
    for (title, selectors) in [("Fixed", &model.fixed), ("Shared", &model.shared)] {
        if !selectors.is_empty() {
            let names: Vec<_> = selectors.iter().map(|it| label(&it.to_string())).collect();
            write!(text, "\n{title}: {}", names.join(", "))?;
        }
    }
    text.push('\n');
    for table in emission_tables(model)?.into_iter().chain(chain_tables(model)?) {
        write!(text, "\n{}\n{}", table.title, aligned(&table.rows, table.wordy))?;
    }
    Ok(text)
}
