//! Symbols, counts and codes in their narrowest type.

use std::borrow::Cow;

use crate::Engine;
use crate::simd::dispatch;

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

/// Values that one task of a scan covers.
pub(super) const SCAN_BLOCK: usize = 1 << 17;

impl Integers<'_> {
    /// Copies values, none of them missing, into the narrowest type that holds them.
    /// `None` where one is negative or not below `u32::MAX`.
    pub fn narrowed<T>(values: &[T], engine: &Engine) -> Option<Integers<'static>>
    where
        T: Copy + Sync + TryInto<u32>,
    {
        // Most inputs fit bytes, so one pass usually does it.
        let (bytes, largest) = convert::<T, u8>(values, engine);
        match largest {
            0..255 => Some(bytes.into()),
            255..65_535 => Some(convert::<T, u16>(values, engine).0.into()),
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

    /// One more than the largest value present (0 if none is), and whether any is missing.
    pub(crate) fn bound(&self, engine: &Engine) -> (usize, bool) {
        let blocks = with_integers!(self, values => {
            engine.map(values.chunks(SCAN_BLOCK * 8), |block| dispatch!(engine.isa(), _simd => bound(block)))
        });
        blocks.into_iter().fold((0, false), |all, block| (all.0.max(block.0), all.1 | block.1))
    }
}

#[inline(always)]
fn bound<T: Unsigned>(values: &[T]) -> (usize, bool) {
    let (mut successor, mut largest) = (T::default(), T::default());
    for &value in values {
        // Missing wraps round to 0.
        successor = successor.max(T::truncating(u64::from(value.into()) + 1));
        largest = largest.max(value);
    }
    (successor.index(), largest == T::MISSING)
}

/// Truncates every value and returns the largest, or `u32::MAX` if one is out of range.
fn convert<T, U>(values: &[T], engine: &Engine) -> (Vec<U>, u32)
where
    T: Copy + Sync + TryInto<u32>,
    U: Unsigned,
{
    let mut narrow = vec![U::default(); values.len()];
    let blocks = values.chunks(SCAN_BLOCK).zip(narrow.chunks_mut(SCAN_BLOCK));
    let largest = engine.map(blocks, |(values, narrow)| {
        dispatch!(engine.isa(), _simd => {
            let mut largest = 0;
            for (&value, narrow) in values.iter().zip(narrow) {
                let value: u32 = value.try_into().unwrap_or(u32::MAX);
                largest = largest.max(value);
                *narrow = U::truncating(value.into());
            }
            largest
        })
    });
    (narrow, largest.into_iter().max().unwrap_or(0))
}
