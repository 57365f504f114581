//! Successes in a fixed number of trials: the sum of that many Bernoulli marks.

use rand::distr::Distribution;
use serde::{Deserialize, Serialize};

use super::bernoulli::{Bernoulli, Beta};
use super::independent::kernels;
use crate::data::{Batch, Support};
use crate::emission::evaluator::{Evaluator, Weighted};
use crate::emission::family::{Cumulative, Family, Sampler, check_tables};
use crate::emission::linear::{in_short_batches, in_short_weighted_batches};
use crate::error::{Error, Result};
use crate::exec::{Isa, dispatch};
use crate::math::*;
use crate::matrix::Matrix;
use crate::params::{Domain, Params, Update, is_default};

/// Each column counts the successes in `trials` trials, independently of the others given the state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binomial {
    /// The number of trials behind every cell.
    pub trials: u32,
    /// States × columns: the probability of a success. 0 and 1 stay fixed in training.
    pub probabilities: Matrix,
    /// The prior on the probabilities, as imagined successes and failures.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prior: Beta,
}

impl Default for Binomial {
    fn default() -> Self {
        Self::new(1, Matrix::default())
    }
}

impl Binomial {
    /// These probabilities, and a flat prior.
    pub fn new(trials: u32, probabilities: Matrix) -> Self {
        Self { trials, probabilities, prior: Beta::default() }
    }

    /// A valid table of this size, for training to fill.
    pub fn blank(states: usize, columns: usize, trials: u32) -> Result<Self> {
        Ok(Self::new(trials, Bernoulli::blank(states, columns)?.probabilities))
    }

    /// A single trial. A cell counts as `trials` marks of its share of successes.
    fn trial(&self) -> Bernoulli {
        Bernoulli { probabilities: self.probabilities.clone(), prior: self.prior.clone() }
    }

    /// The sums of the single [`trial`](Self::trial), from those of the shares.
    fn sums_of_trials(&self, sums: &[f64]) -> Vec<f64> {
        sums.iter().map(|sum| sum * f64::from(self.trials)).collect()
    }

    fn as_trial<T>(&mut self, change: impl FnOnce(&mut Bernoulli) -> T) -> T {
        let mut trial = self.trial();
        let result = change(&mut trial);
        (self.probabilities, self.prior) = (trial.probabilities, trial.prior);
        result
    }
}

crate::tables!(Binomial as "binomial", |family|
    [probabilities in probabilities: PROBABILITIES, Domain::Probability;]
    [alpha in prior.alpha = 1.0; beta in prior.beta = 1.0;]);

impl Family for Binomial {
    fn width(&self) -> usize {
        self.probabilities.n_columns()
    }

    fn support(&self) -> Support {
        Support::Successes(self.trials)
    }

    fn validate(&self, states: usize) -> Result<()> {
        if self.trials == 0 {
            return Err(Error::invalid("trials", "a binomial needs at least one"));
        }
        check_tables(self, states)
    }

    fn evaluator(&self, isa: Isa) -> Box<dyn Evaluator + '_> {
        let trials = f64::from(self.trials);
        Box::new(Kernels {
            trial: kernels(&self.trial(), isa),
            factorial: RisingFactorial::new(1.0).tabulated(isa),
            ln_orders: ln_factorials(&[trials]),
            trials,
        })
    }

    fn n_sums(&self) -> usize {
        2 * self.probabilities.values().len()
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        let sums = self.sums_of_trials(sums);
        self.as_trial(|trial| trial.maximise(&sums, update))
    }

    fn gradient(&self, sums: &[f64]) -> Vec<Matrix> {
        self.trial().gradient(&self.sums_of_trials(sums))
    }

    fn initialise(&mut self, rows: Weighted, which: Params, rng: &mut Rng) {
        let shares = rows.rows.map(|cell| cell / f64::from(self.trials));
        let rows = Weighted { rows: &shares, ..rows };
        self.as_trial(|trial| trial.initialise(rows, which, rng));
    }

    fn log_prior(&self, update: Update) -> f64 {
        self.trial().log_prior(update)
    }

    fn imagined(&self, update: Update) -> Matrix {
        self.trial().imagined(update)
    }

    fn moments(&self) -> (Matrix, Matrix) {
        let (means, variances) = self.trial().moments();
        [means, variances].map(|table| table.map(|it| it * f64::from(self.trials))).into()
    }

    fn cumulative(&self) -> Option<Cumulative<'_>> {
        Some(Box::new(|state, column, count, _| {
            let share = self.probabilities[state][column];
            Tails::binomial(self.trials.into(), share, 1.0 - share, count)
        }))
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let law = |&share: &f64| rand_distr::Binomial::new(self.trials.into(), share);
        let laws: Result<Vec<_>, _> = self.probabilities.values().iter().map(law).collect();
        let laws = laws.map_err(|error| Error::invalid("binomial", error.to_string()))?;
        Ok(Box::new(move |state, rng, out| {
            let laws = laws[state * out.len()..].iter();
            laws.zip(out).for_each(|(law, out)| *out = law.sample(rng) as f64);
        }))
    }
}

/// Its sums are those of a single trial, on the shares of successes.
struct Kernels<E> {
    trial: E,
    factorial: RisingFactorial,
    /// ln trials!
    ln_orders: f64,
    trials: f64,
}

impl<E> Kernels<E> {
    fn shares(&self, isa: Isa, batch: Batch) -> Buffer {
        let mut shares = Buffer::zeroed(batch.values.len());
        dispatch!(isa, simd => for (out, cells) in shares.iter_mut().zip(batch.values) {
            out.store(cells.load(simd) / self.trials);
        });
        shares
    }
}

impl<E: Evaluator> Evaluator for Kernels<E> {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        let states = out.len() * batch.width / batch.values.len();
        for (batch, out) in in_short_batches(batch, out) {
            let values = &self.shares(isa, batch);
            self.trial.log_likelihoods(isa, Batch { values, ..batch }, out, scratch);
            dispatch!(isa, simd => for (cells, out) in batch.values.chunks_exact(batch.width).zip(out.chunks_exact_mut(states)) {
                let (zero, mut ways) = (splat(simd, 0.0), splat(simd, 0.0));
                for cell in cells {
                    // A missing cell has one way, as no successes have.
                    let cell = cell.load(simd).is_nan().select(zero, cell.load(simd));
                    let repeats = self.factorial.ln(simd, cell) + self.factorial.ln(simd, -cell + self.trials);
                    ways += cell.simd_eq(0.0).select(zero, -repeats + self.ln_orders);
                }
                for out in out {
                    out.store(out.load(simd).mul_add(self.trials, ways));
                }
            });
        }
    }

    fn accumulate(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        for (batch, weights) in in_short_weighted_batches(batch, weights) {
            let values = &self.shares(isa, batch);
            self.trial.accumulate(isa, Batch { values, ..batch }, weights, sums, scratch);
        }
    }

    fn cost(&self) -> usize {
        2 * self.trial.cost()
    }
}
