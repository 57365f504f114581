//! A mixture of multivariate normal distributions in each state.

use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use serde::{Deserialize, Serialize};

use super::family::{alias_tables, check_size, check_table, per_state};
use super::hyperparameter::is_default;
use super::normal::{self, Components, Kernels};
use super::{CovarianceType, Covariances, Evaluator, Family, Gaussian, NormalPrior, Sampler};
use crate::data::{Batch, Support};
use crate::model::{Constraint, Parameter, Update, check_distributions};
use crate::simd::*;
use crate::{Dirichlet, Matrix, Observations, Params, Result, Rng};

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
    /// The prior on `weights`.
    #[serde(default, skip_serializing_if = "Dirichlet::is_flat")]
    pub weight_prior: Dirichlet,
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
        let (weight_prior, prior) = Default::default();
        Self { weights, means, covariances, weight_prior, prior, min_variance: None }
    }

    /// Equal, standard normal `components` in each state: a shape for training to fill.
    pub fn blank(
        states: usize,
        components: usize,
        columns: usize,
        kind: CovarianceType,
    ) -> Result<Self> {
        check_size(states, columns)?;
        check_components(states, components)?;
        crate::limits::check_parameters(&[states, components, columns])?;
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
            weights
                .filter(|(_, weight)| **weight > 0.0)
                .map(|(component, weight)| weight * value(component, column))
                .sum()
        })
    }

    /// Rows × components: each state's share of a row goes to the nearest of its seeds. Those are
    /// the means if `keep_means`, and otherwise rows drawn far from each other (k-means++).
    fn split(
        &self,
        rows: &Observations,
        shares: &Matrix,
        keep_means: bool,
        rng: &mut Rng,
    ) -> Matrix {
        let (states, size, width) = (shares.n_columns(), self.size(), self.width());
        let unit = Covariances {
            kind: CovarianceType::Diagonal,
            values: Matrix::filled(states, width, 1.0),
        };
        let mut whole = Gaussian::new(Matrix::filled(states, width, 0.0), unit);
        whole.initialise(rows, shares, Params::all(), rng);
        let (mut split, mut cells) =
            (Matrix::filled(rows.n_rows(), states * size, 0.0), vec![0.0; width]);
        for state in 0..states {
            let members: Vec<usize> =
                (0..rows.n_rows()).filter(|&row| shares[row][state] > 0.0).collect();
            let scales: Vec<f64> = whole.covariances.values[state]
                .iter()
                .map(|variance| variance.sqrt().recip())
                .collect();
            // For each member: the squared distance to its nearest seed, and that seed.
            let mut nearest = vec![(1.0, state * size); members.len()];
            for component in state * size..(state + 1) * size {
                let mut seed = self.means[component].to_vec();
                if !keep_means {
                    let chances = members
                        .iter()
                        .zip(&nearest)
                        .map(|(&row, near)| shares[row][state] * near.0);
                    // This fails once every distinct row is a seed.
                    let Ok(chances) = WeightedIndex::new(chances) else { break };
                    rows.read_row(members[chances.sample(rng)], &mut seed);
                    let gaps =
                        seed.iter_mut().zip(&whole.means[state]).filter(|(cell, _)| cell.is_nan());
                    gaps.for_each(|(cell, mean)| *cell = *mean);
                }
                for (&row, nearest) in members.iter().zip(&mut nearest) {
                    rows.read_row(row, &mut cells);
                    let steps = cells
                        .iter()
                        .zip(&seed)
                        .zip(&scales)
                        .map(|((cell, seed), scale)| (cell - seed) * scale);
                    // `max` passes over missing cells.
                    let distance = steps.map(|step| (step * step).max(0.0)).sum::<f64>().min(1e200);
                    if distance < nearest.0 || component == state * size {
                        *nearest = (distance, component);
                    }
                }
            }
            for (&row, &(_, component)) in members.iter().zip(&nearest) {
                split[row][component] = shares[row][state];
            }
        }
        split
    }
}

fn check_components(states: usize, size: usize) -> Result<()> {
    if size == 0 {
        return Err(crate::Error::invalid(
            "mixture weights",
            "a mixture needs at least one component",
        ));
    }
    crate::limits::check_parameters(&[states, size])
}

impl Family for GaussianMixture {
    fn width(&self) -> usize {
        self.means.n_columns()
    }

    fn support(&self) -> Support {
        Support::Reals
    }

    fn validate(&self, states: usize) -> Result<()> {
        check_components(states, self.size())?;
        check_table("mixture weights", &self.weights, states, Constraint::Distribution)?;
        check_distributions("mixture weights", self.weights.values(), self.size())?;
        self.weight_prior.validate("mixture weight prior", states, self.size())?;
        self.components().validate(states * self.size(), states)
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        let kernels = self.components().kernels(|component| self.weights.values()[component].ln());
        Box::new(Mixture { kernels, size: self.size() })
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
        let which = update.which;
        let (components, size) = (self.components(), self.size());
        let estimate = components.maximised(sums, update);
        if which.contains(Params::WEIGHTS) {
            let counts: Vec<f64> = (0..self.means.n_rows())
                .map(|component| components.weight(sums, component))
                .collect();
            self.weight_prior.or_smoothing(update, size).maximise(
                self.weights.values_mut(),
                &counts,
                size,
            );
        }
        (self.means, self.covariances) = (estimate.means, estimate.covariances);
        estimate.collapsed.into_iter().map(|component| component / size).collect()
    }

