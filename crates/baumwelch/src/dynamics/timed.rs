//! A chain in continuous time.

use super::chain::Chain;
use super::gaps::Clock;
use super::time::Time;
use super::trained::Counts;
use crate::data::Covariate;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::params::Update;

impl Chain {
    /// A chain in continuous time, with flat priors.
    pub fn in_time(start: Vec<f64>, time: Time) -> Result<Self> {
        let uniform = Self::uniform(start.len())?;
        time.check_intensities(start.len())?;
        let mut chain = Self { start, time: Some(time), ..uniform };
        chain.follow_intensities();
        Ok(chain)
    }

    /// For a chain in continuous time, the probability of each state (column) this long after each
    /// state (row).
    pub fn transitions_over(&self, gap: f64) -> Result<Matrix> {
        let time = self.time.as_ref().ok_or_else(|| Time::fault("the chain moves in steps"))?;
        time.check_intensities(self.start.len())?;
        Time::check_gap(gap)?;
        Ok(Clock::new(time).probabilities(gap))
    }

    /// Makes the transitions those over the usual gap, if there are valid intensities. A move that
    /// can happen stays above 0.
    pub(crate) fn follow_intensities(&mut self) {
        let states = self.start.len();
        let Some(time) = self.time.as_ref().filter(|it| it.check_intensities(states).is_ok())
        else {
            return;
        };
        if self.end.is_some() {
            // Validation will refuse the end probabilities. With new transitions, it would complain
            // of their sums first.
            return;
        }
        let moves = Clock::new(time).probabilities(time.usual_gap.unwrap_or(1.0));
        let least = time.reachable().map(|it| it * f64::MIN_POSITIVE);
        self.transitions = Matrix::from_fn(states, states, |i, j| moves[i][j].max(least[i][j]));
    }

    /// The M-step of a valid chain in continuous time.
    pub(super) fn maximise_in_time(&mut self, counts: Counts, update: Update) {
        self.time.iter_mut().for_each(|time| time.maximise(counts.sums, update));
        let only_start = Update { free: &[update.free[0].clone(), Vec::new()], ..update };
        self.maximise(counts.start, counts.moves, counts.end, only_start);
        self.follow_intensities();
    }

    /// Whether it is in continuous time, and its zeros or its options tell one state from another.
    pub(crate) fn has_distinct_states(&self) -> bool {
        self.time.as_ref().is_some_and(|time| time.has_structure() || self.start.contains(&0.0))
    }

    /// Whether any continuous time would mean the same with state `order[s]` in the place of state `s`.
    pub(crate) fn keeps_roles(&self, order: &[usize]) -> bool {
        let Some(time) = &self.time else { return true };
        let keeps_role = |(state, &other): (usize, &usize)| {
            let mut moves = time.intensities[state].iter().zip(order);
            (state == other || !time.is_death(state))
                && (self.start[state] > 0.0) == (self.start[other] > 0.0)
                && moves.all(|(&own, &to)| (own > 0.0) == (time.intensities[other][to] > 0.0))
        };
        time.recorded.is_none() && order.iter().enumerate().all(keeps_role)
    }

    /// Fails unless any continuous time suits the rest of a valid chain, and `all` its model's covariates.
    pub(crate) fn validate_time(&self, all: &[Covariate]) -> Result<()> {
        let Some(time) = &self.time else { return Ok(()) };
        time.validate(self.start.len(), all)?;
        let others = [
            (self.end.is_some(), "end probabilities; use an absorbing state"),
            (self.has_effects(), "covariates on the transitions or the start"),
            (self.stationary_start, "a stationary start"),
            (!self.transition_prior.is_one(), "a prior on the transitions"),
        ];
        if let Some((_, other)) = others.into_iter().find(|(applies, _)| *applies) {
            return Err(Time::fault(format!("it does not combine with {other}")));
        }
        // The engine reads which moves are possible from the transitions.
        let reachable = time.reachable();
        let mut moves = reachable.values().iter().zip(self.transitions.values());
        if moves.any(|(&is_reachable, &probability)| is_reachable > 0.0 && probability == 0.0) {
            return Err(Time::fault("the transitions are 0 for a move that the intensities allow"));
        }
        Ok(())
    }
}
