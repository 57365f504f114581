//! The search for a good start.

pub(crate) mod arena;
pub(crate) mod ensemble;
pub(crate) mod explore;
pub(crate) mod features;
mod labelled;
pub(crate) mod population;
pub(crate) mod rare;
pub(crate) mod resize;
pub(crate) mod starts;
pub(crate) mod strategy;
pub(crate) mod trial;
pub(crate) mod variation;
