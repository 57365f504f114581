//! The gradient of the log-likelihood in a regression.

use nalgebra::{DMatrix, DVector};

use super::parts::{Link, Regression};
use super::response::{Response, as_gaussian};
use super::restate::base_sums;
use crate::emission::family::HasFamily;
use crate::matrix::Matrix;

#[allow(private_bounds, reason = "only an `Emission` can be a base")]
impl<E: HasFamily> Regression<E> {
    /// For each state, columns × columns: the factors that the derivatives in its sums leave out.
    pub(super) fn precisions(&self) -> Vec<DMatrix<f64>> {
        let (responses, width) = (Response::all(self.base()), self.base().width());
        let of_state = |(state, own): (usize, &[Response])| match as_gaussian(self.base()) {
            Some(gaussian) => gaussian.precision(state),
            None => DMatrix::from_diagonal(&DVector::from_fn(width, |at, _| own[at].precision())),
        };
        responses.chunks_exact(width).enumerate().map(of_state).collect()
    }

    /// The derivatives by the base's tables and then by the slopes, given `sums` taken under these.
    pub(super) fn derivatives_by_table(&self, sums: &[f64]) -> Vec<Matrix> {
        let (base, mut predictor) = (self.base(), self.predictor());
        let (layout, width) = (self.layout(&predictor), predictor.width);
        let (responses, means) = (Response::all(base), self.intercepts());

        // Entries × (1 + regressors): by the intercept, on the scale of the link, and by each slope.
        let output = |state: usize, column: usize, at: usize| {
            sums[layout.cell(state, column, at, layout.output(column))]
        };
        let precisions = self.precisions();
        let by_coefficient = Matrix::from_fn(responses.len(), layout.order, |entry, at| {
            let (state, column) = (entry / width, entry % width);
            let weights = (0..width).map(|j| (j, precisions[state][(column, j)]));
            weights.filter(|it| it.1 != 0.0).map(|(j, weight)| weight * output(state, j, at)).sum()
        });

        let mut tables = if base.support().is_discrete() {
            let by_mean = |state: usize, column: usize| {
                let mean = means[state][column];
                let rest = if self.link() == Link::Logit { 1.0 - mean } else { 1.0 };
                by_coefficient[state * width + column][0] / (mean * rest)
            };
            vec![Matrix::from_fn(layout.states, width, by_mean)]
        } else {
            // The base's sums are those of the cells that were shifted back.
            base.gradient(&base_sums(base, layout, sums))
        };
        if responses[0].is_negative_binomial() {
            tables.push(self.derivatives_by_shapes(layout, sums));
        }

        for (slopes, own) in predictor.slopes.rows_mut().zip(by_coefficient.rows()) {
            slopes.copy_from_slice(&own[1..]);
        }
        let mut by_slope = self.regressors.clone();
        predictor.store(&mut by_slope);
        let slopes = [by_slope.covariate_slopes, by_slope.lag_slopes];
        tables.extend(slopes.into_iter().filter(|it| !it.values().is_empty()));
        tables
    }
}
