//! Kernels that follow one piece at a time, with its states along the lanes.
//!
//! They serve where lanes of pieces cannot: a sequence that must be swept from end to end, and
//! runs of one symbol, where each step multiplies by a different matrix.

pub(crate) mod outer;
pub(crate) mod powers;
pub(crate) mod rescaling;
pub(crate) mod runs;
pub(crate) mod sequential;
pub(crate) mod steps;
