//! The smoothing of covariances: a penalty on those that are narrower than their column's scale.
//!
//! `narrowness` gives its form. With matrices it holds in every direction.

use super::components::{COVARIANCES, Components};
use crate::data::{Observations, Resolution, Units};
use crate::emission::covariances::CovarianceType;
use crate::emission::evaluator::Weighted;
use crate::emission::narrowness::{IMAGINED_ROWS, is_starved, luck, penalty, squared_scale};
use crate::exec::{Isa, dispatch};
use crate::math::*;
use crate::matrix::Matrix;
use crate::params::{Update, is_default};

/// The share of a variance that is too small to matter, yet keeps a matrix positive definite.
const PADDING: f64 = 1e-10;

/// The covariance under which the penalty begins, laid out like a component's.
#[derive(Clone, Copy)]
pub(crate) struct Scales<'a> {
    pub values: &'a [f64],
    pub width: usize,
}

impl Components<'_> {
    /// The units in which to smooth a fit to these rows.
    pub fn units(self, isa: Isa, rows: &Observations) -> Units {
        let columns = Resolution::of_columns(rows);
        let squares: Vec<f64> = columns.iter().map(squared_scale).collect();
        Units { scales: self.scales_within(isa, rows, &columns, squares), columns }
    }

    /// A covariance with these `squares` as variances, cut back where the rows spread less.
    pub fn scales_within(
        self,
        isa: Isa,
        rows: &Observations,
        columns: &[Resolution],
        squares: Vec<f64>,
    ) -> Vec<f64> {
        let width = self.width();
        match self.covariances.kind {
            CovarianceType::Spherical => vec![squares.iter().map(|it| it / width as f64).sum()],
            CovarianceType::Diagonal => squares,
            // In a direction in which all the data are narrow, as between duplicated columns, a
            // penalty would only favour large states. So the scales never exceed the data's spread.
            CovarianceType::Full | CovarianceType::Tied => {
                let scales = diagonal_matrix(width, |j| squares[j]);
                let total = total_covariance(isa, rows, columns);
                let padding = |j: usize| (PADDING * total[j * (width + 1)]).max(f64::MIN_POSITIVE);
                let excess = excess_over(&scales, &total, &diagonal_matrix(width, padding));
                excess.map_or(vec![0.0; width * width], |excess| combine(&scales, -1.0, &excess))
            }
        }
    }

    /// The units, if the covariances are smoothed. A prior scatter replaces that.
    fn smoothed(self, update: Update<'_>) -> Option<&Units> {
        let fits = |units: &&Units| units.scales.len() == self.covariances.values.n_columns();
        update.smoothing.filter(|_| is_default(&self.prior.scatter)).filter(fits)
    }

    /// The columns of those units, or none.
    fn smoothed_columns(self, update: Update<'_>) -> &[Resolution] {
        self.smoothed(update).map_or(&[], |units| &units.columns)
    }

    pub(crate) fn penalised_scales(self, update: Update<'_>) -> Option<Scales<'_>> {
        self.smoothed(update).map(|units| Scales { values: &units.scales, width: self.width() })
    }

    /// The columns that one variance serves.
    pub(crate) fn columns_per_variance(self) -> f64 {
        if self.is_spherical() { self.width() as f64 } else { 1.0 }
    }

    /// What smoothing takes off the objective.
    pub(crate) fn penalty(self, update: Update) -> f64 {
        let Some(scales) = self.penalised_scales(update) else { return 0.0 };
        let free =
            update.free[COVARIANCES].iter().map(|groups| &self.covariances.values[groups[0]]);
        self.columns_per_variance() * free.map(|it| scales.penalty(it)).sum::<f64>()
    }

    /// The log-likelihood that components with only a handful of `rows` may owe to luck.
    pub fn luck(self, rows: &[f64], update: Update) -> f64 {
        let starved = rows.iter().enumerate().filter(|(_, rows)| is_starved(**rows, self.width()));
        let all = rows.iter().sum();
        let luck = starved.map(|(component, rows)| {
            let covariance = &self.covariances.values[self.group_of(component)];
            let ratios =
                self.penalised_scales(update).map(|scales| scales.excess_ratios(covariance));
            luck(rows * self.columns_per_variance(), all, ratios.into_iter().flatten())
        });
        luck.sum()
    }

    /// Under smoothing, a constant column leaves room for the least change that another shows.
    pub fn borrowed_variance(self, update: Update) -> f64 {
        let changes = self.smoothed_columns(update).iter().map(|column| column.change);
        changes.filter(|&change| change > 0.0).reduce(f64::min).map_or(0.0, |least| least * least)
    }

    /// [`least_variances`](Self::least_variances), with that of any column that looks constant.
    pub fn starting_floors(self, update: Update) -> Vec<f64> {
        let mut least = self.least_variances(update);
        for (least, column) in least.iter_mut().zip(self.smoothed_columns(update)) {
            if column.change == 0.0 && !self.is_spherical() {
                *least = least.max(self.borrowed_variance(update));
            }
        }
        least
    }

    /// The floor that the user and smoothing put under the variance of each column.
    pub fn least_variances(self, update: Update) -> Vec<f64> {
        let (columns, width) = (self.smoothed_columns(update), self.width());
        let own = |column: usize| columns.get(column).map_or(0.0, |it| it.rounding_variance);
        let average = (0..width).map(own).sum::<f64>() / width as f64;
        let rounding =
            (0..width).map(|column| if self.is_spherical() { average } else { own(column) });
        rounding.map(|variance| variance.max(self.min_variance.unwrap_or(0.0))).collect()
    }
}

