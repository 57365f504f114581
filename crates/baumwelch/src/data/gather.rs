//! Turning rows of observations into vectors with one row in each lane.

use std::ops::Range;

use super::integers::{Unsigned, with_integers};
use super::observations::{Observations, Storage};
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// The most steps in one batch.
pub(crate) const MAX_STEPS: usize = 64;

/// Observations as a family sees them: unrelated rows, eight to a step.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    /// `[step][column]`, NaN where missing. Lanes that pad a batch repeat real rows.
    pub values: &'a [Lanes],
    pub width: usize,
    /// False promises that no value is NaN.
    pub any_missing: bool,
}

/// The row that each lane reads at each step. A lane that has run out reads any row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LaneRows {
    first: [usize; LANES],
    /// How far each lane may move from its first row.
    reach: [usize; LANES],
    stride: usize,
    reversed: bool,
    /// Lanes from this one on have nothing of their own to read.
    pub used: usize,
}

impl LaneRows {
    /// The rows in order: row `8 × step + lane` of a range that is not empty.
    pub fn consecutive(rows: Range<usize>) -> Self {
        let first = std::array::from_fn(|lane| (rows.start + lane).min(rows.end - 1));
        let reach = first.map(|first| rows.end - 1 - first);
        Self { first, reach, stride: LANES, reversed: false, used: LANES }
    }

    /// One range, not empty, in each lane, of which the first `used` matter.
    pub fn parallel(rows: &[Range<usize>; LANES], used: usize, reversed: bool) -> Self {
        let first = rows.each_ref().map(|rows| if reversed { rows.end - 1 } else { rows.start });
        Self { first, reach: rows.each_ref().map(|rows| rows.len() - 1), stride: 1, reversed, used }
    }

    #[inline(always)]
    pub fn at(&self, step: usize) -> [usize; LANES] {
        let mut rows = self.first;
        for (row, reach) in rows.iter_mut().zip(self.reach) {
            let distance = reach.min(step * self.stride);
            *row = if self.reversed { *row - distance } else { *row + distance };
        }
        rows
    }

    /// The steps that every lane can take before it leaves the `n_rows` rows, or its range of them.
    fn steps_inside(&self, n_rows: usize) -> usize {
        if self.stride == LANES {
            return (self.reach[0] + 1) / LANES;
        }
        let room = |&first: &usize| if self.reversed { first + 1 } else { n_rows - first };
        self.first[..self.used].iter().map(room).min().unwrap_or(0)
    }

    /// Where `steps` are one run of the `n_rows` rows in every lane: each run's lowest row.
    #[inline(always)]
    fn runs(&self, steps: &Range<usize>, n_rows: usize) -> Option<[usize; LANES]> {
        let mut lowest = self.first;
        for row in &mut lowest[..self.used] {
            *row = if self.reversed { row.checked_sub(steps.end - 1)? } else { *row + steps.start };
        }
        let fits = lowest.iter().all(|row| row + steps.len() <= n_rows);
        (self.stride == 1 && fits).then_some(lowest)
    }

    /// Sets `out[lane][step]` of the used lanes from a single column.
    #[inline(always)]
    pub fn read<T: Copy, U, const STEPS: usize>(
        &self,
        column: &[T],
        steps: Range<usize>,
        out: &mut [[U; STEPS]; LANES],
        convert: impl Fn(T) -> U,
    ) {
        let Some(lowest) = self.runs(&steps, column.len()) else {
            for (index, step) in steps.enumerate() {
                for (out, row) in out.iter_mut().zip(self.at(step)) {
                    out[index] = convert(column[row]);
                }
            }
            return;
        };
        for (out, lowest) in out[..self.used].iter_mut().zip(lowest) {
            let (out, run) = (&mut out[..steps.len()], &column[lowest..][..steps.len()]);
            for (out, &value) in out.iter_mut().zip(run) {
                *out = convert(value);
            }
            if self.reversed {
                out.reverse();
            }
        }
    }
}

/// Fills `out` with the columns of the eight rows that begin at `starts` in `values`.
#[inline(always)]
pub(crate) fn gather_columns<S: Simd, T: Cell>(
    simd: S,
    values: &[T],
    starts: [usize; LANES],
    out: &mut [Lanes],
) {
    let mut done = 0;
    // Whole vectors are read and transposed where that stays inside `values`; the rest is picked.
    let last_start = starts.iter().fold(0, |last, &start| last.max(start));
    while out.len() > done + 2 && last_start + done + LANES <= values.len() {
        let mut vectors = [splat(simd, 0.0); LANES];
        for (vector, start) in vectors.iter_mut().zip(starts) {
            *vector = T::vector(simd, &values[start + done..][..LANES]);
        }
        let vectors = transpose(vectors);
        let out = &mut out[done..];
        for (column, &vector) in vectors.iter().enumerate() {
            if let Some(out) = out.get_mut(column) {
                out.store(vector);
            }
        }
        done += LANES;
    }
    for (column, out) in out.iter_mut().enumerate().skip(done) {
        let mut cells = [values[starts[0] + column]; LANES];
        for lane in 1..LANES {
            cells[lane] = values[starts[lane] + column];
        }
        out.store(T::vector(simd, &cells));
    }
}

