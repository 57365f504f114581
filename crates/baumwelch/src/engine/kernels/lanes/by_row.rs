//! The lane kernel where the start or the transitions differ from row to row.
//!
//! The matrices of a chunk are computed with its likelihoods and kept as long, so memory is that of
//! a window. A block of them is `[step][from][to]`, each step with the moves into it.

use std::cell::Cell;
use std::ops::Range;

use super::group::Group;
use super::kernel::LaneKernel;
use super::scaled::{Multiply, advance_steps, backward_steps, with_pending};
use super::state::{Block, RecursionState};
use super::{logarithmic, scaled};
use crate::dynamics::{RowScratch, RowsAt};
use crate::engine::arithmetic::{Arithmetic, LN_NEGLIGIBLE, LOWEST, NEGLIGIBLE, UNIT};
use crate::engine::direction::Direction;
use crate::engine::kernels::tally::Tally;
use crate::engine::transitions::exp_or_zero;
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

/// A block of matrices, of which each product uses up one. A `FORWARD` product feeds the states that
/// moves lead to, and the matrices go from the last to the first if `REVERSED`.
struct Matrices<'a, const FORWARD: bool, const REVERSED: bool>(Cell<&'a [Lanes]>);

impl<'a, const FORWARD: bool, const REVERSED: bool> Matrices<'a, FORWARD, REVERSED> {
    /// The weight by which an input feeds an output in the next matrix.
    #[inline(always)]
    fn next<S: Simd>(&self, simd: S, states: usize) -> impl Fn(usize, usize) -> Vector<S> {
        let (left, size) = (self.0.get(), states * states);
        let (first, last) = left.split_at(if REVERSED { left.len() - size } else { size });
        let (matrix, rest) = if REVERSED { (&last[..size], first) } else { (first, last) };
        self.0.set(rest);
        #[inline(always)]
        move |input, output| {
            matrix[if FORWARD { input * states + output } else { output * states + input }]
                .load(simd)
        }
    }

    /// One product in either arithmetic of logarithms.
    #[inline(always)]
    fn multiply_logs<S: Simd>(
        &self,
        simd: S,
        arithmetic: Arithmetic,
        input: &[Lanes],
        output: &mut [Lanes],
    ) {
        let weight = self.next(simd, input.len());
        for (to, output) in output.iter_mut().enumerate() {
            let mut largest = splat(simd, f64::NEG_INFINITY);
            for (from, input) in input.iter().enumerate() {
                largest = largest.max(input.load(simd) + weight(from, to));
            }
            if arithmetic == Arithmetic::Log {
                let (shift, mut sum) = (largest.max(LOWEST), splat(simd, 0.0));
                for (from, input) in input.iter().enumerate() {
                    sum +=
                        exp(simd, (input.load(simd) + weight(from, to) - shift).max(LN_NEGLIGIBLE));
                }
                largest += ln(simd, sum);
            }
            output.store(largest);
        }
    }
}

impl<const FORWARD: bool, const REVERSED: bool> Multiply for Matrices<'_, FORWARD, REVERSED> {
    #[inline(always)]
    fn multiply<S: Simd, P: Product>(
        &self,
        simd: S,
        initial: f64,
        input: &[Lanes],
        output: &mut [Lanes],
    ) {
        let (states, weight) = (output.len(), self.next(simd, output.len()));
        for (to, output) in output.iter_mut().enumerate() {
            let mut sum = splat(simd, initial);
            for (from, input) in input[..states].iter().enumerate() {
                sum = P::step(sum, input.load(simd), weight(from, to));
            }
            output.store(sum);
        }
    }
}

