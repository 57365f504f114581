//! The fast recursions: scores, expected counts, posteriors and best paths of a [`Problem`].

mod arithmetic;
mod direction;
mod edges;
mod emissions;
mod ensemble;
mod kernels;
mod moves;
mod output;
mod passes;
mod problem;
mod ranked;
mod schedule;
mod semi_markov;
mod statistics;
mod stepwise;
mod transitions;

pub(crate) use ensemble::{LN_LEAST_RATIO, OVERLAP, Recursions, Window, lattice_length};
pub use output::StateIndex;
pub(crate) use output::{Output, SharedOutput, Sink};
pub(crate) use passes::pass::Pass;
pub(crate) use passes::predictions::Predictions;
pub(crate) use problem::{EmissionKernels, Problem};
pub use statistics::Statistics;
