//! A multivariate normal distribution in each state.

use serde::{Deserialize, Serialize};

use super::components::{COVARIANCES, Components, methods_of_components};
use super::prior::NormalPrior;
use super::update::Estimate;
use crate::data::{Observations, Support, Units};
use crate::emission::covariances::{CovarianceType, Covariances};
use crate::emission::evaluator::{Evaluator, Weighted};
use crate::emission::family::{Cumulative, Family, Sampler, Shape, check_size};
use crate::error::Result;
use crate::exec::Isa;
use crate::math::Rng;
use crate::matrix::Matrix;
use crate::params::{Domain, Params, Update, is_default};

/// Each state emits rows from a multivariate normal distribution.
///
/// Its statistics are weighted moments about each state's mean; their layout is not public.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
        check_size(Support::Reals, states, columns)?;
        let covariances = Covariances::identity(kind, states, 1, columns)?;
        Ok(Self::new(Matrix::filled(states, columns, 0.0), covariances))
    }

    pub(super) fn components(&self) -> Components<'_> {
        let Self { means, covariances, prior, min_variance } = self;
        Components { means, covariances, prior, min_variance: *min_variance }
    }

    fn apply(&mut self, estimate: Estimate) -> Vec<usize> {
        (self.means, self.covariances) = (estimate.means, estimate.covariances);
        estimate.collapsed
    }
}

crate::tables!(Gaussian as "gaussian", |family|
    [means in means: MEANS, Domain::Real;
     covariances in covariances.values: COVARIANCES, family.covariances.kind.domain();]
    [mean in prior.mean = 0.0; mean_weight in prior.mean_weight = 0.0;
     scatter in prior.scatter = 0.0; count in prior.count = 0.0;]);

impl Family for Gaussian {
    methods_of_components!();

    fn reset(&mut self, shape: Shape) -> Result<()> {
        Self::blank(shape.states, shape.columns, shape.covariance).map(|blank| *self = blank)
    }

    fn validate(&self, states: usize) -> Result<()> {
        self.components().validate(states, 1)
    }

    fn evaluator(&self, _: Isa) -> Box<dyn Evaluator + '_> {
        self.components().kernels(|_| 0.0)
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        self.apply(self.components().maximised(sums, update))
    }

    fn gradient(&self, sums: &[f64]) -> Vec<Matrix> {
        self.components().gradient(sums)
    }

    fn initialise(&mut self, rows: Weighted, which: Params, rng: &mut Rng) {
        self.apply(self.components().started(rows, which, rng));
    }

    fn log_prior(&self, update: Update) -> f64 {
        self.components().log_prior(update)
    }

    fn luck(&self, visits: &[f64], update: Update) -> f64 {
        self.components().luck(visits, update)
    }

    fn moments(&self) -> (Matrix, Matrix) {
        let variance = |state, column| self.components().variance(state, column);
        (self.means.clone(), Matrix::from_fn(self.means.n_rows(), self.width(), variance))
    }

    fn cumulative(&self) -> Option<Cumulative<'_>> {
        let tails = self.components().tails();
        Some(Box::new(move |state, column, value, _| tails(state, column, value)))
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        Ok(self.components().sampler())
    }
}
