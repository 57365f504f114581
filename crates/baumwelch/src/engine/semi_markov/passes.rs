//! Scores, counts and posteriors of a chain with durations. Threads take whole sequences.

use std::ops::Range;

use super::backward::Backward;
use super::forward::{Constants, Forward};
use crate::engine::emissions::constants::left_out;
use crate::engine::emissions::likelihoods::{Likelihoods, Scratch};
use crate::engine::output::Output;
use crate::engine::passes::pass::Pass;
use crate::engine::statistics::Statistics;
use crate::error::Result;
use crate::math::{Buffer, LANES, Lanes};

/// The most tasks, and the rows that are worth one.
const MOST_TASKS: usize = 64;
const TASK_ROWS: usize = 1024;

/// What is wanted besides the scores.
#[derive(Clone, Copy)]
struct Wanted<'a> {
    output: Option<Output<'a>>,
    /// If counts are, the weight of sequence that counts as 1 in them.
    unit: Option<f64>,
}

impl Pass<'_> {
    /// The pending sequences, dealt into tasks by the data alone.
    pub(super) fn tasks(&self) -> Vec<&[usize]> {
        let least = TASK_ROWS.max(self.data.n_rows().div_ceil(MOST_TASKS));
        let mut rows = 0;
        let is_last = |&sequence: &usize| {
            rows += self.data.rows(sequence).len();
            rows >= least && std::mem::take(&mut rows) > 0
        };
        self.pending.split_inclusive(is_last).collect()
    }

    /// Records the scores of the pending sequences, given in order and without their constants.
    pub(super) fn keep_scores(
        &mut self,
        likelihoods: &Likelihoods,
        scores: impl Iterator<Item = f64>,
    ) {
        let constants = left_out(self.engine, self.data, likelihoods);
        for (sequence, score) in self.pending.drain(..).zip(scores) {
            self.scores[sequence] =
                score + constants.as_ref().map_or(0.0, |it| it.by_sequence[sequence]);
        }
    }

    pub fn score_stays(mut self) -> Result<Self> {
        self.by_blocks(Wanted { output: None, unit: None })?;
        Ok(self)
    }

    pub fn smooth_stays(mut self, output: Output) -> Result<Self> {
        self.by_blocks(Wanted { output: Some(output), unit: None })?;
        self.fail_if_impossible()
    }

    pub fn count_stays(mut self, output: Output) -> Result<Statistics> {
        let heaviest = self.pending.iter().map(|&it| self.data.weight(it)).fold(0.0, f64::max);
        let mut statistics =
            self.by_blocks(Wanted { output: Some(output), unit: Some(heaviest) })?;
        statistics.scale(heaviest);
        statistics.log_likelihood = self.fail_if_impossible()?.total();
        Ok(statistics)
    }

    fn by_blocks(&mut self, wanted: Wanted) -> Result<Statistics> {
        let constants = Constants::new(self.problem, Likelihoods::in_logs(self.problem));
        let results =
            self.engine.map(self.tasks(), |sequences| task(&constants, sequences, wanted));
        let (mut statistics, mut scores) = (self.problem.no_counts(), Vec::new());
        for result in results {
            let (own_scores, log_peaks, counts) = result?;
            scores.extend(own_scores);
            self.log_peaks += log_peaks;
            statistics.add(&counts)?;
        }
        self.keep_scores(&constants.likelihoods, scores.into_iter());
        Ok(statistics)
    }
}

/// The scores of some sequences, the sum of the logarithms of their largest posteriors, and their counts.
fn task(
    constants: &Constants,
    sequences: &[usize],
    wanted: Wanted,
) -> Result<(Vec<f64>, f64, Statistics)> {
    let Constants { problem, likelihoods, .. } = constants;
    let (mut forward, mut backward) = (Forward::new(constants), Backward::new(constants));
    let lengths = likelihoods.sum_lengths().filter(|_| wanted.unit.is_some());
    let (mut sums, mut scratch) = (Vec::from_iter(lengths.map(Buffer::zeroed)), Scratch::default());
    let (mut scores, mut log_peaks, mut values) = (Vec::new(), 0.0, Vec::new());
    for &sequence in sequences {
        let (rows, weight) = (problem.data.rows(sequence), problem.data.weight(sequence));
        let score = forward.run(rows.clone(), wanted.output.is_some())?;
        scores.push(score);
        let Some(output) = wanted.output.filter(|_| score.is_finite()) else { continue };
        let share = wanted.unit.map_or(1.0, |unit| weight / unit);
        backward.run(&mut forward, (rows.clone(), share), |lanes, steps, posteriors| {
            let own =
                rows.start + LANES * steps.start..rows.end.min(rows.start + LANES * steps.end);
            likelihoods.accumulate(lanes, steps, posteriors, &mut sums, &mut scratch);
            let peaks = write(output, own, posteriors, &mut values);
            log_peaks += weight * peaks;
        })?;
    }
    let mut counts = backward.finish();
    likelihoods.add_statistics(&sums, &mut counts.emissions);
    Ok((scores, log_peaks, counts))
}

/// Gives `output` the posteriors of these rows. Returns the sum of the logarithms of each row's largest,
/// if that is asked for.
fn write(output: Output, rows: Range<usize>, posteriors: &[Lanes], values: &mut Vec<f64>) -> f64 {
    let states = posteriors.len() / rows.len().div_ceil(LANES);
    let of_row = |row: usize| {
        posteriors[row / LANES * states..][..states].iter().map(move |it| it.0[row % LANES])
    };
    let mut log_peaks = 0.0;
    values.clear();
    match output {
        Output::Discard => {}
        Output::Posteriors(sink) => {
            (0..rows.len()).for_each(|row| values.extend(of_row(row)));
            sink(rows.start, values);
        }
        Output::Likeliest(sink) => {
            for row in 0..rows.len() {
                let (state, peak) = of_row(row)
                    .enumerate()
                    .fold((0, 0.0), |best, it| if it.1 > best.1 { it } else { best });
                values.push(state as f64);
                log_peaks += peak.ln();
            }
            sink(rows.start, values);
        }
    }
    log_peaks
}
