//! The forward recursion over one sequence, in blocks of eight rows that lie along the lanes.
//!
//! Between blocks all weights are logarithms, so nothing underflows however long a stay is. A block is
//! crossed in plain numbers, and again in logarithms if the weight of entering some state is too small
//! to trust.

use std::ops::Range;

use super::older::{Cohort, Endings, Older, TRUSTED};
use super::weights::{NOTHING, Weights};
use super::within::{Crossing, Line};
use crate::data::{LaneRows, MAX_STEPS};
use crate::dynamics::{StayTable, drop_dominated};
use crate::engine::emissions::likelihoods::{Likelihoods, Scratch};
use crate::engine::problem::Problem;
use crate::error::Result;
use crate::exec::dispatch;
use crate::limits;
use crate::math::*;

/// What the backward recursion needs of one state in one block. The weights are in the block's form.
#[derive(Clone, Copy, Default)]
pub(super) struct Record {
    pub likelihoods: Lanes,
    /// The weight of a stay that begins with each row, and of one that ends with it.
    pub entering: Lanes,
    pub leaving: Lanes,
    pub endings: Endings,
}

impl Record {
    /// Reads a number from each of its cache lines.
    #[inline]
    pub fn touch(&self) -> f64 {
        let Self { likelihoods, entering, leaving, endings: Endings { sums, scales } } = self;
        likelihoods.0[0] + entering.0[0] + leaving.0[0] + sums.0[0] + scales.0[0]
    }
}

/// The rest of that.
#[derive(Clone, Copy, Default)]
pub(super) struct Notes {
    /// The weight of a stay that begins with the next block.
    pub next: f64,
    /// What the block took off all logarithms.
    pub shift: f64,
    /// The earlier cohorts that still counted.
    pub cohorts: u32,
    pub in_logs: bool,
    pub endings_in_logs: bool,
}

/// The parts of a problem that stay the same, as plain numbers and as logarithms.
pub(super) struct Constants<'a> {
    pub problem: &'a Problem<'a>,
    pub likelihoods: Likelihoods<'a>,
    /// `[in logarithms][backward]`
    pub crossings: [[Crossing; 2]; 2],
    /// The least weight of entering each state that is trusted; 0 if no move leads there.
    least: Vec<f64>,
}

impl<'a> Constants<'a> {
    pub fn new(problem: &'a Problem<'a>, likelihoods: Likelihoods<'a>) -> Self {
        let crossing = |in_logs: bool, backward: bool| {
            let of_state = |table: &StayTable| {
                let law = if in_logs { &table.log_probabilities } else { &table.probabilities };
                let stay = |near: usize, far: usize| {
                    let further =
                        if backward { near.checked_sub(far) } else { far.checked_sub(near) };
                    further.map_or(if in_logs { NOTHING } else { 0.0 }, |it| law[it])
                };
                std::array::from_fn(|near| Lanes(std::array::from_fn(|far| stay(near, far))))
            };
            let moves = problem.transitions.map(|it| if in_logs { it.ln() } else { it });
            let moves = if backward { moves } else { moves.transposed() };
            Crossing { stays: problem.stays.iter().map(of_state).collect(), moves }
        };
        let crossings = [false, true].map(|in_logs| [false, true].map(|it| crossing(in_logs, it)));
        let arrivals = crossings[0][0].moves.rows();
        let least = arrivals.map(|it| if total(it) > 0.0 { TRUSTED } else { 0.0 }).collect();
        Self { problem, likelihoods, crossings, least }
    }
}

/// One task's recursion, and what it leaves of the latest sequence.
pub(super) struct Forward<'a> {
    pub constants: &'a Constants<'a>,
    pub tables: Vec<StayTable>,
    /// `[state][block]`
    pub cohorts: Vec<Vec<Cohort>>,
    /// `[block][state]`, or only the latest block's if no backward recursion follows.
    pub records: Vec<Record>,
    pub notes: Vec<Notes>,
    /// For each state, the logarithm of the posterior of each age at the last row. The list begins with
    /// a -∞ for each row that the last block lacks.
    pub last: Vec<Vec<f64>>,
    pub older: Older,
    pub scratch: Scratch,
    /// `[block][state]`: the log-likelihoods of a chunk of rows.
    chunk: Vec<Lanes>,
    /// For each state: the cohorts that count, and the logarithm of the weight of entering it.
    live: Vec<usize>,
    entering: Vec<f64>,
    endings: Vec<Endings>,
    lines: Vec<Line>,
}

