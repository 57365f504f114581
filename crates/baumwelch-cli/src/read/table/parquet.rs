//! Decodes the columns of a Parquet file.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use jiff::Timestamp;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::ColumnDescPtr;
use rayon::prelude::*;

use super::typed::{TypedTable, Value, Visit};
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

impl TypedTable for Parquet {
    fn names(&self) -> Vec<String> {
        self.columns.iter().map(|(_, column)| column.path().string()).collect()
    }

    fn index(&self) -> Vec<usize> {
        let entries = self.reader.metadata().file_metadata().key_value_metadata().into_iter();
        let pandas =
            entries.flatten().find(|it| it.key == "pandas").and_then(|it| it.value.as_ref());
        let pandas: serde_json::Value = pandas.and_then(|it| it.parse().ok()).unwrap_or_default();
        let (index, names) =
            (pandas["index_columns"].as_array().into_iter().flatten(), self.names());
        index.filter_map(|index| names.iter().position(|name| index == name)).collect()
    }

    fn scan(&self, columns: &[usize], batch: usize, visit: Visit) -> Result<()> {
        for (group, metadata) in self.reader.metadata().row_groups().iter().enumerate() {
            let (group, rows) =
                (self.reader.get_row_group(group)?, usize::try_from(metadata.num_rows())?);
            let open = |&column: &usize| {
                let (index, column) = &self.columns[column];
                Ok((group.get_column_reader(*index)?, column))
            };
            let mut readers = columns.iter().map(open).collect::<Result<Vec<_>>>()?;
            for start in (0..rows).step_by(batch) {
                let decode = |(reader, column): &mut (_, &ColumnDescPtr)| {
                    decode(reader, column, batch.min(rows - start))
                        .with_context(|| format!("column {} is damaged", quoted(column.name())))
                };
                if visit(readers.par_iter_mut().map(decode).collect::<Result<_>>()?)?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

/// The next `rows` values of a column.
fn decode(reader: &mut ColumnReader, column: &ColumnDescPtr, rows: usize) -> Result<Vec<Value>> {
    fn read<T: DataType>(
        reader: &mut ColumnReaderImpl<T>,
        (rows, present): (usize, i16),
        convert: impl Fn(T::T) -> Value,
    ) -> Result<Vec<Value>> {
        let (mut levels, mut values) = (Vec::new(), Vec::new());
        let (read, ..) = reader.read_records(rows, Some(&mut levels), None, &mut values)?;
        ensure!(read == rows, "it ends early");
        // A column that cannot hold nulls has no levels.
        levels.resize(rows, present);
        let mut values = values.into_iter().map(convert);
        let value = |&level| if level == present { values.next() } else { None };
        Ok(levels.iter().map(value).map(|value| value.unwrap_or(Value::Missing)).collect())
    }
    let other = |field: Field| match field {
        Field::Int(value) => Value::Integer(value.into()),
        Field::Long(value) => Value::Integer(value),
        Field::Date(days) => moment(days.into(), 86_400_000_000_000, "%F"),
        Field::TimestampMillis(count) => moment(count, 1_000_000, UTC),
        Field::TimestampMicros(count) => moment(count, 1_000, UTC),
        _ => Value::Text(field.to_string().into_bytes().into()),
    };
    let long = |value: i64| match column.logical_type_ref() {
        Some(LogicalType::Timestamp(kind)) => {
            let unit = match kind.unit {
                TimeUnit::MILLIS => 1_000_000,
                TimeUnit::MICROS => 1_000,
                TimeUnit::NANOS => 1,
            };
            moment(value, unit, if kind.is_adjusted_to_u_t_c { UTC } else { "%F %T%.f" })
        }
        _ => other(Field::convert_int64(column, value)),
    };
    let is_number = column.converted_type() == ConvertedType::DECIMAL
        || column.logical_type_ref() == Some(&LogicalType::Float16);
    let bytes = |bytes| match is_number {
        true => Field::convert_byte_array(column, bytes).map_or(Value::Missing, other),
        false => Value::Text(bytes),
    };
    let size = (rows, column.max_def_level());
    match reader {
        ColumnReader::BoolColumnReader(it) => read(it, size, |value| other(Field::Bool(value))),
        ColumnReader::FloatColumnReader(it) => read(it, size, Value::Float),
        ColumnReader::DoubleColumnReader(it) => read(it, size, Value::Double),
        ColumnReader::Int32ColumnReader(it) => {
            read(it, size, |it| other(Field::convert_int32(column, it)))
        }
        ColumnReader::Int64ColumnReader(it) => read(it, size, long),
        ColumnReader::Int96ColumnReader(it) => {
            read(it, size, |it| moment(it.to_micros(), 1_000, UTC))
        }
        ColumnReader::ByteArrayColumnReader(it) => read(it, size, bytes),
        ColumnReader::FixedLenByteArrayColumnReader(it) => read(it, size, |it| bytes(it.into())),
    }
}

const UTC: &str = "%F %T%.fZ";

/// The moment `count` units after 1970, where a unit is this many nanoseconds.
fn moment(count: i64, unit: i128, format: &'static str) -> Value {
    let moment = Timestamp::from_nanosecond(i128::from(count) * unit);
    moment.map_or(Value::Integer(count), |moment| Value::Moment(moment, format))
}
