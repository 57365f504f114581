//! The one place where text is read: lines, fields and directories.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufReader, ErrorKind, Read};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, Result, quote};
use crate::files::gzip::Members;
use crate::flags::MOST_BASES;

const BUFFER: usize = 1 << 16;
const LONGEST_LINE: usize = 1 << 24;

/// Streams the lines of a file, decompressing `*.gz`. Blank lines are skipped.
pub(crate) struct Lines {
    path: PathBuf,
    source: Box<dyn Read + Send>,
    /// `buffer[start..end]` is read but not yet returned.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    finished: bool,
    after_carriage_return: bool,
    number: u64,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| Error::in_file(path, error))?;
        Ok(Self::new(path, file, path.extension().is_some_and(|extension| extension == "gz")))
    }

    /// The lines of `file`, which was opened from `path`.
    pub fn new(path: &Path, file: impl Read + Send + 'static, compressed: bool) -> Self {
        let bytes: Box<dyn Read + Send> = match compressed {
            true => Box::new(Members::new(BufReader::with_capacity(BUFFER / 2, file))),
            false => Box::new(file),
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Self {
            path: path.to_owned(),
            source: Box::new(text),
            buffer: vec![0; BUFFER],
            start: 0,
            end: 0,
            finished: false,
            after_carriage_return: false,
            number: 0,
        }
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Line<'_>>> {
        loop {
            let unread = &self.buffer[self.start..self.end];
            let length = match memchr::memchr2(b'\n', b'\r', unread) {
                Some(length) => length,
                None if !self.finished => {
                    self.refill()?;
                    continue;
                }
                None if unread.is_empty() => return Ok(None),
                None => unread.len(),
            };
            let (line, ending) = (self.start..self.start + length, unread.get(length));
            let second_half = self.after_carriage_return && length == 0 && ending == Some(&b'\n');
            self.number += u64::from(!second_half);
            self.after_carriage_return = ending == Some(&b'\r');
            self.start = self.end.min(line.end + 1);
            // A spreadsheet saves an empty row as its separators.
            if !unread[..length].iter().all(|byte| matches!(byte, b' ' | b'\t' | b',' | b';')) {
                let bytes = self.buffer[line].trim_ascii_end();
                let (path, number) = (self.path.as_path(), self.number);
                return Ok(Some(Line { bytes, path, number, any_space: false }));
            }
        }
    }

    /// Passes the lines ahead that are exactly `line` and a line feed, and counts them.
    /// It may stop early. This is the fast way through a run of equal rows.
    #[inline]
    pub fn skip_repeats(&mut self, line: &[u8]) -> usize {
        let rows = self.buffer[self.start..self.end].chunks_exact(line.len() + 1);
        let same = |row: &&[u8]| row.split_last() == Some((&b'\n', line));
        let repeats = rows.take_while(same).count();
        self.start += repeats * (line.len() + 1);
        self.number += repeats as u64;
        repeats
    }

    /// The next line, which must exist because it holds `what`.
    pub fn expect(&mut self, what: &str) -> Result<Line<'_>> {
        let missing = Error::in_file(&self.path, format!("the file ends before {what}"));
        self.next()?.ok_or(missing)
    }

    #[cold]
    fn refill(&mut self) -> Result<()> {
        let fail = |cause: &dyn Display| Error::at_line(&self.path, self.number + 1, cause);
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.end == self.buffer.len() {
            if self.end >= LONGEST_LINE {
                return Err(fail(&"the line is longer than 16 MiB"));
            }
            self.buffer.resize(2 * self.end, 0);
        }
        match self.source.read(&mut self.buffer[self.end..]) {
            Ok(0) => self.finished = true,
            Ok(count) => self.end += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(fail(&error)),
        }
        Ok(())
    }
}

