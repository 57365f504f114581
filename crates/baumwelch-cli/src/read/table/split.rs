//! Splits delimited text into blocks, rows and cells.

use std::ops::Range;

use anyhow::Result;

use super::cell::trim;
use crate::read::stream::last_line_end;

/// A line, or several that quotes hold together.
pub struct Row<'a> {
    /// The number of lines before it.
    pub line: u64,
    pub text: &'a [u8],
    /// Its cells, without their quotes, as ranges of `bytes`.
    pub spans: &'a [Range<usize>],
    bytes: &'a [u8],
}

impl<'a> Row<'a> {
    /// The cells without the spaces around them.
    #[inline(always)]
    pub fn cells(&self) -> impl Iterator<Item = &'a [u8]> {
        self.spans.iter().map(|span| trim(&self.bytes[span.clone()]))
    }
}

/// The length of the whole rows in `text`, if there are any.
pub fn last_row_end(text: &[u8], separator: u8) -> Option<usize> {
    let (mut end, mut open, mut after_close) = (None, false, 0);
    let line_end = |from, to| last_line_end(&text[from..to]).map(|length| from + length);
    for quote in memchr::memchr_iter(b'"', text) {
        if open {
            (open, after_close) = (false, quote + 1);
        } else if quote == after_close || [separator, b'\n'].contains(&text[quote - 1]) {
            // A quote opens at the start of a cell, or straight after one that closed.
            (open, end) = (true, line_end(after_close, quote).or(end));
        }
    }
    if open { end } else { line_end(after_close, text.len()).or(end) }
}

/// Passes `visit` each row of `text`, and returns the bytes of which the rows' spans are ranges.
pub fn for_each_row(
    mut text: Vec<u8>,
    separator: u8,
    visit: impl FnMut(&Row) -> Result<()>,
) -> Result<Vec<u8>> {
    text.extend((!text.ends_with(b"\n")).then_some(b'\n'));
    let text = if separator == b' ' { squeeze(&text) } else { text };
    match memchr::memchr(b'"', &text) {
        Some(_) => split_quoted(&text, separator, visit),
        None => split_plain(&text, separator, visit).map(|()| text),
    }
}

fn split_quoted(
    text: &[u8],
    separator: u8,
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).terminator(csv::Terminator::Any(b'\n')).has_headers(false);
    let mut reader = builder.flexible(true).from_reader(text);
    let (mut record, mut bytes, mut spans) = (csv::ByteRecord::new(), Vec::new(), Vec::new());
    let (mut start, mut line) = (0, 0);
    while start < text.len() {
        // The CSV reader would pass over a blank line.
        let (next, next_line) = if text[start] == b'\n' {
            record = vec![""].into();
            (start + 1, line + 1)
        } else {
            reader.read_byte_record(&mut record)?;
            (reader.position().byte() as usize, reader.position().line() - 1)
        };
        spans.clear();
        let ranges = (0..).map_while(|index| record.range(index));
        spans.extend(ranges.map(|range| bytes.len() + range.start..bytes.len() + range.end));
        bytes.extend_from_slice(record.as_slice());
        visit(&Row { line, text: &text[start..next - 1], spans: &spans, bytes: &bytes })?;
        (start, line) = (next, next_line);
    }
    Ok(bytes)
}

/// Without quotes every separator ends a cell, so they can be found 64 bytes at a time.
///
/// Through the CSV reader, scoring a large file takes nearly half as long again.
fn split_plain(
    text: &[u8],
    separator: u8,
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<()> {
    let (chunks, rest) = text.as_chunks::<64>();
    let mut padded = [b'"'; 64];
    padded[..rest.len()].copy_from_slice(rest);
    let (mut spans, mut start, mut line) = (Vec::new(), 0, 0);
    for (chunk, offset) in chunks.iter().chain([&padded]).zip((0..).step_by(64)) {
        let mut ends = cell_ends(chunk, separator);
        while ends != 0 {
            let end = offset + ends.trailing_zeros() as usize;
            ends &= ends - 1;
            spans.push(start..end);
            start = end + 1;
            if text[end] == b'\n' {
                visit(&Row { line, text: &text[spans[0].start..end], spans: &spans, bytes: text })?;
                spans.clear();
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

/// Makes each run of spaces and tabs outside quotes one space, and drops those around a line.
fn squeeze(text: &[u8]) -> Vec<u8> {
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
                |row: &Row| format!("{:?}", (row.text, row.line, row.cells().collect::<Vec<_>>()));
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

    #[test]
    fn blocks_end_only_outside_quotes() {
        assert_eq!(last_row_end(b"a,1\n\"b\nc\"\"\n", b','), Some(4));
        assert_eq!(last_row_end(b"5\" nail,1\nb,", b','), Some(10));
        assert_eq!(last_row_end(b"1,\"a\n\"\"b\"\n2", b','), Some(10));
        assert_eq!(last_row_end(b"1,\"a\nb", b','), None);
    }
}
