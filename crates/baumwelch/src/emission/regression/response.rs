//! How the log density of one cell responds to a shift of its mean.

use std::any::Any;

use super::parts::{LONGEST_SHIFT, Link};
use crate::data::Support;
use crate::emission::family::Family;
use crate::emission::normal::gaussian::Gaussian;
use crate::math::*;

/// One entry of a base family.
///
/// Continuous cells are moved back by the shift, to where the base describes them. The density of a
/// count x is tilted: multiplied by e^(shift × x), and normalised again.
#[derive(Clone, Copy)]
pub(super) enum Response {
    Normal {
        mean: f64,
    },
    /// `width` is √ν times the scale.
    StudentT {
        location: f64,
        width: f64,
        degrees: f64,
    },
    Gamma {
        mean: f64,
        shape: f64,
    },
    Poisson {
        rate: f64,
    },
    /// A count x with density ∝ `share`ˣ `rest`^(n - x), where n = `trials` + `per_count` × x.
    /// That covers the Bernoulli, the binomial and the negative binomial.
    Trials {
        share: f64,
        rest: f64,
        trials: f64,
        per_count: f64,
    },
}

/// The base, if it is a Gaussian.
pub(super) fn as_gaussian(base: &dyn Family) -> Option<&Gaussian> {
    (base as &dyn Any).downcast_ref()
}

impl Response {
    /// That of each entry of a family that has a link.
    pub fn all(base: &dyn Family) -> Vec<Self> {
        let tables = base.parameters();
        let of_entry = |entry: usize| {
            let value = |table: usize| tables[table].1.values()[entry];
            let mean = value(0);
            match base.family() {
                "gaussian" => Self::Normal { mean },
                "student_t" => Self::StudentT {
                    location: mean,
                    width: value(1) * value(2).sqrt(),
                    degrees: value(2),
                },
                "gamma" => Self::Gamma { mean, shape: (mean / value(1)).powi(2) },
                "poisson" => Self::Poisson { rate: mean },
                "negative_binomial" => {
                    let [share, rest] = [mean, value(1)].map(|it| it / (mean + value(1)));
                    Self::Trials { share, rest, trials: value(1), per_count: 1.0 }
                }
                _ => {
                    let trials =
                        if let Support::Successes(it) = base.support() { it.into() } else { 1.0 };
                    Self::Trials { share: mean, rest: 1.0 - mean, trials, per_count: 0.0 }
                }
            }
        };
        (0..tables[0].1.values().len()).map(of_entry).collect()
    }

    /// Whether the shift is of the cell itself, so that the bound on the log density is quadratic.
    pub fn is_additive(self) -> bool {
        matches!(self, Self::Normal { .. } | Self::StudentT { .. })
    }

    pub fn is_negative_binomial(self) -> bool {
        matches!(self, Self::Trials { per_count: 1.0, .. })
    }

    /// The cell as the base reads it, and what to add to the base's log density.
    #[inline(always)]
    pub fn undo<S: Simd>(
        self,
        simd: S,
        cell: Vector<S>,
        shift: Vector<S>,
    ) -> (Vector<S>, Vector<S>) {
        let zero = splat(simd, 0.0);
        match self {
            Self::Normal { .. } | Self::StudentT { .. } => (cell - shift, zero),
            Self::Gamma { shape, .. } => {
                let shift = limited(shift);
                let moved = (cell * exp(simd, -shift)).max(f64::MIN_POSITIVE).min(f64::MAX);
                let term = lost_logarithm(simd, cell, shift, moved) * (shape - 1.0) - shift;
                (cell.simd_gt(0.0).select(moved, cell), cell.simd_gt(0.0).select(term, zero))
            }
            Self::Poisson { rate } => {
                let shift = limited(shift);
                let tilt = cell * shift - (exp(simd, shift) - 1.0) * rate;
                (cell, cell.is_nan().select(zero, tilt))
            }
            Self::Trials { share, rest, trials, per_count } => {
                let shift = limited(shift);
                let tilt = cell * shift
                    - cell.mul_add(per_count, trials) * ln_total(simd, share, rest, shift);
                (cell, cell.is_nan().select(zero, tilt))
            }
        }
    }

    /// The whole log density of a Poisson or negative binomial count, which keeps its digits where a
    /// tilt would not.
    pub fn of_large_count(self, count: f64, shift: f64) -> f64 {
        match self {
            Self::Poisson { rate } => ln_poisson(Link::Log.shifted(rate, shift), count),
            Self::Trials { share, rest, trials, .. } => {
                ln_negative_binomial(Link::Log.shifted(share / rest * trials, shift), trials, count)
            }
            _ => unreachable!("no other family with a link has counts"),
        }
    }

