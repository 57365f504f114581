//! The backward recursion, which hands the posterior of each stay's end back to where it began.
//!
//! Every posterior is a sum of such shares, and none is a difference, so small ones stay accurate.

use std::ops::Range;

use super::forward::{Constants, Forward, Record, lane_numbers};
use super::weights::Weights;
use super::within::Line;
use crate::data::{LaneRows, MAX_STEPS};
use crate::dynamics::StayCounts;
use crate::engine::statistics::Statistics;
use crate::error::Result;
use crate::exec::dispatch;
use crate::math::*;

/// One state's part of a task.
#[derive(Clone, Default)]
struct State {
    /// For each block, the posterior of the stays that began in it and end after the rows in hand. Its
    /// lanes are those of a cohort.
    open: Vec<Lanes>,
    /// The posterior of a stay that begins with the row after the one in hand.
    entered: f64,
    /// `[first][last]`: the counts of the stays between two rows of a block. Then those of the
    /// [older](super::older::Older::share_out) stays, and of the censored ones.
    short: [Lanes; LANES],
    long: Vec<Lanes>,
    censored: Vec<f64>,
}

/// One task's recursion, and its sums over the sequences so far.
pub(super) struct Backward {
    states: Vec<State>,
    /// Their weights are the posterior that a unit of forward weight has there.
    lines: Vec<Line>,
    /// `[from][to]`
    moves: Vec<Lanes>,
    /// `[block][state]`: the posteriors of a chunk of rows.
    chunk: Vec<Lanes>,
    /// Those of the starts and the ends.
    counts: Statistics,
}

impl Backward {
    pub fn new(Constants { problem, .. }: &Constants) -> Self {
        let states = problem.n_states();
        Self {
            states: vec![State::default(); states],
            lines: vec![Line::default(); states],
            moves: vec![Lanes::ZERO; states * states],
            chunk: Vec::new(),
            counts: problem.no_counts(),
        }
    }

    /// Follows the `forward` recursion over these possible rows. `visit` gets the blocks of each chunk and
    /// their posteriors times `weight`, as `[block][state]`.
    pub fn run(
        &mut self,
        forward: &mut Forward,
        (rows, weight): (Range<usize>, f64),
        mut visit: impl FnMut(&LaneRows, Range<usize>, &[Lanes]),
    ) -> Result<()> {
        let (engine, states) = (forward.constants.problem.engine, self.states.len());
        let (lanes, blocks) = (LaneRows::consecutive(rows.clone()), rows.len().div_ceil(LANES));
        let lacks = blocks * LANES - rows.len();
        for ((state, last), end) in
            self.states.iter_mut().zip(&mut forward.last).zip(&mut self.counts.end)
        {
            last.iter_mut().for_each(|log| *log = weight * log.exp());
            state.entered = 0.0;
            state.open.clear();
            state.open.resize(blocks, Lanes::ZERO);
            state.open.iter_mut().rev().zip(last.as_chunks().0).for_each(|(out, it)| out.0 = *it);
            state.censored.resize(state.censored.len().max(last.len()), 0.0);
            add(&mut state.censored, &last[lacks..]);
            *end += total(last);
        }
        let mut chunk = std::mem::take(&mut self.chunk);
        for first in (0..blocks).step_by(MAX_STEPS).rev() {
            engine.check_interrupt()?;
            let steps = first..blocks.min(first + MAX_STEPS);
            // Reading the records in order fetches them faster than going backward would.
            let records = &forward.records[steps.start * states..steps.end * states];
            std::hint::black_box(records.iter().map(Record::touch).sum::<f64>());
            let posteriors = reserve(&mut chunk, steps.len() * states);
            dispatch!(engine.isa(), simd => for (block, out) in steps.clone().zip(posteriors.chunks_exact_mut(states)).rev() {
                if forward.notes[block * states].in_logs {
                    self.block::<_, true>(simd, forward, block, out);
                } else {
                    self.block::<_, false>(simd, forward, block, out);
                }
                let mut sum = splat(simd, 0.0);
                for posterior in &*out {
                    sum += posterior.load(simd);
                }
                let is_real = lane_numbers(simd).simd_lt((rows.len() - block * LANES) as f64);
                let factor = is_real.select(splat(simd, weight) / sum.max(f64::MIN_POSITIVE), splat(simd, 0.0));
                for posterior in out {
                    posterior.store(posterior.load(simd) * factor);
                }
            });
            visit(&lanes, steps, posteriors);
        }
        self.chunk = chunk;
        self.counts.start.iter_mut().zip(&self.states).for_each(|(sum, it)| *sum += it.entered);
        Ok(())
    }

