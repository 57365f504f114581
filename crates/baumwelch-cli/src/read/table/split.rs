//! Splits delimited text into blocks, rows and cells.

use std::borrow::Cow;

use anyhow::Result;
use csv::ByteRecord;

/// The end of the first row that is not within the first `least` bytes. The error is the offset
/// of a quote that does not close within `most` bytes.
pub fn block_end(text: &[u8], separator: u8, least: usize, most: usize) -> Result<usize, usize> {
    let line_end =
        |from| memchr::memchr(b'\n', &text[from..]).map_or(text.len(), |at| from + at + 1);
    let (mut start, mut end) = (0, line_end(least.min(text.len())));
    let (mut open, mut after_close) = (None, 0);
    loop {
        for quote in memchr::memchr_iter(b'"', &text[start..end]).map(|at| start + at) {
            if open.take().is_some() {
                after_close = quote + 1;
            } else if quote == after_close || [separator, b'\n'].contains(&text[quote - 1]) {
                // A quote opens at the start of a cell, or straight after one that closed.
                open = Some(quote);
            }
        }
        match open {
            None => return Ok(end),
            Some(quote) if end >= most.min(text.len()) => return Err(quote),
            Some(_) => (start, end) = (end, line_end(end)),
        }
    }
}

/// Passes `visit` each row of `text`: the number of lines before it, its text and its cells.
pub fn for_each_row(
    text: &[u8],
    separator: u8,
    mut visit: impl FnMut(u64, &[u8], &ByteRecord) -> Result<()>,
) -> Result<()> {
    let mut text = Cow::from(text);
    if !text.ends_with(b"\n") || memchr::memchr(b'\r', &text).is_some() {
        text.to_mut().retain(|&byte| byte != b'\r');
        text.to_mut().pop_if(|last| *last == b'\n');
        text.to_mut().push(b'\n');
    }
    let text = if separator == b' ' { squeeze(&text).into() } else { text };
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).terminator(csv::Terminator::Any(b'\n')).has_headers(false);
    let mut reader = builder.flexible(true).buffer_capacity(1 << 15).from_reader(&text[..]);
    let (blank, mut record) = (ByteRecord::from(vec![""]), ByteRecord::new());
    let (mut start, mut line) = (0, 0);
    while start < text.len() {
        // The CSV reader would pass over a blank line.
        (start, line) = if text[start] == b'\n' {
            visit(line, b"", &blank)?;
            (start + 1, line + 1)
        } else if reader.read_byte_record(&mut record)? {
            let next = reader.position();
            visit(line, &text[start..next.byte() as usize - 1], &record)?;
            (next.byte() as usize, next.line() - 1)
        } else {
            break;
        };
    }
    Ok(())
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
    use super::*;

    #[test]
    fn blocks_end_only_outside_quotes() {
        assert_eq!(block_end(b"a,1\n\"b\nc\"\"\n", b',', 0, 99), Ok(4));
        assert_eq!(block_end(b"5\" nail,1\nb,", b',', 0, 99), Ok(10));
        assert_eq!(block_end(b"1,\"a\n\"\"b\"\n2", b',', 0, 99), Ok(10));
        assert_eq!(block_end(b"1,\"a\nb", b',', 0, 99), Err(2));
    }
}
