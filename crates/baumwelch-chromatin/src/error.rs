//! What can go wrong, and how it is put to the user.

use std::fmt::Display;
use std::path::Path;

/// Why a command stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command line is wrong. The process exits with status 2.
    #[error("{0}")]
    Usage(String),
    /// A file is missing, malformed or cannot be written. The process exits with status 1.
    #[error("{0}")]
    Data(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::Data(format!("{}: {cause}", path.display()))
    }

    pub(crate) fn at_line(path: &Path, line: u64, cause: impl Display) -> Self {
        Self::Data(format!("{}, line {line}: {cause}", path.display()))
    }
}

/// Quotes the start of a field for a message, with control characters spelled out.
pub(crate) fn quote(field: impl AsRef<[u8]>) -> String {
    const LONGEST: usize = 60;
    let field = field.as_ref();
    let shown = String::from_utf8_lossy(&field[..field.len().min(LONGEST)]);
    format!("{shown:?}{}", if field.len() > LONGEST { "…" } else { "" })
}
