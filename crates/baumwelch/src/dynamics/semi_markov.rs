//! A chain with durations, and the plain chain that has its mean stays.

use super::chain::Chain;
use super::durations::{DurationLaw, Durations, Stay, StayTable};
use super::time::Time;
use crate::error::{Error, Result, expect_size};
use crate::limits;
use crate::math::normalise;

fn clash(what: &str) -> Error {
    Error::invalid("durations", format!("they do not combine with {what}"))
}

impl Chain {
    /// The chain with these laws for its states' stays, given one for all or one for each.
    ///
    /// Each state keeps its mean stay, and where it goes next. From a plain chain, every law but the
    /// Poisson begins as the geometric one that the state had.
    pub fn with_durations(self, laws: &[DurationLaw]) -> Result<Self> {
        let states = self.start.len();
        let laws = if laws.len() == 1 { vec![laws[0]; states] } else { laws.to_vec() };
        expect_size("laws of the durations", states, laws.len())?;
        let stays = self.mean_stays()?;
        if self.durations.as_ref().is_some_and(|it| it.laws == laws) {
            return Ok(self);
        }
        let mut chain = self.geometric();
        if laws.iter().all(|&law| law == DurationLaw::Geometric) {
            return Ok(chain);
        }
        chain.check_suits_durations()?;
        for (state, row) in chain.transitions.rows_mut().enumerate() {
            if laws[state] == DurationLaw::Geometric {
                continue;
            }
            row[state] = 0.0;
            if row.iter().all(|&probability| probability == 0.0) {
                let reason =
                    format!("state {state} is never left, so its law can only be geometric");
                return Err(Error::invalid("durations", reason));
            }
            normalise(row);
        }
        chain.durations = Some(Durations::with_mean_stays(&laws, &stays));
        chain.validate().map(|()| chain)
    }

    /// The law of a state's stays.
    pub fn duration_law(&self, state: usize) -> DurationLaw {
        let law = self.durations.as_ref().and_then(|it| it.laws.get(state));
        law.copied().unwrap_or(DurationLaw::Geometric)
    }

    /// The probability that a stay in `state` lasts 1, 2, 3 … up to `longest` rows. Any covariates are
    /// held at their centres. It fails in continuous time.
    pub fn stay_probabilities(&self, state: usize, longest: usize) -> Result<Vec<f64>> {
        if self.time.is_some() {
            return Err(Time::fault("a stay is a span of time, and not a number of rows"));
        }
        let Some(mean) = self.mean_stays()?.get(state).copied() else {
            return Err(Error::invalid("state", format!("there is no state {state}")));
        };
        limits::check_parameters(&[longest])?;
        limits::check_table_memory(StayTable::LISTS * longest)?;
        let stay = match &self.durations {
            Some(it) if it.laws[state] != DurationLaw::Geometric => it.stay(state),
            _ => Stay::Hazards(vec![mean.recip()]),
        };
        Ok(StayTable::new(stay, longest).log_probabilities.into_iter().map(f64::exp).collect())
    }

    /// A valid chain without its durations, but with the same mean stays and long run.
    pub(crate) fn geometric(&self) -> Self {
        let mut chain = Self { durations: None, ..self.clone() };
        let Some(durations) = &self.durations else { return chain };
        for (state, row) in chain.transitions.rows_mut().enumerate() {
            let mean = durations.stay(state).mean().max(1.0);
            row.iter_mut().for_each(|probability| *probability /= mean);
            row[state] += (mean - 1.0) / mean;
        }
        chain
    }

    /// Fails unless any durations are valid, and suit the rest of a valid chain.
    pub(crate) fn validate_durations(&self) -> Result<()> {
        let Some(durations) = &self.durations else { return Ok(()) };
        self.check_suits_durations()?;
        durations.validate(self.start.len())?;
        let stays_on = |&state: &usize| {
            durations.laws[state] != DurationLaw::Geometric && self.transitions[state][state] != 0.0
        };
        (0..self.start.len()).find(stays_on).map_or(Ok(()), |state| {
            let law = durations.laws[state];
            let reason =
                format!("state {state} has a {law} law of stays, so its move to itself must be 0");
            Err(Error::invalid("transitions", reason))
        })
    }

    fn check_suits_durations(&self) -> Result<()> {
        let faults = [
            (self.end.is_some(), "end probabilities, since the last stay counts as unfinished"),
            (self.stationary_start, "a stationary start, since the first stay begins afresh"),
            (self.time.is_some(), "continuous time, since stays are counted in rows"),
            (self.has_effects(), "covariates of the transitions or of the start"),
        ];
        faults
            .into_iter()
            .find(|(applies, _)| *applies)
            .map_or(Ok(()), |(_, what)| Err(clash(what)))
    }

    /// Fails if it has durations, which do not combine with `what`.
    pub(crate) fn refuse_durations(&self, what: &str) -> Result<()> {
        self.durations.as_ref().map_or(Ok(()), |_| Err(clash(what)))
    }

    /// The number of states whose stays an E-step counts: all of them with durations, and else none.
    pub(crate) fn n_states_with_stays(&self) -> usize {
        if self.durations.is_some() { self.start.len() } else { 0 }
    }

    /// A table for each state of a valid chain, or none if it has no durations.
    pub(crate) fn stay_tables(&self) -> Vec<StayTable> {
        /// The rows that a table begins with.
        const LENGTH: usize = 128;
        let Some(durations) = &self.durations else { return Vec::new() };
        (0..self.start.len()).map(|it| StayTable::new(durations.stay(it), LENGTH)).collect()
    }
}
