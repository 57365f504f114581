//! The search for a good start.

pub(crate) mod features;
pub(crate) mod race;
pub(crate) mod starts;
pub(crate) mod trial;
