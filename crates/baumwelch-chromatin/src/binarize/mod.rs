//! From reads, peaks or signal to calls of each mark's presence in each bin.

mod alignment;
mod bam;
mod bed;
mod counts;
mod job;
pub(crate) mod merge;
mod peaks;
pub(crate) mod reads;
mod sam;
mod shares;
pub(crate) mod signal;
mod table;
mod threshold;
