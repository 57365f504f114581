//! The bounded part of the data on which starts are compared.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::{Rng as _, SeedableRng};

use super::Training;
use crate::{Dataset, Error, Hmm, Observations, Result, Rng};

/// Rows in a piece of a long sequence: many stays in a state, yet many pieces to a sample.
const PIECE_ROWS: usize = 1024;

/// Draws random windows of rows from batches that pass by once.
///
/// A window holds the short sequences, or the piece of a long one, that begin in it. Each gets a
/// random priority and the first few are kept, so the sample is the same however the sequences
/// are batched. Data that are small enough are kept whole.
#[derive(Clone, Debug)]
pub struct Subsample {
    plan: Plan,
    /// The rows of each kept window, by their first row.
    pieces: BTreeMap<usize, Dataset<'static>>,
}

/// Which rows to keep, decided by the lengths of the sequences alone.
#[derive(Clone, Debug)]
struct Plan {
    most_rows: usize,
    piece_rows: usize,
    rng: Rng,
    rows_seen: usize,
    /// The latest window and its priority.
    window: Option<(usize, u64)>,
    /// `(priority, first row)` of each kept piece → its end, and whether it begins a sequence.
    kept: BTreeMap<(u64, usize), (usize, bool)>,
    kept_rows: usize,
    /// The best priority that was dropped. Nothing after it is kept.
    cutoff: (u64, usize),
}

impl Plan {
    fn new(training: &Training, model: &Hmm) -> Self {
        let most_rows = super::search::sample_rows(model);
        // Where the position in a sequence matters, cut as few as possible.
        let supplied =
            |kind, values: &[f64]| !training.initialise.contains(kind) && values.contains(&0.0);
        let positional = model.chain.end.is_some()
            || supplied(crate::Params::START, &model.chain.start)
            || supplied(crate::Params::TRANSITIONS, model.chain.transitions.values());
        Self {
            most_rows,
            piece_rows: if positional { most_rows / 4 } else { PIECE_ROWS.min(most_rows / 16) },
            rng: Rng::seed_from_u64(training.seed),
            rows_seen: 0,
            window: None,
            kept: BTreeMap::new(),
            kept_rows: 0,
            cutoff: (u64::MAX, usize::MAX),
        }
    }

    /// Passes a sequence. One that does not count can be no part of the sample.
    fn add(&mut self, length: usize, counts: bool) {
        let sequence = self.rows_seen..self.rows_seen + length;
        self.rows_seen = sequence.end;
        for first in sequence.clone().step_by(self.piece_rows).filter(|_| counts) {
            let window = first / self.piece_rows;
            let priority = match self.window {
                Some((latest, priority)) if latest == window => priority,
                _ => self.rng.next_u64(),
            };
            self.window = Some((window, priority));
            if (priority, first) < self.cutoff {
                let end = sequence.end.min(first + self.piece_rows);
                self.kept.insert((priority, first), (end, first == sequence.start));
                self.kept_rows += end - first;
            }
            while self.kept_rows > self.most_rows
                && let Some((dropped, (end, _))) = self.kept.pop_last()
            {
                self.kept_rows -= end - dropped.1;
                self.cutoff = dropped;
            }
        }
    }

    /// The kept rows in order, with neighbouring pieces of a sequence joined.
    fn ranges(&self) -> Vec<Range<usize>> {
        let mut pieces: Vec<_> = self.kept.iter().map(|(key, rest)| (key.1, *rest)).collect();
        pieces.sort_unstable();
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for (first, (end, begins)) in pieces {
            match ranges.last_mut() {
                Some(last) if last.end == first && !begins => last.end = end,
                _ => ranges.push(first..end),
            }
        }
        ranges
    }

    fn add_all(&mut self, data: &Dataset) {
        for (sequence, rows) in data.sequences().enumerate() {
            self.add(rows.len(), data.weight(sequence) > 0.0);
        }
    }
}

impl Subsample {
    /// An empty sample, sized for a search for `model`.
    pub fn new(training: &Training, model: &Hmm) -> Self {
        Self { plan: Plan::new(training, model), pieces: BTreeMap::new() }
    }

