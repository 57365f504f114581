//! Gamma-distributed sizes, by mean and standard deviation.

use std::f64::consts::TAU;

use rand::distr::Distribution;

use super::law::{Law, NoPrior, Scale};
use super::zeros::WithZeros;
use crate::data::Support;
use crate::emission::linear::Feature;
use crate::math::{IncompleteGamma, Rng, Tails, climb, digamma, stirling_error};

/// A gamma distribution in each column, with a mass at zero. [`Gamma`](super::poisson::Gamma) is
/// the prior of a Poisson rate.
pub type GammaFamily = WithZeros<GammaLaw>;

crate::parameters! {
    /// The values above 0 of a [`GammaFamily`]. The shape is (mean / deviation)².
    pub struct GammaLaw as "gamma" {
        /// States × columns.
        means: MEANS in Positive,
        /// States × columns: the standard deviation.
        deviations: COVARIANCES in Positive,
    }
    prior NoPrior;
}

/// k ln k - k - ln Γ(k), for the shape k.
fn normaliser(shape: f64) -> f64 {
    0.5 * (shape / TAU).ln() - stirling_error(shape)
}

impl Law for GammaLaw {
    type Values = [f64; 2];
    type Remainder = ();

    const SUPPORT: Support = Support::Positive;
    const FEATURES: &[Feature] = &[Feature::Value, Feature::Log, Feature::One];
    const SCALE: Scale = Scale::Log;
    const SPREAD: Option<usize> = Some(1);

    fn coefficients([mean, deviation]: [f64; 2]) -> impl IntoIterator<Item = f64> {
        let shape = (mean / deviation).powi(2);
        [-shape / mean, shape - 1.0, normaliser(shape) + shape * (1.0 - mean.ln())]
    }

    /// The shape is refined from Minka's approximation (Estimating a gamma distribution, 2002).
    fn best_of_all(_: [f64; 2], sums: &[f64]) -> Option<[f64; 2]> {
        let mean = sums[0] / sums[2];
        let gap = mean.ln() - sums[1] / sums[2];
        let rough = (3.0 - gap + ((gap - 3.0).powi(2) + 24.0 * gap).sqrt()) / (12.0 * gap);
        let shape = |distance: f64| rough * distance.exp();
        let best =
            climb(|distance| normaliser(shape(distance)) - shape(distance) * gap, -1.0..=1.0);
        Some([mean, mean / shape(best).sqrt()])
    }

    fn derivatives([mean, deviation]: [f64; 2], sums: &[f64]) -> [f64; 2] {
        let (shape, rows) = ((mean / deviation).powi(2), sums[2]);
        let excess = sums[0] / mean - rows;
        let by_shape = rows * (shape.ln() - digamma(shape) - mean.ln()) + sums[1] - excess;
        [shape * (excess + 2.0 * by_shape) / mean, -2.0 * shape * by_shape / deviation]
    }

    fn moments([mean, deviation]: [f64; 2]) -> (f64, f64) {
        (mean, deviation * deviation)
    }

    fn dispersion([mean, deviation]: [f64; 2]) -> f64 {
        let inverse_shape = (deviation / mean).powi(2);
        inverse_shape * (1.0 + inverse_shape)
    }

    /// It inverts the dispersion, and approximates ln k - ψ(k).
    fn start(mean: f64, variance: f64) -> [f64; 2] {
        let shape = (1.0 + (1.0 + 4.0 * variance).sqrt()) / (2.0 * variance);
        let mean = (mean + (3.0 * shape + 1.0) / (shape * (6.0 * shape + 1.0))).exp();
        [mean, mean / shape.sqrt()]
    }

    fn tails([mean, deviation]: [f64; 2]) -> Option<impl Fn(f64) -> Tails + Sync> {
        let shape = (mean / deviation).powi(2);
        let gamma = IncompleteGamma::new(shape);
        Some(move |cell: f64| gamma.tails(cell / mean * shape))
    }

    fn sampler([mean, deviation]: [f64; 2]) -> Option<impl Fn(&mut Rng) -> f64 + Sync> {
        let shape = (mean / deviation).powi(2);
        let gamma = rand_distr::Gamma::new(shape, mean / shape).ok()?;
        Some(move |rng: &mut Rng| gamma.sample(rng).max(f64::MIN_POSITIVE))
    }
}
