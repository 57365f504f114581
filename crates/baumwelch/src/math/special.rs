//! Special functions, in forms that lose no digits at large arguments.

use std::f64::consts::TAU;

/// ln Γ(x) less Stirling's formula, (x - ½) ln x - x + ½ ln 2π.
pub(crate) fn stirling_error(x: f64) -> f64 {
    /// From here the series below is good to 10⁻¹⁶.
    const LARGE: f64 = 15.0;
    const SERIES: [f64; 5] = [1.0 / 1188.0, -1.0 / 1680.0, 1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0];
    if x < LARGE {
        return libm::lgamma(x) - (x - 0.5) * x.ln() + x - 0.5 * TAU.ln();
    }
    SERIES.iter().fold(0.0, |sum, term| sum / (x * x) + term) / x
}

/// a ln(a / x) + x - a, without cancellation near x = a.
pub(super) fn deviance(a: f64, x: f64) -> f64 {
    let ratio = (a - x) / (a + x);
    if ratio.abs() > 0.1 {
        let log = if (a / x).is_normal() { (a / x).ln() } else { a.ln() - x.ln() };
        return a * log + x - a;
    }
    let odds = [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0].map(f64::recip);
    let series = odds.iter().fold(0.0, |sum, term| (sum + term) * ratio * ratio);
    ratio * (a - x + 2.0 * a * series)
}

/// e⁻ˣ I(x) for x ≥ 0, where I is the modified Bessel function of the first kind of `order` 0 or 1.
pub(crate) fn scaled_bessel(order: u8, x: f64) -> f64 {
    /// From here the terms of the asymptotic series fall below rounding before they grow again.
    const LARGE: f64 = 20.0;
    let order = f64::from(order);
    let series = |first: f64, ratio: &dyn Fn(f64) -> f64| {
        let (mut sum, mut term, mut index) = (first, first, 1.0);
        while term.abs() > 0.25 * f64::EPSILON * sum {
            term *= ratio(index);
            (sum, index) = (sum + term, index + 1.0);
        }
        sum
    };
    if x < LARGE {
        return (-x).exp() * series((0.5 * x).powf(order), &|k| 0.25 * x * x / (k * (k + order)));
    }
    series(1.0, &|k| ((2.0 * k - 1.0).powi(2) - 4.0 * order) / (8.0 * k) / x)
        / TAU.sqrt()
        / x.sqrt()
}

/// The sums of w, w d and w d², restated for d less `step`.
pub(crate) fn moments_about(step: f64, sums: &[f64]) -> [f64; 3] {
    let first = sums[1] - step * sums[0];
    [sums[0], first, (sums[2] - step * (sums[1] + first)).max(0.0)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bessel_functions_are_their_integrals() {
        for x in [0.0, 1e-3, 0.7, 5.0, 19.99, 20.0, 60.0, 3000.0] {
            for order in [0, 1] {
                // The trapezoid rule converges geometrically on a periodic function.
                let angles = (0..2000).map(|step| TAU * f64::from(step) / 2000.0);
                let height = |it: f64| {
                    (-2.0 * x * (it / 2.0).sin().powi(2)).exp() * (f64::from(order) * it).cos()
                };
                let want = angles.map(height).sum::<f64>() / 2000.0;
                assert!((scaled_bessel(order, x) - want).abs() < 1e-14, "order {order} at {x}");
            }
        }
    }

    #[test]
    fn the_two_forms_of_the_stirling_error_meet() {
        assert!((stirling_error(15.0) - stirling_error(15f64.next_down())).abs() < 2e-14);
    }
}
