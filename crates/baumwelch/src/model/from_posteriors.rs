//! Statistics from posteriors that the caller supplies.

use super::hmm::Hmm;
use crate::data::Dataset;
use crate::engine::Statistics;
use crate::error::{Result, expect_size};
use crate::exec::Engine;
use crate::params::Domain;

impl Engine {
    /// The emissions' statistics where row `t` is in state `s` with weight
    /// `posteriors[t × states + s]`. The chain's counts are zero, and the sequences' weights play
    /// no part.
    pub fn emission_statistics(
        &self,
        model: &Hmm,
        data: &Dataset,
        posteriors: &[f64],
    ) -> Result<Statistics> {
        model.validate()?;
        data.check(model, self)?;
        model.refuse_memory("statistics from posteriors")?;
        let states = model.n_states();
        expect_size("values of the posteriors", data.n_rows() * states, posteriors.len())?;
        Domain::NonNegative.check("posteriors", posteriors, states)?;
        if let Some(modelled) = model.modelled(self, data)? {
            return self.emission_statistics(
                model,
                &modelled.data,
                &modelled.gather(data, posteriors, states),
            );
        }
        let mut statistics = Statistics::zero(model);
        let parts = model.emissions.iter().zip(data.parts());
        for ((emission, part), sums) in parts.zip(&mut statistics.emissions) {
            let weights = |row| &posteriors[row * states..][..states];
            let evaluator = emission.family().evaluator(self.isa());
            evaluator.accumulate_rows(self.isa(), part, weights, sums);
        }
        Ok(statistics)
    }
}
