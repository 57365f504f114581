//! EM with momentum on sixteen models at once.
//!
//! Each pass extrapolates along the last step, as in Nesterov's method, and a lane whose objective
//! falls begins again from its last safe point. A window takes β at its end, and a task α at its
//! beginning, from the pass before. That makes them independent, and is exact at a fixed point.

use std::ops::Range;

use super::blocks::{ROW_TILE, keep_positive, maximise_distributions, normalise_rows};
use super::rows::EnsembleRows;
use super::tasks::{Span, Task, tasks};
use crate::engine::{LN_LEAST_RATIO, OVERLAP, Recursions, Window, lattice_length};
use crate::error::Result;
use crate::exec::{Engine, Recycled, Reusable, dispatch};
use crate::math::*;
use crate::model::Hmm;
use crate::params::Spec;
use crate::train::search::population::Population;

/// The vectors in a window's α, which with its likelihoods fit the second-level cache.
const WINDOW_VECTORS: usize = 4096;
/// Rows whose cells are read together, within the first-level cache.
const BLOCK_ROWS: usize = 32;

/// A thread's buffers.
#[derive(Default)]
struct Buffers {
    lattice: Vec<Singles>,
    /// `[code][state]`, or for rows that are not coded `[row][state]` of a window. Each task
    /// derives its own, which costs less than fetching them from another core.
    likelihoods: Vec<Singles>,
    posteriors: Vec<Singles>,
}

impl Reusable for Buffers {}

/// Sixteen models of one shape, and their training.
pub(crate) struct Ensemble<'a> {
    engine: &'a Engine,
    rows: &'a EnsembleRows<'a>,
    /// The models that it was made from.
    starts: Vec<Hmm>,
    states: usize,
    /// For each block: where its parameters lie, and where its coefficients and sums do.
    places: Vec<(Range<usize>, Range<usize>)>,
    /// Laid out like a model's tables: where the next pass is taken, and the last M-step's result.
    ahead: Vec<Singles>,
    safe: Vec<Singles>,
    /// Laid out like the sums: nothing, the transposed moves, and each block's coefficients.
    coefficients: Vec<Singles>,
    tasks: Vec<Task>,
    /// The codes of rows that are not coded.
    identity: Vec<u32>,
    /// For each lane: the objective that `safe` is not below, and the passes since it last fell.
    heights: [f64; SINGLE_LANES],
    streaks: [f32; SINGLE_LANES],
    visits: Vec<Singles>,
}

impl<'a> Ensemble<'a> {
    /// From up to sixteen models. Spare lanes repeat them.
    pub fn new(engine: &'a Engine, rows: &'a EnsembleRows<'a>, starts: Vec<Hmm>) -> Self {
        let states = starts[0].n_states();
        let (mut places, mut ends) =
            (Vec::new(), (states + states * states, states + states * states));
        for (parameters, sums) in rows.blocks.iter().map(|block| block.sizes(states)) {
            places.push((ends.0..ends.0 + parameters, ends.1..ends.1 + sums));
            ends = (ends.0 + parameters, ends.1 + sums);
        }
        let n_sums = ends.1;
        let (mut safe, units) = (vec![Singles::ZERO; ends.0], entry_units(rows, &starts[0]));
        for (lane, start) in starts.iter().enumerate() {
            let tables = start.parameters();
            for ((out, value), (origin, unit)) in
                safe.iter_mut().zip(tables.iter().flat_map(|it| it.values.values())).zip(&units)
            {
                out.0[lane..].fill(((value - origin) / unit) as f32);
            }
        }
        let window = WINDOW_VECTORS / states;
        let mut ensemble = Self {
            engine,
            rows,
            starts,
            states,
            places,
            ahead: safe.clone(),
            safe,
            coefficients: vec![Singles::ZERO; n_sums],
            tasks: tasks(rows, states, window, n_sums),
            identity: (0..window.min(rows.data.n_rows()) as u32).collect(),
            heights: [f64::NEG_INFINITY; SINGLE_LANES],
            streaks: [0.0; SINGLE_LANES],
            visits: vec![Singles::ZERO; states],
        };
        dispatch!(engine.isa(), simd => ensemble.constrain(simd));
        ensemble
    }

