//! What the command keeps in a model file's metadata.

use anyhow::Result;
use baumwelch::Hmm;
use serde::{Deserialize, Serialize};

use crate::options::InputNotes;

/// How training went.
#[derive(Clone, Serialize, Deserialize)]
pub struct TrainingNotes {
    pub steps: usize,
    pub sequences: usize,
    pub seed: u64,
    pub outcome: Outcome,
    /// Unknown if training was interrupted before its first pass over all the data.
    pub log_likelihood: Option<f64>,
    /// The lower bound on the log evidence, after a variational fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lower_bound: Option<f64>,
    /// The log-likelihood plus the log prior, or the lower bound, of the start and each iteration.
    pub history: Vec<f64>,
    /// The states that the data entered and never left.
    #[serde(default)]
    pub absorbing: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Converged,
    IterationLimit,
    Interrupted,
}

impl TrainingNotes {
    /// Such as "converged after 12 iterations".
    pub fn ending(&self) -> String {
        let verb = match self.outcome {
            Outcome::Converged => "converged",
            Outcome::IterationLimit => "stopped at the limit",
            Outcome::Interrupted => "interrupted",
        };
        let iterations = self.history.len().saturating_sub(1);
        format!("{verb} after {}", crate::output::text::counted(iterations, "iteration"))
    }
}

/// One entry of the metadata.
pub trait Notes: Serialize + for<'de> Deserialize<'de> {
    const KEY: &str;

    /// The entry of `model`, unless another program wrote it.
    fn of(model: &Hmm) -> Option<Self> {
        Self::deserialize(model.metadata.get(Self::KEY)?).ok()
    }

    fn attach(&self, model: &mut Hmm) -> Result<()> {
        model.metadata.insert(Self::KEY.into(), serde_json::to_value(self)?);
        Ok(())
    }
}

impl Notes for InputNotes {
    const KEY: &str = "input";
}

impl Notes for TrainingNotes {
    const KEY: &str = "training";
}

/// The name of each state, or its number from 0.
pub fn state_names(model: &Hmm) -> Vec<String> {
    names_or_numbers(&model.state_names, model.n_states())
}

pub fn names_or_numbers(names: &[String], count: usize) -> Vec<String> {
    if names.is_empty() {
        (0..count).map(|index| index.to_string()).collect()
    } else {
        names.to_vec()
    }
}
