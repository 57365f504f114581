//! The exact back end of the search: accelerated EM on the engine, for any model.

use super::population::Population;
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::model::{Hmm, Objective};
use crate::train::em::EmRun;
use crate::train::source::InMemory;

/// One start, and what EM has made of it.
struct Trial<'a> {
    em: EmRun<'a>,
    /// Whether the data are impossible under it.
    failed: bool,
}

impl Trial<'_> {
    fn advance(
        &mut self,
        engine: &Engine,
        data: &Dataset,
        passes: usize,
        least_gain: f64,
    ) -> Result<()> {
        let last_pass = self.em.passes + passes;
        while !self.failed && self.em.passes < last_pass && !self.em.gained_less_than(least_gain) {
            match self.em.expect(&mut InMemory { engine, data }) {
                Err(Error::Impossible { .. }) => self.failed = true,
                statistics => self.em.maximise(statistics?)?,
            }
        }
        Ok(())
    }
}

/// Trials that run side by side on the engine's threads.
pub(crate) struct Trials<'a> {
    engine: &'a Engine,
    data: &'a Dataset<'a>,
    trials: Vec<Trial<'a>>,
    /// A trial ends with a plain iteration that gains less.
    least_gain: f64,
}

impl<'a> Trials<'a> {
    pub fn new(
        engine: &'a Engine,
        data: &'a Dataset<'a>,
        objective: &'a Objective,
        starts: Vec<Hmm>,
        least_gain: f64,
    ) -> Result<Self> {
        let trial = |mut start: Hmm| {
            start.validate()?;
            objective.constrain(&mut start);
            Ok(Trial { em: EmRun::new(start, objective, true, Vec::new())?, failed: false })
        };
        Ok(Self {
            engine,
            data,
            least_gain,
            trials: starts.into_iter().map(trial).collect::<Result<_>>()?,
        })
    }
}

impl Population for Trials<'_> {
    fn advance(&mut self, active: &[bool], passes: usize) -> Result<()> {
        let running: Vec<_> =
            self.trials.iter_mut().zip(active).filter(|(_, active)| **active).collect();
        let engine = if running.len() > 1 { &self.engine.sequential() } else { self.engine };
        self.engine
            .map(running, |(trial, _)| trial.advance(engine, self.data, passes, self.least_gain))
            .into_iter()
            .collect()
    }

    fn heights(&self) -> Vec<f64> {
        self.trials
            .iter()
            .map(|trial| if trial.failed { f64::NEG_INFINITY } else { trial.em.height() })
            .collect()
    }

    fn finish(self: Box<Self>) -> Vec<(Hmm, Vec<f64>)> {
        let visits = |em: &EmRun| {
            em.latest.as_ref().map_or(Vec::new(), |(_, statistics)| statistics.visits())
        };
        self.trials
            .into_iter()
            .map(|Trial { em, .. }| (visits(&em), em.model))
            .map(|(visits, model)| (model, visits))
            .collect()
    }
}
