//! The part of each sequence's log-likelihood that no parameter affects, computed once.

use std::sync::Arc;

use super::likelihoods::Likelihoods;
use crate::{Dataset, Engine, Hmm};

/// Cells in one task.
const BLOCK_CELLS: usize = 1 << 16;

#[derive(Clone, Debug)]
pub(super) struct Constants {
    /// The position and family of each emission that is included.
    emissions: Vec<(usize, &'static str)>,
    by_sequence: Arc<[f64]>,
}

/// What `likelihoods` leaves out of each sequence, if anything.
pub(super) fn left_out(
    engine: &Engine,
    model: &Hmm,
    data: &Dataset,
    likelihoods: &Likelihoods,
) -> Option<Arc<[f64]>> {
    let constant = |index: usize| model.emissions[index].family().log_constant();
    let included = likelihoods.direct_emissions().filter(|&index| constant(index).is_some());
    let emissions: Vec<_> = included.map(|index| (index, model.emissions[index].name())).collect();
    if emissions.is_empty() {
        return None;
    }
    if let Some(known) = data.memo.constants.get().filter(|known| known.emissions == emissions) {
        return Some(known.by_sequence.clone());
    }
    let mut by_sequence = vec![0.0; data.n_sequences()];
    for (part, constant) in
        emissions.iter().filter_map(|&(index, _)| Some((&data.parts()[index], constant(index)?)))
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
            super::likelihoods::add(&mut by_sequence[first_sequence..], &sums);
        }
    }
    let constants = Constants { emissions, by_sequence: by_sequence.into() };
    data.memo.constants.get_or_init(|| constants.clone());
    Some(constants.by_sequence)
}
