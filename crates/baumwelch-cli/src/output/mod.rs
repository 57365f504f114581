//! Everything that the command writes: results to standard output, the rest to standard error.

pub mod summary;
pub mod table;
pub mod text;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

pub type Sink<'a> = &'a mut (dyn Write + Send);

/// Passes `write` standard output, or a file that appears only once it is whole.
pub fn write_to(path: Option<&Path>, write: impl FnOnce(Sink) -> Result<()>) -> Result<()> {
    let Some(path) = path.filter(|&path| path != "-") else {
        let mut output = BufWriter::with_capacity(1 << 16, io::stdout());
        write(&mut output)?;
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

pub fn write_json(output: Sink, value: &impl Serialize) -> Result<()> {
    // As an I/O error, a closed pipe is recognised.
    serde_json::to_writer(&mut *output, value).map_err(io::Error::from)?;
    Ok(writeln!(output)?)
}

/// Fails, before any work is done, where `output` is one of the `inputs` or cannot be written.
pub fn check_target<'a>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    if output == "-" {
        return Ok(());
    }
    let shown = output.display();
    ensure!(!output.is_dir(), "cannot write {shown}: it is a folder");
    if output.is_file() || !output.exists() {
        let folder = output.parent().filter(|folder| !folder.as_os_str().is_empty());
        tempfile::tempfile_in(folder.unwrap_or(Path::new(".")))
            .with_context(|| format!("cannot write {shown}"))?;
    }
    if let Ok(target) = output.canonicalize() {
        let is_input =
            inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|path| path == target));
        ensure!(!is_input, "{shown} is an input; writing to it would destroy it");
    }
    Ok(())
}

/// Writes a line to standard error. Nothing can be done if that fails.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}
