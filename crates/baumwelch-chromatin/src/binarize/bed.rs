//! Streams the reads or peaks of a BED file.

use std::path::Path;

use super::counts::{Counter, Genome, Read};
use crate::error::{Error, Result};
use crate::files::input::{Line, for_each_line};

pub(super) fn count(path: &Path, columns: &Columns, counter: &mut Counter) -> Result<()> {
    for_each_line(path, |line| {
        if let Some(read) = columns.read(&line, counter.genome)? {
            counter.add(read);
        }
        Ok(())
    })
}

/// Where a row's values are, counted from 0.
pub(super) struct Columns {
    /// Those of the chromosome, start, end and strand.
    places: [usize; 4],
    strand: Strand,
    last: usize,
}

#[derive(PartialEq, Eq)]
enum Strand {
    Unused,
    InItsColumn,
    /// In column 6, or in the last of fewer.
    Usual,
}

impl Columns {
    /// `given` are those of the chromosome, start, end and perhaps strand.
    pub fn new(given: &[usize], stranded: bool) -> Self {
        let (strand, place) = match given.get(3) {
            _ if !stranded => (Strand::Unused, 0),
            Some(&place) => (Strand::InItsColumn, place),
            None => (Strand::Usual, 5),
        };
        let places = [given[0], given[1], given[2], place];
        Self { places, strand, last: places.into_iter().fold(0, usize::max) }
    }

    /// The read in `line`, if it lies on a chromosome of `genome`.
    #[inline(always)]
    pub fn read(&self, line: &Line, genome: &Genome) -> Result<Option<Read>> {
        match self.parse(line, genome) {
            Ok(Some(read)) => Ok(Some(read)),
            Ok(None) if self.places[0] == 0 && first_word_ends_at_a_tab(line) => Ok(None),
            first => self.read_at_any_space(line, genome, first),
        }
    }

    /// In a row that mixes tabs and spaces, the chromosome may only seem to be unlisted.
    /// `by_tabs` is what the row gave when split at tabs alone.
    #[cold]
    fn read_at_any_space(
        &self,
        line: &Line,
        genome: &Genome,
        by_tabs: Result<Option<Read>>,
    ) -> Result<Option<Read>> {
        let spaced = line.at_any_space();
        match (by_tabs, self.parse(&spaced, genome)) {
            (_, Ok(Some(read))) => Ok(Some(read)),
            (Ok(_), Err(error)) if self.is_listed(&spaced, genome) => Err(error),
            (Err(_), Ok(None)) if !self.is_listed(line, genome) => Ok(None),
            (by_tabs, _) => by_tabs,
        }
    }

    fn is_listed(&self, line: &Line, genome: &Genome) -> bool {
        line.fields().nth(self.places[0]).and_then(|name| genome.find(name)).is_some()
    }

    #[inline(always)]
    fn parse(&self, line: &Line, genome: &Genome) -> Result<Option<Read>> {
        const NAMES: [&str; 4] = ["the chromosome", "the start", "the end", "the strand"];
        let (mut found, mut last) = ([None; 4], line.bytes);
        for (column, field) in line.fields().take(self.last + 1).enumerate() {
            for (slot, wanted) in found.iter_mut().zip(self.places) {
                if column == wanted {
                    *slot = Some(field);
                }
            }
            last = field;
        }
        let field =
            |index: usize| found[index].ok_or_else(|| line.lacks(self.places[index], NAMES[index]));
        let Some(chromosome) = found[0].and_then(|name| genome.find(name)) else {
            // Rows of other chromosomes are skipped, but they must look like rows.
            return if line.is_browser_header() { Ok(None) } else { field(2).map(|_| None) };
        };
        let (start, end) = (line.coordinate(field(1)?)?, line.coordinate(field(2)?)?);
        let reverse = match self.strand {
            Strand::Unused => Ok(false),
            Strand::InItsColumn => field(3).and_then(|strand| line.is_reverse(strand)),
            Strand::Usual => line.is_reverse(found[3].unwrap_or(last)),
        };
        let advice = "add -peaks if these are peaks, or -center if they are whole fragments";
        let reverse = reverse.map_err(|error| Error::Data(format!("{error}; {advice}")))?;
        Ok(Some(Read { chromosome, start, end, reverse, fragment: None }))
    }
}

/// If so, the first field is the same however the row is split.
fn first_word_ends_at_a_tab(line: &Line) -> bool {
    let end = line.bytes.iter().position(u8::is_ascii_whitespace);
    end.is_some_and(|end| end > 0 && line.bytes[end] == b'\t')
}
