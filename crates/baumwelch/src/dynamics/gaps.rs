//! The gaps between the rows of a data set, and the moves over them as the engine asks for those.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::by_row::{ByRow, RowScratch, RowsAt, WeightsByRow};
use super::exponential::Exponential;
use super::time::{Death, Time};
use crate::data::{Covariate, Dataset, LaneRows, Observations, gather_columns, median};
use crate::error::{Error, Result};
use crate::exec::{Isa, dispatch};
use crate::limits;
use crate::math::*;
use crate::matrix::Matrix;

/// Equal gaps share a matrix if there are this many rows for each distinct one.
const ROWS_PER_GAP: usize = 16;
/// The most entries in all those matrices. Each task keeps as many counts.
const MOST_TABULATED: usize = 1 << 16;

/// The time since the row before each row, which is 0 for the first of a sequence, and whether the
/// row is a death.
struct Gaps {
    /// What they were read with: the place of the time, the deaths and the number of states.
    source: (usize, Vec<Death>, usize),
    longest: f64,
    /// Two cells for each row or, with `codes`, for each distinct gap.
    cells: Observations<'static>,
    codes: Option<Vec<u16>>,
}

impl Time {
    /// Each row's time since the row before, which is 0 for the first of a sequence.
    fn each_gap<'a>(&self, all: &[Covariate], data: &'a Dataset) -> impl Iterator<Item = f64> + 'a {
        let (place, mut cells, mut before) = (self.place(all), vec![0.0; all.len()], 0.0);
        let rows = data.sequences().flat_map(|rows| rows.enumerate());
        rows.map(move |(position, row)| {
            data.read_covariates(row, &mut cells);
            let gap = cells[place] - std::mem::replace(&mut before, cells[place]);
            // Adding 0 turns -0 into 0.
            if position > 0 { gap + 0.0 } else { 0.0 }
        })
    }

    /// The error of a row whose time is before that of the row before it.
    pub(crate) fn goes_back(&self, sequence: usize, position: usize) -> Error {
        let reason = "goes back in time; sort the rows by it, or tell their sequences apart".into();
        Error::InvalidCovariate { sequence, position, name: self.column.clone(), reason }
    }

    /// Fails at the first row that goes back in time, in data whose covariates have been checked.
    /// Only the first call scans them.
    pub(crate) fn check_order(&self, all: &[Covariate], data: &Dataset) -> Result<()> {
        /// The first such row, with the times in this place.
        struct FirstReturn(usize, Option<usize>);
        let place = self.place(all);
        let scan = || FirstReturn(place, self.each_gap(all, data).position(|gap| gap < 0.0));
        let found = data.memo.get(|kept: &FirstReturn| kept.0 == place, scan).1;
        found.map(|row| data.locate(row)).map_or(Ok(()), |it| Err(self.goes_back(it.0, it.1)))
    }

    /// The median of the gaps above 0 in checked data.
    pub(crate) fn median_gap(&self, all: &[Covariate], data: &Dataset) -> Result<f64> {
        let mut gaps = Vec::from_iter(self.each_gap(all, data).filter(|&gap| gap > 0.0));
        let reason = || format!("{:?} never advances within a sequence", self.column);
        median(&mut gaps).ok_or_else(|| Self::fault(reason()))
    }

    /// The gaps of checked data, which are kept with them.
    fn gaps(&self, all: &[Covariate], data: &Dataset) -> Result<Arc<Gaps>> {
        let source = (self.place(all), self.deaths.clone(), self.n_states());
        let rows = || {
            let row = |(row, gap)| [gap, f64::from(Death::at(&self.deaths, data, row).is_some())];
            self.each_gap(all, data).enumerate().map(row)
        };
        let derive = || {
            let most = (data.n_rows() / ROWS_PER_GAP).min(MOST_TABULATED / stride(self.n_states()));
            let (mut known, mut cells) = (FxHashMap::default(), Vec::new());
            let code = |row: [f64; 2]| {
                let next = known.len();
                let code = *known.entry(row.map(f64::to_bits)).or_insert(next);
                cells.extend(row.iter().filter(|_| code == next));
                (code < most).then_some(code as u16)
            };
            let codes: Option<Vec<u16>> = rows().map(code).collect();
            if codes.is_none() {
                limits::check_table_memory(2 * data.n_rows())?;
                cells = Vec::with_capacity(2 * data.n_rows());
                cells.extend(rows().flatten());
            }
            let longest = cells.iter().step_by(2).copied().fold(0.0, f64::max);
            let cells = Observations::reals(cells, 2)?;
            Ok(Gaps { source: source.clone(), longest, cells, codes })
        };
        data.memo.try_get(|kept: &Gaps| kept.source == source, derive)
    }

    /// The moves into the rows of checked data, for the engine.
    pub(crate) fn by_row(&self, all: &[Covariate], data: &Dataset) -> Result<ByRow<'static>> {
        let moves = MovesOverGaps::new(self, self.gaps(all, data)?);
        Ok(ByRow { start: None, n_sums: moves.n_sums(), moves: Some(Box::new(moves)) })
    }

    /// The expected jumps and time, as statistics keep them, from the `sums` of a pass over `data`.
    pub(crate) fn restate(
        &self,
        all: &[Covariate],
        data: &Dataset,
        sums: &[f64],
    ) -> Result<Vec<f64>> {
        Ok(MovesOverGaps::new(self, self.gaps(all, data)?).jumps_and_time(Isa::default(), sums))
    }
}

/// The moves over any one gap.
pub(crate) struct Clock {
    pub time: Time,
    exponential: OnceLock<Exponential>,
}

impl Clock {
    /// That of valid intensities.
    pub fn new(time: &Time) -> Self {
        Self { time: time.clone(), exponential: OnceLock::new() }
    }

