//! A hidden Markov model: a chain of states, and what each state emits.

mod chain;
mod file;
mod objective;
mod parameters;
mod statistics;
mod tables;

use serde::{Deserialize, Serialize};

pub use chain::Chain;
pub use objective::{Objective, Smoothing};
pub(crate) use parameters::{
    Constraint, LEAST_POSITIVE, Parameter, Update, check_distributions, check_values,
    free_probabilities,
};
pub use parameters::{Dirichlet, Params};
pub use statistics::{MStep, Statistics};

use crate::error::expect_size;
use crate::{Emission, Error, Result};

/// A hidden Markov model, with the priors under which it is trained.
///
/// The fields are open; every call that uses the model validates it first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hmm {
    /// A name for each state, or none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub state_names: Vec<String>,
    /// A name for each column that the emissions read, in order, or none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub column_names: Vec<String>,
    /// How the hidden state moves.
    pub chain: Chain,
    /// One distribution for each block of columns; blocks are independent given the state.
    pub emissions: Vec<Emission>,
    /// Whatever else a program wants saved with the model. The library never reads it.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    pub metadata: serde_json::Map<String, serde_json::Value>,
}

impl Hmm {
    /// A validated model with one emission.
    pub fn new(chain: Chain, emission: impl Into<Emission>) -> Result<Self> {
        Self::from_parts(chain, vec![emission.into()])
    }

    /// A validated model with one emission for each block of columns.
    pub fn from_parts(chain: Chain, emissions: Vec<Emission>) -> Result<Self> {
        let model = Self {
            state_names: Vec::new(),
            column_names: Vec::new(),
            chain,
            emissions,
            metadata: serde_json::Map::new(),
        };
        model.validate()?;
        Ok(model)
    }

    /// The number of hidden states.
    pub fn n_states(&self) -> usize {
        self.chain.start.len()
    }

    /// The number of columns that the emissions read together.
    pub fn width(&self) -> usize {
        self.emissions.iter().map(Emission::width).sum()
    }

    /// Fails at the first size, parameter or prior that is not valid.
    pub fn validate(&self) -> Result<()> {
        self.chain.validate()?;
        if self.emissions.is_empty() {
            return Err(Error::invalid("emissions", "a model needs at least one"));
        }
        for emission in &self.emissions {
            emission.family().validate(self.n_states())?;
        }
        if !self.state_names.is_empty() {
            expect_size("state names", self.n_states(), self.state_names.len())?;
        }
        if !self.column_names.is_empty() {
            expect_size("column names", self.width(), self.column_names.len())?;
        }
        Ok(())
    }

    /// The number of free parameters among `which`, as AIC and BIC count them. Probabilities and
    /// rates of exactly 0, and probabilities of exactly 1, are structural and do not count.
    pub fn n_parameters(&self, which: Params) -> usize {
        let emissions = self.emissions.iter().map(|emission| emission.family().n_parameters(which));
        self.chain.n_parameters(which) + emissions.sum::<usize>()
    }
}
