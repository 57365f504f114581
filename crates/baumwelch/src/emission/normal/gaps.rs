//! Missing cells under covariance matrices.
//!
//! With precision P and missing columns M, those cells have the conditional covariance V = P_MM⁻¹
//! and the conditional mean -V P_MO d_O, where d_O are the other cells' deviations. The marginal
//! density is that of the row so completed, times √det(2π V).
//!
//! Rows differ in M, so here a vector's lanes are eight *components* and rows go one at a time.
//! Rows of a batch with the same M share their V.

use std::cell::RefCell;
use std::slice::ChunksExactMut;

use super::moments::Moments;
use super::{Components, Factor, LN_SQRT_TAU, triangle};
use crate::data::Batch;
use crate::simd::*;

/// What conditioning needs to know of up to eight components, one in each lane.
/// Precisions are those of standardised columns, so that they never overflow.
pub(super) struct Conditionals {
    /// How many lanes are in use. The others repeat the last.
    count: usize,
    means: Vec<Lanes>,
    deviations: Vec<Lanes>,
    /// ln(√(2π) × deviation)
    normalisers: Vec<Lanes>,
    /// `[i][j]`: the precision, divided by the deviation of column `j`.
    slopes: Vec<Lanes>,
    /// ln √det(2π Σ)
    whole_normaliser: Lanes,
}

impl Conditionals {
    pub fn all(components: Components, factors: &[Factor]) -> Vec<Self> {
        let width = components.width();
        let precisions: Vec<_> = factors
            .iter()
            .map(Factor::inverse_lower)
            .map(|inverse| inverse.tr_mul(&inverse))
            .collect();
        let eight = |first: usize| {
            let count = LANES.min(components.len() - first);
            let table = |len: usize, entry: &dyn Fn(usize, usize, usize) -> f64| -> Vec<Lanes> {
                let members: [usize; LANES] =
                    std::array::from_fn(|lane| first + lane.min(count - 1));
                let groups = members.map(|member| components.group_of(member));
                (0..len)
                    .map(|index| {
                        Lanes(std::array::from_fn(|lane| entry(members[lane], groups[lane], index)))
                    })
                    .collect()
            };
            Self {
                count,
                means: table(width, &|member, _, j| components.means[member][j]),
                deviations: table(width, &|_, group, j| factors[group].deviations[j]),
                normalisers: table(width, &|_, group, j| {
                    factors[group].deviations[j].ln() + LN_SQRT_TAU
                }),
                slopes: table(width * width, &|_, group, ij| {
                    precisions[group][ij] / factors[group].deviations[ij % width]
                }),
                whole_normaliser: table(1, &|_, group, _| {
                    factors[group].half_ln_determinant() + width as f64 * LN_SQRT_TAU
                })[0],
            }
        };
        (0..components.len()).step_by(LANES).map(eight).collect()
    }

    /// Writes -V for the `missing` columns as a square, and returns ln det P_MM if asked.
    #[inline(always)]
    fn invert<S: Simd>(
        &self,
        simd: S,
        missing: &[usize],
        with_determinant: bool,
        square: &mut [Lanes],
    ) -> Vector<S> {
        let (size, width) = (missing.len(), self.means.len());
        for (a, &i) in missing.iter().enumerate() {
            for (b, &j) in missing.iter().enumerate() {
                square[a * size + b]
                    .store(self.slopes[i * width + j].load(simd) * self.deviations[j].load(simd));
            }
        }
        let (mut ln_determinant, mut product) = (splat(simd, 0.0), splat(simd, 1.0));
        for k in 0..size {
            // A pivot is the inverse of a standardised conditional variance, so at least 1.
            let pivot = square[k * size + k].load(simd).max(1.0);
            let inverse = splat(simd, 1.0) / pivot;
            for a in (0..size).filter(|&a| a != k) {
                let factor = square[a * size + k].load(simd) * inverse;
                for b in 0..size {
                    let entry = (-factor)
                        .mul_add(square[k * size + b].load(simd), square[a * size + b].load(simd));
                    square[a * size + b].store(entry);
                }
                square[a * size + k].store(factor);
            }
            for entry in &mut square[k * size..][..size] {
                entry.store(entry.load(simd) * inverse);
            }
            square[k * size + k].store(-inverse);
            product *= pivot;
            if with_determinant && (k % 8 == 7 || k + 1 == size) {
                ln_determinant += ln(simd, product);
                product = splat(simd, 1.0);
            }
        }
        ln_determinant
    }

