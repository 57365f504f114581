//! One model on its way uphill, an E-step and an M-step at a time.

use super::accelerate::Squarem;
use super::quasi_newton::follow_gradient;
use super::source::Source;
use crate::dynamics::Chain;
use crate::engine::Statistics;
use crate::error::{Error, Result};
use crate::model::{Hmm, MStep, Objective};

/// A fall of the objective by more than this share of its size, and of the rows, is no rounding.
const LARGEST_ROUNDING: f64 = 1e-6;

/// Calls alternate between [`expect`](Self::expect) and [`maximise`](Self::maximise). Whichever
/// fails, `model` is valid and the best so far.
pub(crate) struct EmRun<'a> {
    pub model: Hmm,
    pub objective: &'a Objective,
    /// The objective after each number of iterations; that of `model` once it is evaluated.
    pub history: Vec<f64>,
    /// That of `model`, once it is evaluated.
    pub log_likelihood: Option<f64>,
    pub iterations: usize,
    pub passes: usize,
    /// The M-step that gave `model`, and its statistics.
    pub latest: Option<(MStep, Statistics)>,
    accelerator: Option<Squarem>,
    /// Whether `model` came from an extrapolation, whose gain says nothing about convergence.
    extrapolated: bool,
    /// A stationary chain as it was before the latest M-step.
    former_chain: Option<Chain>,
}

impl<'a> EmRun<'a> {
    /// `history` has the objectives of any iterations that led to `model`.
    pub fn new(
        mut model: Hmm,
        objective: &'a Objective,
        accelerate: bool,
        history: Vec<f64>,
    ) -> Result<Self> {
        model.validate()?;
        objective.free.tie(&mut model);
        let (iterations, accelerator) = (history.len(), accelerate.then(Squarem::default));
        Ok(Self {
            model,
            objective,
            history,
            log_likelihood: None,
            iterations,
            passes: 0,
            latest: None,
            accelerator,
            extrapolated: false,
            former_chain: None,
        })
    }

    /// The latest objective, which that of `model` is not below.
    pub fn height(&self) -> f64 {
        self.history.last().copied().unwrap_or(f64::NEG_INFINITY)
    }

    pub fn gained_less_than(&self, tolerance: f64) -> bool {
        !self.extrapolated
            && matches!(self.history[..], [.., before, after] if after - before < tolerance)
    }

    /// The E-step. With acceleration, it may first replace the model by a better one.
    pub fn expect(&mut self, source: &mut dyn Source) -> Result<Statistics> {
        let ahead = self.extrapolate(source)?;
        self.extrapolated = ahead.is_some();
        self.passes += usize::from(!self.extrapolated);
        let mut statistics = ahead.map_or_else(|| source.e_step(&self.model), Ok)?;
        if self.takes_back_chain(statistics.log_likelihood) {
            (self.passes, statistics) = (self.passes + 1, source.e_step(&self.model)?);
        }
        if self.accelerator.is_some() && !self.model.chain.is_plain() {
            self.passes += follow_gradient(
                &mut self.model,
                &mut statistics,
                self.objective,
                source,
                &self.history,
            )?;
        }
        self.record(statistics.log_likelihood)?;
        Ok(statistics)
    }

    /// Undoes the latest step of a stationary chain if the objective fell. Where a chain all but
    /// falls apart, rounding spoils the gradient of its long run.
    fn takes_back_chain(&mut self, log_likelihood: f64) -> bool {
        let Some(former) = self.former_chain.take() else { return false };
        let has_fallen = log_likelihood + self.objective.log_prior(&self.model) < self.height();
        if has_fallen {
            self.model.chain = former;
        }
        has_fallen
    }

    pub fn maximise(&mut self, statistics: Statistics) -> Result<()> {
        self.former_chain = self.model.chain.stationary_start.then(|| self.model.chain.clone());
        if let Some(accelerator) = &mut self.accelerator {
            accelerator.remember(&self.model);
        }
        self.latest = Some((self.objective.m_step(&mut self.model, &statistics)?, statistics));
        self.iterations += 1;
        self.log_likelihood = None;
        Ok(())
    }

    /// Ends the history with the model's objective.
    pub fn score(&mut self, source: &mut dyn Source) -> Result<()> {
        if self.model.variational.is_none() {
            let score = source.score(&self.model)?;
            let score =
                if self.takes_back_chain(score) { source.score(&self.model)? } else { score };
            return self.record(score);
        }
        self.record(source.e_step(&self.model)?.log_likelihood)?;
        self.log_likelihood = Some(source.score(&Hmm { variational: None, ..self.model.clone() })?);
        Ok(())
    }

    fn record(&mut self, log_likelihood: f64) -> Result<()> {
        let (before, after) =
            (self.height(), log_likelihood + self.objective.log_prior(&self.model));
        if let Some((_, statistics)) = &self.latest
            && after < before - LARGEST_ROUNDING * (before.abs() + statistics.n_rows())
        {
            return Err(Error::ObjectiveFell { iteration: self.iterations, before, after });
        }
        self.log_likelihood = Some(log_likelihood);
        self.history.push(after);
        Ok(())
    }

    /// Extrapolates, and adopts the result if it is no worse. An M-step follows the
    /// extrapolation, so that only models within every floor and constraint are ever adopted.
    fn extrapolate(&mut self, source: &mut dyn Source) -> Result<Option<Statistics>> {
        let (to_beat, objective) = (self.height(), self.objective);
        let Some(accelerator) = &mut self.accelerator else { return Ok(None) };
        let Some(mut model) = accelerator.extrapolate(&self.model, objective) else {
            return Ok(None);
        };
        let mut e_step = |model: &Hmm| {
            self.passes += 1;
            match source.e_step(model) {
                Err(Error::Impossible { .. }) => Ok(None),
                outcome => outcome.map(Some),
            }
        };
        if let Some(statistics) = e_step(&model)?
            && objective.m_step(&mut model, &statistics).is_ok()
            && let Some(statistics) = e_step(&model)?
            && statistics.log_likelihood + objective.log_prior(&model) >= to_beat
        {
            self.model = model;
            return Ok(Some(statistics));
        }
        accelerator.overshot();
        Ok(None)
    }
}
