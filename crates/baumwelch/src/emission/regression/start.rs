//! What a regression takes from the data before it is trained.

use nalgebra::DMatrix;

use super::parts::{Link, Regression, Regressors};
use crate::data::{Design, Observations, Resolution, Units};
use crate::emission::family::HasFamily;
use crate::error::{Error, Result};
use crate::exec::Isa;
use crate::math::add;
use crate::matrix::Matrix;

/// A regressor is collinear if those before it leave less than this share of its variance.
const LEAST_OWN_VARIANCE: f64 = 1e-12;
/// The most rows on which one regression for all the states is fitted.
const MOST_ROWS: usize = 4096;
/// The most regressors whose products with the residuals help the search to tell regimes apart.
const MOST_CLUES: usize = 4;

/// The means and the standard deviations of a block's columns, in the rows that have any observation.
fn moments(rows: &[&[f64]]) -> (Vec<f64>, Vec<f64>) {
    let of_column = |column: usize| {
        let cells = || rows.iter().map(move |row| row[column]).filter(|cell| !cell.is_nan());
        let (count, first) = (cells().count().max(1) as f64, cells().next().unwrap_or(0.0));
        let mean = first + cells().map(|cell| (cell - first) / count).sum::<f64>();
        (mean, cells().map(|cell| (cell - mean).powi(2) / count).sum::<f64>().sqrt())
    };
    (0..rows.first().map_or(0, |row| row.len())).map(of_column).unzip()
}

/// The rows of a block in which any of the first `width` cells is present.
fn observed(block: &Matrix, width: usize) -> Vec<&[f64]> {
    block.rows().filter(|row| row[..width].iter().any(|cell| !cell.is_nan())).collect()
}

/// A block's columns in standard deviations from their means, with 0 for a missing cell.
struct Standardised {
    means: Vec<f64>,
    deviations: Vec<f64>,
}

impl Standardised {
    fn score(&self, row: &[f64], column: usize) -> f64 {
        Some((row[column] - self.means[column]) / self.deviations[column])
            .filter(|it| it.is_finite())
            .unwrap_or(0.0)
    }

    /// The correlations of the columns.
    fn correlations(&self, rows: &[&[f64]]) -> DMatrix<f64> {
        let size = self.means.len();
        let (mut total, mut scores) = (vec![0.0; size * size], vec![0.0; size]);
        for row in rows {
            (0..size).for_each(|column| scores[column] = self.score(row, column));
            for (total, score) in total.chunks_exact_mut(size).zip(&scores) {
                total.iter_mut().zip(&scores).for_each(|(total, by)| *total += score * by);
            }
        }
        DMatrix::from_vec(size, size, total) / rows.len() as f64
    }
}

impl Regressors {
    /// Takes any centres and scales that it lacks from a block of these `columns` and their regressors.
    /// Fails if no row has its lags, or if those are collinear.
    pub(crate) fn adapt_to(
        &mut self,
        block: &Observations,
        design: &Design,
        columns: &[String],
    ) -> Result<()> {
        let (block, width) = (block.to_matrix(), columns.len());
        let (rows, size) = (observed(&block, width), self.size(width));
        if rows.is_empty() {
            let lags = self.lags;
            return Err(Error::invalid(
                "regression",
                format!("no observed row follows {lags} complete ones in its sequence"),
            ));
        }
        let (means, deviations) = moments(&rows);
        if self.lags > 0 && self.lag_centres.is_empty() {
            // Slopes that were given without centres are about 0.
            let is_blank = self.lag_slopes.values().iter().all(|&slope| slope == 0.0);
            self.lag_centres = if is_blank { means[..width].to_vec() } else { vec![0.0; width] };
        }
        if self.scales.is_empty() {
            let of_lags =
                deviations[..width].iter().map(|&it| if it.is_normal() { it } else { 1.0 }).cycle();
            self.scales =
                design.terms.iter().map(|term| term.scale).chain(of_lags).take(size).collect();
        }
        if self.lags == 0 {
            return Ok(());
        }
        let correlations = Standardised { means, deviations }.correlations(&rows);
        let are_apart = |count: usize| {
            let factor = correlations.view((width, width), (count, count)).cholesky();
            factor.is_some_and(|it| it.l().diagonal().min().powi(2) >= LEAST_OWN_VARIANCE)
        };
        if are_apart(size) {
            return Ok(());
        }
        let first = Vec::from_iter(1..size).partition_point(|&count| are_apart(count));
        let remedy = match first.checked_sub(design.terms.len()) {
            None => format!("leave out the covariate {:?}", design.terms[first].name),
            Some(at) if at < width => format!("leave out the column {:?}", columns[at]),
            Some(at) => format!("{:?} can have no more than {}", columns[at % width], at / width),
        };
        let reason = format!(
            "one is constant, or is collinear with the other lags and the covariates, so their \
             effects cannot be told apart; {remedy}"
        );
        Err(Error::invalid("lags", reason))
    }
}

