//! The searched start: the library races many starts on a sample of the bins.

use std::time::Instant;

use baumwelch::emission::Bernoulli;
use baumwelch::{Chain, Control, Engine, Hmm, Params, Stage, Training};

use super::inputs::Inputs;
use crate::error::{Error, Result};
use crate::model::Model;

/// The iterations in which a rival may overtake the search's winner.
const RIVAL_ITERATIONS: usize = 10;

/// Sets the probabilities of `model` to the best that the search finds in `files`, unless a `rival`
/// start does better. It may with many marks, of which the sample holds too few bins for each state.
pub(super) fn estimate(
    model: &mut Model,
    rival: Option<Model>,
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
    let batches = || files.iter().map(bins);
    let engine = Engine::new().with_threads(rayon::current_num_threads());
    let finish_if = |done: bool| {
        let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
        if done || is_late { Control::Finish } else { Control::Continue }
    };
    let rival = rival.map(|rival| rival.for_saving()).transpose()?;
    let best = || -> baumwelch::Result<Hmm> {
        let blank = Hmm::new(Chain::uniform(states)?, Bernoulli::blank(states, marks)?)?;
        let search = Training { seed: seed as u64, ..Training::default() };
        // The iterations after the search are ChromHMM's.
        let found = search
            .fit_batches(&engine, blank, batches, |it| finish_if(it.stage == Stage::Train))?;
        let Some(rival) = rival else { return Ok(found.model) };
        let climb =
            Training { initialise: Params::empty(), max_iterations: RIVAL_ITERATIONS, ..search };
        let rival = climb.fit_batches(&engine, rival, batches, |_| finish_if(false))?;
        Ok(if rival.log_likelihood > found.log_likelihood { rival.model } else { found.model })
    };
    let found = best().map_err(|error| Error::Data(error.to_string()))?;
    model.start.clone_from(&found.chain.start);
    model.transitions = found.chain.transitions.values().to_vec();
    model.emissions = found.emissions[0].means().values().iter().map(|&p| [1.0 - p, p]).collect();
    Ok(())
}