/// Calls `visit` on each line of `path` that is not a `#` comment.
pub(crate) fn for_each_line(path: &Path, mut visit: impl FnMut(Line) -> Result<()>) -> Result<()> {
    let mut lines = Lines::open(path)?;
    while let Some(line) = lines.next()? {
        if !line.bytes.starts_with(b"#") {
            visit(line)?;
        }
    }
    Ok(())
}

/// A file that lists one name on each line.
pub(crate) fn read_list(path: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for_each_line(path, |line| {
        names.push(line.text(line.bytes.trim_ascii())?.to_owned());
        Ok(())
    })?;
    Ok(names)
}

/// A line without its ending, and its place for messages.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    pub bytes: &'a [u8],
    path: &'a Path,
    number: u64,
    /// Spaces part its fields even if it has tabs.
    any_space: bool,
}

impl<'a> Line<'a> {
    pub fn error(&self, cause: impl Display) -> Error {
        Error::at_line(self.path, self.number, cause)
    }

    /// Whether this is the file's first line, blank ones included.
    pub fn is_first(&self) -> bool {
        self.number == 1
    }

    /// Splits at tabs or, in a line without any, at runs of spaces.
    #[inline]
    pub fn fields(&self) -> impl DoubleEndedIterator<Item = &'a [u8]> + use<'a> {
        let by_tabs = !self.any_space && self.bytes.contains(&b'\t');
        let other = if by_tabs { b'\t' } else { b' ' };
        let fields = self.bytes.split(move |&byte| byte == b'\t' || byte == other);
        fields.map(unwrap_field).filter(move |field| by_tabs || !field.is_empty())
    }

    /// The same line, split at every run of tabs and spaces as ChromHMM splits a BED row.
    pub fn at_any_space(&self) -> Self {
        Self { any_space: true, ..*self }
    }

    /// Parses a row that may mix tabs and spaces, whose chromosome is in `column`. It is split at
    /// tabs, so that a name may hold a space, unless that fails or puts one in the chromosome.
    pub fn either_way<T>(
        &self,
        column: usize,
        mut parse: impl FnMut(&Self) -> Result<T>,
    ) -> Result<T> {
        let mixed = self.fields().nth(column).is_some_and(|name| name.contains(&b' '));
        let spaced = self.at_any_space();
        let (first, second) = if mixed { (&spaced, self) } else { (self, &spaced) };
        parse(first).or_else(|error| parse(second).map_err(|_| error))
    }

