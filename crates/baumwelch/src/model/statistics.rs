//! What statistics need to know of the model that they belong to.

use super::hmm::Hmm;
use super::lower::Valid;
use crate::emission::Emission;
use crate::engine::Statistics;
use crate::error::{Result, expect_size};
use crate::params::Domain;

impl Statistics {
    /// The statistics of no data under a valid model.
    pub fn zero(model: &Hmm) -> Self {
        let sizes = model.emissions.iter().map(|emission| emission.family().n_sums());
        let chain = vec![0.0; model.driven().map_or(0, |it| it.n_sums())];
        let stays = vec![Default::default(); model.chain.n_states_with_stays()];
        Valid(model).lift(Self { chain, stays, ..Self::of_size(model.n_states(), sizes) })
    }

    /// Restates the same moments about the means of `model`, so that they add to its statistics.
    pub fn recentre(&mut self, model: &Hmm) -> Result<()> {
        self.check(Valid::new(model)?)?;
        let own = self.emissions.iter_mut().zip(&mut self.centres);
        for (emission, (sums, centre)) in model.emissions.iter().zip(own) {
            emission.family().recentre(sums, centre);
            *centre = emission.family().centre().into_owned();
        }
        Ok(())
    }

    /// Fails unless these are finite statistics of a model of this shape.
    pub(crate) fn check(&self, Valid(model): Valid) -> Result<()> {
        let states = model.n_states();
        expect_size("start counts", states, self.start.len())?;
        expect_size("end counts", states, self.end.len())?;
        self.transitions.expect_shape("the transition counts", states, states)?;
        expect_size("emissions in the statistics", model.emissions.len(), self.emissions.len())?;
        expect_size("centres in the statistics", model.emissions.len(), self.centres.len())?;
        expect_size("sums of the chain", model.driven()?.n_sums(), self.chain.len())?;
        Domain::Real.check("sums of the chain", &self.chain, self.chain.len())?;
        let with_stays = model.chain.n_states_with_stays();
        expect_size("states with counts of stays", with_stays, self.stays.len())?;
        for counts in self.stays.iter().flat_map(|it| [&it.ended, &it.censored]) {
            Domain::NonNegative.check("expected stays", counts, counts.len())?;
        }
        if !self.ranges.is_empty() {
            expect_size("ranges of the covariates", model.covariates.len(), self.ranges.len())?;
        }
        let families = model.emissions.iter().map(Emission::family);
        for ((family, sums), centre) in families.zip(&self.emissions).zip(&self.centres) {
            expect_size("emission statistics", family.n_sums(), sums.len())?;
            expect_size("centres of the statistics", family.centre().len(), centre.len())?;
            Domain::Real.check("emission statistics", sums, sums.len())?;
        }
        let counts = [&self.start[..], self.transitions.values(), &self.end];
        counts.iter().try_for_each(|it| Domain::NonNegative.check("expected counts", it, states))
    }
}
