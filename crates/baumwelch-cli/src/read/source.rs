//! Opens a file or standard input as a stream of text, or maps it if it is Parquet or NumPy.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::formats;

pub const NOT_UTF8: &str = "the text is not UTF-8; save the file in that encoding";

/// The size of a block, and of the head from which a file's layout is inferred.
const BLOCK: usize = 1 << 20;

/// The most bytes in a row of a table, a FASTA title or a word.
const LONGEST_ROW: usize = 16 << 20;

type Stream = Box<dyn Read + Send>;

/// A line of one of the input files.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub file: usize,
    pub line: u64,
}

pub enum Source {
    Text(Text),
    Parquet(Bytes),
    Npy(Bytes),
}

impl Source {
    /// Opens `path`, where `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let (stream, seekable): (Stream, bool) = if path.as_os_str() == "-" {
            (Box::new(io::stdin()), false)
        } else {
            (Box::new(File::open(path)?), path.is_file())
        };
        let (mut magic, mut stream) = peek(stream)?;
        let compressed = magic.starts_with(b"\x1f\x8b");
        if compressed {
            (magic, stream) = peek(Box::new(MultiGzDecoder::new(stream)))?;
        }
        let source = match &magic[..] {
            [b'P', b'A', b'R', b'1', ..] => Self::Parquet,
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Self::Npy,
            _ => {
                return formats::refuse_binary(&magic)
                    .and_then(|()| Text::new(stream))
                    .map(Self::Text);
            }
        };
        // Neither is read from start to end, so a stream is copied first.
        let mut file =
            if seekable && !compressed { File::open(path) } else { tempfile::tempfile() }?;
        if !seekable || compressed {
            io::copy(&mut stream, &mut file)?;
        }
        // SAFETY: the map is only read, and like any input the file must not change meanwhile.
        #[allow(unsafe_code)]
        let map = unsafe { memmap2::Mmap::map(&file) }?;
        Ok(source(Bytes::from_owner(map)))
    }
}

/// The first bytes of a stream, and the whole stream.
fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut magic = Vec::new();
    stream.by_ref().take(16).read_to_end(&mut magic)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(stream))))
}

/// Text without its byte-order mark, in which every line, the last too, ends in `\n`.
pub struct Text {
    stream: Stream,
    /// Read, and not yet handed out.
    pending: Vec<u8>,
    /// The last byte of the stream so far, as it was there.
    last_byte: u8,
    ended: bool,
    /// The number of the line in which `pending` starts.
    line: u64,
}

/// A part of a text.
pub struct Block {
    pub bytes: Vec<u8>,
    pub first_line: u64,
}

impl Text {
    fn new(stream: Stream) -> Result<Self> {
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream);
        let stream = Box::new(decoded);
        let mut text =
            Self { stream, pending: Vec::new(), last_byte: b'\n', ended: false, line: 1 };
        text.read_more()?;
        if text.pending.trim_ascii().is_empty() && text.ended {
            bail!("the file is empty");
        }
        Ok(text)
    }

    /// The start of what is left.
    pub fn head(&self) -> &[u8] {
        &self.pending
    }

    /// Makes the head hold some lines even if they are very long.
    pub fn lengthen_head(&mut self) -> Result<()> {
        let is_short = |head: &[u8]| {
            head.len() < 2 * LONGEST_ROW && memchr::memchr_iter(b'\n', head).nth(10).is_none()
        };
        while !self.ended && is_short(&self.pending) {
            self.read_more()?;
        }
        Ok(())
    }

    /// Drops some lines of the head.
    pub fn skip_lines(&mut self, lines: u64) {
        let ends = memchr::memchr_iter(b'\n', &self.pending).take(lines as usize);
        self.split_off(ends.last().map_or(0, |end| end + 1));
    }

    /// The next block. `cut` gives the length of the longest prefix that may be handed out, or
    /// `None` if it needs more, which it gets up to a limit.
    pub fn next_block(&mut self, cut: impl Fn(&[u8]) -> Option<usize>) -> Result<Option<Block>> {
        loop {
            self.read_more()?;
            if self.pending.is_empty() {
                return Ok(None);
            }
            if let Some(length) = cut(&self.pending) {
                return Ok(Some(self.split_off(length)));
            }
            if self.ended {
                bail!("line {}: a quote opens here and never closes", self.line);
            }
            if self.pending.len() > LONGEST_ROW {
                let (line, limit) = (self.line, LONGEST_ROW >> 20);
                bail!("line {line}: longer than the limit of {limit} MiB, or a quote never closes");
            }
        }
    }

    fn split_off(&mut self, length: usize) -> Block {
        let rest = self.pending.split_off(length);
        let bytes = std::mem::replace(&mut self.pending, rest);
        let first_line = self.line;
        self.line += memchr::memchr_iter(b'\n', &bytes).count() as u64;
        Block { bytes, first_line }
    }

    fn read_more(&mut self) -> Result<()> {
        if self.ended {
            return Ok(());
        }
        let start = self.pending.len();
        self.pending.reserve(BLOCK + 1);
        let length = (self.stream.by_ref().take(BLOCK as u64))
            .read_to_end(&mut self.pending)
            .with_context(|| format!("cannot read past line {}", self.line))?;
        self.unify_line_ends(start);
        self.ended = length < BLOCK;
        if self.ended && !matches!(self.last_byte, b'\n' | b'\r') {
            self.pending.push(b'\n');
        }
        Ok(())
    }

    /// Turns `\r\n` and `\r` into `\n`, from `start` on.
    fn unify_line_ends(&mut self, start: usize) {
        let fresh = &mut self.pending[start..];
        if self.last_byte != b'\r' && memchr::memchr(b'\r', fresh).is_none() {
            self.last_byte = fresh.last().copied().unwrap_or(self.last_byte);
            return;
        }
        let (mut kept, mut previous) = (0, self.last_byte);
        for index in 0..fresh.len() {
            let byte = fresh[index];
            fresh[kept] = if byte == b'\r' { b'\n' } else { byte };
            kept += usize::from(!(byte == b'\n' && previous == b'\r'));
            previous = byte;
        }
        self.last_byte = previous;
        self.pending.truncate(start + kept);
    }
}
