//! The normal-Wishart distribution over a Gaussian's means and precisions, for variational Bayes.
//!
//! The bound separates into a part with the mean precision and a part with the degrees of freedom.
//! So a floor under the variances, or columns with different numbers of cells, change only the
//! first, and each update is still the best one.

use serde::{Deserialize, Serialize};

use super::components::{COVARIANCES, Components, MEANS, triangle};
use super::gaussian::Gaussian;
use crate::data::{Observations, Resolution};
use crate::emission::covariances::{CovarianceType, Covariances};
use crate::error::{Error, Result};
use crate::exec::Isa;
use crate::math::{Factor, add, digamma, shape_divergence};
use crate::matrix::Matrix;
use crate::params::{Domain, Update, is_default};

/// No variance falls below this share of the prior's. That keeps the matrices of columns that
/// determine each other positive definite, and otherwise has no effect below 10⁸ rows.
const LEAST_SHARE: f64 = 1e-8;

/// Each precision Λ is Wishart with `dof` degrees of freedom and the mean `dof` × `scales`⁻¹. Given
/// Λ, a state's mean is normal about `means` with the precision `weights` × Λ.
///
/// A diagonal covariance has such a distribution for each column. A spherical one has a gamma
/// distribution with the same mean, in which every cell of a row is a degree of freedom.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NormalWishart {
    /// States × columns.
    pub means: Matrix,
    /// States × 1: the number of rows behind the means.
    pub weights: Matrix,
    /// The number of rows behind each covariance, in one column.
    pub dof: Matrix,
    /// Their sum of squared deviations, laid out like [`Covariances::values`].
    pub scales: Matrix,
}

/// The shape of a Gaussian, and the distribution that its precisions have.
#[derive(Clone, Copy)]
pub(crate) struct Form<'a> {
    components: Components<'a>,
    /// Whether a precision is one Wishart matrix over all the columns.
    is_joint: bool,
}

impl<'a> Form<'a> {
    /// With `wishart`, even diagonal and spherical scales are those of a Wishart matrix.
    pub fn new(gaussian: &'a Gaussian, wishart: bool) -> Self {
        let components = gaussian.components();
        Self { components, is_joint: wishart || components.is_matrix() }
    }

    /// The determinant of a precision is a product of gamma variables. This gives their shapes, and
    /// the power to which each is raised.
    fn gamma_shapes(self, dof: f64) -> (impl Iterator<Item = f64>, f64) {
        let width = self.components.width();
        let power = if self.components.is_spherical() && !self.is_joint { width } else { 1 };
        let lost = move |index: usize| if self.is_joint { index as f64 } else { 0.0 };
        let power_of_each = power as f64;
        let shape = move |index| 0.5 * (power_of_each * dof - lost(index));
        ((0..width / power).map(shape), power_of_each)
    }

    /// `count` ln det Σ + tr(Σ⁻¹ `scatter`), where both are laid out like a covariance.
    fn misfit(self, covariance: &[f64], count: f64, scatter: &[f64]) -> f64 {
        if self.components.is_matrix() {
            let factor = Factor::new(covariance, self.components.width());
            return factor.map_or(f64::NAN, |factor| factor.misfit(count, scatter));
        }
        let terms =
            covariance.iter().zip(scatter).map(|(it, scatter)| count * it.ln() + scatter / it);
        self.components.columns_per_variance() * terms.sum::<f64>()
    }
}

/// The part of a symmetric matrix that a covariance of these components keeps. `entry` is asked
/// only for the lower triangle.
fn laid_out(components: Components, entry: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let width = components.width();
    let diagonal = (0..width).map(|column| entry(column, column));
    match components.covariances.kind {
        CovarianceType::Spherical => vec![diagonal.sum::<f64>() / width as f64],
        CovarianceType::Diagonal => diagonal.collect(),
        CovarianceType::Full | CovarianceType::Tied => {
            Matrix::from_fn(width, width, |i, j| entry(i.max(j), i.min(j))).into_values()
        }
    }
}

impl NormalWishart {
    /// The parameter that each table describes.
    pub(crate) const PARAMETERS: [usize; 4] = [MEANS, MEANS, COVARIANCES, COVARIANCES];

