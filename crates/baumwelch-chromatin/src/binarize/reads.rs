//! BinarizeBed and BinarizeBam.

use std::ops::Range;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use rayon::prelude::*;

use super::bam::{self, Pairing};
use super::bed;
use super::counts::{Counter, Counts, Genome, Placement};
use super::table::{self, Cell, Pool};
use super::threshold::{self, Caller, Rule, Totals};
use crate::error::{Error, Result};
use crate::files::bins::{
    BinWriter, Header, LAYOUT_FLAGS, MISSING, blank_calls, end_row, set_call,
};
use crate::flags::{Arguments, BIN_SIZE, Command, Flag, OFFSETS};

const FLAGS: &[Flag] = &[
    BIN_SIZE,
    ("-n shift", "bases from a read's 5' end to where it counts (100)"),
    ("-center", "a read counts at its middle"),
    ("-peaks", "the files hold peaks: call every bin that one touches"),
    ("-c controldir", "where the control files are (readdir)"),
    ("-t signaldir", "also write the counts here"),
    ("-o controlsignaldir", "also write the controls' counts here"),
    ("-stacked", "one cell, `genome`, with a mark for each cell and mark"),
    ("-splitcols", "treat groups of the table's rows apart, in SET1, SET2, …"),
    ("-m rows", "rows in a group (10)"),
    ("-k group", "only this group, counted from 0"),
    ("-i piece", "with -peaks and -splitrows, only this piece, counted from 0"),
];
const POSITIONALS: &str = "sizesfile readdir cellmarktable outputdir";

pub(crate) const BINARIZE_BED: Command = Command {
    name: "BinarizeBed",
    summary: "Call the marks present in each bin from BED files of reads or peaks",
    flags: &[
        FLAGS,
        &[("-colfields c,s,e[,strand]", "the columns to read, counted from 0")],
        OFFSETS,
        threshold::FLAGS,
        LAYOUT_FLAGS,
    ],
    positionals: POSITIONALS,
    run: |arguments| {
        let columns = arguments.columns(3..=4)?.unwrap_or(vec![0, 1, 2]);
        run(arguments, &|path, counter| bed::count(path, &columns, counter))
    },
};

pub(crate) const BINARIZE_BAM: Command = Command {
    name: "BinarizeBam",
    summary: "Call the marks present in each bin from BAM files",
    flags: &[
        FLAGS,
        &[
            ("-paired", "count each proper pair once, at the middle of its fragment"),
            ("-mixed", "count as -paired does only the records flagged as paired"),
        ],
        OFFSETS,
        threshold::FLAGS,
        LAYOUT_FLAGS,
    ],
    positionals: POSITIONALS,
    run: |arguments| {
        let clash = ["-n", "-center", "-peaks", "-mixed"].into_iter().find(|f| arguments.has(f));
        let pairing = match (arguments.has("-paired"), clash) {
            (true, Some(flag)) => return Err(arguments.refuse(format!("-paired excludes {flag}"))),
            (true, None) => Pairing::All,
            (false, _) if arguments.has("-mixed") => Pairing::Flagged,
            (false, _) => Pairing::None,
        };
        run(arguments, &|path, counter| bam::count(path, pairing, counter))
    },
};

type CountFile<'a> = &'a (dyn Fn(&Path, &mut Counter) -> Result<()> + Sync);

fn run(arguments: &Arguments, count_file: CountFile) -> Result<()> {
    let placement = Placement::new(arguments)?;
    let tested = ["-c", "-center", "-f", "-g", "-n", "-o", "-p", "-strictthresh", "-t", "-u", "-w"];
    arguments.idle(placement.peaks, &tested, "with -peaks");
    arguments.idle(arguments.has("-center"), &["-n"], "with -center");
    arguments.only_with("-splitcols", &["-k", "-m"]);
    let mut writer = BinWriter::new(arguments)?;
    writer.only_piece = arguments.number("-i", 0..=i32::MAX as usize)?;
    if writer.only_piece.is_some() && !(placement.peaks && arguments.has("-splitrows")) {
        return Err(arguments.refuse("-i needs -peaks and -splitrows"));
    }
    let rule = Rule::new(arguments)?;
    let group_rows = arguments.number("-m", 1..=i32::MAX as usize)?.unwrap_or(10);

    let genome = Genome::read(arguments.path(0), arguments.bin_size()?)?;
    let (reads, stacked) = (arguments.path(1), arguments.has("-stacked"));
    let controls = arguments.file("-c").unwrap_or(reads);
    let rows = table::read_rows(arguments.path(2), reads, controls, stacked)?;
    let job = Job { arguments, count_file, genome, placement, rule, writer };
    if !arguments.has("-splitcols") {
        return job.binarize(&rows, "");
    }
    let only = arguments.number("-k", 0..=(rows.len() - 1) / group_rows)?;
    let groups = rows.chunks(group_rows).enumerate();
    groups
        .filter(|&(group, _)| only.is_none_or(|only| only == group))
        .try_for_each(|(group, rows)| job.binarize(rows, &format!("SET{}", group + 1)))
}

