//! The Markov chain of hidden states.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::durations::Durations;
use super::effects::Effects;
use super::time::Time;
use crate::error::{Result, expect_size};
use crate::limits;
use crate::math::total;
use crate::matrix::Matrix;
use crate::params::{Dirichlet, Domain, Hyperparameter, Params, Spec, Update};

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
    /// Dirichlet concentrations for `start`: 1 × states. 1 is flat.
    #[serde(default = "Hyperparameter::one", skip_serializing_if = "Hyperparameter::is_one")]
    pub start_prior: Hyperparameter,
    /// The same for `transitions`: states × states, with one more column where there is an `end`.
    #[serde(default = "Hyperparameter::one", skip_serializing_if = "Hyperparameter::is_one")]
    pub transition_prior: Hyperparameter,
    /// How covariates change the transitions. Those of a row drive the move into it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transition_effects: Option<Effects>,
    /// How the covariates of a sequence's first row change the start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_effects: Option<Effects>,
    /// Whether a sequence starts in the long-run distribution of its first row's transitions.
    /// `start` then plays no part, and training sets it to that of `transitions`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stationary_start: bool,
    /// How it moves if each row has its own time. `transitions` then only describe a usual gap, and
    /// training sets them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// How long each state lasts, unless all its stays are geometric.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub durations: Option<Durations>,
}

impl Chain {
    /// Its tables: the start as one column, and the [`moves`](Self::moves).
    pub(crate) const SPECS: [Spec; 2] = [
        Spec { name: "start", kind: Params::START, domain: Domain::Shares },
        Spec { name: "transitions", kind: Params::TRANSITIONS, domain: Domain::Distribution },
    ];

    /// The tables that follow those, where it has such [`effects`](Self::effects).
    pub(crate) const SLOPE_SPECS: [Spec; 2] = [
        Spec { name: "transition_slopes", kind: Params::TRANSITIONS, domain: Domain::Real },
        Spec { name: "start_slopes", kind: Params::START, domain: Domain::Real },
    ];

    /// A chain with no end probabilities and flat priors.
    pub fn new(start: Vec<f64>, transitions: Matrix) -> Self {
        let (start_prior, transition_prior) = (Hyperparameter::one(), Hyperparameter::one());
        Self {
            start,
            transitions,
            end: None,
            start_prior,
            transition_prior,
            transition_effects: None,
            start_effects: None,
            stationary_start: false,
            time: None,
            durations: None,
        }
    }

    /// A chain in which every start and every move is equally likely.
    pub fn uniform(states: usize) -> Result<Self> {
        Self::blank(states, false)
    }

    /// [`uniform`](Self::uniform), with end probabilities if it `ends`.
    pub fn blank(states: usize, ends: bool) -> Result<Self> {
        limits::check_states(states)?;
        limits::check_table_memory(states * states)?;
        let share = 1.0 / (states + usize::from(ends)) as f64;
        let chain =
            Self::new(vec![1.0 / states as f64; states], Matrix::filled(states, states, share));
        Ok(Self { end: ends.then(|| vec![share; states]), ..chain })
    }

    /// Any effects of covariates on the transitions, and on the start.
    pub(crate) fn effects(&self) -> [Option<&Effects>; 2] {
        [self.transition_effects.as_ref(), self.start_effects.as_ref()]
    }

    /// Each table of slopes that it has.
    pub(crate) fn slopes(&self) -> impl Iterator<Item = (Spec, &Matrix)> {
        let tables = Self::SLOPE_SPECS.into_iter().zip(self.effects());
        tables.filter_map(|(spec, effects)| Some((spec, &effects?.slopes)))
    }

    /// The same tables, to change.
    pub(crate) fn slopes_mut(&mut self) -> impl Iterator<Item = (Spec, &mut Matrix)> {
        let effects = [self.transition_effects.as_mut(), self.start_effects.as_mut()];
        let tables = Self::SLOPE_SPECS.into_iter().zip(effects);
        tables.filter_map(|(spec, effects)| Some((spec, &mut effects?.slopes)))
    }

    /// Whether covariates change its start or its transitions.
    pub fn has_effects(&self) -> bool {
        self.transition_effects.is_some() || self.start_effects.is_some()
    }

    /// Whether it has neither covariates nor a stationary start.
    pub fn is_plain(&self) -> bool {
        !self.has_effects() && !self.stationary_start
    }

    /// The chain with these probabilities at every row, and a start of its own.
    pub(crate) fn plain(&self) -> Self {
        Self {
            transition_effects: None,
            start_effects: None,
            stationary_start: false,
            time: None,
            ..self.clone()
        }
    }

