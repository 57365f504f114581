//! A model's free parameters as a point without bounds, at whose origin the model lies.
//!
//! A coordinate is a logarithm, a logit, or a real number in a unit that suits it. So a move of 1 is
//! a large change in any of them, whatever the units of the data.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use crate::error::{Error, Result};
use crate::limits::MAX_ESTIMATED;
use crate::matrix::Matrix;
use crate::model::{Freedom, Hmm, Parameter};
use crate::params::{Domain, Params};

/// A probability within this of 0 or 1 is near its bound, and so is a size beyond this range.
const NEAR_SHARE: f64 = 0.01;
const USUAL_SIZES: Range<f64> = 1e-6..1e6;
/// The inverse of a smaller value may not fit a double.
const TINY: f64 = 1e-300;

/// The entries of one table that move together. An entry is a place among the table's values.
enum Block {
    /// One value, which these entries share.
    Single { entries: Vec<usize>, domain: Domain, unit: f64 },
    /// Outcomes that divide a constant total. Each has the entries that share its value. The first
    /// is the likeliest, and each other has its log-odds against that as a coordinate.
    Shares { outcomes: Vec<Vec<usize>> },
    /// The covariance matrix L M Mᵀ Lᵀ in these rows. L is its Cholesky factor at the origin, and
    /// the lower triangle of M has the coordinates, with e^(coordinate / 2) on the diagonal.
    Covariance { rows: Vec<usize>, lower: DMatrix<f64> },
}

/// What one coordinate stands for.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    /// Whether its parameter's range has an end, and whether the model is near that.
    pub is_bounded: bool,
    pub is_near_bound: bool,
    /// The shortest move that changes the parameter. It is 0 for a logarithm or a logit.
    pub grain: f64,
    /// The move that makes a probability even, a size 1 or a real number 0.
    pub to_middle: f64,
    is_share: bool,
}

impl Axis {
    fn new(domain: Domain, value: f64, unit: f64) -> Self {
        let axis = Self {
            is_bounded: true,
            is_near_bound: false,
            grain: 0.0,
            to_middle: 0.0,
            is_share: false,
        };
        match domain {
            Domain::Real | Domain::Angle | Domain::Covariance => {
                let grain = (value.abs().next_up() - value.abs()) / unit;
                Self { is_bounded: false, grain, to_middle: -value / unit, ..axis }
            }
            Domain::Positive | Domain::NonNegative => {
                let (value, to_middle) = (value / unit, -(value / unit).max(TINY).ln());
                Self { is_near_bound: !USUAL_SIZES.contains(&value), to_middle, ..axis }
            }
            Domain::Probability | Domain::Distribution | Domain::Shares => {
                let is_near_bound = value.min(1.0 - value) < NEAR_SHARE;
                let to_middle = ((1.0 - value) / value.max(TINY)).ln();
                Self { is_near_bound, to_middle, is_share: true, ..axis }
            }
        }
    }
}

/// The coordinates about one valid model.
pub(super) struct Coordinates<'a> {
    pub model: &'a Hmm,
    pub axes: Vec<Axis>,
    tables: Vec<Matrix>,
    /// Each with its table and its coordinates.
    blocks: Vec<(usize, Range<usize>, Block)>,
}

impl<'a> Coordinates<'a> {
    /// Those of the parameters in `update` that the model does not fix.
    pub fn new(model: &'a Hmm, update: Params) -> Result<Self> {
        let size = model.n_parameters(update);
        if size > MAX_ESTIMATED {
            let what = "free parameters, for standard errors,";
            return Err(Error::TooLarge { what, size, limit: MAX_ESTIMATED });
        }
        let (parameters, free) = (model.parameters(), Freedom::new(model, update, &[])?);
        let tables = parameters.iter().map(|it| it.values.clone().into_owned()).collect();
        let mut all = Self { model, axes: Vec::new(), tables, blocks: Vec::new() };
        for (table, (parameter, mut groups)) in parameters.iter().zip(free.tables).enumerate() {
            if parameter.emission.is_none() {
                let implied = model.chain.implied_rows(parameter.spec);
                groups.retain(|rows| !implied.contains(&rows[0]));
            }
            let (width, domain) = (parameter.values.n_columns(), parameter.spec.domain);
            let in_column = |rows: &[usize], j| rows.iter().map(|row| row * width + j).collect();
            match domain {
                Domain::Shares => all.add_shares(table, groups),
                Domain::Distribution => groups.iter().for_each(|rows| {
                    all.add_shares(table, (0..width).map(|j| in_column(rows, j)).collect());
                }),
                Domain::Covariance => groups.into_iter().for_each(|it| all.add_matrix(table, it)),
                _ => {
                    let units = units(model, &parameters, table)?;
                    for (rows, j) in groups.iter().flat_map(|it| (0..width).map(move |j| (it, j))) {
                        all.add_single(table, in_column(rows, j), domain, units[rows[0]][j]);
                    }
                }
            }
        }
        Ok(all)
    }