/// A stored value.
pub(crate) trait Cell: Copy {
    /// Eight cells as numbers, NaN where missing.
    fn vector<S: Simd>(simd: S, cells: &[Self]) -> Vector<S>;
}

impl Cell for f64 {
    #[inline(always)]
    fn vector<S: Simd>(simd: S, cells: &[f64]) -> Vector<S> {
        Vector::from_slice(simd, cells)
    }
}

impl<T: Unsigned> Cell for T {
    #[inline(always)]
    fn vector<S: Simd>(simd: S, cells: &[T]) -> Vector<S> {
        // In the low bits of 2⁵², an integer converts with one subtraction on any instruction set.
        const BASE: f64 = (1u64 << 52) as f64;
        let mut wide = [0; LANES];
        for lane in 0..LANES {
            wide[lane] = cells[lane].index() as u64 | BASE.to_bits();
        }
        let value = Vector::from_bits(fearless_simd::u64x8::load_array(simd, wide)) - BASE;
        value.simd_eq(T::MISSING.index() as f64).select(splat(simd, f64::NAN), value)
    }
}

impl Observations<'_> {
    /// Copies the rows of `steps` into `buffer`.
    pub(crate) fn batch<'b>(
        &self,
        isa: Isa,
        rows: &LaneRows,
        steps: Range<usize>,
        buffer: &'b mut Vec<Lanes>,
    ) -> Batch<'b> {
        let width = self.width();
        let values = reserve(buffer, steps.len() * width);
        match &self.storage {
            Storage::Coded(codes, dictionary) => {
                for (step, out) in steps.zip(values.chunks_exact_mut(width)) {
                    let first =
                        with_integers!(codes, codes => rows.at(step).map(|row| codes[row].index()));
                    let entries = LaneRows { first, reach: [0; LANES], stride: 0, ..*rows };
                    dictionary.gather(isa, &entries, 0, out);
                }
            }
            _ => {
                // The steps on which some lane has passed the last row are slower to gather.
                let inside = rows.steps_inside(self.n_rows()).clamp(steps.start, steps.end);
                let (early, late) = values.split_at_mut((inside - steps.start) * width);
                for (first, out) in [(steps.start, early), (inside, late)] {
                    if !out.is_empty() {
                        self.gather(isa, rows, first, out);
                    }
                }
            }
        }
        let any_missing = self.extent.get().is_none_or(|extent| extent.any_missing);
        Batch { values, width, any_missing }
    }

    fn gather(&self, isa: Isa, rows: &LaneRows, first_step: usize, out: &mut [Lanes]) {
        fn steps<T: Cell>(
            isa: Isa,
            values: &[T],
            width: usize,
            rows: &LaneRows,
            first_step: usize,
            out: &mut [Lanes],
        ) {
            let steps = first_step..first_step + out.len() / width;
            if width == 1 && rows.stride == LANES && steps.end * LANES <= rows.reach[0] + 1 {
                let cells = values[rows.first[0] + first_step * LANES..].chunks_exact(LANES);
                return dispatch!(isa, simd => for (out, cells) in out.iter_mut().zip(cells) {
                    out.store(T::vector(simd, cells));
                });
            }
            // A run of rows is one long row, which transposes at full width however narrow they are.
            let runs = rows.runs(&steps, values.len() / width);
            let length = if runs.is_some() { out.len() } else { width };
            dispatch!(isa, simd => for (step, out) in (first_step..).zip(out.chunks_exact_mut(length)) {
                let mut starts = runs.unwrap_or_else(|| rows.at(step));
                for start in &mut starts {
                    *start *= width;
                }
                gather_columns(simd, values, starts, out);
            });
            if runs.is_some() && rows.reversed {
                out.reverse();
                out.chunks_exact_mut(width).for_each(<[Lanes]>::reverse);
            }
        }
        match &self.storage {
            Storage::Reals(values) => steps(isa, values, self.width(), rows, first_step, out),
            Storage::Integers(values) => {
                with_integers!(values, values => steps(isa, values, self.width(), rows, first_step, out));
            }
            Storage::Bits(bits) => {
                for (step, out) in (first_step..).zip(out.chunks_exact_mut(self.width())) {
                    bits.gather(&rows.at(step), out);
                }
            }
            Storage::Coded(..) => unreachable!("a dictionary is never coded"),
        }
    }
}
