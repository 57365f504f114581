//! Viterbi paths, traced piece by piece and joined at the seams.

use super::pass::Pass;
use crate::engine::arithmetic::Arithmetic;
use crate::engine::direction::Direction::{Backward, Forward};
use crate::engine::output::Sink;
use crate::engine::schedule::plan::Piece;
use crate::engine::schedule::seams::{Solver, Work};
use crate::error::Result;
use crate::math::LANES;

impl Pass<'_> {
    pub fn viterbi(mut self, sink: Sink) -> Result<Self> {
        /// After this many rounds, paths that still disagree are not about to meet.
        const PARALLEL_ROUNDS: usize = 3;
        if self.problem.has_durations() {
            return self.best_stays(sink);
        }
        let kernel = self.kernel(Arithmetic::MaxPlus);
        let arrivals = kernel.log_arrivals();
        let trace = |group: &mut [Piece]| kernel.trace(group, &arrivals, sink);
        let mut solver =
            Solver::new(self.engine, &kernel, self.pieces(|_| 1.0), &[Forward, Backward], 0)?;
        solver.solve(&[Forward], &Work { initial: &|| (), group: &|group, ()| trace(group) })?;
        self.settle(&kernel, &solver.plan);
        self = self.fail_if_impossible()?;
        for round in 0.. {
            let mut seams = solver.disagreements(Backward);
            if seams.is_empty() {
                break;
            }
            let pieces = &mut solver.plan.pieces;
            if round >= PARALLEL_ROUNDS {
                seams.reverse();
                seams.dedup_by_key(|&mut (from, _)| pieces[from].sequence);
            }
            let mut stale: Vec<Piece> = seams.iter().map(|&(_, to)| pieces[to].clone()).collect();
            for (piece, &(from, _)) in stale.iter_mut().zip(&seams) {
                piece.entry[Backward].clone_from(&pieces[from].exit[Backward]);
            }
            self.engine.map(stale.chunks_mut(LANES), trace).into_iter().collect::<Result<()>>()?;
            stale.into_iter().zip(seams).for_each(|(piece, (_, to))| pieces[to] = piece);
        }
        Ok(self)
    }
}
