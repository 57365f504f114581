//! Exponential waiting times.

use rand::RngExt;

use super::law::{EULER, Law, NoPrior, Scale};
use super::zeros::WithZeros;
use crate::data::Support;
use crate::emission::linear::Feature;
use crate::math::{Rng, Tails};

/// An exponential distribution in each column, with a mass at zero.
pub type Exponential = WithZeros<ExponentialLaw>;

crate::parameters! {
    /// The values above 0 of an [`Exponential`].
    pub struct ExponentialLaw as "exponential" {
        /// States × columns: the inverse of the rate.
        means: MEANS in Positive,
    }
    prior NoPrior;
}

impl Law for ExponentialLaw {
    type Values = [f64; 1];
    type Remainder = ();

    const SUPPORT: Support = Support::Positive;
    const FEATURES: &[Feature] = &[Feature::Value, Feature::One];
    const SCALE: Scale = Scale::Log;

    fn coefficients([mean]: [f64; 1]) -> impl IntoIterator<Item = f64> {
        [-mean.recip(), -mean.ln()]
    }

    fn best(_: usize, _: [f64; 1], sums: &[f64]) -> Option<f64> {
        Some(sums[0] / sums[1])
    }

    fn derivatives([mean]: [f64; 1], sums: &[f64]) -> [f64; 1] {
        [(sums[0] / mean - sums[1]) / mean]
    }

    fn moments([mean]: [f64; 1]) -> (f64, f64) {
        (mean, mean * mean)
    }

    fn start(mean: f64, _: f64) -> [f64; 1] {
        [(mean + EULER).exp()]
    }

    fn tails([mean]: [f64; 1]) -> Option<impl Fn(f64) -> Tails + Sync> {
        Some(move |cell: f64| Tails::from_ln_hazard((cell / mean).ln()))
    }

    fn sampler([mean]: [f64; 1]) -> Option<impl Fn(&mut Rng) -> f64 + Sync> {
        Some(move |rng: &mut Rng| mean * rng.sample::<f64, _>(rand_distr::Exp1))
    }
}
