//! Register-blocked matrix products over vectors of lanes.

use fearless_simd::prelude::*;

use super::lanes::{Buffer, LANES, Lanes, Vector, is_wide, splat};

/// The multiply-add of a semiring.
pub(crate) trait Product {
    /// `sum ⊕ (a ⊗ b)`
    fn step<S: Simd>(sum: Vector<S>, a: Vector<S>, b: Vector<S>) -> Vector<S>;

    /// `a ⊕ b`
    fn join<S: Simd>(a: Vector<S>, b: Vector<S>) -> Vector<S>;
}

pub(crate) struct SumProduct;

impl Product for SumProduct {
    #[inline(always)]
    fn step<S: Simd>(sum: Vector<S>, a: Vector<S>, b: Vector<S>) -> Vector<S> {
        a.mul_add(b, sum)
    }

    #[inline(always)]
    fn join<S: Simd>(a: Vector<S>, b: Vector<S>) -> Vector<S> {
        a + b
    }
}

pub(crate) struct MaxPlus;

impl Product for MaxPlus {
    #[inline(always)]
    fn step<S: Simd>(sum: Vector<S>, a: Vector<S>, b: Vector<S>) -> Vector<S> {
        sum.max(a + b)
    }

    #[inline(always)]
    fn join<S: Simd>(a: Vector<S>, b: Vector<S>) -> Vector<S> {
        a.max(b)
    }
}

/// An inputs × outputs matrix, cut into panels of eight columns that a product reads in order.
pub(crate) struct Panels {
    /// `[panel][input]`: the weights from one input to the panel's outputs, padded with zeros.
    weights: Buffer,
}

impl Panels {
    pub fn from_fn(inputs: usize, outputs: usize, weight: impl Fn(usize, usize) -> f64) -> Self {
        let mut weights = Buffer::zeroed(inputs * outputs.div_ceil(LANES));
        for (panel, weights) in weights.chunks_exact_mut(inputs).enumerate() {
            for (input, weights) in weights.iter_mut().enumerate() {
                for (output, out) in (panel * LANES..outputs).zip(&mut weights.0) {
                    *out = weight(input, output);
                }
            }
        }
        Self { weights }
    }

    /// `output[j] = initial ⊕ ⨁ᵢ input[i] ⊗ matrix[i][j]`, in every lane.
    #[inline(always)]
    pub fn apply<S: Simd, P: Product>(
        &self,
        simd: S,
        initial: f64,
        input: &[Lanes],
        output: &mut [Lanes],
    ) {
        let mut done = 0;
        while done < output.len() {
            let (panels, output) =
                (&self.weights[done / LANES * input.len()..], &mut output[done..]);
            // Panels that are at least five eighths full.
            let full = (output.len() + 3) / LANES;
            if is_wide::<S>() && full >= 2 {
                done += match full {
                    2 | 4 => wide_tile::<S, P, 2>(simd, initial, panels, input, output),
                    _ => wide_tile::<S, P, 3>(simd, initial, panels, input, output),
                };
                continue;
            }
            let weights = &panels[..input.len()];
            let first = if is_wide::<S>() { 0 } else { done % LANES };
            done += match output.len().min(if is_wide::<S>() { 8 } else { 4 }) {
                1 => tile::<S, P, 1>(simd, initial, weights, first, input, output),
                2 => tile::<S, P, 2>(simd, initial, weights, first, input, output),
                3 => tile::<S, P, 3>(simd, initial, weights, first, input, output),
                4 => tile::<S, P, 4>(simd, initial, weights, first, input, output),
                5 => tile::<S, P, 5>(simd, initial, weights, first, input, output),
                6 => tile::<S, P, 6>(simd, initial, weights, first, input, output),
                7 => tile::<S, P, 7>(simd, initial, weights, first, input, output),
                _ => tile::<S, P, 8>(simd, initial, weights, first, input, output),
            };
        }
    }
}

/// Computes the outputs of `N` panels, and returns how many those are.
///
/// It broadcasts the input and not the weights, so that each load feeds `N` or eight
/// multiply-adds and not one, and transposes the result.
#[inline(always)]
fn wide_tile<S: Simd, P: Product, const N: usize>(
    simd: S,
    initial: f64,
    weights: &[Lanes],
    input: &[Lanes],
    output: &mut [Lanes],
) -> usize {
    let mut panels = [&weights[..input.len()]; N];
    for (n, panel) in panels.iter_mut().enumerate() {
        *panel = &weights[n * input.len()..][..input.len()];
    }
    let mut sums = [[splat(simd, initial); LANES]; N];
    for (index, values) in input.iter().enumerate() {
        for (lane, &value) in values.0.iter().enumerate() {
            for n in 0..N {
                sums[n][lane] =
                    P::step(sums[n][lane], splat(simd, value), panels[n][index].load(simd));
            }
        }
    }
    for (n, &sums) in sums.iter().enumerate() {
        for (column, &vector) in transpose(sums).iter().enumerate() {
            if let Some(output) = output.get_mut(n * LANES + column) {
                output.store(vector);
            }
        }
    }
    output.len().min(N * LANES)
}

