//! A whole fit: the search for a start, and then Baum-Welch.

use super::alphabet::Alphabets;
use super::em::EmRun;
use super::loose_slopes::add_loose_slopes;
use super::report::{Control, Fit, Progress, Stage, Stop};
use super::settings::Training;
use super::source::{Batches, InMemory, ModelledStretches, Source, for_each_batch};
use super::stretches::last_state;
use super::subsample::Subsample;
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::limits;
use crate::model::{Hmm, Objective, Smoothing};
use crate::params::Params;
use crate::train::search::strategy::{Found, SearchData, has_labels};

/// The copies of a model that an iteration may hold at once, in one form or another.
const ITERATION_COPIES: usize = 7;

impl Training {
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
        if self.initialises(&model)?
            && model.variational.is_none()
            && !self.blanks(&model)?.held_kinds().contains(Params::PROBABILITIES)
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
        model: Hmm,
        data: &Dataset,
        progress: &mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Fit> {
        let sample =
            if self.needs_sample(&model)? { Subsample::new(self, &model).of(data)? } else { None };
        let source = InMemory { engine, data: &data.laid_out() };
        let mut fit =
            self.fit_from(engine, model, Some(sample.as_ref().unwrap_or(data)), source, progress)?;
        if fit.stop != Stop::Cancelled && (fit.last_state.is_none() || data.n_sequences() > 1) {
            fit.last_state = last_state(engine, &fit.model, data);
        }
        Ok(fit)
    }

    /// Trains on data that need not fit in memory. Each call of `batches` must yield the same
    /// batches of whole sequences. The result is that of [`fit`](Self::fit), to rounding.
    pub fn fit_batches<'a, B: IntoIterator<Item = Result<Dataset<'a>>>>(
        &self,
        engine: &Engine,
        model: Hmm,
        mut batches: impl FnMut() -> B,
        progress: impl FnMut(&Progress) -> Control,
    ) -> Result<Fit> {
        model.validate()?;
        let mut sample = None;
        if self.needs_sample(&model)? {
            let mut subsample = Subsample::new(self, &model);
            for_each_batch(batches(), |batch| {
                batch.check(&model, engine)?;
                subsample.add(batch)
            })?;
            sample = Some(subsample.finish()?);
        }
        self.fit_from(engine, model, sample.as_ref(), Batches(engine, batches), progress)
    }

