//! What a regression needs of a Gaussian, whose statistics are then those of residuals.

use nalgebra::DMatrix;

use super::components::triangle;
use super::gaussian::Gaussian;
use super::moments::Moments;

/// Σ w d for each column, from the `sums` of one state.
pub(crate) fn first_moments(sums: &mut [f64], width: usize) -> &[f64] {
    Moments::of_mut(sums, width).first
}

impl Gaussian {
    /// A state's covariance as a matrix.
    pub(crate) fn covariance(&self, state: usize) -> DMatrix<f64> {
        let (components, width) = (self.components(), self.means.n_columns());
        let values = &self.covariances.values[components.group_of(state)];
        DMatrix::from_fn(width, width, |i, j| match components.is_matrix() {
            true => values[i * width + j],
            false => f64::from(i == j) * components.variance(state, i),
        })
    }

    /// Its inverse.
    pub(crate) fn precision(&self, state: usize) -> DMatrix<f64> {
        let covariance = self.covariance(state);
        let diagonal = DMatrix::from_diagonal(&covariance.diagonal().map(f64::recip));
        let factor = self.covariances.kind.is_matrix().then(|| covariance.cholesky());
        factor.flatten().map_or(diagonal, |factor| factor.inverse())
    }

    /// The prior on one mean as imagined rows: the sum of their residuals, and their number.
    pub(crate) fn imagined_residuals(&self, state: usize, column: usize) -> (f64, f64) {
        let rows = self.components().mean_weight(state, column);
        (-rows * self.components().prior_gap(&self.means, state, column), rows)
    }

    /// Adds `first(i)` and `second(i, j)` to the moments in the `sums` of one state, and raises each
    /// column's squares to their `least`. Before that, each missing cell of uncorrelated columns is
    /// counted through its expected moments.
    pub(crate) fn add_to_moments(
        &self,
        state: usize,
        sums: &mut [f64],
        first: impl Fn(usize) -> f64,
        second: impl Fn(usize, usize) -> f64,
        least: &[f64],
    ) {
        let (components, width) = (self.components(), self.means.n_columns());
        let moments = Moments::of_mut(sums, width);
        for (i, &least) in least.iter().enumerate() {
            moments.first[i] += first(i);
            if components.is_matrix() {
                (0..=i).for_each(|j| moments.second[triangle(i, j)] += second(i, j));
            } else {
                let missing = (moments.weight[0] - moments.presence[i]).max(0.0);
                moments.second[i] += missing * components.variance(state, i) + second(i, i);
                moments.presence[i] += missing;
            }
            let squares =
                &mut moments.second[if components.is_matrix() { triangle(i, i) } else { i }];
            *squares = squares.max(least);
        }
    }
}
