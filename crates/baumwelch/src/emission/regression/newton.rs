//! One Newton step in the intercepts and the slopes, some of which are fixed or shared.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use crate::math::solve_scaled;
use crate::params::Groups;

/// What is added to a curvature of 1, so that a state with too few rows still gets a finite step.
const PADDING: f64 = 1e-13;

/// The derivatives of one entry's objective in its intercept and slopes, without the precision.
pub(super) struct Derivatives {
    pub slope: DVector<f64>,
    /// Minus the second derivatives.
    pub curvature: DMatrix<f64>,
}

/// Some of an entry's coefficients, and the groups of states in which they are free.
pub(super) struct Block<'a> {
    pub coefficients: Range<usize>,
    pub free: &'a Groups,
}

/// The entries that are solved for together.
pub(super) struct System {
    pub states: Range<usize>,
    pub columns: Range<usize>,
}

impl System {
    /// The index of each entry, in an emission of `width` columns.
    pub fn entries(&self, width: usize) -> impl Iterator<Item = usize> + Clone {
        self.states
            .clone()
            .flat_map(move |state| self.columns.clone().map(move |it| state * width + it))
    }

    /// Passes `write` each `(entry, coefficient, step)` of the Newton step, and returns its product with
    /// the slope. `precision(state, i, j)` weighs the derivatives of two columns.
    pub fn solve(
        &self,
        (derivatives, width): (&[Derivatives], usize),
        blocks: &[Block],
        precision: impl Fn(usize, usize, usize) -> f64,
        mut write: impl FnMut(usize, usize, f64),
    ) -> f64 {
        // For each state: `(unknown, column, coefficient)`.
        let (mut unknowns, mut count) = (vec![Vec::new(); self.states.len()], 0);
        for Block { coefficients, free } in blocks {
            for group in free.iter().filter(|group| self.states.contains(&group[0])) {
                for (column, at) in
                    self.columns.clone().flat_map(|j| coefficients.clone().map(move |at| (j, at)))
                {
                    group.iter().for_each(|state| {
                        unknowns[state - self.states.start].push((count, column, at))
                    });
                    count += 1;
                }
            }
        }
        let (mut slope, mut curvature) = (DVector::zeros(count), DMatrix::zeros(count, count));
        for (state, unknowns) in self.states.clone().zip(&unknowns) {
            let own = &derivatives[state * width..];
            for &(unknown, i, at) in unknowns {
                slope[unknown] += self
                    .columns
                    .clone()
                    .map(|j| precision(state, i, j) * own[j].slope[at])
                    .sum::<f64>();
                for &(other, j, by) in unknowns {
                    curvature[(unknown, other)] +=
                        precision(state, i, j) * own[i].curvature[(at, by)];
                }
            }
        }
        let Some((step, rise)) = newton_step(&slope, &curvature) else { return 0.0 };
        for (state, unknowns) in self.states.clone().zip(&unknowns) {
            unknowns.iter().for_each(|&(unknown, column, at)| {
                write(state * width + column, at, step[unknown])
            });
        }
        rise
    }
}

/// The step to the top of a quadratic, and its product with the slope, if that is finite. An unknown on
/// which no row bears stays as it is.
pub(super) fn newton_step(
    slope: &DVector<f64>,
    curvature: &DMatrix<f64>,
) -> Option<(DVector<f64>, f64)> {
    let (count, right) =
        (slope.len(), DMatrix::from_column_slice(slope.len(), 1, slope.as_slice()));
    let step = solve_scaled(curvature, &right, PADDING * count as f64, |_| true)?;
    let step = step.column(0).into_owned();
    let rise = step.dot(slope);
    rise.is_finite().then_some((step, rise))
}
