//! ChromHMM's style of command line: single-dash flags, then positional arguments.

use std::fmt::{Display, Write};
use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;

use crate::Console;
use crate::error::{Error, Result};

/// A flag followed by the names of its values, such as `-b binsize`, and what it does.
pub(crate) type Flag = (&'static str, &'static str);

pub(crate) const BIN_SIZE: Flag = ("-b binsize", "bases in a bin (200)");
pub(crate) const GZIP: Flag = ("-gzip", "compress the large outputs");
pub(crate) const LOW_MEMORY: Flag =
    ("-lowmem", "LearnModel rereads its files instead of holding them; the rest never hold them");
pub(crate) const LABELS: Flag = ("-m labelfile", "state labels, in rows like `E3 name`");
pub(crate) const TAG: Flag = ("-i id", "a tag for the names of the outputs");
pub(crate) const IMAGES: &[Flag] =
    &[("-color r,g,b", "colour of the heat maps (8,69,148)"), ("-noimage", "draw no heat maps")];
pub(crate) const OFFSETS: &[Flag] = &[
    ("-s offsetstart", "subtracted from a start to give the first base, counted from 0 (0)"),
    ("-e offsetend", "subtracted from an end to give the last base, counted from 0 (1)"),
];

/// No coordinate, shift or bin size is larger, so that their sums cannot overflow.
pub(crate) const MOST_BASES: i64 = 1 << 40;

pub(crate) struct Command {
    pub name: &'static str,
    pub summary: &'static str,
    pub flags: &'static [&'static [Flag]],
    /// The names of the positional arguments, separated by spaces.
    pub positionals: &'static str,
    pub run: fn(&Arguments) -> Result<()>,
}

impl Command {
    pub fn help(&self) -> String {
        let mut help = format!("{}\n\n{}\n", self.summary, self.usage());
        for (flag, meaning) in self.flags.concat() {
            let _ = write!(help, "\n  {flag:<26} {meaning}");
        }
        help
    }

    fn usage(&self) -> String {
        let flags = if self.flags.is_empty() { "" } else { " [flags]" };
        format!("Usage: baumwelch chromhmm {}{flags} {}", self.name, self.positionals)
    }

    fn refuse(&self, cause: impl Display) -> Error {
        let (usage, name) = (self.usage(), self.name);
        Error::Usage(format!(
            "{cause}\n{usage}\n`baumwelch chromhmm {name} --help` lists the flags."
        ))
    }

    /// How many values `flag` takes, if the command has it.
    fn arity(&self, flag: &str) -> Option<usize> {
        self.flags.concat().iter().find_map(|(syntax, _)| {
            let mut words = syntax.split(' ');
            (words.next() == Some(flag)).then(|| words.count())
        })
    }
}

/// A parsed command line, and the console that the command reports to.
pub(crate) struct Arguments<'a> {
    command: &'a Command,
    flags: Vec<(&'a str, &'a [String])>,
    pub positionals: Vec<&'a str>,
    pub console: &'a dyn Console,
}

/// The command line, with its flags first.
impl Display for Arguments<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "baumwelch chromhmm {}", self.command.name)?;
        for (flag, values) in &self.flags {
            write!(formatter, " {flag}")?;
            values.iter().try_for_each(|value| write!(formatter, " {value}"))?;
        }
        write!(formatter, " {}", self.positionals.join(" "))
    }
}

impl<'a> Arguments<'a> {
    pub fn parse(
        command: &'a Command,
        mut words: &'a [String],
        console: &'a dyn Console,
    ) -> Result<Self> {
        let (mut flags, mut positionals) = (Vec::new(), Vec::new());
        while let [word, rest @ ..] = words {
            words = rest;
            if !word.starts_with('-') {
                positionals.push(word.as_str());
                continue;
            }
            let unknown = || command.refuse(format!("{} has no flag {word}", command.name));
            let arity = command.arity(word).ok_or_else(unknown)?;
            let short = || command.refuse(format!("{word} lacks its value"));
            let values;
            (values, words) = rest.split_at_checked(arity).ok_or_else(short)?;
            flags.push((word.as_str(), values));
        }
        let (expected, given) = (command.positionals.split_whitespace().count(), positionals.len());
        if given != expected {
            let cause = format!("{} takes {expected} arguments, not {given}", command.name);
            return Err(command.refuse(cause));
        }
        Ok(Self { command, flags, positionals, console })
    }

    /// A usage error.
    pub fn refuse(&self, cause: impl Display) -> Error {
        self.command.refuse(cause)
    }

    /// The positional argument `index`, as a path.
    pub fn path(&self, index: usize) -> &'a Path {
        Path::new(self.positionals[index])
    }

    /// The values of `flag`. Given twice, the last counts.
    pub fn values(&self, flag: &str) -> Option<&'a [String]> {
        self.flags.iter().rfind(|(name, _)| *name == flag).map(|&(_, values)| values)
    }

    pub fn has(&self, flag: &str) -> bool {
        self.values(flag).is_some()
    }

    pub fn text(&self, flag: &str) -> Option<&'a str> {
        Some(self.values(flag)?.first()?)
    }

    pub fn file(&self, flag: &str) -> Option<&'a Path> {
        self.text(flag).map(Path::new)
    }

    /// The value of `flag`, which must lie in `range`.
    pub fn number<T>(&self, flag: &str, range: RangeInclusive<T>) -> Result<Option<T>>
    where
        T: FromStr + PartialOrd + std::fmt::Debug,
    {
        self.text(flag).map(|text| self.bounded(flag, text, &range)).transpose()
    }

    /// Parses `text`, which the message calls `name` if it is not a number in `range`.
    pub fn bounded<T>(&self, name: &str, text: &str, range: &RangeInclusive<T>) -> Result<T>
    where
        T: FromStr + PartialOrd + std::fmt::Debug,
    {
        text.parse().ok().filter(|value| range.contains(value)).ok_or_else(|| {
            let kind = if "0.5".parse::<T>().is_ok() { "number" } else { "whole number" };
            let (least, most) = (range.start(), range.end());
            self.refuse(format!("{name} must be a {kind} from {least:?} to {most:?}, not {text}"))
        })
    }

    /// A signed number of bases.
    pub fn bases(&self, flag: &str, default: i64) -> Result<i64> {
        Ok(self.number(flag, -MOST_BASES..=MOST_BASES)?.unwrap_or(default))
    }

    pub fn bin_size(&self) -> Result<i64> {
        Ok(self.number("-b", 1..=i64::from(i32::MAX))?.unwrap_or(200))
    }

    /// The 0-based columns given by `-colfields`, of which there must be `count`.
    pub fn columns(&self, count: RangeInclusive<usize>) -> Result<Option<Vec<usize>>> {
        let Some(list) = self.text("-colfields") else { return Ok(None) };
        let columns = list.split(',').map(|text| self.bounded("-colfields", text, &(0..=1 << 20)));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        if !count.contains(&columns.len()) {
            let (least, given) = (count.start(), columns.len());
            return Err(self.refuse(format!("-colfields needs {least} columns here, not {given}")));
        }
        Ok(Some(columns))
    }

    /// Warns about each of `flags` that was given although, for `reason`, it does nothing.
    pub fn idle(&self, condition: bool, flags: &[&str], reason: &str) {
        for flag in flags.iter().filter(|flag| condition && self.has(flag)) {
            self.console.warning(&format!("{flag} has no effect {reason}"));
        }
    }

    /// Warns about each of `flags` that was given without the flag `needed`.
    pub fn only_with(&self, needed: &str, flags: &[&str]) {
        self.idle(!self.has(needed), flags, &format!("without {needed}"));
    }
}
