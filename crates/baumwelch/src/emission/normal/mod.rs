//! Gaussians and their mixtures.

mod components;
mod conditionals;
mod diagonal;
mod floor;
mod full;
pub(super) mod gaussian;
pub(super) mod gaussian_mixture;
mod gradient;
mod log_prior;
mod missing;
mod moments;
pub(super) mod prior;
pub(super) mod residuals;
pub(super) mod shrinkage;
mod start;
mod update;
pub(super) mod wishart;
