//! Checking observations against the values that a family can emit.

use super::Observations;
use super::integers::SCAN_BLOCK;
use super::observations::Storage;
use crate::Engine;
use crate::simd::*;

/// The values that a family accepts, besides missing ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Support {
    /// Integers from 0 to one less than this.
    Symbols(usize),
    /// Non-negative integers.
    Counts,
    /// Finite numbers.
    Reals,
    /// Finite numbers that are not negative.
    Weights,
    /// Finite numbers and -∞. None may be missing.
    Logarithms,
}

/// A summary of the cells that are present, found in one pass and kept.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub least: f64,
    pub largest: f64,
    pub any_fraction: bool,
    pub any_missing: bool,
}

impl Extent {
    const EMPTY: Self = Self {
        least: f64::INFINITY,
        largest: f64::NEG_INFINITY,
        any_fraction: false,
        any_missing: false,
    };

    fn of(value: f64) -> Self {
        Self {
            least: value,
            largest: value,
            any_fraction: value.fract().abs() > 0.0,
            any_missing: value.is_nan(),
        }
    }

    fn join(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            largest: self.largest.max(other.largest),
            any_fraction: self.any_fraction | other.any_fraction,
            any_missing: self.any_missing | other.any_missing,
        }
    }

    #[inline(always)]
    fn scan<S: Simd>(simd: S, values: &[f64]) -> Self {
        const INTEGRAL_FROM: f64 = (1u64 << 52) as f64;
        let (vectors, rest) = values.as_chunks::<LANES>();
        let (mut least, mut largest) = (splat(simd, f64::INFINITY), splat(simd, f64::NEG_INFINITY));
        let (mut fraction, mut missing) = (least.is_nan(), least.is_nan());
        for vector in vectors {
            let value = Vector::load_array_ref(simd, vector);
            least = value.simd_lt(least).select(value, least);
            largest = value.simd_gt(largest).select(value, largest);
            let size = value.abs();
            fraction |=
                size.simd_lt(INTEGRAL_FROM) & size.simd_ne(size + INTEGRAL_FROM - INTEGRAL_FROM);
            missing |= value.is_nan();
        }
        let whole = Self {
            least: least.reduce_min(),
            largest: largest.reduce_max(),
            any_fraction: fraction.any_true(),
            any_missing: missing.any_true(),
        };
        rest.iter().fold(whole, |extent, &value| extent.join(Self::of(value)))
    }
}

impl Support {
    fn covers(self, extent: Extent) -> bool {
        let weights = extent.least >= 0.0 && extent.largest < f64::INFINITY;
        match self {
            Self::Symbols(count) => {
                weights && !extent.any_fraction && extent.largest < count as f64
            }
            Self::Counts => weights && !extent.any_fraction,
            Self::Reals => extent.least > f64::NEG_INFINITY && extent.largest < f64::INFINITY,
            Self::Weights => weights,
            Self::Logarithms => extent.largest < f64::INFINITY && !extent.any_missing,
        }
    }

    pub(crate) fn contains(self, cell: f64) -> bool {
        self.covers(Extent::EMPTY.join(Extent::of(cell)))
    }

    pub(crate) fn description(self) -> String {
        match self {
            Self::Symbols(count) => format!("a whole number from 0 to {}", count.saturating_sub(1)),
            Self::Counts => "a count (a whole number, 0 or more)".into(),
            Self::Reals => "a finite number".into(),
            Self::Weights => "a finite number, 0 or more".into(),
            Self::Logarithms => "a log-likelihood (finite or -inf)".into(),
        }
    }
}

impl Observations<'_> {
    pub(crate) fn extent(&self, engine: &Engine) -> Extent {
        *self.extent.get_or_init(|| match &self.storage {
            Storage::Reals(values) => engine
                .map(
                    values.chunks(SCAN_BLOCK),
                    |block| dispatch!(engine.isa(), simd => Extent::scan(simd, block)),
                )
                .into_iter()
                .fold(Extent::EMPTY, Extent::join),
            Storage::Integers(values) => {
                let (bound, any_missing) = values.bound(engine);
                Extent { least: 0.0, largest: bound as f64 - 1.0, any_fraction: false, any_missing }
            }
            Storage::Coded(_, dictionary) => dictionary.extent(engine),
        })
    }

    /// The largest value present, if any is: one less than the number of symbols in use.
    pub fn largest(&self, engine: &Engine) -> Option<f64> {
        let extent = self.extent(engine);
        (extent.largest >= extent.least).then_some(extent.largest)
    }

    /// The row, column and value of the first cell outside `support`.
    pub(super) fn first_outside(
        &self,
        support: Support,
        engine: &Engine,
    ) -> Option<(usize, usize, f64)> {
        if support.covers(self.extent(engine)) {
            return None;
        }
        let mut cells = vec![0.0; self.width()];
        (0..self.n_rows()).find_map(|row| {
            self.read_row(row, &mut cells);
            let column = cells.iter().position(|&cell| !support.contains(cell))?;
            Some((row, column, cells[column]))
        })
    }
}
