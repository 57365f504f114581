//! Groups binary files into cells and chromosomes.

use std::path::Path;

use indexmap::IndexMap;

use super::Settings;
use crate::error::{Error, Result};
use crate::files::bins::{BinFile, by_key};
use crate::files::output::inside;

pub(crate) struct Cell<'a> {
    pub name: &'a str,
    pub(super) chromosomes: Vec<Chromosome<'a>>,
}

pub(super) struct Chromosome<'a> {
    pub name: &'a str,
    /// The chromosome that its first file names, and that file.
    pub first_piece: &'a str,
    pub path: &'a Path,
    /// Its pieces in order, as indices into the files.
    pub files: Vec<usize>,
}

/// Cells and their chromosomes come in the order of their first files.
pub(super) fn group<'a>(files: &'a [BinFile], settings: &Settings) -> Result<Vec<Cell<'a>>> {
    match by_key(files) {
        Err(error) if settings.writes_per_bin() || settings.rejoin => return Err(error),
        Err(error) => settings.outputs.console.warning(&error.to_string()),
        Ok(_) => {}
    }
    // Unless pieces are rejoined, each file is a chromosome, which its index keeps apart.
    let mut pieces = IndexMap::<_, Vec<(usize, usize)>>::new();
    for (index, file) in files.iter().enumerate() {
        let (cell, name) = file.key();
        let (key, number) = if settings.rejoin {
            let (whole, number) = split_piece(file)?;
            ((cell, whole, 0), number)
        } else {
            ((cell, name, index), 0)
        };
        pieces.entry(key).or_default().push((number, index));
    }
    if settings.rejoin {
        // The order that the files of whole chromosomes would have: `chr10_` precedes `chr1_`.
        pieces.sort_by_cached_key(|(cell, name, _), _| format!("{cell}_{name}_"));
    }

    let mut cells = IndexMap::<_, Vec<_>>::new();
    for ((cell, name, _), mut pieces) in pieces {
        // A name that cannot be written should not wait for the end of training.
        inside(settings.directory, cell)?;
        pieces.sort_unstable();
        if let Some(gap) = (0..pieces.len()).find(|&place| pieces[place].0 != place) {
            let cause = format!("the piece {name}.{gap} before it is missing");
            return Err(Error::in_file(&files[pieces[gap].1].path, cause));
        }
        let first = &files[pieces[0].1];
        cells.entry(cell).or_default().push(Chromosome {
            name,
            first_piece: &first.header.chromosome,
            path: &first.path,
            files: pieces.into_iter().map(|(_, index)| index).collect(),
        });
    }
    Ok(cells.into_iter().map(|(name, chromosomes)| Cell { name, chromosomes }).collect())
}

/// Splits `chr1.3` into `chr1` and 3.
pub(crate) fn split_piece(file: &BinFile) -> Result<(&str, usize)> {
    let parts = file.header.chromosome.rsplit_once('.');
    parts.and_then(|(whole, number)| Some((whole, number.parse().ok()?))).ok_or_else(|| {
        Error::at_line(&file.path, 1, "-splitrows needs pieces of chromosomes, named like chr1.0")
    })
}
