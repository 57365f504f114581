//! Parses a batch of rows, and joins the parts so made into columns.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::cell;
use super::order::Witness;
use super::sample::Sample;
use super::scan::Batch;
use crate::options::Decimal;
use crate::output::text::quoted;
use crate::read::input::{Column, Values};
use crate::read::labels::{Dictionary, LabelsBuilder, MISSING, translate};
use crate::read::numbers::{Numbers, Profile};
use crate::read::source::Place;
use crate::store::StoreBuilder;

/// What is made of each cell of a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Number,
    /// A number that tells the cell from others, for a column that is only to be judged.
    Key,
    /// 1 for a date and 0 for other text, likewise.
    IsDate,
    /// Nothing, where a later file lacks such a column.
    Absent,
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
    pub reader: Reader,
}

impl Field {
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
}

#[derive(Default)]
pub struct Part {
    /// Rows × the fields that are not text, and the profile of each.
    numbers: Vec<f64>,
    profiles: Vec<Profile>,
    /// For each other field, codes into a dictionary of this part's own.
    pub labels: Vec<(Vec<u32>, Dictionary)>,
    /// Witnesses × rows.
    pub witnessed: Vec<Vec<f64>>,
}

impl Plan {
    pub fn parse(&self, batch: &Batch) -> Result<Part> {
        let (texts, numbers): (Vec<_>, Vec<_>) = self.fields.iter().partition(|it| it.is_text());
        let places = || batch.lines.iter().map(|&line| Place { file: self.file, line }).enumerate();
        let mut part =
            Part { numbers: vec![0.0; batch.lines.len() * numbers.len()], ..Part::default() };
        let witness = |it: &Witness| it.read(&batch.columns[it.index]);
        let (witnessed, mut buffer) =
            (Vec::from_iter(self.witnesses.iter().map(witness)), Vec::new());
        for (position, field) in numbers.iter().enumerate() {
            let (column, mut profile) = (&batch.columns[field.index], Profile::default());
            // A date that a witness has read is not read again.
            let is_own = |it: &Witness| it.index == field.index && it.reads_dates();
            let dates = self.witnesses.iter().position(is_own).map(|it| &witnessed[it]);
            let is_date = |row: usize| dates.is_some_and(|dates| !dates[row].is_nan());
            for ((row, place), &cell) in places().zip(&column.cells) {
                let value = match (field.reader, cell.number()) {
                    (Reader::Number | Reader::Key, Some(number)) => number,
                    (Reader::IsDate, _) if is_date(row) || cell.seconds().is_some() => 1.0,
                    _ => (self.number(field, column.text(cell, &mut buffer)))
                        .with_context(|| self.at(field, batch, row))?,
                };
                profile.observe(value, place);
                part.numbers[row * numbers.len() + position] = value;
            }
            part.profiles.push(profile);
        }
        for field in texts {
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
        Ok(Part { witnessed, ..part })
    }

    #[inline(always)]
    fn number(&self, field: &Field, cell: &[u8]) -> Result<f64> {
        let formats = || self.sample.dates[field.index].iter();
        Ok(match field.reader {
            Reader::Number => cell::number(cell, self.decimal)?,
            Reader::Key => cell::key(cell),
            Reader::IsDate if cell::tells(cell) => {
                formats().any(|it| it.seconds(cell).is_some()).into()
            }
            _ => f64::NAN,
        })
    }

    /// The place of a bad cell. A row near the top that has no digit may be the true header.
    fn at(&self, field: &Field, batch: &Batch, row: usize) -> String {
        let (line, heading) = (batch.lines[row], &self.sample.heading);
        let cells: Vec<_> =
            batch.columns.iter().filter_map(|it| Some(it.string(*it.cells.get(row)?))).collect();
        let is_near_top = heading.separator.is_some() && line <= heading.lines.end + 3;
        let hint = match is_near_top
            && cells.len() > 1
            && !cells.concat().contains(|it: char| it.is_ascii_digit())
        {
            true => format!(" (if this line is the header, say --header {line})"),
            false => String::new(),
        };
        format!("line {line}, column {}{hint}", quoted(&field.name))
    }
}

/// The parts so far, of each field but the sequence column.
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
        fields.iter().map_while(column).collect()
    }
}
