//! Filters and paths of a chain with durations, which need each row's own weights.

use std::ops::Range;

use rand::{RngExt, SeedableRng};

use crate::dynamics::{Ages, Paths};
use crate::engine::emissions::likelihoods::{Likelihoods, ROW_BLOCK, RowBuffers};
use crate::engine::output::Sink;
use crate::engine::passes::pass::Pass;
use crate::engine::passes::predictions::Predictions;
use crate::engine::problem::Problem;
use crate::engine::stepwise::{Block, Stepwise};
use crate::error::{Error, Result};
use crate::limits;
use crate::math::{Chance, LANES, Rng, scalars};

/// One task's recursion.
struct Walk<'a> {
    problem: &'a Problem<'a>,
    likelihoods: &'a Likelihoods<'a>,
    buffers: RowBuffers,
    ages: Ages,
}

/// What tracing a path needs of one state at one row. The numbers are logarithms.
#[derive(Clone, Copy, Default)]
struct Step {
    entering: f64,
    likelihood: f64,
    leaving: f64,
    reach: usize,
}

impl<'a> Walk<'a> {
    fn new(problem: &'a Problem<'a>, likelihoods: &'a Likelihoods<'a>, paths: Paths) -> Self {
        let ages = Ages::new(
            problem.engine.isa(),
            paths,
            &problem.start,
            &problem.transitions,
            problem.stays.clone(),
        );
        Self { problem, likelihoods, buffers: RowBuffers::default(), ages }
    }

    /// The score of a sequence, less any constants. After each row, `visit` gets its number, its
    /// log-likelihoods, the share of the score that it added, and the ages.
    fn run(
        &mut self,
        sequence: usize,
        mut visit: impl FnMut(usize, &[f64], f64, &Ages),
    ) -> Result<f64> {
        let (rows, states) = (self.problem.data.rows(sequence), self.problem.n_states());
        self.ages.restart(&self.problem.start);
        let mut score = 0.0;
        for first in rows.clone().step_by(ROW_BLOCK) {
            self.problem.engine.check_interrupt()?;
            let (block, _) = self
                .likelihoods
                .fill_rows(first..rows.end.min(first + ROW_BLOCK), &mut self.buffers);
            for (row, logs) in (first..).zip(block.chunks_exact(states.div_ceil(LANES))) {
                let (logs, position) = (&scalars(logs)[..states], row - rows.start);
                let gain =
                    self.ages.advance(logs).ok_or(Error::Impossible { sequence, position })?;
                visit(row, logs, gain, &self.ages);
                score += gain;
            }
        }
        Ok(score)
    }

    /// The same, filling `steps[row][state]`.
    fn record(&mut self, sequence: usize, steps: &mut Vec<Step>) -> Result<f64> {
        let size = self.problem.data.rows(sequence).len() * self.problem.n_states();
        limits::check_memory(size.saturating_mul(size_of::<Step>()))?;
        steps.clear();
        steps.reserve(size);
        let mut entering = Vec::from_iter(self.problem.start.iter().map(|share| share.ln()));
        self.run(sequence, |_, logs, gain, ages| {
            steps.extend((0..logs.len()).map(|state| Step {
                entering: entering[state],
                likelihood: logs[state] - gain,
                leaving: ages.leaving[state],
                reach: ages.reach[state],
            }));
            entering.copy_from_slice(&ages.entering);
        })
    }

    /// Passes `visit` each stay of a path through the recorded `steps`, the last first. `choose` picks a
    /// state or a length by the logarithms of their weights.
    fn trace(
        &self,
        steps: &[Step],
        mut choose: impl FnMut(&[f64]) -> usize,
        mut visit: impl FnMut(Range<usize>, usize),
    ) {
        let (Ages { tables, arrivals, filtered, .. }, states) =
            (&self.ages, self.problem.n_states());
        let (mut end, mut logs) = (steps.len() / states, filtered.clone());
        while end > 0 {
            let state = choose(&logs);
            let is_censored = end * states == steps.len();
            let law = if is_censored {
                &tables[state].log_survival
            } else {
                &tables[state].log_probabilities
            };
            let earlier = steps[state..end * states].iter().step_by(states).rev();
            let mut gain = 0.0;
            logs.clear();
            for (step, law) in earlier.zip(&law[..steps[(end - 1) * states + state].reach]) {
                gain += step.likelihood;
                logs.push(step.entering + gain + law);
            }
            let first = end - 1 - choose(&logs);
            visit(first..end, state);
            end = first;
            logs.clear();
            let before = &steps[end.saturating_sub(1) * states..];
            logs.extend(before.iter().zip(&arrivals[state]).map(|(from, by)| from.leaving + by));
        }
    }
}

/// The place of the first of the largest.
fn best(logs: &[f64]) -> usize {
    (1..logs.len()).fold(0, |best, at| if logs[at] > logs[best] { at } else { best })
}

/// Adding Gumbel noise makes the best a draw in proportion to the weights.
fn draw(logs: &[f64], rng: &mut Rng) -> usize {
    let mut noise = || -rng.sample::<f64, _>(rand_distr::Exp1).max(f64::MIN_POSITIVE).ln();
    best(&Vec::from_iter(logs.iter().map(|log| log + noise())))
}

