//! The forward recursion of a semi-Markov chain, one row at a time and in logarithms.
//!
//! Each state keeps a weight for each *age*, the rows that a stay has lasted so far. A weight leaves out
//! the probability of the stay's own length, which is applied when it ends.

use super::table::StayTable;
use crate::exec::{Isa, dispatch};
use crate::math::*;
use crate::matrix::Matrix;

/// A stay is dropped once a younger one outweighs it by e to this power, which is all of a double's digits.
pub(crate) const DOMINANCE: f64 = 37.0;
/// The logarithm of no weight.
const NOTHING: f64 = f64::NEG_INFINITY;
/// The least logarithm whose exponential is taken. That is still a normal double.
const LN_LEAST_TERM: f64 = -700.0;

/// How many vectors of `weights`, the logarithms for the ages from 1 up, must be kept.
///
/// Two stays in one state meet the same likelihoods for as long as both last, so only the law tells
/// them apart. The oldest are dropped where a younger one will outweigh them whenever they end. No
/// later row can undo that, so the answers are those of the whole law, to rounding.
#[inline(always)]
pub(crate) fn drop_dominated<S: Simd>(simd: S, weights: &[Lanes], table: &StayTable) -> usize {
    let (ranks, mut best) = (&table.ranks[1..], splat(simd, NOTHING));
    for (index, weights) in weights.iter().enumerate() {
        let ranked = weights.load(simd) + load_at(simd, ranks, LANES * index);
        best = ranked.simd_gt(best).select(ranked, best);
    }
    let (bar, mut kept) = (best.reduce_max() - DOMINANCE, weights.len());
    while kept > 0 {
        let ranked = weights[kept - 1].load(simd) + load_at(simd, ranks, LANES * (kept - 1));
        if !ranked.simd_le(bar).all_true() {
            break;
        }
        kept -= 1;
    }
    kept
}

/// Whether paths add up, or only the best counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Paths {
    All,
    Best,
}

impl Paths {
    fn total(self, logs: impl Iterator<Item = f64>) -> f64 {
        logs.fold(NOTHING, if self == Self::All { ln_sum } else { f64::max })
    }

    /// The total of `weights`, each times its entry of `logs`.
    fn dot(self, isa: Isa, weights: &[Lanes], logs: &[f64]) -> f64 {
        dispatch!(isa, simd => {
            let mut top = splat(simd, NOTHING);
            for (index, weights) in weights.iter().enumerate() {
                top = top.max(weights.load(simd) + load_at(simd, logs, LANES * index));
            }
            let (top, mut sum) = (top.reduce_max(), splat(simd, 0.0));
            if self == Self::Best || top == NOTHING {
                return top;
            }
            for (index, weights) in weights.iter().enumerate() {
                let term = weights.load(simd) + load_at(simd, logs, LANES * index) - top;
                sum += exp(simd, term.max(LN_LEAST_TERM));
            }
            top + sum.reduce_sum().ln()
        })
    }
}

/// What the rows so far say of the state and its age. All numbers are logarithms.
#[derive(Clone, Debug)]
pub(crate) struct Ages {
    isa: Isa,
    paths: Paths,
    pub tables: Vec<StayTable>,
    /// Row `j`: the move to `j` from each state.
    pub arrivals: Matrix,
    /// For each state, the weights of the ages from 1 up.
    weights: Vec<Vec<Lanes>>,
    /// For each state, the weight of a stay that ends with the latest row, and of one that begins with the next.
    pub leaving: Vec<f64>,
    pub entering: Vec<f64>,
    /// For each state, the ages that counted at the latest row.
    pub reach: Vec<usize>,
    /// The share of each state at the latest row, and at the next.
    pub filtered: Vec<f64>,
    pub predicted: Vec<f64>,
}

