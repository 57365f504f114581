//! Angles with a bell-shaped distribution.

use std::f64::consts::{PI, TAU};

use rand::RngExt;

use super::law::{Law, NoPrior, Scale};
use crate::data::Support;
use crate::emission::linear::Feature;
use crate::math::{Arcs, Rng, Tails, climb, scaled_bessel, wrapped};

/// Training takes no concentration below this, which is as good as uniform.
const LEAST_CONCENTRATION: f64 = 1e-8;

crate::parameters! {
    /// Each column is an angle x in radians, with density ∝ exp(concentration × cos(x - mean)).
    pub struct VonMises as "von_mises" {
        /// States × columns: the mean direction.
        means: MEANS in Angle,
        /// States × columns: near 0 all directions are alike, and a large one is 1 / variance.
        concentrations: COVARIANCES in Positive,
    }
    prior NoPrior;
}

/// About the concentration at which the mean unit vector has this length (Banerjee, Dhillon, Ghosh
/// and Sra, 2005).
fn rough_concentration(length: f64) -> f64 {
    (length * (2.0 - length * length) / (1.0 - length * length)).max(LEAST_CONCENTRATION)
}

impl Law for VonMises {
    type Values = [f64; 2];
    type Remainder = ();

    const SUPPORT: Support = Support::Angles;
    const FEATURES: &[Feature] = &[Feature::Cos, Feature::Sin, Feature::One];
    const SCALE: Scale = Scale::Circle;
    const SPREAD: Option<usize> = Some(1);

    fn coefficients([mean, concentration]: [f64; 2]) -> impl IntoIterator<Item = f64> {
        let normaliser = concentration + (TAU * scaled_bessel(0, concentration)).ln();
        [concentration * mean.cos(), concentration * mean.sin(), -normaliser]
    }

    fn best_of_all(_: [f64; 2], sums: &[f64]) -> Option<[f64; 2]> {
        let length = sums[0].hypot(sums[1]) / sums[2];
        let value = |distance: f64| rough_concentration(length) * distance.exp();
        let height = |it: f64| it * (length - 1.0) - scaled_bessel(0, it).ln();
        let best = || value(climb(|distance| height(value(distance)), -1.0..=1.0));
        (length < 1.0).then(|| [sums[1].atan2(sums[0]), best()])
    }

    fn bounds(parameter: usize) -> (f64, f64) {
        [(f64::MIN, f64::MAX), (LEAST_CONCENTRATION, f64::MAX)][parameter]
    }

    fn derivatives([mean, concentration]: [f64; 2], sums: &[f64]) -> [f64; 2] {
        let (sine, cosine) = mean.sin_cos();
        let length = scaled_bessel(1, concentration) / scaled_bessel(0, concentration);
        let across = sums[1] * cosine - sums[0] * sine;
        [concentration * across, sums[0] * cosine + sums[1] * sine - sums[2] * length]
    }

    fn moments([mean, concentration]: [f64; 2]) -> (f64, f64) {
        let length = scaled_bessel(1, concentration) / scaled_bessel(0, concentration);
        (wrapped(mean), -2.0 * length.ln())
    }

    /// It is 1 / concentration for narrow distributions, and that of a uniform one at 0.
    fn bulk([mean, concentration]: [f64; 2]) -> (f64, f64) {
        (wrapped(mean), (concentration + 3.0 / (PI * PI)).recip())
    }

    /// The log density is a difference of terms as large as the concentration.
    fn least_dispersion(_: [f64; 2]) -> f64 {
        1e-6
    }

    fn start(mean: f64, variance: f64) -> [f64; 2] {
        [mean, rough_concentration((-0.5 * variance).exp())]
    }

    fn tails([mean, concentration]: [f64; 2]) -> Option<impl Fn(f64) -> Tails + Sync> {
        let arcs = Arcs::new(mean, concentration);
        Some(move |angle| arcs.tails(wrapped(angle)))
    }

    /// Rejection from a wrapped Cauchy (Best and Fisher, 1979).
    fn sampler([mean, concentration]: [f64; 2]) -> Option<impl Fn(&mut Rng) -> f64 + Sync> {
        /// Above this the rejection step loses its digits.
        const MOST: f64 = 1e12;
        let concentration = concentration.max(LEAST_CONCENTRATION);
        let pole = (0.5 + concentration.hypot(0.5)) / concentration;
        (concentration <= MOST).then_some(move |rng: &mut Rng| {
            loop {
                let turn = rng.random_range(-PI..PI);
                let cosine = (1.0 + pole * turn.cos()) / (pole + turn.cos());
                let gap = concentration * (pole - cosine);
                if rng.random::<f64>() <= gap * (1.0 - gap).exp() {
                    return wrapped(mean + cosine.clamp(-1.0, 1.0).acos().copysign(turn));
                }
            }
        })
    }
}
