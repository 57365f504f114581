//! An ensemble's share of work for each thread.

use std::ops::Range;

use super::rows::EnsembleRows;
use crate::math::{SINGLE_LANES, Singles};

/// The least work, in vector operations, worth handing to a thread, and the most tasks.
const TASK_COST: usize = 80_000;
const MOST_TASKS: usize = 8;
/// A task does at least this much work for each of its sums and tabulated likelihoods.
const COST_PER_SUM: usize = 150;

/// A window of a sequence.
pub(super) struct Span {
    pub rows: Range<usize>,
    pub opens: bool,
    pub closes: bool,
    pub weight: f32,
}

/// Consecutive windows, with their sums in the latest pass.
pub(super) struct Task {
    pub spans: Vec<Span>,
    /// How often each code, if there are any, occurs in them by weight.
    pub counts: Vec<f32>,
    /// α before the first window, and after the last.
    pub entry: Vec<Singles>,
    pub exit: Vec<Singles>,
    /// For each window, β at the row before it; and last, β at the last row.
    pub betas: Vec<Singles>,
    /// The starts, the moves, and each block's sums.
    pub sums: Vec<Singles>,
    pub log_likelihoods: [f64; SINGLE_LANES],
}

/// Cuts the sequences into windows of at most `window` rows, and deals those into tasks.
pub(super) fn tasks(rows: &EnsembleRows, states: usize, window: usize, n_sums: usize) -> Vec<Task> {
    let (data, n_codes) = (rows.data, rows.coded.as_ref().map_or(0, |&(_, count)| count));
    let least_cost = TASK_COST.max(COST_PER_SUM * (n_sums + n_codes * states));
    let count = 1 << (data.n_rows() * rows.cost(states) / least_cost).clamp(1, MOST_TASKS).ilog2();
    let task = |_| Task {
        spans: Vec::new(),
        counts: vec![0.0; n_codes],
        entry: vec![Singles([1.0 / states as f32; SINGLE_LANES]); states],
        exit: vec![Singles::ZERO; states],
        betas: vec![Singles::ONE; states],
        sums: vec![Singles::ZERO; n_sums],
        log_likelihoods: [0.0; SINGLE_LANES],
    };
    let rows_codes = rows.coded.as_ref().map(|(codes, _)| codes);
    let mut tasks: Vec<Task> = (0..count).map(task).collect();
    for (sequence, whole) in data.sequences().enumerate() {
        // A sequence that spans several tasks gives each the same number of windows.
        let windows = whole
            .len()
            .div_ceil(window)
            .next_multiple_of(1.max(count * whole.len() / data.n_rows()));
        let edge = |index: usize| whole.start + index * whole.len() / windows;
        for index in 0..windows {
            let (rows, weight) = (edge(index)..edge(index + 1), data.weight(sequence) as f32);
            let task = &mut tasks[rows.start.midpoint(rows.end) * count / data.n_rows()];
            for &code in rows_codes.map_or(&[][..], |codes| &codes[rows.clone()]) {
                task.counts[code as usize] += weight;
            }
            task.spans.push(Span { rows, opens: index == 0, closes: index + 1 == windows, weight });
            task.betas.extend(std::iter::repeat_n(Singles::ONE, states));
        }
    }
    tasks.retain(|task| !task.spans.is_empty());
    tasks
}
