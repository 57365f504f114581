//! Groups a table's rows into sequences, and keeps their text for writing them again.

use anyhow::{Result, ensure};

use super::same_name;
use crate::output::table::Dialect;
use crate::read::Sequences;
use crate::read::labels::{Dictionary, Symbol};
use crate::store::{Store, StoreBuilder};

/// Assigns rows to sequences. A sequence never spans files.
#[derive(Default)]
pub struct Grouping {
    sequences: Sequences,
    /// The sequence and the length of each run of rows, in the order of the files.
    runs: StoreBuilder<[usize; 2]>,
    /// The sequence of the last row, and whether any row has gone back to an earlier one.
    current: usize,
    interleaved: bool,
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

    /// Adds rows to the one sequence that the file is.
    pub fn extend_file(&mut self, rows: usize) {
        match self.sequences.lengths.get_mut(self.earlier) {
            Some(length) => *length += rows,
            None => self.sequences.extend([(self.file_name.clone(), rows)]),
        }
    }

    /// Adds rows whose sequences are named by `names[code]`.
    pub fn extend_named(&mut self, codes: &[u32], names: Vec<Symbol>) -> Result<()> {
        let mut indices = Vec::with_capacity(names.len());
        for Symbol { text, first } in names {
            let index = self.earlier + self.names.code(text.as_bytes(), first)? as usize;
            if index == self.sequences.lengths.len() {
                self.sequences.names.push(text);
                self.sequences.lengths.push(0);
            }
            indices.push(index);
        }
        let runs = codes.chunk_by(|one, other| one == other);
        let runs: Vec<_> = runs.map(|run| [indices[run[0] as usize], run.len()]).collect();
        for &[sequence, length] in &runs {
            self.sequences.lengths[sequence] += length;
            self.interleaved |= sequence < std::mem::replace(&mut self.current, sequence);
        }
        self.runs.extend(&runs)
    }

    /// The sequences and, unless they lie end to end and in order, the row of each of their steps.
    ///
    /// `reverse` says that the last row of each sequence is its first step.
    pub fn finish(self, reverse: bool) -> Result<(Sequences, Option<Store<usize>>)> {
        if !self.interleaved && !reverse {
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
        if reverse {
            self.sequences.iter().for_each(|(_, sequence)| steps[sequence].reverse());
        }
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
    header: Vec<String>,
    dialect: Dialect,
    text: StoreBuilder<u8>,
    offsets: StoreBuilder<usize>,
    length: usize,
}

impl RowsBuilder {
    pub fn new(header: &[String], dialect: Dialect) -> Self {
        let (text, offsets) = Default::default();
        Self { header: header.to_vec(), dialect, text, offsets, length: 0 }
    }

    /// The rows of several files go under one header.
    pub fn check_matches(&self, header: &[String], dialect: Dialect) -> Result<()> {
        let same = header.len() == self.header.len()
            && header.iter().zip(&self.header).all(|(one, other)| same_name(one, other));
        ensure!(
            same && dialect.separator == self.dialect.separator,
            "its columns or separator differ from the first file's, so their rows make no one \
             table; run the files one by one"
        );
        Ok(())
    }

    pub fn extend(&mut self, text: &[u8], row_bytes: &[u32]) -> Result<()> {
        let start = |&bytes: &u32| {
            self.length += bytes as usize;
            self.length - bytes as usize
        };
        let starts: Vec<_> = row_bytes.iter().map(start).collect();
        self.offsets.extend(&starts)?;
        self.text.extend(text)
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
