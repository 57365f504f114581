//! What every format of table gives: names, and the text of its cells in batches of rows.

use std::ops::{ControlFlow, Range};

use anyhow::Result;
use csv::ByteRecord;

use super::cell::trim;
use super::split::append_cells;
use crate::options::EmptyRows;
use crate::output::csv::Dialect;

pub trait Table {
    fn heading(&self) -> Heading;

    /// Passes `visit` the rows in order, some batches at a time, until it breaks off.
    fn scan(&self, wanted: &Wanted, visit: Visit) -> Result<()>;
}

pub type Visit<'a> = &'a mut dyn FnMut(Vec<Batch>) -> Result<ControlFlow<()>>;

/// What a file says of its columns.
#[derive(Clone, Default)]
pub struct Heading {
    pub names: Vec<String>,
    /// The columns that the file marks as an index, and those that hold 32-bit floats.
    pub index: Vec<usize>,
    pub singles: Vec<usize>,
    /// That of delimited text, in which a space stands for any run of spaces and tabs.
    pub separator: Option<u8>,
    /// The lines of its header, counted from 0. Those before are titles, and those after data.
    pub lines: Range<u64>,
}

pub struct Wanted {
    /// Whether each column is wanted.
    pub columns: Vec<bool>,
    pub rows: bool,
    pub empty_rows: Option<EmptyRows>,
}

#[derive(Default)]
pub struct Batch {
    /// The cells of each column, as ranges of `bytes`; none where it is not wanted.
    pub columns: Vec<Vec<Range<usize>>>,
    pub bytes: Vec<u8>,
    /// The line of each row or, where the format has no lines, its number.
    pub lines: Vec<u64>,
    /// Each row as it will be written again, if that is wanted.
    pub rows: ByteRecord,
    /// The number of empty rows and comments.
    pub skipped: usize,
}

impl Batch {
    /// The `rows`, counted from 0, of a format that has no lines. They are written again as CSV.
    pub fn of_columns(columns: Vec<ByteRecord>, rows: Range<usize>, wanted: &Wanted) -> Self {
        let (mut batch, mut text) = (Self::default(), Vec::new());
        for row in (0..rows.len()).filter(|_| wanted.rows) {
            text.clear();
            columns.iter().for_each(|cells| Dialect::CSV.push_text(&mut text, &cells[row]));
            batch.rows.push_field(&text[..text.len() - 1]);
        }
        batch.columns.resize(columns.len(), Vec::new());
        for (cells, spans) in columns.iter().zip(&mut batch.columns) {
            append_cells(cells, &mut batch.bytes, spans);
        }
        Self { lines: rows.map(|row| row as u64 + 1).collect(), ..batch }
    }

    pub fn cells(&self, column: usize) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.columns[column].iter().map(|span| trim(&self.bytes[span.clone()]))
    }
}

/// How many rows of a format without lines make a batch.
pub fn batch_rows(wanted: &Wanted) -> usize {
    ((1 << 16) / wanted.columns.iter().filter(|&&it| it).count().max(1)).max(16)
}

/// How many batches keep all cores busy.
pub fn batches_at_a_time() -> usize {
    (4 * rayon::current_num_threads()).min(32)
}