/// The covariance matrix of all the rows, with a missing cell at its column's mean.
fn total_covariance(isa: Isa, rows: &Observations, columns: &[Resolution]) -> Vec<f64> {
    let (width, shares) =
        (columns.len(), Matrix::filled(rows.n_rows(), 1, 1.0 / rows.n_rows() as f64));
    let mut deviations = rows.to_matrix();
    for row in deviations.rows_mut() {
        for (cell, column) in row.iter_mut().zip(columns) {
            *cell = if cell.is_nan() { 0.0 } else { *cell - column.mean };
        }
    }
    let rows =
        &Observations::reals(deviations.values(), width).expect("it has the shape of the rows");
    Weighted { isa, rows, shares: &shares }.sums(width * width, |batch, weights, sums, scratch| {
        let weighted = reserve(scratch, batch.values.len());
        dispatch!(isa, simd => {
            for (index, (out, value)) in weighted.iter_mut().zip(batch.values).enumerate() {
                out.store(value.load(simd) * weights[index / width].load(simd));
            }
            add_outer_products(simd, (weighted, width), (batch.values, width), sums);
        });
    })
}

/// The part of `matrix` that lies above `other`, direction by direction. `padding` is negligible,
/// and makes their sum positive definite.
fn excess_over(matrix: &[f64], other: &[f64], padding: &[f64]) -> Option<Vec<f64>> {
    // Measured against their sum, the eigenvalues lie from 0 to 2 whatever the two matrices are.
    let other = combine(other, 1e-3, padding);
    let (twice, sum) = (combine(&other, 1.0, &other), combine(&other, 1.0, matrix));
    Some(shortfall(&twice, &sum, matrix.len().isqrt())?.0)
}

impl Scales<'_> {
    fn is_below(self, matrix: &[f64]) -> bool {
        Factor::new(&combine(matrix, -1.0, self.values), self.width).is_some()
    }

    /// The squared scale over the variance, in each direction in which that is above 1.
    fn excess_ratios(self, covariance: &[f64]) -> Vec<f64> {
        if covariance.len() <= self.width {
            let ratios =
                self.values.iter().zip(covariance).map(|(scale, variance)| scale / variance);
            return ratios.filter(|&ratio| ratio > 1.0).collect();
        }
        let factor = Factor::new(covariance, self.width).filter(|_| !self.is_below(covariance));
        let white = factor.map(|factor| factor.whiten(self.values));
        let finite = white.filter(|white| white.iter().all(|entry| entry.is_finite()));
        let ratios = finite.map(|white| white.symmetric_eigenvalues());
        ratios.iter().flatten().copied().filter(|&ratio| ratio > 1.0).collect()
    }

    /// The penalty on one covariance.
    pub fn penalty(self, covariance: &[f64]) -> f64 {
        self.excess_ratios(covariance).into_iter().map(penalty).sum()
    }

    /// The best matrix under the penalty, if that is not `best`, the best one for `count` rows
    /// without it.
    pub fn widened(self, best: &[f64], count: f64, floor: &[f64]) -> Option<Vec<f64>> {
        let excess = (!self.is_below(best)).then(|| excess_over(self.values, best, floor))??;
        let mut variances = excess.iter().zip(floor).step_by(self.width + 1);
        let matters = variances.any(|(excess, floor)| excess > floor);
        matters.then(|| combine(best, IMAGINED_ROWS / (count + IMAGINED_ROWS), &excess))
    }
}
