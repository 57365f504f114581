//! A Dirichlet distribution on each row of a table, given by its concentrations. A concentration
//! of 0 rules its outcome out.

use crate::error::{Error, Result};
use crate::math::{digamma, normalise, shape_divergence, total};
use crate::matrix::Matrix;
use crate::params::Domain;

/// Concentrations that are worth one observation in each row. They are below 1, so they favour
/// rows in which few outcomes occur.
pub(crate) fn weak((rows, outcomes): (usize, usize)) -> Matrix {
    Matrix::filled(rows, outcomes, 1.0 / outcomes as f64)
}

/// Fails unless each row allows some outcome.
pub(crate) fn validate(name: &'static str, table: &Matrix) -> Result<()> {
    Domain::NonNegative.check(name, table.values(), table.n_columns())?;
    match table.rows().position(|row| !total(row).is_normal()) {
        Some(row) => Err(Error::invalid(name, format!("row {row} needs a finite sum above 0"))),
        None => Ok(()),
    }
}

/// Fails if `posterior` allows an outcome that `prior` rules out.
pub(crate) fn check_within(name: &'static str, posterior: &Matrix, prior: &Matrix) -> Result<()> {
    let mut pairs = posterior.values().iter().zip(prior.values());
    let Some(at) = pairs.position(|(&own, &prior)| own > 0.0 && prior == 0.0) else {
        return Ok(());
    };
    let (row, column) = (at / prior.n_columns(), at % prior.n_columns());
    Err(Error::invalid(name, format!("row {row}, column {column} must be 0, as in the prior")))
}

pub(crate) fn means(table: &Matrix) -> Matrix {
    let mut means = table.clone();
    means.rows_mut().for_each(normalise);
    means
}

/// The expected logarithm of each probability.
pub(crate) fn expected_logs(table: &Matrix) -> Matrix {
    let totals: Vec<f64> = table.rows().map(|row| digamma(total(row))).collect();
    Matrix::from_fn(table.n_rows(), table.n_columns(), |i, j| digamma(table[i][j]) - totals[i])
}

/// The posterior after `counts`, which are laid out like the table.
pub(crate) fn updated(prior: &Matrix, counts: &[f64]) -> Matrix {
    let mut counts = counts.iter();
    prior.map(|prior| counts.next().filter(|_| prior > 0.0).map_or(0.0, |count| prior + count))
}

/// The Kullback-Leibler divergence of one row from its prior.
pub(crate) fn row_divergence(posterior: &[f64], prior: &[f64]) -> f64 {
    if posterior.iter().zip(prior).any(|(&own, &prior)| own == 0.0 && prior > 0.0) {
        return f64::INFINITY;
    }
    let changed = posterior.iter().zip(prior).filter(|(own, prior)| own != prior);
    changed.map(|(&own, &prior)| shape_divergence(own, prior)).sum::<f64>()
        - shape_divergence(total(posterior), total(prior))
}

/// That of all the rows.
pub(crate) fn divergence(posterior: &Matrix, prior: &Matrix) -> f64 {
    posterior.rows().zip(prior.rows()).map(|(own, prior)| row_divergence(own, prior)).sum()
}
