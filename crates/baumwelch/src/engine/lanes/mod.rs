//! The kernel that runs one piece in each lane of a vector.
//!
//! Parameters are broadcast and nothing is shuffled, so any number of states fills the vector.
//! Blocks are `[step][state]`. The eight pieces of a group start together; a lane whose piece has
//! ended runs on with no weight.

mod front;
mod logarithmic;
mod scaled;
mod smooth;
mod sweep;
mod trace;

use std::cell::Cell;
use std::ops::Range;

use self::front::Front;
pub(super) use self::scaled::weigh;
pub(super) use self::smooth::Smoothing;
use super::arithmetic::Arithmetic;
use super::likelihoods::{Likelihoods, MAX_STEPS, Scratch};
use super::output::Sink;
use super::plan::{Costs, Direction, Exit, Kernel, Leg, Piece};
use super::transitions::{Moves, Transitions};
use crate::data::LaneRows;
use crate::simd::*;
use crate::{Chain, Dataset, Engine, Hmm, Result};

/// Evaluates `body` with `states` a constant if it is one of those listed, so that loops over the
/// states unroll and their vectors stay in registers.
macro_rules! with_states {
    ($count:expr, [$($constant:literal),*], $states:ident => $body:expr) => {
        match $count {
            $($constant => {
                let $states: usize = $constant;
                $body
            })*
            $states => $body,
        }
    };
}
pub(super) use with_states;

/// The bytes of a window of α and likelihoods that should stay in the second-level cache, and
/// those of one that costs more to compute again than to fetch from further away.
const NEAR_WINDOW: usize = 768 << 10;
const FAR_WINDOW: usize = 4 << 20;
/// The operations per state and step from which the far window pays.
const FAR_WINDOW_COST: usize = 100;

pub(super) struct LaneKernel<'a> {
    pub engine: &'a Engine,
    pub arithmetic: Arithmetic,
    pub states: usize,
    pub chain: &'a Chain,
    end: Option<&'a [f64]>,
    /// By direction: the start and end weights as entries of α and β.
    pub edges: [Vec<f64>; 2],
    pub transitions: Transitions<'a>,
    pub likelihoods: Likelihoods<'a>,
    /// Steps that go through all stages together, within the first-level cache where they can.
    chunk: usize,
    /// A multiple of `chunk`.
    window: usize,
}

/// Buffers that a thread keeps from call to call.
#[derive(Default)]
pub(super) struct Workspace {
    pub likelihoods: Vec<Lanes>,
    pub lattice: Vec<Lanes>,
    pub posteriors: Vec<Lanes>,
    pub order: Vec<u32>,

    checkpoints: Vec<Lanes>,
    by_lane: Vec<Lanes>,
    fronts: Vec<Front>,
    scratch: Scratch,
}

pub(super) fn with_workspace<R>(work: impl FnOnce(&mut Workspace) -> R) -> R {
    thread_local!(static WORKSPACE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) });
    let mut workspace = WORKSPACE.take().unwrap_or_default();
    let result = work(&mut workspace);
    WORKSPACE.set(Some(workspace));
    result
}

/// Up to eight ranges of rows, side by side.
struct Group {
    rows: LaneRows,
    first: [usize; LANES],
    /// 0 in a lane that is not used.
    lengths: [usize; LANES],
    steps: usize,
}

impl Group {
    fn new<'r>(ranges: impl Iterator<Item = &'r Range<usize>>, direction: Direction) -> Self {
        let (mut all, mut lengths) = ([const { 0..1 }; LANES], [0; LANES]);
        for (lane, rows) in ranges.enumerate() {
            (all[lane], lengths[lane]) = (rows.clone(), rows.len());
        }
        let used = lengths.iter().filter(|&&length| length > 0).count();
        let rows = LaneRows::parallel(&all, used, direction == Direction::Backward);
        Self {
            rows,
            first: all.map(|rows| rows.start),
            lengths,
            steps: lengths.into_iter().fold(0, usize::max),
        }
    }

    /// Splits `steps` after each step at which a lane ends.
    fn segments(&self, steps: Range<usize>) -> impl DoubleEndedIterator<Item = Range<usize>> {
        let (mut cuts, mut count) = ([steps.start; LANES + 2], 1);
        while cuts[count - 1] < steps.end {
            let later = self.lengths.into_iter().filter(|&length| length > cuts[count - 1]);
            cuts[count] = later.fold(steps.end, usize::min);
            count += 1;
        }
        (1..count).map(move |index| cuts[index - 1]..cuts[index])
    }

    /// The lanes that have exactly this many steps.
    fn ending_at(&self, length: usize) -> impl Iterator<Item = usize> {
        (0..LANES).filter(move |&lane| self.lengths[lane] == length)
    }

    /// Passes `sink` each lane's rows of `values`, which has the same width for each of `steps`.
    fn emit(
        &self,
        isa: Isa,
        steps: Range<usize>,
        values: &[Lanes],
        sink: Sink,
        buffer: &mut Vec<Lanes>,
    ) {
        let (width, blocks) = (values.len() / steps.len(), values.len().div_ceil(LANES));
        let by_lane = reserve(buffer, LANES * blocks);
        dispatch!(isa, simd => transpose_into_rows(simd, values, by_lane));
        for (lane, values) in by_lane.chunks_exact(blocks).enumerate().take(self.rows.used) {
            let rows = self.lengths[lane].min(steps.end).saturating_sub(steps.start);
            sink(self.first[lane] + steps.start, &scalars(values)[..rows * width]);
        }
    }
}

