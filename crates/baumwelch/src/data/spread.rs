//! How covariates vary, alone and together.

use serde::{Deserialize, Serialize};

use super::covariates::{Covariate, Design};
use super::dataset::Dataset;
use crate::error::{Error, Result};
use crate::matrix::Matrix;

/// A term is collinear if those before it leave less than this share of its variance.
const LEAST_OWN_VARIANCE: f64 = 1e-10;
/// A term takes part in that if its standardised coefficient is larger than this.
const LEAST_PART: f64 = 1e-4;
/// A number is constant if its standard deviation is under this share of its size.
const ROUNDING: f64 = 1e-14;
/// Outliers make up a standard deviation that is this many times the usual distance from the median.
const INFLATED: f64 = 10.0;

/// The means and covariances of a model's covariates in some data. Those of batches add up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CovariateSpread {
    /// Over all rows, and over the first row of each sequence.
    pub(crate) rows: Scatter,
    pub(crate) first_rows: Scatter,
}

/// The weighted moments of every term of every covariate, with no centre taken off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scatter {
    weight: f64,
    means: Vec<f64>,
    /// The sums of products about the means.
    products: Matrix,
}

/// The index of each covariate's first term, and last the number of terms.
fn first_terms(all: &[Covariate]) -> Vec<usize> {
    let ends = all.iter().scan(0, |end, it| {
        *end += it.n_terms();
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

impl CovariateSpread {
    /// The spread of `all` in `data`, which have been checked, past the first `skipped` rows of each
    /// sequence.
    pub(crate) fn new(all: &[Covariate], data: &Dataset, skipped: usize) -> Self {
        let counted = data.sequences().enumerate().map(|(index, rows)| (data.weight(index), rows));
        let counted = counted.map(|(weight, rows)| (weight, rows.start + skipped..rows.end));
        let counted = counted.filter(|(weight, rows)| *weight > 0.0 && !rows.is_empty());
        let each = counted.clone().flat_map(|(weight, rows)| rows.map(move |row| (weight, row)));
        Self {
            rows: Scatter::new(all, data, each),
            first_rows: Scatter::new(all, data, counted.map(|(weight, rows)| (weight, rows.start))),
        }
    }

    /// Takes in the spread of the same covariates in other sequences.
    pub fn add(&mut self, other: &Self) {
        self.rows.add(&other.rows);
        self.first_rows.add(&other.first_rows);
    }

    /// Gives each number its mean and standard deviation as any centre and scale that it lacks. Where
    /// outliers make up those of a number that is named as `robust`, it gets its [`bulk`] in `sample`.
    pub(crate) fn standardise(&self, all: &mut [Covariate], robust: &[&String], sample: &Dataset) {
        let first_terms = first_terms(all);
        for (column, it) in all.iter_mut().enumerate().filter(|(_, it)| it.levels.is_empty()) {
            let term = first_terms[column];
            let (mean, deviation) = (self.rows.means[term], self.rows.deviation(term));
            let (centre, scale) = (robust.contains(&&it.name).then(|| bulk(sample, column)))
                .flatten()
                .filter(|&(_, distance)| deviation > INFLATED * distance)
                .unwrap_or((mean, deviation));
            it.centre.get_or_insert(centre);
            it.scale = it.scale.or(Some(scale).filter(|it| it.is_normal()));
        }
    }
}

/// The median of some values, or the lower of the middle two. It reorders them.
pub(crate) fn median(values: &mut [f64]) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// The median of one covariate of checked `data`, and the median distance from it of the values that
/// differ from it.
fn bulk(data: &Dataset, column: usize) -> Option<(f64, f64)> {
    let counted = data.sequences().enumerate().filter(|&(index, _)| data.weight(index) > 0.0);
    let (rows, covariates) = (counted.flat_map(|(_, rows)| rows), data.covariates()?);
    let mut values = Vec::from_iter(rows.map(|row| covariates.cell(row, column)));
    let centre = median(&mut values)?;
    values.iter_mut().for_each(|value| *value = (*value - centre).abs());
    values.retain(|&distance| distance > ROUNDING * centre.abs());
    Some((centre, median(&mut values)?))
}

impl Scatter {
    fn new(all: &[Covariate], data: &Dataset, rows: impl Iterator<Item = (f64, usize)>) -> Self {
        let first_terms = first_terms(all);
        let size = first_terms[all.len()];
        let (mut total, mut sums, mut products) =
            (0.0, vec![0.0; size], Matrix::filled(size, size, 0.0));
        // Numbers are taken about those of the first row, so that an offset costs no digits.
        let mut origin = vec![0.0; size];
        let (mut cells, mut present) = (vec![0.0; all.len()], Vec::new());
        for (weight, row) in rows {
            data.read_covariates(row, &mut cells);
            present.clear();
            for ((covariate, &term), &cell) in all.iter().zip(&first_terms).zip(&cells) {
                if covariate.levels.is_empty() {
                    origin[term] = if total == 0.0 { cell } else { origin[term] };
                    present.push((term, cell - origin[term]));
                } else if cell > 0.0 {
                    present.push((term + cell as usize - 1, 1.0));
                }
            }
            total += weight;
            for &(term, value) in &present {
                sums[term] += weight * value;
                let products = &mut products[term];
                present.iter().for_each(|&(other, by)| products[other] += weight * value * by);
            }
        }
        let shift = |term: usize| sums[term] / total.max(f64::MIN_POSITIVE);
        Self {
            weight: total,
            means: (0..size).map(|term| origin[term] + shift(term)).collect(),
            products: Matrix::from_fn(size, size, |i, j| products[i][j] - sums[i] * shift(j)),
        }
    }

    fn add(&mut self, other: &Self) {
        let share = other.weight / (self.weight + other.weight).max(f64::MIN_POSITIVE);
        let gaps: Vec<f64> =
            other.means.iter().zip(&self.means).map(|(to, from)| to - from).collect();
        for (i, gap) in gaps.iter().enumerate() {
            self.means[i] += share * gap;
            for (j, by) in gaps.iter().enumerate() {
                self.products[i][j] += other.products[i][j] + self.weight * share * gap * by;
            }
        }
        self.weight += other.weight;
    }

    fn deviation(&self, term: usize) -> f64 {
        (self.products[term][term] / self.weight).max(0.0).sqrt()
    }

    /// Fails if a term of the covariates with these `names` is constant, or is a linear function of
    /// the others. `rows` says in words which rows these are.
    pub fn check_rank(&self, all: &[Covariate], names: &[String], rows: &str) -> Result<()> {
        let (terms, first_terms) = (Design::new(all, names)?.terms, first_terms(all));
        let places =
            terms.iter().map(|it| first_terms[it.column] + it.level.map_or(0, |at| at - 1));
        let places: Vec<usize> = places.collect();
        let fault = |reason| Err(Error::invalid("covariates", reason));
        for (term, &place) in terms.iter().zip(&places) {
            if self.deviation(place) <= ROUNDING * self.means[place].abs() {
                let name = &term.name;
                return fault(format!("{name:?} is the same in {rows}, so it can have no effect"));
            }
        }
        let mut table = Matrix::from_fn(terms.len(), terms.len(), |i, j| {
            let (i, j) = (places[i], places[j]);
            self.products[i][j] / self.weight / self.deviation(i) / self.deviation(j)
        });
        // Gauss-Jordan elimination of the correlations. When a column's turn comes, it holds the
        // term's regression on those before it, and on the diagonal the variance that is left.
        for (pivot, term) in terms.iter().enumerate() {
            let left = table[pivot][pivot];
            if left < LEAST_OWN_VARIANCE {
                let others = (0..pivot).filter(|&other| table[other][pivot].abs() > LEAST_PART);
                let others: Vec<_> = others.map(|it| format!("{:?}", terms[it].name)).collect();
                return fault(format!(
                    "{:?} is collinear with {} in {rows}, so their effects cannot be told apart; \
                     leave one out",
                    term.name,
                    others.join(" and ")
                ));
            }
            let scaled: Vec<f64> = table[pivot].iter().map(|entry| entry / left).collect();
            for row in table.rows_mut() {
                let factor = row[pivot];
                row.iter_mut().zip(&scaled).for_each(|(entry, by)| *entry -= factor * by);
            }
            table[pivot].copy_from_slice(&scaled);
        }
        Ok(())
    }
}
