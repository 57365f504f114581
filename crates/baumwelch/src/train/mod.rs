//! Training: a search for a good start, then Baum-Welch.

mod accelerate;
mod alphabet;
mod carry;
mod durations;
mod em;
mod fit;
mod loose_slopes;
mod many;
mod online;
mod quasi_newton;
mod report;
mod search;
mod select;
mod settings;
mod source;
mod staged;
mod stretches;
mod subsample;
mod timed;
mod variational;

pub use online::Online;
pub use report::{Control, Fit, Progress, Stage, Stop};
pub use select::{Candidate, Comparison, Criterion, Merit, best_fit};
pub use settings::Training;
pub use source::Source;
pub use subsample::Subsample;
