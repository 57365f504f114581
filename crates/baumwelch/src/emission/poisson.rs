//! Independent Poisson counts.

use rand::distr::Distribution;
use serde::{Deserialize, Serialize};

use super::family::{check_size, check_table, per_state, weighted_sums};
use super::hyperparameter::{Least, is_default};
use super::linear::{
    Slopes, Split, finish, finite_ln, imagined_counts, in_pieces, ln_factorials, smoothed_rates,
};
use super::{Evaluator, Family, Hyperparameter, Sampler};
use crate::data::{Batch, Support};
use crate::model::{Constraint, Parameter, Update};
use crate::simd::*;
use crate::{Error, Matrix, Observations, Params, Result, Rng};

/// Each column is a Poisson count, independent of the others given the state.
///
/// Its statistics are two states × columns tables, one after the other: the expected total of the
/// counts, then the expected number of rows in which the column is not missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Poisson {
    /// States × columns: the mean count. Zeros stay zeros in training.
    pub rates: Matrix,
    /// The prior on `rates`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prior: Gamma,
}

/// A gamma prior on each Poisson rate λ, with density ∝ λ^(shape - 1) e^(-rate λ).
/// The default, shape 1 and rate 0, is flat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gamma {
    /// One more than the total count in the imagined rows.
    pub shape: Hyperparameter,
    /// The number of imagined rows.
    pub rate: Hyperparameter,
}

impl Default for Gamma {
    fn default() -> Self {
        Self { shape: 1.0.into(), rate: 0.0.into() }
    }
}

impl Poisson {
    /// Counts with these rates, and a flat prior.
    pub fn new(rates: Matrix) -> Self {
        Self { rates, prior: Gamma::default() }
    }

    /// Every rate 1: a shape for training to fill.
    pub fn blank(states: usize, columns: usize) -> Result<Self> {
        check_size(states, columns)?;
        Ok(Self::new(Matrix::filled(states, columns, 1.0)))
    }

    /// The prior or, if it is flat, the smoothing of `update`.
    fn prior(&self, update: Update) -> Gamma {
        match imagined_counts(update, self.rates.n_rows()).filter(|_| is_default(&self.prior)) {
            Some((total, rows)) => Gamma { shape: (1.0 + total).into(), rate: rows.into() },
            None => self.prior.clone(),
        }
    }
}

impl Family for Poisson {
    fn width(&self) -> usize {
        self.rates.n_columns()
    }

    fn support(&self) -> Support {
        Support::Counts
    }

    fn validate(&self, states: usize) -> Result<()> {
        check_table("rates", &self.rates, states, Constraint::NonNegative)?;
        self.prior.shape.validate(
            "shape of the gamma prior",
            (states, self.width()),
            Least::ONE,
        )?;
        self.prior.rate.validate("rate of the gamma prior", (states, self.width()), Least::ZERO)
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        Box::new(Rates {
            on_counts: Slopes::new(&self.rates, finite_ln),
            on_exposures: Slopes::new(&self.rates, |rate| -rate),
            offsets: self
                .rates
                .rows()
                .map(|rates| Lanes::splat(-rates.iter().sum::<f64>()))
                .collect(),
            width: self.width(),
        })
    }

    fn log_constant(&self) -> Option<fn(&[f64]) -> f64> {
        Some(|row| -ln_factorials(row))
    }

    fn n_sums(&self) -> usize {
        2 * self.rates.values().len()
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        let (which, prior) = (update.which, self.prior(update));
        if which.contains(Params::MEANS) {
            let (counts, exposures) = sums.split_at(sums.len() / 2);
            for (index, rate) in self.rates.values_mut().iter_mut().enumerate() {
                let mode = (counts[index] + (prior.shape.at(index) - 1.0))
                    / (exposures[index] + prior.rate.at(index));
                if *rate > 0.0 && mode.is_finite() {
                    *rate = mode.max(crate::model::LEAST_POSITIVE.min(*rate));
                }
            }
        }
        Vec::new()
    }

    fn initialise(&mut self, rows: &Observations, shares: &Matrix, which: Params, _: &mut Rng) {
        if which.contains(Params::MEANS) {
            let sums = weighted_sums(self, rows, shares);
            let (counts, exposures) = sums.split_at(sums.len() / 2);
            let rates = smoothed_rates(counts, exposures, self.width());
            self.rates.values_mut().copy_from_slice(&rates);
        }
    }

    fn log_prior(&self, update: Update) -> f64 {
        let (which, prior) = (update.which, self.prior(update));
        if !which.contains(Params::MEANS) || is_default(&prior) {
            return 0.0;
        }
        let entries = self.rates.values().iter().enumerate().filter(|(_, mean)| **mean > 0.0);
        let Gamma { shape, rate } = &prior;
        entries.map(|(i, mean)| (shape.at(i) - 1.0) * mean.ln() - rate.at(i) * mean).sum()
    }

    fn n_parameters(&self, which: Params) -> usize {
        usize::from(which.contains(Params::MEANS))
            * self.rates.values().iter().filter(|&&rate| rate > 0.0).count()
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        vec![per_state(Params::MEANS, Constraint::NonNegative, &mut self.rates)]
    }

    fn means(&self) -> Matrix {
        self.rates.clone()
    }

    fn variances(&self) -> Matrix {
        self.rates.clone()
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let columns = self.rates.values().iter();
        let columns = columns
            .map(|&rate| (rate > 0.0).then(|| rand_distr::Poisson::new(rate)).transpose())
            .collect::<Result<Vec<_>, _>>()
            .map_err(|_| Error::invalid("rates", "one is too large to sample from"))?;
        Ok(Box::new(move |state, rng, out| {
            for (column, out) in columns[state * out.len()..].iter().zip(out) {
                *out = column.map_or(0.0, |column| column.sample(rng));
            }
        }))
    }
}

struct Rates {
    on_counts: Slopes,
    on_exposures: Slopes,
    /// What `on_exposures` gives each state for a complete row.
    offsets: Vec<Lanes>,
    width: usize,
}

impl Evaluator for Rates {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        if batch.any_missing {
            return in_pieces(batch, out, |batch, out| {
                let split = Split::new(isa, batch, 0.0, out.len(), scratch);
                split.log_likelihoods(isa, &self.on_counts, &self.on_exposures, out);
            });
        }
        self.on_counts.apply(isa, batch.values, out);
        finish(isa, &self.offsets, out);
    }

    fn accumulate(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        if batch.any_missing {
            return Split::new(isa, batch, 0.0, 0, scratch).accumulate(
                isa,
                &self.on_counts,
                weights,
                sums,
            );
        }
        let (counts, exposures) = sums.split_at_mut(sums.len() / 2);
        self.on_counts.accumulate(isa, batch.values, weights, counts);
        dispatch!(isa, simd => {
            for (state, exposures) in exposures.chunks_exact_mut(self.width).enumerate() {
                let mut total = splat(simd, 0.0);
                for weights in weights.chunks_exact(self.offsets.len()) {
                    total += weights[state].load(simd);
                }
                let total = total.reduce_sum();
                for exposure in exposures {
                    *exposure += total;
                }
            }
        });
    }

    fn cost(&self) -> usize {
        self.width + 4
    }
}
