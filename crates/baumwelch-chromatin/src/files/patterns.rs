//! A binary file in memory: its distinct rows, and for each bin the number of its row.

use std::path::{Path, PathBuf};

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::error::{Error, Result};
use crate::files::bins::{BinReader, Header, parse_call, parse_row};
use crate::files::input::{files_containing, listed};
use crate::flags::{Arguments, Flag};

pub(crate) const FILE_LIST: Flag = ("-f filelist", "use only the files of inputdir listed here");

/// The binary files of `directory`, or those that `-f` lists, sorted by name.
pub(crate) fn binary_files(arguments: &Arguments, directory: &Path) -> Result<Vec<PathBuf>> {
    let Some(list) = arguments.file("-f") else { return files_containing(directory, "_binary") };
    let mut paths = listed(directory, list)?;
    paths.sort();
    Ok(paths)
}

pub(crate) struct Patterns {
    pub header: Header,
    /// Each holds one call per mark: 0, 1 or missing.
    pub rows: Vec<Box<[u8]>>,
    /// An index into `rows` for each bin. There is at least one bin.
    pub codes: Vec<u32>,
}

impl Patterns {
    pub fn read(path: &Path) -> Result<Self> {
        let BinReader { header, mut lines } = BinReader::open(path)?;
        let mut rows = IndexSet::<Box<[u8]>, RandomState>::default();
        let (mut codes, mut row, mut text) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(line) = lines.next()? {
            parse_row(&line, header.marks.len(), &mut row, parse_call)?;
            let known = rows.get_index_of(row.as_slice());
            let code = known.unwrap_or_else(|| rows.insert_full(row.as_slice().into()).0);
            let code = u32::try_from(code).map_err(|_| line.error("too many distinct rows"))?;
            line.bytes.clone_into(&mut text);
            codes.extend(std::iter::repeat_n(code, 1 + lines.skip_repeats(&text)));
        }
        if codes.is_empty() {
            return Err(Error::in_file(path, "the file has no bins after its two header lines"));
        }
        Ok(Self { header, rows: rows.into_iter().collect(), codes })
    }
}
