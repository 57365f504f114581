//! The gradient of the log-likelihood in any [`Law`].

use super::law::Law;
use super::update::entries;
use crate::matrix::Matrix;

/// The derivatives by each table, given `sums` that were taken under this law.
pub(super) fn gradient<L: Law>(law: &L, sums: &[f64]) -> Vec<Matrix> {
    let (entries, tables) = (entries(law), law.parameters());
    let of_entry = |(index, &values): (usize, &L::Values)| {
        let own = sums[index..].iter().step_by(entries.len());
        L::derivatives(values, &Vec::from_iter(own.copied()))
    };
    let derivatives = Vec::from_iter(entries.iter().enumerate().map(of_entry));
    let (states, width) = (tables[0].1.n_rows(), tables[0].1.n_columns());
    let table = |parameter: usize| {
        Matrix::from_fn(states, width, |i, j| derivatives[i * width + j].as_ref()[parameter])
    };
    (0..tables.len()).map(table).collect()
}
