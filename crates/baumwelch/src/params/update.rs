//! What an M-step is to do to the chain or to one emission, and that step for distributions.

use super::hyperparameter::Hyperparameter;
use super::spec::Domain;
use crate::data::Units;
use crate::math::{normalise, sum_of_logs, total};
use crate::matrix::Matrix;

/// The rows of one table that are free, in groups that each share one value. The rest are fixed.
pub(crate) type Groups = Vec<Vec<usize>>;

/// Every one of these rows, each on its own.
pub(crate) fn all_free(rows: usize) -> Groups {
    (0..rows).map(|row| vec![row]).collect()
}

/// Whether a row is free, and shares its value with no other.
pub(crate) fn is_free_alone(groups: &Groups, row: usize) -> bool {
    groups.iter().any(|group| group[..] == [row])
}

/// What smoothing adds to a state's counts in all. It costs at most that much log-likelihood.
pub(crate) const SMOOTHING_ROWS: f64 = 0.01;

/// What an M-step is to do to the chain or to one emission.
#[derive(Clone, Copy)]
pub(crate) struct Update<'a> {
    /// For each table, in the order of the specs.
    pub free: &'a [Groups],
    /// The units of the data, if parameters without a prior are smoothed.
    pub smoothing: Option<&'a Units>,
}

impl<'a> Update<'a> {
    pub fn exact(free: &'a [Groups]) -> Self {
        Self { free, smoothing: None }
    }

    /// Whether any row of this table is free.
    pub fn changes(self, table: usize) -> bool {
        !self.free[table].is_empty()
    }

    /// What smoothing adds to the count of each of a state's `entries` outcomes.
    pub fn pseudocount(self, entries: usize) -> f64 {
        if self.smoothing.is_some() { SMOOTHING_ROWS / entries as f64 } else { 0.0 }
    }
}

/// A Dirichlet prior on each row of a table of distributions, or the smoothing in its place.
pub(crate) struct Dirichlet<'a> {
    concentrations: &'a Hyperparameter,
    smoothing: f64,
    outcomes: usize,
}

impl<'a> Dirichlet<'a> {
    pub fn new(concentrations: &'a Hyperparameter, outcomes: usize, update: Update) -> Self {
        let smoothing = if concentrations.is_one() { update.pseudocount(outcomes) } else { 0.0 };
        Self { concentrations, smoothing, outcomes }
    }

    /// What it adds to the count of entry `index` of the table.
    pub fn pseudocount(&self, index: usize) -> f64 {
        self.concentrations.at(index) - 1.0 + self.smoothing
    }

    /// Replaces the `free` rows by their posterior mode given `counts`, which are shaped like the
    /// table. A row with nothing to go on stays as it is.
    pub fn maximise(&self, table: &mut Matrix, counts: &[f64], free: &Groups) {
        let mut weights = vec![0.0; self.outcomes];
        for rows in free {
            weights.fill(0.0);
            for &row in rows {
                let first = row * self.outcomes;
                for ((index, weight), &now) in (first..).zip(&mut weights).zip(&table[rows[0]]) {
                    *weight +=
                        if now > 0.0 { counts[index] + self.pseudocount(index) } else { 0.0 };
                }
            }
            let total = total(&weights);
            if total > 0.0 {
                for (now, weight) in table[rows[0]].iter_mut().zip(&weights) {
                    *now = Domain::Distribution.accept(*now, weight / total);
                }
                table.copy_first_of(rows);
            }
        }
    }

    /// The log density, up to a constant, of the `free` rows' entries that are not zero.
    pub fn log_density(&self, table: &Matrix, free: &Groups) -> f64 {
        let of_row = |&row: &usize| match self.concentrations {
            Hyperparameter::Same(_) if self.pseudocount(0) == 0.0 => 0.0,
            Hyperparameter::Same(_) => self.pseudocount(0) * sum_of_logs(&table[row]),
            Hyperparameter::Each(_) => {
                let entries =
                    (row * table.n_columns()..).zip(&table[row]).filter(|(_, it)| **it > 0.0);
                entries.map(|(index, entry)| self.pseudocount(index) * entry.ln()).sum()
            }
        };
        free.iter().flatten().map(of_row).sum()
    }
}

/// The derivatives of Σ count × ln probability, for a table of `probabilities`.
pub(crate) fn gradient_of_counts(probabilities: &Matrix, counts: &[f64]) -> Matrix {
    let width = probabilities.n_columns();
    Matrix::from_fn(probabilities.n_rows(), width, |i, j| {
        counts[i * width + j] / probabilities[i][j]
    })
}

/// Makes each row of `table` the shares of its `counts`, with one more spread evenly so that every
/// outcome is possible.
pub(crate) fn start_distributions(table: &mut Matrix, counts: &[f64]) {
    let even = 1.0 / table.n_columns() as f64;
    table.values_mut().iter_mut().zip(counts).for_each(|(entry, count)| *entry = count + even);
    table.rows_mut().for_each(normalise);
}
