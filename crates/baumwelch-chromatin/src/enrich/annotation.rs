//! The states of a genome's bins, from segments or from posteriors.

use std::ops::RangeInclusive;

use super::Tallies;
use crate::error::{Error, Result, quote};
use crate::files::bins::{BinFile, by_key};
use crate::files::input::{Line, file_name, files_containing};
use crate::files::segments::{Segment, Segmentation};
use crate::files::states::{Ordering, States, parse_state};
use crate::flags::Arguments;
use crate::parallel;

pub(crate) struct Annotation {
    pub bin_size: i64,
    source: Source,
}

enum Source {
    Segments(Segmentation),
    /// One file per chromosome, each read when its turn comes.
    Posteriors(States, Vec<BinFile>),
}

/// One chromosome of an annotation.
pub(super) enum Track {
    /// With starts and ends in bins.
    Segments(Vec<Segment>),
    /// Bins × states, by rows.
    Posteriors(Vec<f32>),
}

impl Annotation {
    pub fn of_segments(segmentation: Segmentation, bin_size: i64) -> Self {
        Self { bin_size, source: Source::Segments(segmentation) }
    }

    /// Reads the command's first argument.
    pub(super) fn read(arguments: &Arguments) -> Result<Self> {
        let (path, bin_size) = (arguments.path(0), arguments.bin_size()?);
        arguments.only_with("-posterior", &["-a"]);
        arguments.idle(arguments.has("-posterior"), &["-labels"], "with -posterior");
        if !arguments.has("-posterior") {
            let segmentation = Segmentation::read(path, bin_size, arguments.has("-labels"))?;
            return Ok(Self::of_segments(segmentation, bin_size));
        }

        let mut files = BinFile::scan(files_containing(path, "_posterior")?)?;
        if let Some(cell) = arguments.text("-a") {
            files.retain(|file| file.header.cell == cell);
        }
        files.iter_mut().for_each(drop_piece_number);
        let first =
            files.first().ok_or_else(|| Error::in_file(path, "no file is of the cell -a"))?;
        for file in by_key(&files)?.values() {
            if file.header.cell != first.header.cell {
                return Err(file.conflict("choose a cell with -a: this one differs from", first));
            }
            if file.header.marks != first.header.marks {
                return Err(file.conflict("its states differ from those of", first));
            }
        }
        let names = &first.header.marks;
        let Some((ordering, 0)) = parse_state(&names[0]) else {
            let cause = format!("expected the state E1, found {}", quote(&names[0]));
            return Err(Error::at_line(&first.path, 2, cause));
        };
        let states = States::numbered(ordering.unwrap_or(Ordering::User), names.len());
        Ok(Self { bin_size, source: Source::Posteriors(states, files) })
    }

    pub fn states(&self) -> &States {
        match &self.source {
            Source::Segments(segmentation) => &segmentation.states,
            Source::Posteriors(states, _) => states,
        }
    }

    /// Calls `count(column, chromosome, track, amounts)` for every column and chromosome, and
    /// sums the amounts over chromosomes.
    pub(super) fn tally(
        &self,
        columns: usize,
        count: impl Fn(usize, &[u8], &Track, &mut [f64]) + Sync,
    ) -> Result<Tallies> {
        let states = self.states().names.len();
        // The last column is the whole genome.
        let tally = |name: &str, track: Track| -> Vec<f64> {
            let mut amounts = vec![0.0; (columns + 1) * states];
            parallel::map(amounts.chunks_mut(states).enumerate(), |(column, amounts)| {
                if column < columns {
                    count(column, name.as_bytes(), &track, amounts);
                } else {
                    track.add(0..=i64::MAX - 1, 1.0, amounts);
                }
            });
            amounts
        };
        let mut sums = vec![0.0; (columns + 1) * states];
        let mut add = |part: Vec<f64>| sums.iter_mut().zip(part).for_each(|(sum, x)| *sum += x);
        match &self.source {
            Source::Segments(segmentation) => {
                for (name, segments) in &segmentation.chromosomes {
                    add(tally(name, Track::of_segments(segments, self.bin_size)));
                }
            }
            Source::Posteriors(_, files) => {
                let read = |file: &BinFile| {
                    Track::read(file).map(|track| tally(&file.header.chromosome, track))
                };
                parallel::try_map(files, read)?.into_iter().for_each(add);
            }
        }
        let genome = sums.split_off(columns * states);
        let columns = sums.chunks(states).map(<[f64]>::to_vec).collect();
        Ok(Tallies { ordering: self.states().ordering, genome, columns })
    }
}

/// A posterior file that was rejoined from pieces is headed `chrom.0`, but named for `chrom`.
fn drop_piece_number(file: &mut BinFile) {
    if let Some(whole) = file.header.chromosome.strip_suffix(".0")
        && file_name(&file.path).contains(&format!("_{whole}_posterior"))
    {
        file.header.chromosome = whole.to_owned();
    }
}

impl Track {
    fn of_segments(segments: &[Segment], bin_size: i64) -> Self {
        let in_bins = |&Segment { start, end, state }: &Segment| Segment {
            start: start / bin_size,
            end: (end - 1) / bin_size + 1,
            state,
        };
        Self::Segments(segments.iter().map(in_bins).collect())
    }

    fn read(file: &BinFile) -> Result<Self> {
        let (mut reader, mut row, mut values) = (file.open()?, Vec::new(), Vec::new());
        let parse = |line: &Line, field: &[u8]| match field {
            b"0" => Ok(0.0),
            _ => line.number(field, 0.0..=1.0, "a probability"),
        };
        while reader.next_row(&mut row, parse)? {
            values.extend_from_slice(&row);
        }
        Ok(Self::Posteriors(values))
    }

    /// Adds `weight` for each of `bins` to its state's amount. Bins off the track add nothing.
    pub fn add(&self, bins: RangeInclusive<i64>, weight: f64, amounts: &mut [f64]) {
        let (from, to) = ((*bins.start()).max(0), bins.end() + 1);
        if from >= to {
            return;
        }
        match self {
            Self::Segments(segments) => {
                let first = segments.partition_point(|segment| segment.end <= from);
                for segment in segments[first..].iter().take_while(|segment| segment.start < to) {
                    let shared = segment.end.min(to) - segment.start.max(from);
                    amounts[segment.state] += weight * shared as f64;
                }
            }
            Self::Posteriors(values) => {
                let rows = values.chunks_exact(amounts.len()).skip(from as usize);
                for row in rows.take((to - from) as usize) {
                    for (amount, &probability) in amounts.iter_mut().zip(row) {
                        *amount += weight * f64::from(probability);
                    }
                }
            }
        }
    }
}
