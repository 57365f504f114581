//! Both recursions for sixteen models at once over the same rows: one model in each lane.
//!
//! This serves the search, which only ranks models. So it works in single precision and does not
//! guard against underflow: every move must have a weight of about 10⁻⁹ or more, and every
//! likelihood must be within [`LN_LEAST_RATIO`] of its row's best.

use super::direction::Direction::{Backward, Forward};
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// The least logarithm of a likelihood over the best in its row.
pub(crate) const LN_LEAST_RATIO: f32 = -40.0;
/// α is rescaled to sum to about 2 to this power.
const UNIT_EXPONENT: u32 = 20;
/// What every sum is too large by, which leaves room below for products. β takes the scales of α, so
/// Σ α·β is this, times the sequence's weight, at every row.
pub(crate) const OVERLAP: f32 = (1u64 << 50) as f32;
/// A sequence counts for at least this, so that its β stays above 0.
const LEAST_SEQUENCE_WEIGHT: f32 = 1e-12;
/// Rows whose outer products are summed together, within the first-level cache.
const CHUNK: usize = 32;

/// Consecutive rows of one sequence, few enough for their α to stay in the cache.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    /// `[code][state]`
    pub likelihoods: &'a [Singles],
    /// The code of each row.
    pub codes: &'a [u32],
    /// Whether it begins its sequence.
    pub opens: bool,
    pub weight: f32,
}

/// The recursions of one task, and the sums that they keep.
pub(crate) struct Recursions<'a> {
    /// By direction: `[input][output]`.
    pub moves: [&'a [Singles]; 2],
    /// α at the row before the window, or the start weights. It becomes α at the window's last row.
    pub alpha: &'a mut [Singles],
    /// β at the window's last row. It becomes β at the row before the window.
    pub beta: &'a mut [Singles],
    /// `[from][to]`: the expected moves, each still to be multiplied by its weight.
    pub move_sums: &'a mut [Singles],
    /// `[code][state]`: the posteriors of the rows with each code, and `[state]`: those of first rows.
    pub code_sums: &'a mut [Singles],
    pub start_sums: &'a mut [Singles],
}

/// The scratch for windows of up to this many rows.
pub(crate) fn lattice_length(rows: usize, states: usize) -> usize {
    (rows + 1 + CHUNK) * states + rows
}

/// Runs `body` on a vector of weights. With few states it is a local array of constant length,
/// which stays in registers.
macro_rules! in_registers {
    ($simd:expr, $stored:expr, $weights:ident => $body:expr) => {
        in_registers!($simd, [2, 3, 4, 5, 6, 7, 8, 9, 10, 12], $stored, $weights => $body)
    };
    ($simd:expr, [$($states:literal),*], $stored:expr, $weights:ident => $body:expr) => {
        match $stored.len() {
            $($states if unrolls($simd) => {
                let mut local = [Singles::ZERO; $states];
                local.copy_from_slice($stored);
                let $weights = &mut local[..];
                let result = $body;
                $stored.copy_from_slice(&local);
                result
            })*
            _ => {
                let $weights = &mut *$stored;
                $body
            }
        }
    };
}

impl Recursions<'_> {
    /// Adds a window to the sums, and returns each lane's log-likelihood. `scratch` is
    /// [`lattice_length`] vectors.
    pub fn smooth(self, isa: Isa, window: &Window, scratch: &mut [Singles]) -> Singles {
        let Self { moves, alpha, beta, move_sums, code_sums, start_sums } = self;
        let (states, rows) = (alpha.len(), window.codes.len());
        let (alphas, rest) = scratch.split_at_mut((rows + 1) * states);
        let (scales, ahead) = rest.split_at_mut(rows);
        let mut log_likelihood = Singles::ZERO;
        dispatch!(isa, simd => log_likelihood.store(in_registers!(simd, alpha, pending => {
            forward(simd, moves[Forward], window, pending, alphas, scales)
        })));
        dispatch!(isa, simd => in_registers!(simd, beta, held => {
            backward(simd, moves[Backward], window, held, (alphas, scales), ahead, move_sums, code_sums);
            if window.opens {
                add_posteriors(simd, &alphas[states..], held, start_sums);
            }
        }));
        log_likelihood
    }
}

/// The power of two that brings `sum` to the unit, and the biased exponent of `sum`.
#[inline(always)]
fn rescaling<S: Simd>(simd: S, sum: Single<S>) -> (Single<S>, fearless_simd::u32x16<S>) {
    let exponent = sum.to_bits() & f32::INFINITY.to_bits();
    (
        Single::from_bits(single(simd, 1.0).to_bits() + ((127 + UNIT_EXPONENT) << 23) - exponent),
        exponent >> 23,
    )
}

