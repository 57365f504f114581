//! The kernels of a regression: those of its base, one state at a time, on shifted cells.

use super::predictor::Predictor;
use super::response::{Response, as_gaussian, ln_total, lost_logarithm, tilted};
use super::sums::{GAMMA_LOG, Layout, REACH_POWER, SHAPE_SUMS};
use crate::data::{Batch, Support};
use crate::emission::evaluator::Evaluator;
use crate::emission::family::HasFamily;
use crate::emission::linear::{add_terms, sum_of_cells};
use crate::emission::normal::residuals::first_moments;
use crate::exec::{Isa, Recycled, Reusable, dispatch};
use crate::math::*;
use crate::matrix::Matrix;

type Evaluators<'a> = Vec<Box<dyn Evaluator + 'a>>;

self_cell::self_cell!(
    /// Each state of the base as a family of its own, with its kernels.
    struct Singles {
        owner: Vec<Box<dyn HasFamily>>,
        #[covariant]
        dependent: Evaluators,
    }
);

pub(super) struct Kernels {
    singles: Singles,
    predictor: Predictor,
    /// For each entry.
    responses: Vec<Response>,
    layout: Layout,
    /// ln x!, if the base leaves it out of its densities.
    factorial: Option<RisingFactorial>,
    /// Whether the cells are counts without an upper end, and whether the base expects large ones.
    has_counts: bool,
    expects_large: bool,
    /// Whether the base guesses a missing cell from the others in its row.
    is_correlated: bool,
}

/// Buffers, each as `[step][…]`.
#[derive(Default)]
struct Room {
    /// 1 and the centred regressors.
    design: Vec<Lanes>,
    /// For each column of one state: the shift, and the cell as the base reads it.
    shifts: Vec<Lanes>,
    cells: Vec<Lanes>,
    /// One for each step: what the shifts add to the log density, and the base's weight or output.
    added: Vec<Lanes>,
    single: Vec<Lanes>,
    /// The right-hand factors of a table of products.
    factors: Vec<Lanes>,
    sums: Vec<f64>,
}

impl Reusable for Room {}

impl Kernels {
    pub fn new<E: HasFamily + Clone>(base: &E, predictor: Predictor, isa: Isa) -> Self {
        let single = |state: usize| {
            let mut single = base.clone();
            for (_, table) in single.family_mut().parameters_mut() {
                // A tied covariance has one row for all the states.
                let row = &table[state % table.n_rows()];
                *table = Matrix::from_fn(1, row.len(), |_, column| row[column]);
            }
            Box::new(single) as Box<dyn HasFamily>
        };
        let singles = Singles::new((0..predictor.n_states()).map(single).collect(), |singles| {
            singles.iter().map(|single| single.family().evaluator(isa)).collect()
        });
        let (responses, base) = (Response::all(base.family()), base.family());
        let lacks_factorials =
            singles.borrow_dependent().iter().all(|it| it.log_constant().is_some());
        let has_counts = base.support() == Support::Counts;
        Self {
            has_counts,
            expects_large: has_counts && !lacks_factorials,
            layout: Layout::new(&predictor, base.n_sums(), responses[0]),
            factorial: lacks_factorials.then(|| RisingFactorial::new(1.0).tabulated(isa)),
            is_correlated: base.width() > 1
                && as_gaussian(base).is_some_and(|it| it.covariances.kind.is_matrix()),
            singles,
            predictor,
            responses,
        }
    }

    /// Buffers for this batch, with its design filled in.
    fn room(&self, isa: Isa, batch: Batch) -> Recycled<Room> {
        let (mut room, steps) = (Recycled::<Room>::take(), batch.values.len() / batch.width);
        let (Layout { order, .. }, width) = (self.layout, self.predictor.width);
        let Room { design, shifts, cells, added, single, .. } = &mut *room;
        for (buffer, size) in
            [(&mut *design, order), (shifts, width), (cells, width), (added, 1), (single, 1)]
        {
            buffer.resize(steps * size, Lanes::ZERO);
        }
        dispatch!(isa, simd => for (row, out) in batch.values.chunks_exact(batch.width).zip(design.chunks_exact_mut(order)) {
            out[0].store(splat(simd, 1.0));
            for ((out, cell), &centre) in out[1..].iter_mut().zip(&row[width..]).zip(&self.predictor.centres) {
                // A row with a missing regressor has no observations, so any number will do.
                let centred = cell.load(simd) - centre;
                out.store(centred.is_nan().select(splat(simd, 0.0), centred));
            }
        });
        room
    }

