//! Checkpoints, from which the same command, run again, resumes an interrupted fit.

use std::cell::OnceCell;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use baumwelch::{Hmm, Progress};
use serde::{Deserialize, Serialize};

use crate::bind::Data;
use crate::output::{is_stream, tell};
use crate::saved::Notes;

/// A point from which the fit of one number of states goes on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Point {
    pub model: Hmm,
    /// The objectives of the iterations before this model.
    pub earlier: Vec<f64>,
}

/// A checkpoint is a model file of the latest model, with this in its metadata.
#[derive(Serialize, Deserialize)]
struct CheckpointNotes {
    job: String,
    earlier: Vec<f64>,
    /// The last point of each smaller number of states.
    finished: Vec<Point>,
}

impl Notes for CheckpointNotes {
    const KEY: &str = "checkpoint";
}

/// All that decides a fit. A checkpoint of another job is never used.
pub struct Job<'a> {
    data: &'a Data,
    settings: &'a dyn Fn() -> String,
    /// It hashes all the data, so it is computed only once a checkpoint is read or written.
    fingerprint: OnceCell<String>,
}

impl<'a> Job<'a> {
    pub fn new(data: &'a Data, settings: &'a dyn Fn() -> String) -> Self {
        Self { data, settings, fingerprint: OnceCell::new() }
    }

    fn fingerprint(&self) -> &String {
        self.fingerprint.get_or_init(|| {
            let mut hasher = std::hash::DefaultHasher::new();
            (env!("CARGO_PKG_VERSION"), (self.settings)()).hash(&mut hasher);
            self.data.hash_into(&mut hasher);
            format!("{:016x}", hasher.finish())
        })
    }

    /// The points that this job left for the model file `output`, one for each fit that it began.
    pub fn saved_points(&self, output: &Path) -> Option<Vec<Point>> {
        let mut model = Hmm::load(path_for(output)).ok()?;
        let notes = CheckpointNotes::of(&model).filter(|notes| notes.job == *self.fingerprint())?;
        strip(&mut model);
        Some(notes.finished.into_iter().chain([Point { model, earlier: notes.earlier }]).collect())
    }
}

/// Makes a checkpoint an ordinary model.
pub fn strip(model: &mut Hmm) {
    model.metadata.remove(CheckpointNotes::KEY);
}

pub fn path_for(output: &Path) -> PathBuf {
    let mut name = output.as_os_str().to_owned();
    name.push(".checkpoint");
    name.into()
}

pub struct Checkpoint<'a> {
    job: &'a Job<'a>,
    /// None where the model goes to a device or a pipe.
    path: Option<PathBuf>,
    pub points: Vec<Point>,
    /// Whether the file is this job's.
    owned: bool,
    interval: Duration,
    written: Instant,
}

impl<'a> Checkpoint<'a> {
    pub fn open(job: &'a Job<'a>, output: &Path, interval: Duration) -> Self {
        let path = (!is_stream(output)).then(|| path_for(output));
        let points = job.saved_points(output).unwrap_or_default();
        Self { job, path, owned: !points.is_empty(), points, interval, written: Instant::now() }
    }

    /// Notes where fit number `index` stands, and writes the file if it is time.
    pub fn record(&mut self, index: usize, progress: &Progress) {
        let point = Point { model: progress.model.clone(), earlier: progress.earlier.to_vec() };
        match self.points.get_mut(index) {
            Some(earlier) => *earlier = point,
            None => self.points.push(point),
        }
        if self.written.elapsed() >= self.interval {
            self.write();
        }
    }

    /// Writes the file. Training goes on without one if that fails.
    pub fn write(&mut self) {
        let (Some(path), Some((latest, finished))) = (&self.path, self.points.split_last()) else {
            return;
        };
        let save = || -> Result<()> {
            let (job, mut model) = (self.job.fingerprint().clone(), latest.model.clone());
            CheckpointNotes { job, earlier: latest.earlier.clone(), finished: finished.to_vec() }
                .attach(&mut model)?;
            Ok(model.save(path)?)
        };
        match save() {
            Ok(()) => self.owned = true,
            Err(error) => tell(format_args!("warning: no checkpoint: {error}")),
        }
        self.written = Instant::now();
    }

    /// Removes the file once the model is safe.
    pub fn discard(self) {
        if let Some(path) = self.path.filter(|_| self.owned) {
            // If this fails, the next run resumes from the file and ends with the same model.
            let _ = std::fs::remove_file(path);
        }
    }
}
