//! Angles, in radians.

use std::f64::consts::{FRAC_1_PI, PI, TAU};

use fearless_simd::prelude::*;

use super::elementary::ROUNDER;
use super::lanes::{Vector, splat};

/// What π exceeds its nearest double by.
const PI_LOW: f64 = 1.224_646_799_147_353_2e-16;

/// (-1)ⁿ / (2n + 1)! for n = 10 down to 0.
const SINE_SERIES: [f64; 11] = {
    let mut series = [1.0; 11];
    let mut n = 1;
    while n <= 10 {
        series[10 - n] = -series[11 - n] / (2 * n * (2 * n + 1)) as f64;
        n += 1;
    }
    series
};

/// The same direction, from -π to π.
pub(crate) fn wrapped(angle: f64) -> f64 {
    if angle.abs() <= PI { angle } else { (angle + PI).rem_euclid(TAU) - PI }
}

/// sin(x + `half_turns` × π), to within 10⁻¹⁵ for x of a few turns.
#[inline(always)]
fn turned_sine<S: Simd>(simd: S, x: Vector<S>, half_turns: f64) -> Vector<S> {
    let rounded = x.mul_add(FRAC_1_PI, half_turns) + ROUNDER;
    let removed = rounded - ROUNDER - half_turns;
    let rest = removed.mul_add(-PI_LOW, removed.mul_add(-PI, x));
    let mut series = splat(simd, SINE_SERIES[0]);
    for &coefficient in &SINE_SERIES[1..] {
        series = series.mul_add(rest * rest, coefficient);
    }
    // An odd number of half turns flips the sign.
    Vector::from_bits((series * rest).to_bits() ^ (rounded.to_bits() << 63))
}

#[inline(always)]
pub(crate) fn sin<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    turned_sine(simd, x, 0.0)
}

#[inline(always)]
pub(crate) fn cos<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    turned_sine(simd, x, 0.5)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::{Isa, dispatch};

    #[test]
    fn sine_and_cosine_agree_with_libm() {
        for isa in Isa::available() {
            for x in (-10_000..=10_000).map(|step| f64::from(step) * 1e-3) {
                let got = dispatch!(isa, simd => {
                    [sin(simd, splat(simd, x))[0], cos(simd, splat(simd, x))[0]]
                });
                let errors = [got[0] - libm::sin(x), got[1] - libm::cos(x)];
                assert!(errors.iter().all(|it| it.abs() < 1e-15), "{x} on {}", isa.name());
            }
        }
    }
}
