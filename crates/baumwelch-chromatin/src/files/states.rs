//! How states are ordered, named and labelled.

use std::collections::HashMap;
use std::path::Path;

use crate::Console;
use crate::error::Result;
use crate::files::input::for_each_line;

/// No model or segmentation has more states.
pub(crate) const MOST_STATES: usize = 1000;

/// The rule that numbered the states. Its letter precedes their numbers, as in `E7`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ordering {
    Emission,
    Transition,
    User,
    Fixed,
}

impl Ordering {
    pub fn from_letter(letter: &str) -> Option<Self> {
        let all = [Self::Emission, Self::Transition, Self::User, Self::Fixed];
        all.into_iter().find(|ordering| ordering.letter() == letter)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Emission => "Emission",
            Self::Transition => "Transition",
            Self::User => "User",
            Self::Fixed => "Fixed",
        }
    }

    pub fn letter(self) -> &'static str {
        &self.name()[..1]
    }

    /// The top left cell of a table of states.
    pub fn corner(self) -> String {
        format!("State ({} order)", self.name())
    }
}

/// The states of a model or a segmentation, in the order of a table's rows.
#[derive(Clone)]
pub(crate) struct States {
    pub ordering: Ordering,
    /// What each is printed as: its number, or its text under `-labels`.
    pub names: Vec<String>,
}

impl States {
    /// States 1 to `count`.
    pub fn numbered(ordering: Ordering, count: usize) -> Self {
        Self { ordering, names: (1..=count).map(|number| number.to_string()).collect() }
    }

    /// The names to print: a row `E3 enhancer` of the label file turns `3` into `3_enhancer`.
    pub fn labelled(&self, file: Option<&Path>, console: &dyn Console) -> Result<Vec<String>> {
        let Some(file) = file else { return Ok(self.names.clone()) };
        let mut labels = HashMap::new();
        for_each_line(file, |line| {
            let (state, label) = split_key(line.text(line.bytes)?)
                .ok_or_else(|| line.unexpected(line.bytes, "a state and its label"))?;
            labels.insert(state.to_owned(), label.to_owned());
            Ok(())
        })?;
        let letter = self.ordering.letter();
        let name = |name: &String| match labels.get(&format!("{letter}{name}")).or(labels.get(name))
        {
            Some(label) => format!("{name}_{label}"),
            None => name.clone(),
        };
        let names: Vec<_> = self.names.iter().map(name).collect();
        if names == self.names {
            let file = file.display();
            console.warning(&format!("{file} labels none of the states {letter}1, {letter}2, …"));
        }
        Ok(names)
    }
}

/// Splits a typed row into two cells. Without a tab, the second is all after the first separator.
pub(crate) fn split_key(row: &str) -> Option<(&str, &str)> {
    let row = row.trim();
    let mut cells = row.split('\t').filter(|cell| !cell.is_empty());
    let (key, rest) = cells.next().zip(cells.next()).or_else(|| row.split_once([' ', ',', ';']))?;
    Some((key.trim().trim_matches('"'), rest.trim().trim_matches('"')))
}

/// Splits `E7` or `7` into the ordering, if a letter gives one, and the 0-based state.
pub(crate) fn parse_state(name: &str) -> Option<(Option<Ordering>, usize)> {
    let ordering = name.get(..1).and_then(Ordering::from_letter);
    let number: usize = name[usize::from(ordering.is_some())..].parse().ok()?;
    (1..=MOST_STATES).contains(&number).then(|| (ordering, number - 1))
}
