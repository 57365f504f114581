//! Models in which a row's density depends on earlier states. The engine's states are then histories.

use super::hmm::Hmm;
use crate::dynamics::Histories;
use crate::emission::{Emission, Evaluator, Family, LagForm, repeated};
use crate::error::{Error, Result};
use crate::exec::Isa;

/// The kernels of a family, for the `histories` of its model.
pub(crate) fn evaluator(
    family: &dyn Family,
    histories: Histories,
    isa: Isa,
) -> Box<dyn Evaluator + '_> {
    repeated(family.evaluator(isa), histories.alike(family.memory()))
}

impl Hmm {
    pub(crate) fn histories(&self) -> Histories {
        Histories { states: self.n_states(), memory: self.memory() }
    }

    /// The most earlier states on which the density of a row depends.
    pub(crate) fn memory(&self) -> usize {
        self.emissions.iter().map(|it| it.family().memory()).max().unwrap_or(0)
    }

    /// The row of each sequence at which the chain starts. That is after the [`lags`](Self::lags),
    /// unless those are deviations, and so need states of their own.
    pub(crate) fn first_hidden_row(&self) -> usize {
        if self.memory() > 0 { 0 } else { self.lags() }
    }

    /// Fails if a row's density depends on earlier states, so that there is no such thing as `what`.
    pub(crate) fn refuse_memory(&self, what: &'static str) -> Result<()> {
        let reason = "with lags as deviations, a row's density depends on earlier states too";
        if self.memory() > 0 { Err(Error::invalid(what, reason)) } else { Ok(()) }
    }

    /// Sets the form of the lags in each emission that has any.
    pub fn with_lag_form(mut self, form: LagForm) -> Result<Self> {
        if form == LagForm::Deviations && self.lags() == 0 {
            return Err(Error::invalid("lag form", "deviations need lags"));
        }
        self.set_lag_form(form);
        self.validate().map(|()| self)
    }

    pub(crate) fn set_lag_form(&mut self, form: LagForm) {
        for emission in &mut self.emissions {
            match emission {
                Emission::Regression(it) if it.regressors.lags > 0 => it.regressors.lag_form = form,
                _ => {}
            }
        }
    }
}
