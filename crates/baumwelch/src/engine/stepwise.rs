//! A problem read one row at a time, for calls that need more of each row than the kernels keep.

use std::ops::Range;

use super::direction::Direction::{self, Forward};
use super::emissions::likelihoods::{Likelihoods, ROW_BLOCK, RowBuffers, RowConstant};
use super::moves::Moves;
use super::problem::Problem;
use crate::data::LaneRows;
use crate::dynamics::{RowScratch, RowsAt};
use crate::math::{Chance, LANES, Lanes, reserve, scalars};

/// About the most weights of moves in a block, where those differ by row.
const MOST_MOVES: usize = 1 << 16;

/// Deals some pieces or sequences into tasks.
pub(crate) fn in_tasks<T>(items: &[T]) -> impl Iterator<Item = &[T]> {
    const MOST_TASKS: usize = 256;
    items.chunks(items.len().div_ceil(MOST_TASKS))
}

/// What all the threads of such a call share.
pub(crate) struct Stepwise<'a> {
    pub problem: &'a Problem<'a>,
    /// The number of states that the `moves` are between.
    pub states: usize,
    /// The most rows in a [`Block`].
    pub block_rows: usize,
    likelihoods: Likelihoods<'a>,
    constants: Vec<(usize, RowConstant)>,
    pub moves: Moves,
}

/// The weights of some consecutive rows.
#[derive(Default)]
pub(crate) struct Block {
    pub rows: Range<usize>,
    /// `[row][state]`
    log_likelihoods: Vec<f64>,
    /// `[row / 8][from][to]`: the logarithms of the moves into each row, where those differ by row.
    /// They are between the model's states.
    log_moves: Vec<Lanes>,
    /// The moves into one row.
    moves: Vec<f64>,
    sums: Vec<f64>,
    cells: Vec<f64>,
    buffers: RowBuffers,
    scratch: RowScratch,
}

