//! What Gaussians and their mixtures share: a list of normal *components*.
//!
//! A Gaussian has one component for each state and a mixture several. Consecutive components
//! that share a covariance form a *group*: one row of [`Covariances::values`].

mod conditionals;
mod covariances;
mod diagonal;
mod factor;
mod floor;
mod full;
mod gaps;
mod moments;
mod prior;
mod shrinkage;
mod start;
mod update;

use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;

pub use covariances::{CovarianceType, Covariances};
pub use prior::NormalPrior;
pub(super) use update::Estimate;

use super::family::{check_size, per_state};
use super::{Evaluator, Sampler};
use crate::data::Batch;
use crate::model::{Constraint, Parameter, check_values};
use crate::simd::{Isa, Lanes, reserve};
use crate::{Matrix, Params, Result, limits};
use diagonal::Diagonal;
use factor::Factor;
use full::Full;

/// ln √(2π)
const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_7;

/// A family's normal components, borrowed.
#[derive(Clone, Copy)]
pub(super) struct Components<'a> {
    /// Components × columns.
    pub means: &'a Matrix,
    pub covariances: &'a Covariances,
    pub prior: &'a NormalPrior,
    pub min_variance: Option<f64>,
}

/// The kernels of an [`Evaluator`], over components in place of states.
pub(super) trait Kernels: Send + Sync {
    /// The length of `scratch` that either kernel needs.
    fn room(&self, batch: Batch) -> usize;

    /// Writes `out[step][component]`: the component's offset plus its log density.
    fn log_densities(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut [Lanes]);

    /// Adds the [`Moments`](moments::Moments) of each component.
    fn add_moments(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut [Lanes],
    );

    /// Roughly the vector operations that `log_densities` spends per step and component.
    fn density_cost(&self) -> usize;
}

/// With a component for each state, the kernels are the evaluator.
impl Evaluator for Box<dyn Kernels + '_> {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        self.log_densities(isa, batch, out, reserve(scratch, self.room(batch)));
    }

    fn accumulate(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        self.add_moments(isa, batch, weights, sums, reserve(scratch, self.room(batch)));
    }

    fn cost(&self) -> usize {
        self.density_cost()
    }
}

impl<'a> Components<'a> {
    fn len(self) -> usize {
        self.means.n_rows()
    }

    fn width(self) -> usize {
        self.means.n_columns()
    }

    fn n_groups(self) -> usize {
        self.covariances.values.n_rows()
    }

    fn group_of(self, component: usize) -> usize {
        component / (self.len() / self.n_groups())
    }

    /// The components of a group.
    fn members(self, group: usize) -> Range<usize> {
        let size = self.len() / self.n_groups();
        group * size..(group + 1) * size
    }

    /// Checks that there are `components`, with `tied` covariances if those are tied.
    pub fn validate(self, components: usize, tied: usize) -> Result<()> {
        check_size(1, self.width())?;
        limits::check_parameters(&[components, self.stride()])?;
        self.means.expect_shape("the means", components, self.width())?;
        check_values("means", self.means.values(), self.width(), Constraint::Finite)?;
        self.covariances
            .validate(self.covariances.kind.n_groups(components, tied), self.width())?;
        check_values("least variance", self.min_variance.as_slice(), 1, Constraint::NonNegative)?;
        self.prior.validate(self.means, self.covariances)
    }

    /// Kernels that add `offset(component)` to each log density.
    pub fn kernels(self, offset: impl Fn(usize) -> f64) -> Box<dyn Kernels + 'a> {
        let offsets = (0..self.len()).map(offset).collect();
        if self.covariances.kind.is_matrix() {
            Box::new(Full::new(self, offsets))
        } else {
            Box::new(Diagonal::new(self, offsets))
        }
    }

    pub fn n_parameters(self, which: Params) -> usize {
        let per_group = match self.covariances.kind.is_matrix() {
            true => triangle(self.width(), 0),
            false => self.covariances.values.n_columns(),
        };
        usize::from(which.contains(Params::MEANS)) * self.means.values().len()
            + usize::from(which.contains(Params::COVARIANCES)) * self.n_groups() * per_group
    }

    /// The variance of one column of one component.
    pub fn variance(self, component: usize, column: usize) -> f64 {
        self.covariances.values[self.group_of(component)]
            [self.covariances.kind.place(column, self.width())]
    }

    /// The factor of each group's covariance, which must be a valid matrix.
    fn factors(self) -> Vec<Factor> {
        let factor = |values| Factor::new(values, self.width()).expect("validated covariances");
        self.covariances.values.rows().map(factor).collect()
    }

    /// Draws a row from a component.
    pub fn sampler(self) -> Sampler<'a> {
        let factors = self.covariances.kind.is_matrix().then(|| self.factors());
        let deviations =
            Matrix::from_fn(self.len(), self.width(), |i, j| self.variance(i, j).sqrt());
        Box::new(move |component, rng, out| {
            out.fill_with(|| rng.sample(StandardNormal));
            if let Some(factors) = &factors {
                factors[self.group_of(component)].correlate(out);
            }
            for ((out, mean), deviation) in
                out.iter_mut().zip(&self.means[component]).zip(&deviations[component])
            {
                *out = mean + deviation * *out;
            }
        })
    }
}

/// The means and covariances as tables of parameters. `shared`: all states have one covariance.
pub(super) fn parameters<'a>(
    means: &'a mut Matrix,
    covariances: &'a mut Covariances,
    shared: bool,
) -> Vec<Parameter<'a>> {
    let constraint = covariances.kind.constraint();
    vec![
        per_state(Params::MEANS, Constraint::Finite, means),
        Parameter {
            kind: Params::COVARIANCES,
            constraint,
            per_state: !shared,
            values: &mut covariances.values,
        },
    ]
}

/// The place of an entry in a lower triangle that is packed row after row.
const fn triangle(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}
