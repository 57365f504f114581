//! The search for a variational fit's start.
//!
//! Variational iterations empty a surplus state slowly, and not at all once it has a share of a
//! regime. So the search tries each number of states in use, from one up. Each start is the
//! ordinary search's best model of that size, with the other states empty, and the bound on all the
//! data judges it.

use super::em::EmRun;
use super::report::{Control, Progress};
use super::search::strategy::{Found, SearchData, has_labels};
use super::settings::Training;
use super::source::Source;
use super::subsample::Subsample;
use crate::data::{Channel, Dataset};
use crate::dynamics::Chain;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::matrix::Matrix;
use crate::model::{Freedom, Hmm, Hyperparameters, Objective, Variational};
use crate::params::{Params, Selector, is_default};

/// The search ends after this many sizes in a row that are no better than the best.
const PATIENCE: usize = 3;
/// Beyond this many states, each size is larger than the last by that share of it.
const GROWTH: usize = 5;
/// The most passes over all the data that a start gets before it is judged.
const JUDGING_PASSES: usize = 100;
/// A gain in the bound below this does not justify more states, and ends those passes.
const LEAST_GAIN: f64 = 0.01;
/// On large data, so does a gain below this for each row.
const LEAST_GAIN_A_ROW: f64 = 1e-6;

/// One search's fixed parts, and its best start so far.
struct Ladder<'a> {
    training: &'a Training,
    engine: &'a Engine,
    /// Its posterior is the prior, but for the tables that were supplied.
    model: &'a Hmm,
    blanks: Freedom,
    objective: &'a Objective,
    data: SearchData<'a>,
    progress: &'a mut dyn FnMut(&Progress) -> Control,
    best: Option<Start>,
}

struct Start {
    model: Hmm,
    bound: f64,
    /// The number of states with which it began.
    size: usize,
}

impl Training {
    /// Readies a valid variational model: the prior gets its defaults from `sample`, and the
    /// posterior begins as the prior wherever it is to be initialised.
    pub(super) fn prepare_variational(
        &self,
        engine: &Engine,
        model: &mut Hmm,
        sample: Option<&Dataset>,
    ) -> Result<()> {
        if self.accelerate {
            return Err(Error::invalid("variational Bayes", "it cannot be accelerated"));
        }
        if let Some(sample) = sample {
            sample.check(model, engine)?;
            model.complete_prior(engine, sample);
        }
        if self.resume.is_none() {
            let blanks = self.blanks(model)?;
            if let Some(Variational { prior, posterior, .. }) = &mut model.variational {
                copy_where(posterior, prior, |parameter| !blanks.tables[parameter].is_empty());
            }
        }
        model.validate()?;
        model.complete_variational()?;
        model.summarise_posterior();
        Ok(())
    }

    /// The start with the highest bound for a [prepared](Self::prepare_variational) model.
    pub(super) fn search_variational<'a>(
        &'a self,
        engine: &'a Engine,
        model: &'a Hmm,
        data: SearchData<'a>,
        objective: &'a Objective,
        progress: &'a mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Found> {
        let blanks = self.blanks(model)?;
        let mut ladder =
            Ladder { training: self, engine, model, blanks, objective, data, progress, best: None };
        let cancelled = match ladder.climb() {
            Err(Error::Interrupted) if ladder.best.is_some() => true,
            outcome => outcome.map(|()| false)?,
        };
        let mut found = ladder.best.map_or_else(|| model.clone(), |best| best.model);
        if let (Some(found), Some(given)) = (&mut found.variational, &model.variational) {
            let is_supplied = |parameter: usize| ladder.blanks.tables[parameter].is_empty();
            copy_where(&mut found.posterior, &given.posterior, is_supplied);
        }
        Ok(Found { model: found, trained: true, cancelled })
    }
}

