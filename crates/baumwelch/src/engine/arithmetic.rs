//! The three ways in which the kernels represent weights.
//!
//! # Why scaled arithmetic is never silently wrong
//!
//! Scaled weights are held *up* at a floor instead of being left to underflow, so the computed α
//! and β bound the true ones from above, and no subnormal arises. Weight that the floor adds at
//! some step can change an answer by at most the floor over that step's overlap Σ α·β. A pass that
//! knows β therefore checks the overlap at every step. A forward pass checks instead that every
//! predicted weight stays far above the floor. A sequence that fails is done again in
//! extended arithmetic.

use std::f64::consts::LN_2;

const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The binary exponent of [`UNIT`].
pub(crate) const UNIT_EXPONENT: i64 = 250;
/// Scaled α and β stand for 1 by this, which leaves room below for their products.
pub(crate) const UNIT: f64 = power_of_two(UNIT_EXPONENT);
/// The least scaled likelihood, as a share of 1.
pub(crate) const LEAST_LIKELIHOOD: f64 = power_of_two(-635);
pub(crate) const LN_LEAST_LIKELIHOOD: f64 = -635.0 * LN_2;
/// The least α or β. Its product with the least likelihood is still a normal number.
pub(crate) const FLOOR: f64 = UNIT * LEAST_LIKELIHOOD;
/// The least share in a vector at a seam: above the floor, whose exact height varies by step.
const LN_SEAM_FLOOR: f64 = -580.0 * LN_2;
/// The least overlap that vouches for a step: 2¹¹⁰ times the floor at a seam.
pub(crate) const LEAST_OVERLAP: f64 = UNIT * UNIT * power_of_two(-470);
/// The least predicted weight that vouches for a forward step.
pub(crate) const LEAST_PREDICTED: f64 = UNIT * power_of_two(-300);
/// The least filtered share that a forward pass knows to full relative precision.
pub(crate) const LN_LEAST_SHARE: f64 = -270.0 * LN_2;
/// A posterior or count under this, about 10⁻¹⁶⁹, may be all floor, and becomes zero.
pub(crate) const NEGLIGIBLE: f64 = power_of_two(-560);
/// Stands in for a largest logarithm of -∞, so that subtracting it gives no NaN.
pub(crate) const LOWEST: f64 = f64::MIN;

/// A bound on the expected visits that the floor can invent in `rows` rows with this least overlap.
pub(crate) fn invented_visits(rows: usize, overlap: f64) -> f64 {
    rows as f64 * NEGLIGIBLE * (UNIT * UNIT / overlap)
}

/// The expected count of a move, from its weight and its sum of scaled outer products.
pub(crate) fn expected_count(sum: f64, weight: f64) -> f64 {
    let lifted = sum * weight;
    if lifted < UNIT * UNIT * NEGLIGIBLE { 0.0 } else { lifted / (UNIT * UNIT) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    /// Probabilities, rescaled by a power of two at each step.
    Scaled,
    /// A mantissa and an exponent for each weight: any range, at about thrice the cost. Weights
    /// enter and leave its recursions as logarithms.
    Extended,
    /// Logarithms, keeping the best path only.
    MaxPlus,
}

impl Arithmetic {
    pub fn is_scaled(self) -> bool {
        self == Self::Scaled
    }

    /// The vectors that the lane kernel keeps for each weight.
    pub fn width(self) -> usize {
        if self == Self::Extended { 2 } else { 1 }
    }

    /// What the vectors of a block hold, one after the other, for weights that are all
    /// [`one`](Self::one) or all [`zero`](Self::zero).
    pub fn repeated(self, weight: f64) -> impl Iterator<Item = f64> {
        [if self == Self::Extended { 1.0 } else { weight }, weight].into_iter().cycle()
    }

    /// A transition probability as the kernels use it.
    pub fn weight(self, probability: f64) -> f64 {
        match self {
            Self::Scaled if probability < f64::MIN_POSITIVE => 0.0,
            Self::Scaled => probability,
            _ => probability.ln(),
        }
    }

    /// The factor that changes nothing.
    pub fn one(self) -> f64 {
        if self.is_scaled() { 1.0 } else { 0.0 }
    }

    /// The weight of no path.
    pub fn zero(self) -> f64 {
        if self.is_scaled() { 0.0 } else { f64::NEG_INFINITY }
    }

    /// A probability as an entry of α or β.
    pub fn entry(self, probability: f64) -> f64 {
        if self.is_scaled() { (probability * UNIT).max(FLOOR) } else { probability.ln() }
    }

    /// A logarithm of at most 0 as an entry of α or β.
    pub fn entry_from_log(self, log: f64) -> f64 {
        if self.is_scaled() { log.max(LN_SEAM_FLOOR).exp() * UNIT } else { log }
    }

    /// Turns entries of α or β into logarithms whose largest is 0, and returns what was taken off.
    pub fn normalise(self, entries: &mut [f64]) -> f64 {
        let largest = entries.iter().fold(LOWEST, |largest, &entry| largest.max(entry));
        if self.is_scaled() {
            entries
                .iter_mut()
                .for_each(|entry| *entry = (*entry / largest).ln().max(LN_SEAM_FLOOR));
            (largest / UNIT).ln()
        } else {
            entries.iter_mut().for_each(|entry| *entry -= largest);
            largest
        }
    }

    /// The logarithm of the sum, or under max-plus the largest, of weights given as logarithms.
    pub fn total(self, logs: impl Iterator<Item = f64> + Clone) -> f64 {
        let largest = logs.clone().fold(f64::NEG_INFINITY, f64::max);
        if self == Self::MaxPlus || largest == f64::NEG_INFINITY {
            return largest;
        }
        let terms = logs.map(|log| log - largest).filter(|&log| log > LN_LEAST_LIKELIHOOD);
        largest + terms.map(f64::exp).sum::<f64>().ln()
    }

    /// How far two normalised vectors are apart, in units of what rounding explains.
    /// It compares ratios in every component, so a zero matches only a zero.
    pub fn distance(self, left: &[f64], right: &[f64]) -> f64 {
        // Max-plus sums keep their rounding errors until the best paths meet.
        let tolerance = if self == Self::MaxPlus { 1e-11 } else { 1e-12 };
        let apart = |(&left, &right): (&f64, &f64)| match left == right {
            true => 0.0,
            false => (left - right).abs() / (tolerance * (1.0 - left.max(right) / 16.0)),
        };
        left.iter().zip(right).map(apart).fold(0.0, f64::max)
    }
}
