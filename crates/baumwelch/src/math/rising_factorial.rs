//! r (r + 1) ⋯ (r + x - 1) = Γ(r + x) / Γ(r), on vectors of counts x.
//!
//! The argument is shifted up by [`SHIFT`], from where Stirling's series is good to 10⁻¹⁴. All
//! differences are taken analytically, so a large r loses no precision.

use fearless_simd::prelude::*;

use super::elementary::ln;
use super::lanes::{LANES, Lanes, Vector, splat};
use crate::exec::{Isa, dispatch};

const SHIFT: usize = 8;
/// Counts below this can be looked up.
const SMALL: usize = 128;
/// The Bernoulli numbers B₂ to B₁₄.
const BERNOULLI: [f64; 7] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0];

/// The rising factorial of one shape r.
pub struct RisingFactorial {
    shape: f64,
    ln_base: f64,
    /// 1 / (r + k) for k from 0 to `SHIFT`.
    inverses: [f64; SHIFT + 1],
    /// The logarithm and both moments for each small count, or nothing.
    table: Vec<[f64; 3]>,
}

/// Σ B₂ₙ × `weight(2n)` × `inverse`²ⁿ⁻²
#[inline(always)]
fn series<S: Simd>(simd: S, inverse: Vector<S>, weight: impl Fn(f64) -> f64) -> Vector<S> {
    let mut sum = splat(simd, 0.0);
    for (index, number) in BERNOULLI.iter().enumerate().rev() {
        sum = sum.mul_add(inverse * inverse, number * weight(2.0 * index as f64 + 2.0));
    }
    sum
}

impl RisingFactorial {
    pub(crate) fn new(shape: f64) -> Self {
        let inverses = std::array::from_fn(|k| (shape + k as f64).recip().min(f64::MAX));
        Self { shape, ln_base: Self::base(shape).ln(), inverses, table: Vec::new() }
    }

    /// The same function, with its values at small counts ready to be looked up.
    pub(crate) fn tabulated(mut self, isa: Isa) -> Self {
        let mut table = Vec::with_capacity(SMALL);
        dispatch!(isa, simd => for first in (0..SMALL).step_by(LANES) {
            let counts = Lanes(std::array::from_fn(|lane| (first + lane) as f64)).load(simd);
            let (ln, moments) = (self.compute_ln(simd, counts), self.compute_moments(simd, counts));
            table.extend((0..LANES).map(|lane| [ln[lane], moments.0[lane], moments.1[lane]]));
        });
        self.table = table;
        self
    }

    /// The table's entries from `FIRST` on, if it has all eight counts.
    #[inline(always)]
    fn look_up<S: Simd, const FIRST: usize, const N: usize>(
        &self,
        simd: S,
        count: Vector<S>,
    ) -> Option<[Vector<S>; N]> {
        let table = self.table.first_chunk::<SMALL>()?;
        if count.simd_ge(SMALL as f64).any_true() {
            return None;
        }
        // Added to 2⁵², a count is in the low bits.
        let places: [u64; LANES] = (count + (1u64 << 52) as f64).to_bits().into();
        let mut found = [count; N];
        for (index, found) in found.iter_mut().enumerate() {
            let mut entries = Lanes::ZERO;
            for (entry, place) in entries.0.iter_mut().zip(places) {
                *entry = table[place as usize % SMALL][FIRST + index];
            }
            *found = entries.load(simd);
        }
        Some(found)
    }

    /// Where the series is taken for a count of 0.
    fn base(shape: f64) -> f64 {
        shape + SHIFT as f64
    }

    /// ln(1 + x / base), and 1 / (base + x).
    #[inline(always)]
    fn growth<S: Simd>(&self, simd: S, count: Vector<S>) -> (Vector<S>, Vector<S>) {
        let base = Self::base(self.shape);
        let (ratio, inverse) = (count * self.inverses[SHIFT], splat(simd, 1.0) / (count + base));
        let rounded = ratio + 1.0;
        ((ratio - (rounded - 1.0)).mul_add(inverse * base, ln(simd, rounded)), inverse)
    }

