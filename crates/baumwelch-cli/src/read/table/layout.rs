//! Finds the separator, the header and the first row of data in the head of a delimited file.

use std::ops::Range;

use anyhow::{Result, bail};

use super::cell::{is_date, is_missing, is_number, trim};
use super::split::reader;
use super::{SAMPLE_ROWS, Sample, same_name};
use crate::arguments::Reading;

/// In a tie the later wins: a comma is the likeliest to stand inside cells.
const SEPARATORS: [u8; 4] = *b",|;\t";
/// The rows from which the separator and the header are inferred.
const LAYOUT_ROWS: usize = 200;

pub struct Layout {
    pub separator: u8,
    /// The offset of the first row of data.
    pub body: usize,
    /// The rows above the header, or above the data if there is none.
    pub title_rows: usize,
    pub sample: Sample,
}

/// A row with something in it.
struct Row {
    cells: Vec<String>,
    /// Its bytes, without blank lines.
    span: Range<usize>,
    after_gap: bool,
}

impl Row {
    /// The number of cells up to the last one that is filled.
    fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

impl Layout {
    /// `whole` says that `head` is all of the file. A row with the `names` is the header.
    pub fn infer(head: &[u8], whole: bool, names: &[&str], options: &Reading) -> Result<Self> {
        let head = if whole { head } else { &head[..memchr::memrchr(b'\n', head).unwrap_or(0)] };
        let separator = options.separator.unwrap_or_else(|| infer_separator(head));
        let rows = rows(head, separator, SAMPLE_ROWS);
        if rows.is_empty() {
            bail!("found no row of a table at the start of the file");
        }
        let top = &rows[..rows.len().min(LAYOUT_ROWS)];
        let has = |row: &Row, name| row.cells.iter().any(|cell| same_name(cell, name));
        let named = top.iter().position(|row| names.iter().take(16).all(|name| has(row, name)));
        let (first, is_header) = match (options.header, named) {
            (Some(0), _) => (0, false),
            (Some(line), _) => {
                let starts =
                    |row: &Row| 1 + head[..row.span.start].iter().filter(|&&b| b == b'\n').count();
                match top.iter().position(|row| starts(row) == line) {
                    Some(header) => (header, true),
                    None => bail!("line {line}, which --header names, is blank or too far down"),
                }
            }
            (None, Some(header)) if !names.is_empty() => (header, true),
            (None, _) => find_start(top),
        };
        let data = &rows[first + usize::from(is_header)..];
        // A separator at the end of every line makes no column.
        let widest = data.iter().map(Row::filled).chain([rows[first].filled()]).max();
        let width = rows[first].cells.len().min(widest.unwrap_or(0));
        let name = |column: usize| match &rows[first].cells[column] {
            name if is_header => name.clone(),
            _ => format!("column{}", column + 1),
        };
        let cells = |column| data.iter().filter_map(|row| row.cells.get(column).cloned()).collect();
        let sample = Sample::new((0..width).map(name).collect(), (0..width).map(cells).collect());
        let body = if is_header { rows[first].span.end } else { rows[first].span.start };
        Ok(Self { separator, body, title_rows: first, sample })
    }
}

/// Whether a text of no stated format is a table rather than prose.
pub fn is_table(head: &[u8]) -> bool {
    let separator = infer_separator(head);
    let rows = rows(head, separator, LAYOUT_ROWS);
    let (width, regular) = usual_width(&rows);
    // A long run of digits is a sequence of symbols, such as throws of a die.
    let is_value = |cell: &String| {
        is_number(cell.as_bytes()) && (cell.len() < 10 || !cell.bytes().all(|b| b.is_ascii_digit()))
    };
    let holds_values = |column: usize| {
        2 * rows.iter().filter(|row| row.cells.get(column).is_some_and(is_value)).count()
            > rows.len()
    };
    let has_prose = || rows.iter().flat_map(|row| &row.cells).any(|cell| cell.contains(' '));
    rows.len() > 1
        && ((0..width).any(holds_values) || (width > 1 && regular == rows.len() && !has_prose()))
}

fn rows(head: &[u8], separator: u8, most: usize) -> Vec<Row> {
    let (mut reader, mut record) = (reader(head, separator), csv::ByteRecord::new());
    let (mut rows, mut end, mut after_gap) = (Vec::new(), 0, false);
    while rows.len() < most && reader.read_byte_record(&mut record).unwrap_or(false) {
        let blank_lines = head[end..].iter().take_while(|&&byte| byte == b'\n').count();
        let span = end + blank_lines..reader.position().byte() as usize;
        end = span.end;
        let cells = record.iter().map(|cell| String::from_utf8_lossy(trim(cell)).into_owned());
        let row = Row { cells: cells.collect(), span, after_gap: after_gap || blank_lines > 0 };
        after_gap = row.filled() == 0;
        if !after_gap {
            rows.push(row);
        }
    }
    rows
}

/// The commonest number of cells in a row, and how many rows have it.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let mut widths: Vec<_> = rows.iter().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    let runs = widths.chunk_by(|one, other| one == other).map(|run| (run[0], run.len()));
    runs.max_by_key(|&(_, count)| count).unwrap_or((0, 0))
}

