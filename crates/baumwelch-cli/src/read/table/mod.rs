//! Reads tables: delimited text, Parquet and NumPy's `.npy`.
//!
//! Every format gives batches of cells, and from there on they are read alike. Each row is used,
//! or stops the command, or is reported as skipped. The first values of a column propose how to
//! read it, and all of them decide what it is.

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
mod scan;
mod spacing;
mod split;

use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use self::choose::Selection;
use self::delimited::Delimited;
pub use self::layout::is_table;
use self::names::Hint;
pub use self::names::same_name;
use self::order::{Course, Witness};
use self::part::{ColumnsBuilder, Part, Plan, Reader};
use self::sample::Sample;
use self::scan::{Batch, Table, Wanted};
use super::formats::Format;
use super::input::{EachFile, Input, Request};
use super::lines::LinesBuilder;
use super::rows::{Grouping, RowsBuilder};
use super::source::Source;
use super::times::TimesBuilder;
use crate::options::{Decimal, EmptyRows, Order};
use crate::output::csv::Dialect;
use crate::output::text::{counted, plain};

/// Where the user names no features, all columns are read to choose them. Those that are to be
/// labels are then read again, so that no free text is ever kept.
pub fn read(each_file: EachFile, files: &[String], request: &Request) -> Result<Input> {
    let mut read = |selection| {
        let mut tables = Tables { selection, ..Tables::default() };
        each_file(&mut |file, source| tables.read(source, file, &files[file], request))?;
        tables.finish(request)
    };
    let (mut input, mut selection) = read(None)?;
    if request.infers_features() {
        let (note, as_read) = selection.choose(&mut input, request)?;
        if !as_read {
            (input, _) = read(Some(selection))?;
        }
        input.notes.extend(note);
    }
    choose::refuse_numbers_as_labels(&input, files, request).map(|()| input)
}

/// The rows of the files read so far.
#[derive(Default)]
struct Tables {
    selection: Option<Selection>,
    columns: ColumnsBuilder,
    grouping: Grouping,
    lines: LinesBuilder,
    rows: Option<RowsBuilder>,
    /// Any times that are kept, and their column in the file in hand.
    times: Option<(TimesBuilder, usize)>,
    notes: Vec<String>,
    uneven_times: Option<String>,
}

impl Tables {
    /// Appends one file. The first decides the columns; later ones are matched by name.
    fn read(
        &mut self,
        source: &mut Source,
        file: usize,
        name: &str,
        request: &Request,
    ) -> Result<()> {
        let names = match &self.selection {
            Some(first) if file > 0 => first.fields.iter().map(|it| it.name.clone()).collect(),
            _ if request.only_covariates => {
                request.covariates.iter().map(|it| it.0.clone()).collect()
            }
            _ => request.columns.to_vec(),
        };
        let table: &mut dyn Table = match source.format {
            Format::Parquet => &mut parquet::Parquet::open(source.bytes()?)?,
            Format::Npy => &mut npy::Array::open(source.bytes()?)?,
            _ => &mut Delimited::open(source, &names, request)?,
        };
        let (plan, wanted) = self.plan(Sample::of(table)?, file, request)?;
        self.grouping.start_file(name);
        self.lines.start_file(name);
        let mut courses = vec![Course::default(); plan.witnesses.len()];
        let (mut parsed, mut skipped, mut last_row) = (Vec::new(), 0, None);
        let mut append = |parsed: Vec<(Result<Part>, Batch)>| {
            parsed.into_iter().try_for_each(|(part, batch)| {
                skipped += batch.skipped;
                let first = &batch.columns[0];
                if let Some((&line, &cell)) = batch.lines.last().zip(first.cells.last()) {
                    last_row = Some((line, first.string(cell)));
                }
                self.append(part?, &batch, &plan, &mut courses)
            })
        };
        table.scan(&wanted, &mut |batches| {
            // One core appends the batches before, and then helps to parse these.
            let (before, appended) = (std::mem::take(&mut parsed), &mut append);
            let parse =
                || parsed = batches.into_par_iter().map(|it| (plan.parse(&it), it)).collect();
            rayon::join(|| appended(before), parse).0.map(ControlFlow::Continue)
        })?;
        append(parsed)?;
        ensure!(self.grouping.rows_in_file() > 0, "there are no rows below the header");
        last_row.map_or(Ok(()), |(line, cell)| plan.sample.refuse_total(&cell, line))?;

        let mut note = |note: &str| self.notes.push(format!("{}: {note}.", plain(name)));
        let above = plan.sample.heading.lines.start as usize;
        for (count, what) in [(above, "above the table"), (skipped, "with no data")] {
            if count > 0 {
                note(&format!("skipped {} {what}", counted(count, "line")));
            }
        }
        self.uneven_times =
            self.uneven_times.take().or(order::uneven_times(&plan.witnesses, &courses));
        let (asked, trained_so) =
            (request.reading.order, request.usual.order == Some(Order::Reverse));
        if asked == Some(Order::Reverse) {
            self.grouping.reverse_file();
        } else if asked.is_none() && order::is_reversed(&plan.witnesses, &courses, trained_so)? {
            self.grouping.reverse_file();
            note("read from the last row up, as in training");
        }
        Ok(())
    }

