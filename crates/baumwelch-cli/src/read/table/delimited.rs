//! Parses the body of a CSV or TSV file, block by block, on all cores.

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

use super::cell::{self, Decimal};
use super::layout::{self, Layout};
use super::part::{Field, Part};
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
        blocks.take((2 * rayon::current_num_threads()).min(32)).collect()
    }

    fn parse(&self, block: &Block) -> Result<Parsed> {
        let names = &self.layout.sample.names;
        let mut reader = layout::reader(&block.bytes, self.layout.separator);
        let (mut record, mut previous) = (csv::ByteRecord::new(), csv::ByteRecord::new());
        let mut part = Part::new(self.fields);
        let (mut end, mut last_line) = (0, None);
        while reader.read_byte_record(&mut record)? {
            // The reader is on the line after the row.
            let line = block.first_line + reader.position().line() - 2;
            let start = std::mem::replace(&mut end, reader.position().byte() as usize);
            let raw = &block.bytes[start..end - 1];
            let first = cell::trim(&record[0]);
            if first.is_empty() && record.iter().all(|cell| cell::trim(cell).is_empty()) {
                // A lone pair of quotes is how a table of one column writes an empty cell.
                if names.len() > 1 || !raw.ends_with(b"\"\"") {
                    part.empty_rows += usize::from(record.len() > 1);
                    continue;
                }
            } else if first == names[0].as_bytes() && self.repeats_header(&record) {
                continue;
            }
            if record.len() != names.len() {
                self.check_width(&record, line)?;
            }
            let place = Place { file: self.file, line };
            for (field, cells) in self.fields.iter().zip(&mut part.columns) {
                cells
                    .push_text(cell::trim(&record[field.index]), self.decimal, place)
                    .with_context(|| self.describe(field, &record, line))?;
            }
            if self.keep_rows {
                let mut row = &raw[raw.iter().take_while(|&&byte| byte == b'\n').count()..];
                for _ in names.len()..record.len() {
                    row = &row[..memchr::memrchr(self.layout.separator, row).unwrap_or(0)];
                }
                part.text.extend_from_slice(row);
                part.row_bytes.push(row.len() as u32);
            }
            part.rows += 1;
            last_line = Some(line);
            std::mem::swap(&mut record, &mut previous);
        }
        let first_cell = || String::from_utf8_lossy(cell::trim(&previous[0])).into_owned();
        Ok((part, last_line.map(|line| (first_cell(), line))))
    }

    /// The place of a bad cell. In the first row, it may be that the header was mistaken.
    fn describe(&self, field: &Field, record: &csv::ByteRecord, line: u64) -> String {
        let first = |(cell, column): (&[u8], &Vec<String>)| {
            column.first().is_some_and(|first| first.as_bytes() == cell::trim(cell))
        };
        let is_first = record.iter().zip(&self.layout.sample.cells).all(first);
        let hint = if is_first {
            format!(" (if this line is the header, say --header {line})")
        } else {
            String::new()
        };
        format!("line {line}, column {}{hint}", quoted(&field.name))
    }

    /// Files that were joined end to end have the header again.
    fn repeats_header(&self, record: &csv::ByteRecord) -> bool {
        let names = &self.layout.sample.names;
        record.iter().map(cell::trim).take(names.len()).eq(names.iter().map(String::as_bytes))
    }

    fn check_width(&self, record: &csv::ByteRecord, line: u64) -> Result<()> {
        let (found, width) = (record.len(), self.layout.sample.names.len());
        if found < width || record.iter().skip(width).any(|cell| !cell::trim(cell).is_empty()) {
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
