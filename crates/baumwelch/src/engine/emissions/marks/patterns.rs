//! Rows of one word with no mark missing. Each six marks are looked up, and counted, as one pattern.

use super::rows::{BitRows, Chunk};
use crate::data::{MAX_STEPS, with_integers};
use crate::emission::Marks;
use crate::engine::arithmetic::{LEAST_LIKELIHOOD, LN_LEAST_LIKELIHOOD};
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// With this many marks to a pattern, the tables of eight states fit the first-level cache.
const SPAN: usize = 6;
const PATTERNS: usize = 1 << SPAN;

pub(super) struct Patterns {
    states: usize,
    spans: usize,
    /// Whether the table holds scaled likelihoods, which are multiplied, or logarithms.
    scaled: bool,
    /// `[state / 8][span][pattern]`, with the states along the lanes. Counts have the same shape.
    table: Buffer,
}

impl Patterns {
    pub fn new(isa: Isa, marks: Marks, scaled: bool) -> Self {
        let (states, spans) = (marks.n_states(), marks.width.div_ceil(SPAN));
        let mut table = Buffer::zeroed(states.div_ceil(LANES) * spans * PATTERNS);
        for (index, logs) in table.chunks_exact_mut(PATTERNS).enumerate() {
            let (block, first) = (index / spans, index % spans * SPAN);
            // Each mark doubles the patterns so far.
            for (bit, mark) in (first..marks.width.min(first + SPAN)).enumerate() {
                let terms = |lane| marks.logs.get((block * LANES + lane) * marks.width + mark);
                let [present, absent] = [0, 1].map(|outcome| {
                    Lanes(std::array::from_fn(|lane| terms(lane).map_or(0.0, |it| it[outcome])))
                });
                let (without, with) = logs.split_at_mut(1 << bit);
                for (without, with) in without.iter_mut().zip(with) {
                    *with = *without;
                    add(&mut with.0, &present.0);
                    add(&mut without.0, &absent.0);
                }
            }
        }
        if scaled {
            dispatch!(isa, simd => for entry in table.iter_mut() {
                entry.store(exp(simd, entry.load(simd).max(LN_LEAST_LIKELIHOOD)));
            });
        }
        Self { states, spans, scaled, table }
    }

    pub fn cost(&self) -> usize {
        24 + (24 + 2 * LANES * self.spans) * self.states.div_ceil(LANES)
    }

    pub fn n_sums(&self) -> usize {
        self.table.len()
    }

    pub fn fill(&self, isa: Isa, source: BitRows, chunk: Chunk, out: &mut [Lanes]) {
        dispatch!(isa, simd => {
            let words = &words(source, chunk);
            match self.scaled {
                true => self.look_up(simd, words, out, #[inline(always)] |a, b| (a * b).max(LEAST_LIKELIHOOD)),
                false => self.look_up(simd, words, out, #[inline(always)] |a, b| a + b),
            }
        });
    }

    #[inline(always)]
    fn look_up<S: Simd>(
        &self,
        simd: S,
        words: &Words,
        out: &mut [Lanes],
        combine: impl Fn(Vector<S>, Vector<S>) -> Vector<S>,
    ) {
        let tables = self.table.as_chunks::<PATTERNS>().0;
        for (block, tables) in tables.chunks_exact(self.spans).enumerate() {
            for step in 0..MAX_STEPS.min(out.len() / self.states) {
                let mut rows = [splat(simd, 0.0); LANES];
                for lane in 0..LANES {
                    rows[lane] = tables[0][pattern(words[lane][step], 0)].load(simd);
                }
                for span in 1..tables.len() {
                    for lane in 0..LANES {
                        let entry = tables[span][pattern(words[lane][step], span)].load(simd);
                        rows[lane] = combine(rows[lane], entry);
                    }
                }
                let out = &mut out[step * self.states..][..self.states];
                for (state, &vector) in transpose(rows).iter().enumerate() {
                    if let Some(out) = out.get_mut(block * LANES + state) {
                        out.store(vector);
                    }
                }
            }
        }
    }

    pub fn accumulate(
        &self,
        isa: Isa,
        source: BitRows,
        chunk: Chunk,
        posteriors: &[Lanes],
        sums: &mut [Lanes],
    ) {
        let (states, counts) = (self.states, sums.as_chunks_mut::<PATTERNS>().0);
        dispatch!(isa, simd => {
            let words = words(source, chunk);
            for (block, counts) in counts.chunks_exact_mut(self.spans).enumerate() {
                for step in 0..MAX_STEPS.min(posteriors.len() / states) {
                    let rows = transpose_partial(simd, &posteriors[step * states + block * LANES..(step + 1) * states]);
                    for span in 0..counts.len() {
                        for lane in 0..LANES {
                            let count = &mut counts[span][pattern(words[lane][step], span)];
                            count.store(count.load(simd) + rows[lane]);
                        }
                    }
                }
            }
        });
    }

    /// The expected rows with each mark present, and then absent, as `[mark][state / 8]`.
    pub fn counts(&self, isa: Isa, sums: &[Lanes], width: usize) -> Vec<Lanes> {
        let blocks = self.states.div_ceil(LANES);
        let mut counts = vec![Lanes::ZERO; 2 * width * blocks];
        dispatch!(isa, simd => for block in 0..blocks {
            for mark in 0..width {
                let sums = &sums[(block * self.spans + mark / SPAN) * PATTERNS..][..PATTERNS];
                for (pattern, sum) in sums.iter().enumerate() {
                    let absent = !pattern >> (mark % SPAN) & 1;
                    let count = &mut counts[(absent * width + mark) * blocks + block];
                    count.store(count.load(simd) + sum.load(simd));
                }
            }
        });
        counts
    }
}

#[inline(always)]
fn pattern(word: u64, span: usize) -> usize {
    (word >> (span * SPAN)) as usize % PATTERNS
}

/// Each row's word, as `[lane][step]`.
type Words = [[u64; MAX_STEPS]; LANES];

#[inline(always)]
fn words(BitRows { bits, codes }: BitRows, (rows, steps): Chunk) -> Words {
    let (mut words, present) = ([[0; MAX_STEPS]; LANES], &bits.present[..]);
    match codes {
        None => rows.read(
            present,
            steps,
            &mut words,
            #[inline(always)]
            |word| word,
        ),
        Some(codes) => {
            with_integers!(codes, codes => rows.read(codes, steps, &mut words, #[inline(always)] |code| present[code as usize]))
        }
    }
    words
}
