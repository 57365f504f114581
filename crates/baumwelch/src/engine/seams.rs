//! Making pieces of one sequence agree where they meet.
//!
//! Most chains forget where they began, so a piece can find its entry vectors by starting a
//! little early from a guess. Each entry is then compared with the neighbour's true exit, and what
//! disagrees is done again. Where the chain does not forget, the entries are computed exactly.

use std::ops::Range;

use super::plan::Direction::{Backward, Forward};
use super::plan::*;
use crate::simd::LANES;
use crate::{Engine, Result};

/// Up to this many states, sweeping every piece from every state beats one sequential sweep.
const MAX_TRANSFER_STATES: usize = 8;
/// Pieces are this many warm-ups long where the data allow.
const WARM_UPS_PER_PIECE: usize = 12;
/// A sequence that costs less than this is not worth cutting.
const LEAST_CUT_COST: usize = 60_000;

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
        let costs = kernel.costs();
        let step_cost = directions.len() * (costs.likelihoods + costs.recursion * directions.len());
        let steps = sequences.iter().map(|whole| whole.rows.len()).sum::<usize>().div_ceil(LANES);
        let affordable =
            (steps * step_cost / TASK_COST.max(tally * 64)).min(((1 << 24) / tally.max(1)).max(2));
        let tasks = 1 << affordable.clamp(1, MAX_TASKS).ilog2();

        let window = if directions.len() == 2 { costs.window } else { usize::MAX };
        let longest = sequences
            .iter()
            .max_by_key(|whole| whole.rows.len())
            .map_or(0..0, |whole| whole.rows.clone());
        let balanced = window.min(2 * steps.div_ceil(tasks.min(16))).min(steps);
        let (mut warm_up, mut length) = (None, usize::MAX);
        if longest.len() > balanced && longest.len() * step_cost > LEAST_CUT_COST {
            warm_up = probe(kernel, longest.clone(), steps)?;
            length = match warm_up {
                Some(warm_up) => {
                    let least = if steps >= 2 * warm_up { tasks.min(2) } else { 1 };
                    let groups =
                        1 << (steps / (WARM_UPS_PER_PIECE * warm_up)).clamp(least, tasks).ilog2();
                    // Warming up costs less than computing a long piece's forward pass twice.
                    let in_windows = if window >= 3 * warm_up {
                        steps.div_ceil(window).next_multiple_of(groups)
                    } else {
                        groups
                    };
                    length_for(&sequences, in_windows).max(warm_up.min(steps))
                }
                // Whole sequences already fill half the lanes, or one sweep is all there is to do.
                None if 2 * steps >= longest.len() => usize::MAX,
                None if directions.len() == 1 && kernel.n_states() > MAX_TRANSFER_STATES => {
                    usize::MAX
                }
                None => length_for(&sequences, tasks),
            };
        }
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

    /// Runs `task` on each task's pieces, whose entries are set, until the seams in the `checked`
    /// directions agree. `task` sets the exits. Returns each task's last result.
    pub fn solve<R: Send>(
        &mut self,
        checked: &[Direction],
        task: impl Fn(&mut [Piece]) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let Some(warm_up) = self.warm_up else {
            self.compute_entries()?;
            return self.engine.map(self.plan.tasks(), task).into_iter().collect();
        };
        let (kernel, directions, bounds) = (self.kernel, self.directions, &self.bounds);
        let results = self.engine.map(self.plan.tasks(), |pieces| {
            for &direction in directions {
                guess_entries(kernel, direction, pieces, bounds, warm_up)?;
            }
            task(pieces)
        });
        let mut results = results.into_iter().collect::<Result<Vec<R>>>()?;
        let mut changed = vec![false; self.plan.pieces.len()];
        for &direction in checked {
            if !self.repair(direction, &mut changed)? {
                self.compute_entries()?;
                self.plan.chains.iter().flatten().for_each(|&piece| changed[piece] = true);
                break;
            }
        }
        self.redo(&changed, &mut results, task)?;
        Ok(results)
    }

    /// Runs again each task that has a `changed` piece.
    pub fn redo<R: Send>(
        &mut self,
        mut changed: &[bool],
        results: &mut [R],
        task: impl Fn(&mut [Piece]) -> Result<R> + Sync,
    ) -> Result<()> {
        let stale = self.plan.tasks().zip(results).filter(|(pieces, _)| {
            changed.split_off(..pieces.len()).is_some_and(|flags| flags.contains(&true))
        });
        self.engine
            .map(stale, |(pieces, result)| task(pieces).map(|fresh| *result = fresh))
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

    /// Sets every entry without assuming that the chain forgets.
    fn compute_entries(&mut self) -> Result<()> {
        if self.plan.chains.is_empty() {
            Ok(())
        } else if self.kernel.n_states() <= MAX_TRANSFER_STATES {
            self.compose_transfers()
        } else {
            self.sweep_chains()
        }
    }

    /// Sweeps each piece from each state, in parallel, and multiplies the resulting matrices.
    fn compose_transfers(&mut self) -> Result<()> {
        let (states, arithmetic) = (self.kernel.n_states(), self.kernel.arithmetic());
        let units: Vec<Box<[f64]>> = (0..states).map(|state| one_hot(states, state)).collect();
        let (pieces, parts) = (&self.plan.pieces, self.plan.chains.concat());
        // [piece][from][to], in logarithms. A first piece starts from the model's own start.
        let transfers = self.engine.map(parts.chunks(LANES), |group| {
            let legs: Vec<Leg> =
                group.iter().map(|&piece| open_leg(pieces[piece].rows.clone())).collect();
            let inner = |piece: &usize| !pieces[*piece].outermost[Forward as usize];
            let entries: Vec<_> = units
                .iter()
                .flat_map(|unit| group.iter().map(|piece| inner(piece).then_some(&unit[..])))
                .collect();
            let exits = self.kernel.sweep(Forward, &legs, &entries)?;
            let transfer = |leg: usize| {
                let exits = || exits[leg..].iter().step_by(legs.len());
                // Only ratios matter, and large logarithms would cost them digits.
                let top = exits().fold(f64::MIN, |top, exit| top.max(exit.log_weight));
                exits()
                    .flat_map(|exit| {
                        exit.vector.iter().flatten().map(move |log| log + (exit.log_weight - top))
                    })
                    .collect()
            };
            Ok((0..legs.len()).map(transfer).collect::<Vec<Vec<f64>>>())
        });
        let mut transfers =
            transfers.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten();
        let product = |entry: &dyn Fn(usize, usize) -> f64| {
            let mut vector: Box<[f64]> = (0..states)
                .map(|to| arithmetic.total((0..states).map(|from| entry(from, to))))
                .collect();
            super::arithmetic::Arithmetic::Log.normalise(&mut vector);
            vector
        };
        for chain in &self.plan.chains {
            let transfers: Vec<Vec<f64>> = transfers.by_ref().take(chain.len()).collect();
            let mut alpha = units[0].clone();
            for (transfer, &next) in transfers.iter().zip(&chain[1..]) {
                alpha = product(&|from, to| alpha[from] + transfer[from * states + to]);
                self.plan.pieces[next].entry[Forward as usize] = Some(alpha.clone());
            }
            let mut beta: Box<[f64]> = self.kernel.log_end().into();
            for (transfer, &previous) in transfers[1..].iter().zip(chain).rev() {
                beta = product(&|to, from| transfer[from * states + to] + beta[to]);
                self.plan.pieces[previous].entry[Backward as usize] = Some(beta.clone());
            }
        }
        Ok(())
    }

    /// Sweeps each sequence from piece to piece; directions and sequences run in parallel.
    fn sweep_chains(&mut self) -> Result<()> {
        let (pieces, chains) = (&self.plan.pieces, &self.plan.chains);
        let tasks = self
            .directions
            .iter()
            .flat_map(|&direction| chains.chunks(LANES).map(move |chains| (direction, chains)));
        let found = self.engine.map(tasks, |(direction, chains)| {
            let nth = |chain: &[usize], index: usize| {
                chain[if direction == Forward { index } else { chain.len() - 1 - index }]
            };
            let mut fronts: Vec<(&Vec<usize>, Seam)> =
                chains.iter().map(|chain| (chain, None)).collect();
            let mut found = Vec::new();
            for index in 0.. {
                fronts.retain(|(chain, _)| index + 1 < chain.len());
                if fronts.is_empty() {
                    break;
                }
                let legs: Vec<Leg> = fronts
                    .iter()
                    .map(|(chain, _)| open_leg(pieces[nth(chain, index)].rows.clone()))
                    .collect();
                let entries: Vec<_> = fronts.iter().map(|(_, vector)| vector.as_deref()).collect();
                let exits = self.kernel.sweep(direction, &legs, &entries)?;
                for ((chain, vector), exit) in fronts.iter_mut().zip(exits) {
                    *vector = exit.vector;
                    found.push((nth(chain, index + 1), direction, vector.clone()));
                }
            }
            Ok(found)
        });
        for (piece, direction, vector) in
            found.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten()
        {
            self.plan.pieces[piece].entry[direction as usize] = vector;
        }
        Ok(())
    }
}

