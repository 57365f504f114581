//! From a model to the engine's problem, and from the engine's counts back to the model.

use std::borrow::Cow;

use super::histories::evaluator;
use super::hmm::Hmm;
use crate::data::Dataset;
use crate::dynamics::Driven;
use crate::emission::{Emission, Family};
use crate::engine::{EmissionKernels, Output, Pass, Problem, Statistics};
use crate::error::Result;
use crate::exec::Engine;

/// A model that is known to be valid, so that passes over it need not check it again.
#[derive(Clone, Copy)]
pub(crate) struct Valid<'a>(pub(super) &'a Hmm);

impl<'a> Valid<'a> {
    pub fn new(model: &'a Hmm) -> Result<Self> {
        model.validate().map(|()| Self(model))
    }

    /// A model that was validated, and has since changed only by M-steps.
    pub fn after_m_steps(model: &'a Hmm) -> Self {
        Self(model)
    }

    /// The problem of this model on its [modelled](Hmm::modelled) `data`, unless it cannot read them.
    pub fn lower(self, engine: &'a Engine, data: &'a Dataset<'a>) -> Result<Problem<'a>> {
        let Hmm { chain, emissions, covariates, .. } = self.0;
        data.check(self.0, engine)?;
        assert_eq!(data.has_regressors, self.0.rewrites_rows(), "the model reads modelled rows");
        let histories = self.0.histories();
        let kernels = |family: &'a dyn Family| EmissionKernels {
            evaluator: evaluator(family, histories, engine.isa()),
            n_sums: family.n_sums(),
        };
        Ok(Problem {
            engine,
            data,
            histories,
            start: histories.start(chain.usual_start()),
            transitions: histories.transitions(Cow::Borrowed(&chain.transitions)),
            end: chain.end.as_ref().map(|end| histories.spread(end)),
            by_row: histories.by_row(chain.by_row(covariates, data)?),
            stays: chain.stay_tables(),
            emissions: emissions.iter().map(Emission::family).map(kernels).collect(),
        })
    }

    /// The engine's counts as statistics of this model.
    pub fn lift(self, mut counts: Statistics) -> Statistics {
        counts.centres =
            self.0.emissions.iter().map(|it| it.family().centre().into_owned()).collect();
        counts
    }

    pub fn e_step(self, engine: &'a Engine, data: &'a Dataset<'a>) -> Result<Statistics> {
        if self.0.variational.is_some() {
            return self.0.variational_e_step(engine, data);
        }
        self.0.on_modelled(engine, data, |data| {
            let problem = self.lower(engine, data)?;
            self.lift_from(Pass::new(&problem).weighted().count(Output::Discard)?, data)
        })
    }

    /// [`lift`](Self::lift) for the counts of a pass over `data`.
    pub fn lift_from(self, mut counts: Statistics, data: &Dataset) -> Result<Statistics> {
        let histories = self.0.histories();
        if histories.memory > 0 {
            counts.start = histories.fold(&counts.start).into_owned();
            counts.end = histories.fold(&counts.end).into_owned();
            counts.transitions = histories.fold_moves(&counts.transitions);
        }
        if self.0.chain.has_effects() {
            self.0.driven()?.restate(&mut counts.chain);
            counts.ranges = data.covariate_ranges();
        }
        if let Some(time) = &self.0.chain.time {
            counts.chain = time.restate(&self.0.covariates, data, &counts.chain)?;
        }
        Ok(self.lift(counts))
    }
}

impl Hmm {
    /// The chain of a valid model, with the covariates that drive it.
    pub(crate) fn driven(&self) -> Result<Driven> {
        Driven::new(&self.chain, &self.covariates)
    }
}

impl Dataset<'_> {
    /// Fails at the first value that `model` cannot read. Only the first call scans the data.
    pub fn check(&self, model: &Hmm, engine: &Engine) -> Result<()> {
        if self.has_regressors {
            // They come from checked rows, but kernels still want to know whether any cell is missing.
            self.parts().iter().for_each(|part| _ = part.extent(engine));
            return Ok(());
        }
        let blocks = model.emissions.iter().map(|emission| (emission.width(), emission.support()));
        self.check_supports(blocks, model.n_states(), engine)?;
        self.check_covariates(&model.covariates, model.first_hidden_row())?;
        model.chain.time.as_ref().map_or(Ok(()), |time| time.check_order(&model.covariates, self))
    }
}
