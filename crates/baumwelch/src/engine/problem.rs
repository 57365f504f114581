//! What the engine runs: weights on paths, with no model behind them.

use std::borrow::Cow;

use super::statistics::Statistics;
use crate::data::Dataset;
use crate::dynamics::{ByRow, Histories, StayTable};
use crate::emission::Evaluator;
use crate::exec::Engine;
use crate::matrix::Matrix;

/// One factor of each row's likelihood.
pub(crate) struct EmissionKernels<'a> {
    /// It reads the block of the data with the same index.
    pub evaluator: Box<dyn Evaluator + 'a>,
    /// The length of the statistics that it adds to.
    pub n_sums: usize,
}

/// A path through a sequence weighs the product of its start, its moves, its rows' likelihoods and
/// its end. The weights lie from 0 to 1, and need not sum to anything. All sizes and values have
/// been checked.
pub(crate) struct Problem<'a> {
    pub engine: &'a Engine,
    pub data: &'a Dataset<'a>,
    /// Its states are these. Known states and state priors are those of their present states.
    pub histories: Histories,
    pub start: Cow<'a, [f64]>,
    /// Row `i`: the weight of each move from state `i`.
    pub transitions: Cow<'a, Matrix>,
    /// `None` is 1 in every state.
    pub end: Option<Vec<f64>>,
    /// Any start and transitions that take the place of those, with zeros in the same places.
    /// Its moves are between present states.
    pub by_row: ByRow<'a>,
    /// The law of each state's stays, which the transitions end; none if every row ends with a move.
    pub stays: Vec<StayTable>,
    pub emissions: Vec<EmissionKernels<'a>>,
}

impl Problem<'_> {
    pub fn n_states(&self) -> usize {
        self.start.len()
    }

    /// Whether it is for the recursions in `semi_markov`.
    pub fn has_durations(&self) -> bool {
        !self.stays.is_empty()
    }

    /// The same problem, for sequences that go on.
    pub fn ignoring_end(self) -> Self {
        Self { end: None, ..self }
    }

    /// The statistics of no data.
    pub fn no_counts(&self) -> Statistics {
        let sums = self.emissions.iter().map(|emission| emission.n_sums);
        Statistics {
            chain: vec![0.0; self.by_row.n_sums],
            stays: vec![Default::default(); self.stays.len()],
            ..Statistics::of_size(self.n_states(), sums)
        }
    }
}
