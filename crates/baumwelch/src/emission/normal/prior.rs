//! The conjugate prior of normal components.

use serde::{Deserialize, Serialize};

use super::covariances::is_symmetric;
use super::{Components, CovarianceType, Covariances};
use crate::emission::Hyperparameter;
use crate::emission::hyperparameter::{Least, is_default};
use crate::model::{Constraint, Update, check_values};
use crate::{Error, Matrix, Params, Result};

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
    pub(super) fn validate(&self, means: &Matrix, covariances: &Covariances) -> Result<()> {
        let (components, width) = (means.n_rows(), means.n_columns());
        let (groups, size) = (covariances.values.n_rows(), covariances.values.n_columns());
        let is_matrix = covariances.kind.is_matrix();
        let one_or = |columns| if is_matrix { 1 } else { columns };
        self.mean.validate("prior mean", (components, width), Least::ANY)?;
        self.mean_weight.validate("prior mean weight", (components, one_or(width)), Least::ZERO)?;
        self.count.validate("prior count", (groups, one_or(size)), Least::ANY)?;
        let (Hyperparameter::Each(matrices), true) = (&self.scatter, is_matrix) else {
            return self.scatter.validate("prior scatter", (groups, size), Least::ZERO);
        };
        matrices.expect_shape("the prior scatter", groups, size)?;
        check_values("prior scatter", matrices.values(), size, Constraint::Finite)?;
        let is_valid = |matrix: &[f64]| {
            is_symmetric(matrix, width)
                && matrix.iter().step_by(width + 1).all(|&variance| variance >= 0.0)
        };
        match matrices.rows().position(|matrix| !is_valid(matrix)) {
            Some(index) => Err(Error::invalid(
                "prior scatter",
                format!("matrix {index} is not symmetric with a diagonal of 0 or more"),
            )),
            None => Ok(()),
        }
    }
}

/// What pulls on one group's covariance, laid out like it: the best covariance is the quotient.
pub(super) struct Scatter {
    pub squares: Vec<f64>,
    /// One for each variance, or one for a whole matrix.
    pub counts: Vec<f64>,
}

impl Components<'_> {
    pub(super) fn mean_weight(self, component: usize, column: usize) -> f64 {
        let is_matrix = self.covariances.kind.is_matrix();
        self.prior.mean_weight.at(if is_matrix {
            component
        } else {
            component * self.width() + column
        })
    }

    /// How far a column of a component with these `means` lies from the prior's mean.
    pub(super) fn prior_gap(self, means: &Matrix, component: usize, column: usize) -> f64 {
        means[component][column] - self.prior.mean.at(component * self.width() + column)
    }

    /// The prior's `scatter` and `count` for a group.
    pub(super) fn imagined_scatter(self, group: usize) -> Scatter {
        let (kind, width, prior) = (self.covariances.kind, self.width(), self.prior);
        let size = kind.n_values(width);
        let n_counts = if kind.is_matrix() { 1 } else { size };
        // A spherical variance answers for every column.
        let copies = if kind == CovarianceType::Spherical { width as f64 } else { 1.0 };
        let square = |index: usize| match prior.scatter {
            Hyperparameter::Same(_) if kind.is_matrix() && !index.is_multiple_of(width + 1) => 0.0,
            _ => copies * prior.scatter.at(group * size + index),
        };
        let count = |index: usize| copies * prior.count.at(group * n_counts + index);
        Scatter {
            squares: (0..size).map(square).collect(),
            counts: (0..n_counts).map(count).collect(),
        }
    }

    pub fn log_prior(self, update: Update) -> f64 {
        if !update.which.intersects(Params::MEANS | Params::COVARIANCES) {
            return 0.0;
        }
        if is_default(self.prior) {
            return -self.penalty(update);
        }
        let factors = self.covariances.kind.is_matrix().then(|| self.factors());
        let of_covariance = |group: usize| {
            let Scatter { squares, counts } = self.imagined_scatter(group);
            if let Some(factors) = &factors {
                return factors[group].misfit(counts[0], &squares);
            }
            let entries = self.covariances.values[group].iter().zip(squares).zip(counts);
            entries
                .map(|((variance, square), count)| count * variance.ln() + square / variance)
                .sum()
        };
        let of_mean = |component: usize| {
            let scores = (0..self.width()).map(|j| {
                let weighted = self.mean_weight(component, j).sqrt()
                    * self.prior_gap(self.means, component, j);
                weighted / self.variance(component, j).sqrt()
            });
            match &factors {
                Some(factors) => {
                    factors[self.group_of(component)].squared_distance(scores.collect())
                }
                None => scores.map(|score| score * score).sum(),
            }
        };
        -0.5 * (0..self.n_groups())
            .map(of_covariance)
            .chain((0..self.len()).map(of_mean))
            .sum::<f64>()
            - self.penalty(update)
    }
}
