//! Kernels for covariance matrices.
//!
//! Each takes one component at a time: it writes the batch's deviations from the mean, has any
//! [`Holes`] filled with their conditional means, and then sees only complete rows.

use std::sync::OnceLock;

use super::components::{Components, LN_SQRT_TAU, triangle};
use super::conditionals::Conditionals;
use super::diagonal::split_rows;
use super::missing::Holes;
use super::moments::{Moments, MomentsMut};
use crate::data::Batch;
use crate::emission::evaluator::Evaluator;
use crate::exec::{Isa, dispatch};
use crate::math::*;

pub(crate) struct Full<'a> {
    components: Components<'a>,
    factors: Vec<Factor>,
    /// For each group, the triangular W with WᵀW = ½ Σ⁻¹: `[pair of rows][column]`, up to the diagonal.
    whiteners: Vec<Vec<[f64; 2]>>,
    /// For each component, its offset plus the log density at its mean.
    peaks: Vec<f64>,
    /// For each eight components. Made when the first missing cell turns up.
    conditionals: OnceLock<Vec<Conditionals>>,
}

impl<'a> Full<'a> {
    pub fn new(components: Components<'a>, mut offsets: Vec<f64>) -> Self {
        let (factors, width) = (components.factors(), components.width());
        let mut whiteners = Vec::with_capacity(factors.len());
        for (group, factor) in factors.iter().enumerate() {
            let inverse = factor.inverse_lower();
            let entry =
                |i, j| inverse.get((i, j)).unwrap_or(&0.0) * 0.5f64.sqrt() / factor.deviations[j];
            let places =
                (0..width).step_by(2).flat_map(|i| (0..width.min(i + 2)).map(move |j| (i, j)));
            whiteners.push(places.map(|(i, j)| [entry(i, j), entry(i + 1, j)]).collect());
            let normaliser = factor.half_ln_determinant() + width as f64 * LN_SQRT_TAU;
            offsets[components.members(group)].iter_mut().for_each(|offset| *offset -= normaliser);
        }
        Self { components, factors, whiteners, peaks: offsets, conditionals: OnceLock::new() }
    }

    /// The conditionals of the eight components from `first` on.
    fn conditionals(&self, first: usize) -> &Conditionals {
        let all = || Conditionals::all(self.components, &self.factors);
        &self.conditionals.get_or_init(all)[first / LANES]
    }

    /// Writes each row's deviation from a component's mean, with its holes filled.
    #[inline(always)]
    fn deviate<S: Simd>(
        &self,
        simd: S,
        component: usize,
        batch: Batch,
        holes: Option<&Holes>,
        out: &mut [Lanes],
    ) {
        let means = &self.components.means[component];
        let rows = batch.values.chunks_exact(means.len());
        for (row, out) in rows.zip(out.chunks_exact_mut(means.len())) {
            for ((value, out), &mean) in row.iter().zip(out).zip(means) {
                out.store(value.load(simd) - mean);
            }
        }
        if let Some(holes) = holes {
            holes.fill(component, out);
        }
    }

    #[inline(always)]
    fn densities<S: Simd>(&self, simd: S, component: usize, centred: &[Lanes], out: &mut [Lanes]) {
        let whitener = &self.whiteners[self.components.group_of(component)];
        let (steps, mut step) = (out.len() / self.peaks.len(), 0);
        while step < steps {
            let at = (component, step);
            step += match (steps - step, is_wide::<S>()) {
                (4.., true) => self.density_tile::<S, 4>(simd, at, whitener, centred, out),
                (2.., false) => self.density_tile::<S, 2>(simd, at, whitener, centred, out),
                _ => self.density_tile::<S, 1>(simd, at, whitener, centred, out),
            };
        }
    }

    /// Writes one component's log densities at `STEPS` steps from `first` on, and returns `STEPS`.
    #[inline(always)]
    fn density_tile<S: Simd, const STEPS: usize>(
        &self,
        simd: S,
        (component, first): (usize, usize),
        mut whitener: &[[f64; 2]],
        deviations: &[Lanes],
        out: &mut [Lanes],
    ) -> usize {
        let width = self.components.width();
        let rows = split_rows::<STEPS>(&deviations[first * width..], width);
        let mut sums = [splat(simd, self.peaks[component]); STEPS];
        let mut columns = 0;
        while columns < width {
            columns = width.min(columns + 2);
            let pairs;
            (pairs, whitener) = whitener.split_at(columns);
            let mut white = [[splat(simd, 0.0); 2]; STEPS];
            for (column, pair) in pairs.iter().enumerate() {
                for (white, row) in white.iter_mut().zip(rows) {
                    let deviation = row[column].load(simd);
                    white[0] = deviation.mul_add(pair[0], white[0]);
                    white[1] = deviation.mul_add(pair[1], white[1]);
                }
            }
            for (sum, [upper, lower]) in sums.iter_mut().zip(white) {
                *sum = (-lower).mul_add(lower, (-upper).mul_add(upper, *sum));
            }
        }
        for (step, sum) in (first..).zip(sums) {
            // Deviations that overflow give ∞ - ∞.
            out[step * self.peaks.len() + component]
                .store(sum.is_nan().select(splat(simd, f64::NEG_INFINITY), sum));
        }
        STEPS
    }
}

