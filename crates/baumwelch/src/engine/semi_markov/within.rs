//! The stays that begin and end inside one block. Only this part goes row by row.

use super::weights::Weights;
use crate::math::*;
use crate::matrix::Matrix;

/// One state's part. A stay's *near* end is the one that the recursion meets first.
#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    pub likelihoods: Lanes,
    /// The weight of the stays so far whose far end is at each row, with the likelihoods so far.
    pub pending: Lanes,
    /// Going backward, the weight at each far end of the stays that outlast the block.
    pub outlasting: Lanes,
    /// The whole weight at the near end, and at the far end, of the stays at each row.
    pub near: Lanes,
    pub far: Lanes,
    /// That at the near end for the row to come.
    pub next: f64,
}

/// What does not change from block to block, for one direction and one form of weights.
pub(super) struct Crossing {
    /// `[state][near][far]`: the probability of a stay with its ends at these rows.
    pub stays: Vec<[Lanes; LANES]>,
    /// Row `i`: the moves that join a near end of state `i` to a far end of each state.
    pub moves: Matrix,
}

impl Crossing {
    /// Goes through a block's rows, in reverse if `BACK`.
    #[inline(always)]
    pub fn run<S: Simd, const LOGS: bool, const BACK: bool>(&self, simd: S, lines: &mut [Line]) {
        if LOGS {
            return self.rows::<S, LOGS, BACK>(simd, lines);
        }
        with_states!(simd, lines.len(), [2, 3, 4], states => self.rows::<S, LOGS, BACK>(simd, &mut lines[..states]))
    }

    #[inline(always)]
    fn rows<S: Simd, const LOGS: bool, const BACK: bool>(&self, simd: S, lines: &mut [Line]) {
        let stays = &self.stays[..lines.len()];
        for step in 0..LANES {
            let row = if BACK { LANES - 1 - step } else { step };
            for (state, line) in lines.iter_mut().enumerate() {
                let (near, stays) = (splat(simd, line.next), stays[state][row].load(simd));
                let all = Weights::<LOGS>::times_plus(simd, near, stays, line.pending.load(simd));
                line.pending
                    .store(Weights::<LOGS>::times(all, splat(simd, line.likelihoods.0[row])));
                let far = line.pending.0[row];
                line.far.0[row] =
                    if BACK { Weights::<LOGS>::plus(far, line.outlasting.0[row]) } else { far };
                line.near.0[row] = line.next;
            }
            self.join::<LOGS>(lines, row);
        }
    }

    /// Sets each state's `next` from the far ends at this row.
    #[inline(always)]
    pub fn join<const LOGS: bool>(&self, lines: &mut [Line], row: usize) {
        let states = lines.len();
        let moves = &self.moves.values()[..states * states];
        for to in 0..states {
            let mut sum = Weights::<LOGS>::ZERO;
            for (from, line) in lines.iter().enumerate() {
                let (far, by) = (line.far.0[row], moves[to * states + from]);
                let term = if LOGS { far + by } else { far * by };
                sum = if from == 0 { term } else { Weights::<LOGS>::plus(sum, term) };
            }
            lines[to].next = sum;
        }
    }
}
