//! Parquet gives what the same table gives as CSV.

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArrayType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use crate::support::{COUNTS, Folder, gzip};

type Group<'a, 'b> = SerializedRowGroupWriter<'a, &'b mut Vec<u8>>;

fn file(schema: &str, groups: usize, fill: impl Fn(usize, &mut Group)) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(&format!("message table {{ {schema} }}")).unwrap());
    let pandas = KeyValue::new("pandas".into(), r#"{"index_columns": ["stored"]}"#.to_owned());
    let properties = WriterProperties::builder().set_key_value_metadata(Some(vec![pandas]));
    let properties = properties.set_compression(Compression::BROTLI(Default::default())).build();
    let mut bytes = Vec::new();
    let mut writer = SerializedFileWriter::new(&mut bytes, schema, properties.into()).unwrap();
    for index in 0..groups {
        let mut group = writer.next_row_group().unwrap();
        fill(index, &mut group);
        group.close().unwrap();
    }
    writer.close().unwrap();
    bytes
}

fn put<T: DataType>(group: &mut Group, values: &[T::T], levels: Option<&[i16]>) {
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, levels, None).unwrap();
    column.close().unwrap();
}

/// A CSV text of years and counts as Parquet, five rows to a group.
pub fn from_whole_numbers(table: &str) -> Vec<u8> {
    let rows: Vec<_> = table.lines().skip(1).map(|row| row.split_once(',').unwrap()).collect();
    file("required int32 year; required int64 count;", rows.len().div_ceil(5), |index, group| {
        let rows = rows.chunks(5).nth(index).unwrap();
        put::<Int32Type>(
            group,
            &rows.iter().map(|row| row.0.parse().unwrap()).collect::<Vec<_>>(),
            None,
        );
        put::<Int64Type>(
            group,
            &rows.iter().map(|row| row.1.parse().unwrap()).collect::<Vec<_>>(),
            None,
        );
    })
}

#[test]
fn row_groups_join_into_one_table() {
    let folder = Folder::new();
    folder.write("counts.parquet.gz", gzip(from_whole_numbers(COUNTS)));
    assert_eq!(folder.train("counts.parquet.gz --states 2"), folder.train("counts.csv --states 2"));
    assert_eq!(
        folder.run("decode model.json counts.parquet.gz"),
        folder.run("decode model.json counts.csv")
    );
}

#[test]
fn nulls_are_missing_and_other_columns_come_back_as_text() {
    let schema = "required int64 at (TIMESTAMP(NANOS,false)); required int32 price (DECIMAL(5,2)); \
        optional double level; optional binary seen (STRING); required binary note (STRING);";
    let table = file(schema, 1, |_, group| {
        put::<Int64Type>(group, &[0, 86_400_500_000_000, 1], None);
        put::<Int32Type>(group, &[150, -5, 0], None);
        put::<DoubleType>(group, &[0.1, 2.0], Some(&[1, 0, 1]));
        put::<ByteArrayType>(group, &["a".into(), "c".into()], Some(&[1, 0, 1]));
        put::<ByteArrayType>(group, &["x, \"y\"".into(), "=1+1".into(), "-3".into()], None);
    });
    let expected = "at,price,level,seen,note,state\n\
        1970-01-01 00:00:00,1.50,0.1,a,\"x, \"\"y\"\"\",1\n\
        1970-01-02 00:00:00.5,-0.05,,,'=1+1,0\n\
        1970-01-01 00:00:00.000000001,0.00,2.0,c,-3,0\n";
    assert_eq!(Folder::new().pipe("decode textbook.json - --order file", table), expected);
}

#[test]
fn the_index_that_pandas_stores_is_not_modelled() {
    let table = file("required double level; required int64 stored;", 1, |_, group| {
        put::<DoubleType>(group, &[0.1, 2.0, 0.7, 1.5], None);
        put::<Int64Type>(group, &[17, 3, 40, 8], None);
    });
    let folder = Folder::new();
    folder.write("table.parquet", table);
    folder.train("table.parquet --states 1");
    assert_eq!(folder.model().column_names, ["level"]);
}

#[test]
fn days_and_unsigned_numbers_keep_their_meaning() {
    let table = |days: [i32; 4]| {
        file("required int32 day (DATE); required int32 size (UINT_32);", 1, |_, group| {
            put::<Int32Type>(group, &days, None);
            put::<Int32Type>(group, &[-1, 1, 7, 5], None);
        })
    };
    let folder = Folder::new();
    folder.write("table.parquet", table([-1, 0, 1, 31]));
    folder.train("table.parquet --states 1 --family gaussian --no-smoothing");
    assert_eq!(folder.model().emissions[0].means()[0][0], (f64::from(u32::MAX) + 13.0) / 4.0);
    let decoded = folder.run("decode model.json table.parquet");
    assert!(decoded.starts_with("day,size,state\n1969-12-31,4294967295,0\n"), "{decoded}");
    folder.fails("train table.parquet --states 1 --columns day --family gaussian", "not a finite");
    folder.write("table.parquet", table([0, 1, 31, 30]));
    folder.fails("score model.json table.parquet", "line 4: column \"day\" goes back in time");
}
