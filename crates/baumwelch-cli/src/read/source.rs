//! Opens a file or standard input as one array of bytes, which the operating system pages in.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, ensure};
use bytes::Bytes;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::formats::{self, Format};
use crate::store::{Store, StoreBuilder};

pub const NOT_UTF8: &str = "the text is not UTF-8; save the file in that encoding";

/// The bytes from which the kind and the layout of a file are inferred.
pub const HEAD: usize = 1 << 20;

/// The most bytes in a row of a table, a FASTA title or a word.
pub const LONGEST_ROW: usize = 16 << 20;

/// A line of one of the input files.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub file: usize,
    pub line: u64,
}

/// The content of a file, decompressed. Text is UTF-8 whose lines end in `\n` or `\r\n`.
#[derive(Clone)]
pub struct Source {
    pub format: Format,
    pub bytes: Bytes,
}

impl Source {
    /// Opens `path`, where `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let mut bytes = match path {
            _ if path.as_os_str() == "-" => copy(io::stdin())?,
            // SAFETY: the map is only read, and like any input the file must not change meanwhile.
            #[allow(unsafe_code)]
            _ if path.is_file() => {
                Bytes::from_owner(unsafe { memmap2::Mmap::map(&File::open(path)?) }?)
            }
            _ => copy(File::open(path)?)?,
        };
        if formats::of(&bytes)? == Format::Gzip {
            bytes = copy(MultiGzDecoder::new(&bytes[..]))?;
        }
        let format = formats::of(&bytes)?;
        ensure!(format != Format::Gzip, "this is gzipped twice; decompress it first");
        Ok(Self { format, bytes: if format == Format::Text { text(bytes)? } else { bytes } })
    }
}

/// Keeps a stream, unless its first bytes show that it is of no use.
fn copy(mut stream: impl Read) -> Result<Bytes> {
    let (mut store, mut block) = (StoreBuilder::default(), Vec::new());
    stream.by_ref().take(HEAD as u64).read_to_end(&mut block)?;
    formats::of(&block)?;
    while !block.is_empty() {
        store.extend(&block)?;
        block.clear();
        stream.by_ref().take(HEAD as u64).read_to_end(&mut block)?;
    }
    Ok(Bytes::from_owner(store.finish()?))
}

/// Decodes UTF-16, drops a byte-order mark, and turns a lone `\r` into `\n`.
fn text(mut bytes: Bytes) -> Result<Bytes> {
    if matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        bytes = copy(DecodeReaderBytesBuilder::new().build(&bytes[..]))?;
    }
    let bytes = bytes.slice_ref(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
    ensure!(!bytes.trim_ascii().is_empty(), "the file is empty");
    let is_lone = |at: usize| bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
    if !memchr::memchr_iter(b'\r', &bytes).any(is_lone) {
        return Ok(bytes);
    }
    let byte = |at: usize| if is_lone(at) { b'\n' } else { bytes[at] };
    Ok(Bytes::from_owner(Store::build(bytes.len(), 1, |range, block| {
        block.extend(range.map(byte))
    })?))
}

/// The first `limit` bytes of `text`, without a last line that they cut short.
pub fn head(text: &[u8], limit: usize) -> &[u8] {
    let whole_lines = |head| &text[..memchr::memrchr(b'\n', head).map_or(limit, |end| end + 1)];
    text.get(..limit).map_or(text, whole_lines)
}

/// Fails for a row, a title or a word of more than [`LONGEST_ROW`] bytes.
pub fn check_length(text: &[u8], line: u64) -> Result<()> {
    let limit = LONGEST_ROW >> 20;
    ensure!(text.len() <= LONGEST_ROW, "line {line}: longer than the limit of {limit} MiB");
    Ok(())
}
