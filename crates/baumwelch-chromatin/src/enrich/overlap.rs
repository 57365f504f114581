//! OverlapEnrichment.

use std::path::PathBuf;

use baumwelch_draw::Scale;

use super::annotation::Annotation;
use super::intervals::{Counting, Intervals};
use super::{NOTHING_FOUND, Report, Tallies, total};
use crate::error::{Error, Result};
use crate::files::input::{file_name, files_containing, listed};
use crate::files::output::{Figure, five_decimals, suffixed};
use crate::flags::{Arguments, Command, IMAGES, OFFSETS};
use crate::parallel;
use crate::tail::{self, Tail};

pub(crate) const OVERLAP_ENRICHMENT: Command = Command {
    name: "OverlapEnrichment",
    summary: "Find each state's enrichment for sets of intervals",
    flags: &[
        &[
            ("-f filelist", "use only the files of coords listed here, in this order"),
            ("-colfields c,s,e[,signal]", "the columns to read, counted from 0 (0,1,2,3)"),
            ("-center", "an interval is its middle base; also write p-values"),
            ("-nopvals", "write no p-values"),
            ("-binres", "a bin that an interval touches counts whole"),
            ("-multicount", "intervals that overlap each count"),
            ("-signal", "intervals count by their weight"),
            ("-uniformscale", "one colour scale for all columns, and no `Genome %`"),
        ],
        OFFSETS,
        super::FLAGS,
        IMAGES,
    ],
    positionals: "segmentfile coords outputprefix",
    run,
};

/// The work for a p-value grows with the root of the draws.
const MOST_DRAWS: f64 = 1e11;

fn run(arguments: &Arguments) -> Result<()> {
    let (counting, coords) = (Counting::new(arguments)?, arguments.path(1));
    arguments.idle(!coords.is_dir(), &["-f"], "unless the intervals are in a directory");
    let annotation = Annotation::read(arguments)?;
    let report = Report::new(arguments, &annotation)?;
    let sets = match arguments.file("-f") {
        _ if !coords.is_dir() => {
            vec![Intervals::read(coords, coords.display().to_string(), &counting)?]
        }
        Some(list) => read_sets(listed(coords, list)?, &counting)?,
        None => read_sets(files_containing(coords, "")?, &counting)?,
    };
    let overlaps = Overlaps::new(&annotation, &sets, arguments.has("-uniformscale"))?;
    overlaps.write_folds(&report)?;
    if counting.centre && !arguments.has("-nopvals") {
        overlaps.write_p_values(&report, &counting, annotation.bin_size)?;
    }
    Ok(())
}

pub(crate) fn read_sets(paths: Vec<PathBuf>, counting: &Counting) -> Result<Vec<Intervals>> {
    parallel::try_map(&paths, |path| Intervals::read(path, file_name(path), counting))
}

pub(crate) struct Overlaps<'a> {
    sets: &'a [Intervals],
    pub tallies: Tallies,
    uniform_scale: bool,
}

impl<'a> Overlaps<'a> {
    pub fn new(
        annotation: &Annotation,
        sets: &'a [Intervals],
        uniform_scale: bool,
    ) -> Result<Self> {
        let tallies = annotation.tally(sets.len(), |column, chromosome, track, amounts| {
            sets[column].cover(chromosome, track, annotation.bin_size, amounts);
        })?;
        match tallies.columns.iter().position(|amounts| total(amounts) == 0.0) {
            Some(column) => Err(Error::in_file(&sets[column].path, NOTHING_FOUND)),
            None => Ok(Self { sets, tallies, uniform_scale }),
        }
    }

    pub fn write_folds(&self, report: &Report) -> Result<Figure> {
        self.write(report, "", &report.title, |state, column| self.tallies.fold(state, column))
    }

    fn write_p_values(
        &self,
        report: &Report,
        counting: &Counting,
        bin_size: i64,
    ) -> Result<Figure> {
        let Tallies { genome, columns, .. } = &self.tallies;
        let bases = |bins: f64| (bins * bin_size as f64).round();
        // Under -multicount an amount is already a number of centres.
        let draws = |amount: f64| if counting.multicount { amount.round() } else { bases(amount) };
        if let Some(column) = columns.iter().position(|column| draws(total(column)) > MOST_DRAWS) {
            let cause = "its weights are too large for p-values; add -nopvals";
            return Err(Error::in_file(&self.sets[column].path, cause));
        }
        self.write(report, "_log10pvals", "-log10 p-value", |state, column| {
            let all = draws(total(&columns[column]));
            let tail = if counting.merges() {
                Tail::hypergeometric(all, bases(genome[state]), bases(total(genome)))
            } else {
                Tail::binomial(all, self.tallies.genome_share(state))
            };
            let probability = tail.at_least(draws(columns[column][state]) as u64);
            probability.max(tail::SMALLEST).log10().abs()
        })
    }

    /// Writes `value(state, set)`, between the states' sizes and the sets' sizes.
    fn write(
        &self,
        report: &Report,
        suffix: &str,
        title: &str,
        value: impl Fn(usize, usize) -> f64,
    ) -> Result<Figure> {
        let (mut columns, mut footer) = (Vec::new(), "Base".to_owned());
        if !self.uniform_scale {
            columns.push("Genome %".to_owned());
            footer += "\t100";
        }
        let first_set = columns.len();
        for (set, amounts) in self.sets.iter().zip(&self.tallies.columns) {
            columns.push(set.name.clone());
            footer += &format!("\t{:.10}", 100.0 * total(amounts) / total(&self.tallies.genome));
        }
        let mut table = self.tallies.table(&report.labels, columns, |state, column| {
            match column.checked_sub(first_set) {
                Some(set) => value(state, set),
                None => 100.0 * self.tallies.genome_share(state),
            }
        });
        let scale = if self.uniform_scale { Scale::Shared } else { Scale::PerColumn };
        let text = format!("{}{footer}\n", table.to_text(five_decimals));
        table.columns.splice(first_set.., self.sets.iter().map(|set| set.label.clone()));
        let map = table.heat_map(title, "Category").scale(scale);
        report.outputs.figure(&suffixed(&report.prefix, suffix), &text, map)
    }
}
