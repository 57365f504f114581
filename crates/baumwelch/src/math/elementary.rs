//! `exp` and `ln` on vectors, to a few units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use fearless_simd::prelude::*;

use super::lanes::{Lanes, Vector, bits, is_wide, splat};

/// ln 2 in two parts. The first has trailing zeros, so its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3FE6_2E42_FEE0_0000);
const LN_2_LOW: f64 = f64::from_bits(0x3DEA_39EF_3579_3C76);
/// Adding 1.5 × 2⁵² rounds to an integer and leaves it in the low bits.
pub(super) const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// 1/n! for n = 12 down to 0.
const EXP_SERIES: [f64; 13] = {
    let mut series = [1.0; 13];
    let mut n = 1;
    while n <= 12 {
        series[12 - n] = series[13 - n] / n as f64;
        n += 1;
    }
    series
};

/// eˣ for x in [-708, 709]; clamp first, since anything else gives garbage.
#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    exp_each(simd, [x])[0]
}

/// Replaces each vector by its [`exp`].
#[inline(always)]
pub(crate) fn exp_all<S: Simd>(simd: S, values: &mut [Lanes]) {
    let (fours, rest) = values.split_at_mut(if is_wide::<S>() { values.len() / 4 * 4 } else { 0 });
    for four in fours.as_chunks_mut::<4>().0 {
        let results = exp_each(
            simd,
            [four[0].load(simd), four[1].load(simd), four[2].load(simd), four[3].load(simd)],
        );
        for n in 0..4 {
            four[n].store(results[n]);
        }
    }
    for value in rest {
        value.store(exp(simd, value.load(simd)));
    }
}

/// The [`exp`] of each. Several series side by side hide each other's latency.
#[inline(always)]
pub(crate) fn exp_each<S: Simd, const N: usize>(simd: S, x: [Vector<S>; N]) -> [Vector<S>; N] {
    let (mut series, rounded) = exp_in_parts(simd, x);
    for n in 0..N {
        series[n] = (bits(series[n]) + (bits(rounded[n]) << 52)).bitcast();
    }
    series
}

/// Each eˣ as a factor from √½ to √2, and [`ROUNDER`] plus the power of two that it lacks.
#[inline(always)]
pub(super) fn exp_in_parts<S: Simd, const N: usize>(
    simd: S,
    x: [Vector<S>; N],
) -> ([Vector<S>; N], [Vector<S>; N]) {
    let (mut rounded, mut rest, mut series) = (x, x, [splat(simd, EXP_SERIES[0]); N]);
    for n in 0..N {
        rounded[n] = x[n].mul_add(LOG2_E, ROUNDER);
        let exponent = rounded[n] - ROUNDER;
        rest[n] = exponent.mul_add(-LN_2_LOW, exponent.mul_add(-LN_2_HIGH, x[n]));
    }
    for &coefficient in &EXP_SERIES[1..] {
        for n in 0..N {
            series[n] = series[n].mul_add(rest[n], coefficient);
        }
    }
    (series, rounded)
}

/// ln x for finite x ≥ 0, subnormals included; ln 0 is -∞.
#[inline(always)]
pub(crate) fn ln<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    const LIFT: f64 = (1u64 << 54) as f64;
    let subnormal = x.simd_lt(f64::MIN_POSITIVE);
    let normal = x * subnormal.select(splat(simd, LIFT), splat(simd, 1.0));
    // normal = mantissa × 2^(biased - 1023), with the mantissa in [√½, √2).
    let biased = (bits(normal) + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> 52;
    let mantissa: Vector<S> = (bits(normal) + 1f64.to_bits() - (biased << 52)).bitcast();
    let bias = subnormal.select(splat(simd, ROUNDER + 1077.0), splat(simd, ROUNDER + 1023.0));
    let exponent = (biased + ROUNDER.to_bits()).bitcast::<Vector<S>>() - bias;
    // ln m = 2 atanh(s)
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let square = s * s;
    let mut series = splat(simd, 2.0 / 21.0);
    for odd in [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series.mul_add(square, 2.0 / odd);
    }
    let logarithm = exponent.mul_add(LN_2_HIGH, series.mul_add(s, exponent * LN_2_LOW));
    x.simd_eq(0.0).select(splat(simd, f64::NEG_INFINITY), logarithm)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::{Isa, dispatch};

    #[test]
    fn exp_agrees_with_libm() {
        for isa in Isa::available() {
            for step in 0..=100_000 {
                let x = -708.0 + 1417.0 * f64::from(step) / 100_000.0;
                let got = dispatch!(isa, simd => exp(simd, splat(simd, x))[0]);
                assert!((got / libm::exp(x) - 1.0).abs() < 7e-16, "{x} on {}", isa.name());
            }
            assert_eq!(dispatch!(isa, simd => exp(simd, splat(simd, 0.0))[0]), 1.0);
        }
    }

    #[test]
    fn ln_agrees_with_libm() {
        let spread = (1..100_000).map(|step| f64::from_bits(f64::MAX.to_bits() / 100_000 * step));
        let near_one = (-1000..1000).map(|step| 1.0 + f64::from(step) * 7e-4);
        let inputs: Vec<f64> = spread.chain(near_one).chain([5e-324, f64::MAX]).collect();
        for isa in Isa::available() {
            for &x in &inputs {
                let (got, want) =
                    (dispatch!(isa, simd => ln(simd, splat(simd, x))[0]), libm::log(x));
                assert!((got - want).abs() <= 7e-16 * want.abs(), "{x} on {}", isa.name());
            }
            assert_eq!(dispatch!(isa, simd => ln(simd, splat(simd, 0.0))[0]), f64::NEG_INFINITY);
        }
    }
}
