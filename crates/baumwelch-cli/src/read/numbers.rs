//! Columns of numbers, and what reading them showed about their values.

use std::ops::Range;
use std::sync::Arc;

use super::source::Place;
use crate::store::Store;

/// One column of a table's numbers, which are all stored together, row by row.
pub struct Numbers {
    pub table: Arc<Store<f64>>,
    pub width: usize,
    pub index: usize,
    pub profile: Profile,
}

impl Numbers {
    pub fn steps(&self) -> usize {
        self.table.len() / self.width
    }

    /// The values at some steps. NaN is missing.
    pub fn values(&self, steps: Range<usize>) -> impl Iterator<Item = f64> {
        let rows = &self.table[steps.start * self.width..steps.end * self.width];
        rows.chunks_exact(self.width).map(|row| row[self.index])
    }
}

/// Writes `values` down one column of `rows`, which are `width` wide.
pub fn fill_column<T>(rows: &mut [T], width: usize, index: usize, values: impl Iterator<Item = T>) {
    for (row, value) in rows.chunks_exact_mut(width).zip(values) {
        row[index] = value;
    }
}

/// Squares of greater numbers, summed over the rows, may not fit a double.
pub const LARGEST: f64 = 1e150;

/// The first values that rule a family out.
#[derive(Clone, Copy, Default)]
pub struct Profile {
    /// The first value that is negative or has a fraction.
    pub no_count: Option<(f64, Place)>,
    /// The first value that is neither 0 nor 1.
    pub no_flag: Option<(f64, Place)>,
    /// The first value whose size is past [`LARGEST`].
    pub too_large: Option<(f64, Place)>,
    /// The least value and the greatest, each where it first occurs.
    pub least: Option<(f64, Place)>,
    pub greatest: Option<(f64, Place)>,
    /// Whether any value is not missing.
    pub observed: bool,
    /// The greatest value, if all are counts.
    pub greatest_count: f64,
}

impl Profile {
    #[inline]
    pub fn observe(&mut self, value: f64, place: Place) {
        if value.is_nan() {
            return;
        }
        if value.abs() > LARGEST {
            self.too_large.get_or_insert((value, place));
        }
        self.widen((value, place));
        if self.no_count.is_some() {
            return;
        }
        self.observed = true;
        self.greatest_count = self.greatest_count.max(value);
        if self.no_flag.is_none() && value != 0.0 && value != 1.0 {
            self.no_flag = Some((value, place));
        }
        if value as u64 as f64 != value {
            self.no_count = Some((value, place));
        }
    }

    #[inline]
    fn widen(&mut self, (value, place): (f64, Place)) {
        if self.least.is_none_or(|(least, _)| value < least) {
            self.least = Some((value, place));
        }
        if self.greatest.is_none_or(|(greatest, _)| value > greatest) {
            self.greatest = Some((value, place));
        }
    }

    /// Values with their places, of which one is outside any support that the column is not within.
    pub fn telltales(self) -> impl Iterator<Item = (f64, Place)> {
        [self.no_flag, self.no_count, self.least, self.greatest].into_iter().flatten()
    }

    /// Takes in the profile of the values that follow.
    pub fn extend(&mut self, later: Self) {
        self.no_count = self.no_count.or(later.no_count);
        self.no_flag = self.no_flag.or(later.no_flag);
        self.too_large = self.too_large.or(later.too_large);
        later.least.into_iter().chain(later.greatest).for_each(|it| self.widen(it));
        self.observed |= later.observed;
        self.greatest_count = self.greatest_count.max(later.greatest_count);
    }
}
