//! A table of text with rows for each state.

use serde::Serialize;

use crate::output::text::label;

/// Larger tables are cut short; the model file has everything.
pub const MOST_COLUMNS: usize = 12;

/// A row of names, then a row for each state.
#[derive(Serialize)]
pub struct StateTable {
    pub title: String,
    pub rows: Vec<Vec<String>>,
    /// Whether the cells are words rather than numbers.
    pub wordy: bool,
}

impl StateTable {
    pub(super) fn new(
        title: String,
        states: &[String],
        columns: &[String],
        cell: impl Fn(usize, usize) -> String,
    ) -> Self {
        let shown = columns.len().min(MOST_COLUMNS);
        let header =
            ["state".into()].into_iter().chain(columns[..shown].iter().map(|name| label(name)));
        let row = |(state, name): (usize, &String)| {
            [label(name)].into_iter().chain((0..shown).map(|column| cell(state, column))).collect()
        };
        let title = if shown < columns.len() {
            format!("{title}, the first {shown} of {}", columns.len())
        } else {
            title
        };
        let rows =
            [header.collect()].into_iter().chain(states.iter().enumerate().map(row)).collect();
        Self { title, rows, wordy: false }
    }

    /// Drops the rows of some of the `states`, which have equally many each. One row for all stays.
    pub(super) fn drop_states(&mut self, states: usize, is_dropped: impl Fn(usize) -> bool) {
        let rows_each = (self.rows.len() - 1) / states;
        let is_kept = |row: usize| row.checked_div(rows_each).is_none_or(|it| !is_dropped(it));
        let body = self.rows.split_off(1).into_iter().enumerate();
        self.rows.extend(body.filter(|&(row, _)| is_kept(row)).map(|(_, cells)| cells));
    }
}
