//! The two recursions.

use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Backward,
}

/// A pair holds a value for each direction, the forward one first.
impl<T> Index<Direction> for [T; 2] {
    type Output = T;

    #[inline(always)]
    fn index(&self, direction: Direction) -> &T {
        &self[usize::from(direction == Direction::Backward)]
    }
}

impl<T> IndexMut<Direction> for [T; 2] {
    #[inline(always)]
    fn index_mut(&mut self, direction: Direction) -> &mut T {
        &mut self[usize::from(direction == Direction::Backward)]
    }
}
