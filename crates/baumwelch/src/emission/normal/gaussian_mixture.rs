//! A mixture of multivariate normal distributions in each state.

use rand::distr::Distribution;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::components::{COVARIANCES, Components, methods_of_components};
use super::gaussian::Gaussian;

use super::prior::NormalPrior;
use crate::data::{Batch, Observations, Support, Units};
use crate::emission::covariances::{CovarianceType, Covariances};
use crate::emission::evaluator::{Evaluator, Weighted};
use crate::emission::family::{Cumulative, Family, Sampler, Shape, alias_tables, check_size};
use crate::error::{Error, Result};
use crate::exec::{Isa, Recycled, Reusable, dispatch};
use crate::limits;
use crate::math::*;
use crate::matrix::Matrix;
use crate::params::{
    Dirichlet, Domain, Hyperparameter, Params, Update, gradient_of_counts, is_default,
    start_distributions,
};

/// Each state picks one of its components at random, and emits a normal row from it.
///
/// With M components in each state, component `m` of state `s` is number `s × M + m`.
/// The statistics are those of a [`Gaussian`] with a state for each component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GaussianMixture {
    /// States × M; each row sums to 1. Zeros stay zeros in training.
    pub weights: Matrix,
    /// A row for each component of each state.
    pub means: Matrix,
    /// One for each component or, if tied, one for each state.
    pub covariances: Covariances,
    /// Dirichlet concentrations for `weights`. 1 is flat.
    #[serde(default = "Hyperparameter::one", skip_serializing_if = "Hyperparameter::is_one")]
    pub weight_prior: Hyperparameter,
    /// The prior on `means` and `covariances`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prior: NormalPrior,
    /// As [`Gaussian::min_variance`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_variance: Option<f64>,
}

impl GaussianMixture {
    /// Components with these weights, means and covariances, and flat priors.
    pub fn new(weights: Matrix, means: Matrix, covariances: Covariances) -> Self {
        let (weight_prior, prior) = (Hyperparameter::one(), NormalPrior::default());
        Self { weights, means, covariances, weight_prior, prior, min_variance: None }
    }

    /// Equal, standard normal `components` in each state: a shape for training to fill.
    pub fn blank(
        states: usize,
        components: usize,
        columns: usize,
        kind: CovarianceType,
    ) -> Result<Self> {
        check_size(Support::Reals, states, columns)?;
        check_components(states, components)?;
        limits::check_parameters(&[states, components, columns])?;
        let covariances = Covariances::identity(kind, states * components, states, columns)?;
        let weights = Matrix::filled(states, components, 1.0 / components as f64);
        Ok(Self::new(weights, Matrix::filled(states * components, columns, 0.0), covariances))
    }

    fn components(&self) -> Components<'_> {
        let Self { means, covariances, prior, min_variance, .. } = self;
        Components { means, covariances, prior, min_variance: *min_variance }
    }

    fn size(&self) -> usize {
        self.weights.n_columns()
    }

    /// States × columns: the weighted average of `value(component, column)`.
    fn average(&self, value: impl Fn(usize, usize) -> f64) -> Matrix {
        Matrix::from_fn(self.weights.n_rows(), self.width(), |state, column| {
            let weights = (state * self.size()..).zip(&self.weights[state]);
            let possible = weights.filter(|(_, weight)| **weight > 0.0);
            possible.map(|(component, weight)| weight * value(component, column)).sum()
        })
    }

    /// Rows × components: each state's share of a row goes to the nearest of its seeds. Those are
    /// the means if `keep_means`, and otherwise rows drawn far from each other.
    fn split(&self, rows: Weighted, keep_means: bool, rng: &mut Rng) -> Matrix {
        /// The rows of a state from which its seeds are drawn.
        const CANDIDATES: usize = 256;
        let (shares, cells) = (rows.shares, rows.rows.to_matrix());
        let (states, size, width) = (shares.n_columns(), self.size(), self.width());
        let means = Matrix::filled(states, width, 0.0);
        let mut whole = Gaussian::new(means.clone(), Covariances::unit_variances(&means));
        whole.initialise(rows, Params::all(), rng);
        let (mut split, mut point) =
            (Matrix::filled(cells.n_rows(), states * size, 0.0), vec![0.0; width]);
        for state in 0..states {
            // In the state's own standard deviations, with a missing cell at its mean.
            let scales: Vec<f64> =
                whole.covariances.values[state].iter().map(|it| it.sqrt().recip()).collect();
            let standardise = |cells: &[f64], point: &mut [f32]| {
                for (column, out) in point.iter_mut().enumerate() {
                    let score = (cells[column] - whole.means[state][column]) * scales[column];
                    *out = if score.is_nan() { 0.0 } else { score.clamp(-1e15, 1e15) as f32 };
                }
            };
            let members: Vec<usize> =
                (0..cells.n_rows()).filter(|&row| shares[row][state] > 0.0).collect();
            let candidates: Vec<&[f64]> = match keep_means {
                true => (0..size).map(|component| &self.means[state * size + component]).collect(),
                false => {
                    let drawn = members.choose_weighted_iter(rng, |&row| shares[row][state]);
                    drawn.into_iter().flatten().take(CANDIDATES).map(|&row| &cells[row]).collect()
                }
            };
            let mut seeds = Points::zeros(candidates.len(), width);
            for (index, cells) in candidates.iter().enumerate() {
                standardise(cells, seeds.at_mut(index));
            }
            if !keep_means && !members.is_empty() {
                seeds = cluster_centres(&seeds, size, false, rng);
            }
            for row in members {
                standardise(&cells[row], &mut point);
                split[row][state * size + nearest(&seeds, &point)] = shares[row][state];
            }
        }
        split
    }
}

