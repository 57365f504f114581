//! The floors that keep covariances away from zero.
//!
//! A floor is a constraint on the M-step: the new covariance is the best one above it. The floors
//! follow the data, so the old covariance may lie below one. It is then raised only if that fits
//! better, and otherwise the floor is lowered to meet it. Either way the objective cannot fall.

use std::cell::OnceCell;
use std::ops::Range;

use super::components::{Components, triangle};
use super::log_prior::Scatter;
use super::shrinkage::Scales;
use crate::emission::covariances::{CovarianceType, Covariances};
use crate::emission::narrowness::IMAGINED_ROWS;
use crate::math::{Factor, add, combine, diagonal_matrix, shortfall};
use crate::params::{Groups, Update};

/// The least variance, as a share of the column's average variance within components. The total
/// would not do: one fill value such as 10²⁰ would put the floor above every real variance.
const OF_WITHIN: f64 = 1e-20;
/// The same, as a share of the column's total variance, for when every component has collapsed.
const OF_TOTAL: f64 = 1e-90;
/// The least standard deviation, as a share of the mean: a few hundred units in its last place.
const OF_MEAN: f64 = 1e-13;
/// The share of a second moment that rounding may leave behind when it is recentred.
const OF_MOMENT: f64 = 1e-13;
/// The least eigenvalue of a correlation matrix.
const OF_DIAGONAL: f64 = 1e-10;
/// The variance of a constant column, as a share of its square. It is the same in every state, and
/// large enough that another value in that column does not drown the other columns in rounding.
const OF_CONSTANT: f64 = 1e-10;

/// One column, pooled over some components.
#[derive(Clone, Copy)]
pub(crate) struct Pooled {
    pub weight: f64,
    pub mean: f64,
    /// About `mean`, without what was guessed for missing cells.
    pub variance: f64,
    /// The part of `variance` that lies within components and is more than rounding.
    pub within: f64,
    /// The mean squared deviation from the components' centres.
    second: f64,
}

impl Pooled {
    pub fn new(components: Components, sums: &[f64], members: Range<usize>, column: usize) -> Self {
        let part = |it: usize| (components.means[it][column], components.column(sums, it, column));
        let parts = members.map(part).filter(|(_, part)| part.weight > 0.0);
        let weight: f64 = parts.clone().map(|(_, part)| part.weight).sum();
        let shares =
            parts.clone().map(|(centre, it)| it.weight / weight * centre + it.first / weight);
        let mean: f64 = shares.sum();
        let (mut variance, mut within, mut second) = (0.0, 0.0, 0.0);
        for (centre, part) in parts {
            let step = part.first / part.weight;
            let (gap, own) = (centre - mean + step, part.second - part.guessed - step * part.first);
            variance += own / weight + part.weight / weight * gap * gap;
            if own / part.weight > noise(centre + step, part.second / part.weight) {
                within += own / weight;
            }
            second += part.second / weight;
        }
        let (variance, within) = (variance.min(f64::MAX), within.min(f64::MAX));
        Self { weight, mean, variance, within, second }
    }

    pub fn is_constant(&self) -> bool {
        self.variance <= self.noise()
    }

    fn noise(&self) -> f64 {
        noise(self.mean, self.second)
    }
}

/// The variance that rounding alone could produce, from this mean and this second moment.
fn noise(mean: f64, second: f64) -> f64 {
    (OF_MEAN * mean).powi(2).max(OF_MOMENT * second)
}

/// The floors for one M-step.
pub(crate) struct Floors<'a> {
    components: Components<'a>,
    sums: &'a [f64],
    /// Each column over all the data.
    pub columns: Vec<Pooled>,
    /// The least variance of each column in any component.
    pub least: Vec<f64>,
    /// The part of that which the user or smoothing chose. Resting on it is no collapse.
    chosen: Vec<f64>,
    scales: Option<Scales<'a>>,
    /// The number of directions in which all the data together lie under the floor.
    flat_directions: OnceCell<usize>,
}

