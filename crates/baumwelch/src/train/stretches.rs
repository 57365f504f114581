//! The stretches of data that a model explains worst. A rare regime that the sample missed is there.

use std::ops::Range;

use crate::data::Dataset;
use crate::dynamics::Chain;
use crate::error::Result;
use crate::exec::Engine;
use crate::model::Hmm;

/// The rows in a stretch, and the number of stretches that are kept.
const LENGTH: usize = 64;
const KEPT: usize = 32;
/// Rows that are scored at once, which bounds the memory.
const BLOCK: usize = 1 << 18;

/// The model for rows from the middle of a sequence.
fn from_any_state(model: &Hmm) -> Hmm {
    with_start(model, vec![1.0 / model.n_states() as f64; model.n_states()])
}

/// The model with these start probabilities for every sequence. It is not for training.
pub(super) fn with_start(model: &Hmm, start: Vec<f64>) -> Hmm {
    let chain =
        Chain { start, start_effects: None, stationary_start: false, ..model.chain.clone() };
    Hmm { chain, fixed: Vec::new(), ..model.clone() }
}

impl Engine {
    /// Copies of the few short stretches of `data` with the lowest likelihood a row, worst first.
    ///
    /// Each is scored alone, from any state. So the worst of several batches are the worst of their
    /// own worst, [joined](Dataset::concat).
    pub fn worst_stretches(&self, model: &Hmm, data: &Dataset) -> Result<Dataset<'static>> {
        let model = from_any_state(model);
        let counted = data.sequences().enumerate().filter(|&(s, _)| data.weight(s) > 0.0);
        let mut stretches = counted.flat_map(|(_, rows)| {
            rows.clone().step_by(LENGTH).map(move |first| first..rows.end.min(first + LENGTH))
        });
        let mut worst: Vec<(f64, Range<usize>)> = Vec::new();
        loop {
            let block: Vec<_> =
                stretches.by_ref().take(BLOCK / LENGTH / model.width().isqrt()).collect();
            if block.is_empty() {
                return data.select(&Vec::from_iter(worst.into_iter().map(|(_, rows)| rows)));
            }
            let scores = self.scores(&model, &data.select(&block)?)?;
            worst.extend(
                scores
                    .into_iter()
                    .zip(block)
                    .map(|(score, rows)| (score / rows.len() as f64, rows)),
            );
            worst.sort_by(|a, b| a.0.total_cmp(&b.0));
            worst.truncate(KEPT);
        }
    }
}

/// The probability of each state at the last row of `data`, from its last few thousand rows.
pub(crate) fn last_state(engine: &Engine, model: &Hmm, data: &Dataset) -> Option<Vec<f64>> {
    const REMEMBERED: usize = 4096;
    let (mut rows, mut model) = (data.sequences().last()?, model.clone());
    if rows.len() > REMEMBERED {
        rows.start = rows.end - REMEMBERED;
        model = from_any_state(&model);
    }
    let logs = engine.last_log_filter(&model, &data.select(&[rows]).ok()?).ok()?;
    Some(model.histories().fold(logs.map(f64::exp).values()).into_owned())
}
