//! Weibull-distributed sizes.

use std::f64::consts::PI;

use rand::distr::Distribution;

use super::law::{EULER, Law, NoPrior, Remainder, Scale};
use super::zeros::WithZeros;
use crate::data::Support;
use crate::emission::linear::Feature;
use crate::exec::Isa;
use crate::math::*;

/// The share by which one iteration may change a shape.
const REACH: f64 = 0.25;
/// The variance of ln x where the shape is 1.
const LOG_VARIANCE: f64 = PI * PI / 6.0;
/// The exponential of a number up to this size is a normal double.
const LARGEST_EXPONENT: f64 = 700.0;
/// A row with a larger exponent has no weight, and under this one its statistics stay finite.
const LARGEST_SUMMED_EXPONENT: f64 = 500.0;

/// A Weibull distribution in each column, with a mass at zero.
pub type Weibull = WithZeros<WeibullLaw>;

crate::parameters! {
    /// The values above 0 of a [`Weibull`]: each exceeds x with probability exp(-(x / scale)^shape).
    pub struct WeibullLaw as "weibull" {
        /// States × columns.
        scales: MEANS in Positive,
        /// States × columns: 1 is an exponential, and larger ones are narrower.
        shapes: COVARIANCES in Positive,
    }
    prior NoPrior;
}

impl Law for WeibullLaw {
    type Values = [f64; 2];
    type Remainder = Hazard;

    const SUPPORT: Support = Support::Positive;
    const FEATURES: &[Feature] = &[Feature::Log, Feature::One];
    const SCALE: Scale = Scale::Log;
    const SPREAD: Option<usize> = Some(1);

    fn coefficients([scale, shape]: [f64; 2]) -> impl IntoIterator<Item = f64> {
        [shape - 1.0, shape.ln() - shape * scale.ln()]
    }

    /// For any shape, the best scale makes the hazards add up to the rows.
    fn best_of_all([scale, shape]: [f64; 2], sums: &[f64]) -> Option<[f64; 2]> {
        let typical = shape * (sums[0] / sums[1] - scale.ln());
        let ln_hazard = |t| (Hazard::most(t, &sums[2..]) / sums[1]).ln();
        let t = climb(|t| t.ln_1p() + t * typical - ln_hazard(t), -0.99 * REACH..=0.99 * REACH);
        let shape = shape * (1.0 + t);
        Some([scale * (ln_hazard(t) / shape).exp(), shape])
    }

    fn derivatives([scale, shape]: [f64; 2], sums: &[f64]) -> [f64; 2] {
        let (logs, rows) = (sums[0], sums[1]);
        [shape * (sums[2] - rows) / scale, logs - rows * scale.ln() + (rows - sums[3]) / shape]
    }

    fn moments([scale, shape]: [f64; 2]) -> (f64, f64) {
        let [first, second] = [1.0, 2.0].map(|power| libm::lgamma(1.0 + power / shape));
        let mean = scale * first.exp();
        (mean, mean * mean * (second - 2.0 * first).exp_m1())
    }

    fn dispersion([_, shape]: [f64; 2]) -> f64 {
        LOG_VARIANCE / (shape * shape)
    }

    fn start(mean: f64, variance: f64) -> [f64; 2] {
        let shape = (LOG_VARIANCE / variance).sqrt();
        [(mean + EULER / shape).exp(), shape]
    }

    fn tails([scale, shape]: [f64; 2]) -> Option<impl Fn(f64) -> Tails + Sync> {
        Some(move |cell: f64| Tails::from_ln_hazard(shape * (cell / scale).ln()))
    }

    fn sampler([scale, shape]: [f64; 2]) -> Option<impl Fn(&mut Rng) -> f64 + Sync> {
        let weibull = rand_distr::Weibull::new(scale, shape).ok()?;
        Some(move |rng: &mut Rng| weibull.sample(rng).max(f64::MIN_POSITIVE))
    }
}

/// -eᶻ, where z = shape × ln(x / scale). Its sums are those of eᶻ, z eᶻ and
/// eᶻ (e^y - 1 - y) / `REACH`², where y = `REACH` |z|.
#[doc(hidden)]
pub struct Hazard {
    ln_scale: f64,
    shape: f64,
}

impl Hazard {
    #[inline(always)]
    fn exponent<S: Simd>(&self, simd: S, cells: Vector<S>, most: f64) -> Vector<S> {
        ((ln(simd, cells) - self.ln_scale) * self.shape).max(-LARGEST_EXPONENT).min(most)
    }

    /// An upper bound on Σ e^((1 + t) z), for t within the reach.
    fn most(t: f64, sums: &[f64]) -> f64 {
        sums[0] + t * (sums[1] + t * sums[2])
    }

    /// The t and s for which z at `to` is (1 + t) z + s.
    fn change(from: &[f64], to: &[f64]) -> (f64, f64) {
        (to[1] / from[1] - 1.0, to[1] * (from[0] / to[0]).ln())
    }
}

impl Remainder for Hazard {
    const SUMS: usize = 3;

    fn new(values: &[f64], _: usize, _: Isa) -> Self {
        Self { ln_scale: values[0].ln(), shape: values[1] }
    }

    #[inline(always)]
    fn log_density<S: Simd>(&self, simd: S, cells: Vector<S>) -> Vector<S> {
        -exp(simd, self.exponent(simd, cells, LARGEST_EXPONENT))
    }

    #[inline(always)]
    fn statistics<S: Simd>(&self, simd: S, cells: Vector<S>, out: &mut [Vector<S>]) {
        let z = self.exponent(simd, cells, LARGEST_SUMMED_EXPONENT);
        let y = z.abs() * REACH;
        let [hazard, stretch] = exp_each(simd, [z, y]);
        out[0] = hazard;
        out[1] = hazard * z;
        out[2] = hazard * (stretch - 1.0 - y) * REACH.powi(-2);
    }

    fn gain(from: &[f64], to: &[f64], sums: &[f64]) -> f64 {
        let (t, s) = Self::change(from, to);
        if t.abs() > REACH { f64::NEG_INFINITY } else { sums[0] - s.exp() * Self::most(t, sums) }
    }

    /// It takes the bound for the function, and the last sum for half a second moment.
    fn restate(from: &[f64], to: &[f64], sums: &mut [f64]) {
        let (t, s) = Self::change(from, to);
        let (total, slope) = (Self::most(t, sums), (1.0 + t) * (sums[1] + 2.0 * t * sums[2]));
        let bend = (1.0 + t).powi(2) * sums[2] + s * (slope + 0.5 * s * total);
        sums.copy_from_slice(&[total, slope + s * total, bend].map(|sum| s.exp() * sum));
    }
}
