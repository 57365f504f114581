//! NeighborhoodSignal: each mark's signal at distances from anchors, against its mean.

use std::path::Path;

use baumwelch_draw::HeatMap;

use super::neighborhood::{self, Anchor, Anchors, Layout, Window};
use crate::error::{Error, Result, quote};
use crate::files::bins::{BinFile, MISSING_SIGNAL, parse_signal};
use crate::files::input::files_containing;
use crate::files::output::{LabelledMatrix, Outputs, five_decimals};
use crate::files::states::{Labels, Ordering};
use crate::flags::{Arguments, BIN_SIZE, Command, IMAGES, LOW_MEMORY};
use crate::parallel;

pub(crate) const NEIGHBORHOOD_SIGNAL: Command = Command {
    name: "NeighborhoodSignal",
    summary: "Find each mark's signal at distances from anchor positions",
    flags: &[
        neighborhood::FLAGS,
        &[
            BIN_SIZE,
            ("-a cell", "use only the files of this cell (all are pooled)"),
            ("-m labelfile", "labels for the marks, in rows like `2 name`"),
            super::TITLE,
            super::BROWSER,
            ("-labels", "accepted; there are no segments"),
            ("-posterior", "accepted; there are no posteriors"),
            LOW_MEMORY,
        ],
        IMAGES,
    ],
    positionals: "signaldir anchorfile outputprefix",
    run,
};

/// A file is read about this many values at a time.
const BLOCK_VALUES: usize = 1 << 18;

fn run(arguments: &Arguments) -> Result<()> {
    let (offsets, layout) = (Window::new(arguments)?.offsets(), Layout::new(arguments)?);
    let (outputs, bin_size) = (Outputs::new(arguments)?, arguments.bin_size()?);
    let files = signal_files(arguments.path(0), arguments.text("-a"))?;
    for warning in files.iter().filter_map(|file| file.check_marks(&files[0]).err()) {
        arguments.console.warning(&format!("{warning}; columns are matched by position"));
    }
    let anchors = Anchors::read(arguments.path(1), &layout)?;
    if files.iter().all(|file| anchors.on(file.header.chromosome.as_bytes()).is_empty()) {
        let cause = "no anchor is on a chromosome of the signal files; do the names match?";
        return Err(Error::in_file(&anchors.path, cause));
    }

    // ChromHMM takes the first mark's initial for the letter of an ordering of states.
    let marks = &files[0].header.marks;
    let letter: String = marks[0].chars().take(1).collect();
    let numbers: Vec<_> = (1..=marks.len()).map(|number| number.to_string()).collect();
    let names = Labels::apply(arguments.file("-m"), &letter, &numbers, arguments.console)?;

    let mut profile = Profile::new(offsets.len(), marks.len());
    // Sums are added in the files' order, whatever the number of threads.
    for files in files.chunks(4 * rayon::current_num_threads()) {
        let read = |file| Profile::read(file, &anchors, &offsets, bin_size);
        let parts = parallel::try_map(files, read)?;
        parts.iter().for_each(|part| profile.add(part));
    }

    let shown: Vec<_> = (0..marks.len()).filter(|&mark| profile.genome[mark].sum > 0.0).collect();
    if shown.is_empty() {
        return Err(Error::in_file(arguments.path(0), "no mark has any signal in these files"));
    }
    let profile = &profile;
    let folds = |&mark: &usize| (0..offsets.len()).map(move |column| profile.fold(column, mark));
    let table = LabelledMatrix {
        corner: Ordering::from_letter(&letter).unwrap_or(Ordering::User).corner(),
        rows: shown.iter().map(|&mark| names[mark].clone()).collect(),
        columns: offsets.iter().map(i64::to_string).collect(),
        values: shown.iter().flat_map(folds).collect(),
    };
    let rows: Vec<_> = shown.iter().map(|&mark| marks[mark].clone()).collect();
    let title = arguments.text("-t").unwrap_or("Fold enrichment");
    let map = HeatMap::new(title, &rows, &table.columns, &table.values).axes("Mark", "Position");
    outputs.figure(arguments.path(2), &table.to_text(five_decimals), map).map(drop)
}

