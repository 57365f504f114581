//! A family whose means move with covariates and with earlier rows.
//!
//! Its kernels read a block whose rows hold the observations and then the *regressors*: the terms of
//! the covariates, and the lags. They *shift* each mean, on the scale of its link, by a linear
//! function of those. The base family's own kernels supply every density.

mod deviations;
mod family;
mod gradient;
mod kernels;
mod limit;
mod newton;
pub(super) mod parts;
mod predictor;
mod response;
mod restate;
mod shapes;
mod start;
mod statistics;
mod sums;
mod update;

pub use deviations::MAX_HISTORIES;
pub use family::MAX_REGRESSORS;
pub(crate) use predictor::Predictor;
