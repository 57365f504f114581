//! The log-probabilities of counts, in forms that lose no digits where those are large.
//!
//! They follow Loader (Fast and accurate computation of binomial probabilities, 2000).

use std::f64::consts::TAU;

use super::special::{deviance, stirling_error};

/// The usual form of a count's log-probability is a sum of terms as large as x ln x. Past this count,
/// their rounding would exceed 10⁻⁸.
pub(crate) const LARGE_COUNT: f64 = 1e7;

/// ln(1 + `part` / `base`), even where that ratio overflows.
pub(crate) fn ln_growth(part: f64, base: f64) -> f64 {
    let ratio = part / base;
    if ratio.is_finite() { ratio.ln_1p() } else { part.ln() - base.ln() }
}

pub(crate) fn ln_poisson(rate: f64, count: f64) -> f64 {
    if count == 0.0 {
        return -rate;
    }
    -0.5 * (TAU * count).ln() - stirling_error(count) - deviance(count, rate)
}

pub(crate) fn ln_negative_binomial(mean: f64, shape: f64, count: f64) -> f64 {
    if count == 0.0 {
        return -shape * ln_growth(mean, shape);
    }
    let (trials, total) = (shape + count, shape + mean);
    let errors = stirling_error(trials) - stirling_error(shape) - stirling_error(count);
    let peak = errors - 0.5 * ((TAU * count).ln() + ln_growth(count, shape));
    peak - deviance(shape, shape / total * trials) - deviance(count, mean / total * trials)
}

/// That of the `counts` that are present, given their total, which must be above 0. They are distributed
/// as Poisson counts with that total.
pub(crate) fn ln_multinomial(probabilities: &[f64], counts: &[f64]) -> f64 {
    let present = || probabilities.iter().zip(counts).filter(|it| !it.1.is_nan());
    let (seen, total): (f64, f64) =
        (present().map(|it| it.0).sum(), present().map(|it| it.1).sum());
    if seen == 0.0 {
        return f64::NEG_INFINITY;
    }
    let terms =
        present().map(|(probability, &count)| ln_poisson(probability / seen * total, count));
    terms.sum::<f64>() - ln_poisson(total, total)
}
