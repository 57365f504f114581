//! The law of each row's state before that row is seen.
//!
//! The kernels find α and β at the seams. Each piece is then walked in [`Chance`]s, since a state that
//! is all but ruled out may still be the only one to explain an outlier.

use std::ops::Range;

use super::pass::Pass;
use crate::dynamics::Paths;
use crate::engine::arithmetic::LN_LEAST_SHARE;
use crate::engine::direction::Direction::{Backward, Forward};
use crate::engine::moves::Moves;
use crate::engine::output::Output;
use crate::engine::schedule::plan::Piece;
use crate::engine::stepwise::{Block, Stepwise, in_tasks};
use crate::error::Result;
use crate::limits;
use crate::math::Chance;

/// What is expected of some consecutive rows.
#[derive(Default)]
pub(crate) struct Predictions {
    pub rows: Range<usize>,
    /// `[row][state]`: the probability of the state, given the other rows in question.
    pub weights: Vec<Chance>,
    /// The log-likelihood of each row given those.
    pub log_likelihoods: Vec<f64>,
}

impl Pass<'_> {
    /// Passes `visit` the predictions of every row, in any order, from the rows before it or, if it
    /// `looks_ahead`, from all the others. Each thread has its own scratch.
    pub fn predict<S: Default>(
        mut self,
        looks_ahead: bool,
        visit: impl Fn(&Predictions, &mut S) + Sync,
    ) -> Result<()> {
        let Self { problem, engine, .. } = self;
        let (pieces, moves) = match (problem.has_durations(), looks_ahead) {
            (true, false) => return self.predict_stays(visit),
            (true, true) => {
                // Without the row between them, two stays may be one.
                let (pieces, longest) = (self.pieces(|_| 1.0), self.longest_stays(Paths::All)?);
                (
                    pieces,
                    Moves::with_ages(
                        problem,
                        &Vec::from_iter(longest.iter().map(|it| 2 * it + 1)),
                    )?,
                )
            }
            (false, _) => {
                let pieces = self.exact_pieces(looks_ahead)?;
                self.fail_if_impossible().map(|_| (pieces, Moves::plain(problem)))?
            }
        };
        let steps = Stepwise::with_moves(problem, moves);
        let task = |pieces: &[Piece]| {
            let (mut walk, mut scratch) = (Walk::new(&steps), S::default());
            pieces
                .iter()
                .try_for_each(|it| walk.run(it, looks_ahead, |rows| visit(rows, &mut scratch)))
        };
        engine.map(in_tasks(&pieces), task).into_iter().collect()
    }

    /// The pieces of all sequences, with entries that are exact in every state.
    fn exact_pieces(&mut self, both_ways: bool) -> Result<Vec<Piece>> {
        let mut exact = Vec::new();
        self.with_fallback(|pass, kernel| {
            let mut plan = match both_ways {
                true => pass.both_ways(kernel, Output::Discard)?,
                false => pass.forward(kernel, true, None)?,
            };
            // Scaled arithmetic cannot tell a share near its floor from zero.
            let is_rough = |piece: &&Piece| {
                let mut logs = piece.entry.iter().flatten().flatten();
                kernel.arithmetic.is_scaled() && logs.any(|&log| log < LN_LEAST_SHARE)
            };
            pass.pending.extend(plan.pieces.iter().filter(is_rough).map(|piece| piece.sequence));
            pass.pending.sort_unstable();
            pass.pending.dedup();
            plan.pieces.retain(|piece| pass.pending.binary_search(&piece.sequence).is_err());
            exact.append(&mut plan.pieces);
            Ok(())
        })?;
        Ok(exact)
    }
}

/// One thread's recursions.
struct Walk<'a> {
    steps: &'a Stepwise<'a>,
    block: Block,
    predictions: Predictions,
    /// β at the last row of each block of the piece, the last block first.
    checkpoints: Vec<Chance>,
    /// `[row][state]`: β in the loaded block.
    betas: Vec<Chance>,
    /// The likelihoods of one row over the largest, and a vector to work in.
    likelihoods: Vec<Chance>,
    spare: Vec<Chance>,
}

impl<'a> Walk<'a> {
    fn new(steps: &'a Stepwise<'a>) -> Self {
        let (block, predictions, checkpoints, betas) = Default::default();
        let [likelihoods, spare] = [(); 2].map(|()| vec![Chance::ZERO; steps.states]);
        Self { steps, block, predictions, checkpoints, betas, likelihoods, spare }
    }

