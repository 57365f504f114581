//! Training: a search for a good start, then Baum-Welch.

mod accelerate;
mod alphabet;
mod climb;
mod features;
mod kmeans;
mod online;
mod runner;
mod search;
mod select;
mod source;
mod starts;
mod stretches;
mod subsample;

pub use online::Online;
pub use select::{Candidate, Comparison, Criterion};
pub use source::Source;
pub use subsample::Subsample;

use crate::{Dataset, Emission, Engine, Error, Hmm, Objective, Params, Result, Smoothing, limits};
use alphabet::Alphabets;
use climb::Climb;
use source::{Batches, InMemory};

/// The copies of a model that an iteration may hold at once, in one form or another.
const ITERATION_COPIES: usize = 7;

/// How to train a model. The default initialises everything and runs to convergence.
///
/// ```
/// use baumwelch::emission::Categorical;
/// use baumwelch::{Chain, Dataset, Engine, Hmm, Observations, Training};
///
/// let symbols: Vec<u8> = [0, 0, 0, 0, 1, 1, 1, 1].repeat(10);
/// let data = Dataset::new(Observations::symbols(symbols))?;
/// let blank = Hmm::new(Chain::uniform(2)?, Categorical::blank(2, 2)?)?;
/// let fit = Training::default().fit(&Engine::new(), blank, &data)?;
/// assert!(fit.model.emissions[0].means()[0][0] > 0.99);
/// # Ok::<(), baumwelch::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Training {
    /// The parameters to find a start for. The others start as the model has them.
    pub initialise: Params,
    /// The parameters that iterations change.
    pub update: Params,
    /// The most iterations after the search.
    pub max_iterations: usize,
    /// Training ends with the first iteration that finds its predecessor to have raised the
    /// objective by less than this; -∞ never ends it. `None` means the
    /// [`default_tolerance`](Self::default_tolerance).
    pub tolerance: Option<f64>,
    /// The seed of every random choice.
    pub seed: u64,
    /// How many starts the search tries. `None` suits the number to the model and the data.
    pub starts: Option<usize>,
    /// Whether a fit that chooses its own start adds a weak [`Smoothing`] prior to the parameters
    /// that have none. A fit from a supplied start never does.
    pub smoothing: bool,
    /// Whether iterations may extrapolate. The objective still never falls.
    pub accelerate: bool,
    /// Whether to spend a last pass on the returned model's entry in the history.
    pub score_last: bool,
    /// Continues from a checkpoint, without a search: the [`Progress::earlier`] that came with
    /// the model. With the other settings unchanged and no acceleration, the result is that of
    /// an uninterrupted run.
    pub resume: Option<Vec<f64>>,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            initialise: Params::all(),
            update: Params::all(),
            max_iterations: 1000,
            tolerance: None,
            seed: 0,
            starts: None,
            smoothing: true,
            accelerate: false,
            score_last: true,
            resume: None,
        }
    }
}

/// What training is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Comparing starts, perhaps on a subsample.
    Search,
    /// Iterating on all the data.
    Train,
}

/// A report made after each round of the search and after each E-step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What training is doing.
    pub stage: Stage,
    /// The iterations that led to `model`, or the round of the search; from 0.
    pub iteration: usize,
    /// The log-likelihood plus the log prior of `model`.
    pub objective: f64,
    /// Its log-likelihood alone.
    pub log_likelihood: f64,
    /// The best model so far.
    pub model: &'a Hmm,
    /// The objectives of the iterations before this one; empty during the search.
    pub earlier: &'a [f64],
}

/// The answer to a [`Progress`] report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// Go on.
    Continue,
    /// Count this stage as converged. An iteration still completes its M-step.
    Finish,
    /// Stop now, with the reported model.
    Cancel,
}

/// Why training ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The objective rose by less than the tolerance.
    Converged,
    /// It reached [`Training::max_iterations`] first.
    IterationCap,
    /// It was cancelled or interrupted, and the model is the best so far.
    Cancelled,
}

