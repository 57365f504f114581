//! The likeliest paths through one sequence, in order.
//!
//! Walking back from the end, the best path takes the best origin at every row. Any other path follows
//! an earlier one back to some row, takes a lesser origin there, and the best ones from then on; it loses
//! exactly what that *detour* loses (Eppstein, 1998). So the next path is the cheapest detour from those
//! found so far. A detour soon rejoins the best path, whose detours are known.
//!
//! Only a checkpoint of the max-plus lattice is kept for each block of rows.

use std::collections::BTreeSet;
use std::ops::Range;

use super::direction::Direction::Forward;
use super::moves::Moves;
use super::passes::pass::Pass;
use super::problem::Problem;
use super::stepwise::{Block, Stepwise, in_tasks};
use crate::dynamics::{DOMINANCE, Paths};
use crate::error::Result;
use crate::limits;

/// The states of a path, and its log-probability together with the observations.
type Found = (Vec<u16>, f64);

/// A path that leaves an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Detour {
    /// The bits of its log-probability's distance below the best path's, which order as the numbers do.
    loss: u64,
    /// The index of the earlier path, and the position at which it takes the origin of this rank.
    parent: usize,
    position: usize,
    rank: usize,
}

/// One thread's search.
struct Ranking<'a> {
    steps: &'a Stepwise<'a>,
    rows: Range<usize>,
    block: Block,
    /// For each block but the first, δ at the row before it.
    checkpoints: Vec<f64>,
    /// δ at the row before the loaded block, and at each of its rows, each less a constant.
    lattice: Vec<f64>,
    /// The weight of each origin at the position in hand.
    origins: Vec<(f64, u16)>,
}

impl Problem<'_> {
    /// For each sequence, which must be possible: up to `count` paths, the best first.
    ///
    /// Where durations cut off long stays, a path that has one is outweighed by [`DOMINANCE`]. The ranking
    /// then ends that far below the best path, so that it skips none.
    pub fn ranked_paths(&self, count: usize) -> Result<Vec<Vec<Found>>> {
        let moves = match self.has_durations() {
            true => Moves::with_ages(self, &Pass::new(self).longest_stays(Paths::Best)?)?,
            false => Moves::plain(self),
        };
        let steps = &Stepwise::with_moves(self, moves);
        let task = |sequences: &[Range<usize>]| {
            let (rows, block, checkpoints, lattice, origins) = Default::default();
            let mut ranking = Ranking { steps, rows, block, checkpoints, lattice, origins };
            Vec::from_iter(sequences.iter().map(|rows| ranking.run(rows.clone(), count)))
        };
        let sequences = Vec::from_iter(self.data.sequences());
        self.engine.map(in_tasks(&sequences), task).into_iter().flatten().collect()
    }
}