pub(super) fn open_leg(rows: Range<usize>) -> Leg {
    Leg { rows, closes: false }
}

pub(super) fn one_hot(states: usize, state: usize) -> Box<[f64]> {
    (0..states).map(|other| if other == state { 0.0 } else { f64::NEG_INFINITY }).collect()
}

/// Enters each inner piece with what a sweep over the `warm_up` rows next to it gives.
fn guess_entries(
    kernel: &dyn Kernel,
    direction: Direction,
    pieces: &mut [Piece],
    bounds: &[Range<usize>],
    warm_up: usize,
) -> Result<()> {
    let uniform = vec![0.0; kernel.n_states()];
    let mut inner: Vec<&mut Piece> =
        pieces.iter_mut().filter(|piece| !piece.outermost[direction as usize]).collect();
    for group in inner.chunks_mut(LANES) {
        let approach = |piece: &&mut Piece| {
            let whole = &bounds[bounds.partition_point(|whole| whole.end <= piece.rows.start)];
            let rows = match direction {
                Forward => {
                    piece.rows.start.saturating_sub(warm_up).max(whole.start)..piece.rows.start
                }
                Backward => piece.rows.end..(piece.rows.end + warm_up).min(whole.end),
            };
            let exact = rows.start == whole.start || rows.end == whole.end;
            (open_leg(rows), (!exact).then_some(&uniform[..]))
        };
        let (legs, entries): (Vec<Leg>, Vec<_>) = group.iter().map(approach).unzip();
        for (piece, exit) in group.iter_mut().zip(kernel.sweep(direction, &legs, &entries)?) {
            piece.entry[direction as usize] = exit.vector;
        }
    }
    Ok(())
}