/// A trained model, and how it came about.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fit {
    /// The trained model.
    pub model: Hmm,
    /// The model's log-likelihood, unless an interruption or [`Training::score_last`] left it out.
    pub log_likelihood: Option<f64>,
    /// The log-likelihood plus the log prior after each number of iterations, from 0. The
    /// returned model's entry is last; it is absent where `log_likelihood` is.
    pub history: Vec<f64>,
    /// The iterations after the search.
    pub iterations: usize,
    /// The E-steps on all the data. Acceleration makes more than one an iteration.
    pub passes: usize,
    /// Why training ended.
    pub stop: Stop,
    /// States with no expected visits, which kept their parameters.
    pub unvisited: Vec<usize>,
    /// States that collapsed onto tied values, so that only rounding limits their likelihood.
    /// Smoothing prevents that, unless every column is constant.
    pub collapsed: Vec<usize>,
    /// States that the data enter and never leave.
    pub absorbing: Vec<usize>,
    /// The rows of the data, each counted by its weight; 0 without any iteration.
    pub rows: f64,
    /// The sequences, likewise.
    pub sequences: f64,
    /// What was maximised, with any smoothing. Further M-steps should go on with it.
    pub objective: Objective,
    /// After a fit in memory or to one sequence, the probability of each state at the last row of the last sequence.
    pub last_state: Option<Vec<f64>>,
}

impl Training {
    /// The tolerance for this many rows where none is given: (rows / 10⁶)², kept from 10⁻⁶ to
    /// 10⁻², and at least 10⁻⁸ a row. Where passes are cheap, it buys more digits.
    pub fn default_tolerance(rows: f64) -> f64 {
        (rows / 1e6).powi(2).clamp(1e-6, 1e-2).max(1e-8 * rows)
    }

    /// Trains `model`, which gives the shape, the priors and whatever is not initialised.
    pub fn fit(&self, engine: &Engine, model: Hmm, data: &Dataset) -> Result<Fit> {
        self.fit_with(engine, model, data, |_| Control::Continue)
    }

    /// [`fit`](Self::fit), with reports to `progress`.
    ///
    /// Cancelling, or interrupting the engine, gives the best model so far with
    /// [`Stop::Cancelled`], or [`Error::Interrupted`] if nothing has been trained yet.
    pub fn fit_with(
        &self,
        engine: &Engine,
        mut model: Hmm,
        data: &Dataset,
        mut progress: impl FnMut(&Progress) -> Control,
    ) -> Result<Fit> {
        model.validate()?;
        data.check(&model, engine)?;
        if self.initialise.contains(Params::PROBABILITIES)
            && let Some((alphabets, compact, data)) = Alphabets::compact(&model, data)?
        {
            let mut report = |compact: &Progress| {
                alphabets.expand(compact.model, &mut model);
                progress(&Progress { model: &model, ..*compact })
            };
            let fit = self.fit_in_memory(engine, compact, &data, &mut report)?;
            alphabets.expand(&fit.model, &mut model);
            return Ok(Fit { model, ..fit });
        }
        self.fit_in_memory(engine, model, data, &mut progress)
    }

