//! Reads Parquet: only the columns that are needed, side by side on all cores.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field as Value;
use parquet::schema::types::ColumnDescPtr;
use rayon::prelude::*;

use super::cell::{self, Decimal};
use super::part::{Cells, Field, Part};
use super::{SAMPLE_ROWS, Sample, Table};
use crate::output::table::Dialect;
use crate::output::text::quoted;
use crate::read::Place;

/// The cells decoded at a time, over all columns.
const BATCH_CELLS: usize = 1 << 16;

pub struct Parquet {
    reader: SerializedFileReader<Bytes>,
    /// The positions in the file of the columns that hold one value a row; lists are left out.
    flat: Vec<usize>,
}

/// One column of one row group, being read.
struct Column {
    reader: ColumnReader,
    descriptor: ColumnDescPtr,
    /// The current batch.
    values: Vec<Value>,
}

impl Parquet {
    pub fn open(file: &File) -> Result<Self> {
        // SAFETY: the map is only read, and like any input the file must not change meanwhile.
        #[allow(unsafe_code)]
        let map = unsafe { memmap2::Mmap::map(file) }?;
        let reader = SerializedFileReader::new(Bytes::from_owner(map))?;
        let columns = reader.metadata().file_metadata().schema_descr().columns();
        let flat =
            (0..columns.len()).filter(|&index| columns[index].max_rep_level() == 0).collect();
        Ok(Self { reader, flat })
    }

    pub fn sample(&self) -> Result<Sample> {
        let schema = self.reader.metadata().file_metadata().schema_descr();
        let names = self.flat.iter().map(|&index| schema.column(index).path().string()).collect();
        let mut cells = vec![Vec::new(); self.flat.len()];
        let mut sampled = 0;
        for (group, metadata) in self.reader.metadata().row_groups().iter().enumerate() {
            let rows = (metadata.num_rows() as usize).min(SAMPLE_ROWS - sampled);
            for (index, cells) in cells.iter_mut().enumerate().filter(|_| rows > 0) {
                let mut column = self.column(group, index)?;
                column.decode(rows)?;
                cells.extend(column.values.iter().map(|value| {
                    String::from_utf8_lossy(cell::trim(text(value, &mut Vec::new()))).into_owned()
                }));
            }
            sampled += rows;
        }
        Ok(Sample::new(names, cells))
    }

    /// Appends all rows to `table`. The line of a [`Place`] is the row's number.
    pub fn read(
        &self,
        file: usize,
        fields: &[Field],
        keep_rows: bool,
        table: &mut Table,
    ) -> Result<()> {
        let mut needed: Vec<_> = match keep_rows {
            true => (0..self.flat.len()).collect(),
            false => fields.iter().map(|field| field.index).collect(),
        };
        needed.sort_unstable();
        let batch = (BATCH_CELLS / needed.len()).max(256);
        let groups = self.reader.metadata().row_groups();
        let mut line = 1;
        for (group, metadata) in groups.iter().enumerate() {
            let columns = needed.iter().map(|&index| self.column(group, index));
            let mut columns = columns.collect::<Result<Vec<_>>>()?;
            let mut left = usize::try_from(metadata.num_rows())?;
            while left > 0 {
                let rows = left.min(batch);
                columns.par_iter_mut().try_for_each(|column| column.decode(rows))?;
                let batches: Vec<_> = columns.iter().map(|column| &column.values).collect();
                let parse = |field: &Field| {
                    let values = batches[needed.partition_point(|&index| index < field.index)];
                    parse(values, field, Place { file, line })
                };
                let parsed: Vec<_> = fields.par_iter().map(parse).collect();
                let columns_read = parsed.into_iter().collect::<Result<_>>()?;
                let mut part = Part { columns: columns_read, rows, ..Part::default() };
                if keep_rows {
                    write_rows(&batches, &mut part);
                }
                table.append(part)?;
                (left, line) = (left - rows, line + rows as u64);
            }
        }
        Ok(())
    }

    fn column(&self, group: usize, index: usize) -> Result<Column> {
        let index = self.flat[index];
        let descriptor = self.reader.metadata().file_metadata().schema_descr().column(index);
        let reader = self.reader.get_row_group(group)?.get_column_reader(index)?;
        Ok(Column { reader, descriptor, values: Vec::new() })
    }
}

