//! Parses the body of a CSV or TSV file, block by block, on all cores.

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

use super::cell::{Decimal, is_date, is_number};
use super::layout::Layout;
use super::part::{Field, Part};
use super::split::{Row, for_each_row};
use super::{Table, same_name};
use crate::output::text::quoted;
use crate::read::Place;
use crate::read::source::{Block, Text};

/// What the workers need to know of one file.
pub struct Parser<'a> {
    pub file: usize,
    pub layout: &'a Layout,
    pub fields: &'a [Field],
    pub decimal: Option<Decimal>,
    pub keep_rows: bool,
}

/// A parsed block, with the first cell and the line of its last row.
type Parsed = (Part, Option<(String, u64)>);

impl Parser<'_> {
    /// Appends the rows of `text` to `table`.
    pub fn read(&self, mut text: Text, table: &mut Table) -> Result<()> {
        text.skip(self.layout.body);
        let mut last_row = None;
        let mut append = |parsed: Vec<Result<Parsed>>| -> Result<()> {
            for result in parsed {
                let (part, last) = result?;
                last_row = last.or(last_row.take());
                table.append(part)?;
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
        last_row.map_or(Ok(()), |(cell, line)| self.refuse_total(&cell, line))
    }

    fn next_wave(&self, text: &mut Text) -> Result<Vec<Block>> {
        let cut = |bytes: &[u8]| last_row_end(bytes, self.layout.separator);
        let blocks = std::iter::from_fn(|| text.next_block(cut).transpose());
        blocks.take((4 * rayon::current_num_threads()).min(32)).collect()
    }

    fn parse(&self, block: &Block) -> Result<Parsed> {
        let (names, separator) = (&self.layout.sample.names, self.layout.separator);
        let (mut part, mut last_row) = (Part::new(self.fields), None);
        for_each_row(&block.bytes, separator, |row| {
            let (line, first) = (block.first_line + row.line, row.cell(0));
            let mut raw = &block.bytes[row.span.clone()];
            if first.is_empty() && row.cells().all(<[u8]>::is_empty) {
                // A lone pair of quotes is how a table of one column writes an empty cell.
                if names.len() > 1 || !raw.ends_with(b"\"\"") {
                    part.empty_rows += usize::from(row.width() > 1);
                    return Ok(());
                }
            } else if first.first() == names[0].as_bytes().first() && self.repeats_header(row) {
                return Ok(());
            }
            if row.width() != names.len() {
                self.check_width(row, line)?;
            }
            let place = Place { file: self.file, line };
            for (field, cells) in self.fields.iter().zip(&mut part.columns) {
                let pushed = cells.push_text(row.cell(field.index), self.decimal, place);
                pushed.with_context(|| self.describe(field, row, line))?;
            }
            if self.keep_rows {
                for _ in names.len()..row.width() {
                    raw = &raw[..memchr::memrchr(separator, raw).unwrap_or(0)];
                }
                part.text.extend_from_slice(raw);
                part.row_bytes.push(raw.len() as u32);
            }
            part.rows += 1;
            last_row = Some((raw, line));
            Ok(())
        })?;
        let first_cell = |raw: &[u8]| {
            let cell = raw.split(|&byte| byte == separator).next().unwrap_or_default();
            String::from_utf8_lossy(cell).trim_matches([' ', '"']).to_owned()
        };
        Ok((part, last_row.map(|(raw, line)| (first_cell(raw), line))))
    }

    /// The place of a bad cell. A first row of nothing but words may be the true header.
    fn describe(&self, field: &Field, row: &Row, line: u64) -> String {
        let is_first = |(cell, column): (&[u8], &Vec<String>)| {
            column.first().is_some_and(|first| first.as_bytes() == cell)
        };
        let is_value = |cell: &[u8]| is_number(cell) || is_date(&String::from_utf8_lossy(cell));
        let is_first_row = row.cells().zip(&self.layout.sample.cells).all(is_first);
        let hint = match is_first_row && !row.cells().any(is_value) {
            true => format!(" (if this line is the header, say --header {line})"),
            false => String::new(),
        };
        format!("line {line}, column {}{hint}", quoted(&field.name))
    }

    /// Files that were joined end to end have the header again.
    fn repeats_header(&self, row: &Row) -> bool {
        let names = &self.layout.sample.names;
        row.cells().take(names.len()).eq(names.iter().map(String::as_bytes))
    }

    fn check_width(&self, row: &Row, line: u64) -> Result<()> {
        let (found, width) = (row.width(), self.layout.sample.names.len());
        if found < width || row.cells().skip(width).any(|cell| !cell.is_empty()) {
            let separator = quoted(&char::from(self.layout.separator).to_string());
            bail!(
                "line {line}: expected {width} cells separated by {separator}, found {found} \
                 (--header and --separator set the layout)"
            );
        }
        Ok(())
    }

    /// A spreadsheet's row of totals would be modelled as one huge observation.
    fn refuse_total(&self, first_cell: &str, line: u64) -> Result<()> {
        let word = first_cell.trim_end_matches(':');
        let totals = ["total", "totals", "grand total", "sum", "mean", "average"];
        let others = self.layout.sample.cells[0].iter().filter(|cell| *cell == first_cell).count();
        if others <= 1 && totals.iter().any(|total| same_name(word, total)) {
            bail!("line {line}: the last row starts with {}; remove it", quoted(first_cell));
        }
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
