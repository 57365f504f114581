//! Compares the names of columns, and finds hints in them. A hint never decides without values.

use crate::output::csv::unguarded;

/// Units of the calendar, which may start again.
const UNITS: &str = "year yr month week weekday day hour minute quarter";
const TIMES: &str =
    "date datetime timestamp datum time t ts epoch clock sec secs seconds ms elapsed";
const ROWS: &str = "index idx row rownames rowid step position trial frame period no nr number key";
/// Whatever a sequence belongs to.
const OWNERS: &str = "id uid uuid sequence seq series subject patient participant user session \
    customer station ticker";

/// The name of a column in a file that has none.
pub fn numbered(column: usize) -> String {
    format!("column{}", column + 1)
}

/// A name without its letter case, the spaces around it, and a comment sign or formula guard.
pub fn folded(name: &str) -> String {
    unguarded(name.trim()).trim_start_matches(['#', ' ']).to_lowercase()
}

pub fn same_name(one: &str, other: &str) -> bool {
    folded(one) == folded(other)
}

/// Whether a name such as `years` or `days_since_start` may be that of the time that has passed.
pub fn counts_time(name: &str) -> bool {
    let is_unit =
        |word: &str| "age years months weeks days hours minutes".split(' ').any(|it| it == word);
    name.to_lowercase().split(|letter: char| !letter.is_alphanumeric()).any(is_unit)
}

/// What a name such as `user_id`, `User ID` or `userId` suggests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hint {
    /// A time that never starts again, such as `year` or `timestamp`.
    Calendar,
    /// A unit that does, such as `day_of_week`.
    Cycle,
    /// Any other time, which may be a measurement, such as `response_time`.
    Time,
    Row,
    Owner,
    Nothing,
}

impl Hint {
    pub fn of(name: &str) -> Self {
        let mut spaced = String::new();
        for letter in name.chars() {
            if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
                spaced.push(' ');
            }
            spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
        }
        let is = |word: &str, words: &str| words.split(' ').any(|it| it.eq_ignore_ascii_case(word));
        match spaced.split_whitespace().collect::<Vec<_>>()[..] {
            [.., last] if is(last, "date datetime timestamp") => Self::Calendar,
            [only] if is(only, "year yr") => Self::Calendar,
            [unit] | [unit, "of", _] if is(unit, UNITS) => Self::Cycle,
            [.., last] if is(last, OWNERS) => Self::Owner,
            [.., it, last] if is(it, OWNERS) && is(last, "no nr number code") => Self::Owner,
            [.., last] if is(last, ROWS) => Self::Row,
            ref words if words.iter().any(|word| is(word, TIMES)) => Self::Time,
            _ => Self::Nothing,
        }
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Calendar | Self::Cycle | Self::Time)
    }
}
