//! Likelihoods computed once for each distinct row of the data.

use std::ops::Range;

use super::arithmetic::{LEAST_LIKELIHOOD, LN_LEAST_LIKELIHOOD};
use super::lanes::with_states;
use crate::Integers;
use crate::data::{LaneRows, Unsigned, with_integers};
use crate::simd::*;

/// Likelihoods from e⁻¹⁶ to 1 are used as they are, which saves looking up a scale for each row.
const UNSHIFTED: Range<f64> = -16.0..f64::EPSILON;

/// Turns log-likelihoods into likelihoods over `e^shift`, held up at the floor.
#[inline(always)]
pub(super) fn exponentiate<S: Simd>(simd: S, logs: &mut [Lanes], shift: Vector<S>) {
    for log in logs {
        log.store(exp(simd, (log.load(simd) - shift).max(LN_LEAST_LIKELIHOOD)));
    }
}

/// The largest of each lane, or 0 where all are -∞.
#[inline(always)]
pub(super) fn largest_log<S: Simd>(simd: S, logs: &[Lanes]) -> Vector<S> {
    let mut largest = splat(simd, f64::NEG_INFINITY);
    for log in logs {
        largest = largest.max(log.load(simd));
    }
    largest.simd_eq(f64::NEG_INFINITY).select(splat(simd, 0.0), largest)
}

/// How a looked-up row meets what the output already holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Combine {
    Replace,
    Add,
    Multiply,
}

pub(super) struct Table<'a> {
    pub codes: &'a Integers<'a>,
    /// The row for every larger code too.
    pub last: usize,
    states: usize,
    scaled: bool,
    /// `[code][state / 8]`: a row's states lie along the lanes.
    pub rows: Vec<Lanes>,
    /// The logarithm of what each scaled row was divided by; empty if all are 0.
    pub shifts: Vec<f64>,
}

impl<'a> Table<'a> {
    pub fn new(codes: &'a Integers<'a>, n_codes: usize, states: usize, scaled: bool) -> Self {
        let rows = vec![Lanes::ZERO; n_codes.next_multiple_of(LANES) * states.div_ceil(LANES)];
        Self { codes, last: n_codes - 1, states, scaled, rows, shifts: Vec::new() }
    }

    /// Sets the eight rows from `first` on, given their log-likelihoods in each state.
    pub fn set(&mut self, isa: Isa, first: usize, logs: &mut [Lanes]) {
        let blocks = self.states.div_ceil(LANES);
        dispatch!(isa, simd => {
            if self.scaled {
                let largest = largest_log(simd, logs);
                let moderate = largest.simd_ge(UNSHIFTED.start) & largest.simd_lt(UNSHIFTED.end);
                let shift = moderate.select(splat(simd, 0.0), largest);
                exponentiate(simd, logs, shift);
                if !moderate.all_true() {
                    self.shifts.resize(self.rows.len() / blocks, 0.0);
                    shift.store_slice(&mut self.shifts[first..first + LANES]);
                }
            }
            transpose_into_rows(simd, logs, &mut self.rows[first * blocks..][..LANES * blocks]);
        });
    }

    /// The code that each lane reads at each step.
    fn read_codes<'b>(
        &self,
        rows: &LaneRows,
        steps: Range<usize>,
        buffer: &'b mut Vec<[u32; LANES]>,
    ) -> &'b [[u32; LANES]] {
        buffer.resize(steps.len(), [0; LANES]);
        with_integers!(self.codes, codes => rows.read(codes, steps, buffer, |code| code.index().min(self.last) as u32));
        buffer
    }

    /// Looks up `out[step][state]`, and adds each step's shift, if the table has any, to `shifts`.
    pub fn look_up(
        &self,
        isa: Isa,
        (rows, steps): (&LaneRows, Range<usize>),
        combine: Combine,
        out: &mut [Lanes],
        shifts: &mut [Lanes],
        buffer: &mut Vec<[u32; LANES]>,
    ) {
        let codes = self.read_codes(rows, steps, buffer);
        dispatch!(isa, simd => match combine {
            Combine::Replace => with_states!(self.states, [2, 3, 4], states => self.gather(simd, states, codes, Combine::Replace, out)),
            _ => self.gather(simd, self.states, codes, combine, out),
        });
        if !self.shifts.is_empty() {
            for (codes, shift) in codes.iter().zip(shifts) {
                shift
                    .0
                    .iter_mut()
                    .zip(codes)
                    .for_each(|(shift, &code)| *shift += self.shifts[code as usize]);
            }
        }
    }

    #[inline(always)]
    fn gather<S: Simd>(
        &self,
        simd: S,
        states: usize,
        codes: &[[u32; LANES]],
        combine: Combine,
        out: &mut [Lanes],
    ) {
        let (blocks, rows) = (states.div_ceil(LANES), &self.rows[..]);
        for (codes, out) in codes.iter().zip(out.chunks_exact_mut(states)) {
            for block in 0..blocks {
                let mut vectors = [splat(simd, 0.0); LANES];
                for (vector, &code) in vectors.iter_mut().zip(codes) {
                    *vector = rows[code as usize * blocks + block].load(simd);
                }
                for (state, vector) in transpose(vectors).into_iter().enumerate() {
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

    /// Adds `posteriors[step][state]` to `counts`, which is shaped like the table's rows.
    pub fn count(
        &self,
        isa: Isa,
        (rows, steps): (&LaneRows, Range<usize>),
        posteriors: &[Lanes],
        counts: &mut [Lanes],
        buffer: &mut Vec<[u32; LANES]>,
    ) {
        let codes = self.read_codes(rows, steps, buffer);
        dispatch!(isa, simd => with_states!(self.states, [2, 3, 4], states => {
            let blocks = states.div_ceil(LANES);
            for (codes, posteriors) in codes.iter().zip(posteriors.chunks_exact(states)) {
                for block in 0..blocks {
                    for (row, &code) in transpose_partial(simd, &posteriors[block * LANES..]).into_iter().zip(codes) {
                        let count = &mut counts[code as usize * blocks + block];
                        count.store(count.load(simd) + row);
                    }
                }
            }
        }));
    }
}
