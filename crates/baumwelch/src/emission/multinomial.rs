//! Counts of outcomes in a number of trials.

use rand::distr::Distribution;
use rand_distr::Binomial;
use serde::{Deserialize, Serialize};

use super::evaluator::{Evaluator, Weighted};
use super::family::{Cumulative, Family, Sampler, Shape};
use super::linear::{Feature, Slopes, add_terms, in_short_batches};
use crate::data::{Batch, Observations, Support};
use crate::error::{Error, Result};
use crate::exec::{Isa, dispatch};
use crate::math::*;
use crate::matrix::Matrix;
use crate::params::{
    Dirichlet, Domain, Hyperparameter, Params, Update, gradient_of_counts, start_distributions,
};

/// A cap on the expected trials of a row with missing cells, which keeps their sums finite.
const MOST_TRIALS: f64 = 1e250;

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
    /// Dirichlet concentrations for `probabilities`. 1 is flat.
    #[serde(default = "Hyperparameter::one", skip_serializing_if = "Hyperparameter::is_one")]
    pub prior: Hyperparameter,
}

impl Multinomial {
    /// Outcomes with these probabilities, no number of trials, and a flat prior.
    pub fn new(probabilities: Matrix) -> Self {
        Self { probabilities, trials: None, prior: Hyperparameter::one() }
    }

    /// Equally likely outcomes: a shape for training to fill.
    pub fn blank(states: usize, outcomes: usize) -> Result<Self> {
        let mut blank = Self::default();
        blank.reset(Shape::new(states, outcomes)).map(|()| blank)
    }

    /// The mean total of the complete rows, if there are any.
    pub fn usual_trials(rows: &Observations) -> Option<u32> {
        let mut cells = vec![0.0; rows.width()];
        let totals = (0..rows.n_rows()).map(|row| {
            rows.read_row(row, &mut cells);
            total(&cells)
        });
        let complete = totals.filter(|total| !total.is_nan());
        let (sum, count) = complete.fold((0.0, 0.0), |(sum, count), it| (sum + it, count + 1.0));
        (count > 0.0).then(|| (f64::round(sum / count) as u32).max(1))
    }

    /// The counts in `sums`, with each missing one at its expected value.
    fn completed_counts(&self, sums: &[f64]) -> Vec<f64> {
        let (counts, unseen_trials) = sums.split_at(sums.len() / 2);
        let entries = counts.iter().zip(unseen_trials).zip(self.probabilities.values());
        entries.map(|((count, trials), share)| count + trials * share).collect()
    }
}

impl Default for Multinomial {
    fn default() -> Self {
        Self::new(Matrix::default())
    }
}

crate::tables!(Multinomial as "multinomial", |family|
    [probabilities in probabilities: PROBABILITIES, Domain::Distribution;]
    [prior in prior = 1.0;]);

impl Family for Multinomial {
    fn width(&self) -> usize {
        self.probabilities.n_columns()
    }

    fn support(&self) -> Support {
        Support::Counts
    }

    fn evaluator(&self, _: Isa) -> Box<dyn Evaluator + '_> {
        let (table, width) = (&self.probabilities, self.width());
        let states = table.n_rows();
        let logs = Slopes::from_fn(states, width, |i, j| table[i][j].ln());
        let probabilities = Slopes::from_fn(states, width, |i, j| table[i][j]);
        Box::new(Outcomes { table, logs, probabilities, states, width })
    }

    fn n_sums(&self) -> usize {
        2 * self.probabilities.values().len()
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        let (counts, prior) =
            (self.completed_counts(sums), Dirichlet::new(&self.prior, self.width(), update));
        prior.maximise(&mut self.probabilities, &counts, &update.free[0]);
        Vec::new()
    }

    fn gradient(&self, sums: &[f64]) -> Vec<Matrix> {
        vec![gradient_of_counts(&self.probabilities, &self.completed_counts(sums))]
    }

    fn initialise(&mut self, rows: Weighted, _: Params, _: &mut Rng) {
        let even = 1.0 / self.width() as f64;
        self.probabilities.values_mut().fill(even);
        let counts =
            self.completed_counts(&rows.statistics(self.n_sums(), &*self.evaluator(rows.isa)));
        start_distributions(&mut self.probabilities, &counts);
    }

    fn log_prior(&self, update: Update) -> f64 {
        Dirichlet::new(&self.prior, self.width(), update)
            .log_density(&self.probabilities, &update.free[0])
    }

    fn moments(&self) -> (Matrix, Matrix) {
        let trials = self.trials.map_or(1.0, f64::from);
        (self.probabilities.map(|p| trials * p), self.probabilities.map(|p| trials * p * (1.0 - p)))
    }

    /// Each count is binomial, given the total of those that are present.
    fn cumulative(&self) -> Option<Cumulative<'_>> {
        Some(Box::new(|state, column, count, row| {
            let (shares, mut trials, mut others) = (&self.probabilities[state], 0.0, 0.0);
            for (outcome, cell) in row.iter().enumerate().filter(|(_, cell)| !cell.is_nan()) {
                trials += cell;
                others += if outcome == column { 0.0 } else { shares[outcome] };
            }
            let all = (shares[column] + others).max(f64::MIN_POSITIVE);
            Tails::binomial(trials, shares[column] / all, others / all, count)
        }))
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let unknown = || Error::invalid("trials", "sampling a multinomial needs their number");
        let trials = self.trials.ok_or_else(unknown)?;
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

