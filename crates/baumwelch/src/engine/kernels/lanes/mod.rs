//! The kernel that runs one piece in each lane of a vector.

pub(crate) mod boundary;
pub(crate) mod by_row;
pub(crate) mod extended;
pub(crate) mod group;
pub(crate) mod kernel;
pub(crate) mod matrices;
pub(crate) mod max_plus;
pub(crate) mod scaled;
pub(crate) mod smooth;
pub(crate) mod state;
pub(crate) mod sweep;
pub(crate) mod trace;
