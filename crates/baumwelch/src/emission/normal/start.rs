//! Starting values for normal components.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::floor::Floors;
use super::update::Estimate;
use super::{Components, CovarianceType, Covariances, NormalPrior};
use crate::emission::Evaluator;
use crate::model::Update;
use crate::simd::Isa;
use crate::{Matrix, Observations, Params, Rng};

impl Components<'_> {
    /// A start for the parameters in `which` when row `t` belongs to component `c` with weight
    /// `shares[t][c]`. Each covariance gets one more row of the typical spread, so none starts
    /// collapsed, and a component without rows lands at random amid the data.
    pub(in crate::emission) fn started(
        self,
        rows: &Observations,
        shares: &Matrix,
        which: Params,
        rng: &mut Rng,
    ) -> Estimate {
        let flat = NormalPrior::default();
        let unit = Covariances { kind: CovarianceType::Diagonal, values: self.means.map(|_| 1.0) };
        let probe = Components { covariances: &unit, prior: &flat, ..self };
        let means = match which.contains(Params::MEANS) {
            true => probe.weighted_means(rows, shares, rng),
            false => self.means.clone(),
        };
        if !which.contains(Params::COVARIANCES) {
            return Estimate {
                means,
                covariances: self.covariances.clone(),
                collapsed: Vec::new(),
            };
        }
        let probe = Components { means: &means, ..probe };
        let mut sums = probe.weighted_sums(rows, shares);
        let (kind, groups) = (self.covariances.kind, self.n_groups());
        let typical = probe.typical_covariance(&sums, kind);
        let values = Matrix::from_fn(groups, typical.len(), |_, place| typical[place]);
        let prior = NormalPrior {
            scatter: values.clone().into(),
            count: 1.0.into(),
            ..NormalPrior::default()
        };
        let start =
            Components { covariances: &Covariances { kind, values }, prior: &prior, ..probe };
        if kind.is_matrix() {
            sums = start.weighted_sums(rows, shares);
        }
        start.maximised(&sums, Update::exact(Params::COVARIANCES))
    }

    pub(super) fn weighted_sums(self, rows: &Observations, shares: &Matrix) -> Vec<f64> {
        let mut sums = vec![0.0; self.n_sums()];
        let evaluator: &dyn Evaluator = &self.kernels(|_| 0.0);
        evaluator.accumulate_rows(Isa::default(), rows, |row| &shares[row], &mut sums);
        sums
    }

    fn weighted_means(self, rows: &Observations, shares: &Matrix, rng: &mut Rng) -> Matrix {
        let first = first_values(rows);
        let centres = Matrix::from_fn(self.len(), self.width(), |_, column| first[column]);
        let centred = Components { means: &centres, ..self };
        let sums = centred.weighted_sums(rows, shares);
        let (means, columns) = (
            centred.best_means(&sums),
            Floors::new(centred, &sums, Update::exact(Params::empty())).columns,
        );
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
        let Floors { columns, least, .. } = Floors::new(self, sums, Update::exact(Params::empty()));
        let variance = |column: usize| match &columns[column] {
            all if all.is_constant() => least[column],
            all if all.within > 0.0 => all.within.max(least[column]),
            // Each component holds one value of this column.
            all => (all.variance / (self.len() * self.len()) as f64).max(least[column]),
        };
        let width = self.width();
        if kind == CovarianceType::Spherical {
            let varying = (0..width).filter(|&column| !columns[column].is_constant());
            let average: f64 = varying.map(|column| variance(column) / width as f64).sum();
            return vec![if average > 0.0 {
                average
            } else {
                least.iter().copied().fold(0.0, f64::max)
            }];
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
        first
            .iter_mut()
            .zip(&cells)
            .filter(|(first, _)| first.is_nan())
            .for_each(|(first, cell)| *first = *cell);
        if !first.iter().any(|value| value.is_nan()) {
            break;
        }
    }
    first.into_iter().map(|value| if value.is_nan() { 0.0 } else { value }).collect()
}
