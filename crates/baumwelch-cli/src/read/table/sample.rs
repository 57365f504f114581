//! The names and first cells of a file's columns. They propose how to read it; all rows decide.

use anyhow::{Context, Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cell::{self, is_missing};
use super::dates::DateFormat;
use super::names::folded;
use crate::output::text::{quoted, quoted_list};
use crate::read::input::CellKind;

pub const SAMPLE_ROWS: usize = 2000;

#[derive(Clone)]
pub struct Sample {
    pub names: Vec<String>,
    /// Columns × rows.
    pub cells: Vec<Vec<String>>,
    /// The formats of each column that holds dates.
    pub dates: Vec<Vec<DateFormat>>,
    /// The columns that the file itself marks as an index.
    pub index: Vec<usize>,
    /// The columns with each [`folded`] name.
    by_name: FxHashMap<String, Vec<usize>>,
}

/// The name of a column in a file that has none.
pub fn numbered(column: usize) -> String {
    format!("column{}", column + 1)
}

impl Sample {
    pub fn new(names: Vec<String>, cells: Vec<Vec<String>>) -> Self {
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (column, name) in names.iter().enumerate() {
            by_name.entry(folded(name)).or_default().push(column);
        }
        // R and pandas write no name over the row names, and pandas reads that back as "Unnamed".
        let unnamed = |name: &&String| name.is_empty() || name.starts_with("Unnamed: 0");
        let index = (0..names.iter().take_while(unnamed).count()).collect();
        let mut sample = Self { names, cells, dates: Vec::new(), index, by_name };
        for column in 0..sample.names.len() {
            let texts: Vec<_> = sample.observed(column).take(200).collect();
            sample.dates.push(DateFormat::infer(&texts));
        }
        sample
    }

    /// The position of the column called `name`, if need be in another letter case.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let mut found = self.by_name.get(&folded(name)).cloned().unwrap_or_default();
        if found.iter().any(|&column| self.names[column] == name) {
            found.retain(|&column| self.names[column] == name);
        }
        ensure!(found.len() < 2, "more than one column is called {}", quoted(name));
        Ok(found.pop())
    }

    pub fn require(&self, name: &str) -> Result<usize> {
        self.find(name)?.with_context(|| {
            format!("no column is called {}; there are {}", quoted(name), quoted_list(&self.names))
        })
    }

    pub fn observed(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.cells[column].iter().map(String::as_str).filter(|cell| !is_missing(cell))
    }

    pub fn distinct(&self, column: usize) -> usize {
        self.observed(column).collect::<FxHashSet<_>>().len()
    }

    /// A column of mostly numbers is read as numbers, so that a bad cell is an error. One that
    /// starts with words or with nothing is read as text, and judged once all rows are in.
    pub fn kind(&self, column: usize) -> CellKind {
        let (numbers, words) = cell::count_numbers(self.observed(column));
        if numbers >= words.max(1) { CellKind::Number } else { CellKind::Label }
    }

    /// Whether a long column hardly ever repeats a cell, so that it cannot be labels.
    pub fn never_repeats(&self, column: usize) -> bool {
        let count = self.observed(column).count();
        count >= SAMPLE_ROWS / 2 && 10 * self.distinct(column) > 9 * count
    }

    /// Whether a column gives every step a date or a number, so that an empty row is no step.
    pub fn is_keyed(&self) -> bool {
        let counts_up = |pair: &[String]| match [&pair[0], &pair[1]].map(|it| it.parse::<f64>()) {
            [Ok(one), Ok(next)] => next == one + 1.0,
            _ => false,
        };
        let is_key = |(cells, dates): (&Vec<String>, &Vec<_>)| {
            !dates.is_empty() || (cells.len() > 2 && cells.windows(2).all(counts_up))
        };
        self.names.len() > 1 && self.cells.iter().zip(&self.dates).any(is_key)
    }
}
