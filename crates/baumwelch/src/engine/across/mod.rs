//! Kernels that follow one piece at a time, with its states along the lanes.
//!
//! They serve where lanes of pieces cannot: a sequence that must be swept from end to end, and
//! runs of one symbol, where each step multiplies by a different matrix.

mod outer;
mod powers;
mod rows;
mod runs;
mod sequential;
mod steps;

pub(super) use rows::RowMatrix;
pub(super) use runs::RunKernel;
pub(super) use steps::Steps;
