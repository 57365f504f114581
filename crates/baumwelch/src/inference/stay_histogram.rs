//! The lengths of the decoded stays in each state, beside those that its law expects.

use serde::Serialize;

use crate::data::Dataset;
use crate::dynamics::Chain;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::model::Hmm;

const MOST_BINS: usize = 40;

/// The stays in one state on the likeliest path. The last of each sequence is unfinished, and so left out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StayHistogram {
    /// The edges of the bins, in rows. They lie halfway between whole numbers.
    pub edges: Vec<f64>,
    /// The stays in each bin, each counted by the weight of its sequence.
    pub counts: Vec<f64>,
    /// Those that the law expects from the same beginnings, before their sequences end.
    pub expected: Vec<f64>,
}

impl Engine {
    /// The histogram of each state's stays. Any covariates of the transitions are held at their centres.
    pub fn stay_histograms(&self, model: &Hmm, data: &Dataset) -> Result<Vec<StayHistogram>> {
        if model.chain.time.is_some() {
            return Err(Error::invalid(
                "stays",
                "in continuous time, the rows do not show when they end",
            ));
        }
        model.validate()?;
        let mut stays = vec![Vec::new(); model.n_states()];
        model.on_modelled(self, data, |data| {
            let path = self.viterbi(model, data)?.0;
            for (sequence, rows) in data.sequences().enumerate() {
                let mut room = rows.len();
                for run in path[rows].chunk_by(|one, other| one == other) {
                    stays[usize::from(run[0])].push(Stay {
                        length: run.len(),
                        room,
                        weight: data.weight(sequence),
                    });
                    room -= run.len();
                }
            }
            Ok(())
        })?;
        stays
            .iter()
            .enumerate()
            .map(|(state, stays)| histogram(&model.chain, state, stays))
            .collect()
    }
}

/// One stay on a path.
#[derive(Clone)]
struct Stay {
    length: usize,
    /// The rows from its first to the end of its sequence.
    room: usize,
    weight: f64,
}

fn histogram(chain: &Chain, state: usize, stays: &[Stay]) -> Result<StayHistogram> {
    let finished = stays.iter().filter(|stay| stay.length < stay.room);
    let longest = finished.clone().map(|stay| stay.length).max().unwrap_or(0);
    // The bins go on for a little over a quarter past the longest stay.
    let span = longest + longest / 4 + 2;
    let width = span.div_ceil(MOST_BINS);
    let bins = span.div_ceil(width);
    let (mut counts, mut expected) = (vec![0.0; bins], vec![0.0; bins]);
    finished.for_each(|stay| counts[(stay.length - 1) / width] += stay.weight);

    // The beginnings, by the longest stay that each has room to finish.
    let mut beginnings = vec![0.0; bins * width + 1];
    stays.iter().for_each(|stay| beginnings[(stay.room - 1).min(bins * width)] += stay.weight);
    let (probabilities, mut able) = (chain.stay_probabilities(state, bins * width)?, 0.0);
    for (index, probability) in probabilities.iter().enumerate().rev() {
        able += beginnings[index + 1];
        expected[index / width] += able * probability;
    }
    let edges = (0..=bins).map(|bin| (bin * width) as f64 + 0.5).collect();
    Ok(StayHistogram { edges, counts, expected })
}
