//! A genome cut into segments of one state each, and its BED file.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use crate::error::{Error, Result, quote};
use crate::files::input::{Line, for_each_line};
use crate::files::output::Outputs;
use crate::files::states::{MOST_STATES, Ordering, States, parse_state};

/// Bases `start..end` are in the 0-based `state`.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub start: i64,
    pub end: i64,
    pub state: usize,
}

pub(crate) struct Segmentation {
    pub states: States,
    /// Each has at least one segment. Its segments ascend and do not overlap.
    pub chromosomes: Vec<(String, Vec<Segment>)>,
}

impl Segmentation {
    /// Reads rows of `chromosome start end state`, whose starts are multiples of `bin_size`.
    /// With `free_text` a state is any label; otherwise it is like `E7` or `7`.
    pub fn read(path: &Path, bin_size: i64, free_text: bool) -> Result<Self> {
        let mut chromosomes = IndexMap::<String, Vec<Segment>>::new();
        let mut names = Names { free_text, seen: IndexSet::new() };
        for_each_line(path, |line| {
            if line.is_browser_header() {
                return Ok(());
            }
            let (chromosome, segment) = line.either_way(0, |line| names.parse(line))?;
            if segment.start % bin_size != 0 {
                let cause = format!("the start is no multiple of the bin size {bin_size}; set -b");
                return Err(line.error(cause));
            }
            match chromosomes.get_mut(chromosome) {
                Some(segments) => segments.push(segment),
                None => drop(chromosomes.insert(chromosome.to_owned(), vec![segment])),
            }
            Ok(())
        })?;
        if chromosomes.is_empty() {
            return Err(Error::in_file(path, "the file has no segments"));
        }

        let (states, rows) = names.into_states(path)?;
        for (name, segments) in &mut chromosomes {
            segments.iter_mut().for_each(|segment| segment.state = rows[segment.state]);
            segments.sort_by_key(|segment| segment.start);
            if let Some(pair) = segments.windows(2).find(|pair| pair[0].end > pair[1].start) {
                let cause = format!("two segments overlap at {}:{}", quote(name), pair[1].start);
                return Err(Error::in_file(path, cause));
            }
        }
        Ok(Self { states, chromosomes: chromosomes.into_iter().collect() })
    }

    /// Writes the BED file, and returns its path.
    pub fn write(&self, path: &Path, outputs: &Outputs) -> Result<PathBuf> {
        let letter = self.states.ordering.letter();
        outputs.bulk(path, |sink| {
            for (chromosome, segments) in &self.chromosomes {
                for Segment { start, end, state } in segments {
                    writeln!(sink, "{chromosome}\t{start}\t{end}\t{letter}{}", state + 1)?;
                }
            }
            Ok(())
        })
    }
}

/// The distinct texts of the state column, in order of first appearance.
struct Names {
    free_text: bool,
    seen: IndexSet<String>,
}

impl Names {
    /// The segment's state indexes `seen`.
    fn parse<'a>(&mut self, line: &Line<'a>) -> Result<(&'a str, Segment)> {
        let mut fields = line.fields();
        let mut next = |column, what| fields.next().ok_or_else(|| line.lacks(column, what));
        let chromosome = line.text(next(0, "the chromosome")?)?;
        let start = line.coordinate(next(1, "the start")?)?;
        let end = line.coordinate(next(2, "the end")?)?;
        let name = line.text(next(3, "the state")?)?;
        if start < 0 || end <= start {
            return Err(line.error(format!("{start} to {end} is no stretch of a chromosome")));
        }
        let state = match self.seen.get_index_of(name) {
            Some(state) => state,
            None if !self.free_text && parse_state(name).is_none() => {
                let what = format!(
                    "a state like E7, up to {MOST_STATES} (enrichments take any text with -labels)"
                );
                return Err(line.unexpected(name, &what));
            }
            None if self.seen.len() == MOST_STATES => {
                return Err(line.error(format!("more than {MOST_STATES} different states")));
            }
            None => self.seen.insert_full(name.to_owned()).0,
        };
        Ok((chromosome, Segment { start, end, state }))
    }

    /// The states in table order, and the row of each name seen.
    fn into_states(self, path: &Path) -> Result<(States, Vec<usize>)> {
        if self.free_text {
            // Labels with a numeric prefix sort among the places that such labels hold.
            let prefix = |&index: &usize| self.seen[index].split('_').next()?.parse::<u64>().ok();
            let places: Vec<_> = (0..self.seen.len()).filter(|i| prefix(i).is_some()).collect();
            let mut sorted = places.clone();
            sorted.sort_by_key(prefix);
            let mut rows: Vec<_> = (0..self.seen.len()).collect();
            sorted.iter().zip(&places).for_each(|(&index, &place)| rows[index] = place);
            let mut names = vec![String::new(); rows.len()];
            self.seen.into_iter().zip(&rows).for_each(|(name, &row)| names[row] = name);
            return Ok((States { ordering: Ordering::User, names }, rows));
        }
        let (orderings, rows): (Vec<_>, Vec<_>) =
            self.seen.iter().filter_map(|name| parse_state(name)).unzip();
        if let Some(other) = orderings.iter().position(|&ordering| ordering != orderings[0]) {
            let (first, other) = (&self.seen[0], &self.seen[other]);
            let cause = format!("{first} and {other} differ in their letter");
            return Err(Error::in_file(path, cause));
        }
        let count = rows.iter().max().map_or(0, |last| last + 1);
        Ok((States::numbered(orderings[0].unwrap_or(Ordering::User), count), rows))
    }
}