    /// One pass and one M-step.
    fn iterate(&mut self) {
        let (isa, states, mut tasks) =
            (self.engine.isa(), self.states, std::mem::take(&mut self.tasks));
        let mut objectives = dispatch!(isa, simd => self.prepare(simd));
        self.engine.map(&mut tasks, |task| self.run(task));
        for next in 1..tasks.len() {
            let (before, after) = tasks.split_at_mut(next);
            let (before, after) = (&mut before[next - 1], &mut after[0]);
            after.entry.copy_from_slice(&before.exit);
            before.betas[before.spans.len() * states..].copy_from_slice(&after.betas[..states]);
        }
        tasks.iter().for_each(|task| add(&mut objectives, &task.log_likelihoods));
        let (first, others) = tasks.split_at_mut(1);
        dispatch!(isa, simd => {
            for other in &*others {
                for (sum, term) in first[0].sums.iter_mut().zip(&other.sums) {
                    sum.add(simd, term.load(simd));
                }
            }
            self.maximise(simd, &mut first[0].sums);
            self.extrapolate(simd, objectives);
        });
        self.tasks = tasks;
    }

    /// Derives the coefficients, and returns the part of each objective that no task finds.
    #[inline(always)]
    fn prepare<S: Simd>(&mut self, simd: S) -> [f64; SINGLE_LANES] {
        let (states, mut objectives) = (self.states, [0.0; SINGLE_LANES]);
        for index in 0..states * states {
            self.coefficients[states + index] =
                self.ahead[states + index % states * states + index / states];
        }
        for (block, (parameters, place)) in self.rows.blocks.iter().zip(&self.places) {
            let penalty = block.prepare(
                simd,
                &self.ahead[parameters.clone()],
                &mut self.coefficients[place.clone()],
            );
            add_singles(&mut objectives, -1.0, penalty.to_array());
        }
        objectives
    }

    /// The E-step on one task's windows.
    fn run(&self, task: &mut Task) {
        let (isa, states) = (self.engine.isa(), self.states);
        let Buffers { lattice, likelihoods, posteriors } = &mut *Recycled::take();
        let Task { spans, counts, entry, exit: alpha, betas, sums, log_likelihoods } = task;
        let entries = self.identity.len().max(counts.len());
        for (buffer, length) in [
            (&mut *lattice, lattice_length(self.identity.len(), states)),
            (&mut *likelihoods, (entries + ROW_TILE) * states),
            (&mut *posteriors, entries * states),
        ] {
            buffer.resize(buffer.len().max(length), Singles::ZERO);
        }
        sums.fill(Singles::ZERO);
        alpha.copy_from_slice(entry);
        *log_likelihoods = [0.0; SINGLE_LANES];
        dispatch!(isa, simd => self.tabulate(simd, counts, likelihoods, log_likelihoods));
        posteriors[..counts.len() * states].fill(Singles::ZERO);
        for (index, Span { rows, opens, closes, weight }) in spans.iter().enumerate() {
            let (beta, later) = betas[index * states..][..2 * states].split_at_mut(states);
            if *closes {
                beta.fill(Singles::ONE)
            } else {
                beta.copy_from_slice(later)
            }
            if *opens {
                alpha.copy_from_slice(&self.ahead[..states]);
            }
            let codes = self.rows.coded.as_ref().map(|(codes, _)| &codes[rows.clone()]);
            if codes.is_none() {
                let shifts =
                    dispatch!(isa, simd => self.fill(simd, rows.clone(), likelihoods).to_array());
                add_singles(log_likelihoods, *weight, shifts);
                posteriors[..rows.len() * states].fill(Singles::ZERO);
            }
            let moves = states..states + states * states;
            let (start_sums, move_sums) = sums[..moves.end].split_at_mut(states);
            let recursions = Recursions {
                moves: [&self.ahead[moves.clone()], &self.coefficients[moves]],
                alpha,
                beta,
                move_sums,
                code_sums: posteriors,
                start_sums,
            };
            let codes = codes.unwrap_or(&self.identity[..rows.len()]);
            let window = Window { likelihoods, codes, opens: *opens, weight: *weight };
            add_singles(log_likelihoods, *weight, recursions.smooth(isa, &window, lattice).0);
            if self.rows.coded.is_none() {
                dispatch!(isa, simd => self.accumulate(simd, rows.start, &posteriors[..rows.len() * states], sums));
            }
        }
        dispatch!(isa, simd => self.accumulate(simd, 0, &posteriors[..counts.len() * states], sums));
    }

