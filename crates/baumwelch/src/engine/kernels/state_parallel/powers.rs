//! The matrices that cross runs, and the counts that their sums stand for.
//!
//! With D the dominant code's likelihoods on a diagonal and M = A·D, a step over a run of g rows
//! multiplies by P(g) = Mᵍ·A. The kernel sums outer products per run, which is the derivative of
//! the log-likelihood with respect to P(g); the chain rule carries that back to A and M.

use super::steps::RUN_LENGTHS;
use crate::engine::arithmetic::{Arithmetic, LEAST_LIKELIHOOD, expected_count};
use crate::exec::Isa;
use crate::math::{LANES, RowMatrix};
use crate::matrix::Matrix;

/// Holds the powers up. D is at most 1, so what it adds never grows past the recursions' own floor.
const POWER_FLOOR: f64 = LEAST_LIKELIHOOD / (1u64 << 32) as f64;

pub(crate) struct Powers {
    isa: Isa,
    states: usize,
    step: RowMatrix,
    /// By direction and run: P(g), and its transpose.
    pub crossing: [Vec<RowMatrix>; 2],
}

impl Powers {
    /// `dominant` is the diagonal of D, whose largest entry is 1.
    pub fn new(isa: Isa, transitions: &Matrix, dominant: &[f64]) -> Self {
        let (states, weight) =
            (dominant.len(), |probability| Arithmetic::Scaled.weight(probability));
        let step =
            RowMatrix::from_fn(states, |from, to| weight(transitions[from][to] * dominant[to]));
        let first = RowMatrix::from_fn(states, |from, to| weight(transitions[from][to]));
        let forward: Vec<_> =
            std::iter::successors(Some(first), |power| Some(step.times(isa, power, POWER_FLOOR)))
                .take(RUN_LENGTHS)
                .collect();
        let backward = forward.iter().map(|power| power.transposed(isa)).collect();
        Self { isa, states, step, crossing: [forward, backward] }
    }

    /// The length of one run's sums: rows padded like a [`RowMatrix`], to a multiple of four rows.
    pub fn sums_per_run(states: usize) -> usize {
        states.next_multiple_of(4) * states.next_multiple_of(LANES)
    }

    /// Adds the expected transitions, and the expected visits of each state within runs.
    pub fn add_counts(&self, sums: &[f64], transitions: &mut Matrix, visits: &mut [f64]) {
        let ([forward, backward], zero) =
            (&self.crossing, RowMatrix::from_fn(self.states, |_, _| 0.0));
        let step_back = self.step.transposed(self.isa);
        // The derivatives with respect to P(run) and to M.
        let (mut by_power, mut by_step) = (zero.clone(), zero);
        for (run, sums) in sums.chunks_exact(Self::sums_per_run(self.states)).enumerate().rev() {
            by_power.add(sums);
            if run > 0 {
                by_step.add(by_power.times(self.isa, &backward[run - 1], POWER_FLOOR).padded());
                by_power = step_back.times(self.isa, &by_power, POWER_FLOOR);
            }
        }
        for (from, counts) in transitions.rows_mut().enumerate() {
            for (to, (count, visits)) in counts.iter_mut().zip(&mut *visits).enumerate() {
                let within = expected_count(by_step.row(from)[to], self.step.row(from)[to]);
                *count += within + expected_count(by_power.row(from)[to], forward[0].row(from)[to]);
                *visits += within;
            }
        }
    }
}
