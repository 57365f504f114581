//! Tracing the best path back through a max-plus lattice.
//!
//! No back-pointers are kept: finding the one predecessor that the path needs costs less than
//! recording one for every state.

use super::group::{Group, runs_of};
use super::kernel::LaneKernel;
use super::state::Workspace;
use super::sweep::entries;
use crate::data::gather_columns;
use crate::engine::direction::Direction::{Backward, Forward};
use crate::engine::edges::Edges;
use crate::engine::output::Sink;
use crate::engine::schedule::plan::{Piece, one_hot};
use crate::engine::transitions::Moves;
use crate::error::Result;
use crate::exec::{Recycled, dispatch};
use crate::math::*;
use crate::matrix::Matrix;

/// The lowest index at which `value` is largest, and that value.
#[inline(always)]
pub(crate) fn argmax<S: Simd>(
    simd: S,
    count: usize,
    value: impl Fn(usize) -> Vector<S>,
) -> (Vector<S>, Vector<S>) {
    let (mut best, mut largest, mut index) = (splat(simd, 0.0), value(0), splat(simd, 0.0));
    for candidate in 1..count {
        let value = value(candidate);
        index += 1.0;
        best = value.simd_gt(largest).select(index, best);
        largest = largest.max(value);
    }
    (best, largest)
}

/// The lowest index with the largest weight.
fn best(weights: impl Iterator<Item = (usize, f64)>) -> usize {
    weights.fold((0, f64::NEG_INFINITY), |best, next| if next.1 > best.1 { next } else { best }).0
}

/// [`step_back`](LaneKernel::step_back) along forward `edges`, which weigh `weight(edge, step, lane)`.
fn step_back_by_edges<W: Copy>(
    edges: &Edges<W>,
    weight: impl Fn(W, usize, usize) -> f64,
    lattice: &[Lanes],
    next: &mut Lanes,
    path: &mut [Lanes],
) {
    for (step, (delta, out)) in lattice.chunks_exact(edges.n_states()).zip(path).enumerate().rev() {
        for (lane, state) in next.0.iter_mut().enumerate() {
            let arrivals = edges.feeding(*state as usize).iter();
            let total =
                |&(from, edge): &(usize, W)| (from, delta[from].0[lane] + weight(edge, step, lane));
            *state = best(arrivals.map(total)) as f64;
        }
        *out = *next;
    }
}

impl LaneKernel<'_> {
    /// Row `j`: the logarithm of the transition from each state into `j`. Empty where they are
    /// sparse or differ by row.
    pub fn log_arrivals(&self) -> Matrix {
        if self.transitions.is_sparse() || self.matrix_size > 0 {
            Matrix::default()
        } else {
            self.problem.transitions.transposed().map(f64::ln)
        }
    }

    /// Passes `sink` the best path through up to eight pieces. Their backward entries and exits
    /// become the states that the path takes at the seams.
    pub fn trace(&self, pieces: &mut [Piece], arrivals: &Matrix, sink: Sink) -> Result<()> {
        let (states, group) =
            (self.states, Group::new(pieces.iter().map(|piece| &piece.rows), Forward));
        let space = &mut *Recycled::<Workspace>::take();
        // Each lane's state at the step after the one in hand.
        let mut next = Lanes::ZERO;
        reserve(&mut space.posteriors, self.chunk + states);
        self.replay_windows(pieces, &group, space, |window, pieces, space| {
            let (path, spare) = space.posteriors.split_at_mut(self.chunk);
            for chunk in runs_of(window.clone(), self.chunk).rev() {
                for segment in group.segments(chunk.clone()).rev() {
                    let lattice = &space.lattice[self.cells(&segment, window.start)];
                    let path = &mut path[segment.start - chunk.start..segment.end - chunk.start];
                    let ((earlier, last), (earlier_path, last_path)) = (
                        lattice.split_at(lattice.len() - states),
                        path.split_at_mut(path.len() - 1),
                    );
                    let after =
                        |step: usize| self.matrices_from(&space.matrices, step + 1, window.start);
                    self.step_back(
                        (arrivals, after(segment.end - 1)),
                        last,
                        &mut next,
                        last_path,
                        spare,
                    );
                    for lane in group.ending_at(segment.end) {
                        let entry = &mut pieces[lane].entry[Backward];
                        let beta = entry.as_deref().unwrap_or(&self.boundary_weights[Backward]);
                        let state = best(
                            last.iter()
                                .zip(beta)
                                .map(|(delta, beta)| delta.0[lane] + beta)
                                .enumerate(),
                        );
                        (next.0[lane], last_path[0].0[lane]) = (state as f64, state as f64);
                        entry.iter_mut().for_each(|entry| *entry = one_hot(states, state));
                    }
                    self.step_back(
                        (arrivals, after(segment.start)),
                        earlier,
                        &mut next,
                        earlier_path,
                        spare,
                    );
                }
                group.emit(
                    self.engine.isa(),
                    chunk.clone(),
                    &path[..chunk.len()],
                    sink,
                    &mut space.by_lane,
                );
            }
            Ok(())
        })?;
        if pieces.iter().any(|piece| !piece.outermost[Forward]) {
            let before = &mut space.lattice[..states];
            self.put_all(Forward, &entries(pieces, Forward), before);
            self.step_back(
                (arrivals, &space.matrices),
                before,
                &mut next,
                &mut [Lanes::ZERO],
                &mut space.posteriors,
            );
            for (piece, state) in pieces.iter_mut().zip(next.0) {
                piece.exit[Backward] = Some(one_hot(states, state as usize));
            }
        }
        Ok(())
    }

    /// Fills `path` from its last step to its first with the best predecessor of `next`.
    /// Transitions that differ by row are in `matrices`, from the step after the lattice's first.
    fn step_back(
        &self,
        (arrivals, matrices): (&Matrix, &[Lanes]),
        lattice: &[Lanes],
        next: &mut Lanes,
        path: &mut [Lanes],
        spare: &mut [Lanes],
    ) {
        if self.matrix_size > 0 {
            let weight = |entry: usize, step: usize, lane: usize| {
                matrices[step * self.matrix_size + entry].0[lane]
            };
            return step_back_by_edges(self.edges_by_row(Forward), weight, lattice, next, path);
        }
        if let Moves::Sparse(edges) = self.transitions.moves(Forward) {
            return step_back_by_edges(edges, |weight, _, _| weight, lattice, next, path);
        }
        dispatch!(self.engine.isa(), simd => with_states!(simd, self.states, [2, 3, 4, 5, 6], states => {
            let (mut state, arrivals, spare) = (next.load(simd), &arrivals.values()[..states * states], &mut spare[..states]);
            for (delta, out) in lattice.chunks_exact(states).zip(path.iter_mut()).rev() {
                state = if states <= 6 {
                    argmax(simd, states, #[inline(always)] |from| {
                        let mut weight = splat(simd, arrivals[from]);
                        for to in 1..states {
                            weight = state.simd_eq(to as f64).select(splat(simd, arrivals[to * states + from]), weight);
                        }
                        delta[from].load(simd) + weight
                    }).0
                } else {
                    let mut starts = [0; LANES];
                    for (start, state) in starts.iter_mut().zip(state.to_array()) {
                        *start = state as u32 as usize * states;
                    }
                    gather_columns(simd, arrivals, starts, spare);
                    argmax(simd, states, #[inline(always)] |from| delta[from].load(simd) + spare[from].load(simd)).0
                };
                out.store(state);
            }
            next.store(state);
        }));
    }
}
