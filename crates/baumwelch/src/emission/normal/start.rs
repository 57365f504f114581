//! Starting values for normal components.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::components::Components;
use super::diagonal::Diagonal;
use super::floor::{Floors, Pooled};
use super::full::Full;

use super::prior::NormalPrior;
use super::update::Estimate;
use crate::data::Observations;
use crate::emission::covariances::{CovarianceType, Covariances};
use crate::emission::evaluator::{Evaluator, Weighted};
use crate::math::Rng;
use crate::matrix::Matrix;
use crate::params::{Params, Update, all_free};

/// The typical variance is at most this many times that of the median component.
const OVER_MEDIAN: f64 = 30.0;

impl<'a> Components<'a> {
    /// Kernels that take each component for a state, and add `offset(component)` to its logs.
    pub fn kernels(self, offset: impl Fn(usize) -> f64) -> Box<dyn Evaluator + 'a> {
        let offsets = (0..self.len()).map(offset).collect();
        if self.is_matrix() {
            Box::new(Full::new(self, offsets))
        } else {
            Box::new(Diagonal::new(self, offsets))
        }
    }

    /// A start for the parameters in `which` from rows with a share in each component.
    /// Each covariance gets one more row of the typical spread, so none starts
    /// collapsed, and a component without rows lands at random amid the data.
    pub fn started(self, rows: Weighted, which: Params, rng: &mut Rng) -> Estimate {
        let (flat, unit) = (NormalPrior::default(), Covariances::unit_variances(self.means));
        let probe = Components { covariances: &unit, prior: &flat, ..self };
        let means = match which.contains(Params::MEANS) {
            true => probe.weighted_means(rows, rng),
            false => self.means.clone(),
        };
        if !which.contains(Params::COVARIANCES) {
            let covariances = self.covariances.clone();
            return Estimate { means, covariances, collapsed: Vec::new() };
        }
        let probe = Components { means: &means, ..probe };
        let mut sums = probe.weighted_sums(rows);
        let (kind, groups) = (self.covariances.kind, self.n_groups());
        let typical = probe.typical_covariance(&sums, kind);
        let values = Matrix::from_fn(groups, typical.len(), |_, place| typical[place]);
        let prior =
            NormalPrior { scatter: values.clone().into(), count: 1.0.into(), ..flat.clone() };
        let start =
            Components { covariances: &Covariances { kind, values }, prior: &prior, ..probe };
        if kind.is_matrix() {
            sums = start.weighted_sums(rows);
        }
        start.maximised(&sums, Update::exact(&[Vec::new(), all_free(groups)]))
    }

    fn weighted_sums(self, rows: Weighted) -> Vec<f64> {
        rows.statistics(self.n_sums(), &*self.kernels(|_| 0.0))
    }

    fn weighted_means(self, rows: Weighted, rng: &mut Rng) -> Matrix {
        let first = first_values(rows.rows);
        let centres = Matrix::from_fn(self.len(), self.width(), |_, column| first[column]);
        let centred = Components { means: &centres, ..self };
        let sums = centred.weighted_sums(rows);
        let (means, columns) =
            (centred.best_means(&sums), Floors::new(centred, &sums, Update::exact(&[])).columns);
        Matrix::from_fn(self.len(), self.width(), |component, column| {
            let all = &columns[column];
            if centred.column(&sums, component, column).weight > 0.0 || all.is_constant() {
                return means[component][column];
            }
            all.mean + all.variance.sqrt() * rng.sample::<f64, _>(StandardNormal)
        })
    }

    /// An uncorrelated covariance of the average spread within components, from diagonal moments.
    fn typical_covariance(self, sums: &[f64], kind: CovarianceType) -> Vec<f64> {
        let Floors { columns, least, .. } = Floors::new(self, sums, Update::exact(&[]));
        // One very wide component must not blur the narrow ones.
        let widest = |column: usize| {
            let own = |it: usize| Pooled::new(self, sums, it..it + 1, column).within;
            let mut spreads = Vec::from_iter((0..self.len()).map(own).filter(|&it| it > 0.0));
            spreads.sort_unstable_by(f64::total_cmp);
            spreads.get(spreads.len().saturating_sub(1) / 2).map_or(f64::MAX, |it| OVER_MEDIAN * it)
        };
        let variance = |column: usize| match &columns[column] {
            all if all.is_constant() => least[column],
            all if all.within > 0.0 => all.within.min(widest(column)).max(least[column]),
            // Each component holds one value of this column.
            all => (all.variance / (self.len() * self.len()) as f64).max(least[column]),
        };
        let width = self.width();
        if kind == CovarianceType::Spherical {
            let varying = (0..width).filter(|&column| !columns[column].is_constant());
            let average: f64 = varying.map(|column| variance(column) / width as f64).sum();
            let highest_floor = least.iter().copied().fold(0.0, f64::max);
            return vec![if average > 0.0 { average } else { highest_floor }];
        }
        let mut covariance = vec![0.0; kind.n_values(width)];
        (0..width).for_each(|column| covariance[kind.place(column, width)] = variance(column));
        covariance
    }
}

/// The first value that is present in each column, or 0.
fn first_values(rows: &Observations) -> Vec<f64> {
    let (mut first, mut cells) = (vec![f64::NAN; rows.width()], vec![0.0; rows.width()]);
    for row in 0..rows.n_rows() {
        rows.read_row(row, &mut cells);
        let unknown = first.iter_mut().zip(&cells).filter(|(first, _)| first.is_nan());
        unknown.for_each(|(first, cell)| *first = *cell);
        if !first.iter().any(|value| value.is_nan()) {
            break;
        }
    }
    first.into_iter().map(|value| if value.is_nan() { 0.0 } else { value }).collect()
}
