//! The start or the transitions of a chain, trained as logits.

use std::ops::Range;

use super::chain::Chain;
use super::driven::Driven;
use super::logits::Logits;
use super::newton::Quadratic;
use crate::data::Covariate;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::params::{Dirichlet, Domain, Groups, Update, is_free_alone};

/// Without covariates, the counts hold all that a stationary start needs, so its M-step goes on until
/// a step gains less than this, or for this many steps.
const LEAST_GAIN: f64 = 1e-10;
const MOST_STEPS: usize = 100;

/// What an E-step has learnt of the chain.
#[derive(Clone, Copy)]
pub(crate) struct Counts<'a> {
    pub start: &'a [f64],
    pub moves: &'a Matrix,
    pub end: &'a [f64],
    /// The sums of its logits, and the least and the largest value of each covariate behind them.
    pub sums: &'a [f64],
    pub ranges: &'a [[f64; 2]],
}

impl Chain {
    /// The free rows of the slopes of the transitions and of the start, among those of all its tables.
    pub(super) fn free_slopes<'a>(&self, tables: &'a [Groups]) -> [&'a Groups; 2] {
        const NONE: &Groups = &Vec::new();
        let mut tables = tables.iter().skip(Self::SPECS.len());
        self.effects().map(|effects| effects.and_then(|_| tables.next()).unwrap_or(NONE))
    }
}

/// The logits of the start or of the transitions, with all that their M-step needs.
#[derive(Clone)]
pub(super) struct Trained<'a> {
    pub is_start: bool,
    pub logits: Logits,
    /// The places of its sums among the chain's.
    sums: Range<usize>,
    /// What its prior adds to the count of each outcome.
    pseudocounts: Vec<f64>,
    /// Whether each distribution may change at the centres.
    is_free: Vec<bool>,
    /// The rows of the slopes that may change.
    free_slopes: &'a Groups,
    smooths: bool,
    /// Whether the start follows from these transitions.
    is_stationary: bool,
}

impl<'a> Trained<'a> {
    /// The parts of a valid chain that have no M-step in closed form. Its model has `all` these covariates.
    pub fn all(chain: &'a Chain, all: &[Covariate], update: Update<'a>) -> Result<Vec<Self>> {
        let (states, driven, smooths) =
            (chain.start.len(), Driven::new(chain, all)?, update.smoothing.is_some());
        let ([of_moves, of_start], first, end) =
            (chain.free_slopes(update.free), driven.n_move_sums(), driven.n_sums());
        let constant = || {
            chain
                .stationary_start
                .then(|| Logits::new(all, None, chain.transitions.values(), states))
        };
        let pseudocounts = |prior, outcomes| {
            let prior = Dirichlet::new(prior, states, update);
            (0..outcomes).map(|at| prior.pseudocount(at)).collect()
        };
        let moves = driven.moves.map(Ok).or_else(constant).transpose()?.map(|logits| Self {
            is_start: false,
            logits,
            sums: 0..first,
            pseudocounts: pseudocounts(&chain.transition_prior, states * states),
            is_free: (0..states).map(|from| is_free_alone(&update.free[1], from)).collect(),
            free_slopes: of_moves,
            smooths,
            is_stationary: chain.stationary_start,
        });
        let start = driven.start.map(|logits| Self {
            is_start: true,
            logits,
            sums: first..end,
            pseudocounts: pseudocounts(&chain.start_prior, states),
            is_free: vec![update.changes(0)],
            free_slopes: of_start,
            smooths,
            is_stationary: false,
        });
        Ok(moves.into_iter().chain(start).collect())
    }

    fn is_constant(&self) -> bool {
        self.logits.design.terms.is_empty()
    }

    /// The logit, the state and the row of the coefficients of each outcome whose slopes may change.
    pub fn free_outcomes(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let outcomes = self.logits.each.iter().enumerate().flat_map(|(from, logit)| {
            logit.others.iter().zip(logit.rows.clone()).map(move |(&to, row)| (from, to, row))
        });
        outcomes
            .filter(|(from, to, _)| is_free_alone(self.free_slopes, from * self.logits.states + to))
    }

    /// The quadratic of each logit, about its coefficients as they are now.
    pub fn quadratics(&self, counts: Counts) -> Vec<Quadratic> {
        let (logits, states, centre) =
            (&self.logits, self.logits.states, self.logits.features(None));
        let mut sums = counts.sums[self.sums.clone()].to_vec();
        if self.is_constant() {
            sums.resize(logits.n_sums(), 0.0);
            logits.add_stationary_starts(&centre, counts.start, &mut sums);
        } else {
            logits.shift_origin(&mut sums, -1.0);
        }
        let probabilities = logits.probabilities(&centre);
        let quadratic = |(index, probabilities): (usize, &[f64])| {
            // The rows at the centres: those that a Dirichlet prior stands for, and all that are constant.
            let count = |to: usize| {
                let seen = if self.is_constant() { counts.moves[index][to] } else { 0.0 };
                if probabilities[to] > 0.0 {
                    seen + self.pseudocounts[index * states + to]
                } else {
                    0.0
                }
            };
            let (logit, counts) = (&logits.each[index], Vec::from_iter((0..states).map(count)));
            logits.add_counts(logit, &centre, &counts, probabilities, &mut sums);
            logits.quadratic(logit, &sums, self.smooths, |outcome| match outcome {
                Some(to) => is_free_alone(self.free_slopes, index * states + to),
                None => self.is_free[index],
            })
        };
        probabilities.rows().enumerate().map(quadratic).collect()
    }

    /// Its part of the M-step.
    pub fn climb(&mut self, counts: Counts) {
        let steepness = if self.is_stationary { self.logits.states as f64 } else { 1.0 };
        // Statistics of no rows have no ranges.
        let steps =
            if self.is_constant() { MOST_STEPS } else { usize::from(!counts.ranges.is_empty()) };
        for _ in 0..steps {
            let quadratics = self.quadratics(counts).into_iter().enumerate();
            let gains = quadratics
                .map(|(index, it)| self.logits.climb(index, &it, counts.ranges, steepness));
            if gains.sum::<f64>() < LEAST_GAIN {
                break;
            }
        }
    }

    /// Gives a chain of the same form the coefficients of these logits.
    pub fn store(&self, chain: &mut Chain) {
        let (logits, states) = (&self.logits, self.logits.states);
        let (probabilities, mut effects) = match self.is_start {
            true => (&mut chain.start[..], chain.start_effects.as_mut()),
            false => (chain.transitions.values_mut(), chain.transition_effects.as_mut()),
        };
        let fresh = logits.probabilities(&logits.features(None));
        for (index, (logit, probabilities)) in
            logits.each.iter().zip(probabilities.chunks_mut(states)).enumerate()
        {
            for (old, &new) in
                probabilities.iter_mut().zip(&fresh[index]).filter(|_| self.is_free[index])
            {
                *old = Domain::Distribution.accept(*old, new);
            }
            if let Some(effects) = &mut effects {
                for (to, row) in logit.others.iter().zip(logit.rows.clone()) {
                    effects.slopes[index * states + to]
                        .copy_from_slice(&logits.coefficients[row][1..]);
                }
            }
        }
    }
}