/// Rows × columns: the residuals of one least-squares fit to the whole block, in the data's units.
fn pooled_residuals(block: &Matrix, width: usize) -> Matrix {
    /// The share of the fitted values that stays in, so that a perfect fit leaves more than rounding.
    const LEFT: f64 = 1e-6;
    let (rows, size) = (observed(block, width), block.n_columns() - width);
    let rows = Vec::from_iter(rows.iter().copied().step_by(rows.len().div_ceil(MOST_ROWS).max(1)));
    if rows.is_empty() {
        return Matrix::filled(block.n_rows(), width, f64::NAN);
    }
    let (means, deviations) = moments(&rows);
    let columns = Standardised { means, deviations };
    let correlations = columns.correlations(&rows)
        + DMatrix::identity(width + size, width + size) * LEAST_OWN_VARIANCE;
    let factor = correlations.view((width, width), (size, size)).cholesky();
    let slopes = factor.map_or(DMatrix::zeros(size, width), |it| {
        it.solve(&correlations.view((width, 0), (size, width)))
    });
    let (mut residuals, mut fitted) =
        (Matrix::filled(block.n_rows(), width, 0.0), vec![0.0; width]);
    for (row, residuals) in block.rows().zip(residuals.rows_mut()) {
        fitted.fill(0.0);
        for at in 0..size {
            let score = (1.0 - LEFT) * columns.score(row, width + at);
            (0..width).for_each(|j| fitted[j] += slopes[(at, j)] * score * columns.deviations[j]);
        }
        (0..width).for_each(|j| residuals[j] = -columns.means[j] - fitted[j]);
        add(residuals, row);
    }
    residuals
}

/// The first `width` columns of a block.
pub(super) fn leading(block: &Matrix, width: usize) -> Observations<'static> {
    let cells = Matrix::from_fn(block.n_rows(), width, |row, column| block[row][column]);
    Observations::reals(cells.into_values(), width).expect("it has the shape of the rows")
}

/// Rows × clues: the observations, their pooled residuals, and products of those with regressors. Over a
/// stretch of rows, the mean of such a product shows how its slope differs there.
pub(super) fn clues(block: &Observations, width: usize) -> Matrix {
    let (block, size) = (block.to_matrix(), block.width() - width);
    let (residuals, (means, _)) =
        (pooled_residuals(&block, width), moments(&Vec::from_iter(block.rows())));
    Matrix::from_fn(block.n_rows(), 2 * width + size.min(MOST_CLUES), |row, clue| {
        match clue.checked_sub(2 * width) {
            None if clue < width => block[row][clue],
            None => residuals[row][clue - width],
            Some(at) => residuals[row][at % width] * (block[row][width + at] - means[width + at]),
        }
    })
}

#[allow(private_bounds, reason = "only an `Emission` can be a base")]
impl<E: HasFamily> Regression<E> {
    /// The base's units. Where the regressors explain most changes from row to row, those of the
    /// residuals take their place, though the rounding stays that of the observations.
    pub(super) fn base_units(&self, isa: Isa, block: &Observations) -> Units {
        /// The factor by which the residuals must change less.
        const EXPLAINED: f64 = 2.0;
        let (block, width) = (block.to_matrix(), self.base().width());
        let own = self.base().units(isa, &leading(&block, width));
        if self.link() != Link::Identity {
            return own;
        }
        let mut left = self.base().units(isa, &leading(&pooled_residuals(&block, width), width));
        if own
            .columns
            .iter()
            .zip(&left.columns)
            .all(|(own, left)| own.change <= EXPLAINED * left.change)
        {
            return own;
        }
        for (left, own) in left.columns.iter_mut().zip(own.columns) {
            *left = Resolution { rounding_variance: own.rounding_variance, ..*left };
        }
        left
    }
}
