//! Parses the body of a delimited file, block by block, on all cores, and accounts for each row.

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::cell::{self, is_missing, is_number};
use super::layout::Layout;
use super::names::same_name;
use super::part::{Append, Cells, Part, Plan};
use super::split::{Row, for_each_row, squeeze};
use crate::options::{Decimal, EmptyRows};
use crate::output::text::{counted, quoted};
use crate::read::input::{CellKind, Request};
use crate::read::source::{Block, Place, Text};

const EMPTY_ROW: &str = "this row is empty; say --empty-rows missing if it is a step with nothing \
    observed, or --empty-rows skip";
const COMMENT: &str = "a comment stands among the rows; remove it";

/// What the workers need to know of one file.
pub struct Parser<'a> {
    layout: &'a Layout,
    plan: &'a Plan,
    /// `None` where the file leaves it open.
    pub decimal: Option<Decimal>,
    empty_rows: Option<EmptyRows>,
}

/// What a block holds besides its rows.
#[derive(Default)]
struct Remainder {
    /// Empty rows and comments.
    skipped: usize,
    /// The first line that may be skipped only if no row follows it, and the error if one does.
    doubt: Option<(u64, &'static str)>,
    /// The line and the first cell of the last row.
    last_row: Option<(u64, String)>,
}

impl Remainder {
    fn allow_row(&self) -> Result<()> {
        self.doubt.map_or(Ok(()), |(line, fault)| bail!("line {line}: {fault}"))
    }
}

impl<'a> Parser<'a> {
    pub fn new(layout: &'a Layout, plan: &'a Plan, request: &Request) -> Self {
        let (reading, usual, sample) = (request.reading, request.usual, &layout.sample);
        let numeric = plan.fields.iter().filter(|field| field.kind == CellKind::Number);
        let cells = numeric.flat_map(|field| sample.observed(field.index));
        // Countries that separate cells by semicolons also write a thousand as 1.000.
        let open = layout.separator == b';' || cells.clone().any(|cell| cell.contains(','));
        let otherwise = if open { usual.decimal } else { Some(Decimal::Point) };
        let decimal = reading.decimal.or_else(|| cell::infer_decimal(cells)).or(otherwise);
        let keyed = (plan.grouped || sample.is_keyed()).then_some(EmptyRows::Skip);
        Self {
            layout,
            plan,
            decimal,
            empty_rows: reading.empty_rows.or(usual.empty_rows).or(keyed),
        }
    }

    /// Passes `append` the rows of `text`, and returns notes on the lines that were skipped.
    pub fn read(&self, mut text: Text, append: Append) -> Result<Vec<String>> {
        text.skip_lines(self.layout.header.end);
        let mut rest = Remainder::default();
        let mut append = |parsed: Vec<Result<(Part, Remainder)>>| -> Result<()> {
            for result in parsed {
                let (part, later) = result?;
                if later.last_row.is_some() {
                    rest.allow_row()?;
                    rest.last_row = later.last_row;
                }
                (rest.skipped, rest.doubt) =
                    (rest.skipped + later.skipped, rest.doubt.or(later.doubt));
                append(part)?;
            }
            Ok(())
        };
        let (mut blocks, mut parsed) = (self.next_wave(&mut text)?, Vec::new());
        while !blocks.is_empty() {
            // One core appends the wave before and reads the wave after, then helps with this one.
            let (next, current) = rayon::join(
                || append(parsed).and_then(|()| self.next_wave(&mut text)),
                || blocks.par_iter().map(|block| self.parse(block)).collect(),
            );
            (blocks, parsed) = (next?, current);
        }
        append(parsed)?;
        rest.last_row.map_or(Ok(()), |(line, cell)| self.refuse_total(&cell, line))?;
        let skipped = [
            (self.layout.header.start as usize, "above the table"),
            (rest.skipped, "with no data"),
        ];
        let note = |(count, what)| format!("skipped {} {what}", counted(count, "line"));
        Ok(skipped.into_iter().filter(|pair| pair.0 > 0).map(note).collect())
    }

