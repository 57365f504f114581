//! A coded column rewritten as steps that each cross several rows.

use std::ops::Range;

use crate::data::{Dataset, Unsigned, with_integers};
use crate::engine::emissions::table::LikelihoodTable;
use crate::exec::Engine;

/// The most words in a vocabulary.
const MOST_WORDS: usize = 2048;
/// The longest run that a step crosses.
const LONGEST_RUN: usize = 63;
/// The most rows from which the commonest code is estimated.
const SAMPLE: usize = 1024;

/// Every string of up to `longest` codes from `letters`. With one letter, the words are its runs.
///
/// Word 0 is empty. Any other has the number 1 + its first letter's + the letters × the rest's.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Vocabulary {
    pub letters: Range<usize>,
    pub longest: usize,
}

/// The commonest code of a column and its share of the rows, if it has over half of them.
pub(crate) struct Majority {
    code: usize,
    share: f64,
}

impl Majority {
    pub fn new(data: &Dataset, table: &LikelihoodTable) -> Self {
        let code =
            |row: usize| with_integers!(table.codes, codes => codes[row].index().min(table.last));
        // Multiples of the golden ratio fall in step with no period in the data.
        let size = SAMPLE.min(data.n_rows().div_ceil(16));
        let place = |index: usize| {
            ((index as f64 * 0.618_033_988_749_895).fract() * data.n_rows() as f64) as usize
        };
        let mut sample: Vec<usize> = (0..size).map(|index| code(place(index))).collect();
        let code = *sample.select_nth_unstable(size / 2).1;
        Self { code, share: sample.iter().filter(|&&it| it == code).count() as f64 / size as f64 }
    }
}

impl Vocabulary {
    /// Those worth considering for a column of `codes` codes, each with about the rows in a step.
    pub fn candidates(codes: usize, majority: &Majority) -> impl Iterator<Item = (Self, f64)> {
        let runs = Self { letters: majority.code..majority.code + 1, longest: LONGEST_RUN };
        let rows_in_run = 1.0 / (1.0 - majority.share + 1.0 / (LONGEST_RUN + 1) as f64);
        let all = (0..LONGEST_RUN).map(move |longest| Self { letters: 0..codes, longest });
        all.take_while(|it| it.n_words() <= MOST_WORDS)
            .map(|it| (it.clone(), (it.longest + 1) as f64))
            .chain([(runs, rows_in_run)])
    }

    pub fn n_words(&self) -> usize {
        (0..self.longest).fold(1, |shorter, _| 1 + self.letters.len() * shorter)
    }

    /// The index of the first letter of a word that is not empty, and the rest of it.
    pub fn split(&self, word: usize) -> (usize, usize) {
        ((word - 1) % self.letters.len(), (word - 1) / self.letters.len())
    }

    /// The steps of one sequence, whose codes are at most `last`.
    fn steps<T: Unsigned>(&self, codes: &[T], last: usize) -> Vec<Step> {
        let code = |row: usize| codes[row].index().min(last);
        let mut steps = Vec::with_capacity(codes.len() / (self.longest + 1) + 2);
        steps.push(Step::new(0, code(0)));
        let mut row = 1;
        while row < codes.len() {
            let (mut word, mut place, end) = (0, 1, (row + self.longest).min(codes.len() - 1));
            while row < end && self.letters.contains(&code(row)) {
                word += place * (1 + code(row) - self.letters.start);
                (place, row) = (place * self.letters.len(), row + 1);
            }
            steps.push(Step::new(word, code(row)));
            row += 1;
        }
        steps
    }
}

/// The rows of a word, and then one row of any code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step(u32);

impl Step {
    fn new(word: usize, code: usize) -> Self {
        Self((code * MOST_WORDS + word) as u32)
    }

    #[inline(always)]
    pub fn word(self) -> usize {
        self.0 as usize % MOST_WORDS
    }

    #[inline(always)]
    pub fn code(self) -> usize {
        self.0 as usize / MOST_WORDS
    }
}

/// A sequence's first step has the empty word, and its last step ends on its last row.
#[derive(Clone, Debug)]
pub(crate) struct Steps {
    pub(crate) vocabulary: Vocabulary,
    pub(crate) steps: Vec<Step>,
    offsets: Vec<usize>,
}

impl Steps {
    pub fn new(
        engine: &Engine,
        data: &Dataset,
        table: &LikelihoodTable,
        vocabulary: Vocabulary,
    ) -> Self {
        let mut sequences = engine.map(
            data.sequences(),
            |rows| with_integers!(table.codes, codes => vocabulary.steps(&codes[rows], table.last)),
        );
        let mut offsets = vec![0];
        sequences.iter().for_each(|steps| offsets.push(offsets[offsets.len() - 1] + steps.len()));
        let steps = if sequences.len() == 1 { sequences.remove(0) } else { sequences.concat() };
        Self { vocabulary, steps, offsets }
    }

    /// The steps of one sequence.
    pub fn of(&self, sequence: usize) -> Range<usize> {
        self.offsets[sequence]..self.offsets[sequence + 1]
    }
}
