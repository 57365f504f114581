//! Kernels that follow one piece at a time, with its states along the lanes.
//!
//! They serve where lanes of pieces cannot: a sequence that must be swept from end to end, and
//! words of several symbols, where each step multiplies by a different matrix.

pub(crate) mod crossings;
mod dense;
mod extended;
pub(crate) mod outer;
pub(crate) mod recursions;
pub(crate) mod rescaling;
mod row_recursion;
pub(crate) mod sequential;
pub(crate) mod steps;
pub(crate) mod words;
