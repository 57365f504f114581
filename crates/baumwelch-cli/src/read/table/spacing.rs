//! Judges whether the times in a column are clearly uneven.

use crate::output::text::{brief, quoted};

/// The most gaps that are kept, and the fewest that show anything.
const MOST_GAPS: usize = 1 << 14;
const LEAST_GAPS: usize = 10;
/// A gap within this factor of the median is a usual one, as all months are.
const SLACK: f64 = 1.3;
/// The share of unusual gaps that is clearly uneven. Numbers do not show which of their gaps are
/// weekends, and those are a fifth of the gaps between trading days.
const UNEVEN_DATES: f64 = 0.15;
const UNEVEN_NUMBERS: f64 = 0.3;

/// The times on both sides of a column's first gaps. Dates are in days since 1970.
#[derive(Clone, Default)]
pub struct Spacing(Vec<[f64; 2]>);

/// Whether a gap between dates is a weekend in daily rows, or a night in rows some hours apart.
fn is_closing_time([from, to]: [f64; 2], usual: f64) -> bool {
    // Day 2 was a Saturday.
    let saturdays = |day: f64| ((day - 2.0) / 7.0).floor();
    let is_weekend = usual < SLACK && saturdays(to) > saturdays(from);
    to - from < 4.5 && (is_weekend || (usual < 0.25 && to.floor() > from.floor()))
}

impl Spacing {
    /// Takes in two successive times of a sequence. The first is NaN at its beginning.
    pub fn add(&mut self, before: f64, after: f64) {
        if self.0.len() < MOST_GAPS && !before.is_nan() {
            self.0.push([before.min(after), before.max(after)]);
        }
    }

    /// Whether it is a clock of the rows, unlike the year of monthly ones.
    pub fn tells_rows_apart(&self) -> bool {
        let ties = self.0.iter().filter(|[from, to]| from == to).count();
        self.0.len() >= LEAST_GAPS && 4 * ties < self.0.len()
    }

    /// What to tell the user, if the gaps of the column with this `name` are clearly uneven.
    pub fn complaint(&self, name: &str, are_dates: bool) -> Option<String> {
        let mut gaps = Vec::from_iter(self.0.iter().map(|[from, to]| to - from));
        gaps.sort_unstable_by(f64::total_cmp);
        let usual = *gaps.get(gaps.len() / 2)?;
        let is_usual = |&[from, to]: &[f64; 2]| {
            (usual / SLACK..=usual * SLACK).contains(&(to - from))
                || (are_dates && is_closing_time([from, to], usual))
        };
        let share = self.0.iter().filter(|it| !is_usual(it)).count() as f64 / gaps.len() as f64;
        let (bar, unit) = if are_dates { (UNEVEN_DATES, " days") } else { (UNEVEN_NUMBERS, "") };
        (share > bar).then(|| {
            format!(
                "The times in {} are uneven: {:.0}% of the gaps are far from the usual {}{unit}. This \
                 model takes each row as one equal step; --time-column fits one in continuous time.",
                quoted(name),
                100.0 * share,
                brief(usual)
            )
        })
    }
}
