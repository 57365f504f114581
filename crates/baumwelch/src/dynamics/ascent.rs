//! The objective near a chain's coefficients, for optimisers that follow its exact gradient.

use nalgebra::{DMatrix, DVector};

use super::chain::Chain;
use super::newton::{LARGEST_LOG_ODDS, Quadratic};
use super::trained::{Counts, Trained};
use crate::data::Covariate;
use crate::error::Result;
use crate::params::Update;

/// A covariate has outliers if it goes this many times its scale from its centre.
const OUTLYING: f64 = 1e3;
/// The slopes, per scale of such a covariate, that a flatter slope may leap to.
const LEAPS: [f64; 3] = [0.3, 0.03, 0.003];
/// A leap makes a slope over this many times as steep.
const LEAST_LEAP: f64 = 3.0;

/// The coefficients of all the chain's logits, end to end, and what an E-step says of them.
pub(crate) struct Ascent<'a> {
    parts: Vec<Trained<'a>>,
    quadratics: Vec<Quadratic>,
    /// That of the log-likelihood plus the log prior.
    pub gradient: DVector<f64>,
}

impl<'a> Ascent<'a> {
    /// `counts` are those of an E-step under this valid chain, whose model has `all` these covariates.
    pub fn new(
        chain: &'a Chain,
        all: &[Covariate],
        counts: Counts,
        update: Update<'a>,
    ) -> Result<Self> {
        let parts = Trained::all(chain, all, update)?;
        let quadratics: Vec<_> = parts.iter().flat_map(|part| part.quadratics(counts)).collect();
        let gradient = Vec::from_iter(quadratics.iter().flat_map(|it| it.gradient.iter().copied()));
        Ok(Self { parts, quadratics, gradient: gradient.into() })
    }

    /// Newton's step for this gradient if the states were known. It leaves fixed coefficients alone.
    pub fn step(&self, gradient: &DVector<f64>) -> DVector<f64> {
        let mut step = Vec::new();
        for quadratic in &self.quadratics {
            let own = &gradient.as_slice()[step.len()..][..quadratic.gradient.len()];
            step.extend(&quadratic.step(&DMatrix::from_column_slice(own.len(), 1, own)));
        }
        step.into()
    }

    /// The most that a step changes a coefficient, in log-odds for a typical change of its covariate,
    /// over 1 plus that coefficient's own size.
    pub fn relative_size(&self, step: &DVector<f64>) -> f64 {
        let coefficients = self.parts.iter().flat_map(|Trained { logits, .. }| {
            let values = logits.coefficients.values().iter().enumerate();
            values.map(|(at, value)| (value, logits.scale(at).unwrap_or(1.0)))
        });
        let size = |((value, scale), change): ((&f64, f64), &f64)| {
            change.abs() / (scale.recip() + value.abs())
        };
        coefficients.zip(step).map(size).fold(0.0, f64::max)
    }

    /// The place and the change of each leap that is worth a try, given each covariate's range.
    ///
    /// While a slope is all but 0, outliers make up its gradient and its curvature. They can hold it
    /// there whatever the other rows say, although past a small slope they cost no more.
    pub fn leaps(&self, ranges: &[[f64; 2]]) -> Vec<(usize, f64)> {
        let (mut leaps, mut first) = (Vec::new(), 0);
        for part in &self.parts {
            let logits = &part.logits;
            let outlying = logits.design.terms.iter().enumerate().filter(|(_, term)| {
                let is_far = |end: &f64| (end - term.centre).abs() > OUTLYING * term.scale;
                ranges.get(term.column).is_some_and(|ends| ends.iter().any(is_far))
            });
            for (index, term) in outlying {
                for (_, _, row) in part.free_outcomes() {
                    let at = row * logits.n_features() + 1 + index;
                    let slope = logits.coefficients.values()[at];
                    let sizes = LEAPS
                        .map(|it| it / term.scale)
                        .into_iter()
                        .filter(|it| LEAST_LEAP * slope.abs() < *it);
                    leaps.extend(sizes.flat_map(|it| [it, -it]).map(|to| (first + at, to - slope)));
                }
            }
            first += logits.n_coefficients();
        }
        leaps
    }

    /// Gives `chain`, a copy of the one that this is about, the coefficients after a step. Returns
    /// false if that takes any log-odds at the centres further out of range.
    pub fn apply(&self, step: &DVector<f64>, chain: &mut Chain) -> bool {
        let mut changes = step.iter();
        for part in &self.parts {
            let mut part = part.clone();
            for row in part.logits.coefficients.rows_mut() {
                let limit = LARGEST_LOG_ODDS.max(row[0].abs());
                row.iter_mut().zip(&mut changes).for_each(|(value, change)| *value += change);
                if row[0].abs() > limit {
                    return false;
                }
            }
            part.store(chain);
        }
        chain.start = chain.usual_start().into_owned();
        true
    }
}
