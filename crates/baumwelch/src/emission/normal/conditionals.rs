//! The distribution of a row's missing cells given the others.
//!
//! With precision P and missing columns M, those cells have the conditional covariance V = P_MM⁻¹
//! and the conditional mean -V P_MO d_O, where d_O are the other cells' deviations. The marginal
//! density is that of the row so completed, times √det(2π V).
//!
//! Rows differ in M, so here a vector's lanes are *components*. Where those are few, a vector has
//! two or four *slots* of them, with a row in each. A *tile* is a few such vectors, whose rows
//! miss equally many cells and are solved side by side.

use super::components::{Components, LN_SQRT_TAU, triangle};
use crate::data::Batch;
use crate::math::*;

/// The slots in a vector, for a family with this many components.
pub(crate) fn slots(components: usize) -> usize {
    (LANES / components.next_power_of_two()).clamp(1, 4)
}

/// What conditioning needs to know of up to eight components, the same in each slot.
/// Precisions are those of standardised columns, so that they never overflow.
pub(crate) struct Conditionals {
    /// How many lanes of a slot are in use. The others repeat the last.
    pub count: usize,
    means: Vec<Lanes>,
    pub deviations: Vec<Lanes>,
    inverse_deviations: Vec<Lanes>,
    /// ln(√(2π) × deviation)
    normalisers: Vec<Lanes>,
    /// `[i][j]`
    precisions: Vec<Lanes>,
    /// ln √det(2π Σ)
    pub whole_normaliser: Lanes,
}

impl Conditionals {
    pub fn all(components: Components, factors: &[Factor]) -> Vec<Self> {
        let (width, slot) = (components.width(), LANES / slots(components.len()));
        let inverses = factors.iter().map(Factor::inverse_lower);
        let precisions: Vec<_> = inverses.map(|inverse| inverse.tr_mul(&inverse)).collect();
        let deviation = |group: usize, column: usize| factors[group].deviations[column];
        let eight = |first: usize| {
            let count = LANES.min(components.len() - first);
            let members: [usize; LANES] =
                std::array::from_fn(|lane| first + (lane % slot).min(count - 1));
            let groups = members.map(|member| components.group_of(member));
            let by_group = |len: usize, entry: &dyn Fn(usize, usize) -> f64| {
                (0..len).map(|index| Lanes(groups.map(|group| entry(group, index)))).collect()
            };
            let whole = |it: usize| factors[it].half_ln_determinant() + width as f64 * LN_SQRT_TAU;
            let means = |column: usize| Lanes(members.map(|it| components.means[it][column]));
            Self {
                count,
                means: (0..width).map(means).collect(),
                deviations: by_group(width, &deviation),
                inverse_deviations: by_group(width, &|it, j| deviation(it, j).recip()),
                normalisers: by_group(width, &|it, j| deviation(it, j).ln() + LN_SQRT_TAU),
                precisions: by_group(width * width, &|it, ij| precisions[it][ij]),
                whole_normaliser: Lanes(groups.map(whole)),
            }
        };
        (0..components.len()).step_by(LANES).map(eight).collect()
    }
}

/// An index for each row of a tile.
pub(crate) type Indices<const T: usize, const SLOTS: usize> = [[u32; SLOTS]; T];

/// Conditions on tiles of `T` vectors, whose rows miss the same number of cells.
pub(crate) struct Solver<'a, S: Simd, const T: usize, const SLOTS: usize> {
    simd: S,
    given: &'a Conditionals,
    /// P_MM = L D Lᵀ: the packed triangle of L, with D⁻¹ on its diagonal.
    factor: &'a mut [[Lanes; T]],
    /// The packed triangle of V, standardised.
    inverse: &'a mut [[Lanes; T]],
    /// Room for a number for each missing cell.
    by_cell: &'a mut [[Lanes; T]],
}

impl<'a, S: Simd, const T: usize, const SLOTS: usize> Solver<'a, S, T, SLOTS> {
    #[inline(always)]
    pub fn new(simd: S, given: &'a Conditionals, size: usize, work: &'a mut Vec<Lanes>) -> Self {
        let entries = triangle(size, 0);
        let work = reserve(work, (2 * entries + size) * T).as_chunks_mut().0;
        let (factor, work) = work.split_at_mut(entries);
        let (inverse, by_cell) = work.split_at_mut(entries);
        Self { simd, given, factor, inverse, by_cell }
    }

    /// The vector that has each slot from that slot's `vector`.
    #[inline(always)]
    fn merge(simd: S, vector: impl Fn(usize) -> Vector<S>) -> Vector<S> {
        let mut merged = vector(0);
        for slot in 1..SLOTS {
            merged = Self::slot_of_lanes(simd).simd_eq(slot as f64).select(vector(slot), merged);
        }
        merged
    }

