//! Families whose columns are independent given the state. Each law is one file.

pub(super) mod bernoulli;
pub(super) mod beta;
pub(super) mod binomial;
pub(super) mod exponential;
pub(super) mod gamma;
mod gradient;
pub(super) mod independent;
mod kernels;
pub(super) mod law;
pub(super) mod log_normal;
pub(super) mod negative_binomial;
pub(super) mod poisson;
mod spread;
pub(super) mod student_t;
mod update;
pub(super) mod von_mises;
pub(super) mod weibull;
pub(super) mod wrapped_cauchy;
mod zero_kernels;
pub(super) mod zeros;
