//! Expected counts.

use serde::{Deserialize, Serialize};

use crate::dynamics::{Counts, StayCounts};
use crate::error::{Error, Result};
use crate::matrix::Matrix;

/// What an E-step learns from some sequences. Statistics of separate sequences add up.
///
/// Every figure counts each sequence by its weight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    /// The log-likelihood under the model of the E-step.
    pub log_likelihood: f64,
    /// The expected number of sequences that start in each state.
    pub start: Vec<f64>,
    /// The expected number of moves from each state (row) to each state (column).
    pub transitions: Matrix,
    /// The expected number of sequences that end in each state.
    pub end: Vec<f64>,
    /// For each emission, its own sums. Their layout is not public.
    pub emissions: Vec<Vec<f64>>,
    /// For each emission, the point about which its moments are taken.
    pub(crate) centres: Vec<Vec<f64>>,
    /// The sums of a chain with covariates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) chain: Vec<f64>,
    /// The least and the largest value of each covariate in the rows behind those sums.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) ranges: Vec<[f64; 2]>,
    /// For each state of a chain with durations, the lengths of its stays.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) stays: Vec<StayCounts>,
}

impl Statistics {
    /// Zeros for this many states, and for emissions with this many sums.
    pub(crate) fn of_size(states: usize, sums: impl Iterator<Item = usize>) -> Self {
        let (start, end, transitions) =
            (vec![0.0; states], vec![0.0; states], Matrix::filled(states, states, 0.0));
        let emissions = sums.map(|length| vec![0.0; length]).collect();
        let (centres, chain, ranges, stays) = Default::default();
        Self {
            log_likelihood: 0.0,
            start,
            transitions,
            end,
            emissions,
            centres,
            chain,
            ranges,
            stays,
        }
    }

    /// What the chain's M-step reads.
    pub(crate) fn of_chain(&self) -> Counts<'_> {
        let Self { start, transitions, end, chain, ranges, .. } = self;
        Counts { start, moves: transitions, end, sums: chain, ranges }
    }

    /// The number of rows behind these statistics, each counted by its weight.
    pub fn n_rows(&self) -> f64 {
        self.transitions.values().iter().chain(&self.end).sum()
    }

    /// The expected number of observations in each state.
    pub fn visits(&self) -> Vec<f64> {
        self.each_visits().collect()
    }

    pub(crate) fn each_visits(&self) -> impl Iterator<Item = f64> {
        self.transitions.rows().zip(&self.end).map(|(moves, end)| moves.iter().sum::<f64>() + end)
    }

    fn tables(&self) -> impl Iterator<Item = &[f64]> {
        let chain = [
            std::slice::from_ref(&self.log_likelihood),
            &self.start,
            self.transitions.values(),
            &self.end,
            &self.chain,
        ];
        chain.into_iter().chain(self.emissions.iter().map(Vec::as_slice))
    }

    fn tables_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        let chain = [
            std::slice::from_mut(&mut self.log_likelihood),
            &mut self.start,
            self.transitions.values_mut(),
            &mut self.end,
            &mut self.chain,
        ];
        chain.into_iter().chain(self.emissions.iter_mut().map(Vec::as_mut_slice))
    }

    /// Adds the statistics of other sequences under the same model.
    /// For those of another model, [`recentre`](Self::recentre) first.
    pub fn add(&mut self, other: &Self) -> Result<()> {
        if self.centres != other.centres
            || self.stays.len() != other.stays.len()
            || !self.tables().map(<[f64]>::len).eq(other.tables().map(<[f64]>::len))
        {
            return Err(Error::invalid("statistics", "they come from different models"));
        }
        for (sums, others) in self.tables_mut().zip(other.tables()) {
            sums.iter_mut().zip(others).for_each(|(sum, other)| *sum += other);
        }
        self.stays.iter_mut().zip(&other.stays).for_each(|(stays, other)| stays.add(other));
        if self.ranges.is_empty() {
            self.ranges.clone_from(&other.ranges);
        }
        for (range, [least, largest]) in self.ranges.iter_mut().zip(&other.ranges) {
            *range = [range[0].min(*least), range[1].max(*largest)];
        }
        Ok(())
    }

    /// Multiplies every figure, as if each sequence had weighed `factor` times as much.
    pub fn scale(&mut self, factor: f64) {
        self.tables_mut().flatten().for_each(|sum| *sum *= factor);
        let stays = self.stays.iter_mut().flat_map(|it| [&mut it.ended, &mut it.censored]);
        stays.flatten().for_each(|count| *count *= factor);
    }
}
