//! The kernels of any [`Law`].

use std::sync::OnceLock;

use super::law::{Law, MOST_REMAINDER_SUMS, Remainder};
use crate::data::{Batch, Support};
use crate::emission::evaluator::Evaluator;
use crate::emission::linear::{Feature, Slopes, add_terms, in_short_batches, sum_of_cells};
use crate::emission::marks::{Marks, raise_impossible};
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// A law's coefficients and remainders, for one pass.
pub(crate) struct LawKernels<L: Law> {
    /// `[state][column][feature]`
    coefficients: Vec<f64>,
    /// For each feature, built on first use: marks that are held as bits need none.
    slopes: OnceLock<Vec<Slopes>>,
    /// For each state: what the feature 1 gives a row that has every cell.
    offsets: Vec<Lanes>,
    /// `[state][column]`, if the law has a remainder.
    remainders: Vec<L::Remainder>,
    /// `[state][column]`, if the counts are so large that each takes the law's whole density.
    large: Option<Vec<L::Values>>,
    ln_impossible: Option<f64>,
    width: usize,
}

impl<L: Law> LawKernels<L> {
    /// `entries` are the parameters of each state and column.
    pub fn new(entries: &[L::Values], width: usize, impossible: Option<f64>, isa: Isa) -> Self {
        const { assert!(L::Remainder::SUMS <= MOST_REMAINDER_SUMS) };
        let (states, features) = (entries.len() / width, L::FEATURES.len());
        let coefficients: Vec<f64> =
            entries.iter().flat_map(|&values| L::coefficients(values)).collect();
        let at = |feature: usize, state: usize, column: usize| {
            coefficients[(state * width + column) * features + feature]
        };
        let one = L::FEATURES.iter().position(|feature| matches!(feature, Feature::One));
        let offset =
            |state| one.map_or(0.0, |one| (0..width).map(|column| at(one, state, column)).sum());
        let remainder = |values: &L::Values| L::Remainder::new(values.as_ref(), entries.len(), isa);
        // A long tail reaches counts as large as the variance over the mean.
        let reach = |(mean, variance): (f64, f64)| mean.max(variance / mean);
        let is_large =
            L::WHOLE.is_some() && entries.iter().any(|&it| reach(L::moments(it)) > LARGE_COUNT);
        Self {
            large: is_large.then(|| entries.to_vec()),
            slopes: OnceLock::new(),
            offsets: (0..states).map(offset).map(Lanes::splat).collect(),
            remainders: entries.iter().filter(|_| L::Remainder::SUMS > 0).map(remainder).collect(),
            ln_impossible: impossible.map(f64::ln),
            coefficients,
            width,
        }
    }

    fn slopes(&self) -> &[Slopes] {
        let (states, width, features) = (self.offsets.len(), self.width, L::FEATURES.len());
        let at = |feature, i, j| self.coefficients[(i * width + j) * features + feature];
        let slopes = |feature: usize| Slopes::from_fn(states, width, |i, j| at(feature, i, j));
        self.slopes.get_or_init(|| (0..features).map(slopes).collect())
    }

    /// Writes the terms of the features, but for those that `offsets` covers in complete rows.
    fn linear_terms(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        let (room, term) =
            reserve(scratch, batch.values.len() + out.len()).split_at_mut(batch.values.len());
        let mut features = (L::FEATURES.iter().zip(self.slopes()))
            .filter(|(feature, _)| batch.any_missing || !matches!(feature, Feature::One));
        match features.next() {
            Some((first, slopes)) => slopes.apply(isa, first.of_batch(isa, batch, room), out),
            None => out.fill(Lanes::ZERO),
        }
        for (feature, slopes) in features {
            slopes.apply(isa, feature.of_batch(isa, batch, room), term);
            add_terms(isa, term, out);
        }
    }

    #[inline(always)]
    fn add_remainders<S: Simd>(&self, simd: S, batch: Batch, out: &mut [Lanes]) {
        let rows = batch.values.chunks_exact(self.width);
        for (cells, out) in rows.zip(out.chunks_exact_mut(self.offsets.len())) {
            for (remainders, out) in self.remainders.chunks_exact(self.width).zip(out) {
                let mut sum = out.load(simd);
                for (remainder, cell) in remainders.iter().zip(cells) {
                    let (missing, cell) = present(simd, cell);
                    sum = missing.select(sum, sum + remainder.log_density(simd, cell));
                }
                out.store(sum);
            }
        }
    }

