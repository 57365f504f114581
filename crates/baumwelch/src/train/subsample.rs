//! The bounded part of the data on which starts are compared.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::{Rng as _, SeedableRng};

use super::settings::Training;
use crate::data::Dataset;
use crate::error::Result;
use crate::math::Rng;
use crate::model::Hmm;
use crate::params::Params;

/// The size of a sample: this many rows, or fewer where rows are wide.
const MOST_ROWS: usize = 1 << 19;
const MOST_CELLS: usize = 1 << 22;
const LEAST_ROWS: usize = 1 << 12;
const ROWS_FOR_A_STATE: usize = 1 << 15;

/// Draws random windows of rows from batches that pass by once.
///
/// A window holds the short sequences, or the piece of a long one, that begin in it. Each gets a
/// random priority and the first few are kept, so the sample is the same however the sequences
/// are batched. Rows with known states or uneven state priors come first, since they say which
/// state is which. Data that are small enough are kept whole.
#[derive(Clone, Debug)]
pub struct Subsample {
    most_rows: usize,
    window_rows: usize,
    /// Whether the place in a sequence matters to the chain, as it does to a left-to-right one.
    /// Long sequences are then thinned rather than cut.
    positional: bool,
    rng: Rng,
    rows_seen: usize,
    /// The latest window without hints of the states and the latest with, as `(priority, number)`.
    latest: [Option<(u64, usize)>; 2],
    kept: BTreeMap<(u64, usize), Window>,
    kept_rows: usize,
    /// The best window that was dropped. None after it is kept.
    cutoff: (u64, usize),
}

#[derive(Clone, Debug, Default)]
struct Window {
    pieces: Vec<Cut>,
    /// The pieces, each as a sequence, from each batch that had some.
    copies: Vec<Dataset<'static>>,
}

#[derive(Clone, Debug)]
struct Cut {
    rows: Range<usize>,
    /// The first row of the sequence that it is from.
    sequence: usize,
}

impl Subsample {
    /// An empty sample, sized for a search for `model`.
    pub fn new(training: &Training, model: &Hmm) -> Self {
        let rows = (MOST_CELLS / model.width().max(1)).clamp(LEAST_ROWS, MOST_ROWS);
        // The more states, the rarer the rarest.
        let rows = rows.min(ROWS_FOR_A_STATE * model.n_states().max(4));
        Self::of_size(training, model, rows)
    }

    pub(crate) fn of_size(training: &Training, model: &Hmm, most_rows: usize) -> Self {
        let held = training.blanks(model).map_or(Params::all(), |blanks| blanks.held_kinds());
        let has_zeros = |kind, values: &[f64]| held.contains(kind) && values.contains(&0.0);
        let positional = model.chain.end.is_some()
            || model.chain.has_distinct_states()
            || has_zeros(Params::START, &model.chain.start)
            || has_zeros(Params::TRANSITIONS, model.chain.geometric().transitions.values());
        Self {
            most_rows,
            // Many pieces to a sample, so that it meets every regime, yet many stays to a piece.
            window_rows: match (positional, &model.chain.durations) {
                (true, _) => most_rows / 4,
                // Each piece begins a stay afresh, so a chain with durations needs long ones.
                (false, Some(_)) => most_rows / 16,
                (false, None) => (most_rows / 1024).max(256),
            },
            positional,
            rng: Rng::seed_from_u64(training.seed),
            rows_seen: 0,
            latest: [None; 2],
            kept: BTreeMap::new(),
            kept_rows: 0,
            cutoff: (u64::MAX, usize::MAX),
        }
    }

    /// The rows that would be drawn, for callers that fetch rows themselves: for each sequence of
    /// the sample, its pieces.
    ///
    /// `sequences` lie end to end, each given by its length and whether its weight is above 0.
    /// `has_hints` says whether any of some rows is among the [hinted runs](Dataset::hinted_runs).
    pub fn pieces(
        training: &Training,
        model: &Hmm,
        sequences: impl IntoIterator<Item = (usize, bool)>,
        has_hints: impl Fn(Range<usize>) -> bool,
    ) -> Vec<Vec<Range<usize>>> {
        let mut sample = Self::new(training, model);
        sequences.into_iter().for_each(|(length, counts)| sample.pass(length, counts, &has_hints));
        let pieces: Vec<&Cut> = sample.windows().flat_map(|window| &window.pieces).collect();
        let runs = pieces.chunk_by(|a, b| sample.joins(a, b));
        runs.map(|run| run.iter().map(|piece| piece.rows.clone()).collect()).collect()
    }

