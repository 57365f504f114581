//! Some consecutive rows of a table, parsed by one worker, and the columns that they join.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::cell;
use super::order::Witness;
use crate::options::Decimal;
use crate::read::input::{CellKind, Column, Values};
use crate::read::labels::{Dictionary, LabelsBuilder, MISSING, translate};
use crate::read::numbers::{Numbers, Profile, fill_column};
use crate::read::source::Place;
use crate::store::StoreBuilder;

/// A column to read.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    /// Its position in the file.
    pub index: usize,
    pub kind: CellKind,
}

/// What to read of one file.
pub struct Plan {
    pub file: usize,
    pub fields: Vec<Field>,
    pub witnesses: Vec<Witness>,
    /// Whether the last field names the sequences.
    pub grouped: bool,
    pub keep_rows: bool,
}

#[derive(Default)]
pub struct Part {
    /// One for each field.
    pub columns: Vec<Cells>,
    /// Witnesses × rows.
    pub witnessed: Vec<Vec<f64>>,
    /// The line of each row.
    pub lines: Vec<u64>,
    /// The rows as they will be written again, end to end, if they are kept.
    pub text: Vec<u8>,
    pub row_bytes: Vec<u32>,
}

/// Takes the parts of a file in order.
pub type Append<'a> = &'a mut (dyn FnMut(Part) -> Result<()> + Send);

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

enum ColumnBuilder {
    /// The position of the column among the numbers.
    Numbers(usize, Profile),
    Labels(LabelsBuilder),
}

/// The values so far of each field but the sequence column.
#[derive(Default)]
pub struct ColumnsBuilder {
    columns: Vec<ColumnBuilder>,
    /// Rows of `width` numbers.
    numbers: StoreBuilder<f64>,
    width: usize,
}

impl ColumnsBuilder {
    pub fn new(fields: &[Field]) -> Self {
        let mut new = Self::default();
        for field in fields.iter().filter(|field| field.kind != CellKind::Name) {
            new.columns.push(match field.kind {
                CellKind::Number => ColumnBuilder::Numbers(new.width, Profile::default()),
                _ => ColumnBuilder::Labels(LabelsBuilder::default()),
            });
            new.width += usize::from(field.kind == CellKind::Number);
        }
        new
    }

    pub fn append(&mut self, columns: Vec<Cells>, rows: usize) -> Result<()> {
        let mut numbers = vec![0.0; rows * self.width];
        for (column, cells) in self.columns.iter_mut().zip(columns) {
            match (column, cells) {
                (ColumnBuilder::Numbers(index, so_far), Cells::Numbers { values, profile }) => {
                    fill_column(&mut numbers, self.width, *index, values.into_iter());
                    so_far.extend(profile);
                }
                (ColumnBuilder::Labels(labels), Cells::Labels { mut codes, dictionary, .. }) => {
                    translate(&mut codes, &labels.dictionary.merge(&dictionary.symbols)?);
                    labels.extend(&codes)?;
                }
                _ => unreachable!("parts and columns are made from the same fields"),
            }
        }
        self.numbers.extend(&numbers)
    }

    /// `order` has the row of each step, where the two differ.
    pub fn finish(self, fields: &[Field], order: Option<&[usize]>) -> Result<Vec<Column>> {
        let (numbers, width) = (self.numbers.finish()?, self.width);
        let table = Arc::new(order.map(|order| numbers.gather(order)).unwrap_or(Ok(numbers))?);
        let finish = |(builder, field): (ColumnBuilder, &Field)| {
            let values = match builder {
                ColumnBuilder::Numbers(index, profile) => {
                    Values::Numbers(Numbers { table: table.clone(), width, index, profile })
                }
                ColumnBuilder::Labels(labels) => {
                    let mut labels = labels.finish()?;
                    if let Some(order) = order {
                        labels.codes = labels.codes.gather(order)?;
                    }
                    Values::Labels(labels)
                }
            };
            Ok(Column { name: field.name.clone(), values })
        };
        self.columns.into_iter().zip(fields).map(finish).collect()
    }
}
