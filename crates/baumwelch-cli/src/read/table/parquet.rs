//! Spells out the columns of a Parquet file, side by side on all cores.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use csv::ByteRecord;
use jiff::Timestamp;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::ColumnDescPtr;
use rayon::prelude::*;

use super::scan::{Batch, Heading, Table, Visit, Wanted, batch_rows};
use crate::output::text::quoted;

pub struct Parquet {
    reader: SerializedFileReader<Bytes>,
    /// The columns that hold one value a row, and their positions in the file. Lists are left out.
    columns: Vec<(usize, ColumnDescPtr)>,
}

impl Parquet {
    pub fn open(file: Bytes) -> Result<Self> {
        let reader = SerializedFileReader::new(file)?;
        let all = reader.metadata().file_metadata().schema_descr().columns().iter().cloned();
        let columns = all.enumerate().filter(|(_, column)| column.max_rep_level() == 0).collect();
        Ok(Self { reader, columns })
    }
}

impl Table for Parquet {
    fn heading(&self) -> Heading {
        let names: Vec<_> = self.columns.iter().map(|(_, column)| column.path().string()).collect();
        let entries = self.reader.metadata().file_metadata().key_value_metadata().into_iter();
        let pandas =
            entries.flatten().find(|it| it.key == "pandas").and_then(|it| it.value.as_ref());
        let pandas: serde_json::Value = pandas.and_then(|it| it.parse().ok()).unwrap_or_default();
        let index = pandas["index_columns"].as_array().into_iter().flatten();
        let index = index.filter_map(|index| names.iter().position(|name| index == name)).collect();
        let singles =
            (0..names.len()).filter(|&it| self.columns[it].1.physical_type() == Type::FLOAT);
        Heading { index, singles: singles.collect(), names, ..Heading::default() }
    }

    fn scan(&self, wanted: &Wanted, visit: Visit) -> Result<()> {
        let (length, mut end) = (batch_rows(wanted), 0);
        for (group, metadata) in self.reader.metadata().row_groups().iter().enumerate() {
            let (group, rows) =
                (self.reader.get_row_group(group)?, usize::try_from(metadata.num_rows())?);
            let open = |((index, column), &wanted)| -> Result<_> {
                Ok(if wanted { Some((group.get_column_reader(index)?, column)) } else { None })
            };
            let columns = self.columns.iter().map(|(index, column)| (*index, column));
            let mut readers = columns.zip(&wanted.columns).map(open).collect::<Result<Vec<_>>>()?;
            for length in (0..rows).step_by(length).map(|start| length.min(rows - start)) {
                let cells = |reader: &mut Option<(_, &ColumnDescPtr)>| {
                    let Some((reader, column)) = reader else { return Ok(ByteRecord::new()) };
                    spell(reader, column, length)
                        .with_context(|| format!("column {} is damaged", quoted(column.name())))
                };
                let columns = readers.par_iter_mut().map(cells).collect::<Result<_>>()?;
                end += length;
                if visit(vec![Batch::of_columns(columns, end - length..end, wanted)])?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

/// The next `rows` values of a column, as a CSV file would hold them.
fn spell(reader: &mut ColumnReader, column: &ColumnDescPtr, rows: usize) -> Result<ByteRecord> {
    use ColumnReader::*;
    let long = |count: i64| match column.logical_type_ref() {
        Some(LogicalType::Timestamp(kind)) => {
            let unit = match kind.unit {
                TimeUnit::MILLIS => 1_000_000,
                TimeUnit::MICROS => 1_000,
                TimeUnit::NANOS => 1,
            };
            moment(count, unit, kind.is_adjusted_to_u_t_c)
        }
        _ => Field::convert_int64(column, count),
    };
    let is_number = column.converted_type() == ConvertedType::DECIMAL
        || column.logical_type_ref() == Some(&LogicalType::Float16);
    let bytes = |bytes: ByteArray| match is_number {
        true => Field::convert_byte_array(column, bytes).unwrap_or(Field::Null),
        false => Field::Bytes(bytes),
    };
    let size = (rows, column.max_def_level());
    match reader {
        BoolColumnReader(it) => read(it, size, Field::Bool),
        FloatColumnReader(it) => read(it, size, Field::Float),
        DoubleColumnReader(it) => read(it, size, Field::Double),
        Int32ColumnReader(it) => read(it, size, |it| Field::convert_int32(column, it)),
        Int64ColumnReader(it) => read(it, size, long),
        Int96ColumnReader(it) => read(it, size, |it| moment(it.to_micros(), 1_000, true)),
        ByteArrayColumnReader(it) => read(it, size, bytes),
        FixedLenByteArrayColumnReader(it) => read(it, size, |it| bytes(it.into())),
    }
}

/// A row has a value where its definition level is `present`.
fn read<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    (rows, present): (usize, i16),
    convert: impl Fn(T::T) -> Field,
) -> Result<ByteRecord> {
    let (mut levels, mut values, mut cells) = (Vec::new(), Vec::new(), ByteRecord::new());
    let (read, ..) = reader.read_records(rows, Some(&mut levels), None, &mut values)?;
    ensure!(read == rows, "it ends early");
    // A column that cannot hold nulls has no levels.
    levels.resize(rows, present);
    let mut values = values.into_iter().map(convert);
    let mut push = |text: &str| cells.push_field(text.as_bytes());
    for level in levels {
        match if level == present { values.next() } else { None } {
            None | Some(Field::Null) => push(""),
            Some(Field::Double(value)) => push(zmij::Buffer::new().format(value)),
            Some(Field::Float(value)) => push(zmij::Buffer::new().format(value)),
            Some(Field::Int(value)) => push(itoa::Buffer::new().format(value)),
            Some(Field::Long(value)) => push(itoa::Buffer::new().format(value)),
            Some(Field::Str(text)) => push(&text),
            Some(Field::Bytes(bytes)) => match bytes.as_utf8() {
                Ok(text) => push(text),
                Err(_) => {
                    push(&String::from_iter(bytes.data().iter().map(|it| format!("{it:02x}"))))
                }
            },
            Some(other) => push(&other.to_string()),
        }
    }
    Ok(cells)
}

/// The moment `count` units after 1970, where a unit is this many nanoseconds.
fn moment(count: i64, unit: i128, is_utc: bool) -> Field {
    let format = if is_utc { "%F %T%.fZ" } else { "%F %T%.f" };
    let moment = Timestamp::from_nanosecond(i128::from(count) * unit);
    moment.map_or(Field::Long(count), |moment| Field::Str(moment.strftime(format).to_string()))
}
