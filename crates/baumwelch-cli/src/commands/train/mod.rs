//! `baumwelch train`.

mod checkpoint;
mod new_model;
mod result;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use baumwelch::{
    Candidate, Comparison, Control, Criterion, Engine, Error, Hmm, Params, Progress, Stage,
    Training,
};
use signal_hook::consts::{SIGINT, SIGTERM};

use self::checkpoint::{Checkpoint, Job};
use crate::Session;
use crate::arguments::{self, Reading, Train};
use crate::bind::{self, Data, Family};
use crate::output::text::{counted, label, quoted_list};
use crate::output::{check_target, tell};
use crate::read::Kind;
use crate::saved::{InputNotes, Notes, Outcome, TrainingNotes};
use crate::session::style;

/// The exit code of a program that Ctrl-C stopped.
const INTERRUPTED: u8 = 130;

/// A model, and how its training went.
type Trained = (Hmm, TrainingNotes);

/// The data, and the models to fit to them.
struct Plan<'a> {
    options: &'a Train,
    data: Data,
    states: RangeInclusive<usize>,
    known_states: Vec<String>,
    given: Option<Hmm>,
}

pub fn run(session: &Session, options: &Train) -> Result<u8> {
    let to_terminal = options.output.as_ref().is_some_and(|path| path == "-");
    ensure!(!to_terminal, "the model goes to a file, which `show --json` then prints");
    let inputs = options.reading.files.iter().chain(&options.effort.held_out);
    check_target(options.output.as_deref().unwrap_or(Path::new(DEFAULT_OUTPUT)), inputs)?;
    let plan = Plan::read(session, options)?;
    // The largest model is refused now if it is past a limit.
    let largest = plan.model(*plan.states.end())?;
    let held_out = plan.held_out(session)?;
    let held_out = held_out.as_ref().map(Data::dataset).transpose()?;
    let criterion = match (&held_out, options.effort.criterion) {
        (Some(held_out), _) => Criterion::HeldOut(held_out),
        (None, arguments::Criterion::Aic) => Criterion::Aic,
        (None, arguments::Criterion::Bic) => Criterion::Bic,
    };
    let settings = || format!("{:?}", (&plan.states, plan.training(), &largest));
    let job = Job::new(&plan.data, &settings);
    let output = options.output.clone().unwrap_or_else(|| default_output(&job));
    let mut checkpoint =
        Checkpoint::open(&job, &output, Duration::from_secs(options.effort.checkpoint_every));
    if let Some(point) = checkpoint.points.last() {
        let path = checkpoint::path_for(&output);
        session.note(format_args!(
            "Resuming from {} at iteration {}.",
            path.display(),
            point.earlier.len()
        ));
    }

    let (candidates, unfinished) = plan.fit_all(session, criterion, &mut checkpoint)?;
    let complete = candidates.len() == plan.states.clone().count();
    if !complete {
        checkpoint.write();
    }
    let comparison = (!candidates.is_empty())
        .then(|| Comparison::of(&session.engine, candidates, criterion))
        .transpose()?;
    let (mut model, mut notes) = match (&comparison, unfinished) {
        (Some(comparison), _) => plan.finished(&comparison.candidates[comparison.best]),
        (None, Some(unfinished)) => unfinished,
        (None, None) => {
            tell("Interrupted before anything was learnt; no model was saved.");
            return Ok(INTERRUPTED);
        }
    };
    if !complete {
        notes.outcome = Outcome::Interrupted;
    }
    notes.attach(&mut model)?;
    let output = if complete || !holds_finished_model(&output) {
        output
    } else {
        free_name(&output, |_| false)
    };
    model.save(&output)?;
    if complete {
        checkpoint.discard();
    }
    result::print(&model, &output, comparison.as_ref(), criterion, options.json)?;
    if complete {
        session.note(format_args!("Saved {}.", output.display()));
        return Ok(0);
    }
    tell(format_args!(
        "Interrupted. The best model so far is in {}; run the same command to go on.",
        output.display()
    ));
    Ok(INTERRUPTED)
}

