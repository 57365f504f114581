//! The two forms in which the weights inside a block are kept.

use crate::math::*;

pub(super) const NOTHING: f64 = f64::NEG_INFINITY;
/// The least logarithm whose `exp` is a normal number, with room to spare.
const LN_TINY: f64 = -700.0;

/// eˣ, or 0 where x is under `least`.
#[inline(always)]
pub(super) fn exp_or_zero<S: Simd>(simd: S, x: Vector<S>, least: f64) -> Vector<S> {
    x.simd_ge(least).select(exp(simd, x.max(least)), splat(simd, 0.0))
}

/// Plain numbers, or with `LOGS` their logarithms.
pub(super) struct Weights<const LOGS: bool>;

impl<const LOGS: bool> Weights<LOGS> {
    pub const ZERO: f64 = if LOGS { NOTHING } else { 0.0 };

    #[inline(always)]
    pub fn of_logs<S: Simd>(simd: S, logs: Vector<S>) -> Vector<S> {
        if LOGS { logs } else { exp_or_zero(simd, logs, LN_TINY) }
    }

    #[inline(always)]
    pub fn logs<S: Simd>(simd: S, weights: Vector<S>) -> Vector<S> {
        if LOGS { weights } else { ln(simd, weights) }
    }

    #[inline(always)]
    pub fn plain<S: Simd>(simd: S, weights: Vector<S>) -> Vector<S> {
        if LOGS { exp_or_zero(simd, weights.min(-LN_TINY), LN_TINY) } else { weights }
    }

    #[inline(always)]
    pub fn times<S: Simd>(left: Vector<S>, right: Vector<S>) -> Vector<S> {
        if LOGS { left + right } else { left * right }
    }

    /// `left` × `right` + `rest`
    #[inline(always)]
    pub fn times_plus<S: Simd>(
        simd: S,
        left: Vector<S>,
        right: Vector<S>,
        rest: Vector<S>,
    ) -> Vector<S> {
        if !LOGS {
            return left.mul_add(right, rest);
        }
        let (low, high) = ((left + right).min(rest), (left + right).max(rest));
        high + ln(simd, exp_or_zero(simd, low - high.max(f64::MIN), LN_TINY) + 1.0)
    }

    #[inline(always)]
    pub fn plus(left: f64, right: f64) -> f64 {
        if LOGS { ln_sum(left, right) } else { left + right }
    }

    /// Plain `shares` over `weights`, or zero where those are.
    #[inline(always)]
    pub fn ratios<S: Simd>(simd: S, shares: Vector<S>, weights: Vector<S>) -> Vector<S> {
        let ratios = if LOGS { ln(simd, shares) - weights } else { shares / weights };
        weights.simd_gt(Self::ZERO).select(ratios, splat(simd, Self::ZERO))
    }
}
