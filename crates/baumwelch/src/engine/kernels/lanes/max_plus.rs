//! The recursion for the best path, in logarithms.

use super::scaled::{Multiply, with_pending};
use super::state::RecursionState;
use crate::engine::arithmetic::LOWEST;
use crate::engine::transitions::Moves;
use crate::exec::{Isa, dispatch};
use crate::math::*;

#[inline(always)]
pub(super) fn propagate<S: Simd>(
    simd: S,
    moves: &impl Multiply,
    input: &[Lanes],
    output: &mut [Lanes],
) {
    moves.multiply::<S, MaxPlus>(simd, f64::NEG_INFINITY, input, output);
}

pub(super) fn advance(
    isa: Isa,
    moves: &Moves,
    recursion: &mut RecursionState,
    likelihoods: &[Lanes],
    lattice: &mut [Lanes],
) {
    dispatch!(isa, simd => with_pending!(simd, recursion, moves, |pending, moves| {
        advance_steps(simd, moves, pending, recursion, likelihoods, lattice)
    }));
}

#[inline(always)]
pub(super) fn advance_steps<S: Simd>(
    simd: S,
    moves: &impl Multiply,
    pending: &mut [Lanes],
    recursion: &mut RecursionState,
    likelihoods: &[Lanes],
    lattice: &mut [Lanes],
) {
    let states = pending.len();
    let (mut scale, mut offset) = (recursion.scale.load(simd), splat(simd, 0.0));
    for (likelihoods, delta) in
        likelihoods.chunks_exact(states).zip(lattice.chunks_exact_mut(states))
    {
        let mut largest = splat(simd, LOWEST);
        for state in 0..states {
            let weight = pending[state].load(simd) + (likelihoods[state].load(simd) + scale);
            delta[state].store(weight);
            largest = largest.max(weight);
        }
        (scale, offset) = (-largest, offset + largest);
        propagate(simd, moves, delta, pending);
    }
    recursion.scale.store(scale);
    recursion.offset.store(recursion.offset.load(simd) + offset);
}
