//! The pieces that run side by side.

use std::ops::Range;

use crate::data::LaneRows;
use crate::engine::direction::Direction;
use crate::engine::output::Sink;
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// Up to eight ranges of rows, side by side.
pub(crate) struct Group {
    pub rows: LaneRows,
    pub first: [usize; LANES],
    /// 0 in a lane that is not used.
    pub lengths: [usize; LANES],
    pub steps: usize,
}

impl Group {
    pub fn new<'r>(ranges: impl Iterator<Item = &'r Range<usize>>, direction: Direction) -> Self {
        let (mut all, mut lengths) = ([const { 0..1 }; LANES], [0; LANES]);
        for (lane, rows) in ranges.enumerate() {
            (all[lane], lengths[lane]) = (rows.clone(), rows.len());
        }
        let used = lengths.iter().filter(|&&length| length > 0).count();
        let rows = LaneRows::parallel(&all, used, direction == Direction::Backward);
        Self {
            rows,
            first: all.map(|rows| rows.start),
            lengths,
            steps: lengths.into_iter().fold(0, usize::max),
        }
    }

    /// Splits `steps` after each step at which a lane ends.
    pub fn segments(&self, steps: Range<usize>) -> impl DoubleEndedIterator<Item = Range<usize>> {
        let (mut cuts, mut count) = ([steps.start; LANES + 2], 1);
        while cuts[count - 1] < steps.end {
            let later = self.lengths.into_iter().filter(|&length| length > cuts[count - 1]);
            cuts[count] = later.fold(steps.end, usize::min);
            count += 1;
        }
        (1..count).map(move |index| cuts[index - 1]..cuts[index])
    }

    /// The lanes that have exactly this many steps.
    pub fn ending_at(&self, length: usize) -> impl Iterator<Item = usize> {
        (0..LANES).filter(move |&lane| self.lengths[lane] == length)
    }

    /// Passes `sink` each lane's rows of `values`, which has the same width for each of `steps`.
    pub fn emit(
        &self,
        isa: Isa,
        steps: Range<usize>,
        values: &[Lanes],
        sink: Sink,
        buffer: &mut Vec<Lanes>,
    ) {
        let (width, blocks) = (values.len() / steps.len(), values.len().div_ceil(LANES));
        let by_lane = reserve(buffer, LANES * blocks);
        dispatch!(isa, simd => transpose_into_rows(simd, values, by_lane));
        for (lane, values) in by_lane.chunks_exact(blocks).enumerate().take(self.rows.used) {
            let rows = self.lengths[lane].min(steps.end).saturating_sub(steps.start);
            sink(self.first[lane] + steps.start, &scalars(values)[..rows * width]);
        }
    }
}

/// `steps` in runs of `size`.
pub(crate) fn runs_of(
    steps: Range<usize>,
    size: usize,
) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
    steps.clone().step_by(size).map(move |first| first..steps.end.min(first + size))
}
