//! The searched start: the library races many starts on a sample of the bins.

use std::time::Instant;

use baumwelch::emission::Bernoulli;
use baumwelch::{Chain, Control, Engine, Hmm, Progress, Stage, Training};

use super::inputs::Inputs;
use crate::error::{Error, Result};
use crate::model::Model;

/// Sets the probabilities of `model` to the best that the search finds in `files`.
pub(super) fn estimate(
    model: &mut Model,
    inputs: &Inputs,
    files: &[usize],
    seed: i64,
    deadline: Option<Instant>,
) -> Result<()> {
    let (states, marks) = (model.state_count(), model.marks.len());
    let bins = |&file: &usize| match inputs.get(file) {
        Ok(sequence) => Ok(sequence.bins.clone()),
        Err(error) => Err(baumwelch::Error::Source(error.into())),
    };
    // The iterations after the search are ChromHMM's.
    let control = |progress: &Progress| {
        let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
        if progress.stage == Stage::Train || is_late { Control::Finish } else { Control::Continue }
    };
    let search = || {
        let blank = Hmm::new(Chain::uniform(states)?, Bernoulli::blank(states, marks)?)?;
        let training = Training { seed: seed as u64, score_last: false, ..Training::default() };
        let engine = Engine::new().with_threads(rayon::current_num_threads());
        training.fit_batches(&engine, blank, || files.iter().map(bins), control)
    };
    let found = search().map_err(|error| Error::Data(error.to_string()))?.model;
    model.start.clone_from(&found.chain.start);
    model.transitions = found.chain.transitions.values().to_vec();
    model.emissions = found.emissions[0].means().values().iter().map(|&p| [1.0 - p, p]).collect();
    Ok(())
}
