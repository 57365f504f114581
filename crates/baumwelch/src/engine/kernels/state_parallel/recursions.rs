//! The forward and the backward recursion over steps.

use super::crossings::Crossings;
use super::rescaling::Rescaling;
use super::steps::Step;
use crate::engine::arithmetic::FLOOR;
use crate::engine::direction::Direction::{Backward, Forward};
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// With few states, a rescaling takes longer than the rest of a step, so only one step in this many
/// has it. Weights can then only be smaller, which the check of the overlap allows for.
const RESCALING_PERIOD: usize = 4;

/// The forward recursion's memory.
pub(crate) struct ForwardRows<'a> {
    /// The first row is α before the steps, or with `opens` the start weights. Row `i + 1` becomes α
    /// after step `i`.
    pub lattice: &'a mut [Lanes],
    pub opens: bool,
    pub rescaling: &'a mut Rescaling,
}

/// The backward recursion's memory.
pub(crate) struct BackwardRows<'a> {
    /// The row after the last step's is β after the steps. Row `i` becomes β before step `i`.
    pub behind: &'a mut [Lanes],
    /// Row `i` becomes step `i`'s β times its likelihoods.
    pub ahead: &'a mut [Lanes],
    pub rescaling: &'a mut Rescaling,
}

#[derive(Clone, Copy)]
pub(crate) struct Recursions<'a> {
    pub crossings: &'a Crossings,
    /// `[code][state / 8]`: the likelihoods.
    pub table: &'a [Lanes],
    pub steps: &'a [Step],
}

impl Recursions<'_> {
    /// Runs the recursions that are given. Each waits mostly for its own last step, so two together
    /// take little longer than one.
    pub fn run(
        self,
        isa: Isa,
        states: usize,
        forward: Option<ForwardRows>,
        backward: Option<BackwardRows>,
    ) {
        dispatch!(isa, simd => match states {
            2 => self.interleave(simd, (2, 1), forward, backward),
            3 => self.interleave(simd, (3, 1), forward, backward),
            4 => self.interleave(simd, (4, 1), forward, backward),
            _ => with_states!(simd, states.div_ceil(LANES), [1, 2, 3, 4], blocks => self.interleave(simd, (states, blocks), forward, backward)),
        });
    }

    #[inline(always)]
    fn interleave<S: Simd>(
        self,
        simd: S,
        (states, blocks): (usize, usize),
        mut forward: Option<ForwardRows>,
        mut backward: Option<BackwardRows>,
    ) {
        let mut forward_scale = forward.as_ref().map_or(Rescaling::NONE, |it| *it.rescaling);
        let mut backward_scale = backward.as_ref().map_or(Rescaling::NONE, |it| *it.rescaling);
        let (count, matrices) = (self.steps.len(), &self.crossings.matrices);
        let likelihoods = |step: Step| &self.table[step.code() * blocks..][..blocks];
        for (index, from_end) in (0..count).zip((0..count).rev()) {
            let rescales = blocks > 1 || from_end % RESCALING_PERIOD == 0;
            if let Some(ForwardRows { lattice, opens, .. }) = &mut forward {
                let (step, mut sum) = (self.steps[index], splat(simd, -0.0));
                let (before, after) = lattice[index * blocks..][..2 * blocks].split_at_mut(blocks);
                let mut emit = named(
                    #[inline(always)]
                    |block: usize, predicted| {
                        let weights =
                            forward_scale.emit(predicted, likelihoods(step)[block].load(simd));
                        after[block].store(weights);
                        sum += weights;
                    },
                );
                if *opens && index == 0 {
                    for (block, start) in before.iter().enumerate() {
                        emit(block, start.load(simd));
                    }
                } else {
                    let (matrix, alpha) =
                        (matrices[Forward].get(step.word()), &scalars(before)[..states]);
                    matrix.apply::<_, SumProduct>(simd, blocks, FLOOR, alpha, emit);
                }
                forward_scale.update_if(rescales, sum);
            }
            if let Some(BackwardRows { ahead, behind, .. }) = &mut backward {
                let (step, mut sum) = (self.steps[from_end], splat(simd, -0.0));
                let (before, after) =
                    behind[from_end * blocks..][..2 * blocks].split_at_mut(blocks);
                let ahead = &mut ahead[from_end * blocks..][..blocks];
                for (block, likelihoods) in likelihoods(step).iter().enumerate() {
                    let weights =
                        backward_scale.emit(after[block].load(simd), likelihoods.load(simd));
                    ahead[block].store(weights);
                    sum += weights;
                }
                backward_scale.update_if(rescales, sum);
                let store = named(
                    #[inline(always)]
                    |block: usize, beta| before[block].store(beta),
                );
                let matrix = matrices[Backward].get(step.word());
                matrix.apply::<_, SumProduct>(
                    simd,
                    blocks,
                    FLOOR,
                    &scalars(ahead)[..states],
                    store,
                );
            }
        }
        forward.iter_mut().for_each(|it| *it.rescaling = forward_scale);
        backward.iter_mut().for_each(|it| *it.rescaling = backward_scale);
    }
}

/// Lets a closure with an attribute be bound to a name.
#[inline(always)]
fn named<S: Simd, F: FnMut(usize, Vector<S>)>(closure: F) -> F {
    closure
}