struct Outcomes<'a> {
    /// States × outcomes: the probabilities.
    table: &'a Matrix,
    logs: Slopes,
    probabilities: Slopes,
    states: usize,
    width: usize,
}

impl Outcomes<'_> {
    /// Returns `[step][state]`: `combine(the row's total, the probability of the outcomes that are
    /// not missing)`, and room for a feature.
    #[inline(always)]
    fn with_seen<'s, S: Simd>(
        &self,
        simd: S,
        isa: Isa,
        batch: Batch,
        scratch: &'s mut Vec<Lanes>,
        combine: impl Fn(Vector<S>, Vector<S>) -> Vector<S>,
    ) -> (&'s mut [Lanes], &'s mut [Lanes]) {
        let cells = batch.values.len();
        let (room, seen) =
            reserve(scratch, cells + cells / self.width * self.states).split_at_mut(cells);
        self.probabilities.apply(isa, Feature::One.of_batch(isa, batch, room), seen);
        let counts = Feature::Value.of_batch(isa, batch, room);
        let rows = counts.chunks_exact(self.width);
        for (counts, seen) in rows.zip(seen.chunks_exact_mut(self.states)) {
            let mut total = splat(simd, 0.0);
            for count in counts {
                total += count.load(simd);
            }
            for seen in seen {
                // Where nothing that was seen is possible, the total or the likelihood is 0.
                let probability = seen.load(simd);
                let positive = probability.simd_gt(0.0).select(probability, splat(simd, 1.0));
                seen.store(combine(total, positive));
            }
        }
        (seen, room)
    }

    /// The log-likelihoods, less their constants.
    fn linear_terms(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        if !batch.any_missing {
            self.logs.apply(isa, batch.values, out);
            return add_terms(isa, &[Lanes::ZERO], out);
        }
        for (batch, out) in in_short_batches(batch, out) {
            // `with_seen` leaves the counts in the room.
            let (normalisers, counts) = dispatch!(isa, simd => {
                self.with_seen(simd, isa, batch, scratch, #[inline(always)] |total, seen| -total * ln(simd, seen))
            });
            self.logs.apply(isa, counts, out);
            add_terms(isa, normalisers, out);
        }
    }

    /// Gives each row with a large total its whole log-likelihood, since those terms would cancel.
    fn redo_large_rows(&self, isa: Isa, batch: Batch, out: &mut [Lanes]) {
        let rows = batch.values.chunks_exact(self.width).zip(out.chunks_exact_mut(self.states));
        dispatch!(isa, simd => for (cells, out) in rows {
            let mut totals = splat(simd, 0.0);
            for cell in cells {
                totals += cell.load(simd).is_nan().select(splat(simd, 0.0), cell.load(simd));
            }
            if totals.simd_gt(LARGE_COUNT).any_true() {
                for lane in (0..LANES).filter(|&lane| totals[lane] > LARGE_COUNT) {
                    let row = Vec::from_iter(cells.iter().map(|it| it.0[lane]));
                    for (out, probabilities) in out.iter_mut().zip(self.table.rows()) {
                        out.0[lane] = ln_multinomial(probabilities, &row);
                    }
                }
            }
        });
    }
}

impl Evaluator for Outcomes<'_> {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        self.linear_terms(isa, batch, out, scratch);
        self.redo_large_rows(isa, batch, out);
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
        Feature::Value.accumulate(isa, batch, weights, counts, scratch);
        if !batch.any_missing {
            return;
        }
        dispatch!(isa, simd => {
            // The expected number of trials, seen or not.
            let (trials, missing) = self.with_seen(simd, isa, batch, scratch, #[inline(always)] |total, seen| (total / seen).min(MOST_TRIALS));
            for (trials, weight) in trials.iter_mut().zip(weights) {
                trials.store(trials.load(simd) * weight.load(simd));
            }
            for (missing, cell) in missing.iter_mut().zip(batch.values) {
                missing.store(cell.load(simd).is_nan().select(splat(simd, 1.0), splat(simd, 0.0)));
            }
            add_outer_products(simd, (trials, self.states), (missing, self.width), unseen_trials);
        });
    }

    fn log_constant(&self) -> Option<fn(&[f64]) -> f64> {
        // `max` passes over NaN.
        Some(|row| {
            let total = row.iter().map(|count| count.max(0.0)).sum();
            if total > LARGE_COUNT { 0.0 } else { ln_factorials(&[total]) - ln_factorials(row) }
        })
    }

    fn cost(&self) -> usize {
        self.width + 4
    }
}
