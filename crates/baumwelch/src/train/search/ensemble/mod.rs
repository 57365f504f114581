//! The fast back end of the search: sixteen plain models at once, one in each lane.

pub(crate) mod blocks;
pub(crate) mod em;
pub(crate) mod rows;
mod tasks;
