//! The kernels that sum a regression's statistics, in the [`Layout`] that its M-step reads.

use super::kernels::{Kernels, Room};
use super::limit::{any_near_limit, hold_slopes, without_limited_rows};
use super::response::{Response, ln_total, lost_logarithm, tilted};
use super::sums::{GAMMA_LOG, Layout, REACH_POWER, SHAPE_SUMS};
use crate::data::Batch;
use crate::emission::normal::residuals::first_moments;
use crate::exec::{Isa, dispatch};
use crate::math::*;

impl Kernels {
    /// Adds the statistics of a batch, given its `weights` as `[step][state]`.
    pub fn add_statistics(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        let (room, layout, width) =
            (&mut *self.room(isa, batch), self.layout, self.predictor.width);
        for (state, base) in self.bases().iter().enumerate() {
            self.shift(isa, batch, state, room);
            // A row without any of its cells has no weight.
            let is_partial = dispatch!(isa, simd => {
                let (zero, mut partial) = (splat(simd, 0.0), splat(simd, 0.0).is_nan());
                for (step, (out, cells)) in room.single.iter_mut().zip(room.cells.chunks_exact(width)).enumerate() {
                    let (mut all, mut any) = (!zero.is_nan(), zero.is_nan());
                    for cell in &cells[..if batch.any_missing { width } else { 1 }] {
                        all &= cell.load(simd).is_nan();
                        any |= cell.load(simd).is_nan();
                    }
                    out.store(all.select(zero, weights[step * layout.states + state].load(simd)));
                    partial |= any & !all;
                }
                partial.any_true()
            });
            if layout.base > 0 {
                let cells = Batch { values: &room.cells, width, ..batch };
                base.accumulate(
                    isa,
                    cells,
                    &room.single,
                    &mut sums[layout.base_of(state)],
                    scratch,
                );
            }
            if let Response::Gamma { .. } = self.responses[0] {
                self.add_lost_logarithms(isa, batch, room, &mut sums[layout.base_of(state)]);
            }
            if let Response::Normal { .. } = self.responses[0] {
                let (table, guesses) =
                    (&mut sums[layout.table(state, 0)], is_partial && self.is_correlated);
                self.add_residuals(isa, state, room, table, guesses);
                if guesses {
                    self.add_guessed_residuals(isa, state, room, table, scratch);
                }
                continue;
            }
            for (column, entry) in (state * width..(state + 1) * width).enumerate() {
                self.add_derivatives(isa, entry, room, &mut sums[layout.table(state, column)]);
                if self.responses[entry].is_negative_binomial() {
                    self.add_shape_sums(
                        isa,
                        entry,
                        room,
                        &mut sums[layout.shape_sums(state, column)],
                    );
                }
            }
        }
        if !self.responses[0].is_additive() {
            self.add_reaches(isa, &room.design, weights, &mut sums[layout.reaches()]);
        }
    }

    /// Adds to a gamma's sums of logarithms what its smallest cells lost when they were moved.
    fn add_lost_logarithms(&self, isa: Isa, batch: Batch, room: &Room, sums: &mut [f64]) {
        let width = self.predictor.width;
        dispatch!(isa, simd => for column in 0..width {
            let mut total = splat(simd, 0.0);
            for (step, row) in batch.values.chunks_exact(batch.width).enumerate() {
                let at = step * width + column;
                let (shift, moved) = (room.shifts[at].load(simd), room.cells[at].load(simd));
                total += room.single[step].load(simd) * lost_logarithm(simd, row[column].load(simd), shift, moved);
            }
            sums[GAMMA_LOG * width + column] += total.reduce_sum();
        });
    }

    /// Adds to a Gaussian's one table. A missing cell counts through its expected residual.
    fn add_residuals(
        &self,
        isa: Isa,
        state: usize,
        room: &mut Room,
        table: &mut [f64],
        zeroed: bool,
    ) {
        let Room { design, cells, single, factors, .. } = room;
        let (Layout { order, .. }, width, row) =
            (self.layout, self.predictor.width, self.layout.row());
        let (factors, responses) =
            (reserve(factors, single.len() * row), &self.responses[state * width..]);
        dispatch!(isa, simd => {
            let steps = design.chunks_exact(order).zip(cells.chunks_exact(width)).zip(&*single);
            for (((design, cells), weight), out) in steps.zip(factors.chunks_exact_mut(row)) {
                let (weight, zero) = (weight.load(simd), splat(simd, 0.0));
                for (out, regressor) in out.iter_mut().zip(design) {
                    out.store(weight * regressor.load(simd));
                }
                for ((out, cell), response) in out[order..].iter_mut().zip(cells).zip(responses) {
                    let Response::Normal { mean } = *response else { continue };
                    let residual = cell.load(simd) - mean;
                    out.store(if zeroed { zero } else { residual.is_nan().select(zero, weight * residual) });
                }
            }
            add_outer_products(simd, (design, order), (factors, row), table);
        });
    }

