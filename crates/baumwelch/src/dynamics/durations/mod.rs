//! Stays whose lengths have a law of their own, which makes the chain semi-Markov.

mod ages;
mod law;
mod parameters;
mod smooth;
mod table;
mod update;

pub(crate) use ages::{Ages, DOMINANCE, Paths, drop_dominated};
pub use law::DurationLaw;
pub use parameters::Durations;
pub(crate) use table::{LN_LEAST_FACTOR, Stay, StayTable};
pub(crate) use update::StayCounts;
