//! The search for a good start.

use super::climb::Climb;
use super::source::InMemory;
use super::{Control, Progress, Training};
use crate::{Dataset, Engine, Hmm, Result};

/// The most starts that a search may be asked for.
pub(super) const MAX_STARTS: usize = 100_000;

/// The most rows on which starts are compared.
pub(super) fn sample_rows(_: &Hmm) -> usize {
    1 << 16
}

/// The outcome of a search.
pub(super) struct Found {
    pub model: Hmm,
    /// Whether the model has been through EM.
    pub trained: bool,
    pub cancelled: bool,
}

impl Training {
    pub(super) fn search(
        &self,
        engine: &Engine,
        model: Hmm,
        data: &Dataset,
        _: &mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Found> {
        let mut best = (f64::NEG_INFINITY, model.clone());
        for seed in 0..self.starts.unwrap_or(4) as u64 {
            let training = Self { seed: self.seed ^ seed, accelerate: true, ..self.clone() };
            let start = training.random_start(engine, model.clone(), data)?;
            let mut climb = Climb::new(start.clone(), &training);
            for _ in 0..10 {
                let statistics = climb.expect(&mut InMemory { engine, data })?;
                climb.maximise(&statistics)?;
            }
            if climb.objective() > best.0 {
                best = (climb.objective(), start);
            }
        }
        Ok(Found { model: best.1, trained: false, cancelled: false })
    }
}
