//! What a fit reports, while it runs and at its end.

use super::em::EmRun;
use crate::dynamics::Runaway;
use crate::engine::Statistics;
use crate::math::total;
use crate::model::{Hmm, MStep, Smoothing};

/// What training is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Comparing starts, perhaps on a subsample.
    Search,
    /// Iterating on all the data.
    Train,
}

/// A report made after each round of the search and after each E-step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What training is doing.
    pub stage: Stage,
    /// The iterations that led to `model`, or the round of the search; from 0.
    pub iteration: usize,
    /// The log-likelihood plus the log prior of `model`, or the lower bound if it is variational.
    pub objective: f64,
    /// Its log-likelihood alone, or the log normaliser if it is variational.
    pub log_likelihood: f64,
    /// The best model so far. The search for a variational start reports plain models, which may
    /// have fewer states.
    pub model: &'a Hmm,
    /// The objectives of the iterations before this one; empty during the search.
    pub earlier: &'a [f64],
}

/// The answer to a [`Progress`] report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// Go on.
    Continue,
    /// Count this stage as converged. An iteration still completes its M-step.
    Finish,
    /// Stop now, with the reported model.
    Cancel,
}

/// Why training ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The objective rose by less than the tolerance.
    Converged,
    /// It reached [`max_iterations`](crate::Training::max_iterations) first.
    IterationCap,
    /// It was cancelled or interrupted, and the model is the best so far.
    Cancelled,
}

/// A trained model, and how it came about.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fit {
    /// The trained model.
    pub model: Hmm,
    /// The model's log-likelihood, unless an interruption or `score_last` left it out.
    pub log_likelihood: Option<f64>,
    /// The log-likelihood plus the log prior after each number of iterations, from 0. The
    /// returned model's entry is last; it is absent where `log_likelihood` is. For a variational
    /// model, these are lower bounds on the log evidence.
    pub history: Vec<f64>,
    /// The iterations after the search.
    pub iterations: usize,
    /// The E-steps on all the data. Acceleration makes more than one an iteration.
    pub passes: usize,
    /// Why training ended.
    pub stop: Stop,
    /// States with no expected visits or, in a variational fit, with under half a row.
    pub unvisited: Vec<usize>,
    /// States that collapsed onto tied values, so that only rounding limits their likelihood.
    /// Smoothing prevents that, unless every column is constant.
    pub collapsed: Vec<usize>,
    /// States that the data enter and never leave.
    pub absorbing: Vec<usize>,
    /// Slopes that the data do not hold back, so that their sizes mean nothing.
    pub runaway: Vec<Runaway>,
    /// The rows of the data, each counted by its weight; 0 without any iteration.
    pub rows: f64,
    /// The sequences, likewise.
    pub sequences: f64,
    /// Any smoothing that the fit had. Further M-steps should go on with it.
    pub smoothing: Option<Smoothing>,
    /// After a fit in memory or to one sequence, the probability of each state at the last row of the last sequence.
    pub last_state: Option<Vec<f64>>,
}

/// The most runaway slopes that a warning names.
const MOST_NAMED_SLOPES: usize = 3;

impl Fit {
    /// A sentence for each of the first [`runaway`](Self::runaway) slopes, and one for the rest.
    pub fn runaway_warnings(&self) -> Vec<String> {
        let (named, rest) = self.runaway.split_at(self.runaway.len().min(MOST_NAMED_SLOPES));
        let rest = (!rest.is_empty()).then(|| format!("further slopes run away: {}", rest.len()));
        named.iter().map(|slope| slope.describe(&self.model.state_names)).chain(rest).collect()
    }

    pub(crate) fn new(run: EmRun, stop: Stop) -> Self {
        /// A state with fewer expected exits than this was never seen to end.
        const NO_EXITS: f64 = 0.05;
        let EmRun { model, log_likelihood, history, iterations, passes, objective, latest, .. } =
            run;
        let (MStep { unvisited, collapsed }, counts) = latest
            .unwrap_or_else(|| (MStep::default(), Statistics::of_size(0, std::iter::empty())));
        let is_absorbing = |&(state, moves): &(usize, &[f64])| {
            model.chain.end.is_none()
                && moves[state] >= 1.0
                && total(moves) - moves[state] < NO_EXITS
        };
        let absorbing = counts
            .transitions
            .rows()
            .enumerate()
            .filter(is_absorbing)
            .map(|(state, _)| state)
            .collect();
        let mut runaway =
            model.chain.runaway(&model.covariates, &counts.chain, objective.free.of(None));
        runaway.extend(model.runaway_emission_slopes(&counts.emissions));
        let (rows, sequences, smoothing) =
            (counts.n_rows(), total(&counts.end), objective.smoothing.clone());
        // The end counts of a single sequence are the posterior at its last row.
        let last_state = ((sequences - 1.0).abs() < 1e-9).then_some(counts.end);
        Self {
            model,
            log_likelihood,
            history,
            iterations,
            passes,
            stop,
            unvisited,
            collapsed,
            absorbing,
            runaway,
            rows,
            sequences,
            smoothing,
            last_state,
        }
    }

    /// The lower bound on the log evidence, if the model is variational and has a `log_likelihood`.
    pub fn lower_bound(&self) -> Option<f64> {
        self.model.variational.as_ref().and(self.log_likelihood).and(self.history.last().copied())
    }

    /// Follows a renumbering of the model's states, given as each one's former number.
    pub(crate) fn renumber(&mut self, order: &[usize]) {
        for states in [&mut self.unvisited, &mut self.collapsed, &mut self.absorbing] {
            *states = (0..order.len()).filter(|&new| states.contains(&order[new])).collect();
        }
        let states =
            self.runaway.iter_mut().flat_map(|Runaway { transition, emission, .. }| {
                transition.iter_mut().flatten().chain(emission.iter_mut().map(|(_, state)| state))
            });
        for state in states {
            *state = order.iter().position(|old| old == state).unwrap_or(*state);
        }
        self.last_state =
            self.last_state.take().map(|shares| order.iter().map(|&old| shares[old]).collect());
    }
}
