//! Independent binary marks.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::family::{check_size, check_table, per_state, weighted_sums};
use super::hyperparameter::{Least, is_default};
use super::linear::{Slopes, Split, finite_ln, in_pieces, smoothed_rates};
use super::{Evaluator, Family, Hyperparameter, Sampler};
use crate::data::{Batch, Support};
use crate::error::expect_size;
use crate::model::{Constraint, Parameter, Update, check_values};
use crate::simd::*;
use crate::{Matrix, Observations, Params, Result, Rng};

/// Each column is a mark, present (1) or absent (0) independently of the others given the state.
///
/// Its statistics are two states × marks tables, one after the other: the expected rows with the
/// mark present, then those with it absent. [`counts`](Self::counts) takes them apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bernoulli {
    /// States × marks: the probability that the mark is present. 0 and 1 stay fixed in training.
    pub probabilities: Matrix,
    /// The prior on `probabilities`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prior: Beta,
    /// States × marks: weights of absence to use in place of 1 - `probabilities`, for a program
    /// with its own M-step. They are not saved, and training drops them.
    #[serde(skip)]
    pub absent: Option<Matrix>,
    /// A row less likely than this in every state gets this likelihood in all of them, as in
    /// ChromHMM. It is not saved.
    #[serde(skip)]
    pub floor: Option<f64>,
}

/// A beta prior on each probability p, with density ∝ p^(alpha - 1) (1 - p)^(beta - 1).
/// The default, 1 and 1, is flat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Beta {
    /// One more than the imagined rows with the mark present.
    pub alpha: Hyperparameter,
    /// One more than the imagined rows with the mark absent.
    pub beta: Hyperparameter,
}

impl Default for Beta {
    fn default() -> Self {
        Self { alpha: 1.0.into(), beta: 1.0.into() }
    }
}

impl Bernoulli {
    /// Marks with these probabilities, and a flat prior.
    pub fn new(probabilities: Matrix) -> Self {
        Self { probabilities, prior: Beta::default(), absent: None, floor: None }
    }

    /// Every probability ½: a shape for training to fill.
    pub fn blank(states: usize, marks: usize) -> Result<Self> {
        check_size(states, marks)?;
        Ok(Self::new(Matrix::filled(states, marks, 0.5)))
    }

    /// The expected rows with each mark present, and with it absent, both states × marks, from
    /// this emission's entry in [`Statistics::emissions`](crate::Statistics::emissions).
    /// A missing cell counts in neither.
    pub fn counts(&self, sums: &[f64]) -> Result<(Matrix, Matrix)> {
        expect_size("Bernoulli statistics", self.n_sums(), sums.len())?;
        let table =
            |half: &[f64]| Matrix::new(self.probabilities.n_rows(), self.width(), half.to_vec());
        let (present, absent) = sums.split_at(sums.len() / 2);
        Ok((table(present)?, table(absent)?))
    }
}

impl Beta {
    /// This prior on rows of `marks` or, if it is flat, the smoothing of `update`.
    fn or_smoothing(&self, update: Update, marks: usize) -> Self {
        let weak = Hyperparameter::Same(1.0 + update.pseudocount(2 * marks));
        if is_default(self) { Self { alpha: weak.clone(), beta: weak } } else { self.clone() }
    }
}

fn is_free(probability: f64) -> bool {
    probability > 0.0 && probability < 1.0
}

impl Family for Bernoulli {
    fn width(&self) -> usize {
        self.probabilities.n_columns()
    }

    fn support(&self) -> Support {
        Support::Symbols(2)
    }

    fn validate(&self, states: usize) -> Result<()> {
        check_table("mark probabilities", &self.probabilities, states, Constraint::Probability)?;
        if let Some(absent) = &self.absent {
            absent.expect_shape("weights of absence", states, self.width())?;
            check_values(
                "weights of absence",
                absent.values(),
                self.width(),
                Constraint::Probability,
            )?;
        }
        check_values("likelihood floor", self.floor.as_slice(), 1, Constraint::Probability)?;
        self.prior.alpha.validate("alpha of the mark prior", (states, self.width()), Least::ONE)?;
        self.prior.beta.validate("beta of the mark prior", (states, self.width()), Least::ONE)
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        Box::new(Marks {
            present: Slopes::new(&self.probabilities, finite_ln),
            absent: match &self.absent {
                Some(absent) => Slopes::new(absent, finite_ln),
                None => Slopes::new(&self.probabilities, |present| finite_ln(1.0 - present)),
            },
            ln_floor: self.floor.map(f64::ln),
            states: self.probabilities.n_rows(),
            width: self.width(),
        })
    }

