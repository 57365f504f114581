//! A binary file in memory: its distinct rows, and for each bin the number of its row.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use baumwelch::{Dataset, Engine, Integers, Observations};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::error::{Error, Result};
use crate::files::bins::{BinFile, BinReader, MISSING, parse_call, parse_row};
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
    /// The distinct rows, with one column per mark.
    pub rows: Arc<Observations<'static>>,
    /// An index into `rows` for each bin. There is at least one bin.
    pub codes: Integers<'static>,
}

impl Sequence {
    pub fn read(file: &BinFile) -> Result<Self> {
        let BinReader { header, mut lines } = file.open()?;
        let width = header.marks.len();
        let mut rows = IndexSet::<Box<[u8]>, RandomState>::default();
        let (mut codes, mut row, mut text) = (Vec::<u32>::new(), Vec::new(), Vec::new());
        while let Some(line) = lines.next()? {
            parse_row(&line, width, &mut row, parse_call)?;
            let known = rows.get_index_of(row.as_slice());
            let code = known.unwrap_or_else(|| rows.insert_full(row.as_slice().into()).0);
            line.bytes.clone_into(&mut text);
            codes.extend(std::iter::repeat_n(code as u32, 1 + lines.skip_repeats(&text)));
        }
        let fail = |cause: &str| Error::in_file(&file.path, cause);
        if !(1..u32::MAX as usize).contains(&codes.len()) {
            return Err(fail("expected 1 to 2^32 bins after the two header lines"));
        }
        let codes = Integers::narrowed(&codes, &Engine::new().with_threads(1));
        // The library reads a type's largest value as missing.
        let cells =
            rows.into_iter().flatten().map(|call| if call == MISSING { u8::MAX } else { call });
        let rows = Observations::integers(cells.collect::<Vec<u8>>(), width)
            .map_err(|error| Error::in_file(&file.path, error))?;
        let codes = codes.expect("there are fewer distinct rows than bins");
        Ok(Self { path: file.path.clone(), rows: rows.into(), codes })
    }

    /// The bins, as the engine reads them.
    pub fn dataset(&self) -> Result<Dataset<'_>> {
        let observations = Observations::coded(self.codes.view(), self.rows.clone());
        observations.and_then(Dataset::new).map_err(|error| self.failure(error))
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
