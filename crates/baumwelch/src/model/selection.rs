//! What a model's selectors name, and whether they suit it.

use std::ops::Range;

use super::hmm::{Hmm, Parameter};
use crate::dynamics::Chain;
use crate::error::{Error, Result};
use crate::params::{Params, Selector};

/// What a [`Selector`] names in one model.
pub(super) struct Selection {
    /// Indices of [`Hmm::parameters`].
    pub tables: Vec<usize>,
    pub states: Vec<usize>,
}

impl Hmm {
    /// The tables and the states that a selector names.
    pub(super) fn select(&self, selector: &Selector) -> Result<Selection> {
        let state = |word: &String| {
            find(word, &self.state_names, self.n_states())
                .ok_or_else(|| selector.fault(format!("there is no state {word:?}")))
        };
        let emission = |word: &String| {
            let reason =
                format!("{word:?} is neither the number of an emission nor its only column");
            find(word, &self.only_columns(), self.emissions.len()).ok_or(selector.fault(reason))
        };
        let mut states = selector.states.iter().map(state).collect::<Result<Vec<_>>>()?;
        let emission = selector.emission.as_ref().map(emission).transpose()?;

        let (kinds, parameters) = (selector.kinds(), self.parameters());
        let is_named = |it: &Parameter| {
            emission.is_none_or(|_| it.emission == emission)
                && (it.spec.name == selector.table() || kinds.contains(it.spec.kind))
        };
        let tables = Vec::from_iter((0..parameters.len()).filter(|&it| is_named(&parameters[it])));
        if tables.is_empty() && (kinds.is_empty() || emission.is_some() || !states.is_empty()) {
            return Err(self.no_such_table(selector, emission));
        }
        if states.is_empty() {
            states.extend(0..self.n_states());
        } else if tables.iter().any(|&index| parameters[index].values.n_rows() < self.n_states()) {
            return Err(selector.fault("all the states have it in common"));
        }
        Ok(Selection { tables, states })
    }

    /// Fails at the first fixed or shared selector that does not suit an otherwise valid model.
    pub(super) fn validate_selectors(&self) -> Result<()> {
        for selector in self.fixed.iter().chain(&self.shared) {
            // Like a set of `Params`, a fixed kind may be one that this model lacks.
            if self.select(selector)?.tables.is_empty() && self.shared.contains(selector) {
                return Err(self.no_such_table(selector, None));
            }
        }
        self.validate_chain_selectors()?;
        self.validate_duration_selectors()
    }

    /// Fails at a selector that has no meaning for a chain with covariates or a stationary start.
    fn validate_chain_selectors(&self) -> Result<()> {
        let Chain { transition_effects, start_effects, stationary_start, .. } = &self.chain;
        if self.chain.is_plain() {
            return Ok(());
        }
        let parameters = self.parameters();
        for selector in self.fixed.iter().chain(&self.shared) {
            let (tables, is_shared) =
                (self.select(selector)?.tables, self.shared.contains(selector));
            let names = |kind| tables.iter().any(|&table| parameters[table].spec.kind == kind);
            let reason = if names(Params::START) && *stationary_start {
                "a stationary start follows from the transitions"
            } else if names(Params::START)
                && start_effects.is_some()
                && (is_shared || !selector.states.is_empty())
            {
                "a start with covariates is free or fixed as a whole"
            } else if names(Params::TRANSITIONS)
                && is_shared
                && (*stationary_start || transition_effects.is_some())
            {
                "with covariates or a stationary start, each state has transitions of its own"
            } else {
                continue;
            };
            return Err(selector.fault(reason));
        }
        Ok(())
    }

    /// Fails at a selector that shares what states with durations cannot.
    fn validate_duration_selectors(&self) -> Result<()> {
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
            return Err(selector.fault(reason));
        }
        Ok(())
    }

    /// For each emission, the name of its only column, or else an empty one.
    pub(super) fn only_columns(&self) -> Vec<String> {
        let only = |columns: Range<usize>| {
            let name = self.column_names.get(columns.start).filter(|_| columns.len() == 1);
            name.cloned().unwrap_or_default()
        };
        self.column_ranges().map(only).collect()
    }

    fn no_such_table(&self, selector: &Selector, emission: Option<usize>) -> Error {
        let tables = self.parameters().into_iter();
        let tables = tables.filter(|it| emission.is_none_or(|_| it.emission == emission));
        let names: Vec<_> = tables.map(|it| it.spec.name).collect();
        selector.fault(format!("the parameters are {}", names.join(", ")))
    }
}

/// The place of `word` among `names`, or else the number below `count` that it spells.
fn find(word: &str, names: &[String], count: usize) -> Option<usize> {
    let named = names.iter().position(|name| name == word);
    named.or(word.parse().ok().filter(|&number| number < count))
}