impl Ranking<'_> {
    fn run(&mut self, rows: Range<usize>, count: usize) -> Result<Vec<Found>> {
        let length = rows.len();
        limits::check_table_memory(length + length / self.steps.block_rows * self.steps.states)?;
        let best = self.sweep(rows)?;
        // What the second-best origin loses at each position of the best path.
        let mut regrets = vec![f64::INFINITY; length];
        // Until the end, each path has its loss in place of its log-probability.
        let (mut found, mut detours) = (Vec::<Found>::new(), BTreeSet::new());
        let Moves { owners, is_cut, .. } = &self.steps.moves;
        let most = if *is_cut { DOMINANCE } else { f64::INFINITY };
        let mut next = Some(Detour { loss: 0, parent: 0, position: length, rank: 0 });
        while let Some(detour @ Detour { parent, position, rank, .. }) = next {
            let (index, loss) = (found.len(), f64::from_bits(detour.loss));
            let mut offers = Offers { detours: &mut detours, room: count - index - 1, most };
            let mut path = found.get(parent).map_or_else(|| vec![0; length], |it| it.0.clone());
            if index > 0 {
                self.list_origins(position, &path);
                self.origins.sort_by(|one, other| other.0.total_cmp(&one.0));
                path[position] = self.origins[rank].1;
                if let Some(lesser) = self.origins.get(rank + 1) {
                    let loss = found[parent].1 + (self.origins[0].0 - lesser.0);
                    offers.add(loss, Detour { rank: rank + 1, ..detour });
                }
            }
            for position in (0..position).rev() {
                if position.is_multiple_of(1024) {
                    self.steps.problem.engine.check_interrupt()?;
                }
                let regret;
                (path[position], regret) = match found.first() {
                    Some((first, _)) if path[position + 1] == first[position + 1] => {
                        (first[position], regrets[position])
                    }
                    _ => self.best_origin(position, &path),
                };
                if index == 0 {
                    regrets[position] = regret;
                }
                offers.add(loss + regret, Detour { loss: 0, parent: index, position, rank: 1 });
            }
            found.push((path, loss));
            next = detours.pop_first();
        }
        found
            .iter_mut()
            .flat_map(|it| &mut it.0)
            .for_each(|it| *it = owners[usize::from(*it)] as u16);
        Ok(found.into_iter().map(|(path, loss)| (path, best - loss)).collect())
    }

    /// Runs the max-plus recursion over a sequence, and returns the best path's log-probability.
    fn sweep(&mut self, rows: Range<usize>) -> Result<f64> {
        let (steps, mut total) = (self.steps, 0.0);
        self.rows = rows.clone();
        self.checkpoints.clear();
        for block in steps.blocks(rows) {
            steps.problem.engine.check_interrupt()?;
            total += self.fill(block.clone());
            total += block.map(|row| steps.constant(&mut self.block, row)).sum::<f64>();
            self.checkpoints.extend_from_slice(&self.lattice[self.lattice.len() - steps.states..]);
        }
        let last = self.lattice[self.lattice.len() - steps.states..].iter().enumerate();
        Ok(total
            + last.map(|(state, log)| log + steps.log_end(state)).fold(f64::NEG_INFINITY, f64::max))
    }

    /// Loads a block and fills its lattice. Returns what was taken off δ in it.
    fn fill(&mut self, rows: Range<usize>) -> f64 {
        let (steps, states, mut total) = (self.steps, self.steps.states, 0.0);
        steps.load(rows.clone(), &mut self.block);
        self.lattice.resize((rows.len() + 1) * states, 0.0);
        if let Some(before) = ((rows.start - self.rows.start) / steps.block_rows).checked_sub(1) {
            self.lattice[..states].copy_from_slice(&self.checkpoints[before * states..][..states]);
        }
        let mut lattice = std::mem::take(&mut self.lattice);
        for (place, row) in rows.enumerate() {
            let (before, now) = lattice[place * states..][..2 * states].split_at_mut(states);
            if row == self.rows.start {
                now.copy_from_slice(&steps.log_start(&mut self.block, row));
            } else {
                for (to, out) in now.iter_mut().enumerate() {
                    *out = self
                        .arriving(before, row, to)
                        .fold(f64::NEG_INFINITY, |top, it| larger(top, it.0));
                }
            }
            now.iter_mut()
                .zip(steps.log_likelihoods(&self.block, row))
                .for_each(|(out, log)| *out += log);
            let top = now.iter().copied().fold(f64::MIN, larger);
            now.iter_mut().for_each(|log| *log -= top);
            total += top;
        }
        self.lattice = lattice;
        total
    }

    /// The weight with which each origin reaches a state at a loaded row, given δ `before` it.
    #[inline]
    fn arriving(&self, before: &[f64], row: usize, to: usize) -> impl Iterator<Item = (f64, u16)> {
        self.steps.moves.neighbours[Forward][to].iter().map(move |&(from, constant)| {
            let own = self.steps.own_log_move(&self.block, row, from as usize, to);
            (before[from as usize] + own.unwrap_or(constant), from as u16)
        })
    }

    /// Lists the states that `path` could have at `position`, given what it does after.
    fn list_origins(&mut self, position: usize, path: &[u16]) {
        let (states, size) = (self.steps.states, self.steps.block_rows);
        let after = (position + 1).min(path.len() - 1);
        if !self.block.rows.contains(&(self.rows.start + after)) {
            let first = self.rows.start + after / size * size;
            self.fill(first..self.rows.end.min(first + size));
        }
        let row = self.rows.start + position + 1;
        let before = &self.lattice[(row - self.block.rows.start) * states..][..states];
        let mut origins = std::mem::take(&mut self.origins);
        origins.clear();
        match path.get(position + 1) {
            Some(&next) => origins.extend(self.arriving(before, row, next.into())),
            None => origins
                .extend((0..states).map(|it| (before[it] + self.steps.log_end(it), it as u16))),
        }
        self.origins = origins;
    }

    /// The best of those, the lowest of equals, and what the second-best loses.
    fn best_origin(&mut self, position: usize, path: &[u16]) -> (u16, f64) {
        self.list_origins(position, path);
        let (mut best, mut second) = (self.origins[0], f64::NEG_INFINITY);
        for &origin in &self.origins[1..] {
            second = larger(second, origin.0.min(best.0));
            if origin.0 > best.0 {
                best = origin;
            }
        }
        (best.1, best.0 - second)
    }
}

/// Keeps the cheapest detours, as many as there is still room for.
struct Offers<'a> {
    detours: &'a mut BTreeSet<Detour>,
    room: usize,
    /// No detour that loses this much is needed.
    most: f64,
}

impl Offers<'_> {
    #[inline]
    fn add(&mut self, loss: f64, detour: Detour) {
        if loss < self.most {
            self.detours.insert(Detour { loss: loss.to_bits(), ..detour });
            if self.detours.len() > self.room {
                self.most = self.detours.pop_last().map_or(0.0, |last| f64::from_bits(last.loss));
            }
        }
    }
}

/// `f64::max` for numbers that are not NaN, in one instruction.
#[inline]
fn larger(one: f64, other: f64) -> f64 {
    if other > one { other } else { one }
}
