//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

/// Writes a temporary file beside `path` and renames it over `path` once `write` has succeeded.
/// Any failure leaves an existing file as it was.
pub fn write_atomically<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<(), E>,
) -> Result<(), E> {
    // Through a symbolic link, replace what it points to.
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let fill = |file: &File| -> Result<(), E> {
        let mut writer = BufWriter::with_capacity(1 << 16, file);
        write(&mut writer)?;
        Ok(io::Write::flush(&mut writer)?)
    };
    let existing = path.metadata().ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        // A device or a pipe, such as /dev/null, must not be replaced.
        return fill(&File::options().write(true).open(path)?);
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    let temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    if let Some(existing) = existing {
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    fill(temporary.as_file())?;
    temporary.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}
