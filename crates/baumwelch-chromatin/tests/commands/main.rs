//! Runs the commands as a user would, on ChromHMM's reference files and on small ones made here.

mod reference;
mod support;
