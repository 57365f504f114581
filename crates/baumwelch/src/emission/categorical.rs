//! One column of symbols.

use rand::distr::Distribution;
use serde::{Deserialize, Serialize};

use super::family::{alias_tables, per_state, weighted_sums};
use super::{Evaluator, Family, Sampler};
use crate::data::{Batch, Support};
use crate::error::expect_size;
use crate::model::{Constraint, Parameter, Update, check_distributions};
use crate::simd::*;
use crate::{Dirichlet, Matrix, Observations, Params, Result, Rng, limits};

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
    /// The prior on `probabilities`.
    #[serde(default, skip_serializing_if = "Dirichlet::is_flat")]
    pub prior: Dirichlet,
}

impl Categorical {
    /// Unnamed symbols with these probabilities, and a flat prior.
    pub fn new(probabilities: Matrix) -> Self {
        Self { symbols: Vec::new(), probabilities, prior: Dirichlet::default() }
    }

    /// Equally likely symbols: a shape for training to fill.
    pub fn blank(states: usize, symbols: usize) -> Result<Self> {
        limits::check_states(states)?;
        limits::check_symbols(symbols)?;
        limits::check_parameters(&[states, symbols])?;
        Ok(Self::new(Matrix::filled(states, symbols, 1.0 / symbols as f64)))
    }

    fn n_symbols(&self) -> usize {
        self.probabilities.n_columns()
    }
}

impl Family for Categorical {
    fn width(&self) -> usize {
        1
    }

    fn support(&self) -> Support {
        Support::Symbols(self.n_symbols())
    }

    fn validate(&self, states: usize) -> Result<()> {
        limits::check_symbols(self.n_symbols())?;
        self.probabilities.expect_shape("the emission probabilities", states, self.n_symbols())?;
        if !self.symbols.is_empty() {
            expect_size("symbol names", self.n_symbols(), self.symbols.len())?;
        }
        check_distributions(
            "emission probabilities",
            self.probabilities.values(),
            self.n_symbols(),
        )?;
        self.prior.validate("emission prior", states, self.n_symbols())
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        Box::new(Lookup(&self.probabilities))
    }

    fn n_sums(&self) -> usize {
        self.probabilities.values().len()
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        let which = update.which;
        if which.contains(Params::PROBABILITIES) {
            let symbols = self.n_symbols();
            self.prior.or_smoothing(update, symbols).maximise(
                self.probabilities.values_mut(),
                sums,
                symbols,
            );
        }
        Vec::new()
    }

    fn initialise(&mut self, rows: &Observations, shares: &Matrix, which: Params, _: &mut Rng) {
        if which.contains(Params::PROBABILITIES) {
            let sums = weighted_sums(self, rows, shares);
            let symbols = self.n_symbols();
            self.probabilities.values_mut().fill(1.0 / symbols as f64);
            // One observation, spread over the symbols, keeps them all possible.
            let smoothing = Dirichlet::Symmetric(1.0 + 1.0 / symbols as f64);
            smoothing.maximise(self.probabilities.values_mut(), &sums, symbols);
        }
    }

    fn log_prior(&self, update: Update) -> f64 {
        let which = update.which;
        if which.contains(Params::PROBABILITIES) {
            self.prior
                .or_smoothing(update, self.n_symbols())
                .log_density(self.probabilities.values())
        } else {
            0.0
        }
    }

    fn n_parameters(&self, which: Params) -> usize {
        usize::from(which.contains(Params::PROBABILITIES))
            * crate::model::free_probabilities(self.probabilities.values(), self.n_symbols())
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        vec![per_state(Params::PROBABILITIES, Constraint::Distribution, &mut self.probabilities)]
    }

    fn means(&self) -> Matrix {
        self.probabilities.clone()
    }

    fn variances(&self) -> Matrix {
        self.probabilities.map(|probability| probability * (1.0 - probability))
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
