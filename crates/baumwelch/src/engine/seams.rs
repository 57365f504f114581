//! Making pieces of one sequence agree where they meet.
//!
//! Most chains forget where they began, so a piece can find its entry vectors by starting a
//! little early from a guess. Each entry is then compared with the neighbour's true exit, and what
//! disagrees is done again. Where the chain does not forget, the entries are computed exactly.

use std::ops::Range;

use super::cutting::Cutting;
use super::exact;
use super::plan::Direction::{Backward, Forward};
use super::plan::*;
use crate::simd::LANES;
use crate::{Engine, Result};

/// What a task does: it makes a state, and passes that to `group` with each eight of its pieces.
pub(super) struct Work<'a, R> {
    pub initial: &'a (dyn Fn() -> R + Sync),
    pub group: &'a (dyn Fn(&mut [Piece], &mut R) -> Result<()> + Sync),
}

impl<R> Work<'_, R> {
    /// `prepare` sees the previous group and the one about to run.
    fn run(
        &self,
        pieces: &mut [Piece],
        prepare: impl Fn(&[Piece], &mut [Piece]) -> Result<()>,
    ) -> Result<R> {
        let (mut state, mut previous): (R, &[Piece]) = ((self.initial)(), &[]);
        for group in pieces.chunks_mut(LANES) {
            prepare(previous, group)?;
            (self.group)(group, &mut state)?;
            previous = group;
        }
        Ok(state)
    }
}

/// Runs a kernel over sequences, cut into pieces that agree at their seams.
pub(super) struct Solver<'a> {
    engine: &'a Engine,
    kernel: &'a dyn Kernel,
    directions: &'static [Direction],
    /// The rows of each sequence that is cut.
    bounds: Vec<Range<usize>>,
    /// How many rows early a guess starts, if the chain forgets.
    warm_up: Option<usize>,
    pub plan: Plan,
}

impl<'a> Solver<'a> {
    /// Plans a pass that runs `directions` and keeps `tally` numbers for each task.
    pub fn new(
        engine: &'a Engine,
        kernel: &'a dyn Kernel,
        sequences: Vec<Piece>,
        directions: &'static [Direction],
        tally: usize,
    ) -> Result<Self> {
        let Cutting { length, tasks, warm_up } =
            Cutting::choose(kernel, &sequences, directions.len(), tally)?;
        let bounds = sequences
            .iter()
            .filter(|whole| whole.rows.len() > length)
            .map(|whole| whole.rows.clone())
            .collect();
        Ok(Self {
            engine,
            kernel,
            directions,
            bounds,
            warm_up,
            plan: Plan::new(sequences, length, tasks),
        })
    }

    /// Runs `work` on each group, whose entries are set, until the seams in the `checked`
    /// directions agree. `work` sets the exits. Returns what each task made of its `initial` state.
    pub fn solve<R: Send>(&mut self, checked: &[Direction], work: &Work<R>) -> Result<Vec<R>> {
        let Some(warm_up) = self.warm_up else {
            exact::set_entries(self.engine, self.kernel, self.directions, &mut self.plan)?;
            return self
                .engine
                .map(self.plan.tasks(), |pieces| work.run(pieces, |_, _| Ok(())))
                .into_iter()
                .collect();
        };
        let (kernel, directions, bounds) = (self.kernel, self.directions, &self.bounds);
        let results = self.engine.map(self.plan.tasks(), |pieces| {
            work.run(pieces, |previous, group| {
                for piece in group.iter_mut().filter(|piece| !piece.outermost[Forward as usize]) {
                    let before = previous.iter().find(|before| before.rows.end == piece.rows.start);
                    piece.entry[Forward as usize] =
                        before.and_then(|before| before.exit[Forward as usize].clone());
                }
                directions.iter().try_for_each(|&direction| {
                    guess_entries(kernel, direction, group, bounds, warm_up)
                })
            })
        });
        let mut results = results.into_iter().collect::<Result<Vec<R>>>()?;
        let mut changed = vec![false; self.plan.pieces.len()];
        for &direction in checked {
            if !self.repair(direction, &mut changed)? {
                exact::set_entries(self.engine, self.kernel, self.directions, &mut self.plan)?;
                self.plan.chains.iter().flatten().for_each(|&piece| changed[piece] = true);
                break;
            }
        }
        self.redo(&changed, &mut results, work)?;
        Ok(results)
    }

