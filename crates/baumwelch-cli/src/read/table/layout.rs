//! Finds the separator, the header and the first row of data in the head of a delimited file.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;

use super::cell::{is_missing, is_number};
use super::dates::DateFormat;
use super::names::{numbered, same_name};
use super::split::for_each_row;
use crate::options::Decimal;
use crate::output::text::{quoted, quoted_list};
use crate::read::input::Request;

/// The lines from which the separator and the header are inferred.
const LAYOUT_LINES: usize = 200;

#[derive(Clone)]
pub struct Layout {
    /// A space stands for any run of spaces and tabs.
    pub separator: u8,
    /// The lines of the header, counted from 0. Those before are titles, and those after data.
    pub header: Range<u64>,
    /// Whether a row that spells the header is data.
    pub names_are_values: bool,
    pub names: Vec<String>,
    /// The columns that start with numbers.
    pub numeric: Vec<usize>,
}

/// A row with something in it.
struct Row {
    cells: Vec<String>,
    lines: Range<u64>,
}

impl Row {
    /// The number of cells up to the last one that is filled.
    fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    fn has_number(&self) -> bool {
        self.cells.iter().any(is_number)
    }

    fn is_comment(&self) -> bool {
        ["#", "sep=", "```"].iter().any(|mark| self.cells[0].starts_with(mark))
    }

    fn whole_numbers(&self) -> Option<Vec<i64>> {
        self.cells.iter().filter(|cell| !is_missing(cell)).map(|cell| cell.parse().ok()).collect()
    }
}

impl Layout {
    /// A row with the `names` is the header.
    pub fn infer(head: &[u8], names: &[String], request: &Request) -> Result<Self> {
        let separator = match request.reading.separator {
            Some(separator) => separator,
            None => settle_separator(head, names, request)?,
        };
        let rows = rows(head, separator, 10 * LAYOUT_LINES);
        ensure!(!rows.is_empty(), "found no row of a table at the start of the file");
        let top = &rows[..rows.len().min(LAYOUT_LINES)];
        let repeats = |row: &Row| top.iter().filter(|other| other.cells == row.cells).count() - 1;
        let has = |row: &Row, name| row.cells.iter().any(|cell| same_name(cell, name));
        let named = top.iter().position(|row| names.iter().take(16).all(|name| has(row, name)));
        let is_title = |row: &Row| repeats(row) == 0 && !row.cells.iter().all(is_number);
        let (first, is_header) = match (request.reading.header, named) {
            (Some(0), _) => (0, false),
            (Some(line), _) => {
                let header = top.iter().position(|row| row.lines.start + 1 == line as u64);
                (header.context("the line that --header names is blank or too far down")?, true)
            }
            (_, Some(row)) if !names.is_empty() && top[..row].iter().all(is_title) => (row, true),
            _ => find_start(top, names.is_empty())?,
        };
        let (start, data) = (&rows[first], &rows[first + usize::from(is_header)..]);
        ensure!(!data.is_empty(), "there are no rows below the header");
        // A separator at the end of every line, the header too, makes no column.
        let filled = rows[first..].iter().map(Row::filled).max().filter(|_| is_header);
        let width = start.cells.len().min(filled.unwrap_or(usize::MAX));
        let name = |column: usize| match &start.cells[column] {
            name if is_header => name.trim_start_matches("# ").into(),
            _ => numbered(column),
        };
        let (names, numeric) = ((0..width).map(name).collect(), numeric_columns(top, width));
        // One column of labels is often named after its commonest one.
        let is_value = width == 1 && (start.has_number() || repeats(start) > top.len() / 20);
        let names_are_values = !is_header || is_value || request.reading.header.is_some();
        let header = start.lines.start..if is_header { start.lines.end } else { start.lines.start };
        Ok(Self { separator, header, names_are_values, names, numeric })
    }
}

/// Whether a text of no stated format is a table rather than lines of symbols.
pub fn is_table(head: &[u8]) -> bool {
    let separator = infer_separator(head);
    let rows = rows(head, separator, LAYOUT_LINES);
    let (width, regular) = usual_width(&rows);
    // Digits in a long run or between spaces may be symbols, such as throws of a die.
    let is_run = |cell: &String| cell.len() > 9 && cell.bytes().all(|byte| byte.is_ascii_digit());
    let has_value = |row: &Row| row.cells.iter().any(|cell| is_number(cell) && !is_run(cell));
    let has_prose = rows.iter().flat_map(|row| &row.cells).any(|cell| cell.contains(' '));
    rows.len() > 1
        && (separator != b' ' || rows.iter().any(|row| row.whole_numbers().is_none()))
        && (mostly(&rows, has_value) || (width > 1 && regular == rows.len() && !has_prose))
}

