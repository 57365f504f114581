//! A coded column rewritten as steps that each cross a run of its commonest code.

use std::ops::Range;

use crate::data::{Dataset, Unsigned, with_integers};
use crate::engine::emissions::table::LikelihoodTable;
use crate::exec::Engine;

/// One more than the longest run that a step crosses.
pub(crate) const RUN_LENGTHS: usize = 64;
/// Rows that decide whether a code dominates, and the share of them that it must have.
const SAMPLE: usize = 1024;
const DOMINANT_SHARE: f64 = 0.6;

/// `run` rows of the dominant code, and then one row of any code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step(u32);

impl Step {
    #[inline(always)]
    pub fn run(self) -> usize {
        self.0 as usize % RUN_LENGTHS
    }

    #[inline(always)]
    pub fn code(self) -> usize {
        self.0 as usize / RUN_LENGTHS
    }
}

/// A sequence's first step has no run, and its last step ends on its last row.
#[derive(Clone, Debug, Default)]
pub(crate) struct Steps {
    pub(crate) dominant: usize,
    pub(crate) steps: Vec<Step>,
    offsets: Vec<usize>,
}

impl Steps {
    /// There are none unless one code dominates.
    pub fn new(engine: &Engine, data: &Dataset, table: &LikelihoodTable) -> Self {
        let code =
            |row: usize| with_integers!(table.codes, codes => codes[row].index().min(table.last));
        // Multiples of the golden ratio fall in step with no period in the data.
        let place = |index: usize| {
            ((index as f64 * 0.618_033_988_749_895).fract() * data.n_rows() as f64) as usize
        };
        let mut sample: Vec<usize> = (0..SAMPLE).map(|index| code(place(index))).collect();
        let dominant = *sample.select_nth_unstable(SAMPLE / 2).1;
        if (sample.iter().filter(|&&code| code == dominant).count() as f64)
            < DOMINANT_SHARE * SAMPLE as f64
        {
            return Self::default();
        }
        let sequences = engine.map(data.sequences(), |rows| with_integers!(table.codes, codes => compress(&codes[rows], table.last, dominant)));
        let mut offsets = vec![0];
        sequences.iter().for_each(|steps| offsets.push(offsets[offsets.len() - 1] + steps.len()));
        Self { dominant, steps: sequences.concat(), offsets }
    }

    pub fn dominates(&self) -> bool {
        !self.steps.is_empty()
    }

    /// The steps of one sequence.
    pub fn of(&self, sequence: usize) -> Range<usize> {
        self.offsets[sequence]..self.offsets[sequence + 1]
    }
}

fn compress<T: Unsigned>(codes: &[T], last: usize, dominant: usize) -> Vec<Step> {
    let (mut steps, mut run) = (Vec::new(), 0);
    for (row, code) in codes.iter().enumerate() {
        let code = code.index().min(last);
        if code == dominant && run + 1 < RUN_LENGTHS && row > 0 && row + 1 < codes.len() {
            run += 1;
        } else {
            steps.push(Step((code * RUN_LENGTHS + std::mem::take(&mut run)) as u32));
        }
    }
    steps
}
