//! Reads the user's files into columns. Nothing here knows of models.

pub mod fasta;
mod formats;
pub mod input;
pub mod labels;
pub mod numbers;
pub mod rows;
pub mod source;
pub mod table;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use self::input::{Column, Input, Request, Values};
use self::labels::LabelsBuilder;
use self::rows::Sequences;
use self::source::Source;
use self::table::TableReader;
use crate::options::Kind;
use crate::output::text::plain;

/// Reads the files of `request`, which must all be of one kind.
pub fn read(request: &Request) -> Result<Input> {
    let (reading, paths) = (request.reading, &request.reading.files);
    let name = |path: &PathBuf| match path.to_string_lossy() {
        name if name == "-" => "stdin".into(),
        name => name.into_owned(),
    };
    let files: Vec<_> = paths.iter().map(name).collect();
    let (mut table, mut labels) = (TableReader::default(), LabelsBuilder::default());
    let (mut sequences, mut first_kind) = (Sequences::default(), None);
    for (file, (path, name)) in paths.iter().zip(&files).enumerate() {
        let mut read_file = || {
            let source = Source::open(path)?;
            let kind = infer_kind(path, &source, request, first_kind)?;
            let first = *first_kind.get_or_insert(kind);
            ensure!(kind == first, "this is {kind:?} input, and the first file is {first:?}");
            ensure!(kind == Kind::Fasta || reading.alphabet.is_none(), "--alphabet is for FASTA");
            let line_name =
                |line| if files.len() > 1 { format!("{name}:{line}") } else { format!("{line}") };
            let (before, unit) = (sequences.lengths.len(), reading.by.or(request.usual.by));
            match (kind, source) {
                (Kind::Table, source) => return table.read(source, file, name, request),
                _ if reading.names_columns() => {
                    bail!("only a table has columns and rows; see --format")
                }
                (Kind::Fasta, Source::Text(text)) => {
                    fasta::read(text, file, &mut labels, &mut sequences)?
                }
                (Kind::Text, Source::Text(text)) => {
                    text::read(text, file, unit, line_name, &mut labels, &mut sequences)?;
                }
                _ => bail!("a Parquet or NumPy file is a table"),
            }
            ensure!(sequences.lengths.len() > before, "there is no sequence in the file");
            Ok(())
        };
        read_file().with_context(|| plain(name))?;
    }
    let kind = first_kind.context("no file to read")?;
    if kind == Kind::Table {
        return table.finish(files, request);
    }
    let features = vec![Column { name: "symbol".into(), values: Values::Labels(labels.finish()?) }];
    let alphabet = reading.alphabet.or_else(|| fasta::named_alphabet(&extension(&paths[0])));
    Ok(Input { kind, files, alphabet, sequences, features, ..Input::default() })
}

/// In lower case, and without any `.gz` after it.
fn extension(path: &Path) -> String {
    let name = path.to_string_lossy().to_lowercase();
    name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, end)| end).into()
}

fn infer_kind(path: &Path, source: &Source, asked: &Request, first: Option<Kind>) -> Result<Kind> {
    let (reading, usual) = (asked.reading, asked.usual.format);
    let (Source::Text(text), None) = (source, reading.format) else {
        return Ok(reading.format.unwrap_or(Kind::Table));
    };
    if reading.by.or(asked.usual.by).is_none() {
        formats::refuse_structured_text(text.head())?;
    }
    Ok(match &extension(path)[..] {
        "csv" | "tsv" | "tab" => Kind::Table,
        _ if reading.by.is_some() => Kind::Text,
        "fa" | "fasta" | "fna" | "ffn" | "faa" | "fas" => Kind::Fasta,
        _ if fasta::is_fasta(text.head()) && usual != Some(Kind::Text) => Kind::Fasta,
        _ if reading.names_columns() || reading.separator.is_some() => Kind::Table,
        _ => match first.or(usual) {
            Some(Kind::Table) => Kind::Table,
            None if table::is_table(text.head()) => Kind::Table,
            _ => Kind::Text,
        },
    })
}