    fn constrain(&mut self, update: Update) {
        if update.which.contains(Params::COVARIANCES) {
            let least = self.components().starting_floors(update);
            self.covariances.raise_to(&least);
        }
    }

    fn initialise(&mut self, rows: &Observations, shares: &Matrix, which: Params, rng: &mut Rng) {
        let split = self.split(rows, shares, !which.contains(Params::MEANS), rng);
        let start = self.components().started(rows, &split, which, rng);
        (self.means, self.covariances) = (start.means, start.covariances);
        if which.contains(Params::WEIGHTS) {
            let (mut counts, size) = (vec![0.0; split.n_columns()], self.size());
            split.rows().for_each(|row| {
                counts.iter_mut().zip(row).for_each(|(count, share)| *count += share)
            });
            self.weights.values_mut().fill(1.0);
            // One more row for each component keeps them all in use.
            Dirichlet::Symmetric(2.0).maximise(self.weights.values_mut(), &counts, size);
        }
    }

    fn log_prior(&self, update: Update) -> f64 {
        let which = update.which;
        let weights = which.contains(Params::WEIGHTS).then(|| {
            self.weight_prior.or_smoothing(update, self.size()).log_density(self.weights.values())
        });
        weights.unwrap_or(0.0) + self.components().log_prior(update)
    }

    fn units(&self, rows: &Observations) -> crate::data::Units {
        self.components().units(rows)
    }

    fn luck(&self, visits: &[f64], update: Update) -> f64 {
        let weights = self.weights.values().iter().enumerate();
        let rows: Vec<f64> =
            weights.map(|(index, weight)| weight * visits[index / self.size()]).collect();
        self.components().luck(&rows, update)
    }

    fn n_parameters(&self, which: Params) -> usize {
        usize::from(which.contains(Params::WEIGHTS))
            * crate::model::free_probabilities(self.weights.values(), self.size())
            + self.components().n_parameters(which)
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        let mut parameters = normal::parameters(&mut self.means, &mut self.covariances, false);
        parameters.push(per_state(Params::WEIGHTS, Constraint::Distribution, &mut self.weights));
        parameters
    }

    fn means(&self) -> Matrix {
        self.average(|component, column| self.means[component][column])
    }

    fn variances(&self) -> Matrix {
        let means = self.means();
        self.average(|component, column| {
            let gap = self.means[component][column] - means[component / self.size()][column];
            self.components().variance(component, column) + gap * gap
        })
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let (choices, emit) =
            (alias_tables("mixture weights", &self.weights)?, self.components().sampler());
        Ok(Box::new(move |state, rng, out| {
            emit(state * self.size() + choices[state].sample(rng), rng, out)
        }))
    }
}

/// A component this far below its state's best, in log density, gets none of the row. That keeps
/// the products of shares, weights and deviations from becoming subnormal.
const NEGLIGIBLE: f64 = -230.0;

struct Mixture<'a> {
    kernels: Box<dyn Kernels + 'a>,
    size: usize,
}

impl Mixture<'_> {
    /// Weighted log densities `[step][state][component]`, and room for the kernels.
    fn log_densities<'s>(
        &self,
        isa: Isa,
        batch: Batch,
        cells: usize,
        scratch: &'s mut Vec<Lanes>,
    ) -> (&'s mut [Lanes], &'s mut [Lanes]) {
        let len = cells * self.size;
        let (logs, room) = reserve(scratch, len + self.kernels.room(batch)).split_at_mut(len);
        self.kernels.log_densities(isa, batch, logs, room);
        (logs, room)
    }
}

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
        let density = relative
            .simd_gt(NEGLIGIBLE)
            .select(exp(simd, relative.max(NEGLIGIBLE)), splat(simd, 0.0));
        log.store(density);
        sum += density;
    }
    (top, sum)
}

impl Evaluator for Mixture<'_> {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        let (logs, _) = self.log_densities(isa, batch, out.len(), scratch);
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
        let (shares, room) = self.log_densities(isa, batch, weights.len(), scratch);
        dispatch!(isa, simd => {
            for (shares, weight) in shares.chunks_exact_mut(self.size).zip(weights) {
                // The sum is at least 1, unless every density is 0.
                let scale = weight.load(simd) / exponentiate(simd, shares).1.max(1.0);
                for share in shares {
                    share.store(share.load(simd) * scale);
                }
            }
        });
        self.kernels.add_moments(isa, batch, shares, sums, room);
    }

    fn cost(&self) -> usize {
        self.size * (self.kernels.density_cost() + 22) + 30
    }
}
