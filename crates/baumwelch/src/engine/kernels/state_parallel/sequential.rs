//! One recursion over one leg, a row at a time.

use super::dense::DenseRecursion;
use super::extended::ExtendedRecursion;
use super::row_recursion::RowRecursion;
use crate::engine::arithmetic::Arithmetic;
use crate::engine::direction::Direction;
use crate::engine::emissions::likelihoods::{ROW_BLOCK, RowBuffers};
use crate::engine::kernels::lanes::kernel::LaneKernel;
use crate::engine::schedule::plan::{Exit, Leg};
use crate::error::Result;
use crate::exec::dispatch;
use crate::math::*;

impl LaneKernel<'_> {
    pub(crate) fn sweep_state_parallel(
        &self,
        direction: Direction,
        leg: &Leg,
        entry: Option<&[f64]>,
    ) -> Result<Exit> {
        match self.arithmetic {
            Arithmetic::Extended => self.sweep_rows::<ExtendedRecursion>(direction, leg, entry),
            _ => self.sweep_rows::<DenseRecursion>(direction, leg, entry),
        }
    }

    fn sweep_rows<'k, R: RowRecursion<'k>>(
        &'k self,
        direction: Direction,
        leg: &Leg,
        entry: Option<&[f64]>,
    ) -> Result<Exit> {
        let (isa, blocks) = (self.engine.isa(), self.stride.div_ceil(LANES));
        let mut recursion = R::new(self, direction, self.entry_row(direction, entry));
        let forward = direction == Direction::Forward;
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
            recursion.shift(shift);
            dispatch!(isa, simd => for index in 0..count {
                if !std::mem::take(&mut propagated) {
                    recursion.propagate(simd);
                }
                let row = if forward { index } else { count - 1 - index };
                recursion.emit(simd, &likelihoods[row * blocks..][..blocks]);
            });
        }
        if !forward {
            dispatch!(isa, simd => recursion.propagate(simd));
        }
        Ok(recursion.exit(self, direction, leg.closes))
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
