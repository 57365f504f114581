//! Kernels for log-likelihoods that are linear in some features of each cell. They and their
//! statistics are matrix products.

use crate::data::Batch;
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// A function of one cell. A missing cell has 0 for every feature.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Feature {
    /// 1
    One,
    /// x
    Value,
    /// 1 − x
    Complement,
    /// x²
    Square,
    /// ln x
    Log,
    /// ln(1 − x)
    LogComplement,
    /// cos x
    Cos,
    /// sin x
    Sin,
    /// Any other function. Unlike the rest, it is not vectorised.
    Of(fn(f64) -> f64),
}

impl Feature {
    /// Its value at one cell.
    pub(crate) fn of(self, cell: f64) -> f64 {
        match self {
            Self::One => 1.0,
            Self::Value => cell,
            Self::Complement => 1.0 - cell,
            Self::Square => cell * cell,
            Self::Log => cell.ln(),
            Self::LogComplement => (-cell).ln_1p(),
            Self::Cos => cell.cos(),
            Self::Sin => cell.sin(),
            Self::Of(function) => function(cell),
        }
    }

    /// Its value at each cell of `batch`: in `room`, unless the batch itself will do.
    pub(crate) fn of_batch<'a>(
        self,
        isa: Isa,
        batch: Batch<'a>,
        room: &'a mut [Lanes],
    ) -> &'a [Lanes] {
        if matches!(self, Self::Value) && !batch.any_missing {
            return batch.values;
        }
        dispatch!(isa, simd => for (cells, out) in batch.values.iter().zip(&mut *room) {
            let x = cells.load(simd);
            let value = match self {
                Self::One => splat(simd, 1.0),
                Self::Value => x,
                Self::Complement => splat(simd, 1.0) - x,
                Self::Square => x * x,
                Self::Log => ln(simd, x),
                Self::LogComplement => {
                    // The last term gives back what rounding took from 1 − x.
                    let rest = splat(simd, 1.0) - x;
                    ln(simd, rest) + (splat(simd, 1.0) - rest - x)
                }
                Self::Cos => cos(simd, x),
                Self::Sin => sin(simd, x),
                Self::Of(function) => Lanes(cells.0.map(function)).load(simd),
            };
            out.store(x.is_nan().select(splat(simd, 0.0), value));
        });
        &room[..batch.values.len()]
    }

    /// `sums[state][column] += Σ weights[step][state] × feature[step][column]`
    pub(crate) fn accumulate(
        self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        let states = sums.len() / batch.width;
        if !matches!(self, Self::One) || batch.any_missing {
            let values = self.of_batch(isa, batch, reserve(scratch, batch.values.len()));
            let (left, right) = ((weights, states), (values, batch.width));
            return dispatch!(isa, simd => add_outer_products(simd, left, right, sums));
        }
        dispatch!(isa, simd => for (state, sums) in sums.chunks_exact_mut(batch.width).enumerate() {
            let mut rows = splat(simd, 0.0);
            for weights in weights.chunks_exact(states) {
                rows += weights[state].load(simd);
            }
            let rows = rows.reduce_sum();
            sums.iter_mut().for_each(|sum| *sum += rows);
        });
    }
}

/// Stands for ln 0 in a product, where 0 × -∞ would be NaN.
const LN_ZERO: f64 = -1e290;
/// A sum this large holds an [`LN_ZERO`] or has overflowed.
const IMPOSSIBLE: f64 = 1e280;

/// A states × columns table of coefficients, ready to multiply rows by.
pub(crate) struct Slopes {
    panels: Panels,
    states: usize,
    width: usize,
}

impl Slopes {
    /// A coefficient may be -∞, which [`add_terms`] passes on only where its feature is not 0.
    pub fn from_fn(states: usize, width: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let panels =
            Panels::from_fn(width, states, |column, state| entry(state, column).max(LN_ZERO));
        Self { panels, states, width }
    }

    /// `out[step][state] = Σ rows[step][column] × table[state][column]`
    pub fn apply(&self, isa: Isa, rows: &[Lanes], out: &mut [Lanes]) {
        dispatch!(isa, simd => {
            for (row, out) in rows.chunks_exact(self.width).zip(out.chunks_exact_mut(self.states)) {
                self.panels.apply::<_, SumProduct>(simd, 0.0, row, out);
            }
        });
    }
}

/// Adds `terms`, repeated as often as needed, to `out`, and turns stand-ins for ln 0 into -∞.
pub(crate) fn add_terms(isa: Isa, terms: &[Lanes], out: &mut [Lanes]) {
    dispatch!(isa, simd => for out in out.chunks_exact_mut(terms.len()) {
        for (out, term) in out.iter_mut().zip(terms) {
            let sum = out.load(simd) + term.load(simd);
            out.store(sum.abs().simd_lt(IMPOSSIBLE).select(sum, splat(simd, f64::NEG_INFINITY)));
        }
    });
}

/// A few steps of `batch` at a time, with their part of `out`, so that features stay in the
/// first-level cache.
pub(crate) fn in_short_batches<'a>(
    batch: Batch<'a>,
    out: &'a mut [Lanes],
) -> impl Iterator<Item = (Batch<'a>, &'a mut [Lanes])> {
    let (per_step, batches) = short_batches(batch, out.len());
    batches.zip(out.chunks_mut(per_step))
}

/// The same, with their part of `weights`.
pub(crate) fn in_short_weighted_batches<'a>(
    batch: Batch<'a>,
    weights: &'a [Lanes],
) -> impl Iterator<Item = (Batch<'a>, &'a [Lanes])> {
    let (per_step, batches) = short_batches(batch, weights.len());
    batches.zip(weights.chunks(per_step))
}

/// The part of a `[step][state]` block of this `length` that goes with each, and the batches.
fn short_batches(batch: Batch, length: usize) -> (usize, impl Iterator<Item = Batch>) {
    const CELLS: usize = 128;
    let (states, steps) = (length * batch.width / batch.values.len(), CELLS.div_ceil(batch.width));
    let parts = batch.values.chunks(steps * batch.width);
    (steps * states, parts.map(move |values| Batch { values, ..batch }))
}

/// In each lane, the sum of `term(column, lane, cell)` over the cells of one row that are present.
pub(crate) fn sum_of_cells(cells: &[Lanes], term: impl Fn(usize, usize, f64) -> f64) -> Lanes {
    Lanes(std::array::from_fn(|lane| {
        let present = cells.iter().map(|it| it.0[lane]).enumerate().filter(|it| !it.1.is_nan());
        present.map(|(column, cell)| term(column, lane, cell)).sum()
    }))
}