/// Estimates how many rows the chain needs to forget, from two starts at eight places in `rows`.
/// `None` if that is too many beside a pass of `steps` steps. A bad estimate only costs time.
fn probe(kernel: &dyn Kernel, rows: Range<usize>, steps: usize) -> Result<Option<usize>> {
    /// The starts differ by this many nats, and agreement is about this many nats further on.
    const SPREAD: f64 = 8.0;
    const TO_AGREEMENT: f64 = 31.0;
    let states = kernel.n_states();
    let limit = (steps / 3).min(rows.len() / 2);
    let tilted: Box<[f64]> =
        (0..states).map(|state| -SPREAD * state as f64 / states as f64).collect();
    let mut vectors: Vec<Seam> =
        [vec![Some(vec![0.0; states].into()); LANES], vec![Some(tilted); LANES]].concat();
    let (mut done, mut next) = (0, 8);
    while next <= limit {
        let starts = (0..LANES).map(|lane| rows.start + lane * (rows.len() - limit) / LANES);
        let legs: Vec<Leg> = starts.map(|start| open_leg(start + done..start + next)).collect();
        let entries: Vec<_> = vectors.iter().map(Option::as_deref).collect();
        vectors =
            kernel.sweep(Forward, &legs, &entries)?.into_iter().map(|exit| exit.vector).collect();
        let pairs = vectors[..LANES].iter().flatten().zip(vectors[LANES..].iter().flatten());
        let distance = pairs
            .map(|(left, right)| kernel.arithmetic().distance(left, right))
            .fold(0.0, f64::max);
        // The distance falls about exponentially, so part of the way predicts the rest.
        let progress = 1.0 - distance.max(1.0).ln() / TO_AGREEMENT;
        if kernel.arithmetic() == super::arithmetic::Arithmetic::MaxPlus {
            // Best paths meet abruptly, after a time with a long tail.
            if progress == 1.0 {
                return Ok(Some(3 * next));
            }
        } else if progress > 0.4 {
            return Ok(Some((1.25 * next as f64 / progress) as usize + 8));
        }
        (done, next) = (next, 2 * next);
    }
    Ok(None)
}