    /// Fails unless each table that is set suits the form.
    pub(crate) fn validate(&self, form: Form) -> Result<()> {
        let components = form.components;
        let (states, width, groups) = (components.len(), components.width(), components.n_groups());
        let tables = [
            ("means", &self.means, states, width, Domain::Real),
            ("weights", &self.weights, states, 1, Domain::Positive),
            ("dof", &self.dof, groups, 1, Domain::Positive),
        ];
        for (name, table, rows, columns, domain) in tables {
            if !is_default(table) {
                table.expect_shape(name, rows, columns)?;
                domain.check(name, table.values(), columns)?;
            }
        }
        let least = if form.is_joint { width as f64 - 1.0 } else { 0.0 };
        if let Some(dof) = self.dof.values().iter().find(|&&dof| dof <= least) {
            return Err(Error::invalid(
                "dof",
                format!("{width} columns need over {least}, not {dof}"),
            ));
        }
        if is_default(&self.scales) {
            return Ok(());
        }
        let scales = Covariances { kind: components.covariances.kind, values: self.scales.clone() };
        scales.validate(groups, width).map_err(|fault| Error::invalid("scales", fault.to_string()))
    }

    /// Fills the tables that are unset with a weak prior, in the units of these rows.
    ///
    /// It expects variances as small as the squared change between quiet rows, and means that lie
    /// as far apart as the rows do. So narrow states far from each other keep their own variances.
    pub(crate) fn complete(&mut self, form: Form, isa: Isa, rows: &Observations) {
        if [&self.means, &self.weights, &self.dof, &self.scales].iter().all(|it| !is_default(*it)) {
            return;
        }
        let (components, columns) = (form.components, Resolution::of_columns(rows));
        let (states, width, groups) = (components.len(), components.width(), components.n_groups());
        // A constant column borrows the least change of the others.
        let own = |column: &Resolution| Some(column.change.powi(2)).filter(|it| it.is_normal());
        let borrowed = columns.iter().filter_map(own).reduce(f64::min).unwrap_or(1.0);
        let noise: Vec<f64> = columns.iter().map(|it| own(it).unwrap_or(borrowed)).collect();

        self.means.fill_if_empty(|| Matrix::from_fn(states, width, |_, j| columns[j].mean));
        self.weights.fill_if_empty(|| {
            let cells = rows.to_matrix().transposed();
            let share = |column: usize| {
                let present = cells[column].iter().filter(|cell| !cell.is_nan());
                let squares = present.clone().map(|cell| (cell - columns[column].mean).powi(2));
                noise[column] / (squares.sum::<f64>() / present.count() as f64)
            };
            Matrix::filled(
                states,
                1,
                (0..width).map(share).fold(1.0, f64::min).max(f64::MIN_POSITIVE),
            )
        });
        let dof = if form.is_joint { width as f64 } else { 1.0 };
        self.dof.fill_if_empty(|| Matrix::filled(groups, 1, dof));
        self.scales.fill_if_empty(|| {
            // A matrix is cut back where the rows do not spread, but for a constant column.
            let is_cut = |column: usize| components.is_matrix() && own(&columns[column]).is_none();
            let padding = |column| noise[column] * if is_cut(column) { 1.0 } else { LEAST_SHARE };
            let mut scales = laid_out(components, |i, j| if i == j { padding(i) } else { 0.0 });
            add(&mut scales, &components.scales_within(isa, rows, &columns, noise));
            Matrix::from_fn(groups, scales.len(), |group, at| self.dof[group][0] * scales[at])
        });
    }

    /// The inverse of each mean precision.
    pub(crate) fn covariances(&self) -> Matrix {
        let Self { scales, dof, .. } = self;
        Matrix::from_fn(scales.n_rows(), scales.n_columns(), |i, j| scales[i][j] / dof[i][0])
    }

    /// States × columns: what each cell's expected log density lacks of its density under the
    /// [`covariances`](Self::covariances) and the means.
    pub(crate) fn offsets(&self, form: Form) -> Matrix {
        let (states, width) = (form.components.len(), form.components.width());
        let of_state = |state: usize| {
            let dof = self.dof[form.components.group_of(state)][0];
            let (shapes, power) = form.gamma_shapes(dof);
            let gap: f64 = shapes.map(|shape| digamma(shape) - (0.5 * power * dof).ln()).sum();
            0.5 * (power * gap / width as f64 - self.weights[state][0].recip())
        };
        let offsets: Vec<f64> = (0..states).map(of_state).collect();
        Matrix::from_fn(states, width, |state, _| offsets[state])
    }

