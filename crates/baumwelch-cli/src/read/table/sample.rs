//! The names and first cells of a file's columns. They propose how to read it; all rows decide.

use std::iter::repeat;
use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cell::{self, is_missing};
use super::dates::DateFormat;
use super::names::{folded, same_name};
use super::scan::{Heading, Table, Wanted};
use crate::options::{Decimal, EmptyRows};
use crate::output::text::{quoted, quoted_list};
use crate::read::input::{CellKind, Request};

#[derive(Clone)]
pub struct Sample {
    pub heading: Heading,
    /// For each column, its cells in the first rows. Where few of those have a value, its next
    /// values follow, from however far down.
    pub cells: Vec<Vec<String>>,
    /// The formats of each column that starts with dates.
    pub dates: Vec<Vec<DateFormat>>,
    /// The columns with each [`folded`] name.
    by_name: FxHashMap<String, Vec<usize>>,
}

impl Sample {
    pub fn of(table: &mut dyn Table) -> Result<Self> {
        let mut heading = table.heading();
        let width = heading.names.len();
        ensure!(width > 0, "no column has one value in each row");
        let rows = ((1 << 20) / width).clamp(10, 2000);
        let (mut cells, mut lacking) = (vec![Vec::<String>::new(); width], vec![rows / 10; width]);
        let (columns, empty_rows) = (vec![true; width], Some(EmptyRows::Skip));
        let (wanted, mut buffer) =
            (Wanted { columns, rows: false, empty_rows, again: true }, Vec::new());
        table.scan(&wanted, &mut |batches| {
            for (index, (cells, lacking)) in cells.iter_mut().zip(&mut lacking).enumerate() {
                let columns = batches.iter().map(|batch| &batch.columns[index]);
                for (column, &cell) in columns.flat_map(|it| repeat(it).zip(&it.cells)) {
                    let tells = cell::tells(column.text(cell, &mut buffer));
                    if cells.len() >= rows && *lacking == 0 {
                        break;
                    } else if cells.len() < rows || tells {
                        cells.push(column.string(cell));
                        *lacking = lacking.saturating_sub(tells.into());
                    }
                }
            }
            let is_full = cells[0].len() >= rows && lacking.iter().all(|&it| it == 0);
            Ok(if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (column, name) in heading.names.iter().enumerate() {
            by_name.entry(folded(name)).or_default().push(column);
        }
        // R and pandas write no name over the row names, and pandas reads that back as "Unnamed".
        let unnamed = |name: &&String| name.is_empty() || name.starts_with("Unnamed: 0");
        heading.index.extend(0..heading.names.iter().take_while(unnamed).count());
        let dates = cells.iter().map(|cells| {
            let values = cells.iter().map(String::as_str).filter(|cell| cell::tells(cell));
            DateFormat::infer(&Vec::from_iter(values.take(200)))
        });
        Ok(Self { heading, dates: dates.collect(), cells, by_name })
    }

    /// The position of the column called `name`, if need be in another letter case.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let mut found = self.by_name.get(&folded(name)).cloned().unwrap_or_default();
        if found.iter().any(|&column| self.heading.names[column] == name) {
            found.retain(|&column| self.heading.names[column] == name);
        }
        ensure!(found.len() < 2, "more than one column is called {}", quoted(name));
        Ok(found.pop())
    }

    pub fn require(&self, name: &str) -> Result<usize> {
        self.find(name)?.with_context(|| {
            format!(
                "no column is called {}; there are {}",
                quoted(name),
                quoted_list(&self.heading.names)
            )
        })
    }

    pub fn observed(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.cells[column].iter().map(String::as_str).filter(|cell| !is_missing(cell))
    }

    pub fn distinct(&self, column: usize) -> usize {
        self.observed(column).collect::<FxHashSet<_>>().len()
    }

    /// A column of mostly numbers is read as numbers, so that a bad cell is an error.
    pub fn kind(&self, column: usize) -> CellKind {
        let (numbers, words) = cell::count_numbers(self.observed(column));
        if numbers >= words.max(1) { CellKind::Number } else { CellKind::Label }
    }

    /// The formats that read the most cells of a column in full, with their year. There are none
    /// unless it holds dates, which may be numbers such as 20240131.
    pub fn date_formats(&self, column: usize) -> Vec<DateFormat> {
        let cells = || self.observed(column).filter(|cell| cell::tells(cell));
        let read =
            |format: &DateFormat| cells().filter_map(|cell| format.days(cell.as_bytes())).count();
        let is_compact = |cell: &str| cell.len() == 8 && matches!(cell.get(..2), Some("19" | "20"));
        if cells().all(is_compact) && read(&DateFormat::compact()) == cells().count().max(1) {
            return vec![DateFormat::compact()];
        }
        let formats = || self.dates[column].iter().filter(|format| format.tells_gaps());
        let most = formats().map(read).max();
        formats().filter(|format| Some(read(format)) == most).cloned().collect()
    }

    /// The decimal mark of the numbers in `columns`, unless the file leaves it open.
    pub fn decimal(
        &self,
        columns: impl Iterator<Item = usize> + Clone,
        request: &Request,
    ) -> Option<Decimal> {
        let Some(separator) = self.heading.separator else { return Some(Decimal::Point) };
        let cells = columns.flat_map(|column| self.observed(column));
        // Countries that separate cells by semicolons also write a thousand as 1.000.
        let open = separator == b';' || cells.clone().any(|cell| cell.contains(','));
        let otherwise = if open { request.usual.decimal } else { Some(Decimal::Point) };
        request.reading.decimal.or_else(|| cell::infer_decimal(cells)).or(otherwise)
    }

    /// A spreadsheet's last row of totals would be modelled as one huge observation.
    pub fn refuse_total(&self, first_cell: &str, line: u64) -> Result<()> {
        let word = first_cell.trim_matches([' ', '"', ':']);
        let totals = ["total", "totals", "grand total", "sum", "mean", "average"];
        let is_total = match self.dates[0].is_empty() {
            true => totals.iter().any(|total| same_name(word, total)),
            false => word.chars().all(char::is_alphabetic) && cell::tells(word),
        };
        let is_label = self.observed(0).filter(|&cell| cell == word).count() > 1;
        ensure!(
            is_label || !is_total || self.heading.separator.is_none(),
            "line {line}: the last row starts with {}; remove it",
            quoted(word)
        );
        Ok(())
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
        self.heading.names.len() > 1 && self.cells.iter().zip(&self.dates).any(is_key)
    }
}
