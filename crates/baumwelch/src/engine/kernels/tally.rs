//! One task's running sums, in the form that the kernels add to.

use crate::engine::emissions::likelihoods::Likelihoods;
use crate::engine::statistics::Statistics;
use crate::math::{Buffer, LANES, add, scalars, scalars_mut};

pub(crate) struct Tally {
    pub start: Buffer,
    pub end: Buffer,
    /// Laid out by the kernel.
    pub moves: Buffer,
    /// Laid out by [`Likelihoods`].
    pub emissions: Vec<Buffer>,
    /// See [`by_row`](Self::by_row). It is empty until that is called.
    by_row: Vec<f64>,
}

impl Tally {
    pub fn new(states: usize, moves: usize, likelihoods: &Likelihoods) -> Self {
        let room_for = |sums: usize| Buffer::zeroed(sums.div_ceil(LANES));
        let emissions = likelihoods.sum_lengths().map(Buffer::zeroed).collect();
        Self {
            start: room_for(states),
            end: room_for(states),
            moves: room_for(moves),
            emissions,
            by_row: Vec::new(),
        }
    }

    /// The counts of moves whose weights differ by row, and the chain's `sums` of such weights.
    pub fn by_row(&mut self, states: usize, sums: usize) -> (&mut [f64], &mut [f64]) {
        self.by_row.resize(states * states + sums, 0.0);
        self.by_row.split_at_mut(states * states)
    }

    pub fn joined(mut self, other: Self) -> Self {
        let ours = [&mut self.start, &mut self.end, &mut self.moves]
            .into_iter()
            .chain(&mut self.emissions);
        let theirs = [&other.start, &other.end, &other.moves].into_iter().chain(&other.emissions);
        ours.zip(theirs).for_each(|(sums, others)| add(scalars_mut(sums), scalars(others)));
        self.by_row.resize(self.by_row.len().max(other.by_row.len()), 0.0);
        add(&mut self.by_row, &other.by_row);
        self
    }

    /// Adds all but the moves, which are the kernel's to read.
    pub fn add_to(&self, likelihoods: &Likelihoods, statistics: &mut Statistics) {
        add(&mut statistics.start, scalars(&self.start));
        add(&mut statistics.end, scalars(&self.end));
        if let Some((moves, sums)) =
            self.by_row.split_at_checked(statistics.transitions.values().len())
        {
            add(statistics.transitions.values_mut(), moves);
            add(&mut statistics.chain, sums);
        }
        likelihoods.add_statistics(&self.emissions, &mut statistics.emissions);
    }
}
