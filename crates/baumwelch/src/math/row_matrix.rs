//! Products with vectors whose entries lie along the lanes, in blocks of eight.

use std::ops::Deref;

use fearless_simd::prelude::*;

use super::lanes::{LANES, Lanes, Vector, is_wide, scalars, scalars_mut, splat, with_states};
use super::products::{Product, SumProduct, transpose};
use crate::exec::{Isa, dispatch};

/// A square matrix whose rows are padded with zeros to whole blocks.
#[derive(Clone, Copy)]
pub(crate) struct RowMatrix<V = Vec<Lanes>> {
    size: usize,
    /// `[row][block]`
    values: V,
}

/// Such matrices of one size, one after another.
pub(crate) struct RowMatrices {
    size: usize,
    /// The vectors in each.
    length: usize,
    values: Vec<Lanes>,
}

impl RowMatrices {
    pub fn zeroed(size: usize, count: usize) -> Self {
        let length = size * size.div_ceil(LANES);
        Self { size, length, values: vec![Lanes::ZERO; count * length] }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> RowMatrix<&[Lanes]> {
        RowMatrix { size: self.size, values: &self.values[index * self.length..][..self.length] }
    }

    #[inline(always)]
    pub fn values_mut(&mut self, index: usize) -> &mut [Lanes] {
        &mut self.values[index * self.length..][..self.length]
    }

    /// One matrix to read, and the values of another to change.
    #[inline(always)]
    pub fn pair(&mut self, read: usize, changed: usize) -> (RowMatrix<&[Lanes]>, &mut [Lanes]) {
        let place = |index: usize| index * self.length..(index + 1) * self.length;
        let places = [place(read), place(changed)];
        let [values, out] = self.values.get_disjoint_mut(places).expect("two different matrices");
        (RowMatrix { size: self.size, values }, out)
    }

    pub fn set(&mut self, index: usize, entry: impl Fn(usize, usize) -> f64) {
        let size = self.size;
        for (row, values) in self.values_mut(index).chunks_mut(size.div_ceil(LANES)).enumerate() {
            for (column, value) in scalars_mut(values)[..size].iter_mut().enumerate() {
                *value = entry(row, column);
            }
        }
    }

    pub fn transposed(&self, isa: Isa) -> Self {
        let (size, blocks, mut values) =
            (self.size, self.size.div_ceil(LANES), self.values.clone());
        dispatch!(isa, simd => for (own, out) in self.values.chunks_exact(self.length).zip(values.chunks_exact_mut(self.length)) {
            for (across, down) in (0..blocks).flat_map(|across| (0..blocks).map(move |down| (across, down))) {
                let mut tile = [splat(simd, 0.0); LANES];
                for (row, vector) in (down * LANES..size).zip(&mut tile) {
                    *vector = own[row * blocks + across].load(simd);
                }
                for (row, &vector) in (across * LANES..size).zip(&transpose(tile)) {
                    out[row * blocks + down].store(vector);
                }
            }
        });
        Self { values, ..*self }
    }
}

impl RowMatrix {
    pub fn from_fn(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut one = RowMatrices::zeroed(size, 1);
        one.set(0, entry);
        Self { size, values: one.values }
    }
}

impl<V: Deref<Target = [Lanes]>> RowMatrix<V> {
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f64] {
        &scalars(&self.values)[row * self.size.next_multiple_of(LANES)..][..self.size]
    }

    /// Adds `self × other`, and `floor`, to the values of a third matrix.
    pub fn add_product(&self, isa: Isa, other: Self, floor: f64, sums: &mut [Lanes]) {
        let blocks = self.size.div_ceil(LANES);
        dispatch!(isa, simd => with_states!(simd, blocks, [1], blocks => for (row, sums) in sums.chunks_exact_mut(blocks).enumerate() {
            other.apply::<_, SumProduct>(simd, blocks, floor, self.row(row), #[inline(always)] |block, term| sums[block].store(sums[block].load(simd) + term));
        }));
    }

    /// Passes `sink` each block of `initial ⊕ input ⊗ self`. The `input` has no padding.
    #[inline(always)]
    pub fn apply<S: Simd, P: Product>(
        &self,
        simd: S,
        blocks: usize,
        initial: f64,
        input: &[f64],
        mut sink: impl FnMut(usize, Vector<S>),
    ) {
        let mut done = 0;
        while done < blocks {
            let place = (blocks, done);
            done += match (blocks - done).min(if is_wide::<S>() { 4 } else { 2 }) {
                1 => self.tile::<S, P, 1>(simd, place, initial, input, &mut sink),
                2 => self.tile::<S, P, 2>(simd, place, initial, input, &mut sink),
                3 => self.tile::<S, P, 3>(simd, place, initial, input, &mut sink),
                _ => self.tile::<S, P, 4>(simd, place, initial, input, &mut sink),
            };
        }
    }

    /// Blocks `first..first + N`, summed over even and odd inputs apart to halve the latency.
    #[inline(always)]
    fn tile<S: Simd, P: Product, const N: usize>(
        &self,
        simd: S,
        (blocks, first): (usize, usize),
        initial: f64,
        input: &[f64],
        sink: &mut impl FnMut(usize, Vector<S>),
    ) -> usize {
        let (mut even, mut odd) = ([splat(simd, initial); N], [splat(simd, initial); N]);
        let ((pairs, last), values) =
            (input.as_chunks::<2>(), &self.values[..input.len() * blocks]);
        for (pair, rows) in pairs.iter().zip(values.chunks_exact(2 * blocks)) {
            let (upper, lower) = (&rows[first..][..N], &rows[blocks + first..][..N]);
            for n in 0..N {
                even[n] = P::step(even[n], splat(simd, pair[0]), upper[n].load(simd));
                odd[n] = P::step(odd[n], splat(simd, pair[1]), lower[n].load(simd));
            }
        }
        if let [last] = *last {
            let row = &values[values.len() - blocks + first..][..N];
            for n in 0..N {
                even[n] = P::step(even[n], splat(simd, last), row[n].load(simd));
            }
        }
        for n in 0..N {
            sink(first + n, P::join(even[n], odd[n]));
        }
        N
    }
}
