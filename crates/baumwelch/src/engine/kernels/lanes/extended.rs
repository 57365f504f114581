//! The recursions in extended arithmetic, in which each state has a pair of vectors.

use super::state::{Block, RecursionState};
use crate::engine::arithmetic::NEGLIGIBLE;
use crate::engine::edges::Edges;
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// A step multiplies a mantissa by at most three times the states, so these keep it under 2¹²⁵.
const STEPS_UNNORMALISED: usize = 8;
/// A step whose exponents are all below this is normalised at once, before their sums lose digits.
const DEEP: f64 = -1e9;

/// A step's transitions.
pub(super) trait Propagate {
    /// Passes `visit` each output of their product with `input`, with its state.
    fn propagate<S: Simd>(&self, simd: S, input: &[Pair], visit: impl FnMut(usize, Extended<S>));
}

impl Propagate for Edges<[f64; 2]> {
    #[inline(always)]
    fn propagate<S: Simd>(&self, simd: S, input: &[Pair], visit: impl FnMut(usize, Extended<S>)) {
        self.apply_extended(
            simd,
            input,
            visit,
            #[inline(always)]
            |weight| Extended::splat(simd, weight),
        );
    }
}

#[inline(always)]
pub(super) fn propagate<S: Simd>(
    simd: S,
    moves: &impl Propagate,
    input: &[Pair],
    output: &mut [Pair],
) {
    moves.propagate(
        simd,
        input,
        #[inline(always)]
        |state, weight| weight.store(&mut output[state]),
    );
}

/// The largest exponent in each lane, or 0 where all weights are zero.
#[inline(always)]
fn largest_exponent<S: Simd>(simd: S, weights: &[Pair]) -> Vector<S> {
    let mut largest = splat(simd, f64::NEG_INFINITY);
    for [_, exponent] in weights {
        largest = largest.max(exponent.load(simd));
    }
    largest.simd_eq(f64::NEG_INFINITY).select(splat(simd, 0.0), largest)
}

/// Where that is due at this `step`, brings the `weights` near 1, and adds the power of two that
/// divided them to `exponent`.
#[inline(always)]
fn rescale<S: Simd>(simd: S, step: usize, weights: &mut [Pair], exponent: &mut Lanes) {
    let largest = largest_exponent(simd, weights);
    if step.is_multiple_of(STEPS_UNNORMALISED) || largest.simd_lt(DEEP).any_true() {
        for weight in weights {
            Extended::load(simd, weight).lowered(largest).normalised().store(weight);
        }
        exponent.store(exponent.load(simd) + largest);
    }
}

pub(super) fn advance(
    isa: Isa,
    moves: &impl Propagate,
    recursion: &mut RecursionState,
    likelihoods: &[Lanes],
    lattice: &mut [Lanes],
) {
    let RecursionState { pending, exponent, .. } = recursion;
    let pending = pairs_mut(pending);
    let (likelihoods, lattice) = (pairs(likelihoods), pairs_mut(lattice));
    dispatch!(isa, simd => with_states!(simd, pending.len(), [2, 3, 4], states => {
        let mut steps = likelihoods.chunks_exact(states).zip(lattice.chunks_exact_mut(states));
        let Some((likelihoods, mut last)) = steps.next() else { return };
        for state in 0..states {
            let likelihood = Extended::load(simd, &likelihoods[state]);
            Extended::load(simd, &pending[state]).times(likelihood).store(&mut last[state]);
        }
        rescale(simd, 0, last, exponent);
        // Predicted weights stay in registers, which shortens the wait from one step to the next.
        for (step, (likelihoods, alpha)) in (1..).zip(steps) {
            moves.propagate(simd, &last[..states], #[inline(always)] |state, predicted| {
                predicted.times(Extended::load(simd, &likelihoods[state])).store(&mut alpha[state]);
            });
            rescale(simd, step, alpha, exponent);
            last = alpha;
        }
        propagate(simd, moves, last, pending);
    }));
}

/// Writes each of the `weights` as its share of `total`. Returns the factor that makes it so.
#[inline(always)]
fn share_out<S: Simd>(
    simd: S,
    weights: &[Pair],
    total: Vector<S>,
    shares: &mut [Lanes],
) -> Extended<S> {
    /// Stands in for the sum of weights that are all zero.
    const LEAST_SUM: f64 = 1e-100;
    let (largest, mut sum) = (largest_exponent(simd, weights), splat(simd, 0.0));
    for (share, weight) in shares.iter_mut().zip(weights) {
        share.store(Extended::load(simd, weight).lowered(largest).plain(simd, NEGLIGIBLE));
        sum += share.load(simd);
    }
    let factor = total / sum.max(LEAST_SUM);
    for share in shares {
        share.store(share.load(simd) * factor);
    }
    Extended { mantissa: factor, exponent: -largest }
}

/// Moves β back over a block; see [`Block`] for what becomes of it.
pub(super) fn backward(
    isa: Isa,
    moves: &impl Propagate,
    recursion: &mut RecursionState,
    block: Block,
) {
    let RecursionState { pending, exponent, .. } = recursion;
    let Block { alphas, likelihoods, posteriors, weights } = block;
    let (beta, alphas, likelihoods) =
        (pairs_mut(pending), pairs_mut(alphas), pairs_mut(likelihoods));
    dispatch!(isa, simd => with_states!(simd, beta.len(), [2, 3, 4], states => {
        let steps = alphas.rchunks_exact_mut(states).zip(likelihoods.rchunks_exact_mut(states));
        for (step, ((alpha, ahead), posterior)) in steps.zip(posteriors.rchunks_exact_mut(states)).enumerate() {
            weigh(simd, alpha, &mut beta[..states], ahead, posterior, weights.load(simd));
            rescale(simd, step, ahead, exponent);
            propagate(simd, moves, ahead, beta);
        }
    }));
}

/// Rewrites one step of a [`Block`], and uses up its `beta`.
#[inline(always)]
fn weigh<S: Simd>(
    simd: S,
    alpha: &mut [Pair],
    beta: &mut [Pair],
    ahead: &mut [Pair],
    posterior: &mut [Lanes],
    weights: Vector<S>,
) {
    for state in 0..beta.len() {
        let weight = Extended::load(simd, &beta[state]);
        weight.times(Extended::load(simd, &ahead[state])).store(&mut ahead[state]);
        weight.times(Extended::load(simd, &alpha[state])).store(&mut beta[state]);
    }
    let factor = share_out(simd, beta, weights, posterior);
    for weight in alpha {
        Extended::load(simd, weight).times(factor).store(weight);
    }
}

/// Writes each step's α as shares of 1.
pub(super) fn normalise(isa: Isa, states: usize, lattice: &[Lanes], shares: &mut [Lanes]) {
    let steps = pairs(lattice).chunks_exact(states).zip(shares.chunks_exact_mut(states));
    dispatch!(isa, simd => for (alpha, shares) in steps {
        share_out(simd, alpha, splat(simd, 1.0), shares);
    });
}
