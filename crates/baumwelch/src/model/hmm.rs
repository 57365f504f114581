//! A hidden Markov model: a chain of states, and what each state emits.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::dynamics::Chain;
use crate::emission::Emission;
use crate::error::{Error, Result, expect_size};
use crate::matrix::Matrix;
use crate::params::{Selector, Spec};

/// A hidden Markov model, with the priors and constraints under which it is trained.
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
    /// The parameters that training neither initialises nor updates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<Selector>,
    /// Each names states that have one value of a parameter in common, unless it is fixed in them.
    /// Training begins from their average.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared: Vec<Selector>,
    /// Whatever else a program wants saved with the model. The library never reads it.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    pub metadata: serde_json::Map<String, serde_json::Value>,
}

/// One of a model's tables.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Parameter<'a> {
    /// The index of its emission, or `None` for the chain.
    pub emission: Option<usize>,
    /// Its name, kind and domain.
    pub spec: Spec,
    /// Its values. The transitions have any end probabilities as a last column.
    pub values: Cow<'a, Matrix>,
}

impl Hmm {
    /// A validated model with one emission.
    pub fn new(chain: Chain, emission: impl Into<Emission>) -> Result<Self> {
        Self::from_parts(chain, vec![emission.into()])
    }

    /// A validated model with one emission for each block of columns.
    pub fn from_parts(chain: Chain, emissions: Vec<Emission>) -> Result<Self> {
        let model = Self::unchecked(chain, emissions);
        model.validate().map(|()| model)
    }

    /// [`from_parts`](Self::from_parts), but validation is left to the calls that use the model.
    pub fn unchecked(chain: Chain, emissions: Vec<Emission>) -> Self {
        let (state_names, column_names, fixed, shared, metadata) = Default::default();
        Self { state_names, column_names, chain, emissions, fixed, shared, metadata }
    }

    /// The number of hidden states.
    pub fn n_states(&self) -> usize {
        self.chain.start.len()
    }

    /// The number of columns that the emissions read together.
    pub fn width(&self) -> usize {
        self.emissions.iter().map(Emission::width).sum()
    }

    /// Fails at the first size, parameter, prior or selector that is not valid.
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
        self.fixed
            .iter()
            .chain(&self.shared)
            .try_for_each(|selector| self.select(selector).map(drop))
    }

    /// Every table of a valid model: the start, the transitions, and then each emission's.
    pub fn parameters(&self) -> Vec<Parameter<'_>> {
        let chain = Chain::SPECS
            .into_iter()
            .zip([Cow::Owned(self.chain.start_column()), self.chain.moves()]);
        let mut all: Vec<_> =
            chain.map(|(spec, values)| Parameter { emission: None, spec, values }).collect();
        for (index, emission) in self.emissions.iter().enumerate() {
            let tables = emission.tables().parameters().into_iter();
            all.extend(tables.map(|(spec, values)| Parameter {
                emission: Some(index),
                spec,
                values: Cow::Borrowed(values),
            }));
        }
        all
    }

    /// Lets `edit` change each of the [`parameters`](Self::parameters), given with its index.
    pub(crate) fn edit(&mut self, mut edit: impl FnMut(usize, Spec, &mut Matrix)) {
        let mut start = self.chain.start_column();
        edit(0, Chain::SPECS[0], &mut start);
        self.chain.start = start.into_values();
        self.chain.edit_moves(|moves| edit(1, Chain::SPECS[1], moves));
        let tables =
            self.emissions.iter_mut().flat_map(|emission| emission.tables_mut().parameters_mut());
        (Chain::SPECS.len()..)
            .zip(tables)
            .for_each(|(index, (spec, table))| edit(index, spec, table));
    }

    /// The indices of the [`parameters`](Self::parameters) that a selector names, and its states.
    pub(crate) fn select(&self, selector: &Selector) -> Result<(Vec<usize>, Vec<usize>)> {
        let fault =
            |reason: String| Error::invalid("parameters", format!("\"{selector}\": {reason}"));
        let find = |word: &String, names: &[String], count: usize| {
            let named = names.iter().position(|name| name == word);
            named.or(word.parse().ok().filter(|&number| number < count))
        };
        let states = selector.states.iter().map(|state| {
            find(state, &self.state_names, self.n_states())
                .ok_or_else(|| fault(format!("there is no state {state:?}")))
        });
        let mut states = states.collect::<Result<Vec<_>>>()?;

        let firsts = self
            .emissions
            .iter()
            .scan(0, |next, it| Some(std::mem::replace(next, *next + it.width())));
        let only_column = |(first, it): (usize, &Emission)| {
            self.column_names.get(first).filter(|_| it.width() == 1).cloned().unwrap_or_default()
        };
        let columns: Vec<String> = firsts.zip(&self.emissions).map(only_column).collect();
        let emission = selector.emission.as_ref().map(|word| {
            find(word, &columns, columns.len()).ok_or_else(|| {
                fault(format!("{word:?} is neither the number of an emission nor its only column"))
            })
        });
        let (emission, kinds, parameters) =
            (emission.transpose()?, selector.kinds(), self.parameters());
        let candidates = (0..parameters.len())
            .filter(|&index| emission.is_none_or(|it| parameters[index].emission == Some(it)));
        let is_named = |spec: Spec| {
            spec.name == selector.name || kinds.is_some_and(|kinds| kinds.contains(spec.kind))
        };
        let tables: Vec<usize> =
            candidates.clone().filter(|&index| is_named(parameters[index].spec)).collect();
        // Like a set of `Params`, a bare kind may name parameters that this model lacks.
        if tables.is_empty() && (kinds.is_none() || emission.is_some() || !states.is_empty()) {
            let names: Vec<_> = candidates.map(|index| parameters[index].spec.name).collect();
            return Err(fault(format!("the parameters are {}", names.join(", "))));
        }
        if states.is_empty() {
            states.extend(0..self.n_states());
        } else if tables.iter().any(|&index| parameters[index].values.n_rows() < self.n_states()) {
            return Err(fault("all the states have it in common".into()));
        }
        Ok((tables, states))
    }
}
