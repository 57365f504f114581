//! Symbols, counts and codes in their narrowest type.

use std::borrow::Cow;

use super::support::Extent;
use crate::exec::{Engine, dispatch};

/// Non-negative integers, borrowed or owned. The type's largest value means *missing*.
#[derive(Clone, Debug, PartialEq)]
pub enum Integers<'a> {
    /// 0 to 254; 255 is missing.
    U8(Cow<'a, [u8]>),
    /// 0 to 65,534; 65,535 is missing.
    U16(Cow<'a, [u16]>),
    /// `u32::MAX` is missing.
    U32(Cow<'a, [u32]>),
}

/// Evaluates an expression on the slice inside [`Integers`], whatever its type.
macro_rules! with_integers {
    ($integers:expr, $slice:ident => $body:expr) => {
        match $integers {
            $crate::data::Integers::U8($slice) => $body,
            $crate::data::Integers::U16($slice) => $body,
            $crate::data::Integers::U32($slice) => $body,
        }
    };
}
pub(crate) use with_integers;

/// An element of [`Integers`].
pub(crate) trait Unsigned:
    Copy + Ord + Default + Send + Sync + Into<u32> + std::hash::Hash
{
    const MISSING: Self;

    fn truncating(value: u64) -> Self;

    #[inline(always)]
    fn index(self) -> usize {
        self.into() as usize
    }

    #[inline(always)]
    fn real(self) -> f64 {
        if self == Self::MISSING { f64::NAN } else { f64::from(self.into()) }
    }
}

macro_rules! unsigned {
    ($($variant:ident: $type:ty),*) => {$(
        impl Unsigned for $type {
            const MISSING: Self = Self::MAX;

            #[inline(always)]
            fn truncating(value: u64) -> Self {
                value as Self
            }
        }

        impl From<Vec<$type>> for Integers<'_> {
            fn from(values: Vec<$type>) -> Self {
                Self::$variant(values.into())
            }
        }

        impl<'a> From<&'a [$type]> for Integers<'a> {
            fn from(values: &'a [$type]) -> Self {
                Self::$variant(values.into())
            }
        }
    )*};
}
unsigned!(U8: u8, U16: u16, U32: u32);

/// The code of a number that [`Integers`] cannot hold.
const NOT_AN_INTEGER: u32 = u32::MAX - 1;

/// A number that [`Integers::narrowed`] takes.
pub trait Narrow: Copy + Sync {
    /// The number itself; `u32::MAX` if it is missing, and one less if it does not fit.
    fn code(self) -> u32;
}

macro_rules! narrow {
    ($($type:ty),*) => {$(
        impl Narrow for $type {
            #[inline(always)]
            fn code(self) -> u32 {
                u32::try_from(self).map_or(NOT_AN_INTEGER, |code| code.min(NOT_AN_INTEGER))
            }
        }
    )*};
}
narrow!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

impl Narrow for f64 {
    #[inline(always)]
    fn code(self) -> u32 {
        match self as u32 {
            code if f64::from(code) == self => code.min(NOT_AN_INTEGER),
            _ if self.is_nan() => u32::MAX,
            _ => NOT_AN_INTEGER,
        }
    }
}

/// Values that one task of a scan covers.
pub(crate) const SCAN_BLOCK: usize = 1 << 17;

impl Integers<'_> {
    /// Copies values into the narrowest type that holds them, with NaN as missing.
    /// `None` where one is negative, fractional or too large.
    pub fn narrowed<T: Narrow>(values: &[T], engine: &Engine) -> Option<Integers<'static>> {
        if values.iter().take(16).any(|value| value.code() == NOT_AN_INTEGER) {
            return None;
        }
        // Most inputs fit bytes, so one pass usually does it.
        let (bytes, bound) = convert::<T, u8>(values, engine);
        match bound {
            0..=255 => Some(bytes.into()),
            256..=65_535 => Some(convert::<T, u16>(values, engine).0.into()),
            u32::MAX => None,
            _ => Some(convert::<T, u32>(values, engine).0.into()),
        }
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        with_integers!(self, values => values.len())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value at `index`, or `None` where it is missing or past the end.
    pub fn get(&self, index: usize) -> Option<usize> {
        with_integers!(self, values => {
            values.get(index).filter(|value| !value.real().is_nan()).map(|value| value.index())
        })
    }

    /// The same values, borrowed.
    pub fn view(&self) -> Integers<'_> {
        with_integers!(self, values => Integers::from(&values[..]))
    }

    pub(crate) fn extent(&self, engine: &Engine) -> Extent {
        Extent::of_all(with_integers!(self, values => {
            let scan = |block| dispatch!(engine.isa(), _simd => extent(block));
            engine.map(values.chunks(SCAN_BLOCK * 8), scan)
        }))
    }
}

#[inline(always)]
fn extent<T: Unsigned>(values: &[T]) -> Extent {
    let (mut least, mut successor, mut largest) = (T::MISSING, T::default(), T::default());
    for &value in values {
        least = least.min(value);
        // Missing wraps round to 0.
        successor = successor.max(T::truncating(u64::from(value.into()) + 1));
        largest = largest.max(value);
    }
    let (least, any_missing) = (least.index() as f64, largest == T::MISSING);
    Extent { least, largest: successor.index() as f64 - 1.0, any_fraction: false, any_missing }
}

/// Truncates every value, and returns one more than the largest code that is not missing.
fn convert<T: Narrow, U: Unsigned>(values: &[T], engine: &Engine) -> (Vec<U>, u32) {
    let mut narrow = vec![U::default(); values.len()];
    let blocks = values.chunks(SCAN_BLOCK).zip(narrow.chunks_mut(SCAN_BLOCK));
    let largest = engine.map(blocks, |(values, narrow)| {
        dispatch!(engine.isa(), _simd => {
            let mut largest = 0;
            for (&value, narrow) in values.iter().zip(narrow) {
                let code = value.code();
                largest = largest.max(code.wrapping_add(1));
                *narrow = U::truncating(code.into());
            }
            largest
        })
    });
    (narrow, largest.into_iter().max().unwrap_or(0))
}
