//! Hands out a text in blocks, so that little of it is in memory at a time.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memrchr};

/// The bytes from which the kind and the layout of a file are inferred.
pub const HEAD: usize = 1 << 20;

/// The usual bytes in a block, which should stay in a core's cache.
const BLOCK: usize = 1 << 18;

/// The most bytes in a row of a table, a FASTA title or a word.
const LONGEST_ROW: usize = 16 << 20;

pub type Stream<'a> = Box<dyn Read + Send + 'a>;

/// Text without UTF-16 or a byte-order mark, in which every line, the last too, ends in `\n`.
pub struct Text<'a> {
    stream: Stream<'a>,
    /// Read, and not yet handed out.
    pending: Vec<u8>,
    /// The last byte of the stream so far, as it was there.
    last_byte: u8,
    ended: bool,
    /// The line in which `pending` starts.
    line: u64,
}

impl<'a> Text<'a> {
    pub fn new(stream: Stream<'a>) -> Self {
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream);
        let stream = Box::new(decoded);
        Self { stream, pending: Vec::new(), last_byte: b'\n', ended: false, line: 1 }
    }

    /// At least [`HEAD`] bytes, and these `lines` even if they are very long, without a last line
    /// that is cut short.
    pub fn head(&mut self, lines: usize) -> Result<&[u8]> {
        self.fill(HEAD)?;
        let is_short =
            |head: &[u8]| head.len() < 2 * LONGEST_ROW && count_lines(head) < lines as u64;
        while !self.ended && is_short(&self.pending) {
            self.fill(self.pending.len() + HEAD)?;
        }
        ensure!(!self.ended || !self.pending.trim_ascii().is_empty(), "the file is empty");
        Ok(&self.pending[..last_line_end(&self.pending).unwrap_or(self.pending.len())])
    }

    /// The next block and its first line. `cut` gives the length of the longest prefix that may be
    /// handed out, or `None` if it needs more, which it gets up to a limit.
    pub fn block(
        &mut self,
        cut: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Option<(Vec<u8>, u64)>> {
        let (line, limit) = (self.line, LONGEST_ROW >> 20);
        self.fill(BLOCK)?;
        while !self.pending.is_empty() {
            if let Some(length) = cut(&self.pending) {
                let rest = self.pending.split_off(length);
                self.line += count_lines(&self.pending);
                return Ok(Some((std::mem::replace(&mut self.pending, rest), line)));
            }
            ensure!(!self.ended, "line {line}: a quote opens here and never closes");
            ensure!(
                self.pending.len() <= LONGEST_ROW,
                "line {line}: longer than the limit of {limit} MiB, or a quote never closes"
            );
            self.fill((2 * self.pending.len()).min(LONGEST_ROW + 1))?;
        }
        Ok(None)
    }

    /// Passes `visit` each line with its `\n`, its number and an offset of 0. A very long one comes
    /// in pieces, at their offsets in it, which end where `cut` allows.
    pub fn for_each_line(
        mut self,
        cut: impl Fn(&[u8]) -> Option<usize>,
        mut visit: impl FnMut(&[u8], u64, usize) -> Result<()>,
    ) -> Result<()> {
        let mut offset = 0;
        while let Some((block, first)) = self.block(|it| last_line_end(it).or_else(|| cut(it)))? {
            let mut start = 0;
            for (line, end) in (first..).zip(memchr_iter(b'\n', &block)) {
                visit(&block[start..=end], line, offset)?;
                (start, offset) = (end + 1, 0);
            }
            if start == 0 {
                visit(&block, first, offset)?;
                offset += block.len();
            }
        }
        Ok(())
    }

    /// Reads until `length` bytes are pending, or there are no more.
    fn fill(&mut self, length: usize) -> Result<()> {
        while !self.ended && self.pending.len() < length {
            let (start, more) = (self.pending.len(), length - self.pending.len());
            self.pending.reserve(more + 1);
            let read = self.stream.by_ref().take(more as u64).read_to_end(&mut self.pending);
            let line = || self.line + count_lines(&self.pending);
            self.ended = read.with_context(|| format!("cannot read past line {}", line()))? < more;
            self.unify_line_ends(start);
            if self.ended && !matches!(self.last_byte, b'\n' | b'\r') {
                self.pending.push(b'\n');
            }
        }
        Ok(())
    }

    /// Turns `\r\n` and `\r` into `\n`, from `start` on.
    fn unify_line_ends(&mut self, start: usize) {
        let (fresh, mut previous, mut kept) = (&mut self.pending[start..], self.last_byte, 0);
        self.last_byte = fresh.last().copied().unwrap_or(previous);
        if previous == b'\r' || memchr(b'\r', fresh).is_some() {
            for index in 0..fresh.len() {
                let byte = fresh[index];
                fresh[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(byte != b'\n' || previous != b'\r');
                previous = byte;
            }
            self.pending.truncate(start + kept);
        }
    }
}

/// The length of the whole lines in `text`, if there are any.
pub fn last_line_end(text: &[u8]) -> Option<usize> {
    memrchr(b'\n', text).map(|end| end + 1)
}

pub fn count_lines(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}
