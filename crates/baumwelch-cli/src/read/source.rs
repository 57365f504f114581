//! Opens a file or standard input, to be read from its start as often as need be.

use std::fs::File;
use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use tempfile::SpooledTempFile;

use super::formats::{self, Format};
use super::stream::{HEAD, Stream, Text};

pub const NOT_UTF8: &str = "the text is not UTF-8; save the file in that encoding";

/// The bytes of a pipe that may wait in memory. More go to a temporary file.
const SPOOL: usize = 16 << 20;

/// A line of one of the input files.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub file: usize,
    pub line: u64,
}

pub struct Source {
    /// That of the content, after any gzip.
    pub format: Format,
    origin: Origin,
    is_gzip: bool,
    /// All of the content, if it is short or [`Self::bytes`] has been called.
    content: Option<Bytes>,
}

enum Origin {
    File(File),
    Pipe(Pipe),
}

impl Source {
    /// Opens `path`, where `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let pipe =
            |rest| Origin::Pipe(Pipe { kept: SpooledTempFile::new(SPOOL), rest, keeps: true });
        let origin = match path {
            _ if path.as_os_str() == "-" => pipe(Box::new(io::stdin())),
            _ if path.is_file() => Origin::File(File::open(path)?),
            _ => pipe(Box::new(File::open(path)?)),
        };
        let mut source = Self { format: Format::Text, origin, is_gzip: false, content: None };
        source.is_gzip = formats::of(&source.start(16)?)? == Format::Gzip;
        let start = source.start(HEAD)?;
        source.format = formats::of(&start)?;
        ensure!(source.format != Format::Gzip, "this is gzipped twice; decompress it first");
        Ok(Self { content: (start.len() < HEAD).then(|| start.into()), ..source })
    }

    /// The text from its start. Unless it may be read `again`, a pipe keeps no more of it.
    pub fn text(&mut self, again: bool) -> Result<Text<'_>> {
        Ok(Text::new(self.stream(again)?))
    }

    /// All of the content, for a format that is not read from start to end.
    pub fn bytes(&mut self) -> Result<Bytes> {
        if self.content.is_none() {
            let file = match &self.origin {
                Origin::File(file) if !self.is_gzip => file.try_clone()?,
                _ => {
                    let mut copy = tempfile::tempfile().map_err(no_room)?;
                    let is_full = |it: &io::Error| matches!(it.kind(), StorageFull | QuotaExceeded);
                    let copied = io::copy(&mut self.stream(false)?, &mut copy);
                    copied.map_err(|it| if is_full(&it) { no_room(it) } else { it })?;
                    copy
                }
            };
            // SAFETY: the map is only read, and like any input the file must not change meanwhile.
            #[allow(unsafe_code)]
            let map = unsafe { memmap2::Mmap::map(&file) }?;
            self.content = Some(Bytes::from_owner(map));
        }
        Ok(self.content.clone().unwrap_or_default())
    }

    fn start(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        self.stream(true)?.take(length as u64).read_to_end(&mut start).map(|_| start)
    }

    fn stream(&mut self, again: bool) -> io::Result<Stream<'_>> {
        let raw: Stream = match (&self.content, &mut self.origin) {
            (Some(content), _) => return Ok(Box::new(&content[..])),
            (_, Origin::File(file)) => file.rewind().map(|()| Box::new(file))?,
            (_, Origin::Pipe(pipe)) => {
                pipe.keeps = again;
                pipe.kept.rewind().map(|()| Box::new(pipe))?
            }
        };
        Ok(if self.is_gzip { Box::new(MultiGzDecoder::new(raw)) } else { raw })
    }
}

/// Gives what has been kept of a pipe, and then the rest.
struct Pipe {
    kept: SpooledTempFile,
    rest: Stream<'static>,
    keeps: bool,
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let length @ 1.. = self.kept.read(buffer)? {
            return Ok(length);
        }
        let length = self.rest.read(buffer)?;
        if self.keeps {
            self.kept.write_all(&buffer[..length]).map_err(no_room)?;
        }
        Ok(length)
    }
}

fn no_room(error: io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    let folder = folder.display();
    io::Error::other(format!("cannot copy it to {folder} (TMPDIR chooses the folder): {error}"))
}
