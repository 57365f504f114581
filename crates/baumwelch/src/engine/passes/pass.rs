//! Whole passes over a data set: in scaled arithmetic first, and in extended arithmetic where that is in doubt.

use crate::data::Dataset;
use crate::engine::arithmetic::{Arithmetic, LN_LEAST_SHARE};
use crate::engine::direction::Direction::{Backward, Forward};
use crate::engine::emissions::constants::left_out;
use crate::engine::kernels::choice::sweep_by_best_kernel;
use crate::engine::kernels::lanes::kernel::LaneKernel;
use crate::engine::output::{Output, Sink};
use crate::engine::problem::Problem;
use crate::engine::schedule::plan::{Kernel, Leg, Piece, Plan, Seam, open_leg};
use crate::engine::schedule::seams::{Solver, Work};
use crate::error::{Error, Result};
use crate::exec::Engine;

/// A pass in progress over a problem.
pub(crate) struct Pass<'a> {
    pub problem: &'a Problem<'a>,
    pub engine: &'a Engine,
    pub data: &'a Dataset<'a>,
    /// The sequences that are still to do.
    pub pending: Vec<usize>,
    /// The log-likelihood, or best path's log-probability, of each sequence that is done.
    pub scores: Vec<f64>,
    /// See [`Piece::log_peaks`]; each sequence counts by its weight.
    pub log_peaks: f64,
    /// The least [`Piece::overlap`] in the sequences that are done.
    pub overlap: f64,
}

