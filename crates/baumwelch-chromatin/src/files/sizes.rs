//! The file of chromosome lengths.

use std::path::Path;

use indexmap::IndexMap;

use crate::error::{Error, Result, quote};
use crate::files::input::for_each_line;

/// Lengths in bases by chromosome, in the file's order.
pub(crate) type Sizes = IndexMap<String, i64>;

/// Reads rows of `chromosome length`. Further columns, as in a FASTA index, are ignored.
pub(crate) fn read_sizes(path: &Path) -> Result<Sizes> {
    let mut sizes = Sizes::new();
    for_each_line(path, |line| {
        let cells = line.cells(2..=usize::MAX, "chromosome length")?;
        let length = line.coordinate(cells[1].as_bytes())?;
        if length < 0 || cells[0].contains(' ') {
            return Err(line.unexpected(line.bytes, "a chromosome and its length"));
        }
        match sizes.insert(cells[0].to_owned(), length) {
            Some(earlier) if earlier != length => {
                Err(line.error(format!("{} already has the length {earlier}", quote(cells[0]))))
            }
            _ => Ok(()),
        }
    })?;
    if sizes.is_empty() {
        return Err(Error::in_file(path, "no chromosome is listed"));
    }
    Ok(sizes)
}
