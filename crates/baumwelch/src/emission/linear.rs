//! Kernels for families of counts, whose log-likelihoods and statistics are matrix products.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use crate::Matrix;
use crate::data::Batch;
use crate::simd::*;

/// Stands for ln 0 in a product, where 0 × -∞ would be NaN.
const LN_ZERO: f64 = -1e290;
/// A sum this large holds an [`LN_ZERO`] or has overflowed.
const IMPOSSIBLE: f64 = 1e280;

/// ln x, or a finite stand-in for ln 0 that [`finish`] turns into -∞.
pub(super) fn finite_ln(x: f64) -> f64 {
    if x > 0.0 { x.ln() } else { LN_ZERO }
}

/// Σ ln x! over the cells that are present.
pub(super) fn ln_factorials(counts: &[f64]) -> f64 {
    static SMALL: LazyLock<[f64; 1024]> =
        LazyLock::new(|| std::array::from_fn(|count| libm::lgamma(count as f64 + 1.0)));
    let small = &*SMALL;
    let stirling =
        |x: f64| (x + 0.5) * x.ln() - x + 0.5 * TAU.ln() + (1.0 / 12.0 - 1.0 / (360.0 * x * x)) / x;
    // NaN casts to 0, and ln 0! is 0.
    counts
        .iter()
        .map(|&x| small.get(x as u32 as usize).copied().unwrap_or_else(|| stirling(x)))
        .sum()
}

/// A states × columns table, ready to multiply rows by.
pub(super) struct Slopes {
    panels: Panels,
    states: usize,
    width: usize,
}

impl Slopes {
    pub fn new(table: &Matrix, entry: impl Fn(f64) -> f64) -> Self {
        let (states, width) = (table.n_rows(), table.n_columns());
        let panels = Panels::from_fn(width, states, |column, state| entry(table[state][column]));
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

    /// `sums[state][column] += Σ weights[step][state] × rows[step][column]`: the transpose of
    /// [`apply`](Self::apply), which takes only its shape from the table.
    pub fn accumulate(&self, isa: Isa, rows: &[Lanes], weights: &[Lanes], sums: &mut [f64]) {
        dispatch!(isa, simd => add_outer_products(simd, (weights, self.states), (rows, self.width), sums));
    }
}

/// Adds `addends`, repeated as often as needed, to `out`, and turns stand-ins for ln 0 into -∞.
pub(super) fn finish(isa: Isa, addends: &[Lanes], out: &mut [Lanes]) {
    dispatch!(isa, simd => {
        for out in out.chunks_exact_mut(addends.len()) {
            for (out, addend) in out.iter_mut().zip(addends) {
                let sum = out.load(simd) + addend.load(simd);
                out.store(sum.abs().simd_lt(IMPOSSIBLE).select(sum, splat(simd, f64::NEG_INFINITY)));
            }
        }
    });
}

/// Passes `task` a few steps of a batch at a time, with their part of `out`, so that each
/// [`Split`] stays in the first-level cache.
pub(super) fn in_pieces(
    batch: Batch,
    out: &mut [Lanes],
    mut task: impl FnMut(Batch, &mut [Lanes]),
) {
    let (states, steps) =
        (out.len() * batch.width / batch.values.len(), 128usize.div_ceil(batch.width));
    for (values, out) in
        batch.values.chunks(steps * batch.width).zip(out.chunks_mut(steps * states))
    {
        task(Batch { values, ..batch }, out);
    }
}

/// A batch as two tables `[step][column]` that are both 0 where a cell is missing.
pub(super) struct Split<'a> {
    pub counts: &'a mut [Lanes],
    /// 1 + `slope` × the count.
    pub exposures: &'a mut [Lanes],
    /// Room for the caller.
    pub spare: &'a mut [Lanes],
}

impl<'a> Split<'a> {
    pub fn new(
        isa: Isa,
        batch: Batch,
        slope: f64,
        spare: usize,
        scratch: &'a mut Vec<Lanes>,
    ) -> Self {
        let cells = batch.values.len();
        let (counts, rest) = reserve(scratch, 2 * cells + spare).split_at_mut(cells);
        let (exposures, spare) = rest.split_at_mut(cells);
        dispatch!(isa, simd => {
            let zero = splat(simd, 0.0);
            for ((value, count), exposure) in batch.values.iter().zip(&mut *counts).zip(&mut *exposures) {
                let value = value.load(simd);
                count.store(value.is_nan().select(zero, value));
                exposure.store(value.is_nan().select(zero, value.mul_add(slope, 1.0)));
            }
        });
        Self { counts, exposures, spare }
    }

    /// Writes `counts · on_counts + exposures · on_exposures`. Needs as much room as `out`.
    pub fn log_likelihoods(
        self,
        isa: Isa,
        on_counts: &Slopes,
        on_exposures: &Slopes,
        out: &mut [Lanes],
    ) {
        on_counts.apply(isa, self.counts, out);
        on_exposures.apply(isa, self.exposures, self.spare);
        finish(isa, self.spare, out);
    }

    /// Adds the weighted counts to the first half of `sums`, and the exposures to the second.
    pub fn accumulate(self, isa: Isa, shape: &Slopes, weights: &[Lanes], sums: &mut [f64]) {
        let (counts, exposures) = sums.split_at_mut(sums.len() / 2);
        shape.accumulate(isa, self.counts, weights, counts);
        shape.accumulate(isa, self.exposures, weights, exposures);
    }
}

/// What smoothing adds to the total count and to the rows of each of `states` × columns: a sliver
/// of a count, in rows of the column's average.
pub(super) fn imagined_counts(
    update: crate::model::Update,
    states: usize,
) -> Option<(f64, Matrix)> {
    let columns = &update.smoothing?.columns;
    let total = update.pseudocount(columns.len());
    Some((total, Matrix::from_fn(states, columns.len(), |_, j| total / columns[j].mean.max(1.0))))
}

/// Counts ÷ exposures for a start. Each state gets one more row, of the columns' averages, which
/// keeps every count possible and puts a state without rows amid the data.
pub(super) fn smoothed_rates(counts: &[f64], exposures: &[f64], width: usize) -> Vec<f64> {
    let total = |table: &[f64], column: usize| table[column..].iter().step_by(width).sum::<f64>();
    let averages: Vec<f64> = (0..width)
        .map(|column| (total(counts, column) + 0.5) / (total(exposures, column) + 1.0))
        .collect();
    let entries = counts.iter().zip(exposures).zip(averages.iter().cycle());
    entries.map(|((count, exposure), average)| (count + average) / (exposure + 1.0)).collect()
}
