//! Some consecutive rows of a table, parsed by one worker.

use anyhow::{Result, bail, ensure};

use super::cell::{self, Decimal};
use crate::read::Place;
use crate::read::labels::{Dictionary, MISSING};
use crate::read::numbers::Profile;

/// How the cells of a column are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellKind {
    Number,
    Label,
    /// The name of a sequence: a label that is never missing.
    Name,
}

/// A column to read.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    /// Its position in the file.
    pub index: usize,
    pub kind: CellKind,
}

#[derive(Default)]
pub struct Part {
    /// One for each field.
    pub columns: Vec<Cells>,
    pub rows: usize,
    /// Rows of nothing but separators, which were skipped.
    pub empty_rows: usize,
    /// The rows as they will be written again, end to end, if they are kept.
    pub text: Vec<u8>,
    pub row_bytes: Vec<u32>,
}

impl Part {
    pub fn new(fields: &[Field]) -> Self {
        Self {
            columns: fields.iter().map(|field| Cells::new(field.kind)).collect(),
            ..Self::default()
        }
    }
}

pub enum Cells {
    Numbers {
        values: Vec<f64>,
        profile: Profile,
    },
    /// The codes belong to this part's own dictionary.
    Labels {
        codes: Vec<u32>,
        dictionary: Dictionary,
        required: bool,
    },
}

impl Cells {
    pub fn new(kind: CellKind) -> Self {
        match kind {
            CellKind::Number => Self::Numbers { values: Vec::new(), profile: Profile::default() },
            CellKind::Label | CellKind::Name => Self::Labels {
                codes: Vec::new(),
                dictionary: Dictionary::default(),
                required: kind == CellKind::Name,
            },
        }
    }

    #[inline(always)]
    pub fn push_text(&mut self, text: &[u8], decimal: Option<Decimal>, place: Place) -> Result<()> {
        match self {
            Self::Numbers { .. } => return self.push_number(cell::number(text, decimal)?, place),
            Self::Labels { required: true, .. } if text.is_empty() => {
                bail!("the cell is empty, so the row belongs to no sequence")
            }
            Self::Labels { codes, required: false, .. } if cell::is_missing(text) => {
                codes.push(MISSING);
            }
            Self::Labels { codes, dictionary, .. } => codes.push(dictionary.code(text, place)?),
        }
        Ok(())
    }

    /// Appends a value to a column of numbers, where NaN is missing.
    #[inline(always)]
    pub fn push_number(&mut self, value: f64, place: Place) -> Result<()> {
        let Self::Numbers { values, profile } = self else { bail!("expected a label") };
        ensure!(!value.is_infinite(), "{value} is not a finite number");
        profile.observe(value, place);
        values.push(value);
        Ok(())
    }
}
