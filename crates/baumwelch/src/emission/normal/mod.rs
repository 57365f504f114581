//! Gaussians and their mixtures.

pub(crate) mod components;
pub(crate) mod conditionals;
pub(crate) mod diagonal;
pub(crate) mod floor;
pub(crate) mod full;
pub(crate) mod gaussian;
pub(crate) mod gaussian_mixture;
pub(crate) mod kernels;
pub(crate) mod log_prior;
pub(crate) mod missing;
pub(crate) mod moments;
pub(crate) mod prior;
pub(crate) mod shrinkage;
pub(crate) mod start;
pub(crate) mod update;