    fn over(&self, gap: f64, is_death: Option<bool>) -> Matrix {
        let exponential =
            self.exponential.get_or_init(|| Exponential::new(&self.time, f64::INFINITY));
        exponential.over(Isa::default(), gap, is_death)
    }

    /// The probability of each move over a gap.
    pub fn probabilities(&self, gap: f64) -> Matrix {
        self.over(gap, None)
    }

    /// The weight of each move into a row after a gap.
    pub fn weights(&self, gap: f64, is_death: bool) -> Matrix {
        self.over(gap, Some(is_death))
    }
}

/// The numbers from one tabulated matrix to the next.
fn stride(states: usize) -> usize {
    (states * states).next_multiple_of(LANES)
}

struct MovesOverGaps {
    states: usize,
    exponential: Exponential,
    gaps: Arc<Gaps>,
    /// For coded gaps, the matrix of each: plain, and in logarithms.
    tables: [OnceLock<Vec<Lanes>>; 2],
}

impl MovesOverGaps {
    fn new(time: &Time, gaps: Arc<Gaps>) -> Self {
        let (states, exponential) = (time.n_states(), Exponential::new(time, gaps.longest));
        Self { states, exponential, gaps, tables: Default::default() }
    }

    /// Coded gaps add up the counts of each distinct one, and leave the rest until the end.
    fn n_sums(&self) -> usize {
        match self.gaps.codes {
            Some(_) => self.gaps.cells.n_rows() * stride(self.states),
            None => self.exponential.n_sums(),
        }
    }

    /// The cells of the distinct gaps, eight to a step, and the weights of their moves.
    fn distinct(&self, isa: Isa, in_logs: bool) -> [Vec<Lanes>; 2] {
        let (count, mut cells) = (self.gaps.cells.n_rows(), Vec::new());
        let steps = count.div_ceil(LANES);
        self.gaps.cells.batch(isa, &LaneRows::consecutive(0..count), 0..steps, &mut cells);
        let mut weights = vec![Lanes::ZERO; steps * self.states * self.states];
        self.exponential.fill(isa, &cells, in_logs, &mut weights, &mut Vec::new());
        [cells, weights]
    }

    fn table(&self, isa: Isa, in_logs: bool) -> &[f64] {
        scalars(self.tables[usize::from(in_logs)].get_or_init(|| {
            let ([_, weights], size) = (self.distinct(isa, in_logs), self.states * self.states);
            let mut table = vec![Lanes::ZERO; weights.len() / size * stride(self.states)];
            let rows = table.chunks_exact_mut(stride(self.states));
            dispatch!(isa, simd => for (step, rows) in weights.chunks_exact(size).zip(rows) {
                transpose_into_rows(simd, step, rows);
            });
            table
        }))
    }

    fn jumps_and_time(&self, isa: Isa, sums: &[f64]) -> Vec<f64> {
        if self.gaps.codes.is_none() {
            return self.exponential.jumps_and_time(sums);
        }
        let ([cells, weights], size) = (self.distinct(isa, false), self.states * self.states);
        let mut counts = vec![Lanes::ZERO; weights.len()];
        for (code, sums) in sums.chunks_exact(stride(self.states)).enumerate() {
            let counts = &mut counts[code / LANES * size..][..size];
            counts.iter_mut().zip(sums).for_each(|(count, &sum)| count.0[code % LANES] = sum);
        }
        let (mut sums, scratch) = (vec![0.0; self.exponential.n_sums()], &mut Vec::new());
        self.exponential.accumulate(isa, &cells, [&weights, &counts], &mut sums, scratch);
        self.exponential.jumps_and_time(&sums)
    }
}

impl WeightsByRow for MovesOverGaps {
    fn cost(&self) -> usize {
        if self.gaps.codes.is_some() {
            24 + 5 * stride(self.states)
        } else {
            self.exponential.cost()
        }
    }

    fn fill(&self, at: RowsAt, in_logs: bool, out: &mut [Lanes], scratch: &mut RowScratch) {
        let Some(codes) = &self.gaps.codes else {
            let [cells, scratch, ..] = scratch;
            let cells = self.gaps.cells.batch(at.isa, at.rows, at.steps, cells).values;
            return self.exponential.fill(at.isa, cells, in_logs, out, scratch);
        };
        let (table, stride) = (self.table(at.isa, in_logs), stride(self.states));
        let steps = at.steps.zip(out.chunks_exact_mut(self.states * self.states));
        dispatch!(at.isa, simd => for (step, out) in steps {
            let mut starts = at.rows.at(step);
            for start in &mut starts {
                *start = usize::from(codes[*start]) * stride;
            }
            gather_columns(simd, table, starts, out);
        });
    }

    fn accumulate(
        &self,
        at: RowsAt,
        weights: &[Lanes],
        counts: &[Lanes],
        sums: &mut [f64],
        [cells, scratch, ..]: &mut RowScratch,
    ) {
        let Some(codes) = &self.gaps.codes else {
            let cells = self.gaps.cells.batch(at.isa, at.rows, at.steps, cells).values;
            return self.exponential.accumulate(at.isa, cells, [weights, counts], sums, scratch);
        };
        let (stride, steps) =
            (stride(self.states), at.steps.zip(counts.chunks_exact(self.states * self.states)));
        dispatch!(at.isa, simd => for (step, counts) in steps {
            let rows = at.rows.at(step);
            for (block, counts) in counts.chunks(LANES).enumerate() {
                for (counts, row) in transpose_partial(simd, counts).iter().zip(rows) {
                    let sums = &mut sums[usize::from(codes[row]) * stride + block * LANES..][..LANES];
                    (Vector::from_slice(simd, sums) + *counts).store_slice(sums);
                }
            }
        });
    }
}
