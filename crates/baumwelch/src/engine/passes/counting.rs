//! The E-step.

use super::pass::Pass;
use crate::engine::arithmetic::invented_visits;
use crate::engine::direction::Direction::{Backward, Forward};
use crate::engine::kernels::choice::word_kernel_if_faster;
use crate::engine::kernels::lanes::kernel::LaneKernel;
use crate::engine::kernels::tally::Tally;
use crate::engine::output::Output;
use crate::engine::schedule::plan::{Kernel, Piece};
use crate::engine::schedule::seams::{Solver, Work};
use crate::engine::statistics::Statistics;
use crate::error::{Error, Result};
use crate::math::{LANES, scalars};

impl Pass<'_> {
    /// Any `output` gets the posteriors times their sequence's share of the largest weight.
    pub fn count(mut self, output: Output) -> Result<Statistics> {
        if self.problem.has_durations() {
            return self.count_stays(output);
        }
        let (mut statistics, all) = (self.problem.no_counts(), self.pending.clone());
        // Weights of at most 1 keep the scaled sums in range.
        let heaviest = all.iter().map(|&sequence| self.data.weight(sequence)).fold(0.0, f64::max);
        self.with_fallback(|pass, kernel| {
            let pieces = pass.pieces(|sequence| pass.data.weight(sequence) / heaviest);
            pass.add_counts(kernel, pieces, output, &mut statistics)?;
            // The M-step divides by a state's visits, so however few they are they must be real.
            let invented = invented_visits(pass.data.n_rows(), pass.overlap);
            let suspect = |visits: f64| 0.0 < visits && visits < invented;
            if kernel.arithmetic.is_scaled() && statistics.each_visits().any(suspect) {
                (statistics, pass.pending) = (pass.problem.no_counts(), all.clone());
            }
            Ok(())
        })?;
        if heaviest != 1.0 {
            statistics.scale(heaviest);
        }
        statistics.log_likelihood = self.fail_if_impossible()?.total();
        Ok(statistics)
    }

    /// Counts with the word kernel where it applies and pays, and otherwise with `lanes`.
    fn add_counts(
        &mut self,
        lanes: &LaneKernel,
        mut pieces: Vec<Piece>,
        output: Output,
        statistics: &mut Statistics,
    ) -> Result<()> {
        let tally = if let Some(words) = word_kernel_if_faster(lanes, output) {
            pieces.iter_mut().for_each(|piece| piece.rows = words.steps.of(piece.sequence));
            let smooth = |group: &mut [Piece], tally: &mut Tally| {
                group.iter_mut().try_for_each(|piece| words.smooth(piece, tally))
            };
            let mut tally = self.tally(lanes, &words, pieces, words.n_sums(), smooth)?;
            words.add_counts(&mut tally, &mut statistics.transitions);
            tally
        } else {
            let smooth =
                |group: &mut [Piece], tally: &mut Tally| lanes.smooth(group, output, Some(tally));
            let tally = self.tally(lanes, lanes, pieces, lanes.transitions.n_sums(), smooth)?;
            lanes.transitions.add_counts(scalars(&tally.moves), &mut statistics.transitions);
            tally
        };
        tally.add_to(&lanes.likelihoods, statistics);
        Ok(())
    }

    /// The sum of the tasks' tallies, with nothing in it from a sequence that stays pending.
    fn tally(
        &mut self,
        lanes: &LaneKernel,
        kernel: &dyn Kernel,
        pieces: Vec<Piece>,
        moves: usize,
        smooth: impl Fn(&mut [Piece], &mut Tally) -> Result<()> + Sync,
    ) -> Result<Tally> {
        let work = Work {
            initial: &|| Tally::new(lanes.states, moves, &lanes.likelihoods),
            group: &|group, tally| {
                if group.iter().all(|piece| piece.withdrawn) {
                    Ok(())
                } else {
                    smooth(group, tally)
                }
            },
        };
        let size = moves
            + self.problem.by_row.n_sums
            + LANES * lanes.likelihoods.sum_lengths().sum::<usize>();
        let mut solver = Solver::new(self.engine, kernel, pieces, &[Forward, Backward], size)?;
        let mut tallies = solver.solve(&[Forward, Backward], &work)?;
        self.settle(lanes, &solver.plan);
        if !self.pending.is_empty() {
            for piece in solver
                .plan
                .pieces
                .iter_mut()
                .filter(|piece| self.pending.binary_search(&piece.sequence).is_ok())
            {
                (piece.weight, piece.withdrawn) = (0.0, true);
            }
            let withdrawn: Vec<bool> =
                solver.plan.pieces.iter().map(|piece| piece.withdrawn).collect();
            solver.redo(&withdrawn, &mut tallies, &work)?;
        }
        tallies.into_iter().reduce(Tally::joined).ok_or(Error::EmptyData)
    }
}
