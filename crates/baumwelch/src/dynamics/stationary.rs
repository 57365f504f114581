//! What a start in the long-run distribution adds to the training of the transitions.
//!
//! By the Markov chain tree theorem, a long-run share is a ratio of two sums over the ways in which
//! each state can pick one move. In the log-odds, the logarithms of both are convex. So the first
//! lies above its tangent, and the second curves like one large logit. Hölder's inequality splits
//! that into a logit for each state, at the price of curving `states` times as much.

use nalgebra::DMatrix;

use super::logits::Logits;
use super::long_run::long_run;
use crate::math::normalise;
use crate::matrix::Matrix;

/// The long-run distribution of a chain that has only one.
pub(super) fn stationary_start(transitions: &Matrix) -> Vec<f64> {
    long_run(transitions.clone(), vec![1.0; transitions.n_rows()])
}

/// Whether some state can be reached from every other, so that there is one long-run distribution.
pub(super) fn has_one_long_run(transitions: &Matrix) -> bool {
    let states = transitions.n_rows();
    let mut reached = Vec::from_iter(stationary_start(transitions).iter().position(|&it| it > 0.0));
    let mut done = 0;
    while let Some(&to) = reached.get(done) {
        let new =
            (0..states).filter(|from| transitions[*from][to] > 0.0 && !reached.contains(from));
        reached.extend(Vec::from_iter(new));
        done += 1;
    }
    reached.len() == states
}

impl Logits {
    /// Adds to the sums of the transitions these expected `starts`, at a row with these features.
    pub fn add_stationary_starts(&self, features: &[f64], starts: &[f64], sums: &mut [f64]) {
        let (states, moves) = (self.states, self.probabilities(features));
        let shares = stationary_start(&moves);
        // The fundamental matrix, but for a constant in each column. Summing the ways out, and adding
        // the shares at their size, keeps the digits of a chain that seldom moves.
        let leaves =
            |from: usize| (0..states).filter(|&to| to != from).map(|to| moves[from][to]).sum();
        let leaves: Vec<f64> = (0..states).map(leaves).collect();
        let size = leaves.iter().copied().fold(0.0, f64::max);
        let entry =
            |i: usize, j: usize| size * shares[j] + if i == j { leaves[i] } else { -moves[i][j] };
        let Some(fundamental) = DMatrix::from_fn(states, states, entry).lu().try_inverse() else {
            return;
        };
        let ratio =
            |state: usize| if starts[state] > 0.0 { starts[state] / shares[state] } else { 0.0 };
        let pulls = &fundamental * DMatrix::from_fn(states, 1, |state, _| ratio(state));
        if !pulls.iter().all(|pull| pull.is_finite()) {
            return;
        }
        let weight = states as f64 * starts.iter().sum::<f64>();
        for (from, (logit, moves)) in self.each.iter().zip(moves.rows()).enumerate() {
            // How far the value of one move is above the average of the state's moves.
            let excess = |values: &[f64], to: usize| -> f64 {
                moves.iter().zip(values).map(|(share, value)| share * (values[to] - value)).sum()
            };
            let column = &fundamental.as_slice()[from * states..][..states];
            let mut picks = Vec::from_iter(
                (0..states).map(|to| (moves[to] * (1.0 - excess(column, to))).max(0.0)),
            );
            normalise(&mut picks);
            let residual = |to: usize| shares[from] * moves[to] * excess(pulls.as_slice(), to);
            self.add(logit, features, residual, (weight, &picks), sums);
        }
    }
}
