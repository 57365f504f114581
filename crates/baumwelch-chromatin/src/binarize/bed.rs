//! Streams the reads or peaks of a BED file.

use std::path::Path;

use super::counts::{Counter, Read};
use crate::error::Result;
use crate::files::input::for_each_line;

/// `columns` are those of the chromosome, start, end and perhaps strand.
/// Without the last, the strand is in column 6, or in the last of fewer.
pub(super) fn count(path: &Path, columns: &[usize], counter: &mut Counter) -> Result<()> {
    const NAMES: [&str; 4] = ["the chromosome", "the start", "the end", "the strand"];
    let stranded = counter.placement.needs_strand();
    let strand_column = columns.get(3).copied().filter(|_| stranded);
    let needed = [columns[0], columns[1], columns[2], strand_column.unwrap_or(0)];
    let guessed = if stranded && strand_column.is_none() { 5 } else { 0 };
    let last_column = needed.into_iter().fold(guessed, usize::max);
    for_each_line(path, |line| {
        let (mut found, mut guess) = ([None; 4], line.bytes);
        for (column, field) in line.fields().take(last_column + 1).enumerate() {
            for (slot, wanted) in found.iter_mut().zip(needed) {
                if column == wanted {
                    *slot = Some(field);
                }
            }
            if column <= guessed {
                guess = field;
            }
        }
        let field =
            |index: usize| found[index].ok_or_else(|| line.lacks(needed[index], NAMES[index]));
        let Some(chromosome) = found[0].and_then(|name| counter.genome.find(name)) else {
            // Rows of other chromosomes are skipped, but they must look like rows.
            return if line.is_browser_header() { Ok(()) } else { field(2).map(drop) };
        };
        let (start, end) = (line.coordinate(field(1)?)?, line.coordinate(field(2)?)?);
        let reverse = match strand_column {
            Some(_) => line.is_reverse(field(3)?)?,
            None => stranded && line.is_reverse(guess)?,
        };
        counter.add(Read { chromosome, start, end, reverse, fragment: None });
        Ok(())
    })
}
