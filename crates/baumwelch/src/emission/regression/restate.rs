//! A regression's statistics, restated for other intercepts and slopes.

use super::predictor::Predictor;
use super::response::{Response, as_gaussian};
use super::sums::{GAMMA_LOG, GAMMA_VALUE, Layout, bend, longest_shift};
use crate::emission::family::Family;
use crate::matrix::Matrix;

/// The share of the squares of a step's terms that rounding may have taken from the residuals'. Where the
/// regressors are nearly collinear, those terms are far larger than the shifts that they add up to.
const OF_STEP: f64 = 1e-12;
/// The least sum of squared residuals, as a share of that of the whole shifts. It leaves a perfect fit a
/// variance above its rounding.
const OF_SHIFT: f64 = 1e-24;
/// Among a Student t's sums, the place of Σ u d, which Σ u d² follows.
const T_FIRST: usize = 4;

/// What a step in the intercepts and the slopes does in one state. Each table is
/// columns × (1 + regressors).
struct Change {
    steps: Matrix,
    /// Each column's output before the step, and what the step takes off that.
    outputs: Matrix,
    taken: Matrix,
}

impl Change {
    fn new(layout: Layout, state: usize, steps: Matrix, sums: &[f64]) -> Self {
        let cell = |column, row, at| sums[layout.cell(state, column, row, at)];
        let outputs = Matrix::from_fn(steps.n_rows(), layout.order, |column, row| {
            cell(column, row, layout.output(column))
        });
        let taken = Matrix::from_fn(steps.n_rows(), layout.order, |column, row| {
            (0..).zip(&steps[column]).map(|(at, step)| cell(column, row, at) * step).sum()
        });
        Self { steps, outputs, taken }
    }

    /// What it adds to the sum of a column's residuals.
    fn first(&self, column: usize) -> f64 {
        -self.taken[column][0]
    }

    /// What it adds to the sum of the products of two columns' residuals.
    fn second(&self, i: usize, j: usize) -> f64 {
        let Self { steps, outputs, taken } = self;
        dot(&steps[i], &taken[j]) - dot(&steps[i], &outputs[j]) - dot(&steps[j], &outputs[i])
    }

    /// The sum of the squares of the shifts that it gives a column.
    fn squares(&self, column: usize) -> f64 {
        dot(&self.steps[column], &self.taken[column])
    }

    /// A gamma's Σ x and Σ ln x after it, from those before. `rows` is the second output, Σ w z,
    /// and the step shifts no row by more than `longest`.
    fn of_gamma(
        &self,
        column: usize,
        mean: f64,
        [values, logs]: [f64; 2],
        rows: &[f64],
        longest: f64,
    ) -> [f64; 2] {
        let step = &self.steps[column];
        let change = bend(longest) * self.squares(column)
            - dot(step, &self.outputs[column])
            - dot(step, rows);
        [values * step[0].exp() + mean * change, logs - dot(&step[1..], &rows[1..])]
    }
}

/// Restates `sums` that were taken `steps` before these parameters: entries × (1 + regressors).
///
/// That is exact for a Gaussian, and keeps the bounds of Student's t and of a gamma valid. Counts get
/// the derivatives that Newton's method expects. Returns the states that fit to within rounding. If
/// `floored`, their squares are held above it.
pub(super) fn restate(
    base: &dyn Family,
    predictor: &Predictor,
    steps: &Matrix,
    sums: &mut [f64],
    floored: bool,
) -> Vec<usize> {
    let (responses, width) = (Response::all(base), predictor.width);
    let layout = Layout::new(predictor, base.n_sums(), responses[0]);
    let (order, reaches) = (layout.order, sums[layout.reaches()].to_vec());
    let (variances, mut collapsed) = (base.bulk().1, Vec::new());
    for state in 0..layout.states {
        let own = Matrix::from_fn(width, order, |column, at| steps[state * width + column][at]);
        let change = Change::new(layout, state, own, sums);
        // What rounding may have taken from each column's sum of squares is put back.
        let of_column = |column| {
            let diagonal = |at: usize| sums[layout.cell(state, column, at, at)];
            let squares = |first: usize, coefficients: &[f64]| {
                (first..).zip(coefficients).map(|(at, it)| it * it * diagonal(at)).sum::<f64>()
            };
            let floor = OF_SHIFT * squares(1, &predictor.slopes[state * width + column]);
            let now = variances[state][column] * diagonal(0);
            if responses[0].is_additive() && now < 2.0 * floor {
                collapsed.push(state);
            }
            // Both may keep a variance from falling, but must not raise one.
            (
                (OF_STEP * squares(0, &change.steps[column])).min(now),
                if floored { floor.min(now) } else { 0.0 },
            )
        };
        let (noise, least): (Vec<f64>, Vec<f64>) = (0..width).map(of_column).unzip();
        let first = |column: usize| change.first(column);
        let second = |i: usize, j: usize| change.second(i, j) + if i == j { noise[i] } else { 0.0 };
        if let Some(gaussian) = as_gaussian(base) {
            gaussian.add_to_moments(state, &mut sums[layout.base_of(state)], first, second, &least);
        }
        for column in 0..width {
            let place = |sum: usize| layout.base_of(state).start + sum * width + column;
            let output = |row: usize| layout.cell(state, column, row, layout.output(column));
            match responses[state * width + column] {
                Response::StudentT { .. } => {
                    sums[place(T_FIRST)] += first(column);
                    let squares = &mut sums[place(T_FIRST + 1)];
                    *squares = (*squares + second(column, column)).max(least[column]);
                }
                Response::Gamma { mean, .. } => {
                    let rows = Vec::from_iter((0..order).map(|row| sums[output(row) + 1]));
                    let longest = longest_shift(&change.steps[column], &reaches, &predictor.scales);
                    let [values, logs] = [GAMMA_VALUE, GAMMA_LOG].map(place);
                    [sums[values], sums[logs]] =
                        change.of_gamma(column, mean, [sums[values], sums[logs]], &rows, longest);
                }
                _ => {}
            }
            (0..order).for_each(|row| sums[output(row)] -= change.taken[column][row]);
        }
    }
    collapsed
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

/// The statistics of the base, in its own layout.
pub(super) fn base_sums(base: &dyn Family, layout: Layout, sums: &[f64]) -> Vec<f64> {
    // A Gaussian's go state by state, and a law's sum by sum.
    let run = if as_gaussian(base).is_some() { layout.base } else { base.width() };
    let of_run = |first: usize| {
        (0..layout.states).flat_map(move |it| &sums[layout.base_of(it)][first..first + run])
    };
    (0..layout.base).step_by(run).flat_map(of_run).copied().collect()
}
