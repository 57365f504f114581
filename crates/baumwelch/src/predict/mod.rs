//! Using a trained model: sampling, filtering, forecasting and the chain's long run.

mod belief;
mod filter;
mod long_run;
mod paths;
mod simulation;

use rand::RngExt;

pub use filter::{Filter, Forecast};
pub use simulation::{Sample, Simulation};

use crate::Rng;

/// Turns weights into their running totals.
fn accumulate(weights: &mut [f64]) {
    let mut total = 0.0;
    for weight in weights {
        total += *weight;
        *weight = total;
    }
}

/// An index drawn in proportion to the weights with these running totals, the last above zero.
fn draw(totals: &[f64], rng: &mut Rng) -> usize {
    let total = totals[totals.len() - 1];
    // Rounding must not reach the total, past which lie outcomes of weight zero.
    let point = (rng.random::<f64>() * total).min(total.next_down());
    totals.partition_point(|&total| total <= point)
}
