//! Whole passes over a data set.

pub(crate) mod best_paths;
pub(crate) mod counting;
pub(crate) mod pass;
pub(crate) mod predictions;
pub(crate) mod rows;
