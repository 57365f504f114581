//! A file of intervals, and how much of each bin they cover.

use std::path::{Path, PathBuf};

use super::annotation::Track;
use super::{ByChromosome, read_by_chromosome};
use crate::error::Result;
use crate::flags::Arguments;

/// How intervals are read and counted.
pub(crate) struct Counting {
    /// Those of the chromosome, start, end and weight.
    columns: [usize; 4],
    offsets: (i64, i64),
    pub(super) centre: bool,
    whole_bins: bool,
    pub(super) multicount: bool,
    weighted: bool,
}

impl Counting {
    pub const USUAL: Self = Self {
        columns: [0, 1, 2, 3],
        offsets: (0, 1),
        centre: false,
        whole_bins: false,
        multicount: false,
        weighted: false,
    };

    pub(super) fn new(arguments: &Arguments) -> Result<Self> {
        let (Self { mut columns, offsets, .. }, weighted) = (Self::USUAL, arguments.has("-signal"));
        if let Some(given) = arguments.columns(3 + usize::from(weighted)..=4)? {
            columns[..given.len()].copy_from_slice(&given);
        }
        Ok(Self {
            columns,
            offsets: (arguments.bases("-s", offsets.0)?, arguments.bases("-e", offsets.1)?),
            centre: arguments.has("-center"),
            whole_bins: arguments.has("-binres"),
            multicount: arguments.has("-multicount"),
            weighted,
        })
    }

    /// Whether intervals that overlap count as one.
    pub(super) fn merges(&self) -> bool {
        !self.multicount && !self.weighted
    }
}

/// The bases `first..=last`.
struct Interval {
    first: i64,
    last: i64,
    weight: f64,
}

pub(crate) struct Intervals {
    pub(super) path: PathBuf,
    /// The heading of its column in the table.
    pub(super) name: String,
    /// That in the heat map.
    pub label: String,
    chromosomes: ByChromosome<Interval>,
    whole_bins: bool,
}

impl Intervals {
    pub(super) fn read(path: &Path, name: String, counting: &Counting) -> Result<Self> {
        let [chromosome, start, end, weight] = counting.columns;
        let mut chromosomes = read_by_chromosome(path, chromosome, |line| {
            let first = line.coordinate(line.field(start, "the start")?)? - counting.offsets.0;
            let last = line.coordinate(line.field(end, "the end")?)? - counting.offsets.1;
            if last + 1 < first {
                return Err(line.error("the interval ends before it starts"));
            }
            let weight = if counting.weighted { line.weight(weight)? } else { 1.0 };
            let middle = (first + last) / 2;
            let (first, last) = if counting.centre { (middle, middle) } else { (first, last) };
            Ok(Interval { first, last, weight })
        })?;
        for intervals in chromosomes.values_mut().filter(|_| counting.merges()) {
            intervals.sort_unstable_by_key(|interval| (interval.first, interval.last));
            intervals.dedup_by(|next, kept| {
                let overlaps = next.first <= kept.last;
                if overlaps {
                    kept.last = kept.last.max(next.last);
                }
                overlaps
            });
        }
        let whole_bins = counting.whole_bins || (counting.centre && !counting.merges());
        Ok(Self { path: path.to_owned(), label: name.clone(), name, chromosomes, whole_bins })
    }

    /// Adds what the intervals cover of `track`, in bins, to each state's amount.
    pub(super) fn cover(
        &self,
        chromosome: &[u8],
        track: &Track,
        bin_size: i64,
        amounts: &mut [f64],
    ) {
        let intervals = self.chromosomes.get(chromosome).into_iter().flatten();
        for &Interval { first, last, weight } in intervals {
            if self.whole_bins {
                track.add(first / bin_size..=last / bin_size, weight, amounts);
                continue;
            }
            let first = first.max(0);
            if last < first {
                continue;
            }
            let (head, tail) = (first / bin_size, last / bin_size);
            let share = |bases: i64| weight * bases as f64 / bin_size as f64;
            if head == tail {
                track.add(head..=head, share(last - first + 1), amounts);
            } else {
                track.add(head..=head, share(bin_size - first % bin_size), amounts);
                track.add(head + 1..=tail - 1, weight, amounts);
                track.add(tail..=tail, share(last % bin_size + 1), amounts);
            }
        }
    }
}
