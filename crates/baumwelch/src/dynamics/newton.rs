//! Training one logit by Newton steps that cannot overshoot.
//!
//! The expected log-probability has no sums from which it could be maximised, or even evaluated, at
//! other coefficients. But if a step changes no row's log-odds by more than R, it changes the
//! curvature by at most a factor of eᴿ (Bach, 2010). That bounds the gain from below, and the bound
//! is highest at ln(1 + R) / R of Newton's step. So every step gains, and short ones are taken whole.

use nalgebra::DMatrix;

use super::logits::{Logit, Logits};
use crate::math::solve_scaled;

/// Smoothing gives a slope, per scale of its covariate, a normal prior this precise.
pub(super) const SLOPE_PRECISION: f64 = 1e-3;
/// This share of itself is added to each diagonal entry of a curvature, so that it can be factorised.
const RIDGE: f64 = 1e-10;
/// A coefficient with less curvature than this bears on no row.
const LEAST_CURVATURE: f64 = 1e-250;
/// Log-odds at the centres grow no further past this.
pub(super) const LARGEST_LOG_ODDS: f64 = 200.0;
/// The most that one step changes any log-odds. Even one step past the largest, every probability at
/// the centres stays above the least that training stores.
const LONGEST_STEP: f64 = 20.0;

/// The expected log-probability of one logit's outcomes plus its log prior, to second order about
/// its coefficients.
pub(super) struct Quadratic {
    pub gradient: DMatrix<f64>,
    curvature: DMatrix<f64>,
    /// Whether each coefficient may change.
    free: Vec<bool>,
}

impl Quadratic {
    /// Newton's step for this gradient.
    pub fn step(&self, gradient: &DMatrix<f64>) -> DMatrix<f64> {
        solve(&self.curvature, gradient, &self.free).unwrap_or_else(|| 0.0 * gradient)
    }
}

/// The solution of `matrix` × x = `right` in the coordinates that are `free`, and 0 in the others.
pub(super) fn solve(
    matrix: &DMatrix<f64>,
    right: &DMatrix<f64>,
    free: &[bool],
) -> Option<DMatrix<f64>> {
    solve_scaled(matrix, right, RIDGE, |at| free[at] && matrix[(at, at)] > LEAST_CURVATURE)
}

impl Logits {
    /// The scale of the covariate that a coefficient multiplies, or `None` for an intercept.
    pub fn scale(&self, coefficient: usize) -> Option<f64> {
        (coefficient % self.n_features()).checked_sub(1).map(|term| self.design.terms[term].scale)
    }

    /// The quadratic of a logit with these sums. `is_free(None)` says whether its probabilities at
    /// the centres may change, and `is_free(Some(outcome))` whether that outcome's slopes may.
    pub fn quadratic(
        &self,
        logit: &Logit,
        sums: &[f64],
        smooths: bool,
        is_free: impl Fn(Option<usize>) -> bool,
    ) -> Quadratic {
        let (places, features) = (self.places(logit), self.n_features());
        let now = &self.coefficients.values()[places.clone()];
        let mut it = Quadratic {
            gradient: DMatrix::from_column_slice(now.len(), 1, &sums[places]),
            curvature: self.curvature(logit, sums),
            free: vec![is_free(None); now.len()],
        };
        for (at, scale) in (0..now.len()).filter_map(|at| Some((at, self.scale(at)?))) {
            let precision = if smooths { SLOPE_PRECISION * scale * scale } else { 0.0 };
            it.gradient[at] -= precision * now[at];
            it.curvature[(at, at)] += precision;
            it.free[at] = is_free(Some(logit.others[at / features]));
        }
        let extremes =
            (0..now.len()).step_by(features).filter(|&at| now[at].abs() > LARGEST_LOG_ODDS);
        while extremes.clone().any(|at| it.free[at]) {
            let step = it.step(&it.gradient);
            let Some(escaping) = extremes.clone().find(|&at| now[at] * step[at] > 0.0) else {
                break;
            };
            it.free[escaping] = false;
        }
        it
    }

    /// Takes one step in the coefficients of logit number `index`, and returns about what it gains.
    ///
    /// `ranges` has the least and the largest value of each of the model's covariates. The curvature
    /// may change `steepness` times as fast as a logit's own.
    pub fn climb(
        &mut self,
        index: usize,
        quadratic: &Quadratic,
        ranges: &[[f64; 2]],
        steepness: f64,
    ) -> f64 {
        let (places, features) = (self.places(&self.each[index]), self.n_features());
        let (gradient, direction) = (&quadratic.gradient, quadratic.step(&quadratic.gradient));
        let bounds = direction.as_slice().chunks(features).map(|it| self.bounds(it, ranges));
        let [low, high] =
            bounds.fold([0.0f64; 2], |all, own| [all[0].min(own[0]), all[1].max(own[1])]);
        let reach = steepness * (high - low);
        if !reach.is_normal() {
            return 0.0;
        }
        let length = reach.ln_1p().min(LONGEST_STEP) / reach;
        for (coefficient, change) in
            self.coefficients.values_mut()[places].iter_mut().zip(&direction)
        {
            *coefficient += length * change;
        }
        0.5 * length * gradient.dot(&direction)
    }
}