    fn add(&mut self, table: usize, block: Block, axes: Vec<Axis>) {
        self.blocks.push((table, self.axes.len()..self.axes.len() + axes.len(), block));
        self.axes.extend(axes);
    }

    fn add_single(&mut self, table: usize, entries: Vec<usize>, domain: Domain, unit: f64) {
        let value = self.tables[table].values()[entries[0]];
        let unit = if unit.is_normal() { unit } else { 1.0 };
        if !domain.is_structural(value) {
            let axes = vec![Axis::new(domain, value, unit)];
            self.add(table, Block::Single { entries, domain, unit }, axes);
        }
    }

    fn add_shares(&mut self, table: usize, mut outcomes: Vec<Vec<usize>>) {
        let share = |entries: &Vec<usize>| self.tables[table].values()[entries[0]];
        outcomes.retain(|entries| share(entries) > 0.0);
        outcomes.sort_by(|one, other| share(other).total_cmp(&share(one)));
        let Some((likeliest, others)) = outcomes.split_first() else { return };
        let against = |it| share(it) / (share(it) + share(likeliest));
        let axes = others.iter().map(|it| Axis::new(Domain::Probability, against(it), 1.0));
        let axes = axes.collect();
        self.add(table, Block::Shares { outcomes }, axes);
    }

    fn add_matrix(&mut self, table: usize, rows: Vec<usize>) {
        let values = &self.tables[table][rows[0]];
        let width = values.len().isqrt();
        let Some(factor) = DMatrix::from_row_slice(width, width, values).cholesky() else { return };
        let axis = |(i, j)| match i == j {
            true => Axis::new(Domain::Positive, 1.0, 1.0),
            false => Axis::new(Domain::Real, 0.0, 1.0),
        };
        let axes = triangle(width).map(axis).collect();
        self.add(table, Block::Covariance { rows, lower: factor.unpack() }, axes);
    }

    /// The point at a `distance` along one axis.
    pub fn along(&self, axis: usize, distance: f64) -> DVector<f64> {
        DVector::from_fn(self.axes.len(), |at, _| if at == axis { distance } else { 0.0 })
    }

    /// A model in which every free parameter has another value, far from its bounds.
    pub fn elsewhere(&self) -> Result<Hmm> {
        // The sine keeps the moves from cancelling in any derived quantity.
        let coordinate = |at: usize, _| self.axes[at].to_middle + 0.1 * (1.0 + at as f64).sin();
        self.model_at(&DVector::from_fn(self.axes.len(), coordinate))
    }

    /// The model with each probability that is under `least`, or as near to 1, moved in to there.
    pub fn off_bounds(&self, least: f64) -> Result<Hmm> {
        let inward = |at: usize, _| match self.axes[at] {
            Axis { is_share: true, to_middle, .. } => {
                to_middle.signum() * (to_middle.abs() + least.ln()).max(0.0)
            }
            _ => 0.0,
        };
        self.model_at(&DVector::from_fn(self.axes.len(), inward))
    }

    pub fn model_at(&self, point: &DVector<f64>) -> Result<Hmm> {
        let mut tables = self.tables.clone();
        for (table, axes, block) in &self.blocks {
            let own = &point.as_slice()[axes.clone()];
            if own.iter().any(|&it| it != 0.0) {
                block.shift(own, &mut tables[*table]);
            }
        }
        self.model.with_parameters(&tables)
    }

    /// The derivatives by the coordinates at a `point`, given its `model` and that one's `gradient`.
    pub fn gradient(&self, point: &DVector<f64>, model: &Hmm, gradient: &[Matrix]) -> DVector<f64> {
        let parameters = model.parameters();
        let of_block = |(table, axes, block): &(usize, Range<usize>, Block)| {
            let own = &point.as_slice()[axes.clone()];
            block.derivatives(own, &parameters[*table].values, &gradient[*table])
        };
        DVector::from_vec(self.blocks.iter().flat_map(of_block).collect())
    }
}

