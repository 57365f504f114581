//! Rows of calls as bits: parsing them, and gathering a file's rows.

use baumwelch::{Engine, Integers, Observations};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::error::Result;
use crate::files::bins::{MISSING, parse_call, parse_row};
use crate::files::input::Line;

/// The marks in a word. Mark `m` is bit `m % 64` of word `m / 64`.
pub(crate) const WORD: usize = u64::BITS as usize;
/// Rows are held as codes into the distinct ones if each of those stands for this many bins.
const BINS_PER_ROW: usize = 8;
/// Up to this many distinct rows, looking one up is as quick as any other way to its likelihood.
const FEW_ROWS: usize = 64;
/// So many distinct rows are no reason to give up on codes at the start of a file.
const FIRST_ROWS: usize = 1024;

/// Sets `row` to the words of the marks that are present and then, if any is missing, of those.
#[inline]
pub(crate) fn parse_calls(line: &Line, width: usize, row: &mut Vec<u64>) -> Result<()> {
    row.clear();
    if parse_usual(line.bytes, width, row) {
        return Ok(());
    }
    let (mut calls, words) = (Vec::with_capacity(width), width.div_ceil(WORD));
    parse_row(line, width, &mut calls, parse_call)?;
    row.clear();
    row.resize(if calls.contains(&MISSING) { 2 * words } else { words }, 0);
    for (mark, call) in calls.into_iter().enumerate().filter(|&(_, call)| call > 0) {
        row[usize::from(call == MISSING) * words + mark / WORD] |= 1 << (mark % WORD);
    }
    Ok(())
}

/// Parses `width` calls of 0 or 1 with a tab between each two, four at a time. False for other text.
#[inline]
fn parse_usual(text: &[u8], width: usize, row: &mut Vec<u64>) -> bool {
    const ZEROS: u64 = u64::from_le_bytes(*b"0\t0\t0\t0\t");
    /// The bits by which four calls of 1 differ from that.
    const ONES: u64 = 1 | 1 << 16 | 1 << 32 | 1 << 48;
    /// A product with this has those bits side by side, from bit 48 on.
    const GATHER: u64 = 1 << 48 | 1 << 33 | 1 << 18 | 1 << 3;
    if text.len() != 2 * width - 1 {
        return false;
    }
    let mut differences = 0;
    for text in text.chunks(2 * WORD) {
        let (fours, rest) = text.as_chunks::<8>();
        let mut word = 0;
        for (&byte, place) in rest.iter().zip(0..) {
            differences |= u64::from(byte ^ ZEROS.to_le_bytes()[place]) << (8 * place);
            word |= u64::from(byte == b'1') << (place / 2);
        }
        for &four in fours.iter().rev() {
            let difference = u64::from_le_bytes(four) ^ ZEROS;
            differences |= difference;
            word = word << 4 | difference.wrapping_mul(GATHER) >> 48 & 15;
        }
        row.push(word);
    }
    differences & !ONES == 0
}

/// Rows as [`parse_calls`] gives them, one after another.
#[derive(Default)]
struct Listed {
    present: Vec<u64>,
    /// Empty, or as far as the last row with a missing mark.
    missing: Vec<u64>,
}

impl Listed {
    #[inline]
    fn push(&mut self, row: &[u64], words: usize) {
        let (present, missing) = row.split_at(words);
        if !missing.is_empty() {
            self.missing.resize(self.present.len(), 0);
            self.missing.extend(missing);
        }
        self.present.extend(present.iter().copied());
    }

    fn finish(mut self, width: usize) -> baumwelch::Result<Observations<'static>> {
        if !self.missing.is_empty() {
            self.missing.resize(self.present.len(), 0);
        }
        self.present.shrink_to_fit();
        self.missing.shrink_to_fit();
        Observations::bits(self.present, self.missing, width)
    }
}

/// A file's bins so far: as codes into the distinct rows while those are few, and then listed.
#[derive(Default)]
pub(crate) struct Bins {
    width: usize,
    distinct: IndexSet<Box<[u64]>, RandomState>,
    codes: Vec<u32>,
    listed: Listed,
}

impl Bins {
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.codes.len() + self.listed.present.len() / self.width.div_ceil(WORD)
    }

    /// Adds `count` bins of one row.
    #[inline]
    pub fn push(&mut self, row: &[u64], count: usize) {
        if !self.listed.present.is_empty() {
            return (0..count).for_each(|_| self.listed.push(row, self.width.div_ceil(WORD)));
        }
        let known = self.distinct.get_index_of(row);
        let code = known.unwrap_or_else(|| self.distinct.insert_full(row.into()).0);
        self.codes.extend(std::iter::repeat_n(code as u32, count));
        // New rows come more often early in a file than in all of it.
        if self.distinct.len() > FIRST_ROWS + 2 * self.codes.len() / BINS_PER_ROW {
            self.list();
        }
    }

    fn list(&mut self) {
        let distinct = std::mem::take(&mut self.distinct);
        for code in std::mem::take(&mut self.codes) {
            self.listed.push(&distinct[code as usize], self.width.div_ceil(WORD));
        }
    }

    /// The engine has a faster way than codes for one word with no mark missing, unless codes let
    /// it cross long runs at once.
    fn codes_pay(&self) -> bool {
        let (rows, bins) = (self.distinct.len(), self.codes.len());
        let is_narrow = self.distinct.iter().all(|row| row.len() == 1);
        let has_runs = || 2 * self.codes.chunk_by(u32::eq).count() <= bins;
        (1..=bins / BINS_PER_ROW).contains(&rows) && (!is_narrow || rows <= FEW_ROWS || has_runs())
    }

    pub fn finish(mut self) -> baumwelch::Result<Observations<'static>> {
        if !self.codes_pay() {
            self.list();
            return self.listed.finish(self.width);
        }
        self.distinct.iter().for_each(|row| self.listed.push(row, self.width.div_ceil(WORD)));
        let codes = Integers::narrowed(&self.codes, &Engine::new().with_threads(1));
        let codes = codes.expect("there are fewer distinct rows than bins");
        Observations::coded(codes, self.listed.finish(self.width)?)
    }
}