    /// Writes the scaled likelihoods of the codes, and adds the logarithms of their scales, each as
    /// often as `counts` says.
    #[inline(always)]
    fn tabulate<S: Simd>(
        &self,
        simd: S,
        counts: &[f32],
        out: &mut [Singles],
        log_likelihoods: &mut [f64; SINGLE_LANES],
    ) {
        if !counts.is_empty() {
            add_logs(simd, self.rows, &self.places, &self.coefficients, 0..counts.len(), out);
        }
        for (logs, &count) in out.chunks_exact_mut(self.states).zip(counts) {
            add_singles(log_likelihoods, count, exponentiate(simd, logs).to_array());
        }
    }

    /// Writes the scaled likelihoods of some rows, and returns the logarithm of their scales.
    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, rows: Range<usize>, out: &mut [Singles]) -> Single<S> {
        let mut shifts = single(simd, 0.0);
        for (first, out) in
            rows.clone().step_by(BLOCK_ROWS).zip(out.chunks_mut(BLOCK_ROWS * self.states))
        {
            let (rows, mut shift) = (first..rows.end.min(first + BLOCK_ROWS), single(simd, 0.0));
            add_logs(simd, self.rows, &self.places, &self.coefficients, rows.clone(), out);
            with_states!(simd, self.states, [2, 3, 4, 5], states => for logs in out[..rows.len() * states].chunks_exact_mut(states) {
                shift += exponentiate(simd, logs);
            });
            shifts += shift;
        }
        shifts
    }

    /// Adds to each block's sums the rows, or codes, from `first` on.
    #[inline(always)]
    fn accumulate<S: Simd>(
        &self,
        simd: S,
        first: usize,
        weights: &[Singles],
        sums: &mut [Singles],
    ) {
        for (first, weights) in
            (first..).step_by(BLOCK_ROWS).zip(weights.chunks(BLOCK_ROWS * self.states))
        {
            let cells = self.rows.cells(first..first + weights.len() / self.states);
            for (block, (parameters, place)) in self.rows.blocks.iter().zip(&self.places) {
                block.accumulate(
                    simd,
                    &self.ahead[parameters.clone()],
                    cells,
                    weights,
                    &mut sums[place.clone()],
                );
            }
        }
    }

    /// Replaces `ahead` by the result of its M-step.
    #[inline(always)]
    fn maximise<S: Simd>(&mut self, simd: S, sums: &mut [Singles]) {
        let states = self.states;
        for sum in &mut *sums {
            sum.store(sum.load(simd) * OVERLAP.recip());
        }
        self.visits.copy_from_slice(&sums[..states]);
        let moves = sums[states..].iter_mut().zip(&self.ahead[states..][..states * states]);
        for (index, (sum, weight)) in moves.enumerate() {
            sum.store(sum.load(simd) * weight.load(simd));
            self.visits[index % states].add(simd, sum.load(simd));
        }
        maximise_distributions(simd, sums, states, &mut self.ahead[..states + states * states]);
        for (block, (parameters, place)) in self.rows.blocks.iter().zip(&self.places) {
            block.maximise(simd, &sums[place.clone()], &mut self.ahead[parameters.clone()]);
        }
    }

    /// Adopts the M-step in each lane whose objective has not fallen, and looks further along it.
    #[inline(always)]
    fn extrapolate<S: Simd>(&mut self, simd: S, objectives: [f64; SINGLE_LANES]) {
        let mut momentum = Singles::ZERO;
        for (lane, objective) in objectives.into_iter().enumerate() {
            // A pass that was not extrapolated can fall only by rounding.
            let rose = objective >= self.heights[lane] - 1e-3
                || (self.streaks[lane] <= 1.0 && objective.is_finite());
            (self.heights[lane], self.streaks[lane]) = if rose {
                (objective, self.streaks[lane] + 1.0)
            } else {
                (self.heights[lane], 0.0)
            };
            momentum.0[lane] = ((self.streaks[lane] - 1.0) / (self.streaks[lane] + 2.0)).max(0.0);
        }
        let (rose, momentum) = (Singles(self.streaks).load(simd).simd_gt(0.0), momentum.load(simd));
        for (ahead, safe) in self.ahead.iter_mut().zip(&mut self.safe) {
            let new = rose.select(ahead.load(simd), safe.load(simd));
            ahead.store((new - safe.load(simd)).mul_add(momentum, new));
            safe.store(new);
        }
        self.constrain(simd);
    }

    #[inline(always)]
    fn constrain<S: Simd>(&mut self, simd: S) {
        let chain = &mut self.ahead[..self.states + self.states * self.states];
        keep_positive(simd, &self.safe, chain);
        normalise_rows(simd, self.states, chain);
        for (block, (place, _)) in self.rows.blocks.iter().zip(&self.places) {
            block.constrain(simd, &self.safe[place.clone()], &mut self.ahead[place.clone()]);
        }
    }
}