    /// The field in 0-based `column`, which holds `what`.
    #[inline]
    pub fn field(&self, column: usize, what: &str) -> Result<&'a [u8]> {
        self.fields().nth(column).ok_or_else(|| self.lacks(column, what))
    }

    pub fn lacks(&self, column: usize, what: &str) -> Error {
        self.error(format!("{} has no column {} for {what}", quote(self.bytes), column + 1))
    }

    /// The fields that are not empty, as text.
    pub fn words(&self) -> Result<Vec<&'a str>> {
        self.fields().filter(|field| !field.is_empty()).map(|field| self.text(field)).collect()
    }

    /// The cells of a row that someone typed or saved from a spreadsheet, laid out as `layout`.
    ///
    /// The first of tab, semicolon, comma and any white space that gives `count` cells is used.
    pub fn cells(&self, count: RangeInclusive<usize>, layout: &str) -> Result<Vec<&'a str>> {
        let text = self.text(self.bytes)?;
        let split = |separators: &[char]| -> Vec<&'a str> {
            let cells = text.split(separators).map(|cell| cell.trim().trim_matches('"'));
            cells.filter(|cell| !cell.is_empty()).collect()
        };
        [&['\t'][..], &[';'], &[','], &['\t', ' ']]
            .into_iter()
            .map(split)
            .find(|cells| count.contains(&cells.len()))
            .ok_or_else(|| self.error(format!("expected `{layout}`, found {}", quote(text))))
    }

    /// Whether this is a UCSC header, which holds no data.
    pub fn is_browser_header(&self) -> bool {
        let first = self.bytes.split(u8::is_ascii_whitespace).next();
        matches!(first, Some(b"track" | b"browser"))
    }

    pub fn text(&self, field: &'a [u8]) -> Result<&'a str> {
        str::from_utf8(field).map_err(|_| self.error(format!("{} is not UTF-8", quote(field))))
    }

    /// Parses `field`, which must be `what` and lie in `range`.
    pub fn number<T>(
        &self,
        field: impl AsRef<[u8]>,
        range: RangeInclusive<T>,
        what: &str,
    ) -> Result<T>
    where
        T: FromStr + PartialOrd,
    {
        let value = str::from_utf8(field.as_ref()).ok().and_then(|text| text.parse().ok());
        value.filter(|value| range.contains(value)).ok_or_else(|| self.unexpected(field, what))
    }

    pub fn unexpected(&self, field: impl AsRef<[u8]>, what: &str) -> Error {
        self.error(format!("expected {what}, found {}", quote(field)))
    }

    /// Parses a whole number of bases. R's `1e+05` is one; a spreadsheet's `2.49E+08` is not,
    /// having lost digits.
    #[inline]
    pub fn coordinate(&self, field: &[u8]) -> Result<i64> {
        const WHAT: &str = "a whole number of bases";
        if let Some(value) = digits(field) {
            return Ok(value);
        }
        let value = self.number(field, -MOST_BASES as f64..=MOST_BASES as f64, WHAT)?;
        // A point without an exponent may as well separate thousands.
        let grouped = field.contains(&b'.') && !field.ends_with(b".0") && !field.contains(&b'e');
        if value.fract() != 0.0 || grouped {
            return Err(self.unexpected(field, WHAT));
        }
        Ok(value as i64)
    }

    /// Whether `field` names the minus strand.
    #[inline]
    pub fn is_reverse(&self, field: &[u8]) -> Result<bool> {
        match field {
            [sign @ (b'+' | b'-')] => Ok(*sign == b'-'),
            _ => Err(self.unexpected(field, "a strand, + or -")),
        }
    }

    pub fn weight(&self, column: usize) -> Result<f64> {
        self.number(self.field(column, "the weight")?, 0.0..=1e100, "a weight from 0 to 1e100")
    }
}

/// A field without the spaces and quotes around it.
#[inline]
fn unwrap_field(field: &[u8]) -> &[u8] {
    match field.trim_ascii() {
        [b'"', inner @ .., b'"'] | inner => inner,
    }
}

/// The value of one to twelve decimal digits, which is below [`MOST_BASES`].
#[inline]
pub(crate) fn digits(field: &[u8]) -> Option<i64> {
    if !(1..=12).contains(&field.len()) {
        return None;
    }
    field.iter().try_fold(0, |value, byte| {
        byte.is_ascii_digit().then(|| value * 10 + i64::from(byte - b'0'))
    })
}

/// The entries of `directory` that are not hidden, sorted by name.
pub(crate) fn entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(directory).and_then(|entries| {
        entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()
    });
    let mut paths = listing.map_err(|error| Error::in_file(directory, error))?;
    paths.retain(|path| !file_name(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}

/// The files of `directory` whose names contain `part`, sorted. There is at least one.
pub(crate) fn files_containing(directory: &Path, part: &str) -> Result<Vec<PathBuf>> {
    let mut paths = entries(directory)?;
    paths.retain(|path| file_name(path).contains(part) && !path.is_dir());
    match (paths.is_empty(), part) {
        (false, _) => Ok(paths),
        (true, "") => Err(Error::in_file(directory, "the directory has no files")),
        (true, _) => Err(Error::in_file(directory, format!("no file has `{part}` in its name"))),
    }
}

/// The entries of `directory` that the file `list` names, in its order. There is at least one.
pub(crate) fn listed(directory: &Path, list: &Path) -> Result<Vec<PathBuf>> {
    let names = read_list(list)?;
    if names.is_empty() {
        return Err(Error::in_file(list, "the list is empty"));
    }
    Ok(names.iter().map(|name| directory.join(name)).collect())
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
