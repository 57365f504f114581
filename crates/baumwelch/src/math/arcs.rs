//! The share of a von Mises distribution that lies on an arc.

use std::f64::consts::{PI, TAU};
use std::sync::LazyLock;

use super::chance::Chance;
use super::circle::wrapped;
use super::special::scaled_bessel;
use super::tails::Tails;

/// Up to this concentration the Fourier series is shorter than a quadrature.
const MOST_FOR_SERIES: f64 = 2000.0;
/// The series is good to about 10⁻¹⁵, so a smaller tail than this is integrated.
const LEAST_FOR_SERIES: f64 = 1e-5;
/// A quadrature stops where the density has fallen by e to this power.
const FALL: f64 = 38.0;
const NODES: usize = 24;

/// The nodes and weights of Gauss and Legendre's rule on [0, 1].
static RULE: LazyLock<[(f64, f64); NODES]> = LazyLock::new(|| {
    let order = NODES as f64;
    std::array::from_fn(|index| {
        let (mut x, mut slope) = ((PI * (index as f64 + 0.75) / (order + 0.5)).cos(), 0.0);
        for _ in 0..6 {
            let (value, before) =
                (1..NODES).map(|n| n as f64).fold((x, 1.0), |(now, before), n| {
                    (((2.0 * n + 1.0) * x * now - n * before) / (n + 1.0), now)
                });
            slope = order * (x * value - before) / (x * x - 1.0);
            x -= value / slope;
        }
        (0.5 * (1.0 + x), ((1.0 - x * x) * slope * slope).recip())
    })
});

/// A von Mises distribution, with its angles counted from -π.
pub(crate) struct Arcs {
    mean: f64,
    concentration: f64,
    ln_peak: f64,
    /// Iₙ / (π n I₀) for each n, from the last down to 1. Empty above [`MOST_FOR_SERIES`].
    series: Vec<f64>,
    /// The series at -π.
    origin: f64,
}

impl Arcs {
    pub fn new(mean: f64, concentration: f64) -> Self {
        let terms =
            if concentration > MOST_FOR_SERIES { 0.0 } else { 12.0 + 9.0 * concentration.sqrt() };
        // The ratios Iₙ / Iₙ₋₁ are stable from above.
        let (mut series, mut ratio, mut share) = (vec![0.0; terms as usize], 0.0, 1.0);
        for (index, term) in series.iter_mut().enumerate().rev() {
            ratio = concentration / (2.0 * (index + 1) as f64 + concentration * ratio);
            *term = ratio;
        }
        for (index, term) in series.iter_mut().enumerate() {
            share *= *term;
            *term = share / (PI * (index + 1) as f64);
        }
        series.reverse();
        let ln_peak = -(TAU * scaled_bessel(0, concentration)).ln();
        let arcs = Self { mean: wrapped(mean), concentration, ln_peak, series, origin: 0.0 };
        Self { origin: arcs.by_series(-PI - arcs.mean), ..arcs }
    }

    /// The angle is from -π to π.
    pub fn tails(&self, angle: f64) -> Tails {
        let turn = angle - self.mean;
        let lower = self.by_series(turn) - self.origin;
        if !self.series.is_empty() && lower.min(1.0 - lower) > LEAST_FOR_SERIES {
            return Tails::new(lower, 1.0 - lower);
        }
        Tails { lower: self.arc(-PI - self.mean, turn), upper: self.arc(turn, PI - self.mean) }
    }

    /// The integral of the density from the mean over this `turn`, by Clenshaw's recurrence.
    fn by_series(&self, turn: f64) -> f64 {
        let (sine, cosine) = turn.sin_cos();
        let step =
            |(next, later): (f64, f64), term: &f64| (term - later + 2.0 * cosine * next, next);
        turn / TAU + sine * self.series.iter().fold((0.0, 0.0), step).0
    }

    /// The share between two turns from the mean, both within a full turn of it.
    fn arc(&self, from: f64, to: f64) -> Chance {
        // The density is monotone on each half turn.
        let halves =
            [(-TAU, -PI), (0.0, -PI), (0.0, PI), (TAU, PI)].map(|(peak, trough): (f64, f64)| {
                let ends = [from, to]
                    .map(|it| (it.clamp(peak.min(trough), peak.max(trough)) - peak).abs());
                self.descent(ends[0].min(ends[1]), ends[0].max(ends[1]))
            });
        Chance::sum(halves.into_iter())
    }

    /// The share between two distances from the mean, of at most π.
    fn descent(&self, near: f64, far: f64) -> Chance {
        if near >= far {
            return Chance::ZERO;
        }
        let (steepness, depth) = (2.0 * self.concentration, (0.5 * near).sin().powi(2));
        let length = far.min(2.0 * (depth + FALL / steepness).sqrt().min(1.0).asin()) - near;
        let height =
            |step: f64| (-steepness * (near + 0.5 * step).sin() * (0.5 * step).sin()).exp();
        let mean: f64 = RULE.iter().map(|(node, weight)| weight * height(node * length)).sum();
        Chance::from_ln(
            self.ln_peak - steepness * depth + (mean * length.max(f64::MIN_POSITIVE)).ln(),
        )
    }
}
