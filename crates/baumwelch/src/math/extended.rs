//! Vectors of weights that each have an exponent of their own, and so never underflow.
//!
//! They have the range of logarithms, but a sum takes about ten plain operations for each term, and no
//! `exp` or `ln`.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;

use super::elementary::{ROUNDER, exp_in_parts};
use super::lanes::{Lanes, Vector, bits, splat};

/// The smaller term of a sum is held up at this power of two of the larger, so no subnormal arises.
const LEAST_TERM: f64 = -600.0;
/// The least exponent that [`Extended::plain`] heeds.
const LEAST_PLAIN: f64 = -900.0;
/// Below this, a logarithm has no digits left for a mantissa.
const LEAST_EXACT_LOG: f64 = -1e15;

/// An [`Extended`] in memory: its mantissa and its exponent.
pub(crate) type Pair = [Lanes; 2];

pub(crate) const ZERO_PAIR: Pair = [Lanes::splat(1.0), Lanes::splat(f64::NEG_INFINITY)];

/// The pairs in a run of vectors.
#[inline(always)]
pub(crate) fn pairs(vectors: &[Lanes]) -> &[Pair] {
    vectors.as_chunks().0
}

#[inline(always)]
pub(crate) fn pairs_mut(vectors: &mut [Lanes]) -> &mut [Pair] {
    vectors.as_chunks_mut().0
}

/// `mantissa × 2^exponent`. The exponent is a whole number, or -∞ for zero. The mantissa is positive,
/// and whoever computes with it keeps it within about 2^±250 by [`normalised`](Self::normalised).
#[derive(Clone, Copy)]
pub(crate) struct Extended<S: Simd> {
    pub mantissa: Vector<S>,
    pub exponent: Vector<S>,
}

impl<S: Simd> Extended<S> {
    #[inline(always)]
    pub fn splat(simd: S, [mantissa, exponent]: [f64; 2]) -> Self {
        Self { mantissa: splat(simd, mantissa), exponent: splat(simd, exponent) }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::load(simd, &ZERO_PAIR)
    }

    #[inline(always)]
    pub fn load(simd: S, pair: &Pair) -> Self {
        Self { mantissa: pair[0].load(simd), exponent: pair[1].load(simd) }
    }

    #[inline(always)]
    pub fn store(self, pair: &mut Pair) {
        pair[0].store(self.mantissa);
        pair[1].store(self.exponent);
    }

    #[inline(always)]
    pub fn from_log(simd: S, log: Vector<S>) -> Self {
        Self::from_logs(simd, [log])[0]
    }

