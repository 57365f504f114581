//! `baumwelch train`: runs a plan, and decides where its model is saved.

mod advice;
mod checkpoint;
mod new_model;
mod plan;
mod priors;
mod result;
mod signals;
mod timed;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use baumwelch::{Comparison, Criterion, Hmm};

use self::checkpoint::{Checkpoint, Job};
use self::plan::Plan;
use crate::arguments::{self, Train};
use crate::bind::Data;
use crate::output::{check_target, is_stream, tell};
use crate::saved::{Notes, Outcome, TrainingNotes};
use crate::session::Session;

pub fn run(session: &Session, options: &Train) -> Result<()> {
    match &options.output {
        Some(output) => check_output(output, options)?,
        None => check_target(&free_name(Path::new(DEFAULT_OUTPUT), |_| false), [])?,
    }
    let plan = Plan::read(session, options)?;
    // The largest model is refused now if it is past a limit.
    let largest = plan.model(*plan.states.end())?;
    let held_out = plan.held_out(session)?;
    let held_out = held_out.as_ref().map(Data::dataset).transpose()?;
    let criterion = match (&held_out, options.choice.criterion) {
        (Some(held_out), _) => Criterion::HeldOut(held_out),
        (None, Some(arguments::Criterion::Aic)) => Criterion::Aic,
        (None, Some(arguments::Criterion::Bic)) => Criterion::Bic,
        (None, _) if largest.variational.is_some() => Criterion::LowerBound,
        (None, Some(arguments::Criterion::LowerBound)) => {
            bail!("--criterion lower-bound needs --variational")
        }
        (None, None) => Criterion::Bic,
    };
    let settings = || format!("{:?}", (&plan.states, plan.training(), &largest));
    let job = Job::new(&plan.data, &settings);
    let output = options.output.clone().unwrap_or_else(|| default_output(&job));
    let mut checkpoint =
        Checkpoint::open(&job, &output, Duration::from_secs(options.effort.checkpoint_every));
    if let Some(point) = checkpoint.points.last() {
        let (path, iteration) = (checkpoint::path_for(&output), point.earlier.len());
        session.note(format_args!("Resuming from {} at iteration {iteration}.", path.display()));
    }

    let (engine, caught) = signals::catch(&session.engine)?;
    let (candidates, unfinished) = plan.fit_all(session, &engine, criterion, &mut checkpoint)?;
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
            return Ok(caught.deliver()?);
        }
    };
    if !complete {
        notes.outcome = Outcome::Interrupted;
    }
    notes.attach(&mut model)?;
    let replaces = complete || !holds_finished_model(&output);
    let output = if replaces { output } else { free_name(&output, |_| false) };
    model.save(&output)?;
    if complete {
        checkpoint.discard();
    }
    let printed = result::print(&model, &output, comparison.as_ref(), criterion, options.json);
    let output = output.display();
    if complete {
        advice::advise(session, &model, &plan.data, comparison.as_ref());
        session.note(format_args!("Saved {output}."));
    } else {
        tell(format_args!(
            "Interrupted. The best model so far is in {output}; run the same command to go on."
        ));
    }
    caught.deliver()?;
    printed
}

/// A model replaces nothing but another model: `-o *.csv` names a data file as the output.
fn check_output(output: &Path, options: &Train) -> Result<()> {
    ensure!(output.as_os_str() != "-", "the model goes to a file, which `show --json` then prints");
    let gzipped = output.extension().is_some_and(|end| end == "gz");
    ensure!(!gzipped, "a model file is plain JSON, so its name should not end in .gz");
    check_target(output, options.reading.files.iter().chain(&options.choice.held_out))?;
    if output.is_file() && !is_stream(output) {
        let mut start = Vec::new();
        File::open(output)?.take(1 << 20).read_to_end(&mut start)?;
        ensure!(
            start.is_empty() || memchr::memmem::find(&start, b"\"baumwelch-hmm\"").is_some(),
            "{} exists and is not a model; choose another -o, or remove it first",
            output.display()
        );
    }
    Ok(())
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
    !is_stream(path) && path.is_file() && !Hmm::load(path).is_ok_and(interrupted)
}
