//! Likelihoods computed once for each distinct row of the data.

use std::ops::Range;

use super::exponentiate::{extend, largest_log, lower};
use super::small_table::SmallTable;
use crate::data::{Integers, LaneRows, MAX_STEPS, Unsigned, with_integers};
use crate::engine::arithmetic::{Arithmetic, LEAST_LIKELIHOOD};
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// Likelihoods from e⁻¹⁶ to 1 are used as they are, which saves looking up a scale for each row.
const UNSHIFTED: Range<f64> = -16.0..f64::EPSILON;

/// The code that each lane reads at each step: `[lane][step]`.
type Codes = [[u32; MAX_STEPS]; LANES];

/// How a looked-up row meets what the output already holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Combine {
    Replace,
    Add,
    Multiply,
}

pub(crate) struct LikelihoodTable<'a> {
    pub codes: &'a Integers<'a>,
    /// The row for every larger code too.
    pub last: usize,
    states: usize,
    arithmetic: Arithmetic,
    /// The numbers in a row: one for each state, or in extended arithmetic two.
    width: usize,
    /// `[code][number / 8]`: a row's numbers lie along the lanes.
    pub rows: Buffer,
    /// The logarithm of what each scaled row was divided by; empty if all are 0.
    pub shifts: Vec<f64>,
}

impl<'a> LikelihoodTable<'a> {
    pub fn new(
        codes: &'a Integers<'a>,
        n_codes: usize,
        states: usize,
        arithmetic: Arithmetic,
    ) -> Self {
        let width = states * arithmetic.width();
        let rows = Buffer::zeroed(n_codes.next_multiple_of(LANES) * width.div_ceil(LANES));
        Self { codes, last: n_codes - 1, states, arithmetic, width, rows, shifts: Vec::new() }
    }

    /// The vectors that [`count`](Self::count) adds to: `[code][state / 8]`.
    pub fn n_counts(&self) -> usize {
        (self.last + 1).next_multiple_of(LANES) * self.states.div_ceil(LANES)
    }

    /// Sets the eight rows from `first` on, given their log-likelihoods in each state.
    pub fn set(&mut self, isa: Isa, first: usize, logs: &mut [Lanes]) {
        let blocks = self.width.div_ceil(LANES);
        let mut pairs = (self.arithmetic == Arithmetic::Extended).then(|| logs.repeat(2));
        pairs.iter_mut().for_each(|pairs| extend(isa, pairs));
        let logs = pairs.as_deref_mut().unwrap_or(logs);
        dispatch!(isa, simd => {
            if self.arithmetic.is_scaled() {
                let largest = largest_log(simd, logs);
                let moderate = largest.simd_ge(UNSHIFTED.start) & largest.simd_lt(UNSHIFTED.end);
                let shift = moderate.select(splat(simd, 0.0), largest);
                lower(simd, logs, shift);
                exp_all(simd, logs);
                if !moderate.all_true() {
                    self.shifts.resize(self.rows.len() / blocks, 0.0);
                    shift.store_slice(&mut self.shifts[first..first + LANES]);
                }
            }
            transpose_into_rows(simd, logs, &mut self.rows[first * blocks..][..LANES * blocks]);
        });
    }