impl Pass<'_> {
    /// Scores each pending sequence by `each`, and returns what else that gives.
    fn by_rows<R: Send>(
        &mut self,
        paths: Paths,
        each: impl Fn(&mut Walk, usize) -> Result<(f64, R)> + Sync,
    ) -> Result<Vec<R>> {
        let (problem, likelihoods) = (self.problem, Likelihoods::in_logs(self.problem));
        let results = self.engine.map(self.tasks(), |sequences| {
            let mut walk = Walk::new(problem, &likelihoods, paths);
            sequences.iter().map(|&sequence| each(&mut walk, sequence)).collect::<Result<Vec<_>>>()
        });
        let (scores, others): (Vec<_>, Vec<_>) =
            results.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().unzip();
        self.keep_scores(&likelihoods, scores.into_iter());
        Ok(others)
    }

    pub fn filter_stays(mut self, sink: Sink) -> Result<Self> {
        self.by_rows(Paths::All, |walk, sequence| {
            let mut shares = Vec::new();
            let score = walk.run(sequence, |row, _, _, ages| {
                shares.clear();
                shares.extend(ages.filtered.iter().map(|log| log.exp()));
                sink(row, &shares);
            })?;
            Ok((score, ()))
        })?;
        Ok(self)
    }

    /// What `read` makes of the ages after each sequence.
    pub fn last_ages<R: Send>(mut self, read: impl Fn(&Ages) -> R + Sync) -> Result<Vec<R>> {
        self.by_rows(Paths::All, |walk, sequence| {
            Ok((walk.run(sequence, |_, _, _, _| {})?, read(&walk.ages)))
        })
    }

    /// For each state, the longest stay that no shorter one outweighs beyond all digits.
    pub fn longest_stays(mut self, paths: Paths) -> Result<Vec<usize>> {
        let none = vec![0; self.problem.n_states()];
        let widen = |longest: &mut [usize], by: &[usize]| {
            longest.iter_mut().zip(by).for_each(|(it, by)| *it = (*it).max(*by))
        };
        let each = self.by_rows(paths, |walk, sequence| {
            let mut longest = none.clone();
            Ok((walk.run(sequence, |_, _, _, ages| widen(&mut longest, &ages.reach))?, longest))
        })?;
        let mut longest = none;
        each.iter().for_each(|own| widen(&mut longest, own));
        Ok(longest)
    }

    /// Passes `visit` the predictions of every row from the rows before it.
    pub fn predict_stays<S: Default>(
        mut self,
        visit: impl Fn(&Predictions, &mut S) + Sync,
    ) -> Result<()> {
        let (problem, steps) = (self.problem, Stepwise::new(self.problem));
        let scored = self.by_rows(Paths::All, |walk, sequence| {
            let (rows, mut block, mut scratch) =
                (problem.data.rows(sequence), Block::default(), S::default());
            let mut out = Predictions { rows: rows.start..rows.start, ..Predictions::default() };
            let mut next = Vec::from_iter(problem.start.iter().copied().map(Chance::new));
            let score = walk.run(sequence, |row, _, gain, ages| {
                out.rows.end = row + 1;
                out.weights.append(&mut next);
                out.log_likelihoods.push(gain + steps.constant(&mut block, row));
                next.extend(ages.predicted.iter().copied().map(Chance::from_ln));
                if out.rows.len() == ROW_BLOCK || out.rows.end == rows.end {
                    visit(&out, &mut scratch);
                    out = Predictions { rows: row + 1..row + 1, ..Predictions::default() };
                }
            })?;
            Ok((score, ()))
        });
        scored.map(drop)
    }

    pub fn best_stays(mut self, sink: Sink) -> Result<Self> {
        let data = self.data;
        self.by_rows(Paths::Best, |walk, sequence| {
            let (rows, mut steps) = (data.rows(sequence), Vec::new());
            let (score, mut path) = (walk.record(sequence, &mut steps)?, vec![0.0; rows.len()]);
            walk.trace(&steps, best, |stay, state| path[stay].fill(state as f64));
            sink(rows.start, &path);
            Ok((score, ()))
        })?;
        Ok(self)
    }

    /// Fills `paths`, as paths × rows, with draws from the posterior.
    pub fn draw_stays(self, seed: u64, paths: &mut [u16]) -> Result<()> {
        let likelihoods = Likelihoods::in_logs(self.problem);
        let (mut walk, mut steps) = (Walk::new(self.problem, &likelihoods, Paths::All), Vec::new());
        let stream = |(index, path)| {
            let mut rng = Rng::seed_from_u64(seed);
            rng.set_stream(index as u64);
            (path, rng)
        };
        let mut paths: Vec<(&mut [u16], Rng)> =
            paths.chunks_mut(self.data.n_rows()).enumerate().map(stream).collect();
        for (sequence, rows) in self.data.sequences().enumerate() {
            walk.record(sequence, &mut steps)?;
            let drawn = self.engine.map(&mut paths, |(path, rng)| {
                let path = &mut path[rows.clone()];
                walk.trace(
                    &steps,
                    |logs| draw(logs, rng),
                    |stay, state| path[stay].fill(state as u16),
                );
                self.engine.check_interrupt()
            });
            drawn.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }

    /// Fails where an impossible sequence becomes so.
    pub fn locate_impossible_stays(&self, sequence: usize) -> Error {
        let likelihoods = Likelihoods::in_logs(self.problem);
        let outcome =
            Walk::new(self.problem, &likelihoods, Paths::Best).run(sequence, |_, _, _, _| {});
        outcome.err().unwrap_or(Error::Impossible { sequence, position: 0 })
    }
}