    /// How and what to read of the file that `sample` is from.
    fn plan(&mut self, sample: Sample, file: usize, request: &Request) -> Result<(Plan, Wanted)> {
        let (reading, usual, heading) = (request.reading, request.usual, &sample.heading);
        let selection = match &mut self.selection {
            Some(first) => first,
            none => none.insert(Selection::new(sample.clone(), request)?),
        };
        let fields = selection.locate(&sample)?;
        let numeric = fields.iter().filter(|field| field.reader == Reader::Number);
        let decimal = sample.decimal(numeric.map(|field| field.index), request);
        if request.keep_rows {
            let dialect =
                Dialect::new(heading.separator.unwrap_or(b','), decimal == Some(Decimal::Comma));
            let rows = self.rows.get_or_insert_with(|| RowsBuilder::new(&heading.names, dialect));
            ensure!(
                rows.header
                    .iter()
                    .map(|it| names::folded(it))
                    .eq(heading.names.iter().map(|it| names::folded(it)))
                    && rows.dialect.separator == dialect.separator,
                "its columns or separator differ from the first file's, so their rows make no one \
                 table; run the files one by one"
            );
        }
        // A column that the user named is taken to be what it is used as.
        let (width, checked) =
            (heading.names.len(), reading.order.is_none() && usual.order != Some(Order::File));
        // An order that is stated needs no check, but a new model's times may still be uneven.
        let mut unnamed = vec![(checked || usual.order.is_none()) && width > 1; width];
        fields[selection.candidates..].iter().for_each(|field| unnamed[field.index] = false);
        let unnamed: Vec<_> = (0..width).filter(|&column| unnamed[column]).collect();
        let grouped = fields.iter().any(|field| field.reader == Reader::Name);
        let mut witnesses =
            Witness::all(&sample, &unnamed, grouped || !checked || usual.order.is_some())?;
        witnesses.retain(|witness| !request.has_time || witness.is_owner());

        let mut columns = vec![request.keep_rows; width];
        let times = self.times.take();
        self.times = time_column(&sample).filter(|_| reading.keep_times).and_then(|column| {
            let name = &heading.names[column];
            let times = if file == 0 { TimesBuilder::new(name) } else { times?.0 };
            columns[column] = true;
            same_name(&times.name, name).then_some((times, column))
        });
        // In text, the first column shows whether the last row holds totals.
        columns[0] |= heading.separator.is_some();
        let read = fields.iter().map(|it| it.index).chain(witnesses.iter().map(|it| it.index));
        read.for_each(|column| columns[column] = true);
        let keyed = (grouped || sample.is_keyed()).then_some(EmptyRows::Skip);
        let empty_rows = reading.empty_rows.or(usual.empty_rows).or(keyed);
        let again = selection.may_be_read_again();
        let wanted = Wanted { columns, rows: request.keep_rows, empty_rows, again };
        let days = fields.iter().find(|field| field.reader == Reader::Days);
        let date_formats = days.map_or(Vec::new(), |field| sample.date_formats(field.index));
        Ok((Plan { file, sample, fields, witnesses, decimal, date_formats }, wanted))
    }

