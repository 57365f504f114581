//! The recursions of a chain with durations.
//!
//! As a plain problem, such a chain would need a state for each state and age. Here each state keeps
//! only the stays that can still matter, and a row's likelihood is evaluated once for all of them.

mod backward;
mod by_row;
mod forward;
mod older;
mod passes;
mod weights;
mod within;
