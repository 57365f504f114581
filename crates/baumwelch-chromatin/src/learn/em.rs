//! ChromHMM's training loops, batch and incremental, around the engine's E-step.

use std::time::{Duration, Instant};

use baumwelch::{Dataset, Engine};

use super::counts::Counts;
use super::inputs::Inputs;
use super::m_step::MStep;
use super::shelf::Shelved;
use super::visits::Visits;
use crate::Console;
use crate::error::Result;
use crate::flags::{Arguments, Flag};
use crate::model::Model;

pub(super) const FLAGS: &[Flag] = &[
    ("-r iterations", "stop after this many iterations (200)"),
    ("-d change", "stop once the log-likelihood rises by less (0.001; negative: never)"),
    ("-x seconds", "stop after this much time (negative, the default: never)"),
];

/// Saving after every iteration would take longer than many of them do.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Training<'a> {
    console: &'a dyn Console,
    batch: bool,
    floored: bool,
    iterations: u64,
    least_change: Option<f64>,
    seconds: Option<f64>,
    m_step: MStep,
}

impl<'a> Training<'a> {
    pub fn new(arguments: &Arguments<'a>) -> Result<Self> {
        let limit = |flag, default: f64| {
            let value = arguments.number(flag, f64::MIN..=f64::MAX)?.unwrap_or(default);
            Ok((value >= 0.0).then_some(value))
        };
        Ok(Self {
            console: arguments.console,
            batch: arguments.has("-p"),
            floored: !arguments.has("-many"),
            iterations: arguments.number("-r", 1..=u64::MAX)?.unwrap_or(200),
            least_change: limit("-d", 0.001)?,
            seconds: limit("-x", -1.0)?,
            m_step: MStep::new(arguments)?,
        })
    }

    /// When a training that `began` then must stop, if ever.
    pub fn deadline(&self, began: Instant) -> Option<Instant> {
        began.checked_add(Duration::try_from_secs_f64(self.seconds?).ok()?)
    }

    /// Trains `model`, handing it to `checkpoint` now and then. Returns each iteration's
    /// log-likelihood.
    pub fn run(
        &self,
        model: &mut Model,
        inputs: &Inputs,
        visits: &mut Visits,
        began: Instant,
        checkpoint: impl Fn(&Model) -> Result<()>,
    ) -> Result<Vec<f64>> {
        if self.batch {
            let threads = rayon::current_num_threads();
            let plural = if threads == 1 { "" } else { "s" };
            self.console
                .progress(&format!("Using {threads} thread{plural} for Baum-Welch training"));
        }
        self.print_row(["Iteration", "Estimated Log Likelihood", "Change", "Total Time (secs)"]);

        let (shelf, mut latest) = (inputs.shelf()?, Vec::new());
        let (mut history, mut saved) = (Vec::new(), Instant::now());
        for iteration in 1..=self.iterations {
            let log_likelihood = if self.batch {
                self.batch_pass(model, inputs, &visits.sample(), |_| Ok(()))?
            } else if iteration == 1 {
                let keep = |counts: Counts| shelf.put(counts.0).map(|it| latest.push(it));
                self.batch_pass(model, inputs, &visits.order, keep)?
            } else {
                self.incremental_pass(model, inputs, &visits.order, &mut latest)?
            };
            let change = history.last().map(|previous| log_likelihood - previous);
            history.push(log_likelihood);
            (model.log_likelihood, model.iteration) = (log_likelihood, iteration);
            self.print_row([
                &iteration.to_string(),
                &format!("{log_likelihood:.3}"),
                &change.map_or("-".to_owned(), |change| format!("{change:.3}")),
                &format!("{:.1}", began.elapsed().as_secs_f64()),
            ]);
            if change.zip(self.least_change).is_some_and(|(change, least)| change < least) {
                break;
            } else if iteration == self.iterations {
                self.warn_of_limit(model, change, "iteration cap (-r)");
            } else if self.deadline(began).is_some_and(|deadline| Instant::now() > deadline) {
                self.warn_of_limit(model, change, "time limit (-x)");
                break;
            } else if saved.elapsed() >= CHECKPOINT_INTERVAL {
                checkpoint(model)?;
                saved = Instant::now();
            }
        }
        Ok(history)
    }

    fn print_row(&self, [iteration, score, change, time]: [&str; 4]) {
        self.console.progress(&format!("{iteration:>10} {score:>25} {change:>10} {time:>20}"));
    }

    fn warn_of_limit(&self, model: &Model, change: Option<f64>, limit: &str) {
        let (states, iteration) = (model.state_count(), model.iteration);
        let verdict = if self.least_change.is_some() { " without converging" } else { "" };
        let last = change.map(|it| format!("; the log-likelihood last changed by {it:.3}"));
        self.console.warning(&format!(
            "training of the {states}-state model stopped at the {limit}, after iteration \
             {iteration}{verdict}{}",
            last.unwrap_or_default()
        ));
    }

    /// One M-step after all of `order`. Gives `keep` each file's counts; returns the likelihood.
    fn batch_pass(
        &self,
        model: &mut Model,
        inputs: &Inputs,
        order: &[usize],
        mut keep: impl FnMut(Counts) -> Result<()>,
    ) -> Result<f64> {
        let (hmm, mut total) = (model.for_engine(self.floored)?, Counts::zero(model));
        let e_step = |engine: &Engine, bins: &Dataset| Counts::of(engine, &hmm, bins);
        inputs.for_each(order, size_of_val(&total.0[..]), e_step, |counts| {
            total.add(&counts.0);
            keep(counts)
        })?;
        self.m_step.apply(model, &total);
        Ok(total.log_likelihood())
    }

    /// An M-step after each file of `order`, from the `latest` counts of all of them.
    fn incremental_pass(
        &self,
        model: &mut Model,
        inputs: &Inputs,
        order: &[usize],
        latest: &mut [Shelved<f64>],
    ) -> Result<f64> {
        // Each entry becomes the sum of the old counts from its file on. A total then takes two
        // additions, and no subtraction that could leave a count below 0.
        let mut ahead = Counts::zero(model);
        for counts in latest[1..].iter_mut().rev() {
            ahead.add(&counts.get()?);
            counts.set(&ahead.0)?;
        }
        let (mut visited, mut total) = (Counts::zero(model), ahead);
        for (place, &file) in order.iter().enumerate() {
            let hmm = model.for_engine(self.floored)?;
            let counts =
                inputs.on_all_threads(file, |engine, bins| Counts::of(engine, &hmm, bins))?;
            visited.add(&counts.0);
            latest[place].set(&counts.0)?;
            total.0.copy_from_slice(&visited.0);
            if let Some(ahead) = latest.get(place + 1) {
                total.add(&ahead.get()?);
            }
            self.m_step.apply(model, &total);
        }
        Ok(visited.log_likelihood())
    }
}
