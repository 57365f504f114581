//! The lane kernel where the start or the transitions differ from row to row.
//!
//! The matrices of a chunk are computed with its likelihoods and kept as long, so memory is that of
//! a window. A block of them is `[step][from][to]`, each step with the moves into it. They are
//! between the model's states, so histories share their entries.

use std::cell::Cell;
use std::ops::Range;

use super::group::Group;
use super::kernel::LaneKernel;
use super::matrices::{ByEdges, Dense};
use super::scaled::{advance_steps, backward_steps, with_pending};
use super::state::{Block, RecursionState};
use super::{extended, max_plus, scaled};
use crate::dynamics::{RowScratch, RowsAt};
use crate::engine::arithmetic::{Arithmetic, NEGLIGIBLE, UNIT};
use crate::engine::direction::Direction;
use crate::engine::edges::Edges;
use crate::engine::kernels::tally::Tally;
use crate::engine::transitions::extended_count;
use crate::exec::{Recycled, Reusable, dispatch};
use crate::math::*;

/// Buffers that a thread keeps from call to call.
#[derive(Default)]
struct Buffers {
    weights: Vec<Lanes>,
    counts: Vec<Lanes>,
    scratch: RowScratch,
}

impl Reusable for Buffers {}

/// Adds the `count` of each move at each step to that of its entry in the step's matrix, and to the
/// move's total. `count` gets the weights of `behind` and `ahead` at the move's ends, and that entry.
#[inline(always)]
fn count_each<S: Simd, Weight>(
    simd: S,
    (forward, states): (&Edges<usize>, usize),
    [behind, ahead]: [&[Weight]; 2],
    (matrices, size): (&[Lanes], usize),
    (counts, totals): (&mut [Lanes], &mut [f64]),
    count: impl Fn([&Weight; 2], Vector<S>) -> Vector<S>,
) {
    counts.fill(Lanes::ZERO);
    for to in 0..states {
        for &(from, entry) in forward.feeding(to) {
            let mut total = splat(simd, 0.0);
            let ends = behind.chunks_exact(states).zip(ahead.chunks_exact(states));
            let entries = matrices.chunks_exact(size).zip(counts.chunks_exact_mut(size));
            for ((behind, ahead), (matrix, counts)) in ends.zip(entries) {
                let count = count([&behind[from], &ahead[to]], matrix[entry].load(simd));
                counts[entry].store(counts[entry].load(simd) + count);
                total += count;
            }
            totals[from * states + to] += total.reduce_sum();
        }
    }
}

