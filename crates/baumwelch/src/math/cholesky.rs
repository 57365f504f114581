//! The Cholesky factor of a covariance matrix, and the solve behind Newton's steps.

use nalgebra::{DMatrix, DVector};

use crate::matrix::Matrix;

/// A covariance Σ = D L Lᵀ D, with the standard deviations in D, so that L has no units.
pub(crate) struct Factor {
    pub deviations: DVector<f64>,
    pub lower: DMatrix<f64>,
}

impl Factor {
    /// Factorises a matrix given row after row, of which it reads the lower triangle.
    /// `None` unless it is positive definite.
    pub fn new(matrix: &[f64], width: usize) -> Option<Self> {
        let deviations = DVector::from_fn(width, |i, _| matrix[i * (width + 1)].sqrt());
        let lower = standardised(matrix, &deviations).cholesky()?.unpack();
        lower.iter().all(|entry| entry.is_finite()).then_some(Self { deviations, lower })
    }

    /// ½ ln det Σ
    pub fn half_ln_determinant(&self) -> f64 {
        let deviations = self.deviations.iter().enumerate();
        deviations.map(|(i, deviation)| (deviation * self.lower[(i, i)]).ln()).sum()
    }

    /// L⁻¹
    pub fn inverse_lower(&self) -> DMatrix<f64> {
        let mut inverse = DMatrix::identity(self.lower.nrows(), self.lower.nrows());
        self.lower.solve_lower_triangular_unchecked_mut(&mut inverse);
        inverse
    }

    /// (D L)⁻¹ M (D L)⁻ᵀ: a symmetric matrix M in the coordinates in which Σ is the identity.
    pub fn whiten(&self, matrix: &[f64]) -> DMatrix<f64> {
        let mut white = standardised(matrix, &self.deviations);
        self.lower.solve_lower_triangular_unchecked_mut(&mut white);
        white.transpose_mut();
        self.lower.solve_lower_triangular_unchecked_mut(&mut white);
        white
    }

    /// `count` ln det Σ + tr(Σ⁻¹ `scatter`): but for a constant, -2 × the log density of that many
    /// rows with that scatter about the mean.
    pub fn misfit(&self, count: f64, scatter: &[f64]) -> f64 {
        2.0 * count * self.half_ln_determinant() + self.whiten(scatter).trace()
    }

    /// The squared Mahalanobis length of a vector given in standard deviations.
    pub fn squared_distance(&self, scores: Vec<f64>) -> f64 {
        let mut scores = DVector::from_vec(scores);
        self.lower.solve_lower_triangular_unchecked_mut(&mut scores);
        scores.norm_squared()
    }

    /// Multiplies by L, which gives independent standard normal values the correlations of Σ.
    pub fn correlate(&self, values: &mut [f64]) {
        for i in (0..values.len()).rev() {
            values[i] = (0..=i).map(|j| self.lower[(i, j)] * values[j]).sum();
        }
    }
}

/// The solution of `matrix` × x = `right`, if it is finite. It is 0 for the unknowns that are not free,
/// and for those with nothing on the diagonal.
///
/// It works in units that make the diagonal 1, and adds `padding` to that, so that a singular matrix
/// can be factorised.
pub(crate) fn solve_scaled(
    matrix: &DMatrix<f64>,
    right: &DMatrix<f64>,
    padding: f64,
    is_free: impl Fn(usize) -> bool,
) -> Option<DMatrix<f64>> {
    let unit = |at: usize| match matrix[(at, at)] {
        entry if is_free(at) && entry.is_normal() => entry.sqrt().recip(),
        _ => 0.0,
    };
    let units = Vec::from_iter((0..matrix.nrows()).map(unit));
    let entry = |i, j| if i == j { 1.0 + padding } else { matrix[(i, j)] * units[i] * units[j] };
    let scaled = |table: &DMatrix<f64>| table.map_with_location(|row, _, it| it * units[row]);
    let factor = DMatrix::from_fn(units.len(), units.len(), entry).cholesky()?;
    Some(scaled(&factor.solve(&scaled(right)))).filter(|it| it.iter().all(|it| it.is_finite()))
}

/// D⁻¹ M D⁻¹, for a matrix M given row after row.
fn standardised(matrix: &[f64], deviations: &DVector<f64>) -> DMatrix<f64> {
    let width = deviations.len();
    DMatrix::from_fn(width, width, |i, j| matrix[i * width + j] / deviations[i] / deviations[j])
}

/// The matrix with this diagonal, row after row.
pub(crate) fn diagonal_matrix(width: usize, entry: impl Fn(usize) -> f64) -> Vec<f64> {
    Matrix::from_fn(width, width, |i, j| if i == j { entry(i) } else { 0.0 }).into_values()
}

/// `left + factor × right`
pub(crate) fn combine(left: &[f64], factor: f64, right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(left, right)| left + factor * right).collect()
}

/// What must be added to `matrix` to raise to 1 its eigenvalues relative to `floor`, and how many
/// of them are below 1.
pub(crate) fn shortfall(matrix: &[f64], floor: &[f64], width: usize) -> Option<(Vec<f64>, usize)> {
    let floor = Factor::new(floor, width)?;
    let white = floor.whiten(matrix);
    if !white.iter().all(|entry| entry.is_finite()) {
        return None;
    }
    let eigen = white.try_symmetric_eigen(f64::EPSILON, 100 * width)?;
    let (mut lift, mut directions) = (vec![0.0; width * width], 0);
    for (value, vector) in eigen.eigenvalues.iter().zip(eigen.eigenvectors.column_iter()) {
        if *value < 1.0 {
            let mut vector = vector * (1.0 - value).sqrt();
            floor.correlate(vector.as_mut_slice());
            vector.component_mul_assign(&floor.deviations);
            for (index, lift) in lift.iter_mut().enumerate() {
                *lift += vector[index / width] * vector[index % width];
            }
            directions += 1;
        }
    }
    Some((lift, directions))
}
