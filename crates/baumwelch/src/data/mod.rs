//! Observed sequences.

mod bits;
mod channel;
mod covariates;
mod dataset;
mod gather;
mod integers;
mod memo;
mod movement;
mod observations;
mod resolution;
mod spread;
mod support;

pub(crate) use bits::{Bits, WORD};
pub use channel::Channel;
pub use covariates::{Covariate, Design, Term};
pub use dataset::Dataset;
pub(crate) use gather::{Batch, LaneRows, MAX_STEPS, gather_columns};
pub use integers::{Integers, Narrow};
pub(crate) use integers::{Unsigned, with_integers};
pub use movement::{Coordinates, steps_and_angles};
pub use observations::Observations;
pub(crate) use resolution::{Resolution, Units};
pub use spread::CovariateSpread;
pub(crate) use spread::median;
pub use support::Support;