impl Population for Ensemble<'_> {
    fn advance(&mut self, _: &[bool], passes: usize) -> Result<()> {
        (0..passes).try_for_each(|_| self.engine.check_interrupt().map(|()| self.iterate()))
    }

    fn heights(&self) -> Vec<f64> {
        self.heights[..self.starts.len()].to_vec()
    }

    fn finish(self: Box<Self>) -> Vec<(Hmm, Vec<f64>)> {
        let units = entry_units(self.rows, &self.starts[0]);
        let of_lane = |(lane, mut model): (usize, Hmm)| {
            let mut entries = self
                .safe
                .iter()
                .zip(&units)
                .map(|(value, (origin, unit))| origin + unit * f64::from(value.0[lane]));
            model.edit(|_, Spec { domain, .. }, table| {
                let outcomes = domain.outcomes(table.values().len(), table.n_columns());
                table
                    .values_mut()
                    .iter_mut()
                    .zip(&mut entries)
                    .for_each(|(value, new)| *value = domain.accept(*value, new));
                outcomes.inspect(|&outcomes| {
                    table.values_mut().chunks_mut(outcomes).for_each(normalise)
                });
            });
            (model, self.visits.iter().map(|visits| visits.0[lane].into()).collect())
        };
        self.starts.into_iter().enumerate().map(of_lane).collect()
    }
}

/// The origin and the unit in which each entry of a model's tables is stored.
fn entry_units(rows: &EnsembleRows, model: &Hmm) -> Vec<(f64, f64)> {
    let mut units = vec![(0.0, 1.0); model.n_states() * (model.n_states() + 1)];
    for (block, emission) in rows.blocks.iter().zip(&model.emissions) {
        for (table, (_, values)) in emission.tables().parameters().into_iter().enumerate() {
            units.extend((0..values.values().len()).map(|entry| block.units(table, entry)));
        }
    }
    units
}

/// Sets `out[row][state]` to the log-likelihoods of some rows, or codes.
#[inline(always)]
fn add_logs<S: Simd>(
    simd: S,
    all: &EnsembleRows,
    places: &[(Range<usize>, Range<usize>)],
    coefficients: &[Singles],
    rows: Range<usize>,
    out: &mut [Singles],
) {
    // The chain's K + K² places come first.
    let out = &mut out[..rows.len().next_multiple_of(ROW_TILE) * places[0].0.start.isqrt()];
    out.fill(Singles::ZERO);
    for (block, (_, place)) in all.blocks.iter().zip(places) {
        block.add_logs(simd, &coefficients[place.clone()], all.cells(rows.clone()), out);
    }
}

/// Turns one row's log-likelihoods into likelihoods over the largest, and returns its logarithm.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, logs: &mut [Singles]) -> Single<S> {
    let mut largest = logs[0].load(simd);
    for log in &logs[1..] {
        largest = largest.max(log.load(simd));
    }
    for log in logs {
        log.store(exp_single(simd, (log.load(simd) - largest).max(LN_LEAST_RATIO)));
    }
    largest
}

#[inline(always)]
fn add_singles(sums: &mut [f64; SINGLE_LANES], factor: f32, terms: [f32; SINGLE_LANES]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += f64::from(factor) * f64::from(term));
}
