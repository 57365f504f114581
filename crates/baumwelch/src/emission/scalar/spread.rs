//! What keeps a continuous law from narrowing onto tied values, and where such a law starts.
//!
//! Smoothing treats it as it does a Gaussian, but on the law's own [`Scale`]: a dispersion under the
//! column's scale is penalised, and the bulk is no narrower than the rounding of the values.

use super::law::{Law, Scale};
use crate::data::{Observations, Resolution, Units};
use crate::emission::evaluator::Weighted;
use crate::emission::mixing::mixed_moments;
use crate::emission::narrowness::{is_starved, luck, penalty, squared_scale};
use crate::matrix::Matrix;

/// A dispersion within this factor of its least has collapsed.
const COLLAPSED: f64 = 1.01;

/// What holds one column's laws open.
#[derive(Clone, Copy, Default)]
pub(super) struct Guard {
    /// The dispersion under which the penalty begins.
    scale: f64,
    /// The least variance of the bulk.
    floor: f64,
}

impl Guard {
    pub fn of<L: Law>(smoothing: Option<&Units>, column: usize) -> Self {
        let of_units = |units: &Units| {
            let floor = units.columns.get(column)?.rounding_variance;
            Some(Self { scale: *units.scales.get(column)?, floor })
        };
        smoothing.filter(|_| L::SPREAD.is_some()).and_then(of_units).unwrap_or_default()
    }

    pub fn penalty<L: Law>(self, values: L::Values) -> f64 {
        if self.scale > 0.0 { penalty(self.scale / L::dispersion(values)) } else { 0.0 }
    }

    /// The least ratio of the law's width to a floor under it. Training keeps that at 1 or more.
    pub fn room<L: Law>(self, values: L::Values) -> f64 {
        let own = || L::dispersion(values) / L::least_dispersion(values);
        match L::SPREAD {
            None => f64::INFINITY,
            Some(_) if self.floor > 0.0 => own().min(L::bulk(values).1 / self.floor),
            Some(_) => own(),
        }
    }

    /// What a state with these expected `rows`, out of `all`, may owe to luck in this column.
    pub fn luck<L: Law>(self, values: L::Values, rows: f64, all: f64) -> f64 {
        if L::SPREAD.is_none() || !is_starved(rows, 1) {
            return 0.0;
        }
        luck(rows, all, [self.scale / L::dispersion(values)])
    }
}

pub(super) fn has_collapsed<L: Law>(values: L::Values) -> bool {
    Guard::default().room::<L>(values) < COLLAPSED
}

/// The units in which a continuous law is smoothed on these rows.
pub(super) fn units<L: Law>(rows: &Observations) -> Units {
    let scaled = Resolution::of_columns(&rows.map(|cell| L::SCALE.of(cell)));
    let scales = scaled.iter().map(squared_scale).collect();
    let is_plain = matches!(L::SCALE, Scale::Plain | Scale::Circle);
    Units { columns: if is_plain { scaled } else { Resolution::of_columns(rows) }, scales }
}

/// A start for each state and column. Each state gets one more row that is spread like its whole
/// column, so none starts collapsed, and one without rows lands amid the data.
pub(super) fn starts<L: Law>(rows: Weighted) -> Vec<L::Values> {
    let columns: Matrix = rows.rows.to_matrix().map(|cell| L::SCALE.of(cell)).transposed();
    let (states, width) = (rows.shares.n_columns(), columns.n_rows());
    let mut starts = vec![L::Values::default(); states * width];
    for (column, cells) in columns.rows().enumerate() {
        let present = || cells.iter().zip(rows.shares.rows()).filter(|(cell, _)| !cell.is_nan());
        let (mean, variance) = match present().next() {
            Some(_) => mixed_moments(L::SUPPORT, present().map(|(&cell, _)| (1.0, cell, 0.0))),
            None => (0.0, 1.0),
        };
        for state in 0..states {
            let own = present().map(|(&cell, shares)| (shares[state], cell, 0.0));
            let (own_mean, own_variance) =
                mixed_moments(L::SUPPORT, own.chain([(1.0, mean, variance)]));
            starts[state * width + column] = open_start::<L>(own_mean, own_variance);
        }
    }
    starts
}

/// The start for this mean and variance, or for a larger variance if that one is collapsed.
fn open_start<L: Law>(mean: f64, variance: f64) -> L::Values {
    /// The most times that the variance is doubled.
    const DOUBLINGS: i32 = 40;
    let first = variance.max(L::least_dispersion(L::start(mean, 1.0)));
    let mut wider = (0..DOUBLINGS).map(|power| L::start(mean, first * 2f64.powi(power)));
    wider.find(|&values| !has_collapsed::<L>(values)).unwrap_or(L::start(mean, first))
}
