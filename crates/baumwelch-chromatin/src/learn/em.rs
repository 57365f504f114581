//! ChromHMM's training loops, batch and incremental, around the engine's E-step.

use std::time::{Duration, Instant};

use baumwelch::{Dataset, Engine, Hmm, Statistics};
use rayon::prelude::*;

use super::m_step::MStep;
use super::visits::Visits;
use crate::Console;
use crate::error::Result;
use crate::files::sequence::Sequence;
use crate::flags::{Arguments, Flag};
use crate::model::Model;

pub(super) const FLAGS: &[Flag] = &[
    ("-r iterations", "stop after this many iterations (200)"),
    ("-d change", "stop once the log-likelihood rises by less (0.001; negative: never)"),
    ("-x seconds", "stop after this much time (negative, the default: never)"),
];

/// Saving after every iteration would take longer than many of them do.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
/// With this many files to a thread, each file gets one thread; with fewer, all.
const FILES_PER_THREAD: usize = 8;

pub(super) struct Training<'a> {
    console: &'a dyn Console,
    began: Instant,
    batch: bool,
    iterations: u64,
    least_change: Option<f64>,
    seconds: Option<f64>,
    m_step: MStep,
}

impl<'a> Training<'a> {
    pub fn new(arguments: &Arguments<'a>, began: Instant) -> Result<Self> {
        let limit = |flag, default: f64| {
            let value = arguments.number(flag, f64::MIN..=f64::MAX)?.unwrap_or(default);
            Ok((value >= 0.0).then_some(value))
        };
        Ok(Self {
            console: arguments.console,
            began,
            batch: arguments.has("-p"),
            iterations: arguments.number("-r", 1..=u64::MAX)?.unwrap_or(200),
            least_change: limit("-d", 0.001)?,
            seconds: limit("-x", -1.0)?,
            m_step: MStep::new(arguments)?,
        })
    }

    /// Trains `model`, handing it to `checkpoint` now and then.
    pub fn run(
        &self,
        model: &mut Model,
        sequences: &[Sequence],
        visits: &mut Visits,
        floored: bool,
        checkpoint: impl Fn(&Model) -> Result<()>,
    ) -> Result<()> {
        let datasets: Vec<_> =
            sequences.par_iter().map(Sequence::dataset).collect::<Result<_>>()?;
        let threads = rayon::current_num_threads();
        let files =
            Files { sequences, datasets, floored, engine: Engine::new().with_threads(threads) };
        if self.batch {
            let plural = if threads == 1 { "" } else { "s" };
            self.console
                .progress(&format!("Using {threads} thread{plural} for Baum-Welch training"));
        }
        self.print_row(["Iteration", "Estimated Log Likelihood", "Change", "Total Time (secs)"]);

        let (mut latest, mut saved) = (Vec::new(), Instant::now());
        for iteration in 1..=self.iterations {
            let log_likelihood = if self.batch {
                self.batch_pass(model, &files, &visits.sample(), drop)?
            } else if iteration == 1 {
                self.batch_pass(model, &files, &visits.order, |counts| latest.push(counts))?
            } else {
                self.incremental_pass(model, &files, &visits.order, &mut latest)?
            };
            let change = (iteration > 1).then_some(log_likelihood - model.log_likelihood);
            (model.log_likelihood, model.iteration) = (log_likelihood, iteration);
            let seconds = self.began.elapsed().as_secs_f64();
            self.print_row([
                &iteration.to_string(),
                &format!("{log_likelihood:.3}"),
                &change.map_or("-".to_owned(), |change| format!("{change:.3}")),
                &format!("{seconds:.1}"),
            ]);
            let settled =
                change.zip(self.least_change).is_some_and(|(change, least)| change < least);
            if settled || self.seconds.is_some_and(|limit| seconds > limit) {
                break;
            }
            if saved.elapsed() >= CHECKPOINT_INTERVAL {
                checkpoint(model)?;
                saved = Instant::now();
            }
        }
        Ok(())
    }

    fn print_row(&self, [iteration, score, change, time]: [&str; 4]) {
        self.console.progress(&format!("{iteration:>10} {score:>25} {change:>10} {time:>20}"));
    }

    /// One M-step after all of `order`. Gives `keep` each file's counts; returns the likelihood.
    fn batch_pass(
        &self,
        model: &mut Model,
        files: &Files,
        order: &[usize],
        mut keep: impl FnMut(Statistics),
    ) -> Result<f64> {
        let hmm = model.for_engine(files.floored)?;
        let mut total = Statistics::zero(&hmm);
        let enough = FILES_PER_THREAD * files.engine.threads();
        let single = files.engine.clone().with_threads(1);
        // Chunks bound the counts that are held at once. Either way gives the same bits.
        for chunk in order.chunks(8 * enough) {
            let counts: Result<Vec<_>> = if chunk.len() >= enough {
                let chunk = chunk.par_iter().with_max_len(1);
                chunk.map(|&file| files.e_step(&single, &hmm, file)).collect()
            } else {
                chunk.iter().map(|&file| files.e_step(&files.engine, &hmm, file)).collect()
            };
            for counts in counts? {
                add(&mut total, &counts);
                keep(counts);
            }
        }
        self.m_step.apply(model, &total);
        Ok(total.log_likelihood)
    }

    /// An M-step after each file of `order`, from the `latest` counts of all of them.
    fn incremental_pass(
        &self,
        model: &mut Model,
        files: &Files,
        order: &[usize],
        latest: &mut [Statistics],
    ) -> Result<f64> {
        // Each entry becomes the sum of the old counts from its file on. A total then takes two
        // additions, and no subtraction that could leave a count below 0.
        for place in (1..latest.len()).rev() {
            let (before, from_here) = latest.split_at_mut(place);
            add(&mut before[place - 1], &from_here[0]);
        }
        let mut visited = Statistics::zero(&model.for_engine(files.floored)?);
        for (place, &file) in order.iter().enumerate() {
            latest[place] = files.e_step(&files.engine, &model.for_engine(files.floored)?, file)?;
            add(&mut visited, &latest[place]);
            let mut total = visited.clone();
            if let Some(ahead) = latest.get(place + 1) {
                add(&mut total, ahead);
            }
            self.m_step.apply(model, &total);
        }
        Ok(visited.log_likelihood)
    }
}

/// The training data. A dataset keeps the layout that the engine makes in its first E-step.
struct Files<'a> {
    sequences: &'a [Sequence],
    datasets: Vec<Dataset<'a>>,
    floored: bool,
    engine: Engine,
}

impl Files<'_> {
    fn e_step(&self, engine: &Engine, hmm: &Hmm, file: usize) -> Result<Statistics> {
        let counts = engine.e_step(hmm, &self.datasets[file]);
        counts.map_err(|error| self.sequences[file].failure(error))
    }
}

fn add(total: &mut Statistics, counts: &Statistics) {
    total.add(counts).expect("the counts of one run have one shape");
}
