//! The slopes by which covariates move a chain's probabilities.

use serde::{Deserialize, Serialize};

use crate::data::{Covariate, Design};
use crate::error::{Error, Result};
use crate::limits;
use crate::matrix::Matrix;
use crate::params::Domain;

/// How covariates change the first state, or the moves, by multinomial logit.
///
/// The chain's own probabilities hold where each covariate is at its centre or first level. Each
/// slope adds to the log-odds of one outcome against the reference. For a move that is staying, and
/// for the start it is state 0; where that is impossible, it is the first outcome that is possible.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Effects {
    /// The names of some of the model's covariates.
    pub covariates: Vec<String>,
    /// A column for each of their [terms](Design). For the start there is a row for each state, and
    /// for the transitions row `from × states + to` is that move's. The rows of references and of
    /// impossible outcomes are 0.
    pub slopes: Matrix,
}

/// The outcome against which those of distribution number `row` are measured.
pub(super) fn reference(row: usize, probabilities: &[f64]) -> usize {
    let first_possible = || probabilities.iter().position(|&it| it > 0.0).unwrap_or(0);
    if probabilities[row] > 0.0 { row } else { first_possible() }
}

/// Whether each entry of these distributions, end to end, has slopes of its own.
pub(super) fn have_slopes(probabilities: &[f64], states: usize) -> impl Iterator<Item = bool> {
    probabilities.chunks(states).enumerate().flat_map(|(row, probabilities)| {
        let reference = reference(row, probabilities);
        probabilities.iter().enumerate().map(move |(to, &it)| it > 0.0 && to != reference)
    })
}

impl Effects {
    /// Slopes of 0 for this many `outcomes`, or `None` if no covariate is named.
    pub(crate) fn blank(
        all: &[Covariate],
        names: &[String],
        outcomes: usize,
    ) -> Result<Option<Self>> {
        Covariate::validate_all(all)?;
        let terms = Design::new(all, names)?.terms.len();
        limits::check_parameters(&[outcomes, terms])?;
        let slopes = Matrix::filled(outcomes, terms, 0.0);
        Ok((terms > 0).then(|| Self { covariates: names.to_vec(), slopes }))
    }

    /// Fails unless these can be the slopes, called `name`, of these distributions over `states`.
    pub(super) fn validate(
        &self,
        name: &'static str,
        all: &[Covariate],
        probabilities: &[f64],
        states: usize,
    ) -> Result<()> {
        let terms = Design::new(all, &self.covariates)?.terms.len();
        if terms == 0 {
            return Err(Error::invalid(name, "they name no covariate"));
        }
        self.slopes.expect_shape(name, probabilities.len(), terms)?;
        Domain::Real.check(name, self.slopes.values(), terms)?;
        let mut rows = self.slopes.rows().zip(have_slopes(probabilities, states));
        match rows
            .position(|(slopes, has_slopes)| !has_slopes && slopes.iter().any(|&it| it != 0.0))
        {
            Some(row) => Err(Error::invalid(
                name,
                format!("row {row} is a reference or impossible, so it must be 0"),
            )),
            None => Ok(()),
        }
    }

    /// The slopes of these distributions over `states`, after a first column of intercepts.
    pub(crate) fn coefficients(
        &self,
        all: &[Covariate],
        probabilities: &[f64],
        states: usize,
    ) -> Result<Matrix> {
        let design = Design::new(all, &self.covariates)?;
        let intercept = |row: usize| {
            let own = &probabilities[row / states * states..][..states];
            let log_odds = probabilities[row].ln() - own[reference(row / states, own)].ln();
            design.intercept(log_odds, &self.slopes[row])
        };
        let entry = |row, column: usize| {
            column.checked_sub(1).map_or_else(|| intercept(row), |term| self.slopes[row][term])
        };
        Ok(Matrix::from_fn(probabilities.len(), 1 + design.terms.len(), entry))
    }

    /// Sets each slope that these distributions over `states` have to `slope(term)`.
    pub(crate) fn fill(
        &mut self,
        probabilities: &[f64],
        states: usize,
        mut slope: impl FnMut(usize) -> f64,
    ) {
        for (row, _) in
            self.slopes.rows_mut().zip(have_slopes(probabilities, states)).filter(|it| it.1)
        {
            row.iter_mut().enumerate().for_each(|(term, out)| *out = slope(term));
        }
    }

    /// Gives row `r` the slopes of row `source(r)`, measured against the references of these
    /// distributions, which have been rearranged already.
    pub(super) fn rearrange(
        &mut self,
        probabilities: &[f64],
        states: usize,
        source: impl Fn(usize) -> usize,
    ) {
        let slope = |row: usize, term: usize| {
            let first = row / states * states;
            let reference = first + reference(row / states, &probabilities[first..][..states]);
            let relative = self.slopes[source(row)][term] - self.slopes[source(reference)][term];
            if probabilities[row] > 0.0 { relative } else { 0.0 }
        };
        self.slopes = Matrix::from_fn(self.slopes.n_rows(), self.slopes.n_columns(), slope);
    }
}
