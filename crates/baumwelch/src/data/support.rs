//! Checking observations against the values that a family can emit.

use crate::math::*;

/// 2π, with room for its rounding to one decimal.
const WIDEST_ANGLE: f64 = 6.3 + 1e-6;

/// Past this, a double cannot hold every whole number.
const LARGEST_COUNT: f64 = (1u64 << 53) as f64;

/// The values that a family accepts, besides missing ones.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Support {
    /// Integers from 0 to one less than this.
    Symbols(usize),
    /// 0 and 1.
    Marks,
    /// Integers from 0 to 2⁵³.
    Counts,
    /// Integers from 0 to this number of trials.
    Successes(u32),
    /// Finite numbers.
    Reals,
    /// Finite numbers that are not negative.
    NonNegative,
    /// Finite numbers above 0.
    Positive,
    /// Numbers between 0 and 1, without either.
    Proportions,
    /// Radians, within a turn of 0 either way. That rules out most angles in degrees.
    Angles,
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
    /// That of one cell. The comparisons in [`of_all`](Self::of_all) pass over NaN.
    pub fn of(value: f64) -> Self {
        let (any_fraction, any_missing) = (value.fract().abs() > 0.0, value.is_nan());
        Self { least: value, largest: value, any_fraction, any_missing }
    }

    pub fn of_all(parts: impl IntoIterator<Item = Self>) -> Self {
        let (least, largest) = (f64::INFINITY, f64::NEG_INFINITY);
        let empty = Self { least, largest, any_fraction: false, any_missing: false };
        parts.into_iter().fold(empty, |all, part| Self {
            least: all.least.min(part.least),
            largest: all.largest.max(part.largest),
            any_fraction: all.any_fraction | part.any_fraction,
            any_missing: all.any_missing | part.any_missing,
        })
    }

    #[inline(always)]
    pub(crate) fn scan<S: Simd>(simd: S, values: &[f64]) -> Self {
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
        Self::of_all(rest.iter().copied().map(Self::of).chain([whole]))
    }
}

impl Support {
    pub(crate) fn covers(self, extent: Extent) -> bool {
        let not_negative = extent.least >= 0.0 && extent.largest < f64::INFINITY;
        match self {
            Self::Symbols(count) => Self::Counts.covers(extent) && extent.largest < count as f64,
            Self::Counts => not_negative && !extent.any_fraction && extent.largest <= LARGEST_COUNT,
            Self::Reals => extent.least > f64::NEG_INFINITY && extent.largest < f64::INFINITY,
            Self::NonNegative => not_negative,
            Self::Positive => not_negative && extent.least > 0.0,
            Self::Successes(trials) => {
                Self::Counts.covers(extent) && extent.largest <= trials.into()
            }
            Self::Proportions => extent.least > 0.0 && extent.largest < 1.0,
            Self::Angles => extent.least >= -WIDEST_ANGLE && extent.largest <= WIDEST_ANGLE,
            Self::Marks => Self::Symbols(2).covers(extent),
            Self::Logarithms => extent.largest < f64::INFINITY && !extent.any_missing,
        }
    }

    /// Whether a cell may hold this value. NaN is a missing one.
    pub fn contains(self, cell: f64) -> bool {
        self.covers(Extent::of_all([Extent::of(cell)]))
    }

    /// Whether its values are whole numbers, which take less memory as [`Integers`](crate::Integers).
    pub fn is_discrete(self) -> bool {
        matches!(self, Self::Symbols(_) | Self::Marks | Self::Counts | Self::Successes(_))
    }

    /// One of its values in words, such as "a finite number".
    pub fn description(self) -> String {
        match self {
            Self::Symbols(count) => format!("a whole number from 0 to {}", count.saturating_sub(1)),
            Self::Counts => "a count (a whole number from 0 to 2^53)".into(),
            Self::Reals => "a finite number".into(),
            Self::NonNegative => "a finite number, 0 or more".into(),
            Self::Positive => "a finite number above 0".into(),
            Self::Successes(trials) => format!("a whole number from 0 to {trials} (the trials)"),
            Self::Proportions => "a number above 0 and below 1".into(),
            Self::Angles => "an angle in radians (from -2π to 2π)".into(),
            Self::Marks => "0 or 1".into(),
            Self::Logarithms => "a log-likelihood (finite or -inf)".into(),
        }
    }
}
