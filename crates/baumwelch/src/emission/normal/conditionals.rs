//! The distribution of a row's missing cells given the others.
//!
//! With precision P and missing columns M, those cells have the conditional covariance V = P_MM⁻¹
//! and the conditional mean -V P_MO d_O, where d_O are the other cells' deviations. The marginal
//! density is that of the row so completed, times √det(2π V).
//!
//! Rows differ in M, so here a vector's lanes are eight *components* and rows go one at a time.

use super::components::{Components, LN_SQRT_TAU, triangle};
use crate::math::*;

/// What conditioning needs to know of up to eight components, one in each lane.
/// Precisions are those of standardised columns, so that they never overflow.
pub(crate) struct Conditionals {
    /// How many lanes are in use. The others repeat the last.
    pub count: usize,
    means: Vec<Lanes>,
    pub deviations: Vec<Lanes>,
    /// ln(√(2π) × deviation)
    normalisers: Vec<Lanes>,
    /// `[i][j]`: the precision, divided by the deviation of column `j`.
    slopes: Vec<Lanes>,
    /// ln √det(2π Σ)
    pub whole_normaliser: Lanes,
}

impl Conditionals {
    pub fn all(components: Components, factors: &[Factor]) -> Vec<Self> {
        let width = components.width();
        let inverses = factors.iter().map(Factor::inverse_lower);
        let precisions: Vec<_> = inverses.map(|inverse| inverse.tr_mul(&inverse)).collect();
        let deviation = |group: usize, column: usize| factors[group].deviations[column];
        let eight = |first: usize| {
            let count = LANES.min(components.len() - first);
            let members: [usize; LANES] = std::array::from_fn(|lane| first + lane.min(count - 1));
            let groups = members.map(|member| components.group_of(member));
            let by_group = |len: usize, entry: &dyn Fn(usize, usize) -> f64| {
                (0..len).map(|index| Lanes(groups.map(|group| entry(group, index)))).collect()
            };
            let whole = |it: usize| factors[it].half_ln_determinant() + width as f64 * LN_SQRT_TAU;
            let means = |column: usize| Lanes(members.map(|it| components.means[it][column]));
            Self {
                count,
                means: (0..width).map(means).collect(),
                deviations: by_group(width, &deviation),
                normalisers: by_group(width, &|it, j| deviation(it, j).ln() + LN_SQRT_TAU),
                slopes: by_group(width * width, &|it, ij| {
                    precisions[it][ij] / deviation(it, ij % width)
                }),
                whole_normaliser: Lanes(groups.map(whole)),
            }
        };
        (0..components.len()).step_by(LANES).map(eight).collect()
    }

    /// Writes -V for the `missing` columns as a packed triangle, and returns ln √det(2π V) if
    /// asked. `column` is room for one column.
    #[inline(always)]
    pub fn invert<S: Simd>(
        &self,
        simd: S,
        missing: &[usize],
        with_determinant: bool,
        inverse: &mut [Lanes],
        column: &mut [Lanes],
    ) -> Vector<S> {
        let (size, width) = (missing.len(), self.means.len());
        let (inverse, column) = (&mut inverse[..triangle(size, 0)], &mut column[..size]);
        for a in 0..size {
            let slopes = &self.slopes[missing[a] * width..][..width];
            for b in 0..a + 1 {
                inverse[triangle(a, b)]
                    .store(slopes[missing[b]].load(simd) * self.deviations[missing[b]].load(simd));
            }
        }
        // Gauss-Jordan elimination, in its symmetric form.
        let (mut logarithm, mut product) = (splat(simd, 0.0), splat(simd, 1.0));
        for k in 0..size {
            // A pivot is the inverse of a standardised conditional variance, so at least 1.
            let pivot = inverse[triangle(k, k)].load(simd).max(1.0);
            let reciprocal = splat(simd, 1.0) / pivot;
            for (a, entry) in column.iter_mut().enumerate() {
                *entry = inverse[symmetric(a, k)];
            }
            for a in 0..size {
                let factor = column[a].load(simd) * reciprocal;
                if a != k {
                    let row = &mut inverse[triangle(a, 0)..][..a + 1];
                    for (entry, other) in row.iter_mut().zip(&*column) {
                        entry.store((-factor).mul_add(other.load(simd), entry.load(simd)));
                    }
                }
                inverse[symmetric(a, k)].store(if a == k { -reciprocal } else { factor });
            }
            if with_determinant {
                logarithm += self.normalisers[missing[k]].load(simd);
                product *= pivot;
                if k % 16 == 15 || k + 1 == size {
                    logarithm = ln(simd, product).mul_add(-0.5, logarithm);
                    product = splat(simd, 1.0);
                }
            }
        }
        logarithm
    }

    /// Writes the conditional deviations of the `missing` cells in one lane of `row`, given their
    /// `inverse`. `pulls` is room for one column.
    #[inline(always)]
    pub fn expect<S: Simd>(
        &self,
        simd: S,
        row: (&[Lanes], usize),
        missing: &[usize],
        inverse: &[Lanes],
        pulls: &mut [Lanes],
        out: &mut [Lanes],
    ) {
        let (size, mut done) = (missing.len(), 0);
        while done < size {
            let (missing, pulls) = (&missing[done..], &mut pulls[done..]);
            done += match size - done {
                1 => self.pull::<S, 1>(simd, row, missing, pulls),
                2 => self.pull::<S, 2>(simd, row, missing, pulls),
                3 => self.pull::<S, 3>(simd, row, missing, pulls),
                _ => self.pull::<S, 4>(simd, row, missing, pulls),
            };
        }
        for a in 0..size {
            let mut sum = splat(simd, 0.0);
            for (b, pull) in pulls[..size].iter().enumerate() {
                sum = inverse[symmetric(a, b)].load(simd).mul_add(pull.load(simd), sum);
            }
            let deviation = sum * self.deviations[missing[a]].load(simd);
            // A row so far out that this overflows has no weight, and must not turn sums into NaN.
            let is_finite = deviation.abs().simd_lt(f64::INFINITY);
            out[a].store(is_finite.select(deviation, splat(simd, f64::MAX)));
        }
    }

    /// Writes the first `N` entries of P_MO d_O, and returns `N`.
    #[inline(always)]
    fn pull<S: Simd, const N: usize>(
        &self,
        simd: S,
        (row, lane): (&[Lanes], usize),
        missing: &[usize],
        out: &mut [Lanes],
    ) -> usize {
        let (width, zero) = (self.means.len(), splat(simd, 0.0));
        let (row, mut slopes, mut sums) = (&row[..width], [&self.slopes[..width]; N], [zero; N]);
        for n in 0..N {
            slopes[n] = &self.slopes[missing[n] * width..][..width];
        }
        for column in 0..width {
            let value = splat(simd, row[column].0[lane]);
            let deviation = value.is_nan().select(zero, value - self.means[column].load(simd));
            for n in 0..N {
                sums[n] = slopes[n][column].load(simd).mul_add(deviation, sums[n]);
            }
        }
        for n in 0..N {
            out[n].store(sums[n]);
        }
        N
    }
}

/// The place of an entry of a symmetric matrix in its packed triangle.
#[inline(always)]
fn symmetric(i: usize, j: usize) -> usize {
    triangle(i.max(j), i.min(j))
}
