//! Sums of outer products of chosen rows.

use crate::math::*;

/// `sums[i][j] += Σ left[row][i] × right[row][j]` over `rows`.
///
/// Rows of all three are `blocks` vectors long, and `sums` has a multiple of four of them.
#[inline(always)]
pub(crate) fn add_row_products<S: Simd>(
    simd: S,
    blocks: usize,
    rows: &[u32],
    left: &[Lanes],
    right: &[Lanes],
    sums: &mut [f64],
) {
    for (band, sums) in sums.chunks_exact_mut(4 * blocks * LANES).enumerate() {
        let mut done = 0;
        while done < blocks {
            let place = (blocks, 4 * band, done);
            done += match (blocks - done).min(if is_wide::<S>() { 4 } else { 1 }) {
                1 => tile::<S, 1>(simd, place, rows, left, right, sums),
                2 => tile::<S, 2>(simd, place, rows, left, right, sums),
                3 => tile::<S, 3>(simd, place, rows, left, right, sums),
                _ => tile::<S, 4>(simd, place, rows, left, right, sums),
            };
        }
    }
}

/// Four entries of `left` from `i` on, by `N` blocks of `right` from `first` on.
#[inline(always)]
fn tile<S: Simd, const N: usize>(
    simd: S,
    (blocks, i, first): (usize, usize, usize),
    rows: &[u32],
    left: &[Lanes],
    right: &[Lanes],
    sums: &mut [f64],
) -> usize {
    let (mut tile, left) = ([[splat(simd, 0.0); N]; 4], scalars(left));
    for &row in rows {
        let start = row as usize * blocks;
        let (left, right) = (
            &left[start * LANES + i..start * LANES + i + 4],
            &right[start + first..start + first + N],
        );
        for m in 0..4 {
            for n in 0..N {
                tile[m][n] = right[n].load(simd).mul_add(left[m], tile[m][n]);
            }
        }
    }
    for (tile, sums) in tile.iter().zip(sums.chunks_exact_mut(blocks * LANES)) {
        for (&term, sums) in tile.iter().zip(sums[first * LANES..].chunks_exact_mut(LANES)) {
            (Vector::from_slice(simd, sums) + term).store_slice(sums);
        }
    }
    N
}
