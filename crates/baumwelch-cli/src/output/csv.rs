//! Writes delimited rows.

use std::io::{self, Write};
use std::ops::Range;

use rayon::prelude::*;

/// How cells are separated and numbers spelt. Each `push_` method ends its cell with a separator.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub separator: u8,
    decimal_comma: bool,
}

impl Dialect {
    pub const CSV: Self = Self { separator: b',', decimal_comma: false };
    pub const TSV: Self = Self { separator: b'\t', decimal_comma: false };

    pub fn new(separator: u8, decimal_comma: bool) -> Self {
        Self { separator, decimal_comma: decimal_comma && separator != b',' }
    }

    /// Appends text, in quotes if it needs them. What a spreadsheet would run gets an apostrophe.
    pub fn push_text(self, row: &mut Vec<u8>, text: &[u8]) {
        let is_formula = is_formula(text);
        let special = |&byte: &u8| byte == self.separator || matches!(byte, b'"' | b'\n' | b'\r');
        let in_quotes = text.iter().any(special) || text.trim_ascii().len() < text.len();
        if !in_quotes && !is_formula {
            row.extend_from_slice(text);
            return row.push(self.separator);
        }
        row.extend(in_quotes.then_some(b'"'));
        row.extend(is_formula.then_some(b'\''));
        for piece in text.split_inclusive(|&byte| byte == b'"') {
            row.extend_from_slice(piece);
            row.extend(piece.ends_with(b"\"").then_some(b'"'));
        }
        row.extend(in_quotes.then_some(b'"'));
        row.push(self.separator);
    }

    /// Each of `texts` as a finished cell, for text that is written many times.
    pub fn cells(self, texts: &[impl AsRef<str>]) -> Vec<Vec<u8>> {
        let cell = |text: &str| {
            let mut cell = Vec::new();
            self.push_text(&mut cell, text.as_bytes());
            cell
        };
        texts.iter().map(|text| cell(text.as_ref())).collect()
    }

    #[inline]
    pub fn push_count(self, row: &mut Vec<u8>, count: usize) {
        row.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
        row.push(self.separator);
    }

    /// Appends the shortest text that reads back as `value`.
    #[inline]
    pub fn push_number(self, row: &mut Vec<u8>, value: f64) {
        let (mut buffer, start) = (zmij::Buffer::new(), row.len());
        let text = buffer.format(value).as_bytes();
        row.extend_from_slice(text.strip_suffix(b".0").unwrap_or(text));
        if self.decimal_comma
            && let Some(point) = row[start..].iter_mut().find(|byte| **byte == b'.')
        {
            *point = b',';
        }
        row.push(self.separator);
    }

    /// A whole row of names.
    pub fn header(self, names: &[impl AsRef<str>]) -> Vec<u8> {
        let mut row = self.cells(names).concat();
        end_row(&mut row);
        row
    }
}

/// Whether a spreadsheet would run `text` as a formula.
fn is_formula(text: &[u8]) -> bool {
    matches!(text, [b'=' | b'@' | b'+' | b'-' | b'\t' | b'\r', _, ..])
        && fast_float2::parse::<f64, _>(text).is_err()
}

/// `text` without the apostrophe that guards a formula.
pub fn unguarded(text: &str) -> &str {
    Some(text.trim_start_matches('\'')).filter(|rest| is_formula(rest.as_bytes())).unwrap_or(text)
}

/// Turns the separator after the last cell into a line end.
#[inline]
pub fn end_row(row: &mut [u8]) {
    if let Some(last) = row.last_mut() {
        *last = b'\n';
    }
}

/// Writes `rows` rows of about `cells` cells in order, while all cores `format` ranges of them.
pub fn write_rows(
    output: &mut (dyn Write + Send),
    rows: usize,
    cells: usize,
    format: impl Fn(Range<usize>, &mut Vec<u8>) + Sync,
) -> io::Result<()> {
    let block = ((1 << 15) / cells).max(1);
    let buffers = || vec![Vec::new(); (4 * rayon::current_num_threads()).min(64)];
    let (mut ready, mut next) = (buffers(), buffers());
    let write = |output: &mut (dyn Write + Send), buffers: &[Vec<u8>]| {
        buffers.iter().try_for_each(|buffer| output.write_all(buffer))
    };
    for wave in (0..rows).step_by(block * next.len()) {
        let fill = |(index, buffer): (usize, &mut Vec<u8>)| {
            let start = wave + index * block;
            buffer.clear();
            if start < rows {
                format(start..rows.min(start + block), buffer);
            }
        };
        rayon::join(|| write(output, &ready), || next.par_iter_mut().enumerate().for_each(fill))
            .0?;
        std::mem::swap(&mut ready, &mut next);
    }
    write(output, &ready)
}
