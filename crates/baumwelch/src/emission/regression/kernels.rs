//! The kernels of a regression: those of its base, one state at a time, on shifted cells.

use super::predictor::Predictor;
use super::response::{Response, as_gaussian};
use super::sums::Layout;
use crate::data::{Batch, Support};
use crate::emission::evaluator::Evaluator;
use crate::emission::family::HasFamily;
use crate::emission::linear::{add_terms, sum_of_cells};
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
    pub predictor: Predictor,
    /// For each entry.
    pub responses: Vec<Response>,
    pub layout: Layout,
    /// ln x!, if the base leaves it out of its densities.
    factorial: Option<RisingFactorial>,
    /// Whether the cells are counts without an upper end, and whether the base expects large ones.
    has_counts: bool,
    expects_large: bool,
    /// Whether the base guesses a missing cell from the others in its row.
    pub is_correlated: bool,
}

/// Buffers, each as `[step][…]`.
#[derive(Default)]
pub(super) struct Room {
    /// 1 and the centred regressors.
    pub design: Vec<Lanes>,
    /// For each column of one state: the shift, and the cell as the base reads it.
    pub shifts: Vec<Lanes>,
    pub cells: Vec<Lanes>,
    /// One for each step: what the shifts add to the log density, and the base's weight or output.
    pub added: Vec<Lanes>,
    pub single: Vec<Lanes>,
    /// The right-hand factors of a table of products.
    pub factors: Vec<Lanes>,
    /// The design of a column, with 0 for the regressors of a row whose shift is at its limit.
    pub responsive: Vec<Lanes>,
    pub sums: Vec<f64>,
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

    /// The base's kernels for each state.
    pub fn bases(&self) -> &[Box<dyn Evaluator + '_>] {
        self.singles.borrow_dependent()
    }

    /// Buffers for this batch, with its design filled in.
    pub fn room(&self, isa: Isa, batch: Batch) -> Recycled<Room> {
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
    pub fn shift(&self, isa: Isa, batch: Batch, state: usize, room: &mut Room) {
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
}

impl Evaluator for Kernels {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        let (room, states, width) =
            (&mut *self.room(isa, batch), self.layout.states, self.predictor.width);
        if self.has_large_counts(isa, batch) {
            return self.of_large_counts(isa, batch, room, out);
        }
        let is_additive = self.responses[0].is_additive();
        for (state, base) in self.bases().iter().enumerate() {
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
        self.add_statistics(isa, batch, weights, sums, scratch);
    }

    fn cost(&self) -> usize {
        /// Roughly the operations in an exponential and a logarithm.
        const LINK: usize = 40;
        let link = if self.responses[0].is_additive() { 4 } else { LINK };
        self.bases()[0].cost() + self.predictor.width * (self.layout.order + link)
    }
}
