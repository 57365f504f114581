//! Making pieces of one sequence agree where they meet.
//!
//! Most chains forget where they began, so a piece can find its entry vectors by starting a
//! little early from a guess. Each entry is then compared with the neighbour's true exit, and what
//! disagrees is done again. Where the chain does not forget, the entries are computed exactly.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::cutting::{Cutting, Memory};
use super::plan::{Kernel, Leg, Piece, Plan, Seam, open_leg};
use super::transfer::set_exact_entries;
use crate::engine::direction::Direction;
use crate::engine::direction::Direction::{Backward, Forward};
use crate::error::Result;
use crate::exec::Engine;
use crate::math::LANES;

/// What a task does: it makes a state, and passes that to `group` with each eight of its pieces.
pub(crate) struct Work<'a, R> {
    pub initial: &'a (dyn Fn() -> R + Sync),
    pub group: &'a (dyn Fn(&mut [Piece], &mut R) -> Result<()> + Sync),
}

/// For each sequence up to the last that is cut: whether a piece of it has been found doubtful.
/// It will be done again in another arithmetic, so its other pieces are passed over. Which of them
/// are depends on the threads, but no result does.
struct Doubts(Vec<AtomicBool>);

impl Doubts {
    fn has(&self, piece: &Piece) -> bool {
        self.0.get(piece.sequence).is_some_and(|it| it.load(Relaxed))
    }

    fn add(&self, piece: &Piece) {
        self.0.get(piece.sequence).inspect(|it| it.store(true, Relaxed));
    }
}

impl<R> Work<'_, R> {
    /// `prepare` sees the previous group and the one about to run.
    fn run(
        &self,
        pieces: &mut [Piece],
        doubts: &Doubts,
        prepare: impl Fn(&[Piece], &mut [Piece]) -> Result<()>,
    ) -> Result<R> {
        let (mut state, mut previous): (R, &[Piece]) = ((self.initial)(), &[]);
        for group in pieces.chunks_mut(LANES) {
            if !group.iter().all(|piece| doubts.has(piece)) {
                prepare(previous, group)?;
                (self.group)(group, &mut state)?;
            }
            group.iter().filter(|piece| piece.doubtful).for_each(|piece| doubts.add(piece));
            previous = group;
        }
        Ok(state)
    }
}

/// Runs a kernel over sequences, cut into pieces that agree at their seams.
pub(crate) struct Solver<'a> {
    engine: &'a Engine,
    kernel: &'a dyn Kernel,
    directions: &'static [Direction],
    /// The rows of each sequence that is cut.
    bounds: Vec<Range<usize>>,
    memory: Memory,
    doubts: Doubts,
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
        let Cutting { length, tasks, memory } =
            Cutting::choose(kernel, &sequences, directions.len(), tally)?;
        let cut = || sequences.iter().filter(|whole| whole.rows.len() > length);
        let watched = cut().map(|whole| whole.sequence + 1).max().unwrap_or(0);
        let doubts = Doubts((0..watched).map(|_| AtomicBool::new(false)).collect());
        cut().filter(|_| memory == Memory::Drifting).for_each(|whole| doubts.add(whole));
        let bounds = cut().map(|whole| whole.rows.clone()).collect();
        let plan = Plan::new(sequences, length, tasks);
        Ok(Self { engine, kernel, directions, bounds, memory, doubts, plan })
    }

    /// Runs `work` on each group, whose entries are set, until the seams in the `checked`
    /// directions agree. `work` sets the exits. Returns what each task made of its `initial` state.
    pub fn solve<R: Send>(&mut self, checked: &[Direction], work: &Work<R>) -> Result<Vec<R>> {
        let results = if let Memory::Rows(warm_up) = self.memory {
            self.solve_from_guesses(warm_up, checked, work)?
        } else {
            self.drop_doubted_seams();
            set_exact_entries(self.engine, self.kernel, self.directions, &mut self.plan)?;
            let run = |pieces| work.run(pieces, &self.doubts, |_, _| Ok(()));
            self.engine.map(self.plan.tasks(), run).into_iter().collect::<Result<_>>()?
        };
        self.plan.pieces.iter_mut().for_each(|piece| piece.doubtful |= self.doubts.has(piece));
        Ok(results)
    }

    fn drop_doubted_seams(&mut self) {
        let Plan { pieces, pieces_by_sequence, .. } = &mut self.plan;
        pieces_by_sequence.retain(|chain| !self.doubts.has(&pieces[chain[0]]));
    }

    fn solve_from_guesses<R: Send>(
        &mut self,
        warm_up: usize,
        checked: &[Direction],
        work: &Work<R>,
    ) -> Result<Vec<R>> {
        let (kernel, directions, bounds) = (self.kernel, self.directions, &self.bounds);
        let results = self.engine.map(self.plan.tasks(), |pieces| {
            work.run(pieces, &self.doubts, |previous, group| {
                for piece in group.iter_mut().filter(|piece| !piece.outermost[Forward]) {
                    let before = previous.iter().find(|before| before.rows.end == piece.rows.start);
                    piece.entry[Forward] = before.and_then(|before| before.exit[Forward].clone());
                }
                directions.iter().try_for_each(|&direction| {
                    guess_entries(kernel, direction, group, bounds, warm_up)
                })
            })
        });
        let mut results = results.into_iter().collect::<Result<Vec<R>>>()?;
        self.drop_doubted_seams();
        let mut changed = vec![false; self.plan.pieces.len()];
        for &direction in checked {
            if !self.repair(direction, &mut changed)? {
                set_exact_entries(self.engine, self.kernel, self.directions, &mut self.plan)?;
                self.plan
                    .pieces_by_sequence
                    .iter()
                    .flatten()
                    .for_each(|&piece| changed[piece] = true);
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
                work.run(pieces, &self.doubts, |_, _| Ok(())).map(|fresh| *result = fresh)
            })
            .into_iter()
            .collect()
    }

    /// The seams at which an entry differs from the exit before it.
    pub fn disagreements(&self, direction: Direction) -> Vec<(usize, usize)> {
        let pieces = &self.plan.pieces;
        let differs = |&(from, to): &(usize, usize)| match (
            &pieces[from].exit[direction],
            &pieces[to].entry[direction],
        ) {
            (Some(exit), Some(entry)) => self.kernel.arithmetic().distance(exit, entry) > 1.0,
            _ => true,
        };
        self.plan.seams(direction).filter(differs).collect()
    }

    /// Passes exits on across the seams that disagree until none does. Gives up, returning false,
    /// once that has cost about as much as computing all entries exactly.
    fn repair(&mut self, direction: Direction, changed: &mut [bool]) -> Result<bool> {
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
                let entries: Vec<_> = seams
                    .iter()
                    .map(|&(from, _)| pieces[from].exit[direction].as_deref())
                    .collect();
                self.kernel.sweep(direction, &legs, &entries)
            });
            let entries: Vec<Seam> =
                seams.iter().map(|&(from, _)| pieces[from].exit[direction].clone()).collect();
            let exits = exits.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten();
            for ((&(_, to), entry), exit) in seams.iter().zip(entries).zip(exits) {
                let piece = &mut self.plan.pieces[to];
                (piece.entry[direction], piece.exit[direction], changed[to]) =
                    (entry, exit.vector, true);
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
    let lacking: Vec<&mut Piece> = pieces
        .iter_mut()
        .filter(|piece| !piece.outermost[direction] && piece.entry[direction].is_none())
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
        piece.entry[direction] = exit.vector;
    }
    Ok(())
}
