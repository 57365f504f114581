//! A chromatin-state model, as ChromHMM keeps it.

mod file;
pub(crate) mod library;
pub(crate) mod marks;
pub(crate) mod order;
pub(crate) mod tables;

use crate::error::{Error, Result, quote};
use crate::files::bins::BinFile;
use crate::files::states::{Ordering, States};

#[derive(Clone)]
pub(crate) struct Model {
    pub marks: Vec<String>,
    /// One probability per state.
    pub start: Vec<f64>,
    /// States × states, by rows; a row is the state left.
    pub transitions: Vec<f64>,
    /// States × marks, by rows: the probabilities of absence and presence.
    /// Both are 0 where a state never saw the mark measured.
    pub emissions: Vec<[f64; 2]>,
    pub ordering: Ordering,
    /// That of the parameters before the last update.
    pub log_likelihood: f64,
    pub iteration: u64,
}

impl Model {
    /// An untrained model whose probabilities are all 0.
    pub fn zeros(states: usize, marks: Vec<String>) -> Self {
        Self {
            start: vec![0.0; states],
            transitions: vec![0.0; states * states],
            emissions: vec![[0.0; 2]; states * marks.len()],
            marks,
            ordering: Ordering::Emission,
            log_likelihood: 0.0,
            iteration: 0,
        }
    }

    pub fn state_count(&self) -> usize {
        self.start.len()
    }

    pub fn states(&self) -> States {
        States::numbered(self.ordering, self.state_count())
    }

    pub fn transition(&self, from: usize, to: usize) -> f64 {
        self.transitions[from * self.state_count() + to]
    }

    pub fn emission(&self, state: usize, mark: usize) -> [f64; 2] {
        self.emissions[state * self.marks.len() + mark]
    }

    /// The model whose state `i` is this one's `order[i]`.
    pub fn with_states(&self, order: &[usize]) -> Self {
        let row = |&from: &usize| order.iter().map(move |&to| self.transition(from, to));
        let emissions =
            |&state: &usize| (0..self.marks.len()).map(move |m| self.emission(state, m));
        Self {
            start: order.iter().map(|&state| self.start[state]).collect(),
            transitions: order.iter().flat_map(row).collect(),
            emissions: order.iter().flat_map(emissions).collect(),
            ..self.clone()
        }
    }

    /// The model whose mark `i` is this one's `order[i]`.
    pub fn with_marks(&self, order: &[usize]) -> Self {
        let row = |state| order.iter().map(move |&mark| self.emission(state, mark));
        Self {
            marks: order.iter().map(|&mark| self.marks[mark].clone()).collect(),
            emissions: (0..self.state_count()).flat_map(row).collect(),
            ..self.clone()
        }
    }

    /// Fails unless `file` has this model's marks, in its order.
    pub fn check_marks(&self, file: &BinFile) -> Result<()> {
        let (own, others) = (&self.marks, &file.header.marks);
        let cause = match own.iter().zip(others.iter()).find(|(own, other)| own != other) {
            Some((own, other)) => {
                format!("{} stands where the model has {}", quote(other), quote(own))
            }
            None if own.len() == others.len() => return Ok(()),
            None => format!("{} marks, but the model has {}", others.len(), own.len()),
        };
        Err(Error::at_line(&file.path, 2, cause))
    }

    /// `K`, or `K_TAG`: the part of a file's name that tells this model from others.
    pub fn stem(&self, tag: Option<&str>) -> String {
        match tag {
            Some(tag) => format!("{}_{tag}", self.state_count()),
            None => self.state_count().to_string(),
        }
    }
}

/// Scales `values` to sum to 1. False, with nothing changed, if they are all 0.
pub(crate) fn normalise(values: &mut [f64]) -> bool {
    let total: f64 = values.iter().sum();
    if total > 0.0 {
        values.iter_mut().for_each(|value| *value /= total);
    }
    total > 0.0
}
