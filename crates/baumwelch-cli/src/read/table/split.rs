//! Splits delimited text into rows and cells.

use std::ops::Range;

use anyhow::Result;

use super::cell::trim;

/// A line that is not blank, or several that quotes hold together.
pub struct Row<'a> {
    /// Where it is in the text, without its line end.
    pub span: Range<usize>,
    /// The number of lines before its last one.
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

pub fn reader(text: &[u8], separator: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).terminator(csv::Terminator::Any(b'\n'));
    builder.has_headers(false).flexible(true).buffer_capacity(1 << 16).from_reader(text)
}

fn split_quoted(
    text: &[u8],
    separator: u8,
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<()> {
    let (mut reader, mut record) = (reader(text, separator), csv::ByteRecord::new());
    let (mut cells, mut start) = (Vec::new(), 0);
    while reader.read_byte_record(&mut record)? {
        start += text[start..].iter().take_while(|&&byte| byte == b'\n').count();
        // The reader is on the line after the row, and counts from 1.
        let (next, line) =
            (reader.position().byte() as usize, reader.position().line().saturating_sub(2));
        cells.clear();
        cells.extend((0..record.len()).filter_map(|index| record.range(index)));
        visit(&Row { span: start..next - 1, line, bytes: record.as_slice(), cells: &cells })?;
        start = next;
    }
    Ok(())
}

/// Without quotes every separator ends a cell, so they can be found 64 bytes at a time.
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
                if cells[0].start < end {
                    visit(&Row { span: cells[0].start..end, line, bytes: text, cells: &cells })?;
                }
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
            split_plain(&text, b';', |row| {
                plain.push(describe(row));
                Ok(())
            })
            .unwrap();
            split_quoted(&text, b';', |row| {
                quoted.push(describe(row));
                Ok(())
            })
            .unwrap();
            assert_eq!(plain, quoted);
        }
    }
}
