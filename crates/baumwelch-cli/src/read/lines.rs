//! The file and the line of each step of a table, for messages.

use anyhow::Result;

use crate::output::text::plain;
use crate::store::{Store, StoreBuilder};

pub struct Lines {
    /// The name and the first row of each file.
    files: Vec<(String, usize)>,
    /// The first row and the first line of each run of rows whose lines follow each other.
    runs: Store<[u64; 2]>,
    /// The row of each step, where the two differ.
    order: Option<Store<usize>>,
}

impl Lines {
    /// Such as "visits.csv: line 8". The `step` counts through all sequences, from 0.
    pub fn place(&self, step: usize) -> String {
        let row = self.order.as_ref().map_or(step, |order| order[step]);
        let (file, _) = &self.files[self.files.partition_point(|it| it.1 <= row) - 1];
        let [first, line] = self.runs[self.runs.partition_point(|it| it[0] <= row as u64) - 1];
        format!("{}: line {}", plain(file), line + (row as u64 - first))
    }
}

#[derive(Default)]
pub struct LinesBuilder {
    files: Vec<(String, usize)>,
    runs: StoreBuilder<[u64; 2]>,
    rows: usize,
}

impl LinesBuilder {
    pub fn start_file(&mut self, name: &str) {
        self.files.push((name.into(), self.rows));
    }

    /// Appends the `lines` of more rows.
    pub fn extend(&mut self, lines: &[u64]) -> Result<()> {
        for run in lines.chunk_by(|line, next| line + 1 == *next) {
            self.runs.extend(&[[self.rows as u64, run[0]]])?;
            self.rows += run.len();
        }
        Ok(())
    }

    /// `order` has the row of each step, where the two differ.
    pub fn finish(self, order: Option<Store<usize>>) -> Result<Lines> {
        Ok(Lines { files: self.files, runs: self.runs.finish()?, order })
    }
}
