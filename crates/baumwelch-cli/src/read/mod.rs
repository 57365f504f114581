//! Reads the user's files into columns. Nothing here knows of models.

pub mod fasta;
mod formats;
pub mod input;
pub mod labels;
pub mod lines;
pub mod numbers;
pub mod rows;
pub mod source;
mod stream;
pub mod table;
mod text;
pub mod times;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use self::formats::Format;
use self::input::{Column, Input, Request, Values};
use self::labels::LabelsBuilder;
use self::rows::Sequences;
use self::source::Source;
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
    let mut first = Source::open(&paths[0]).with_context(|| plain(&files[0]))?;
    let kind =
        infer_kind(&paths[0], &mut first, request, None).with_context(|| plain(&files[0]))?;
    ensure!(kind == Kind::Fasta || reading.alphabet.is_none(), "--alphabet is for FASTA");
    // A table may be read twice, and a pipe can be opened only once.
    let mut kept = HashMap::from([(0, first)]);
    let mut each_file = |visit: &mut dyn FnMut(usize, &mut Source) -> Result<()>| {
        let mut read_file = |file: usize| {
            let mut source = kept.remove(&file).map_or_else(|| Source::open(&paths[file]), Ok)?;
            if file > 0 {
                let own = infer_kind(&paths[file], &mut source, request, Some(kind))?;
                ensure!(own == kind, "this is {own:?} input, and the first file is {kind:?}");
            }
            visit(file, &mut source)?;
            kept.extend((!paths[file].is_file()).then_some((file, source)));
            Ok::<_, anyhow::Error>(())
        };
        (0..paths.len()).try_for_each(|file| read_file(file).with_context(|| plain(&files[file])))
    };
    if kind == Kind::Table {
        return table::read(&mut each_file, &files, request).map(|input| Input { files, ..input });
    }
    let (mut labels, mut sequences) = (LabelsBuilder::default(), Sequences::default());
    each_file(&mut |file, source| {
        let prefix = if files.len() > 1 { format!("{}:", files[file]) } else { String::new() };
        let (before, unit) = (sequences.lengths.len(), reading.by.or(request.usual.by));
        match kind {
            _ if reading.names_columns() || !request.covariates.is_empty() => {
                bail!("only a table has columns and rows; see --format")
            }
            _ if source.format != Format::Text => bail!("a Parquet or NumPy file is a table"),
            Kind::Fasta => fasta::read(source.text(false)?, file, &mut labels, &mut sequences)?,
            _ => text::read(source.text(false)?, file, unit, &prefix, &mut labels, &mut sequences)?,
        }
        ensure!(sequences.lengths.len() > before, "there is no sequence in the file");
        Ok(())
    })?;
    let features =
        vec![Column { name: "symbol".into(), values: Values::Labels(labels.finish(None)?) }];
    let alphabet = reading.alphabet.or_else(|| fasta::named_alphabet(&extension(&paths[0])));
    Ok(Input { kind, files, alphabet, sequences, features, ..Input::default() })
}

/// In lower case, and without any `.gz` after it.
fn extension(path: &Path) -> String {
    let name = path.to_string_lossy().to_lowercase();
    name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, end)| end).into()
}

fn infer_kind(
    path: &Path,
    source: &mut Source,
    asked: &Request,
    first: Option<Kind>,
) -> Result<Kind> {
    let (reading, usual) = (asked.reading, asked.usual.format);
    if source.format != Format::Text {
        return Ok(reading.format.unwrap_or(Kind::Table));
    }
    let mut text = source.text(true)?;
    let head = text.head(0)?;
    if let Some(kind) = reading.format {
        return Ok(kind);
    }
    if reading.by.or(asked.usual.by).is_none() {
        formats::refuse_structured_text(head)?;
    }
    Ok(match &extension(path)[..] {
        "csv" | "tsv" | "tab" => Kind::Table,
        _ if reading.by.is_some() => Kind::Text,
        "fa" | "fasta" | "fna" | "ffn" | "faa" | "fas" => Kind::Fasta,
        _ if fasta::is_fasta(head) && usual != Some(Kind::Text) => Kind::Fasta,
        _ if reading.names_columns() || reading.separator.is_some() => Kind::Table,
        _ => match first.or(usual) {
            Some(Kind::Table) => Kind::Table,
            None if table::is_table(head) => Kind::Table,
            _ => Kind::Text,
        },
    })
}
