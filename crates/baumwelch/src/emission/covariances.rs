//! The four forms of covariance.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::limits;
use crate::math::Factor;
use crate::matrix::Matrix;
use crate::params::Domain;

/// How far mirrored correlations may differ: enough for values typed or kept in single precision.
const ASYMMETRY: f64 = 1e-5;

/// The form of the covariances of a Gaussian, or of a mixture's components.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CovarianceType {
    /// One variance each, for all columns.
    Spherical,
    /// A variance for each column.
    #[default]
    Diagonal,
    /// A matrix each.
    Full,
    /// One matrix for all states of a Gaussian, or for all components of a mixture's state.
    Tied,
}

impl CovarianceType {
    /// Whether columns may be correlated.
    pub fn is_matrix(self) -> bool {
        matches!(self, Self::Full | Self::Tied)
    }

    /// The number of values in one covariance of `width` columns.
    pub fn n_values(self, width: usize) -> usize {
        match self {
            Self::Spherical => 1,
            Self::Diagonal => width,
            Self::Full | Self::Tied => width * width,
        }
    }

    /// Where a column's variance is among those values.
    pub(crate) fn place(self, column: usize, width: usize) -> usize {
        match self {
            Self::Spherical => 0,
            Self::Diagonal => column,
            Self::Full | Self::Tied => column * (width + 1),
        }
    }

    pub(crate) fn n_groups(self, components: usize, tied: usize) -> usize {
        if self == Self::Tied { tied } else { components }
    }

    pub(crate) fn domain(self) -> Domain {
        if self.is_matrix() { Domain::Covariance } else { Domain::Positive }
    }
}

/// The covariances of a Gaussian's states or a mixture's components.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "Nested", try_from = "Nested")]
pub struct Covariances {
    /// Their form.
    pub kind: CovarianceType,
    /// A row for each covariance: one variance, a variance for each column, or a symmetric
    /// positive-definite matrix, row after row.
    pub values: Matrix,
}

impl Covariances {
    /// Identity covariances for `components`, or `tied` of them if they are tied.
    pub(crate) fn identity(
        kind: CovarianceType,
        components: usize,
        tied: usize,
        width: usize,
    ) -> Result<Self> {
        // Tied or not, training keeps second moments for every component.
        limits::check_parameters(&[components, kind.n_values(width)])?;
        limits::check_table_memory(components * kind.n_values(width))?;
        let mut values = Matrix::filled(kind.n_groups(components, tied), kind.n_values(width), 0.0);
        for row in values.rows_mut() {
            (0..width).for_each(|column| row[kind.place(column, width)] = 1.0);
        }
        Ok(Self { kind, values })
    }

    /// A variance of 1 for each of these `means`.
    pub(crate) fn unit_variances(means: &Matrix) -> Self {
        Self { kind: CovarianceType::Diagonal, values: means.map(|_| 1.0) }
    }

    pub(crate) fn validate(&self, groups: usize, width: usize) -> Result<()> {
        let size = self.kind.n_values(width);
        self.values.expect_shape("the covariances", groups, size)?;
        self.kind.domain().check("covariances", self.values.values(), size)?;
        if self.kind.is_matrix() {
            for (index, matrix) in self.values.rows().enumerate() {
                let fault =
                    |fault| Error::invalid("covariances", format!("matrix {index} is not {fault}"));
                if !is_symmetric(matrix, width) {
                    return Err(fault("symmetric"));
                }
                Factor::new(matrix, width).ok_or_else(|| fault("positive definite"))?;
            }
        }
        Ok(())
    }
}

pub(crate) fn is_symmetric(matrix: &[f64], width: usize) -> bool {
    let deviation = |i: usize| matrix[i * (width + 1)].abs().sqrt();
    (0..width).all(|i| {
        (0..i).all(|j| {
            let difference = (matrix[i * width + j] - matrix[j * width + i]).abs();
            difference == 0.0 || difference <= ASYMMETRY * deviation(i) * deviation(j)
        })
    })
}

/// Covariances as a model file holds them: a list with an entry for each, matrices as matrices.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Nested {
    Spherical(Vec<f64>),
    Diagonal(Matrix),
    Full(Vec<Matrix>),
    Tied(Vec<Matrix>),
}

impl From<Covariances> for Nested {
    fn from(Covariances { kind, values }: Covariances) -> Self {
        let width = values.n_columns().isqrt();
        let matrix = |row: &[f64]| Matrix::from_fn(width, width, |i, j| row[i * width + j]);
        match kind {
            CovarianceType::Spherical => Self::Spherical(values.into_values()),
            CovarianceType::Diagonal => Self::Diagonal(values),
            CovarianceType::Full => Self::Full(values.rows().map(matrix).collect()),
            CovarianceType::Tied => Self::Tied(values.rows().map(matrix).collect()),
        }
    }
}

impl TryFrom<Nested> for Covariances {
    type Error = Error;

    fn try_from(nested: Nested) -> Result<Self> {
        let flatten = |matrices: Vec<Matrix>| {
            let width = matrices.first().map_or(0, Matrix::n_rows);
            for matrix in &matrices {
                matrix.expect_shape("a covariance matrix", width, width)?;
            }
            Matrix::from_rows(&matrices.iter().map(Matrix::values).collect::<Vec<_>>())
        };
        let (kind, values) = match nested {
            Nested::Spherical(values) => {
                (CovarianceType::Spherical, Matrix::new(values.len(), 1, values)?)
            }
            Nested::Diagonal(values) => (CovarianceType::Diagonal, values),
            Nested::Full(matrices) => (CovarianceType::Full, flatten(matrices)?),
            Nested::Tied(matrices) => (CovarianceType::Tied, flatten(matrices)?),
        };
        Ok(Self { kind, values })
    }
}
