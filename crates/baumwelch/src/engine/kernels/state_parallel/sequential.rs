//! One recursion over one leg, for dense transitions in scaled or max-plus arithmetic.

use super::rescaling::Rescaling;
use crate::engine::arithmetic::{FLOOR, LEAST_PREDICTED, LOWEST};
use crate::engine::direction::Direction;
use crate::engine::emissions::likelihoods::{ROW_BLOCK, RowBuffers};
use crate::engine::kernels::lanes::kernel::LaneKernel;
use crate::engine::schedule::plan::{Exit, Leg};
use crate::error::Result;
use crate::exec::dispatch;
use crate::math::*;

/// The recursion between two rows.
struct RowRecursion {
    /// What the next row's likelihoods multiply, and what the last row's made of that.
    pending: Vec<Lanes>,
    last: Vec<Lanes>,
    /// Infinite in the lanes past the last state, and otherwise zero.
    padding: Vec<Lanes>,
    rescaling: Rescaling,
    offset: f64,
    least: Lanes,
}

impl RowRecursion {
    #[inline(always)]
    fn emit<S: Simd>(&mut self, simd: S, scaled: bool, likelihoods: &[Lanes]) {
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
    fn propagate<S: Simd>(&mut self, simd: S, scaled: bool, moves: &RowMatrix) {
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
}

impl LaneKernel<'_> {
    pub(crate) fn sweep_state_parallel(
        &self,
        direction: Direction,
        leg: &Leg,
        entry: Option<&[f64]>,
    ) -> Result<Exit> {
        let (isa, states, blocks) = (self.engine.isa(), self.states, self.states.div_ceil(LANES));
        let (moves, scaled, forward) = (
            self.transitions.rows(direction),
            self.arithmetic.is_scaled(),
            direction == Direction::Forward,
        );
        let mut padding = vec![Lanes::ZERO; blocks];
        scalars_mut(&mut padding)[states..].fill(f64::INFINITY);
        let last = self.entry_row(direction, entry);
        let rescaling = Rescaling { scale: self.arithmetic.one(), exponent: 0 };
        let mut recursion = RowRecursion {
            pending: last.clone(),
            last,
            padding,
            rescaling,
            offset: 0.0,
            least: Lanes::splat(f64::INFINITY),
        };
        // A forward seam vector belongs to the row before, so it has yet to be propagated.
        let mut propagated = !forward || entry.is_none();
        let (mut buffers, mut rest) = (RowBuffers::default(), leg.rows.clone());
        while !rest.is_empty() {
            self.engine.check_interrupt()?;
            let count = rest.len().min(ROW_BLOCK);
            let rows =
                if forward { rest.start..rest.start + count } else { rest.end - count..rest.end };
            rest = if forward { rows.end..rest.end } else { rest.start..rows.start };
            let (likelihoods, shift) = self.likelihoods.fill_rows(rows, &mut buffers);
            recursion.offset += shift;
            dispatch!(isa, simd => for index in 0..count {
                if !std::mem::take(&mut propagated) {
                    recursion.propagate(simd, scaled, moves);
                }
                let row = if forward { index } else { count - 1 - index };
                recursion.emit(simd, scaled, &likelihoods[row * blocks..][..blocks]);
            });
        }
        if !forward {
            dispatch!(isa, simd => recursion.propagate(simd, scaled, moves));
        }
        let weights = scalars(if forward { &recursion.last } else { &recursion.pending })[..states]
            .iter()
            .copied();
        let mut exit = self.finish(
            weights,
            recursion.rescaling.scale,
            recursion.offset + recursion.rescaling.log(),
            leg.closes,
        );
        exit.doubtful |= scaled && recursion.least.0.iter().any(|&least| least < LEAST_PREDICTED);
        Ok(exit)
    }

    /// A seam vector, or with `None` the start or end weights, along the lanes.
    pub(crate) fn entry_row(&self, direction: Direction, entry: Option<&[f64]>) -> Vec<Lanes> {
        let mut row = vec![Lanes::ZERO; self.states.div_ceil(LANES)];
        for (state, out) in scalars_mut(&mut row)[..self.states].iter_mut().enumerate() {
            *out = entry.map_or(self.boundary_weights[direction][state], |logs| {
                self.arithmetic.entry_from_log(logs[state])
            });
        }
        row
    }
}
