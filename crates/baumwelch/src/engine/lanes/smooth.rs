//! Forward and backward together: posteriors and expected counts.

use super::sweep::entries;
use super::trace::argmax;
use super::*;
use crate::engine::arithmetic::LEAST_OVERLAP;
use crate::engine::plan::Direction::{Backward, Forward};
use crate::engine::tally::Tally;

/// Some steps of the backward pass, `[step][state]`, which it rewrites in place.
pub(super) struct Block<'a> {
    /// α, which becomes α times the lane's weight over the step's overlap.
    pub alphas: &'a mut [Lanes],
    /// The likelihoods, which become β times the likelihoods.
    pub likelihoods: &'a mut [Lanes],
    /// Receives the posteriors times the lane's weight.
    pub posteriors: &'a mut [Lanes],
    pub weights: Lanes,
}

/// What to make of the posteriors.
#[derive(Clone, Copy)]
pub(in crate::engine) enum Smoothing<'a> {
    /// Nothing beyond any tally.
    Discard,
    Posteriors(Sink<'a>),
    /// The likeliest state of each row; each piece sums the logarithms of their posteriors.
    Likeliest(Sink<'a>),
}

impl LaneKernel<'_> {
    /// Smooths up to eight pieces from their entries, and sets their exits.
    pub fn smooth(
        &self,
        pieces: &mut [Piece],
        output: Smoothing,
        mut tally: Option<&mut Tally>,
    ) -> Result<()> {
        let (states, group) =
            (self.states, Group::new(pieces.iter().map(|piece| &piece.rows), Forward));
        with_workspace(|space| {
            let mut front = space.fronts.pop().unwrap_or_default();
            self.enter(Backward, &[], &mut front, &mut []);
            reserve(&mut space.posteriors, self.chunk.min(group.steps) * states);
            let mut weights = Lanes::ZERO;
            pieces.iter_mut().for_each(|piece| piece.log_peaks = 0.0);
            self.revisit(pieces, &group, space, |window, pieces, space| {
                for chunk in runs_of(window.clone(), self.chunk).rev() {
                    for segment in group.segments(chunk.clone()).rev() {
                        let (cells, near) =
                            (self.cells(&segment, window.start), self.cells(&segment, chunk.start));
                        let after = &mut space.likelihoods[cells.end..][..states];
                        if segment.end == group.steps {
                            after.fill(Lanes::splat(self.arithmetic.zero()));
                        }
                        for lane in group.ending_at(segment.end) {
                            // The move out of a piece's last row is the next piece's to count.
                            after
                                .iter_mut()
                                .for_each(|ahead| ahead.0[lane] = self.arithmetic.zero());
                            self.put(
                                Backward,
                                pieces[lane].entry[Backward as usize].as_deref(),
                                lane,
                                &mut front.pending,
                            );
                            (front.scale.0[lane], front.least.0[lane]) =
                                (self.arithmetic.one(), f64::INFINITY);
                            weights.0[lane] = pieces[lane].weight;
                        }
                        let posteriors = &mut space.posteriors[near];
                        let (alphas, likelihoods) =
                            (&mut space.lattice[cells.clone()], &mut space.likelihoods[cells]);
                        self.retreat(
                            &mut front,
                            Block { alphas, likelihoods, posteriors, weights },
                        );
                        if let Some(tally) = &mut tally {
                            let outermost = |side: Direction| {
                                let pieces = &*pieces;
                                move |&lane: &usize| pieces[lane].outermost[side as usize]
                            };
                            let last = &posteriors[posteriors.len() - states..];
                            add_lanes(
                                scalars_mut(&mut tally.end),
                                last,
                                group.ending_at(segment.end).filter(outermost(Backward)),
                            );
                            if segment.start == 0 {
                                add_lanes(
                                    scalars_mut(&mut tally.start),
                                    posteriors,
                                    (0..pieces.len()).filter(outermost(Forward)),
                                );
                            }
                        }
                    }
                    let (cells, posteriors) = (
                        self.cells(&chunk, window.start),
                        &mut space.posteriors[..chunk.len() * states],
                    );
                    if let Some(tally) = &mut tally {
                        let ahead = &space.likelihoods[cells.start + states..cells.end + states];
                        self.transitions.accumulate(
                            self.engine.isa(),
                            &space.lattice[cells],
                            ahead,
                            scalars_mut(&mut tally.moves),
                        );
                        self.likelihoods.accumulate(
                            &group.rows,
                            chunk.clone(),
                            posteriors,
                            &mut tally.emissions,
                            &mut space.scratch,
                        );
                    }
                    self.write(output, &group, chunk, posteriors, pieces, &mut space.by_lane);
                }
                Ok(())
            })?;
            self.leave(pieces, &mut front, space, tally);
            space.fronts.push(front);
            Ok(())
        })
    }

    fn retreat(&self, front: &mut Front, block: Block) {
        let retreat =
            if self.arithmetic.is_scaled() { scaled::retreat } else { logarithmic::retreat };
        retreat(self.engine.isa(), self.transitions.moves(Backward), front, block);
    }

    fn write(
        &self,
        output: Smoothing,
        group: &Group,
        chunk: Range<usize>,
        posteriors: &mut [Lanes],
        pieces: &mut [Piece],
        buffer: &mut Vec<Lanes>,
    ) {
        let (isa, states) = (self.engine.isa(), self.states);
        match output {
            Smoothing::Discard => {}
            Smoothing::Posteriors(sink) => group.emit(isa, chunk, posteriors, sink, buffer),
            Smoothing::Likeliest(sink) => {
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
    fn leave(
        &self,
        pieces: &mut [Piece],
        front: &mut Front,
        space: &mut Workspace,
        tally: Option<&mut Tally>,
    ) {
        let (states, mut weights, within) = (self.states, Lanes::ZERO, front.least);
        for (lane, piece) in
            pieces.iter_mut().enumerate().filter(|(_, piece)| !piece.outermost[Forward as usize])
        {
            piece.exit[Backward as usize] = self.exit(front, &front.pending, lane, false).vector;
            weights.0[lane] = piece.weight;
        }
        if pieces.iter().any(|piece| !piece.outermost[Forward as usize]) {
            let (alphas, rest) = space.lattice.split_at_mut(states);
            self.put_all(Forward, &entries(pieces, Forward), alphas);
            let likelihoods = &mut rest[..states];
            likelihoods.fill(Lanes::splat(self.arithmetic.one()));
            self.retreat(
                front,
                Block { alphas, likelihoods, posteriors: &mut space.posteriors[..states], weights },
            );
            if let Some(tally) = tally {
                self.transitions.accumulate(
                    self.engine.isa(),
                    alphas,
                    &space.likelihoods[..states],
                    scalars_mut(&mut tally.moves),
                );
            }
        }
        for (lane, piece) in pieces.iter_mut().enumerate() {
            let least = if piece.outermost[Forward as usize] { within } else { front.least };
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