    /// The logarithm of the rising factorial.
    #[inline(always)]
    pub(crate) fn ln<S: Simd>(&self, simd: S, count: Vector<S>) -> Vector<S> {
        match self.look_up::<S, 0, 1>(simd, count) {
            Some([ln]) => ln,
            None => self.compute_ln(simd, count),
        }
    }

    #[inline(always)]
    fn compute_ln<S: Simd>(&self, simd: S, count: Vector<S>) -> Vector<S> {
        let mut shifted = splat(simd, 1.0);
        for &inverse in &self.inverses[..SHIFT] {
            shifted *= count.mul_add(inverse, 1.0);
        }
        let (growth, inverse) = self.growth(simd, count);
        let weight = |n: f64| 1.0 / (n * (n - 1.0));
        let at_zero = splat(simd, self.inverses[SHIFT]);
        let tails =
            inverse * series(simd, inverse, weight) - at_zero * series(simd, at_zero, weight);
        (count + (Self::base(self.shape) - 0.5)).mul_add(growth, tails - count)
            - ln(simd, shifted.min(f64::MAX))
            + count * self.ln_base
    }

    /// Σ u and Σ u², where u = r / (r + k) for k from 0 to x - 1.
    #[inline(always)]
    pub(crate) fn moments<S: Simd>(&self, simd: S, count: Vector<S>) -> (Vector<S>, Vector<S>) {
        match self.look_up::<S, 1, 2>(simd, count) {
            Some([first, second]) => (first, second),
            None => self.compute_moments(simd, count),
        }
    }

    #[inline(always)]
    fn compute_moments<S: Simd>(&self, simd: S, count: Vector<S>) -> (Vector<S>, Vector<S>) {
        let (shape, zero) = (self.shape, splat(simd, 0.0));
        let (growth, inverse) = self.growth(simd, count);
        let (far, near) =
            (self.tails(simd, inverse), self.tails(simd, splat(simd, self.inverses[SHIFT])));
        let mut first = growth.mul_add(shape, near.0 - far.0);
        let mut second =
            (count * (inverse * shape)).mul_add(shape * self.inverses[SHIFT], near.1 - far.1);
        for (k, &inverse) in self.inverses[..SHIFT].iter().enumerate() {
            let (near, far) = (shape * inverse, splat(simd, shape) / (count + (shape + k as f64)));
            first += -far + near;
            second += (-far).mul_add(far, near * near);
        }
        (count.simd_gt(0.0).select(first, zero), count.simd_gt(0.0).select(second, zero))
    }

    /// r (ln y - ψ(y)) and r² (ψ′(y) - 1/y), given 1/y.
    #[inline(always)]
    fn tails<S: Simd>(&self, simd: S, inverse: Vector<S>) -> (Vector<S>, Vector<S>) {
        let share = inverse * self.shape;
        (
            share * inverse.mul_add(series(simd, inverse, f64::recip), 0.5),
            share * share * inverse.mul_add(series(simd, inverse, |_| 1.0), 0.5),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_product_written_out() {
        for isa in Isa::available() {
            for shape in [1e-8, 0.01, 0.7, 1.0, 12.5, 1e4, 1e8, 1e14] {
                let rising = RisingFactorial::new(shape).tabulated(isa);
                let mut want = [0.0; 3];
                for count in (0..300).map(f64::from) {
                    let got = dispatch!(isa, simd => {
                        let (first, second) = rising.moments(simd, splat(simd, count));
                        [rising.ln(simd, splat(simd, count))[0], first[0], second[0]]
                    });
                    for (got, want) in got.iter().zip(want) {
                        assert!(
                            (got - want).abs() < 1e-12 * (1.0 + want.abs()),
                            "{shape}, {count}: {got} for {want}"
                        );
                    }
                    let u = shape / (shape + count);
                    want = [want[0] + (shape + count).ln(), want[1] + u, want[2] + u * u];
                }
            }
        }
    }
}
