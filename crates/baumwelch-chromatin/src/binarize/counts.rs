//! Counts of reads per bin, at about a byte a bin, and the rule that places a read.

use std::path::Path;

use foldhash::HashMap;

use crate::error::{Error, Result, quote};
use crate::files::sizes::read_sizes;
use crate::flags::Arguments;

/// The chromosomes and their numbers of whole bins.
pub(super) struct Genome {
    pub chromosomes: Vec<(String, usize)>,
    index: HashMap<Vec<u8>, usize>,
}

impl Genome {
    /// A byte for each is the most that one mark may take. Wheat has 75 million bins of 200 bases.
    const MOST_BINS: i64 = 1 << 32;

    pub fn read(path: &Path, bin_size: i64) -> Result<Self> {
        let (mut chromosomes, mut index, mut total) = (Vec::new(), HashMap::default(), 0);
        for (name, length) in read_sizes(path)? {
            total += length / bin_size;
            if total > Self::MOST_BINS {
                let cause = format!("with {} there are over 2^32 bins; raise -b", quote(name));
                return Err(Error::in_file(path, cause));
            }
            index.insert(name.clone().into_bytes(), chromosomes.len());
            chromosomes.push((name, (length / bin_size) as usize));
        }
        Ok(Self { chromosomes, index })
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.index.get(name).copied()
    }
}

/// The counts of one chromosome.
#[derive(Default)]
pub(super) struct Counts {
    /// Empty until the first read. A count stops at 255 here, and goes on in `excess`.
    low: Vec<u8>,
    excess: HashMap<usize, u64>,
    pub total: u64,
}

impl Counts {
    #[inline]
    pub fn get(&self, bin: usize) -> u64 {
        match self.low.get(bin) {
            Some(&u8::MAX) => u64::from(u8::MAX) + self.excess.get(&bin).unwrap_or(&0),
            low => low.map_or(0, |&count| count.into()),
        }
    }
}

/// A read or a peak, with `start` and `end` as a BED file gives them.
pub(super) struct Read {
    pub chromosome: usize,
    pub start: i64,
    pub end: i64,
    pub reverse: bool,
    /// The signed length of its fragment, if it stands for a pair.
    pub fragment: Option<i64>,
}

/// Where a read counts.
pub(super) struct Placement {
    bin_size: i64,
    shift: i64,
    offsets: (i64, i64),
    centre: bool,
    pub peaks: bool,
}

impl Placement {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        Ok(Self {
            bin_size: arguments.bin_size()?,
            shift: arguments.bases("-n", 100)?,
            offsets: (arguments.bases("-s", 0)?, arguments.bases("-e", 1)?),
            centre: arguments.has("-center"),
            peaks: arguments.has("-peaks"),
        })
    }

    pub fn needs_strand(&self) -> bool {
        !self.centre && !self.peaks
    }
}

/// Adds reads to the counts of each chromosome of a genome.
pub(super) struct Counter<'a> {
    pub genome: &'a Genome,
    pub placement: &'a Placement,
    pub counts: Vec<Counts>,
}

impl<'a> Counter<'a> {
    pub fn new(genome: &'a Genome, placement: &'a Placement) -> Self {
        let counts = genome.chromosomes.iter().map(|_| Counts::default()).collect();
        Self { genome, placement, counts }
    }

    pub fn total(&self) -> u64 {
        self.counts.iter().map(|counts| counts.total).sum()
    }

    /// Division truncates, as in ChromHMM: the bases just before a chromosome fall in bin 0.
    #[inline]
    pub fn add(&mut self, read: Read) {
        let &Placement { bin_size, shift, offsets, centre, peaks } = self.placement;
        let (first, last) = (read.start - offsets.0, read.end - offsets.1);
        let (from, to) = if peaks {
            (first / bin_size, last / bin_size)
        } else {
            let bin = match read.fragment {
                Some(length) => (if read.reverse { last } else { first }) + length / 2,
                None if centre => (first + last) / 2,
                None if read.reverse => last - shift,
                None => first + shift,
            } / bin_size;
            (bin, bin)
        };
        let bins = self.genome.chromosomes[read.chromosome].1;
        let (from, to) = (from.max(0), to.min(bins as i64 - 1));
        if from > to {
            return;
        }
        let (from, counts) = (from as usize, &mut self.counts[read.chromosome]);
        if counts.total == 0 {
            counts.low = vec![0; bins];
        }
        counts.total += 1;
        if peaks {
            counts.low[from..=to as usize].fill(1);
        } else if counts.low[from] < u8::MAX {
            counts.low[from] += 1;
        } else {
            *counts.excess.entry(from).or_default() += 1;
        }
    }
}