impl<'a> Floors<'a> {
    pub fn new(components: Components<'a>, sums: &'a [f64], update: Update<'a>) -> Self {
        let pooled = |column| Pooled::new(components, sums, 0..components.len(), column);
        let columns: Vec<Pooled> = (0..components.width()).map(pooled).collect();
        let constant_floor = |column: &Pooled| {
            (column.mean.abs() > noise(0.0, column.second).sqrt())
                .then_some(OF_CONSTANT * column.mean * column.mean)
        };
        // A column of zeros has no units, so it borrows those of the others.
        let varying = columns.iter().filter(|column| !column.is_constant());
        let zero_floor = (varying.map(|column| OF_CONSTANT * column.variance).reduce(f64::max))
            .or_else(|| columns.iter().filter_map(constant_floor).reduce(f64::max))
            .unwrap_or(OF_CONSTANT);
        let (chosen, borrowed) =
            (components.least_variances(update), components.borrowed_variance(update));
        let least = columns.iter().zip(&chosen).map(|(column, chosen)| {
            let least = match column.is_constant() {
                true => constant_floor(column).unwrap_or(zero_floor).max(borrowed),
                false => (OF_WITHIN * column.within).max(OF_TOTAL * column.variance),
            };
            least.clamp(chosen.max(f64::MIN_POSITIVE), f64::MAX)
        });
        let (least, scales) = (least.collect(), components.penalised_scales(update));
        Self { components, sums, columns, least, chosen, scales, flat_directions: OnceCell::new() }
    }

    /// The least variance of a column in some groups that share it.
    fn of(&self, groups: &[usize], column: usize) -> f64 {
        if self.columns[column].is_constant() {
            return self.least[column];
        }
        let noise = |&group: &usize| {
            Pooled::new(self.components, self.sums, self.components.members(group), column).noise()
        };
        groups.iter().map(noise).fold(self.least[column], f64::max)
    }

    /// Moves the covariance of `groups` to the best one for `scatter` that its floor allows, and says
    /// whether it has collapsed. Being held up only where all the data are flat, as in a
    /// constant column, is no collapse, unless they are flat everywhere.
    pub fn settle(&self, groups: &[usize], scatter: &Scatter, covariance: &mut [f64]) -> bool {
        let width = self.columns.len();
        let varying = (0..width).filter(|&column| !self.columns[column].is_constant());
        let all_constant = varying.clone().next().is_none();
        let imagined = IMAGINED_ROWS * self.components.columns_per_variance();
        let settle = |place: usize, floor: f64, variance: &mut f64| {
            let (squares, count) = (scatter.squares[place], scatter.counts[place]);
            let scale = self.scales.as_ref().map_or(0.0, |scales| scales.values[place]);
            settle_variance(squares, count, (scale, imagined), floor, variance)
                && floor > self.chosen[place]
        };
        match self.components.covariances.kind {
            CovarianceType::Spherical => {
                let floor = varying.map(|column| self.of(groups, column)).reduce(f64::max);
                let floor = floor.unwrap_or_else(|| self.least.iter().copied().fold(0.0, f64::max));
                settle(0, floor, &mut covariance[0])
            }
            CovarianceType::Diagonal => (0..width).fold(false, |collapsed, column| {
                let held = settle(column, self.of(groups, column), &mut covariance[column]);
                collapsed | (held && (all_constant || !self.columns[column].is_constant()))
            }),
            CovarianceType::Full | CovarianceType::Tied => {
                let count = scatter.counts[0];
                let best: Vec<f64> = scatter.squares.iter().map(|square| square / count).collect();
                if count <= 0.0 || !best.iter().all(|entry| entry.is_finite()) {
                    return false;
                }
                let floor = floor_matrix(&best, width, |column| self.of(groups, column));
                let held = match &self.scales {
                    Some(scales) => settle_smoothed(&best, count, scales, &floor, covariance),
                    None => settle_matrix(&best, &floor, width, covariance),
                };
                let is_chosen =
                    varying.clone().any(|column| self.of(groups, column) == self.chosen[column]);
                let beyond_flat = || all_constant || held == width || held > self.flat_directions();
                held > 0 && !is_chosen && beyond_flat()
            }
        }
    }

    fn flat_directions(&self) -> usize {
        *self.flat_directions.get_or_init(|| {
            let (components, width) = (self.components, self.columns.len());
            let means: Vec<f64> = self.columns.iter().map(|column| column.mean).collect();
            let mut sums = self.sums.to_vec();
            components.shift(&mut sums, components.means.values(), &means.repeat(components.len()));
            let mut total = vec![0.0; width * width];
            for component in 0..components.len() {
                let second = components.moments(&sums, component).second;
                for (index, total) in total.iter_mut().enumerate() {
                    let (i, j) = (index / width, index % width);
                    *total += second[triangle(i.max(j), i.min(j))] / self.columns[0].weight;
                }
            }
            let floor = floor_matrix(&total, width, |column| self.least[column]);
            shortfall(&total, &floor, width).map_or(0, |(_, directions)| directions)
        })
    }
}

