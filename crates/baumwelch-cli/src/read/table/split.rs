//! Splits delimited text into rows and cells.

use std::ops::Range;

use anyhow::Result;

use super::cell::trim;

/// A line, or several that quotes hold together.
pub struct Row<'a> {
    /// Where it is in the text, without its line end.
    pub span: Range<usize>,
    /// The number of lines before it.
    pub line: u64,
    /// The cells are ranges of these bytes.
    bytes: &'a [u8],
    cells: &'a [Range<usize>],
}

impl<'a> Row<'a> {
    pub fn width(&self) -> usize {
        self.cells.len()
    }

    /// A cell without its quotes and the spaces around it.
    #[inline(always)]
    pub fn cell(&self, index: usize) -> &'a [u8] {
        trim(&self.bytes[self.cells[index].clone()])
    }

    pub fn cells(&self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.width()).map(|index| self.cell(index))
    }
}

/// Passes `visit` each row of `text`, which ends in a line end.
pub fn for_each_row(
    text: &[u8],
    separator: u8,
    visit: impl FnMut(&Row) -> Result<()>,
) -> Result<()> {
    match memchr::memchr(b'"', text) {
        Some(_) => split_quoted(text, separator, visit),
        None => split_plain(text, separator, visit),
    }
}

/// Makes each run of spaces and tabs outside quotes one space, and drops those around a line.
pub fn squeeze(text: &[u8]) -> Vec<u8> {
    let (mut squeezed, mut quoted, mut blank) = (Vec::with_capacity(text.len()), false, false);
    for &byte in text {
        quoted = byte != b'\n' && quoted != (byte == b'"');
        let after_blank = std::mem::replace(&mut blank, !quoted && matches!(byte, b' ' | b'\t'));
        if !blank {
            let inside = byte != b'\n' && squeezed.last().is_some_and(|&last| last != b'\n');
            squeezed.extend((after_blank && inside).then_some(b' ').into_iter().chain([byte]));
        }
    }
    squeezed
}

fn split_quoted(
    text: &[u8],
    separator: u8,
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<()> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).terminator(csv::Terminator::Any(b'\n')).has_headers(false);
    let mut reader = builder.flexible(true).buffer_capacity(1 << 16).from_reader(text);
    let (mut record, mut cells, mut start, mut line) = (csv::ByteRecord::new(), Vec::new(), 0, 0);
    while start < text.len() {
        // The CSV reader would pass over a blank line.
        let (next, next_line) = if text[start] == b'\n' {
            record.clear();
            record.push_field(b"");
            (start + 1, line + 1)
        } else if reader.read_byte_record(&mut record)? {
            (reader.position().byte() as usize, reader.position().line() - 1)
        } else {
            break;
        };
        cells.clear();
        cells.extend((0..record.len()).filter_map(|index| record.range(index)));
        visit(&Row { span: start..next - 1, line, bytes: record.as_slice(), cells: &cells })?;
        (start, line) = (next, next_line);
    }
    Ok(())
}

/// Without quotes every separator ends a cell, so they can be found 64 bytes at a time.
///
/// Scoring a large file is a third faster for it than through the CSV reader.
fn split_plain(
    text: &[u8],
    separator: u8,
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<()> {
    let (chunks, rest) = text.as_chunks::<64>();
    let mut padded = [b'"'; 64];
    padded[..rest.len()].copy_from_slice(rest);
    let (mut cells, mut start, mut line) = (Vec::new(), 0, 0);
    for (chunk, offset) in chunks.iter().chain([&padded]).zip((0..).step_by(64)) {
        let mut ends = cell_ends(chunk, separator);
        while ends != 0 {
            let end = offset + ends.trailing_zeros() as usize;
            ends &= ends - 1;
            cells.push(start..end);
            start = end + 1;
            if text[end] == b'\n' {
                visit(&Row { span: cells[0].start..end, line, bytes: text, cells: &cells })?;
                cells.clear();
                line += 1;
            }
        }
    }
    Ok(())
}

/// Bit `i` says whether byte `i` is a separator or a line end.
#[inline]
fn cell_ends(chunk: &[u8; 64], separator: u8) -> u64 {
    let flags = chunk.map(|byte| u8::from(byte == separator) | u8::from(byte == b'\n'));
    // The product moves the low bit of each of eight bytes into the top byte.
    let gather =
        |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, flags| bits << 8 | gather(flags))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::seq::IndexedRandom;

    use super::*;

    #[test]
    fn plain_text_splits_as_the_csv_reader_splits_it() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for length in 0..300 {
            let letters = (0..length).map(|_| *b"ab1 ;;\n\0\xff".choose(&mut rng).unwrap());
            let text: Vec<_> = letters.chain([b'\n']).collect();
            let describe =
                |row: &Row| format!("{:?}", (&row.span, row.line, row.cells().collect::<Vec<_>>()));
            let (mut plain, mut quoted) = (Vec::new(), Vec::new());
            let keep = |rows: &mut Vec<_>, row: &Row| {
                rows.push(describe(row));
                Ok(())
            };
            split_plain(&text, b';', |row| keep(&mut plain, row)).unwrap();
            split_quoted(&text, b';', |row| keep(&mut quoted, row)).unwrap();
            assert_eq!(plain, quoted);
        }
    }
}