    /// Searches for a start on `sample`, then iterates on the statistics of `source`.
    /// The sample, such as a [`Subsample`], is needed only if something is initialised, or if a
    /// variational prior has tables that are unset.
    pub fn fit_from(
        &self,
        engine: &Engine,
        mut model: Hmm,
        sample: Option<&Dataset>,
        source: impl Source,
        mut progress: impl FnMut(&Progress) -> Control,
    ) -> Result<Fit> {
        self.validate()?;
        model.validate()?;
        limits::check_memory(ITERATION_COPIES * model.bytes())?;
        let mut source = ModelledStretches(engine, source);
        if !model.covariates.is_empty() {
            let of_sample = || sample.map(|it| engine.covariate_spread(&model, it));
            let spread = source.covariate_spread(&model)?.map(Ok).or_else(of_sample).transpose()?;
            if let Some(spread) = spread {
                let sample = if self.initialises(&model)? { sample } else { None };
                sample.map(|it| it.check(&model, engine)).transpose()?;
                model.adapt_to(&spread, sample)?;
            }
        }
        let is_variational = model.variational.is_some();
        if is_variational {
            self.prepare_variational(engine, &mut model, sample)?;
        }
        let mut objective = Objective::new(&model, self.update, None)?;
        let (mut trained, mut cancelled, mut sorted) = (false, false, None);
        if self.initialises(&model)? {
            let sample = sample.ok_or(Error::invalid("sample", "initialising needs one"))?;
            sample.check(&model, engine)?;
            model.adapt_time(sample)?;
            model.adapt_regressions(engine, sample)?;
            let modelled = model.modelled(engine, sample)?;
            let sample = modelled.as_ref().map_or(sample, |it| &it.data);
            let (blanks, trial) = (self.blanks(&model)?, self.trial_data(&model, sample)?);
            // Starts cannot be ranked on an unbounded likelihood, so the search always smooths.
            objective.smoothing = Some(Smoothing::new(engine, &model, &trial));
            let sorts = !is_variational && !has_labels(&model, sample);
            if self.resume.is_none() {
                let data = SearchData { trial: &trial, sample, source: &mut source };
                Found { model, trained, cancelled } =
                    self.search_by_kind(engine, model, data, &objective, &mut progress)?;
                if sorts {
                    model.sort_states(&blanks);
                }
            }
            sorted = (sorts && blanks.held_kinds().is_empty()).then_some(blanks);
            objective.smoothing.take_if(|_| !self.smoothing);
        }
        objective.constrain_posterior(&mut model);
        // A logit takes one step for each pass, and jumps between rows and the lengths of stays are
        // hidden too, so all of those need more.
        let hides_more = model.chain.time.is_some() || model.chain.durations.is_some();
        let accelerate = self.accelerate || model.chain.has_effects() || hides_more;
        let mut run =
            EmRun::new(model, &objective, accelerate, self.resume.clone().unwrap_or_default())?;
        let outcome = match cancelled {
            true => Err(Error::Interrupted),
            false => self.iterate(&mut run, &mut source, &mut progress),
        };
        let stop = match outcome {
            Err(Error::Interrupted) if trained || run.iterations > 0 => Stop::Cancelled,
            outcome => outcome?,
        };
        if let (true, Some((_, statistics))) = (self.initialises(&run.model)?, &run.latest) {
            objective.prune(&mut run.model, statistics);
        }
        let mut fit = Fit::new(run, stop);
        if stop != Stop::Cancelled && fit.iterations > 0 {
            match add_loose_slopes(&mut fit, &objective, &mut source) {
                Ok(()) | Err(Error::Interrupted) => {}
                Err(error) => return Err(error),
            }
        }
        // A cancelled fit is a checkpoint, and so keeps its order.
        if let Some(blanks) = sorted.filter(|_| stop != Stop::Cancelled) {
            let order = fit.model.sort_states(&blanks);
            fit.renumber(&order);
        }
        Ok(fit)
    }

    /// The search that suits this kind of model.
    fn search_by_kind(
        &self,
        engine: &Engine,
        model: Hmm,
        SearchData { trial, sample, source }: SearchData,
        objective: &Objective,
        progress: &mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Found> {
        let data = SearchData { trial, sample, source };
        if model.variational.is_some() {
            return self.search_variational(engine, &model, data, objective, progress);
        }
        let training = self.for_search(&model, data.trial.n_rows());
        if model.chain.time.is_some() {
            training.search_in_time(engine, &model, data, objective, progress)
        } else if model.chain.durations.is_some() {
            training.search_durations(engine, &model, data, objective, progress)
        } else if !model.chain.is_plain() || model.memory() > 0 {
            training.search_and_carry(engine, &model, data, objective, progress)
        } else {
            training.search(engine, model, data, objective, progress)
        }
    }

    /// The one training loop. Cancelling counts as an interruption.
    fn iterate(
        &self,
        run: &mut EmRun,
        source: &mut dyn Source,
        progress: &mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Stop> {
        let mut converged = false;
        while !converged && run.iterations < self.max_iterations {
            let statistics = run.expect(source)?;
            let control = progress(&Progress {
                stage: Stage::Train,
                iteration: run.iterations,
                objective: run.height(),
                log_likelihood: statistics.log_likelihood,
                model: &run.model,
                earlier: &run.history[..run.iterations],
            });
            if control == Control::Cancel {
                return Err(Error::Interrupted);
            }
            let tolerance =
                self.tolerance.unwrap_or_else(|| Self::default_tolerance(statistics.n_rows()));
            converged = control == Control::Finish || run.gained_less_than(tolerance);
            run.maximise(statistics)?;
        }
        if self.score_last {
            run.score(source)?;
        }
        Ok(if converged { Stop::Converged } else { Stop::IterationCap })
    }
}
