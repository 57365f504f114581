//! A hidden Markov model: its parameters, its file, its M-step, and the engine's calls on it.

mod calls;
mod coefficients;
mod covariates;
mod file;
mod freedom;
mod from_posteriors;
mod gradient;
mod histories;
mod hmm;
mod hyperparameters;
mod lower;
mod objective;
mod panel;
mod rearrange;
mod regressed;
mod score_table;
mod selection;
mod statistics;
mod supply;
mod timed;
mod variational;

pub(crate) use freedom::Freedom;
pub(crate) use histories::evaluator;
pub use hmm::{Hmm, Parameter};
pub use hyperparameters::{Hyperparameters, Variational};
pub(crate) use lower::Valid;
pub(crate) use objective::Objective;
pub use objective::{MStep, Smoothing};
pub use panel::Panel;
pub(crate) use regressed::Inputs;
