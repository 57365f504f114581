//! Keeping one vector of weights in range.

use crate::engine::arithmetic::{FLOOR, UNIT, UNIT_EXPONENT};
use crate::math::*;

/// The running scale of a vector in scaled arithmetic, applied one step late.
#[derive(Clone, Copy)]
pub(crate) struct Rescaling {
    pub scale: f64,
    /// The true weights are the last step's times `scale × 2^exponent`.
    pub exponent: i64,
}

impl Rescaling {
    pub const NONE: Self = Self { scale: 1.0, exponent: 0 };

    /// One block of a step's weights, from its predicted weights and likelihoods.
    #[inline(always)]
    pub fn emit<S: Simd>(&self, predicted: Vector<S>, likelihoods: Vector<S>) -> Vector<S> {
        (predicted * (likelihoods * self.scale)).max(FLOOR)
    }

    /// Takes note of the sum of a step's blocks.
    #[inline(always)]
    pub fn update<S: Simd>(&mut self, sum: Vector<S>) {
        let exponent = sum.reduce_sum().to_bits() & f64::INFINITY.to_bits();
        self.scale = f64::from_bits(UNIT.to_bits() + 1f64.to_bits() - exponent);
        self.exponent += (exponent >> 52) as i64 - (1023 + UNIT_EXPONENT);
    }

    /// The same if it is `due`. Otherwise the next step is left unscaled.
    #[inline(always)]
    pub fn update_if<S: Simd>(&mut self, due: bool, sum: Vector<S>) {
        if due { self.update(sum) } else { self.scale = 1.0 }
    }

    pub fn log(&self) -> f64 {
        self.exponent as f64 * std::f64::consts::LN_2
    }
}
