//! Finding and filling the missing cells of a batch, under covariance matrices.
//!
//! Rows are sorted by how many cells they miss. Every loop then has a length that the processor
//! can predict, and the small solves stay in registers.

use std::slice::ChunksExactMut;

use super::components::triangle;
use super::conditionals::Conditionals;
use super::moments::Moments;
use crate::data::Batch;
use crate::exec::{Isa, Recycled, Reusable, dispatch};
use crate::math::*;

/// The most missing cells for which the solve is unrolled.
const FEW: usize = 4;

/// The rows of a batch that miss the same number of cells.
#[derive(Default)]
struct Bucket {
    /// Each as step × 8 + lane.
    rows: Vec<usize>,
    /// `[row][missing cell]`: its column, and its place among the numbers of `[step][column]`.
    columns: Vec<usize>,
    holes: Vec<usize>,
    /// `[row][missing cell]`: its conditional deviation under each of eight components.
    fills: Vec<Lanes>,
    /// `[row]`: ln √det(2π V) under each of them.
    corrections: Vec<Lanes>,
}

/// The holes of one batch, and what fills them under the eight components last conditioned on.
#[derive(Default)]
pub(crate) struct Holes {
    /// By number of missing cells.
    buckets: Vec<Bucket>,
    /// The buckets in use.
    sizes: Vec<usize>,
    /// `[step][column / 64][lane]`: a bit for each missing cell.
    masks: Vec<[u64; LANES]>,
    /// `[row]`: its weight in each of eight components.
    weights: Vec<Lanes>,
    /// Σ w V, standardised, as a packed triangle.
    covariances: Vec<Lanes>,
    work: Vec<Lanes>,
}

impl Reusable for Holes {}

impl Holes {
    /// Runs `task` with the holes of a batch, if it has any. The thread keeps the buffers.
    pub fn with(isa: Isa, batch: Batch, task: impl FnOnce(Option<&mut Self>)) {
        let mut holes = batch.any_missing.then(Recycled::<Self>::take);
        if let Some(holes) = &mut holes {
            dispatch!(isa, simd => holes.find(simd, batch));
        }
        task(holes.as_deref_mut().filter(|holes| !holes.sizes.is_empty()));
    }

    #[inline(always)]
    fn find<S: Simd>(&mut self, simd: S, Batch { values, width, .. }: Batch) {
        let words = width.div_ceil(64);
        self.buckets.resize_with(self.buckets.len().max(width + 1), Bucket::default);
        self.buckets[..=width].iter_mut().for_each(|bucket| bucket.rows.clear());
        self.masks.clear();
        for (step, row) in values.chunks_exact(width).enumerate() {
            let mut counts = [0; LANES];
            for cells in row.chunks(64) {
                let mut mask = fearless_simd::u64x8::splat(simd, 0);
                for (bit, cell) in cells.iter().enumerate() {
                    mask = cell.load(simd).is_nan().select(mask | (1u64 << bit), mask);
                }
                let mask: [u64; LANES] = mask.into();
                for (count, mask) in counts.iter_mut().zip(mask) {
                    *count += mask.count_ones() as usize;
                }
                self.masks.push(mask);
            }
            if counts != [0; LANES] {
                for (lane, count) in counts.into_iter().enumerate() {
                    self.buckets[count].rows.push(step * LANES + lane);
                }
            }
        }
        self.sizes.clear();
        self.sizes.extend((1..=width).filter(|&size| !self.buckets[size].rows.is_empty()));
        for &size in &self.sizes {
            let Bucket { rows, columns, holes, .. } = &mut self.buckets[size];
            columns.resize(rows.len() * size, 0);
            holes.resize(rows.len() * size, 0);
            let lists = columns.chunks_exact_mut(size).zip(holes.chunks_exact_mut(size));
            for (row, (columns, holes)) in rows.iter().zip(lists) {
                let (step, lane) = (row / LANES, row % LANES);
                let (mut word, mut bits) = (0, self.masks[step * words][lane]);
                for (column, hole) in columns.iter_mut().zip(holes) {
                    while bits == 0 {
                        word += 1;
                        bits = self.masks[step * words + word][lane];
                    }
                    *column = word * 64 + bits.trailing_zeros() as usize;
                    *hole = (step * width + *column) * LANES + lane;
                    bits &= bits - 1;
                }
            }
        }
    }

    /// Finds the fills, and the corrections that [`marginalise`](Self::marginalise) applies.
    pub fn condition_for_densities(&mut self, isa: Isa, conditionals: &Conditionals, batch: Batch) {
        self.condition(isa, conditionals, batch, false);
    }

