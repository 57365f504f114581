//! Counts of outcomes in a number of trials.

use rand::distr::Distribution;
use rand_distr::Binomial;
use serde::{Deserialize, Serialize};

use super::family::{check_size, check_table, per_state, weighted_sums};
use super::linear::{Slopes, Split, finish, finite_ln, in_pieces, ln_factorials};
use super::{Evaluator, Family, Sampler};
use crate::data::{Batch, Support};
use crate::model::{Constraint, Parameter, Update, check_distributions};
use crate::simd::*;
use crate::{Dirichlet, Error, Matrix, Observations, Params, Result, Rng};

/// Each row counts how often each outcome came up. Rows may have any totals: the likelihood is
/// that of the counts given their total.
///
/// Where cells are missing the total is unknown too, so the likelihood is that of the remaining
/// counts given *their* total: a multinomial over the remaining outcomes.
///
/// Its statistics are two states × outcomes tables, one after the other: the expected counts,
/// then the expected trials of the rows in which the outcome is missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Multinomial {
    /// States × outcomes; each row sums to 1.
    pub probabilities: Matrix,
    /// The total of each row that is sampled. Without it nothing can be sampled, and means and
    /// variances are those of one trial. Likelihoods and training ignore it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trials: Option<u32>,
    /// The prior on `probabilities`.
    #[serde(default, skip_serializing_if = "Dirichlet::is_flat")]
    pub prior: Dirichlet,
}

impl Multinomial {
    /// Outcomes with these probabilities, no number of trials, and a flat prior.
    pub fn new(probabilities: Matrix) -> Self {
        Self { probabilities, trials: None, prior: Dirichlet::default() }
    }

    /// Equally likely outcomes: a shape for training to fill.
    pub fn blank(states: usize, outcomes: usize) -> Result<Self> {
        check_size(states, outcomes)?;
        Ok(Self::new(Matrix::filled(states, outcomes, 1.0 / outcomes as f64)))
    }

    /// Moves to the posterior mode under `prior`, each missing count taking its expected value.
    fn update(probabilities: &mut Matrix, prior: &Dirichlet, sums: &[f64]) {
        let (counts, unseen_trials) = sums.split_at(sums.len() / 2);
        let entries = counts.iter().zip(unseen_trials).zip(probabilities.values());
        let counts: Vec<f64> =
            entries.map(|((count, trials), share)| count + trials * share).collect();
        let outcomes = probabilities.n_columns();
        prior.maximise(probabilities.values_mut(), &counts, outcomes);
    }

    fn trials_or_one(&self) -> f64 {
        self.trials.map_or(1.0, f64::from)
    }
}

impl Family for Multinomial {
    fn width(&self) -> usize {
        self.probabilities.n_columns()
    }

    fn support(&self) -> Support {
        Support::Counts
    }

    fn validate(&self, states: usize) -> Result<()> {
        let name = "emission probabilities";
        check_table(name, &self.probabilities, states, Constraint::Distribution)?;
        check_distributions(name, self.probabilities.values(), self.width())?;
        self.prior.validate("emission prior", states, self.width())
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        Box::new(Outcomes {
            logs: Slopes::new(&self.probabilities, finite_ln),
            probabilities: Slopes::new(&self.probabilities, |probability| probability),
            states: self.probabilities.n_rows(),
            width: self.width(),
        })
    }

    fn log_constant(&self) -> Option<fn(&[f64]) -> f64> {
        // `max` passes over NaN.
        Some(|row| {
            ln_factorials(&[row.iter().map(|count| count.max(0.0)).sum()]) - ln_factorials(row)
        })
    }

    fn n_sums(&self) -> usize {
        2 * self.probabilities.values().len()
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        let which = update.which;
        if which.contains(Params::PROBABILITIES) {
            let prior = self.prior.or_smoothing(update, self.width());
            Self::update(&mut self.probabilities, &prior, sums);
        }
        Vec::new()
    }

    fn initialise(&mut self, rows: &Observations, shares: &Matrix, which: Params, _: &mut Rng) {
        if which.contains(Params::PROBABILITIES) {
            let even = 1.0 / self.width() as f64;
            self.probabilities.values_mut().fill(even);
            let sums = weighted_sums(self, rows, shares);
            // One trial, spread over the outcomes, keeps them all possible.
            Self::update(&mut self.probabilities, &Dirichlet::Symmetric(1.0 + even), &sums);
        }
    }

