//! What the prior of normal components adds to their sums and to the objective.

use super::components::{COVARIANCES, Components, MEANS};

use crate::matrix::Matrix;
use crate::params::{Hyperparameter, Update, is_default};

/// What pulls on one group's covariance, laid out like it: the best covariance is the quotient.
pub(crate) struct Scatter {
    pub squares: Vec<f64>,
    /// One for each variance, or one for a whole matrix.
    pub counts: Vec<f64>,
}

impl Components<'_> {
    pub(crate) fn mean_weight(self, component: usize, column: usize) -> f64 {
        let index = if self.is_matrix() { component } else { component * self.width() + column };
        self.prior.mean_weight.at(index)
    }

    /// How far a column of a component with these `means` lies from the prior's mean.
    pub(crate) fn prior_gap(self, means: &Matrix, component: usize, column: usize) -> f64 {
        means[component][column] - self.prior.mean.at(component * self.width() + column)
    }

    /// The prior's `scatter` and `count` for a group.
    pub(crate) fn imagined_scatter(self, group: usize) -> Scatter {
        let (kind, width, prior) = (self.covariances.kind, self.width(), self.prior);
        let size = kind.n_values(width);
        let n_counts = if kind.is_matrix() { 1 } else { size };
        let copies = self.columns_per_variance();
        let square = |index: usize| match prior.scatter {
            Hyperparameter::Same(_) if kind.is_matrix() && !index.is_multiple_of(width + 1) => 0.0,
            _ => copies * prior.scatter.at(group * size + index),
        };
        let count = |index: usize| copies * prior.count.at(group * n_counts + index);
        let squares = (0..size).map(square).collect();
        Scatter { squares, counts: (0..n_counts).map(count).collect() }
    }

    pub fn log_prior(self, update: Update) -> f64 {
        if !update.changes(MEANS) && !update.changes(COVARIANCES) {
            return 0.0;
        }
        if is_default(self.prior) {
            return -self.penalty(update);
        }
        let factors = self.is_matrix().then(|| self.factors());
        let of_covariance = |group: usize| {
            let Scatter { squares, counts } = self.imagined_scatter(group);
            if let Some(factors) = &factors {
                return factors[group].misfit(counts[0], &squares);
            }
            let entries = self.covariances.values[group].iter().zip(squares).zip(counts);
            entries.map(|((&it, square), count)| count * it.ln() + square / it).sum()
        };
        let of_mean = |component: usize| {
            let scores = (0..self.width()).map(|j| {
                let gap = self.prior_gap(self.means, component, j);
                self.mean_weight(component, j).sqrt() * gap / self.variance(component, j).sqrt()
            });
            match factors.as_ref().map(|factors| &factors[self.group_of(component)]) {
                Some(factor) => factor.squared_distance(scores.collect()),
                None => scores.map(|score| score * score).sum(),
            }
        };
        let misfits = (0..self.n_groups()).map(of_covariance).chain((0..self.len()).map(of_mean));
        -0.5 * misfits.sum::<f64>() - self.penalty(update)
    }
}
