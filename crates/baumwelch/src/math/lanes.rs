//! Eight-lane vectors of `f64`, with the instruction set chosen at run time.
//!
//! A kernel is a function generic over [`Simd`], entered through `dispatch!`. It and everything
//! that it calls with vectors, closures included, must be `#[inline(always)]`: anything else is
//! compiled for the baseline processor and runs up to ten times slower. Iterate over arrays of
//! vectors by reference or by index: by value they are copied through the stack.

use fearless_simd::prelude::*;

use crate::exec::{Recycled, Reusable};

/// Lanes per vector on every instruction set, so that layouts and plans never depend on it.
pub(crate) const LANES: usize = 8;

/// A vector in registers.
pub type Vector<S> = fearless_simd::f64x8<S>;

/// A vector in memory: one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Lanes(pub [f64; LANES]);

impl Lanes {
    pub const ZERO: Self = Self::splat(0.0);

    pub const fn splat(value: f64) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Vector<S> {
        Vector::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vector: Vector<S>) {
        vector.store_array(&mut self.0);
    }
}

/// The numbers in a run of vectors.
#[inline(always)]
pub(crate) fn scalars(vectors: &[Lanes]) -> &[f64] {
    bytemuck::cast_slice(vectors)
}

#[inline(always)]
pub(crate) fn scalars_mut(vectors: &mut [Lanes]) -> &mut [f64] {
    bytemuck::cast_slice_mut(vectors)
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f64) -> Vector<S> {
    Vector::splat(simd, value)
}

/// `to_bits`, but sure to be inlined.
#[inline(always)]
pub(crate) fn bits<S: Simd>(vector: Vector<S>) -> fearless_simd::u64x8<S> {
    vector.bitcast()
}

/// The eight numbers from `first` on.
#[inline(always)]
pub(crate) fn load_at<S: Simd>(simd: S, numbers: &[f64], first: usize) -> Vector<S> {
    Vector::from_slice(simd, &numbers[first..first + LANES])
}

/// Whether 32 whole vectors fit the registers. Elsewhere only about eight do.
#[inline(always)]
pub(crate) fn is_wide<S: Simd>() -> bool {
    S::f64s::LEN == LANES
}

/// Whether kernels have copies for small counts of states. With SSE2 a vector takes a quarter of the
/// registers, so the copies would gain little, and they are the slowest to compile.
#[inline(always)]
pub(crate) fn unrolls<S: Simd>(_: S) -> bool {
    const { !cfg!(target_arch = "x86_64") || S::f64s::LEN > 2 }
}

/// The first `len` vectors of a reusable buffer, which grows as needed. They hold stale values.
pub(crate) fn reserve(buffer: &mut Vec<Lanes>, len: usize) -> &mut [Lanes] {
    if buffer.len() < len {
        buffer.resize(len, Lanes::ZERO);
    }
    &mut buffer[..len]
}

/// Vectors on the heap that their thread uses again.
pub(crate) type Buffer = Recycled<Vec<Lanes>>;

impl Reusable for Vec<Lanes> {
    fn is_worth_keeping(&self) -> bool {
        self.capacity() <= 256
    }
}

impl Buffer {
    pub fn zeroed(len: usize) -> Self {
        let mut buffer = Self::take();
        buffer.clear();
        buffer.resize(len, Lanes::ZERO);
        buffer
    }
}

/// Evaluates `body` with `states` a constant if it is one of those listed, so that loops over the
/// states unroll and their vectors stay in registers.
macro_rules! with_states {
    ($simd:expr, $count:expr, [$($constant:literal),*], $states:ident => $body:expr) => {
        match $count {
            $($constant if $crate::math::unrolls($simd) => {
                let $states: usize = $constant;
                $body
            })*
            $states => $body,
        }
    };
}
pub(crate) use with_states;