/// `steps` in runs of `size`.
fn runs_of(
    steps: Range<usize>,
    size: usize,
) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
    steps.clone().step_by(size).map(move |first| first..steps.end.min(first + size))
}

impl<'a> LaneKernel<'a> {
    pub fn new(
        engine: &'a Engine,
        model: &'a Hmm,
        end: Option<&'a [f64]>,
        data: &'a Dataset<'a>,
        arithmetic: Arithmetic,
    ) -> Self {
        let (states, chain) = (model.n_states(), &model.chain);
        let transitions = Transitions::new(&chain.transitions, arithmetic);
        let likelihoods = Likelihoods::new(engine, model, data, arithmetic);
        let entries =
            |weights: &[f64]| weights.iter().map(|&weight| arithmetic.entry(weight)).collect();
        let edges = [
            entries(&chain.start),
            end.map_or_else(|| vec![arithmetic.entry(1.0); states], entries),
        ];
        let chunk = match states {
            0..=4 => MAX_STEPS,
            _ if transitions.is_sparse() => (2048 / states).clamp(4, 32),
            _ => 32,
        };
        let costly = transitions.cost() + likelihoods.cost() >= FAR_WINDOW_COST * states;
        let window =
            if costly { FAR_WINDOW } else { NEAR_WINDOW } / (2 * states * size_of::<Lanes>());
        let window = window.max(1).next_multiple_of(chunk);
        Self {
            engine,
            arithmetic,
            states,
            chain,
            end,
            edges,
            transitions,
            likelihoods,
            chunk,
            window,
        }
    }

    /// Checks for an interrupt at a group's first chunk, and then often enough for any model.
    fn poll(&self, chunk: &Range<usize>) -> Result<()> {
        let due = self.states > LANES || chunk.start.is_multiple_of(1024);
        if due { self.engine.check_interrupt() } else { Ok(()) }
    }

    /// The vectors of `steps` in a block that begins at step `first`.
    fn cells(&self, steps: &Range<usize>, first: usize) -> Range<usize> {
        (steps.start - first) * self.states..(steps.end - first) * self.states
    }

    /// Moves `front` over a block of likelihoods, writing each step's weights to `lattice`.
    fn advance(
        &self,
        direction: Direction,
        front: &mut Front,
        likelihoods: &[Lanes],
        lattice: &mut [Lanes],
    ) {
        let (isa, moves) = (self.engine.isa(), self.transitions.moves(direction));
        match self.arithmetic {
            Arithmetic::Scaled => scaled::advance(isa, moves, front, likelihoods, lattice),
            _ => logarithmic::advance(isa, self.arithmetic, moves, front, likelihoods, lattice),
        }
    }

    /// One product with the transitions.
    fn propagate(&self, direction: Direction, input: &[Lanes], output: &mut [Lanes]) {
        let moves: &Moves = self.transitions.moves(direction);
        dispatch!(self.engine.isa(), simd => match self.arithmetic {
            Arithmetic::Scaled => scaled::propagate(simd, moves, input, output),
            _ => logarithmic::propagate(simd, self.arithmetic, moves, input, output),
        });
    }
}

impl Kernel for LaneKernel<'_> {
    fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    fn n_states(&self) -> usize {
        self.states
    }

    fn costs(&self) -> Costs {
        let recursion = self.transitions.cost() + 6 * self.states + 32;
        Costs { likelihoods: self.likelihoods.cost(), recursion, window: self.window }
    }

    fn log_end(&self) -> Vec<f64> {
        self.end.map_or_else(
            || vec![0.0; self.states],
            |end| end.iter().map(|weight| weight.ln()).collect(),
        )
    }

    fn sweep(
        &self,
        direction: Direction,
        legs: &[Leg],
        entries: &[Option<&[f64]>],
    ) -> Result<Vec<Exit>> {
        self.sweep_into(direction, legs, entries, None)
    }
}