impl<'a> Forward<'a> {
    pub fn new(constants: &'a Constants<'a>) -> Self {
        let states = constants.problem.n_states();
        let (records, notes, older, scratch, chunk) = Default::default();
        Self {
            constants,
            tables: constants.problem.stays.clone(),
            cohorts: vec![Vec::new(); states],
            last: vec![Vec::new(); states],
            live: vec![0; states],
            entering: vec![0.0; states],
            endings: vec![Endings::default(); states],
            lines: vec![Line::default(); states],
            records,
            notes,
            older,
            scratch,
            chunk,
        }
    }

    /// The log-likelihood of these rows, less any constants. It `keeps` every block's records, or not.
    pub fn run(&mut self, rows: Range<usize>, keeps: bool) -> Result<f64> {
        let Constants { problem, likelihoods, .. } = self.constants;
        let (states, blocks) = (self.tables.len(), rows.len().div_ceil(LANES));
        let kept = states * if keeps { blocks } else { 1 };
        limits::check_memory(
            kept * size_of::<(Record, Notes)>() + blocks * states * size_of::<Cohort>(),
        )?;
        self.records.clear();
        self.records.reserve(kept);
        self.notes.clear();
        self.notes.reserve(kept);
        self.live.fill(0);
        for (state, cohorts) in self.cohorts.iter_mut().enumerate() {
            cohorts.clear();
            cohorts.reserve(blocks);
            self.entering[state] = problem.start[state].ln();
        }
        let (lanes, mut chunk, mut total) =
            (LaneRows::consecutive(rows.clone()), std::mem::take(&mut self.chunk), 0.0);
        for first in (0..blocks).step_by(MAX_STEPS) {
            problem.engine.check_interrupt()?;
            let steps = first..blocks.min(first + MAX_STEPS);
            let logs = reserve(&mut chunk, steps.len() * states);
            likelihoods.fill(&lanes, steps.clone(), logs, &mut self.scratch);
            total += dispatch!(problem.engine.isa(), simd => {
                let mut gain = 0.0;
                for (block, logs) in steps.zip(logs.chunks_exact_mut(states)) {
                    if !keeps {
                        self.records.clear();
                        self.notes.clear();
                    }
                    gain += self.block(simd, logs, rows.len() - block * LANES);
                }
                gain
            });
        }
        self.chunk = chunk;
        Ok(total + self.close(blocks * LANES - rows.len()))
    }

    /// Takes in a block with these log-likelihoods, of whose rows at most `real` are in the sequence.
    /// Returns what it took off all logarithms.
    #[inline(always)]
    fn block<S: Simd>(&mut self, simd: S, logs: &mut [Lanes], real: usize) -> f64 {
        let mut tops = splat(simd, NOTHING);
        let is_real = lane_numbers(simd).simd_lt(real as f64);
        for logs in &mut *logs {
            logs.store(is_real.select(logs.load(simd), splat(simd, 0.0)));
            tops = tops.max(logs.load(simd));
        }
        let mut shift = NOTHING;
        for (state, logs) in logs.iter_mut().enumerate() {
            logs.store(logs.load(simd) - tops.max(f64::MIN));
            let (cohorts, table) = (&self.cohorts[state], &mut self.tables[state]);
            table.reach(LANES * (self.live[state] + 1));
            self.older.gather(simd, &cohorts[cohorts.len() - self.live[state]..]);
            let cohorts = drop_dominated(simd, &self.older.logs, table);
            self.older.logs.truncate(cohorts);
            self.live[state] = cohorts + 1;
            let (endings, endings_in_logs) = self.older.endings(simd, table);
            // The exponent of the largest sum stands in for its logarithm.
            let largest = endings.sums.load(simd).reduce_max();
            if largest > 0.0 {
                let exponent = (largest.to_bits() >> 52) as f64 - 1022.0;
                shift = shift.max(
                    endings.scales.load(simd).reduce_max() + exponent * std::f64::consts::LN_2,
                );
            }
            shift = shift.max(self.entering[state]);
            self.endings[state] = endings;
            self.notes.push(Notes { cohorts: cohorts as u32, endings_in_logs, ..Notes::default() });
        }
        let shift = if shift == NOTHING { 0.0 } else { shift };
        if self.cross::<S, false>(simd, logs, shift) {
            self.enlist::<S, false>(simd, logs, shift, real);
        } else {
            self.cross::<S, true>(simd, logs, shift);
            self.enlist::<S, true>(simd, logs, shift, real);
        }
        tops.reduce_sum() + shift
    }

