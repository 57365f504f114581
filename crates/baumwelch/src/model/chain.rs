//! The Markov chain of hidden states.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Dirichlet, Params, Statistics, Update, check_distributions, free_probabilities};
use crate::error::expect_size;
use crate::{Matrix, Result, limits};

/// Where the hidden state starts, how it moves and, optionally, where it stops.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chain {
    /// The probability of each first state.
    pub start: Vec<f64>,
    /// Row `i`: the probability of each state after state `i`. Zeros stay zeros in training.
    pub transitions: Matrix,
    /// The probability that a sequence ends after each state. With it, a row of the
    /// transitions and its end probability sum to 1 together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<Vec<f64>>,
    /// The prior on `start`: 1 × states.
    #[serde(default, skip_serializing_if = "Dirichlet::is_flat")]
    pub start_prior: Dirichlet,
    /// The prior on `transitions`: states × states, with one more column where there is an `end`.
    #[serde(default, skip_serializing_if = "Dirichlet::is_flat")]
    pub transition_prior: Dirichlet,
}

impl Chain {
    /// A chain with no end probabilities and flat priors.
    pub fn new(start: Vec<f64>, transitions: Matrix) -> Self {
        Self {
            start,
            transitions,
            end: None,
            start_prior: Dirichlet::default(),
            transition_prior: Dirichlet::default(),
        }
    }

    /// A chain in which every start and every move is equally likely.
    pub fn uniform(states: usize) -> Result<Self> {
        limits::check_states(states)?;
        let share = 1.0 / states as f64;
        Ok(Self::new(vec![share; states], Matrix::filled(states, states, share)))
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let states = self.start.len();
        limits::check_states(states)?;
        self.transitions.expect_shape("the transitions", states, states)?;
        expect_size("end probabilities", states, self.end.as_ref().map_or(states, Vec::len))?;
        check_distributions("start probabilities", &self.start, states)?;
        check_distributions("transitions", self.moves().values(), self.n_moves())?;
        self.start_prior.validate("start prior", 1, states)?;
        self.transition_prior.validate("transition prior", states, self.n_moves())
    }

    fn n_moves(&self) -> usize {
        self.start.len() + usize::from(self.end.is_some())
    }

    /// The transitions, with any end probabilities as a last column: each row is a distribution.
    pub(crate) fn moves(&self) -> Cow<'_, Matrix> {
        with_last_column(&self.transitions, self.end.as_deref())
    }

    /// The inverse of [`moves`](Self::moves).
    pub(crate) fn set_moves(&mut self, moves: &Matrix) {
        let states = self.start.len();
        for (state, row) in moves.rows().enumerate() {
            self.transitions[state].copy_from_slice(&row[..states]);
            if let Some(end) = &mut self.end {
                end[state] = row[states];
            }
        }
    }

    pub(super) fn maximise(&mut self, counts: &Statistics, update: Update) {
        let (states, moves) = (self.start.len(), self.n_moves());
        if update.which.contains(Params::START) {
            let prior = self.start_prior.or_smoothing(update, states);
            prior.maximise(&mut self.start, &counts.start, states);
        }
        let prior = self.transition_prior.or_smoothing(update, moves);
        if update.which.contains(Params::TRANSITIONS) && self.end.is_none() {
            prior.maximise(self.transitions.values_mut(), counts.transitions.values(), states);
        } else if update.which.contains(Params::TRANSITIONS) {
            let counts = with_last_column(&counts.transitions, Some(&counts.end));
            let mut table = self.moves().into_owned();
            prior.maximise(table.values_mut(), counts.values(), moves);
            self.set_moves(&table);
        }
    }

    pub(super) fn n_parameters(&self, which: Params) -> usize {
        usize::from(which.contains(Params::START))
            * free_probabilities(&self.start, self.start.len())
            + usize::from(which.contains(Params::TRANSITIONS))
                * free_probabilities(self.moves().values(), self.n_moves())
    }

    pub(super) fn log_prior(&self, update: Update) -> f64 {
        let mut total = 0.0;
        if update.which.contains(Params::START) {
            total +=
                self.start_prior.or_smoothing(update, self.start.len()).log_density(&self.start);
        }
        if update.which.contains(Params::TRANSITIONS) {
            let prior = self.transition_prior.or_smoothing(update, self.n_moves());
            total += prior.log_density(self.moves().values());
        }
        total
    }
}

fn with_last_column<'a>(square: &'a Matrix, last: Option<&[f64]>) -> Cow<'a, Matrix> {
    let Some(last) = last else { return Cow::Borrowed(square) };
    let states = last.len();
    Cow::Owned(Matrix::from_fn(
        states,
        states + 1,
        |i, j| if j < states { square[i][j] } else { last[i] },
    ))
}
