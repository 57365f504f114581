//! Working memory that a thread keeps from call to call.
//!
//! Aligned allocations miss the allocator's fast path, and large ones fault their pages in again.
//! Either would cost a short pass as much as its arithmetic does.

use std::any::Any;
use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

/// The most values that a thread keeps.
const KEPT: usize = 24;

thread_local!(static SPARE: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) });

/// Memory that can be used again. It holds stale values when it is.
pub(crate) trait Reusable: Any + Default {
    /// Whether it is small enough to keep while the thread is idle.
    fn is_worth_keeping(&self) -> bool {
        true
    }
}

/// A value that goes back to its thread's store when it is dropped.
pub(crate) struct Recycled<T: Reusable>(Option<Box<T>>);

impl<T: Reusable> Recycled<T> {
    /// The one that this thread dropped last, or a new one.
    pub fn take() -> Self {
        let spare = SPARE.with_borrow_mut(|spare| {
            spare.iter().rposition(|value| value.is::<T>()).map(|index| spare.remove(index))
        });
        Self(Some(spare.and_then(|value| value.downcast().ok()).unwrap_or_default()))
    }
}

impl<T: Reusable> Drop for Recycled<T> {
    fn drop(&mut self) {
        let Some(value) = self.0.take().filter(|value| value.is_worth_keeping()) else { return };
        // A thread that is shutting down has nowhere to keep it.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() == KEPT {
                spare.remove(0);
            }
            spare.push(value);
        });
    }
}

impl<T: Reusable> Deref for Recycled<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is present until it is dropped")
    }
}

impl<T: Reusable> DerefMut for Recycled<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("it is present until it is dropped")
    }
}
