//! Arrays that move to a temporary file when they grow large.
//!
//! The library sees a plain slice either way, so data larger than memory are parsed once and then
//! paged in and out by the operating system.

use std::fs::File;
use std::io::{self, Write};
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use bytemuck::Pod;
use memmap2::MmapMut;

/// The bytes that all arrays together may keep in memory.
static MEMORY_BUDGET: AtomicUsize = AtomicUsize::new(0);
/// Smaller arrays never spill, which bounds the number of open files. Also the size of a write.
const SMALLEST_SPILL: usize = 1 << 20;

static BYTES_IN_MEMORY: AtomicUsize = AtomicUsize::new(0);

pub fn set_memory_budget(mebibytes: usize) {
    MEMORY_BUDGET.store(mebibytes.saturating_mul(1 << 20), Ordering::Relaxed);
}

/// A share of [`MEMORY_BUDGET`], given back on drop.
#[derive(Default)]
pub struct Claim(usize);

impl Claim {
    /// Grows the share to `bytes`; false if the array should spill instead.
    fn grow_to(&mut self, bytes: usize) -> bool {
        let more = bytes - std::mem::replace(&mut self.0, bytes);
        let total = BYTES_IN_MEMORY.fetch_add(more, Ordering::Relaxed) + more;
        total <= MEMORY_BUDGET.load(Ordering::Relaxed) || bytes < SMALLEST_SPILL
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        BYTES_IN_MEMORY.fetch_sub(self.0, Ordering::Relaxed);
    }
}

/// Cuts `rows` rows of `width` values into ranges that fit in a core's cache.
pub fn batches(rows: usize, width: usize) -> impl Iterator<Item = Range<usize>> {
    let batch = ((1 << 14) / width.max(1)).max(1);
    (0..rows).step_by(batch).map(move |start| start..rows.min(start + batch))
}

/// A finished array.
pub enum Store<T> {
    Memory { values: Vec<T>, _claim: Claim },
    Mapped(MmapMut),
}

impl<T: Pod> Store<T> {
    /// An array of `rows` × `width` values, for which `fill` appends a range of rows.
    pub fn build(
        rows: usize,
        width: usize,
        mut fill: impl FnMut(Range<usize>, &mut Vec<T>),
    ) -> Result<Self> {
        let (mut builder, mut block) = (StoreBuilder::default(), Vec::new());
        for rows in batches(rows, width) {
            block.clear();
            fill(rows, &mut block);
            builder.extend(&block)?;
        }
        builder.finish()
    }

    /// An array of `length` zeros. Its disk space is taken now, so that filling it cannot fail.
    pub fn zeros(length: usize) -> Result<Self> {
        Self::build(length, 1, |range, block| block.resize(range.len(), T::zeroed()))
    }

    /// A copy whose row `i` is row `order[i]` of this one. `order` has every row once.
    pub fn gather(&self, order: &[usize]) -> Result<Self> {
        let (values, width) = (&self[..], self.len() / order.len());
        Self::build(order.len(), width, |rows, block| {
            for &from in &order[rows] {
                block.extend_from_slice(&values[from * width..][..width]);
            }
        })
    }
}

impl<T: Pod> Deref for Store<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Memory { values, .. } => values,
            Self::Mapped(map) => bytemuck::cast_slice(map),
        }
    }
}

impl AsRef<[u8]> for Store<u8> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl<T: Pod> DerefMut for Store<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Memory { values, .. } => values,
            Self::Mapped(map) => bytemuck::cast_slice_mut(map),
        }
    }
}

/// An array that is still growing.
pub struct StoreBuilder<T> {
    /// The values after those in `file`.
    tail: Vec<T>,
    claim: Claim,
    file: Option<File>,
}

impl<T> Default for StoreBuilder<T> {
    fn default() -> Self {
        Self { tail: Vec::new(), claim: Claim::default(), file: None }
    }
}

impl<T: Pod> StoreBuilder<T> {
    pub fn extend(&mut self, values: &[T]) -> Result<()> {
        self.tail.extend_from_slice(values);
        let bytes = size_of_val(&self.tail[..]);
        let stays =
            if self.file.is_some() { bytes < SMALLEST_SPILL } else { self.claim.grow_to(bytes) };
        if stays { Ok(()) } else { self.spill().with_context(no_room) }
    }

    pub fn finish(mut self) -> Result<Store<T>> {
        let Some(mut file) = self.file.take() else {
            return Ok(Store::Memory { values: self.tail, _claim: self.claim });
        };
        file.write_all(bytemuck::cast_slice(&self.tail)).with_context(no_room)?;
        // SAFETY: the file has no name and this is its only handle, so nothing else can change it.
        #[allow(unsafe_code)]
        let map = unsafe { MmapMut::map_mut(&file) };
        Ok(Store::Mapped(map.with_context(no_room)?))
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        file.write_all(bytemuck::cast_slice(&self.tail))?;
        self.tail.clear();
        self.tail.shrink_to(2 * SMALLEST_SPILL / size_of::<T>());
        self.claim = Claim::default();
        Ok(())
    }
}

fn no_room() -> String {
    let folder = std::env::temp_dir();
    format!("cannot keep the parsed data in {} (TMPDIR chooses the folder)", folder.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_past_the_budget_is_mapped_and_keeps_its_values() {
        let length = SMALLEST_SPILL + 12_345;
        let store = Store::build(length, 1, |range, block| block.extend(range)).unwrap();
        assert!(matches!(store, Store::Mapped(_)));
        assert!(store.iter().copied().eq(0..length));
    }
}