impl<'a> Pass<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Self {
        let (engine, data, sequences) = (problem.engine, problem.data, problem.data.n_sequences());
        let (pending, scores) = ((0..sequences).collect(), vec![0.0; sequences]);
        Self { problem, engine, data, pending, scores, log_peaks: 0.0, overlap: f64::INFINITY }
    }

    /// Leaves out the sequences that weigh nothing.
    pub fn weighted(mut self) -> Self {
        self.pending.retain(|&sequence| self.data.weight(sequence) > 0.0);
        self
    }

    pub fn kernel(&self, arithmetic: Arithmetic) -> LaneKernel<'a> {
        LaneKernel::new(self.problem, arithmetic)
    }

    /// The weighted sum of the scores.
    pub fn total(&self) -> f64 {
        let weights = (0..self.scores.len()).map(|sequence| self.data.weight(sequence));
        weights
            .zip(&self.scores)
            .filter(|&(weight, _)| weight > 0.0)
            .map(|(weight, score)| weight * score)
            .sum()
    }

    /// The pending sequences, each as one piece.
    pub fn pieces(&self, weight: impl Fn(usize) -> f64) -> Vec<Piece> {
        let whole = |&sequence: &usize| Piece {
            rows: self.data.rows(sequence),
            sequence,
            weight: weight(sequence),
            outermost: [true; 2],
            ..Piece::default()
        };
        self.pending.iter().map(whole).collect()
    }

    /// Records the scores of a solved plan. Sequences with a doubtful piece stay pending.
    pub fn settle(&mut self, kernel: &LaneKernel, plan: &Plan) {
        let constants = left_out(self.engine, self.data, &kernel.likelihoods);
        for &sequence in &self.pending {
            self.scores[sequence] =
                constants.as_ref().map_or(0.0, |constants| constants.by_sequence[sequence]);
        }
        self.pending =
            plan.pieces.iter().filter(|piece| piece.doubtful).map(|piece| piece.sequence).collect();
        self.pending.sort_unstable();
        self.pending.dedup();
        for piece in
            plan.pieces.iter().filter(|piece| self.pending.binary_search(&piece.sequence).is_err())
        {
            self.scores[piece.sequence] += piece.log_weight;
            self.overlap = self.overlap.min(piece.overlap);
            self.log_peaks += self.data.weight(piece.sequence) * piece.log_peaks;
        }
    }

    /// The forward recursion alone. Without `closes` it keeps each sequence's last vector.
    pub fn forward(
        &mut self,
        kernel: &LaneKernel,
        closes: bool,
        filtered: Option<Sink>,
    ) -> Result<Plan> {
        let mut solver = Solver::new(self.engine, kernel, self.pieces(|_| 1.0), &[Forward], 0)?;
        let group = |group: &mut [Piece], (): &mut ()| {
            let leg = |piece: &Piece| Leg {
                rows: piece.rows.clone(),
                closes: closes && piece.outermost[Backward],
            };
            let legs: Vec<Leg> = group.iter().map(leg).collect();
            let entries: Vec<_> =
                group.iter().map(|piece| piece.entry[Forward].as_deref()).collect();
            let exits = sweep_by_best_kernel(kernel, Forward, &legs, &entries, filtered)?;
            for (piece, exit) in group.iter_mut().zip(exits) {
                (piece.exit[Forward], piece.log_weight, piece.doubtful) =
                    (exit.vector, exit.log_weight, exit.doubtful);
            }
            Ok(())
        };
        solver.solve(&[Forward], &Work { initial: &|| (), group: &group })?;
        self.settle(kernel, &solver.plan);
        Ok(solver.plan)
    }

    /// Both recursions, with no counts.
    pub fn both_ways(&mut self, kernel: &LaneKernel, output: Output) -> Result<Plan> {
        let mut solver =
            Solver::new(self.engine, kernel, self.pieces(|_| 1.0), &[Forward, Backward], 0)?;
        solver.solve(
            &[Forward, Backward],
            &Work { initial: &|| (), group: &|group, ()| kernel.smooth(group, output, None) },
        )?;
        self.settle(kernel, &solver.plan);
        Ok(solver.plan)
    }

    /// Runs `attempt` in scaled arithmetic, and again in extended arithmetic if it leaves any sequence.
    pub fn with_fallback(
        &mut self,
        mut attempt: impl FnMut(&mut Self, &LaneKernel) -> Result<()>,
    ) -> Result<()> {
        if self.problem.has_durations() {
            return Err(Error::invalid("durations", "they do not combine with this call"));
        }
        for arithmetic in [Arithmetic::Scaled, Arithmetic::Extended] {
            if !self.pending.is_empty() {
                attempt(self, &self.kernel(arithmetic))?;
            }
        }
        Ok(())
    }

    pub fn score(mut self) -> Result<Self> {
        if self.problem.has_durations() {
            return self.score_stays();
        }
        self.with_fallback(|pass, kernel| {
            pass.forward(kernel, true, None)?;
            // The backward pass can vouch for much that the forward pass alone cannot.
            if !pass.pending.is_empty() {
                pass.both_ways(kernel, Output::Discard)?;
            }
            Ok(())
        })?;
        Ok(self)
    }

    pub fn filter(mut self, sink: Sink) -> Result<Self> {
        if self.problem.has_durations() {
            return self.filter_stays(sink);
        }
        self.with_fallback(|pass, kernel| pass.forward(kernel, true, Some(sink)).map(drop))?;
        self.fail_if_impossible()
    }

    /// The logarithm of the last row's filter, for each sequence.
    pub fn last_log_filters(mut self) -> Result<Vec<Seam>> {
        if self.problem.has_durations() {
            return self.last_ages(|ages| Some(ages.filtered[..].into()));
        }
        let mut filters = vec![None; self.scores.len()];
        self.with_fallback(|pass, kernel| {
            for piece in pass
                .forward(kernel, false, None)?
                .pieces
                .into_iter()
                .filter(|piece| piece.outermost[Backward])
            {
                let [mut filter, _] = piece.exit;
                let total = Arithmetic::Extended.total(filter.iter().flatten().copied());
                filter.iter_mut().flatten().for_each(|log| *log -= total);
                if total == f64::NEG_INFINITY {
                    pass.scores[piece.sequence] = total;
                }
                // Scaled arithmetic cannot tell a share near its floor from zero.
                if kernel.arithmetic.is_scaled()
                    && filter.iter().flatten().any(|&log| log < LN_LEAST_SHARE)
                {
                    pass.pending.push(piece.sequence);
                }
                filters[piece.sequence] = filter;
            }
            pass.pending.sort_unstable();
            pass.pending.dedup();
            Ok(())
        })?;
        self.fail_if_impossible().map(|_| filters)
    }

    pub fn smooth(mut self, output: Output) -> Result<Self> {
        if self.problem.has_durations() {
            return self.smooth_stays(output);
        }
        self.with_fallback(|pass, kernel| pass.both_ways(kernel, output).map(drop))?;
        self.fail_if_impossible()
    }

    /// Fails at the first impossible sequence, naming the first row that no path reaches.
    pub fn fail_if_impossible(self) -> Result<Self> {
        let Some(sequence) = self.scores.iter().position(|score| !score.is_finite()) else {
            return Ok(self);
        };
        if self.problem.has_durations() {
            return Err(self.locate_impossible_stays(sequence));
        }
        let (kernel, rows) = (self.kernel(Arithmetic::MaxPlus), self.data.rows(sequence));
        let (mut alive, mut vector) = (rows.start, None);
        for stride in [4096, 64, 1] {
            while alive + stride < rows.end {
                let exit = kernel
                    .sweep(
                        Forward,
                        &[open_leg(alive..alive + stride)],
                        &[Option::as_deref(&vector)],
                    )?
                    .swap_remove(0);
                if exit.vector.iter().flatten().all(|&log| log == f64::NEG_INFINITY) {
                    break;
                }
                (alive, vector) = (alive + stride, exit.vector);
            }
        }
        Err(Error::Impossible { sequence, position: alive - rows.start })
    }
}
