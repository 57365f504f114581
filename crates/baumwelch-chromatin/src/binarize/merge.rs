//! MergeBinary.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use crate::error::{Error, Result, quote};
use crate::files::bins::{
    BinFile, BinReader, BinWriter, Header, LAYOUT_FLAGS, by_key, end_row, parse_call, parse_row,
    parse_signal,
};
use crate::files::input::{Line, entries, files_containing, listed};
use crate::flags::{Arguments, Command};
use crate::parallel;

pub(crate) const MERGE_BINARY: Command = Command {
    name: "MergeBinary",
    summary: "Join the marks of the files in several subdirectories",
    flags: &[
        &[
            ("-f dirlist", "use only the subdirectories listed here, in this order"),
            ("-t type", "binary (the default), signal or controlsignal"),
        ],
        LAYOUT_FLAGS,
    ],
    positionals: "inputdir outputdir",
    run,
};

fn run(arguments: &Arguments) -> Result<()> {
    let kind = arguments.text("-t").unwrap_or("binary");
    if !["binary", "signal", "controlsignal"].contains(&kind) {
        let cause = format!("-t must be binary, signal or controlsignal, not {kind}");
        return Err(arguments.refuse(cause));
    }
    let (writer, input, output) =
        (BinWriter::new(arguments)?, arguments.path(0), arguments.path(1));
    let directories: Vec<PathBuf> = match arguments.file("-f") {
        Some(list) => listed(input, list)?,
        None => {
            entries(input)?.into_iter().filter(|path| path.is_dir() && path != output).collect()
        }
    };
    if directories.is_empty() {
        return Err(Error::in_file(input, "the directory has no subdirectories to merge"));
    }
    let scan = |path: &PathBuf| BinFile::scan(files_containing(path, &format!("_{kind}"))?);
    let sets = directories.iter().map(scan).collect::<Result<Vec<_>>>()?;
    let marks = joined_marks(&sets)?;
    let indexes = sets.iter().map(|files| by_key(files)).collect::<Result<Vec<_>>>()?;
    let keys: BTreeSet<_> = sets.iter().flatten().map(BinFile::key).collect();

    parallel::try_map(keys, |key @ (cell, chromosome)| {
        let mut parts = Vec::new();
        for ((files, index), directory) in sets.iter().zip(&indexes).zip(&directories) {
            let file = index.get(&key).map(|&file| Ok((file, file.open()?))).transpose()?;
            if file.is_none() {
                let directory = directory.display();
                let text = format!("{directory} lacks {cell} {chromosome}; its marks get 0 there");
                arguments.console.warning(&text);
            }
            parts.push(Part { file, width: files[0].header.marks.len() });
        }
        let header =
            Header { cell: cell.into(), chromosome: chromosome.into(), marks: marks[..].into() };
        writer.write(output, kind, &header, |rows, text| {
            for row in 0..rows {
                if !join_row(&mut parts, kind == "binary", text)? {
                    return Ok(row);
                }
            }
            Ok(rows)
        })
    })
    .map(drop)
}

/// The marks of each set in turn. The files of a set must agree, and no mark may recur.
fn joined_marks(sets: &[Vec<BinFile>]) -> Result<Vec<String>> {
    let (mut marks, mut seen) = (Vec::new(), HashSet::new());
    for files in sets {
        let first = &files[0];
        files.iter().try_for_each(|file| file.check_marks(first))?;
        if let Some(mark) = first.header.marks.iter().find(|&mark| !seen.insert(mark)) {
            return Err(Error::in_file(&first.path, format!("the mark {} recurs", quote(mark))));
        }
        marks.extend_from_slice(&first.header.marks);
    }
    Ok(marks)
}

/// The columns that one subdirectory contributes.
struct Part<'a> {
    file: Option<(&'a BinFile, BinReader)>,
    width: usize,
}

/// Appends the next joined row to `text`, unless all the files have ended.
fn join_row(parts: &mut [Part], binary: bool, text: &mut Vec<u8>) -> Result<bool> {
    let (start, mut ended, mut going) = (text.len(), None, None);
    for Part { file, width } in parts {
        let Some((file, reader)) = file else {
            text.extend(std::iter::repeat_n(b"0\t", *width).flatten());
            continue;
        };
        let Some(line) = reader.lines.next()? else {
            ended = Some(*file);
            continue;
        };
        going = Some(*file);
        let copy = |line: &Line, field: &[u8]| {
            text.extend(field.iter().chain(b"\t"));
            if binary {
                parse_call(line, field).map(drop)
            } else {
                parse_signal(line, field).map(drop)
            }
        };
        parse_row(&line, *width, &mut Vec::new(), copy)?;
    }
    match (ended, going) {
        (Some(short), Some(long)) => return Err(short.conflict("it has fewer bins than", long)),
        (None, _) => end_row(text),
        (Some(_), None) => text.truncate(start),
    }
    Ok(ended.is_none())
}
