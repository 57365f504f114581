//! Independent overdispersed counts.

use rand::distr::Distribution;

use super::law::{Law, Remainder};
use super::zeros::WithZeros;
use crate::data::Support;
use crate::emission::linear::Feature;
use crate::exec::Isa;
use crate::math::*;

/// Training takes no shape above this, which is as good as a Poisson, or below its inverse.
const MAX_SHAPE: f64 = 1e8;

/// Negative binomial counts with an extra probability of 0.
pub type ZeroInflatedNegativeBinomial = WithZeros<NegativeBinomial>;

crate::parameters! {
    /// Each column is a negative binomial count, independent of the others given the state.
    /// With mean μ and shape r its variance is μ + μ²/r.
    pub struct NegativeBinomial as "negative_binomial" {
        /// States × columns: the mean count. Zeros stay zeros in training.
        means: MEANS in NonNegative,
        /// States × columns, above 0: the larger, the closer to a Poisson.
        shapes: COVARIANCES in Positive,
    }
    /// The conjugate prior of a negative binomial, as imagined rows: with q = μ / (μ + r), its
    /// density is ∝ q^total (1 - q)^(r × rows). The default, 0 and 0, is flat.
    prior CountPrior {
        /// The total count in the imagined rows.
        total = 0.0,
        /// The number of imagined rows.
        rows = 0.0,
    }
}

impl Law for NegativeBinomial {
    type Values = [f64; 2];
    type Remainder = RisingFactorial;

    const SUPPORT: Support = Support::Counts;
    const FEATURES: &[Feature] = &[Feature::Value, Feature::One];
    const CONSTANT: Option<fn(&[f64]) -> f64> = Some(|row| -ln_factorials(row));
    const WHOLE: Option<fn([f64; 2], f64) -> f64> =
        Some(|[mean, shape], count| ln_negative_binomial(mean, shape, count));

    /// ln q and r ln(1 - q).
    fn coefficients([mean, shape]: [f64; 2]) -> impl IntoIterator<Item = f64> {
        [-ln_growth(shape, mean), -shape * ln_growth(mean, shape)]
    }

    /// The shape is where the slope of the bound changes sign, within a factor of 4.
    fn best(parameter: usize, [mean, shape]: [f64; 2], sums: &[f64]) -> Option<f64> {
        let &[total, rows, first, second] = sums else { return None };
        if parameter == 0 {
            return Some(total / rows);
        }
        let slope = |new: f64| {
            let t = new / shape - 1.0;
            let rising = if t > 0.0 {
                first / (1.0 + t * second / first)
            } else {
                second / (1.0 + t) + first - second
            };
            rising / shape + (rows * mean - total) / (new + mean) - rows * (mean / new).ln_1p()
        };
        let far = if slope(shape) > 0.0 { 4.0 * shape } else { shape / 4.0 };
        Some(bisect(slope, shape.min(far), shape.max(far)))
    }

    fn bounds(parameter: usize) -> (f64, f64) {
        [(0.0, f64::MAX), (MAX_SHAPE.recip(), MAX_SHAPE)][parameter]
    }

    fn derivatives([mean, shape]: [f64; 2], sums: &[f64]) -> [f64; 2] {
        let (rows, excess) = (sums[1], (sums[0] - sums[1] * mean) / (mean + shape));
        [excess * shape / mean, sums[2] / shape - excess - rows * (mean / shape).ln_1p()]
    }

    fn moments([mean, shape]: [f64; 2]) -> (f64, f64) {
        (mean, mean + mean * mean / shape)
    }

    /// It matches the variance, but starts clearly apart from a Poisson.
    fn start(mean: f64, variance: f64) -> [f64; 2] {
        [mean, (mean / (variance / mean - 1.0).max(0.1)).clamp(0.1, MAX_SHAPE)]
    }

    fn tails([mean, shape]: [f64; 2]) -> Option<impl Fn(f64) -> Tails + Sync> {
        Some(move |count| Tails::negative_binomial(mean, shape, count))
    }

    fn sampler([mean, shape]: [f64; 2]) -> Option<impl Fn(&mut Rng) -> f64 + Sync> {
        let factor = rand_distr::Gamma::new(shape, shape.recip()).ok()?;
        Some(move |rng: &mut Rng| {
            // A rate of 0 is its own count, and so is one too large for Poisson noise to matter.
            let rate = mean * factor.sample(rng);
            rand_distr::Poisson::new(rate).map_or(rate, |poisson| poisson.sample(rng))
        })
    }
}

/// ln Γ(r + x) / Γ(r). Its sums are those of u and u², where u = r / (r + k) for each k below x.
impl Remainder for RisingFactorial {
    const SUMS: usize = 2;

    fn new(values: &[f64], count: usize, isa: Isa) -> Self {
        /// The most shapes for which tables of small counts are worth their 3 kB each.
        const MOST_TABLES: usize = 4096;
        let rising = RisingFactorial::new(values[1]);
        if count <= MOST_TABLES { rising.tabulated(isa) } else { rising }
    }

    #[inline(always)]
    fn log_density<S: Simd>(&self, simd: S, counts: Vector<S>) -> Vector<S> {
        self.ln(simd, counts)
    }

    #[inline(always)]
    fn statistics<S: Simd>(&self, simd: S, counts: Vector<S>, out: &mut [Vector<S>]) {
        (out[0], out[1]) = self.moments(simd, counts);
    }

    /// Scaling the shape by 1 + t adds Σ ln(1 + t u). That is bounded below, to second order: for
    /// t > 0 by Jensen's inequality, and for t < 0 by a chord.
    fn gain(from: &[f64], to: &[f64], sums: &[f64]) -> f64 {
        let (t, first, second) = (to[1] / from[1] - 1.0, sums[0], sums[1]);
        match t > 0.0 && second > 0.0 {
            true => first * first / second * (t * second / first).ln_1p(),
            false => second * t.ln_1p() + (first - second) * t,
        }
    }

    /// Two moments cannot be restated exactly, so this treats every k as their typical one.
    fn restate(from: &[f64], to: &[f64], sums: &mut [f64]) {
        let typical = (sums[1] / sums[0]).min(1.0);
        let factor = 1.0 / (typical + (1.0 - typical) * from[1] / to[1]);
        (sums[0], sums[1]) = (sums[0] * factor, sums[1] * factor * factor);
    }
}
