//! The call that makes a table of estimates.

use super::bootstrap::Bootstrap;
use super::coordinates::Coordinates;
use super::fitted::check_fitted;
use super::information::Information;
use super::listing::Listing;
use super::table::{Estimate, Estimates, Status};
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::limits::REPLICATES;
use crate::math::Tails;
use crate::matrix::Matrix;
use crate::model::Hmm;
use crate::params::Params;
use crate::train::Merit;

/// How to give a fit its standard errors and intervals.
///
/// ```
/// use baumwelch::emission::Poisson;
/// use baumwelch::{Chain, Dataset, Engine, Estimation, Hmm, Observations, Training};
///
/// let (engine, counts) = (Engine::new(), [3u8, 5, 4, 4].repeat(25));
/// let data = Dataset::new(Observations::integers(counts, 1)?)?;
/// let blank = Hmm::new(Chain::uniform(1)?, Poisson::blank(1, 1)?)?;
/// let model = Training::default().fit(&engine, blank, &data)?.model;
///
/// let rate = &Estimation::default().estimates(&engine, &model, &data)?.rows[0];
/// assert!((rate.standard_error - 0.2).abs() < 1e-6);
/// # Ok::<(), baumwelch::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Estimation {
    /// The probability with which an interval should cover the truth.
    pub level: f64,
    /// The parameters that the fit [updated](crate::Training::update). The others count as fixed.
    pub update: Params,
    /// Points × the model's covariates: where else to give the chain's probabilities, mean stays and
    /// long-run shares. NaN stands for a covariate's centre or first level.
    pub at: Matrix,
    /// The number of data sets to draw and fit for a parametric bootstrap. With `None`, the errors
    /// come from the observed information.
    pub bootstrap: Option<usize>,
    /// The seed of the bootstrap.
    pub seed: u64,
}

impl Default for Estimation {
    fn default() -> Self {
        Self { level: 0.95, update: Params::all(), at: Matrix::default(), bootstrap: None, seed: 0 }
    }
}

impl Estimation {
    /// The estimates of a `model` that was fitted to `data`. It takes two E-steps for each free
    /// parameter, and fails with [`Error::NotFitted`] on other data.
    pub fn estimates(&self, engine: &Engine, model: &Hmm, data: &Dataset) -> Result<Estimates> {
        self.validate(model)?;
        let coordinates = Coordinates::new(model, self.update)?;
        let mut listing = Listing::named(model, &self.at)?;
        data.check(model, engine)?;
        let bootstrap =
            self.bootstrap.map(|count| Bootstrap::new(model, data, count)).transpose()?;
        let data = &data.laid_out();
        let statistics = engine.e_step(model, data)?;
        check_fitted(engine, model, data, &statistics, self.update)?;
        let information = Information::new(engine, &coordinates, data, &statistics)?;
        let errors = information.errors_of(engine, &coordinates, &listing, &self.at)?;

        let reach = Tails::new(0.5 * (1.0 + self.level), 0.5 * (1.0 - self.level)).normal_score();
        let names = listing.names.take().into_iter().flatten();
        let row = |(at, (quantity, (status, error))): (usize, _)| {
            let (estimate, range) = (listing.values[at], listing.ranges[at]);
            let error = if status == Status::Estimated { error } else { f64::NAN };
            let [lower, upper] = [-reach, reach].map(|it| range.moved(estimate, it * error));
            Estimate {
                quantity,
                estimate,
                standard_error: error * range.speed(estimate),
                lower,
                upper,
                status,
            }
        };
        let mut estimates = Estimates {
            rows: names.zip(errors).enumerate().map(row).collect(),
            merit: Merit {
                log_likelihood: statistics.log_likelihood,
                parameters: model.n_parameters(self.update),
                rows: model.explained_rows(data),
            },
            level: self.level,
            distance: information.distance,
            replicates: None,
            sequences: data.n_sequences(),
            states: model.state_labels(),
            covariates: model.covariates.clone(),
        };
        if let Some(bootstrap) = bootstrap {
            let draws = bootstrap.draws(engine, &coordinates, self.update, &self.at, self.seed)?;
            bootstrap.replace_errors(&mut estimates, &listing.ranges, &draws);
        }
        Ok(estimates)
    }

    fn validate(&self, model: &Hmm) -> Result<()> {
        model.validate()?;
        if !(self.level > 0.0 && self.level < 1.0) {
            let reason = format!("{} is not between 0 and 1, as 0.95 is", self.level);
            return Err(Error::invalid("level", reason));
        }
        if let Some(count) = self.bootstrap.filter(|it| !REPLICATES.contains(it)) {
            let reason =
                format!("{count} is not from {} to {}", REPLICATES.start(), REPLICATES.end());
            return Err(Error::invalid("bootstrap", reason));
        }
        if model.variational.is_some() {
            let reason = "a variational fit is no maximum of the likelihood, so it has no standard \
                          errors; its posterior says how sure it is";
            return Err(Error::invalid("estimates", reason));
        }
        Ok(())
    }
}