fn infer_separator(head: &[u8]) -> u8 {
    let regularity = |separator| {
        let rows = rows(head, separator, LAYOUT_ROWS);
        let (width, regular) = usual_width(&rows);
        // Under a title, the header and the data are equally wide, and commas in numbers are not.
        (width > 1).then_some((regular, separator))
    };
    let best = SEPARATORS.into_iter().filter_map(regularity).max_by_key(|&(regular, _)| regular);
    match best {
        Some((_, b',')) | None if is_one_column_with_decimal_commas(head) => b';',
        Some((_, separator)) => separator,
        None if is_matrix(head) => b' ',
        None => b',',
    }
}

/// Whether the lines are measurements between spaces, as NumPy and MATLAB save them.
fn is_matrix(head: &[u8]) -> bool {
    let rows = rows(head, b',', LAYOUT_ROWS);
    let is_row = |line: &str| {
        let numbers = line.split_whitespace().all(|cell| is_number(cell.as_bytes()));
        numbers && line.contains('.') && !is_number(line.as_bytes())
    };
    2 * rows.iter().filter(|row| is_row(&row.cells[0])).count() > rows.len()
}

/// Whether the lines are a name without a comma, then numbers of which some have one.
fn is_one_column_with_decimal_commas(head: &[u8]) -> bool {
    let rows = rows(head, b';', LAYOUT_ROWS);
    let cells: Vec<_> = rows.iter().map(|row| row.cells[0].as_bytes()).collect();
    let Some(first) = cells.iter().position(|cell| is_number(cell)).filter(|&first| first > 0)
    else {
        return false;
    };
    let data = &cells[first..];
    !cells[first - 1].contains(&b',')
        && data.iter().any(|cell| cell.contains(&b','))
        && 10 * data.iter().filter(|cell| is_number(cell) || is_missing(cell)).count()
            >= 9 * data.len()
}

/// The first row of the table itself, below any title, and whether it is a header.
fn find_start(rows: &[Row]) -> (usize, bool) {
    let (width, _) = usual_width(rows);
    let column = |column: usize| {
        let cells = rows.iter().filter_map(move |row| row.cells.get(column));
        cells.map(String::as_bytes).filter(|cell| !is_missing(cell))
    };
    let count =
        |index| (column(index).filter(|cell| is_number(cell)).count(), column(index).count());
    let counts: Vec<_> = (0..width).map(count).collect();
    let numeric: Vec<_> =
        (0..width).filter(|&c| counts[c].0 > 0 && 2 * counts[c].0 >= counts[c].1).collect();
    let used = counts.iter().rposition(|&(_, filled)| 2 * filled > rows.len()).map_or(1, |c| c + 1);

    let fits = |row: &Row| row.cells.len() >= used && row.filled() <= width;
    let numeric_cells = |row: &'_ Row| -> Vec<String> {
        numeric.iter().filter_map(|&column| row.cells.get(column).cloned()).collect()
    };
    let has_words = |row: &Row| {
        numeric_cells(row)
            .iter()
            .any(|cell| !is_number(cell.as_bytes()) && !is_missing(cell.as_bytes()))
    };
    let has_numbers = |row: &Row| numeric_cells(row).iter().any(|cell| is_number(cell.as_bytes()));
    let may_be_header = |row: &Row| fits(row) && row.filled() >= used && !has_numbers(row);
    let is_dated = |row: &Row| row.filled() >= used.max(2) && is_date(&row.cells[0]);
    let is_data = |row: &Row| fits(row) && (is_dated(row) || (has_numbers(row) && !has_words(row)));

    let data = rows.iter().position(is_data).unwrap_or(rows.len().min(20));
    // A comment, or what a blank line sets apart from a later header, is a title.
    let is_title = |index: usize| {
        let later = (index + 1..data).filter(|&later| may_be_header(&rows[later]));
        let mut later = later.filter(|&later| has_words(&rows[later]) || numeric.is_empty());
        let set_apart = |later: usize| rows[later].after_gap && (!numeric.is_empty() || later <= 3);
        later.any(|later| {
            set_apart(later)
                || ["#", "sep="].iter().any(|mark| rows[index].cells[0].starts_with(mark))
        })
    };
    let header = (0..data).find(|&index| may_be_header(&rows[index]) && !is_title(index));
    match header {
        // Names do not recur in their columns.
        Some(first) if numeric.is_empty() => {
            let recurs = |c: usize| {
                column(c).filter(|&cell| cell == rows[first].cells[c].as_bytes()).count() > 1
            };
            (first, !(0..used).all(recurs))
        }
        Some(first) => (first, has_words(&rows[first])),
        None if data >= rows.len() || numeric.is_empty() => (0, true),
        // Some of the names are numbers.
        None if data > 0 && fits(&rows[data - 1]) && rows[data - 1].filled() >= used => {
            (data - 1, true)
        }
        None => (data, is_counting(&rows[data]) && rows[data + 1..].iter().all(has_fraction)),
    }
}

/// Whether a row is 0, 1, 2 and so on, as pandas names columns that have no names.
fn is_counting(row: &Row) -> bool {
    let names = row.cells.iter().skip_while(|cell| cell.is_empty());
    names.enumerate().all(|(index, cell)| cell.parse() == Ok(index))
}

fn has_fraction(row: &Row) -> bool {
    row.cells.iter().any(|cell| cell.contains('.'))
}
