//! What a model with durations needs beyond its chain.

use super::hmm::Hmm;
use super::lower::Valid;
use crate::data::Dataset;
use crate::engine::Pass;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::params::Params;

impl Hmm {
    /// Fails unless any valid durations suit the rest of the model.
    pub(super) fn validate_durations(&self) -> Result<()> {
        let Some(durations) = &self.chain.durations else { return Ok(()) };
        let parameters = self.parameters();
        for selector in &self.shared {
            let selection = self.select(selector)?;
            let names = |kind| selection.tables.iter().any(|&it| parameters[it].spec.kind == kind);
            let law = |state: &usize| durations.laws[*state];
            let reason = if names(Params::TRANSITIONS) {
                "with durations, each state has transitions of its own"
            } else if names(Params::DURATIONS)
                && selection.states.iter().any(|it| law(it) != law(&selection.states[0]))
            {
                "only states with the same law can share its parameters"
            } else {
                continue;
            };
            return Err(Error::invalid("parameters", format!("\"{selector}\": {reason}")));
        }
        Ok(())
    }
}

impl Engine {
    /// For each sequence, the [`saved_logs`](crate::Filter::saved_logs) of a filter that has seen it.
    pub fn last_saved_logs(&self, model: &Hmm, data: &Dataset) -> Result<Vec<Vec<f64>>> {
        if model.chain.durations.is_none() {
            return Ok(self.last_log_filter(model, data)?.rows().map(<[f64]>::to_vec).collect());
        }
        model.on_modelled(self, data, |data| {
            let problem = Valid::new(model)?.lower(self, data)?;
            Pass::new(&problem).last_ages(|ages| [&ages.filtered[..], &ages.saved()].concat())
        })
    }
}