    fn n_sums(&self) -> usize {
        2 * self.probabilities.values().len()
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        let which = update.which;
        if which.contains(Params::PROBABILITIES) {
            self.absent = None;
            let prior = self.prior.or_smoothing(update, self.width());
            let (present, absent) = sums.split_at(sums.len() / 2);
            for (index, probability) in self.probabilities.values_mut().iter_mut().enumerate() {
                let present = present[index] + (prior.alpha.at(index) - 1.0);
                let absent = absent[index] + (prior.beta.at(index) - 1.0);
                if is_free(*probability) && present + absent > 0.0 {
                    let least = crate::model::LEAST_POSITIVE.min(*probability);
                    *probability = (present / (present + absent)).clamp(least, 1f64.next_down());
                }
            }
        }
        Vec::new()
    }

    fn initialise(&mut self, rows: &Observations, shares: &Matrix, which: Params, _: &mut Rng) {
        if which.contains(Params::PROBABILITIES) {
            self.absent = None;
            let sums = weighted_sums(self, rows, shares);
            let (present, absent) = sums.split_at(sums.len() / 2);
            let seen: Vec<f64> =
                present.iter().zip(absent).map(|(present, absent)| present + absent).collect();
            let rates = smoothed_rates(present, &seen, self.width());
            self.probabilities.values_mut().copy_from_slice(&rates);
        }
    }

    fn log_prior(&self, update: Update) -> f64 {
        let which = update.which;
        let prior = self.prior.or_smoothing(update, self.width());
        if !which.contains(Params::PROBABILITIES) || is_default(&prior) {
            return 0.0;
        }
        let entries = self.probabilities.values().iter().enumerate().filter(|(_, p)| is_free(**p));
        let Beta { alpha, beta } = &prior;
        entries
            .map(|(i, p)| (alpha.at(i) - 1.0) * p.ln() + (beta.at(i) - 1.0) * (1.0 - p).ln())
            .sum()
    }

    fn n_parameters(&self, which: Params) -> usize {
        usize::from(which.contains(Params::PROBABILITIES))
            * self.probabilities.values().iter().filter(|&&p| is_free(p)).count()
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        vec![per_state(Params::PROBABILITIES, Constraint::Probability, &mut self.probabilities)]
    }

    fn means(&self) -> Matrix {
        self.probabilities.clone()
    }

    fn variances(&self) -> Matrix {
        self.probabilities.map(|probability| probability * (1.0 - probability))
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        Ok(Box::new(|state, rng, out| {
            for (out, &probability) in out.iter_mut().zip(&self.probabilities[state]) {
                *out = f64::from(rng.random::<f64>() < probability);
            }
        }))
    }
}

/// Presences and absences are weighed apart, so that nothing cancels at probabilities of 0 and 1.
struct Marks {
    present: Slopes,
    absent: Slopes,
    ln_floor: Option<f64>,
    states: usize,
    width: usize,
}

impl Evaluator for Marks {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        in_pieces(batch, out, |batch, out| {
            let split = Split::new(isa, batch, -1.0, out.len(), scratch);
            split.log_likelihoods(isa, &self.present, &self.absent, out);
        });
        let Some(floor) = self.ln_floor else { return };
        dispatch!(isa, simd => {
            for out in out.chunks_exact_mut(self.states) {
                let mut best = splat(simd, f64::NEG_INFINITY);
                for log in &*out {
                    best = best.max(log.load(simd));
                }
                for log in out {
                    log.store(best.simd_lt(floor).select(splat(simd, floor), log.load(simd)));
                }
            }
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
        Split::new(isa, batch, -1.0, 0, scratch).accumulate(isa, &self.present, weights, sums);
    }

    fn cost(&self) -> usize {
        2 * self.width + 4
    }
}
