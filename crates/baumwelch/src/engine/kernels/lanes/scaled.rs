//! The recursions in scaled arithmetic.

use super::state::{Block, RecursionState};
use crate::engine::arithmetic::{FLOOR, LEAST_OVERLAP, NEGLIGIBLE, UNIT, UNIT_EXPONENT};
use crate::engine::transitions::Moves;
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// Runs `body` on the recursion's pending weights. With few states they are a local array of
/// constant length, which stays in registers, and the moves are known to be dense.
macro_rules! with_pending {
    ($simd:expr, $recursion:expr, $moves:expr, |$pending:ident, $propagate:ident| $body:expr) => {
        with_pending!($simd, [2, 3, 4, 5, 6, 7, 8], $recursion, $moves, |$pending, $propagate| $body)
    };
    ($simd:expr, [$($states:literal),*], $recursion:expr, $moves:expr, |$pending:ident, $propagate:ident| $body:expr) => {{
        let mut stored = std::mem::take(&mut $recursion.pending);
        match (stored.len(), $moves) {
            $(($states, $crate::engine::transitions::Moves::Dense($propagate)) if $crate::math::unrolls($simd) => {
                let mut local = [Lanes::ZERO; $states];
                local.copy_from_slice(&stored);
                let $pending = &mut local[..];
                $body;
                stored.copy_from_slice(&local);
            })*
            (_, $propagate) => {
                let $pending = &mut stored[..];
                $body;
            }
        }
        $recursion.pending = stored;
    }};
}
pub(crate) use with_pending;

/// A matrix that can multiply a step's weights.
pub(crate) trait Multiply {
    fn multiply<S: Simd, P: Product>(
        &self,
        simd: S,
        initial: f64,
        input: &[Lanes],
        output: &mut [Lanes],
    );
}

impl Multiply for Panels {
    #[inline(always)]
    fn multiply<S: Simd, P: Product>(
        &self,
        simd: S,
        initial: f64,
        input: &[Lanes],
        output: &mut [Lanes],
    ) {
        self.apply::<S, P>(simd, initial, input, output);
    }
}

impl Multiply for Moves {
    #[inline(always)]
    fn multiply<S: Simd, P: Product>(
        &self,
        simd: S,
        initial: f64,
        input: &[Lanes],
        output: &mut [Lanes],
    ) {
        match self {
            Self::Dense(panels) => panels.apply::<S, P>(simd, initial, input, output),
            Self::Sparse(edges) => edges.apply::<S, P>(
                simd,
                initial,
                input,
                output,
                #[inline(always)]
                |weight| splat(simd, weight),
            ),
        }
    }
}

#[inline(always)]
pub(crate) fn propagate<S: Simd>(
    simd: S,
    moves: &impl Multiply,
    input: &[Lanes],
    output: &mut [Lanes],
) {
    moves.multiply::<S, SumProduct>(simd, FLOOR, input, output);
}

/// The power of two that brings `sum` into [UNIT, 2 UNIT), and the biased exponent of `sum`.
#[inline(always)]
fn rescaling<S: Simd>(simd: S, sum: Vector<S>) -> (Vector<S>, fearless_simd::u64x8<S>) {
    let exponent = sum.to_bits() & f64::INFINITY.to_bits();
    (Vector::from_bits(splat(simd, UNIT).to_bits() + 1f64.to_bits() - exponent), exponent >> 52)
}

pub(crate) fn advance(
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
    let (mut scale, mut least) = (recursion.scale.load(simd), recursion.least.load(simd));
    let mut exponents = splat(simd, 0.0).to_bits();
    for (likelihoods, alpha) in
        likelihoods.chunks_exact(states).zip(lattice.chunks_exact_mut(states))
    {
        let mut sum = splat(simd, -0.0);
        for state in 0..states {
            let weight =
                (pending[state].load(simd) * (likelihoods[state].load(simd) * scale)).max(FLOOR);
            alpha[state].store(weight);
            sum += weight;
        }
        let exponent;
        (scale, exponent) = rescaling(simd, sum);
        exponents += exponent;
        propagate(simd, moves, alpha, pending);
        let mut least_now = pending[0].load(simd);
        for weight in &pending[1..] {
            least_now = least_now.min(weight.load(simd));
        }
        least = least.min(least_now);
    }
    recursion.scale.store(scale);
    recursion.least.store(least);
    let bias = (likelihoods.len() / states) as i64 * (1023 + UNIT_EXPONENT);
    for (total, exponent) in recursion.exponent.0.iter_mut().zip(exponents.to_array()) {
        *total += (exponent as i64 - bias) as f64;
    }
}

