//! The prior and the posterior that a variational model carries.

use serde::{Deserialize, Serialize};

use crate::dynamics::Chain;
use crate::emission::{Conjugate, Emission, dirichlet};
use crate::error::{Error, Result, expect_size};
use crate::matrix::Matrix;
use crate::params::is_default;

/// A distribution over all of a model's parameters. An empty table is unset, for training to fill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hyperparameters {
    /// 1 × states: Dirichlet concentrations. A 0 rules the state out.
    pub start: Matrix,
    /// The same for each row of the transitions, with one more column where the chain has an end.
    pub transitions: Matrix,
    /// One for each emission.
    pub emissions: Vec<Conjugate>,
}

/// What makes training variational Bayes. See [`Hmm::into_variational`](crate::Hmm::into_variational).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variational {
    /// Training gives each table that is unset a weak prior, in the units of the data.
    pub prior: Hyperparameters,
    /// Training initialises and updates this, and gives the model its means as parameters.
    pub posterior: Hyperparameters,
    /// Whether diagonal and spherical scales are those of a Wishart matrix over all the columns,
    /// as in hmmlearn. The bound is then one on the evidence for full covariances.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wishart_variances: bool,
}

impl Hyperparameters {
    pub(super) fn unset(emissions: &[Emission]) -> Result<Self> {
        let emissions = emissions.iter().map(Conjugate::unset).collect::<Result<_>>()?;
        Ok(Self { start: Matrix::default(), transitions: Matrix::default(), emissions })
    }

    /// Every table: the start, the transitions, and then each emission's.
    pub(crate) fn tables(&self) -> impl Iterator<Item = &Matrix> {
        let emissions = self.emissions.iter().flat_map(Conjugate::tables);
        [&self.start, &self.transitions].into_iter().chain(emissions.map(|(_, table)| table))
    }

    /// The same tables, to change.
    pub(crate) fn tables_mut(&mut self) -> impl Iterator<Item = &mut Matrix> {
        let emissions = self.emissions.iter_mut().flat_map(Conjugate::tables_mut);
        [&mut self.start, &mut self.transitions].into_iter().chain(emissions.map(|(_, it)| it))
    }

    /// For each table, the index of the model's parameter that it describes.
    pub(crate) fn parameters(&self) -> Vec<usize> {
        let mut indices = Vec::from_iter(0..Chain::SPECS.len());
        for emission in &self.emissions {
            let first = indices[indices.len() - 1] + 1;
            indices.extend(emission.parameters().iter().map(|own| first + own));
        }
        indices
    }

    /// The tables of concentrations, whose zeros rule outcomes out.
    pub(crate) fn dirichlets(&self) -> impl Iterator<Item = &Matrix> {
        let emissions = self.emissions.iter().filter_map(|emission| match emission {
            Conjugate::Dirichlet { concentrations } => Some(concentrations),
            _ => None,
        });
        [&self.start, &self.transitions].into_iter().chain(emissions)
    }

    pub(crate) fn is_complete(&self) -> bool {
        !self.tables().any(is_default)
    }

    fn validate(&self, chain: &Chain, emissions: &[Emission], wishart: bool) -> Result<()> {
        let (states, moves) = (chain.start.len(), chain.moves().n_columns());
        let tables =
            [("start", &self.start, 1, states), ("transitions", &self.transitions, states, moves)];
        for (name, table, rows, columns) in tables.into_iter().filter(|it| !is_default(it.1)) {
            table.expect_shape(name, rows, columns)?;
            dirichlet::validate(name, table)?;
        }
        expect_size("emissions", emissions.len(), self.emissions.len())?;
        let mut pairs = self.emissions.iter().zip(emissions);
        pairs.try_for_each(|(conjugate, emission)| conjugate.validate(emission, wishart))
    }
}

impl Variational {
    /// Fails unless the tables that are set suit a valid chain and valid emissions.
    pub(super) fn validate(&self, chain: &Chain, emissions: &[Emission]) -> Result<()> {
        let Self { prior, posterior, wishart_variances } = self;
        for (name, it) in [("prior", prior), ("posterior", posterior)] {
            it.validate(chain, emissions, *wishart_variances)
                .map_err(|fault| Error::invalid(name, fault.to_string()))?;
        }
        let names = ["posterior start", "posterior transitions"].into_iter();
        let names = names.chain(std::iter::repeat("posterior concentrations"));
        let mut tables = names.zip(posterior.dirichlets().zip(prior.dirichlets()));
        tables.try_for_each(|(name, (own, prior))| dirichlet::check_within(name, own, prior))
    }
}
