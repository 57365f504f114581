//! The coefficients of regressions, as users read them.

use super::hmm::Hmm;
use crate::data::Design;
use crate::dynamics::{Runaway, runs_away};
use crate::emission::{Emission, LagForm};
use crate::error::{Error, Result};
use crate::matrix::Matrix;

impl Hmm {
    /// The names of an emission's columns, and of its regressors.
    fn regression_names(&self, index: usize) -> Result<(Vec<String>, Vec<String>)> {
        let columns = Vec::from_iter(self.columns_of(index).map(|it| self.column_name(it)));
        let Some(own) = self.emissions[index].regressors() else {
            return Ok((columns, Vec::new()));
        };
        let terms =
            Design::new(&self.covariates, &own.covariates)?.terms.into_iter().map(|term| term.name);
        let lags = (1..=own.lags)
            .flat_map(|lag| columns.iter().map(move |name| format!("{name}[t-{lag}]")));
        let regressors = terms.chain(lags).collect();
        Ok((columns, regressors))
    }

    /// The coefficients of an emission with covariates or lags, on the scale of its link: their names,
    /// and a row for each column of each state.
    ///
    /// The first is the intercept, where every number and lag is 0 and every text at its first level.
    /// Then come the terms, such as `depth` and `soil=clay`, and the lags, such as `flow[t-1]`.
    /// Where the lags are deviations, the first is the mean.
    pub fn emission_coefficients(&self, emission: usize) -> Result<(Vec<String>, Matrix)> {
        self.validate()?;
        let Some(Emission::Regression(regression)) = self.emissions.get(emission) else {
            return Err(Error::invalid(
                "emissions",
                format!("number {emission} has no covariates or lags"),
            ));
        };
        let (predictor, means) = (regression.predictor(), regression.intercepts());
        let design = Design::new(&self.covariates, &regression.regressors.covariates)?;
        let (first, origin) = match regression.regressors.lag_form {
            LagForm::Regressors => ("intercept", vec![0.0; predictor.size()]),
            LagForm::Deviations => ("mean", predictor.centres.clone()),
        };
        let intercept = |entry: usize| {
            let at_centres = regression.link().apply(means.values()[entry]);
            design.intercept(at_centres + predictor.shift(entry, &origin), &predictor.slopes[entry])
        };
        let table = Matrix::from_fn(means.values().len(), 1 + predictor.size(), |entry, at| {
            at.checked_sub(1).map_or_else(|| intercept(entry), |at| predictor.slopes[entry][at])
        });
        Ok(([first.into()].into_iter().chain(self.regression_names(emission)?.1).collect(), table))
    }

    /// The slopes of a valid model's emissions that data with these `sums` do not hold back.
    pub(crate) fn runaway_emission_slopes(&self, sums: &[Vec<f64>]) -> Vec<Runaway> {
        let mut found = Vec::new();
        for (index, (emission, sums)) in self.emissions.iter().zip(sums).enumerate() {
            let Emission::Regression(regression) = emission else { continue };
            let Ok((columns, terms)) = self.regression_names(index) else { continue };
            for (entry, slopes) in regression.standardised_slopes(sums).into_iter().enumerate() {
                let steep = slopes
                    .into_iter()
                    .zip(&terms)
                    .filter(|((slope, error), _)| runs_away(*slope, *error));
                let emission =
                    Some((columns[entry % columns.len()].clone(), entry / columns.len()));
                found.extend(steep.map(|(_, term)| Runaway {
                    term: term.clone(),
                    transition: None,
                    emission: emission.clone(),
                }));
            }
        }
        found
    }
}
