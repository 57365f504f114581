//! Products with vectors whose entries lie along the lanes, in blocks of eight.

use fearless_simd::prelude::*;

use super::lanes::{LANES, Lanes, Vector, is_wide, scalars, scalars_mut, splat};
use super::products::{Product, SumProduct, transpose};
use super::scalars::add;
use crate::exec::{Isa, dispatch};

/// A square matrix whose rows are padded with zeros to whole blocks.
#[derive(Clone)]
pub(crate) struct RowMatrix {
    size: usize,
    /// `[row][block]`
    values: Vec<Lanes>,
}

impl RowMatrix {
    pub fn from_fn(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut values = vec![Lanes::ZERO; size * size.div_ceil(LANES)];
        for (row, values) in values.chunks_exact_mut(size.div_ceil(LANES)).enumerate() {
            for (column, value) in scalars_mut(values)[..size].iter_mut().enumerate() {
                *value = entry(row, column);
            }
        }
        Self { size, values }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f64] {
        &scalars(&self.values)[row * self.size.next_multiple_of(LANES)..][..self.size]
    }

    pub fn transposed(&self, isa: Isa) -> Self {
        let (blocks, mut result) = (self.size.div_ceil(LANES), self.clone());
        dispatch!(isa, simd => for (across, down) in (0..blocks * blocks).map(|tile| (tile / blocks, tile % blocks)) {
            let mut tile = [splat(simd, 0.0); LANES];
            for (row, vector) in (down * LANES..self.size).zip(&mut tile) {
                *vector = self.values[row * blocks + across].load(simd);
            }
            for (row, &vector) in (across * LANES..self.size).zip(&transpose(tile)) {
                result.values[row * blocks + down].store(vector);
            }
        });
        result
    }

    /// Adds `terms`, which are laid out like the rows.
    pub fn add(&mut self, terms: &[f64]) {
        add(scalars_mut(&mut self.values), terms);
    }

    /// The entries with their padding.
    pub fn padded(&self) -> &[f64] {
        scalars(&self.values)
    }

    /// `self × other`, with `floor` added to every entry.
    pub fn times(&self, isa: Isa, other: &Self, floor: f64) -> Self {
        let (blocks, mut result) = (self.size.div_ceil(LANES), self.clone());
        dispatch!(isa, simd => for (row, out) in result.values.chunks_exact_mut(blocks).enumerate() {
            other.apply::<_, SumProduct>(simd, blocks, floor, self.row(row), #[inline(always)] |block, vector| out[block].store(vector));
        });
        result
    }

    /// Passes `sink` each block of `initial ⊕ input ⊗ self`.
    #[inline(always)]
    pub fn apply<S: Simd, P: Product>(
        &self,
        simd: S,
        blocks: usize,
        initial: f64,
        input: &[f64],
        mut sink: impl FnMut(usize, Vector<S>),
    ) {
        let (input, mut done) = (&input[..self.size], 0);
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
        let (pairs, last) = input.as_chunks::<2>();
        for (pair, rows) in pairs.iter().zip(self.values.chunks_exact(2 * blocks)) {
            let (upper, lower) = (&rows[first..][..N], &rows[blocks + first..][..N]);
            for n in 0..N {
                even[n] = P::step(even[n], splat(simd, pair[0]), upper[n].load(simd));
                odd[n] = P::step(odd[n], splat(simd, pair[1]), lower[n].load(simd));
            }
        }
        if let [last] = *last {
            let row = &self.values[self.values.len() - blocks + first..][..N];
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
