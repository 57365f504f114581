//! What each state of a regression is expected to emit, step after step ahead.

use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;

use super::draw::{draw, running_totals};
use crate::emission::{Emission, Family, Link, Predictor, Regression, Sampler, mixed_moments};
use crate::error::{Error, Result};
use crate::math::{Rng, normalise};
use crate::matrix::Matrix;

/// The pasts that are drawn for each state where lags act through a link, and the most such steps.
const DRAWS: usize = 4096;
const MOST_DRAWN_STEPS: usize = 1000;

/// One regression in a forecast.
pub(super) struct Outlook<'a> {
    regression: &'a Regression<Emission>,
    predictor: Predictor,
    lags: Lags<'a>,
}

/// The distribution of a regression's lags, given each state that the latest row may be in.
enum Lags<'a> {
    None,
    /// Their mean about their centres, and their covariance. That is exact for an additive shift.
    Moments(Vec<(DVector<f64>, DMatrix<f64>)>),
    /// Draws × lags, from a fixed seed.
    Draws(Vec<Matrix>, Sampler<'a>, Box<Rng>),
}

impl<'a> Outlook<'a> {
    /// That of a regression for this many `steps`, of which the first has this `row` with its regressors.
    pub fn new(regression: &'a Regression<Emission>, row: &[f64], steps: usize) -> Result<Self> {
        let predictor = regression.predictor();
        let (known, states) = (&row[predictor.width + predictor.terms..], predictor.n_states());
        if known.iter().any(|lag| lag.is_nan()) {
            let reason = format!(
                "a forecast needs every value in the last rows, and one among the last {} is missing",
                regression.regressors.lags
            );
            return Err(Error::invalid("lags", reason));
        }
        let lags = if known.is_empty() {
            Lags::None
        } else if regression.link() == Link::Identity {
            let mean = DVector::from_fn(known.len(), |at, _| {
                known[at] - predictor.centres[predictor.terms + at]
            });
            Lags::Moments(vec![(mean, DMatrix::zeros(known.len(), known.len())); states])
        } else if steps > MOST_DRAWN_STEPS {
            return Err(Error::TooLarge {
                what: "steps ahead with these lags",
                size: steps,
                limit: MOST_DRAWN_STEPS,
            });
        } else {
            let draws = Matrix::from_fn(DRAWS, known.len(), |_, at| known[at]);
            Lags::Draws(vec![draws; states], regression.sampler()?, Rng::seed_from_u64(0).into())
        };
        Ok(Self { regression, predictor, lags })
    }

    /// Moves one step on, and gives the means and the variances in each state. `origins(to, from)` is in
    /// proportion to the probability of that move, and `row` is the step's with its regressors.
    pub fn advance(
        &mut self,
        origins: impl Fn(usize, usize) -> f64,
        row: &[f64],
    ) -> (Matrix, Matrix) {
        let (regression, predictor, lags) = (self.regression, &self.predictor, &mut self.lags);
        let terms = &row[predictor.width..][..predictor.terms];
        let origins = || {
            let mut origins = Matrix::from_fn(predictor.n_states(), predictor.n_states(), &origins);
            origins.rows_mut().for_each(normalise);
            origins
        };
        // A shift of the terms alone is that with every lag at its centre.
        let without_lags = || regression.shifted_moments(|entry| predictor.shift(entry, terms));
        match lags {
            Lags::None => without_lags(),
            Lags::Moments(moments) => {
                advance_moments(regression, predictor, moments, &origins(), without_lags().0)
            }
            Lags::Draws(draws, sampler, rng) => {
                advance_draws(regression, predictor, (draws, sampler, rng), origins(), terms)
            }
        }
    }
}

fn advance_moments(
    regression: &Regression<Emission>,
    predictor: &Predictor,
    moments: &mut Vec<(DVector<f64>, DMatrix<f64>)>,
    origins: &Matrix,
    mut means: Matrix,
) -> (Matrix, Matrix) {
    let (width, size) = (predictor.width, moments[0].0.len());
    let (mut variances, centres) = (means.clone(), &predictor.centres[predictor.terms..]);
    let of_state = |(state, origins): (usize, &[f64])| {
        let parts = || origins.iter().zip(&*moments).filter(|(share, _)| **share > 0.0);
        let mean =
            parts().fold(DVector::zeros(size), |sum, (&share, (mean, _))| sum + mean * share);
        let covariance =
            parts().fold(DMatrix::zeros(size, size), |sum, (&share, (own, covariance))| {
                sum + (covariance + (own - &mean) * (own - &mean).transpose()) * share
            });
        let slopes = DMatrix::from_fn(width, size, |j, at| {
            predictor.slopes[state * width + j][predictor.terms + at]
        });
        let (shift, cross) = (&slopes * &mean, &slopes * &covariance);
        let own = &cross * slopes.transpose() + regression.noise(state);
        for column in 0..width {
            means[state][column] += shift[column];
            // Infinite variances of opposite sign leave NaN.
            variances[state][column] =
                if own[(column, column)].is_nan() { f64::INFINITY } else { own[(column, column)] };
        }
        // The new row becomes the first lag, and the others move back.
        let mean = DVector::from_fn(size, |at, _| {
            if at < width { means[state][at] - centres[at] } else { mean[at - width] }
        });
        let covariance = DMatrix::from_fn(size, size, |i, j| {
            match (i.checked_sub(width), j.checked_sub(width)) {
                (None, None) => own[(i, j)],
                (None, Some(j)) => cross[(i, j)],
                (Some(i), None) => cross[(j, i)],
                (Some(i), Some(j)) => covariance[(i, j)],
            }
        });
        (mean, covariance)
    };
    *moments = origins.rows().enumerate().map(of_state).collect();
    (means, variances)
}

fn advance_draws(
    regression: &Regression<Emission>,
    predictor: &Predictor,
    (draws, sampler, rng): (&mut Vec<Matrix>, &Sampler, &mut Rng),
    mut origins: Matrix,
    terms: &[f64],
) -> (Matrix, Matrix) {
    let (states, width, size) = (predictor.n_states(), predictor.width, draws[0].n_columns());
    origins.rows_mut().for_each(running_totals);
    // For each state: a row to draw, and then its regressors.
    let mut rows = Matrix::filled(states, width + predictor.size(), 0.0);
    let mut of_draw = |index: usize| {
        for (state, (row, totals)) in rows.rows_mut().zip(origins.rows()).enumerate() {
            let origin = if totals[states - 1] > 0.0 { draw(totals, rng) } else { state };
            row[width..][..terms.len()].copy_from_slice(terms);
            row[width + terms.len()..].copy_from_slice(&draws[origin][index]);
        }
        for (state, row) in rows.rows_mut().enumerate() {
            sampler(state, rng, row);
            let (new, earlier) = draws[state][index].split_at_mut(width);
            new.copy_from_slice(&row[..width]);
            earlier.copy_from_slice(&row[width + terms.len()..][..size - width]);
        }
        regression.shifted_moments(|entry| predictor.shift(entry, &rows[entry / width][width..]))
    };
    let moments = Vec::from_iter((0..DRAWS).map(&mut of_draw));
    let mixed = |state: usize, column: usize| {
        let parts = moments
            .iter()
            .map(|(means, variances)| (1.0, means[state][column], variances[state][column]));
        mixed_moments(regression.support(), parts)
    };
    (
        Matrix::from_fn(states, width, |i, j| mixed(i, j).0),
        Matrix::from_fn(states, width, |i, j| mixed(i, j).1),
    )
}