    fn run(
        &mut self,
        piece: &Piece,
        looks_ahead: bool,
        mut visit: impl FnMut(&Predictions),
    ) -> Result<()> {
        let (steps, states) = (self.steps, self.steps.states);
        if looks_ahead {
            self.keep_checkpoints(piece)?;
        }
        let logs = match &piece.entry[Forward] {
            Some(logs) => logs.to_vec(),
            None => steps.log_start(&mut self.block, piece.rows.start),
        };
        let mut filter = Vec::from_iter(logs.into_iter().map(Chance::from_ln));
        if piece.entry[Forward].is_some() {
            Chance::normalise(&mut filter);
        }
        for rows in steps.blocks(piece.rows.clone()) {
            steps.problem.engine.check_interrupt()?;
            steps.load(rows.clone(), &mut self.block);
            if looks_ahead {
                let last = self.checkpoints.split_off(self.checkpoints.len() - states);
                self.fill_betas(&last);
            }
            let mut out = std::mem::take(&mut self.predictions);
            out.weights.resize(rows.len() * states, Chance::ZERO);
            out.log_likelihoods.clear();
            for (row, weights) in rows.clone().zip(out.weights.chunks_exact_mut(states)) {
                if row == piece.rows.start && piece.entry[Forward].is_none() {
                    weights.copy_from_slice(&filter);
                } else {
                    steps.cross(Forward, (&mut self.block, row), &filter, weights);
                }
                let shift = self.scale_likelihoods(row) + steps.constant(&mut self.block, row);
                multiply(weights, &self.likelihoods, &mut filter);
                let mut likelihood = Chance::normalise(&mut filter);
                if looks_ahead {
                    multiply(weights, &self.betas[(row - rows.start) * states..], &mut self.spare);
                    weights.copy_from_slice(&self.spare);
                }
                Chance::normalise(weights);
                if looks_ahead {
                    likelihood =
                        Chance::sum(weights.iter().zip(&self.likelihoods).map(|(&a, &b)| a * b));
                }
                out.log_likelihoods.push(likelihood.ln() + shift);
            }
            if steps.problem.has_durations() {
                out.weights = sum_over_ages(&out.weights, &steps.moves.owners);
            }
            out.rows = rows;
            visit(&out);
            self.predictions = out;
        }
        Ok(())
    }

    /// Sets `likelihoods` for a loaded row, and returns the logarithm of the largest.
    #[inline]
    fn scale_likelihoods(&mut self, row: usize) -> f64 {
        let logs = self.steps.log_likelihoods(&self.block, row);
        let top = logs.iter().fold(f64::MIN, |top, &log| if log > top { log } else { top });
        // The ages of one state have the same likelihood.
        let mut last = (f64::NAN, Chance::ZERO);
        for (out, &log) in self.likelihoods.iter_mut().zip(logs) {
            if log != last.0 {
                last = (log, Chance::from_ln(log - top));
            }
            *out = last.1;
        }
        top
    }

    /// Moves β from a loaded row to the row before.
    fn step_back(&mut self, row: usize, beta: &mut [Chance]) {
        self.scale_likelihoods(row);
        multiply(beta, &self.likelihoods, &mut self.spare);
        Chance::normalise(&mut self.spare);
        self.steps.cross(Backward, (&mut self.block, row), &self.spare, beta);
    }

    fn keep_checkpoints(&mut self, piece: &Piece) -> Result<()> {
        let steps = self.steps;
        limits::check_table_memory(piece.rows.len() / steps.block_rows * steps.states)?;
        let log =
            |state| piece.entry[Backward].as_ref().map_or(steps.log_end(state), |it| it[state]);
        let mut beta = Vec::from_iter((0..steps.states).map(log).map(Chance::from_ln));
        for rows in steps.blocks(piece.rows.clone()).rev() {
            steps.problem.engine.check_interrupt()?;
            self.checkpoints.extend_from_slice(&beta);
            if rows.start > piece.rows.start {
                steps.load(rows.clone(), &mut self.block);
                rows.rev().for_each(|row| self.step_back(row, &mut beta));
            }
        }
        Ok(())
    }

    /// Fills `betas`, given β at the `last` row of the loaded block.
    fn fill_betas(&mut self, last: &[Chance]) {
        let (rows, mut beta) = (self.block.rows.clone(), last.to_vec());
        self.betas.resize(rows.len() * last.len(), Chance::ZERO);
        for row in rows.clone().rev() {
            self.betas[(row - rows.start) * last.len()..][..last.len()].copy_from_slice(&beta);
            if row > rows.start {
                self.step_back(row, &mut beta);
            }
        }
    }
}

/// The weights of the problem's states in each row, from those of their ages.
fn sum_over_ages(weights: &[Chance], owners: &[usize]) -> Vec<Chance> {
    let counts = Vec::from_iter(owners.chunk_by(|one, other| one == other).map(<[usize]>::len));
    let mut rest = weights;
    let ages = counts.iter().cycle().map_while(|&count| rest.split_off(..count));
    ages.map(|ages| Chance::sum(ages.iter().copied())).collect()
}

#[inline]
fn multiply(left: &[Chance], right: &[Chance], out: &mut [Chance]) {
    out.iter_mut().zip(left).zip(right).for_each(|((out, &left), &right)| *out = left * right);
}