/// The rows in the first `lines` lines.
fn rows(head: &[u8], separator: u8, lines: usize) -> Vec<Row> {
    let end = memchr::memchr_iter(b'\n', head).nth(lines - 1).unwrap_or(head.len());
    let mut rows = Vec::new();
    let split = for_each_row(head[..end].to_vec(), separator, |row| {
        let mut cells = Vec::from_iter(row.cells().map(|it| String::from_utf8_lossy(it).into()));
        // NumPy writes a header as "# x y".
        if separator == b' ' && cells.len() > 1 && cells[0] == "#" {
            cells[0] = format!("# {}", cells.remove(1));
        }
        let breaks = memchr::memchr_iter(b'\n', row.text).count() as u64;
        rows.push(Row { cells, lines: row.line..row.line + breaks + 1 });
        Ok(())
    });
    split.expect("text in memory can always be split");
    rows.retain(|row| row.filled() > 0);
    // R writes no cell in the header for the row names, which all differ.
    if let [header, data @ ..] = &mut rows[..]
        && !header.has_number()
        && data.first().is_some_and(|row| row.has_number() && row.filled() > header.cells.len())
    {
        let (mut seen, width) = (FxHashSet::default(), header.cells.len() + 1);
        let is_name = |cell: &String| cell.parse::<u64>().is_ok() || !is_number(cell);
        let mut names = data.iter().map(|row| (row.cells.len(), &row.cells[0]));
        if names.all(|(cells, name)| cells == width && is_name(name) && seen.insert(name)) {
            header.cells.insert(0, String::new());
        }
    }
    rows
}

fn mostly(rows: &[Row], test: impl Fn(&Row) -> bool) -> bool {
    2 * rows.iter().filter(|row| test(row)).count() > rows.len()
}

fn observed(rows: &[Row], column: usize) -> impl Iterator<Item = &String> {
    rows.iter().filter_map(move |row| row.cells.get(column)).filter(|cell| !is_missing(cell))
}

/// Those of the first `width` columns in which at least half of the cells are numbers.
fn numeric_columns(rows: &[Row], width: usize) -> Vec<usize> {
    let numbers = |column| observed(rows, column).filter(|cell| is_number(cell)).count();
    (0..width).filter(|&it| 2 * numbers(it) >= observed(rows, it).count().max(1)).collect()
}

/// The commonest number of cells in a row, and how many rows have it.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let mut widths: Vec<_> = rows.iter().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    let runs = widths.chunk_by(|one, other| one == other).map(|run| (run[0], run.len()));
    runs.max_by_key(|&(_, count)| count).unwrap_or((0, 0))
}

/// The separator that gives the most rows one width. Spaces count only between numbers.
fn infer_separator(head: &[u8]) -> u8 {
    let regularity = |&separator: &u8| {
        let (width, regular) = usual_width(&rows(head, separator, LAYOUT_LINES));
        (width > 1).then_some((regular, separator))
    };
    // In a tie the later wins: a comma is the likeliest to stand inside cells.
    let best = b",|;\t".iter().filter_map(regularity).max_by_key(|pair| pair.0);
    let words = rows(head, b' ', LAYOUT_LINES);
    let (width, _) = usual_width(&words);
    let aligned = |test: fn(&Row) -> bool| {
        width > 1 && mostly(&words, |row| row.cells.len() == width && test(row))
    };
    let all_numbers =
        |row: &Row| row.cells.iter().all(|it| is_number(it) && it.trim_matches(',') == it);
    // One name over labels such as "room 2" makes one column.
    let one_name = matches!(&words[..], [it, next, ..] if it.cells.len() == 1 && next.has_number());
    match best {
        None | Some((_, b',')) if aligned(all_numbers) => b' ',
        None if !one_name && aligned(Row::has_number) => b' ',
        _ => best.map_or(b',', |pair| pair.1),
    }
}

