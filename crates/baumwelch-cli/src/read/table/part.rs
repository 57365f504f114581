//! Parses a batch of rows, and joins the parts so made into columns.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::cell;
use super::dates::{DAY, DateFormat};
use super::order::Witness;
use super::sample::Sample;
use super::scan::{Batch, Cell};
use crate::options::Decimal;
use crate::output::text::quoted;
use crate::read::input::{CellKind, Column, Values};
use crate::read::labels::{Dictionary, LabelsBuilder, MISSING, translate};
use crate::read::numbers::{Numbers, Profile};
use crate::read::source::Place;
use crate::store::StoreBuilder;

/// What is made of each cell of a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Number,
    /// Days since 1970.
    Days,
    /// A number that tells the cell from others, for a column that is only to be judged.
    Key,
    /// Only a count of the dates, likewise.
    Dates,
    Label,
    /// The name of a sequence: a label that is never missing.
    Name,
}

impl Reader {
    pub fn of(kind: CellKind) -> Self {
        match kind {
            CellKind::Number | CellKind::Time => Self::Number,
            CellKind::Date => Self::Days,
            CellKind::Label => Self::Label,
        }
    }
}

/// A column to read.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    /// Its position in the file.
    pub index: usize,
    /// A later file may lack a column that is only to be judged.
    pub is_absent: bool,
    pub reader: Reader,
    /// For [`Reader::Dates`], how many more dates than other texts there have been.
    pub surplus: i64,
}

impl Field {
    fn is_number(&self) -> bool {
        matches!(self.reader, Reader::Number | Reader::Days | Reader::Key)
    }

    fn is_text(&self) -> bool {
        matches!(self.reader, Reader::Label | Reader::Name)
    }
}

/// How to read one file.
pub struct Plan {
    pub file: usize,
    pub sample: Sample,
    pub fields: Vec<Field>,
    pub witnesses: Vec<Witness>,
    /// `None` where the file leaves it open.
    pub decimal: Option<Decimal>,
    /// Those of any field that is read as days.
    pub date_formats: Vec<DateFormat>,
}

#[derive(Default)]
pub struct Part {
    /// Rows × the fields of numbers, and the profile of each.
    numbers: Vec<f64>,
    profiles: Vec<Profile>,
    /// For each field of text, codes into a dictionary of this part's own.
    pub labels: Vec<(Vec<u32>, Dictionary)>,
    /// Witnesses × rows.
    pub witnessed: Vec<Vec<f64>>,
    /// What it adds to the surplus of each field.
    pub surpluses: Vec<i64>,
}

impl Plan {
    pub fn parse(&self, batch: &Batch) -> Result<Part> {
        let numbers: Vec<_> = self.fields.iter().filter(|it| it.is_number()).collect();
        let places = || batch.lines.iter().map(|&line| Place { file: self.file, line }).enumerate();
        let numbers_in_part = vec![f64::NAN; batch.lines.len() * numbers.len()];
        let (mut part, mut buffer) =
            (Part { numbers: numbers_in_part, ..Part::default() }, Vec::new());
        for (position, field) in numbers.iter().enumerate() {
            let (column, mut profile) = (&batch.columns[field.index], Profile::default());
            for ((row, place), &cell) in
                places().zip(if field.is_absent { &[] } else { &column.cells[..] })
            {
                let value = match cell.number() {
                    _ if field.reader == Reader::Days => match cell.seconds() {
                        Some(seconds) => seconds / DAY,
                        None => DateFormat::agreed_days(
                            &self.date_formats,
                            column.text(cell, &mut buffer),
                        )
                        .with_context(|| self.at(field, batch, row))?,
                    },
                    Some(number) => number,
                    None if field.reader == Reader::Key => {
                        cell::key(column.text(cell, &mut buffer))
                    }
                    None => cell::number(column.text(cell, &mut buffer), self.decimal)
                        .with_context(|| self.at(field, batch, row))?,
                };
                profile.observe(value, place);
                part.numbers[row * numbers.len() + position] = value;
            }
            part.profiles.push(profile);
        }
        for field in self.fields.iter().filter(|it| it.is_text()) {
            let mut dictionary = Dictionary::default();
            let mut code = |cell: &[u8], place| match field.reader {
                Reader::Name if cell.is_empty() => {
                    bail!("the cell is empty, so the row belongs to no sequence")
                }
                Reader::Label if cell::is_missing(cell) => Ok(MISSING),
                _ => dictionary.code(cell, place),
            };
            let column = &batch.columns[field.index];
            let codes = places().zip(&column.cells).map(|((row, place), &cell)| {
                code(column.text(cell, &mut buffer), place)
                    .with_context(|| self.at(field, batch, row))
            });
            part.labels.push((codes.collect::<Result<_>>()?, dictionary));
        }
        let witnessed =
            Vec::from_iter(self.witnesses.iter().map(|it| it.read(&batch.columns[it.index])));
        let surpluses = self.fields.iter().map(|it| self.surplus(it, batch, &witnessed)).collect();
        Ok(Part { witnessed, surpluses, ..part })
    }

