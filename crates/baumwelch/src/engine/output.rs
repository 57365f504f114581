//! The caller's output array, written by many tasks at once.

use std::sync::{Mutex, PoisonError};

use crate::error::{Error, Result, expect_size};
use crate::exec::{Isa, dispatch};

/// An integer type that decoded states can be written as.
pub trait StateIndex: Copy + Send + TryFrom<usize> {
    /// Converts a state that is known to fit.
    fn from_state(state: u32) -> Self;
}

macro_rules! state_index {
    ($($type:ty),*) => {$(
        impl StateIndex for $type {
            #[inline(always)]
            fn from_state(state: u32) -> Self {
                state as Self
            }
        }
    )*};
}
state_index!(u8, u16, u32, u64, usize, i16, i32, i64, isize);

/// Takes the values of consecutive rows, given the first of those rows.
pub(crate) type Sink<'a> = &'a (dyn Fn(usize, &[f64]) + Sync);

/// Values under one lock. Tasks write far apart, so they rarely meet.
const BLOCK: usize = 1 << 13;

pub(crate) struct SharedOutput<'a, T> {
    blocks: Vec<Mutex<&'a mut [T]>>,
    width: usize,
}

impl<'a, T> SharedOutput<'a, T> {
    pub fn new(out: &'a mut [T], rows: usize, width: usize) -> Result<Self> {
        expect_size("length of the output", rows.saturating_mul(width), out.len())?;
        Ok(Self { blocks: out.chunks_mut(BLOCK).map(Mutex::new).collect(), width })
    }

    fn write(&self, first_row: usize, mut values: &[f64], copy: impl Fn(&mut [T], &[f64])) {
        let mut position = first_row * self.width;
        while !values.is_empty() {
            let (now, later) = values.split_at(values.len().min(BLOCK - position % BLOCK));
            let mut block =
                self.blocks[position / BLOCK].lock().unwrap_or_else(PoisonError::into_inner);
            copy(&mut block[position % BLOCK..][..now.len()], now);
            (position, values) = (position + now.len(), later);
        }
    }
}

impl SharedOutput<'_, f64> {
    pub fn write_values(&self, first_row: usize, values: &[f64]) {
        self.write(first_row, values, <[f64]>::copy_from_slice);
    }
}

impl<'a, T: StateIndex> SharedOutput<'a, T> {
    pub fn for_states(out: &'a mut [T], rows: usize, states: usize) -> Result<Self> {
        if T::try_from(states.saturating_sub(1)).is_err() {
            return Err(Error::invalid("output", format!("its type cannot hold {states} states")));
        }
        Self::new(out, rows, 1)
    }

    pub fn write_states(&self, isa: Isa, first_row: usize, states: &[f64]) {
        // Adding 2⁵² leaves a small integer in the low bits, and vectorises where a cast does not.
        const BASE: f64 = (1u64 << 52) as f64;
        self.write(first_row, states, |out, states| {
            dispatch!(isa, _simd => for (out, state) in out.iter_mut().zip(states) {
                *out = T::from_state((state + BASE).to_bits() as u32);
            });
        });
    }
}

/// What to make of the posteriors.
#[derive(Clone, Copy)]
pub(crate) enum Output<'a> {
    /// Nothing beyond any tally.
    Discard,
    Posteriors(Sink<'a>),
    /// The likeliest state of each row; each piece sums the logarithms of their posteriors.
    Likeliest(Sink<'a>),
}
