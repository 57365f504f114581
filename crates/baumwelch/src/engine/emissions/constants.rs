//! The part of each sequence's log-likelihood that no parameter affects, computed once.

use std::sync::Arc;

use super::likelihoods::{Likelihoods, RowConstant};
use crate::data::Dataset;
use crate::exec::Engine;
use crate::math::add;

/// Cells in one task.
const BLOCK_CELLS: usize = 1 << 16;

/// The sums of some blocks' constants over each sequence.
pub(crate) struct Constants {
    included: Vec<(usize, RowConstant)>,
    pub by_sequence: Vec<f64>,
}

/// What `likelihoods` leaves out of each sequence, if anything.
pub(crate) fn left_out(
    engine: &Engine,
    data: &Dataset,
    likelihoods: &Likelihoods,
) -> Option<Arc<Constants>> {
    let included = likelihoods.constants();
    let derive = || Constants {
        by_sequence: sums_by_sequence(engine, data, &included),
        included: included.clone(),
    };
    (!included.is_empty())
        .then(|| data.memo.get(|known: &Constants| known.included == included, derive))
}

fn sums_by_sequence(
    engine: &Engine,
    data: &Dataset,
    constants: &[(usize, RowConstant)],
) -> Vec<f64> {
    let mut by_sequence = vec![0.0; data.n_sequences()];
    for (part, constant) in
        constants.iter().map(|&(index, constant)| (&data.parts()[index], constant))
    {
        let block = BLOCK_CELLS.div_ceil(part.width());
        let blocks = engine.map((0..data.n_rows()).step_by(block), |first| {
            let (end, first_sequence) = (data.n_rows().min(first + block), data.locate(first).0);
            let mut cells = vec![0.0; part.width()];
            let mut of_row = |row| {
                part.read_row(row, &mut cells);
                constant(&cells)
            };
            let sequences =
                (first_sequence..=data.locate(end - 1).0).map(|sequence| data.rows(sequence));
            let sums: Vec<f64> = sequences
                .map(|rows| (rows.start.max(first)..rows.end.min(end)).map(&mut of_row).sum())
                .collect();
            (first_sequence, sums)
        });
        for (first_sequence, sums) in blocks {
            add(&mut by_sequence[first_sequence..], &sums);
        }
    }
    by_sequence
}
