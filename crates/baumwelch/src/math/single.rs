//! Sixteen lanes of single precision: a vector of the same size, with twice as many numbers.

use fearless_simd::prelude::*;

/// Lanes in a single-precision vector, on every instruction set.
pub(crate) const SINGLE_LANES: usize = 16;

/// Such a vector in registers.
pub(crate) type Single<S> = fearless_simd::f32x16<S>;

/// Such a vector in memory.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub(crate) struct Singles(pub [f32; SINGLE_LANES]);

impl Singles {
    pub const ZERO: Self = Self([0.0; SINGLE_LANES]);
    pub const ONE: Self = Self([1.0; SINGLE_LANES]);

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Single<S> {
        Single::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vector: Single<S>) {
        vector.store_array(&mut self.0);
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, vector: Single<S>) {
        self.store(self.load(simd) + vector);
    }
}

#[inline(always)]
pub(crate) fn single<S: Simd>(simd: S, value: f32) -> Single<S> {
    Single::splat(simd, value)
}

/// eˣ for x from -87 to 88, to seven digits.
#[inline(always)]
pub(crate) fn exp_single<S: Simd>(simd: S, x: Single<S>) -> Single<S> {
    /// Adding 1.5 × 2²³ rounds to an integer and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let rounded = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let rest = (rounded - ROUNDER).mul_add(-std::f32::consts::LN_2, x);
    let mut series = single(simd, 1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(rest, coefficient);
    }
    Single::from_bits(series.to_bits() + (rounded.to_bits() << 23))
}

/// ln x for normal x above 0, to seven digits.
#[inline(always)]
pub(crate) fn ln_single<S: Simd>(simd: S, x: Single<S>) -> Single<S> {
    // x = mantissa × 2^(biased - 127), with the mantissa in [√½, √2).
    let biased = (x.to_bits() + (1f32.to_bits() - std::f32::consts::FRAC_1_SQRT_2.to_bits())) >> 23;
    let mantissa = Single::from_bits(x.to_bits() + 1f32.to_bits() - (biased << 23));
    // ln m = 2 atanh(s)
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = single(simd, 2.0 / 9.0);
    for odd in [7.0, 5.0, 3.0, 1.0] {
        series = series.mul_add(s * s, 2.0 / odd);
    }
    (biased.to_float::<Single<S>>() - 127.0).mul_add(std::f32::consts::LN_2, series * s)
}