/// One component's view of a batch.
#[derive(Clone, Copy)]
struct WeightedDeviations<'a> {
    /// `[step][column]`
    deviations: &'a [Lanes],
    width: usize,
    /// `[step]`
    weights: &'a [Lanes],
}

impl WeightedDeviations<'_> {
    /// Adds the first and second moments, in square tiles of the lower triangle.
    #[inline(always)]
    fn add_moments<S: Simd>(self, simd: S, moments: &mut MomentsMut) {
        let mut row = 0;
        while row < self.width {
            row += match (self.width - row).min(if is_wide::<S>() { 4 } else { 2 }) {
                1 => self.band::<S, 1>(simd, row, moments),
                2 => self.band::<S, 2>(simd, row, moments),
                3 => self.band::<S, 3>(simd, row, moments),
                _ => self.band::<S, 4>(simd, row, moments),
            };
        }
    }

    /// Adds `M` rows of the triangle from `row` on, and returns `M`.
    #[inline(always)]
    fn band<S: Simd, const M: usize>(self, simd: S, row: usize, moments: &mut MomentsMut) -> usize {
        for column in (0..row).step_by(if is_wide::<S>() { 4 } else { 2 }) {
            match is_wide::<S>() {
                true => self.tile::<S, M, 4, false>(simd, row, column, moments),
                false => self.tile::<S, M, 2, false>(simd, row, column, moments),
            }
        }
        self.tile::<S, M, M, true>(simd, row, row, moments);
        M
    }

    /// A tile on the diagonal leaves out its upper half, and sums first moments instead.
    #[inline(always)]
    fn tile<S: Simd, const M: usize, const N: usize, const DIAGONAL: bool>(
        self,
        simd: S,
        row: usize,
        column: usize,
        moments: &mut MomentsMut,
    ) {
        let (mut first, mut second) = ([splat(simd, 0.0); M], [[splat(simd, 0.0); N]; M]);
        for (deviations, weight) in self.deviations.chunks_exact(self.width).zip(self.weights) {
            let (left, right) = (&deviations[row..row + M], &deviations[column..column + N]);
            for m in 0..M {
                let weighted = left[m].load(simd) * weight.load(simd);
                first[m] += weighted;
                for n in 0..if DIAGONAL { m + 1 } else { N } {
                    second[m][n] = weighted.mul_add(right[n].load(simd), second[m][n]);
                }
            }
        }
        for m in 0..M {
            if DIAGONAL {
                moments.first[row + m] += first[m].reduce_sum();
            }
            let length = if DIAGONAL { m + 1 } else { N };
            let sums = &mut moments.second[triangle(row + m, column)..][..length];
            for (sum, second) in sums.iter_mut().zip(second[m]) {
                *sum += second.reduce_sum();
            }
        }
    }
}

impl Evaluator for Full<'_> {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        let deviations = reserve(scratch, batch.values.len());
        Holes::with(isa, batch, self.peaks.len(), |mut holes| {
            for component in 0..self.peaks.len() {
                if let (Some(holes), 0) = (&mut holes, component % LANES) {
                    holes.condition_for_densities(isa, self.conditionals(component), batch);
                }
                dispatch!(isa, simd => {
                    self.deviate(simd, component, batch, holes.as_deref(), deviations);
                    self.densities(simd, component, deviations, out);
                });
                if let Some(holes) = &holes {
                    holes.marginalise(component, self.peaks.len(), out);
                }
            }
        });
    }

    fn accumulate(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        let (components, width) = (self.peaks.len(), batch.width);
        let (stride, cells) = (sums.len() / components, batch.values.len());
        let (deviations, own_weights) = reserve(scratch, cells + cells / width).split_at_mut(cells);
        Holes::with(isa, batch, components, |mut holes| {
            for component in 0..components {
                let sums = &mut sums[component * stride..];
                if let (Some(holes), 0) = (&mut holes, component % LANES) {
                    let weights = (&weights[component..], components);
                    let (given, sums) =
                        (self.conditionals(component), sums.chunks_exact_mut(stride));
                    holes.condition_for_moments(isa, given, batch, weights, sums);
                }
                dispatch!(isa, simd => {
                    self.deviate(simd, component, batch, holes.as_deref(), deviations);
                    for (own, weights) in own_weights.iter_mut().zip(weights.chunks_exact(components)) {
                        *own = weights[component];
                    }
                    if let Some(holes) = &holes {
                        holes.drop_blank_rows(width, own_weights);
                    }
                    let mut total = splat(simd, 0.0);
                    for weight in &*own_weights {
                        total += weight.load(simd);
                    }
                    let mut moments = Moments::of_mut(&mut sums[..stride], width);
                    moments.weight[0] += total.reduce_sum();
                    WeightedDeviations { deviations, width, weights: own_weights }.add_moments(simd, &mut moments);
                });
            }
        });
    }

    fn cost(&self) -> usize {
        triangle(self.components.width() + 2, 0)
    }
}