    /// Several side by side hide each other's latency.
    #[inline(always)]
    pub fn from_logs<const N: usize>(simd: S, logs: [Vector<S>; N]) -> [Self; N] {
        let (mut bounded, mut weights) = (logs, [Self::zero(simd); N]);
        for n in 0..N {
            bounded[n] = logs[n].max(LEAST_EXACT_LOG);
        }
        let (mantissas, rounded) = exp_in_parts(simd, bounded);
        for n in 0..N {
            let exponent = (logs[n] - bounded[n]).mul_add(LOG2_E, rounded[n] - ROUNDER);
            weights[n] = Self { mantissa: mantissas[n], exponent };
        }
        weights
    }

    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        Self { mantissa: self.mantissa * other.mantissa, exponent: self.exponent + other.exponent }
    }

    #[inline(always)]
    fn plus(self, simd: S, other: Self) -> Self {
        let leads = self.exponent.simd_gt(other.exponent);
        let exponent = self.exponent.max(other.exponent);
        // The gap between two zeros is NaN, which fails the comparison too.
        let gap = self.exponent.min(other.exponent) - exponent;
        let gap = gap.simd_gt(LEAST_TERM).select(gap, splat(simd, LEAST_TERM));
        let larger = leads.select(self.mantissa, other.mantissa);
        let smaller = leads.select(other.mantissa, self.mantissa);
        Self { mantissa: smaller.mul_add(power_of_two(gap), larger), exponent }
    }

    /// The sum of `term(item)` over the `items`. From three terms on it pays to find the largest
    /// exponent first.
    #[inline(always)]
    pub fn sum<T>(simd: S, items: &[T], term: impl Fn(&T) -> Self) -> Self {
        match items {
            [] => return Self::zero(simd),
            [only] => return term(only),
            [first, second] => return term(first).plus(simd, term(second)),
            _ => {}
        }
        let mut sum = Self::splat(simd, [0.0, f64::NEG_INFINITY]);
        for item in items {
            sum.exponent = sum.exponent.max(term(item).exponent);
        }
        // A finite top keeps the gap between two zeros from being NaN.
        let top = sum.exponent.max(f64::MIN);
        for item in items {
            let Self { mantissa, exponent } = term(item);
            let share = power_of_two((exponent - top).max(LEAST_TERM));
            sum.mantissa = mantissa.mul_add(share, sum.mantissa);
        }
        sum
    }

    /// The same weight over `2^exponent`.
    #[inline(always)]
    pub fn lowered(self, exponent: Vector<S>) -> Self {
        Self { exponent: self.exponent - exponent, ..self }
    }

    /// The same weight, with its mantissa in [1, 2).
    #[inline(always)]
    pub fn normalised(self) -> Self {
        const FRACTION: u64 = (1 << 52) - 1;
        let biased: Vector<S> = ((bits(self.mantissa) >> 52) | ROUNDER.to_bits()).bitcast();
        Self {
            mantissa: ((bits(self.mantissa) & FRACTION) | 1f64.to_bits()).bitcast(),
            exponent: self.exponent + (biased - (ROUNDER + 1023.0)),
        }
    }

    /// A weight of at most about 1 as a plain number, or zero if it is under `least`, which must be
    /// above 2⁻⁶⁵⁰.
    #[inline(always)]
    pub fn plain(self, simd: S, least: f64) -> Vector<S> {
        let value = self.mantissa * power_of_two(self.exponent.max(LEAST_PLAIN));
        value.simd_ge(least).select(value, splat(simd, 0.0))
    }
}

/// For a whole exponent from -1022 to 1023.
#[inline(always)]
fn power_of_two<S: Simd>(exponent: Vector<S>) -> Vector<S> {
    (bits(exponent + (ROUNDER + 1023.0)) << 52).bitcast()
}

/// The mantissa and the exponent of a positive number.
pub(crate) fn split(weight: f64) -> [f64; 2] {
    let (half, exponent) = libm::frexp(weight);
    [2.0 * half, f64::from(exponent - 1)]
}

/// The logarithms of weights, each a mantissa and an exponent, over a common factor, and the logarithm
/// of that. The larger of them keep all their digits.
pub(crate) fn logs_of(weights: impl Iterator<Item = [f64; 2]> + Clone) -> (Vec<f64>, f64) {
    let largest = weights.clone().fold(f64::MIN, |largest, [_, exponent]| largest.max(exponent));
    let log = |[mantissa, exponent]: [f64; 2]| match exponent {
        f64::NEG_INFINITY => f64::NEG_INFINITY,
        _ => mantissa.ln() + (exponent - largest) * LN_2,
    };
    (weights.map(log).collect(), largest * LN_2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::{Isa, dispatch};
    use crate::math::ln_sum;

    #[test]
    fn sums_and_products_agree_with_logarithms() {
        let logs = [f64::NEG_INFINITY, -1e300, -3e15, -1e9, -5000.3, -4999.9, -0.7, 0.0, 800.0];
        for isa in Isa::available() {
            for (left, right) in logs.iter().flat_map(|&left| logs.map(|right| (left, right))) {
                let mut results = [[Lanes::ZERO; 2]; 3];
                dispatch!(isa, simd => {
                    let [a, b] = Extended::from_logs(simd, [splat(simd, left), splat(simd, right)]);
                    a.plus(simd, b).store(&mut results[0]);
                    a.times(b).normalised().store(&mut results[1]);
                    Extended::sum(simd, &[a, b, a], |it| *it).store(&mut results[2]);
                });
                let wanted = [ln_sum(left, right), left + right, ln_sum(left + LN_2, right)];
                for (result, want) in results.iter().zip(wanted) {
                    let (logs, common) = logs_of([result.map(|it| it.0[0])].into_iter());
                    let got = logs[0] + common;
                    let is_near = (got - want).abs() <= 1e-15 * want.abs().max(1.0);
                    assert!(got == want || is_near, "{left} and {right}: {got}, not {want}");
                }
            }
        }
    }
}
