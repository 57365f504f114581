//! Rows of any width, at a cost that follows the marks that are present or missing.
//!
//! A row's log-likelihood is that of a row of zeros plus a term for each such mark. The rows that
//! lack a mark are counted as all rows less the others.

use super::rows::{BitRows, Chunk};
use crate::data::{Bits, MAX_STEPS, WORD};
use crate::emission::Marks;
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// A difference that leaves less than this share has lost too many digits, and is summed instead.
const LEAST_REST: f64 = 1e-3;

/// Tables are `[mark][state / 8]`, with the states along the lanes.
pub(super) struct Sparse {
    states: usize,
    blocks: usize,
    width: usize,
    /// The log-likelihood of a row of zeros, without any terms of -∞, which could not be taken back.
    base: Vec<Lanes>,
    /// What a mark adds by being present, and by being missing if any is.
    present: Vec<Lanes>,
    missing: Vec<Lanes>,
    /// The marks that some state cannot lack, as a row of bits, and any table of 0 or -∞ for them.
    required: Vec<u64>,
    lacking: Vec<Lanes>,
}

impl Sparse {
    pub fn new(marks: Marks, any_missing: bool) -> Self {
        let (states, width) = (marks.n_states(), marks.width);
        let blocks = states.div_ceil(LANES);
        let finite = |log: f64| if log.is_finite() { log } else { 0.0 };
        let (mut base, mut required) = (vec![Lanes::ZERO; blocks], vec![0; width.div_ceil(WORD)]);
        for (logs, base) in marks.logs.chunks_exact(width).zip(scalars_mut(&mut base)) {
            for (mark, &[_, absent]) in logs.iter().enumerate() {
                *base += finite(absent);
                required[mark / WORD] |= u64::from(!absent.is_finite()) << (mark % WORD);
            }
        }
        let any_required = required.iter().any(|&word| word != 0);
        Self {
            present: table(marks, true, |[present, absent]| present - finite(absent)),
            missing: table(marks, any_missing, |[_, absent]| -finite(absent)),
            lacking: table(marks, any_required, |[_, absent]| absent - finite(absent)),
            states,
            blocks,
            width,
            base,
            required,
        }
    }

    /// With one mark in ten present.
    pub fn cost(&self) -> usize {
        4 * self.width + (32 + 2 * self.width) * self.blocks
    }

    /// The sums are a table of the rows with each mark present, and one of those with it absent.
    pub fn n_sums(&self) -> usize {
        2 * self.present.len()
    }

    pub fn fill(
        &self,
        isa: Isa,
        source: BitRows,
        (rows, steps): Chunk,
        out: &mut [Lanes],
        scratch: &mut Vec<Lanes>,
    ) {
        let (blocks, by_row) = (self.blocks, reserve(scratch, LANES * self.blocks));
        dispatch!(isa, simd => for (step, out) in steps.zip(out.chunks_exact_mut(self.states)) {
            let rows = source.at(rows, step);
            for lane in 0..LANES {
                self.row_logs(simd, source.bits, rows[lane], &mut by_row[lane * blocks..][..blocks]);
            }
            for block in 0..blocks {
                let mut vectors = [splat(simd, 0.0); LANES];
                for lane in 0..LANES {
                    vectors[lane] = by_row[lane * blocks + block].load(simd);
                }
                for (state, &vector) in transpose(vectors).iter().enumerate() {
                    if let Some(out) = out.get_mut(block * LANES + state) {
                        out.store(vector);
                    }
                }
            }
        });
    }

    #[inline(always)]
    fn row_logs<S: Simd>(&self, simd: S, bits: &Bits, row: usize, logs: &mut [Lanes]) {
        let (present, missing) = (bits.present(row), bits.missing(row));
        for (block, log) in logs.iter_mut().enumerate() {
            log.store(self.base[block].load(simd));
        }
        for (word, &ones) in present.iter().enumerate() {
            let gaps = *missing.get(word).unwrap_or(&0);
            self.add_terms(simd, logs, &self.present, word, ones);
            self.add_terms(simd, logs, &self.missing, word, gaps);
            self.add_terms(simd, logs, &self.lacking, word, self.required[word] & !(ones | gaps));
        }
    }

    /// Adds the entries of `table` for the `marks` of one `word` of a row.
    #[inline(always)]
    fn add_terms<S: Simd>(
        &self,
        simd: S,
        logs: &mut [Lanes],
        table: &[Lanes],
        word: usize,
        marks: u64,
    ) {
        for bit in Ones(marks) {
            add_vectors(simd, logs, &table[(word * WORD + bit) * self.blocks..]);
        }
    }

