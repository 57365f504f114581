//! Distributions over a family's parameters, for variational Bayes.

pub(crate) mod dirichlet;
mod distribution;
mod expected;

pub use distribution::Conjugate;
