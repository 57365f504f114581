//! The expected log-likelihood of a row, under a distribution of the parameters.

use crate::data::Batch;
use crate::emission::evaluator::Evaluator;
use crate::emission::linear::{Feature, Slopes, add_terms};
use crate::exec::{Isa, dispatch};
use crate::math::*;
use crate::matrix::Matrix;

/// The part that depends on the values of a row.
pub(super) enum Term {
    /// The family's own log-likelihood.
    Own,
    /// Each cell times its coefficient.
    Linear(Slopes),
    /// The sum of those two.
    Tilted(Slopes),
    /// States × symbols, looked up. They stay logarithms, since they can lie far below the
    /// logarithm of the least positive number.
    Symbols(Matrix),
}

/// A family's kernels, with expected log-likelihoods. The statistics stay the family's own.
pub(super) struct Expected<'a> {
    own: Box<dyn Evaluator + 'a>,
    term: Term,
    /// States × columns: what each cell adds whatever its value. A missing cell adds nothing,
    /// unless the kernels are `imputing` it from others in its row.
    offsets: Matrix,
    imputing: bool,
    /// For each state, the offsets of a complete row.
    totals: Vec<Lanes>,
}

impl<'a> Expected<'a> {
    pub fn new(own: Box<dyn Evaluator + 'a>, term: Term, offsets: Matrix, imputing: bool) -> Self {
        let totals = offsets.rows().map(total).map(Lanes::splat).collect();
        Self { own, term, offsets, imputing, totals }
    }

    #[inline(always)]
    fn add_offsets_of_present_cells<S: Simd>(&self, simd: S, batch: Batch, out: &mut [Lanes]) {
        let rows = batch.values.chunks_exact(batch.width);
        for (cells, out) in rows.zip(out.chunks_exact_mut(self.totals.len())) {
            let mut blank = cells[0].load(simd).is_nan();
            for cell in cells {
                blank &= cell.load(simd).is_nan();
            }
            for (offsets, out) in self.offsets.rows().zip(out) {
                let mut sum = out.load(simd);
                for (&offset, cell) in offsets.iter().zip(cells) {
                    let absent = if self.imputing { blank } else { cell.load(simd).is_nan() };
                    sum = absent.select(sum, sum + offset);
                }
                out.store(sum);
            }
        }
    }
}

impl Evaluator for Expected<'_> {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        match &self.term {
            Term::Own => self.own.log_likelihoods(isa, batch, out, scratch),
            Term::Linear(slopes) => {
                let room = reserve(scratch, batch.values.len());
                slopes.apply(isa, Feature::Value.of_batch(isa, batch, room), out);
            }
            Term::Tilted(slopes) => {
                self.own.log_likelihoods(isa, batch, out, scratch);
                let cells = batch.values.len();
                let (room, tilts) = reserve(scratch, cells + out.len()).split_at_mut(cells);
                slopes.apply(isa, Feature::Value.of_batch(isa, batch, room), tilts);
                add_terms(isa, tilts, out);
            }
            Term::Symbols(logs) => {
                for (symbols, out) in batch.values.iter().zip(out.chunks_exact_mut(logs.n_rows())) {
                    for (logs, out) in logs.rows().zip(out) {
                        out.0 =
                            symbols.0.map(|it| if it.is_nan() { 0.0 } else { logs[it as usize] });
                    }
                }
            }
        }
        if batch.any_missing {
            dispatch!(isa, simd => self.add_offsets_of_present_cells(simd, batch, out));
        }
        add_terms(isa, if batch.any_missing { &[Lanes::ZERO] } else { &self.totals }, out);
    }

    fn accumulate(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        self.own.accumulate(isa, batch, weights, sums, scratch);
    }

    fn log_constant(&self) -> Option<fn(&[f64]) -> f64> {
        self.own.log_constant()
    }

    fn cost(&self) -> usize {
        self.own.cost()
    }
}
