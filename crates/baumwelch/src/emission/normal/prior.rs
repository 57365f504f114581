//! The conjugate prior of normal components.

use serde::{Deserialize, Serialize};

use crate::emission::covariances::{Covariances, is_symmetric};
use crate::error::{Error, Result};
use crate::matrix::Matrix;
use crate::params::{Domain, Hyperparameter, is_default};

/// A normal-inverse-Wishart prior, as imagined observations. The default, all 0, is flat.
///
/// With n expected rows whose mean is x̄, and whose scatter about the new mean μ is S:
///
/// - μ = (n x̄ + `mean_weight` × `mean`) / (n + `mean_weight`)
/// - Σ = (S + `mean_weight` × (μ - `mean`)(μ - `mean`)ᵀ + `scatter`) / (n + `count`)
///
/// Tied components pool their S, n and `mean_weight` terms. A spherical variance is the average
/// of that diagonal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NormalPrior {
    /// The point that the means are drawn towards. Shaped like them.
    #[serde(skip_serializing_if = "is_default")]
    pub mean: Hyperparameter,
    /// How many observations `mean` is worth. Shaped like the means, but with a single column
    /// where the covariances are matrices.
    #[serde(skip_serializing_if = "is_default")]
    pub mean_weight: Hyperparameter,
    /// An imagined sum of squared deviations. Shaped like [`Covariances::values`]; for matrices,
    /// a single number stands for that multiple of the identity.
    #[serde(skip_serializing_if = "is_default")]
    pub scatter: Hyperparameter,
    /// The imagined number of observations in `scatter`, which may be negative. Shaped like it,
    /// but with a single column where the covariances are matrices.
    #[serde(skip_serializing_if = "is_default")]
    pub count: Hyperparameter,
}

impl NormalPrior {
    pub(crate) fn validate(&self, means: &Matrix, covariances: &Covariances) -> Result<()> {
        let (components, width) = (means.n_rows(), means.n_columns());
        let (groups, size) = (covariances.values.n_rows(), covariances.values.n_columns());
        let is_matrix = covariances.kind.is_matrix();
        let one_or = |columns| if is_matrix { 1 } else { columns };
        self.mean.validate("prior mean", (components, width), f64::MIN)?;
        self.mean_weight.validate("prior mean weight", (components, one_or(width)), 0.0)?;
        self.count.validate("prior count", (groups, one_or(size)), f64::MIN)?;
        let (Hyperparameter::Each(matrices), true) = (&self.scatter, is_matrix) else {
            return self.scatter.validate("prior scatter", (groups, size), 0.0);
        };
        matrices.expect_shape("the prior scatter", groups, size)?;
        Domain::Real.check("prior scatter", matrices.values(), size)?;
        let is_valid = |matrix: &[f64]| {
            is_symmetric(matrix, width)
                && matrix.iter().step_by(width + 1).all(|&variance| variance >= 0.0)
        };
        matrices.rows().position(|matrix| !is_valid(matrix)).map_or(Ok(()), |index| {
            let reason = format!("matrix {index} is not symmetric with a diagonal of 0 or more");
            Err(Error::invalid("prior scatter", reason))
        })
    }
}
