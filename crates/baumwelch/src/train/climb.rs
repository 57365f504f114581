//! One model on its way uphill, an E-step and an M-step at a time.

use super::accelerate::Squarem;
use super::{Fit, Source, Stop, Training};
use crate::{Error, Hmm, MStep, Params, Result, Statistics};

/// Calls alternate between [`expect`](Self::expect) and [`maximise`](Self::maximise). Whichever
/// fails, `model` is the best so far.
pub(super) struct Climb {
    pub model: Hmm,
    /// The objective after each number of iterations; that of `model` once it is evaluated.
    pub history: Vec<f64>,
    pub iterations: usize,
    pub passes: usize,
    /// The report of the M-step that gave `model`.
    pub repairs: MStep,
    log_likelihood: Option<f64>,
    update: Params,
    accelerator: Option<Squarem>,
    /// Whether `model` came from an extrapolation, whose gain says nothing about convergence.
    leapt: bool,
}

impl Climb {
    pub fn new(model: Hmm, training: &Training) -> Self {
        let history = training.resume.clone().unwrap_or_default();
        Self {
            model,
            iterations: history.len(),
            history,
            passes: 0,
            repairs: MStep::default(),
            log_likelihood: None,
            update: training.update,
            accelerator: training.accelerate.then(|| Squarem::new(training.update)),
            leapt: false,
        }
    }

    /// The latest objective, which that of `model` is not below.
    pub fn objective(&self) -> f64 {
        self.history.last().copied().unwrap_or(f64::NEG_INFINITY)
    }

    pub fn gained_less_than(&self, tolerance: f64) -> bool {
        !self.leapt && matches!(self.history[..], [.., before, after] if after - before < tolerance)
    }

    /// The E-step. With acceleration, it may first replace the model by a better one.
    pub fn expect(&mut self, source: &mut dyn Source) -> Result<Statistics> {
        let leap = self.leap(source)?;
        self.leapt = leap.is_some();
        let statistics = match leap {
            Some(statistics) => statistics,
            None => source.e_step(&self.model)?,
        };
        self.passes += usize::from(!self.leapt);
        self.record(statistics.log_likelihood);
        Ok(statistics)
    }

    pub fn maximise(&mut self, statistics: &Statistics) -> Result<()> {
        if let Some(accelerator) = &mut self.accelerator {
            accelerator.remember(&mut self.model);
        }
        self.repairs = self.model.m_step(statistics, self.update)?;
        self.iterations += 1;
        self.log_likelihood = None;
        Ok(())
    }

    /// Ends the history with the model's objective.
    pub fn score(&mut self, source: &mut dyn Source) -> Result<()> {
        source.score(&self.model).map(|log_likelihood| self.record(log_likelihood))
    }

    pub fn into_fit(self, stop: Stop) -> Fit {
        let Self { model, log_likelihood, history, iterations, passes, .. } = self;
        let MStep { unvisited, collapsed } = self.repairs;
        Fit { model, log_likelihood, history, iterations, passes, stop, unvisited, collapsed }
    }

    fn record(&mut self, log_likelihood: f64) {
        self.log_likelihood = Some(log_likelihood);
        self.history.push(log_likelihood + self.model.log_prior(self.update));
    }

    /// Extrapolates, and adopts the result if it is no worse. An M-step follows the
    /// extrapolation, so that only models within every floor and constraint are ever adopted.
    fn leap(&mut self, source: &mut dyn Source) -> Result<Option<Statistics>> {
        let to_beat = self.objective();
        let Some(accelerator) = &mut self.accelerator else { return Ok(None) };
        let Some(mut model) = accelerator.extrapolate(&self.model) else { return Ok(None) };
        let mut e_step = |model: &Hmm| {
            self.passes += 1;
            match source.e_step(model) {
                Err(Error::Impossible { .. }) => Ok(None),
                outcome => outcome.map(Some),
            }
        };
        if let Some(statistics) = e_step(&model)?
            && let Ok(repairs) = model.m_step(&statistics, self.update)
            && let Some(statistics) = e_step(&model)?
            && statistics.log_likelihood + model.log_prior(self.update) >= to_beat
        {
            (self.model, self.repairs) = (model, repairs);
            return Ok(Some(statistics));
        }
        accelerator.overshot();
        Ok(None)
    }
}
