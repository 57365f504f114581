//! What the reader is asked for, and what it gives back.

use anyhow::Result;

use super::labels::Labels;
use super::lines::Lines;
use super::numbers::Numbers;
use super::rows::{Rows, Sequences};
use super::source::Source;
use super::times::Times;
use crate::options::{Alphabet, InputNotes, Kind, Reading};

/// How the cells of a column are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellKind {
    Number,
    Label,
    /// Days since 1970.
    Date,
    /// Dates if the column holds those, and else numbers.
    Time,
}

/// The name of a covariate, and how to read it; inferred if `None`.
pub type CovariateColumn = (String, Option<CellKind>);

/// What to read.
pub struct Request<'a> {
    pub reading: &'a Reading,
    /// How the model's training data were read. It applies where `reading` is silent.
    pub usual: &'a InputNotes,
    /// The features; inferred if there are none, unless the covariates are all that is wanted.
    pub columns: &'a [String],
    pub covariates: &'a [CovariateColumn],
    pub only_covariates: bool,
    /// Whether a covariate is the time, so that no other column says in which order the rows are.
    pub has_time: bool,
    /// How to read a feature, from its position and name; inferred if `None`.
    pub cell_kind: &'a dyn Fn(usize, &str) -> Option<CellKind>,
    pub keep_rows: bool,
}

impl Request<'_> {
    pub fn infers_features(&self) -> bool {
        self.columns.is_empty() && !self.only_covariates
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

/// Passes its argument the number and the content of each input file.
pub type EachFile<'a> =
    &'a mut dyn FnMut(&mut dyn FnMut(usize, &mut Source) -> Result<()>) -> Result<()>;

/// The content of all input files. Every column has one value for each step.
#[derive(Default)]
pub struct Input {
    pub kind: Kind,
    pub files: Vec<String>,
    /// That of FASTA, if an option or the file's name gives it.
    pub alphabet: Option<Alphabet>,
    pub sequences: Sequences,
    pub sequence_column: Option<String>,
    pub features: Vec<Column>,
    pub covariates: Vec<Column>,
    pub states: Option<Column>,
    pub weights: Option<Column>,
    /// Those of a table.
    pub lines: Option<Lines>,
    /// A table's rows, if they were asked for.
    pub rows: Option<Rows>,
    /// Its column of times, if that was asked for and it has one.
    pub times: Option<Times>,
    /// Sentences for the user on what was skipped or left out.
    pub notes: Vec<String>,
    /// Whether a column was read as dates.
    pub has_dates: bool,
    /// A sentence on a column of times that are clearly uneven, if there is one.
    pub uneven_times: Option<String>,
}
