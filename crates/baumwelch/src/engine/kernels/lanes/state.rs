//! What the recursions hold between steps, and the buffers that they work in.

use crate::engine::emissions::likelihoods::Scratch;
use crate::exec::{Isa, Reusable, dispatch};
use crate::math::*;

/// The true weights are `pending ⊗ scale` times `2^exponent · e^offset`.
#[derive(Clone, Default)]
pub(crate) struct RecursionState {
    /// The weights that the next step's likelihoods multiply: predicted α, or β.
    pub pending: Vec<Lanes>,
    /// Normalises the last step. It is applied a step late, off the critical path.
    pub scale: Lanes,
    pub exponent: Lanes,
    pub offset: Lanes,
    /// The least predicted weight or overlap so far.
    pub least: Lanes,
    /// The one state from which every lane of a transfer began.
    pub origin: Option<usize>,
}

impl RecursionState {
    /// Adds the shifts that some steps' likelihoods were scaled by.
    pub fn shift(&mut self, isa: Isa, shifts: &[Lanes]) {
        dispatch!(isa, simd => {
            let ((fours, rest), mut totals) = (shifts.as_chunks::<4>(), [splat(simd, 0.0); 4]);
            for four in fours {
                for (total, shift) in totals.iter_mut().zip(four) {
                    *total += shift.load(simd);
                }
            }
            for shift in rest {
                totals[0] += shift.load(simd);
            }
            self.offset.store(self.offset.load(simd) + ((totals[0] + totals[1]) + (totals[2] + totals[3])));
        });
    }
}

/// Some steps of the backward pass, `[step][state]`, which it rewrites in place.
pub(crate) struct Block<'a> {
    /// α, which becomes α times the lane's weight over the step's overlap.
    pub alphas: &'a mut [Lanes],
    /// The likelihoods, which become β times the likelihoods.
    pub likelihoods: &'a mut [Lanes],
    /// Receives the posteriors times the lane's weight.
    pub posteriors: &'a mut [Lanes],
    pub weights: Lanes,
}

/// Buffers that a thread keeps from call to call.
#[derive(Default)]
pub(crate) struct Workspace {
    pub likelihoods: Vec<Lanes>,
    pub lattice: Vec<Lanes>,
    /// The transitions into each step of those two and the step after, if they differ by row.
    pub matrices: Vec<Lanes>,
    pub posteriors: Vec<Lanes>,
    pub order: Vec<u32>,
    pub checkpoints: Vec<Lanes>,
    pub by_lane: Vec<Lanes>,
    pub recursions: Vec<RecursionState>,
    pub scratch: Scratch,
}

impl Reusable for Workspace {}
