//! The rows of bits that a chunk reads.

use std::ops::Range;

use crate::data::{Bits, Integers, LaneRows, with_integers};
use crate::math::LANES;

/// The rows of some lanes at some steps.
pub(super) type Chunk<'a> = (&'a LaneRows, Range<usize>);

/// Rows of marks, or codes into such rows.
#[derive(Clone, Copy)]
pub(super) struct BitRows<'a> {
    pub bits: &'a Bits<'a>,
    pub codes: Option<&'a Integers<'a>>,
}

impl BitRows<'_> {
    /// The row of `bits` that each lane reads at `step`.
    #[inline(always)]
    pub fn at(&self, rows: &LaneRows, step: usize) -> [usize; LANES] {
        let mut rows = rows.at(step);
        if let Some(codes) = self.codes {
            with_integers!(codes, codes => rows.iter_mut().for_each(|row| *row = codes[*row] as usize));
        }
        rows
    }
}
