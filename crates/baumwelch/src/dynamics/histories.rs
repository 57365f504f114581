//! The chain of a state together with those before it.

use std::borrow::Cow;
use std::ops::Range;

use super::by_row::{ByRow, RowScratch, RowsAt, WeightsByRow};
use crate::math::{Lanes, total};
use crate::matrix::Matrix;

/// A *history* is a number whose digits are a row's state, which is the highest, and `memory` earlier
/// ones. The digits from before a sequence's first row are 0. With no memory, histories are states.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Histories {
    pub states: usize,
    pub memory: usize,
}

impl Histories {
    /// How many consecutive histories have the same present state.
    pub fn run(self) -> usize {
        self.states.pow(self.memory as u32)
    }

    pub fn count(self) -> usize {
        self.states * self.run()
    }

    /// How many consecutive histories agree in their present state and in `memory` earlier ones.
    pub fn alike(self, memory: usize) -> usize {
        Self { memory: self.memory - memory, ..self }.run()
    }

    /// The present state of a history.
    #[inline]
    pub fn state(self, history: usize) -> usize {
        if self.memory == 0 { history } else { history / self.run() }
    }

    /// The histories that can come just before this one. With no memory, those are all the states.
    pub fn origins(self, history: usize) -> Range<usize> {
        let first = history % self.run() * self.states;
        first..first + self.states
    }

    /// Each move between histories, and then the same move between states, as `[from, to]`.
    pub fn moves(self) -> impl Iterator<Item = ([usize; 2], [usize; 2])> {
        let (states, run) = (self.states, self.run());
        let from = move |from| {
            (0..states).map(move |to| ([from, to * run + from / states], [from / run, to]))
        };
        (0..self.count()).flat_map(from)
    }

    /// The weight of each first history, from that of each first state.
    pub fn start(self, of_states: Cow<[f64]>) -> Cow<[f64]> {
        if self.memory == 0 {
            return of_states;
        }
        let mut weights = vec![0.0; self.count()];
        weights.iter_mut().step_by(self.run()).zip(&*of_states).for_each(|(out, it)| *out = *it);
        weights.into()
    }

    /// The weights of the moves between histories, from those between states.
    pub fn transitions(self, of_states: Cow<Matrix>) -> Cow<Matrix> {
        if self.memory == 0 {
            return of_states;
        }
        let mut weights = Matrix::filled(self.count(), self.count(), 0.0);
        self.moves().for_each(|([from, to], [i, j])| weights[from][to] = of_states[i][j]);
        Cow::Owned(weights)
    }

    /// For each history, the value of its present state.
    pub fn spread(self, of_states: &[f64]) -> Vec<f64> {
        (0..self.count()).map(|history| of_states[history / self.run()]).collect()
    }

    /// For each state, the sum over its histories. There may be several rows of them, end to end.
    pub fn fold(self, of_histories: &[f64]) -> Cow<'_, [f64]> {
        self.fold_to(0, of_histories)
    }

    /// The same for each history with a shorter `memory`.
    pub fn fold_to(self, memory: usize, of_histories: &[f64]) -> Cow<'_, [f64]> {
        match self.alike(memory) {
            1 => of_histories.into(),
            alike => of_histories.chunks_exact(alike).map(total).collect(),
        }
    }

    /// The present state of each of these histories.
    pub fn present(self, path: &[f64]) -> Cow<'_, [f64]> {
        match self.memory {
            0 => path.into(),
            _ => path.iter().map(|history| (history / self.run() as f64).floor()).collect(),
        }
    }

    /// The history of the last of these states, of which there must be more than its memory.
    pub fn ending(self, path: &[u16]) -> usize {
        let digits = path.iter().rev().take(self.memory + 1);
        digits.fold(0, |history, &state| history * self.states + usize::from(state))
    }

    /// The counts of the moves between states, from those between histories.
    pub fn fold_moves(self, of_histories: &Matrix) -> Matrix {
        let mut counts = Matrix::filled(self.states, self.states, 0.0);
        self.moves().for_each(|([from, to], [i, j])| counts[i][j] += of_histories[from][to]);
        counts
    }

    /// The weights by row with a start for each history. The moves stay those between states.
    pub fn by_row(self, of_states: ByRow) -> ByRow {
        if self.memory == 0 {
            return of_states;
        }
        let widened = |of_states| Box::new(Starts { of_states, histories: self }) as _;
        ByRow { start: of_states.start.map(widened), ..of_states }
    }
}

/// The start weights of states, as those of their first histories.
struct Starts<'a> {
    of_states: Box<dyn WeightsByRow + 'a>,
    histories: Histories,
}

impl WeightsByRow for Starts<'_> {
    fn cost(&self) -> usize {
        self.of_states.cost() + self.histories.count()
    }

    fn fill(&self, at: RowsAt, in_logs: bool, out: &mut [Lanes], scratch: &mut RowScratch) {
        let run = self.histories.run();
        let mut own = vec![Lanes::ZERO; out.len() / run];
        self.of_states.fill(at, in_logs, &mut own, scratch);
        out.fill(Lanes::splat(if in_logs { f64::NEG_INFINITY } else { 0.0 }));
        out.iter_mut().step_by(run).zip(own).for_each(|(out, own)| *out = own);
    }

    fn accumulate(
        &self,
        at: RowsAt,
        weights: &[Lanes],
        counts: &[Lanes],
        sums: &mut [f64],
        scratch: &mut RowScratch,
    ) {
        let own = |all: &[Lanes]| Vec::from_iter(all.iter().copied().step_by(self.histories.run()));
        self.of_states.accumulate(at, &own(weights), &own(counts), sums, scratch);
    }
}
