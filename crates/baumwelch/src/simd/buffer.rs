//! Vectors on the heap that a thread recycles.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use super::Lanes;

/// How many buffers a thread keeps, and the most vectors in one.
const KEPT: usize = 16;
const LARGEST_KEPT: usize = 256;

thread_local!(static SPARE: RefCell<Vec<Vec<Lanes>>> = const { RefCell::new(Vec::new()) });

/// Aligned allocations miss the allocator's fast path, and would cost a pass over a hundred rows
/// as much as its arithmetic does. Small ones are therefore used again.
pub(crate) struct Buffer(Vec<Lanes>);

impl Buffer {
    pub fn zeroed(len: usize) -> Self {
        let mut vectors = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        vectors.resize(len, Lanes::ZERO);
        Self(vectors)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.0.capacity() <= LARGEST_KEPT {
            self.0.clear();
            // A thread that is shutting down has nowhere to keep it.
            let _ = SPARE.try_with(|spare| {
                let mut spare = spare.borrow_mut();
                if spare.len() < KEPT {
                    spare.push(std::mem::take(&mut self.0));
                }
            });
        }
    }
}

impl Deref for Buffer {
    type Target = Vec<Lanes>;

    #[inline(always)]
    fn deref(&self) -> &Vec<Lanes> {
        &self.0
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vec<Lanes> {
        &mut self.0
    }
}