impl<'a> Stepwise<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Self {
        Self::with_moves(problem, Moves::plain(problem))
    }

    pub fn with_moves(problem: &'a Problem<'a>, moves: Moves) -> Self {
        let (states, likelihoods) = (moves.owners.len(), Likelihoods::in_logs(problem));
        let block_rows = match problem.by_row.moves {
            Some(_) => (MOST_MOVES / problem.histories.states.pow(2))
                .clamp(1, ROW_BLOCK)
                .next_multiple_of(LANES),
            None => ROW_BLOCK,
        };
        let constants = likelihoods.constants();
        Self { problem, states, block_rows, likelihoods, constants, moves }
    }

    /// `rows`, cut into blocks.
    pub fn blocks(
        &self,
        rows: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Range<usize>> + use<> {
        let (size, end) = (self.block_rows, rows.end);
        rows.step_by(size).map(move |first| first..end.min(first + size))
    }

    /// Makes `block` hold these rows.
    pub fn load(&self, rows: Range<usize>, block: &mut Block) {
        if block.rows == rows {
            return;
        }
        let (logs, _) = self.likelihoods.fill_rows(rows.clone(), &mut block.buffers);
        block.log_likelihoods.clear();
        for logs in logs.chunks_exact(self.problem.n_states().div_ceil(LANES)).map(scalars) {
            block.log_likelihoods.extend(self.moves.owners.iter().map(|&owner| logs[owner]));
        }
        if let Some(moves) = &self.problem.by_row.moves {
            let (lanes, steps) = (LaneRows::consecutive(rows.clone()), rows.len().div_ceil(LANES));
            let at = RowsAt { isa: self.problem.engine.isa(), rows: &lanes, steps: 0..steps };
            let out = reserve(&mut block.log_moves, steps * self.problem.histories.states.pow(2));
            moves.fill(at, true, out, &mut block.scratch);
        }
        block.rows = rows;
    }

    /// The log-likelihood of a loaded row in each state, less its [`constant`](Self::constant).
    #[inline]
    pub fn log_likelihoods<'b>(&self, block: &'b Block, row: usize) -> &'b [f64] {
        &block.log_likelihoods[(row - block.rows.start) * self.states..][..self.states]
    }

    /// The part of a row's log-likelihood that is the same in every state.
    pub fn constant(&self, block: &mut Block, row: usize) -> f64 {
        let of_part = |&(index, constant): &(usize, RowConstant)| {
            let part = &self.problem.data.parts()[index];
            block.cells.resize(part.width(), 0.0);
            part.read_row(row, &mut block.cells);
            constant(&block.cells)
        };
        self.constants.iter().map(of_part).sum()
    }

    /// The logarithms of the start weights of a sequence that begins at `row`.
    pub fn log_start(&self, block: &mut Block, row: usize) -> Vec<f64> {
        let Some(start) = &self.problem.by_row.start else {
            let ages = self
                .moves
                .owners
                .chunk_by(|one, other| one == other)
                .flat_map(|it| it.iter().enumerate());
            let log = |(age, &owner): (usize, &usize)| {
                if age == 0 { self.problem.start[owner].ln() } else { f64::NEG_INFINITY }
            };
            return ages.map(log).collect();
        };
        let (lanes, mut out) =
            (LaneRows::consecutive(row..row + 1), vec![Lanes::ZERO; self.states]);
        let at = RowsAt { isa: self.problem.engine.isa(), rows: &lanes, steps: 0..1 };
        start.fill(at, true, &mut out, &mut block.scratch);
        out.iter().map(|logs| logs.0[0]).collect()
    }

    pub fn log_end(&self, state: usize) -> f64 {
        self.problem.end.as_ref().map_or(0.0, |end| end[state].ln())
    }

    /// The logarithm of a possible move into a loaded row, if the moves differ by row.
    #[inline]
    pub fn own_log_move(&self, block: &Block, row: usize, from: usize, to: usize) -> Option<f64> {
        self.problem.by_row.moves.as_ref()?;
        let (place, histories) = (row - block.rows.start, self.problem.histories);
        let (states, [from, to]) = (histories.states, [from, to].map(|it| histories.state(it)));
        Some(block.log_moves[(place / LANES * states + from) * states + to].0[place % LANES])
    }

    /// Carries `weights` across the move into a loaded row: forward from the row before, or back to it.
    pub fn cross(
        &self,
        direction: Direction,
        (block, row): (&mut Block, usize),
        weights: &[Chance],
        out: &mut [Chance],
    ) {
        let Moves { runs, neighbours, weights: constant, .. } = &self.moves;
        let (mut own, mut sums) =
            (std::mem::take(&mut block.moves), std::mem::take(&mut block.sums));
        let mut moves = &constant[..];
        if self.problem.by_row.moves.is_some() {
            own.clear();
            for (from, run) in runs {
                own.extend(
                    run.clone()
                        .map(|to| self.own_log_move(block, row, *from, to).map_or(0.0, f64::exp)),
                );
            }
            moves = &own;
        }
        sums.clear();
        sums.resize(self.states, 0.0);
        for (from, run) in runs {
            let these;
            (these, moves) = moves.split_at(run.len());
            if direction == Forward {
                let weight = weights[*from].plain();
                sums[run.clone()].iter_mut().zip(these).for_each(|(sum, it)| *sum += weight * it);
            } else {
                let terms = weights[run.clone()].iter().zip(these);
                sums[*from] += terms.map(|(weight, it)| weight.plain() * it).sum::<f64>();
            }
        }
        for (state, out) in out.iter_mut().enumerate() {
            let terms = neighbours[direction][state].iter().map(|&(other, constant)| {
                let other = other as usize;
                let (from, to) = if direction == Forward { (other, state) } else { (state, other) };
                weights[other]
                    * Chance::from_ln(self.own_log_move(block, row, from, to).unwrap_or(constant))
            });
            *out = Chance::checked_sum(sums[state], terms);
        }
        (block.moves, block.sums) = (own, sums);
    }
}
