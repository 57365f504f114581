//! Finds signs, in the first rows of a table, that they are not the steps of a sequence in order.

use std::cmp::Ordering;

use anyhow::{Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Sample;
use super::cell::is_date;
use super::names::Name;
use crate::output::text::quoted;

/// A year, a month and a day, or as many of them as there are; then the time of day.
type Moment = (Vec<u64>, Vec<u64>);

/// How a column of dates moves from each row to the next of the same sequence.
#[derive(Default)]
struct Course<'a> {
    rises: usize,
    falls: usize,
    /// The first two cells that go back to an earlier day. Clocks may go back within one.
    first_return: Option<[&'a str; 2]>,
}

impl Sample {
    /// Fails where dates go back, or where rows seem to be of several sequences and `sequence`
    /// names no column. The columns that the user `named` are taken to be what they are used as.
    pub fn check_order(&self, sequence: Option<usize>, named: &[usize]) -> Result<()> {
        let named: FxHashSet<_> = named.iter().copied().chain(sequence).collect();
        let others: Vec<_> = (0..self.names.len()).filter(|index| !named.contains(index)).collect();
        let dates: Vec<_> =
            others.iter().copied().filter(|&column| self.holds_dates(column)).collect();
        let is_id = |column: usize| {
            self.is_repeating_id(column) || dates.iter().any(|&date| self.splits(date, column))
        };
        if sequence.is_none()
            && let Some(&column) = others.iter().find(|&&column| is_id(column))
        {
            bail!(
                "column {} seems to tell several sequences apart; name it in --sequence-column, \
                 or say --order file to take all the rows as one sequence",
                quoted(&self.names[column])
            );
        }
        let courses: Vec<_> = dates.iter().map(|&date| self.course(date, sequence)).collect();
        if courses.iter().any(|course| course.rises > 0 && course.first_return.is_none()) {
            return Ok(());
        }
        for (&date, course) in dates.iter().zip(courses) {
            let name = quoted(&self.names[date]);
            if course.rises == 0 && course.falls > 2 {
                bail!(
                    "column {name} runs from the latest to the earliest; say --order reverse, or \
                     --order file to take the rows as they stand"
                );
            }
            if let Some([from, to]) = course.first_return.map(|cells| cells.map(quoted)) {
                bail!(
                    "column {name} goes back from {from} to {to}; sort the rows, group them with \
                     --sequence-column, or say --order file to take them as they stand"
                );
            }
        }
        Ok(())
    }

    fn holds_dates(&self, column: usize) -> bool {
        self.observed(column).next().is_some_and(|cell| {
            (is_date(cell) || Name::new(&self.names[column]).is_calendar())
                && moment(cell, true).is_some()
        })
    }

    fn is_repeating_id(&self, column: usize) -> bool {
        let ids = || self.observed(column).filter(|&cell| cell != self.names[column]);
        Name::new(&self.names[column]).is_owner()
            && (2..=ids().count() / 2).contains(&ids().collect::<FxHashSet<_>>().len())
    }

    /// Whether each date has several rows, one for each of the few values in `column`.
    fn splits(&self, date: usize, column: usize) -> bool {
        let (dates, cells) = (&self.cells[date], &self.cells[column]);
        let is_clock = Name::new(&self.names[column]).is_clock()
            || cells.first().is_none_or(|cell| cell.contains(':'));
        let mut pairs = FxHashSet::default();
        let count = |cells: &[String]| cells.iter().collect::<FxHashSet<_>>().len();
        !is_clock
            && dates.iter().zip(cells).all(|pair| pairs.insert(pair))
            && (3..=2 * dates.len() / 3).contains(&count(dates))
            && count(dates) * count(cells) <= 2 * dates.len()
    }

    /// The course of `date`, with the day before the month or after it, whichever is in order.
    fn course(&self, date: usize, sequence: Option<usize>) -> Course<'_> {
        let read = |day_first: bool| {
            let (mut course, mut latest) = (Course::default(), FxHashMap::default());
            for (row, cell) in self.cells[date].iter().enumerate() {
                let Some(now) = moment(cell, day_first) else { continue };
                let owner = sequence.and_then(|column| self.cells[column].get(row));
                let Some((before, text)) = latest.insert(owner, (now.clone(), &cell[..])) else {
                    continue;
                };
                match now.cmp(&before) {
                    Ordering::Greater => course.rises += 1,
                    Ordering::Less => course.falls += 1,
                    Ordering::Equal => {}
                }
                if now.0 < before.0 {
                    course.first_return.get_or_insert([text, &cell[..]]);
                }
            }
            course
        };
        let [one, other] = [true, false].map(read);
        std::cmp::min_by_key(one, other, |course| (course.falls.min(course.rises), course.falls))
    }
}

/// Reads `2024-01-31 09:00`, `31.01.2024`, `1/31/2024`, `20240131` or a year, for comparing only.
fn moment(cell: &str, day_first: bool) -> Option<Moment> {
    let (date, time) = cell.split_once([' ', 'T']).unwrap_or((cell, ""));
    let parts: Vec<_> = date.split(['-', '/', '.']).collect();
    let date = match parts[..] {
        // A fraction of a year or of a second.
        [whole, _] if date.contains('.') && whole.len() >= 4 => vec![whole],
        [year, ..] if year.len() >= 4 => parts,
        [day, month, year] if year.len() == 4 && day_first => vec![year, month, day],
        [month, day, year] if year.len() == 4 => vec![year, month, day],
        [month, year] if year.len() == 4 => vec![year, month],
        _ => return None,
    };
    let time = time.split(|letter: char| !letter.is_ascii_digit());
    let date = date.into_iter().map(|part| part.parse().ok()).collect::<Option<_>>()?;
    Some((date, time.filter_map(|part| part.parse().ok()).collect()))
}