impl LaneKernel<'_> {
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
            for (out, weight) in pending.iter_mut().zip(&*weights) {
                out.0[lane] =
                    if scaled { self.arithmetic.entry(weight.0[lane]) } else { weight.0[lane] };
            }
        }
    }

    /// One forward product with the moves into the group's first rows.
    pub(super) fn propagate_by_row(&self, group: &Group, input: &[Lanes], output: &mut [Lanes]) {
        let mut matrices = Buffer::take();
        self.fill_matrices(group, &(0..0), reserve(&mut matrices, self.matrix_size));
        let moves = Matrices::<true, false>(Cell::new(&matrices));
        dispatch!(self.engine.isa(), simd => match self.arithmetic {
            Arithmetic::Scaled => scaled::propagate(simd, &moves, input, output),
            arithmetic => moves.multiply_logs(simd, arithmetic, input, output),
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
        match direction {
            Direction::Forward => self.advance_over::<true>(
                &matrices[self.matrix_size..],
                recursion,
                likelihoods,
                lattice,
            ),
            Direction::Backward => {
                self.advance_over::<false>(matrices, recursion, likelihoods, lattice)
            }
        }
    }

    fn advance_over<const FORWARD: bool>(
        &self,
        matrices: &[Lanes],
        recursion: &mut RecursionState,
        likelihoods: &[Lanes],
        lattice: &mut [Lanes],
    ) {
        let (isa, constant) = (self.engine.isa(), self.transitions.moves(Direction::Forward));
        if self.arithmetic.is_scaled() {
            return dispatch!(isa, simd => with_pending!([2, 3, 4], recursion, constant, |pending, _constant| {
                let moves = Matrices::<FORWARD, false>(Cell::new(matrices));
                advance_steps(simd, &moves, pending, recursion, likelihoods, lattice)
            }));
        }
        let (mut pending, moves) = (
            std::mem::take(&mut recursion.pending),
            Matrices::<FORWARD, false>(Cell::new(matrices)),
        );
        dispatch!(isa, simd => logarithmic::advance_steps(simd, &mut pending, recursion, likelihoods, lattice, #[inline(always)] |input, output| {
            moves.multiply_logs(simd, self.arithmetic, input, output);
        }));
        recursion.pending = pending;
    }

    /// Moves β back over a block, given the matrices from its first step on.
    pub(super) fn backward_by_row(
        &self,
        recursion: &mut RecursionState,
        block: Block,
        matrices: &[Lanes],
    ) {
        let (isa, matrices) = (self.engine.isa(), &matrices[..block.alphas.len() * self.states]);
        if !self.arithmetic.is_scaled() {
            let moves = Matrices::<false, true>(Cell::new(matrices));
            return dispatch!(isa, simd => logarithmic::backward_steps(simd, recursion, block, #[inline(always)] |input, output| {
                moves.multiply_logs(simd, Arithmetic::Log, input, output);
            }));
        }
        let (Block { alphas, likelihoods, posteriors, weights }, constant) =
            (block, self.transitions.moves(Direction::Forward));
        dispatch!(isa, simd => with_pending!([2, 3, 4], recursion, constant, |beta, _constant| {
            let moves = Matrices::<false, true>(Cell::new(matrices));
            backward_steps(simd, &moves, beta, recursion, alphas, likelihoods, posteriors, weights.load(simd))
        }));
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
        let (matrices, scaled) = (&matrices[..behind.len() * states], self.arithmetic.is_scaled());
        let (counts, weights) = (
            reserve(counts, matrices.len()),
            reserve(weights, if scaled { 0 } else { matrices.len() }),
        );
        let (totals, sums) = tally.by_row(states, by_row.n_sums);
        dispatch!(isa, simd => with_states!(states, [2, 3, 4], states => {
            for from in 0..states {
                for to in 0..states {
                    let (mut total, entry) = (splat(simd, 0.0), from * states + to);
                    let ends = behind.chunks_exact(states).zip(ahead.chunks_exact(states));
                    let entries = matrices.chunks_exact(states * states).zip(counts.chunks_exact_mut(states * states));
                    for ((behind, ahead), (matrix, counts)) in ends.zip(entries) {
                        let (behind, ahead, weight) = (behind[from].load(simd), ahead[to].load(simd), matrix[entry].load(simd));
                        let count = if scaled {
                            let lifted = behind * weight * ahead;
                            lifted.simd_ge(UNIT * UNIT * NEGLIGIBLE).select(lifted, splat(simd, 0.0)) * (UNIT * UNIT).recip()
                        } else {
                            exp_or_zero(simd, behind + ahead + weight)
                        };
                        counts[entry].store(count);
                        total += count;
                    }
                    totals[entry] += total.reduce_sum();
                }
            }
            for (weight, log) in weights.iter_mut().zip(matrices) {
                weight.store(exp_or_zero(simd, log.load(simd)));
            }
        }));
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
