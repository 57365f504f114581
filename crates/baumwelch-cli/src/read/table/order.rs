//! Checks, over all rows of a file, that they are the steps of their sequences in order.

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashSet;

use super::cell;
use super::dates::{DAY, DateFormat};
use super::names::{Hint, counts_time};
use super::roles::Distinct;
use super::sample::Sample;
use super::scan::Cells;
use super::spacing::Spacing;
use crate::options::Decimal;
use crate::output::text::quoted;

/// Numbers from here up may be dates such as 20240131, or seconds since 1970.
const LEAST_STAMP: f64 = 1e7;

const SEVERAL_SEQUENCES: &str = "seems to tell several sequences apart; name it in \
    --sequence-column, or say --order file to take all the rows as one sequence";

/// A column that is read only for what it shows of the order of the rows.
pub struct Witness {
    pub index: usize,
    name: String,
    scale: Scale,
}

enum Scale {
    Date(DateFormat),
    /// A number that may be a time. If `steady`, it should never go back.
    Clock {
        decimal: Decimal,
        steady: bool,
    },
    /// A number that is looked at only for its gaps.
    Elapsed(Decimal),
    /// Whose row it is.
    Owner,
}

impl Witness {
    /// The witnesses among `columns`. `grouped` says that no owner is to be looked for.
    pub fn all(sample: &Sample, columns: &[usize], grouped: bool) -> Result<Vec<Self>> {
        let mut witnesses = Vec::new();
        for &index in columns {
            let (name, cells) = (&sample.heading.names[index], sample.observed(index));
            let (hint, dates) = (Hint::of(name), &sample.dates[index]);
            let decimal = cell::infer_decimal(cells.clone()).unwrap_or(Decimal::Point);
            let numbers = cells.clone().filter_map(|cell| cell::parse(cell.as_bytes(), decimal));
            let numbers: Vec<_> = numbers.collect();
            let even = |it: &[f64]| (it[0] - 2.0 * it[1] + it[2]).abs() < 1e-4 * (it[0] - it[1]);
            let counts_down = numbers.len() > 4 && numbers.windows(3).all(even);
            let stamps =
                matches!(numbers[..], [first, .., last] if first > last && last > LEAST_STAMP);
            let is_id = hint == Hint::Owner && numbers.iter().all(|number| number.fract() == 0.0);
            let mut add = |scale| witnesses.push(Self { index, name: name.clone(), scale });
            if !dates.is_empty() {
                dates.iter().cloned().map(Scale::Date).for_each(add);
            } else if !numbers.is_empty() && (hint.is_time() || counts_down || stamps) {
                add(Scale::Clock { decimal, steady: hint == Hint::Calendar });
            } else if is_id && !grouped {
                add(Scale::Owner);
            } else if !numbers.is_empty() && counts_time(name) {
                add(Scale::Elapsed(decimal));
            }
        }
        let steady = witnesses.iter().filter(|witness| witness.is_steady() && !grouped);
        for date in steady.map(|witness| witness.index) {
            if let Some(&column) = columns.iter().find(|&&column| splits(sample, date, column)) {
                bail!("column {} {SEVERAL_SEQUENCES}", quoted(&sample.heading.names[column]));
            }
        }
        Ok(witnesses)
    }

    /// For each cell, a number that orders it among those of its column; NaN if there is none.
    pub fn read(&self, column: &Cells) -> Vec<f64> {
        let mut buffer = Vec::new();
        let values = column.cells.iter().map(|&cell| match &self.scale {
            Scale::Date(format) => {
                cell.seconds().or_else(|| format.seconds(column.text(cell, &mut buffer)))
            }
            Scale::Clock { decimal, .. } | Scale::Elapsed(decimal) => {
                cell.number().or_else(|| cell::parse(column.text(cell, &mut buffer), *decimal))
            }
            Scale::Owner => {
                cell.number().or_else(|| Some(cell::key(column.text(cell, &mut buffer))))
            }
        });
        values.map(|value| value.unwrap_or(f64::NAN)).collect()
    }

    pub fn reads_dates(&self) -> bool {
        matches!(self.scale, Scale::Date(_))
    }

    pub fn is_owner(&self) -> bool {
        matches!(self.scale, Scale::Owner)
    }

    fn is_steady(&self) -> bool {
        matches!(self.scale, Scale::Date(_) | Scale::Clock { steady: true, .. })
    }
}

/// Whether each date has several rows, one for each of the few values in `column`.
fn splits(sample: &Sample, date: usize, column: usize) -> bool {
    let (rows, dates, mut pairs) =
        (&sample.cells[date], sample.distinct(date), FxHashSet::default());
    (3..=2 * rows.len() / 3).contains(&dates)
        && !Hint::of(&sample.heading.names[column]).is_time()
        && sample.dates[column].is_empty()
        && rows.iter().zip(&sample.cells[column]).all(|pair| pairs.insert(pair))
        && dates * sample.distinct(column) <= 2 * rows.len()
}

