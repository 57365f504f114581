//! The options that say how to read the input.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Input")]
pub struct Reading {
    /// CSV, TSV, Parquet, .npy, FASTA or text, gzipped or not; - is standard input
    #[arg(value_name = "FILE", required = true, help_heading = None)]
    pub files: Vec<PathBuf>,
    /// The columns to model [default: the model's, or inferred]
    #[arg(short, long, value_name = "A,B", value_delimiter = ',', value_parser = trimmed)]
    #[arg(help_heading = None)]
    pub columns: Vec<String>,
    /// Rows with the same value in this column are one sequence [default: each file is one]
    #[arg(long, value_name = "NAME", help_heading = None)]
    pub sequence_column: Option<String>,
    /// The order of the steps [default: as in training, or the file's if its dates and ids agree]
    #[arg(long, hide_possible_values = true, value_name = "file|reverse")]
    pub order: Option<Order>,
    /// The state of each row where it is known; other cells are empty
    #[arg(long, value_name = "NAME")]
    pub state_column: Option<String>,
    /// The weight of each sequence, the same in all its rows
    #[arg(long, value_name = "NAME")]
    pub weight_column: Option<String>,
    /// What one symbol of plain text is [default: the model's, or character]
    #[arg(long, value_name = "UNIT")]
    pub by: Option<Unit>,
    /// The letters of FASTA [default: from the file's name, or inferred]
    #[arg(long, hide_possible_values = true, value_name = "dna|rna|protein", ignore_case = true)]
    pub alphabet: Option<Alphabet>,
    /// Whether symbols that differ only in letter case are different
    #[arg(long, hide_possible_values = true, value_name = "keep|ignore")]
    pub case: Option<Case>,
    /// What to do with a symbol that the model does not have
    #[arg(
        long,
        default_value = "error",
        hide_possible_values = true,
        value_name = "error|missing"
    )]
    pub unknown: Unknown,
    /// The kind of input [default: inferred]
    #[arg(long, hide_possible_values = true, value_name = "table|fasta|text")]
    pub format: Option<Kind>,
    /// The character between cells, or "tab"; a space means any run of them [default: inferred]
    #[arg(long, value_name = "CHAR", value_parser = separator)]
    pub separator: Option<u8>,
    /// The decimal mark [default: inferred]
    #[arg(long, hide_possible_values = true, value_name = "point|comma")]
    pub decimal: Option<Decimal>,
    /// The line that names the columns, or 0 if none does [default: inferred]
    #[arg(long, value_name = "LINE")]
    pub header: Option<usize>,
    /// Whether an empty row among the data is a step with nothing observed
    #[arg(long, hide_possible_values = true, value_name = "missing|skip")]
    pub empty_rows: Option<EmptyRows>,
    /// Whether to keep any column of times, for the axes of charts.
    #[arg(skip)]
    pub keep_times: bool,
}

impl Reading {
    /// Whether any option is about columns or rows, so that the input must be a table.
    pub fn names_columns(&self) -> bool {
        let others = [&self.sequence_column, &self.state_column, &self.weight_column];
        !self.columns.is_empty()
            || self.order == Some(Order::Reverse)
            || others.iter().any(|name| name.is_some())
    }
}

/// How the training data were read, so that later commands need no options.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InputNotes {
    pub format: Option<Kind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Unit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<Case>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequence_column: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<Order>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<Decimal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub empty_rows: Option<EmptyRows>,
}

/// A kind of input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    #[value(aliases = ["csv", "tsv", "parquet", "npy"])]
    Table,
    Fasta,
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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Alphabet {
    Dna,
    Rna,
    Protein,
    /// DNA or RNA, whichever the letters are.
    #[value(skip)]
    Nucleotide,
}

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    Point,
    Comma,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EmptyRows {
    Missing,
    Skip,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Case {
    Keep,
    Ignore,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    File,
    Reverse,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Unknown {
    #[default]
    Error,
    Missing,
}

pub fn trimmed(name: &str) -> Result<String, &'static str> {
    Ok(name.trim().to_owned())
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected one ASCII character, or \"tab\""),
    }
}
