//! What a sequential sweep needs of an arithmetic.

use crate::engine::direction::Direction;
use crate::engine::kernels::lanes::kernel::LaneKernel;
use crate::engine::schedule::plan::Exit;
use crate::math::*;

/// The recursion between two rows. It holds the *pending* weights, which the next row's likelihoods
/// multiply, and the *last* ones, which the last row's made of them.
pub(super) trait RowRecursion<'k> {
    /// Both begin as the `entry`.
    fn new(kernel: &'k LaneKernel, direction: Direction, entry: Vec<Lanes>) -> Self;

    /// Adds the logarithm of what some rows' likelihoods were divided by.
    fn shift(&mut self, shift: f64);

    /// Makes the last weights from the pending ones.
    fn emit<S: Simd>(&mut self, simd: S, likelihoods: &[Lanes]);

    /// Makes the pending weights from the last ones.
    fn propagate<S: Simd>(&mut self, simd: S);

    /// Ends on the last weights going forward, and on the pending ones going backward.
    fn exit(&self, kernel: &LaneKernel, direction: Direction, closes: bool) -> Exit;
}
