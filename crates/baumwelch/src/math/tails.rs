//! The two tails of a distribution at one value, and the normal distribution's.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use super::chance::Chance;

/// The probability of at most some value, and that of more. Each keeps its own digits, however small.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tails {
    pub(crate) lower: Chance,
    pub(crate) upper: Chance,
}

impl Tails {
    /// Those of a value below all that can occur.
    pub const BOTTOM: Self = Self { lower: Chance::ZERO, upper: Chance::ONE };
    /// Those of a value that nothing exceeds.
    pub const TOP: Self = Self { lower: Chance::ONE, upper: Chance::ZERO };

    /// The probability of at most the value, and that of more.
    pub fn new(at_most: f64, above: f64) -> Self {
        Self { lower: Chance::new(at_most), upper: Chance::new(above) }
    }

    /// From the natural logarithm of h, where e⁻ʰ is the probability of more than the value.
    pub fn from_ln_hazard(log: f64) -> Self {
        let hazard = log.exp();
        let lower = if hazard < f64::EPSILON {
            Chance::from_ln(log)
        } else {
            Chance::new(-(-hazard).exp_m1())
        };
        Self { lower, upper: Chance::from_ln(-hazard) }
    }

    /// From a lower tail that is not near 1.
    pub(crate) fn from_lower(lower: Chance) -> Self {
        Self { lower, upper: Chance::new(1.0 - lower.plain()) }
    }

    pub(crate) fn swapped(self) -> Self {
        Self { lower: self.upper, upper: self.lower }
    }

    pub(crate) fn swapped_if(self, condition: bool) -> Self {
        if condition { self.swapped() } else { self }
    }

    /// Those of a mixture, from the weight and the tails of each part.
    #[inline]
    pub(crate) fn mixed(parts: impl Iterator<Item = (Chance, Self)> + Clone) -> Self {
        let (mut lower, mut upper) = (0.0, 0.0);
        for (weight, tails) in parts.clone() {
            lower += weight.plain() * tails.lower.plain();
            upper += weight.plain() * tails.upper.plain();
        }
        Self {
            lower: Chance::checked_sum(lower, parts.clone().map(|(weight, it)| weight * it.lower)),
            upper: Chance::checked_sum(upper, parts.map(|(weight, it)| weight * it.upper)),
        }
    }

    /// The tails that lie a `share` of the way to `other`.
    #[inline]
    pub(crate) fn towards(self, other: Self, share: f64) -> Self {
        Self::mixed([(Chance::new(1.0 - share), self), (Chance::new(share), other)].into_iter())
    }

    /// Those of the standard normal distribution.
    pub fn normal(score: f64) -> Self {
        /// From here `erfc` nears underflow, and the asymptotic series is exact to rounding.
        const FAR: f64 = 35.0;
        let size = score.abs();
        let smaller = if size < FAR {
            Chance::new(0.5 * libm::erfc(size * FRAC_1_SQRT_2))
        } else {
            Chance::from_ln(-0.5 * size * size - ln_far_divisor(size))
        };
        Self::from_lower(smaller).swapped_if(score > 0.0)
    }

    /// The value at which the standard normal distribution has these tails.
    ///
    /// Wichura's algorithm AS 241 (1988), continued past the range of plain numbers.
    pub(crate) fn normal_score(self) -> f64 {
        let half = 0.5 * (self.lower.plain() - self.upper.plain());
        if half.abs() <= 0.425 {
            return half * ratio(&CENTRE, 0.180625 - half * half);
        }
        let log = if half < 0.0 { self.lower.ln() } else { self.upper.ln() };
        let size = match (-log).sqrt() {
            root @ ..=5.0 => ratio(&NEAR_TAIL, root - 1.6),
            root @ ..=27.0 => ratio(&FAR_TAIL, root - 5.0),
            f64::INFINITY => f64::INFINITY,
            // Each round gains three digits.
            root => (0..5).fold(root / FRAC_1_SQRT_2, |size, _| {
                (-log - ln_far_divisor(size)).sqrt() / FRAC_1_SQRT_2
            }),
        };
        size.copysign(half)
    }
}

/// ln(e^(-z²/2) / P(Z > z)), for a large z.
fn ln_far_divisor(score: f64) -> f64 {
    let series = [11.0, 9.0, 7.0, 5.0, 3.0, 1.0]
        .iter()
        .fold(1.0, |rest, odd| 1.0 - odd * rest / (score * score));
    0.5 * TAU.ln() + score.ln() - series.ln()
}

/// The coefficients of a numerator and a denominator, from the highest power down.
type Rational = [[f64; 2]; 8];

fn ratio(coefficients: &Rational, x: f64) -> f64 {
    let step =
        |[above, below]: [f64; 2], next: &[f64; 2]| [above * x + next[0], below * x + next[1]];
    let [above, below] = coefficients.iter().fold([0.0; 2], step);
    above / below
}

const CENTRE: Rational = [
    [2509.0809287301227, 5226.495278852854],
    [33430.57558358813, 28729.085735721943],
    [67265.7709270087, 39307.89580009271],
    [45921.95393154987, 21213.794301586597],
    [13731.69376550946, 5394.196021424751],
    [1971.5909503065513, 687.1870074920579],
    [133.14166789178438, 42.31333070160091],
    [3.3871328727963665, 1.0],
];
const NEAR_TAIL: Rational = [
    [0.0007745450142783414, 1.0507500716444169e-9],
    [0.022723844989269184, 0.0005475938084995345],
    [0.2417807251774506, 0.015198666563616457],
    [1.2704582524523684, 0.14810397642748008],
    [3.6478483247632045, 0.6897673349851],
    [5.769497221460691, 1.6763848301838038],
    [4.630337846156546, 2.053191626637759],
    [1.4234371107496835, 1.0],
];
const FAR_TAIL: Rational = [
    [2.0103343992922881e-7, 2.0442631033899397e-15],
    [2.7115555687434876e-5, 1.421511758316446e-7],
    [0.0012426609473880784, 1.8463183175100548e-5],
    [0.026532189526576124, 0.0007868691311456133],
    [0.29656057182850487, 0.014875361290850615],
    [1.7848265399172913, 0.1369298809227358],
    [5.463784911164114, 0.599832206555888],
    [6.657904643501103, 1.0],
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_normal_score_undoes_the_normal_tails() {
        let near = (-5000..=5000).map(|step| f64::from(step) / 100.0);
        for score in near.chain([-1e3, 1e6, 1e150]) {
            let found = Tails::normal(score).normal_score();
            assert!((found - score).abs() <= 4e-15 * score.abs().max(1.0), "{score}: {found}");
        }
        assert_eq!(Tails::TOP.normal_score(), f64::INFINITY);
    }
}