    fn append(
        &mut self,
        mut part: Part,
        batch: &Batch,
        plan: &Plan,
        courses: &mut [Course],
    ) -> Result<()> {
        let grouped = plan.fields.last().is_some_and(|field| field.reader == Reader::Name);
        let owners = match part.labels.pop_if(|_| grouped) {
            Some((codes, names)) => self.grouping.extend_named(codes, names.symbols)?,
            None => self.grouping.extend_file(batch.lines.len()),
        };
        for ((course, witness), values) in
            courses.iter_mut().zip(&plan.witnesses).zip(&part.witnessed)
        {
            course.extend(witness, &owners, values, &batch.lines);
        }
        let fields = self.selection.iter_mut().flat_map(|it| &mut it.fields);
        fields.zip(&part.surpluses).for_each(|(field, more)| field.surplus += more);
        self.columns.append(part)?;
        self.lines.extend(&batch.lines)?;
        if let Some((times, column)) = &mut self.times {
            let (column, mut buffer) = (&batch.columns[*column], Vec::new());
            column.cells.iter().try_for_each(|&it| times.push(column.text(it, &mut buffer)))?;
        }
        self.rows.as_mut().map_or(Ok(()), |rows| rows.extend(&batch.rows))
    }

    fn finish(self, request: &Request) -> Result<(Input, Selection)> {
        let selection = self.selection.context("no file to read")?;
        let (sequences, order) = self.grouping.finish()?;
        let mut features = self.columns.finish(&selection.fields, order.as_deref())?;
        let named = selection.fields.iter().find(|field| field.reader == Reader::Name);
        let input = Input {
            sequences,
            sequence_column: named.map(|field| field.name.clone()),
            weights: request.reading.weight_column.as_ref().and_then(|_| features.pop()),
            states: request.reading.state_column.as_ref().and_then(|_| features.pop()),
            covariates: features.split_off(features.len() - request.covariates.len()),
            features,
            rows: self.rows.map(|rows| rows.finish(order.as_deref())).transpose()?,
            times: self.times.map(|it| it.0.finish(order.as_deref())).transpose()?,
            lines: Some(self.lines.finish(order)?),
            notes: self.notes,
            has_dates: selection.fields.iter().any(|field| field.reader == Reader::Days),
            uneven_times: self.uneven_times,
            ..Input::default()
        };
        Ok((input, selection))
    }
}

/// The first column of dates, or else the first of numbers that is named as a time and runs one way.
fn time_column(sample: &Sample) -> Option<usize> {
    let is_clock = |&column: &usize| {
        let cells = sample.observed(column).map(|it| it.replace(',', ".").parse::<f64>().ok());
        let numbers: Vec<_> = cells.collect::<Option<_>>().unwrap_or_default();
        let count = |moves: fn(&f64, &f64) -> bool| {
            numbers.windows(2).filter(|it| moves(&it[0], &it[1])).count()
        };
        let (rises, falls) = (count(f64::lt), count(f64::gt));
        let name = &sample.heading.names[column];
        let is_time = [name, name.trim_end_matches('s')].iter().any(|it| Hint::of(it).is_time());
        // It may go back where another sequence begins.
        is_time && rises.max(falls) > 2 * rises.min(falls)
    };
    let dated = sample.dates.iter().position(|formats| !formats.is_empty());
    dated.or_else(|| (0..sample.dates.len()).find(is_clock))
}
