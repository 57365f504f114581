//! Giving a blank model the values that a user has for some of its states.

use super::freedom::Freedom;
use super::hmm::Hmm;
use super::selection::Selection;
use crate::error::{Result, expect_size};
use crate::params::{Params, Selector};

impl Hmm {
    /// Copies from `source` the parameters that this model fixes, and those that `supplied` names.
    ///
    /// `source` has the same shape, but may hold NaN where it has no value for a state. Such states
    /// are left out of the selectors that come back, which are for
    /// [`Training::supplied`](crate::Training::supplied). A NaN in a fixed parameter is an error.
    pub fn supply(&mut self, source: &Self, supplied: &[Selector]) -> Result<Vec<Selector>> {
        self.validate()?;
        self.expect_same_shape(source)?;
        let (sources, n_states) = (source.parameters(), self.n_states());
        let has_value = |table: usize, state: usize| {
            let table = &sources[table].values;
            let mut runs =
                table.values().chunks(table.values().len() / n_states.min(table.n_rows()));
            // A table that all the states have in common is a single run.
            !runs.nth(state).unwrap_or(table.values()).iter().any(|value| value.is_nan())
        };
        let labels = self.state_labels();
        let mut complete = Vec::new();
        for selector in supplied {
            let Selection { tables, mut states } = self.select(selector)?;
            let named = states.len();
            states.retain(|&state| tables.iter().all(|&table| has_value(table, state)));
            if states.len() == named {
                complete.push(selector.clone());
            } else if !states.is_empty() {
                let states = states.into_iter().map(|state| labels[state].clone()).collect();
                complete.push(Selector { states, ..selector.clone() });
            }
        }
        Freedom::new(self, Params::all(), &complete)?.restore(self, source);
        self.validate().map(|()| complete)
    }

    fn expect_same_shape(&self, other: &Self) -> Result<()> {
        let states = self.n_states();
        other.chain.transitions.expect_shape("the transitions", states, states)?;
        expect_size(
            "end probabilities",
            states,
            other.chain.end.as_ref().map_or(states, Vec::len),
        )?;
        let (ours, theirs) = (self.parameters(), other.parameters());
        expect_size("tables of parameters", ours.len(), theirs.len())?;
        ours.iter().zip(theirs).try_for_each(|(ours, theirs)| {
            theirs.values.expect_shape(
                ours.spec.name,
                ours.values.n_rows(),
                ours.values.n_columns(),
            )
        })
    }
}
