//! Small operations on plain numbers.

use std::f64::consts::{LN_2, TAU};
use std::sync::LazyLock;

/// The generator behind every seed. It is portable, so a seed means the same everywhere.
pub type Rng = rand_chacha::ChaCha8Rng;

/// Adds each term to its sum.
#[inline(always)]
pub(crate) fn add(sums: &mut [f64], terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// A sum in eight independent parts, so that it vectorises.
pub(crate) fn total(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let rest: f64 = rest.iter().sum();
    if chunks.is_empty() {
        return rest;
    }
    let parts =
        chunks.iter().fold([0.0; 8], |parts, chunk| std::array::from_fn(|i| parts[i] + chunk[i]));
    parts.iter().sum::<f64>() + rest
}

/// ln(eᵃ + eᵇ)
#[inline]
pub(crate) fn ln_sum(a: f64, b: f64) -> f64 {
    let (low, high) = if a < b { (a, b) } else { (b, a) };
    if low == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
}

/// Scales weights to sum to 1, unless all are zero.
pub(crate) fn normalise(weights: &mut [f64]) {
    let total = total(weights);
    if total > 0.0 {
        weights.iter_mut().for_each(|weight| *weight /= total);
    }
}

/// Σ ln x over the values above 0. It multiplies mantissas and adds exponents, to spare logarithms.
pub(crate) fn sum_of_logs(values: &[f64]) -> f64 {
    const MANTISSA: u64 = (1 << 52) - 1;
    let of_block = |block: &[f64]| {
        let (mut product, mut exponents) = (1.0, 0);
        for value in block.iter().filter(|&&value| value > 0.0) {
            product *= f64::from_bits(value.to_bits() & MANTISSA | 1f64.to_bits());
            exponents += (value.to_bits() >> 52) as i64 - 1023;
        }
        product.ln() + exponents as f64 * LN_2
    };
    values.chunks(1000).map(of_block).sum()
}

/// Σ ln x! over the cells that are present.
pub(crate) fn ln_factorials(counts: &[f64]) -> f64 {
    static SMALL: LazyLock<[f64; 1024]> =
        LazyLock::new(|| std::array::from_fn(|count| libm::lgamma(count as f64 + 1.0)));
    let small = &*SMALL;
    let stirling =
        |x: f64| (x + 0.5) * x.ln() - x + 0.5 * TAU.ln() + (1.0 / 12.0 - 1.0 / (360.0 * x * x)) / x;
    // NaN casts to 0, and ln 0! is 0.
    let ln_factorial =
        |&x: &f64| small.get(x as u32 as usize).copied().unwrap_or_else(|| stirling(x));
    counts.iter().map(ln_factorial).sum()
}

/// A point in `range` at which the smooth function `height` is no lower than at 0, by Newton's
/// method on differences. The function should vary on a scale of about 1.
pub(crate) fn climb(height: impl Fn(f64) -> f64, range: std::ops::RangeInclusive<f64>) -> f64 {
    /// The step of the differences. A shorter move changes the height by less than its rounding.
    const STEP: f64 = 1e-5;
    const MOST_MOVES: usize = 20;
    let (mut point, mut here) = (0.0, height(0.0));
    for _ in 0..MOST_MOVES {
        let (below, above) = (height(point - STEP), height(point + STEP));
        let (slope, bend) = ((above - below) / 2.0, above + below - 2.0 * here);
        let newton = if bend < 0.0 { -STEP * slope / bend } else { slope * f64::MAX };
        let mut step = (point + newton).clamp(*range.start(), *range.end()) - point;
        if step.is_nan() || step.abs() <= STEP {
            return if bend < 0.0 && step.is_finite() { point + step } else { point };
        }
        while height(point + step).partial_cmp(&here).is_none_or(std::cmp::Ordering::is_le) {
            step /= 2.0;
            if step.abs() <= STEP {
                return point;
            }
        }
        point += step;
        here = height(point);
    }
    point
}

/// A point from `low` to `high` at which `slope` turns from positive to not, to twelve digits.
pub(crate) fn bisect(slope: impl Fn(f64) -> f64, mut low: f64, mut high: f64) -> f64 {
    for _ in 0..40 {
        let middle = low.midpoint(high);
        *if slope(middle) > 0.0 { &mut low } else { &mut high } = middle;
    }
    low
}