#[inline(always)]
fn sum<S: Simd>(simd: S, weights: &[Singles]) -> Single<S> {
    let mut sum = weights[0].load(simd);
    for weight in &weights[1..] {
        sum += weight.load(simd);
    }
    sum
}

/// Writes α at the row before the window and then at each of its rows, and what each row's
/// likelihoods were scaled by. Returns the log-likelihood. `pending` holds the first α at the call,
/// and the last at the return.
#[inline(always)]
fn forward<S: Simd>(
    simd: S,
    moves: &[Singles],
    window: &Window,
    pending: &mut [Singles],
    lattice: &mut [Singles],
    scales: &mut [Singles],
) -> Single<S> {
    let states = pending.len();
    let (before, lattice) = lattice.split_at_mut(states);
    before.copy_from_slice(pending);
    if !window.opens {
        multiply(simd, moves, before, pending);
    }
    let (mut scale, mut exponents) = (single(simd, 1.0), single(simd, 0.0).to_bits());
    let (moves, table) = (&moves[..states * states], window.likelihoods);
    let rows = window.codes.iter().zip(lattice.chunks_exact_mut(states));
    for ((&code, alpha), used) in rows.zip(scales) {
        let likelihoods = &table[code as usize * states..][..states];
        used.store(scale);
        for state in 0..states {
            alpha[state].store(pending[state].load(simd) * (likelihoods[state].load(simd) * scale));
        }
        let exponent;
        (scale, exponent) = rescaling(simd, sum(simd, alpha));
        exponents += exponent;
        multiply(simd, moves, alpha, pending);
    }
    let last = &lattice[lattice.len() - states..];
    let total = sum(simd, last);
    for (pending, last) in pending.iter_mut().zip(last) {
        pending.store(last.load(simd) / total);
    }
    let exponents = exponents.to_float::<Single<S>>()
        - (window.codes.len() * (127 + UNIT_EXPONENT as usize)) as f32;
    exponents.mul_add(std::f32::consts::LN_2, ln_single(simd, total * scale))
}

/// Adds the moves into each row of the window, and each row's posteriors. `beta` ends at the row
/// before the window, or at the first row of a sequence.
#[inline(always)]
#[allow(clippy::too_many_arguments, reason = "only as arguments are they known not to overlap")]
fn backward<S: Simd>(
    simd: S,
    moves: &[Singles],
    window: &Window,
    beta: &mut [Singles],
    (lattice, scales): (&[Singles], &[Singles]),
    ahead: &mut [Singles],
    move_sums: &mut [Singles],
    code_sums: &mut [Singles],
) {
    let (states, Window { likelihoods, codes, opens, weight }) = (beta.len(), *window);
    let mut overlap = single(simd, 0.0);
    for (alpha, beta) in lattice[codes.len() * states..].iter().zip(&*beta) {
        overlap = alpha.load(simd).mul_add(beta.load(simd), overlap);
    }
    for beta in &mut *beta {
        beta.store(beta.load(simd) / overlap * (weight.max(LEAST_SEQUENCE_WEIGHT) * OVERLAP));
    }
    let (moves, place) = (&moves[..states * states], |row: usize| codes[row] as usize * states);
    // No move leads into the first row of a sequence.
    let (first, mut end) = (usize::from(opens), codes.len());
    while end > first {
        let rows = end.saturating_sub(CHUNK).max(first)..end;
        let ahead = &mut ahead[..rows.len() * states];
        for (row, ahead) in rows.clone().zip(ahead.chunks_exact_mut(states)).rev() {
            add_posteriors(
                simd,
                &lattice[(row + 1) * states..],
                beta,
                &mut code_sums[place(row)..],
            );
            let (likelihoods, scale) =
                (&likelihoods[place(row)..][..states], scales[row].load(simd));
            for state in 0..states {
                ahead[state]
                    .store(beta[state].load(simd) * (likelihoods[state].load(simd) * scale));
            }
            multiply(simd, moves, ahead, beta);
        }
        let behind = &lattice[rows.start * states..rows.end * states];
        add_outer_products(simd, states, behind, ahead, move_sums);
        end = rows.start;
    }
    if opens {
        add_posteriors(simd, &lattice[states..], beta, &mut code_sums[place(0)..]);
    }
}

#[inline(always)]
fn add_posteriors<S: Simd>(simd: S, alpha: &[Singles], beta: &[Singles], sums: &mut [Singles]) {
    let (alpha, sums) = (&alpha[..beta.len()], &mut sums[..beta.len()]);
    for ((sum, alpha), beta) in sums.iter_mut().zip(alpha).zip(beta) {
        sum.store(alpha.load(simd).mul_add(beta.load(simd), sum.load(simd)));
    }
}