    /// Runs again each task that has a `changed` piece.
    pub fn redo<R: Send>(
        &mut self,
        mut changed: &[bool],
        results: &mut [R],
        work: &Work<R>,
    ) -> Result<()> {
        let stale = self.plan.tasks().zip(results).filter(|(pieces, _)| {
            changed.split_off(..pieces.len()).is_some_and(|flags| flags.contains(&true))
        });
        self.engine
            .map(stale, |(pieces, result)| {
                work.run(pieces, |_, _| Ok(())).map(|fresh| *result = fresh)
            })
            .into_iter()
            .collect()
    }

    /// The seams at which an entry differs from the exit before it.
    pub fn disagreements(&self, direction: Direction) -> Vec<(usize, usize)> {
        let (pieces, side) = (&self.plan.pieces, direction as usize);
        let differs = |&(from, to): &(usize, usize)| match (
            &pieces[from].exit[side],
            &pieces[to].entry[side],
        ) {
            (Some(exit), Some(entry)) => self.kernel.arithmetic().distance(exit, entry) > 1.0,
            _ => true,
        };
        self.plan.seams(direction).filter(differs).collect()
    }

    /// Passes exits on across the seams that disagree until none does. Gives up, returning false,
    /// once that has cost about as much as computing all entries exactly.
    fn repair(&mut self, direction: Direction, changed: &mut [bool]) -> Result<bool> {
        let side = direction as usize;
        let mut budget = 3 + self.plan.pieces.len() / LANES;
        loop {
            let seams = self.disagreements(direction);
            if seams.is_empty() {
                return Ok(true);
            }
            let Some(left) = budget.checked_sub(seams.len().div_ceil(LANES)) else {
                return Ok(false);
            };
            budget = left;
            let pieces = &self.plan.pieces;
            let exits = self.engine.map(seams.chunks(LANES), |seams| {
                let legs: Vec<Leg> =
                    seams.iter().map(|&(_, to)| open_leg(pieces[to].rows.clone())).collect();
                let entries: Vec<_> =
                    seams.iter().map(|&(from, _)| pieces[from].exit[side].as_deref()).collect();
                self.kernel.sweep(direction, &legs, &entries)
            });
            let entries: Vec<Seam> =
                seams.iter().map(|&(from, _)| pieces[from].exit[side].clone()).collect();
            let exits = exits.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten();
            for ((&(_, to), entry), exit) in seams.iter().zip(entries).zip(exits) {
                let piece = &mut self.plan.pieces[to];
                (piece.entry[side], piece.exit[side], changed[to]) = (entry, exit.vector, true);
            }
        }
    }
}

/// Enters each inner piece that lacks an entry with what a sweep over the `warm_up` rows next to it gives.
fn guess_entries(
    kernel: &dyn Kernel,
    direction: Direction,
    pieces: &mut [Piece],
    bounds: &[Range<usize>],
    warm_up: usize,
) -> Result<()> {
    let side = direction as usize;
    let lacking: Vec<&mut Piece> = pieces
        .iter_mut()
        .filter(|piece| !piece.outermost[side] && piece.entry[side].is_none())
        .collect();
    if lacking.is_empty() {
        return Ok(());
    }
    let uniform = vec![0.0; kernel.n_states()];
    let approach = |piece: &&mut Piece| {
        let whole = &bounds[bounds.partition_point(|whole| whole.end <= piece.rows.start)];
        let rows = match direction {
            Forward => piece.rows.start.saturating_sub(warm_up).max(whole.start)..piece.rows.start,
            Backward => piece.rows.end..(piece.rows.end + warm_up).min(whole.end),
        };
        let exact = rows.start == whole.start || rows.end == whole.end;
        (open_leg(rows), (!exact).then_some(&uniform[..]))
    };
    let (legs, entries): (Vec<Leg>, Vec<_>) = lacking.iter().map(approach).unzip();
    for (piece, exit) in lacking.into_iter().zip(kernel.sweep(direction, &legs, &entries)?) {
        piece.entry[side] = exit.vector;
    }
    Ok(())
}
