//! The M-step of normal components.

use super::floor::Floors;
use super::prior::Scatter;
use super::{Components, Covariances, triangle};
use crate::model::Update;
use crate::{Matrix, Params};

/// Components after an M-step.
pub(in crate::emission) struct Estimate {
    pub means: Matrix,
    pub covariances: Covariances,
    /// The components that have collapsed onto their floor.
    pub collapsed: Vec<usize>,
}

impl Components<'_> {
    /// The posterior mode of the parameters in `which`, under the floors.
    pub(in crate::emission) fn maximised(self, sums: &[f64], update: Update) -> Estimate {
        let which = update.which;
        let means =
            if which.contains(Params::MEANS) { self.best_means(sums) } else { self.means.clone() };
        let (mut covariances, mut collapsed) = (self.covariances.clone(), Vec::new());
        if which.contains(Params::COVARIANCES) {
            let floors = Floors::new(self, sums, update);
            let mut centred = sums.to_vec();
            self.shift(&mut centred, self.means.values(), means.values());
            for (group, covariance) in covariances.values.rows_mut().enumerate() {
                let scatter = self.scatter(group, &centred, &means);
                if floors.settle(group, &scatter, covariance) {
                    collapsed.extend(self.members(group));
                }
            }
        }
        Estimate { means, covariances, collapsed }
    }

    pub(super) fn best_means(self, sums: &[f64]) -> Matrix {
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
                    counts[kind.place(i, width)] += moments.gaps[i];
                    squares[kind.place(i, width)] += moments.second[i] + pull(i, i);
                }
            }
        }
        Scatter { squares, counts }
    }
}
