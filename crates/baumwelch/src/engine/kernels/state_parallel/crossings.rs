//! The matrices that cross words, and the counts that their sums stand for.
//!
//! With D(c) a letter's likelihoods on a diagonal and M(c) = A·D(c), a step over the word c·w
//! multiplies by P(c·w) = M(c)·P(w), and over the empty word by A. The kernel sums outer products
//! for each word, which is the derivative of the log-likelihood with respect to its P; the chain
//! rule carries that back to A and each M.

use super::steps::Vocabulary;
use crate::engine::arithmetic::{Arithmetic, LEAST_LIKELIHOOD, expected_count};
use crate::engine::direction::Direction::{Backward, Forward};
use crate::engine::emissions::table::LikelihoodTable;
use crate::exec::Isa;
use crate::math::{LANES, Lanes, RowMatrices, add, scalars, scalars_mut};
use crate::matrix::Matrix;

/// Holds the products up. D is at most 1, so what it adds never grows past the recursions' own floor.
const PRODUCT_FLOOR: f64 = LEAST_LIKELIHOOD / (1u64 << 32) as f64;
/// No letter's likelihoods are divided by less, so that an impossible letter stays near the floor.
const LEAST_DIVISOR: f64 = 1e-8;

pub(crate) struct Crossings {
    isa: Isa,
    states: usize,
    vocabulary: Vocabulary,
    /// For each letter: M, from a D whose largest entry is at most 1.
    moves: RowMatrices,
    /// By direction and word: P, and its transpose.
    pub matrices: [RowMatrices; 2],
    /// For each word: the logarithm of what P leaves out.
    pub shifts: Vec<f64>,
}

impl Crossings {
    pub fn new(
        isa: Isa,
        transitions: &Matrix,
        table: &LikelihoodTable,
        vocabulary: Vocabulary,
    ) -> Self {
        let (states, weight) = (transitions.n_rows(), |it| Arithmetic::Scaled.weight(it));
        let (mut moves, mut letter_shifts) =
            (RowMatrices::zeroed(states, vocabulary.letters.len()), Vec::new());
        for (letter, code) in vocabulary.letters.clone().enumerate() {
            let likelihoods = &scalars(&table.rows[code * states.div_ceil(LANES)..])[..states];
            let largest = likelihoods.iter().copied().fold(LEAST_DIVISOR, f64::max);
            moves.set(letter, |from, to| {
                weight(transitions[from][to] * (likelihoods[to] / largest))
            });
            letter_shifts.push(largest.ln() + table.shifts.get(code).unwrap_or(&0.0));
        }
        let (mut forward, mut shifts) =
            (RowMatrices::zeroed(states, vocabulary.n_words()), vec![0.0]);
        forward.set(0, |from, to| weight(transitions[from][to]));
        for word in 1..vocabulary.n_words() {
            let (letter, rest) = vocabulary.split(word);
            let (rest_matrix, out) = forward.pair(rest, word);
            moves.get(letter).add_product(isa, rest_matrix, PRODUCT_FLOOR, out);
            shifts.push(letter_shifts[letter] + shifts[rest]);
        }
        let backward = forward.transposed(isa);
        Self { isa, states, vocabulary, moves, matrices: [forward, backward], shifts }
    }

    /// The length of one word's sums: rows padded to whole vectors, to a multiple of four rows.
    pub fn sums_per_word(states: usize) -> usize {
        states.next_multiple_of(4) * states.next_multiple_of(LANES)
    }

    /// Adds the expected transitions, and to `counts[code][state / 8]` the visits within words.
    pub fn add_counts(&self, sums: &[f64], transitions: &mut Matrix, counts: &mut [Lanes]) {
        let Self { isa, states, ref vocabulary, ref moves, ref matrices, .. } = *self;
        // The derivatives with respect to each word's P and each letter's M.
        let mut by_word = RowMatrices::zeroed(states, vocabulary.n_words());
        let mut by_letter = RowMatrices::zeroed(states, vocabulary.letters.len());
        let moves_back = moves.transposed(isa);
        for (word, sums) in sums.chunks_exact(Self::sums_per_word(states)).enumerate().rev() {
            add(scalars_mut(by_word.values_mut(word)), sums);
            if word > 0 {
                let (letter, rest) = vocabulary.split(word);
                let (own, by_rest) = by_word.pair(word, rest);
                let rest_back = matrices[Backward].get(rest);
                own.add_product(isa, rest_back, PRODUCT_FLOOR, by_letter.values_mut(letter));
                moves_back.get(letter).add_product(isa, own, PRODUCT_FLOOR, by_rest);
            }
        }
        let count = |derivatives: &RowMatrices, weights: &RowMatrices, index, from, to: usize| {
            expected_count(derivatives.get(index).row(from)[to], weights.get(index).row(from)[to])
        };
        for (from, row) in transitions.rows_mut().enumerate() {
            for (to, total) in row.iter_mut().enumerate() {
                *total += count(&by_word, &matrices[Forward], 0, from, to);
                for (letter, code) in vocabulary.letters.clone().enumerate() {
                    let within = count(&by_letter, moves, letter, from, to);
                    *total += within;
                    scalars_mut(&mut counts[code * states.div_ceil(LANES)..])[to] += within;
                }
            }
        }
    }
}
