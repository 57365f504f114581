//! What following or drawing a sequence a row at a time needs in continuous time.

use rand::RngExt;

use crate::dynamics::Clock;
use crate::error::Result;
use crate::math::{Rng, bisect};
use crate::model::Hmm;

/// The `gap` before the row at this `position`, unless that goes back in time.
pub(super) fn checked_gap(clock: &Clock, gap: f64, position: usize) -> Result<f64> {
    if gap >= 0.0 { Ok(gap) } else { Err(clock.time.goes_back(0, position)) }
}

/// If a valid `row` leaves no doubt of its state: that state, and the row as it is modelled.
pub(super) fn exact_row(model: &Hmm, row: &[f64], is_first: bool) -> Option<(usize, Vec<f64>)> {
    let (time, place) = (model.chain.time.as_ref()?, |emission| model.columns_of(emission).start);
    let death = time.deaths.iter().find(|it| row[place(it.emission)] == it.symbol as f64);
    let record = time.recorded.filter(|_| is_first && time.exact_first).map(place);
    let recorded = || record.map(|at| row[at]).filter(|it| !it.is_nan()).map(|it| it as usize);
    let (state, mut row) = (death.map(|it| it.state).or_else(recorded)?, row.to_vec());
    mark_exact_cells(model, state, false, &mut row);
    record.inspect(|&at| row[at] = f64::NAN);
    Some((state, row))
}

/// Makes a row that was drawn in this state exact where the model takes it to be.
pub(super) fn mark_exact_cells(model: &Hmm, state: usize, is_first: bool, cells: &mut [f64]) {
    let Some(time) = &model.chain.time else { return };
    if let Some(recorded) = time.recorded.filter(|_| is_first && time.exact_first) {
        cells[model.columns_of(recorded).start] = state as f64;
    }
    for (index, columns) in model.column_ranges().enumerate() {
        if model.is_silent(state, index) {
            cells[columns].fill(f64::NAN);
        }
    }
}

/// Draws the time of a jump into an absorbing state that is known to happen within a `gap`.
pub(super) fn death_time(clock: &Clock, [from, to]: [usize; 2], gap: f64, rng: &mut Rng) -> f64 {
    let reached = |span: f64| clock.probabilities(span)[from][to];
    let share = rng.random::<f64>() * reached(gap);
    bisect(|span| share - reached(span), 0.0, gap)
}
