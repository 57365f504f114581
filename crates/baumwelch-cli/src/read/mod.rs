//! Reads the user's files into columns. Nothing here knows of models.

pub mod fasta;
pub mod labels;
pub mod numbers;
mod source;
pub mod table;
mod text;

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use self::labels::{Labels, LabelsBuilder};
use self::numbers::Numbers;
use self::source::Source;
use self::table::{CellKind, Rows, Table};
use crate::arguments::{Order, Reading};
use crate::output::text::plain;

const NOT_UTF8: &str = "the text is not UTF-8; save the file in that encoding";

/// A kind of input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// CSV, TSV or Parquet
    #[value(aliases = ["csv", "tsv", "parquet"])]
    Table,
    /// DNA, RNA or protein
    Fasta,
    /// A sequence on each line
    Text,
}

/// What one symbol of plain text is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    #[default]
    #[value(alias = "char")]
    Character,
    Word,
}

/// A line of one of the input files.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub file: usize,
    pub line: u64,
}

/// What to read.
pub struct Request<'a> {
    pub reading: &'a Reading,
    /// The kind of a file whose name and first bytes leave it open.
    pub usual_kind: Option<Kind>,
    /// Without one, text is read by character unless it seems to be made of words.
    pub unit: Option<Unit>,
    /// The features; inferred if there are none.
    pub columns: &'a [String],
    /// How to read a feature, from its position and name; inferred if `None`.
    pub cell_kind: &'a dyn Fn(usize, &str) -> Option<CellKind>,
    /// Groups the rows if the table has it and the user named no other.
    pub usual_sequence_column: Option<&'a str>,
    /// Without one, a table is refused if its rows seem to be out of order.
    pub order: Option<Order>,
    pub keep_rows: bool,
}

/// The names and lengths of sequences that lie end to end.
#[derive(Default)]
pub struct Sequences {
    pub names: Vec<String>,
    pub lengths: Vec<usize>,
}

impl Sequences {
    /// Appends those of `sequences` that are not empty.
    fn extend(&mut self, sequences: impl IntoIterator<Item = (String, usize)>) {
        for (name, length) in sequences.into_iter().filter(|&(_, length)| length > 0) {
            self.names.push(name);
            self.lengths.push(length);
        }
    }

    pub fn steps(&self) -> usize {
        self.lengths.iter().sum()
    }

    /// The name and the steps of each sequence.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        let steps = |end: &mut usize, length| Some(std::mem::replace(end, *end + length)..*end);
        self.names.iter().map(String::as_str).zip(self.lengths.iter().scan(0, steps))
    }
}

pub struct Column {
    pub name: String,
    pub values: Values,
}

pub enum Values {
    Numbers(Numbers),
    Labels(Labels),
}

/// The content of all input files. Every column has one value for each step.
pub struct Input {
    pub kind: Kind,
    pub files: Vec<String>,
    pub sequences: Sequences,
    pub sequence_column: Option<String>,
    pub features: Vec<Column>,
    pub states: Option<Column>,
    pub weights: Option<Column>,
    /// A table's rows, if they were asked for.
    pub rows: Option<Rows>,
    pub skipped: Skipped,
}

/// What was passed over in a table.
#[derive(Default)]
pub struct Skipped {
    /// Rows of nothing but separators.
    pub empty_rows: usize,
    /// Rows above the header.
    pub title_rows: usize,
    /// The columns that were not chosen, where the user named none.
    pub columns: Vec<String>,
}

/// Reads `paths`, which must all be of one kind.
pub fn read(paths: &[PathBuf], request: &Request) -> Result<Input> {
    let name =
        |path: &PathBuf| if path == "-" { "stdin".into() } else { path.display().to_string() };
    let files: Vec<_> = paths.iter().map(name).collect();
    let (mut table, mut labels) = (Table::default(), LabelsBuilder::default());
    let mut sequences = Sequences::default();
    let mut first_kind = None;
    for (file, (path, name)) in paths.iter().zip(&files).enumerate() {
        let mut read_file = || {
            let source = Source::open(path)?;
            let kind = infer_kind(path, &source, request, first_kind);
            let first = *first_kind.get_or_insert(kind);
            ensure!(kind == first, "this is {kind:?} input, and the first file is {first:?}");
            let line_name =
                |line| if files.len() > 1 { format!("{name}:{line}") } else { format!("{line}") };
            let before = sequences.lengths.len();
            match (kind, source) {
                (Kind::Table, source) => return table.read(source, file, name, request),
                _ if request.reading.names_columns() => {
                    bail!("only a table has columns and rows; see --format")
                }
                (_, Source::Text(text))
                    if request.reading.format.is_none() && fasta::is_fastq(text.head().0) =>
                {
                    bail!("this is FASTQ; convert it to FASTA, as `seqtk seq -a` does")
                }
                (Kind::Fasta, Source::Text(text)) => {
                    fasta::read(text, file, &mut labels, &mut sequences)?
                }
                (Kind::Text, Source::Text(text)) => {
                    text::read(text, file, request.unit, line_name, &mut labels, &mut sequences)?;
                }
                (_, Source::Parquet(_)) => bail!("a Parquet file is a table"),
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
    let (sequence_column, states, weights, rows, skipped) = Default::default();
    Ok(Input { kind, files, sequences, sequence_column, features, states, weights, rows, skipped })
}

fn infer_kind(path: &Path, source: &Source, request: &Request, first: Option<Kind>) -> Kind {
    let reading = request.reading;
    let Source::Text(text) = source else { return reading.format.unwrap_or(Kind::Table) };
    let name = path.to_string_lossy().to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, end)| end);
    let (head, _) = text.head();
    match (reading.format, extension) {
        (Some(kind), _) => kind,
        (_, "csv" | "tsv" | "tab") => Kind::Table,
        _ if reading.by.is_some() => Kind::Text,
        (_, "fa" | "fasta" | "fna" | "faa" | "fas") => Kind::Fasta,
        _ if fasta::is_fasta(head) && request.usual_kind != Some(Kind::Text) => Kind::Fasta,
        _ if reading.names_columns() || reading.separator.is_some() => Kind::Table,
        _ => match first.or(request.usual_kind) {
            Some(Kind::Table) => Kind::Table,
            None if table::is_table(head) => Kind::Table,
            _ => Kind::Text,
        },
    }
}
