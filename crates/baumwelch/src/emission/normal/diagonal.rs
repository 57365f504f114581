//! Kernels for spherical and diagonal covariances. Missing cells are simply left out.

use super::components::{Components, LN_SQRT_TAU};

use super::moments::{Moments, MomentsMut};
use crate::data::Batch;
use crate::emission::evaluator::Evaluator;
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// One column of one component, whose log density is -((x - mean) × scale)² - normaliser.
struct Term {
    mean: f64,
    scale: f64,
    normaliser: f64,
}

pub(crate) struct Diagonal {
    /// `[component][column]`
    terms: Vec<Term>,
    /// For each component: its offset, and that less the normalisers of a complete row.
    offsets: Vec<(f64, f64)>,
    width: usize,
}

impl Diagonal {
    pub fn new(components: Components, offsets: Vec<f64>) -> Self {
        let width = components.width();
        let term = |(index, &mean)| {
            let deviation = components.variance(index / width, index % width).sqrt();
            let normaliser = deviation.ln() + LN_SQRT_TAU;
            Term { mean, scale: 0.5f64.sqrt() / deviation, normaliser }
        };
        let terms: Vec<_> = components.means.values().iter().enumerate().map(term).collect();
        let both = |(bare, terms): (f64, &[Term])| {
            (bare, bare - terms.iter().map(|term| term.normaliser).sum::<f64>())
        };
        let offsets = offsets.into_iter().zip(terms.chunks(width)).map(both).collect();
        Self { terms, offsets, width }
    }

    #[inline(always)]
    fn densities<S: Simd, const MISSING: bool>(&self, simd: S, cells: &[Lanes], out: &mut [Lanes]) {
        let (mut rows, mut outs) =
            (cells.chunks_exact(4 * self.width), out.chunks_exact_mut(4 * self.offsets.len()));
        for (rows, out) in rows.by_ref().zip(&mut outs) {
            self.density_tile::<S, MISSING, 4>(simd, rows, out);
        }
        let outs = outs.into_remainder().chunks_exact_mut(self.offsets.len());
        for (row, out) in rows.remainder().chunks_exact(self.width).zip(outs) {
            self.density_tile::<S, MISSING, 1>(simd, row, out);
        }
    }

    /// All components at `STEPS` steps, whose sums run side by side.
    #[inline(always)]
    fn density_tile<S: Simd, const MISSING: bool, const STEPS: usize>(
        &self,
        simd: S,
        values: &[Lanes],
        out: &mut [Lanes],
    ) {
        let (width, components) = (self.width, self.offsets.len());
        let rows = split_rows::<STEPS>(values, width);
        for (component, &(bare, complete)) in self.offsets.iter().enumerate() {
            let terms = &self.terms[component * width..][..width];
            let mut sums = [splat(simd, if MISSING { bare } else { complete }); STEPS];
            for (column, term) in terms.iter().enumerate() {
                for (sum, row) in sums.iter_mut().zip(rows) {
                    let value = row[column].load(simd);
                    let z = (value - term.mean) * term.scale;
                    *sum = match MISSING {
                        true => value.is_nan().select(*sum, *sum - z.mul_add(z, term.normaliser)),
                        false => (-z).mul_add(z, *sum),
                    };
                }
            }
            for (step, sum) in sums.into_iter().enumerate() {
                out[step * components + component].store(sum);
            }
        }
    }

    #[inline(always)]
    fn moments<S: Simd, const MISSING: bool>(
        &self,
        simd: S,
        values: &[Lanes],
        weights: &[Lanes],
        sums: &mut [f64],
    ) {
        for (component, sums) in sums.chunks_exact_mut(1 + 3 * self.width).enumerate() {
            let mut moments = Moments::of_mut(sums, self.width);
            let mut done = 0;
            while done < self.width {
                let (at, moments) = ((component, done), &mut moments);
                done += match (self.width - done).min(if is_wide::<S>() { 4 } else { 2 }) {
                    1 => self.moment_tile::<S, MISSING, 1>(simd, values, weights, at, moments),
                    2 | 3 => self.moment_tile::<S, MISSING, 2>(simd, values, weights, at, moments),
                    _ => self.moment_tile::<S, MISSING, 4>(simd, values, weights, at, moments),
                };
            }
        }
    }

    /// Sums `N` columns of one component over the batch, and returns `N`.
    #[inline(always)]
    fn moment_tile<S: Simd, const MISSING: bool, const N: usize>(
        &self,
        simd: S,
        values: &[Lanes],
        weights: &[Lanes],
        (component, column): (usize, usize),
        moments: &mut MomentsMut,
    ) -> usize {
        let zero = splat(simd, 0.0);
        let terms = &self.terms[component * self.width + column..][..N];
        let (mut total, mut seen, mut first, mut second) = (zero, [zero; N], [zero; N], [zero; N]);
        let weights = weights.chunks_exact(self.offsets.len());
        for (row, weights) in values.chunks_exact(self.width).zip(weights) {
            let (row, weight) = (&row[column..column + N], weights[component].load(simd));
            total += weight;
            for n in 0..N {
                let value = row[n].load(simd);
                let mut deviation = value - terms[n].mean;
                if MISSING {
                    deviation = value.is_nan().select(zero, deviation);
                    seen[n] = value.is_nan().select(seen[n], seen[n] + weight);
                }
                let weighted = weight * deviation;
                first[n] += weighted;
                second[n] = weighted.mul_add(deviation, second[n]);
            }
        }
        let total = total.reduce_sum();
        if column == 0 {
            moments.weight[0] += total;
        }
        for n in 0..N {
            moments.presence[column + n] += if MISSING { seen[n].reduce_sum() } else { total };
            moments.first[column + n] += first[n].reduce_sum();
            moments.second[column + n] += second[n].reduce_sum();
        }
        N
    }
}

/// The first `N` rows of a table, each known to be `width` long.
#[inline(always)]
pub(crate) fn split_rows<const N: usize>(table: &[Lanes], width: usize) -> [&[Lanes]; N] {
    let mut rows = [&table[..width]; N];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = &table[index * width..][..width];
    }
    rows
}

impl Evaluator for Diagonal {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], _: &mut Vec<Lanes>) {
        dispatch!(isa, simd => match batch.any_missing {
            true => self.densities::<_, true>(simd, batch.values, out),
            false => self.densities::<_, false>(simd, batch.values, out),
        });
    }

    fn accumulate(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        _: &mut Vec<Lanes>,
    ) {
        dispatch!(isa, simd => match batch.any_missing {
            true => self.moments::<_, true>(simd, batch.values, weights, sums),
            false => self.moments::<_, false>(simd, batch.values, weights, sums),
        });
    }

    fn cost(&self) -> usize {
        3 * self.width + 1
    }
}
