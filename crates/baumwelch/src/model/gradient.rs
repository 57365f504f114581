//! The exact gradient of the log-likelihood.
//!
//! By Fisher's identity it is the gradient of EM's objective at the model of the E-step. So the chain
//! and each family read theirs off the statistics, and no recursion is differentiated.

use super::hmm::Hmm;
use super::lower::Valid;
use crate::data::Dataset;
use crate::engine::Statistics;
use crate::error::{Error, Result, expect_size};
use crate::exec::Engine;
use crate::matrix::Matrix;

impl Hmm {
    /// The derivative of the log-likelihood by each entry of each of the
    /// [`parameters`](Self::parameters), given the `statistics` of an E-step under this very model.
    ///
    /// Every entry counts as a variable of its own, whether it is free, fixed or shared. Along a change
    /// that leaves the model valid, the log-likelihood changes by Σ derivative × change. So those of
    /// a distribution are defined up to a constant. A structural 0 or 1 has the derivative 0.
    pub fn gradient(&self, statistics: &Statistics) -> Result<Vec<Matrix>> {
        statistics.check(Valid::new(self)?)?;
        if self.variational.is_some() {
            let reason = "the E-step of a variational model is not that of its likelihood";
            return Err(Error::invalid("gradient", reason));
        }
        let mut tables = self.chain.gradient(&self.covariates, statistics.of_chain())?;
        tables.extend(self.chain.durations.iter().flat_map(|it| it.gradient(&statistics.stays)));
        for (index, emission) in self.emissions.iter().enumerate() {
            if emission.family().centre()[..] != statistics.centres[index] {
                return Err(Error::invalid("statistics", "they come from another model"));
            }
            tables.extend(emission.family().gradient(&statistics.emissions[index]));
        }
        let parameters = self.parameters();
        expect_size("tables of the gradient", parameters.len(), tables.len())?;
        for (table, parameter) in tables.iter_mut().zip(parameters) {
            let entries = table.values_mut().iter_mut().zip(parameter.values.values());
            let structural = entries.filter(|(_, it)| parameter.spec.domain.is_structural(**it));
            structural.for_each(|(derivative, _)| *derivative = 0.0);
        }
        Ok(tables)
    }

    /// A copy of a valid model with these `tables` as its [`parameters`](Self::parameters).
    pub fn with_parameters(&self, tables: &[Matrix]) -> Result<Self> {
        let parameters = self.parameters();
        expect_size("tables of parameters", parameters.len(), tables.len())?;
        for (table, old) in tables.iter().zip(parameters) {
            table.expect_shape(old.spec.name, old.values.n_rows(), old.values.n_columns())?;
        }
        let mut model = self.clone();
        model.edit(|index, _, table| table.clone_from(&tables[index]));
        model.validate().map(|()| model)
    }
}

impl Engine {
    /// The log-likelihood of `data` and its [gradient](Hmm::gradient), for the price of one E-step.
    pub fn gradient(&self, model: &Hmm, data: &Dataset) -> Result<(f64, Vec<Matrix>)> {
        let statistics = self.e_step(model, data)?;
        Ok((statistics.log_likelihood, model.gradient(&statistics)?))
    }
}
