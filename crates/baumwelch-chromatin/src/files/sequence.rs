//! A binary file in memory, with its marks as bits.

use std::ops::Range;
use std::path::{Path, PathBuf};

use baumwelch::Dataset;

use crate::error::{Error, Result};
use crate::files::bins::{BinFile, BinReader};
use crate::files::calls::{Bins, parse_calls};
use crate::files::input::{files_containing, listed};
use crate::files::output::suffixed;
use crate::flags::{Arguments, Flag};

pub(crate) const FILE_LIST: Flag = ("-f filelist", "use only the files of inputdir listed here");

/// The binary files of `directory`, or those that `-f` lists, sorted by name.
pub(crate) fn binary_files(arguments: &Arguments, directory: &Path) -> Result<Vec<BinFile>> {
    let mut paths = match arguments.file("-f") {
        Some(list) => listed(directory, list)?,
        None => files_containing(directory, "_binary")?,
    };
    paths.sort();
    paths.dedup();
    let has_twin = |path: &&PathBuf| paths.binary_search(&suffixed(path, ".gz")).is_ok();
    if let Some(path) = paths.iter().find(has_twin) {
        let cause = "it is here gzipped as well, and would count twice; remove one of the two";
        return Err(Error::in_file(path, cause));
    }
    BinFile::scan(paths)
}

pub(crate) struct Sequence {
    path: PathBuf,
    /// The bins, as the engine reads them. They keep the layout that its first E-step makes.
    pub bins: Dataset<'static>,
}

impl Sequence {
    pub fn read(file: &BinFile) -> Result<Self> {
        let BinReader { header, mut lines } = file.open()?;
        let width = header.marks.len();
        let (mut bins, mut row, mut text) = (Bins::new(width), Vec::new(), Vec::new());
        while let Some(line) = lines.next()? {
            parse_calls(&line, width, &mut row)?;
            line.bytes.clone_into(&mut text);
            bins.push(&row, 1 + lines.skip_repeats(&text));
        }
        if !(1..u32::MAX as usize).contains(&bins.len()) {
            let cause = "expected 1 to 2^32 bins after the two header lines";
            return Err(Error::in_file(&file.path, cause));
        }
        let bins = bins.finish().and_then(Dataset::new);
        Ok(Self {
            path: file.path.clone(),
            bins: bins.map_err(|it| Error::in_file(&file.path, it))?,
        })
    }

    /// A copy of some of its bins.
    pub fn part(&self, bins: Range<usize>) -> Result<Self> {
        let bins = self.bins.select(&[bins]).map_err(|error| self.failure(error))?;
        Ok(Self { path: self.path.clone(), bins })
    }

    /// The words of the marks that are present in each bin.
    pub fn present(&self) -> impl Iterator<Item = &[u64]> {
        let rows = &self.bins.parts()[0];
        (0..rows.n_rows()).map(|bin| rows.present_bits(bin).expect("they were read as bits"))
    }

    /// Restates an error of the engine in terms of this file.
    pub fn failure(&self, error: baumwelch::Error) -> Error {
        match error {
            baumwelch::Error::Impossible { position, .. } => {
                let cause = "the model gives probability 0 to the bins up to this one";
                Error::at_line(&self.path, position as u64 + 3, cause)
            }
            error => Error::in_file(&self.path, error),
        }
    }
}
