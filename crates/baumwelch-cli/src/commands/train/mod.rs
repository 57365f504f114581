//! `baumwelch train`: runs a plan, and decides where its model is saved.

mod checkpoint;
mod new_model;
mod plan;
mod priors;
mod result;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use baumwelch::{Comparison, Criterion, Hmm};

use self::checkpoint::{Checkpoint, Job};
use self::plan::Plan;
use crate::Session;
use crate::arguments::{self, Train};
use crate::bind::Data;
use crate::output::{check_target, tell};
use crate::saved::{Notes, Outcome, TrainingNotes};

/// The exit code of a program that Ctrl-C stopped.
const INTERRUPTED: u8 = 130;

pub fn run(session: &Session, options: &Train) -> Result<u8> {
    let to_terminal = options.output.as_ref().is_some_and(|path| path == "-");
    ensure!(!to_terminal, "the model goes to a file, which `show --json` then prints");
    let gzipped =
        options.output.as_deref().and_then(Path::extension).is_some_and(|end| end == "gz");
    ensure!(!gzipped, "a model file is plain JSON, so its name should not end in .gz");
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
