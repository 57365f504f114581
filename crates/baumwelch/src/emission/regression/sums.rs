//! The layout of a regression's statistics.

use std::ops::Range;

use super::predictor::Predictor;
use super::response::Response;

/// The sums behind a negative binomial's shape, where q is a row's share: those of -ln(1 - q), q, q²,
/// x q and x q².
pub(super) const SHAPE_SUMS: usize = 5;

/// Among a gamma's own sums, the places of Σ x and Σ ln x.
pub(super) const GAMMA_VALUE: usize = 0;
pub(super) const GAMMA_LOG: usize = 1;

/// The power of the sums from which the largest size of each regressor is bounded.
pub(super) const REACH_POWER: i32 = 16;

/// For each state, the statistics hold those of the base, then tables of products, and then any sums
/// for shapes. Last come the sums of each regressor's [`REACH_POWER`], in its scale and unweighted.
///
/// With z for 1 and the centred regressors, a table has a row for each of z. It holds Σ w h z zᵀ, and
/// then *outputs* Σ w g z, where g and h are the response's derivatives. A Gaussian has one table with
/// an output for each column. Other families have a table for each column, and a gamma has Σ w z as a
/// second output.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub states: usize,
    /// The length of z.
    pub order: usize,
    /// In each state: the base's sums, the tables, and the sums for shapes.
    pub base: usize,
    pub tables: usize,
    shapes: usize,
    pub outputs: usize,
}

impl Layout {
    /// The base has `base_sums` in all, and its entries respond like this one.
    pub fn new(predictor: &Predictor, base_sums: usize, response: Response) -> Self {
        let (states, width) = (predictor.n_states(), predictor.width);
        let (tables, outputs) = match response {
            Response::Normal { .. } => (1, width),
            Response::Gamma { .. } => (width, 2),
            _ => (width, 1),
        };
        let shapes = if response.is_negative_binomial() { SHAPE_SUMS * width } else { 0 };
        // A family with nothing but means needs no sums of its own.
        let is_gamma = matches!(response, Response::Gamma { .. });
        let has_spread = response.is_additive() || is_gamma || response.is_negative_binomial();
        let base = if has_spread { base_sums / states } else { 0 };
        Self { states, order: predictor.size() + 1, base, tables, shapes, outputs }
    }

    /// The length of a table's rows.
    pub fn row(self) -> usize {
        self.order + self.outputs
    }

    fn stride(self) -> usize {
        self.base + self.tables * self.order * self.row() + self.shapes
    }

    /// All the sums of a state.
    pub fn of_state(self, state: usize) -> Range<usize> {
        state * self.stride()..(state + 1) * self.stride()
    }

    pub fn base_of(self, state: usize) -> Range<usize> {
        state * self.stride()..state * self.stride() + self.base
    }

    /// The table that serves a column.
    pub fn table(self, state: usize, column: usize) -> Range<usize> {
        let size = self.order * self.row();
        let first = self.base_of(state).end + column % self.tables * size;
        first..first + size
    }

    /// The place among the sums of one cell of that table.
    pub fn cell(self, state: usize, column: usize, row: usize, at: usize) -> usize {
        self.table(state, column).start + row * self.row() + at
    }

    /// The place of a column's first output in the rows of its table.
    pub fn output(self, column: usize) -> usize {
        self.order + column / self.tables
    }

    pub fn shape_sums(self, state: usize, column: usize) -> Range<usize> {
        let first = (state + 1) * self.stride() - self.shapes + column * SHAPE_SUMS;
        first..first + SHAPE_SUMS
    }

    pub fn reaches(self) -> Range<usize> {
        let first = self.states * self.stride();
        first..first + self.order - 1
    }
}

/// A bound on how far a `step` in the intercept and the slopes shifts any row's mean.
pub(super) fn longest_shift(step: &[f64], reaches: &[f64], scales: &[f64]) -> f64 {
    let largest = reaches
        .iter()
        .zip(scales)
        .map(|(sum, scale)| sum.powf(f64::from(REACH_POWER).recip()) * scale);
    step[0].abs()
        + step[1..].iter().zip(largest).map(|(step, largest)| step.abs() * largest).sum::<f64>()
}

/// (eˣ - 1 - x) / x². No curvature of a log or logit link grows faster than e^|shift|, so over shifts of
/// up to x this stands for the ½ in a second-order bound (Bach, 2010).
pub(super) fn bend(longest: f64) -> f64 {
    /// Under this the formula would lose its digits, and a line just above it serves.
    const SMALL: f64 = 1e-4;
    if longest < SMALL {
        0.5 + longest / 5.0
    } else {
        (longest.exp_m1() - longest) / (longest * longest)
    }
}