struct Job<'a> {
    arguments: &'a Arguments<'a>,
    count_file: CountFile<'a>,
    genome: Genome,
    placement: Placement,
    rule: Rule,
    writer: BinWriter<'a>,
}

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
    fn binarize(&self, rows: &[table::Row], set: &str) -> Result<()> {
        let marks = table::marks(rows);
        table::cells(rows, &marks).iter().try_for_each(|cell| self.binarize_cell(cell, &marks, set))
    }

    fn binarize_cell(&self, cell: &Cell, marks: &[String], set: &str) -> Result<()> {
        let warn = |text: String| self.arguments.console.warning(&text);
        let has_controls = cell.controls.iter().any(|pool| !pool.is_empty());
        if has_controls && self.placement.peaks {
            warn(format!("the controls of {} have no effect with -peaks", cell.name));
        }
        let controls = if has_controls && !self.placement.peaks { &cell.controls[..] } else { &[] };
        for (mark, _) in marks.iter().zip(&cell.reads).filter(|(_, pool)| pool.is_empty()) {
            warn(format!("{} has no file for {mark}, which is marked as missing", cell.name));
        }

        // Each distinct pool is read once: marks often share their control.
        let pools: IndexSet<&Pool> = cell.reads.iter().chain(controls).collect();
        let counts = Vec::from_iter(&pools).into_par_iter().map(|pool| self.count(pool));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        let counts_of =
            |pool: &Pool| &counts[pools.get_index_of(&pool).expect("a pool of the cell")];
        let covered =
            |pools: &[Pool], at: usize| pools.iter().any(|pool| counts_of(pool)[at].total > 0);
        // The job for one piece writes it for every chromosome, as ChromHMM's does.
        let everywhere = self.writer.only_piece.is_some();
        let chromosomes: Vec<usize> = (0..self.genome.chromosomes.len())
            .filter(|&at| {
                let controlled = controls.is_empty() || covered(controls, at);
                everywhere || (covered(&cell.reads, at) && controlled)
            })
            .collect();
        if chromosomes.is_empty() {
            let what = if controls.is_empty() { "read" } else { "read and control read" };
            let cause = format!("no chromosome listed here has a {what} of {}", cell.name);
            return Err(Error::in_file(self.arguments.path(0), cause));
        }

        let weights: Vec<f64> = Vec::from_iter(&pools)
            .into_par_iter()
            .map(|&pool| {
                self.total_weight(
                    controls.contains(pool).then(|| &counts_of(pool)[..]),
                    &chromosomes,
                )
            })
            .collect();
        let column = |(mark, pool): (usize, &Pool)| {
            let (reads, control) = (counts_of(pool), controls.get(mark));
            let count = chromosomes.iter().map(|&at| reads[at].total).sum::<u64>() as f64;
            let weighed = pools.get_index_of(&control.unwrap_or(pool)).expect("a pool of the cell");
            Column {
                reads: (!pool.is_empty()).then_some(&reads[..]),
                control: control.map(|pool| &counts_of(pool)[..]),
                totals: Totals { count, weight: weights[weighed] },
            }
        };
        let columns: Vec<_> = cell.reads.iter().enumerate().map(column).collect();
        chromosomes
            .par_iter()
            .try_for_each(|&at| self.write_chromosome(cell, marks, &columns, at, set))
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
        chromosomes.par_iter().map(weigh).collect::<Vec<_>>().iter().sum()
    }

    fn write_chromosome(
        &self,
        cell: &Cell,
        marks: &[String],
        columns: &[Column],
        at: usize,
        set: &str,
    ) -> Result<()> {
        let (chromosome, bins) = self.genome.chromosomes[at].clone();
        let mut header = Header { cell: cell.name.to_owned(), chromosome, marks: marks.to_vec() };
        let directory = |flag| -> Option<PathBuf> {
            self.arguments.file(flag).filter(|_| !self.placement.peaks).map(|path| path.join(set))
        };

        let mut callers: Vec<_> =
            columns.iter().map(|c| Caller::new(&self.rule, c.totals)).collect();
        let calls = in_blocks(bins, |range, text| {
            *text = blank_calls(range.len(), columns.len());
            for (mark, (column, caller)) in columns.iter().zip(&mut callers).enumerate() {
                let set = |(row, call)| set_call(text, columns.len(), (row, mark), call);
                self.call(column, caller, at, range.clone(), set);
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
                header.marks = vec!["Control".to_owned()];
                let measured = columns.iter().position(|column| column.reads.is_some());
                counts = vec![measured.and_then(|mark| counts[mark])];
            }
            self.writer.write(&directory, "controlsignal", &header, signal(bins, counts))?;
        }
        Ok(())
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
