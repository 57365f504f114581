//! The recursions in logarithms: summing over paths, or keeping the best.

use super::scaled::{Multiply, with_pending};
use super::state::{Block, RecursionState};
use crate::engine::arithmetic::{Arithmetic, LOWEST};
use crate::engine::transitions::{Moves, exp_or_zero};
use crate::exec::{Isa, dispatch};
use crate::math::*;

#[inline(always)]
pub(crate) fn propagate<S: Simd>(
    simd: S,
    arithmetic: Arithmetic,
    moves: &Moves,
    input: &[Lanes],
    output: &mut [Lanes],
) {
    match (arithmetic, moves) {
        (Arithmetic::Log, Moves::Sparse(edges)) => edges.apply_in_logs(simd, input, output),
        _ => moves.multiply::<S, MaxPlus>(simd, f64::NEG_INFINITY, input, output),
    }
}

/// `out = pending + likelihoods + scale`. Returns the largest of those.
#[inline(always)]
fn emit<S: Simd>(
    simd: S,
    pending: &[Lanes],
    likelihoods: &[Lanes],
    scale: Vector<S>,
    out: &mut [Lanes],
) -> Vector<S> {
    let mut largest = splat(simd, LOWEST);
    for state in 0..pending.len() {
        let weight = pending[state].load(simd) + (likelihoods[state].load(simd) + scale);
        out[state].store(weight);
        largest = largest.max(weight);
    }
    largest
}

pub(crate) fn advance(
    isa: Isa,
    arithmetic: Arithmetic,
    moves: &Moves,
    recursion: &mut RecursionState,
    likelihoods: &[Lanes],
    lattice: &mut [Lanes],
) {
    dispatch!(isa, simd => match (arithmetic, moves) {
        (Arithmetic::Log, Moves::Sparse(edges)) => {
            let mut pending = std::mem::take(&mut recursion.pending);
            advance_steps(simd, &mut pending, recursion, likelihoods, lattice, #[inline(always)] |input, output| {
                edges.apply_in_logs(simd, input, output);
            });
            recursion.pending = pending;
        }
        _ => with_pending!(recursion, moves, |pending, moves| {
            advance_steps(simd, pending, recursion, likelihoods, lattice, #[inline(always)] |input, output| {
                moves.multiply::<_, MaxPlus>(simd, f64::NEG_INFINITY, input, output);
            })
        }),
    });
}

#[inline(always)]
pub(super) fn advance_steps<S: Simd>(
    simd: S,
    pending: &mut [Lanes],
    recursion: &mut RecursionState,
    likelihoods: &[Lanes],
    lattice: &mut [Lanes],
    propagate: impl Fn(&[Lanes], &mut [Lanes]),
) {
    let states = pending.len();
    let (mut scale, mut offset) = (recursion.scale.load(simd), splat(simd, 0.0));
    for (likelihoods, alpha) in
        likelihoods.chunks_exact(states).zip(lattice.chunks_exact_mut(states))
    {
        let largest = emit(simd, pending, likelihoods, scale, alpha);
        (scale, offset) = (-largest, offset + largest);
        propagate(alpha, pending);
    }
    recursion.scale.store(scale);
    recursion.offset.store(recursion.offset.load(simd) + offset);
}

/// Turns logarithms into shares of `weights`, and returns the logarithm of what divided them.
#[inline(always)]
fn share_out<S: Simd>(simd: S, logs: &mut [Lanes], weights: Vector<S>) -> Vector<S> {
    let (mut largest, mut sum) = (splat(simd, LOWEST), splat(simd, 0.0));
    for log in &*logs {
        largest = largest.max(log.load(simd));
    }
    for log in &mut *logs {
        log.store(exp_or_zero(simd, log.load(simd) - largest));
        sum += log.load(simd);
    }
    let share = weights / sum.max(1.0);
    for value in logs {
        value.store(value.load(simd) * share);
    }
    largest - ln(simd, share)
}

/// Moves β back over a block; see [`Block`] for what becomes of it.
pub(crate) fn backward(isa: Isa, moves: &Moves, recursion: &mut RecursionState, block: Block) {
    dispatch!(isa, simd => backward_steps(simd, recursion, block, #[inline(always)] |input, output| {
        propagate(simd, Arithmetic::Log, moves, input, output);
    }));
}

#[inline(always)]
pub(super) fn backward_steps<S: Simd>(
    simd: S,
    recursion: &mut RecursionState,
    block: Block,
    propagate: impl Fn(&[Lanes], &mut [Lanes]),
) {
    let states = recursion.pending.len();
    for step in (0..block.alphas.len() / states).rev() {
        let alpha = &mut block.alphas[step * states..][..states];
        let ahead = &mut block.likelihoods[step * states..][..states];
        let posterior = &mut block.posteriors[step * states..][..states];
        let (scale, mut largest) = (recursion.scale.load(simd), splat(simd, LOWEST));
        for (state, beta) in recursion.pending.iter().enumerate() {
            posterior[state].store(alpha[state].load(simd) + beta.load(simd));
            let weight = (beta.load(simd) + scale) + ahead[state].load(simd);
            ahead[state].store(weight);
            largest = largest.max(weight);
        }
        let overlap = share_out(simd, posterior, block.weights.load(simd));
        for (weight, posterior) in alpha.iter_mut().zip(&*posterior) {
            let counts = posterior.load(simd).simd_gt(0.0);
            weight
                .store(counts.select(weight.load(simd) - overlap, splat(simd, f64::NEG_INFINITY)));
        }
        recursion.scale.store(-largest);
        propagate(ahead, &mut recursion.pending);
    }
}

/// Turns each step's log α into shares of 1.
pub(crate) fn normalise(isa: Isa, states: usize, lattice: &mut [Lanes]) {
    dispatch!(isa, simd => for alpha in lattice.chunks_exact_mut(states) {
        share_out(simd, alpha, splat(simd, 1.0));
    });
}