    /// Goes through the block's rows, and returns whether the result can be trusted.
    #[inline(always)]
    fn cross<S: Simd, const LOGS: bool>(&mut self, simd: S, logs: &[Lanes], shift: f64) -> bool {
        for (state, line) in self.lines.iter_mut().enumerate() {
            let (endings, entering) = (&self.endings[state], self.entering[state] - shift);
            let sums =
                if LOGS { ln(simd, endings.sums.load(simd)) } else { endings.sums.load(simd) };
            let scales = Weights::<LOGS>::of_logs(simd, endings.scales_less(simd, shift));
            line.likelihoods.store(Weights::<LOGS>::of_logs(simd, logs[state].load(simd)));
            line.pending.store(Weights::<LOGS>::times(sums, scales));
            line.next = if LOGS { entering } else { entering.exp() };
        }
        self.constants.crossings[usize::from(LOGS)][0].run::<S, LOGS, false>(simd, &mut self.lines);
        let mut is_trusted = true;
        for (state, line) in self.lines.iter().enumerate() {
            // The first row's weight is known as a logarithm, so that of the next block takes its place.
            let found = lane_numbers(simd)
                .simd_eq(0.0)
                .select(splat(simd, line.next), line.near.load(simd));
            is_trusted &= found.simd_ge(self.constants.least[state]).all_true();
        }
        is_trusted
    }

    /// Records the block, and makes a cohort of the stays that began in it.
    #[inline(always)]
    fn enlist<S: Simd, const LOGS: bool>(
        &mut self,
        simd: S,
        logs: &[Lanes],
        shift: f64,
        real: usize,
    ) {
        let first = self.notes.len() - self.lines.len();
        for (state, &Line { likelihoods, near, far, next, .. }) in self.lines.iter().enumerate() {
            let note = &mut self.notes[first + state];
            (note.next, note.shift, note.in_logs) = (next, shift, LOGS);
            self.records.push(Record {
                likelihoods,
                entering: near,
                leaving: far,
                endings: self.endings[state],
            });

            let mut entering = Lanes::ZERO;
            entering.store(Weights::<LOGS>::logs(simd, near.load(simd)));
            entering.0[0] = self.entering[state] - shift;
            let mut cohort = Cohort { logs: [NOTHING; LANES], gain: 0.0 };
            for row in (0..LANES).rev() {
                cohort.gain += logs[state].0[row];
                cohort.logs[LANES - 1 - row] =
                    if row < real { entering.0[row] + cohort.gain } else { NOTHING };
            }
            cohort.gain -= shift;
            self.cohorts[state].push(cohort);
            self.entering[state] = if LOGS { next } else { next.ln() };
        }
    }

    /// Censors the last stay, where the last block `lacks` this many rows. Returns the logarithm of the
    /// total weight.
    fn close(&mut self, lacks: usize) -> f64 {
        for (state, last) in self.last.iter_mut().enumerate() {
            let cohorts = &self.cohorts[state];
            dispatch!(self.constants.problem.engine.isa(), simd => self.older.gather(simd, &cohorts[cohorts.len() - self.live[state]..]));
            last.clear();
            last.extend(scalars(&self.older.logs));
            last[lacks..]
                .iter_mut()
                .zip(&self.tables[state].log_survival)
                .for_each(|(log, law)| *log += law);
        }
        let top = self.last.iter().flatten().fold(f64::MIN, |top, &log| top.max(log));
        let sum = self.last.iter().flatten().map(|log| (log - top).exp()).sum::<f64>().ln();
        self.last.iter_mut().flatten().for_each(|log| *log = *log - top - sum);
        top + sum
    }
}

#[inline(always)]
pub(super) fn lane_numbers<S: Simd>(simd: S) -> Vector<S> {
    Lanes([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]).load(simd)
}