/// Computes the `N` outputs from column `first` of a panel on, and returns `N`.
#[inline(always)]
fn tile<S: Simd, P: Product, const N: usize>(
    simd: S,
    initial: f64,
    weights: &[Lanes],
    first: usize,
    input: &[Lanes],
    output: &mut [Lanes],
) -> usize {
    let mut sums = [splat(simd, initial); N];
    for (value, weights) in input.iter().zip(weights) {
        let (value, weights) = (value.load(simd), &weights.0[first..][..N]);
        for j in 0..N {
            sums[j] = P::step(sums[j], value, splat(simd, weights[j]));
        }
    }
    let output = &mut output[..N];
    for j in 0..N {
        output[j].store(sums[j]);
    }
    N
}

/// `sums[i][j] += Σ left[step][i] × right[step][j]` over all steps and lanes.
/// Each operand comes with its width.
#[inline(always)]
pub(crate) fn add_outer_products<S: Simd>(
    simd: S,
    left: (&[Lanes], usize),
    right: (&[Lanes], usize),
    sums: &mut [f64],
) {
    let mut i = 0;
    while i < left.1 {
        i += match (left.1 - i).min(if is_wide::<S>() { 4 } else { 2 }) {
            1 => outer_band::<S, 1>(simd, left, right, i, sums),
            2 => outer_band::<S, 2>(simd, left, right, i, sums),
            3 => outer_band::<S, 3>(simd, left, right, i, sums),
            _ => outer_band::<S, 4>(simd, left, right, i, sums),
        };
    }
}

#[inline(always)]
fn outer_band<S: Simd, const M: usize>(
    simd: S,
    left: (&[Lanes], usize),
    right: (&[Lanes], usize),
    i: usize,
    sums: &mut [f64],
) -> usize {
    let mut j = 0;
    while j < right.1 {
        j += match (right.1 - j).min(if is_wide::<S>() { 4 } else { 2 }) {
            1 => outer_tile::<S, M, 1>(simd, left, right, (i, j), sums),
            2 => outer_tile::<S, M, 2>(simd, left, right, (i, j), sums),
            3 => outer_tile::<S, M, 3>(simd, left, right, (i, j), sums),
            _ => outer_tile::<S, M, 4>(simd, left, right, (i, j), sums),
        };
    }
    M
}

#[inline(always)]
fn outer_tile<S: Simd, const M: usize, const N: usize>(
    simd: S,
    (left, left_width): (&[Lanes], usize),
    (right, right_width): (&[Lanes], usize),
    (i, j): (usize, usize),
    sums: &mut [f64],
) -> usize {
    let mut tile = [[splat(simd, 0.0); N]; M];
    let (mut left, mut right) = (left, right);
    while left.len() >= left_width && right.len() >= right_width {
        let (lefts, rights) = (left.split_at(left_width), right.split_at(right_width));
        (left, right) = (lefts.1, rights.1);
        let (left, right) = (&lefts.0[i..i + M], &rights.0[j..j + N]);
        for m in 0..M {
            for n in 0..N {
                tile[m][n] = left[m].load(simd).mul_add(right[n].load(simd), tile[m][n]);
            }
        }
    }
    for m in 0..M {
        let sums = &mut sums[(i + m) * right_width + j..][..N];
        for n in 0..N {
            sums[n] += tile[m][n].reduce_sum();
        }
    }
    N
}

/// Exchanges vector and lane indices.
#[inline(always)]
pub(crate) fn transpose<S: Simd>(mut vectors: [Vector<S>; LANES]) -> [Vector<S>; LANES] {
    for _ in 0..3 {
        let input = vectors;
        for i in 0..LANES / 2 {
            (vectors[2 * i], vectors[2 * i + 1]) = input[i].interleave(input[i + LANES / 2]);
        }
    }
    vectors
}

/// Transposes the first eight of `vectors`, with zeros for any that are lacking.
#[inline(always)]
pub(crate) fn transpose_partial<S: Simd>(simd: S, vectors: &[Lanes]) -> [Vector<S>; LANES] {
    let mut padded = [splat(simd, 0.0); LANES];
    for (index, padded) in padded.iter_mut().enumerate() {
        if let Some(vector) = vectors.get(index) {
            *padded = vector.load(simd);
        }
    }
    transpose(padded)
}

/// Lays each lane of `vectors` out as one of eight equal rows of `rows`, padded with zeros.
#[inline(always)]
pub(crate) fn transpose_into_rows<S: Simd>(simd: S, vectors: &[Lanes], rows: &mut [Lanes]) {
    let blocks = rows.len() / LANES;
    for (block, vectors) in vectors.chunks(LANES).enumerate() {
        for (lane, &vector) in transpose_partial(simd, vectors).iter().enumerate() {
            rows[lane * blocks + block].store(vector);
        }
    }
}
