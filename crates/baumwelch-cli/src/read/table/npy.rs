//! Reads NumPy's `.npy`: a vector of steps, or a matrix of steps × columns.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use rayon::prelude::*;

use super::names::numbered;
use super::scan::{
    Batch, Cell, Cells, Heading, Table, Visit, Wanted, batch_rows, batches_at_a_time,
};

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
        use TypeChar::{Bool, Float, Int, Uint, UnicodeStr};
        let mut data = &file[..];
        let header = NpyHeader::from_reader(&mut data)?;
        let size = header.dtype().num_bytes().unwrap_or(0);
        let is_read = |kind| {
            matches!((kind, size), (Bool | Int | Uint, 1..=8) | (Float, 4 | 8) | (UnicodeStr, 1..))
        };
        let kind = match header.dtype() {
            DType::Plain(kind) if is_read(kind.type_char()) => kind,
            other => bail!("this NumPy array holds {}; save it as float64", other.descr()),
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

    fn column(&self, column: usize, rows: Range<usize>) -> Cells {
        let start = |row: usize| row * self.strides[0] + column * self.strides[1];
        let (data, mut text) = (&self.data[..], Vec::new());
        let values = rows.map(|row| &data[start(row)..][..self.size]);
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = |bytes: &[u8]| match (self.kind.endianness(), bytes.try_into()) {
            (Endianness::Big, _) => bytes.iter().fold(0, append),
            (_, Ok(word)) => u64::from_le_bytes(word),
            _ => bytes.iter().rfold(0, append),
        };
        let cells = values.map(|bytes| match (self.kind.type_char(), 8 * self.size) {
            (TypeChar::Float, 32) => Cell::Float(f32::from_bits(bits(bytes) as u32)),
            (TypeChar::Float, _) => Cell::Double(f64::from_bits(bits(bytes))),
            (TypeChar::Int, size) => {
                Cell::Signed((bits(bytes) << (64 - size)) as i64 >> (64 - size))
            }
            (TypeChar::UnicodeStr, _) => {
                let letters = bytes.chunks(4).filter_map(|it| char::from_u32(bits(it) as u32));
                Cell::append(String::from_iter(letters).trim_end_matches('\0'), &mut text)
            }
            _ => Cell::Unsigned(bits(bytes)),
        });
        Cells { cells: cells.collect(), bytes: text.into() }
    }
}

impl Table for Array {
    fn heading(&self) -> Heading {
        Heading { names: (0..self.shape[1]).map(numbered).collect(), ..Heading::default() }
    }

    fn scan(&mut self, wanted: &Wanted, visit: Visit) -> Result<()> {
        let length = batch_rows(wanted);
        let batch = |&start: &usize| {
            let rows = start..self.shape[0].min(start + length);
            let column =
                |(index, &wanted)| self.column(index, if wanted { rows.clone() } else { 0..0 });
            Batch::of_columns(wanted.columns.iter().enumerate().map(column).collect(), rows, wanted)
        };
        for starts in Vec::from_iter((0..self.shape[0]).step_by(length)).chunks(batches_at_a_time())
        {
            if visit(starts.par_iter().map(batch).collect())?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