impl Ladder<'_> {
    fn climb(&mut self) -> Result<()> {
        let (states, prior) = (self.model.n_states(), &self.model.complete_variational()?.prior);
        let searches = self.training.starts != Some(1);
        // Only a sample of all the rows shows how many states are known.
        let is_whole =
            !Subsample::new(self.training, self.model).may_be_partial(self.data.sample.n_rows());
        let can_resize = searches
            && Params::CHAIN.contains(self.blanks.held_kinds())
            && self.data.sample.channels().keys().all(|&it| it == Channel::KnownStates && is_whole)
            && !prior.dirichlets().any(|table| table.values().contains(&0.0));
        if can_resize {
            self.try_sizes(states)?;
        } else {
            self.try_size(states)?;
        }
        // A prior that tells the states apart is a start in itself.
        let differs = |means: Matrix| means.rows().any(|row| row != &means[0]);
        if searches && self.model.emissions.iter().any(|emission| differs(emission.means())) {
            self.judge(self.model.clone(), states)?;
        }
        Ok(())
    }

    /// Tries growing sizes until that stops paying, and then the neighbours of the best.
    fn try_sizes(&mut self, states: usize) -> Result<()> {
        let known = self.data.sample.channels().get(&Channel::KnownStates);
        let least =
            known.and_then(|it| it.largest(self.engine)).map_or(1, |last| last as usize + 1);
        let (mut tried, mut failures) = (vec![least], 0);
        self.try_size(least)?;
        while let Some(&last) = tried.last().filter(|&&last| last < states && failures < PATIENCE) {
            let size = states.min(last + (last / GROWTH).max(1));
            failures = if self.try_size(size)? { 0 } else { failures + 1 };
            tried.push(size);
        }
        while let Some(best) = &self.best
            && let Some(size) = [best.size - 1, best.size + 1]
                .into_iter()
                .find(|size| (least..=states).contains(size) && !tried.contains(size))
        {
            self.try_size(size)?;
            tried.push(size);
        }
        Ok(())
    }

    /// Judges the start that uses this many states, and says whether it is the best so far.
    fn try_size(&mut self, size: usize) -> Result<bool> {
        let mut small = with_first_states(self.model, size)?;
        let variational = small.variational.take();
        let mut point = self.point_estimate(small)?;
        let statistics = self.data.source.e_step(&point)?;
        point.variational = variational;
        let smoothing = self.objective.smoothing.as_ref();
        Objective::new(&point, Params::all(), smoothing)?.m_step(&mut point, &statistics)?;

        let mut start = self.model.clone();
        if let (Some(whole), Some(part)) = (&mut start.variational, &point.variational) {
            overlay(&mut whole.posterior, &part.posterior);
        }
        self.judge(start, size)
    }

    /// What the ordinary search makes of a plain model, with its states in their usual order.
    fn point_estimate(&mut self, model: Hmm) -> Result<Hmm> {
        let mut training = Training { update: Params::all(), ..self.training.clone() };
        if model.n_states() < self.model.n_states() {
            (training.initialise, training.supplied) = (Params::all(), Vec::new());
        }
        // Tables with outcomes that the prior rules out start as its means, since zeros stay zeros.
        let with_zeros = model.parameters().into_iter().filter(|it| {
            it.spec.domain.outcomes(1, 1).is_some() && it.values.values().contains(&0.0)
        });
        training.supplied.extend(with_zeros.map(|it| Selector {
            emission: it.emission.map(|index| index.to_string()),
            name: it.spec.name.into(),
            states: Vec::new(),
        }));
        let objective = Objective::new(&model, Params::all(), self.objective.smoothing.as_ref())?;
        let SearchData { trial, sample, source } = &mut self.data;
        let (sorts, blanks) = (!has_labels(&model, sample), training.blanks(&model)?);
        let data = SearchData { trial, sample, source: *source };
        let Found { mut model, cancelled, .. } =
            training.search(self.engine, model, data, &objective, self.progress)?;
        if cancelled {
            return Err(Error::Interrupted);
        }
        if sorts {
            model.sort_states(&blanks);
        }
        Ok(model)
    }

    /// Iterates on a start briefly, and keeps it if it is the best so far.
    fn judge(&mut self, mut model: Hmm, size: usize) -> Result<bool> {
        self.objective.constrain_posterior(&mut model);
        let mut run = EmRun::new(model, self.objective, false, Vec::new())?;
        let source: &mut dyn Source = self.data.source;
        let mut statistics = run.expect(source)?;
        let passes = JUDGING_PASSES.min(self.training.max_iterations);
        let tolerance = LEAST_GAIN.max(LEAST_GAIN_A_ROW * statistics.n_rows());
        let to_beat = self.best.as_ref().map_or(f64::NEG_INFINITY, |best| best.bound);
        // It also stops where its latest gain, in every pass that is left, would not catch up.
        let needed = |run: &EmRun| (to_beat - run.height()) / (passes - run.passes) as f64;
        while run.passes < passes && !run.gained_less_than(tolerance.max(needed(&run))) {
            run.maximise(statistics)?;
            statistics = run.expect(source)?;
        }
        let bound = run.height();
        let is_best = self.best.as_ref().is_none_or(|best| {
            bound > best.bound + if size < best.size { -LEAST_GAIN } else { LEAST_GAIN }
        });
        if is_best {
            self.best = Some(Start { model: run.model, bound, size });
        }
        Ok(is_best)
    }
}

/// Copies the tables that describe the `chosen` of the model's parameters.
fn copy_where(to: &mut Hyperparameters, from: &Hyperparameters, chosen: impl Fn(usize) -> bool) {
    for ((to, from), parameter) in to.tables_mut().zip(from.tables()).zip(from.parameters()) {
        if chosen(parameter) && !is_default(from) {
            to.clone_from(from);
        }
    }
}

/// Copies what two distributions over different numbers of states say of the states in both.
fn overlay(to: &mut Hyperparameters, from: &Hyperparameters) {
    let states = [&*to, from].map(|it| it.start.n_columns());
    let common = states[0].min(states[1]);
    for (index, (to, from)) in to.tables_mut().zip(from.tables()).enumerate() {
        // The chain's columns are states, and then any end.
        let (first, rest) = if index < Chain::SPECS.len() { (common, states) } else { (0, [0, 0]) };
        for (to, from) in to.rows_mut().zip(from.rows()) {
            to[..first].copy_from_slice(&from[..first]);
            to[rest[0]..].copy_from_slice(&from[rest[1]..]);
        }
    }
}

/// A variational model cut down to its first `states` states.
fn with_first_states(model: &Hmm, states: usize) -> Result<Hmm> {
    let (mut small, whole) = (model.clone(), model.complete_variational()?);
    let cut = |table: &mut Matrix| {
        *table = Matrix::from_fn(table.n_rows().min(states), table.n_columns(), |i, j| table[i][j]);
    };
    small.state_names.clear();
    small.chain = Chain::blank(states, model.chain.end.is_some())?;
    for emission in &mut small.emissions {
        emission.tables_mut().parameters_mut().into_iter().for_each(|(_, table)| cut(table));
    }
    let [prior, posterior] = [&whole.prior, &whole.posterior].map(|whole| {
        let mut part = Hyperparameters {
            start: Matrix::filled(1, states, 0.0),
            transitions: small.chain.moves().into_owned(),
            emissions: whole.emissions.clone(),
        };
        part.tables_mut().for_each(cut);
        overlay(&mut part, whole);
        part
    });
    small.variational = Some(Variational { prior, posterior, ..*whole });
    small.summarise_posterior();
    Ok(small)
}
