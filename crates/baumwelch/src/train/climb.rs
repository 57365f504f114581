//! One model on its way uphill, an E-step and an M-step at a time.

use super::accelerate::Squarem;
use super::{Fit, Source, Stop};
use crate::{Error, Hmm, MStep, Objective, Result, Statistics};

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
    pub log_likelihood: Option<f64>,
    pub goal: Objective,
    /// The expected moves out of each state, and its rows, in the latest E-step.
    exits: Vec<(f64, f64)>,
    end: Vec<f64>,
    accelerator: Option<Squarem>,
    /// Whether `model` came from an extrapolation, whose gain says nothing about convergence.
    leapt: bool,
}

impl Climb {
    pub fn new(model: Hmm, goal: Objective, accelerate: bool, history: Vec<f64>) -> Self {
        Self {
            model,
            iterations: history.len(),
            history,
            passes: 0,
            repairs: MStep::default(),
            log_likelihood: None,
            exits: Vec::new(),
            end: Vec::new(),
            accelerator: accelerate.then(|| Squarem::new(goal.update)),
            goal,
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
        self.repairs = self.goal.m_step(&mut self.model, statistics)?;
        let stays = statistics
            .transitions
            .rows()
            .enumerate()
            .map(|(state, row)| (row[state], row.iter().sum::<f64>()));
        self.end.clone_from(&statistics.end);
        self.exits.clear();
        self.exits.extend(stays.map(|(stays, moves)| (moves - stays, moves)));
        self.iterations += 1;
        self.log_likelihood = None;
        Ok(())
    }

    /// Ends the history with the model's objective.
    pub fn score(&mut self, source: &mut dyn Source) -> Result<()> {
        source.score(&self.model).map(|log_likelihood| self.record(log_likelihood))
    }

    pub fn into_fit(self, stop: Stop) -> Fit {
        /// A state with fewer expected exits than this was never seen to end.
        const NO_EXITS: f64 = 0.05;
        let Self { model, log_likelihood, history, iterations, passes, goal, exits, .. } = self;
        let MStep { unvisited, collapsed } = self.repairs;
        let is_absorbing = |&state: &usize| {
            model.chain.end.is_none() && exits[state].0 < NO_EXITS && exits[state].1 >= 1.0
        };
        // The end counts of a single sequence are the posterior at its last row.
        let sequences: f64 = self.end.iter().sum();
        let rows = sequences + exits.iter().map(|(_, moves)| moves).sum::<f64>();
        let last_state = ((sequences - 1.0).abs() < 1e-9).then_some(self.end);
        let absorbing = (0..exits.len()).filter(is_absorbing).collect();
        Fit {
            model,
            log_likelihood,
            history,
            iterations,
            passes,
            stop,
            unvisited,
            collapsed,
            absorbing,
            rows,
            sequences,
            objective: goal,
            last_state,
        }
    }

    fn record(&mut self, log_likelihood: f64) {
        self.log_likelihood = Some(log_likelihood);
        self.history.push(log_likelihood + self.goal.log_prior(&self.model));
    }

    /// Extrapolates, and adopts the result if it is no worse. An M-step follows the
    /// extrapolation, so that only models within every floor and constraint are ever adopted.
    fn leap(&mut self, source: &mut dyn Source) -> Result<Option<Statistics>> {
        let to_beat = self.objective();
        let Some(accelerator) = &mut self.accelerator else { return Ok(None) };
        let Some(mut model) = accelerator.extrapolate(&self.model, &self.goal) else {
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
            && let Ok(repairs) = self.goal.m_step(&mut model, &statistics)
            && let Some(statistics) = e_step(&model)?
            && statistics.log_likelihood + self.goal.log_prior(&model) >= to_beat
        {
            (self.model, self.repairs) = (model, repairs);
            return Ok(Some(statistics));
        }
        accelerator.overshot();
        Ok(None)
    }
}
