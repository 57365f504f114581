//! Likelihoods and counts of independent marks, straight from their bits.

mod patterns;
mod rows;
mod sparse;

use std::borrow::Cow;
use std::ops::Range;

use self::patterns::Patterns;
use self::rows::BitRows;
use self::sparse::Sparse;
use crate::data::{LaneRows, Observations};
use crate::emission::{Evaluator, Marks, raise_impossible};
use crate::exec::Isa;
use crate::math::*;

enum Method {
    Patterns(Patterns),
    Sparse(Sparse),
}

pub(crate) struct MarkKernels<'a> {
    isa: Isa,
    marks: Marks<'a>,
    source: BitRows<'a>,
    method: Method,
    /// Whether [`fill`](Self::fill) gives scaled likelihoods, and not logarithms.
    pub scaled: bool,
}

impl<'a> MarkKernels<'a> {
    /// The kernels, if `evaluator` is one of marks and `rows` are bits. Few marks spare the engine
    /// an `exp` where it `takes_scaled` likelihoods.
    pub fn new(
        isa: Isa,
        evaluator: &'a dyn Evaluator,
        rows: &'a Observations<'a>,
        takes_scaled: bool,
    ) -> Option<Self> {
        let ((bits, codes), marks) = (rows.as_bits()?, evaluator.marks()?);
        let by_patterns = bits.words == 1 && !bits.any_missing();
        let scaled =
            takes_scaled && by_patterns && marks.logs.as_flattened().iter().all(|&log| log <= 0.0);
        let method = match by_patterns {
            true => Method::Patterns(Patterns::new(isa, marks, scaled)),
            false => Method::Sparse(Sparse::new(marks, bits.any_missing())),
        };
        Some(Self { isa, marks, source: BitRows { bits, codes }, method, scaled })
    }

    /// Roughly the vector operations that `fill` spends on a step.
    pub fn cost(&self) -> usize {
        match &self.method {
            Method::Patterns(patterns) => patterns.cost(),
            Method::Sparse(sparse) => sparse.cost(),
        }
    }

    /// The number of vectors that [`accumulate`](Self::accumulate) adds to.
    pub fn n_sums(&self) -> usize {
        match &self.method {
            Method::Patterns(patterns) => patterns.n_sums(),
            Method::Sparse(sparse) => sparse.n_sums(),
        }
    }

    /// Writes `out[step][state]`.
    pub fn fill(
        &self,
        rows: &LaneRows,
        steps: Range<usize>,
        out: &mut [Lanes],
        scratch: &mut Vec<Lanes>,
    ) {
        let Self { isa, source, marks, .. } = *self;
        match &self.method {
            Method::Patterns(patterns) => patterns.fill(isa, source, (rows, steps), out),
            Method::Sparse(sparse) => sparse.fill(isa, source, (rows, steps), out, scratch),
        }
        // In scaled likelihoods, an impossible row sends the pass on to extended arithmetic.
        if let Some(log) = marks.ln_impossible.filter(|_| !self.scaled) {
            raise_impossible(isa, log, marks.n_states(), out);
        }
    }

    /// Adds the counts of these rows, given `posteriors[step][state]`.
    pub fn accumulate(
        &self,
        rows: &LaneRows,
        steps: Range<usize>,
        posteriors: &[Lanes],
        sums: &mut [Lanes],
        scratch: &mut Vec<Lanes>,
    ) {
        let Self { isa, source, .. } = *self;
        match &self.method {
            Method::Patterns(it) => it.accumulate(isa, source, (rows, steps), posteriors, sums),
            Method::Sparse(it) => {
                it.accumulate(isa, source, (rows, steps), posteriors, sums, scratch)
            }
        }
    }

    /// Adds `sums` to the family's statistics: a states × marks table of presence, then of absence.
    pub fn add_statistics(&self, sums: &[Lanes], statistics: &mut [f64]) {
        let (width, blocks) = (self.marks.width, self.marks.n_states().div_ceil(LANES));
        let counts: Cow<[Lanes]> = match &self.method {
            Method::Patterns(patterns) => patterns.counts(self.isa, sums, width).into(),
            Method::Sparse(_) => sums.into(),
        };
        let tables = statistics.chunks_mut(self.marks.logs.len());
        for (table, counts) in tables.zip(counts.chunks(width * blocks)) {
            for (state, sums) in table.chunks_mut(width).enumerate() {
                for mark in 0..width {
                    sums[mark] += counts[mark * blocks + state / LANES].0[state % LANES];
                }
            }
        }
    }
}
