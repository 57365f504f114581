//! Reads NumPy's `.npy`: a vector of steps, or a matrix of steps × columns.

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};

use super::sample::numbered;
use super::typed::{TypedTable, Value, Visit};

pub struct Array {
    data: Bytes,
    kind: TypeStr,
    shape: [usize; 2],
    /// The bytes from a cell to the next row and to the next column.
    strides: [usize; 2],
    size: usize,
}

impl Array {
    pub fn open(file: Bytes) -> Result<Self> {
        let mut data = &file[..];
        let header = NpyHeader::from_reader(&mut data)?;
        let (kind, size) = match (header.dtype(), header.dtype().num_bytes().unwrap_or(0)) {
            (DType::Plain(kind), size)
                if matches!(
                    (kind.type_char(), size),
                    (TypeChar::Bool | TypeChar::Int | TypeChar::Uint, 1..=8)
                        | (TypeChar::Float, 4 | 8)
                        | (TypeChar::UnicodeStr, 1..)
                ) =>
            {
                (kind, size)
            }
            (other, _) => bail!("this NumPy array holds {}; save it as float64", other.descr()),
        };
        let shape = match *header.shape() {
            [rows] => [rows as usize, 1],
            [rows, columns] => [rows as usize, columns as usize],
            ref other => bail!("this NumPy array has the shape {other:?}, not steps × columns"),
        };
        baumwelch::limits::check_features(shape[1])?;
        let length = shape[0].saturating_mul(shape[1]).saturating_mul(size);
        ensure!(data.len() == length, "this NumPy file is cut short, or holds several arrays");
        let by_row = header.order() == Order::C;
        let strides = if by_row { [shape[1] * size, size] } else { [size, shape[0] * size] };
        Ok(Self { data: file.slice_ref(data), kind, shape, strides, size })
    }

    fn value(&self, row: usize, column: usize) -> Value {
        let bytes = &self.data[row * self.strides[0] + column * self.strides[1]..][..self.size];
        let push = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = |bytes: &[u8]| match self.kind.endianness() {
            Endianness::Big => bytes.iter().fold(0, push),
            _ => bytes.iter().rfold(0, push),
        };
        match (self.kind.type_char(), self.size) {
            (TypeChar::Float, 4) => Value::Float(f32::from_bits(bits(bytes) as u32)),
            (TypeChar::Float, _) => Value::Double(f64::from_bits(bits(bytes))),
            (TypeChar::Int, size) => {
                Value::Integer((bits(bytes) << (64 - 8 * size)) as i64 >> (64 - 8 * size))
            }
            (TypeChar::UnicodeStr, _) => {
                let letters = bytes.chunks(4).filter_map(|it| char::from_u32(bits(it) as u32));
                Value::Text(String::from_iter(letters).trim_end_matches('\0').into())
            }
            _ => bits(bytes).try_into().map_or(Value::Double(bits(bytes) as f64), Value::Integer),
        }
    }
}

impl TypedTable for Array {
    fn names(&self) -> Vec<String> {
        (0..self.shape[1]).map(numbered).collect()
    }

    fn scan(&self, columns: &[usize], rows: usize, visit: Visit) -> Result<()> {
        for start in (0..self.shape[0]).step_by(rows) {
            let rows = start..self.shape[0].min(start + rows);
            let column =
                |&column: &usize| rows.clone().map(|row| self.value(row, column)).collect();
            if visit(columns.iter().map(column).collect())?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
