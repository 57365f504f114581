//! NeighborhoodEnrichment.

use std::path::{Path, PathBuf};

use super::annotation::Annotation;
use super::{ByChromosome, NOTHING_FOUND, Report, Tallies, read_by_chromosome, total};
use crate::error::{Error, Result};
use crate::files::output::{Figure, five_decimals};
use crate::flags::{Arguments, Command, Flag, IMAGES, MOST_BASES};

pub(super) const FLAGS: &[Flag] = &[
    ("-l columns", "columns upstream of the anchor (10)"),
    ("-r columns", "columns downstream of the anchor (10)"),
    ("-s spacing", "bases between columns (the bin size)"),
    ("-o offset", "subtracted from a position to count it from 0 (0)"),
    ("-nostrand", "the anchors have no strand column"),
    ("-signal", "anchors count by their weight"),
    ("-colfields c,p[,strand][,w]", "the columns to read, counted from 0"),
];

pub(crate) const NEIGHBORHOOD_ENRICHMENT: Command = Command {
    name: "NeighborhoodEnrichment",
    summary: "Find each state's enrichment at distances from anchor positions",
    flags: &[FLAGS, super::FLAGS, IMAGES],
    positionals: "segmentfile anchorfile outputprefix",
    run,
};

const MOST_COLUMNS: i64 = 5000;

fn run(arguments: &Arguments) -> Result<()> {
    let (window, layout) = (Window::new(arguments)?, Layout::new(arguments)?);
    let annotation = Annotation::read(arguments)?;
    let report = Report::new(arguments, &annotation)?;
    Anchors::read(arguments.path(1), &layout)?.write(&annotation, &window, &report).map(drop)
}

/// The columns of an anchor file, and what is subtracted from its positions.
pub(crate) struct Layout {
    chromosome: usize,
    position: usize,
    strand: Option<usize>,
    weight: Option<usize>,
    offset: i64,
}

impl Layout {
    pub const USUAL: Self =
        Self { chromosome: 0, position: 1, strand: Some(2), weight: None, offset: 0 };

    pub(super) fn new(arguments: &Arguments) -> Result<Self> {
        let (stranded, weighted) = (!arguments.has("-nostrand"), arguments.has("-signal"));
        let needed = 2 + usize::from(stranded) + usize::from(weighted);
        let columns = arguments.columns(needed..=4)?.unwrap_or(vec![0, 1, 2, 3]);
        Ok(Self {
            chromosome: columns[0],
            position: columns[1],
            strand: stranded.then(|| columns[2]),
            weight: weighted.then(|| columns[needed - 1]),
            offset: arguments.bases("-o", 0)?,
        })
    }
}

/// How many columns lie on each side of the anchor, and how many bases apart.
pub(crate) struct Window {
    left: i64,
    right: i64,
    spacing: i64,
}

impl Window {
    pub fn usual(bin_size: i64) -> Self {
        Self { left: 10, right: 10, spacing: bin_size }
    }

    pub(super) fn new(arguments: &Arguments) -> Result<Self> {
        let usual = Self::usual(arguments.bin_size()?);
        Ok(Self {
            left: arguments.number("-l", 0..=MOST_COLUMNS)?.unwrap_or(usual.left),
            right: arguments.number("-r", 0..=MOST_COLUMNS)?.unwrap_or(usual.right),
            spacing: arguments.number("-s", 1..=MOST_BASES)?.unwrap_or(usual.spacing),
        })
    }

    /// Each column's distance downstream of the anchor, in bases.
    pub fn offsets(&self) -> Vec<i64> {
        (-self.left..=self.right).map(|column| column * self.spacing).collect()
    }
}

pub(super) struct Anchor {
    pub position: i64,
    pub reverse: bool,
    pub weight: f64,
}

pub(crate) struct Anchors {
    pub path: PathBuf,
    chromosomes: ByChromosome<Anchor>,
}

impl Anchors {
    pub fn read(path: &Path, layout: &Layout) -> Result<Self> {
        let mut chromosomes = read_by_chromosome(path, layout.chromosome, |line| {
            let position = line.coordinate(line.field(layout.position, "the position")?)?;
            let strand = |column| line.is_reverse(line.field(column, "the strand (or -nostrand)")?);
            Ok(Anchor {
                position: position - layout.offset,
                reverse: layout.strand.map_or(Ok(false), strand)?,
                weight: layout.weight.map_or(Ok(1.0), |column| line.weight(column))?,
            })
        })?;
        // In order, successive searches of the segments take the same turns.
        chromosomes.values_mut().for_each(|anchors| anchors.sort_by_key(|anchor| anchor.position));
        Ok(Self { path: path.to_owned(), chromosomes })
    }

    /// Those of one chromosome, by position.
    pub(super) fn on(&self, chromosome: &[u8]) -> &[Anchor] {
        self.chromosomes.get(chromosome).map_or(&[], Vec::as_slice)
    }

    pub fn write(
        &self,
        annotation: &Annotation,
        window: &Window,
        report: &Report,
    ) -> Result<(Figure, Tallies)> {
        let offsets = window.offsets();
        let tallies = annotation.tally(offsets.len(), |column, chromosome, track, amounts| {
            for anchor in self.on(chromosome) {
                let offset = if anchor.reverse { -offsets[column] } else { offsets[column] };
                let bin = (anchor.position + offset) / annotation.bin_size;
                track.add(bin..=bin, anchor.weight, amounts);
            }
        })?;
        if tallies.columns.iter().all(|amounts| total(amounts) == 0.0) {
            return Err(Error::in_file(&self.path, NOTHING_FOUND));
        }
        let columns = offsets.iter().map(i64::to_string).collect();
        let table = tallies.table(&report.labels, columns, |state, j| tallies.fold(state, j));
        let map = table.heat_map(&report.title, "Position");
        Ok((report.outputs.figure(&report.prefix, &table.to_text(five_decimals), map)?, tallies))
    }
}
