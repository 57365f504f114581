//! The shapes of a negative binomial regression: their M-step and their derivatives.

use super::parts::Regression;
use super::sums::Layout;
use crate::emission::family::HasFamily;
use crate::emission::scalar::law::{Law, Remainder};
use crate::emission::scalar::negative_binomial::NegativeBinomial;
use crate::math::{RisingFactorial, climb};
use crate::matrix::Matrix;
use crate::params::Update;

/// The place of the shapes among a negative binomial's tables.
const SHAPES: usize = 1;
/// The share of the terms in Σ x that rounding may leave where they cancel. It is no gain.
const NOISE: f64 = 8.0 * f64::EPSILON;

/// One entry's mean, shape and weighted sums. For a row, x is the count and q is mean / (mean + shape).
struct Entry {
    mean: f64,
    shape: f64,
    /// Σ x, and the sums of the rising factorial.
    total: f64,
    rising: [f64; 2],
    /// Σ -ln(1 - q), Σ q, Σ q², Σ x q and Σ x q².
    logs: f64,
    shares: f64,
    squares: f64,
    counted: f64,
    counted_squares: f64,
}

impl Entry {
    /// A lower bound on what a `new` shape gains, with a prior that adds these `imagined` sums.
    fn gain(&self, new: f64, imagined: &[f64]) -> f64 {
        let &Self { mean, shape: old, .. } = self;
        // The odds of every row's q are multiplied by 1 + t. This bounds ln(1 + t q) from above.
        let t = old / new - 1.0;
        let curve = if t > 0.0 { t - t.ln_1p() } else { 0.5 * t * t };
        let growth = t * (self.counted + new * self.shares)
            - curve * (self.counted_squares + new * self.squares);
        let log_prior = |shape: f64| {
            let terms = NegativeBinomial::coefficients([mean, shape]).into_iter().zip(imagined);
            terms.filter(|(it, _)| it.is_finite()).map(|(it, sum)| it * sum).sum::<f64>()
        };
        RisingFactorial::gain(&[mean, old], &[mean, new], &self.rising) + self.total * t.ln_1p()
            - (new - old) * self.logs
            - growth
            - NOISE * self.total * t.abs()
            + log_prior(new)
            - log_prior(old)
    }

    fn derivative(&self) -> f64 {
        (self.rising[0] - self.total + self.counted) / self.shape + self.shares - self.logs
    }
}

#[allow(private_bounds, reason = "only an `Emission` can be a base")]
impl<E: HasFamily> Regression<E> {
    fn entry(&self, layout: Layout, sums: &[f64], state: usize, column: usize) -> Entry {
        let (tables, width) = (self.base().parameters(), self.base().width());
        let of_base = |sum: usize| sums[layout.base_of(state)][sum * width + column];
        let own = &sums[layout.shape_sums(state, column)];
        Entry {
            mean: tables[0].1[state][column],
            shape: tables[SHAPES].1[state][column],
            total: of_base(0),
            rising: [of_base(2), of_base(3)],
            logs: own[0],
            shares: own[1],
            squares: own[2],
            counted: own[3],
            counted_squares: own[4],
        }
    }

    /// The derivatives of the log-likelihood by the shapes, given `sums` taken under these.
    pub(super) fn derivatives_by_shapes(&self, layout: Layout, sums: &[f64]) -> Matrix {
        Matrix::from_fn(layout.states, self.base().width(), |state, column| {
            self.entry(layout, sums, state, column).derivative()
        })
    }

    /// Moves the shapes of a column, if that gains more than `to_beat`. Their bound holds only while
    /// the means stay, so each M-step does whichever gains more.
    pub(super) fn move_shapes(
        &mut self,
        column: usize,
        to_beat: f64,
        (layout, sums): (Layout, &[f64]),
        update: Update,
    ) -> bool {
        let (width, imagined) = (self.base().width(), self.base().imagined(self.of_base(update)));
        let (low, high) = NegativeBinomial::bounds(SHAPES);
        let best = |group: &Vec<usize>| {
            let of_state = |&state: &usize| {
                (self.entry(layout, sums, state, column), &imagined[state * width + column])
            };
            let entries = Vec::from_iter(group.iter().map(of_state));
            let old = entries[0].0.shape;
            let height = |distance: f64| -> f64 {
                entries.iter().map(|(it, imagined)| it.gain(old * distance.exp(), imagined)).sum()
            };
            // One step changes a shape by at most a factor of e.
            let range = (low / old).ln().clamp(-1.0, 0.0)..=(high / old).ln().clamp(0.0, 1.0);
            let distance = climb(height, range);
            (old * distance.exp(), height(distance))
        };
        let moves = Vec::from_iter(update.free[SHAPES].iter().map(best));
        let is_better = moves.iter().map(|(_, gain)| gain).sum::<f64>() > to_beat;
        if is_better {
            let shapes = self.base.family_mut().parameters_mut().swap_remove(SHAPES).1;
            for (group, (shape, _)) in update.free[SHAPES].iter().zip(moves) {
                group.iter().for_each(|&state| shapes[state][column] = shape);
            }
        }
        is_better
    }
}
