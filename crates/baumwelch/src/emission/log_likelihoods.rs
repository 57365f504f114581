//! Log-likelihoods that the caller computes.

use serde::{Deserialize, Serialize};

use super::evaluator::{Evaluator, Weighted};
use super::family::{Family, Sampler, Shape};
use crate::data::{Batch, Support};
use crate::error::{Error, Result, expect_size};
use crate::exec::Isa;
use crate::math::*;
use crate::matrix::Matrix;
use crate::params::{Params, Update};

/// Any emission at all: the "observations" are a rows × states table of log-likelihoods.
///
/// It has no parameters or statistics; fit your own from the posteriors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogLikelihoods {
    /// The number of states, and so of columns.
    pub states: usize,
}

crate::tables!(LogLikelihoods as "log_likelihoods", |_family| [] []);

impl Family for LogLikelihoods {
    fn width(&self) -> usize {
        self.states
    }

    fn support(&self) -> Support {
        Support::Logarithms
    }

    fn reset(&mut self, shape: Shape) -> Result<()> {
        self.states = shape.states;
        Ok(())
    }

    fn validate(&self, states: usize) -> Result<()> {
        expect_size("columns of log-likelihoods", states, self.states)
    }

    fn evaluator(&self, _: Isa) -> Box<dyn Evaluator + '_> {
        Box::new(*self)
    }

    fn n_sums(&self) -> usize {
        0
    }

    fn maximise(&mut self, _: &[f64], _: Update) -> Vec<usize> {
        Vec::new()
    }

    fn gradient(&self, _: &[f64]) -> Vec<Matrix> {
        Vec::new()
    }

    fn initialise(&mut self, _: Weighted, _: Params, _: &mut Rng) {}

    fn log_prior(&self, _: Update) -> f64 {
        0.0
    }

    fn moments(&self) -> (Matrix, Matrix) {
        (Matrix::filled(self.states, 0, 0.0), Matrix::filled(self.states, 0, 0.0))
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
