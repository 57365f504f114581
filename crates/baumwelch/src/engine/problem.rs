//! What the engine runs: weights on paths, with no model behind them.

use super::statistics::Statistics;
use crate::data::Dataset;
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
    pub start: &'a [f64],
    /// Row `i`: the weight of each move from state `i`.
    pub transitions: &'a Matrix,
    /// `None` is 1 in every state.
    pub end: Option<&'a [f64]>,
    pub emissions: Vec<EmissionKernels<'a>>,
}

impl Problem<'_> {
    pub fn n_states(&self) -> usize {
        self.start.len()
    }

    /// The same problem, for sequences that go on.
    pub fn ignoring_end(self) -> Self {
        Self { end: None, ..self }
    }

    /// The statistics of no data.
    pub fn no_counts(&self) -> Statistics {
        Statistics::of_size(self.n_states(), self.emissions.iter().map(|emission| emission.n_sums))
    }
}
