//! The M-step of normal components.

use nalgebra::{DMatrix, DVector};

use super::components::{COVARIANCES, Components, MEANS, triangle};
use super::floor::Floors;
use super::log_prior::Scatter;
use crate::emission::covariances::Covariances;
use crate::math::add;
use crate::matrix::Matrix;
use crate::params::{Domain, Update, is_default};

/// A prior scatter over fewer rows than this would give a covariance so wide that later moments
/// lose all their digits. Such a component keeps its covariance, like one with no rows.
const NEXT_TO_NO_ROWS: f64 = 1e-8;

/// Components after an M-step.
pub(crate) struct Estimate {
    pub means: Matrix,
    pub covariances: Covariances,
    /// The components that have collapsed onto their floor.
    pub collapsed: Vec<usize>,
}

impl Components<'_> {
    /// The posterior mode of the free parameters, under the floors.
    pub fn maximised(self, sums: &[f64], update: Update) -> Estimate {
        let (best, mut means) = (self.best_means(sums), self.means.clone());
        for components in &update.free[MEANS] {
            match components[..] {
                [only] => means[only].copy_from_slice(&best[only]),
                _ => self.share_mean(components, sums, &best, &mut means),
            }
        }
        let (mut covariances, mut collapsed) = (self.covariances.clone(), Vec::new());
        if update.changes(COVARIANCES) {
            let floors = Floors::new(self, sums, update);
            let mut centred = sums.to_vec();
            self.shift(&mut centred, self.means.values(), means.values());
            for groups in &update.free[COVARIANCES] {
                let mut scatter = self.scatter(groups[0], &centred, &means);
                for &group in &groups[1..] {
                    let other = self.scatter(group, &centred, &means);
                    add(&mut scatter.squares, &other.squares);
                    add(&mut scatter.counts, &other.counts);
                }
                let is_empty = scatter.counts.iter().all(|&count| count < NEXT_TO_NO_ROWS);
                if is_empty && !is_default(&self.prior.scatter) {
                    continue;
                }
                if floors.settle(groups, &scatter, &mut covariances.values[groups[0]]) {
                    collapsed.extend(groups.iter().flat_map(|&group| self.members(group)));
                }
                covariances.values.copy_first_of(groups);
            }
        }
        Estimate { means, covariances, collapsed }
    }

    /// Gives `components` their best common mean under the present covariances: the average of
    /// their own `best` ones, each weighted by its precision.
    fn share_mean(self, components: &[usize], sums: &[f64], best: &Matrix, means: &mut Matrix) {
        let (width, first) = (self.width(), components[0]);
        let weight = |component, column| {
            self.column(sums, component, column).weight + self.mean_weight(component, column)
        };
        let offset = |component: usize, j: usize| best[component][j] - self.means[first][j];
        let step: Vec<f64> = if self.is_matrix() {
            let (mut precisions, mut pulls) = (DMatrix::zeros(width, width), DVector::zeros(width));
            for &component in components {
                let covariance = &self.covariances.values[self.group_of(component)];
                let covariance = DMatrix::from_row_slice(width, width, covariance);
                let Some(factor) = covariance.cholesky() else { continue };
                let precision = factor.inverse() * weight(component, 0);
                pulls += &precision * DVector::from_fn(width, |j, _| offset(component, j));
                precisions += precision;
            }
            precisions.cholesky().map_or(vec![0.0; width], |it| it.solve(&pulls).data.into())
        } else {
            let average = |j: usize| {
                let precision = |&it: &usize| weight(it, j) / self.variance(it, j);
                let pull: f64 = components.iter().map(|it| precision(it) * offset(*it, j)).sum();
                pull / components.iter().map(precision).sum::<f64>()
            };
            (0..width).map(average).collect()
        };
        for (mean, step) in means[first].iter_mut().zip(step) {
            *mean = Domain::Real.accept(*mean, *mean + step);
        }
        means.copy_first_of(components);
    }

    pub(crate) fn best_means(self, sums: &[f64]) -> Matrix {
        Matrix::from_fn(self.len(), self.width(), |component, column| {
            let (mean, moments) =
                (self.means[component][column], self.column(sums, component, column));
            let prior_weight = self.mean_weight(component, column);
            let pull = -prior_weight * self.prior_gap(self.means, component, column);
            let best = mean + (moments.first + pull) / (moments.weight + prior_weight);
            if best.is_finite() { best } else { mean }
        })
    }

    /// A group's scatter, the prior's included, from moments that are `centred` on `means`.
    fn scatter(self, group: usize, centred: &[f64], means: &Matrix) -> Scatter {
        let (kind, width) = (self.covariances.kind, self.width());
        let Scatter { mut squares, mut counts } = self.imagined_scatter(group);
        for component in self.members(group) {
            let moments = self.moments(centred, component);
            let gap = |column| self.prior_gap(means, component, column);
            let pull = |i, j| self.mean_weight(component, i) * gap(i) * gap(j);
            if kind.is_matrix() {
                counts[0] += moments.weight[0];
                for (i, j) in (0..width).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                    squares[i * width + j] += moments.second[triangle(i, j)] + pull(i, j);
                    squares[j * width + i] = squares[i * width + j];
                }
            } else {
                for i in 0..width {
                    counts[kind.place(i, width)] += moments.presence[i];
                    squares[kind.place(i, width)] += moments.second[i] + pull(i, i);
                }
            }
        }
        Scatter { squares, counts }
    }
}
