//! How the hidden state moves.

mod ascent;
mod by_row;
mod chain;
mod driven;
mod effects;
mod exponential;
mod gaps;
mod gradient;
mod kernels;
mod logits;
mod long_run;
mod m_step;
mod newton;
mod stationary;
mod time;
mod timed;
mod trained;

pub(crate) use ascent::Ascent;
pub(crate) use by_row::{ByRow, RowScratch, RowsAt};
pub use chain::Chain;
pub(crate) use driven::Driven;
pub use effects::Effects;
pub(crate) use gaps::Clock;
pub use m_step::Runaway;
pub(crate) use newton::runs_away;
pub use time::{Death, Time};
pub(crate) use trained::Counts;
