//! Angles with a sharp peak and heavy tails.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use rand::RngExt;

use super::law::{Law, NoPrior, Remainder, Scale};
use crate::data::Support;
use crate::emission::linear::Feature;
use crate::exec::Isa;
use crate::math::*;

crate::parameters! {
    /// Each column is an angle x in radians. With the concentration ρ, its density is
    /// (1 - ρ²) / (2π (1 + ρ² - 2ρ cos(x - mean))).
    pub struct WrappedCauchy as "wrapped_cauchy" {
        /// States × columns: the mean direction.
        means: MEANS in Angle,
        /// States × columns, below 1: the mean of cos(x - mean). 0 is uniform, and stays so in training.
        concentrations: COVARIANCES in Probability,
    }
    prior NoPrior;
}

impl Law for WrappedCauchy {
    type Values = [f64; 2];
    type Remainder = Chord;

    const SUPPORT: Support = Support::Angles;
    const FEATURES: &[Feature] = &[Feature::One];
    const SCALE: Scale = Scale::Circle;
    const SPREAD: Option<usize> = Some(1);

    fn coefficients([_, length]: [f64; 2]) -> impl IntoIterator<Item = f64> {
        [((1.0 - length) * (1.0 + length) / TAU).ln()]
    }

    /// The iteration of Kent and Tyler (1988).
    fn best_of_all([mean, _]: [f64; 2], sums: &[f64]) -> Option<[f64; 2]> {
        let (half, across) = (sums[3] / sums[2], sums[4] / sums[2]);
        let (along, slack) = (1.0 - 2.0 * half, 4.0 * half * (1.0 - half) - across * across);
        Some([mean + across.atan2(along), along.hypot(across) / (1.0 + slack.sqrt())])
    }

    fn derivatives([_, length]: [f64; 2], sums: &[f64]) -> [f64; 2] {
        let peak = length * sums[1] / ((1.0 - length) * (1.0 + length));
        [2.0 * length * sums[4], 2.0 * ((1.0 - length) * sums[2] - 2.0 * sums[3] - peak)]
    }

    fn moments([mean, length]: [f64; 2]) -> (f64, f64) {
        (wrapped(mean), -2.0 * length.ln())
    }

    /// It is the squared half-width for narrow distributions, and a uniform one's variance at 0.
    fn bulk([mean, length]: [f64; 2]) -> (f64, f64) {
        (wrapped(mean), (1.0 - length).powi(2) / (length + (1.0 - length) * 3.0 / (PI * PI)))
    }

    fn start(mean: f64, variance: f64) -> [f64; 2] {
        [mean, (-0.5 * variance).exp()]
    }

    fn tails([mean, length]: [f64; 2]) -> Option<impl Fn(f64) -> Tails + Sync> {
        // Stretched so, half the turn from the mean is uniform. An arc's share is the angle between its ends.
        let point = move |angle: f64| {
            let (sine, cosine) = (0.5 * (angle - mean)).sin_cos();
            [(1.0 - length) * cosine, (1.0 + length) * sine]
        };
        let arc = move |from: f64, to: f64| {
            let ([x, y], [u, v]) = (point(from), point(to));
            let cross = (1.0 - length) * (1.0 + length) * (0.5 * (to - from)).sin();
            cross.atan2(x * u + y * v) / PI
        };
        Some(move |angle| Tails::new(arc(-PI, wrapped(angle)), arc(wrapped(angle), PI)))
    }

    fn sampler([mean, length]: [f64; 2]) -> Option<impl Fn(&mut Rng) -> f64 + Sync> {
        let squeeze = (1.0 - length) / (1.0 + length);
        Some(move |rng: &mut Rng| {
            wrapped(mean + 2.0 * (squeeze * rng.random_range(-FRAC_PI_2..FRAC_PI_2).tan()).atan())
        })
    }
}

/// ln u, where 1 / u is the squared distance from the angle's point on the unit circle to the point
/// at ρ in the mean direction. With d = x - mean, its sums are those of 1, u, u sin²(d/2) and u sin d.
#[doc(hidden)]
pub struct Chord {
    mean: f64,
    length: f64,
}

impl Chord {
    /// sin²(d/2) and 1 / u.
    #[inline(always)]
    fn squared<S: Simd>(&self, simd: S, cells: Vector<S>) -> (Vector<S>, Vector<S>) {
        let half = sin(simd, (cells - self.mean) * 0.5);
        (half * half, (half * half).mul_add(4.0 * self.length, (1.0 - self.length).powi(2)))
    }

    /// The last two sums, about a mean that is turned by this angle.
    fn turned(turn: f64, sums: &[f64]) -> [f64; 2] {
        let (sine, cosine) = turn.sin_cos();
        let half = sums[2] * cosine + sums[1] * (0.5 * turn).sin().powi(2) - 0.5 * sine * sums[3];
        [half.max(0.0), sums[3] * cosine - (sums[1] - 2.0 * sums[2]) * sine]
    }
}

impl Remainder for Chord {
    const SUMS: usize = 4;

    fn new(values: &[f64], _: usize, _: Isa) -> Self {
        Self { mean: wrapped(values[0]), length: values[1].min(1f64.next_down()) }
    }

    #[inline(always)]
    fn log_density<S: Simd>(&self, simd: S, cells: Vector<S>) -> Vector<S> {
        -ln(simd, self.squared(simd, cells).1)
    }

    #[inline(always)]
    fn statistics<S: Simd>(&self, simd: S, cells: Vector<S>, out: &mut [Vector<S>]) {
        let ((half, squared), one) = (self.squared(simd, cells), splat(simd, 1.0));
        (out[0], out[1]) = (one, one / squared);
        (out[2], out[3]) = (out[1] * half, out[1] * sin(simd, cells - self.mean));
    }

    /// By Jensen's inequality, the mean logarithm of old u / new u is at most that of its mean.
    fn gain(from: &[f64], to: &[f64], sums: &[f64]) -> f64 {
        let total = |values: &[f64]| {
            let [half, _] = Self::turned(values[0] - from[0], sums);
            (1.0 - values[1]).powi(2) * sums[1] + 4.0 * values[1] * half
        };
        if sums[1] > 0.0 { sums[0] * (total(from) / total(to)).ln() } else { 0.0 }
    }

    /// The bound holds for any weights u, so only the centre changes.
    fn restate(from: &[f64], to: &[f64], sums: &mut [f64]) {
        [sums[2], sums[3]] = Self::turned(to[0] - from[0], sums);
    }
}
