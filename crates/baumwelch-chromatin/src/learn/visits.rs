//! The order in which files are visited, samples of them, and the one random stream.

use crate::error::Result;
use crate::flags::{Arguments, Flag};
use crate::java::Random;

pub(super) const FLAGS: &[Flag] = &[
    ("-s seed", "the seed (999)"),
    ("-n files", "sample this many files for the start and for each batch iteration"),
];

pub(super) struct Visits {
    pub seed: i64,
    pub random: Random,
    /// Indices into the files, which are sorted by name.
    pub order: Vec<usize>,
    sample_size: usize,
}

impl Visits {
    pub fn new(arguments: &Arguments, files: usize) -> Result<Self> {
        let seed = arguments.number("-s", i64::MIN..=i64::MAX)?.unwrap_or(999);
        let sample_size = arguments.number("-n", 1..=usize::MAX)?.unwrap_or(files).min(files);
        let mut random = Random::new(seed);
        let draws: Vec<f64> = (0..files).map(|_| random.uniform()).collect();
        let mut order: Vec<usize> = (0..files).collect();
        order.sort_by(|&one, &other| draws[one].total_cmp(&draws[other]));
        Ok(Self { seed, random, order, sample_size })
    }

    /// A reservoir sample of the files, in visiting order.
    pub fn sample(&mut self) -> Vec<usize> {
        let size = self.sample_size;
        let mut slots: Vec<usize> = (0..size).collect();
        for position in size..self.order.len() {
            if self.random.uniform() < size as f64 / (position + 1) as f64 {
                slots[self.random.below(size)] = position;
            }
        }
        slots.sort_unstable();
        slots.into_iter().map(|position| self.order[position]).collect()
    }
}
