//! How finely a column of numbers tells values apart, measured in its own units.

use serde::{Deserialize, Serialize};

use super::observations::Observations;

/// The most values that are sorted in the search for ties and for a rounding step.
const MOST_SORTED: usize = 1024;
/// The number of successive changes whose median is the noise level of a stretch.
const STRETCH: usize = 16;
/// Values closer than this share of their column's range differ only by floating-point error.
const ROUNDING_ERROR: f64 = 1e-9;

/// A column with fewer rows has its change raised, up to twice.
const ENOUGH_ROWS: f64 = 200.0;
/// That does not apply where a value lasts for over this many rows on average.
const LEVEL_RUN: usize = 4;

/// In rounded noise, at least this share of the changes come straight after another.
const NOISY: f64 = 2.0 / 3.0;

/// The scales of one column, from which smoothing takes its units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Resolution {
    pub mean: f64,
    /// A small change from one row to the next: the lower quartile of those that are not zero, or
    /// the median in the quietest stretch if that is less. It is 0 for a constant column, and
    /// more for a short one.
    pub change: f64,
    /// Whether any value occurs twice.
    pub tied: bool,
    /// The variance below which a normal would fit the rounding of the values and not their spread.
    pub rounding_variance: f64,
    /// Whether any value is 0. Only a family with a mass there looks.
    #[serde(default)]
    pub has_zero: bool,
}

/// The units in which one emission is smoothed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Units {
    /// The resolution of each column; none for symbols.
    pub columns: Vec<Resolution>,
    /// For normal components, the covariance under which they are penalised, laid out like theirs.
    pub scales: Vec<f64>,
}

impl Units {
    pub const NONE: &Self = &Self { columns: Vec::new(), scales: Vec::new() };
}

impl Resolution {
    /// That of each column. Missing cells are passed over.
    pub fn of_columns(rows: &Observations) -> Vec<Self> {
        present_by_column(rows).iter().map(|values| Self::of(values)).collect()
    }

    /// The same, with only the means.
    pub fn means_of(rows: &Observations) -> Vec<Self> {
        let of = |values: &Vec<f64>| Self { mean: mean(values), ..Self::default() };
        present_by_column(rows).iter().map(of).collect()
    }

    fn of(values: &[f64]) -> Self {
        let mean = mean(values);
        let stride = values.len().div_ceil(MOST_SORTED).max(1);
        let mut sorted: Vec<f64> = values.iter().copied().step_by(stride).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let bulk = sorted.get(sorted.len() / 10).zip(sorted.get(sorted.len() * 9 / 10));
        let error = bulk.map_or(0.0, |(low, high)| ROUNDING_ERROR * (high - low));
        let (mut changes, mut gaps) =
            (differences(values, 1, error), differences(&sorted, 1, error));
        if changes.is_empty() {
            return Self { mean, tied: true, ..Self::default() };
        }
        let has_levels = LEVEL_RUN * changes.len() < values.len();
        let tied = changes.len() + 1 < values.len() || gaps.len() + 1 < sorted.len();

        // The third least gap, so that one filled-in value off the grid does not hide the step.
        let rank = (gaps.len() / 4).min(2);
        let step = if tied && !gaps.is_empty() { nth(&mut gaps, rank) } else { 0.0 };
        // Rounded noise changes again straight after a change, and exact levels do not. At half a
        // step, a normal's densities on the grid add up to 1, so narrowness gains nothing.
        let changes_twice = |rows: &&[f64]| rows[0] != rows[1] && rows[1] != rows[2];
        let noisiness =
            values.windows(3).filter(changes_twice).count() as f64 / changes.len() as f64;
        let rounding_variance = ((noisiness / NOISY).min(1.0) * (step / 2.0).powi(2)).min(f64::MAX);

        // A series that alternates between two regimes shows its noise only two rows apart.
        let change =
            small_change(&mut changes).min(small_change(&mut differences(values, 2, error)));
        // Among few rows, a narrow state is more often luck than a regime, but long level runs are not.
        let raise =
            if has_levels { 1.0 } else { (2.0 - values.len() as f64 / ENOUGH_ROWS).max(1.0) };
        let change = (change * raise).min(f64::MAX);
        Self { mean, change, tied, rounding_variance, has_zero: false }
    }
}

fn present_by_column(rows: &Observations) -> Vec<Vec<f64>> {
    let present = |column: &[f64]| column.iter().copied().filter(|cell| !cell.is_nan()).collect();
    rows.to_matrix().transposed().rows().map(present).collect()
}

fn mean(values: &[f64]) -> f64 {
    let share = 1.0 / values.len() as f64;
    values.iter().map(|value| share * value).sum()
}

/// The lower quartile of successive `changes`, or the median in the quietest stretch if that is less.
fn small_change(changes: &mut [f64]) -> f64 {
    let medians = changes.chunks_exact_mut(STRETCH).map(|stretch| nth(stretch, STRETCH / 2));
    let quietest = medians.fold(f64::MAX, f64::min);
    if changes.is_empty() { quietest } else { nth(changes, changes.len() / 4).min(quietest) }
}

/// The distances between values `lag` places apart, where they are more than `error`.
fn differences(values: &[f64], lag: usize, error: f64) -> Vec<f64> {
    let distances = values.windows(lag + 1).map(|run| (run[lag] - run[0]).abs());
    distances.filter(|&distance| distance > error).collect()
}

/// The value that would stand at `rank` if they were sorted. They must not be negative.
fn nth(values: &mut [f64], rank: usize) -> f64 {
    *values.select_nth_unstable_by_key(rank, |value| value.to_bits()).1
}