    /// Finds the fills, and adds the weighted conditional covariances to the components' `sums`.
    /// `weights` begin at the first of the components, and come with their stride.
    pub fn condition_for_moments(
        &mut self,
        isa: Isa,
        conditionals: &Conditionals,
        batch: Batch,
        (weights, stride): (&[Lanes], usize),
        sums: ChunksExactMut<f64>,
    ) {
        let by_row = reserve(&mut self.weights, batch.values.len() / batch.width * LANES);
        dispatch!(isa, simd => for (weights, rows) in weights.chunks(stride).zip(by_row.chunks_exact_mut(LANES)) {
            transpose_into_rows(simd, &weights[..conditionals.count], rows);
        });
        self.covariances.clear();
        self.covariances.resize(triangle(batch.width, 0), Lanes::ZERO);
        self.condition(isa, conditionals, batch, true);
        for (lane, sums) in sums.take(LANES).enumerate() {
            let moments = Moments::of_mut(sums, batch.width);
            for (i, deviation) in conditionals.deviations.iter().enumerate() {
                let (row, mut covariance) = (triangle(i, 0)..triangle(i + 1, 0), 0.0);
                let entries = moments.second[row.clone()].iter_mut().zip(&self.covariances[row]);
                for ((second, standardised), other) in entries.zip(&conditionals.deviations) {
                    covariance = standardised.0[lane] * deviation.0[lane] * other.0[lane];
                    *second += covariance;
                }
                // The last of the row is on the diagonal.
                moments.presence[i] += covariance;
            }
        }
    }

    fn condition(&mut self, isa: Isa, conditionals: &Conditionals, batch: Batch, weighted: bool) {
        for &size in &self.sizes {
            let bucket = &mut self.buckets[size];
            let fills = reserve(&mut bucket.fills, bucket.holes.len());
            let corrections = reserve(&mut bucket.corrections, bucket.rows.len());
            if size == batch.width {
                fills.fill(Lanes::ZERO);
                corrections.fill(conditionals.whole_normaliser);
                continue;
            }
            let moments = weighted.then_some((&self.weights[..], &mut self.covariances[..]));
            let solve = Solve { conditionals, batch, moments };
            let work = reserve(&mut self.work, triangle(size + 1, 0));
            dispatch!(isa, simd => {
                let mut few = [Lanes::ZERO; triangle(FEW + 1, 0)];
                match size {
                    1 => solve.run(simd, 1, bucket, &mut few),
                    2 => solve.run(simd, 2, bucket, &mut few),
                    3 => solve.run(simd, 3, bucket, &mut few),
                    FEW => solve.run(simd, FEW, bucket, &mut few),
                    _ => solve.run(simd, size, bucket, work),
                }
            });
        }
    }

    fn in_use(&self) -> impl Iterator<Item = &Bucket> {
        self.sizes.iter().map(|&size| &self.buckets[size])
    }

    /// Puts the conditional deviations of the component in `lane` into `[step][column]`.
    pub fn fill(&self, lane: usize, deviations: &mut [Lanes]) {
        let deviations = scalars_mut(deviations);
        for bucket in self.in_use() {
            for (&hole, fill) in bucket.holes.iter().zip(&bucket.fills) {
                deviations[hole] = fill.0[lane % LANES];
            }
        }
    }

    /// Turns a component's log densities of completed rows, in `[step][component]`, into marginal ones.
    pub fn marginalise(&self, component: usize, components: usize, out: &mut [Lanes]) {
        for bucket in self.in_use() {
            for (row, correction) in bucket.rows.iter().zip(&bucket.corrections) {
                out[row / LANES * components + component].0[row % LANES] +=
                    correction.0[component % LANES];
            }
        }
    }

    /// A row with no cells says nothing, and guessing all of it would only slow EM down.
    pub fn drop_blank_rows(&self, width: usize, weights: &mut [Lanes]) {
        self.buckets[width].rows.iter().for_each(|&row| scalars_mut(weights)[row] = 0.0);
    }
}

/// Conditioning eight components on the rows of one bucket.
struct Solve<'a> {
    conditionals: &'a Conditionals,
    batch: Batch<'a>,
    /// The weights by row and the sum of covariances, unless densities are wanted.
    moments: Option<(&'a [Lanes], &'a mut [Lanes])>,
}

impl Solve<'_> {
    /// `work` holds a triangle of `size`, and one more column.
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S, size: usize, bucket: &mut Bucket, work: &mut [Lanes]) {
        let (Batch { values, width, .. }, conditionals) = (self.batch, self.conditionals);
        let (inverse, column) = work.split_at_mut(triangle(size, 0));
        let (mut previous, mut correction) = (&[][..], splat(simd, 0.0));
        for (index, &row) in bucket.rows.iter().enumerate() {
            let missing = &bucket.columns[index * size..][..size];
            // When a sensor is off, row after row misses the same columns.
            if size <= FEW || missing != previous {
                correction =
                    conditionals.invert(simd, missing, self.moments.is_none(), inverse, column);
                previous = missing;
            }
            let (cells, fills) =
                (&values[row / LANES * width..], &mut bucket.fills[index * size..][..size]);
            conditionals.expect(simd, (cells, row % LANES), missing, inverse, column, fills);
            let Some((weights, covariances)) = &mut self.moments else {
                bucket.corrections[index].store(correction);
                continue;
            };
            let weight = -weights[row].load(simd);
            for a in 0..size {
                for b in 0..a + 1 {
                    let sum = &mut covariances[triangle(missing[a], missing[b])];
                    sum.store(inverse[triangle(a, b)].load(simd).mul_add(weight, sum.load(simd)));
                }
            }
        }
    }
}
