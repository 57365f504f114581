//! Drawing an index from running totals.

use rand::RngExt;

use crate::math::Rng;

/// Turns weights into their running totals.
pub(crate) fn running_totals(weights: &mut [f64]) {
    let mut total = 0.0;
    for weight in weights {
        total += *weight;
        *weight = total;
    }
}

/// An index drawn in proportion to the weights with these running totals, the last above zero.
pub(crate) fn draw(totals: &[f64], rng: &mut Rng) -> usize {
    let total = totals[totals.len() - 1];
    // Rounding must not reach the total, past which lie outcomes of weight zero.
    let point = (rng.random::<f64>() * total).min(total.next_down());
    totals.partition_point(|&total| total <= point)
}
