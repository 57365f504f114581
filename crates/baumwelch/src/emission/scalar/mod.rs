//! Families whose columns are independent given the state. Each law is one file.

pub(crate) mod bernoulli;
pub(crate) mod independent;
pub(crate) mod kernels;
pub(crate) mod law;
pub(crate) mod negative_binomial;
pub(crate) mod poisson;
