//! The gradient of the log-likelihood in normal components.

use nalgebra::{DMatrix, DVector};

use super::components::{Components, triangle};
use crate::math::add;
use crate::matrix::Matrix;

impl Components<'_> {
    /// The derivatives by the means and by the covariances, given moments about these means.
    pub fn gradient(self, sums: &[f64]) -> Vec<Matrix> {
        let (width, kind) = (self.width(), self.covariances.kind);
        let mut by_means = self.means.map(|_| 0.0);
        let mut by_covariances = self.covariances.values.map(|_| 0.0);
        for (group, out) in by_covariances.rows_mut().enumerate() {
            if !self.is_matrix() {
                for (component, j) in
                    self.members(group).flat_map(|it| (0..width).map(move |j| (it, j)))
                {
                    let (own, variance) =
                        (self.column(sums, component, j), self.variance(component, j));
                    by_means[component][j] = own.first / variance;
                    out[kind.place(j, width)] +=
                        0.5 * (own.second / variance - own.weight) / variance;
                }
                continue;
            }
            let covariance = DMatrix::from_row_slice(width, width, &self.covariances.values[group]);
            let Some(factor) = covariance.clone().cholesky() else { continue };
            for component in self.members(group) {
                let own = self.moments(sums, component);
                let pull = factor.solve(&DVector::from_row_slice(own.first));
                by_means[component].copy_from_slice(pull.as_slice());
                // ½ Σ⁻¹ (scatter - weight × Σ) Σ⁻¹, which is symmetric.
                let excess = DMatrix::from_fn(width, width, |i, j| {
                    own.second[triangle(i.max(j), i.min(j))] - own.weight[0] * covariance[(i, j)]
                });
                add(out, (0.5 * factor.solve(&factor.solve(&excess).transpose())).as_slice());
            }
        }
        vec![by_means, by_covariances]
    }
}