    /// Writes the conditional deviations of the `missing` cells in one lane of `row`.
    #[inline(always)]
    fn expect<S: Simd>(
        &self,
        simd: S,
        (row, lane): (&[Lanes], usize),
        missing: &[usize],
        square: &[Lanes],
        work: &mut [Lanes],
        out: &mut [Lanes],
    ) {
        let width = self.means.len();
        let (deviations, pulls) = work.split_at_mut(width);
        for ((deviation, value), mean) in deviations.iter_mut().zip(row).zip(&self.means) {
            deviation.store(splat(simd, value.0[lane]) - mean.load(simd));
        }
        for &column in missing {
            deviations[column] = Lanes::ZERO;
        }
        for (pull, &column) in pulls.iter_mut().zip(missing) {
            pull.store(dot(simd, &self.slopes[column * width..][..width], deviations));
        }
        for (a, (out, &column)) in out.iter_mut().zip(missing).enumerate() {
            let standardised = dot(simd, &square[a * missing.len()..][..missing.len()], pulls);
            let deviation = standardised * self.deviations[column].load(simd);
            // A row so far out that this overflows has no weight, and must not turn sums into NaN.
            out.store(
                deviation.abs().simd_lt(f64::INFINITY).select(deviation, splat(simd, f64::MAX)),
            );
        }
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, left: &[Lanes], right: &[Lanes]) -> Vector<S> {
    let mut sum = splat(simd, 0.0);
    for (left, right) in left.iter().zip(right) {
        sum = left.load(simd).mul_add(right.load(simd), sum);
    }
    sum
}

/// A place in a batch: an index into `[step]` or `[step][column]`, times eight, plus the lane.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place(usize);

impl Place {
    fn new(index: usize, lane: usize) -> Self {
        Self(index * LANES + lane)
    }

    fn index(self) -> usize {
        self.0 / LANES
    }

    fn lane(self) -> usize {
        self.0 % LANES
    }
}

/// The gaps of one batch, and what fills them under the eight components last conditioned on.
#[derive(Default)]
pub(super) struct Gaps {
    /// The rows with gaps, each with bit `column % 64` set for its missing columns. Sorted.
    rows: Vec<(u64, Place)>,
    /// For each pattern: how many of `rows` have it, and how many of `columns` it misses.
    patterns: Vec<(usize, usize)>,
    columns: Vec<usize>,
    /// The rows with no cell at all.
    blank: Vec<Place>,
    /// The missing cells of `rows`, in order, and their conditional deviations.
    holes: Vec<Place>,
    fills: Vec<Lanes>,
    /// For each of `rows`: ln √det(2π V).
    corrections: Vec<Lanes>,
    work: Vec<Lanes>,
}

impl Gaps {
    /// Runs `task` with the gaps of a batch, if it has any. The thread keeps the buffers.
    pub fn with(isa: Isa, batch: Batch, task: impl FnOnce(Option<&mut Self>)) {
        thread_local!(static GAPS: RefCell<Gaps> = RefCell::default());
        if !batch.any_missing {
            return task(None);
        }
        GAPS.with_borrow_mut(|gaps| {
            gaps.find(isa, batch);
            task((!gaps.rows.is_empty()).then_some(gaps));
        });
    }

    fn find(&mut self, isa: Isa, Batch { values, width, .. }: Batch) {
        self.rows.clear();
        dispatch!(isa, simd => {
            for (step, row) in values.chunks_exact(width).enumerate() {
                let mut masks = fearless_simd::u64x8::splat(simd, 0);
                for (column, value) in row.iter().enumerate() {
                    masks = value.load(simd).is_nan().select(masks | (1u64 << (column % 64)), masks);
                }
                let masks = (0..LANES).map(|lane| (masks[lane], Place::new(step, lane)));
                self.rows.extend(masks.filter(|&(mask, _)| mask != 0));
            }
        });
        self.rows.sort_unstable();
        self.patterns.clear();
        self.columns.clear();
        self.blank.clear();
        self.holes.clear();
        for rows in self.rows.chunk_by(|left, right| width <= 64 && left.0 == right.0) {
            let (first, place) = (self.columns.len(), rows[0].1);
            let row = &values[place.index() * width..][..width];
            self.columns.extend((0..width).filter(|&column| row[column].0[place.lane()].is_nan()));
            let missing = &self.columns[first..];
            self.patterns.push((rows.len(), missing.len()));
            for &(_, place) in rows {
                self.holes.extend(
                    missing
                        .iter()
                        .map(|column| Place::new(place.index() * width + column, place.lane())),
                );
                if missing.len() == width {
                    self.blank.push(place);
                }
            }
        }
    }

