//! Finding and filling the missing cells of a batch, under covariance matrices.
//!
//! Rows are sorted by how many cells they miss, so that several can be solved side by side.

use std::slice::ChunksExactMut;

use super::components::triangle;
use super::conditionals::{Conditionals, Indices, Solver, slots};
use super::moments::Moments;
use crate::data::Batch;
use crate::exec::{Isa, Recycled, Reusable, dispatch};
use crate::math::*;

/// The rows of a batch that miss the same number of cells.
#[derive(Default)]
struct Bucket {
    /// Each as step × 8 + lane. Copies of the last fill up its tile.
    rows: Vec<u32>,
    /// How many there are without those.
    count: usize,
    /// `[tile][missing cell][row]`: its column, and its place among the numbers of `[step][column]`.
    columns: Vec<u32>,
    holes: Vec<u32>,
    /// `[tile][missing cell][row][component]`: its conditional deviation.
    fills: Vec<Lanes>,
    /// `[row][component]`: ln √det(2π V).
    corrections: Vec<Lanes>,
}

/// The holes of one batch, and what fills them under the eight components last conditioned on.
#[derive(Default)]
pub(crate) struct Holes {
    slots: usize,
    /// By number of missing cells.
    buckets: Vec<Bucket>,
    /// The buckets in use.
    sizes: Vec<usize>,
    /// `[step][column / 64][lane]`: a bit for each missing cell.
    masks: Vec<[u64; LANES]>,
    /// `[row]`: its weight in each of the components, in every slot.
    weights: Vec<Lanes>,
    /// Σ w V, standardised, as a packed triangle. Each slot has a part of the rows.
    covariances: Vec<Lanes>,
    work: Vec<Lanes>,
}

impl Reusable for Holes {}

impl Holes {
    /// Runs `task` with the holes of a batch, if it has any. The thread keeps the buffers.
    pub fn with(isa: Isa, batch: Batch, components: usize, task: impl FnOnce(Option<&mut Self>)) {
        let mut holes = batch.any_missing.then(Recycled::<Self>::take);
        if let Some(holes) = &mut holes {
            holes.slots = slots(components);
            dispatch!(isa, simd => holes.find(simd, batch));
        }
        task(holes.as_deref_mut().filter(|holes| !holes.sizes.is_empty()));
    }

    /// The rows in a tile.
    fn tile(&self) -> usize {
        if self.slots == 1 { 4 } else { 8 }
    }