const DEFAULT_OUTPUT: &str = "model.json";

/// A name that overwrites nothing, unless this very job was stopped under it.
fn default_output(job: &Job) -> PathBuf {
    free_name(Path::new(DEFAULT_OUTPUT), |path| job.saved_points(path).is_some())
}

/// The first of `model.json`, `model-2.json` and so on that is unused or `ours`.
fn free_name(path: &Path, ours: impl Fn(&Path) -> bool) -> PathBuf {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let numbered = (2..).map(|number: u64| path.with_file_name(format!("{stem}-{number}.json")));
    let unused = |path: &Path| !path.exists() && !checkpoint::path_for(path).exists();
    let mut names = std::iter::once(path.to_owned()).chain(numbered);
    names.find(|path| unused(path) || ours(path)).expect("the names never run out")
}

/// An interrupted run does not replace such a file.
fn holds_finished_model(path: &Path) -> bool {
    let interrupted = |model: Hmm| {
        TrainingNotes::of(&model).is_some_and(|notes| notes.outcome == Outcome::Interrupted)
    };
    path.is_file() && !Hmm::load(path).is_ok_and(interrupted)
}

/// An engine that stops at the first Ctrl-C or request to terminate. A second ends the process.
fn interruptible(engine: &Engine) -> Result<Engine> {
    let asked = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_shutdown(SIGINT, INTERRUPTED.into(), asked.clone())?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, asked.clone())?;
    }
    Ok(engine.clone().with_interrupt(move || asked.load(Ordering::Relaxed)))
}

impl<'a> Plan<'a> {
    fn read(session: &Session, options: &'a Train) -> Result<Self> {
        let given = options.shape.init.as_ref().map(Hmm::load).transpose()?;
        let (data, known_states) = match &given {
            Some(model) => (bind::for_model(session, model, &options.reading, false)?, Vec::new()),
            None => bind::for_new_model(session, &options.reading, &options.shape.family)?,
        };
        let implied = given.as_ref().map_or(known_states.len(), Hmm::n_states);
        let states = options.states.clone().unwrap_or(implied..=implied);
        ensure!(
            given.is_none() || states == (implied..=implied),
            "the model of --init has {}",
            counted(implied, "state")
        );
        ensure!(*states.start() > 0, "the state column is empty; say --states");
        let describe = |part: &bind::Part| match (data.kind, part.family) {
            (Kind::Table, Family::Categorical) => {
                format!(
                    "{} is categorical with {}",
                    label(&part.columns[0]),
                    counted(part.symbols.len(), "symbol")
                )
            }
            (Kind::Table, family) => {
                let verb = if part.columns.len() == 1 { "is" } else { "are" };
                format!("{} {verb} {family}", quoted_list(&part.columns).replace('"', ""))
            }
            _ => counted(part.symbols.len(), "symbol"),
        };
        let parts: Vec<_> = data.parts.iter().map(describe).collect();
        session.note(format_args!("Read {}: {}.", data.size(), parts.join("; ")));
        Ok(Self { options, data, states, known_states, given })
    }

    /// The untrained model of this many states, with all that later commands need to know.
    fn model(&self, states: usize) -> Result<Hmm> {
        let Train { reading, shape, priors, .. } = self.options;
        let mut model = match &self.given {
            Some(given) => given.clone(),
            None => new_model::blank(states, &self.known_states, &self.data, shape)?,
        };
        new_model::set_priors(&mut model, priors)?;
        model.column_names = self.data.parts.iter().flat_map(|part| part.columns.clone()).collect();
        let earlier = InputNotes::of(&model).unwrap_or_default();
        let notes = InputNotes {
            format: Some(self.data.kind),
            by: (self.data.kind == Kind::Text)
                .then(|| reading.by.or(earlier.by).unwrap_or_default()),
            case: reading.case.or(earlier.case),
            sequence_column: self.data.sequence_column.clone(),
        };
        notes.attach(&mut model)?;
        model.metadata.remove(TrainingNotes::KEY);
        checkpoint::strip(&mut model);
        Ok(model)
    }