    /// The first derivative of the log density in the shift, and minus the second or, for Student's
    /// t, a bound on that. Both leave out the [`precision`](Self::precision). The cell is as the base
    /// reads it.
    #[inline(always)]
    pub fn derivatives<S: Simd>(
        self,
        simd: S,
        cell: Vector<S>,
        shift: Vector<S>,
    ) -> (Vector<S>, Vector<S>) {
        let one = splat(simd, 1.0);
        match self {
            Self::Normal { mean } => (cell - mean, one),
            Self::StudentT { location, width, .. } => {
                let score = (cell - location) * width.recip().min(f64::MAX);
                let weight = one / score.mul_add(score, 1.0).min(f64::MAX);
                (weight * (cell - location), weight)
            }
            Self::Gamma { mean, .. } => {
                let ratio = (cell / mean).min(LONGEST_SHIFT.exp());
                (ratio - 1.0, ratio)
            }
            Self::Poisson { rate } => {
                let rate = exp(simd, limited(shift)) * rate;
                (cell - rate, rate)
            }
            Self::Trials { share, rest, trials, per_count } => {
                let (share, rest) = tilted(simd, share, rest, shift);
                // Taken as the trials less the count, they would be lost beside a large one.
                let failures = cell.mul_add(per_count - 1.0, trials);
                (cell * rest - failures * share, cell.mul_add(per_count, trials) * share * rest)
            }
        }
    }

    /// Which cells tell of the mean.
    #[inline(always)]
    pub fn is_informed<S: Simd>(self, cell: Vector<S>) -> fearless_simd::mask64x8<S> {
        if let Self::Gamma { .. } = self { cell.simd_gt(0.0) } else { !cell.is_nan() }
    }

    /// The factor that the derivatives leave out, except for a Gaussian's.
    pub fn precision(self) -> f64 {
        match self {
            Self::StudentT { width, degrees, .. } => (degrees + 1.0) / width / width,
            Self::Gamma { shape, .. } => shape,
            _ => 1.0,
        }
    }

    /// The derivatives at no shift of a prior that adds these sums to the base's features.
    pub fn imagined_derivatives(self, sums: &[f64]) -> (f64, f64) {
        match (self, sums) {
            (Self::Poisson { rate }, &[total, rows]) => (total - rows * rate, rows * rate),
            (Self::Trials { share, rest, trials, .. }, &[total, other]) => {
                let failures = if self.is_negative_binomial() { other * trials } else { other };
                (total * rest - failures * share, (total + failures) * share * rest)
            }
            _ => (0.0, 0.0),
        }
    }
}

#[inline(always)]
fn limited<S: Simd>(shift: Vector<S>) -> Vector<S> {
    shift.max(-LONGEST_SHIFT).min(LONGEST_SHIFT)
}

/// What the logarithm of a size lacks, where its shift took it under the least normal number and it was
/// `moved` only that far.
#[inline(always)]
pub(super) fn lost_logarithm<S: Simd>(
    simd: S,
    cell: Vector<S>,
    shift: Vector<S>,
    moved: Vector<S>,
) -> Vector<S> {
    let (is_held, zero) = (moved.simd_eq(f64::MIN_POSITIVE) & cell.simd_gt(0.0), splat(simd, 0.0));
    if !is_held.any_true() {
        return zero;
    }
    is_held.select(ln(simd, cell) - limited(shift) - f64::MIN_POSITIVE.ln(), zero)
}

/// The share and the rest after a shift of their odds.
#[inline(always)]
pub(super) fn tilted<S: Simd>(
    simd: S,
    share: f64,
    rest: f64,
    shift: Vector<S>,
) -> (Vector<S>, Vector<S>) {
    let raised = exp(simd, limited(shift)) * share;
    let inverse = splat(simd, 1.0) / (raised + rest);
    (raised * inverse, inverse * rest)
}

/// ln(rest + share × e^shift), to the precision of a small share.
#[inline(always)]
pub(super) fn ln_total<S: Simd>(simd: S, share: f64, rest: f64, shift: Vector<S>) -> Vector<S> {
    let factor = exp(simd, limited(shift));
    if share > 0.5 {
        return ln(simd, factor.mul_add(share, rest));
    }
    let excess = (factor - 1.0) * share;
    let rounded = excess + 1.0;
    ln(simd, rounded) + (excess - (rounded - 1.0)) / rounded
}
