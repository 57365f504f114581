//! The gradient of the log-likelihood in a chain's tables.

use super::chain::Chain;
use super::driven::Driven;
use super::logits::Logits;
use super::trained::Counts;
use crate::data::Covariate;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::params::gradient_of_counts;

impl Chain {
    /// The derivatives by the start, the moves and each table of slopes of a valid chain, given the
    /// `counts` of its own E-step. Its model has `all` these covariates.
    pub(crate) fn gradient(&self, all: &[Covariate], counts: Counts) -> Result<Vec<Matrix>> {
        let (states, moves) = (self.start.len(), self.moves());
        let seen = self.move_counts(counts.moves, counts.end);
        let mut tables = vec![
            gradient_of_counts(&self.start_column(), counts.start),
            gradient_of_counts(&moves, seen.values()),
        ];
        self.time.iter().for_each(|time| tables[1] = time.gradient(counts.sums));
        let driven = Driven::new(self, all)?;
        let (of_moves, of_start) = counts.sums.split_at(driven.n_move_sums());
        for (table, logits, sums, probabilities) in [
            (1, &driven.moves, of_moves, self.transitions.values()),
            (0, &driven.start, of_start, &self.start),
        ] {
            let Some(logits) = logits else { continue };
            let mut sums = sums.to_vec();
            logits.shift_origin(&mut sums, -1.0);
            tables[table].values_mut().fill(0.0);
            let slopes = logits.add_gradient(&sums, probabilities, tables[table].values_mut());
            tables.push(slopes);
        }
        if self.stationary_start {
            tables[0].values_mut().fill(0.0);
        }
        // With covariates, the sums of the transitions have what the start adds already.
        if self.stationary_start && driven.moves.is_none() {
            let logits = Logits::new(all, None, self.transitions.values(), states)?;
            let mut sums = vec![0.0; logits.n_sums()];
            logits.add_stationary_starts(&logits.features(None), counts.start, &mut sums);
            logits.add_gradient(&sums, self.transitions.values(), tables[1].values_mut());
        }
        Ok(tables)
    }
}

impl Logits {
    /// Restates the gradient in `sums`, which is by the coefficients. It adds that by the
    /// `probabilities` at the centres to `out`, and returns that by the slopes.
    fn add_gradient(&self, sums: &[f64], probabilities: &[f64], out: &mut [f64]) -> Matrix {
        let features = self.n_features();
        let mut slopes = Matrix::filled(probabilities.len(), features - 1, 0.0);
        for (index, logit) in self.each.iter().enumerate() {
            let reference = index * self.states + logit.reference;
            for (to, own) in logit.others.iter().zip(sums[self.places(logit)].chunks(features)) {
                let at = index * self.states + to;
                out[at] += own[0] / probabilities[at];
                out[reference] -= own[0] / probabilities[reference];
                slopes[at].copy_from_slice(&own[1..]);
            }
        }
        slopes
    }
}
