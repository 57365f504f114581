//! A sequential sweep's recursion in extended arithmetic.
//!
//! It goes by the diagonals of the transitions, so a banded chain costs no more than its band.

use std::f64::consts::LN_2;

use super::row_recursion::RowRecursion;
use crate::engine::direction::Direction;
use crate::engine::edges::Edges;
use crate::engine::kernels::lanes::kernel::LaneKernel;
use crate::engine::schedule::plan::Exit;
use crate::exec::dispatch;
use crate::math::*;

pub(super) struct ExtendedRecursion<'k> {
    diagonals: &'k Edges<Pair>,
    /// `[state / 8]`. The lanes past the last state hold zero.
    pending: Vec<Pair>,
    /// The mantissas and the exponents, apart so that a diagonal can read eight from any state on.
    /// A block of zeros lies on either side.
    last: [Vec<Lanes>; 2],
    /// The true weights are these times `2^exponent · e^offset`.
    exponent: f64,
    offset: f64,
}

impl ExtendedRecursion<'_> {
    /// Makes the pending weights, over `2^exponent`, the last.
    #[inline(always)]
    fn keep<S: Simd>(&mut self, simd: S, exponent: f64) {
        let [mantissas, exponents] = &mut self.last;
        let last = mantissas[1..].iter_mut().zip(&mut exponents[1..]);
        for (pending, last) in self.pending.iter().zip(last) {
            let weight = Extended::load(simd, pending).lowered(splat(simd, exponent)).normalised();
            last.0.store(weight.mantissa);
            last.1.store(weight.exponent);
        }
        self.exponent += exponent;
    }
}

impl<'k> RowRecursion<'k> for ExtendedRecursion<'k> {
    fn new(kernel: &'k LaneKernel, direction: Direction, mut entry: Vec<Lanes>) -> Self {
        scalars_mut(&mut entry)[kernel.states..].fill(f64::NEG_INFINITY);
        let mut recursion = Self {
            diagonals: kernel.transitions.diagonals(direction),
            pending: vec![ZERO_PAIR; entry.len()],
            last: ZERO_PAIR.map(|zero| vec![zero; entry.len() + 2]),
            exponent: 0.0,
            offset: 0.0,
        };
        dispatch!(kernel.engine.isa(), simd => {
            for (pending, logs) in recursion.pending.iter_mut().zip(&entry) {
                Extended::from_log(simd, logs.load(simd)).store(pending);
            }
            recursion.keep(simd, 0.0);
        });
        recursion
    }

    fn shift(&mut self, shift: f64) {
        self.offset += shift;
    }

    /// The `likelihoods` have each state's mantissa and exponent in turn.
    #[inline(always)]
    fn emit<S: Simd>(&mut self, simd: S, likelihoods: &[Lanes]) {
        let mut largest = splat(simd, f64::NEG_INFINITY);
        for (pending, halves) in self.pending.iter_mut().zip(likelihoods.chunks(2)) {
            // Where the second half is lacking, the first stands in for it on lanes that hold zero.
            let (first, second) = (halves[0].load(simd), halves[halves.len() - 1].load(simd));
            let (mantissa, exponent) = first.deinterleave(second);
            let weight = Extended::load(simd, pending).times(Extended { mantissa, exponent });
            largest = largest.max(weight.exponent);
            weight.store(pending);
        }
        let largest = largest.reduce_max();
        self.keep(simd, if largest == f64::NEG_INFINITY { 0.0 } else { largest });
    }

    #[inline(always)]
    fn propagate<S: Simd>(&mut self, simd: S) {
        let (mantissas, exponents) = (scalars(&self.last[0]), scalars(&self.last[1]));
        for (block, pending) in self.pending.iter_mut().enumerate() {
            let sum = Extended::sum(
                simd,
                self.diagonals.feeding(block),
                #[inline(always)]
                |(first, weights)| {
                    let mantissa = load_at(simd, mantissas, *first);
                    let inputs = Extended { mantissa, exponent: load_at(simd, exponents, *first) };
                    inputs.times(Extended::load(simd, weights))
                },
            );
            sum.store(pending);
        }
    }

    fn exit(&self, kernel: &LaneKernel, direction: Direction, closes: bool) -> Exit {
        let part = |part: usize, state: usize| match direction {
            Direction::Forward => scalars(&self.last[part])[LANES + state],
            Direction::Backward => self.pending[state / LANES][part].0[state % LANES],
        };
        let (logs, common) = logs_of((0..kernel.states).map(|it| [part(0, it), part(1, it)]));
        let offset = self.exponent * LN_2 + self.offset + common;
        kernel.finish(logs.into_iter(), kernel.arithmetic.one(), offset, closes)
    }
}
