//! A dense row-major table of numbers.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::error::{Result, expect_size};

/// A dense row-major table. `matrix[i]` is row `i`; in JSON it is a list of rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    values: Vec<f64>,
}

impl Matrix {
    /// Wraps `rows × columns` values, row after row.
    pub fn new(rows: usize, columns: usize, values: Vec<f64>) -> Result<Self> {
        expect_size("values of the matrix", rows.saturating_mul(columns), values.len())?;
        Ok(Self { rows, columns, values })
    }

    /// Copies rows, which must be equally long.
    pub fn from_rows(rows: &[impl AsRef<[f64]>]) -> Result<Self> {
        let columns = rows.first().map_or(0, |row| row.as_ref().len());
        let mut values = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            expect_size(format_args!("length of row {index}"), columns, row.as_ref().len())?;
            values.extend_from_slice(row.as_ref());
        }
        Self::new(rows.len(), columns, values)
    }

    /// Computes each entry from its row and column.
    pub fn from_fn(rows: usize, columns: usize, mut at: impl FnMut(usize, usize) -> f64) -> Self {
        let mut values = Vec::with_capacity(rows * columns);
        for row in 0..rows {
            values.extend((0..columns).map(|column| at(row, column)));
        }
        Self { rows, columns, values }
    }

    /// The same value everywhere.
    pub fn filled(rows: usize, columns: usize, value: f64) -> Self {
        Self { rows, columns, values: vec![value; rows * columns] }
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn n_columns(&self) -> usize {
        self.columns
    }

    /// All entries, row after row.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// All entries, row after row.
    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    /// All entries, row after row.
    pub fn into_values(self) -> Vec<f64> {
        self.values
    }

    /// Each row in turn.
    pub fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values.chunks_exact(self.columns.max(1))
    }

    /// Each row in turn.
    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f64> {
        self.values.chunks_exact_mut(self.columns.max(1))
    }

    /// A copy with `function` applied to each entry.
    pub fn map(&self, function: impl FnMut(f64) -> f64) -> Self {
        Self { values: self.values.iter().copied().map(function).collect(), ..*self }
    }

    /// Copies the first of these rows onto the others.
    pub(crate) fn copy_first_of(&mut self, rows: &[usize]) {
        let first = rows[0] * self.columns;
        for row in &rows[1..] {
            self.values.copy_within(first..first + self.columns, row * self.columns);
        }
    }

    /// A copy with rows and columns exchanged.
    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |i, j| self.values[j * self.columns + i])
    }

    /// Becomes what `make` gives, if it has no entries.
    pub(crate) fn fill_if_empty(&mut self, make: impl FnOnce() -> Self) {
        if self.values.is_empty() {
            *self = make();
        }
    }

    /// Fails, naming the table, unless it is `rows × columns`.
    pub(crate) fn expect_shape(&self, name: &str, rows: usize, columns: usize) -> Result<()> {
        expect_size(format_args!("rows of {name}"), rows, self.rows)?;
        expect_size(format_args!("columns of {name}"), columns, self.columns)
    }
}

impl Index<usize> for Matrix {
    type Output = [f64];

    #[inline]
    fn index(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }
}

impl IndexMut<usize> for Matrix {
    #[inline]
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.columns..][..self.columns]
    }
}

impl Serialize for Matrix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows())
    }
}

impl<'de> Deserialize<'de> for Matrix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_rows(&Vec::<Vec<f64>>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
