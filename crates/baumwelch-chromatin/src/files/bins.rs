//! Files with one row per bin under two header lines: binary, signal and posterior files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::files::input::{Line, Lines, digits};
use crate::files::output::{Outputs, create_directory, inside};
use crate::flags::{Arguments, Flag, GZIP};

/// No file has more columns, and no model more marks.
pub(crate) const MOST_MARKS: usize = 10_000;
/// No bin has a higher signal.
const HIGHEST_SIGNAL: f64 = i32::MAX as f64;
/// The call for a mark that was not measured.
pub(crate) const MISSING: u8 = 2;
/// The signal of a mark that was not measured.
pub(crate) const MISSING_SIGNAL: f64 = -1.0;
/// Rows are made and written about this many values at a time.
const BLOCK_VALUES: usize = 1 << 16;

pub(crate) const LAYOUT_FLAGS: &[Flag] = &[
    GZIP,
    ("-splitrows", "write each chromosome in pieces, named chrom.0, chrom.1, …"),
    ("-j bins", "bins in a piece (5000)"),
];

#[derive(Clone)]
pub(crate) struct Header {
    pub cell: String,
    pub chromosome: String,
    pub marks: Arc<[String]>,
}

/// An open file of bins, past its header.
pub(crate) struct BinReader {
    pub header: Header,
    pub lines: Lines,
}

impl BinReader {
    pub fn open(path: &Path) -> Result<Self> {
        let mut lines = Lines::open(path)?;
        let names = lines.expect("its first line, `cell chromosome`")?;
        let names = names.cells(2..=2, "cell chromosome")?;
        let (cell, chromosome) = (names[0].to_owned(), names[1].to_owned());
        let line = lines.expect("its second line, the names of the columns")?;
        let marks: Arc<[_]> = line.words()?.into_iter().map(str::to_owned).collect();
        if !(1..=MOST_MARKS).contains(&marks.len()) {
            return Err(line.error(format!("expected 1 to {MOST_MARKS} column names")));
        }
        Ok(Self { header: Header { cell, chromosome, marks }, lines })
    }

    /// Reads the next bin into `row`, with `parse` for each value. False at the end of the file.
    #[inline]
    pub fn next_row<T>(
        &mut self,
        row: &mut Vec<T>,
        parse: impl Fn(&Line, &[u8]) -> Result<T>,
    ) -> Result<bool> {
        let Some(line) = self.lines.next()? else { return Ok(false) };
        parse_row(&line, self.header.marks.len(), row, parse)?;
        Ok(true)
    }
}

/// A file of bins that is opened again for each pass, since thousands may be in use.
pub(crate) struct BinFile {
    pub path: PathBuf,
    pub header: Header,
}

impl BinFile {
    pub fn scan(paths: Vec<PathBuf>) -> Result<Vec<Self>> {
        let mut files: Vec<Self> = Vec::new();
        for path in paths {
            let mut header = BinReader::open(&path)?.header;
            // Thousands of files with a thousand marks each hold their names once.
            if let Some(same) = files.last().filter(|last| last.header.marks == header.marks) {
                header.marks = same.header.marks.clone();
            }
            files.push(Self { path, header });
        }
        Ok(files)
    }

    pub fn open(&self) -> Result<BinReader> {
        BinReader::open(&self.path)
    }

    /// Its rows, which are not parsed.
    pub fn count_bins(&self) -> Result<usize> {
        let (mut lines, mut bins) = (self.open()?.lines, 0);
        while lines.next()?.is_some() {
            bins += 1;
        }
        Ok(bins)
    }

    /// The cell and chromosome.
    pub fn key(&self) -> (&str, &str) {
        (&self.header.cell, &self.header.chromosome)
    }

    /// Fails unless it has the marks of `other`.
    pub fn check_marks(&self, other: &Self) -> Result<()> {
        let same = self.header.marks == other.header.marks;
        if same { Ok(()) } else { Err(self.conflict("its marks differ from those of", other)) }
    }

    /// Fails unless it has as many marks as `other`.
    pub fn check_width(&self, other: &Self) -> Result<()> {
        let same = self.header.marks.len() == other.header.marks.len();
        if same {
            Ok(())
        } else {
            Err(self.conflict("its number of marks differs from that of", other))
        }
    }

    /// An error about this file, which `fault` `other`.
    pub fn conflict(&self, fault: &str, other: &Self) -> Error {
        Error::in_file(&self.path, format!("{fault} {}", other.path.display()))
    }
}

