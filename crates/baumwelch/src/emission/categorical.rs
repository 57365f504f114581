//! One column of symbols.

use rand::distr::Distribution;
use serde::{Deserialize, Serialize};

use super::evaluator::{Evaluator, Weighted};
use super::family::{Cumulative, Family, Sampler, Shape, alias_tables, check_tables};
use crate::data::{Batch, Support};
use crate::error::{Result, expect_size};
use crate::exec::{Isa, dispatch};
use crate::math::*;
use crate::matrix::Matrix;
use crate::params::{
    Dirichlet, Domain, Hyperparameter, Params, Update, gradient_of_counts, start_distributions,
};

/// Each state emits one of the symbols `0..n`.
///
/// Its statistics are states × symbols expected counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Categorical {
    /// A name for each symbol, or none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub symbols: Vec<String>,
    /// States × symbols; each row sums to 1.
    pub probabilities: Matrix,
    /// Dirichlet concentrations for `probabilities`. 1 is flat.
    #[serde(default = "Hyperparameter::one", skip_serializing_if = "Hyperparameter::is_one")]
    pub prior: Hyperparameter,
}

impl Categorical {
    /// Unnamed symbols with these probabilities, and a flat prior.
    pub fn new(probabilities: Matrix) -> Self {
        Self { symbols: Vec::new(), probabilities, prior: Hyperparameter::one() }
    }

    /// Equally likely symbols: a shape for training to fill.
    pub fn blank(states: usize, symbols: usize) -> Result<Self> {
        let mut blank = Self::default();
        blank.reset(Shape::new(states, symbols)).map(|()| blank)
    }

    fn n_symbols(&self) -> usize {
        self.probabilities.n_columns()
    }
}

impl Default for Categorical {
    fn default() -> Self {
        Self::new(Matrix::default())
    }
}

crate::tables!(Categorical as "categorical", |family|
    [probabilities in probabilities: PROBABILITIES, Domain::Distribution;]
    [prior in prior = 1.0;]);

impl Family for Categorical {
    fn width(&self) -> usize {
        1
    }

    fn support(&self) -> Support {
        Support::Symbols(self.n_symbols())
    }

    fn validate(&self, states: usize) -> Result<()> {
        if !self.symbols.is_empty() {
            expect_size("symbol names", self.n_symbols(), self.symbols.len())?;
        }
        check_tables(self, states)
    }

    fn evaluator(&self, _: Isa) -> Box<dyn Evaluator + '_> {
        Box::new(Lookup(&self.probabilities))
    }

    fn n_sums(&self) -> usize {
        self.probabilities.values().len()
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        let prior = Dirichlet::new(&self.prior, self.n_symbols(), update);
        prior.maximise(&mut self.probabilities, sums, &update.free[0]);
        Vec::new()
    }

    fn gradient(&self, sums: &[f64]) -> Vec<Matrix> {
        vec![gradient_of_counts(&self.probabilities, sums)]
    }

    fn initialise(&mut self, rows: Weighted, _: Params, _: &mut Rng) {
        let counts = rows.statistics(self.n_sums(), &Lookup(&self.probabilities));
        start_distributions(&mut self.probabilities, &counts);
    }

    fn log_prior(&self, update: Update) -> f64 {
        Dirichlet::new(&self.prior, self.n_symbols(), update)
            .log_density(&self.probabilities, &update.free[0])
    }

    fn moments(&self) -> (Matrix, Matrix) {
        (self.probabilities.clone(), self.probabilities.map(|p| p * (1.0 - p)))
    }

    /// The symbols count as ordered by their numbers.
    fn cumulative(&self) -> Option<Cumulative<'_>> {
        // Each tail is summed from its own end, so that a small one keeps its digits.
        let mut tails = Vec::new();
        for shares in self.probabilities.rows() {
            let mut above = vec![0.0; shares.len()];
            (1..shares.len()).rev().for_each(|it| above[it - 1] = above[it] + shares[it]);
            tails.extend(shares.iter().zip(above).scan(0.0, |at_most, (share, above)| {
                *at_most += share;
                Some(Tails::new(*at_most, above))
            }));
        }
        Some(Box::new(move |state, _, symbol, _| tails[state * self.n_symbols() + symbol as usize]))
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let tables = alias_tables("emission probabilities", &self.probabilities)?;
        Ok(Box::new(move |state, rng, out| out[0] = tables[state].sample(rng) as f64))
    }
}

struct Lookup<'a>(&'a Matrix);

impl Evaluator for Lookup<'_> {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], _: &mut Vec<Lanes>) {
        dispatch!(isa, simd => {
            for (symbols, out) in batch.values.iter().zip(out.chunks_exact_mut(self.0.n_rows())) {
                // NaN casts to symbol 0, which is looked up and then masked.
                let (missing, symbols) = (symbols.load(simd).is_nan(), symbols.0.map(|symbol| symbol as usize));
                for (row, out) in self.0.rows().zip(out) {
                    let mut probabilities = Lanes::ZERO;
                    for lane in 0..LANES {
                        probabilities.0[lane] = row[symbols[lane]];
                    }
                    out.store(missing.select(splat(simd, 0.0), ln(simd, probabilities.load(simd))));
                }
            }
        });
    }

    fn accumulate(
        &self,
        _: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        _: &mut Vec<Lanes>,
    ) {
        for (symbols, weights) in batch.values.iter().zip(weights.chunks_exact(self.0.n_rows())) {
            let symbols = symbols.0.map(|symbol| (!symbol.is_nan()).then_some(symbol as usize));
            for (counts, weights) in sums.chunks_exact_mut(self.0.n_columns()).zip(weights) {
                for (symbol, weight) in symbols.iter().zip(weights.0) {
                    if let Some(symbol) = *symbol {
                        counts[symbol] += weight;
                    }
                }
            }
        }
    }

    fn cost(&self) -> usize {
        40
    }
}