    /// The rows that would be drawn from sequences of these lengths laid end to end, for callers
    /// that fetch rows themselves. Each range is a sequence of the sample.
    pub fn ranges(
        training: &Training,
        model: &Hmm,
        lengths: impl IntoIterator<Item = usize>,
    ) -> Vec<Range<usize>> {
        let mut plan = Plan::new(training, model);
        lengths.into_iter().for_each(|length| plan.add(length, true));
        plan.ranges()
    }

    /// Offers the next batch of whole sequences.
    pub fn add(&mut self, batch: &Dataset) -> Result<()> {
        let offset = self.plan.rows_seen;
        self.plan.add_all(batch);
        let mut pieces = BTreeMap::new();
        for (&(_, first), &(end, _)) in &self.plan.kept {
            let piece = match self.pieces.remove(&first) {
                Some(piece) => piece,
                None => batch.select(std::slice::from_ref(&(first - offset..end - offset)))?,
            };
            pieces.insert(first, piece);
        }
        self.pieces = pieces;
        Ok(())
    }

    /// The sample.
    pub fn finish(self) -> Result<Dataset<'static>> {
        let pieces: Vec<&Dataset> = self.pieces.values().collect();
        let shape =
            |data: &Dataset| data.parts().iter().map(Observations::width).collect::<Vec<_>>();
        let widths = shape(pieces.first().ok_or(Error::EmptyData)?);
        if pieces.iter().any(|piece| shape(piece) != widths) {
            return Err(Error::invalid("batches", "they differ in their columns"));
        }
        let parts = widths.iter().enumerate().map(|(part, &width)| {
            Observations::narrowest(join(&pieces, width, |piece| Some(&piece.parts()[part])), width)
        });
        let ranges = self.plan.ranges();
        let mut sample = Dataset::from_parts(parts.collect::<Result<_>>()?)?
            .with_lengths(&ranges.iter().map(Range::len).collect::<Vec<_>>())?;
        let weights: Vec<f64> =
            ranges.iter().map(|rows| self.pieces[&rows.start].weight(0)).collect();
        if weights.iter().any(|&weight| weight != 1.0) {
            sample = sample.with_weights(weights)?;
        }
        if pieces.iter().any(|piece| piece.known_states.is_some()) {
            let states = join(&pieces, 1, |piece| piece.known_states.as_ref()).into_iter();
            let states = states.map(|state| if state.is_nan() { u32::MAX } else { state as u32 });
            sample = sample.with_known_states(states.collect::<Vec<_>>())?;
        }
        if let Some(priors) = pieces.iter().find_map(|piece| piece.state_priors.as_ref()) {
            let priors = join(&pieces, priors.width(), |piece| piece.state_priors.as_ref());
            sample = sample.with_state_priors(priors)?;
        }
        Ok(sample)
    }
}

/// The cells of one block of every piece, end to end; missing where a piece has no such block.
fn join<'a>(
    pieces: &[&'a Dataset<'a>],
    width: usize,
    block: impl Fn(&'a Dataset<'a>) -> Option<&'a Observations<'a>>,
) -> Vec<f64> {
    let mut cells = Vec::new();
    for piece in pieces {
        let first = cells.len();
        cells.resize(first + piece.n_rows() * width, f64::NAN);
        if let Some(block) = block(piece).filter(|block| block.width() == width) {
            let rows = cells[first..].chunks_mut(width).enumerate();
            rows.for_each(|(row, out)| block.read_row(row, out));
        }
    }
    cells
}

impl Training {
    /// What [`Subsample`] draws from data in memory, or `None` where that is all of them.
    pub(super) fn sample(&self, model: &Hmm, data: &Dataset) -> Result<Option<Dataset<'static>>> {
        let mut plan = Plan::new(self, model);
        plan.add_all(data);
        (plan.kept_rows < data.n_rows()).then(|| data.select(&plan.ranges())).transpose()
    }
}