    #[inline(always)]
    fn find<S: Simd>(&mut self, simd: S, Batch { values, width, .. }: Batch) {
        let (words, tile) = (width.div_ceil(64), self.tile());
        self.buckets.resize_with(self.buckets.len().max(width + 1), Bucket::default);
        self.buckets[..=width].iter_mut().for_each(|bucket| bucket.rows.clear());
        self.masks.clear();
        for row in values.chunks_exact(width) {
            for cells in row.chunks(64) {
                let mut mask = fearless_simd::u64x8::splat(simd, 0);
                for (bit, cell) in cells.iter().enumerate() {
                    mask = cell.load(simd).is_nan().select(mask | (1u64 << bit), mask);
                }
                self.masks.push(mask.into());
            }
        }
        // Lane by lane, so that rows which follow each other in time do so in a bucket too.
        with_states!(simd, words, [1], words => for lane in 0..LANES {
            for (step, masks) in self.masks.chunks_exact(words).enumerate() {
                let count: u32 = masks.iter().map(|mask| mask[lane].count_ones()).sum();
                self.buckets[count as usize].rows.push((step * LANES + lane) as u32);
            }
        });
        self.sizes.clear();
        self.sizes.extend((1..=width).filter(|&size| !self.buckets[size].rows.is_empty()));
        for &size in &self.sizes {
            let Bucket { rows, count, columns, holes, .. } = &mut self.buckets[size];
            *count = rows.len();
            rows.resize(count.next_multiple_of(tile), rows[*count - 1]);
            columns.resize(rows.len() * size, 0);
            holes.resize(rows.len() * size, 0);
            let lists =
                columns.chunks_exact_mut(size * tile).zip(holes.chunks_exact_mut(size * tile));
            for (rows, (columns, holes)) in rows.chunks_exact(tile).zip(lists) {
                for (index, &row) in rows.iter().enumerate() {
                    let (step, lane) = (row as usize / LANES, row as usize % LANES);
                    let (mut word, mut bits) = (0, self.masks[step * words][lane]);
                    for cell in 0..size {
                        while bits == 0 {
                            word += 1;
                            bits = self.masks[step * words + word][lane];
                        }
                        let column = word * 64 + bits.trailing_zeros() as usize;
                        columns[cell * tile + index] = column as u32;
                        holes[cell * tile + index] =
                            ((step * width + column) * LANES + lane) as u32;
                        bits &= bits - 1;
                    }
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
        let slot = LANES / self.slots;
        dispatch!(isa, simd => for (weights, rows) in weights.chunks(stride).zip(by_row.chunks_exact_mut(LANES)) {
            let mut by_lane = [splat(simd, 0.0); LANES];
            for (lane, vector) in by_lane.iter_mut().enumerate() {
                *vector = weights[(lane & (slot - 1)).min(conditionals.count - 1)].load(simd);
            }
            for (row, &vector) in rows.iter_mut().zip(&transpose(by_lane)) {
                row.store(vector);
            }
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
                    let total: f64 = standardised.0[lane..].iter().step_by(slot).sum();
                    covariance = total * deviation.0[lane] * other.0[lane];
                    *second += covariance;
                }
                // The last of the row is on the diagonal.
                moments.presence[i] += covariance;
            }
        }
    }

    fn condition(&mut self, isa: Isa, given: &Conditionals, batch: Batch, weighted: bool) {
        dispatch!(isa, simd => match self.slots {
            1 => self.solve::<_, 4, 1>(simd, given, batch, weighted),
            2 => self.solve::<_, 4, 2>(simd, given, batch, weighted),
            _ => self.solve::<_, 2, 4>(simd, given, batch, weighted),
        });
    }

    /// `T × SLOTS` are the rows in a tile.
    #[inline(always)]
    fn solve<S: Simd, const T: usize, const SLOTS: usize>(
        &mut self,
        simd: S,
        given: &Conditionals,
        batch: Batch,
        weighted: bool,
    ) {
        for &size in &self.sizes {
            let Bucket { rows, count, columns, fills, corrections, .. } = &mut self.buckets[size];
            let fills = reserve(fills, columns.len() / SLOTS);
            let corrections = reserve(corrections, rows.len() / SLOTS);
            if size == batch.width {
                fills.fill(Lanes::ZERO);
                corrections.fill(given.whole_normaliser);
                continue;
            }
            let (fills, corrections) =
                (fills.as_chunks_mut::<T>().0, corrections.as_chunks_mut::<T>().0);
            let [rows, columns]: [&[Indices<T, SLOTS>]; 2] =
                [rows, columns].map(|it| it.as_chunks().0.as_chunks().0);
            let mut solver = Solver::new(simd, given, size, &mut self.work);
            for (tile, (rows, missing)) in rows.iter().zip(columns.chunks_exact(size)).enumerate() {
                // When a sensor is off, row after row misses the same columns.
                if tile > 0
                    && columns[(tile - 1) * size] == missing[0]
                    && columns[..tile * size].ends_with(missing)
                {
                    corrections[tile] = corrections[tile - 1];
                } else {
                    corrections[tile] = solver.factorise(missing, !weighted);
                    if weighted {
                        solver.invert();
                    }
                }
                solver.expect(batch, rows, missing, &mut fills[tile * size..][..size]);
                if weighted {
                    solver.add_covariances(
                        missing,
                        #[inline(always)]
                        |row| match tile * T * SLOTS + row < *count {
                            true => self.weights[rows.as_flattened()[row] as usize].load(simd),
                            false => splat(simd, 0.0),
                        },
                        &mut self.covariances,
                    );
                }
            }
        }
    }

    fn in_use(&self) -> impl Iterator<Item = &Bucket> {
        self.sizes.iter().map(|&size| &self.buckets[size])
    }

    /// Passes `visit` each of `places` with one component's number, from `all` the components' numbers.
    #[inline(always)]
    fn zip(
        &self,
        places: &[u32],
        all: &[Lanes],
        component: usize,
        mut visit: impl FnMut(usize, f64),
    ) {
        let slot = LANES / self.slots;
        let (numbers, first) = (scalars(all), component % slot);
        for (index, &place) in places.iter().enumerate() {
            visit(place as usize, numbers[index * slot + first]);
        }
    }

    /// Puts the conditional deviations of a component into `[step][column]`.
    pub fn fill(&self, component: usize, deviations: &mut [Lanes]) {
        let deviations = scalars_mut(deviations);
        for Bucket { holes, fills, .. } in self.in_use() {
            self.zip(holes, fills, component, |hole, fill| deviations[hole] = fill);
        }
    }

    /// Turns a component's log densities of completed rows, in `[step][component]`, into marginal ones.
    pub fn marginalise(&self, component: usize, components: usize, out: &mut [Lanes]) {
        for Bucket { rows, count, corrections, .. } in self.in_use() {
            self.zip(&rows[..*count], corrections, component, |row, correction| {
                out[row / LANES * components + component].0[row % LANES] += correction;
            });
        }
    }

    /// A row with no cells says nothing, and guessing all of it would only slow EM down.
    pub fn drop_blank_rows(&self, width: usize, weights: &mut [Lanes]) {
        self.buckets[width].rows.iter().for_each(|&row| scalars_mut(weights)[row as usize] = 0.0);
    }
}