    fn next_wave(&self, text: &mut Text) -> Result<Vec<Block>> {
        let cut = |bytes: &[u8]| last_row_end(bytes, self.layout.separator);
        let blocks = std::iter::from_fn(|| text.next_block(cut).transpose());
        blocks.take((4 * rayon::current_num_threads()).min(32)).collect()
    }

    fn parse(&self, block: &Block) -> Result<(Part, Remainder)> {
        let (plan, names, separator) =
            (self.plan, &self.layout.sample.names, self.layout.separator);
        let squeezed = (separator == b' ').then(|| squeeze(&block.bytes));
        let bytes = squeezed.as_ref().unwrap_or(&block.bytes);
        let (mut part, mut rest, mut last_row) = (Part::default(), Remainder::default(), None);
        part.columns = plan.fields.iter().map(|field| Cells::new(field.kind)).collect();
        part.witnessed = vec![Vec::new(); plan.witnesses.len()];
        let has_quotes = memchr::memchr(b'"', bytes).is_some();
        for_each_row(bytes, separator, |row| {
            let (line, mut raw) = (block.first_line + row.line, &bytes[row.span.clone()]);
            if matches!(row.cell(0), [] | [b'#' | b'`', ..])
                && self.skips(row, raw, line, &mut rest)
            {
                return Ok(());
            }
            rest.allow_row()?;
            if has_quotes && raw.contains(&b'\n') {
                self.refuse_stray_quote(raw, line)?;
            }
            if row.width() != names.len() || row.cell(0).first() == names[0].as_bytes().first() {
                self.check_shape(row, line)?;
            }
            let place = Place { file: plan.file, line };
            for (field, cells) in plan.fields.iter().zip(&mut part.columns) {
                let pushed = cells.push_text(row.cell(field.index), self.decimal, place);
                pushed.with_context(|| self.describe(&field.name, row, line))?;
            }
            for (witness, values) in plan.witnesses.iter().zip(&mut part.witnessed) {
                values.push(witness.read(row.cell(witness.index)));
            }
            if plan.keep_rows {
                for _ in names.len()..row.width() {
                    raw = &raw[..memchr::memrchr(separator, raw).unwrap_or(0)];
                }
                part.text.extend_from_slice(raw);
                part.row_bytes.push(raw.len() as u32);
            }
            part.lines.push(line);
            last_row = Some(raw);
            Ok(())
        })?;
        let first_cell = last_row.and_then(|raw| raw.split(|&byte| byte == separator).next());
        rest.last_row =
            part.lines.last().copied().zip(first_cell.map(|it| String::from_utf8_lossy(it).into()));
        Ok((part, rest))
    }

    /// Whether a row is blank, empty or a comment, and no step.
    #[cold]
    fn skips(&self, row: &Row, raw: &[u8], line: u64, rest: &mut Remainder) -> bool {
        let width = self.layout.sample.names.len();
        let is_comment = raw.starts_with(b"# ")
            || raw == b"```"
            || (raw.starts_with(b"#") && row.width() < width);
        let doubt = match self.empty_rows {
            _ if is_comment => Some((line, COMMENT)),
            _ if row.cells().any(|cell| !cell.is_empty()) => return false,
            // A blank line is no row of a table with several columns.
            _ if row.width() < width => None,
            // A lone pair of quotes is how a table of one column writes an empty cell.
            _ if raw == b"\"\"" => return false,
            Some(EmptyRows::Missing) => return false,
            Some(EmptyRows::Skip) => None,
            None => Some((line, EMPTY_ROW)),
        };
        (rest.skipped, rest.doubt) = (rest.skipped + 1, rest.doubt.or(doubt));
        true
    }

