//! The model file: readable JSON that names its format and version.

use std::io::{self, Write};
use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::hmm::Hmm;
use crate::atomic::write_atomically;
use crate::emission::Emission;
use crate::error::{Error, Result};

const FORMAT: &str = "baumwelch-hmm";
/// The newest format.
const VERSION: u64 = 3;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document<Name, Model> {
    format: Name,
    version: u64,
    model: Model,
}

/// What every version keeps, so that it can be read before the rest.
#[derive(Deserialize)]
#[serde(expecting = "a baumwelch model")]
struct Header {
    format: Option<String>,
    version: Option<u64>,
}

fn malformed(reason: impl ToString) -> Error {
    Error::invalid("not a readable model", reason.to_string())
}

impl Hmm {
    /// The text of the model file. Every number reads back to the same bits.
    pub fn to_json(&self) -> Result<String> {
        self.validate()?;
        let mut text = Vec::new();
        self.write_json(&mut text).map_err(malformed)?;
        String::from_utf8(text).map_err(malformed)
    }

    /// Reads and validates the text of a model file.
    pub fn from_json(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let header: Header = serde_json::from_str(text).map_err(malformed)?;
        if header.format.as_deref() != Some(FORMAT) {
            return Err(malformed(format!("it lacks \"format\": \"{FORMAT}\"")));
        }
        match header.version {
            Some(1..=VERSION) => {}
            Some(newer @ 1..) => {
                return Err(malformed(format!(
                    "it has format version {newer}, and this release reads up to version \
                     {VERSION}; upgrade baumwelch"
                )));
            }
            _ => return Err(malformed("it lacks a \"version\" of 1 or more")),
        }
        let document: Document<IgnoredAny, Self> = serde_json::from_str(text).map_err(malformed)?;
        document.model.validate()?;
        Ok(document.model)
    }

    /// Writes the model file. After a failure or a crash, an existing file is as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_at(path.as_ref())
    }

    /// Not generic, so that callers do not each compile the serialisation of every family.
    fn save_at(&self, path: &Path) -> Result<()> {
        self.validate()?;
        let written = write_atomically(path, |writer| {
            self.write_json(writer)?;
            writer.flush()?;
            // Pipes and devices cannot be synced.
            let file = writer.get_ref();
            if file.metadata()?.is_file() { file.sync_all() } else { Ok(()) }
        });
        written.map_err(|source| Error::Io { path: path.into(), source })
    }

    /// Reads and validates a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = std::fs::read_to_string(path)
            .map_err(|source| Error::Io { path: path.into(), source })?;
        Self::from_json(&text)
            .map_err(|source| Error::ModelFile { path: path.into(), source: source.into() })
    }

    /// The lowest version of the format that can hold the model.
    fn version(&self) -> u64 {
        let has_new_family = !self.emissions.iter().all(Emission::is_in_first_format);
        if !self.covariates.is_empty()
            || !self.chain.is_plain()
            || self.variational.is_some()
            || self.chain.durations.is_some()
            || has_new_family
        {
            3
        } else if !self.fixed.is_empty() || !self.shared.is_empty() {
            2
        } else {
            1
        }
    }

    fn write_json(&self, writer: &mut impl Write) -> io::Result<()> {
        let mut serializer = serde_json::Serializer::with_formatter(&mut *writer, Rows::default());
        Document { format: FORMAT, version: self.version(), model: self }
            .serialize(&mut serializer)?;
        writeln!(writer)
    }
}

/// Indented JSON in which a list of plain values, such as a row of a matrix, takes one line.
#[derive(Default)]
struct Rows {
    open: Vec<Container>,
}

struct Container {
    is_list: bool,
    spans_lines: bool,
}

impl Rows {
    fn next_line<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        write!(writer, "\n{:1$}", "", 2 * self.open.len())
    }

    fn item_line<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        if let Some(container) = self.open.last_mut() {
            container.spans_lines = true;
        }
        self.next_line(writer)
    }

    fn begin<W: ?Sized + Write>(&mut self, writer: &mut W, bracket: u8) -> io::Result<()> {
        if self.open.last().is_some_and(|outer| outer.is_list) {
            self.item_line(writer)?;
        }
        self.open.push(Container { is_list: bracket == b'[', spans_lines: false });
        writer.write_all(&[bracket])
    }

    fn end<W: ?Sized + Write>(&mut self, writer: &mut W, bracket: u8) -> io::Result<()> {
        if self.open.pop().is_some_and(|closed| closed.spans_lines) {
            self.next_line(writer)?;
        }
        writer.write_all(&[bracket])
    }
}

impl serde_json::ser::Formatter for Rows {
    fn begin_array<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.begin(writer, b'[')
    }

    fn end_array<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.end(writer, b']')
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        match self.open.last() {
            _ if first => Ok(()),
            Some(list) if list.spans_lines => out.write_all(b","),
            _ => out.write_all(b", "),
        }
    }

    fn begin_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.begin(writer, b'{')
    }

    fn end_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.end(writer, b'}')
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        if !first {
            out.write_all(b",")?;
        }
        self.item_line(out)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b": ")
    }
}
