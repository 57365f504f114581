//! Viterbi paths with hmmlearn's choice among paths that are equally likely.
//!
//! Such ties are common wherever rows repeat, and rounding decides most of them. The engine cuts
//! sequences into pieces and so rounds differently. This adds the same numbers in the same order.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Numbers, Vector, filled};

/// The log weight of the best paths through a rows × states table of log-likelihoods, and the paths.
///
/// The start and the transitions need not sum to 1. There is a path even if its weight is 0.
#[pyfunction]
pub(crate) fn sequential_viterbi<'py>(
    py: Python<'py>,
    start: Numbers,
    transitions: Numbers,
    logs: Numbers,
    lengths: Vec<usize>,
) -> PyResult<(f64, Vector<'py, i64>)> {
    let [start, moves] = [start, transitions].map(|weights| weights.0.map(f64::ln).into_values());
    let (rows, states) = (logs.0.n_rows(), logs.0.n_columns());
    let total = lengths.iter().try_fold(0, |sum: usize, &length| sum.checked_add(length));
    if states == 0 || start.len() != states || moves.len() != states * states {
        return Err(PyValueError::new_err("the log-likelihoods need a column for each state"));
    }
    if total != Some(rows) || lengths.contains(&0) {
        return Err(PyValueError::new_err("the log-likelihoods need a row for each step"));
    }
    let mut table = logs.0.into_values();
    filled(py, rows, |paths| {
        let mut first = 0;
        let decode = |length: &usize| {
            let best = &mut table[first * states..][..length * states];
            let path = &mut paths[first..][..*length];
            first += length;
            forward(&start, &moves, best);
            trace_back(&moves, best, path)
        };
        Ok(py.detach(|| lengths.iter().map(decode).sum()))
    })
}

/// Turns each log-likelihood into the log weight of the best path up to its step and state.
fn forward(start: &[f64], moves: &[f64], table: &mut [f64]) {
    let mut arrivals = start.to_vec();
    for row in table.chunks_exact_mut(start.len()) {
        for (best, arrival) in row.iter_mut().zip(&mut arrivals) {
            *best += std::mem::replace(arrival, f64::NEG_INFINITY);
        }
        for (best, moves) in row.iter().zip(moves.chunks_exact(start.len())) {
            for (arrival, weight) in arrivals.iter_mut().zip(moves) {
                *arrival = if best + weight > *arrival { best + weight } else { *arrival };
            }
        }
    }
}

/// Returns the path's log weight. A tie goes to the lower state at the end, and the higher before.
fn trace_back(moves: &[f64], table: &[f64], path: &mut [i64]) -> f64 {
    let (end, states) = (path.len() - 1, table.len() / path.len());
    let last = &table[end * states..];
    let (mut state, weight) = last_greatest(last.iter().copied().enumerate().rev());
    path[end] = state as i64;
    for (step, row) in path[..end].iter_mut().zip(table.chunks_exact(states)).rev() {
        let arrivals =
            row.iter().enumerate().map(|(from, best)| (from, best + moves[from * states + state]));
        state = last_greatest(arrivals).0;
        *step = state as i64;
    }
    weight
}

fn last_greatest(weighed: impl Iterator<Item = (usize, f64)>) -> (usize, f64) {
    weighed.fold((0, f64::NEG_INFINITY), |best, next| if next.1 >= best.1 { next } else { best })
}
