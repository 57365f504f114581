//! Observed sequences.

mod dataset;
mod gather;
mod integers;
mod narrowest;
mod observations;
mod resolution;
mod support;

pub use dataset::Dataset;
pub(crate) use gather::{Batch, LaneRows, gather_columns};
pub use integers::Integers;
pub(crate) use integers::{Unsigned, with_integers};
pub use observations::Observations;
pub(crate) use resolution::{Resolution, Units};
pub(crate) use support::Support;