impl Covariances {
    /// Raises every `free` variance, in every direction, to the `least` of its column.
    pub(super) fn raise_to(&mut self, least: &[f64], free: &Groups) {
        let width = least.len();
        for &row in free.iter().flatten().filter(|_| least.iter().any(|&least| least > 0.0)) {
            let values = &mut self.values[row];
            if !self.kind.is_matrix() {
                values.iter_mut().zip(least).for_each(|(value, least)| *value = value.max(*least));
                continue;
            }
            let floor = floor_matrix(values, width, |column| least[column]);
            if Factor::new(&combine(values, -1.0, &floor), width).is_none()
                && let Some((lift, _)) = shortfall(values, &floor, width)
            {
                add(values, &lift);
            }
        }
    }
}

/// Says whether the floor holds the variance up. Below the squared `scale`, smoothing adds
/// `imagined` rows of that variance.
fn settle_variance(
    squares: f64,
    count: f64,
    (scale, imagined): (f64, f64),
    floor: f64,
    variance: &mut f64,
) -> bool {
    let own = (squares / count).max(0.0);
    if count <= 0.0 || !own.is_finite() {
        return false;
    }
    let best = own + (scale - own).max(0.0) * imagined / (count + imagined);
    let misfit = |variance: f64| {
        let ratio = (scale / variance).max(1.0);
        count * (variance.ln() + own / variance) + imagined * (ratio - ratio.ln())
    };
    if best >= floor {
        *variance = best;
    } else if *variance >= floor || misfit(floor) <= misfit(*variance) {
        *variance = floor;
    } else {
        *variance = variance.max(best);
    }
    best < floor
}

/// [`settle_matrix`] under the penalty of smoothing, for `count` rows.
fn settle_smoothed(
    best: &[f64],
    count: f64,
    scales: &Scales,
    floor: &[f64],
    covariance: &mut [f64],
) -> usize {
    let (width, old) = (scales.width, covariance.to_vec());
    let widened = scales.widened(best, count, floor);
    let held = settle_matrix(widened.as_deref().unwrap_or(best), floor, width, covariance);
    // The penalty and the floor have different axes, so applying them in turn may miss the optimum.
    let misfit = |matrix: &[f64]| {
        Factor::new(matrix, width)
            .map(|it| count * it.misfit(1.0, best) + 2.0 * scales.penalty(matrix))
    };
    let may_miss = match widened {
        Some(_) => held > 0,
        // A widening by less than the floor is left out, although the penalty still counts.
        None => scales.penalty(covariance) > scales.penalty(&old),
    };
    if may_miss && misfit(covariance) > misfit(&old) {
        covariance.copy_from_slice(&old);
    }
    held
}

/// The diagonal matrix below which a covariance that would be `best` may not go.
fn floor_matrix(best: &[f64], width: usize, least: impl Fn(usize) -> f64) -> Vec<f64> {
    diagonal_matrix(width, |column| least(column).max(OF_DIAGONAL * best[column * (width + 1)]))
}

/// Returns the number of directions in which the floor holds the covariance up.
fn settle_matrix(best: &[f64], floor: &[f64], width: usize, covariance: &mut [f64]) -> usize {
    if Factor::new(&combine(best, -1.0, floor), width).is_some() {
        covariance.copy_from_slice(best);
        return 0;
    }
    let Some((lift, held)) = shortfall(best, floor, width) else { return width };
    let Some(old) = Factor::new(covariance, width) else { return width };
    // Ties go to the new matrix. But the misfit of a nearly singular one is imprecise, and a gain
    // smaller than that may be a loss.
    let (misfit, doubt) = (old.misfit(1.0, best), old.inverse_lower().norm_squared());
    let to_beat = misfit + 1e-14 * (misfit.abs() + width as f64) - 4.0 * f64::EPSILON * doubt;
    let if_better = |lift: Vec<f64>| {
        let candidate = combine(best, 1.0, &lift);
        (Factor::new(&candidate, width)?.misfit(1.0, best) < to_beat).then_some(candidate)
    };
    let with_lowered_floor = || {
        let lowered = combine(floor, -1.0, &shortfall(covariance, floor, width)?.0);
        if_better(shortfall(best, &lowered, width)?.0)
    };
    if let Some(better) = if_better(lift).or_else(with_lowered_floor) {
        covariance.copy_from_slice(&better);
    }
    held
}
