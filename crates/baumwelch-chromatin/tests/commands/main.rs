//! Runs the commands as a user would, on ChromHMM's reference files and on small ones made here.

mod better_models;
mod binarize;
mod enrich;
mod genes;
mod inputs;
mod learn;
mod mutations;
mod page;
mod reference;
mod reference_more;
mod signal_rule;
mod stacked;
mod subset;
mod support;
