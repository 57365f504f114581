//! The incomplete gamma and beta functions, as the tails of the distributions that they describe.
//!
//! The tail on the far side from the mean comes from a series or a continued fraction, and the other
//! is its complement. The front factors are written in deviances, so that large shapes lose no digits.

use std::f64::consts::TAU;

use super::chance::Chance;
use super::special::{deviance, stirling_error};
use super::tails::Tails;

/// From this shape on the fractions need hundreds of terms, and a saddle point is good to 10⁻⁹.
const LARGE: f64 = 3e4;
/// Far more terms than any shape below that needs.
const MOST_TERMS: usize = 10_000;

/// The gamma distribution of one shape and scale 1.
#[derive(Clone, Copy)]
pub(crate) struct IncompleteGamma {
    shape: f64,
    /// ln(xᵃ e⁻ˣ / Γ(a)) at x = a.
    ln_peak: f64,
}

impl IncompleteGamma {
    pub fn new(shape: f64) -> Self {
        Self { shape, ln_peak: 0.5 * (shape / TAU).ln() - stirling_error(shape) }
    }

    pub fn tails(self, x: f64) -> Tails {
        let Self { shape, ln_peak } = self;
        if x <= 0.0 || x == f64::INFINITY {
            return if x <= 0.0 { Tails::BOTTOM } else { Tails::TOP };
        }
        let deviance = deviance(shape, x);
        if shape >= LARGE {
            return saddle_point(deviance, (x - shape) / shape.sqrt(), shape.sqrt().recip());
        }
        let front = Chance::from_ln(ln_peak - deviance);
        if x < shape + 1.0 + f64::from(shape >= 0.1) * 3.0 {
            let (mut sum, mut term, mut divisor) = (1.0, 1.0, shape);
            while term > f64::EPSILON * sum {
                divisor += 1.0;
                term *= x / divisor;
                sum += term;
            }
            return Tails::from_lower(front * Chance::new(sum / shape));
        }
        let fraction = fraction(x + 1.0 - shape, |n| (n * (shape - n), x + 1.0 - shape + 2.0 * n));
        Tails::from_lower(front * Chance::new(fraction.recip())).swapped()
    }
}

/// The beta distribution of two shapes.
#[derive(Clone, Copy)]
pub(crate) struct IncompleteBeta {
    a: f64,
    b: f64,
    /// ln(xᵃ (1 - x)ᵇ / B(a, b)) at the mean.
    ln_peak: f64,
}

impl IncompleteBeta {
    pub fn new(a: f64, b: f64) -> Self {
        let errors = stirling_error(a + b) - stirling_error(a) - stirling_error(b);
        Self { a, b, ln_peak: 0.5 * (a / (a + b) * b / TAU).ln() + errors }
    }

    /// `rest` is 1 - `x`, with its own digits.
    pub fn tails(self, x: f64, rest: f64) -> Tails {
        let Self { a, b, ln_peak } = self;
        if x <= 0.0 || rest <= 0.0 || !ln_peak.is_finite() {
            return if x <= 0.0 || b == 0.0 { Tails::BOTTOM } else { Tails::TOP };
        }
        let (total, excess) = (a + b, x * b - rest * a);
        let deviance = deviance(a, total * x) + deviance(b, total * rest);
        if a.min(b) >= LARGE {
            let deviation = (a / total * b).sqrt();
            return saddle_point(deviance, excess / deviation, (b - a) / total / deviation);
        }
        let is_upper = excess > rest - x;
        let (a, b, x, rest) = if is_upper { (b, a, rest, x) } else { (a, b, x, rest) };
        // The form of DiDonato and Morris (1992), which does not cancel where x is near 1.
        let gap = a * rest - b * x + 1.0;
        let fraction = fraction(a * gap / (a + 1.0), |n| {
            let (odd, both) = (a + 2.0 * n - 1.0, n * (b - n) * x);
            let inverse = odd.recip();
            let numerator = (a + n - 1.0) * inverse * (total + n - 1.0) * inverse * both * x;
            (numerator, n + both * inverse + (a + n) * (gap + n * (1.0 + rest)) / (odd + 2.0))
        });
        let tail = Chance::from_ln(ln_peak - deviance) * Chance::new(fraction.recip());
        Tails::from_lower(tail).swapped_if(is_upper)
    }
}

/// The tails of counts. A count below 0 has none below it.
impl Tails {
    pub(crate) fn poisson(rate: f64, count: f64) -> Self {
        if count < 0.0 {
            return Self::BOTTOM;
        }
        IncompleteGamma::new(count + 1.0).tails(rate).swapped()
    }

    pub(crate) fn negative_binomial(mean: f64, shape: f64, count: f64) -> Self {
        if count < 0.0 {
            return Self::BOTTOM;
        }
        IncompleteBeta::new(shape, count + 1.0).tails(shape / (mean + shape), mean / (mean + shape))
    }

    /// `rest` is 1 - `share`, with its own digits.
    pub(crate) fn binomial(trials: f64, share: f64, rest: f64, count: f64) -> Self {
        match count {
            ..0.0 => Self::BOTTOM,
            _ if count >= trials => Self::TOP,
            _ if trials == 1.0 => Self::new(rest, share),
            _ => IncompleteBeta::new(trials - count, count + 1.0).tails(rest, share),
        }
    }
}

/// `first` + a₁ / (b₁ + a₂ / (b₂ + …)), where `term(n)` is (aₙ, bₙ), by Lentz's method.
fn fraction(first: f64, term: impl Fn(f64) -> (f64, f64)) -> f64 {
    let (mut value, mut above, mut below) = (first, first, 0.0);
    for n in 1..MOST_TERMS {
        let (a, b) = term(n as f64);
        (above, below) = (b + a / above, (b + a * below).recip());
        value *= above * below;
        if (above * below - 1.0).abs() <= 4.0 * f64::EPSILON {
            break;
        }
    }
    value
}

/// Barndorff-Nielsen's r*, from half the squared likelihood root and the standard `score`.
/// `skew` is three times the correction at the mean.
fn saddle_point(deviance: f64, score: f64, skew: f64) -> Tails {
    let root = (2.0 * deviance).sqrt().copysign(score);
    Tails::normal(root + if root.abs() < 1e-4 { skew / 3.0 } else { (score / root).ln() / root })
}
