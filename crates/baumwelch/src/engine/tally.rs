//! One task's running sums, in the form that the kernels add to.

use super::likelihoods::{Likelihoods, add};
use crate::Statistics;
use crate::simd::{Buffer, scalars, scalars_mut};

pub(super) struct Tally {
    pub start: Vec<f64>,
    pub end: Vec<f64>,
    /// Laid out by the kernel.
    pub moves: Vec<f64>,
    /// Laid out by [`Likelihoods`].
    pub emissions: Vec<Buffer>,
}

impl Tally {
    pub fn new(states: usize, moves: usize, likelihoods: &Likelihoods) -> Self {
        let emissions = likelihoods.sum_lengths().map(Buffer::zeroed).collect();
        Self {
            start: vec![0.0; states],
            end: vec![0.0; states],
            moves: vec![0.0; moves],
            emissions,
        }
    }

    pub fn joined(mut self, other: Self) -> Self {
        add(&mut self.start, &other.start);
        add(&mut self.end, &other.end);
        add(&mut self.moves, &other.moves);
        for (sums, others) in self.emissions.iter_mut().zip(&other.emissions) {
            add(scalars_mut(sums), scalars(others));
        }
        self
    }

    /// Adds all but the moves, which are the kernel's to read.
    pub fn add_to(&self, likelihoods: &Likelihoods, statistics: &mut Statistics) {
        add(&mut statistics.start, &self.start);
        add(&mut statistics.end, &self.end);
        likelihoods.add_statistics(&self.emissions, &mut statistics.emissions);
    }
}