    /// Offers the next batch of whole sequences.
    pub fn add(&mut self, batch: &Dataset) -> Result<()> {
        let offset = self.rows_seen;
        for (sequence, rows) in batch.sequences().enumerate() {
            self.pass(rows.len(), batch.weight(sequence) > 0.0, |rows| {
                batch.hinted_runs(rows.start - offset..rows.end - offset).next().is_some()
            });
        }
        for window in self.kept.values_mut() {
            let new = window.pieces.partition_point(|piece| piece.rows.start < offset);
            let rows = |piece: &Cut| piece.rows.start - offset..piece.rows.end - offset;
            let ranges: Vec<_> = window.pieces[new..].iter().map(rows).collect();
            if !ranges.is_empty() {
                window.copies.push(batch.select(&ranges)?);
            }
        }
        Ok(())
    }

    /// The sample.
    pub fn finish(self) -> Result<Dataset<'static>> {
        let copies: Vec<_> = self.windows().flat_map(|window| &window.copies).cloned().collect();
        let pieces: Vec<&Cut> = self.windows().flat_map(|window| &window.pieces).collect();
        Dataset::concat(&copies)?.joined(pieces.chunk_by(|a, b| self.joins(a, b)).map(<[_]>::len))
    }

    /// Whether the place in a sequence matters to the chain.
    pub(crate) fn is_positional(&self) -> bool {
        self.positional
    }

    /// Whether a sample of this many rows may have left some out.
    pub(crate) fn may_be_partial(&self, rows: usize) -> bool {
        2 * rows > self.most_rows
    }

    /// The sample of data in memory, or `None` where they are small enough to serve as they are.
    pub(crate) fn of(mut self, data: &Dataset) -> Result<Option<Dataset<'static>>> {
        let all_count = || (0..data.n_sequences()).all(|sequence| data.weight(sequence) > 0.0);
        let is_thinned = |rows: Range<usize>| self.positional && rows.len() > self.window_rows;
        if data.n_rows() <= self.most_rows && all_count() && !data.sequences().any(is_thinned) {
            return Ok(None);
        }
        self.add(data)?;
        self.finish().map(Some)
    }

    /// The kept windows, in the order of their rows.
    fn windows(&self) -> impl Iterator<Item = &Window> {
        let mut windows: Vec<_> = self.kept.iter().collect();
        windows.sort_unstable_by_key(|((_, number), _)| *number);
        windows.into_iter().map(|(_, window)| window)
    }

    /// Whether two successive pieces are part of one sequence in the sample.
    fn joins(&self, first: &Cut, second: &Cut) -> bool {
        first.sequence == second.sequence
            && (self.positional || first.rows.end == second.rows.start)
    }

    /// Passes a sequence. One that does not count can be no part of the sample.
    fn pass(&mut self, length: usize, counts: bool, has_hints: impl Fn(Range<usize>) -> bool) {
        const THINNED_PIECES: usize = 256;
        let (sequence, size) = (self.rows_seen, self.window_rows);
        self.rows_seen += length;
        if !counts {
            return;
        }

        let thinned = self.positional && length > size;
        let (stride, size) = match thinned {
            true => (length.div_ceil(THINNED_PIECES), size / THINNED_PIECES),
            false => (size, size),
        };
        let all_hinted = thinned && has_hints(sequence..self.rows_seen);
        for first in (sequence..self.rows_seen).step_by(stride) {
            let number = (if thinned { sequence } else { first }) / self.window_rows;
            let rows = first..self.rows_seen.min(first + size);
            let hinted = all_hinted || has_hints(rows.clone());
            self.offer(number, hinted, Cut { rows, sequence });
        }
    }

    fn offer(&mut self, number: usize, hinted: bool, piece: Cut) {
        let latest = &mut self.latest[usize::from(hinted)];
        let window = match *latest {
            Some(window) if window.1 == number => window,
            _ => (u64::from(!hinted) << 63 | self.rng.next_u64() >> 1, number),
        };
        *latest = Some(window);
        if window >= self.cutoff {
            return;
        }
        self.kept_rows += piece.rows.len();
        self.kept.entry(window).or_default().pieces.push(piece);
        while self.kept_rows > self.most_rows
            && let Some((dropped, window)) = self.kept.pop_last()
        {
            self.kept_rows -= window.pieces.iter().map(|piece| piece.rows.len()).sum::<usize>();
            self.cutoff = dropped;
        }
    }
}
