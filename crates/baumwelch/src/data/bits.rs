//! Rows of marks, held as one bit each.

use std::borrow::Cow;
use std::ops::Range;

use super::support::Extent;
use crate::error::{Error, Result};
use crate::math::Lanes;

/// The marks in a word. Mark `m` of a row is bit `m % 64` of its word `m / 64`.
pub(crate) const WORD: usize = u64::BITS as usize;

#[derive(Clone, Debug)]
pub(crate) struct Bits<'a> {
    /// `[row][word]`
    pub present: Cow<'a, [u64]>,
    /// The same, or empty. No mark is both present and missing.
    missing: Cow<'a, [u64]>,
    /// The words in a row. Bits past its last mark are 0.
    pub words: usize,
}

impl<'a> Bits<'a> {
    /// Rows of `width` marks, which is not 0.
    pub fn new(present: Cow<'a, [u64]>, missing: Cow<'a, [u64]>, width: usize) -> Result<Self> {
        let words = width.div_ceil(WORD);
        let unused = !(u64::MAX >> (words * WORD - width));
        let overflows =
            |all: &[u64]| all.chunks_exact(words).any(|row| row[words - 1] & unused != 0);
        let reason = if !present.len().is_multiple_of(words) {
            format!("{} words do not make rows of {words}", present.len())
        } else if !missing.is_empty() && missing.len() != present.len() {
            format!("{} words of missing marks do not match {}", missing.len(), present.len())
        } else if overflows(&present) || overflows(&missing) {
            format!("a bit past the {width} marks of a row is set")
        } else if present.iter().zip(&*missing).any(|(present, missing)| present & missing != 0) {
            "a mark is both present and missing".to_owned()
        } else {
            return Ok(Self { present, missing, words });
        };
        Err(Error::invalid("observations", reason))
    }

    pub fn n_rows(&self) -> usize {
        self.present.len() / self.words
    }

    /// False promises that no mark is missing.
    pub fn any_missing(&self) -> bool {
        !self.missing.is_empty()
    }

    #[inline(always)]
    pub fn present(&self, row: usize) -> &[u64] {
        &self.present[row * self.words..][..self.words]
    }

    /// It is empty unless [`any_missing`](Self::any_missing).
    #[inline(always)]
    pub fn missing(&self, row: usize) -> &[u64] {
        self.missing.get(row * self.words..(row + 1) * self.words).unwrap_or_default()
    }

    /// One cell: 0, 1 or NaN.
    pub fn cell(&self, row: usize, mark: usize) -> f64 {
        mark_of(self.present(row), self.missing(row), mark)
    }

    /// Sets each of `out` to a cell of `row`: 0, 1 or NaN.
    pub fn read_row<'o>(&self, row: usize, out: impl IntoIterator<Item = &'o mut f64>) {
        let (present, missing) = (self.present(row), self.missing(row));
        for (mark, out) in out.into_iter().enumerate() {
            *out = mark_of(present, missing, mark);
        }
    }

    /// Fills `out[mark]` with one of `rows` in each lane.
    pub fn gather(&self, rows: &[usize], out: &mut [Lanes]) {
        for (lane, &row) in rows.iter().enumerate() {
            self.read_row(row, out.iter_mut().map(|cells| &mut cells.0[lane]));
        }
    }

    pub fn view(&self) -> Bits<'_> {
        Bits { present: self.present[..].into(), missing: self.missing[..].into(), ..*self }
    }

    /// A copy of these ranges of rows, end to end.
    pub fn select(&self, ranges: &[Range<usize>]) -> Bits<'static> {
        let rows = || ranges.iter().cloned().flatten();
        Bits {
            present: rows().flat_map(|row| self.present(row)).copied().collect(),
            missing: rows().flat_map(|row| self.missing(row)).copied().collect(),
            words: self.words,
        }
    }

    pub fn extent(&self, width: usize) -> Extent {
        let count = |all: &[u64]| all.iter().map(|word| word.count_ones() as usize).sum::<usize>();
        let (ones, missing) = (count(&self.present), count(&self.missing));
        let zeros = self.n_rows() * width - ones - missing;
        let cells = [(zeros, 0.0), (ones, 1.0), (missing, f64::NAN)];
        Extent::of_all(cells.into_iter().filter(|it| it.0 > 0).map(|(_, cell)| Extent::of(cell)))
    }
}

/// One cell of the row with these words.
#[inline(always)]
fn mark_of(present: &[u64], missing: &[u64], mark: usize) -> f64 {
    let has = |words: &[u64]| words.get(mark / WORD).is_some_and(|it| it >> (mark % WORD) & 1 == 1);
    if has(missing) { f64::NAN } else { f64::from(has(present)) }
}
