//! Splits the body of a delimited file on all cores, and accounts for each row.

use anyhow::{Result, bail, ensure};
use memchr::memchr;
use rayon::prelude::*;

use super::cell::{is_missing, is_number, trim};
use super::layout::Layout;
use super::scan::{Batch, Cell, Heading, Table, Visit, Wanted, batches_at_a_time};
use super::split::{Row, for_each_row, last_row_end};
use crate::options::EmptyRows;
use crate::output::text::quoted;
use crate::read::input::Request;
use crate::read::source::Source;
use crate::read::stream::count_lines;

pub struct Delimited<'a> {
    source: &'a mut Source,
    layout: Layout,
}

/// Comments and empty rows may follow the data, but not stand among them.
#[derive(Default)]
struct Ending {
    has_data: bool,
    /// The error if more data come.
    objection: Option<String>,
}

impl Ending {
    /// Takes in what follows.
    #[inline(always)]
    fn extend(&mut self, has_data: bool, objection: Option<String>) -> Result<()> {
        self.has_data |= has_data;
        match &self.objection {
            Some(objection) if has_data => bail!("{objection}"),
            None if objection.is_some() => self.objection = objection,
            _ => {}
        }
        Ok(())
    }
}

impl<'a> Delimited<'a> {
    /// A row with the `names` is the header.
    pub fn open(source: &'a mut Source, names: &[String], request: &Request) -> Result<Self> {
        let layout = Layout::infer(source.text(true)?.head(11)?, names, request)?;
        Ok(Self { source, layout })
    }
}

impl Table for Delimited<'_> {
    fn heading(&self) -> Heading {
        let Layout { names, separator, header, .. } = self.layout.clone();
        Heading { names, separator: Some(separator), lines: header, ..Heading::default() }
    }

    fn scan(&mut self, wanted: &Wanted, visit: Visit) -> Result<()> {
        let (layout, mut text) = (&self.layout, self.source.text(wanted.again)?);
        for _ in 0..layout.header.end {
            text.block(|text| memchr(b'\n', text).map(|end| end + 1))?;
        }
        let next = || text.block(|text| last_row_end(text, layout.separator)).transpose();
        let (mut stream, mut ending) = (std::iter::from_fn(next), Ending::default());
        // A scan that breaks off early should have read little, so the number of blocks starts at 1.
        let mut blocks = Vec::from_iter(stream.next());
        while !blocks.is_empty() {
            // One core reads the next blocks, and then helps to split these.
            let count = batches_at_a_time().min(2 * blocks.len());
            let split =
                |block: Result<_>| block.and_then(|(it, line)| layout.split(it, line, wanted));
            let (these, mut batches) = (blocks.into_par_iter(), Vec::new());
            let parts: Vec<_>;
            (blocks, parts) = rayon::join(
                || stream.by_ref().take(count).collect(),
                || these.map(split).collect(),
            );
            for part in parts {
                let (batch, Ending { has_data, objection }) = part?;
                ending.extend(has_data, objection)?;
                batches.push(batch);
            }
            if visit(batches)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

impl Layout {
    fn split(&self, block: Vec<u8>, first_line: u64, wanted: &Wanted) -> Result<(Batch, Ending)> {
        let Self { names, separator, .. } = self;
        let (mut batch, mut ending) = (Batch::default(), Ending::default());
        batch.columns.resize_with(names.len(), Default::default);
        let has_quotes = memchr(b'"', &block).is_some();
        let bytes = for_each_row(block, *separator, |row| {
            let (line, mut text) = (first_line + row.line, row.text);
            let first = row.cells().next().unwrap_or_default();
            if matches!(first, [] | [b'#' | b'`', ..])
                && let (true, objection) = self.skips(row, line, wanted)
            {
                batch.skipped += 1;
                return ending.extend(false, objection);
            }
            ending.extend(!first.is_empty() || row.cells().any(|cell| !cell.is_empty()), None)?;
            if has_quotes && text.contains(&b'\n') {
                self.refuse_stray_quote(text, line)?;
            }
            if row.spans.len() != names.len() || first.first() == names[0].as_bytes().first() {
                self.check_shape(row, line)?;
            }
            for ((column, span), &wanted) in
                batch.columns.iter_mut().zip(row.spans).zip(&wanted.columns)
            {
                if wanted {
                    column.cells.push(Cell::text(span.clone()));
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
        let bytes = bytes::Bytes::from(bytes);
        batch.columns.iter_mut().for_each(|column| column.bytes = bytes.clone());
        Ok((batch, ending))
    }

    /// Whether a row is blank, empty or a comment, and no step; and the error if data follow it.
    #[cold]
    fn skips(&self, row: &Row, line: u64, wanted: &Wanted) -> (bool, Option<String>) {
        let is_narrow = row.spans.len() < self.names.len();
        let if_last = |objection| (true, Some(format!("line {line}: {objection}")));
        match wanted.empty_rows {
            _ if is_comment(row.text, is_narrow) => {
                if_last("a comment stands among the rows; remove it")
            }
            _ if row.cells().any(|cell| !cell.is_empty()) => (false, None),
            // A blank line is no row of a table with several columns.
            _ if is_narrow => (true, None),
            // A lone pair of quotes is how a table of one column writes an empty cell.
            _ if row.text == b"\"\"" => (false, None),
            Some(answer) => (answer == EmptyRows::Skip, None),
            None => if_last(
                "this row is empty; say --empty-rows missing if it is a step with nothing \
                 observed, or --empty-rows skip",
            ),
        }
    }

    /// A cell may span lines, but not lines that are rows themselves.
    fn refuse_stray_quote(&self, text: &[u8], line: u64) -> Result<()> {
        let Self { names, separator, numeric, .. } = self;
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
        let Self { names, separator, header, names_are_values, .. } = self;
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
