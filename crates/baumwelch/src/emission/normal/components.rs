//! What Gaussians and their mixtures share: a list of normal *components*.
//!
//! A Gaussian has one component for each state and a mixture several. Consecutive components
//! that share a covariance form a *group*: one row of [`Covariances::values`].

use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::prior::NormalPrior;
use crate::data::Support;
use crate::emission::covariances::{CovarianceType, Covariances};
use crate::emission::family::{Sampler, check_size};
use crate::error::Result;
use crate::limits;
use crate::math::{Factor, Tails};
use crate::matrix::Matrix;
use crate::params::Domain;

/// ln √(2π)
pub(crate) const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_7;

/// The places of the two tables among a family's parameters.
pub(crate) const MEANS: usize = 0;
pub(crate) const COVARIANCES: usize = 1;

/// A family's normal components, borrowed.
#[derive(Clone, Copy)]
pub(crate) struct Components<'a> {
    /// Components × columns.
    pub means: &'a Matrix,
    pub covariances: &'a Covariances,
    pub prior: &'a NormalPrior,
    pub min_variance: Option<f64>,
}

impl<'a> Components<'a> {
    pub fn len(self) -> usize {
        self.means.n_rows()
    }

    pub fn width(self) -> usize {
        self.means.n_columns()
    }

    pub fn is_matrix(self) -> bool {
        self.covariances.kind.is_matrix()
    }

    pub fn is_spherical(self) -> bool {
        self.covariances.kind == CovarianceType::Spherical
    }

    pub fn n_groups(self) -> usize {
        self.covariances.values.n_rows()
    }

    pub fn group_of(self, component: usize) -> usize {
        component / (self.len() / self.n_groups())
    }

    /// The components of a group.
    pub fn members(self, group: usize) -> Range<usize> {
        let size = self.len() / self.n_groups();
        group * size..(group + 1) * size
    }

    /// Checks that there are `components`, with `tied` covariances if those are tied.
    pub fn validate(self, components: usize, tied: usize) -> Result<()> {
        check_size(Support::Reals, 1, self.width())?;
        limits::check_parameters(&[components, self.stride()])?;
        self.means.expect_shape("the means", components, self.width())?;
        Domain::Real.check("means", self.means.values(), self.width())?;
        let groups = self.covariances.kind.n_groups(components, tied);
        self.covariances.validate(groups, self.width())?;
        Domain::NonNegative.check("least variance", self.min_variance.as_slice(), 1)?;
        self.prior.validate(self.means, self.covariances)
    }

    /// The number of sums for each component.
    pub fn stride(self) -> usize {
        let width = self.width();
        1 + 2 * width + if self.is_matrix() { triangle(width, 0) } else { width }
    }

    /// The variance of one column of one component.
    pub fn variance(self, component: usize, column: usize) -> f64 {
        let place = self.covariances.kind.place(column, self.width());
        self.covariances.values[self.group_of(component)][place]
    }

    /// The factor of each group's covariance, which must be a valid matrix.
    pub fn factors(self) -> Vec<Factor> {
        let factor = |values| Factor::new(values, self.width()).expect("validated covariances");
        self.covariances.values.rows().map(factor).collect()
    }

    /// The tails of one column of one component, at a value.
    pub fn tails(self) -> impl Fn(usize, usize, f64) -> Tails + Sync + 'a {
        let deviations = self.deviations();
        move |it, column, value| {
            Tails::normal((value - self.means[it][column]) / deviations[it][column])
        }
    }

    fn deviations(self) -> Matrix {
        Matrix::from_fn(self.len(), self.width(), |i, j| self.variance(i, j).sqrt())
    }

    /// Draws a row from a component.
    pub fn sampler(self) -> Sampler<'a> {
        let factors = self.is_matrix().then(|| self.factors());
        let deviations = self.deviations();
        Box::new(move |component, rng, out| {
            out.fill_with(|| rng.sample(StandardNormal));
            if let Some(factors) = &factors {
                factors[self.group_of(component)].correlate(out);
            }
            let moments = self.means[component].iter().zip(&deviations[component]);
            for (out, (mean, deviation)) in out.iter_mut().zip(moments) {
                *out = mean + deviation * *out;
            }
        })
    }
}

/// The place of an entry in a lower triangle that is packed row after row.
pub(crate) const fn triangle(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// The methods of `Family` in which a Gaussian and a mixture do not differ.
macro_rules! methods_of_components {
    () => {
        fn width(&self) -> usize {
            self.means.n_columns()
        }

        fn support(&self) -> Support {
            Support::Reals
        }

        fn n_sums(&self) -> usize {
            self.components().n_sums()
        }

        fn centre(&self) -> std::borrow::Cow<'_, [f64]> {
            self.means.values().into()
        }

        fn recentre(&self, sums: &mut [f64], from: &[f64]) {
            self.components().shift(sums, from, self.means.values());
        }

        fn constrain(&mut self, update: Update) {
            let floors = self.components().starting_floors(update);
            self.covariances.raise_to(&floors, &update.free[COVARIANCES]);
        }

        fn imagine(&mut self, means: &[f64], rows: f64) -> bool {
            let each = Matrix::from_fn(self.means.n_rows(), means.len(), |_, column| means[column]);
            (self.prior.mean, self.prior.mean_weight) = (each.into(), rows.into());
            true
        }

        fn units(&self, isa: Isa, rows: &Observations) -> Units {
            self.components().units(isa, rows)
        }
    };
}
pub(super) use methods_of_components;