    /// Fills in the shifts, the cells and what is added, for one state.
    fn shift(&self, isa: Isa, batch: Batch, state: usize, room: &mut Room) {
        let (Room { design, shifts, cells, added, .. }, width) = (room, self.predictor.width);
        dispatch!(isa, simd => for column in 0..width {
            let entry = state * width + column;
            let (slopes, response) = (&self.predictor.slopes[entry], self.responses[entry]);
            let rows = batch.values.chunks_exact(batch.width).zip(design.chunks_exact(self.layout.order));
            for (step, (row, design)) in rows.enumerate() {
                let (mut shift, cell) = (splat(simd, 0.0), row[column].load(simd));
                for (regressor, &slope) in design[1..].iter().zip(slopes) {
                    shift = regressor.load(simd).mul_add(slope, shift);
                }
                if response.is_additive() {
                    cells[step * width + column].store(cell - shift);
                    continue;
                }
                let (cell, term) = response.undo(simd, cell, shift);
                shifts[step * width + column].store(shift);
                cells[step * width + column].store(cell);
                let sum = if column == 0 { term } else { added[step].load(simd) + term };
                added[step].store(sum);
            }
        });
    }

    /// Whether a batch holds or expects counts whose tilted densities would lose their digits.
    fn has_large_counts(&self, isa: Isa, batch: Batch) -> bool {
        self.expects_large
            || self.has_counts
                && dispatch!(isa, simd => {
                    let mut any = splat(simd, 0.0).is_nan();
                    for row in batch.values.chunks_exact(batch.width) {
                        for cell in &row[..self.predictor.width] {
                            any |= cell.load(simd).simd_gt(LARGE_COUNT);
                        }
                    }
                    any.any_true()
                })
    }

    /// The log-likelihoods of such a batch, one cell at a time.
    fn of_large_counts(&self, isa: Isa, batch: Batch, room: &mut Room, out: &mut [Lanes]) {
        let (states, width) = (self.layout.states, self.predictor.width);
        for (state, responses) in self.responses.chunks_exact(width).enumerate() {
            self.shift(isa, batch, state, room);
            let rows = room.cells.chunks_exact(width).zip(room.shifts.chunks_exact(width));
            for ((cells, shifts), out) in rows.zip(out.chunks_exact_mut(states)) {
                out[state] = sum_of_cells(cells, |column, lane, count| {
                    responses[column].of_large_count(count, shifts[column].0[lane])
                });
            }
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
            self.singles.borrow_dependent()[state].accumulate(isa, batch, added, sums, scratch);
            add(&mut row[order..], first_moments(sums, width));
        }
    }

    /// Adds to the table of one column of any other family.
    fn add_derivatives(&self, isa: Isa, entry: usize, room: &mut Room, table: &mut [f64]) {
        let Room { design, shifts, cells, single, factors, .. } = room;
        let (Layout { order, .. }, width, row) =
            (self.layout, self.predictor.width, self.layout.row());
        let (factors, response) = (reserve(factors, single.len() * row), self.responses[entry]);
        dispatch!(isa, simd => {
            for (step, (design, out)) in design.chunks_exact(order).zip(factors.chunks_exact_mut(row)).enumerate() {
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
            add_outer_products(simd, (design, order), (factors, row), table);
        });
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

impl Evaluator for Kernels {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        let (room, states, width) =
            (&mut *self.room(isa, batch), self.layout.states, self.predictor.width);
        if self.has_large_counts(isa, batch) {
            return self.of_large_counts(isa, batch, room, out);
        }
        let is_additive = self.responses[0].is_additive();
        for (state, base) in self.singles.borrow_dependent().iter().enumerate() {
            self.shift(isa, batch, state, room);
            base.log_likelihoods(
                isa,
                Batch { values: &room.cells, width, ..batch },
                &mut room.single,
                scratch,
            );
            if !is_additive {
                add_terms(isa, &room.added, &mut room.single);
            }
            dispatch!(isa, simd => for (out, log) in out.chunks_exact_mut(states).zip(&room.single) {
                out[state].store(log.load(simd));
            });
        }
        let Some(factorial) = &self.factorial else { return };
        dispatch!(isa, simd => for (row, out) in batch.values.chunks_exact(batch.width).zip(out.chunks_exact_mut(states)) {
            let (mut total, zero) = (splat(simd, 0.0), splat(simd, 0.0));
            for cell in &row[..width] {
                total += factorial.ln(simd, cell.load(simd).is_nan().select(zero, cell.load(simd)));
            }
            for out in out {
                out.store(out.load(simd) - total);
            }
        });
    }

    fn accumulate(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        let (room, layout, width) =
            (&mut *self.room(isa, batch), self.layout, self.predictor.width);
        for (state, base) in self.singles.borrow_dependent().iter().enumerate() {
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

    fn cost(&self) -> usize {
        /// Roughly the operations in an exponential and a logarithm.
        const LINK: usize = 40;
        let link = if self.responses[0].is_additive() { 4 } else { LINK };
        self.singles.borrow_dependent()[0].cost()
            + self.predictor.width * (self.layout.order + link)
    }
}
