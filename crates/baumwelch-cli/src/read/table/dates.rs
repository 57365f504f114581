//! Finds how a column writes its dates and times, and reads them.

use anyhow::{Context, Result, ensure};
use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::{DateTimeParser, Pieces};

use super::cell::{is_number, tells};
use crate::output::text::quoted;

/// The formats of a day, between bars. `_` is the mark that the cell has between the parts.
/// After a `Q` the month stands for a quarter. The empty format is for a time alone.
const DAYS: &str = "%Y_%m_%d|%d_%m_%Y|%m_%d_%Y|%d_%m_%y|%m_%d_%y|%y_%m_%d|%Y%m%d|%Y年%m月%d日|\
    %d_%b_%Y|%d_%B_%Y|%d_%b_%y|%b_%d_%Y|%B_%d_%Y|%Y_%b_%d|%d%b%Y|%b %d, %Y|%b. %d, %Y|%B %d, %Y|\
    %a, %d %b %Y|%a %d %b %Y|%a %b %d %Y|%a %b %d %T %Y|%A, %B %d, %Y|%A, %d %B %Y|%b %d|\
    %Y_%m|%m_%Y|%b_%Y|%B_%Y|%b_%y|%YQ%m|%Y_Q%m|Q%m_%Y|";
const TIMES: &str = "| %T%.f|T%T%.f|, %T| %R|T%R| %I:%M:%S %p| %I:%M %p|T%H%M%S";

pub const DAY: f64 = 86_400.0;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// A `strptime` format.
#[derive(Clone)]
pub struct DateFormat(String);

impl DateFormat {
    /// The formats that read the most of `cells`; none unless they read over half of them.
    ///
    /// There are several where the cells leave it open, as `01/02/2024` does.
    pub fn infer(cells: &[&str]) -> Vec<Self> {
        let first = cells.iter().find(|cell| cell.bytes().any(|byte| byte.is_ascii_digit()));
        let Some(&first) = first.filter(|cell| !is_number(cell)) else { return Vec::new() };
        let mark = first.matches(['-', '/', '.', ' ']).next().unwrap_or("-");
        let days = DAYS.split('|').map(|day| Self(day.replace('_', mark)));
        let days = days.filter(|day| day.read(first.as_bytes()).is_some());
        let with_time = |day: Self| TIMES.split('|').map(move |time| Self(day.0.clone() + time));
        let score = |format: Self| {
            let read = cells.iter().filter_map(|cell| format.read(cell.as_bytes()));
            let (count, bytes) = read.fold((0, 0), |sum, read| (sum.0 + 1, sum.1 + read.1));
            (2 * count > cells.len() && bytes > 0).then_some((bytes, format))
        };
        let scored: Vec<_> = days.flat_map(with_time).filter_map(score).collect();
        let most = scored.iter().map(|pair| pair.0).max();
        scored.into_iter().filter(|pair| Some(pair.0) == most).map(|pair| pair.1).collect()
    }

    /// The seconds since 1970 on the cell's own clock: a time zone after it is ignored.
    pub fn seconds(&self, cell: &[u8]) -> Option<f64> {
        let iso = self.0.starts_with("%Y-%m-%d").then(|| cell.strip_suffix(b"Z").unwrap_or(cell));
        // The parser for ISO 8601 is the faster one.
        let moment = iso.and_then(|cell| DateTimeParser::new().parse_datetime(cell).ok());
        Some(moment.or_else(|| Some(self.read(cell)?.0))?.duration_since(EPOCH).as_secs_f64())
    }

    /// That of numbers such as 20240131.
    pub fn compact() -> Self {
        Self("%Y%m%d".into())
    }

    /// Whether it gives the time between two cells. Days without their year do not.
    pub fn tells_gaps(&self) -> bool {
        self.0.contains(['Y', 'y']) || !self.0.contains('d')
    }

    /// The days since 1970, if it reads the whole of `cell`. An offset from UTC after it counts.
    pub fn days(&self, cell: &[u8]) -> Option<f64> {
        let iso = self.0.starts_with("%Y-%m-%d").then(|| Pieces::parse(cell).ok()).flatten();
        let (moment, offset) = match iso {
            Some(it) => {
                (it.date().to_datetime(it.time().unwrap_or_default()), it.to_numeric_offset())
            }
            None => {
                let (moment, length) = self.read(cell)?;
                let zone = cell[length..].trim_ascii();
                let offset =
                    || ["%z", "%:z"].iter().find_map(|it| BrokenDownTime::parse(it, zone).ok());
                let is_utc = matches!(zone, b"" | b"Z" | b"UTC" | b"GMT");
                (moment, if is_utc { None } else { offset()?.offset() })
            }
        };
        let ahead = offset.map_or(0, |offset| offset.seconds());
        Some((moment.duration_since(EPOCH).as_secs_f64() - f64::from(ahead)) / DAY)
    }

    /// The [`days`](Self::days) of a cell on which all the `formats` agree; NaN if it is missing.
    pub fn agreed_days(formats: &[Self], cell: &[u8]) -> Result<f64> {
        if !tells(cell) {
            return Ok(f64::NAN);
        }
        let shown = || quoted(&String::from_utf8_lossy(cell));
        let mut readings = formats.iter().map(|format| format.days(cell));
        let days = readings.next().flatten();
        ensure!(
            readings.all(|other| other == days),
            "the first rows leave open which part of {} is the day; write dates as YYYY-MM-DD",
            shown()
        );
        days.with_context(|| {
            format!("{} is not a date like the model's other times, such as 2024-01-31", shown())
        })
    }

    /// The moment at the start of `cell`, and the number of its bytes.
    fn read(&self, cell: &[u8]) -> Option<(DateTime, usize)> {
        let (parts, length) = BrokenDownTime::parse_prefix(&self.0, cell).ok()?;
        // `%Y` would take the 31 of 31/01/24 for a year. A date without one gets a leap year.
        let year = Some(parts.year().unwrap_or(2000)).filter(|&year| year >= 1000)?;
        let month =
            parts.month().map_or(1, |it| if self.0.contains('Q') { 3 * it - 2 } else { it });
        let date = Date::new(year, month, parts.day().unwrap_or(1)).ok()?;
        let ends = length == 0 || !cell.get(length).is_some_and(u8::is_ascii_digit);
        ends.then_some((date.to_datetime(parts.to_time().ok()?), length))
    }
}
