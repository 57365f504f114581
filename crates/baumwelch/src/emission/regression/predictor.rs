//! The slopes of a regression as one table.

use super::parts::Regressors;
use crate::matrix::Matrix;

/// The linear function that shifts each mean. An *entry* is one column in one state.
pub(crate) struct Predictor {
    /// The number of columns, and of regressors that are terms of covariates.
    pub width: usize,
    pub terms: usize,
    /// Entries × regressors.
    pub slopes: Matrix,
    /// For each regressor. Terms come with their centres taken off.
    pub centres: Vec<f64>,
    pub scales: Vec<f64>,
}

impl Regressors {
    /// The number of terms of the covariates, in an emission of `width` columns.
    pub(crate) fn n_terms(&self, width: usize) -> usize {
        self.covariate_slopes.n_columns() / width
    }

    /// The number of regressors.
    pub(crate) fn size(&self, width: usize) -> usize {
        self.n_terms(width) + self.lags * width
    }
}

impl Predictor {
    pub fn new(regressors: &Regressors, states: usize, width: usize) -> Self {
        let (terms, size) = (regressors.n_terms(width), regressors.size(width));
        let slope = |entry: usize, at: usize| match at.checked_sub(terms) {
            None => regressors.covariate_slopes.values()[entry * terms + at],
            Some(lag) => regressors.lag_slopes.values()[entry * (size - terms) + lag],
        };
        let centre =
            |at: usize| regressors.lag_centres.get(at.checked_sub(terms)? % width).copied();
        Self {
            width,
            terms,
            slopes: Matrix::from_fn(states * width, size, slope),
            centres: (0..size).map(|at| centre(at).unwrap_or(0.0)).collect(),
            scales: (0..size).map(|at| regressors.scales.get(at).copied().unwrap_or(1.0)).collect(),
        }
    }

    /// Writes the slopes back.
    pub(super) fn store(&self, regressors: &mut Regressors) {
        let mut of_terms = regressors.covariate_slopes.values_mut().iter_mut();
        let mut of_lags = regressors.lag_slopes.values_mut().iter_mut();
        for (terms, lags) in self.slopes.rows().map(|slopes| slopes.split_at(self.terms)) {
            let places = terms.iter().zip(&mut of_terms).chain(lags.iter().zip(&mut of_lags));
            places.for_each(|(slope, place)| *place = *slope);
        }
    }

    /// The number of regressors.
    pub fn size(&self) -> usize {
        self.centres.len()
    }

    pub fn n_states(&self) -> usize {
        self.slopes.n_rows() / self.width
    }

    /// The shift of an entry's mean at these `regressors`.
    pub fn shift(&self, entry: usize, regressors: &[f64]) -> f64 {
        let terms = self.slopes[entry].iter().zip(regressors).zip(&self.centres);
        terms.map(|((slope, value), centre)| slope * (value - centre)).sum()
    }
}