impl Block {
    /// Moves its entries of `table` from the origin to these coordinates.
    fn shift(&self, point: &[f64], table: &mut Matrix) {
        match self {
            Self::Single { entries, domain, unit } => {
                for &entry in entries {
                    let value = &mut table.values_mut()[entry];
                    *value = domain.accept(*value, domain.moved(*value, point[0], *unit));
                }
            }
            Self::Shares { outcomes } => {
                let values = table.values_mut();
                let factors = [1.0].into_iter().chain(point.iter().map(|it| it.exp()));
                let entries = outcomes.iter().zip(factors);
                let entries = entries.flat_map(|(all, it)| all.iter().map(move |&at| (at, it)));
                let before: f64 = entries.clone().map(|(at, _)| values[at]).sum();
                let after: f64 = entries.clone().map(|(at, factor)| values[at] * factor).sum();
                for (at, factor) in entries {
                    let moved = values[at] * factor * (before / after);
                    values[at] = Domain::Distribution.accept(values[at], moved);
                }
            }
            Self::Covariance { rows, lower } => {
                let root = lower * triangular(point, lower.nrows());
                table[rows[0]].copy_from_slice((&root * root.transpose()).as_slice());
                table.copy_first_of(rows);
            }
        }
    }

    /// The derivatives by its coordinates at `point`, where its table has these `values` and `gradient`.
    fn derivatives(&self, point: &[f64], values: &Matrix, gradient: &Matrix) -> Vec<f64> {
        let (value, slope) = (|at: usize| values.values()[at], |at: usize| gradient.values()[at]);
        match self {
            Self::Single { entries, domain, unit } => {
                let speed = |value: f64| match domain {
                    Domain::Positive | Domain::NonNegative => value,
                    Domain::Probability => value * (1.0 - value),
                    _ => *unit,
                };
                vec![entries.iter().map(|&at| slope(at) * speed(value(at))).sum()]
            }
            Self::Shares { outcomes } => {
                let all = || outcomes.iter().flatten().copied();
                let mean = all().map(|at| value(at) * slope(at)).sum::<f64>()
                    / all().map(value).sum::<f64>();
                let excess = |&at: &usize| value(at) * (slope(at) - mean);
                outcomes[1..].iter().map(|entries| entries.iter().map(excess).sum()).collect()
            }
            Self::Covariance { rows, lower } => {
                let width = lower.nrows();
                let of_row = |&row: &usize| DMatrix::from_row_slice(width, width, &gradient[row]);
                let (total, inner) =
                    (rows.iter().map(of_row).sum::<DMatrix<f64>>(), triangular(point, width));
                let by_inner = 2.0 * lower.transpose() * total * lower * &inner;
                let speed = |i, j| if i == j { 0.5 * inner[(i, i)] } else { 1.0 };
                triangle(width).map(|(i, j)| by_inner[(i, j)] * speed(i, j)).collect()
            }
        }
    }
}

fn triangle(width: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..width).flat_map(|i| (0..=i).map(move |j| (i, j)))
}

/// The matrix M of [`Block::Covariance`].
fn triangular(point: &[f64], width: usize) -> DMatrix<f64> {
    let mut matrix = DMatrix::zeros(width, width);
    for ((i, j), &value) in triangle(width).zip(point) {
        matrix[(i, j)] = if i == j { (0.5 * value).exp() } else { value };
    }
    matrix
}

/// For a table of real numbers, what counts as a large change in each entry. For intensities, it is one
/// jump in a usual gap.
fn units(model: &Hmm, parameters: &[Parameter], table: usize) -> Result<Matrix> {
    let Parameter { emission, spec, values } = &parameters[table];
    let (rows, columns) = (values.n_rows(), values.n_columns());
    let Some(index) = emission.filter(|_| spec.domain == Domain::Real) else {
        let terms = model.chain.terms_of(*spec, &model.covariates)?;
        let gap = model.chain.time.as_ref().filter(|_| table == 1).and_then(|it| it.usual_gap);
        return Ok(Matrix::from_fn(rows, columns, |_, j| {
            terms.get(j).map(|term| term.scale).or(gap).map_or(1.0, f64::recip)
        }));
    };
    let family = model.emissions[index].family();
    let deviations = || {
        let (variances, run) = (family.bulk().1, (rows / model.n_states()).max(1));
        Matrix::from_fn(rows, columns, |i, j| variances[i / run][j % variances.n_columns()].sqrt())
    };
    let first = parameters.partition_point(|it| it.emission < *emission);
    Ok(family.unit(table - first).unwrap_or_else(deviations))
}