    /// Finds the fills, and the corrections that [`marginalise`](Self::marginalise) applies.
    pub fn condition_for_densities(&mut self, isa: Isa, conditionals: &Conditionals, batch: Batch) {
        dispatch!(isa, simd => self.condition(simd, conditionals, batch, None));
    }

    /// Finds the fills, and adds the weighted conditional covariances to the components' `sums`.
    /// `weights` begin at the first of the components, and come with their stride.
    pub fn condition_for_moments(
        &mut self,
        isa: Isa,
        conditionals: &Conditionals,
        batch: Batch,
        weights: (&[Lanes], usize),
        sums: ChunksExactMut<f64>,
    ) {
        dispatch!(isa, simd => self.condition(simd, conditionals, batch, Some(weights)));
        let deviations = &conditionals.deviations;
        for (lane, sums) in sums.take(LANES).enumerate() {
            let moments = Moments::of_mut(sums, batch.width);
            for (i, j) in (0..batch.width).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                let covariance = self.work[triangle(i, j)].0[lane]
                    * deviations[i].0[lane]
                    * deviations[j].0[lane];
                moments.second[triangle(i, j)] += covariance;
                if i == j {
                    moments.gaps[i] += covariance;
                }
            }
        }
    }

    /// With weights, leaves Σ w V, standardised, as a packed triangle at the start of `work`.
    #[inline(always)]
    fn condition<S: Simd>(
        &mut self,
        simd: S,
        conditionals: &Conditionals,
        Batch { values, width, .. }: Batch,
        weights: Option<(&[Lanes], usize)>,
    ) {
        let work = reserve(&mut self.work, triangle(width, 0) + width * (width + 2));
        let (covariances, work) = work.split_at_mut(triangle(width, 0));
        let (square, work) = work.split_at_mut(width * width);
        if weights.is_some() {
            covariances.fill(Lanes::ZERO);
        }
        let fills = reserve(&mut self.fills, self.holes.len());
        let corrections = reserve(&mut self.corrections, self.rows.len());
        let (mut first_row, mut first_column, mut first_hole) = (0, 0, 0);
        for &(n_rows, size) in &self.patterns {
            let (rows, missing) =
                (&self.rows[first_row..][..n_rows], &self.columns[first_column..][..size]);
            let (fills, corrections) = (
                &mut fills[first_hole..][..n_rows * size],
                &mut corrections[first_row..][..n_rows],
            );
            (first_row, first_column, first_hole) =
                (first_row + n_rows, first_column + size, first_hole + n_rows * size);
            if size == width {
                fills.fill(Lanes::ZERO);
                corrections.fill(conditionals.whole_normaliser);
                continue;
            }
            let mut correction =
                conditionals.invert(simd, missing, weights.is_none(), square) * -0.5;
            for (index, &(_, place)) in rows.iter().enumerate() {
                let row = (&values[place.index() * width..][..width], place.lane());
                conditionals.expect(simd, row, missing, square, work, &mut fills[index * size..]);
            }
            let Some((weights, stride)) = weights else {
                for &column in missing {
                    correction += conditionals.normalisers[column].load(simd);
                }
                for out in corrections {
                    out.store(correction);
                }
                continue;
            };
            let mut total = Lanes::ZERO;
            for &(_, place) in rows {
                let weights = &weights[place.index() * stride..][..conditionals.count];
                for (total, weight) in total.0.iter_mut().zip(weights) {
                    *total += weight.0[place.lane()];
                }
            }
            let total = -total.load(simd);
            for (a, &i) in missing.iter().enumerate() {
                for (b, &j) in missing[..=a].iter().enumerate() {
                    let sum = &mut covariances[triangle(i, j)];
                    sum.store(square[a * size + b].load(simd).mul_add(total, sum.load(simd)));
                }
            }
        }
    }

    /// Puts the conditional deviations of the component in `lane` into `[step][column]`.
    #[inline(always)]
    pub fn fill(&self, lane: usize, deviations: &mut [Lanes]) {
        for (hole, fill) in self.holes.iter().zip(&self.fills) {
            deviations[hole.index()].0[hole.lane()] = fill.0[lane];
        }
    }

    /// Turns a component's log densities of completed rows, in `[step][component]`, into marginal ones.
    pub fn marginalise(&self, component: usize, components: usize, out: &mut [Lanes]) {
        for ((_, row), correction) in self.rows.iter().zip(&self.corrections) {
            out[row.index() * components + component].0[row.lane()] +=
                correction.0[component % LANES];
        }
    }

    /// A row with no cells says nothing, and guessing all of it would only slow EM down.
    pub fn drop_blank_rows(&self, weights: &mut [Lanes]) {
        self.blank.iter().for_each(|row| weights[row.index()].0[row.lane()] = 0.0);
    }
}
