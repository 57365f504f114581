//! The recursions themselves. `choice` says which kernel does what.

pub(crate) mod choice;
pub(crate) mod lanes;
pub(crate) mod state_parallel;
pub(crate) mod tally;
