//! Probabilities that cannot underflow, at nearly the cost of plain ones.

use std::ops::{Div, Mul};

/// Smaller weights are kept as logarithms.
const LEAST_PLAIN: f64 = 1e-280;
const LN_LEAST_PLAIN: f64 = -280.0 * std::f64::consts::LN_10;
/// A plain sum at least this large lost nothing by leaving out the terms that are logarithms.
const TRUSTED: f64 = 1e-250;

/// A weight from 0 to about 1. A positive number is the weight itself, and a negative one its logarithm.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Chance(f64);

impl Chance {
    pub const ZERO: Self = Self(f64::NEG_INFINITY);
    pub const ONE: Self = Self(1.0);

    #[inline]
    pub fn new(weight: f64) -> Self {
        Self(if weight >= LEAST_PLAIN { weight } else { weight.max(0.0).ln() })
    }

    #[inline]
    pub fn from_ln(log: f64) -> Self {
        Self(if log > LN_LEAST_PLAIN { log.exp() } else { log })
    }

    /// The weight, or 0 if it is tiny.
    #[inline]
    pub fn plain(self) -> f64 {
        if self.0 > 0.0 { self.0 } else { 0.0 }
    }

    #[inline]
    pub fn ln(self) -> f64 {
        if self.0 > 0.0 { self.0.ln() } else { self.0 }
    }

    #[inline]
    pub fn sum(terms: impl Iterator<Item = Self> + Clone) -> Self {
        Self::checked_sum(terms.clone().map(Self::plain).sum(), terms)
    }

    /// The sum of `terms`, which are read only if that of their [`plain`](Self::plain) values is tiny.
    #[inline]
    pub fn checked_sum(plain: f64, terms: impl Iterator<Item = Self> + Clone) -> Self {
        if plain >= TRUSTED { Self(plain) } else { Self::sum_in_logs(terms) }
    }

    #[cold]
    fn sum_in_logs(terms: impl Iterator<Item = Self> + Clone) -> Self {
        let top = terms.clone().fold(Self::ZERO, |top, it| if it > top { it } else { top });
        if top == Self::ZERO {
            return top;
        }
        top * Self(terms.map(|it| (it / top).plain()).sum())
    }

    /// Makes `weights` sum to 1, unless all are 0, and returns their sum.
    #[inline]
    pub fn normalise(weights: &mut [Self]) -> Self {
        let total = Self::sum(weights.iter().copied());
        if total != Self::ZERO {
            weights.iter_mut().for_each(|weight| *weight = *weight / total);
        }
        total
    }

    #[cold]
    fn combine_in_logs(self, sign: f64, other: Self) -> Self {
        if self == Self::ZERO || other == Self::ZERO {
            return Self::ZERO;
        }
        Self::from_ln(self.ln() + sign * other.ln())
    }
}

impl Mul for Chance {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        let product = self.0 * other.0;
        let is_plain = product >= LEAST_PLAIN && self.0 > 0.0;
        if is_plain { Self(product) } else { self.combine_in_logs(1.0, other) }
    }
}

/// The divisor is not 0, and not much smaller than the dividend.
impl Div for Chance {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        let is_plain = self.0 > 0.0 && other.0 > 0.0;
        if is_plain { Self(self.0 / other.0) } else { self.combine_in_logs(-1.0, other) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_agrees_with_that_of_logarithms() {
        let logs = [0.0, -1.0, -300.0, -570.0, -580.0, -644.0, -645.0, -1e4];
        for (one, other) in logs.iter().flat_map(|&one| logs.map(|other| (one, other))) {
            let [left, right] = [one, other].map(Chance::from_ln);
            let close = |got: Chance, want: f64| assert!((got.ln() - want).abs() < 1e-11);
            close(left * right, one + other);
            close(left * right / right, one);
            let sum = one.max(other) + (-(one - other).abs()).exp().ln_1p();
            close(Chance::sum([left, right, Chance::ZERO].into_iter()), sum);
            assert_eq!(left * Chance::ZERO, Chance::ZERO);
        }
    }
}
