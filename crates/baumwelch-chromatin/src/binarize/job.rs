//! Counts the reads of one cell at a time, and writes its binary and signal files.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::counts::{Counter, Counts, Genome, Placement};
use super::shares::{self, Share};
use super::table::{self, Cell, Pool};
use super::threshold::{Caller, Rule, Totals};
use crate::error::Result;
use crate::files::bins::{BinWriter, Header, MISSING, blank_calls, end_row, set_call};
use crate::flags::Arguments;
use crate::parallel;

/// Gives the counter the reads of one file.
pub(super) type CountFile<'a> = &'a (dyn Fn(&Path, &mut Counter) -> Result<()> + Sync);

pub(super) struct Job<'a> {
    pub arguments: &'a Arguments<'a>,
    pub count_file: CountFile<'a>,
    pub genome: Genome,
    pub placement: Placement,
    pub rule: Rule,
    pub writer: BinWriter<'a>,
}

/// The counts of each pool of a cell, by chromosome.
type Pooled<'a> = BTreeMap<&'a Pool<'a>, Vec<Counts>>;

/// One mark of one cell. Counts are by chromosome.
struct Column<'a> {
    /// None if the cell lacks the mark.
    reads: Option<&'a [Counts]>,
    /// None if no mark of the cell has a control.
    control: Option<&'a [Counts]>,
    totals: Totals,
}

