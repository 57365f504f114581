//! How the hidden state moves.

mod ascent;
mod by_row;
mod chain;
mod driven;
mod durations;
mod effects;
mod exponential;
mod gaps;
mod gradient;
mod histories;
mod kernels;
mod logits;
mod long_run;
mod m_step;
mod newton;
mod reported;
mod runaway;
mod semi_markov;
mod stationary;
mod time;
mod timed;
mod trained;
mod weights;

pub(crate) use ascent::Ascent;
pub(crate) use by_row::{ByRow, RowScratch, RowsAt};
pub use chain::Chain;
pub(crate) use driven::Driven;
pub(crate) use durations::{
    Ages, DOMINANCE, LN_LEAST_FACTOR, Paths, StayCounts, StayTable, drop_dominated,
};
pub use durations::{DurationLaw, Durations};
pub use effects::Effects;
pub(crate) use gaps::Clock;
pub(crate) use histories::Histories;
pub use runaway::Runaway;
pub(crate) use runaway::runs_away;
pub use time::{Death, Time};
pub(crate) use trained::Counts;
