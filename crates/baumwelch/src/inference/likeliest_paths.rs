//! The likeliest few paths through each sequence.

use crate::data::Dataset;
use crate::engine::Pass;
use crate::error::Result;
use crate::exec::Engine;
use crate::limits;
use crate::model::{Hmm, Valid};

/// One of the likeliest paths through a sequence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RankedPath {
    /// The state at each row of the sequence.
    pub states: Vec<u16>,
    /// The natural logarithm of its probability, given the sequence.
    pub log_probability: f64,
}

impl Engine {
    /// For each sequence, its `count` likeliest paths, the best first. It has fewer if no more are possible.
    ///
    /// The time is that of two recursions, and little more than a copy for each further path. With
    /// durations and sequences of over 256 rows, paths under e⁻³⁷ of the best one may be left out.
    pub fn likeliest_paths(
        &self,
        model: &Hmm,
        data: &Dataset,
        count: usize,
    ) -> Result<Vec<Vec<RankedPath>>> {
        limits::check_paths(count, data.n_rows())?;
        limits::check_memory(
            count
                * (data.n_rows() * size_of::<u16>() + data.n_sequences() * size_of::<RankedPath>()),
        )?;
        let (scores, found) = model.on_modelled(self, data, |data| {
            let problem = Valid::new(model)?.lower(self, data)?;
            let scores = Pass::new(&problem).score()?.fail_if_impossible()?.scores;
            Ok((scores, problem.ranked_paths(count)?))
        })?;
        let run = model.histories().run() as u16;
        let sequences = data.sequences().zip(scores).zip(found).map(|((rows, score), paths)| {
            let ranked = |(mut states, log): (Vec<u16>, f64)| {
                states.iter_mut().for_each(|history| *history /= run);
                // The rows that are only conditioned on get the first modelled row's state.
                states.splice(..0, vec![states[0]; rows.len() - states.len()]);
                RankedPath { states, log_probability: (log - score).min(0.0) }
            };
            paths.into_iter().map(ranked).collect()
        });
        Ok(sequences.collect())
    }
}