    /// `sums` is `[sum][state][column]`.
    #[inline(always)]
    fn sum_remainders<S: Simd>(&self, simd: S, batch: Batch, weights: &[Lanes], sums: &mut [f64]) {
        let zero = splat(simd, 0.0);
        for (index, remainder) in self.remainders.iter().enumerate() {
            let (state, column) = (index / self.width, index % self.width);
            let (mut totals, mut terms) =
                ([zero; MOST_REMAINDER_SUMS], [zero; MOST_REMAINDER_SUMS]);
            let rows = batch.values.chunks_exact(self.width);
            for (cells, weights) in rows.zip(weights.chunks_exact(self.offsets.len())) {
                let (missing, cell) = present(simd, &cells[column]);
                remainder.statistics(simd, cell, &mut terms[..L::Remainder::SUMS]);
                let weight = missing.select(zero, weights[state].load(simd));
                for sum in 0..L::Remainder::SUMS {
                    totals[sum] = weight.mul_add(terms[sum], totals[sum]);
                }
            }
            for sum in 0..L::Remainder::SUMS {
                sums[sum * self.remainders.len() + index] += totals[sum].reduce_sum();
            }
        }
    }
}

/// Which cells are missing, and the cells with 1, which every remainder can read, in their place.
#[inline(always)]
fn present<S: Simd>(simd: S, cells: &Lanes) -> (fearless_simd::mask64x8<S>, Vector<S>) {
    let cells = cells.load(simd);
    (cells.is_nan(), cells.is_nan().select(splat(simd, 1.0), cells))
}

impl<L: Law> Evaluator for LawKernels<L> {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        if let Some((whole, entries)) = L::WHOLE.zip(self.large.as_ref()) {
            let rows = batch.values.chunks_exact(self.width);
            for (cells, out) in rows.zip(out.chunks_exact_mut(self.offsets.len())) {
                for (entries, out) in entries.chunks_exact(self.width).zip(out) {
                    *out = sum_of_cells(cells, |column, _, cell| whole(entries[column], cell));
                }
            }
            return;
        }
        if batch.any_missing || !matches!(L::FEATURES, [Feature::Value, Feature::One]) {
            in_short_batches(batch, out)
                .for_each(|(batch, out)| self.linear_terms(isa, batch, out, scratch));
        } else {
            self.slopes()[0].apply(isa, batch.values, out);
        }
        if L::Remainder::SUMS > 0 {
            dispatch!(isa, simd => self.add_remainders(simd, batch, out));
        }
        add_terms(isa, if batch.any_missing { &[Lanes::ZERO] } else { &self.offsets }, out);
        if let Some(log) = self.ln_impossible {
            raise_impossible(isa, log, self.offsets.len(), out);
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
        let size = self.offsets.len() * self.width;
        let (linear, rest) = sums.split_at_mut(L::FEATURES.len() * size);
        for (feature, sums) in L::FEATURES.iter().zip(linear.chunks_exact_mut(size)) {
            feature.accumulate(isa, batch, weights, sums, scratch);
        }
        if L::Remainder::SUMS > 0 {
            dispatch!(isa, simd => self.sum_remainders(simd, batch, weights, rest));
        }
    }

    fn log_constant(&self) -> Option<fn(&[f64]) -> f64> {
        L::CONSTANT.filter(|_| self.large.is_none())
    }

    fn marks(&self) -> Option<Marks<'_>> {
        let applies = L::SUPPORT == Support::Marks
            && matches!(L::FEATURES, [Feature::Value, Feature::Complement])
            && L::Remainder::SUMS == 0
            && L::CONSTANT.is_none();
        let logs = self.coefficients.as_chunks().0;
        applies.then_some(Marks { logs, width: self.width, ln_impossible: self.ln_impossible })
    }

    fn cost(&self) -> usize {
        /// Roughly the operations in a remainder, which has logarithms in it.
        const REMAINDER: usize = 40;
        let products =
            L::FEATURES.iter().filter(|feature| !matches!(feature, Feature::One)).count();
        self.width * (products + if L::Remainder::SUMS > 0 { REMAINDER } else { 0 }) + 4
    }
}
