//! The columns that one emission reads.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::bits::Bits;
use super::integers::{Integers, SCAN_BLOCK, Unsigned, with_integers};
use super::support::{Extent, Support};
use crate::error::{Error, Result};
use crate::exec::{Engine, dispatch};
use crate::limits;
use crate::matrix::Matrix;

/// Rows become codes only if there are this many for each distinct one.
const ROWS_PER_CODE: usize = 8;
/// The distinct rows that may come first, before at least every other row must be a repeat.
const FIRST_CODES: usize = 512;

/// A rows × columns block of observations, borrowed or owned. Any cell may be missing.
///
/// Every family reads every storage. Bits and integers take the least memory, and the engine evaluates
/// a single integer column, or coded rows, once per distinct value.
#[derive(Clone, Debug)]
pub struct Observations<'a> {
    pub(crate) storage: Storage<'a>,
    width: usize,
    pub(crate) extent: OnceLock<Extent>,
    /// For one integer column: every value up to its largest, and then any missing one.
    values_seen: OnceLock<Arc<Observations<'static>>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Storage<'a> {
    Reals(Cow<'a, [f64]>),
    Integers(Integers<'a>),
    Bits(Bits<'a>),
    /// Every code is a row of the dictionary, which is not itself coded.
    Coded(Integers<'a>, Arc<Observations<'static>>),
}

impl<'a> Observations<'a> {
    fn new(storage: Storage<'a>, width: usize) -> Self {
        Self { storage, width, extent: OnceLock::new(), values_seen: OnceLock::new() }
    }

    fn checked(storage: Storage<'a>, cells: usize, width: usize) -> Result<Self> {
        limits::check_features(width)?;
        if width == 0 || !cells.is_multiple_of(width) {
            let reason = format!("{cells} values do not make rows of {width}");
            return Err(Error::invalid("observations", reason));
        }
        Ok(Self::new(storage, width))
    }

    /// One column of symbols or counts.
    pub fn symbols(values: impl Into<Integers<'a>>) -> Self {
        Self::new(Storage::Integers(values.into()), 1)
    }

    /// Rows of `width` symbols, marks or counts, one row after another.
    pub fn integers(values: impl Into<Integers<'a>>, width: usize) -> Result<Self> {
        let values = values.into();
        let cells = values.len();
        Self::checked(Storage::Integers(values), cells, width)
    }

    /// Rows of `width` marks, one bit each. A row fills `width.div_ceil(64)` words, and its mark `m`
    /// is bit `m % 64` of word `m / 64`. `missing` has the same layout, or is empty.
    ///
    /// A Bernoulli emission works on the bits themselves, which is the fastest way for many marks.
    pub fn bits(
        present: impl Into<Cow<'a, [u64]>>,
        missing: impl Into<Cow<'a, [u64]>>,
        width: usize,
    ) -> Result<Self> {
        let bits = Bits::new(present.into(), missing.into(), width.max(1))?;
        Self::checked(Storage::Bits(bits), 0, width)
    }

    /// Rows of `width` numbers, one row after another. NaN is missing.
    pub fn reals(values: impl Into<Cow<'a, [f64]>>, width: usize) -> Result<Self> {
        let values = values.into();
        let cells = values.len();
        Self::checked(Storage::Reals(values), cells, width)
    }

    /// Rows of `width` numbers, NaN where missing, stored as integers if that is what they are.
    pub fn narrowest(cells: Vec<f64>, width: usize) -> Result<Observations<'static>> {
        match Integers::narrowed(&cells, &Engine::new().sequential()) {
            Some(integers) => Observations::integers(integers, width),
            None => Observations::reals(cells, width),
        }
    }

    /// Row `t` is row `codes[t]` of `dictionary`. No code may be missing; cells of the dictionary may.
    pub fn coded(
        codes: impl Into<Integers<'a>>,
        dictionary: impl Into<Arc<Observations<'static>>>,
    ) -> Result<Self> {
        let (codes, dictionary) = (codes.into(), dictionary.into());
        let extent = codes.extent(&Engine::new().sequential());
        if extent.any_missing || extent.largest >= dictionary.n_rows() as f64 {
            return Err(Error::invalid("codes", "each must be a row of the dictionary"));
        }
        if matches!(dictionary.storage, Storage::Coded(..)) {
            return Err(Error::invalid("dictionary", "it is itself coded"));
        }
        let width = dictionary.width;
        Ok(Self::new(Storage::Coded(codes, dictionary), width))
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        match &self.storage {
            Storage::Reals(values) => values.len() / self.width,
            Storage::Integers(values) => values.len() / self.width,
            Storage::Bits(bits) => bits.n_rows(),
            Storage::Coded(codes, _) => codes.len(),
        }
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Copies a row into `out`, with NaN where a cell is missing.
    ///
    /// # Panics
    /// If there is no such row, or `out` is not [`width`](Self::width) long.
    pub fn read_row(&self, row: usize, out: &mut [f64]) {
        let cells = row * self.width..(row + 1) * self.width;
        assert_eq!(out.len(), self.width);
        match &self.storage {
            Storage::Reals(values) => out.copy_from_slice(&values[cells]),
            Storage::Integers(values) => with_integers!(values, values => {
                out.iter_mut().zip(&values[cells]).for_each(|(out, value)| *out = value.real());
            }),
            Storage::Bits(bits) => bits.read_row(row, out),
            Storage::Coded(codes, dictionary) => {
                dictionary.read_row(with_integers!(codes, codes => codes[row].index()), out);
            }
        }
    }

    /// The words of the marks that are present in a row, if the rows, or those that their codes
    /// stand for, are [`bits`](Self::bits).
    ///
    /// # Panics
    /// If they are, and there is no such row.
    #[inline]
    pub fn present_bits(&self, row: usize) -> Option<&[u64]> {
        let (bits, codes) = self.as_bits()?;
        Some(bits.present(codes.map_or(row, |it| with_integers!(it, it => it[row].index()))))
    }

    /// The bits, and any codes into their rows.
    #[inline]
    pub(crate) fn as_bits(&self) -> Option<(&Bits<'a>, Option<&Integers<'a>>)> {
        let (storage, codes) = match &self.storage {
            Storage::Coded(codes, dictionary) => (&dictionary.storage, Some(codes)),
            storage => (storage, None),
        };
        if let Storage::Bits(bits) = storage { Some((bits, codes)) } else { None }
    }

    /// A copy as rows × columns, with NaN where a cell is missing.
    pub fn to_matrix(&self) -> Matrix {
        let mut cells = Matrix::filled(self.n_rows(), self.width, 0.0);
        cells.rows_mut().enumerate().for_each(|(row, cells)| self.read_row(row, cells));
        cells
    }

    /// A copy with `function` applied to each cell, missing or not.
    pub(crate) fn map(&self, function: impl Fn(f64) -> f64) -> Observations<'static> {
        let mut cells = self.to_matrix().into_values();
        cells.iter_mut().for_each(|cell| *cell = function(*cell));
        Observations::new(Storage::Reals(cells.into()), self.width)
    }

    /// One cell, which is NaN if it is missing.
    pub(crate) fn cell(&self, row: usize, column: usize) -> f64 {
        let at = row * self.width + column;
        match &self.storage {
            Storage::Reals(values) => values[at],
            Storage::Integers(values) => with_integers!(values, values => values[at].real()),
            Storage::Bits(bits) => bits.cell(row, column),
            Storage::Coded(codes, dictionary) => {
                dictionary.cell(with_integers!(codes, codes => codes[row].index()), column)
            }
        }
    }

    /// The same observations, borrowed.
    pub fn view(&self) -> Observations<'_> {
        let storage = match &self.storage {
            Storage::Reals(values) => Storage::Reals(values[..].into()),
            Storage::Integers(values) => Storage::Integers(values.view()),
            Storage::Bits(bits) => Storage::Bits(bits.view()),
            Storage::Coded(codes, dictionary) => Storage::Coded(codes.view(), dictionary.clone()),
        };
        Observations { extent: self.extent.clone(), ..Observations::new(storage, self.width) }
    }

    /// A copy of these ranges of rows, end to end.
    pub(crate) fn select(&self, ranges: &[Range<usize>]) -> Observations<'static> {
        fn cut<T: Copy>(values: &[T], width: usize, ranges: &[Range<usize>]) -> Vec<T> {
            let parts: Vec<_> =
                ranges.iter().map(|rows| &values[rows.start * width..rows.end * width]).collect();
            parts.concat()
        }
        let cut_integers =
            |values: &Integers, width| with_integers!(values, it => cut(it, width, ranges).into());
        let storage = match &self.storage {
            Storage::Reals(values) => Storage::Reals(cut(values, self.width, ranges).into()),
            Storage::Integers(values) => Storage::Integers(cut_integers(values, self.width)),
            Storage::Bits(bits) => Storage::Bits(bits.select(ranges)),
            Storage::Coded(codes, dictionary) => {
                Storage::Coded(cut_integers(codes, 1), dictionary.clone())
            }
        };
        Observations::new(storage, self.width)
    }

    /// These rows as codes into their distinct values, if they are integers that repeat enough.
    pub(crate) fn deduplicated(&self) -> Option<Observations<'static>> {
        fn encode<T: Unsigned>(values: &[T], width: usize) -> Option<(Vec<u16>, Vec<T>)> {
            let most = (values.len() / width / ROWS_PER_CODE).min(usize::from(u16::MAX) - 1);
            let (mut known, mut distinct, mut codes) =
                (FxHashMap::default(), Vec::new(), Vec::new());
            for row in values.chunks_exact(width) {
                let next = known.len() as u16;
                let code = *known.entry(row).or_insert(next);
                if code == next {
                    distinct.extend_from_slice(row);
                    // Give up early where nearly every row is new.
                    if known.len() > most.min(FIRST_CODES + codes.len() / 2) {
                        return None;
                    }
                }
                codes.push(code);
            }
            Some((codes, distinct))
        }
        let Storage::Integers(values) = &self.storage else { return None };
        if self.width == 1 {
            return None;
        }
        let (codes, distinct) = with_integers!(values, values => {
            encode(values, self.width).map(|(codes, distinct)| (codes, Integers::from(distinct)))
        })?;
        let dictionary = Observations::new(Storage::Integers(distinct), self.width);
        Some(Observations::new(Storage::Coded(codes.into(), dictionary.into()), self.width))
    }

    /// The dictionary, if the rows are coded.
    pub(crate) fn own_dictionary(&self) -> Option<&Observations<'static>> {
        if let Storage::Coded(_, dictionary) = &self.storage { Some(dictionary) } else { None }
    }

    /// Codes and the rows that they stand for, if there are at most `most` of those.
    /// A code past the dictionary's end, as a missing symbol is, stands for its last row.
    pub(crate) fn dictionary(
        &self,
        most: usize,
        engine: &Engine,
    ) -> Option<(&Integers<'a>, Arc<Observations<'static>>)> {
        match &self.storage {
            Storage::Coded(codes, dictionary) if dictionary.n_rows() <= most => {
                Some((codes, dictionary.clone()))
            }
            Storage::Integers(codes) if self.width == 1 => {
                let extent = self.extent(engine);
                let bound = (extent.largest + 1.0).max(0.0) as usize;
                // A value below the least may be outside the support, so the least stands in.
                let values = (0..bound as u32).map(|value| value.max(extent.least as u32));
                let rows =
                    || Vec::from_iter(values.chain(extent.any_missing.then_some(u32::MISSING)));
                let seen = || Observations::symbols(rows()).into();
                (bound < most).then(|| (codes, self.values_seen.get_or_init(seen).clone()))
            }
            _ => None,
        }
    }

    pub(crate) fn extent(&self, engine: &Engine) -> Extent {
        if let Some(&known) = self.extent.get() {
            return known;
        }
        // Scanning inside the cell would hang a caller's thread pool, if the waiting thread stole a
        // job that needs the extent too.
        let extent = match &self.storage {
            Storage::Reals(values) => {
                let scan = |block| dispatch!(engine.isa(), simd => Extent::scan(simd, block));
                Extent::of_all(engine.map(values.chunks(SCAN_BLOCK), scan))
            }
            Storage::Integers(values) => values.extent(engine),
            Storage::Bits(bits) => bits.extent(self.width),
            Storage::Coded(_, dictionary) => dictionary.extent(engine),
        };
        *self.extent.get_or_init(|| extent)
    }

    /// The largest value present, if any is: one less than the number of symbols in use.
    pub fn largest(&self, engine: &Engine) -> Option<f64> {
        let extent = self.extent(engine);
        (extent.largest >= extent.least).then_some(extent.largest)
    }

    /// The row, column and value of the first cell outside `support`.
    pub(crate) fn first_outside(&self, support: Support) -> Option<(usize, usize, f64)> {
        let mut cells = vec![0.0; self.width()];
        (0..self.n_rows()).find_map(|row| {
            self.read_row(row, &mut cells);
            let column = cells.iter().position(|&cell| !support.contains(cell))?;
            Some((row, column, cells[column]))
        })
    }
}
