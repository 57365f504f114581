//! Looking ahead from a filter.

use super::filter::{Filter, advance};
use super::outlook::Outlook;
use super::timed::checked_gap;
use crate::data::Covariate;
use crate::dynamics::{Histories, Time};
use crate::emission::{Emission, mixed_moments};
use crate::error::{Error, Result};
use crate::limits;
use crate::matrix::Matrix;

/// What a [`Filter`] expects of the next rows. Row `h` of each table is `h + 1` steps ahead.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// Steps × states: the probability of each state.
    pub states: Matrix,
    /// For each emission, steps × columns of expected values; for a categorical column, steps ×
    /// symbols of probabilities. For angles they are mean directions.
    pub means: Vec<Matrix>,
    /// The variance about each of those means.
    pub variances: Vec<Matrix>,
}

impl Filter {
    /// The distribution of the next `steps` rows, given that the sequence lasts that long. In
    /// continuous time they are a usual gap apart.
    pub fn forecast(&self, steps: usize) -> Result<Forecast> {
        if let Some(time) = &self.model().chain.time {
            limits::check_parameters(&[steps, time.n_states()])?;
            let gap = time.usual_gap.unwrap_or(1.0);
            return self.forecast_at(&Vec::from_iter((1..=steps).map(|step| step as f64 * gap)));
        }
        if let Some(Covariate { name, .. }) = self.model().covariates.first() {
            let reason = format!("a forecast needs the future values of {name:?}");
            return Err(Error::invalid("covariates", reason));
        }
        self.look_ahead(steps, &[], None)
    }

    /// For a model in continuous time, the distribution at each of these spans after the latest row.
    /// They must not decrease. An emission's moments are those given that it is not
    /// [silent](crate::Hmm::is_silent).
    pub fn forecast_at(&self, horizons: &[f64]) -> Result<Forecast> {
        let (model, fault) =
            (self.model(), |reason: String| Err(Error::invalid("horizon", reason)));
        let Some(time) = &model.chain.time else {
            return fault("it is for models in continuous time; give a number of steps".into());
        };
        if let Some(other) = model.covariates.iter().find(|it| it.name != time.column) {
            let (name, column) = (&other.name, &time.column);
            return fault(format!(
                "a forecast needs a table with the future values of {name:?} and {column:?}"
            ));
        }
        horizons.iter().try_for_each(|&horizon| Time::check_gap(horizon))?;
        if !horizons.is_sorted() {
            return fault("the spans must not decrease".into());
        }
        let now = self.latest_time().unwrap_or(0.0);
        let times = Vec::from_iter(horizons.iter().map(|horizon| now + horizon));
        self.look_ahead(times.len(), &times, Some(now))
    }

    /// The [`forecast`](Self::forecast) of a model with covariates, given steps × covariates.
    pub fn forecast_given(&self, future: &Matrix) -> Result<Forecast> {
        Covariate::check_rows(&self.model().covariates, future, self.rows)?;
        self.look_ahead(future.n_rows(), future.values(), self.latest_time())
    }

    /// `future` has the covariates of each step, end to end. In continuous time, the belief is that of `now`.
    fn look_ahead(&self, steps: usize, future: &[f64], mut now: Option<f64>) -> Result<Forecast> {
        let model = self.model();
        let histories = model.histories();
        limits::check_parameters(&[steps, histories.count()])?;
        // The probabilities are held twice: by history, and folded.
        limits::check_table_memory(2 * steps * histories.count())?;
        if steps > 1 && model.lags() > 0 {
            model.chain.refuse_durations("lags in a forecast of more than one step")?;
        }
        if self.rows < model.lags() {
            return Err(Error::invalid(
                "lags",
                format!("a forecast needs {} rows to go on", model.lags()),
            ));
        }
        let (mut belief, no_evidence) = (self.belief.clone(), vec![0.0; histories.count()]);
        let mut states = Matrix::filled(steps, histories.count(), 0.0);
        let covariates = |step: usize| &future[step * model.covariates.len()..];
        for (step, out) in states.rows_mut().enumerate() {
            if let Some((clock, place)) = &self.driven.clock {
                let (then, position) = (covariates(step)[*place], self.rows + step);
                let gap = now
                    .replace(then)
                    .map(|now| checked_gap(clock, then - now, position))
                    .transpose()?;
                belief.advance(gap.map(|gap| clock.probabilities(gap)).as_ref(), &no_evidence);
            } else {
                advance(
                    &mut belief,
                    (model, &self.driven),
                    self.rows + step,
                    covariates(step),
                    &no_evidence,
                )?;
            }
            out.copy_from_slice(belief.shares());
        }
        let moments = (0..model.emissions.len()).map(|index| self.moments(index, &states, future));
        let (means, variances) = moments.collect::<Result<_>>()?;
        Ok(Forecast { states: folded(&states, histories, 0)?, means, variances })
    }

    /// The means and the variances of one emission, given the probability of each history at each step.
    fn moments(&self, index: usize, states: &Matrix, future: &[f64]) -> Result<(Matrix, Matrix)> {
        let (model, steps) = (self.model(), states.n_rows());
        let (emission, histories) = (&model.emissions[index], model.histories());
        let covariates = |step: usize| &future[step * model.covariates.len()..];
        let (mut mean, mut variance) = (emission.means(), emission.variances());
        limits::check_parameters(&[steps, mean.n_columns()])?;
        limits::check_table_memory(2 * steps * mean.n_columns())?;
        let blank = Matrix::filled(steps, mean.n_columns(), 0.0);
        let (mut expected, mut spread) = (blank.clone(), blank);
        // The histories that this emission tells apart, and the regression over them.
        let own = Histories { memory: emission.family().memory(), ..histories };
        let states = &folded(states, histories, own.memory)?;
        let regression =
            if let Emission::Regression(it) = emission { Some(it.ordinary()) } else { None };
        let (mut outlook, mut row) = (None, Vec::new());
        for step in 0..steps {
            if let Some(regression) = &regression {
                self.past.complete(index, &mut row, covariates(step));
                let mut ahead =
                    outlook.map_or_else(|| Outlook::new(regression, &row, steps), Ok)?;
                // The lags of the first step are known, so it does not matter which state it comes from.
                let moves =
                    own.transitions(self.driven.transitions(&model.chain, covariates(step)));
                let origins = |to, from: usize| {
                    step.checked_sub(1).map_or(1.0, |it| states[it][from] * moves[from][to])
                };
                (mean, variance) = ahead.advance(origins, &row);
                outlook = Some(ahead);
            }
            for column in 0..mean.n_columns() {
                let possible = states[step]
                    .iter()
                    .enumerate()
                    .filter(|&(state, share)| *share > 0.0 && !model.is_silent(state, index));
                let parts =
                    possible.map(|(it, &share)| (share, mean[it][column], variance[it][column]));
                (expected[step][column], spread[step][column]) = match parts.clone().next() {
                    Some(_) => mixed_moments(emission.support(), parts),
                    None => (f64::NAN, f64::NAN),
                };
            }
        }
        Ok((expected, spread))
    }
}

/// Steps × `histories`, summed into steps × those with a shorter `memory`.
fn folded(table: &Matrix, histories: Histories, memory: usize) -> Result<Matrix> {
    let values = histories.fold_to(memory, table.values()).into_owned();
    Matrix::new(table.n_rows(), Histories { memory, ..histories }.count(), values)
}
