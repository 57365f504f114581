//! The price that smoothing puts on a distribution that is narrower than its column's scale.
//!
//! A variance v under the squared scale s² costs ½ (s²/v − 1 − ln(s²/v)) for each of a few imagined
//! rows at a distance of s. A wider variance costs nothing, so its estimate is exact. The penalty
//! bounds the likelihood on tied values.

use crate::data::Resolution;

/// The scale of a column without ties, as a share of its typical change. Only a state on a
/// row or two gets that narrow.
const UNTIED_SCALE: f64 = 1.0 / 30.0;

/// The imagined rows behind the penalty.
pub(crate) const IMAGINED_ROWS: f64 = 3.0;

/// The variance under which the penalty begins.
pub(super) fn squared_scale(column: &Resolution) -> f64 {
    (column.change * if column.tied { 1.0 } else { UNTIED_SCALE }).powi(2).min(f64::MAX)
}

/// The penalty, given s²/v.
pub(super) fn penalty(ratio: f64) -> f64 {
    if ratio > 1.0 { 0.5 * IMAGINED_ROWS * (ratio - 1.0 - ratio.ln()) } else { 0.0 }
}

/// Whether a distribution of `width` columns rests on only a handful of `rows`.
pub(super) fn is_starved(rows: f64, width: usize) -> bool {
    rows < 2.0 * width as f64 + 4.0
}

/// The log-likelihood that a starved distribution on these `rows`, out of `all`, may owe to luck: some
/// few rows always lie close together, and among many starts one finds them. `ratios` has s²/v for
/// each direction.
pub(super) fn luck(rows: f64, all: f64, ratios: impl IntoIterator<Item = f64>) -> f64 {
    // Each such direction is this much narrower than a typical change, at most.
    let narrow = ratios.into_iter().filter(|&ratio| ratio > 1.0);
    let gains = narrow.map(|ratio| 0.5 * ratio.ln() - UNTIED_SCALE.ln());
    // The first term is from the number of rows that it could have settled on.
    2.0 * all.ln_1p() + rows * gains.sum::<f64>()
}
