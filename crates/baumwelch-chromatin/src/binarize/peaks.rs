//! Recognises a BED file of peaks that is about to be counted as reads.
//!
//! A peak would count once, in one bin, and its mark would be called almost nowhere.

use std::path::Path;

use super::bed::Columns;
use super::counts::{Genome, Read};
use crate::error::{Error, Result};
use crate::files::input::{Lines, file_name};

const FORMATS: [&str; 3] = [".narrowpeak", ".broadpeak", ".gappedpeak"];
/// Fewer rows show nothing.
const LEAST_ROWS: usize = 10;
/// These show how wide the rows are.
const FIRST_ROWS: usize = 1000;
/// Among this many fragments of a mammal's genome, in any order, about a hundred overlap.
const MOST_ROWS: usize = 50_000;
/// No peak caller's usual peak is narrower.
const NARROWEST_PEAK: i64 = 100;
/// No sequencer's usual short read is longer.
const LONGEST_READ: i64 = 301;
/// Hardly any fragments of a library are this long.
const LONGEST_FRAGMENT: i64 = 1000;

/// Fails if the first rows of `path` are plainly peaks, or cannot be read as reads.
pub(super) fn refuse(path: &Path, columns: &Columns, genome: &Genome) -> Result<()> {
    // A pipe can be read only once.
    let evidence = if path.is_file() { evidence(path, columns, genome)? } else { None };
    evidence.map_or(Ok(()), |evidence| {
        let advice = "add -peaks, or -reads to count its rows as reads all the same";
        Err(Error::in_file(path, format!("it seems to hold peaks ({evidence}); {advice}")))
    })
}

fn evidence(path: &Path, columns: &Columns, genome: &Genome) -> Result<Option<String>> {
    let name = file_name(path).to_lowercase();
    if FORMATS.iter().any(|format| name.trim_end_matches(".gz").ends_with(format)) {
        return Ok(Some("its name says so".into()));
    }
    let (mut lines, mut rows) = (Lines::open(path)?, Vec::new());
    read_rows(&mut lines, columns, genome, FIRST_ROWS, &mut rows)?;
    let mut widths: Vec<_> = rows.iter().map(|row| row.end - row.start).collect();
    if widths.len() < LEAST_ROWS {
        return Ok(None);
    }
    widths.sort_unstable();
    let (median, upper_quartile) = (widths[widths.len() / 2], widths[widths.len() * 3 / 4]);
    if upper_quartile >= LONGEST_FRAGMENT {
        return Ok(Some(format!(
            "a quarter of its first rows span {upper_quartile} bases or more"
        )));
    }
    let both_strands = rows.iter().any(|row| row.reverse != rows[0].reverse);
    if median < NARROWEST_PEAK || (both_strands && median <= LONGEST_READ) {
        return Ok(None);
    }
    read_rows(&mut lines, columns, genome, MOST_ROWS - FIRST_ROWS, &mut rows)?;
    rows.sort_unstable_by_key(|row| (row.chromosome, row.start));
    let overlap =
        |two: &[Read]| two[0].chromosome == two[1].chromosome && two[0].end > two[1].start;
    let apart = !rows.windows(2).any(overlap);
    Ok(apart.then(|| format!("its rows span about {median} bases and never overlap")))
}

/// Adds what the next `count` lines hold to `rows`.
fn read_rows(
    lines: &mut Lines,
    columns: &Columns,
    genome: &Genome,
    count: usize,
    rows: &mut Vec<Read>,
) -> Result<()> {
    for _ in 0..count {
        let Some(line) = lines.next()? else { break };
        if !line.bytes.starts_with(b"#") {
            rows.extend(columns.read(&line, genome)?);
        }
    }
    Ok(())
}