    #[inline(always)]
    fn slot_of_lanes(simd: S) -> Vector<S> {
        Lanes(std::array::from_fn(|lane| (lane * SLOTS / LANES) as f64)).load(simd)
    }

    /// The entry of `table` that each slot's index names.
    #[inline(always)]
    fn look_up(simd: S, table: &[Lanes], indices: &[u32; SLOTS]) -> Vector<S> {
        Self::merge(
            simd,
            #[inline(always)]
            |slot| table[indices[slot] as usize].load(simd),
        )
    }

    /// Factors the precision of the `missing` columns, and returns ln √det(2π V) if asked.
    #[inline(always)]
    pub fn factorise(
        &mut self,
        missing: &[Indices<T, SLOTS>],
        with_determinant: bool,
    ) -> [Lanes; T] {
        let (simd, given, width) = (self.simd, self.given, self.given.means.len());
        let (mut logarithms, mut products) = ([Lanes::ZERO; T], [splat(simd, 1.0); T]);
        for (a, own) in missing.iter().enumerate() {
            // `by_cell` takes this row of L D.
            let (earlier, row) = self.factor[..triangle(a + 1, 0)].split_at_mut(triangle(a, 0));
            for (b, other) in missing[..=a].iter().enumerate() {
                let mut sums = [splat(simd, 0.0); T];
                for t in 0..T {
                    sums[t] = Self::merge(
                        simd,
                        #[inline(always)]
                        |slot| {
                            given.precisions
                                [own[t][slot] as usize * width + other[t][slot] as usize]
                                .load(simd)
                        },
                    );
                }
                let lower = if b < a { &earlier[triangle(b, 0)..][..b] } else { &row[..b] };
                subtract_products(simd, &mut sums, lower.iter().zip(&*self.by_cell));
                for t in 0..T {
                    if b < a {
                        self.by_cell[b][t].store(sums[t]);
                        row[b][t].store(sums[t] * earlier[triangle(b, b)][t].load(simd));
                    } else {
                        // A pivot is the inverse of a standardised conditional variance, so at least 1.
                        let pivot = sums[t].max(1.0);
                        row[a][t].store(splat(simd, 1.0) / pivot);
                        products[t] *= pivot;
                    }
                }
            }
            for t in 0..if with_determinant { T } else { 0 } {
                let mut logarithm =
                    logarithms[t].load(simd) + Self::look_up(simd, &given.normalisers, &own[t]);
                // Sixteen pivots cannot overflow.
                if a % 16 == 15 || a + 1 == missing.len() {
                    logarithm = ln(simd, products[t]).mul_add(-0.5, logarithm);
                    products[t] = splat(simd, 1.0);
                }
                logarithms[t].store(logarithm);
            }
        }
        logarithms
    }

    /// Finds V from the factor, a column at a time from the last.
    #[inline(always)]
    pub fn invert(&mut self) {
        let (simd, size) = (self.simd, self.by_cell.len());
        for a in (0..size).rev() {
            for b in a + 1..size {
                self.by_cell[b] = self.factor[triangle(b, a)];
            }
            for b in (a..size).rev() {
                let mut sums = [splat(simd, 0.0); T];
                if a == b {
                    sums = load(simd, &self.factor[triangle(a, a)]);
                }
                let later = (a + 1..size).map(
                    #[inline(always)]
                    |k| &self.inverse[triangle(k.max(b), k.min(b))],
                );
                subtract_products(simd, &mut sums, later.zip(&self.by_cell[a + 1..]));
                store(&sums, &mut self.inverse[triangle(b, a)]);
            }
        }
    }

    /// Adds V, times each row's `weights`, to a packed triangle over all the columns.
    #[inline(always)]
    pub fn add_covariances(
        &self,
        missing: &[Indices<T, SLOTS>],
        weights: impl Fn(usize) -> Vector<S>,
        sums: &mut [Lanes],
    ) {
        let (simd, zero) = (self.simd, splat(self.simd, 0.0));
        let mut own_weights = [[zero; SLOTS]; T];
        for row in 0..T * SLOTS {
            let is_own = Self::slot_of_lanes(simd).simd_eq((row % SLOTS) as f64);
            own_weights[row / SLOTS][row % SLOTS] = is_own.select(weights(row), zero);
        }
        for (a, own) in missing.iter().enumerate() {
            let mut firsts = *own;
            firsts
                .as_flattened_mut()
                .iter_mut()
                .for_each(|it| *it = triangle(*it as usize, 0) as u32);
            for (entry, other) in self.inverse[triangle(a, 0)..][..=a].iter().zip(missing) {
                for t in 0..T {
                    for slot in 0..SLOTS {
                        let sum = &mut sums[(firsts[t][slot] + other[t][slot]) as usize];
                        sum.store(
                            entry[t].load(simd).mul_add(own_weights[t][slot], sum.load(simd)),
                        );
                    }
                }
            }
        }
    }