/// Moves β back over a block; see [`Block`] for what becomes of it.
pub(crate) fn backward(isa: Isa, moves: &Moves, recursion: &mut RecursionState, block: Block) {
    let Block { alphas, likelihoods, posteriors, weights } = block;
    dispatch!(isa, simd => with_pending!(simd, recursion, moves, |beta, moves| {
        backward_steps(simd, moves, beta, recursion, alphas, likelihoods, posteriors, weights.load(simd))
    }));
}

#[inline(always)]
#[allow(
    clippy::too_many_arguments,
    reason = "only as arguments are the blocks known not to overlap"
)]
pub(super) fn backward_steps<S: Simd>(
    simd: S,
    moves: &impl Multiply,
    beta: &mut [Lanes],
    recursion: &mut RecursionState,
    alphas: &mut [Lanes],
    likelihoods: &mut [Lanes],
    posteriors: &mut [Lanes],
    weights: Vector<S>,
) {
    let (states, zero) = (beta.len(), splat(simd, 0.0));
    let (mut scale, mut least) = (recursion.scale.load(simd), recursion.least.load(simd));
    // A step's weights are finished during the next one, so that nothing waits for the division.
    let (mut share, mut unfinished): (_, Option<(&mut [Lanes], &mut [Lanes])>) = (zero, None);
    let steps = alphas.rchunks_exact_mut(states).zip(likelihoods.rchunks_exact_mut(states));
    for ((alpha, ahead), posterior) in steps.zip(posteriors.rchunks_exact_mut(states)) {
        let (mut overlap, mut sum) = (splat(simd, -0.0), splat(simd, -0.0));
        for state in 0..states {
            let joint = alpha[state].load(simd) * beta[state].load(simd);
            posterior[state].store(joint);
            overlap += joint;
        }
        for state in 0..states {
            let weight = (beta[state].load(simd) * (ahead[state].load(simd) * scale)).max(FLOOR);
            ahead[state].store(weight);
            sum += weight;
        }
        scale = rescaling(simd, sum).0;
        propagate(simd, moves, ahead, beta);
        if let Some((alpha, joint)) = unfinished.replace((alpha, posterior)) {
            weigh(simd, share, &mut alpha[..states], &mut joint[..states]);
        }
        least = least.min(overlap);
        share = weights / overlap.max(LEAST_OVERLAP);
    }
    if let Some((alpha, joint)) = unfinished {
        weigh(simd, share, alpha, joint);
    }
    recursion.scale.store(scale);
    recursion.least.store(least);
}

/// Given a weight over the overlap, turns α·β into the posterior and α into its factor in the
/// transition counts. Both become zero where the floor may be all that they are.
#[inline(always)]
pub(crate) fn weigh<S: Simd>(simd: S, share: Vector<S>, alpha: &mut [Lanes], joint: &mut [Lanes]) {
    let (zero, lifted) = (splat(simd, 0.0), share * (UNIT * UNIT));
    for (alpha, joint) in alpha.iter_mut().zip(joint) {
        let counts = joint.load(simd).simd_ge(UNIT * UNIT * NEGLIGIBLE);
        // Multiplying first could give subnormals, which are slow even if they are then dropped.
        joint.store(counts.select(joint.load(simd), zero) * share);
        alpha.store(counts.select(alpha.load(simd), zero) * lifted);
    }
}

/// Turns each step's α into shares of 1.
pub(crate) fn normalise(isa: Isa, states: usize, lattice: &mut [Lanes]) {
    dispatch!(isa, simd => for alpha in lattice.chunks_exact_mut(states) {
        let mut sum = splat(simd, 0.0);
        for weight in &*alpha {
            sum += weight.load(simd);
        }
        let share = sum.recip();
        for weight in alpha {
            let value = weight.load(simd);
            weight.store(value.simd_ge(UNIT * NEGLIGIBLE).select(value * share, splat(simd, 0.0)));
        }
    });
}