    /// Gives state `s` the parameters of state `order[s]`. Priors stay in place.
    pub(crate) fn permute(&mut self, order: &[usize]) {
        let states = order.len();
        let pick = |values: &[f64]| order.iter().map(|&state| values[state]).collect::<Vec<_>>();
        (self.start, self.end) = (pick(&self.start), self.end.as_deref().map(pick));
        self.transitions =
            Matrix::from_fn(states, states, |from, to| self.transitions[order[from]][order[to]]);
        self.time.iter_mut().for_each(|time| time.permute(order));
        self.durations.iter_mut().for_each(|durations| durations.permute(order));
        if let Some(effects) = &mut self.transition_effects {
            let source = |row: usize| order[row / states] * states + order[row % states];
            effects.rearrange(self.transitions.values(), states, source);
        }
        if let Some(effects) = &mut self.start_effects {
            effects.rearrange(&self.start, states, |row| order[row]);
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let states = self.start.len();
        limits::check_states(states)?;
        self.transitions.expect_shape("the transitions", states, states)?;
        expect_size("end probabilities", states, self.end.as_ref().map_or(states, Vec::len))?;
        Domain::Distribution.check("start probabilities", &self.start, states)?;
        Domain::Distribution.check("transitions", self.moves().values(), self.n_moves())?;
        self.validate_durations()?;
        self.start_prior.validate("start prior", (1, states), 1.0)?;
        self.transition_prior.validate("transition prior", (states, self.n_moves()), 1.0)
    }

    fn n_moves(&self) -> usize {
        self.start.len() + usize::from(self.end.is_some())
    }

    pub(crate) fn start_column(&self) -> Matrix {
        Matrix::from_fn(self.start.len(), 1, |state, _| self.start[state])
    }

    /// The transitions, with any end probabilities as a last column: each row is a distribution.
    pub(crate) fn moves(&self) -> Cow<'_, Matrix> {
        with_last_column(&self.transitions, self.end.as_deref())
    }

    /// Expected `moves` and ends, laid out like the [`moves`](Self::moves).
    pub(crate) fn move_counts<'a>(&self, moves: &'a Matrix, end: &[f64]) -> Cow<'a, Matrix> {
        with_last_column(moves, self.end.is_some().then_some(end))
    }

    /// Lets `edit` change the [`moves`](Self::moves).
    pub(crate) fn edit_moves(&mut self, edit: impl FnOnce(&mut Matrix)) {
        let Some(end) = &mut self.end else { return edit(&mut self.transitions) };
        let mut moves = with_last_column(&self.transitions, Some(end)).into_owned();
        edit(&mut moves);
        for ((row, end), moves) in self.transitions.rows_mut().zip(end).zip(moves.rows()) {
            row.copy_from_slice(&moves[..row.len()]);
            *end = moves[row.len()];
        }
    }

    /// The M-step of a plain chain, from the expected starts, moves and ends.
    pub(crate) fn maximise(&mut self, start: &[f64], moves: &Matrix, end: &[f64], update: Update) {
        // The free states divide what the fixed ones leave.
        let prior = Dirichlet::new(&self.start_prior, start.len(), update);
        let weight = |&state: &usize| {
            if self.start[state] > 0.0 { start[state] + prior.pseudocount(state) } else { 0.0 }
        };
        let free = &update.free[0];
        let weights: Vec<f64> = free.iter().map(|states| states.iter().map(weight).sum()).collect();
        let shares: Vec<f64> = free.iter().flatten().map(|&state| self.start[state]).collect();
        let free_share = if shares.len() == start.len() { 1.0 } else { shares.iter().sum() };
        let total = total(&weights);
        for (states, weight) in free.iter().zip(&weights) {
            let each = free_share * weight / total / states.len() as f64;
            for &state in states {
                self.start[state] = Domain::Shares.accept(self.start[state], each);
            }
        }

        let counts = self.move_counts(moves, end);
        let concentrations = std::mem::take(&mut self.transition_prior);
        let prior = Dirichlet::new(&concentrations, self.n_moves(), update);
        self.edit_moves(|moves| prior.maximise(moves, counts.values(), &update.free[1]));
        self.transition_prior = concentrations;
    }

    pub(crate) fn log_prior(&self, update: Update) -> f64 {
        let start = Dirichlet::new(&self.start_prior, self.start.len(), update);
        let moves = Dirichlet::new(&self.transition_prior, self.n_moves(), update);
        let free_start = if self.stationary_start { &Vec::new() } else { &update.free[0] };
        let of_moves = match &self.time {
            Some(time) => time.log_prior(update),
            None => moves.log_density(&self.moves(), &update.free[1]),
        };
        start.log_density(&self.start_column(), free_start) + of_moves
    }
}

fn with_last_column<'a>(square: &'a Matrix, last: Option<&[f64]>) -> Cow<'a, Matrix> {
    let Some(last) = last else { return Cow::Borrowed(square) };
    let entry = |i: usize, j: usize| square[i].get(j).copied().unwrap_or(last[i]);
    Cow::Owned(Matrix::from_fn(last.len(), last.len() + 1, entry))
}
