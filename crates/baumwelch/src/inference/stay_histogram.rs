//! The lengths of the decoded stays in each state, beside those that its law expects.

use serde::Serialize;

use crate::data::Dataset;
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
        // For each state and stay: its rows, those from its first to the end of its sequence, and its weight.
        let mut stays = vec![Vec::new(); model.n_states()];
        model.on_modelled(self, data, |data| {
            let path = self.viterbi(model, data)?.0;
            for (sequence, rows) in data.sequences().enumerate() {
                let mut room = rows.len();
                for run in path[rows].chunk_by(|one, other| one == other) {
                    stays[usize::from(run[0])].push((run.len(), room, data.weight(sequence)));
                    room -= run.len();
                }
            }
            Ok(())
        })?;
        let of_state = |(state, stays): (usize, &Vec<(usize, usize, f64)>)| {
            let finished = stays.iter().filter(|(length, room, _)| length < room);
            let longest = finished.clone().map(|it| it.0).max().unwrap_or(0) * 5 / 4 + 2;
            let width = longest.div_ceil(MOST_BINS);
            let bins = longest.div_ceil(width);
            let (mut counts, mut expected) = (vec![0.0; bins], vec![0.0; bins]);
            finished.for_each(|(length, _, weight)| counts[(length - 1) / width] += weight);
            // By the longest stay that a beginning has room to finish.
            let mut beginnings = vec![0.0; bins * width + 1];
            stays
                .iter()
                .for_each(|(_, room, weight)| beginnings[(room - 1).min(bins * width)] += weight);
            let mut able = 0.0;
            for (index, probability) in
                model.chain.stay_probabilities(state, bins * width)?.iter().enumerate().rev()
            {
                able += beginnings[index + 1];
                expected[index / width] += able * probability;
            }
            let edges = (0..=bins).map(|bin| (bin * width) as f64 + 0.5).collect();
            Ok(StayHistogram { edges, counts, expected })
        };
        stays.iter().enumerate().map(of_state).collect()
    }
}