/// `output[j] = Σ input[i] × matrix[i][j]`
#[inline(always)]
fn multiply<S: Simd>(simd: S, matrix: &[Singles], input: &[Singles], output: &mut [Singles]) {
    let (matrix, mut done) = (&matrix[..output.len() * output.len()], 0);
    while done < output.len() {
        done += match (output.len() - done).min(if is_wide::<S>() { 8 } else { 6 }) {
            1 => multiply_tile::<S, 1>(simd, matrix, done, input, output),
            2 => multiply_tile::<S, 2>(simd, matrix, done, input, output),
            3 => multiply_tile::<S, 3>(simd, matrix, done, input, output),
            4 => multiply_tile::<S, 4>(simd, matrix, done, input, output),
            5 => multiply_tile::<S, 5>(simd, matrix, done, input, output),
            6 | 7 => multiply_tile::<S, 6>(simd, matrix, done, input, output),
            _ => multiply_tile::<S, 8>(simd, matrix, done, input, output),
        };
    }
}

/// Computes the `N` outputs from `first` on, and returns `N`.
#[inline(always)]
fn multiply_tile<S: Simd, const N: usize>(
    simd: S,
    matrix: &[Singles],
    first: usize,
    input: &[Singles],
    output: &mut [Singles],
) -> usize {
    // With few outputs, each would wait for its own last term. Two halves of the sum then overlap.
    let (states, zero) = (output.len(), single(simd, -0.0));
    let halves = is_wide::<S>() && N <= 6 && states >= 4;
    let (mut sums, mut others) = ([zero; N], [zero; N]);
    let (input, split) = (&input[..states], if halves { states / 2 } else { 0 });
    add_terms(simd, &input[..split], matrix, (states, first), &mut others);
    add_terms(simd, &input[split..], &matrix[split * states..], (states, first), &mut sums);
    for n in 0..N {
        output[first + n].store(if halves { sums[n] + others[n] } else { sums[n] });
    }
    N
}

/// Adds to `sums` each input times the weights from column `first` on in its row of `matrix`.
#[inline(always)]
fn add_terms<S: Simd, const N: usize>(
    simd: S,
    input: &[Singles],
    matrix: &[Singles],
    (states, first): (usize, usize),
    sums: &mut [Single<S>; N],
) {
    for (value, row) in input.iter().zip(matrix.chunks_exact(states)) {
        let (value, row) = (value.load(simd), &row[first..][..N]);
        for n in 0..N {
            sums[n] = value.mul_add(row[n].load(simd), sums[n]);
        }
    }
}

/// `sums[i][j] += Σ left[row][i] × right[row][j]`, in each lane.
#[inline(always)]
fn add_outer_products<S: Simd>(
    simd: S,
    states: usize,
    left: &[Singles],
    right: &[Singles],
    sums: &mut [Singles],
) {
    match states {
        2 => outer_tiles::<S, 2, 2>(simd, states, left, right, sums),
        _ if !is_wide::<S>() => outer_tiles::<S, 2, 3>(simd, states, left, right, sums),
        3 | 6 | 9 => outer_tiles::<S, 3, 3>(simd, states, left, right, sums),
        5 | 10 | 15 => outer_tiles::<S, 5, 5>(simd, states, left, right, sums),
        _ => outer_tiles::<S, 4, 4>(simd, states, left, right, sums),
    }
}

/// In tiles of `M` × `N`. The last tile of each side overlaps the one before, to stay inside.
#[inline(always)]
fn outer_tiles<S: Simd, const M: usize, const N: usize>(
    simd: S,
    states: usize,
    left: &[Singles],
    right: &[Singles],
    sums: &mut [Singles],
) {
    for new_i in (0..states).step_by(M) {
        for new_j in (0..states).step_by(N) {
            let (i, j) = (new_i.min(states - M), new_j.min(states - N));
            let mut tile = [[single(simd, 0.0); N]; M];
            for (left, right) in left.chunks_exact(states).zip(right.chunks_exact(states)) {
                let (left, right) = (&left[i..i + M], &right[j..j + N]);
                for m in 0..M {
                    for n in 0..N {
                        tile[m][n] = left[m].load(simd).mul_add(right[n].load(simd), tile[m][n]);
                    }
                }
            }
            for m in 0..M {
                for n in 0..N {
                    if i + m >= new_i && j + n >= new_j {
                        sums[(i + m) * states + j + n].add(simd, tile[m][n]);
                    }
                }
            }
        }
    }
}
