//! The command lines of BinarizeBed and BinarizeBam.

use std::path::Path;

use super::alignment::Pairing;
use super::bed::{self, Columns};
use super::counts::{Genome, Placement};
use super::job::{CountFile, Job};
use super::table;
use super::threshold::{self, Rule};
use super::{bam, peaks};
use crate::error::{Error, Result};
use crate::files::bins::{BinWriter, LAYOUT_FLAGS};
use crate::flags::{Arguments, BIN_SIZE, Command, Flag, OFFSETS};
use crate::parallel;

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
        &[
            ("-colfields c,s,e[,strand]", "the columns to read, counted from 0"),
            ("-reads", "the rows are reads, however much they look like peaks"),
        ],
        OFFSETS,
        threshold::FLAGS,
        LAYOUT_FLAGS,
    ],
    positionals: POSITIONALS,
    run: |arguments| {
        arguments.idle(arguments.has("-peaks"), &["-reads"], "with -peaks");
        let columns = arguments.columns(3..=4)?.unwrap_or(vec![0, 1, 2]);
        let columns = Columns::new(&columns, Placement::new(arguments)?.needs_strand());
        let check = |path: &Path, genome: &Genome| match arguments.has("-peaks")
            || arguments.has("-reads")
        {
            true => Ok(()),
            false => peaks::refuse(path, &columns, genome),
        };
        run(arguments, &|path, counter| bed::count(path, &columns, counter), check)
    },
};

pub(crate) const BINARIZE_BAM: Command = Command {
    name: "BinarizeBam",
    summary: "Call the marks present in each bin from BAM or SAM files",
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
        run(arguments, &|path, counter| bam::count(path, pairing, counter), |_, _| Ok(()))
    },
};

/// Every file of reads must pass `check` before any is counted.
fn run(
    arguments: &Arguments,
    count_file: CountFile,
    check: impl Fn(&Path, &Genome) -> Result<()> + Sync,
) -> Result<()> {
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
    let mut sets = vec![(String::new(), &rows[..])];
    if arguments.has("-splitcols") {
        let only = arguments.number("-k", 0..=(rows.len() - 1) / group_rows)?;
        let groups = rows.chunks(group_rows).enumerate();
        let chosen = groups.filter(|&(group, _)| only.is_none_or(|only| only == group));
        sets = chosen.map(|(group, rows)| (format!("SET{}", group + 1), rows)).collect();
    }
    let files: Vec<_> = sets.iter().flat_map(|(_, rows)| *rows).map(|row| &row.reads).collect();
    parallel::try_map(files, |path| check(path, &genome))?;

    let job = Job { arguments, count_file, genome, placement, rule, writer };
    let written = sets.iter().map(|(set, rows)| job.binarize(rows, set)).sum::<Result<usize>>()?;
    if written == 0 {
        return Err(Error::in_file(arguments.path(0), "no chromosome listed here has reads"));
    }
    Ok(())
}