impl Column {
    /// Makes the next `rows` values the current batch.
    fn decode(&mut self, rows: usize) -> Result<()> {
        fn decode<T: DataType>(
            reader: &mut ColumnReaderImpl<T>,
            (rows, present, batch): (usize, i16, &mut Vec<Value>),
            convert: impl Fn(T::T) -> Value,
        ) -> Result<()> {
            let (mut levels, mut values) = (Vec::new(), Vec::new());
            let (read, ..) = reader.read_records(rows, Some(&mut levels), None, &mut values)?;
            ensure!(read == rows, "the column ends early");
            // A column that cannot hold nulls has no levels.
            levels.resize(rows, present);
            let mut values = values.into_iter().map(convert);
            let value = |&level| if level == present { values.next() } else { None };
            batch.clear();
            batch.extend(levels.iter().map(value).map(|value| value.unwrap_or(Value::Null)));
            Ok(())
        }
        let descriptor = &self.descriptor;
        let into = (rows, descriptor.max_def_level(), &mut self.values);
        let is_number = descriptor.converted_type() == ConvertedType::DECIMAL
            || descriptor.logical_type_ref() == Some(&LogicalType::Float16);
        let bytes = |bytes| match is_number {
            true => Value::convert_byte_array(descriptor, bytes).unwrap_or(Value::Null),
            false => Value::Bytes(bytes),
        };
        match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => decode(reader, into, Value::Bool),
            ColumnReader::FloatColumnReader(reader) => decode(reader, into, Value::Float),
            ColumnReader::DoubleColumnReader(reader) => decode(reader, into, Value::Double),
            ColumnReader::Int32ColumnReader(reader) => {
                decode(reader, into, |value| Value::convert_int32(descriptor, value))
            }
            ColumnReader::Int64ColumnReader(reader) => {
                decode(reader, into, |value| long(descriptor, value))
            }
            ColumnReader::Int96ColumnReader(reader) => {
                decode(reader, into, |value| Value::TimestampMicros(value.to_micros()))
            }
            ColumnReader::ByteArrayColumnReader(reader) => decode(reader, into, bytes),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                decode(reader, into, |value| bytes(value.into()))
            }
        }
        .with_context(|| format!("column {}", quoted(descriptor.name())))
    }
}

/// A 64-bit integer as what it stands for. The Parquet crate has no value for nanoseconds.
fn long(descriptor: &ColumnDescPtr, value: i64) -> Value {
    let Some(LogicalType::Timestamp(kind)) = descriptor.logical_type_ref() else {
        return Value::convert_int64(descriptor, value);
    };
    let (stamp, nanoseconds) = match kind.unit {
        TimeUnit::MILLIS => (Value::TimestampMillis(value), 0),
        TimeUnit::MICROS => (Value::TimestampMicros(value), 0),
        TimeUnit::NANOS => (Value::TimestampMicros(value.div_euclid(1000)), value.rem_euclid(1000)),
    };
    let stamp = stamp.to_string();
    let stamp = stamp.trim_end_matches(" +00:00");
    let zone = if kind.is_adjusted_to_u_t_c { "Z" } else { "" };
    Value::Str(match nanoseconds {
        0 => format!("{}{zone}", stamp.trim_end_matches('0').trim_end_matches('.')),
        _ => format!("{stamp}{nanoseconds:03}{zone}"),
    })
}

/// A value as a CSV file would hold it.
fn text<'a>(value: &'a Value, buffer: &'a mut Vec<u8>) -> &'a [u8] {
    buffer.clear();
    match value {
        Value::Null => {}
        Value::Str(text) => return text.as_bytes(),
        Value::Bytes(bytes) if str::from_utf8(bytes.data()).is_ok() => return bytes.data(),
        Value::Bytes(bytes) => {
            buffer.extend(bytes.data().iter().flat_map(|byte| format!("{byte:02x}").into_bytes()))
        }
        Value::Double(value) => {
            buffer.extend_from_slice(zmij::Buffer::new().format(*value).as_bytes())
        }
        Value::Float(value) => {
            buffer.extend_from_slice(zmij::Buffer::new().format(*value).as_bytes())
        }
        Value::Long(value) => {
            buffer.extend_from_slice(itoa::Buffer::new().format(*value).as_bytes())
        }
        other => write!(buffer, "{other}").expect("writing to memory cannot fail"),
    }
    buffer
}

fn parse(values: &[Value], field: &Field, first: Place) -> Result<Cells> {
    let (mut cells, mut buffer) = (Cells::new(field.kind), Vec::new());
    let numbers = matches!(cells, Cells::Numbers { .. });
    for (line, value) in (first.line..).zip(values) {
        let place = Place { line, ..first };
        let pushed = match *value {
            Value::Double(value) if numbers => cells.push_number(value, place),
            Value::Float(value) if numbers => cells.push_number(value.into(), place),
            Value::Long(value) if numbers => cells.push_number(value as f64, place),
            Value::Int(value) if numbers => cells.push_number(value.into(), place),
            _ => cells.push_text(cell::trim(text(value, &mut buffer)), Some(Decimal::Point), place),
        };
        if let Err(error) = pushed {
            bail!("row {line}, column {}: {error}", quoted(&field.name));
        }
    }
    Ok(cells)
}

fn write_rows(columns: &[&Vec<Value>], part: &mut Part) {
    let write = |(mut rows, mut lengths, mut buffer): (Vec<u8>, Vec<u32>, Vec<u8>), row: usize| {
        let start = rows.len();
        for values in columns {
            Dialect::CSV.push_text(&mut rows, text(&values[row], &mut buffer));
        }
        rows.pop();
        lengths.push((rows.len() - start) as u32);
        (rows, lengths, buffer)
    };
    let pieces: Vec<_> = (0..part.rows).into_par_iter().fold(Default::default, write).collect();
    for (rows, lengths, _) in pieces {
        part.text.extend(rows);
        part.row_bytes.extend(lengths);
    }
}