    fn log_prior(&self, update: Update) -> f64 {
        let which = update.which;
        if which.contains(Params::PROBABILITIES) {
            self.prior.or_smoothing(update, self.width()).log_density(self.probabilities.values())
        } else {
            0.0
        }
    }

    fn n_parameters(&self, which: Params) -> usize {
        usize::from(which.contains(Params::PROBABILITIES))
            * crate::model::free_probabilities(self.probabilities.values(), self.width())
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        vec![per_state(Params::PROBABILITIES, Constraint::Distribution, &mut self.probabilities)]
    }

    fn means(&self) -> Matrix {
        self.probabilities.map(|probability| self.trials_or_one() * probability)
    }

    fn variances(&self) -> Matrix {
        self.probabilities
            .map(|probability| self.trials_or_one() * probability * (1.0 - probability))
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let trials = self
            .trials
            .ok_or_else(|| Error::invalid("trials", "sampling a multinomial needs their number"))?;
        // The chance of each outcome, given that none before it came up.
        let mut chances = self.probabilities.clone();
        for row in chances.rows_mut() {
            let mut rest = 0.0;
            for chance in row.iter_mut().rev().filter(|chance| **chance > 0.0) {
                rest += *chance;
                *chance /= rest;
            }
        }
        Ok(Box::new(move |state, rng, out| {
            let mut left = u64::from(trials);
            for (out, &chance) in out.iter_mut().zip(&chances[state]) {
                let count = Binomial::new(left, chance).expect("chances lie in [0, 1]").sample(rng);
                left -= count;
                *out = count as f64;
            }
        }))
    }
}

struct Outcomes {
    logs: Slopes,
    probabilities: Slopes,
    states: usize,
    width: usize,
}

impl Outcomes {
    /// The spare room holds `[step][state]`: the probability of the outcomes that are not missing.
    /// Replaces each by `rescale(the row's total count, that probability)`.
    #[inline(always)]
    fn rescale<S: Simd>(
        &self,
        simd: S,
        split: &mut Split,
        rescale: impl Fn(Vector<S>, Vector<S>) -> Vector<S>,
    ) {
        for (counts, seen) in
            split.counts.chunks_exact(self.width).zip(split.spare.chunks_exact_mut(self.states))
        {
            let mut total = splat(simd, 0.0);
            for count in counts {
                total += count.load(simd);
            }
            for seen in seen {
                // Where nothing that was seen is possible, the total or the likelihood is 0.
                let probability = seen.load(simd);
                seen.store(rescale(
                    total,
                    probability.simd_gt(0.0).select(probability, splat(simd, 1.0)),
                ));
            }
        }
    }
}

impl Evaluator for Outcomes {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        if !batch.any_missing {
            self.logs.apply(isa, batch.values, out);
            return finish(isa, &[Lanes::ZERO], out);
        }
        in_pieces(batch, out, |batch, out| {
            let mut split = Split::new(isa, batch, 0.0, out.len(), scratch);
            self.logs.apply(isa, split.counts, out);
            self.probabilities.apply(isa, split.exposures, split.spare);
            dispatch!(isa, simd => self.rescale(simd, &mut split, #[inline(always)] |total, seen| -total * ln(simd, seen)));
            finish(isa, split.spare, out);
        });
    }

    fn accumulate(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        let (counts, unseen_trials) = sums.split_at_mut(sums.len() / 2);
        if !batch.any_missing {
            return self.logs.accumulate(isa, batch.values, weights, counts);
        }
        let mut split = Split::new(isa, batch, 0.0, weights.len(), scratch);
        self.logs.accumulate(isa, split.counts, weights, counts);
        self.probabilities.apply(isa, split.exposures, split.spare);
        dispatch!(isa, simd => {
            // The expected number of trials, seen or not. The cap keeps its sums finite.
            self.rescale(simd, &mut split, #[inline(always)] |total, seen| (total / seen).min(1e250));
            for (trials, weight) in split.spare.iter_mut().zip(weights) {
                trials.store(trials.load(simd) * weight.load(simd));
            }
            for exposure in &mut *split.exposures {
                exposure.store(splat(simd, 1.0) - exposure.load(simd));
            }
        });
        self.logs.accumulate(isa, split.exposures, split.spare, unseen_trials);
    }

    fn cost(&self) -> usize {
        self.width + 4
    }
}
