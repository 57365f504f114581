//! Splits the body of a delimited file on all cores, and accounts for each row.

use anyhow::{Result, bail, ensure};
use memchr::{memchr, memchr_iter};
use rayon::prelude::*;

use super::cell::{is_missing, is_number, trim};
use super::layout::Layout;
use super::scan::{Batch, Heading, Table, Visit, Wanted, batches_at_a_time};
use super::split::{Row, block_end, for_each_row};
use crate::options::EmptyRows;
use crate::output::text::quoted;
use crate::read::input::Request;
use crate::read::source::{HEAD, LONGEST_ROW, check_length, head};

/// The least bytes in a batch, which should stay in a core's cache.
const BLOCK: usize = 1 << 18;

pub struct Delimited<'a> {
    /// The text below the header.
    body: &'a [u8],
    layout: Layout,
    /// The last line with data. Comments and empty rows may follow it.
    last_line: u64,
}

impl Table for Delimited<'_> {
    fn heading(&self) -> Heading {
        let Layout { names, separator, header, .. } = self.layout.clone();
        Heading { names, separator: Some(separator), lines: header, ..Heading::default() }
    }

    fn scan(&self, wanted: &Wanted, visit: Visit) -> Result<()> {
        let (mut rest, mut line) = (self.body, self.layout.header.end + 1);
        while !rest.is_empty() {
            let mut blocks = Vec::new();
            while !rest.is_empty() && blocks.len() < batches_at_a_time() {
                let block = match block_end(rest, self.layout.separator, BLOCK, BLOCK + LONGEST_ROW)
                {
                    Ok(end) => &rest[..end],
                    Err(quote) => {
                        let line = line + count_lines(&rest[..quote]);
                        bail!("line {line}: a quote opens here and never closes")
                    }
                };
                blocks.push((block, line));
                (rest, line) = (&rest[block.len()..], line + count_lines(block));
            }
            let split = |(block, line)| self.split(block, line, wanted);
            let batches: Vec<_> = blocks.into_par_iter().map(split).collect();
            if visit(batches.into_iter().collect::<Result<_>>()?)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

impl<'a> Delimited<'a> {
    /// A row with the `names` is the header.
    pub fn open(text: &'a [u8], names: &[String], request: &Request) -> Result<Self> {
        let after = |lines| memchr_iter(b'\n', text).take(lines).last().map_or(0, |end| end + 1);
        // The head holds some lines even if they are very long.
        let head = head(text, (after(11) + HEAD).min(2 * LONGEST_ROW));
        let layout = Layout::infer(head, names, request)?;
        let has_no_data = |line: &&[u8]| {
            let cells = || line.split(|&byte| byte == layout.separator).map(trim);
            is_comment(line.trim_ascii(), cells().count() < layout.names.len())
                || cells().all(|cell| matches!(cell, b"" | b"\"\""))
        };
        let below = text.rsplit(|&byte| byte == b'\n').take_while(has_no_data).count() as u64;
        let (body, last_line) =
            (&text[after(layout.header.end as usize)..], count_lines(text) + 1 - below);
        Ok(Self { body, layout, last_line })
    }

    fn split(&self, block: &[u8], first_line: u64, wanted: &Wanted) -> Result<Batch> {
        // Only the last row of a block can be long, and it is refused before it is copied.
        let (first_rows, rest) = block.split_at(block.len().min(BLOCK));
        check_length(rest, first_line + count_lines(first_rows))?;
        let Layout { names, separator, .. } = &self.layout;
        let mut batch = Batch { columns: vec![Vec::new(); names.len()], ..Batch::default() };
        let has_quotes = memchr(b'"', block).is_some();
        batch.bytes = for_each_row(block, *separator, |row| {
            let (line, mut text) = (first_line + row.line, row.text);
            let first = row.cells().next().unwrap_or_default();
            if matches!(first, [] | [b'#' | b'`', ..]) && self.skips(row, line, wanted)? {
                batch.skipped += 1;
                return Ok(());
            }
            if has_quotes && text.contains(&b'\n') {
                self.refuse_stray_quote(text, line)?;
            }
            if row.spans.len() != names.len() || first.first() == names[0].as_bytes().first() {
                self.check_shape(row, line)?;
            }
            for ((cells, cell), &wanted) in
                batch.columns.iter_mut().zip(row.spans).zip(&wanted.columns)
            {
                if wanted {
                    cells.push(cell.clone());
                }
            }
            if wanted.rows {
                for _ in names.len()..row.spans.len() {
                    text = &text[..memchr::memrchr(*separator, text).unwrap_or(0)];
                }
                batch.rows.push_field(text);
            }
            batch.lines.push(line);
            Ok(())
        })?;
        Ok(batch)
    }

    /// Whether a row is blank, empty or a comment, and no step.
    #[cold]
    fn skips(&self, row: &Row, line: u64, wanted: &Wanted) -> Result<bool> {
        let (is_narrow, is_below) =
            (row.spans.len() < self.layout.names.len(), line > self.last_line);
        if is_comment(row.text, is_narrow) {
            ensure!(is_below, "line {line}: a comment stands among the rows; remove it");
            return Ok(true);
        }
        Ok(match wanted.empty_rows {
            _ if row.cells().any(|cell| !cell.is_empty()) => false,
            // A blank line is no row of a table with several columns.
            _ if is_narrow => true,
            // A lone pair of quotes is how a table of one column writes an empty cell.
            _ if row.text == b"\"\"" => false,
            Some(answer) => answer == EmptyRows::Skip,
            None if is_below => true,
            None => bail!(
                "line {line}: this row is empty; say --empty-rows missing if it is a step with \
                 nothing observed, or --empty-rows skip"
            ),
        })
    }

    /// A cell may span lines, but not lines that are rows themselves.
    fn refuse_stray_quote(&self, text: &[u8], line: u64) -> Result<()> {
        let Layout { names, separator, numeric, .. } = &self.layout;
        let is_row = |text: &&[u8]| {
            let cells: Vec<_> = text.split(|byte| byte == separator).map(trim).collect();
            cells.len() == names.len()
                && numeric.iter().all(|&it| is_number(cells[it]) || is_missing(cells[it]))
        };
        ensure!(
            text.split(|&byte| byte == b'\n').filter(is_row).count() < 2,
            "line {line}: a quote opens here and closes in line {}, with whole rows between; \
             remove or double it",
            line + count_lines(text)
        );
        Ok(())
    }

    /// Fails for a row of the wrong width, and for the header again.
    fn check_shape(&self, row: &Row, line: u64) -> Result<()> {
        let Layout { names, separator, header, names_are_values, .. } = &self.layout;
        let (found, width) = (row.spans.len(), names.len());
        ensure!(
            found >= width && row.cells().skip(width).all(<[u8]>::is_empty),
            "line {line}: expected {width} cells separated by {}, found {found} (--header and \
             --separator set the layout)",
            quoted(&char::from(*separator).to_string())
        );
        ensure!(
            *names_are_values || !row.cells().take(width).eq(names.iter().map(String::as_bytes)),
            "line {line} repeats the header; give joined files one by one, or say --header {} if \
             it is a row of data",
            header.end
        );
        Ok(())
    }
}

/// A line that has as many cells as a row is a comment only if a space follows its `#`.
fn is_comment(line: &[u8], is_narrow: bool) -> bool {
    line.starts_with(b"# ") || line == b"```" || (line.starts_with(b"#") && is_narrow)
}

fn count_lines(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}
