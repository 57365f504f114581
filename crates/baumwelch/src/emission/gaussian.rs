//! A multivariate normal distribution in each state.

use serde::{Deserialize, Serialize};

use super::family::check_size;
use super::hyperparameter::is_default;
use super::normal::{self, Components, Estimate};
use super::{CovarianceType, Covariances, Evaluator, Family, NormalPrior, Sampler};
use crate::data::Support;
use crate::model::{Parameter, Update};
use crate::{Matrix, Observations, Params, Result, Rng};

/// Each state emits rows from a multivariate normal distribution.
///
/// Its statistics are weighted moments about each state's mean; their layout is not public.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gaussian {
    /// States × columns.
    pub means: Matrix,
    /// One for each state or, if tied, one for all.
    pub covariances: Covariances,
    /// The prior on `means` and `covariances`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prior: NormalPrior,
    /// Training takes no variance, in any direction, below this. There is always a tiny floor
    /// relative to the data as well.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_variance: Option<f64>,
}

impl Gaussian {
    /// States with these means and covariances, and a flat prior.
    pub fn new(means: Matrix, covariances: Covariances) -> Self {
        Self { means, covariances, prior: NormalPrior::default(), min_variance: None }
    }

    /// Standard normal states: a shape for training to fill.
    pub fn blank(states: usize, columns: usize, kind: CovarianceType) -> Result<Self> {
        check_size(states, columns)?;
        let covariances = Covariances::identity(kind, states, 1, columns)?;
        Ok(Self::new(Matrix::filled(states, columns, 0.0), covariances))
    }

    fn components(&self) -> Components<'_> {
        let Self { means, covariances, prior, min_variance } = self;
        Components { means, covariances, prior, min_variance: *min_variance }
    }

    fn apply(&mut self, update: Estimate) -> Vec<usize> {
        (self.means, self.covariances) = (update.means, update.covariances);
        update.collapsed
    }
}

impl Family for Gaussian {
    fn width(&self) -> usize {
        self.means.n_columns()
    }

    fn support(&self) -> Support {
        Support::Reals
    }

    fn validate(&self, states: usize) -> Result<()> {
        self.components().validate(states, 1)
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        Box::new(self.components().kernels(|_| 0.0))
    }

    fn n_sums(&self) -> usize {
        self.components().n_sums()
    }

    fn centre(&self) -> &[f64] {
        self.means.values()
    }

    fn recentre(&self, sums: &mut [f64], from: &[f64]) {
        self.components().shift(sums, from, self.centre());
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        self.apply(self.components().maximised(sums, update))
    }

    fn constrain(&mut self, update: Update) {
        if update.which.contains(Params::COVARIANCES) {
            let least = self.components().starting_floors(update);
            self.covariances.raise_to(&least);
        }
    }

    fn initialise(&mut self, rows: &Observations, shares: &Matrix, which: Params, rng: &mut Rng) {
        self.apply(self.components().started(rows, shares, which, rng));
    }

    fn log_prior(&self, update: Update) -> f64 {
        self.components().log_prior(update)
    }

    fn units(&self, rows: &Observations) -> crate::data::Units {
        self.components().units(rows)
    }

    fn luck(&self, visits: &[f64], update: Update) -> f64 {
        self.components().luck(visits, update)
    }

    fn n_parameters(&self, which: Params) -> usize {
        self.components().n_parameters(which)
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        let shared = self.covariances.kind == CovarianceType::Tied;
        normal::parameters(&mut self.means, &mut self.covariances, shared)
    }

    fn means(&self) -> Matrix {
        self.means.clone()
    }

    fn variances(&self) -> Matrix {
        Matrix::from_fn(self.means.n_rows(), self.width(), |state, column| {
            self.components().variance(state, column)
        })
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        Ok(self.components().sampler())
    }
}