/// The signal files of `cell`, or of all cells. There is at least one, and all are equally wide.
fn signal_files(directory: &Path, cell: Option<&str>) -> Result<Vec<BinFile>> {
    let mut files = BinFile::scan(files_containing(directory, "_signal")?)?;
    if let Some(cell) = cell {
        files.retain(|file| file.header.cell == cell);
        if files.is_empty() {
            return Err(Error::in_file(directory, format!("no file is of cell {}", quote(cell))));
        }
    }
    files.iter().try_for_each(|file| file.check_width(&files[0]))?;
    Ok(files)
}

/// A weighted sum of one mark's signal, and the number of measured bins in it.
#[derive(Clone, Copy, Default)]
struct Mean {
    sum: f64,
    bins: f64,
}

struct Profile {
    /// By mark.
    genome: Vec<Mean>,
    /// Offsets × marks, by rows.
    anchored: Vec<Mean>,
}

impl Profile {
    fn new(offsets: usize, marks: usize) -> Self {
        let empty = |length| vec![Mean::default(); length];
        Self { genome: empty(marks), anchored: empty(offsets * marks) }
    }

    fn read(file: &BinFile, anchors: &Anchors, offsets: &[i64], bin_size: i64) -> Result<Self> {
        let (anchors, marks) =
            (anchors.on(file.header.chromosome.as_bytes()), file.header.marks.len());
        let (mut reader, mut profile) = (file.open()?, Self::new(offsets.len(), marks));
        // `block` holds the rows of the bins from `first` on, in ChromHMM's single precision.
        let (mut row, mut block, mut first) = (Vec::new(), Vec::new(), 0);
        loop {
            block.clear();
            while block.len() < BLOCK_VALUES && reader.next_row(&mut row, parse_signal)? {
                block.extend(row.iter().map(|&value| value as f32));
            }
            if block.is_empty() {
                return Ok(profile);
            }
            block.chunks(marks).for_each(|row| add_row(&mut profile.genome, row, 1.0));
            let end = first + (block.len() / marks) as i64;
            for (means, &offset) in profile.anchored.chunks_mut(marks).zip(offsets) {
                for (reverse, shift) in [(false, offset), (true, -offset)] {
                    let bin = |anchor: &Anchor| (anchor.position + shift) / bin_size;
                    let inside = anchors[anchors.partition_point(|a| bin(a) < first)..].iter();
                    let inside = inside.take_while(|anchor| bin(anchor) < end);
                    for anchor in inside.filter(|anchor| anchor.reverse == reverse) {
                        let place = (bin(anchor) - first) as usize * marks;
                        add_row(means, &block[place..][..marks], anchor.weight);
                    }
                }
            }
            first = end;
        }
    }

    fn add(&mut self, other: &Self) {
        let others = other.genome.iter().chain(&other.anchored);
        for (mean, other) in self.genome.iter_mut().chain(&mut self.anchored).zip(others) {
            mean.sum += other.sum;
            mean.bins += other.bins;
        }
    }

    /// NaN where no anchor finds a bin.
    fn fold(&self, column: usize, mark: usize) -> f64 {
        let (here, genome) = (self.anchored[column * self.genome.len() + mark], self.genome[mark]);
        (here.sum / here.bins) / (genome.sum / genome.bins)
    }
}

fn add_row(means: &mut [Mean], row: &[f32], weight: f64) {
    for (mean, value) in means.iter_mut().zip(row.iter().map(|&value| f64::from(value))) {
        if value != MISSING_SIGNAL {
            mean.sum += weight * value;
            mean.bins += 1.0;
        }
    }
}
