//! Groups rows into sequences, and keeps their text for writing them again.

use std::ops::Range;

use anyhow::Result;
use csv::ByteRecord;

use super::labels::{Dictionary, Symbol, translate};
use crate::output::csv::{Dialect, unguarded};
use crate::store::{Store, StoreBuilder};

/// The names and lengths of sequences that lie end to end.
#[derive(Default)]
pub struct Sequences {
    pub names: Vec<String>,
    pub lengths: Vec<usize>,
}

impl Sequences {
    /// Appends those of `sequences` that are not empty.
    pub fn extend(&mut self, sequences: impl IntoIterator<Item = (String, usize)>) {
        for (name, length) in sequences.into_iter().filter(|&(_, length)| length > 0) {
            self.names.push(name);
            self.lengths.push(length);
        }
    }

    pub fn steps(&self) -> usize {
        self.lengths.iter().sum()
    }

    /// The name and the steps of each sequence.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        let steps = |end: &mut usize, length| Some(std::mem::replace(end, *end + length)..*end);
        self.names.iter().map(String::as_str).zip(self.lengths.iter().scan(0, steps))
    }
}

/// Assigns rows to sequences. A sequence never spans files.
#[derive(Default)]
pub struct Grouping {
    sequences: Sequences,
    /// The sequence and the length of each run of rows, in the order of the files.
    runs: StoreBuilder<[usize; 2]>,
    /// The sequence of the last row, and whether any row has gone back to an earlier one.
    current: usize,
    interleaved: bool,
    /// Whether the last row of each sequence is its first step; false past the end.
    reversed: Vec<bool>,
    file_name: String,
    /// The number of sequences before this file, and the names in it.
    earlier: usize,
    names: Dictionary,
}

impl Grouping {
    pub fn start_file(&mut self, name: &str) {
        self.file_name = name.to_owned();
        self.earlier = self.sequences.lengths.len();
        self.names = Dictionary::default();
    }

    pub fn rows_in_file(&self) -> usize {
        self.sequences.lengths[self.earlier..].iter().sum()
    }

    /// Makes the last row of each sequence in this file its first step.
    pub fn reverse_file(&mut self) {
        self.reversed.resize(self.earlier, false);
        self.reversed.resize(self.sequences.lengths.len(), true);
    }

    /// Adds rows to the one sequence that the file is. Returns their sequence within the file.
    pub fn extend_file(&mut self, rows: usize) -> Vec<u32> {
        match self.sequences.lengths.get_mut(self.earlier) {
            Some(length) => *length += rows,
            None => self.sequences.extend([(self.file_name.clone(), rows)]),
        }
        vec![0; rows]
    }

    /// Adds rows of the sequences `names[code]`. Returns their sequences within the file.
    pub fn extend_named(&mut self, mut codes: Vec<u32>, names: Vec<Symbol>) -> Result<Vec<u32>> {
        translate(&mut codes, &self.names.merge(&names)?);
        for name in &self.names.symbols[self.sequences.lengths.len() - self.earlier..] {
            self.sequences.names.push(unguarded(&name.text).into());
            self.sequences.lengths.push(0);
        }
        let runs = codes.chunk_by(|one, other| one == other);
        let runs: Vec<_> = runs.map(|run| [self.earlier + run[0] as usize, run.len()]).collect();
        for &[sequence, length] in &runs {
            self.sequences.lengths[sequence] += length;
            self.interleaved |= sequence < std::mem::replace(&mut self.current, sequence);
        }
        self.runs.extend(&runs).map(|()| codes)
    }

    /// The sequences and, unless they lie end to end and in order, the row of each of their steps.
    pub fn finish(self) -> Result<(Sequences, Option<Store<usize>>)> {
        if !self.interleaved && self.reversed.is_empty() {
            return Ok((self.sequences, None));
        }
        let mut next_steps: Vec<_> = self.sequences.iter().map(|(_, steps)| steps.start).collect();
        // Where no column names the sequences there are no runs, and each step has its own row.
        let mut order = Store::build(self.sequences.steps(), 1, |rows, block| block.extend(rows))?;
        let (steps, mut rows) = (&mut order[..], 0..);
        for &[sequence, length] in self.runs.finish()?.iter() {
            for row in rows.by_ref().take(length) {
                steps[next_steps[sequence]] = row;
                next_steps[sequence] += 1;
            }
        }
        let reversed = self.sequences.iter().zip(self.reversed).filter(|pair| pair.1);
        reversed.for_each(|((_, sequence), _)| steps[sequence].reverse());
        Ok((self.sequences, Some(order)))
    }
}

/// The input's rows, in its own order and dialect.
pub struct Rows {
    pub header: Vec<String>,
    pub dialect: Dialect,
    text: Store<u8>,
    /// Where each row starts in `text`, and where the last ends.
    offsets: Store<usize>,
    /// The step of each row, where the two differ.
    steps: Option<Store<usize>>,
}

impl Rows {
    /// The text of a row, and its position among the steps of all sequences.
    #[inline]
    pub fn get(&self, row: usize) -> (&[u8], usize) {
        let text = &self.text[self.offsets[row]..self.offsets[row + 1]];
        (text, self.steps.as_ref().map_or(row, |steps| steps[row]))
    }
}

pub struct RowsBuilder {
    pub header: Vec<String>,
    pub dialect: Dialect,
    text: StoreBuilder<u8>,
    offsets: StoreBuilder<usize>,
    length: usize,
}

impl RowsBuilder {
    pub fn new(header: &[String], dialect: Dialect) -> Self {
        let (text, offsets) = Default::default();
        Self { header: header.to_vec(), dialect, text, offsets, length: 0 }
    }

    pub fn extend(&mut self, rows: &ByteRecord) -> Result<()> {
        let starts = (0..).map_while(|row| Some(self.length + rows.range(row)?.start));
        self.offsets.extend(&Vec::from_iter(starts))?;
        self.length += rows.as_slice().len();
        self.text.extend(rows.as_slice())
    }

    /// `order` is as [`Grouping::finish`] gives it.
    pub fn finish(mut self, order: Option<&[usize]>) -> Result<Rows> {
        self.offsets.extend(&[self.length])?;
        let invert = |order: &[usize]| -> Result<_> {
            let mut steps = Store::zeros(order.len())?;
            for (step, &row) in order.iter().enumerate() {
                steps[row] = step;
            }
            Ok(steps)
        };
        let (text, offsets) = (self.text.finish()?, self.offsets.finish()?);
        let steps = order.map(invert).transpose()?;
        Ok(Rows { header: self.header, dialect: self.dialect, text, offsets, steps })
    }
}
