//! One recursion over a group, keeping only where it ends.

use std::ops::Range;

use super::group::{Group, runs_of};
use super::kernel::LaneKernel;
use super::state::{RecursionState, Workspace};
use super::{extended, scaled};
use crate::engine::arithmetic::Arithmetic;
use crate::engine::direction::Direction;
use crate::engine::output::Sink;
use crate::engine::schedule::plan::{Exit, Leg, Piece};
use crate::error::Result;
use crate::exec::Recycled;
use crate::math::*;

impl LaneKernel<'_> {
    /// A sweep over up to eight legs at once. It can also pass each row's filtered probabilities to a sink.
    pub fn sweep_in_lanes(
        &self,
        direction: Direction,
        legs: &[Leg],
        entries: &[Option<&[f64]>],
        filtered: Option<Sink>,
    ) -> Result<Vec<Exit>> {
        let (isa, group) =
            (self.engine.isa(), Group::new(legs.iter().map(|leg| &leg.rows), direction));
        let mut exits = vec![Exit::default(); entries.len()];
        let space = &mut *Recycled::<Workspace>::take();
        let cells = self.chunk.min(group.steps) * self.stride;
        let (likelihoods, lattice) =
            (reserve(&mut space.likelihoods, cells), reserve(&mut space.lattice, cells));
        let matrices =
            reserve(&mut space.matrices, (self.chunk.min(group.steps) + 1) * self.matrix_size);
        space.recursions.resize_with(
            space.recursions.len().max(entries.len() / legs.len()),
            RecursionState::default,
        );
        for (recursion, entries) in space.recursions.iter_mut().zip(entries.chunks(legs.len())) {
            self.enter(direction, &group, entries, recursion, &mut lattice[..self.stride]);
            if self.arithmetic == Arithmetic::Extended && exits.len() == self.states * legs.len() {
                recursion.origin = sole_state(entries).filter(|_| direction == Direction::Forward);
            }
        }
        for chunk in runs_of(0..group.steps, self.chunk) {
            self.poll(&chunk)?;
            let all = self.cells(&chunk, chunk.start);
            let shifts = self.likelihoods.fill(
                &group.rows,
                chunk.clone(),
                &mut likelihoods[all.clone()],
                &mut space.scratch,
            );
            self.fill_matrices(&group, &chunk, matrices);
            for (recursion, exits) in space.recursions.iter_mut().zip(exits.chunks_mut(legs.len()))
            {
                let block =
                    (&likelihoods[all.clone()], shifts, &*matrices, &mut lattice[all.clone()]);
                self.advance_group(
                    direction,
                    &group,
                    chunk.clone(),
                    recursion,
                    block,
                    |lane, recursion, weights| {
                        exits[lane] = self.exit(recursion, weights, lane, legs[lane].closes);
                    },
                );
            }
            if let Some(sink) = filtered {
                let mut shares = &mut lattice[all];
                if self.arithmetic.is_scaled() {
                    scaled::normalise(isa, self.states, shares);
                } else {
                    let out = reserve(&mut space.posteriors, chunk.len() * self.states);
                    extended::normalise(isa, self.states, shares, out);
                    shares = out;
                }
                group.emit(isa, chunk, shares, sink, &mut space.by_lane);
            }
        }
        Ok(exits)
    }

    /// Advances over one chunk, given as `(likelihoods, shifts, matrices, lattice)`, and calls
    /// `ended(lane, recursion, weights)` where a lane ends.
    pub(crate) fn advance_group(
        &self,
        direction: Direction,
        group: &Group,
        chunk: Range<usize>,
        recursion: &mut RecursionState,
        (likelihoods, shifts, matrices, lattice): (&[Lanes], &[Lanes], &[Lanes], &mut [Lanes]),
        mut ended: impl FnMut(usize, &RecursionState, &[Lanes]),
    ) {
        for segment in group.segments(chunk.clone()) {
            let cells = self.cells(&segment, chunk.start);
            let (likelihoods, out) = (&likelihoods[cells.clone()], &mut lattice[cells.clone()]);
            if self.matrix_size == 0 {
                self.advance(direction, recursion, likelihoods, out);
            } else {
                let matrices = self.matrices_from(matrices, segment.start, chunk.start);
                self.advance_by_row(direction, recursion, (likelihoods, matrices), out);
            }
            if let Some(shifts) = shifts.get(segment.start - chunk.start..segment.end - chunk.start)
            {
                recursion.shift(self.engine.isa(), shifts);
            }
            let weights = match direction {
                Direction::Forward => &lattice[cells.end - self.stride..cells.end],
                Direction::Backward => &recursion.pending,
            };
            group.ending_at(segment.end).for_each(|lane| ended(lane, recursion, weights));
        }
    }

    /// Runs forward over `pieces`, setting their forward exits, and then calls `visit` on each
    /// window from last to first, with its α and likelihoods at the head of the workspace's blocks.
    ///
    /// Only the recursion at each window's start is kept, so earlier windows are computed twice.
    /// Both blocks have room for one more step, which holds the first step of the window after.
    pub(crate) fn replay_windows(
        &self,
        pieces: &mut [Piece],
        group: &Group,
        space: &mut Workspace,
        mut visit: impl FnMut(Range<usize>, &mut [Piece], &mut Workspace) -> Result<()>,
    ) -> Result<()> {
        // Very long pieces take longer windows, so that checkpoints never outweigh them.
        let window = self.window.max(group.steps.isqrt().next_multiple_of(self.chunk));
        let (stride, windows) = (self.stride, runs_of(0..group.steps, window).len());
        let cells = (window.min(group.steps) + 1) * stride;
        reserve(&mut space.likelihoods, cells);
        reserve(&mut space.matrices, (window.min(group.steps) + 1) * self.matrix_size);
        reserve(&mut space.checkpoints, windows * (stride + 1));
        let mut recursion = space.recursions.pop().unwrap_or_default();
        let entries = entries(pieces, Direction::Forward);
        self.enter(
            Direction::Forward,
            group,
            &entries[..pieces.len()],
            &mut recursion,
            &mut reserve(&mut space.lattice, cells)[..stride],
        );

        for (index, steps) in runs_of(0..group.steps, window).enumerate() {
            let checkpoint = &mut space.checkpoints[index * (stride + 1)..][..stride + 1];
            checkpoint[..stride].copy_from_slice(&recursion.pending);
            checkpoint[stride] = recursion.scale;
            self.fill_window(
                group,
                steps,
                index + 1 == windows,
                &mut recursion,
                space,
                |lane, recursion, weights| {
                    let piece = &mut pieces[lane];
                    let exit =
                        self.exit(recursion, weights, lane, piece.outermost[Direction::Backward]);
                    (piece.exit[Direction::Forward], piece.log_weight) =
                        (exit.vector, exit.log_weight);
                },
            )?;
        }
        for (index, steps) in runs_of(0..group.steps, window).enumerate().rev() {
            if index + 1 < windows {
                space.likelihoods.copy_within(..stride, window * stride);
                let checkpoint = &space.checkpoints[index * (stride + 1)..][..stride + 1];
                recursion.pending.copy_from_slice(&checkpoint[..stride]);
                recursion.scale = checkpoint[stride];
                self.fill_window(group, steps.clone(), true, &mut recursion, space, |_, _, _| {})?;
            }
            visit(steps, pieces, space)?;
        }
        space.recursions.push(recursion);
        Ok(())
    }

    /// Runs forward over one window. Unless it is to be kept, each chunk overwrites the last.
    fn fill_window(
        &self,
        group: &Group,
        steps: Range<usize>,
        keep: bool,
        recursion: &mut RecursionState,
        space: &mut Workspace,
        mut ended: impl FnMut(usize, &RecursionState, &[Lanes]),
    ) -> Result<()> {
        for chunk in runs_of(steps.clone(), self.chunk) {
            self.poll(&chunk)?;
            let first = if keep { steps.start } else { chunk.start };
            let cells = self.cells(&chunk, first);
            let matrices = &mut space.matrices[(chunk.start - first) * self.matrix_size..];
            self.fill_matrices(group, &chunk, matrices);
            let likelihoods = &mut space.likelihoods[cells.clone()];
            let shifts =
                self.likelihoods.fill(&group.rows, chunk.clone(), likelihoods, &mut space.scratch);
            self.advance_group(
                Direction::Forward,
                group,
                chunk,
                recursion,
                (likelihoods, shifts, matrices, &mut space.lattice[cells]),
                &mut ended,
            );
        }
        Ok(())
    }
}

/// The one state that all the `entries` allow, if there is such.
fn sole_state(entries: &[Option<&[f64]>]) -> Option<usize> {
    let entry = entries[0].filter(|_| entries.iter().all(|it| *it == entries[0]))?;
    let mut allowed = (0..entry.len()).filter(|&state| entry[state] > f64::NEG_INFINITY);
    allowed.next().filter(|_| allowed.next().is_none())
}

/// The entry of each lane's piece; `None` past the last.
pub(crate) fn entries(pieces: &[Piece], direction: Direction) -> [Option<&[f64]>; LANES] {
    std::array::from_fn(|lane| pieces.get(lane)?.entry[direction].as_deref())
}
