//! The two kernels through which the engine sees an emission.

use super::marks::Marks;
use crate::data::{Batch, LaneRows, Observations};
use crate::exec::Isa;
use crate::math::{Buffer, LANES, Lanes};
use crate::matrix::Matrix;

/// A family's kernels. Batches hold from 1 to about 64 steps; `scratch` is theirs to reuse.
pub(crate) trait Evaluator: Send + Sync {
    /// Writes `out[step][state]`: finite or -∞, never NaN. Missing cells are marginalised.
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>);

    /// Adds each row's statistics, weighted by `weights[step][state]`. A weight is any finite
    /// number ≥ 0 (a posterior, or the sum of those of equal rows); padding has weight 0.
    fn accumulate(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    );

    /// The part of a row's log-likelihood that no parameter affects, if there is one.
    /// `log_likelihoods` leaves it out, so that training computes it once.
    fn log_constant(&self) -> Option<fn(&[f64]) -> f64> {
        None
    }

    /// Its terms, if its columns are independent marks and its statistics their counts.
    fn marks(&self) -> Option<Marks<'_>> {
        None
    }

    /// Roughly the vector operations that `log_likelihoods` spends per step and state.
    fn cost(&self) -> usize;
}

/// Steps per batch when a whole table of rows goes through a kernel.
const TABLE_STEPS: usize = 16;

impl dyn Evaluator + '_ {
    /// Passes `sink` the log-likelihoods, less any constant, of each eight rows: `(first row, [state])`.
    pub(crate) fn tabulate(
        &self,
        isa: Isa,
        rows: &Observations,
        states: usize,
        mut sink: impl FnMut(usize, &mut [Lanes]),
    ) {
        let (lanes, steps) =
            (LaneRows::consecutive(0..rows.n_rows()), rows.n_rows().div_ceil(LANES));
        let (mut values, mut scratch) = (Buffer::zeroed(0), Buffer::zeroed(0));
        let mut out = Buffer::zeroed(steps.min(TABLE_STEPS) * states);
        for first in (0..steps).step_by(TABLE_STEPS) {
            let block = first..steps.min(first + TABLE_STEPS);
            let out = &mut out[..block.len() * states];
            let batch = rows.batch(isa, &lanes, block.clone(), &mut values);
            self.log_likelihoods(isa, batch, out, &mut scratch);
            block.zip(out.chunks_exact_mut(states)).for_each(|(step, out)| sink(step * LANES, out));
        }
    }

    /// Adds the statistics of all `rows`, row `t` weighing `weights(t)[s]` in state `s`.
    pub(crate) fn accumulate_rows<'w>(
        &self,
        isa: Isa,
        rows: &Observations,
        weights: impl Fn(usize) -> &'w [f64],
        sums: &mut [f64],
    ) {
        for_each_block(isa, rows, weights, |batch, weights, scratch| {
            self.accumulate(isa, batch, weights, sums, scratch)
        });
    }
}

/// Passes `visit` all the rows in batches, each with its weights as `[step][state]` and scratch.
fn for_each_block<'w>(
    isa: Isa,
    rows: &Observations,
    weights: impl Fn(usize) -> &'w [f64],
    mut visit: impl FnMut(Batch, &[Lanes], &mut Vec<Lanes>),
) {
    let (lanes, steps) = (LaneRows::consecutive(0..rows.n_rows()), rows.n_rows().div_ceil(LANES));
    let states = weights(0).len();
    let [mut values, mut scratch, mut block_weights] = [0; 3].map(Buffer::zeroed);
    for first in (0..steps).step_by(TABLE_STEPS) {
        let block = first..steps.min(first + TABLE_STEPS);
        block_weights.clear();
        block_weights.resize(block.len() * states, Lanes::ZERO);
        for row in block.start * LANES..rows.n_rows().min(block.end * LANES) {
            let step = &mut block_weights[(row / LANES - first) * states..];
            step.iter_mut().zip(weights(row)).for_each(|(out, &it)| out.0[row % LANES] = it);
        }
        visit(rows.batch(isa, &lanes, block, &mut values), &block_weights, &mut scratch);
    }
}

/// Rows from which to estimate a start: row `t` belongs to state `s` with weight `shares[t][s]`.
#[derive(Clone, Copy)]
pub(crate) struct Weighted<'a> {
    pub isa: Isa,
    pub rows: &'a Observations<'a>,
    pub shares: &'a Matrix,
}

impl Weighted<'_> {
    /// The `length` sums to which `accumulate` adds each batch.
    pub fn sums(
        self,
        length: usize,
        accumulate: impl Fn(Batch, &[Lanes], &mut [f64], &mut Vec<Lanes>),
    ) -> Vec<f64> {
        let mut sums = vec![0.0; length];
        let shares = |row| &self.shares[row];
        for_each_block(self.isa, self.rows, shares, |batch, weights, scratch| {
            accumulate(batch, weights, &mut sums, scratch)
        });
        sums
    }

    /// The `length` statistics of an evaluator.
    pub fn statistics(self, length: usize, evaluator: &dyn Evaluator) -> Vec<f64> {
        self.sums(length, |batch, weights, sums, scratch| {
            evaluator.accumulate(self.isa, batch, weights, sums, scratch)
        })
    }
}
