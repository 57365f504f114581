//! From reads, peaks or signal to calls of each mark's presence in each bin.

mod bam;
mod bed;
mod counts;
mod job;
pub(crate) mod merge;
pub(crate) mod reads;
pub(crate) mod signal;
mod table;
mod threshold;
