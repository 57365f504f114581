//! The kernel that runs one piece in each lane of a vector.
//!
//! Parameters are broadcast and nothing is shuffled, so any number of states fills the vector.
//! Blocks are `[step][state]`, with a pair of vectors for each weight in extended arithmetic. The eight
//! pieces of a group start together; a lane whose piece has ended runs on with no weight.

use std::ops::Range;
use std::sync::OnceLock;

use super::state::RecursionState;
use super::{extended, max_plus, scaled};
use crate::data::MAX_STEPS;
use crate::engine::arithmetic::Arithmetic;
use crate::engine::direction::Direction;
use crate::engine::edges::Edges;
use crate::engine::emissions::likelihoods::Likelihoods;
use crate::engine::problem::Problem;
use crate::engine::transitions::Transitions;
use crate::error::Result;
use crate::exec::{Engine, dispatch};
use crate::math::*;

/// The bytes of a window of α and likelihoods that should stay in the second-level cache, and
/// those of one that costs more to compute again than to fetch from further away.
const NEAR_WINDOW: usize = 768 << 10;
const FAR_WINDOW: usize = 4 << 20;
/// The operations per state and step from which the far window pays.
const FAR_WINDOW_COST: usize = 100;
/// The vectors in a chunk's own transitions, where those differ by row.
const CHUNK_MATRICES: usize = 512;

pub(crate) struct LaneKernel<'a> {
    pub engine: &'a Engine,
    pub arithmetic: Arithmetic,
    pub states: usize,
    /// The vectors in one step of α, β or the likelihoods.
    pub stride: usize,
    pub problem: &'a Problem<'a>,
    /// By direction: the start and end weights as entries of α and β.
    pub boundary_weights: [Vec<f64>; 2],
    pub transitions: Transitions<'a>,
    /// The vectors in each step's own transitions, which are those of the model's states even where
    /// the kernel's are histories; 0 where the transitions are constant.
    pub matrix_size: usize,
    /// By direction, built on first use: each move with its entry in such a matrix.
    entries: [OnceLock<Edges<usize>>; 2],
    pub likelihoods: Likelihoods<'a>,
    /// Steps that go through all stages together, within the first-level cache where they can.
    pub chunk: usize,
    /// A multiple of `chunk`.
    pub window: usize,
}

impl<'a> LaneKernel<'a> {
    pub fn new(problem: &'a Problem<'a>, arithmetic: Arithmetic) -> Self {
        let (engine, states) = (problem.engine, problem.n_states());
        let transitions = Transitions::new(&problem.transitions, arithmetic);
        let likelihoods = Likelihoods::new(problem, arithmetic);
        let entries =
            |weights: &[f64]| weights.iter().map(|&weight| arithmetic.entry(weight)).collect();
        let boundary_weights = [
            entries(&problem.start),
            problem.end.as_deref().map_or_else(|| vec![arithmetic.entry(1.0); states], entries),
        ];
        let matrix_size =
            if problem.by_row.moves.is_some() { problem.histories.states.pow(2) } else { 0 };
        let chunk = match states {
            3.. if matrix_size > 0 => {
                (CHUNK_MATRICES / matrix_size.max(states)).clamp(4, MAX_STEPS)
            }
            0..=4 => MAX_STEPS,
            _ if transitions.is_sparse() => (2048 / states).clamp(4, 32),
            _ => 32,
        };
        let costly = transitions.cost() + likelihoods.cost() >= FAR_WINDOW_COST * states
            || matrix_size > LANES * LANES
            || arithmetic == Arithmetic::Extended;
        let stride = states * arithmetic.width();
        let window = if costly { FAR_WINDOW } else { NEAR_WINDOW }
            / ((2 * stride + matrix_size) * size_of::<Lanes>());
        let window = window.max(1).next_multiple_of(chunk);
        Self {
            engine,
            arithmetic,
            states,
            stride,
            problem,
            boundary_weights,
            transitions,
            matrix_size,
            entries: Default::default(),
            likelihoods,
            chunk,
            window,
        }
    }

    /// The logarithm of the weight of ending in each state.
    pub fn log_end_weights(&self) -> Vec<f64> {
        (0..self.states)
            .map(|state| self.problem.end.as_ref().map_or(0.0, |end| end[state].ln()))
            .collect()
    }

    /// Each move, with its entry in a step's own matrix.
    pub fn edges_by_row(&self, direction: Direction) -> &Edges<usize> {
        let histories = self.problem.histories;
        let moves =
            histories.moves().map(|(ends, [from, to])| (ends, from * histories.states + to));
        self.entries[direction].get_or_init(|| Edges::new(self.states, direction, moves))
    }

    /// Checks for an interrupt at a group's first chunk, and then often enough for any model.
    pub fn poll(&self, chunk: &Range<usize>) -> Result<()> {
        let due = self.states > LANES || chunk.start.is_multiple_of(1024);
        if due { self.engine.check_interrupt() } else { Ok(()) }
    }

    /// The vectors of `steps` in a block that begins at step `first`.
    pub fn cells(&self, steps: &Range<usize>, first: usize) -> Range<usize> {
        (steps.start - first) * self.stride..(steps.end - first) * self.stride
    }

    /// Any matrices from `step` on, in a block of them that begins at step `first`.
    pub fn matrices_from<'m>(
        &self,
        matrices: &'m [Lanes],
        step: usize,
        first: usize,
    ) -> &'m [Lanes] {
        &matrices[(step - first) * self.matrix_size..]
    }

    /// Moves `recursion` over a block of likelihoods, writing each step's weights to `lattice`.
    pub fn advance(
        &self,
        direction: Direction,
        recursion: &mut RecursionState,
        likelihoods: &[Lanes],
        lattice: &mut [Lanes],
    ) {
        let (isa, transitions) = (self.engine.isa(), &self.transitions);
        match self.arithmetic {
            Arithmetic::Scaled => {
                scaled::advance(isa, transitions.moves(direction), recursion, likelihoods, lattice)
            }
            Arithmetic::Extended => {
                let edges = match recursion.origin {
                    Some(origin) => transitions.extended_after(origin),
                    None => transitions.extended(direction),
                };
                extended::advance(isa, edges, recursion, likelihoods, lattice)
            }
            Arithmetic::MaxPlus => max_plus::advance(
                isa,
                transitions.moves(direction),
                recursion,
                likelihoods,
                lattice,
            ),
        }
    }

    /// One product with the transitions.
    pub fn propagate(&self, direction: Direction, input: &[Lanes], output: &mut [Lanes]) {
        let transitions = &self.transitions;
        dispatch!(self.engine.isa(), simd => match self.arithmetic {
            Arithmetic::Scaled => scaled::propagate(simd, transitions.moves(direction), input, output),
            Arithmetic::Extended => extended::propagate(simd, transitions.extended(direction), pairs(input), pairs_mut(output)),
            Arithmetic::MaxPlus => max_plus::propagate(simd, transitions.moves(direction), input, output),
        });
    }
}