impl Default for GaussianMixture {
    fn default() -> Self {
        Self::new(Matrix::default(), Matrix::default(), Covariances::default())
    }
}

/// The place of the weights among the parameters.
const WEIGHTS: usize = 2;

crate::tables!(GaussianMixture as "gaussian_mixture", |family|
    [means in means: MEANS, Domain::Real;
     covariances in covariances.values: COVARIANCES, family.covariances.kind.domain();
     weights in weights: WEIGHTS, Domain::Distribution;]
    [mean in prior.mean = 0.0; mean_weight in prior.mean_weight = 0.0;
     scatter in prior.scatter = 0.0; count in prior.count = 0.0;
     weight_prior in weight_prior = 1.0;]);

fn check_components(states: usize, size: usize) -> Result<()> {
    if size == 0 {
        return Err(Error::invalid("mixture weights", "a mixture needs at least one component"));
    }
    limits::check_parameters(&[states, size])
}

impl Family for GaussianMixture {
    methods_of_components!();

    fn reset(&mut self, shape: Shape) -> Result<()> {
        Self::blank(shape.states, shape.components, shape.columns, shape.covariance)
            .map(|blank| *self = blank)
    }

    fn validate(&self, states: usize) -> Result<()> {
        check_components(states, self.size())?;
        self.weights.expect_shape("mixture weights", states, self.size())?;
        Domain::Distribution.check("mixture weights", self.weights.values(), self.size())?;
        self.weight_prior.validate("mixture weight prior", (states, self.size()), 1.0)?;
        self.components().validate(states * self.size(), states)
    }

