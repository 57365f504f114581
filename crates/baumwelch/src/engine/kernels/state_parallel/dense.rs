//! A sequential sweep's recursion for dense transitions, in scaled or max-plus arithmetic.

use super::rescaling::Rescaling;
use super::row_recursion::RowRecursion;
use crate::engine::arithmetic::{FLOOR, LEAST_PREDICTED, LOWEST};
use crate::engine::direction::Direction;
use crate::engine::kernels::lanes::kernel::LaneKernel;
use crate::engine::schedule::plan::Exit;
use crate::math::*;

pub(super) struct DenseRecursion<'k> {
    moves: &'k RowMatrix,
    scaled: bool,
    pending: Vec<Lanes>,
    last: Vec<Lanes>,
    /// Infinite in the lanes past the last state, and otherwise zero.
    padding: Vec<Lanes>,
    rescaling: Rescaling,
    offset: f64,
    least: Lanes,
}

impl<'k> RowRecursion<'k> for DenseRecursion<'k> {
    fn new(kernel: &'k LaneKernel, direction: Direction, entry: Vec<Lanes>) -> Self {
        let mut padding = vec![Lanes::ZERO; entry.len()];
        scalars_mut(&mut padding)[kernel.states..].fill(f64::INFINITY);
        Self {
            moves: kernel.transitions.rows(direction),
            scaled: kernel.arithmetic.is_scaled(),
            pending: entry.clone(),
            last: entry,
            padding,
            rescaling: Rescaling { scale: kernel.arithmetic.one(), exponent: 0 },
            offset: 0.0,
            least: Lanes::splat(f64::INFINITY),
        }
    }

    fn shift(&mut self, shift: f64) {
        self.offset += shift;
    }

    #[inline(always)]
    fn emit<S: Simd>(&mut self, simd: S, likelihoods: &[Lanes]) {
        let scaled = self.scaled;
        let blocks = self.pending.iter().zip(likelihoods).zip(&self.padding).zip(&mut self.last);
        let mut total = splat(simd, if scaled { 0.0 } else { LOWEST });
        for (((pending, likelihoods), padding), last) in blocks {
            let (pending, likelihoods) = (pending.load(simd), likelihoods.load(simd));
            if scaled {
                last.store(self.rescaling.emit(pending, likelihoods));
                total += last.load(simd);
            } else {
                last.store(pending + self.rescaling.scale + likelihoods - padding.load(simd));
                total = total.max(last.load(simd));
            }
        }
        if scaled {
            self.rescaling.update(total);
        } else {
            self.rescaling.scale = -total.reduce_max();
            self.offset -= self.rescaling.scale;
        }
    }

    #[inline(always)]
    fn propagate<S: Simd>(&mut self, simd: S) {
        let (moves, scaled) = (self.moves, self.scaled);
        let (blocks, last, pending) =
            (self.last.len(), &scalars(&self.last)[..moves.size()], &mut self.pending[..]);
        if scaled {
            let mut least = self.least.load(simd);
            moves.apply::<_, SumProduct>(
                simd,
                blocks,
                FLOOR,
                last,
                #[inline(always)]
                |block, vector| {
                    pending[block].store(vector);
                    least = least.min(vector + self.padding[block].load(simd));
                },
            );
            self.least.store(least);
        } else {
            moves.apply::<_, MaxPlus>(
                simd,
                blocks,
                f64::NEG_INFINITY,
                last,
                #[inline(always)]
                |block, vector| pending[block].store(vector),
            );
        }
    }

    fn exit(&self, kernel: &LaneKernel, direction: Direction, closes: bool) -> Exit {
        let weights = if direction == Direction::Forward { &self.last } else { &self.pending };
        let weights = scalars(weights)[..kernel.states].iter().copied();
        let offset = self.offset + self.rescaling.log();
        let mut exit = kernel.finish(weights, self.rescaling.scale, offset, closes);
        exit.doubtful |= self.scaled && self.least.0.iter().any(|&least| least < LEAST_PREDICTED);
        exit
    }
}