    #[inline(always)]
    fn read_codes(&self, rows: &LaneRows, steps: Range<usize>, out: &mut Codes) {
        let last = self.last as u32;
        with_integers!(self.codes, codes => rows.read(codes, steps, out, #[inline(always)] |code| last.min(code.index() as u32)));
    }

    /// Whether the whole table fits a few registers, and they are wide enough for that to pay.
    fn is_small(&self, isa: Isa) -> bool {
        isa.is_wide() && self.last < LANES && self.width <= LANES && self.shifts.is_empty()
    }

    fn as_small(&self, states: usize) -> SmallTable<'_> {
        SmallTable { codes: self.codes, last: self.last, states, rows: &self.rows }
    }

    /// Looks up `out[step][state]`, and adds each step's shift, if the table has any, to `shifts`.
    pub fn look_up(
        &self,
        isa: Isa,
        rows: &LaneRows,
        steps: Range<usize>,
        combine: Combine,
        out: &mut [Lanes],
        shifts: &mut [Lanes],
    ) {
        if combine == Combine::Replace && self.is_small(isa) {
            return self.as_small(self.width).look_up(isa, rows, steps, out);
        }
        dispatch!(isa, simd => {
            let mut codes = [[0; MAX_STEPS]; LANES];
            self.read_codes(rows, steps, &mut codes);
            match combine {
                Combine::Replace if rows.used == 1 => self.broadcast(simd, &codes[0], out),
                Combine::Replace => with_states!(simd, self.width, [2, 3, 4], states => self.gather(simd, states, &codes, Combine::Replace, out)),
                _ => self.gather(simd, self.width, &codes, combine, out),
            }
            for (lane, codes) in codes.iter().enumerate().filter(|_| !self.shifts.is_empty()) {
                shifts.iter_mut().zip(codes).for_each(|(shift, &code)| shift.0[lane] += self.shifts[code as usize]);
            }
        });
    }

    /// Copies the table's row for each of `rows`, and returns the sum of their shifts.
    pub fn copy_rows(&self, isa: Isa, rows: Range<usize>, out: &mut [Lanes]) -> f64 {
        let (blocks, mut shift) = (self.width.div_ceil(LANES), 0.0);
        dispatch!(isa, simd => with_integers!(self.codes, codes => for (code, out) in codes[rows].iter().zip(out.chunks_exact_mut(blocks)) {
            let code = code.index().min(self.last);
            shift += self.shifts.get(code).unwrap_or(&0.0);
            for (out, block) in out.iter_mut().zip(&self.rows[code * blocks..]) {
                out.store(block.load(simd));
            }
        }));
        shift
    }

    /// Gives every lane the rows of one.
    #[inline(always)]
    fn broadcast<S: Simd>(&self, simd: S, codes: &[u32], out: &mut [Lanes]) {
        let (stride, rows) = (self.width.next_multiple_of(LANES), scalars(&self.rows));
        for (&code, out) in codes.iter().zip(out.chunks_exact_mut(self.width)) {
            for (out, &value) in out.iter_mut().zip(&rows[code as usize * stride..]) {
                out.store(splat(simd, value));
            }
        }
    }

    #[inline(always)]
    fn gather<S: Simd>(
        &self,
        simd: S,
        states: usize,
        codes: &Codes,
        combine: Combine,
        out: &mut [Lanes],
    ) {
        let (blocks, rows) = (states.div_ceil(LANES), &self.rows[..]);
        for (step, out) in (0..MAX_STEPS).zip(out.chunks_exact_mut(states)) {
            for block in 0..blocks {
                let mut vectors = [splat(simd, 0.0); LANES];
                for (vector, codes) in vectors.iter_mut().zip(codes) {
                    *vector = rows[codes[step] as usize * blocks + block].load(simd);
                }
                for (state, &vector) in transpose(vectors).iter().enumerate() {
                    if let Some(out) = out.get_mut(block * LANES + state) {
                        out.store(match combine {
                            Combine::Replace => vector,
                            Combine::Add => out.load(simd) + vector,
                            Combine::Multiply => (out.load(simd) * vector).max(LEAST_LIKELIHOOD),
                        });
                    }
                }
            }
        }
    }

    /// Adds `posteriors[step][state]` to `counts`.
    pub fn count(
        &self,
        isa: Isa,
        rows: &LaneRows,
        steps: Range<usize>,
        posteriors: &[Lanes],
        counts: &mut [Lanes],
    ) {
        if self.is_small(isa) {
            return self.as_small(self.states).count(isa, rows, steps, posteriors, counts);
        }
        dispatch!(isa, simd => {
            let mut codes = [[0; MAX_STEPS]; LANES];
            self.read_codes(rows, steps, &mut codes);
            with_states!(simd, self.states, [2, 3, 4], states => {
                let blocks = states.div_ceil(LANES);
                for (step, posteriors) in (0..MAX_STEPS).zip(posteriors.chunks_exact(states)) {
                    for block in 0..blocks {
                        for (lane, &row) in transpose_partial(simd, &posteriors[block * LANES..]).iter().enumerate() {
                            // Idle lanes would all queue up on one code.
                            if lane < rows.used {
                                let count = &mut counts[codes[lane][step] as usize * blocks + block];
                                count.store(count.load(simd) + row);
                            }
                        }
                    }
                }
            });
        });
    }
}
