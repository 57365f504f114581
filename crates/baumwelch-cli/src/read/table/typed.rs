//! Reads files whose cells have types: only the columns that are needed, side by side on all cores.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use jiff::Timestamp;
use parquet::data_type::ByteArray;
use rayon::prelude::*;

use super::cell;
use super::order::Witness;
use super::part::{Append, Cells, Field, Part, Plan};
use super::sample::{SAMPLE_ROWS, Sample};
use crate::options::Decimal;
use crate::output::csv::Dialect;
use crate::output::text::quoted;
use crate::read::input::CellKind;
use crate::read::source::Place;

/// The cells decoded at a time, over all columns.
const BATCH_CELLS: usize = 1 << 16;

pub enum Value {
    Missing,
    Double(f64),
    Float(f32),
    Integer(i64),
    /// With the `strftime` format in which it is written.
    Moment(Timestamp, &'static str),
    Text(ByteArray),
}

/// Takes batches of columns × rows.
pub type Visit<'a> = &'a mut dyn FnMut(Vec<Vec<Value>>) -> Result<ControlFlow<()>>;

pub trait TypedTable {
    fn names(&self) -> Vec<String>;

    /// The columns that the file marks as an index.
    fn index(&self) -> Vec<usize> {
        Vec::new()
    }

    /// Passes `visit` the `columns`, up to `rows` rows at a time, until it breaks off.
    fn scan(&self, columns: &[usize], rows: usize, visit: Visit) -> Result<()>;
}

pub fn sample(table: &dyn TypedTable) -> Result<Sample> {
    let names = table.names();
    anyhow::ensure!(!names.is_empty(), "no column has one value in each row");
    let (mut cells, mut buffer) = (vec![Vec::new(); names.len()], Vec::new());
    let rows = (16 * BATCH_CELLS / names.len()).clamp(10, SAMPLE_ROWS);
    table.scan(&Vec::from_iter(0..names.len()), rows, &mut |batch| {
        for (cells, values) in cells.iter_mut().zip(&batch) {
            let spell =
                |it: &Value| String::from_utf8_lossy(cell::trim(it.text(&mut buffer))).into();
            cells.extend(values.iter().map(spell));
        }
        Ok(if cells[0].len() < rows { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;
    let mut sample = Sample::new(names, cells);
    sample.index.extend(table.index());
    Ok(sample)
}

/// Passes `append` all rows. The line of a [`Place`] is the row's number.
pub fn read(table: &dyn TypedTable, plan: &Plan, append: Append) -> Result<()> {
    let kept = 0..if plan.keep_rows { table.names().len() } else { 0 };
    let (fields, witnesses) = (plan.fields.iter(), plan.witnesses.iter());
    let mut needed: Vec<_> =
        kept.chain(fields.map(|it| it.index)).chain(witnesses.map(|it| it.index)).collect();
    needed.sort_unstable();
    needed.dedup();
    let mut line = 1;
    table.scan(&needed, (BATCH_CELLS / needed.len().max(1)).max(256), &mut |batch| {
        let values = |column: usize| &batch[needed.partition_point(|&index| index < column)];
        let (first, rows) = (Place { file: plan.file, line }, batch.first().map_or(0, Vec::len));
        let columns: Vec<_> =
            plan.fields.par_iter().map(|it| parse(values(it.index), it, first)).collect();
        let witness = |witness: &Witness| {
            let read = |buffer: &mut _, value: &Value| match value {
                Value::Moment(moment, _) => moment.as_duration().as_secs_f64(),
                _ => witness.read(value.text(buffer)),
            };
            values(witness.index).par_iter().map_init(Vec::new, read).collect()
        };
        line += rows as u64;
        let mut part = Part {
            columns: columns.into_iter().collect::<Result<_>>()?,
            witnessed: plan.witnesses.iter().map(witness).collect(),
            lines: (first.line..line).collect(),
            ..Part::default()
        };
        if plan.keep_rows {
            write_rows(&batch, &mut part);
        }
        append(part).map(ControlFlow::Continue)
    })
}

impl Value {
    /// The value as a CSV file would hold it.
    fn text<'a>(&'a self, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        buffer.clear();
        let mut push = |text: &str| buffer.extend_from_slice(text.as_bytes());
        match self {
            Self::Missing => {}
            Self::Text(bytes) if str::from_utf8(bytes.data()).is_ok() => return bytes.data(),
            Self::Text(bytes) => bytes.data().iter().for_each(|byte| push(&format!("{byte:02x}"))),
            Self::Double(value) => push(zmij::Buffer::new().format(*value)),
            Self::Float(value) => push(zmij::Buffer::new().format(*value)),
            Self::Integer(value) => push(itoa::Buffer::new().format(*value)),
            Self::Moment(moment, format) => push(&moment.strftime(format).to_string()),
        }
        buffer
    }
}

fn parse(values: &[Value], field: &Field, first: Place) -> Result<Cells> {
    let (mut cells, mut buffer) = (Cells::new(field.kind), Vec::new());
    let numbers = field.kind == CellKind::Number;
    for (line, value) in (first.line..).zip(values) {
        let place = Place { line, ..first };
        match *value {
            Value::Double(value) if numbers => cells.push_number(value, place),
            Value::Float(value) if numbers => cells.push_number(value.into(), place),
            Value::Integer(value) if numbers => cells.push_number(value as f64, place),
            _ => cells.push_text(cell::trim(value.text(&mut buffer)), Some(Decimal::Point), place),
        }
        .with_context(|| format!("row {line}, column {}", quoted(&field.name)))?;
    }
    Ok(cells)
}

fn write_rows(columns: &[Vec<Value>], part: &mut Part) {
    let write = |(mut rows, mut lengths, mut buffer): (Vec<u8>, Vec<u32>, Vec<u8>), row: usize| {
        let start = rows.len();
        for values in columns {
            Dialect::CSV.push_text(&mut rows, values[row].text(&mut buffer));
        }
        rows.pop();
        lengths.push((rows.len() - start) as u32);
        (rows, lengths, buffer)
    };
    let pieces: Vec<_> =
        (0..part.lines.len()).into_par_iter().fold(Default::default, write).collect();
    for (rows, lengths, _) in pieces {
        part.text.extend(rows);
        part.row_bytes.extend(lengths);
    }
}