impl Job<'_> {
    /// Writes the files of every cell of `rows`, in the subdirectory `set` of each output.
    /// Returns how many chromosomes that made.
    pub fn binarize(&self, rows: &[table::Row], set: &str) -> Result<usize> {
        let marks = table::marks(rows);
        table::cells(rows, &marks).iter().map(|cell| self.binarize_cell(cell, &marks, set)).sum()
    }

    fn binarize_cell(&self, cell: &Cell, marks: &[String], set: &str) -> Result<usize> {
        let warn = |text: &str| self.arguments.console.warning(&format!("{} {text}", cell.name));
        let has_controls = cell.controls.iter().any(|pool| !pool.is_empty());
        if has_controls && self.placement.peaks {
            warn("has controls, which have no effect with -peaks");
        }
        let controls = if has_controls && !self.placement.peaks { &cell.controls[..] } else { &[] };
        for (mark, _) in marks.iter().zip(&cell.reads).filter(|(_, pool)| pool.is_empty()) {
            warn(&format!("has no file for {mark}, which is marked as missing"));
        }

        // Each distinct pool is read once: marks often share their control.
        let pools: BTreeSet<&Pool> = cell.reads.iter().chain(controls).collect();
        let counts = parallel::try_map(pools.iter().copied(), |pool| self.count(pool))?;
        let counts: Pooled = pools.into_iter().zip(counts).collect();
        let covered =
            |pools: &[Pool], at: usize| pools.iter().any(|pool| counts[pool][at].total > 0);
        let wanted = |&at: &usize| {
            let controlled = controls.is_empty() || covered(controls, at);
            // The job for one piece writes it for every chromosome, as ChromHMM's does.
            self.writer.only_piece.is_some() || (covered(&cell.reads, at) && controlled)
        };
        let chromosomes: Vec<_> = (0..self.genome.chromosomes.len()).filter(wanted).collect();
        if chromosomes.is_empty() {
            warn("gets no files: no chromosome has its reads and, if it has controls, theirs");
        }

        let columns = self.columns(&cell.reads, controls, &counts, &chromosomes);
        let write = |&at: &usize| self.write_chromosome(cell, marks, &columns, at, set);
        let shares = parallel::try_map(chromosomes.iter(), write)?;
        let advice =
            if self.placement.peaks { "" } else { "; if its file holds peaks, add -peaks" };
        shares::report(cell.name, marks, &shares, advice, self.arguments.console);
        Ok(chromosomes.len())
    }

    /// Each mark's counts, with their totals over `chromosomes`.
    fn columns<'a>(
        &self,
        reads: &'a [Pool],
        controls: &'a [Pool],
        counts: &'a Pooled,
        chromosomes: &[usize],
    ) -> Vec<Column<'a>> {
        let mut weights = BTreeMap::new();
        let column = |(mark, pool): (usize, &'a Pool)| {
            let control = controls.get(mark).map(|pool| &counts[pool][..]);
            let weight = weights.entry(controls.get(mark));
            let weight = *weight.or_insert_with(|| self.total_weight(control, chromosomes));
            let count = chromosomes.iter().map(|&at| counts[pool][at].total).sum::<u64>() as f64;
            let reads = (!pool.is_empty()).then(|| &counts[pool][..]);
            Column { reads, control, totals: Totals { count, weight } }
        };
        reads.iter().enumerate().map(column).collect()
    }

    fn count(&self, pool: &Pool) -> Result<Vec<Counts>> {
        let mut counter = Counter::new(&self.genome, &self.placement);
        for path in pool {
            let before = counter.total();
            (self.count_file)(path, &mut counter)?;
            if counter.total() == before {
                let (path, sizes) = (path.display(), self.arguments.positionals[0]);
                let text = format!(
                    "nothing in {path} lies on a chromosome of {sizes}; do the names match?"
                );
                self.arguments.console.warning(&text);
            }
        }
        Ok(counter.counts)
    }

    fn total_weight(&self, control: Option<&[Counts]>, chromosomes: &[usize]) -> f64 {
        let weigh = |&at: &usize| {
            let bins = self.genome.chromosomes[at].1;
            let Some(control) = control else { return bins as f64 };
            let weights = self.rule.weights(|bin| control[at].get(bin), bins, 0..bins);
            weights.map(u128::from).sum::<u128>() as f64
        };
        parallel::map(chromosomes, weigh).iter().sum()
    }

    /// Returns each mark's share of the calls.
    fn write_chromosome(
        &self,
        cell: &Cell,
        marks: &[String],
        columns: &[Column],
        at: usize,
        set: &str,
    ) -> Result<Vec<Share>> {
        let (chromosome, bins) = self.genome.chromosomes[at].clone();
        let mut header = Header { cell: cell.name.to_owned(), chromosome, marks: marks.into() };
        let directory = |flag| -> Option<PathBuf> {
            self.arguments.file(flag).filter(|_| !self.placement.peaks).map(|path| path.join(set))
        };

        let mut callers: Vec<_> =
            columns.iter().map(|c| Caller::new(&self.rule, c.totals)).collect();
        let mut shares = vec![Share::default(); columns.len()];
        let calls = in_blocks(bins, |range, text| {
            *text = blank_calls(range.len(), columns.len());
            for (mark, (column, caller)) in columns.iter().zip(&mut callers).enumerate() {
                let mut share = Share::default();
                self.call(column, caller, at, range.clone(), |(row, call)| {
                    set_call(text, columns.len(), (row, mark), call);
                    share.count(call);
                });
                shares[mark].add(share);
            }
        });
        self.writer.write(&self.arguments.path(3).join(set), "binary", &header, calls)?;

        if let Some(directory) = directory("-t") {
            let counts = columns.iter().map(|column| Some(&column.reads?[at])).collect();
            self.writer.write(&directory, "signal", &header, signal(bins, counts))?;
        }
        if let Some(directory) = directory("-o").filter(|_| columns[0].control.is_some()) {
            let mut counts: Vec<_> = columns.iter().map(|c| Some(&c.control?[at])).collect();
            if cell.shares_control {
                header.marks = ["Control".to_owned()].into();
                let measured = columns.iter().position(|column| column.reads.is_some());
                counts = vec![measured.and_then(|mark| counts[mark])];
            }
            self.writer.write(&directory, "controlsignal", &header, signal(bins, counts))?;
        }
        Ok(shares)
    }

    /// Gives `set` the call of each bin of `range` on chromosome `at`, numbered from 0.
    fn call(
        &self,
        column: &Column,
        caller: &mut Caller,
        at: usize,
        range: Range<usize>,
        set: impl FnMut((usize, u8)),
    ) {
        let Some(reads) = column.reads else {
            return range.map(|_| MISSING).enumerate().for_each(set);
        };
        let counts = range.clone().map(|bin| reads[at].get(bin) as i64 as f64);
        match column.control {
            _ if self.placement.peaks => counts.map(|count| count as u8).enumerate().for_each(set),
            None => counts.map(|count| caller.call(count, 1)).enumerate().for_each(set),
            Some(control) => {
                let bins = self.genome.chromosomes[at].1;
                let weights = self.rule.weights(|bin| control[at].get(bin), bins, range);
                let calls = counts.zip(weights).map(|(count, weight)| caller.call(count, weight));
                calls.enumerate().for_each(set);
            }
        }
    }
}

/// Adapts `fill`, which makes the rows of a range of bins, to [`BinWriter::write`].
fn in_blocks(
    bins: usize,
    mut fill: impl FnMut(Range<usize>, &mut Vec<u8>),
) -> impl FnMut(usize, &mut Vec<u8>) -> Result<usize> {
    let mut done = 0;
    move |wanted, text| {
        let rows = wanted.min(bins - done);
        fill(done..done + rows, text);
        done += rows;
        Ok(rows)
    }
}

/// The rows of a signal file, with -1 in the columns that have no counts.
fn signal(
    bins: usize,
    columns: Vec<Option<&Counts>>,
) -> impl FnMut(usize, &mut Vec<u8>) -> Result<usize> {
    let mut digits = itoa::Buffer::new();
    in_blocks(bins, move |range, text| {
        for bin in range {
            for counts in &columns {
                match counts.map(|counts| counts.get(bin)) {
                    Some(count @ 0..=9) => text.push(b'0' + count as u8),
                    Some(count) => text.extend_from_slice(digits.format(count).as_bytes()),
                    None => text.extend_from_slice(b"-1"),
                }
                text.push(b'\t');
            }
            end_row(text);
        }
    })
}
