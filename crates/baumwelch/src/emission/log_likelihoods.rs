//! Log-likelihoods that the caller computes.

use serde::{Deserialize, Serialize};

use super::{Evaluator, Family, Sampler};
use crate::data::{Batch, Support};
use crate::error::expect_size;
use crate::model::{Parameter, Update};
use crate::simd::*;
use crate::{Error, Matrix, Observations, Params, Result, Rng};

/// Any emission at all: the "observations" are a rows × states table of log-likelihoods.
///
/// It has no parameters or statistics; fit your own from the posteriors.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogLikelihoods {
    /// The number of states, and so of columns.
    pub states: usize,
}

impl Family for LogLikelihoods {
    fn width(&self) -> usize {
        self.states
    }

    fn support(&self) -> Support {
        Support::Logarithms
    }

    fn validate(&self, states: usize) -> Result<()> {
        expect_size("columns of log-likelihoods", states, self.states)
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        Box::new(*self)
    }

    fn n_sums(&self) -> usize {
        0
    }

    fn maximise(&mut self, _: &[f64], _: Update) -> Vec<usize> {
        Vec::new()
    }

    fn initialise(&mut self, _: &Observations, _: &Matrix, _: Params, _: &mut Rng) {}

    fn log_prior(&self, _: Update) -> f64 {
        0.0
    }

    fn n_parameters(&self, _: Params) -> usize {
        0
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        Vec::new()
    }

    fn means(&self) -> Matrix {
        Matrix::filled(self.states, 0, 0.0)
    }

    fn variances(&self) -> Matrix {
        self.means()
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        Err(Error::invalid("emissions", "a table of log-likelihoods cannot be sampled"))
    }
}

impl Evaluator for LogLikelihoods {
    fn log_likelihoods(&self, _: Isa, batch: Batch, out: &mut [Lanes], _: &mut Vec<Lanes>) {
        out.copy_from_slice(batch.values);
    }

    fn accumulate(&self, _: Isa, _: Batch, _: &[Lanes], _: &mut [f64], _: &mut Vec<Lanes>) {}

    fn cost(&self) -> usize {
        1
    }
}