    fn evaluator(&self, _: Isa) -> Box<dyn Evaluator + '_> {
        let components = self.components().kernels(|index| self.weights.values()[index].ln());
        Box::new(Mixture { components, size: self.size() })
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        let (components, size) = (self.components(), self.size());
        let estimate = components.maximised(sums, update);
        let counts: Vec<f64> =
            (0..components.len()).map(|component| components.weight(sums, component)).collect();
        let prior = Dirichlet::new(&self.weight_prior, size, update);
        prior.maximise(&mut self.weights, &counts, &update.free[WEIGHTS]);
        (self.means, self.covariances) = (estimate.means, estimate.covariances);
        estimate.collapsed.into_iter().map(|component| component / size).collect()
    }

    fn gradient(&self, sums: &[f64]) -> Vec<Matrix> {
        let components = self.components();
        let counts = Vec::from_iter((0..components.len()).map(|it| components.weight(sums, it)));
        [components.gradient(sums), vec![gradient_of_counts(&self.weights, &counts)]].concat()
    }

    fn initialise(&mut self, rows: Weighted, which: Params, rng: &mut Rng) {
        let split = self.split(rows, !which.contains(Params::MEANS), rng);
        let start = self.components().started(Weighted { shares: &split, ..rows }, which, rng);
        (self.means, self.covariances) = (start.means, start.covariances);
        if which.contains(Params::WEIGHTS) {
            let mut counts = vec![0.0; split.n_columns()];
            split.rows().for_each(|shares| add(&mut counts, shares));
            start_distributions(&mut self.weights, &counts);
        }
    }

    fn log_prior(&self, update: Update) -> f64 {
        let weights = Dirichlet::new(&self.weight_prior, self.size(), update);
        weights.log_density(&self.weights, &update.free[WEIGHTS])
            + self.components().log_prior(update)
    }

    fn luck(&self, visits: &[f64], update: Update) -> f64 {
        let weights = self.weights.values().iter().enumerate();
        let rows: Vec<f64> =
            weights.map(|(index, weight)| weight * visits[index / self.size()]).collect();
        self.components().luck(&rows, update)
    }

    fn moments(&self) -> (Matrix, Matrix) {
        let means = self.average(|component, column| self.means[component][column]);
        let variances = self.average(|component, column| {
            let offset = self.means[component][column] - means[component / self.size()][column];
            self.components().variance(component, column) + offset * offset
        });
        (means, variances)
    }

    fn cumulative(&self) -> Option<Cumulative<'_>> {
        let tails = self.components().tails();
        Some(Box::new(move |state, column, value, _| {
            let weights = (state * self.size()..).zip(&self.weights[state]);
            Tails::mixed(
                weights.map(|(it, &weight)| (Chance::new(weight), tails(it, column, value))),
            )
        }))
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let choices = alias_tables("mixture weights", &self.weights)?;
        let (emit, size) = (self.components().sampler(), self.size());
        Ok(Box::new(move |state, rng, out| {
            emit(state * size + choices[state].sample(rng), rng, out)
        }))
    }
}

/// A component this far below its state's best, in log density, gets none of the row. That keeps
/// the products of shares, weights and deviations from becoming subnormal.
const NEGLIGIBLE: f64 = -230.0;

struct Mixture<'a> {
    /// The weighted log density of each component, as if it were a state.
    components: Box<dyn Evaluator + 'a>,
    size: usize,
}

/// `[step][state][component]`
#[derive(Default)]
struct ComponentLogs(Vec<Lanes>);

impl Reusable for ComponentLogs {}

/// Replaces one state's log densities by densities relative to the largest, and returns the
/// largest's logarithm and their sum.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, logs: &mut [Lanes]) -> (Vector<S>, Vector<S>) {
    let (mut top, mut sum) = (splat(simd, f64::MIN), splat(simd, 0.0));
    for log in &*logs {
        top = top.max(log.load(simd));
    }
    for log in logs {
        let relative = log.load(simd) - top;
        let density = exp(simd, relative.max(NEGLIGIBLE));
        let density = relative.simd_gt(NEGLIGIBLE).select(density, splat(simd, 0.0));
        log.store(density);
        sum += density;
    }
    (top, sum)
}

impl Evaluator for Mixture<'_> {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        let mut buffer = Recycled::<ComponentLogs>::take();
        let logs = reserve(&mut buffer.0, out.len() * self.size);
        self.components.log_likelihoods(isa, batch, logs, scratch);
        dispatch!(isa, simd => {
            for (logs, out) in logs.chunks_exact_mut(self.size).zip(out) {
                let (top, sum) = exponentiate(simd, logs);
                out.store(top + ln(simd, sum));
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
        let mut buffer = Recycled::<ComponentLogs>::take();
        let shares = reserve(&mut buffer.0, weights.len() * self.size);
        self.components.log_likelihoods(isa, batch, shares, scratch);
        dispatch!(isa, simd => {
            for (shares, weight) in shares.chunks_exact_mut(self.size).zip(weights) {
                // The sum is at least 1, unless every density is 0.
                let scale = weight.load(simd) / exponentiate(simd, shares).1.max(1.0);
                for share in shares {
                    share.store(share.load(simd) * scale);
                }
            }
        });
        self.components.accumulate(isa, batch, shares, sums, scratch);
    }

    fn cost(&self) -> usize {
        self.size * (self.components.cost() + 22) + 30
    }
}
