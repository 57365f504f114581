//! From log-likelihoods to scaled or extended likelihoods.

use super::small_table::has_registers;
use crate::engine::arithmetic::{LN_LEAST_LIKELIHOOD, LOWEST};
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// Takes `shift` off log-likelihoods, and holds them up at the floor of scaled arithmetic.
#[inline(always)]
pub(crate) fn lower<S: Simd>(simd: S, logs: &mut [Lanes], shift: Vector<S>) {
    for log in logs {
        log.store((log.load(simd) - shift).max(LN_LEAST_LIKELIHOOD));
    }
}

/// The largest of each lane, or 0 where all are -∞.
#[inline(always)]
pub(crate) fn largest_log<S: Simd>(simd: S, logs: &[Lanes]) -> Vector<S> {
    let mut largest = splat(simd, f64::NEG_INFINITY);
    for log in logs {
        largest = largest.max(log.load(simd));
    }
    largest.simd_eq(f64::NEG_INFINITY).select(splat(simd, 0.0), largest)
}

/// Turns `block[step][state]` into likelihoods over each step's largest, whose logarithm goes to `shifts`.
pub(crate) fn exponentiate(isa: Isa, states: usize, block: &mut [Lanes], shifts: &mut [Lanes]) {
    dispatch!(isa, simd => {
        let done = match (states, has_registers(simd)) {
            (2, true) => all_but_the_largest::<_, 6>(simd, 2, block, shifts),
            (3, true) => all_but_the_largest::<_, 6>(simd, 3, block, shifts),
            (4, true) => all_but_the_largest::<_, 6>(simd, 4, block, shifts),
            (2, false) => all_but_the_largest::<_, 2>(simd, 2, block, shifts),
            (3, false) => all_but_the_largest::<_, 2>(simd, 3, block, shifts),
            (4, false) => all_but_the_largest::<_, 3>(simd, 4, block, shifts),
            _ => 0,
        };
        let block = &mut block[done * states..];
        for (logs, shift) in block.chunks_exact_mut(states).zip(&mut shifts[done..]) {
            shift.store(largest_log(simd, logs));
            lower(simd, logs, shift.load(simd));
        }
        exp_all(simd, block);
    });
}

/// Turns the logarithms in the second half of `block` into the pairs that fill it.
pub(crate) fn extend(isa: Isa, block: &mut [Lanes]) {
    let (count, mut done) = (block.len() / 2, 0);
    dispatch!(isa, simd => while done < count {
        done += match count - done {
            6.. if has_registers(simd) => extend_some::<_, 6>(simd, done, block),
            _ => extend_some::<_, 1>(simd, done, block),
        };
    });
}

/// Converts `N` logarithms from the `first` on, and returns `N`.
#[inline(always)]
fn extend_some<S: Simd, const N: usize>(simd: S, first: usize, block: &mut [Lanes]) -> usize {
    let mut logs = [splat(simd, 0.0); N];
    for (log, stored) in logs.iter_mut().zip(&block[block.len() / 2 + first..][..N]) {
        *log = stored.load(simd);
    }
    let weights = Extended::from_logs(simd, logs);
    for (weight, pair) in weights.iter().zip(&mut pairs_mut(block)[first..][..N]) {
        weight.store(pair);
    }
    N
}

/// With few states it pays to find the largest, which becomes 1, and to spare it the `exp`.
/// `BATCH` of those run side by side. Returns the number of steps done.
#[inline(always)]
fn all_but_the_largest<S: Simd, const BATCH: usize>(
    simd: S,
    states: usize,
    block: &mut [Lanes],
    shifts: &mut [Lanes],
) -> usize {
    let (rest, zero) = (states - 1, splat(simd, 0.0));
    let steps = BATCH / rest;
    for (block, shifts) in
        block.chunks_exact_mut(steps * states).zip(shifts.chunks_exact_mut(steps))
    {
        // Each state challenges the leader so far, and the loser joins the batch.
        let (mut losers, mut won) = ([zero; BATCH], [zero.is_nan(); BATCH]);
        for step in 0..steps {
            let mut leader = block[step * states].load(simd);
            for slot in step * rest..(step + 1) * rest {
                let challenger = block[slot + step + 1].load(simd);
                (losers[slot], won[slot], leader) =
                    (leader.min(challenger), challenger.simd_gt(leader), leader.max(challenger));
            }
            // Where all are -∞ the leader still becomes 1. Its shift of -∞ marks the row as impossible.
            shifts[step].store(leader);
            for loser in &mut losers[step * rest..(step + 1) * rest] {
                *loser = (*loser - leader.max(LOWEST)).max(LN_LEAST_LIKELIHOOD);
            }
        }
        let losers = exp_each(simd, losers);
        for step in 0..steps {
            let mut leader = splat(simd, 1.0);
            for slot in (step * rest..(step + 1) * rest).rev() {
                block[slot + step + 1].store(won[slot].select(leader, losers[slot]));
                leader = won[slot].select(losers[slot], leader);
            }
            block[step * states].store(leader);
        }
    }
    shifts.len() / steps * steps
}
