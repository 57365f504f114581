//! The M-step of a chain with covariates or a stationary start.

use super::chain::Chain;
use super::effects::have_slopes;
use super::newton::SLOPE_PRECISION;
use super::trained::{Counts, Trained};
use crate::data::{Covariate, Design};
use crate::error::Result;
use crate::params::{Domain, Groups, Update};

impl Chain {
    /// The M-step of a valid chain, whose model has `all` these covariates. It never lowers the objective.
    pub(crate) fn m_step(
        &mut self,
        all: &[Covariate],
        counts: Counts,
        update: Update,
    ) -> Result<()> {
        if self.time.is_some() {
            self.maximise_in_time(counts, update);
            return Ok(());
        }
        if self.is_plain() {
            self.maximise(counts.start, counts.moves, counts.end, update);
            return Ok(());
        }
        let (before, mut in_closed_form) = (self.clone(), update.free[..2].to_vec());
        for mut part in Trained::all(&before, all, update)? {
            part.climb(counts);
            part.store(self);
            in_closed_form[usize::from(!part.is_start)].clear();
        }
        self.maximise(
            counts.start,
            counts.moves,
            counts.end,
            Update { free: &in_closed_form, ..update },
        );
        self.start = self.usual_start().into_owned();
        Ok(())
    }

    /// The log density, up to a constant, that any smoothing gives the free slopes of a valid chain.
    pub(crate) fn log_prior_of_slopes(&self, all: &[Covariate], update: Update) -> f64 {
        let mut squares = 0.0;
        for (effects, free) in self.effects().into_iter().zip(self.free_slopes(update.free)) {
            let Some(effects) = effects.filter(|_| update.smoothing.is_some()) else { continue };
            let terms = Design::new(all, &effects.covariates).unwrap_or_default().terms;
            let slopes =
                free.iter().flatten().flat_map(|&row| effects.slopes[row].iter().zip(&terms));
            squares += slopes.map(|(slope, term)| (slope * term.scale).powi(2)).sum::<f64>();
        }
        -0.5 * SLOPE_PRECISION * squares
    }

    /// How many entries in the `free` rows of a valid chain's tables are no parameters: the slopes
    /// that must be 0, and a start that follows from the transitions.
    pub(crate) fn n_implied(&self, free: &[Groups]) -> usize {
        let (states, mut implied) = (self.start.len(), 0);
        if self.stationary_start && !free[0].is_empty() {
            implied += Domain::Distribution.n_free(&self.start);
        }
        let probabilities = [self.transitions.values(), &self.start];
        for ((effects, free), probabilities) in
            self.effects().into_iter().zip(self.free_slopes(free)).zip(probabilities)
        {
            let Some(effects) = effects else { continue };
            let has_slopes: Vec<bool> = have_slopes(probabilities, states).collect();
            implied += effects.slopes.n_columns()
                * free.iter().filter(|rows| !has_slopes[rows[0]]).count();
        }
        implied
    }
}
