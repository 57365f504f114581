//! How the hidden state moves.

mod chain;
mod long_run;

pub use chain::Chain;
