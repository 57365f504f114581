//! Products with transitions that differ from step to step.

use std::cell::Cell;

use super::extended::Propagate;
use super::scaled::Multiply;
use crate::engine::edges::Edges;
use crate::math::*;

/// Takes the first matrix of `size` vectors off a block, or if `REVERSED` the last.
#[inline(always)]
fn take<'a, const REVERSED: bool>(block: &Cell<&'a [Lanes]>, size: usize) -> &'a [Lanes] {
    let left = block.get();
    let (first, last) = left.split_at(if REVERSED { left.len() - size } else { size });
    let (matrix, rest) = if REVERSED { (&last[..size], first) } else { (first, last) };
    block.set(rest);
    matrix
}

/// A block of matrices between the recursion's own states, of which each product uses up one.
/// A `FORWARD` product feeds the states that moves lead to.
pub(super) struct Dense<'a, const FORWARD: bool, const REVERSED: bool>(pub Cell<&'a [Lanes]>);

impl<const FORWARD: bool, const REVERSED: bool> Multiply for Dense<'_, FORWARD, REVERSED> {
    #[inline(always)]
    fn multiply<S: Simd, P: Product>(
        &self,
        simd: S,
        initial: f64,
        input: &[Lanes],
        output: &mut [Lanes],
    ) {
        let states = output.len();
        let matrix = take::<REVERSED>(&self.0, states * states);
        for (to, output) in output.iter_mut().enumerate() {
            let mut sum = splat(simd, initial);
            for (from, input) in input[..states].iter().enumerate() {
                let entry = if FORWARD { from * states + to } else { to * states + from };
                sum = P::step(sum, input.load(simd), matrix[entry].load(simd));
            }
            output.store(sum);
        }
    }
}

/// The same for any recursion, histories included: each edge names its entry in a matrix of `size`.
pub(super) struct ByEdges<'a, const REVERSED: bool> {
    pub block: Cell<&'a [Lanes]>,
    pub size: usize,
    pub edges: &'a Edges<usize>,
}

impl<const REVERSED: bool> Multiply for ByEdges<'_, REVERSED> {
    #[inline(always)]
    fn multiply<S: Simd, P: Product>(
        &self,
        simd: S,
        initial: f64,
        input: &[Lanes],
        output: &mut [Lanes],
    ) {
        let matrix = take::<REVERSED>(&self.block, self.size);
        self.edges.apply::<S, P>(
            simd,
            initial,
            input,
            output,
            #[inline(always)]
            |entry| matrix[entry].load(simd),
        );
    }
}

/// The matrices hold logarithms.
impl<const REVERSED: bool> Propagate for ByEdges<'_, REVERSED> {
    #[inline(always)]
    fn propagate<S: Simd>(&self, simd: S, input: &[Pair], visit: impl FnMut(usize, Extended<S>)) {
        let logs = take::<REVERSED>(&self.block, self.size);
        self.edges.apply_extended(
            simd,
            input,
            visit,
            #[inline(always)]
            |entry| Extended::from_log(simd, logs[entry].load(simd)),
        );
    }
}
