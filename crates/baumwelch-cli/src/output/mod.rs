//! Everything that the command writes: results to standard output, the rest to standard error.

pub mod csv;
pub mod records;
pub mod text;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

pub type Sink<'a> = &'a mut (dyn Write + Send);

/// Passes `write` standard output, or a file that appears only once it is whole.
pub fn write_to(path: Option<&Path>, write: impl FnOnce(Sink) -> Result<()>) -> Result<()> {
    let Some(path) = path.filter(|path| path.as_os_str() != "-") else {
        let mut output = BufWriter::with_capacity(1 << 16, io::stdout());
        let written = match io::stdout().is_terminal() {
            true => write(&mut Escaping(&mut output)),
            false => write(&mut output),
        };
        if written.is_err() {
            // Dropping the writer whole would print the start of a result that failed.
            drop(output.into_parts());
            return written;
        }
        return Ok(output.flush()?);
    };
    let written = baumwelch::write_atomically(path, |file| {
        if path.extension().is_none_or(|extension| extension != "gz") {
            return write(file);
        }
        let mut compressed = BufWriter::new(GzEncoder::new(file, Compression::fast()));
        write(&mut compressed)?;
        compressed.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
        Ok(())
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Writes the control characters of the user's cells as escapes. Each write is whole characters.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(text::plain_lines(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn write_json(output: Sink, value: &impl Serialize) -> Result<()> {
    // As an I/O error, a closed pipe is recognised.
    serde_json::to_writer(&mut *output, value).map_err(io::Error::from)?;
    Ok(writeln!(output)?)
}

/// Whether `path` is a device, a pipe or a descriptor such as `/dev/stdout`, which is not replaced.
pub fn is_stream(path: &Path) -> bool {
    let in_folder = |folder: &&str| path.parent() == Some(Path::new(folder));
    ["/dev", "/dev/fd", "/proc/self/fd"].iter().any(in_folder) || (path.exists() && !path.is_file())
}

/// Fails, before any work is done, where `output` cannot be written or data would be lost.
pub fn check_target<'a>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let shown = output.display();
    ensure!(!output.is_dir(), "cannot write {shown}: it is a folder");
    if output.as_os_str() == "-" || is_stream(output) {
        return Ok(());
    }
    ensure!(
        output.extension().is_none_or(|end| end != "parquet" && end != "xlsx" && end != "npy"),
        "cannot write {shown}: the output is text, such as CSV"
    );
    let folder = output.parent().filter(|folder| !folder.as_os_str().is_empty());
    tempfile::tempfile_in(folder.unwrap_or(Path::new(".")))
        .with_context(|| format!("cannot write {shown}"))?;
    let Ok(target) = output.canonicalize() else { return Ok(()) };
    ensure!(!target.metadata()?.permissions().readonly(), "cannot write {shown}: it is read-only");
    let header = first_line(output).filter(|line| line.iter().any(u8::is_ascii_alphabetic));
    for input in inputs {
        let input = if input.as_os_str() == "-" { Path::new("/dev/stdin") } else { input };
        let is_input = input.canonicalize().is_ok_and(|path| path == target);
        ensure!(!is_input, "{shown} is an input; writing to it would destroy it");
        // The shell makes `-o *.csv` name the first data file as the output.
        ensure!(
            header.is_none() || is_stream(input) || first_line(input) != header,
            "{shown} has the header of an input, so it seems to hold data; choose another -o"
        );
    }
    Ok(())
}

/// The first line of a file, or its start.
fn first_line(path: &Path) -> Option<Vec<u8>> {
    BufReader::new(File::open(path).ok()?.take(1 << 16)).split(b'\n').next()?.ok()
}

/// Writes a line to standard error. Nothing can be done if that fails.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", text::plain_lines(&message.to_string()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_no_control_characters_but_tabs_and_line_ends() {
        let mut shown = Escaping(Vec::new());
        shown.write_all("é\t\x1b[2J\n\n\u{9b}1m".as_bytes()).unwrap();
        assert_eq!(String::from_utf8(shown.0).unwrap(), "é\t\\u{1b}[2J\n\n\\u{9b}1m");
    }
}
