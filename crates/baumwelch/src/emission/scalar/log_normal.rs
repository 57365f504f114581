//! Sizes whose logarithms are normal.

use std::f64::consts::TAU;

use rand::distr::Distribution;

use super::law::{Law, NoPrior, Remainder, Scale};
use super::zeros::WithZeros;
use crate::data::Support;
use crate::emission::linear::Feature;
use crate::exec::Isa;
use crate::math::*;

/// A log-normal distribution in each column, with a mass at zero.
pub type LogNormal = WithZeros<LogNormalLaw>;

crate::parameters! {
    /// The values above 0 of a [`LogNormal`].
    pub struct LogNormalLaw as "log_normal" {
        /// States × columns: the mean of the natural logarithm.
        log_means: MEANS in Real,
        /// States × columns: its standard deviation.
        log_deviations: COVARIANCES in Positive,
    }
    prior NoPrior;
}

impl Law for LogNormalLaw {
    type Values = [f64; 2];
    type Remainder = LogDistance;

    const SUPPORT: Support = Support::Positive;
    const FEATURES: &[Feature] = &[Feature::Log, Feature::One];
    const SCALE: Scale = Scale::Log;
    const SPREAD: Option<usize> = Some(1);

    fn coefficients([_, deviation]: [f64; 2]) -> impl IntoIterator<Item = f64> {
        [-1.0, -deviation.ln() - 0.5 * TAU.ln()]
    }

    fn best_of_all([mean, _]: [f64; 2], sums: &[f64]) -> Option<[f64; 2]> {
        let &[_, _, rows, first, second] = sums else { return None };
        let step = first / rows;
        Some([mean + step, (second / rows - step * step).sqrt()])
    }

    fn derivatives([_, deviation]: [f64; 2], sums: &[f64]) -> [f64; 2] {
        let (rows, first, second) = (sums[2], sums[3] / deviation, sums[4] / deviation);
        [first / deviation, (second / deviation - rows) / deviation]
    }

    fn moments([mean, deviation]: [f64; 2]) -> (f64, f64) {
        let mean = (mean + 0.5 * deviation * deviation).exp();
        (mean, mean * mean * (deviation * deviation).exp_m1())
    }

    fn dispersion([_, deviation]: [f64; 2]) -> f64 {
        deviation * deviation
    }

    fn start(mean: f64, variance: f64) -> [f64; 2] {
        [mean, variance.sqrt()]
    }

    fn tails([mean, deviation]: [f64; 2]) -> Option<impl Fn(f64) -> Tails + Sync> {
        Some(move |cell: f64| Tails::normal((cell.ln() - mean) / deviation))
    }

    fn sampler([mean, deviation]: [f64; 2]) -> Option<impl Fn(&mut Rng) -> f64 + Sync> {
        let law = rand_distr::LogNormal::new(mean, deviation).ok()?;
        Some(move |rng: &mut Rng| law.sample(rng).clamp(f64::MIN_POSITIVE, f64::MAX))
    }
}

/// -½ (d / deviation)², where d = ln x - mean. Its sums are those of 1, d and d², which are exact.
#[doc(hidden)]
pub struct LogDistance {
    mean: f64,
    inverse_deviation: f64,
}

impl Remainder for LogDistance {
    const SUMS: usize = 3;

    fn new(values: &[f64], _: usize, _: Isa) -> Self {
        Self { mean: values[0], inverse_deviation: values[1].recip() }
    }

    #[inline(always)]
    fn log_density<S: Simd>(&self, simd: S, cells: Vector<S>) -> Vector<S> {
        let score = (ln(simd, cells) - self.mean) * self.inverse_deviation;
        score * score * -0.5
    }

    #[inline(always)]
    fn statistics<S: Simd>(&self, simd: S, cells: Vector<S>, out: &mut [Vector<S>]) {
        let distance = ln(simd, cells) - self.mean;
        (out[0], out[1], out[2]) = (splat(simd, 1.0), distance, distance * distance);
    }

    fn gain(from: &[f64], to: &[f64], sums: &[f64]) -> f64 {
        let [.., squares] = moments_about(to[0] - from[0], sums);
        0.5 * (sums[2] / from[1].powi(2) - squares / to[1].powi(2))
    }

    fn restate(from: &[f64], to: &[f64], sums: &mut [f64]) {
        let moved = moments_about(to[0] - from[0], sums);
        sums.copy_from_slice(&moved);
    }
}
