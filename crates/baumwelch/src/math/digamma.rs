//! The derivative of ln Γ, and the divergence that is made of the two.

use std::f64::consts::TAU;

use super::special::stirling_error;

/// From here on the asymptotic series is good to rounding.
const LARGE: f64 = 10.0;
/// B₂ₙ / 2n for the Bernoulli numbers B₂ to B₁₄.
const SERIES: [f64; 7] = [
    1.0 / 12.0,
    -1.0 / 120.0,
    1.0 / 252.0,
    -1.0 / 240.0,
    1.0 / 132.0,
    -691.0 / 32760.0,
    1.0 / 12.0,
];

/// ψ(x) for x ≥ 0. It is -∞ at 0.
pub(crate) fn digamma(mut x: f64) -> f64 {
    let mut steps = 0.0;
    while x < LARGE {
        steps += x.recip();
        x += 1.0;
    }
    x.ln() + digamma_less_ln(x) - steps
}

/// ψ(x) - ln x, which keeps its digits where x is large.
pub(crate) fn digamma_less_ln(x: f64) -> f64 {
    if x < LARGE {
        return digamma(x) - x.ln();
    }
    let square = (x * x).recip();
    -0.5 / x - SERIES.iter().rev().fold(0.0, |sum, term| (sum + term) * square)
}

/// The Kullback-Leibler divergence between gamma distributions that differ only in their shapes.
pub(crate) fn shape_divergence(posterior: f64, prior: f64) -> f64 {
    (posterior - prior) * digamma(posterior) - libm::lgamma(posterior) + libm::lgamma(prior)
}

/// That between any two, each a shape and a rate. No terms as large as the posterior's shape cancel.
pub(crate) fn gamma_divergence(
    [shape, rate]: [f64; 2],
    [prior_shape, prior_rate]: [f64; 2],
) -> f64 {
    let own = shape * digamma_less_ln(shape) + 0.5 * (shape / TAU).ln() - stirling_error(shape);
    own + libm::lgamma(prior_shape)
        + prior_shape * ((rate / prior_rate).ln() - digamma(shape))
        + shape * prior_rate / rate
}

#[cfg(test)]
mod tests {
    use super::digamma;

    #[test]
    fn has_the_known_values() {
        let euler = 0.577_215_664_901_532_9;
        let harmonic: f64 = (1..100).map(|n| 1.0 / f64::from(n)).sum();
        for (x, known) in [(0.5, -euler - 4f64.ln()), (1.0, -euler), (100.0, harmonic - euler)] {
            assert!((digamma(x) - known).abs() < 1e-14, "{x}");
        }
        assert_eq!(digamma(0.0), f64::NEG_INFINITY);
    }
}