    /// What the distance of a state's mean from the prior's adds to the scatter.
    fn pull(&self, prior: &Self, components: Components, state: usize) -> Vec<f64> {
        let distance = |column: usize| self.means[state][column] - prior.means[state][column];
        laid_out(components, |i, j| prior.weights[state][0] * distance(i) * distance(j))
    }

    /// Becomes, in the free parameters, the posterior given `sums` about the means of `summary`.
    pub(crate) fn update(
        &mut self,
        prior: &Self,
        summary: &Gaussian,
        sums: &[f64],
        update: Update,
    ) {
        let (components, width) = (summary.components(), summary.means.n_columns());
        let cells = |state, column| components.column(sums, state, column).weight;
        let rows =
            |state| (0..width).map(|column| cells(state, column)).sum::<f64>() / width as f64;
        for state in (0..components.len()).filter(|_| update.changes(MEANS)) {
            let weight = prior.weights[state][0];
            self.weights[state][0] = weight + rows(state);
            for (column, mean) in self.means[state].iter_mut().enumerate() {
                let (centre, own) =
                    (summary.means[state][column], components.column(sums, state, column));
                let imagined = weight * (prior.means[state][column] - centre);
                *mean = centre + (own.first + imagined) / (own.weight + weight);
            }
        }
        if !update.changes(COVARIANCES) {
            return;
        }
        let mut sums = sums.to_vec();
        components.shift(&mut sums, summary.means.values(), self.means.values());
        for (group, scales) in prior.scales.rows().enumerate() {
            let (mut scales, imagined) = (scales.to_vec(), prior.dof[group][0]);
            for state in components.members(group) {
                let second = components.moments(&sums, state).second;
                let scatter = |i, j| {
                    if components.is_matrix() { second[triangle(i, j)] } else { second[i].max(0.0) }
                };
                add(&mut scales, &laid_out(components, scatter));
                add(&mut scales, &self.pull(prior, components, state));
            }
            let dof = imagined + components.members(group).map(rows).sum::<f64>();
            if components.covariances.kind == CovarianceType::Diagonal {
                // Each variance comes from the cells that its own column has.
                for (column, scale) in scales.iter_mut().enumerate() {
                    *scale *= dof / (imagined + cells(group, column));
                }
            }
            self.dof[group][0] = dof;
            self.scales[group].copy_from_slice(&scales);
        }
        self.constrain(prior, summary, update);
    }

    /// Raises the free covariances to the floors from the user, from smoothing and from the prior.
    pub(crate) fn constrain(&mut self, prior: &Self, summary: &Gaussian, update: Update) {
        let (kind, floors) =
            (summary.covariances.kind, summary.components().starting_floors(update));
        let mut scales = Covariances { kind, values: std::mem::take(&mut self.scales) };
        for &group in update.free[COVARIANCES].iter().flatten() {
            let least = |(column, floor): (usize, &f64)| {
                let expected =
                    prior.scales[group][kind.place(column, floors.len())] / prior.dof[group][0];
                self.dof[group][0] * floor.max(LEAST_SHARE * expected)
            };
            scales.raise_to(
                &Vec::from_iter(floors.iter().enumerate().map(least)),
                &vec![vec![group]],
            );
        }
        self.scales = scales.values;
    }

    /// Its Kullback-Leibler divergence from the prior.
    pub(crate) fn divergence(&self, prior: &Self, form: Form) -> f64 {
        let (components, width) = (form.components, form.components.width() as f64);
        let [covariances, prior_covariances] = [self, prior].map(Self::covariances);
        // Between normals or gamma rates that differ by this ratio in each column.
        let of_ratio = |ratio: f64| 0.5 * width * (ratio - 1.0 - ratio.ln());
        let of_group = |group: usize| {
            let (dof, imagined) = (self.dof[group][0], prior.dof[group][0]);
            let shapes = form.gamma_shapes(dof).0.zip(form.gamma_shapes(imagined).0);
            let mut sum: f64 = shapes.map(|(own, prior)| shape_divergence(own, prior)).sum();
            sum -= imagined * of_ratio(dof / imagined);
            let mut scatter = prior.scales[group].to_vec();
            sum -= 0.5 * form.misfit(&prior_covariances[group], imagined, &scatter);
            for state in components.members(group) {
                add(&mut scatter, &self.pull(prior, components, state));
                sum += of_ratio(prior.weights[state][0] / self.weights[state][0]);
            }
            sum + 0.5 * form.misfit(&covariances[group], imagined, &scatter)
        };
        (0..components.n_groups()).map(of_group).sum()
    }
}