    /// Adds the outputs of a correlated Gaussian with missing cells. The base's first moments are sums
    /// of expected residuals, so weights that are multiplied by a regressor give its row.
    fn add_guessed_residuals(
        &self,
        isa: Isa,
        state: usize,
        room: &mut Room,
        table: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        let Room { design, cells, single, added, sums, .. } = room;
        let (Layout { order, base, .. }, width) = (self.layout, self.predictor.width);
        for (regressor, row) in table.chunks_exact_mut(self.layout.row()).enumerate() {
            dispatch!(isa, simd => for (step, out) in added.iter_mut().enumerate() {
                out.store(single[step].load(simd) * design[step * order + regressor].load(simd));
            });
            sums.clear();
            sums.resize(base, 0.0);
            let batch = Batch { values: cells, width, any_missing: true };
            self.bases()[state].accumulate(isa, batch, added, sums, scratch);
            add(&mut row[order..], first_moments(sums, width));
        }
    }

    /// Adds to the table of one column of any other family.
    fn add_derivatives(&self, isa: Isa, entry: usize, room: &mut Room, table: &mut [f64]) {
        let Room { design, responsive, shifts, cells, single, factors, .. } = room;
        let (Layout { order, .. }, width, row) =
            (self.layout, self.predictor.width, self.layout.row());
        let (factors, response) = (reserve(factors, single.len() * row), self.responses[entry]);
        let own_shifts = shifts[entry % width..].iter().step_by(width);
        let is_far = !response.is_additive() && any_near_limit(isa, own_shifts.clone());
        let felt = match is_far {
            true => without_limited_rows((design, order), own_shifts.clone(), responsive),
            false => &design[..],
        };
        dispatch!(isa, simd => {
            for (step, (design, out)) in felt.chunks_exact(order).zip(factors.chunks_exact_mut(row)).enumerate() {
                let (at, zero) = (step * width + entry % width, splat(simd, 0.0));
                let (cell, weight) = (cells[at].load(simd), single[step].load(simd));
                let (counts, (first, second)) = (response.is_informed(cell), response.derivatives(simd, cell, shifts[at].load(simd)));
                let second = counts.select(weight * second, zero);
                for (out, regressor) in out.iter_mut().zip(design) {
                    out.store(second * regressor.load(simd));
                }
                out[order].store(counts.select(weight * first, zero));
                if let Some(out) = out.get_mut(order + 1) {
                    out.store(counts.select(weight, zero));
                }
            }
            add_outer_products(simd, (felt, order), (factors, row), table);
        });
        if is_far {
            hold_slopes((design, order), own_shifts, (factors, row), table);
        }
    }

    /// Adds a negative binomial's sums for its shape.
    fn add_shape_sums(&self, isa: Isa, entry: usize, room: &Room, sums: &mut [f64]) {
        let Response::Trials { share, rest, .. } = self.responses[entry] else { return };
        let (width, ln_rest) = (self.predictor.width, -(share / rest).ln_1p());
        dispatch!(isa, simd => {
            let zero = splat(simd, 0.0);
            let mut totals = [zero; SHAPE_SUMS];
            for (step, weight) in room.single.iter().enumerate() {
                let at = step * width + entry % width;
                let (cell, shift) = (room.cells[at].load(simd), room.shifts[at].load(simd));
                let (weight, cell) = (cell.is_nan().select(zero, weight.load(simd)), cell.is_nan().select(zero, cell));
                let own = tilted(simd, share, rest, shift).0;
                let terms = [ln_total(simd, share, rest, shift) - ln_rest, own, own * own, cell * own, cell * own * own];
                for sum in 0..SHAPE_SUMS {
                    totals[sum] = weight.mul_add(terms[sum], totals[sum]);
                }
            }
            for sum in 0..SHAPE_SUMS {
                sums[sum] += totals[sum].reduce_sum();
            }
        });
    }

    fn add_reaches(&self, isa: Isa, design: &[Lanes], weights: &[Lanes], sums: &mut [f64]) {
        /// A regressor this many scales from its centre would overflow the sums.
        const FURTHEST: f64 = 1e17;
        let Layout { order, states, .. } = self.layout;
        dispatch!(isa, simd => for (regressor, (sum, scale)) in sums.iter_mut().zip(&self.predictor.scales).enumerate() {
            let (mut total, zero) = (splat(simd, 0.0), splat(simd, 0.0));
            for (design, weights) in design.chunks_exact(order).zip(weights.chunks_exact(states)) {
                let (mut power, mut weight) = ((design[regressor + 1].load(simd) * scale.recip()).abs().min(FURTHEST), zero);
                for _ in 0..REACH_POWER.ilog2() {
                    power *= power;
                }
                for share in weights {
                    weight += share.load(simd);
                }
                total += weight.simd_gt(0.0).select(power, zero);
            }
            *sum += total.reduce_sum();
        });
    }
}
