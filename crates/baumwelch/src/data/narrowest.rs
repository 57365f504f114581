//! Choosing the storage for numbers that may all be integers.

use super::{Observations, Unsigned};
use crate::Result;

impl Observations<'_> {
    /// Rows of `width` numbers, NaN where missing, stored as integers if that is what they are.
    pub(crate) fn narrowest(cells: Vec<f64>, width: usize) -> Result<Observations<'static>> {
        fn cast<T: Unsigned>(cells: &[f64]) -> Vec<T> {
            let cast =
                |&cell: &f64| if cell.is_nan() { T::MISSING } else { T::truncating(cell as u64) };
            cells.iter().map(cast).collect()
        }
        let largest = cells.iter().filter(|cell| !cell.is_nan()).try_fold(0, |largest, &cell| {
            (f64::from(cell as u32) == cell).then(|| largest.max(cell as u32))
        });
        match largest {
            Some(0..255) => Observations::integers(cast::<u8>(&cells), width),
            Some(255..65_535) => Observations::integers(cast::<u16>(&cells), width),
            Some(largest) if largest < u32::MAX => {
                Observations::integers(cast::<u32>(&cells), width)
            }
            _ => Observations::reals(cells, width),
        }
    }
}
