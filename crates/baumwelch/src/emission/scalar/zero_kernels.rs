//! The kernels of a law with a mass at zero.

use crate::data::Batch;
use crate::emission::evaluator::Evaluator;
use crate::emission::linear::{in_short_batches, in_short_weighted_batches};
use crate::exec::{Isa, dispatch};
use crate::math::*;
use crate::matrix::Matrix;

/// The law's own kernels see zeros as missing cells.
pub(super) struct ZeroKernels<E> {
    law: E,
    /// `[state][column]`: the logarithms of the probability of 0, and of one less the mass.
    logs: Vec<[f64; 2]>,
}

impl<E> ZeroKernels<E> {
    /// `own` has the logarithm of each entry's probability of 0 under the law.
    pub fn new(law: E, masses: &Matrix, own: &[f64]) -> Self {
        let logs = |(&mass, &own): (&f64, &f64)| {
            let zero = if mass > 0.0 { (mass + (1.0 - mass) * own.exp()).ln() } else { own };
            [zero, (-mass).ln_1p()]
        };
        Self { law, logs: masses.values().iter().zip(own).map(logs).collect() }
    }
}

/// Passes `kernel` the batch with its zeros missing.
fn without_zeros(isa: Isa, batch: Batch, kernel: impl FnOnce(Batch)) {
    let mut values = Buffer::zeroed(batch.values.len());
    let any_zero = dispatch!(isa, simd => {
        let mut any = splat(simd, 0.0).is_nan();
        for (out, cells) in values.iter_mut().zip(batch.values) {
            let is_zero = cells.load(simd).simd_eq(0.0);
            out.store(is_zero.select(splat(simd, f64::NAN), cells.load(simd)));
            any |= is_zero;
        }
        any.any_true()
    });
    kernel(Batch { values: &values, any_missing: batch.any_missing || any_zero, ..batch });
}

impl<E: Evaluator> Evaluator for ZeroKernels<E> {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        let (width, states) = (batch.width, self.logs.len() / batch.width);
        for (batch, out) in in_short_batches(batch, out) {
            without_zeros(isa, batch, |rest| self.law.log_likelihoods(isa, rest, out, scratch));
            dispatch!(isa, simd => for (index, &[zero, other]) in self.logs.iter().enumerate() {
                let (state, column) = (index / width, index % width);
                for (cells, out) in batch.values.chunks_exact(width).zip(out.chunks_exact_mut(states)) {
                    let (cell, sum) = (cells[column].load(simd), out[state].load(simd));
                    out[state].store(cell.simd_gt(0.0).select(sum + other, cell.simd_eq(0.0).select(sum + zero, sum)));
                }
            });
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
        let (size, width) = (self.logs.len(), batch.width);
        let (own, counts) = sums.split_at_mut(sums.len() - 2 * size);
        for (batch, weights) in in_short_weighted_batches(batch, weights) {
            without_zeros(isa, batch, |rest| self.law.accumulate(isa, rest, weights, own, scratch));
        }
        dispatch!(isa, simd => for index in 0..size {
            let (state, column, none) = (index / width, index % width, splat(simd, 0.0));
            let (mut zeros, mut others) = (none, none);
            for (cells, weights) in batch.values.chunks_exact(width).zip(weights.chunks_exact(size / width)) {
                let (cell, weight) = (cells[column].load(simd), weights[state].load(simd));
                zeros += cell.simd_eq(0.0).select(weight, none);
                others += cell.simd_gt(0.0).select(weight, none);
            }
            counts[index] += zeros.reduce_sum();
            counts[size + index] += others.reduce_sum();
        });
    }

    fn log_constant(&self) -> Option<fn(&[f64]) -> f64> {
        self.law.log_constant()
    }

    fn cost(&self) -> usize {
        self.law.cost() + 6
    }
}
