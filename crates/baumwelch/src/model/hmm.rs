//! A hidden Markov model: a chain of states, and what each state emits.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::hyperparameters::Variational;
use crate::data::Covariate;
use crate::dynamics::{Chain, Durations, Time};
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
    /// The inputs that each row comes with. The chain and each emission pick theirs by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub covariates: Vec<Covariate>,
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
    /// The prior and the posterior, if the model is [variational](Self::into_variational).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variational: Option<Variational>,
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
        let (state_names, column_names, covariates, fixed, shared, metadata) = Default::default();
        Self {
            state_names,
            column_names,
            covariates,
            chain,
            emissions,
            fixed,
            shared,
            variational: None,
            metadata,
        }
    }

    /// The number of hidden states.
    pub fn n_states(&self) -> usize {
        self.chain.start.len()
    }

    /// The number of columns that the emissions read together.
    pub fn width(&self) -> usize {
        self.emissions.iter().map(Emission::width).sum()
    }

    /// The columns that each emission reads.
    pub(crate) fn column_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.emissions.iter().scan(0, |end, emission| {
            let first = std::mem::replace(end, *end + emission.width());
            Some(first..*end)
        })
    }

    /// The columns that one of its emissions reads.
    pub(crate) fn columns_of(&self, emission: usize) -> Range<usize> {
        self.column_ranges().nth(emission).unwrap_or_default()
    }

    /// The name of a column or, if it has none, `column1` for the first and so on.
    pub(crate) fn column_name(&self, column: usize) -> String {
        self.column_names.get(column).cloned().unwrap_or(format!("column{}", column + 1))
    }

    /// The name of each state or, if it has none, its number.
    pub(crate) fn state_labels(&self) -> Vec<String> {
        names_or_numbers(&self.state_names, self.n_states())
    }

    /// Fails at the first size, parameter, prior or selector that is not valid.
    pub fn validate(&self) -> Result<()> {
        self.chain.validate()?;
        Covariate::validate_all(&self.covariates)?;
        self.chain.validate_effects(&self.covariates)?;
        if self.emissions.is_empty() {
            return Err(Error::invalid("emissions", "a model needs at least one"));
        }
        for emission in &self.emissions {
            emission.family().validate(self.n_states())?;
        }
        self.validate_time()?;
        if self.has_regressions() {
            self.inputs()?;
        }
        if self.memory() > 0 {
            self.chain.refuse_durations("lags that are deviations")?;
        }
        if !self.state_names.is_empty() {
            expect_size("state names", self.n_states(), self.state_names.len())?;
        }
        if !self.column_names.is_empty() {
            expect_size("column names", self.width(), self.column_names.len())?;
        }
        self.validate_selectors()?;
        self.variational.as_ref().map_or(Ok(()), |it| self.validate_variational(it))
    }

    /// Every table of a valid model: the start, the transitions, any slopes of the transitions and
    /// of the start, any of the durations, and then each emission's. In continuous time the
    /// intensities stand for the transitions.
    pub fn parameters(&self) -> Vec<Parameter<'_>> {
        let tables = [Cow::Owned(self.chain.start_column()), self.chain.moves()];
        let chain = Chain::SPECS.into_iter().zip(tables);
        let mut all: Vec<_> =
            chain.map(|(spec, values)| Parameter { emission: None, spec, values }).collect();
        if let Some(time) = &self.chain.time {
            (all[1].spec, all[1].values) = (Time::SPEC, Cow::Borrowed(&time.intensities));
        }
        let of_chain =
            |(spec, values)| Parameter { emission: None, spec, values: Cow::Borrowed(values) };
        all.extend(self.chain.slopes().map(of_chain));
        all.extend(self.chain.durations.iter().flat_map(Durations::tables).map(of_chain));
        for (index, emission) in self.emissions.iter().enumerate() {
            for (spec, values) in emission.tables().parameters() {
                all.push(Parameter { emission: Some(index), spec, values: Cow::Borrowed(values) });
            }
        }
        all
    }

    /// Lets `edit` change each of the [`parameters`](Self::parameters), given with its index.
    pub(crate) fn edit(&mut self, mut edit: impl FnMut(usize, Spec, &mut Matrix)) {
        let mut start = self.chain.start_column();
        edit(0, Chain::SPECS[0], &mut start);
        self.chain.start = start.into_values();
        match &mut self.chain.time {
            Some(time) => edit(1, Time::SPEC, &mut time.intensities),
            None => self.chain.edit_moves(|moves| edit(1, Chain::SPECS[1], moves)),
        }
        self.chain.follow_intensities();
        let tables = self.emissions.iter_mut().flat_map(|it| it.tables_mut().parameters_mut());
        let mut index = Chain::SPECS.len()..;
        let mut next =
            |(spec, table): (Spec, &mut Matrix)| edit(index.next().unwrap_or(0), spec, table);
        self.chain.slopes_mut().for_each(&mut next);
        self.chain
            .durations
            .iter_mut()
            .flat_map(Durations::tables_mut)
            .chain(tables)
            .for_each(next);
    }
}

/// The first `count` of these `names`, with a number from 0 for each that is lacking.
pub(super) fn names_or_numbers(names: &[String], count: usize) -> Vec<String> {
    (0..count).map(|index| names.get(index).cloned().unwrap_or(index.to_string())).collect()
}
