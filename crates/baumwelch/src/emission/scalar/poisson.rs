//! Independent Poisson counts.

use rand::distr::Distribution;

use super::law::Law;
use super::zeros::WithZeros;
use crate::data::Support;
use crate::emission::linear::Feature;
use crate::math::{Rng, Tails, ln_factorials, ln_poisson};

/// Poisson counts with an extra probability of 0.
pub type ZeroInflatedPoisson = WithZeros<Poisson>;

crate::parameters! {
    /// Each column is a Poisson count, independent of the others given the state.
    pub struct Poisson as "poisson" {
        /// States × columns: the mean count. Zeros stay zeros in training.
        rates: MEANS in NonNegative,
    }
    /// A gamma prior on each Poisson rate λ, with density ∝ λ^(shape - 1) e^(-rate λ).
    /// The default, shape 1 and rate 0, is flat.
    prior Gamma {
        /// One more than the total count in the imagined rows.
        shape = 1.0,
        /// The number of imagined rows.
        rate = 0.0,
    }
}

impl Law for Poisson {
    type Values = [f64; 1];
    type Remainder = ();

    const SUPPORT: Support = Support::Counts;
    const FEATURES: &[Feature] = &[Feature::Value, Feature::One];
    const CONSTANT: Option<fn(&[f64]) -> f64> = Some(|row| -ln_factorials(row));
    const WHOLE: Option<fn([f64; 1], f64) -> f64> = Some(|[rate], count| ln_poisson(rate, count));

    fn coefficients([rate]: [f64; 1]) -> impl IntoIterator<Item = f64> {
        [rate.ln(), -rate]
    }

    fn best(_: usize, _: [f64; 1], sums: &[f64]) -> Option<f64> {
        Some(sums[0] / sums[1])
    }

    fn derivatives([rate]: [f64; 1], sums: &[f64]) -> [f64; 1] {
        [sums[0] / rate - sums[1]]
    }

    fn moments([rate]: [f64; 1]) -> (f64, f64) {
        (rate, rate)
    }

    fn start(mean: f64, _: f64) -> [f64; 1] {
        [mean]
    }

    fn tails([rate]: [f64; 1]) -> Option<impl Fn(f64) -> Tails + Sync> {
        Some(move |count| Tails::poisson(rate, count))
    }

    fn sampler([rate]: [f64; 1]) -> Option<impl Fn(&mut Rng) -> f64 + Sync> {
        let counts = (rate > 0.0).then(|| rand_distr::Poisson::new(rate)).transpose().ok()?;
        Some(move |rng: &mut Rng| counts.map_or(0.0, |counts| counts.sample(rng)))
    }
}