    fn fit_in_memory(
        &self,
        engine: &Engine,
        mut model: Hmm,
        data: &Dataset,
        progress: &mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Fit> {
        let sample = if self.initialises(&mut model) {
            Subsample::new(self, &model).of(data)?
        } else {
            None
        };
        let source = InMemory { engine, data: &data.laid_out() };
        let mut fit =
            self.fit_from(engine, model, Some(sample.as_ref().unwrap_or(data)), source, progress)?;
        if fit.stop != Stop::Cancelled && (fit.last_state.is_none() || data.n_sequences() > 1) {
            fit.last_state = stretches::last_state(engine, &fit.model, data);
        }
        Ok(fit)
    }

    /// Trains on data that need not fit in memory. Each call of `batches` must yield the same
    /// batches of whole sequences. The result is that of [`fit`](Self::fit), to rounding.
    pub fn fit_batches<'a, B: IntoIterator<Item = Result<Dataset<'a>>>>(
        &self,
        engine: &Engine,
        mut model: Hmm,
        mut batches: impl FnMut() -> B,
        progress: impl FnMut(&Progress) -> Control,
    ) -> Result<Fit> {
        model.validate()?;
        let mut sample = None;
        if self.initialises(&mut model) {
            let mut subsample = Subsample::new(self, &model);
            source::for_each_batch(batches(), |batch| {
                batch.check(&model, engine)?;
                subsample.add(batch)
            })?;
            sample = Some(subsample.finish()?);
        }
        self.fit_from(engine, model, sample.as_ref(), Batches(engine, batches), progress)
    }

    /// Searches for a start on `sample`, then iterates on the statistics of `source`.
    /// The sample, such as a [`Subsample`], is needed only if something is initialised.
    pub fn fit_from(
        &self,
        engine: &Engine,
        mut model: Hmm,
        sample: Option<&Dataset>,
        mut source: impl Source,
        mut progress: impl FnMut(&Progress) -> Control,
    ) -> Result<Fit> {
        self.validate()?;
        model.validate()?;
        limits::check_memory(ITERATION_COPIES * model.bytes())?;
        let sorts = !self.initialise.is_empty() && !has_labels(&model, sample);
        let (mut trained, mut cancelled, mut objective) =
            (false, false, Objective::exact(self.update));
        let mut trial = None;
        if self.initialises(&mut model) {
            let sample = sample.ok_or(Error::invalid("sample", "initialising needs one"))?;
            sample.check(&model, engine)?;
            let data = self.trial_data(&model, sample)?;
            objective.smoothing = Some(Smoothing::new(&model, &data));
            trial = Some((data, sample));
        }
        if let (Some((trial, sample)), None) = (&trial, &self.resume) {
            // Starts cannot be ranked on an unbounded likelihood, so the search always smooths.
            let found = self.search(
                engine,
                model,
                (trial, sample, &mut source),
                &objective,
                &mut progress,
            )?;
            (model, trained, cancelled) = (found.model, found.trained, found.cancelled);
            if sorts {
                model.sort_states(!self.initialise);
            }
        }
        objective.smoothing.take_if(|_| !self.smoothing);
        let earlier = self.resume.clone().unwrap_or_default();
        let mut climb = Climb::new(model, objective, self.accelerate, earlier);
        let outcome = match cancelled {
            true => Err(Error::Interrupted),
            false => self.iterate(&mut climb, &mut source, &mut progress),
        };
        let stop = match outcome {
            Err(Error::Interrupted) if trained || climb.iterations > 0 => Stop::Cancelled,
            outcome => outcome?,
        };
        let mut fit = climb.into_fit(stop);
        // A cancelled fit is a checkpoint, and so keeps its order.
        if sorts && stop != Stop::Cancelled && self.initialise.contains(fit.model.kinds()) {
            let order = fit.model.sort_states(Params::empty());
            for states in [&mut fit.unvisited, &mut fit.collapsed, &mut fit.absorbing] {
                *states = (0..order.len()).filter(|&new| states.contains(&order[new])).collect();
            }
            fit.last_state =
                fit.last_state.map(|shares| order.iter().map(|&old| shares[old]).collect());
        }
        Ok(fit)
    }

    /// The one training loop. Cancelling counts as an interruption.
    fn iterate(
        &self,
        climb: &mut Climb,
        source: &mut dyn Source,
        progress: &mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Stop> {
        let mut stop = Stop::IterationCap;
        while stop == Stop::IterationCap && climb.iterations < self.max_iterations {
            let statistics = climb.expect(source)?;
            let control = progress(&Progress {
                stage: Stage::Train,
                iteration: climb.iterations,
                objective: climb.objective(),
                log_likelihood: statistics.log_likelihood,
                model: &climb.model,
                earlier: &climb.history[..climb.iterations],
            });
            if control == Control::Cancel {
                return Err(Error::Interrupted);
            }
            let tolerance =
                self.tolerance.unwrap_or_else(|| Self::default_tolerance(statistics.n_rows()));
            if control == Control::Finish || climb.gained_less_than(tolerance) {
                stop = Stop::Converged;
            }
            climb.maximise(&statistics)?;
        }
        if self.score_last {
            climb.score(source)?;
        }
        Ok(stop)
    }

    fn validate(&self) -> Result<()> {
        if self.tolerance.is_some_and(f64::is_nan) {
            return Err(Error::invalid("tolerance", "it is not a number"));
        }
        match self.starts {
            Some(0) => Err(Error::invalid("starts", "the search needs at least one")),
            Some(size) if size > search::MAX_STARTS => {
                Err(Error::TooLarge { what: "starts", size, limit: search::MAX_STARTS })
            }
            _ => Ok(()),
        }
    }

    fn initialises(&self, model: &mut Hmm) -> bool {
        !self.initialise.is_empty() && self.initialise.intersects(model.kinds())
    }
}

/// Whether the data tell one state from another.
fn has_labels(model: &Hmm, data: Option<&Dataset>) -> bool {
    model.emissions.iter().any(|emission| matches!(emission, Emission::LogLikelihoods(_)))
        || data.is_some_and(|data| data.known_states.is_some() || data.state_priors.is_some())
}