impl Ages {
    /// Those before the first row.
    pub fn new(
        isa: Isa,
        paths: Paths,
        start: &[f64],
        transitions: &Matrix,
        tables: Vec<StayTable>,
    ) -> Self {
        let (states, arrivals) = (start.len(), transitions.transposed().map(f64::ln));
        let [leaving, entering, filtered, predicted] = [(); 4].map(|()| vec![NOTHING; states]);
        let (weights, reach) = (vec![Vec::new(); states], vec![0; states]);
        let mut ages = Self {
            isa,
            paths,
            tables,
            arrivals,
            weights,
            leaving,
            entering,
            reach,
            filtered,
            predicted,
        };
        ages.restart(start);
        ages
    }

    /// Begins another sequence.
    pub fn restart(&mut self, start: &[f64]) {
        self.weights.iter_mut().for_each(Vec::clear);
        self.entering.iter_mut().zip(start).for_each(|(log, share)| *log = share.ln());
        self.filtered.clone_from(&self.entering);
        self.predict();
    }

    /// Takes in a row with these log-likelihoods. Returns its own given the rows before, by which all
    /// weights are then divided, or changes nothing if it is impossible.
    pub fn advance(&mut self, evidence: &[f64]) -> Option<f64> {
        let joint = || self.predicted.iter().zip(evidence).map(|(prior, log)| prior + log);
        let total = self.paths.total(joint());
        if total == NOTHING {
            return None;
        }
        for (state, (weights, table)) in self.weights.iter_mut().zip(&mut self.tables).enumerate() {
            let gain = evidence[state] - total;
            self.filtered[state] = self.predicted[state] + gain;
            if scalars(weights).last().is_none_or(|&oldest| oldest > NOTHING) {
                weights.push(Lanes::splat(NOTHING));
            }
            let (ages, vectors) = (weights.len() * LANES, &mut weights[..]);
            scalars_mut(vectors).copy_within(..ages - 1, 1);
            vectors[0].0[0] = self.entering[state];
            table.reach(ages);
            let kept = dispatch!(self.isa, simd => {
                vectors.iter_mut().for_each(#[inline(always)] |it| it.store(it.load(simd) + gain));
                drop_dominated(simd, vectors, table)
            });
            self.leaving[state] = self.paths.dot(self.isa, vectors, &table.log_probabilities);
            self.reach[state] = ages;
            weights.truncate(kept);
        }
        for (entering, moves) in self.entering.iter_mut().zip(self.arrivals.rows()) {
            *entering =
                self.paths.total(self.leaving.iter().zip(moves).map(|(from, by)| from + by));
        }
        self.predict();
        Some(total)
    }

    fn predict(&mut self) {
        for (state, (weights, table)) in self.weights.iter().zip(&self.tables).enumerate() {
            let staying = self.paths.dot(self.isa, weights, &table.log_survival[1..]);
            self.predicted[state] = self.paths.total([staying, self.entering[state]].into_iter());
        }
    }

    /// For each state in turn, the weights of the same number of ages from 0 up.
    pub fn saved(&self) -> Vec<f64> {
        let ages = LANES * self.weights.iter().map(Vec::len).max().unwrap_or(0);
        let mut saved = vec![NOTHING; self.weights.len() * (1 + ages)];
        for (state, out) in saved.chunks_mut(1 + ages).enumerate() {
            let weights = scalars(&self.weights[state]);
            out[0] = self.entering[state];
            out[1..][..weights.len()].copy_from_slice(weights);
        }
        saved
    }

    /// Takes up what another had [`saved`](Self::saved), unless it cannot have.
    pub fn restore(&mut self, saved: &[f64]) -> bool {
        let (states, each) = (self.tables.len(), saved.len() / self.tables.len());
        if each % LANES != 1 || each * states != saved.len() {
            return false;
        }
        for (state, logs) in saved.chunks(each).enumerate() {
            self.entering[state] = logs[0];
            self.weights[state] = logs[1..].as_chunks().0.iter().copied().map(Lanes).collect();
            self.tables[state].reach(each);
        }
        self.predict();
        true
    }
}
