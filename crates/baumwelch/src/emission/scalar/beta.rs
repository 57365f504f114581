//! Proportions.

use std::f64::consts::TAU;

use rand::distr::Distribution;

use super::law::{Law, NoPrior, Scale};
use crate::data::Support;
use crate::emission::linear::Feature;
use crate::math::{IncompleteBeta, Rng, Tails, digamma, stirling_error};

crate::parameters! {
    /// Each column is a beta-distributed number between 0 and 1, whose two shapes are mean ×
    /// precision and (1 - mean) × precision. [`Beta`](super::bernoulli::Beta) is the prior of a
    /// Bernoulli probability.
    pub struct BetaFamily as "beta" {
        /// States × columns.
        means: MEANS in Probability,
        /// States × columns: the variance is mean × (1 - mean) / (1 + precision).
        precisions: COVARIANCES in Positive,
    }
    prior NoPrior;
}

fn shapes([mean, precision]: [f64; 2]) -> (f64, f64) {
    (mean * precision, (1.0 - mean) * precision)
}

impl Law for BetaFamily {
    type Values = [f64; 2];
    type Remainder = ();

    const SUPPORT: Support = Support::Proportions;
    const FEATURES: &[Feature] = &[Feature::Log, Feature::LogComplement, Feature::One];
    const SCALE: Scale = Scale::Logit;
    const SPREAD: Option<usize> = Some(1);

    fn coefficients([mean, precision]: [f64; 2]) -> impl IntoIterator<Item = f64> {
        let (a, b) = shapes([mean, precision]);
        let ln_peak = 0.5 * (a * (1.0 - mean) / TAU).ln() + stirling_error(precision)
            - stirling_error(a)
            - stirling_error(b);
        [a - 1.0, b - 1.0, ln_peak - a * mean.ln() - b * (-mean).ln_1p()]
    }

    fn derivatives([mean, precision]: [f64; 2], sums: &[f64]) -> [f64; 2] {
        let (a, b) = shapes([mean, precision]);
        let [by_a, by_b] = [(sums[0], a), (sums[1], b)]
            .map(|(logs, shape)| logs + sums[2] * (digamma(precision) - digamma(shape)));
        [precision * (by_a - by_b), mean * by_a + (1.0 - mean) * by_b]
    }

    fn moments([mean, precision]: [f64; 2]) -> (f64, f64) {
        (mean, mean * (1.0 - mean) / (1.0 + precision))
    }

    fn dispersion(values: [f64; 2]) -> f64 {
        let (a, b) = shapes(values);
        a.recip() + b.recip()
    }

    /// The log density is a difference of terms as large as the precision.
    fn least_dispersion(_: [f64; 2]) -> f64 {
        1e-6
    }

    /// A logit has about the mean ln((a - ½) / (b - ½)), and the variance 1/(a - ½) + 1/(b - ½).
    fn start(mean: f64, variance: f64) -> [f64; 2] {
        /// Past this logit the shapes could overflow.
        const MOST: f64 = 300.0;
        let [a, b] = [mean, -mean].map(|logit| 0.5 + (1.0 + logit.min(MOST).exp()) / variance);
        [(a / (a + b)).min(1f64.next_down()), a + b]
    }

    fn tails(values: [f64; 2]) -> Option<impl Fn(f64) -> Tails + Sync> {
        let (a, b) = shapes(values);
        let beta = IncompleteBeta::new(a, b);
        Some(move |cell| beta.tails(cell, 1.0 - cell))
    }

    fn sampler(values: [f64; 2]) -> Option<impl Fn(&mut Rng) -> f64 + Sync> {
        let (a, b) = shapes(values);
        let beta = rand_distr::Beta::new(a, b).ok()?;
        Some(move |rng: &mut Rng| beta.sample(rng).clamp(f64::MIN_POSITIVE, 1f64.next_down()))
    }
}
