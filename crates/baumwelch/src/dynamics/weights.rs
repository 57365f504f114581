//! One arithmetic for vectors of plain weights and for their logarithms.

use crate::math::*;

/// The range of logarithms whose exponentials are taken.
const LN_RANGE: f64 = 700.0;

/// Sums and products of weights, or of their logarithms.
#[derive(Clone, Copy)]
pub(super) struct Weights<S> {
    pub simd: S,
    pub in_logs: bool,
}

impl<S: Simd> Weights<S> {
    #[inline(always)]
    pub fn zero(self) -> Vector<S> {
        splat(self.simd, if self.in_logs { f64::NEG_INFINITY } else { 0.0 })
    }

    #[inline(always)]
    pub fn of(self, plain: Vector<S>) -> Vector<S> {
        if self.in_logs { ln(self.simd, plain) } else { plain }
    }

    #[inline(always)]
    pub fn plain(self, weight: Vector<S>) -> Vector<S> {
        if !self.in_logs {
            return weight;
        }
        let value = exp(self.simd, weight.max(-LN_RANGE).min(LN_RANGE));
        weight.simd_gt(-LN_RANGE).select(value, splat(self.simd, 0.0))
    }

    #[inline(always)]
    pub fn times(self, one: Vector<S>, other: Vector<S>) -> Vector<S> {
        if self.in_logs { one + other } else { one * other }
    }

    #[inline(always)]
    pub fn over(self, one: Vector<S>, other: Vector<S>) -> Vector<S> {
        if self.in_logs { one - other } else { one / other }
    }

    #[inline(always)]
    pub fn sum(self, count: usize, term: impl Fn(usize) -> Vector<S>) -> Vector<S> {
        let (mut sum, mut largest) = (splat(self.simd, 0.0), splat(self.simd, f64::MIN));
        for index in 0..if self.in_logs { count } else { 0 } {
            largest = largest.max(term(index));
        }
        for index in 0..count {
            sum += if self.in_logs { self.plain(term(index) - largest) } else { term(index) };
        }
        if self.in_logs { largest + ln(self.simd, sum) } else { sum }
    }
}