/// The inferred separator, unless each line, such as `79 122` or `79,122`, is also one number.
/// Then the header, the model or the user has to say which.
fn settle_separator(head: &[u8], names: &[String], request: &Request) -> Result<u8> {
    let (separator, lines) = (infer_separator(head), rows(head, b';', LAYOUT_LINES));
    let (titles, data) = lines.split_at(lines.iter().position(Row::has_number).unwrap_or(0));
    let is_split = |line: &&Row| line.cells[0].contains(char::from(separator));
    let is_one = |line: &Row| is_number(&line.cells[0]) || is_missing(&line.cells[0]);
    let Some(example) = data.iter().find(is_split).filter(|_| mostly(data, is_one)) else {
        return Ok(separator);
    };
    let decimal = request.reading.decimal.or(request.usual.decimal);
    let is_row_name = |(row, line): (usize, &Row)| line.cells[0].starts_with(&format!("{row} "));
    let several = match titles.last() {
        Some(header) => is_split(&header) || (1..).zip(data).all(is_row_name),
        None if separator == b',' && decimal == Some(Decimal::Comma) => false,
        None => {
            ensure!(
                names.iter().any(|name| *name != numbered(0)) || !data.iter().all(is_one),
                "{} may be several numbers or one; say --separator '{}', or for one --separator \
                 ';' or --decimal comma",
                quoted(&example.cells[0]),
                char::from(separator)
            );
            true
        }
    };
    Ok(if several { separator } else { b';' })
}

/// The first row of the table itself, below any title, and whether it is a header.
///
/// If `may_ask`, a row that could be either is an error; otherwise it is data.
fn find_start(rows: &[Row], may_ask: bool) -> Result<(usize, bool)> {
    let (width, _) = usual_width(rows);
    let (column, numeric) = (|index| observed(rows, index), numeric_columns(rows, width));
    let used = (0..width).rfind(|&c| 2 * column(c).count() > rows.len()).map_or(1, |c| c + 1);
    let has = |row: &Row, test: fn(&String) -> bool| {
        numeric.iter().filter_map(|&column| row.cells.get(column)).any(test)
    };
    let has_words = |row: &Row| has(row, |cell| !is_number(cell) && !is_missing(cell));
    let is_dated = |row: &Row| width > 1 && !DateFormat::infer(&[&row.cells[0]]).is_empty();
    let has_values = |row: &Row| has(row, |cell| is_number(cell)) || is_dated(row);
    let is_full = |row: &Row| (used..=width).contains(&row.filled());

    let is_names = |row: &Row| numeric.is_empty() || has_words(row) || row.cells[0].is_empty();
    // Among labels, names are the cells that do not recur.
    let recurs = |row: &Row| {
        (0..used).all(|c| column(c).filter(|&it| Some(it) == row.cells.get(c)).count() > 1)
    };

    // The header is the first full row above the values, or a later one after a blank line.
    let is_data = |row: &Row| !row.is_comment() && row.cells.len() >= used && has_values(row);
    let data = rows.iter().position(is_data);
    let above = 0..data.unwrap_or(rows.len().min(4));
    let mut full = above.filter(|&it| is_full(&rows[it]) && is_names(&rows[it]));
    let after_blank = |&it: &usize| it > 0 && rows[it].lines.start > rows[it - 1].lines.end;
    let header = (full.clone().find(after_blank))
        .filter(|&it| data.is_some() || (rows.len() > 10 && !recurs(&rows[it])))
        .or(full.clone().find(|&it| !rows[it].is_comment()))
        .or(full.next_back());
    let first = match (header, data) {
        (Some(header), Some(_)) => return Ok((header, true)),
        (_, None) if !recurs(&rows[header.unwrap_or(0)]) => return Ok((header.unwrap_or(0), true)),
        (_, None) => header.unwrap_or(0),
        // Rows above that hold no words are data with missing cells, not titles.
        (None, Some(data)) => (0..data)
            .find(|&it| {
                rows[it].cells.len() >= used && !has_words(&rows[it]) && !rows[it].is_comment()
            })
            .unwrap_or(data),
    };
    // pandas calls columns 0, 1, 2, and others call them by years or wavelengths.
    let (row, below) = (&rows[first], &rows[first + 1..]);
    let names = row.whole_numbers().unwrap_or_default();
    let counts = !names.is_empty() && names.iter().copied().eq(0..names.len() as i64);
    let steps: Vec<_> = names.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
    let even = steps.len() > 1 && steps.iter().all(|&step| step > 0 && step == steps[0]);
    let is_whole = |row: &Row| row.whole_numbers().is_some_and(|numbers| !numbers.is_empty());
    let unlike = is_whole(row) && !below.is_empty() && !below.iter().any(is_whole);
    if counts && (unlike || row.cells[0].is_empty()) {
        return Ok((first, true));
    }
    // A lone column may be named after one of its labels, as `rain` is.
    let (line, is_word) = (row.lines.start + 1, has_words(row) || (data.is_none() && used == 1));
    ensure!(
        !may_ask || !(counts || even || is_word || (unlike && below.len() >= 10)),
        "line {line} ({}) may be names or data; say --header {line} or --header 0",
        quoted_list(&row.cells)
    );
    Ok((first, false))
}
