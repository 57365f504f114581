//! A hidden Markov model: a chain of states, and what each state emits.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::hyperparameters::Variational;
use crate::data::Covariate;
use crate::dynamics::{Chain, Durations, Time};
use crate::emission::Emission;
use crate::error::{Error, Result, expect_size};
use crate::matrix::Matrix;
use crate::params::{Params, Selector, Spec};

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

/// What a [`Selector`] names in one model.
pub(super) struct Selection {
    /// Indices of [`Hmm::parameters`].
    pub tables: Vec<usize>,
    pub states: Vec<usize>,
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
        if self.emissions.iter().any(|emission| emission.family().memory() > 0) {
            self.chain.refuse_durations("lags that are deviations")?;
        }
        if !self.state_names.is_empty() {
            expect_size("state names", self.n_states(), self.state_names.len())?;
        }
        if !self.column_names.is_empty() {
            expect_size("column names", self.width(), self.column_names.len())?;
        }
        for selector in self.fixed.iter().chain(&self.shared) {
            // Like a set of `Params`, a fixed kind may be one that this model lacks.
            if self.select(selector)?.tables.is_empty() && self.shared.contains(selector) {
                return Err(self.no_such_table(selector, None));
            }
        }
        self.validate_chain_selectors()?;
        self.validate_durations()?;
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
        let slopes =
            |(spec, values)| Parameter { emission: None, spec, values: Cow::Borrowed(values) };
        all.extend(self.chain.slopes().map(slopes));
        all.extend(self.chain.durations.iter().flat_map(Durations::tables).map(slopes));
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

    /// The tables and the states that a selector names.
    pub(super) fn select(&self, selector: &Selector) -> Result<Selection> {
        let state = |word: &String| {
            find(word, &self.state_names, self.n_states())
                .ok_or_else(|| fault(selector, format!("there is no state {word:?}")))
        };
        let emission = |word: &String| {
            let reason =
                format!("{word:?} is neither the number of an emission nor its only column");
            find(word, &self.only_columns(), self.emissions.len()).ok_or(fault(selector, reason))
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
            return Err(fault(selector, "all the states have it in common".into()));
        }
        Ok(Selection { tables, states })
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
            return Err(fault(selector, reason.into()));
        }
        Ok(())
    }

    /// For each emission, the name of its only column, or else an empty one.
    pub(super) fn only_columns(&self) -> Vec<String> {
        let mut names = self.column_names.iter().cloned();
        let only = |emission: &Emission| {
            let last = names.nth(emission.width() - 1);
            last.filter(|_| emission.width() == 1).unwrap_or_default()
        };
        self.emissions.iter().map(only).collect()
    }

    fn no_such_table(&self, selector: &Selector, emission: Option<usize>) -> Error {
        let tables = self.parameters().into_iter();
        let tables = tables.filter(|it| emission.is_none_or(|_| it.emission == emission));
        let names: Vec<_> = tables.map(|it| it.spec.name).collect();
        fault(selector, format!("the parameters are {}", names.join(", ")))
    }
}

/// The place of `word` among `names`, or else the number below `count` that it spells.
fn find(word: &str, names: &[String], count: usize) -> Option<usize> {
    let named = names.iter().position(|name| name == word);
    named.or(word.parse().ok().filter(|&number| number < count))
}

fn fault(selector: &Selector, reason: String) -> Error {
    Error::invalid("parameters", format!("\"{selector}\": {reason}"))
}