    fn held_out(&self, session: &Session) -> Result<Option<Data>> {
        let files = self.options.effort.held_out.clone();
        if files.is_empty() {
            return Ok(None);
        }
        let reading = Reading { files, columns: Vec::new(), ..self.options.reading.clone() };
        bind::for_model(session, &self.model(*self.states.start())?, &reading, false).map(Some)
    }

    fn training(&self) -> Training {
        let (effort, usual) = (&self.options.effort, Training::default());
        Training {
            initialise: if self.given.is_some() { Params::empty() } else { Params::all() },
            max_iterations: effort.iterations.map_or(usual.max_iterations, |most| most as usize),
            tolerance: effort
                .tolerance
                .map(|gain| if gain == 0.0 { f64::NEG_INFINITY } else { gain }),
            seed: effort.seed,
            starts: effort.starts.map(usize::from),
            accelerate: effort.accelerate,
            ..usual
        }
    }

    /// The finished fits and, after an interruption, the latest model of the next one.
    fn fit_all(
        &self,
        session: &Session,
        criterion: Criterion,
        checkpoint: &mut Checkpoint,
    ) -> Result<(Vec<Candidate>, Option<Trained>)> {
        let (engine, dataset) = (interruptible(&session.engine)?, self.data.dataset()?);
        let mut candidates = Vec::new();
        for (index, states) in self.states.clone().enumerate() {
            let (model, resume) = match checkpoint.points.get(index).cloned() {
                Some(point) => (point.model, Some(point.earlier)),
                None => (self.model(states)?, None),
            };
            let training = Training { resume, ..self.training() };
            let bar = session.spinner("searching for a start");
            bar.set_style(style("{spinner} {elapsed} {prefix} [{bar:20}] {wide_msg}"));
            bar.set_prefix(counted(states, "state"));
            bar.set_length(training.max_iterations as u64);
            // The best start while the search lasts, and then the latest objective.
            let (mut best_start, mut objective) = (None, None);
            let mut report = |progress: &Progress| {
                if progress.stage == Stage::Search {
                    best_start = Some(progress.model.clone());
                    return Control::Continue;
                }
                objective = Some(progress.objective);
                bar.set_position(progress.iteration as u64);
                bar.set_message(format!(
                    "iteration {}: {:.4}",
                    progress.iteration, progress.objective
                ));
                checkpoint.record(index, progress);
                Control::Continue
            };
            match training.candidate(&engine, model, &dataset, criterion, &mut report) {
                Ok(candidate) => candidates.push(candidate),
                Err(Error::Interrupted) => {
                    let latest = match checkpoint.points.get(index).cloned() {
                        Some(mut point) => {
                            point.earlier.extend(objective);
                            let likelihood =
                                objective.map(|value| value - point.model.log_prior(Params::all()));
                            Some((
                                point.model,
                                self.notes(Outcome::Interrupted, likelihood, point.earlier),
                            ))
                        }
                        None => best_start.map(|model| {
                            (model, self.notes(Outcome::Interrupted, None, Vec::new()))
                        }),
                    };
                    return Ok((candidates, latest));
                }
                Err(error) => return Err(self.data.explain(error)),
            }
        }
        Ok((candidates, None))
    }

    fn finished(&self, Candidate { fit, .. }: &Candidate) -> Trained {
        let converged = fit.stop == baumwelch::Stop::Converged;
        let outcome = if converged { Outcome::Converged } else { Outcome::IterationLimit };
        result::warn(fit, !converged && self.options.effort.tolerance != Some(0.0));
        (fit.model.clone(), self.notes(outcome, fit.log_likelihood, fit.history.clone()))
    }

    fn notes(
        &self,
        outcome: Outcome,
        log_likelihood: Option<f64>,
        history: Vec<f64>,
    ) -> TrainingNotes {
        let (steps, sequences) = (self.data.sequences.steps(), self.data.sequences.lengths.len());
        TrainingNotes {
            steps,
            sequences,
            seed: self.options.effort.seed,
            outcome,
            log_likelihood,
            history,
        }
    }
}
