//! Using a trained model: sampling, filtering, forecasting and checking.

mod belief;
mod diagnosis;
mod draw;
mod filter;
mod findings;
mod forecast;
mod histogram;
mod likeliest_paths;
mod outlook;
mod past;
mod paths;
mod residuals;
mod series;
mod simulation;
mod stay_histogram;
mod timed;

pub use diagnosis::{Diagnosis, Quantile, ResidualCheck};
pub use filter::Filter;
pub use findings::{Fault, Finding};
pub use forecast::Forecast;
pub use histogram::Histogram;
pub use likeliest_paths::RankedPath;
pub use residuals::Given;
pub use simulation::{Sample, Simulation};
pub use stay_histogram::StayHistogram;