    fn surplus(&self, field: &Field, batch: &Batch, witnessed: &[Vec<f64>]) -> i64 {
        if field.reader != Reader::Dates || field.is_absent {
            return 0;
        }
        // A date that a witness has read is not read again.
        let is_own = |it: &Witness| it.index == field.index && it.reads_dates();
        let read = self.witnesses.iter().position(is_own).map(|it| &witnessed[it]);
        let (column, formats) = (&batch.columns[field.index], &self.sample.dates[field.index]);
        let mut buffer = Vec::new();
        let vote = |(row, &cell): (usize, &Cell)| {
            if matches!(cell, Cell::Moment(..)) || read.is_some_and(|it| !it[row].is_nan()) {
                return 1;
            }
            let text = column.text(cell, &mut buffer);
            if formats.iter().any(|it| it.seconds(text).is_some()) {
                1
            } else {
                -i64::from(cell::tells(text))
            }
        };
        column.cells.iter().enumerate().map(vote).sum()
    }

    /// The place of a bad cell, with a hint if the whole column or the whole row is at fault.
    fn at(&self, field: &Field, batch: &Batch, row: usize) -> String {
        let (line, heading) = (batch.lines[row], &self.sample.heading);
        let cells: Vec<_> =
            batch.columns.iter().filter_map(|it| Some(it.string(*it.cells.get(row)?))).collect();
        let may_be_header = heading.separator.is_some()
            && line <= heading.lines.end + 3
            && cells.len() > 1
            && !cells.concat().contains(|it: char| it.is_ascii_digit());
        let has_only_words = field.reader == Reader::Number
            && self.sample.dates[field.index].is_empty()
            && matches!(cell::count_numbers(self.sample.observed(field.index)), (0, 1..));
        let hint = if has_only_words {
            " (it holds only words; to model those, use the family categorical)".into()
        } else if may_be_header {
            format!(" (if this line is the header, say --header {line})")
        } else {
            String::new()
        };
        format!("line {line}, column {}{hint}", quoted(&field.name))
    }
}

/// The parts so far, of each field but dates and the sequence column.
#[derive(Default)]
pub struct ColumnsBuilder {
    numbers: StoreBuilder<f64>,
    profiles: Vec<Profile>,
    labels: Vec<LabelsBuilder>,
}

impl ColumnsBuilder {
    pub fn append(&mut self, part: Part) -> Result<()> {
        self.profiles.resize(part.profiles.len(), Profile::default());
        self.profiles.iter_mut().zip(part.profiles).for_each(|(all, later)| all.extend(later));
        self.labels.resize_with(part.labels.len(), LabelsBuilder::default);
        for (labels, (mut codes, dictionary)) in self.labels.iter_mut().zip(part.labels) {
            translate(&mut codes, &labels.dictionary.merge(&dictionary.symbols)?);
            labels.extend(&codes)?;
        }
        self.numbers.extend(&part.numbers)
    }

    /// `order` has the row of each step, where the two differ.
    pub fn finish(self, fields: &[Field], order: Option<&[usize]>) -> Result<Vec<Column>> {
        let (numbers, width) = (self.numbers.finish()?, self.profiles.len());
        let table = Arc::new(order.map(|order| numbers.gather(order)).unwrap_or(Ok(numbers))?);
        let mut numbers = self.profiles.into_iter().enumerate().map(|(index, profile)| {
            Ok(Values::Numbers(Numbers { table: table.clone(), width, index, profile }))
        });
        let mut labels = self.labels.into_iter().map(|it| it.finish(order).map(Values::Labels));
        let column = |field: &Field| {
            let values = if field.is_text() { labels.next() } else { numbers.next() }?;
            Some(values.map(|values| Column { name: field.name.clone(), values }))
        };
        fields.iter().filter(|it| it.reader != Reader::Dates).map_while(column).collect()
    }
}
