//! The kernels of a family, for a chain in which several consecutive states stand for each of its own.

use super::evaluator::Evaluator;
use crate::data::Batch;
use crate::exec::Isa;
use crate::math::{Lanes, add};

struct Repeated<'a> {
    own: Box<dyn Evaluator + 'a>,
    times: usize,
}

/// The kernels in which each of the states of these comes this many `times`.
pub(crate) fn repeated<'a>(own: Box<dyn Evaluator + 'a>, times: usize) -> Box<dyn Evaluator + 'a> {
    if times == 1 { own } else { Box::new(Repeated { own, times }) }
}

impl Evaluator for Repeated<'_> {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        let size = out.len() / self.times;
        self.own.log_likelihoods(isa, batch, &mut out[..size], scratch);
        for at in (0..size).rev() {
            let log = out[at];
            out[at * self.times..][..self.times].fill(log);
        }
    }

    fn accumulate(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        let mut totals = vec![Lanes::ZERO; weights.len() / self.times];
        for (total, run) in totals.iter_mut().zip(weights.chunks_exact(self.times)) {
            run.iter().for_each(|weight| add(&mut total.0, &weight.0));
        }
        self.own.accumulate(isa, batch, &totals, sums, scratch);
    }

    fn log_constant(&self) -> Option<fn(&[f64]) -> f64> {
        self.own.log_constant()
    }

    fn cost(&self) -> usize {
        self.own.cost().div_ceil(self.times)
    }
}
