//! Using a trained model: sampling, filtering and forecasting.

mod belief;
mod draw;
mod filter;
mod outlook;
mod past;
mod paths;
mod simulation;

pub use filter::{Filter, Forecast};
pub use simulation::{Sample, Simulation};
