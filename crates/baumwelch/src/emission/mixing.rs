//! The moments of a mixture.

use crate::data::Support;

/// The mean and the variance of a mixture of `(weight, mean, variance)`, of angles or of numbers.
pub(crate) fn mixed_moments(
    support: Support,
    parts: impl Iterator<Item = (f64, f64, f64)> + Clone,
) -> (f64, f64) {
    if support == Support::Angles {
        return circular_moments(parts);
    }
    let total: f64 = parts.clone().map(|(weight, ..)| weight).sum();
    let mean: f64 = parts.clone().map(|(weight, mean, _)| share_of(weight / total, mean)).sum();
    if mean.is_infinite() {
        return (mean, f64::INFINITY);
    }
    let squares = parts
        .map(|(weight, own, variance)| share_of(weight / total, (own - mean).powi(2) + variance));
    (mean, squares.sum())
}

/// A `share` of a moment. None of an infinite one is 0.
pub(crate) fn share_of(share: f64, moment: f64) -> f64 {
    if share == 0.0 { 0.0 } else { share * moment }
}

/// The same for angles.
///
/// A circular variance here is -2 ln R, where R is the length of the mean unit vector. Its root is
/// the circular standard deviation, which for narrow distributions is the usual one.
fn circular_moments(parts: impl Iterator<Item = (f64, f64, f64)>) -> (f64, f64) {
    let (mut total, mut across, mut along) = (0.0, 0.0, 0.0);
    for (weight, direction, variance) in parts {
        let length = weight * (-0.5 * variance).exp();
        total += weight;
        across += length * direction.sin();
        along += length * direction.cos();
    }
    (across.atan2(along), -2.0 * (across.hypot(along) / total).clamp(f64::MIN_POSITIVE, 1.0).ln())
}
