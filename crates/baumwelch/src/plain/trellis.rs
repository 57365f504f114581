//! Sums over the paths through one sequence.

use super::semiring::{Log, MaxPlus, Semiring};
use crate::data::Dataset;
use crate::error::{Error, Result, expect_size};
use crate::exec::Engine;
use crate::limits;
use crate::model::Hmm;

/// The weights of one sequence. A path `z` weighs
/// `start[z₀] · ∏ transitions[zₜ₋₁][zₜ] · ∏ emissions[t][zₜ] · end[z_last]`.
///
/// Lattices are steps × states, row after row. Marginals are not normalised: divide by
/// [`total`](Self::total) where the semiring can.
#[derive(Clone, Debug, PartialEq)]
pub struct Trellis<W> {
    start: Vec<W>,
    /// One matrix, or one for the move into each step after the first.
    transitions: Vec<W>,
    emissions: Vec<W>,
    end: Vec<W>,
}

fn sum<W: Semiring>(terms: impl Iterator<Item = W>) -> W {
    terms.fold(W::zero(), |sum, term| sum.plus(&term))
}

fn products<'a, W: Semiring>(left: &'a [W], right: &'a [W]) -> impl Iterator<Item = W> {
    left.iter().zip(right).map(|(left, right)| left.times(right))
}

impl<W: Semiring> Trellis<W> {
    /// `transitions` is states × states (row: from) and `emissions` steps × states.
    pub fn new(start: Vec<W>, transitions: Vec<W>, emissions: Vec<W>) -> Result<Self> {
        let states = start.len();
        if states == 0 {
            return Err(Error::ZeroStates);
        }
        if emissions.is_empty() {
            return Err(Error::EmptyData);
        }
        expect_size("transition weights", states * states, transitions.len())?;
        expect_size("emission weights", emissions.len().next_multiple_of(states), emissions.len())?;
        Ok(Self { start, transitions, emissions, end: vec![W::one(); states] })
    }

    /// Weighs each last state.
    pub fn with_end(mut self, end: Vec<W>) -> Result<Self> {
        expect_size("end weights", self.n_states(), end.len())?;
        self.end = end;
        Ok(self)
    }

    /// The same trellis in another semiring.
    pub fn map<V>(&self, convert: impl Fn(&W) -> V) -> Trellis<V> {
        let all = |weights: &[W]| weights.iter().map(&convert).collect();
        Trellis {
            start: all(&self.start),
            transitions: all(&self.transitions),
            emissions: all(&self.emissions),
            end: all(&self.end),
        }
    }

    /// The number of states.
    pub fn n_states(&self) -> usize {
        self.start.len()
    }

    /// The number of steps.
    pub fn n_steps(&self) -> usize {
        self.emissions.len() / self.n_states()
    }