    /// A cell may span lines, but not lines that are rows themselves.
    fn refuse_stray_quote(&self, raw: &[u8], line: u64) -> Result<()> {
        let lines: Vec<_> = raw.split(|&byte| byte == b'\n').collect();
        let is_row = |text: &&&[u8]| {
            let cells: Vec<_> =
                text.split(|&byte| byte == self.layout.separator).map(cell::trim).collect();
            let mut numeric =
                self.plan.fields.iter().filter(|field| field.kind == CellKind::Number);
            cells.len() == self.layout.sample.names.len()
                && numeric
                    .all(|field| is_number(cells[field.index]) || is_missing(cells[field.index]))
        };
        ensure!(
            lines.iter().filter(is_row).count() < 2,
            "line {line}: a quote opens here and closes in line {}, with whole rows between; \
             remove or double it",
            line + lines.len() as u64 - 1
        );
        Ok(())
    }

    /// Fails for a row of the wrong width, and for the header again.
    fn check_shape(&self, row: &Row, line: u64) -> Result<()> {
        let names = &self.layout.sample.names;
        let (found, width) = (row.width(), names.len());
        if found < width || row.cells().skip(width).any(|cell| !cell.is_empty()) {
            let separator = quoted(&char::from(self.layout.separator).to_string());
            bail!(
                "line {line}: expected {width} cells separated by {separator}, found {found} \
                 (--header and --separator set the layout)"
            );
        }
        ensure!(
            self.layout.names_are_values
                || !row.cells().take(width).eq(names.iter().map(String::as_bytes)),
            "line {line} repeats the header; give joined files one by one, or say --header {} if \
             it is a row of data",
            self.layout.header.end
        );
        Ok(())
    }

    /// The place of a bad cell. A row near the top that has no digit may be the true header.
    fn describe(&self, column: &str, row: &Row, line: u64) -> String {
        let is_near_top = line <= self.layout.header.end + 3 && row.width() > 1;
        let hint = match is_near_top && !row.cells().flatten().any(u8::is_ascii_digit) {
            true => format!(" (if this line is the header, say --header {line})"),
            false => String::new(),
        };
        format!("line {line}, column {}{hint}", quoted(column))
    }

    /// A spreadsheet's row of totals would be modelled as one huge observation.
    fn refuse_total(&self, first_cell: &str, line: u64) -> Result<()> {
        let word = first_cell.trim_matches([' ', '"', ':']);
        let totals = ["total", "totals", "grand total", "sum", "mean", "average"];
        let sample = &self.layout.sample;
        let is_total = match sample.dates[0].is_empty() {
            true => totals.iter().any(|total| same_name(word, total)),
            false => word.chars().all(char::is_alphabetic) && !is_missing(word) && word != "NaT",
        };
        let is_label = sample.observed(0).filter(|&cell| cell == word).count() > 1;
        ensure!(
            is_label || !is_total,
            "line {line}: the last row starts with {}; remove it",
            quoted(word)
        );
        Ok(())
    }
}

/// The offset after the last line end that is outside quotes. `bytes` starts with a row.
fn last_row_end(bytes: &[u8], separator: u8) -> Option<usize> {
    // Each stretch outside quotes is searched for a line end, latest first.
    let mut outside = Vec::new();
    let (mut since, mut inside) = (0, false);
    for quote in memchr::memchr_iter(b'"', bytes) {
        if inside {
            (since, inside) = (quote + 1, false);
        } else if quote == since || bytes[quote - 1] == separator || bytes[quote - 1] == b'\n' {
            // A quote opens at the start of a cell, or straight after one that closed.
            outside.push(since..quote);
            inside = true;
        }
    }
    if !inside {
        outside.push(since..bytes.len());
    }
    let end = |range: std::ops::Range<usize>| {
        Some(range.start + memchr::memrchr(b'\n', &bytes[range])? + 1)
    };
    outside.into_iter().rev().find_map(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_end_only_outside_quotes() {
        assert_eq!(last_row_end(b"a,1\n\"b\nc\"\"\n", b','), Some(4));
        assert_eq!(last_row_end(b"5\" nail,1\nb,", b','), Some(10));
        assert_eq!(last_row_end(b"1,\"a\n\"\"b\"\n2", b','), Some(10));
        assert_eq!(last_row_end(b"1,\"a\nb", b','), None);
    }
}
