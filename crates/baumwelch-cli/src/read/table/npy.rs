//! Reads NumPy's `.npy`: a vector of steps, or a matrix of steps × columns.

use anyhow::{Result, bail, ensure};
use csv::ByteRecord;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use rayon::prelude::*;

use super::names::numbered;
use super::scan::{Batch, Heading, Table, Visit, Wanted, batch_rows, batches_at_a_time};

pub struct Array<'a> {
    data: &'a [u8],
    kind: TypeStr,
    shape: [usize; 2],
    /// The bytes from a cell to the next row and to the next column.
    strides: [usize; 2],
    size: usize,
}

impl<'a> Array<'a> {
    pub fn open(mut data: &'a [u8]) -> Result<Self> {
        use TypeChar::{Bool, Float, Int, Uint, UnicodeStr};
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
        Ok(Self { data, kind, shape, strides, size })
    }

    /// Appends the text of one value to `cells`.
    fn spell(&self, row: usize, column: usize, cells: &mut ByteRecord) {
        let bytes = &self.data[row * self.strides[0] + column * self.strides[1]..][..self.size];
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = |bytes: &[u8]| match self.kind.endianness() {
            Endianness::Big => bytes.iter().fold(0, append),
            _ => bytes.iter().rfold(0, append),
        };
        let mut push = |text: &str| cells.push_field(text.as_bytes());
        let (mut real, mut whole) = (zmij::Buffer::new(), itoa::Buffer::new());
        match (self.kind.type_char(), 8 * self.size) {
            (TypeChar::Float, 32) => push(real.format(f32::from_bits(bits(bytes) as u32))),
            (TypeChar::Float, _) => push(real.format(f64::from_bits(bits(bytes)))),
            (TypeChar::Int, size) => {
                push(whole.format((bits(bytes) << (64 - size)) as i64 >> (64 - size)))
            }
            (TypeChar::UnicodeStr, _) => {
                let letters = bytes.chunks(4).filter_map(|it| char::from_u32(bits(it) as u32));
                push(String::from_iter(letters).trim_end_matches('\0'))
            }
            _ => push(whole.format(bits(bytes))),
        }
    }
}

impl Table for Array<'_> {
    fn heading(&self) -> Heading {
        let (columns, is_single) =
            (0..self.shape[1], self.kind.type_char() == TypeChar::Float && self.size == 4);
        let singles = columns.clone().filter(|_| is_single).collect();
        Heading { names: columns.map(numbered).collect(), singles, ..Heading::default() }
    }

    fn scan(&self, wanted: &Wanted, visit: Visit) -> Result<()> {
        let length = batch_rows(wanted);
        let batch = |&start: &usize| {
            let rows = start..self.shape[0].min(start + length);
            let mut columns = vec![ByteRecord::new(); self.shape[1]];
            for (column, cells) in columns.iter_mut().enumerate().filter(|it| wanted.columns[it.0])
            {
                rows.clone().for_each(|row| self.spell(row, column, cells));
            }
            Batch::of_columns(columns, rows, wanted)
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
