//! Decodes the columns of a Parquet file, side by side on all cores.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::ColumnDescPtr;
use rayon::prelude::*;

use super::scan::{Batch, Cell, Cells, Clock, Heading, Table, Visit, Wanted, batch_rows};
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
        Heading { index, names, ..Heading::default() }
    }

    fn scan(&mut self, wanted: &Wanted, visit: Visit) -> Result<()> {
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
                    let Some((reader, column)) = reader else { return Ok(Cells::default()) };
                    decode(reader, column, length)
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

/// The next `rows` values of a column.
fn decode(reader: &mut ColumnReader, column: &ColumnDescPtr, rows: usize) -> Result<Cells> {
    use ColumnReader::*;
    use ConvertedType::*;
    let (logical, converted) = (column.logical_type_ref(), column.converted_type());
    let clock = match logical {
        Some(LogicalType::Timestamp(kind)) => {
            let clock = if kind.is_adjusted_to_u_t_c { Clock::Utc } else { Clock::Local };
            Some(clock(match kind.unit {
                TimeUnit::MILLIS => 3,
                TimeUnit::MICROS => 6,
                TimeUnit::NANOS => 9,
            }))
        }
        _ => (converted == DATE).then_some(Clock::Days),
    };
    let whole = |count: i64, field: &dyn Fn() -> Field, text: &mut Vec<u8>| match clock {
        Some(clock) => Cell::Moment(count, clock),
        None => match converted {
            NONE | INT_8 | INT_16 | INT_32 | INT_64 | UINT_8 | UINT_16 => Cell::Signed(count),
            UINT_32 => Cell::Unsigned((count as u32).into()),
            UINT_64 => Cell::Unsigned(count as u64),
            _ => Cell::append(&field().to_string(), text),
        },
    };
    let bytes = |bytes: ByteArray, text: &mut Vec<u8>| match bytes.as_utf8() {
        _ if converted == DECIMAL || logical == Some(&LogicalType::Float16) => {
            match Field::convert_byte_array(column, bytes) {
                Ok(Field::Float16(half)) => Cell::Float(half.into()),
                other => Cell::append(&other.map_or(String::new(), |it| it.to_string()), text),
            }
        }
        Ok(valid) => Cell::append(valid, text),
        Err(_) => Cell::append(
            &String::from_iter(bytes.data().iter().map(|it| format!("{it:02x}"))),
            text,
        ),
    };
    let size = (rows, column.max_def_level());
    match reader {
        BoolColumnReader(it) => {
            read(it, size, |it, text| Cell::append(if it { "true" } else { "false" }, text))
        }
        FloatColumnReader(it) => read(it, size, |it, _| Cell::Float(it)),
        DoubleColumnReader(it) => read(it, size, |it, _| Cell::Double(it)),
        Int32ColumnReader(it) => {
            read(it, size, |it, text| whole(it.into(), &|| Field::convert_int32(column, it), text))
        }
        Int64ColumnReader(it) => {
            read(it, size, |it, text| whole(it, &|| Field::convert_int64(column, it), text))
        }
        Int96ColumnReader(it) => {
            read(it, size, |it, _| Cell::Moment(it.to_micros(), Clock::Utc(6)))
        }
        ByteArrayColumnReader(it) => read(it, size, bytes),
        FixedLenByteArrayColumnReader(it) => read(it, size, |it, text| bytes(it.into(), text)),
    }
}

/// A row has a value where its definition level is `present`. `convert` may append to the text.
fn read<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    (rows, present): (usize, i16),
    convert: impl Fn(T::T, &mut Vec<u8>) -> Cell,
) -> Result<Cells> {
    let (mut levels, mut values, mut text) = (Vec::new(), Vec::new(), Vec::new());
    let (read, ..) = reader.read_records(rows, Some(&mut levels), None, &mut values)?;
    ensure!(read == rows, "it ends early");
    let mut values = values.into_iter().map(|value| convert(value, &mut text));
    let cells = if values.len() == rows {
        values.collect()
    } else {
        let mut cell = |level| if level == present { values.next() } else { None };
        levels.into_iter().map(|level| cell(level).unwrap_or(Cell::text(0..0))).collect()
    };
    Ok(Cells { cells, bytes: text.into() })
}