impl LaneKernel<'_> {
    /// Whether the recursions may use [`Dense`], which is the faster.
    fn goes_densely(&self) -> bool {
        self.arithmetic.is_scaled() && self.problem.histories.memory == 0
    }

    fn by_edges<'m, const REVERSED: bool>(
        &'m self,
        direction: Direction,
        block: &'m [Lanes],
    ) -> ByEdges<'m, REVERSED> {
        ByEdges {
            block: Cell::new(block),
            size: self.matrix_size,
            edges: self.edges_by_row(direction),
        }
    }

    fn rows_at<'g>(&self, group: &'g Group, steps: Range<usize>) -> RowsAt<'g> {
        RowsAt { isa: self.engine.isa(), rows: &group.rows, steps }
    }

    /// Writes the matrices of a chunk, and that of the step after it, at the head of `out`.
    pub(super) fn fill_matrices(&self, group: &Group, chunk: &Range<usize>, out: &mut [Lanes]) {
        let Some(moves) = &self.problem.by_row.moves else { return };
        let (at, out) = (
            self.rows_at(group, chunk.start..chunk.end + 1),
            &mut out[..(chunk.len() + 1) * self.matrix_size],
        );
        moves.fill(at, !self.arithmetic.is_scaled(), out, &mut Recycled::<Buffers>::take().scratch);
    }

    /// Gives each lane without an entry the start weights of its first row, if those differ by row.
    pub(super) fn put_starts(
        &self,
        group: &Group,
        entries: &[Option<&[f64]>],
        pending: &mut [Lanes],
    ) {
        let Some(start) = self.problem.by_row.start.as_ref().filter(|_| entries.contains(&None))
        else {
            return;
        };
        let Buffers { weights, scratch, .. } = &mut *Recycled::<Buffers>::take();
        let (weights, scaled) = (reserve(weights, self.states), self.arithmetic.is_scaled());
        start.fill(self.rows_at(group, 0..1), !scaled, weights, scratch);
        for lane in (0..entries.len()).filter(|&lane| entries[lane].is_none()) {
            let entry = |weight: &Lanes| match scaled {
                true => self.arithmetic.entry(weight.0[lane]),
                false => weight.0[lane],
            };
            self.set(weights.iter().map(entry), lane..lane + 1, pending);
        }
    }

    /// One forward product with the moves into the group's first rows.
    pub(super) fn propagate_by_row(&self, group: &Group, input: &[Lanes], output: &mut [Lanes]) {
        let mut matrices = Buffer::take();
        self.fill_matrices(group, &(0..0), reserve(&mut matrices, self.matrix_size));
        let moves = self.by_edges::<false>(Direction::Forward, &matrices);
        dispatch!(self.engine.isa(), simd => match self.arithmetic {
            Arithmetic::Scaled => scaled::propagate(simd, &moves, input, output),
            Arithmetic::Extended => extended::propagate(simd, &moves, pairs(input), pairs_mut(output)),
            Arithmetic::MaxPlus => max_plus::propagate(simd, &moves, input, output),
        });
    }

    /// [`advance`](Self::advance), given the matrices from the block's first step on.
    pub(super) fn advance_by_row(
        &self,
        direction: Direction,
        recursion: &mut RecursionState,
        (likelihoods, matrices): (&[Lanes], &[Lanes]),
        lattice: &mut [Lanes],
    ) {
        // After a step, α moves out of its row, and β back over the move into it.
        let is_forward = direction == Direction::Forward;
        let matrices = &matrices[if is_forward { self.matrix_size } else { 0 }..];
        if self.goes_densely() {
            let advance = if is_forward {
                Self::advance_densely::<true>
            } else {
                Self::advance_densely::<false>
            };
            return advance(self, matrices, recursion, likelihoods, lattice);
        }
        let (isa, moves) = (self.engine.isa(), &self.by_edges::<false>(direction, matrices));
        if self.arithmetic == Arithmetic::Extended {
            return extended::advance(isa, moves, recursion, likelihoods, lattice);
        }
        let mut pending = std::mem::take(&mut recursion.pending);
        dispatch!(isa, simd => match self.arithmetic.is_scaled() {
            true => advance_steps(simd, moves, &mut pending, recursion, likelihoods, lattice),
            false => max_plus::advance_steps(simd, moves, &mut pending, recursion, likelihoods, lattice),
        });
        recursion.pending = pending;
    }

    fn advance_densely<const FORWARD: bool>(
        &self,
        matrices: &[Lanes],
        recursion: &mut RecursionState,
        likelihoods: &[Lanes],
        lattice: &mut [Lanes],
    ) {
        let constant = self.transitions.moves(Direction::Forward);
        dispatch!(self.engine.isa(), simd => with_pending!(simd, [2, 3, 4], recursion, constant, |pending, _constant| {
            let moves = Dense::<FORWARD, false>(Cell::new(matrices));
            advance_steps(simd, &moves, pending, recursion, likelihoods, lattice)
        }));
    }

    /// Moves β back over a block, given the matrices from its first step on.
    pub(super) fn backward_by_row(
        &self,
        recursion: &mut RecursionState,
        block: Block,
        matrices: &[Lanes],
    ) {
        let (isa, steps) = (self.engine.isa(), block.posteriors.len() / self.states);
        let matrices = &matrices[..steps * self.matrix_size];
        let by_edges = || self.by_edges::<true>(Direction::Backward, matrices);
        if !self.arithmetic.is_scaled() {
            return extended::backward(isa, &by_edges(), recursion, block);
        }
        let Block { alphas, likelihoods, posteriors, weights } = block;
        if self.goes_densely() {
            let constant = self.transitions.moves(Direction::Forward);
            return dispatch!(isa, simd => with_pending!(simd, [2, 3, 4], recursion, constant, |beta, _constant| {
                let moves = Dense::<false, true>(Cell::new(matrices));
                backward_steps(simd, &moves, beta, recursion, alphas, likelihoods, posteriors, weights.load(simd))
            }));
        }
        let (moves, mut beta) = (by_edges(), std::mem::take(&mut recursion.pending));
        dispatch!(isa, simd => {
            backward_steps(simd, &moves, &mut beta, recursion, alphas, likelihoods, posteriors, weights.load(simd))
        });
        recursion.pending = beta;
    }

    /// Counts the moves into `steps`, given their `matrices` and the blocks that
    /// [`Transitions::accumulate`](crate::engine::transitions::Transitions::accumulate) takes.
    pub(super) fn count_moves(
        &self,
        group: &Group,
        steps: Range<usize>,
        [behind, ahead, matrices]: [&[Lanes]; 3],
        tally: &mut Tally,
    ) {
        let (isa, states, by_row) = (self.engine.isa(), self.states, &self.problem.by_row);
        let Some(moves) = &by_row.moves else {
            return self.transitions.accumulate(isa, behind, ahead, scalars_mut(&mut tally.moves));
        };
        let Buffers { weights, counts, scratch } = &mut *Recycled::<Buffers>::take();
        let (matrices, scaled) =
            (&matrices[..steps.len() * self.matrix_size], self.arithmetic.is_scaled());
        let (counts, weights) = (
            reserve(counts, matrices.len()),
            reserve(weights, if scaled { 0 } else { matrices.len() }),
        );
        let (totals, sums) = tally.by_row(states, by_row.n_sums);
        let (edges, block) =
            ((self.edges_by_row(Direction::Forward), states), (matrices, self.matrix_size));
        if scaled {
            dispatch!(isa, simd => {
                count_each(simd, edges, [behind, ahead], block, (counts, totals), #[inline(always)] |[behind, ahead], weight| {
                    let lifted = behind.load(simd) * weight * ahead.load(simd);
                    lifted.simd_ge(UNIT * UNIT * NEGLIGIBLE).select(lifted, splat(simd, 0.0)) * (UNIT * UNIT).recip()
                })
            });
        } else {
            dispatch!(isa, simd => {
                count_each(simd, edges, [pairs(behind), pairs(ahead)], block, (counts, totals), #[inline(always)] |ends, log| {
                    extended_count(simd, ends, Extended::from_log(simd, log))
                });
                for (weight, log) in weights.iter_mut().zip(matrices) {
                    weight.store(Extended::from_log(simd, log.load(simd)).plain(simd, NEGLIGIBLE));
                }
            });
        }
        moves.accumulate(
            self.rows_at(group, steps),
            if scaled { matrices } else { weights },
            counts,
            sums,
            scratch,
        );
    }

    /// Counts the starts of some lanes, given the group's first `posteriors`, if starts differ by row.
    pub(super) fn count_starts(
        &self,
        group: &Group,
        posteriors: &[Lanes],
        lanes: impl Iterator<Item = usize>,
        tally: &mut Tally,
    ) {
        let (by_row, mut lanes) = (&self.problem.by_row, lanes.peekable());
        let Some(start) = by_row.start.as_ref().filter(|_| lanes.peek().is_some()) else { return };
        let Buffers { weights, counts, scratch } = &mut *Recycled::<Buffers>::take();
        let (weights, counts) = (reserve(weights, self.states), reserve(counts, self.states));
        counts.fill(Lanes::ZERO);
        for lane in lanes {
            counts
                .iter_mut()
                .zip(posteriors)
                .for_each(|(count, posterior)| count.0[lane] = posterior.0[lane]);
        }
        start.fill(self.rows_at(group, 0..1), false, weights, scratch);
        start.accumulate(
            self.rows_at(group, 0..1),
            weights,
            counts,
            tally.by_row(self.states, by_row.n_sums).1,
            scratch,
        );
    }
}
