//! Student's t: a bell with heavy tails.

use std::f64::consts::TAU;

use rand::distr::Distribution;

use super::law::{Law, NoPrior, Remainder};
use crate::data::Support;
use crate::emission::linear::Feature;
use crate::exec::Isa;
use crate::math::*;

/// The degrees of freedom that training keeps to. The most are as good as a normal distribution.
const DEGREES: (f64, f64) = (0.1, 1e4);
/// The degrees of freedom of a start.
const FIRST_DEGREES: f64 = 8.0;
/// The least scale as a share of the location: a few hundred units in its last place.
const LEAST_RELATIVE_SCALE: f64 = 1e-13;
/// The least scale at any location.
const LEAST_SCALE: f64 = 1e-100;

crate::parameters! {
    /// In each column, (x - location) / scale has Student's t distribution.
    pub struct StudentT as "student_t" {
        /// States × columns: the median, which is also the mean where there is one.
        locations: MEANS in Real,
        /// States × columns.
        scales: COVARIANCES in Positive,
        /// States × columns: the degrees of freedom. With 2 or fewer, the variance is infinite.
        degrees: COVARIANCES in Positive,
    }
    prior NoPrior;
}

/// The log density at the centre, for a scale of 1.
fn ln_peak(degrees: f64) -> f64 {
    let half = 0.5 * degrees;
    half * degrees.recip().ln_1p() - 0.5 - 0.5 * TAU.ln() + stirling_error(half + 0.5)
        - stirling_error(half)
}

impl Law for StudentT {
    type Values = [f64; 3];
    type Remainder = Tail;

    const SUPPORT: Support = Support::Reals;
    const FEATURES: &[Feature] = &[Feature::One];
    const SPREAD: Option<usize> = Some(1);

    fn coefficients([_, scale, degrees]: [f64; 3]) -> impl IntoIterator<Item = f64> {
        [ln_peak(degrees) - scale.ln()]
    }

    /// The location and scale are a weighted mean and deviation, whatever the degrees of freedom.
    fn best_of_all([location, _, degrees]: [f64; 3], sums: &[f64]) -> Option<[f64; 3]> {
        let &[_, rows, logs, weight, first, second] = sums else { return None };
        let (step, excess) = (first / weight, logs / rows + (weight / rows).ln());
        let height = |it: f64| ln_peak(it) - 0.5 * (it + 1.0) * (excess + it.recip().ln_1p());
        let range = (DEGREES.0 / degrees).ln().min(0.0)..=(DEGREES.1 / degrees).ln().max(0.0);
        let distance = climb(|distance| height(degrees * distance.exp()), range);
        Some([location + step, (second / weight - step * step).sqrt(), degrees * distance.exp()])
    }

    fn bounds(parameter: usize) -> (f64, f64) {
        if parameter == 2 { DEGREES } else { (f64::MIN, f64::MAX) }
    }

    fn derivatives([_, scale, degrees]: [f64; 3], sums: &[f64]) -> [f64; 3] {
        let (rows, logs, factor) = (sums[1], sums[2], 1.0 + degrees.recip());
        let [first, second] = [sums[4], sums[5]].map(|sum| factor * sum / scale / scale);
        let peak = digamma(0.5 * (degrees + 1.0)) - digamma(0.5 * degrees);
        [first, (second - rows) / scale, 0.5 * (rows * peak - logs + (second - rows) / degrees)]
    }

    fn moments([location, scale, degrees]: [f64; 3]) -> (f64, f64) {
        (location, scale * scale * (degrees / (degrees - 2.0).max(0.0)))
    }

    fn bulk([location, scale, _]: [f64; 3]) -> (f64, f64) {
        (location, scale * scale)
    }

    fn least_dispersion([location, ..]: [f64; 3]) -> f64 {
        (LEAST_RELATIVE_SCALE * location.abs()).max(LEAST_SCALE).powi(2)
    }

    fn start(mean: f64, variance: f64) -> [f64; 3] {
        [mean, (variance * (1.0 - 2.0 / FIRST_DEGREES)).sqrt(), FIRST_DEGREES]
    }

    fn tails([location, scale, degrees]: [f64; 3]) -> Option<impl Fn(f64) -> Tails + Sync> {
        let beta = IncompleteBeta::new(0.5 * degrees, 0.5);
        Some(move |cell: f64| {
            let square = ((cell - location) / scale).powi(2);
            let beyond = beta.tails(degrees / (degrees + square), square / (degrees + square));
            beyond.towards(Tails::BOTTOM, 0.5).swapped_if(cell > location)
        })
    }

    fn sampler([location, scale, degrees]: [f64; 3]) -> Option<impl Fn(&mut Rng) -> f64 + Sync> {
        let law = rand_distr::StudentT::new(degrees).ok()?;
        Some(move |rng: &mut Rng| (location + scale * law.sample(rng)).clamp(f64::MIN, f64::MAX))
    }
}

/// ½ (ν + 1) ln u, where u = 1 / (1 + d² / (ν scale²)) and d = x - location. Its sums are those of
/// 1, -ln u, u, u d and u d².
#[doc(hidden)]
pub struct Tail {
    location: f64,
    /// 1 / (√ν scale)
    inverse_width: f64,
    power: f64,
}

impl Tail {
    /// d and 1 / u.
    #[inline(always)]
    fn distance<S: Simd>(&self, cells: Vector<S>) -> (Vector<S>, Vector<S>) {
        let distance = cells - self.location;
        let score = distance * self.inverse_width;
        (distance, score.mul_add(score, 1.0).min(f64::MAX))
    }
}

impl Remainder for Tail {
    const SUMS: usize = 5;

    fn new(values: &[f64], _: usize, _: Isa) -> Self {
        let inverse_width = (values[2].sqrt() * values[1]).recip().min(f64::MAX);
        Self { location: values[0], inverse_width, power: -0.5 * (values[2] + 1.0) }
    }

    #[inline(always)]
    fn log_density<S: Simd>(&self, simd: S, cells: Vector<S>) -> Vector<S> {
        ln(simd, self.distance(cells).1) * self.power
    }

    #[inline(always)]
    fn statistics<S: Simd>(&self, simd: S, cells: Vector<S>, out: &mut [Vector<S>]) {
        let ((distance, inverse), one) = (self.distance(cells), splat(simd, 1.0));
        (out[0], out[1], out[2]) = (one, ln(simd, inverse), one / inverse);
        out[3] = out[2] * distance;
        out[4] = out[3] * distance;
    }

    /// By Jensen's inequality, the mean logarithm of old u / new u is at most that of its mean.
    fn gain(from: &[f64], to: &[f64], sums: &[f64]) -> f64 {
        let (rows, logs) = (sums[0], sums[1]);
        let bound = |values: &[f64]| {
            let [weight, _, squares] = moments_about(values[0] - from[0], &sums[2..]);
            let ratio = (weight + squares / values[1] / values[1] / values[2]) / rows;
            -0.5 * (values[2] + 1.0) * (logs + rows * ratio.ln())
        };
        if sums[2] > 0.0 { bound(to) - bound(from) } else { 0.0 }
    }

    /// The bound holds for any weights u, so only the centre changes.
    fn restate(from: &[f64], to: &[f64], sums: &mut [f64]) {
        let moved = moments_about(to[0] - from[0], &sums[2..]);
        sums[2..].copy_from_slice(&moved);
    }
}