    fn row<'a>(&self, table: &'a [W], index: usize) -> &'a [W] {
        &table[index * self.n_states()..][..self.n_states()]
    }

    /// The weights of the moves into a step after the first.
    fn moves_into(&self, step: usize) -> &[W] {
        let size = self.n_states().pow(2);
        &self.transitions[(step - 1) * size % self.transitions.len()..][..size]
    }

    /// The weight of arriving in state `to` at `step` from each state, given a lattice of their weights.
    fn arrivals<'a>(&'a self, lattice: &'a [W], step: usize, to: usize) -> impl Iterator<Item = W> {
        let weights = self.row(lattice, step - 1);
        let column = self.moves_into(step)[to..].iter().step_by(self.n_states());
        weights.iter().zip(column).map(|(weight, transition)| weight.times(transition))
    }

    /// The weight of each state's emission at `step`, and of all ways to go on from there.
    fn ahead(&self, beta: &[W], step: usize) -> Vec<W> {
        products(self.row(&self.emissions, step), self.row(beta, step)).collect()
    }

    /// The weight of one path.
    pub fn path_weight(&self, path: &[usize]) -> Result<W> {
        expect_size("steps of the path", self.n_steps(), path.len())?;
        if let Some(step) = path.iter().position(|&state| state >= self.n_states()) {
            let reason = format!("step {step} has the unknown state {}", path[step]);
            return Err(Error::invalid("path", reason));
        }
        let moves = (1..path.len())
            .map(|step| &self.row(self.moves_into(step), path[step - 1])[path[step]]);
        let emissions =
            path.iter().enumerate().map(|(step, &state)| &self.row(&self.emissions, step)[state]);
        let ends = self.start[path[0]].times(&self.end[path[path.len() - 1]]);
        Ok(moves.chain(emissions).fold(ends, |weight, factor| weight.times(factor)))
    }

    /// α: the weight of all paths up to each step and state, its emission included.
    pub fn forward(&self) -> Vec<W> {
        let mut alpha: Vec<W> = products(&self.start, self.row(&self.emissions, 0)).collect();
        for step in 1..self.n_steps() {
            for (state, emission) in self.row(&self.emissions, step).iter().enumerate() {
                let predicted = sum(self.arrivals(&alpha, step, state));
                alpha.push(predicted.times(emission));
            }
        }
        alpha
    }

    /// β: the weight of all ways to go on from each step and state, its emission excluded.
    pub fn backward(&self) -> Vec<W> {
        let mut beta = vec![W::zero(); self.emissions.len() - self.n_states()];
        beta.extend_from_slice(&self.end);
        for step in (1..self.n_steps()).rev() {
            let ahead = self.ahead(&beta, step);
            for state in 0..self.n_states() {
                beta[(step - 1) * self.n_states() + state] =
                    sum(products(self.row(self.moves_into(step), state), &ahead));
            }
        }
        beta
    }

    /// The weight of all paths: the likelihood.
    pub fn total(&self) -> W {
        sum(products(self.row(&self.forward(), self.n_steps() - 1), &self.end))
    }

    /// The weight of all paths through each step and state.
    pub fn state_marginals(&self) -> Vec<W> {
        products(&self.forward(), &self.backward()).collect()
    }

    /// For each step but the last, states × states: the weight of all paths that make that move.
    pub fn pair_marginals(&self) -> impl Iterator<Item = Vec<W>> {
        let (alpha, beta) = (self.forward(), self.backward());
        (1..self.n_steps()).map(move |step| {
            let ahead = self.ahead(&beta, step);
            let mut pairs = Vec::with_capacity(self.n_states().pow(2));
            for (from, behind) in self.row(&alpha, step - 1).iter().enumerate() {
                let onward = products(self.row(self.moves_into(step), from), &ahead);
                pairs.extend(onward.map(|rest| behind.times(&rest)));
            }
            pairs
        })
    }
}

impl Trellis<MaxPlus> {
    /// The best path and its log weight, or `None` if every path is impossible.
    /// Exact ties go to the lower state.
    pub fn viterbi(&self) -> Option<(Vec<usize>, f64)> {
        fn best(weights: impl Iterator<Item = MaxPlus>) -> (usize, MaxPlus) {
            let none = (0, MaxPlus::zero());
            weights.enumerate().fold(none, |best, next| if next.1 > best.1 { next } else { best })
        }
        let (delta, steps) = (self.forward(), self.n_steps());
        let (last, weight) = best(products(self.row(&delta, steps - 1), &self.end));
        let mut path = vec![last; steps];
        for step in (1..steps).rev() {
            path[step - 1] = best(self.arrivals(&delta, step, path[step])).0;
        }
        (weight > MaxPlus::zero()).then_some((path, weight.0))
    }
}

impl Trellis<Log> {
    /// The trellis of each sequence of `data` under `model`.
    pub fn of(model: &Hmm, data: &Dataset) -> Result<Vec<Self>> {
        model.chain.refuse_durations("lattices of states")?;
        let emissions = Engine::new().log_likelihoods(model, data)?;
        let logs = |values: &[f64]| values.iter().map(|value| Log(value.ln())).collect::<Vec<_>>();
        let (chain, states) = (&model.chain, model.n_states());
        let (driven, has_own_moves) = (model.driven()?, chain.moves_by_row());
        limits::check_table_memory(usize::from(has_own_moves) * data.n_rows() * states * states)?;
        let covariates = |row: usize| {
            let mut cells = vec![0.0; model.covariates.len()];
            data.read_covariates(row, &mut cells);
            cells
        };
        let moves_into =
            |row: usize| logs(driven.moves_into(chain, (data, row), &mut covariates(row)).values());
        let trellis = |rows: std::ops::Range<usize>| Self {
            start: logs(&driven.start(chain, &covariates(rows.start))),
            transitions: match has_own_moves {
                true => rows.clone().skip(1).flat_map(moves_into).collect(),
                false => logs(chain.transitions.values()),
            },
            emissions: rows.flat_map(|row| &emissions[row]).copied().map(Log).collect(),
            end: chain.end.as_deref().map_or_else(|| vec![Log::one(); states], logs),
        };
        Ok(data.sequences().map(trellis).collect())
    }
}
