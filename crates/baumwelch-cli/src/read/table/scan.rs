//! What every format of table gives: names, and its cells in batches of rows.

use std::ops::{ControlFlow, Range};

use anyhow::Result;
use bytes::Bytes;
use csv::ByteRecord;
use jiff::Timestamp;

use super::cell::trim;
use super::dates::DAY;
use crate::options::EmptyRows;
use crate::output::csv::Dialect;

pub trait Table {
    fn heading(&self) -> Heading;

    /// Passes `visit` the rows in order, some batches at a time, until it breaks off.
    fn scan(&mut self, wanted: &Wanted, visit: Visit) -> Result<()>;
}

pub type Visit<'a> = &'a mut dyn FnMut(Vec<Batch>) -> Result<ControlFlow<()>>;

/// What a file says of its columns.
#[derive(Clone, Default)]
pub struct Heading {
    pub names: Vec<String>,
    /// The columns that the file marks as an index.
    pub index: Vec<usize>,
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
    /// Whether another scan may follow.
    pub again: bool,
}

#[derive(Default)]
pub struct Batch {
    /// One that is not wanted has no cells.
    pub columns: Vec<Cells>,
    /// The line of each row or, where the format has no lines, its number.
    pub lines: Vec<u64>,
    /// Each row as it will be written again, if that is wanted.
    pub rows: ByteRecord,
    /// The number of empty rows and comments.
    pub skipped: usize,
}

impl Batch {
    /// The `rows`, counted from 0, of a format that has no lines. They are written again as CSV.
    pub fn of_columns(columns: Vec<Cells>, rows: Range<usize>, wanted: &Wanted) -> Self {
        let (mut batch, mut text, mut buffer) = (Self::default(), Vec::new(), Vec::new());
        for row in (0..rows.len()).filter(|_| wanted.rows) {
            text.clear();
            for column in &columns {
                Dialect::CSV.push_text(&mut text, column.spell(column.cells[row], &mut buffer));
            }
            batch.rows.push_field(&text[..text.len() - 1]);
        }
        Self { columns, lines: rows.map(|row| row as u64 + 1).collect(), ..batch }
    }
}

/// A value in the type that its file gives it. A missing one is an empty text.
#[derive(Clone, Copy)]
pub enum Cell {
    /// The start and the length of its bytes.
    Text(usize, u32),
    Double(f64),
    Float(f32),
    Signed(i64),
    Unsigned(u64),
    /// A count of units since 1970.
    Moment(i64, Clock),
}

/// The unit in which moments are counted: a day, or a second to this many decimal places.
#[derive(Clone, Copy)]
pub enum Clock {
    Days,
    Local(u8),
    Utc(u8),
}

impl Cell {
    #[inline(always)]
    pub fn text(span: Range<usize>) -> Self {
        Self::Text(span.start, (span.end - span.start) as u32)
    }

    /// Appends `text` to the `bytes` of a column.
    pub fn append(text: &str, bytes: &mut Vec<u8>) -> Self {
        bytes.extend_from_slice(text.as_bytes());
        Self::text(bytes.len() - text.len()..bytes.len())
    }

    /// The value, if it is a finite number by its type.
    #[inline(always)]
    pub fn number(self) -> Option<f64> {
        let number = match self {
            Self::Double(value) => value,
            Self::Float(value) => value.into(),
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Text(..) | Self::Moment(..) => return None,
        };
        number.is_finite().then_some(number)
    }

    /// The seconds since 1970, if it is a moment by its type.
    #[inline(always)]
    pub fn seconds(self) -> Option<f64> {
        let Self::Moment(count, clock) = self else { return None };
        Some(match clock {
            Clock::Days => count as f64 * DAY,
            Clock::Local(places) | Clock::Utc(places) => {
                count as f64 / 10_u32.pow(places.into()) as f64
            }
        })
    }
}

/// The cells of one column, and the bytes of those that are text.
#[derive(Default)]
pub struct Cells {
    pub cells: Vec<Cell>,
    pub bytes: Bytes,
}

impl Cells {
    /// The text of `cell`, without the spaces around it.
    #[inline(always)]
    pub fn text<'a>(&'a self, cell: Cell, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        trim(self.spell(cell, buffer))
    }

    pub fn string(&self, cell: Cell) -> String {
        String::from_utf8_lossy(self.text(cell, &mut Vec::new())).into()
    }

    /// `cell` as a CSV file would hold it.
    #[inline(always)]
    fn spell<'a>(&'a self, cell: Cell, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        let mut put = |text: &str| text.as_bytes().clone_into(buffer);
        match cell {
            Cell::Text(start, length) => return &self.bytes[start..start + length as usize],
            Cell::Double(value) => put(zmij::Buffer::new().format(value)),
            Cell::Float(value) => put(zmij::Buffer::new().format(value)),
            Cell::Signed(value) => put(itoa::Buffer::new().format(value)),
            Cell::Unsigned(value) => put(itoa::Buffer::new().format(value)),
            Cell::Moment(count, clock) => put(&clock.spell(count)),
        }
        buffer
    }
}

impl Clock {
    fn spell(self, count: i64) -> String {
        let (nanoseconds, format) = match self {
            Self::Days => (DAY as i128 * 1_000_000_000, "%F"),
            Self::Local(places) => (10_i128.pow(9 - u32::from(places)), "%F %T%.f"),
            Self::Utc(places) => (10_i128.pow(9 - u32::from(places)), "%F %T%.fZ"),
        };
        let moment = Timestamp::from_nanosecond(i128::from(count) * nanoseconds);
        moment.map_or_else(|_| count.to_string(), |moment| moment.strftime(format).to_string())
    }
}

/// How many rows of a format without lines make a batch.
pub fn batch_rows(wanted: &Wanted) -> usize {
    ((1 << 16) / wanted.columns.iter().filter(|&&it| it).count().max(1)).clamp(16, 1 << 13)
}

/// How many batches keep all cores busy.
pub fn batches_at_a_time() -> usize {
    (4 * rayon::current_num_threads()).min(32)
}
