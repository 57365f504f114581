//! Families whose columns are independent given the state. Each law is one file.

pub(super) mod bernoulli;
pub(super) mod independent;
mod kernels;
pub(super) mod law;
pub(super) mod negative_binomial;
pub(super) mod poisson;
