//! Forward and backward together: posteriors and expected counts.

use std::ops::Range;

use super::group::{Group, runs_of};
use super::kernel::LaneKernel;
use super::state::{Block, RecursionState, Workspace};
use super::sweep::entries;
use super::trace::argmax;
use super::{extended, scaled};
use crate::engine::arithmetic::LEAST_OVERLAP;
use crate::engine::direction::Direction::{Backward, Forward};
use crate::engine::kernels::tally::Tally;
use crate::engine::output::Output;
use crate::engine::schedule::plan::Piece;
use crate::error::Result;
use crate::exec::{Recycled, dispatch};
use crate::math::*;

/// The backward recursion over one group.
struct BackwardPass<'a> {
    group: &'a Group,
    recursion: RecursionState,
    /// Each lane's weight, or 0 until the recursion reaches the end of its piece.
    weights: Lanes,
    tally: Option<&'a mut Tally>,
}

impl LaneKernel<'_> {
    /// Smooths up to eight pieces from their entries, and sets their exits.
    pub fn smooth(
        &self,
        pieces: &mut [Piece],
        output: Output,
        tally: Option<&mut Tally>,
    ) -> Result<()> {
        let group = &Group::new(pieces.iter().map(|piece| &piece.rows), Forward);
        let space = &mut *Recycled::<Workspace>::take();
        let recursion = space.recursions.pop().unwrap_or_default();
        let mut pass = BackwardPass { group, recursion, weights: Lanes::ZERO, tally };
        self.enter(Backward, group, &[], &mut pass.recursion, &mut []);
        reserve(&mut space.posteriors, self.chunk.min(group.steps) * self.states);
        pieces.iter_mut().for_each(|piece| piece.log_peaks = 0.0);
        self.replay_windows(pieces, group, space, |window, pieces, space| {
            for chunk in runs_of(window.clone(), self.chunk).rev() {
                for segment in group.segments(chunk.clone()).rev() {
                    self.smooth_segment(
                        &mut pass,
                        segment,
                        [window.start, chunk.start],
                        pieces,
                        space,
                    );
                }
                let cells = self.cells(&chunk, window.start);
                let posteriors = &mut space.posteriors[..chunk.len() * self.states];
                if let Some(tally) = &mut pass.tally {
                    let ahead =
                        &space.likelihoods[cells.start + self.stride..cells.end + self.stride];
                    let matrices =
                        self.matrices_from(&space.matrices, chunk.start + 1, window.start);
                    let blocks = [&space.lattice[cells], ahead, matrices];
                    self.count_moves(group, chunk.start + 1..chunk.end + 1, blocks, tally);
                    self.likelihoods.accumulate(
                        &group.rows,
                        chunk.clone(),
                        posteriors,
                        &mut tally.emissions,
                        &mut space.scratch,
                    );
                }
                self.write(output, group, chunk, posteriors, pieces, &mut space.by_lane);
            }
            Ok(())
        })?;
        self.close_seams(group, pieces, &mut pass.recursion, space, pass.tally);
        space.recursions.push(pass.recursion);
        Ok(())
    }

    /// Goes back over `steps`, within which no piece ends but at the last. The window's blocks and the
    /// chunk's posteriors begin at these steps.
    fn smooth_segment(
        &self,
        pass: &mut BackwardPass,
        steps: Range<usize>,
        [window, chunk]: [usize; 2],
        pieces: &[Piece],
        space: &mut Workspace,
    ) {
        let BackwardPass { group, recursion, weights, tally } = pass;
        let in_window = self.cells(&steps, window);
        let in_chunk = (steps.start - chunk) * self.states..(steps.end - chunk) * self.states;
        let after = &mut space.likelihoods[in_window.end..][..self.stride];
        let zeros = || self.arithmetic.repeated(self.arithmetic.zero());
        if steps.end == group.steps {
            after.iter_mut().zip(zeros()).for_each(|(ahead, zero)| *ahead = Lanes::splat(zero));
        }
        for lane in group.ending_at(steps.end) {
            // The move out of a piece's last row is the next piece's to count.
            after.iter_mut().zip(zeros()).for_each(|(ahead, zero)| ahead.0[lane] = zero);
            self.put(
                Backward,
                pieces[lane].entry[Backward].as_deref(),
                lane,
                &mut recursion.pending,
            );
            (recursion.scale.0[lane], recursion.least.0[lane]) =
                (self.arithmetic.one(), f64::INFINITY);
            weights.0[lane] = pieces[lane].weight;
        }
        let matrices = self.matrices_from(&space.matrices, steps.start, window);
        let (alphas, posteriors) =
            (&mut space.lattice[in_window.clone()], &mut space.posteriors[in_chunk]);
        self.backward(
            recursion,
            Block {
                alphas,
                likelihoods: &mut space.likelihoods[in_window],
                posteriors,
                weights: *weights,
            },
            matrices,
        );

        let Some(tally) = tally else { return };
        let ending = group.ending_at(steps.end).filter(|&lane| pieces[lane].outermost[Backward]);
        add_lanes(
            scalars_mut(&mut tally.end),
            &posteriors[posteriors.len() - self.states..],
            ending,
        );
        if steps.start == 0 {
            let starting = (0..pieces.len()).filter(|&lane| pieces[lane].outermost[Forward]);
            add_lanes(scalars_mut(&mut tally.start), posteriors, starting.clone());
            self.count_starts(group, posteriors, starting, tally);
        }
    }

    fn backward(&self, recursion: &mut RecursionState, block: Block, matrices: &[Lanes]) {
        if self.matrix_size > 0 {
            return self.backward_by_row(recursion, block, matrices);
        }
        let isa = self.engine.isa();
        if self.arithmetic.is_scaled() {
            scaled::backward(isa, self.transitions.moves(Backward), recursion, block);
        } else {
            extended::backward(isa, self.transitions.extended(Backward), recursion, block);
        }
    }

    fn write(
        &self,
        output: Output,
        group: &Group,
        chunk: Range<usize>,
        posteriors: &mut [Lanes],
        pieces: &mut [Piece],
        buffer: &mut Vec<Lanes>,
    ) {
        let (isa, states) = (self.engine.isa(), self.states);
        match output {
            Output::Discard => {}
            Output::Posteriors(sink) => group.emit(isa, chunk, posteriors, sink, buffer),
            Output::Likeliest(sink) => {
                // A peak is at least 1 / states, so the product over a chunk cannot underflow.
                let mut peaks = Lanes::ZERO;
                dispatch!(isa, simd => {
                    let mut product = splat(simd, 1.0);
                    for step in 0..chunk.len() {
                        let (state, peak) = argmax(simd, states, #[inline(always)] |state| posteriors[step * states + state].load(simd));
                        product *= peak.simd_gt(0.0).select(peak, splat(simd, 1.0));
                        posteriors[step].store(state);
                    }
                    peaks.store(ln(simd, product));
                });
                pieces.iter_mut().zip(peaks.0).for_each(|(piece, peaks)| piece.log_peaks += peaks);
                group.emit(isa, chunk.clone(), &posteriors[..chunk.len()], sink, buffer);
            }
        }
    }

    /// Sets the backward exits, and takes the step across each piece's first seam.
    fn close_seams(
        &self,
        group: &Group,
        pieces: &mut [Piece],
        recursion: &mut RecursionState,
        space: &mut Workspace,
        tally: Option<&mut Tally>,
    ) {
        let (stride, mut weights, within) = (self.stride, Lanes::ZERO, recursion.least);
        for (lane, piece) in
            pieces.iter_mut().enumerate().filter(|(_, piece)| !piece.outermost[Forward])
        {
            piece.exit[Backward] = self.exit(recursion, &recursion.pending, lane, false).vector;
            weights.0[lane] = piece.weight;
        }
        if pieces.iter().any(|piece| !piece.outermost[Forward]) {
            let (alphas, rest) = space.lattice.split_at_mut(stride);
            self.put_all(Forward, &entries(pieces, Forward), alphas);
            let likelihoods = &mut rest[..stride];
            let ones = self.arithmetic.repeated(self.arithmetic.one());
            likelihoods.iter_mut().zip(ones).for_each(|(out, one)| *out = Lanes::splat(one));
            self.backward(
                recursion,
                Block {
                    alphas,
                    likelihoods,
                    posteriors: &mut space.posteriors[..self.states],
                    weights,
                },
                &space.matrices,
            );
            if let Some(tally) = tally {
                let blocks = [&*alphas, &space.likelihoods[..stride], &space.matrices];
                self.count_moves(group, 0..1, blocks, tally);
            }
        }
        for (lane, piece) in pieces.iter_mut().enumerate() {
            let least = if piece.outermost[Forward] { within } else { recursion.least };
            piece.overlap = least.0[lane];
            piece.doubtful = self.arithmetic.is_scaled() && piece.overlap < LEAST_OVERLAP;
        }
    }
}

fn add_lanes(counts: &mut [f64], posteriors: &[Lanes], lanes: impl Iterator<Item = usize>) {
    for lane in lanes {
        counts
            .iter_mut()
            .zip(posteriors)
            .for_each(|(count, posterior)| *count += posterior.0[lane]);
    }
}
