//! The possible moves of a problem, as lists.
//!
//! With durations, a state here is one of the problem's together with an *age*: the rows that its stay
//! has lasted. A move either adds a row to the stay, or ends it and begins another.

use std::ops::Range;

use super::direction::Direction::{Backward, Forward};
use super::problem::Problem;
use crate::error::{Error, Result};

/// A path keeps each of those states in 16 bits.
const MOST_AGES: usize = 1 << 16;
/// The most rows × ages, which take some minutes.
const MOST_WORK: usize = 5_000_000_000;

pub(crate) struct Moves {
    /// For each state, the problem's. They ascend, and then so do the ages.
    pub owners: Vec<usize>,
    /// For each state: those that can move to it, and those that it can move to, in ascending order and
    /// each with the logarithm of the move's constant weight.
    pub neighbours: [Vec<Vec<(u32, f64)>>; 2],
    /// The moves as a state and consecutive states that it leads to, and their weights in that order.
    pub runs: Vec<(usize, Range<usize>)>,
    pub weights: Vec<f64>,
    /// Whether some stays that the data have room for were left out.
    pub is_cut: bool,
}

impl Moves {
    /// Those of the transitions alone.
    pub fn plain(problem: &Problem) -> Self {
        let mut moves = Self::between((0..problem.n_states()).collect());
        for (from, row) in problem.transitions.rows().enumerate() {
            row.iter().enumerate().for_each(|(to, &weight)| moves.add(from, to, weight.ln()));
        }
        moves
    }

    /// Those of a problem with durations, for stays of at least the `longest` rows in each state.
    pub fn with_ages(problem: &Problem, longest: &[usize]) -> Result<Self> {
        /// Sequences up to this long have every stay.
        const LEAST_AGES: usize = 256;
        let room = problem.data.sequences().map(|rows| rows.len()).max().unwrap_or(1);
        let (mut tables, mut firsts, mut is_cut) = (problem.stays.clone(), vec![0], false);
        for (state, table) in tables.iter_mut().enumerate() {
            let most = longest[state].max(LEAST_AGES).min(room);
            table.reach(most);
            let ages = table.log_survival[..most].partition_point(|log| log.is_finite());
            is_cut |= ages < room && table.log_survival[ages].is_finite();
            firsts.push(firsts[state] + ages);
        }
        let (size, limit) =
            (firsts[tables.len()], MOST_AGES.min(MOST_WORK / problem.data.n_rows()));
        if size > limit {
            return Err(Error::TooLarge {
                what: "lengths of stay, in all states together and for this many rows,",
                size,
                limit,
            });
        }
        let ages = |state: usize| firsts[state]..firsts[state + 1];
        let mut moves =
            Self::between((0..tables.len()).flat_map(|it| ages(it).map(move |_| it)).collect());
        for (state, table) in tables.iter().enumerate() {
            for (age, from) in ages(state).enumerate() {
                let lasted = table.log_survival[age];
                for (next, weight) in problem.transitions[state].iter().enumerate() {
                    moves.add(
                        from,
                        firsts[next],
                        table.log_probabilities[age] - lasted + weight.ln(),
                    );
                    if next == state && from + 1 < firsts[state + 1] {
                        moves.add(from, from + 1, table.log_survival[age + 1] - lasted);
                    }
                }
            }
        }
        Ok(Self { is_cut, ..moves })
    }

    fn between(owners: Vec<usize>) -> Self {
        let neighbours = [(); 2].map(|()| vec![Vec::new(); owners.len()]);
        Self { owners, neighbours, runs: Vec::new(), weights: Vec::new(), is_cut: false }
    }

    /// Moves must be added in ascending order.
    fn add(&mut self, from: usize, to: usize, log: f64) {
        if log == f64::NEG_INFINITY {
            return;
        }
        self.neighbours[Forward][to].push((from as u32, log));
        self.neighbours[Backward][from].push((to as u32, log));
        self.weights.push(log.exp());
        match self.runs.last_mut() {
            Some((same, run)) if *same == from && run.end == to => run.end += 1,
            _ => self.runs.push((from, to..to + 1)),
        }
    }
}
