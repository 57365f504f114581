//! What the segments of one cell, or of several together, say about each state.

use crate::enrich::Tallies;
use crate::files::segments::Segmentation;

#[derive(Clone)]
pub(super) struct Census {
    /// By state.
    pub bases: Vec<f64>,
    /// By state.
    pub segments: Vec<u64>,
    pub overlaps: Option<Enrichment>,
    pub neighborhoods: Vec<Enrichment>,
}

/// The counts behind one table of folds, with readable names.
#[derive(Clone)]
pub(super) struct Enrichment {
    pub title: String,
    pub columns: Vec<String>,
    pub tallies: Tallies,
}

impl Enrichment {
    /// The fold in each column, which is NaN for a state that never occurs.
    pub fn folds(&self, state: usize) -> impl Iterator<Item = f64> {
        (0..self.columns.len()).map(move |column| self.tallies.fold(state, column))
    }
}

impl Census {
    /// One without enrichments.
    pub fn new(segmentation: &Segmentation) -> Self {
        let states = segmentation.states.names.len();
        let (mut bases, mut segments) = (vec![0.0; states], vec![0; states]);
        for segment in segmentation.chromosomes.iter().flat_map(|(_, segments)| segments) {
            bases[segment.state] += (segment.end - segment.start) as f64;
            segments[segment.state] += 1;
        }
        Self { bases, segments, overlaps: None, neighborhoods: Vec::new() }
    }

    /// That of all of `cells` as if they were one genome. They were compared with the same files.
    pub fn pooled<'a>(mut cells: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let mut all = cells.next()?.clone();
        for cell in cells {
            all.bases.iter_mut().zip(&cell.bases).for_each(|(sum, bases)| *sum += bases);
            all.segments.iter_mut().zip(&cell.segments).for_each(|(sum, count)| *sum += count);
            let sums = all.overlaps.iter_mut().chain(&mut all.neighborhoods);
            let parts = cell.overlaps.iter().chain(&cell.neighborhoods);
            sums.zip(parts).for_each(|(sum, part)| sum.tallies.add(&part.tallies));
        }
        Some(all)
    }

    /// Each state's percentage of the segmented bases.
    pub fn coverage(&self) -> Vec<f64> {
        let total: f64 = self.bases.iter().sum();
        self.bases.iter().map(|bases| 100.0 * bases / total).collect()
    }
}
