//! Reads tables: delimited text, Parquet and NumPy's `.npy`.
//!
//! The first rows of a file only propose how to read it. Each row is then used, or stops the
//! command, or is reported as skipped, and all the values of a column decide what it is.

mod cell;
mod choose;
mod dates;
mod delimited;
mod layout;
mod names;
mod npy;
mod order;
mod parquet;
mod part;
mod roles;
mod sample;
mod split;
mod typed;

use anyhow::{Context, Result, ensure};

use self::choose::Selection;
use self::layout::Layout;
pub use self::layout::is_table;
pub use self::names::same_name;
use self::order::{Course, Witness};
use self::part::{Cells, ColumnsBuilder, Part, Plan};
use self::sample::Sample;
use super::input::{CellKind, Input, Request};
use super::rows::{Grouping, RowsBuilder};
use super::source::Source;
use crate::options::{Decimal, Order};
use crate::output::csv::Dialect;
use crate::output::text::plain;

/// The rows of the files read so far.
#[derive(Default)]
pub struct TableReader {
    selection: Option<Selection>,
    columns: ColumnsBuilder,
    grouping: Grouping,
    rows: Option<RowsBuilder>,
    /// That of the last text file.
    decimal: Option<Decimal>,
    notes: Vec<String>,
}

impl TableReader {
    /// Appends one file. The first decides the columns; later ones are matched by name.
    pub fn read(
        &mut self,
        source: Source,
        file: usize,
        name: &str,
        request: &Request,
    ) -> Result<()> {
        self.grouping.start_file(name);
        let (mut courses, mut notes) = (Vec::new(), Vec::new());
        let mut read_typed = |table: &dyn typed::TypedTable| -> Result<_> {
            let plan = self.plan(&typed::sample(table)?, Dialect::CSV, file, request)?;
            typed::read(table, &plan, &mut |part| self.append(part, &plan, &mut courses))?;
            self.decimal = Some(Decimal::Point);
            Ok(plan)
        };
        let plan = match source {
            Source::Parquet(bytes) => read_typed(&parquet::Parquet::open(bytes)?)?,
            Source::Npy(bytes) => read_typed(&npy::Array::open(bytes)?)?,
            Source::Text(mut text) => {
                text.lengthen_head()?;
                let names = match &self.selection {
                    Some(first) => first.fields.iter().map(|field| field.name.clone()).collect(),
                    None => request.columns.to_vec(),
                };
                let layout = Layout::infer(text.head(), &names, request)?;
                let dialect = Dialect::new(layout.separator, false);
                let plan = self.plan(&layout.sample, dialect, file, request)?;
                let parser = delimited::Parser::new(&layout, &plan, request);
                self.decimal = parser.decimal;
                if let (0, Some(rows)) = (file, &mut self.rows) {
                    rows.dialect =
                        Dialect::new(layout.separator, self.decimal == Some(Decimal::Comma));
                }
                notes = parser.read(text, &mut |part| self.append(part, &plan, &mut courses))?;
                plan
            }
        };
        ensure!(self.grouping.rows_in_file() > 0, "there are no rows below the header");
        let (asked, usual) = (request.reading.order, request.usual.order);
        let trained_so = usual == Some(Order::Reverse);
        if asked == Some(Order::Reverse) {
            self.grouping.reverse_file();
        } else if asked.is_none() && order::is_reversed(&plan.witnesses, &courses, trained_so)? {
            self.grouping.reverse_file();
            notes.push("read from the last row up, as in training".into());
        }
        self.notes.extend(notes.iter().map(|note| format!("{}: {note}.", plain(name))));
        Ok(())
    }

    /// What to read of the file that `sample` is from.
    fn plan(
        &mut self,
        sample: &Sample,
        dialect: Dialect,
        file: usize,
        request: &Request,
    ) -> Result<Plan> {
        let selection = match &mut self.selection {
            Some(first) => first,
            none => none.insert(Selection::new(sample.clone(), request)?),
        };
        let fields = selection.locate(sample)?;
        if file == 0 {
            self.columns = ColumnsBuilder::new(&fields);
            self.rows = request.keep_rows.then(|| RowsBuilder::new(&sample.names, dialect));
        }
        let folded =
            |names: &[String]| names.iter().map(|name| names::folded(name)).collect::<Vec<_>>();
        let matches = |rows: &RowsBuilder| {
            folded(&rows.header) == folded(&sample.names)
                && rows.dialect.separator == dialect.separator
        };
        ensure!(
            self.rows.as_ref().is_none_or(matches),
            "its columns or separator differ from the first file's, so their rows make no one \
             table; run the files one by one"
        );
        // A column that the user named is taken to be what it is used as.
        let checked = request.reading.order.is_none() && request.usual.order != Some(Order::File);
        let mut unnamed = vec![checked && sample.names.len() > 1; sample.names.len()];
        fields[selection.candidates..].iter().for_each(|field| unnamed[field.index] = false);
        let unnamed: Vec<_> = (0..unnamed.len()).filter(|&column| unnamed[column]).collect();
        let grouped = fields.iter().any(|field| field.kind == CellKind::Name);
        let witnesses = Witness::all(sample, &unnamed, grouped || request.usual.order.is_some())?;
        Ok(Plan { file, fields, witnesses, grouped, keep_rows: request.keep_rows })
    }

    fn append(&mut self, mut part: Part, plan: &Plan, courses: &mut Vec<Course>) -> Result<()> {
        let owners = match part.columns.pop_if(|_| plan.grouped) {
            Some(Cells::Labels { codes, dictionary, .. }) => {
                self.grouping.extend_named(codes, dictionary.symbols)?
            }
            _ => self.grouping.extend_file(part.lines.len()),
        };
        courses.resize(plan.witnesses.len(), Course::default());
        for (index, values) in part.witnessed.iter().enumerate() {
            courses[index].extend(&plan.witnesses[index], &owners, values, &part.lines);
        }
        self.columns.append(part.columns, part.lines.len())?;
        self.rows.as_mut().map_or(Ok(()), |rows| rows.extend(&part.text, &part.row_bytes))
    }

    pub fn finish(self, files: Vec<String>, request: &Request) -> Result<Input> {
        let selection = self.selection.context("no file to read")?;
        let (sequences, order) = self.grouping.finish()?;
        let mut features = self.columns.finish(&selection.fields, order.as_deref())?;
        let named = selection.fields.iter().find(|field| field.kind == CellKind::Name);
        let mut input = Input {
            files,
            sequences,
            sequence_column: named.map(|field| field.name.clone()),
            weights: request.reading.weight_column.as_ref().and_then(|_| features.pop()),
            states: request.reading.state_column.as_ref().and_then(|_| features.pop()),
            features,
            rows: self.rows.map(|rows| rows.finish(order.as_deref())).transpose()?,
            notes: self.notes,
            ..Input::default()
        };
        selection.settle(&mut input, request, self.decimal)?;
        Ok(input)
    }
}
