//! A regression's statistics, restated for other intercepts and slopes.

use std::ops::Range;

use super::predictor::Predictor;
use super::response::{Response, as_gaussian};
use super::sums::{Layout, bend, longest_shift};
use crate::emission::family::Family;
use crate::matrix::Matrix;

/// The share of the squares of a step's shifts that rounding may have taken from the residuals'.
const OF_STEP: f64 = 1e-12;
/// The same for the whole shifts, which leaves a perfect fit a variance above its rounding.
const OF_SHIFT: f64 = 1e-24;

/// Restates `sums` that were taken `steps` before these parameters: entries × (1 + regressors).
///
/// That is exact for a Gaussian, and keeps the bounds of Student's t and of a gamma valid. Counts get
/// the derivatives that Newton's method expects. Returns the states that fit to within rounding.
pub(super) fn restate(
    base: &dyn Family,
    predictor: &Predictor,
    steps: &Matrix,
    sums: &mut [f64],
) -> Vec<usize> {
    let (responses, width) = (Response::all(base), predictor.width);
    let layout = Layout::new(predictor, base.n_sums(), responses[0]);
    let (order, reaches) = (layout.order, sums[layout.reaches()].to_vec());
    let (variances, mut collapsed) = (base.bulk().1, Vec::new());
    for state in 0..layout.states {
        let step = |column: usize| &steps[state * width + column];
        let cell = |sums: &[f64], column, row, at| {
            sums[layout.table(state, column).start + row * layout.row() + at]
        };
        let table_of = |at: &dyn Fn(usize, usize) -> f64| Matrix::from_fn(width, order, at);
        let curved = |column, row, by: &[f64], range: Range<usize>| {
            range.zip(by).map(|(at, by)| cell(sums, column, row, at) * by).sum::<f64>()
        };
        // Columns × order: each column's output, and what its step takes off that.
        let outputs = table_of(&|column, row| cell(sums, column, row, layout.output(column)));
        let taken = table_of(&|column, row| curved(column, row, step(column), 0..order));
        let noise = Vec::from_iter((0..width).map(|column| {
            let slopes = &predictor.slopes[state * width + column];
            let shifts =
                (1..order).zip(slopes).map(|(at, it)| it * it * cell(sums, column, at, at));
            let floor = OF_SHIFT * shifts.sum::<f64>();
            let now = variances[state][column] * cell(sums, column, 0, 0);
            if responses[0].is_additive() && now < 2.0 * floor {
                collapsed.push(state);
            }
            // It may keep a variance from falling, but must not raise one.
            (OF_STEP * dot(step(column), &taken[column]) + floor).min(now)
        }));
        let first = |column: usize| -taken[column][0];
        let second = |i: usize, j: usize| {
            let noise = if i == j { noise[i] } else { 0.0 };
            dot(step(i), &taken[j]) - dot(step(i), &outputs[j]) - dot(step(j), &outputs[i]) + noise
        };
        if let Some(gaussian) = as_gaussian(base) {
            gaussian.add_to_moments(state, &mut sums[layout.base_of(state)], first, second);
        }
        for column in 0..width {
            let place = |sum: usize| layout.base_of(state).start + sum * width + column;
            match responses[state * width + column] {
                Response::StudentT { .. } => {
                    sums[place(T_FIRST)] += first(column);
                    sums[place(T_FIRST + 1)] += second(column, column);
                }
                Response::Gamma { mean, .. } => {
                    let step = step(column);
                    let rows =
                        Vec::from_iter((0..order).map(|row| cell(sums, column, row, order + 1)));
                    let bend = bend(longest_shift(step, &reaches, &predictor.scales));
                    let change = bend * dot(step, &taken[column])
                        - dot(step, &outputs[column])
                        - dot(step, &rows);
                    sums[place(GAMMA_VALUE)] =
                        sums[place(GAMMA_VALUE)] * step[0].exp() + mean * change;
                    sums[place(GAMMA_VALUE + 1)] -= dot(&step[1..], &rows[1..]);
                }
                _ => {}
            }
            let rows = sums[layout.table(state, column)].chunks_exact_mut(layout.row());
            rows.zip(&taken[column]).for_each(|(row, taken)| row[layout.output(column)] -= taken);
        }
    }
    collapsed
}

/// Among a Student t's sums, the place of Σ u d, which Σ u d² follows.
const T_FIRST: usize = 4;
/// Among a gamma's, that of Σ x, which Σ ln x follows.
const GAMMA_VALUE: usize = 0;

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