    pub fn accumulate(
        &self,
        isa: Isa,
        source: BitRows,
        (rows, steps): Chunk,
        posteriors: &[Lanes],
        sums: &mut [Lanes],
        scratch: &mut Vec<Lanes>,
    ) {
        let (bits, blocks, count) = (source.bits, self.blocks, steps.len() * LANES);
        let (by_row, room) =
            reserve(scratch, (count + 1 + 2 * WORD) * blocks).split_at_mut(count * blocks);
        let (totals, room) = room.split_at_mut(blocks);
        let (present, missing) = room.split_at_mut(WORD * blocks);
        let (present_sums, absent_sums) = sums.split_at_mut(self.present.len());
        let (mut places, mut not_absent) = ([[0; LANES]; MAX_STEPS], [[0; LANES]; MAX_STEPS]);
        dispatch!(isa, simd => {
            for (index, step) in steps.enumerate() {
                places[index] = source.at(rows, step);
                let out = &mut by_row[index * LANES * blocks..][..LANES * blocks];
                transpose_into_rows(simd, &posteriors[index * self.states..][..self.states], out);
            }
            totals.fill(Lanes::ZERO);
            for row in 0..count {
                add_vectors(simd, totals, &by_row[row * blocks..]);
            }
            // One word of marks at a time keeps the chunk's own counts in the first-level cache.
            for word in 0..bits.words {
                present.fill(Lanes::ZERO);
                if word == 0 || bits.any_missing() {
                    missing.fill(Lanes::ZERO);
                }
                for (row, &place) in places.as_flattened()[..count].iter().enumerate() {
                    let (ones, gaps) = (bits.present(place)[word], *bits.missing(place).get(word).unwrap_or(&0));
                    let weights = &by_row[row * blocks..][..blocks];
                    not_absent.as_flattened_mut()[row] = ones | gaps;
                    for bit in Ones(ones) {
                        add_vectors(simd, &mut present[bit * blocks..][..blocks], weights);
                    }
                    for bit in Ones(gaps) {
                        add_vectors(simd, &mut missing[bit * blocks..][..blocks], weights);
                    }
                }
                for bit in 0..WORD.min(self.width - word * WORD) {
                    for block in 0..blocks {
                        let (own, at) = (bit * blocks + block, (word * WORD + bit) * blocks + block);
                        let (total, ones) = (totals[block].load(simd), present[own].load(simd));
                        present_sums[at].store(present_sums[at].load(simd) + ones);
                        let before = absent_sums[at].load(simd);
                        let after = before + (total - ones - missing[own].load(simd));
                        absent_sums[at].store(after);
                        for lane in Ones(after.simd_lt(total * LEAST_REST).to_bitmask()) {
                            let (weights, words) = (&posteriors[block * LANES + lane..], &not_absent[..count / LANES]);
                            absent_sums[at].0[lane] = before[lane] + self.sum_where_clear(simd, weights, words, bit);
                        }
                    }
                }
            }
        });
    }

    /// The sum of the first state's `posteriors` over the rows whose `words` lack this `bit`.
    #[inline(always)]
    fn sum_where_clear<S: Simd>(
        &self,
        simd: S,
        posteriors: &[Lanes],
        words: &[[u64; LANES]],
        bit: usize,
    ) -> f64 {
        let (zero, mut sum) = (splat(simd, 0.0), splat(simd, 0.0));
        for (step, words) in words.iter().enumerate() {
            let set = fearless_simd::u64x8::load_array_ref(simd, words) & (1u64 << bit);
            sum += set.simd_eq(0).select(posteriors[step * self.states].load(simd), zero);
        }
        sum.reduce_sum()
    }
}

/// A table of the `term` of each state and mark, or an empty one unless it is `needed`.
fn table(marks: Marks, needed: bool, term: impl Fn([f64; 2]) -> f64) -> Vec<Lanes> {
    let blocks = if needed { marks.n_states().div_ceil(LANES) } else { 0 };
    let mut table = vec![Lanes::ZERO; marks.width * blocks];
    for (state, logs) in marks.logs.chunks(marks.width).enumerate().take(blocks * LANES) {
        for (mark, &logs) in logs.iter().enumerate() {
            table[mark * blocks + state / LANES].0[state % LANES] = term(logs);
        }
    }
    table
}

/// The places of the bits that are set in a word.
struct Ones(u64);

impl Iterator for Ones {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let place = (self.0 != 0).then_some(self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(place)
    }
}

/// Adds the first of `terms` to `sums`.
#[inline(always)]
fn add_vectors<S: Simd>(simd: S, sums: &mut [Lanes], terms: &[Lanes]) {
    let terms = &terms[..sums.len()];
    for index in 0..sums.len() {
        sums[index].store(sums[index].load(simd) + terms[index].load(simd));
    }
}
