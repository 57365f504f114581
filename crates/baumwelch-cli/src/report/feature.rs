//! A column of the data, as the charts read it.

use baumwelch::Observations;

use crate::bind::Family;

/// The most columns that get charts.
pub const MOST_FEATURES: usize = 8;

pub struct Feature<'a> {
    pub name: &'a str,
    pub family: Family,
    pub symbols: &'a [String],
    pub block: &'a Observations<'a>,
    pub column: usize,
}

impl Feature<'_> {
    /// The values from the first step on. NaN is missing.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        let mut row = vec![0.0; self.block.width()];
        (0..self.block.n_rows()).map(move |step| {
            self.block.read_row(step, &mut row);
            row[self.column]
        })
    }
}