    /// Goes back over one block, and writes each state's posteriors in it.
    #[inline(always)]
    fn block<S: Simd, const LOGS: bool>(
        &mut self,
        simd: S,
        forward: &mut Forward,
        block: usize,
        out: &mut [Lanes],
    ) {
        let (count, lanes, zero) = (self.states.len(), lane_numbers(simd), splat(simd, 0.0));
        let [ahead, back] = &forward.constants.crossings[usize::from(LOGS)];
        let (records, notes) = (&forward.records[block * count..], &forward.notes[block * count..]);
        for (index, line) in self.lines.iter_mut().enumerate() {
            let (state, record) = (&self.states[index], &records[index]);
            // The first row belongs to the block before, so the next block's takes its place.
            let is_first = lanes.simd_eq(0.0);
            let shares =
                is_first.select(splat(simd, state.entered), state.open[block].load(simd).reverse());
            let entering =
                is_first.select(splat(simd, notes[index].next), record.entering.load(simd));
            line.outlasting.store(Weights::<LOGS>::ratios(simd, shares, entering));
            (line.likelihoods, line.far) = (record.likelihoods, line.outlasting);
            line.pending = Lanes::splat(Weights::<LOGS>::ZERO);
        }
        back.join::<LOGS>(&mut self.lines, 0);
        back.run::<S, LOGS, true>(simd, &mut self.lines);

        for (to, line) in self.lines.iter().enumerate() {
            let entering = Lanes(std::array::from_fn(
                #[inline(always)]
                |row| {
                    if row + 1 < LANES { line.far.0[row + 1] } else { line.outlasting.0[0] }
                },
            ));
            for (from, record) in records[..count].iter().enumerate() {
                let by = splat(simd, back.moves.values()[from * count + to]);
                let moving = Weights::<LOGS>::times(record.leaving.load(simd), by);
                let shares = Weights::<LOGS>::plain(
                    simd,
                    Weights::<LOGS>::times(moving, entering.load(simd)),
                );
                let sum = &mut self.moves[from * count + to];
                sum.store(sum.load(simd) + shares);
            }
        }

        for (index, state) in self.states.iter_mut().enumerate() {
            let (record, note, line) = (&records[index], &notes[index], &self.lines[index]);
            let (endings, older) = (&record.endings, block - note.cohorts as usize..block);
            // `[first][last]`: the posterior of each stay inside the block.
            let (mut inside, mut leaving) = ([zero; LANES], line.near.load(simd));
            for row in (0..LANES).rev() {
                let further =
                    Weights::<LOGS>::times(leaving, splat(simd, record.likelihoods.0[row]));
                leaving = lanes.simd_ge(row as f64).select(further, leaving);
                let stays = Weights::<LOGS>::times(
                    ahead.stays[index][row].load(simd),
                    splat(simd, record.entering.0[row]),
                );
                inside[row] = Weights::<LOGS>::plain(simd, Weights::<LOGS>::times(stays, leaving));
                state.short[row].store(state.short[row].load(simd) + inside[row]);
            }
            state.entered = state.open[block].0[LANES - 1] + inside[0].reduce_sum();
            let scales = Weights::<LOGS>::of_logs(simd, endings.scales_less(simd, note.shift));
            let mut worths = Lanes::ZERO;
            worths.store(Weights::<LOGS>::plain(simd, Weights::<LOGS>::times(scales, leaving)));

            // A row is in the stays that have begun, and that either outlast the block or end in it later.
            let (mut outlasting, own) = (zero, state.open[block].load(simd));
            for open in &state.open[older.clone()] {
                outlasting += open.load(simd);
            }
            let mut ending = worths.load(simd) * endings.sums.load(simd);
            for (row, part) in inside.iter_mut().enumerate() {
                ending += *part;
                let begun = lanes.simd_ge((LANES - 1 - row) as f64).select(own, zero);
                *part = lanes.simd_ge(row as f64).select(ending, zero) + begun + outlasting;
            }
            let mut posterior = zero;
            for part in &transpose(inside) {
                posterior += *part;
            }
            out[index].store(posterior);

            forward.older.gather(simd, &forward.cohorts[index][older.clone()]);
            let counts = reserve(&mut state.long, LANES * older.len());
            let worths = (&worths, note.endings_in_logs.then_some(&endings.scales));
            forward.older.share_out(
                simd,
                &forward.tables[index],
                worths,
                &mut state.open[older],
                counts,
            );
        }
    }

    /// The chain's counts. A row that goes on with a stay counts as a move from its state to itself.
    pub fn finish(self) -> Statistics {
        let mut counts = self.counts;
        let sums = counts.transitions.values_mut().iter_mut().zip(&self.moves);
        sums.for_each(|(count, lanes)| *count = total(&lanes.0));
        for (index, State { short, long, mut censored, .. }) in self.states.into_iter().enumerate()
        {
            let mut ended = vec![0.0; long.len() + LANES + 1];
            short.iter().enumerate().for_each(|(first, it)| add(&mut ended, &it.0[first..]));
            long.iter().enumerate().for_each(|(at, it)| add(&mut ended[at + 1..], &it.0));
            for list in [&mut ended, &mut censored] {
                list.truncate(list.iter().rposition(|&count| count > 0.0).map_or(0, |it| it + 1));
            }
            let stays = StayCounts { ended, censored };
            counts.transitions[index][index] +=
                stays.outcomes().iter().map(|it| it[1]).sum::<f64>();
            counts.stays[index] = stays;
        }
        counts
    }
}
