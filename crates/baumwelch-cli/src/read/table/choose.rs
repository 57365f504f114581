//! Decides which columns of a table to read, and how.

use std::fmt::Write;

use anyhow::{Result, bail};
use rustc_hash::FxHashSet;

use super::cell::{self, is_date, is_missing, is_number};
use super::names::Name;
use super::part::CellKind;
use super::{SAMPLE_ROWS, Sample, folded};
use crate::output::text::{quoted, quoted_list};

/// What a column appears to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Numbers,
    Labels,
    Empty,
    Constant,
    Dates,
    RowNumbers,
    Ids,
    /// Ids that repeat, and so may name sequences.
    Groups,
    /// Numbers that only rise: a clock, or a running total.
    Rising,
}

impl Role {
    fn description(self) -> &'static str {
        match self {
            Self::Numbers => "numbers",
            Self::Labels => "labels",
            Self::Empty => "empty",
            Self::Constant => "one value",
            Self::Dates => "dates or times",
            Self::RowNumbers => "row numbers",
            Self::Ids => "ids or free text",
            Self::Groups => "ids that repeat; for --sequence-column?",
            Self::Rising => "numbers that never fall",
        }
    }
}

impl Sample {
    /// The position of the column called `name`, if need be in another letter case.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let alike =
            self.by_name.get(&folded(name).collect::<String>()).cloned().unwrap_or_default();
        let exact: Vec<_> =
            alike.iter().copied().filter(|&column| self.names[column] == name).collect();
        let found = if exact.is_empty() { alike } else { exact };
        match found[..] {
            [] => Ok(None),
            [column] => Ok(Some(column)),
            _ => bail!("more than one column is called {}", quoted(name)),
        }
    }

    pub fn require(&self, name: &str) -> Result<usize> {
        match self.find(name)? {
            Some(column) => Ok(column),
            None => bail!(
                "no column is called {}; there are {}",
                quoted(name),
                quoted_list(&self.names)
            ),
        }
    }

    /// A column of mostly numbers is one of numbers, so that a bad cell is an error and no label.
    pub fn kind(&self, column: usize) -> CellKind {
        let is_amount =
            |cell: &&str| is_number(cell.trim_matches(['%', '$', '€', '£', '¥', ' ']).as_bytes());
        let numbers = self.observed(column).filter(is_amount).count();
        // Among numbers these stand for gaps, however many there are.
        let is_gap = |cell: &str| numbers > 0 && (cell == "-" || cell::is_gap(cell.as_bytes()));
        let filled = self.observed(column).filter(|cell| !is_gap(cell)).count();
        if 2 * numbers >= filled { CellKind::Number } else { CellKind::Label }
    }

    /// The columns to model when the user named none, apart from those `taken` for other uses.
    ///
    /// `grouped` says that a sequence column was named.
    pub fn features(&self, taken: &[usize], grouped: bool) -> Result<Vec<usize>> {
        let free = (0..self.names.len()).filter(|column| !taken.contains(column));
        let roles: Vec<_> = free.map(|column| (column, self.role(column))).collect();
        let with = |role| roles.iter().filter(move |pair| pair.1 == role).map(|pair| pair.0);
        let (numbers, labels): (Vec<_>, Vec<_>) =
            (with(Role::Numbers).collect(), with(Role::Labels).collect());
        let needs_grouping = !grouped && with(Role::Groups).next().is_some();
        match (numbers.len(), labels.len()) {
            (1.., 0) if !needs_grouping => return Ok(numbers),
            (0, 1) if !needs_grouping => return Ok(labels),
            _ if matches!(roles[..], [(_, Role::Constant)]) => return Ok(vec![roles[0].0]),
            _ => {}
        }
        let mut message = String::from("choose the columns to model with --columns. There are:");
        let width = self.names.iter().map(|name| quoted(name).chars().count()).max().unwrap_or(0);
        for &(column, role) in roles.iter().take(50) {
            let examples: Vec<_> = self.observed(column).take(3).collect();
            let (name, role) = (quoted(&self.names[column]), role.description());
            write!(message, "\n  {name:width$}  {role}: {}", quoted_list(&examples))?;
        }
        bail!(message)
    }

    pub fn observed(&self, column: usize) -> impl Iterator<Item = &str> {
        self.cells[column].iter().map(String::as_str).filter(|cell| !is_missing(cell.as_bytes()))
    }

    fn role(&self, column: usize) -> Role {
        let cells: Vec<_> = self.observed(column).collect();
        let distinct = cells.iter().collect::<FxHashSet<_>>().len();
        let runs = cells.chunk_by(|one, other| one == other).count();
        let name = Name::new(&self.names[column]);
        let numeric = self.kind(column) == CellKind::Number;
        let decimal = cell::infer_decimal(cells.iter().map(|cell| cell.as_bytes()));
        let decimal = decimal.or(Some(cell::Decimal::Point));
        let values = cells.iter().filter_map(|cell| cell::number(cell.as_bytes(), decimal).ok());
        let values: Vec<_> = values.collect();
        let steps: Vec<_> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let mostly = |count: usize| steps.len() >= 4 && 10 * count >= 8 * steps.len();
        let counts_up = mostly(steps.iter().filter(|&&step| step == 1.0).count());
        let ordered = steps.len() >= 9
            && distinct > 2
            && (steps.iter().all(|&step| step >= 0.0) || steps.iter().all(|&step| step <= 0.0));
        let whole = numeric && values.iter().all(|value| value.fract() == 0.0);
        let years = whole && values.iter().all(|value| (1800.0..2200.0).contains(value));
        let dated = name.is_clock() || (years && name.ends_in("year yr"));
        // The same few values, over and over in one order.
        let cycles = whole
            && (2..=cells.len() / 4).contains(&distinct)
            && cells.iter().zip(&cells[distinct..]).all(|(one, other)| one == other);
        match () {
            () if cells.is_empty() => Role::Empty,
            () if dated || 2 * cells.iter().filter(|cell| is_date(cell)).count() > cells.len() => {
                Role::Dates
            }
            () if name.is_id() && distinct < cells.len() => Role::Groups,
            () if name.is_id() => Role::Ids,
            () if (name.is_empty() && column == 0) || name.is_row_number() || counts_up => {
                Role::RowNumbers
            }
            () if distinct == 1
                && cells.len() > 1
                && (!numeric || self.cells[column].len() < SAMPLE_ROWS / 2) =>
            {
                Role::Constant
            }
            // No value comes back once it has been left.
            () if runs == distinct && 3 * runs <= cells.len() && self.names.len() > 1 => {
                Role::Groups
            }
            () if cycles && self.names.len() > 1 => Role::Groups,
            () if numeric && ordered => Role::Rising,
            () if numeric => Role::Numbers,
            () if cells.len() >= 10 && 10 * distinct > 9 * cells.len() => Role::Ids,
            () => Role::Labels,
        }
    }
}