    /// Writes the conditional deviations of the `missing` cells in these `rows` of a batch.
    #[inline(always)]
    pub fn expect(
        &mut self,
        batch: Batch,
        rows: &Indices<T, SLOTS>,
        missing: &[Indices<T, SLOTS>],
        out: &mut [[Lanes; T]],
    ) {
        let (simd, size) = (self.simd, missing.len());
        for (t, rows) in rows.iter().enumerate() {
            let mut done = 0;
            while done < size {
                let (row, missing) = ((batch, rows), (missing, t, done));
                done += match (size - done).min(LANES / SLOTS) {
                    1 => self.pull::<1>(row, missing),
                    2 => self.pull::<2>(row, missing),
                    3 => self.pull::<3>(row, missing),
                    _ => self.pull::<4>(row, missing),
                };
            }
        }
        for a in 1..size {
            let (mut sums, lower) =
                (load(simd, &self.by_cell[a]), &self.factor[triangle(a, 0)..][..a]);
            subtract_products(simd, &mut sums, lower.iter().zip(&*self.by_cell));
            store(&sums, &mut self.by_cell[a]);
        }
        for a in (0..size).rev() {
            let mut sums = load(simd, &self.by_cell[a]);
            for (sum, reciprocal) in sums.iter_mut().zip(&self.factor[triangle(a, a)]) {
                *sum *= reciprocal.load(simd);
            }
            let upper = (a + 1..size).map(
                #[inline(always)]
                |k| &self.factor[triangle(k, a)],
            );
            subtract_products(simd, &mut sums, upper.zip(&self.by_cell[a + 1..]));
            store(&sums, &mut self.by_cell[a]);
            for t in 0..T {
                let deviation =
                    sums[t] * Self::look_up(simd, &self.given.deviations, &missing[a][t]);
                // A row so far out that this overflows has no weight, and must not turn sums into NaN.
                let is_finite = deviation.abs().simd_lt(f64::INFINITY);
                out[a][t].store(is_finite.select(deviation, splat(simd, f64::MAX)));
            }
        }
    }

    /// Writes `N` entries of -P_MO d_O, from the `first` on, for the rows of vector `t`. Returns `N`.
    #[inline(always)]
    fn pull<const N: usize>(
        &mut self,
        (Batch { values, width, .. }, rows): (Batch, &[u32; SLOTS]),
        (missing, t, first): (&[Indices<T, SLOTS>], usize, usize),
    ) -> usize {
        let (simd, given, zero) = (self.simd, self.given, splat(self.simd, 0.0));
        let (means, scales) = (&given.means[..width], &given.inverse_deviations[..width]);
        let (mut cells, mut precisions) = ([means; SLOTS], [[means; SLOTS]; N]);
        for slot in 0..SLOTS {
            cells[slot] = &values[rows[slot] as usize / LANES * width..][..width];
            for n in 0..N {
                let column = missing[first + n][t][slot] as usize;
                precisions[n][slot] = &given.precisions[column * width..][..width];
            }
        }
        let mut sums = [[zero; SLOTS]; N];
        for column in 0..width {
            let value = Self::merge(
                simd,
                #[inline(always)]
                |slot| splat(simd, cells[slot][column].0[rows[slot] as usize % LANES]),
            );
            let shortfall = (means[column].load(simd) - value) * scales[column].load(simd);
            let shortfall = value.is_nan().select(zero, shortfall);
            for (sums, precisions) in sums.iter_mut().zip(&precisions) {
                for (sum, precisions) in sums.iter_mut().zip(precisions) {
                    *sum = precisions[column].load(simd).mul_add(shortfall, *sum);
                }
            }
        }
        for (out, sums) in self.by_cell[first..].iter_mut().zip(&sums) {
            out[t].store(Self::merge(
                simd,
                #[inline(always)]
                |slot| sums[slot],
            ));
        }
        N
    }
}

#[inline(always)]
fn subtract_products<'a, S: Simd, const T: usize>(
    simd: S,
    sums: &mut [Vector<S>; T],
    factors: impl Iterator<Item = (&'a [Lanes; T], &'a [Lanes; T])>,
) {
    for (left, right) in factors {
        for t in 0..T {
            sums[t] = (-left[t].load(simd)).mul_add(right[t].load(simd), sums[t]);
        }
    }
}

#[inline(always)]
fn load<S: Simd, const T: usize>(simd: S, stored: &[Lanes; T]) -> [Vector<S>; T] {
    let mut vectors = [splat(simd, 0.0); T];
    for (vector, stored) in vectors.iter_mut().zip(stored) {
        *vector = stored.load(simd);
    }
    vectors
}

#[inline(always)]
fn store<S: Simd, const T: usize>(vectors: &[Vector<S>; T], out: &mut [Lanes; T]) {
    for (out, &vector) in out.iter_mut().zip(vectors) {
        out.store(vector);
    }
}