/// Indexes `files` by cell and chromosome, which no two may share.
pub(crate) fn by_key(files: &[BinFile]) -> Result<indexmap::IndexMap<(&str, &str), &BinFile>> {
    let mut index = indexmap::IndexMap::new();
    for file in files {
        if let Some(other) = index.insert(file.key(), file) {
            return Err(file.conflict("it holds the same cell and chromosome as", other));
        }
    }
    Ok(index)
}

#[inline]
pub(crate) fn parse_row<T>(
    line: &Line,
    width: usize,
    row: &mut Vec<T>,
    mut parse: impl FnMut(&Line, &[u8]) -> Result<T>,
) -> Result<()> {
    row.clear();
    for field in line.bytes.split(|byte| matches!(byte, b'\t' | b' ')) {
        if !field.is_empty() {
            row.push(parse(line, field)?);
        }
    }
    if row.len() != width {
        return Err(line.error(format!("{} values, but the header names {width}", row.len())));
    }
    Ok(())
}

#[inline]
pub(crate) fn parse_call(line: &Line, field: &[u8]) -> Result<u8> {
    match field {
        [call @ b'0'..=b'2'] => Ok(call - b'0'),
        _ => Err(line.unexpected(field, "0, 1 or 2 (missing)")),
    }
}

#[inline]
pub(crate) fn parse_signal(line: &Line, field: &[u8]) -> Result<f64> {
    match digits(field) {
        Some(count) if count as f64 <= HIGHEST_SIGNAL => Ok(count as f64),
        _ => line.number(field, -HIGHEST_SIGNAL..=HIGHEST_SIGNAL, "a count below 2^31"),
    }
}

/// The text of `rows` rows of `width` calls of 0.
pub(crate) fn blank_calls(rows: usize, width: usize) -> Vec<u8> {
    let mut row = b"0\t".repeat(width);
    row[2 * width - 1] = b'\n';
    row.repeat(rows)
}

/// Sets one call of the text that [`blank_calls`] made.
#[inline]
pub(crate) fn set_call(text: &mut [u8], width: usize, (row, mark): (usize, usize), call: u8) {
    text[2 * (row * width + mark)] = b'0' + call;
}

/// Ends a row whose values were each followed by a tab.
#[inline]
pub(crate) fn end_row(text: &mut Vec<u8>) {
    text.pop();
    text.push(b'\n');
}

/// Writes `CELL_CHROM_KIND.txt`, whole or in pieces.
#[derive(Clone, Copy)]
pub(crate) struct BinWriter<'a> {
    pub outputs: Outputs<'a>,
    piece_bins: Option<usize>,
    /// The only piece that is written.
    pub only_piece: Option<usize>,
}

impl<'a> BinWriter<'a> {
    pub fn new(arguments: &Arguments<'a>) -> Result<Self> {
        arguments.only_with("-splitrows", &["-j"]);
        let bins = arguments.number("-j", 1..=i32::MAX as usize)?.unwrap_or(5000);
        let piece_bins = arguments.has("-splitrows").then_some(bins);
        Ok(Self { outputs: Outputs::new(arguments)?, piece_bins, only_piece: None })
    }

    /// `fill(rows, text)` puts the next `rows` rows, or as many as are left, in the empty `text`,
    /// and counts them.
    pub fn write(
        &self,
        directory: &Path,
        kind: &str,
        header: &Header,
        mut fill: impl FnMut(usize, &mut Vec<u8>) -> Result<usize>,
    ) -> Result<()> {
        create_directory(directory)?;
        let Header { cell, chromosome, marks } = header;
        let (block, mut text) = (BLOCK_VALUES.div_ceil(marks.len()), Vec::new());
        // Refills `text`, and takes its rows off those that the piece has `room` for.
        let mut refill = |room: &mut usize, text: &mut Vec<u8>| {
            text.clear();
            let rows = if *room == 0 { 0 } else { fill(block.min(*room), text)? };
            *room -= rows;
            Ok(rows > 0)
        };
        for piece in 0.. {
            let mut room = self.piece_bins.unwrap_or(usize::MAX);
            if !refill(&mut room, &mut text)? && piece > 0 {
                break;
            }
            if self.only_piece.is_some_and(|only| only != piece) {
                while refill(&mut room, &mut text)? {}
                continue;
            }
            let suffix = self.piece_bins.map(|_| format!(".{piece}")).unwrap_or_default();
            let path = inside(directory, &format!("{cell}_{chromosome}{suffix}_{kind}.txt"))?;
            self.outputs.bulk(&path, |sink| {
                writeln!(sink, "{cell}\t{chromosome}{suffix}\n{}", marks.join("\t"))?;
                sink.put(&text)?;
                while refill(&mut room, &mut text)? {
                    sink.put(&text)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