/// How a witness moves from each row to the next of the same sequence.
#[derive(Clone, Default)]
pub struct Course {
    /// The latest value in each sequence.
    latest: Vec<f64>,
    /// The values of an owner.
    owners: Distinct,
    unread: usize,
    rises: usize,
    falls: usize,
    /// The first line that goes back in time. Within a day clocks may, when summer time ends.
    first_return: Option<u64>,
    spacing: Spacing,
}

impl Course {
    /// Takes in the sequence, the value and the line of more rows.
    pub fn extend(&mut self, witness: &Witness, sequences: &[u32], values: &[f64], lines: &[u64]) {
        let unit = if witness.reads_dates() { DAY } else { 1.0 };
        for ((&sequence, &value), &line) in sequences.iter().zip(values).zip(lines) {
            if value.is_nan() {
                self.unread += 1;
                continue;
            }
            if witness.is_owner() {
                self.owners.number(value);
            }
            if self.latest.len() <= sequence as usize {
                self.latest.resize(sequence as usize + 1, f64::NAN);
            }
            let before = std::mem::replace(&mut self.latest[sequence as usize], value);
            self.spacing.add(before / unit, value / unit);
            self.rises += usize::from(value > before);
            self.falls += usize::from(value < before);
            if value < before && (value / unit).floor() < (before / unit).floor() {
                self.first_return.get_or_insert(line);
            }
        }
    }

    /// Whether it only falls, or falls more often than it rises by more than chance allows.
    fn descends(&self) -> bool {
        let (rises, falls) = (self.rises as f64, self.falls as f64);
        falls > 2.0 && (rises == 0.0 || falls - rises > 3.0 * (falls + rises).sqrt())
    }

    fn ascends(&self) -> bool {
        self.rises > self.falls && self.first_return.is_none()
    }
}

/// One witness for each column, with its course.
fn best_readings<'a>(
    witnesses: &'a [Witness],
    courses: &'a [Course],
) -> Vec<(&'a Witness, &'a Course)> {
    let mut seen: Vec<_> = witnesses.iter().zip(courses).collect();
    // Of the formats of one column, the right one reads the most cells and orders them best.
    seen.sort_by_key(|(witness, it)| (witness.index, it.unread, it.rises.min(it.falls), it.falls));
    seen.dedup_by_key(|(witness, _)| witness.index);
    seen
}

/// A sentence for the user, if the clocks of a file show that its rows are clearly uneven in time.
pub fn uneven_times(witnesses: &[Witness], courses: &[Course]) -> Option<String> {
    let mut clocks = best_readings(witnesses, courses);
    clocks.retain(|(witness, course)| {
        !witness.is_owner()
            && course.rises.min(course.falls) == 0
            && course.spacing.tells_rows_apart()
    });
    // Dates decide where there are any, since a number may only count the visits.
    if clocks.iter().any(|(witness, _)| witness.reads_dates()) {
        clocks.retain(|(witness, _)| witness.reads_dates());
    }
    let mut each =
        clocks.iter().map(|(it, course)| course.spacing.complaint(&it.name, it.reads_dates()));
    each.next()?.filter(|_| each.all(|other| other.is_some()))
}

/// Whether a file is to be read from its last row, as the training data were if `trained_so`.
pub fn is_reversed(witnesses: &[Witness], courses: &[Course], trained_so: bool) -> Result<bool> {
    let mut seen = best_readings(witnesses, courses);
    seen.retain(|(witness, _)| !matches!(witness.scale, Scale::Elapsed(_)));
    for (owner, course) in seen.extract_if(.., |(it, _)| it.is_owner()) {
        let Distinct { count, values, .. } = course.owners;
        ensure!(
            count < 2 || 2 * count > values,
            "column {} {SEVERAL_SEQUENCES}",
            quoted(&owner.name)
        );
    }
    if seen.iter().any(|(witness, course)| witness.is_steady() && course.rises + course.falls > 0) {
        seen.retain(|(witness, _)| witness.is_steady());
    }
    if let Some((witness, _)) = seen.iter().find(|(_, course)| course.ascends()) {
        ensure!(
            witness.is_steady() || !trained_so,
            "column {} rises, but the model was trained with --order reverse; say that again, or \
             --order file",
            quoted(&witness.name)
        );
        return Ok(false);
    }
    for (witness, course) in seen.into_iter().filter(|_| !trained_so) {
        let name = quoted(&witness.name);
        ensure!(
            !course.descends(),
            "column {name} runs from the latest to the earliest; say --order reverse, or --order \
             file to take the rows as they stand"
        );
        if let Some(line) = course.first_return.filter(|_| witness.is_steady()) {
            bail!(
                "line {line}: column {name} goes back in time; sort the rows, group them with \
                 --sequence-column, or say --order file to take them as they stand"
            );
        }
    }
    Ok(trained_so)
}
