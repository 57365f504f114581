//! A hidden Markov model: its parameters, its file, its M-step, and the engine's calls on it.

mod calls;
mod covariates;
mod file;
mod freedom;
mod from_posteriors;
mod hmm;
mod lower;
mod objective;
mod rearrange;
mod score_table;
mod supply;

pub(crate) use freedom::Freedom;
pub use hmm::{Hmm, Parameter};
pub(crate) use lower::Valid;
pub(crate) use objective::Objective;
pub use objective::{MStep, Smoothing};
