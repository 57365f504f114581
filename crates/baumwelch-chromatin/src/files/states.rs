//! How states are ordered, named and labelled.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use crate::Console;
use crate::error::{Result, quote};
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

    /// The names to print, given the label file.
    pub fn labelled(&self, file: Option<&Path>, console: &dyn Console) -> Result<Vec<String>> {
        Labels::apply(file, self.ordering.letter(), &self.names, console)
    }
}

/// A label file, whose row `E3 enhancer` or `3 enhancer` turns the name `3` into `3_enhancer`.
pub(crate) struct Labels<'a> {
    path: &'a Path,
    by_key: HashMap<String, String>,
}

impl<'a> Labels<'a> {
    pub fn read(path: &'a Path) -> Result<Self> {
        let mut by_key = HashMap::new();
        for_each_line(path, |line| {
            let (state, label) = split_key(line.text(line.bytes)?)
                .ok_or_else(|| line.unexpected(line.bytes, "a state and its label"))?;
            by_key.insert(state.to_owned(), label.to_owned());
            Ok(())
        })?;
        Ok(Self { path, by_key })
    }

    /// Labels `names` from `file`, whose keys are the names with or without `letter`.
    pub fn apply(
        file: Option<&'a Path>,
        letter: &str,
        names: &[String],
        console: &dyn Console,
    ) -> Result<Vec<String>> {
        let Some(file) = file else { return Ok(names.to_vec()) };
        let keys = |row: usize| vec![format!("{letter}{}", names[row]), names[row].clone()];
        Ok(Self::read(file)?.label(names, keys, console))
    }

    /// Gives each of `names` the label of the first of its `keys` that has one.
    pub fn label(
        &self,
        names: &[String],
        keys: impl Fn(usize) -> Vec<String>,
        console: &dyn Console,
    ) -> Vec<String> {
        let mut unused: BTreeSet<_> = self.by_key.keys().collect();
        let label = |(row, name): (usize, &String)| {
            let found = keys(row).iter().find_map(|key| self.by_key.get_key_value(key));
            let Some((key, label)) = found else { return name.clone() };
            unused.remove(key);
            format!("{name}_{label}")
        };
        let labelled: Vec<_> = names.iter().enumerate().map(label).collect();
        let (file, bare) =
            (self.path.display(), names.iter().zip(&labelled).find(|it| it.0 == it.1));
        if labelled == names {
            let key = &keys(0)[0];
            console.warning(&format!("{file} labels none of the states; a key is like {key}"));
        } else if let Some(((name, _), key)) = bare.zip(unused.first()) {
            let key = quote(key);
            console.warning(&format!(
                "{file} has no label for {name}, and its key {key} names no state"
            ));
        }
        labelled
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
