//! Tells measurements from bookkeeping by all the values of a column.

use std::ops::Range;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::names::Hint;
use crate::read::numbers::Numbers;
use crate::read::rows::Sequences;
use crate::store::Store;

/// A pattern in fewer changes than this may be chance.
const MANY: usize = 9;

/// What a column holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Numbers,
    Labels,
    Constant,
    /// Left out unasked. The text says what it is.
    Bookkeeping(&'static str),
    /// It may be read in two ways, so the user has to choose.
    Doubtful(&'static str),
}

impl Role {
    pub const DATES: Self = Self::Bookkeeping("dates or times");
    pub const IDS: Self = Self::Bookkeeping("ids or free text");
    const ROWS: Self = Self::Bookkeeping("row numbers or a clock");
    const GROUPS: Self = Self::Doubtful("ids that repeat; for --sequence-column?");

    pub fn description(self) -> &'static str {
        match self {
            Self::Numbers => "numbers",
            Self::Labels => "labels",
            Self::Constant => "one value in each sequence",
            Self::Bookkeeping(text) | Self::Doubtful(text) => text,
        }
    }

    /// The role of a column that starts with dates, and has this many more of them than other text.
    pub fn of_dates(surplus: i64) -> Self {
        if surplus >= 0 { Self::DATES } else { Self::Doubtful("dates and other text") }
    }

    /// The role of a column of text, from the keys of its cells.
    pub fn of_text(
        keys: &Numbers,
        hint: Hint,
        is_index: bool,
        sequences: &Sequences,
    ) -> Result<Self> {
        let mut labels = Distinct::default();
        let mut number = |key: f64| if key.is_nan() { key } else { labels.number(key) as f64 };
        let table = Store::build(keys.steps(), 1, |steps, block| {
            block.extend(keys.values(steps).map(&mut number))
        })?;
        if labels.values > MANY && 10 * labels.count > 9 * labels.values {
            return Ok(Self::IDS);
        }
        let values = &Numbers { table: table.into(), width: 1, index: 0, profile: keys.profile };
        Ok(Self::of(values, false, hint, is_index, sequences))
    }

    /// Unless `numeric`, the `values` number labels in order of appearance. `is_index` says that
    /// the file itself marks the column as an index.
    pub fn of(
        values: &Numbers,
        numeric: bool,
        hint: Hint,
        is_index: bool,
        sequences: &Sequences,
    ) -> Self {
        let series = Series { values, sequences };
        let (count, moves) = (series.observed().count(), series.moves(1));
        let whole = series.observed().all(|value| value.fract() == 0.0);
        let distinct = || all_differ(series.observed());
        let (changes, one_way) = (moves.rises + moves.falls, moves.rises.max(moves.falls));
        // A clock with jitter steps back now and then, but never over a thirtieth of the data.
        let drifts = || {
            let far = series.moves((count / sequences.lengths.len() / 30).max(1));
            (one_way >= MANY && 10 * one_way >= 9 * changes)
                || (far.pairs >= MANY && far.rises.max(far.falls) == far.pairs)
        };
        let named_clock = numeric && (hint.is_time() || hint == Hint::Row);
        let named_unit = whole && matches!(hint, Hint::Calendar | Hint::Cycle);
        let in_blocks = || 3 * (changes + 1) <= count && series.never_returns();
        match values {
            _ if count == 0 => Self::Bookkeeping("empty"),
            _ if changes == 0 && 2 * moves.pairs >= count => Self::Constant,
            _ if numeric && moves.pairs >= 4 && 5 * moves.even >= 4 * moves.pairs => Self::ROWS,
            _ if named_clock && changes > 0 && (one_way == changes || drifts()) => Self::ROWS,
            _ if named_unit && (moves.rises >= 2 * moves.falls || series.cycles(count)) => {
                Self::Bookkeeping("a calendar")
            }
            _ if whole && hint == Hint::Owner && distinct() => Self::IDS,
            _ if whole && (hint == Hint::Owner || in_blocks() || series.cycles(count)) => {
                Self::GROUPS
            }
            _ if is_index => Self::ROWS,
            _ if !numeric => Self::Labels,
            _ if named_unit => Self::Doubtful("numbers, or a calendar out of order"),
            _ if drifts() => Self::Doubtful("numbers that run one way: a clock or a total?"),
            _ if whole
                && count > MANY
                && (hint == Hint::Row || series.is_dense(count))
                && distinct() =>
            {
                Self::Doubtful("whole numbers that never repeat: ids?")
            }
            _ => Self::Numbers,
        }
    }
}

/// Numbers values in order of appearance. To bound the memory, any that are not among the first
/// million distinct ones count as new each time.
#[derive(Clone, Default)]
pub struct Distinct {
    numbers: FxHashMap<u64, usize>,
    /// How many values have differed from all before, and how many there have been.
    pub count: usize,
    pub values: usize,
}

impl Distinct {
    pub fn number(&mut self, value: f64) -> usize {
        let number = self.numbers.get(&value.to_bits()).copied().unwrap_or(self.count);
        if number == self.count && number < 1_000_000 {
            self.numbers.insert(value.to_bits(), number);
        }
        (self.count, self.values) = (self.count.max(number + 1), self.values + 1);
        number
    }
}

fn all_differ(values: impl Iterator<Item = f64>) -> bool {
    let mut seen = Distinct::default();
    values.enumerate().all(|(index, value)| seen.number(value) == index)
}

/// A column, cut into its sequences.
struct Series<'a> {
    values: &'a Numbers,
    sequences: &'a Sequences,
}

/// How the values differ from earlier ones of the same sequence.
#[derive(Default)]
struct Moves {
    pairs: usize,
    rises: usize,
    falls: usize,
    /// The changes that equal the one before and are not zero.
    even: usize,
}

impl Series<'_> {
    fn observed(&self) -> impl Iterator<Item = f64> {
        self.within(0..self.values.steps())
    }

    fn within(&self, steps: Range<usize>) -> impl Iterator<Item = f64> {
        self.values.values(steps).filter(|value| !value.is_nan())
    }

    fn moves(&self, lag: usize) -> Moves {
        let (mut moves, mut before) = (Moves::default(), None);
        for (_, steps) in self.sequences.iter() {
            let later = self.within(steps.clone()).skip(lag);
            for change in later.zip(self.within(steps)).map(|(now, then)| now - then) {
                let difference = change - before.replace(change).unwrap_or(change);
                moves.pairs += 1;
                moves.rises += usize::from(change > 0.0);
                moves.falls += usize::from(change < 0.0);
                moves.even += usize::from(difference.abs() < 1e-4 * change.abs());
            }
        }
        moves
    }

    /// Whether no value comes back once it has been left.
    fn never_returns(&self) -> bool {
        let mut last = f64::NAN;
        all_differ(self.observed().filter(|&value| std::mem::replace(&mut last, value) != value))
    }

    /// Whether a few values come over and over in one order.
    fn cycles(&self, count: usize) -> bool {
        let first = self.observed().next();
        let period =
            self.observed().skip(1).position(|it| Some(it) == first).map_or(0, |it| it + 1);
        (2..=count / 4).contains(&period)
            && self.observed().zip(self.observed().skip(period)).all(|(one, other)| one == other)
            && all_differ(self.observed().take(period))
    }

    /// Whether whole numbers lie so close that chance would make about ten pairs of them equal.
    fn is_dense(&self, count: usize) -> bool {
        let range =
            self.observed().fold(f64::MIN, f64::max) - self.observed().fold(f64::MAX, f64::min);
        (count as f64).powi(2) > 20.0 * range
    }
}
