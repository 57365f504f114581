//! One state's law of stays, and a table of it that grows as longer stays come to matter.

use super::smooth::Smooth;
use crate::math::{LANES, ln_sum};

/// A factor under e to this power counts as 0, so that the product of two is never subnormal.
pub(crate) const LN_LEAST_FACTOR: f64 = -340.0;

/// The law of the rows from entering a state to the next move by the transitions.
#[derive(Clone, Debug)]
pub(crate) enum Stay {
    Smooth(Smooth),
    /// The chance of leaving after 1, 2, 3 … rows. The last is above 0, and holds from there on.
    Hazards(Vec<f64>),
}

impl Stay {
    /// That of a state of a plain chain, which moves after every row, if only to itself.
    pub fn one_row() -> Self {
        Self::Hazards(vec![1.0])
    }

    pub fn mean(&self) -> f64 {
        match self {
            Self::Smooth(smooth) => smooth.tail(1.0).length,
            Self::Hazards(hazards) => {
                let (last, earlier) = (hazards[hazards.len() - 1], &hazards[..hazards.len() - 1]);
                earlier.iter().rfold(last.recip(), |rest, hazard| 1.0 + (1.0 - hazard) * rest)
            }
        }
    }
}

/// Entry `i` of each list is for a stay of `i + 1` rows.
#[derive(Clone, Debug)]
pub(crate) struct StayTable {
    stay: Stay,
    pub log_probabilities: Vec<f64>,
    /// The same, with 0 for those under [`LN_LEAST_FACTOR`].
    pub probabilities: Vec<f64>,
    /// The logarithm of the probability of that many rows or more.
    pub log_survival: Vec<f64>,
    /// What compares two stays that are still going on: whenever they end, the older one's probability
    /// over the younger one's is at most e to the difference of their ranks. NaN compares with nothing.
    pub ranks: Vec<f64>,
}

impl StayTable {
    /// The numbers that it holds for each length of stay.
    pub const LISTS: usize = 4;

    pub fn new(stay: Stay, length: usize) -> Self {
        let (mut log_probabilities, mut log_survival) = (vec![0.0; length], vec![0.0; length]);
        let mut ranks;
        match &stay {
            Stay::Smooth(smooth) => {
                let total = smooth.tail(1.0).log;
                let logs = log_probabilities.iter_mut().zip(smooth.terms(1.0));
                logs.for_each(|(out, term)| *out = term.log - total);
                let mut longer = smooth.tail(length as f64 + 1.0).log - total;
                for (out, &log) in log_survival.iter_mut().zip(&log_probabilities).rev() {
                    longer = ln_sum(longer, log);
                    *out = longer.min(0.0);
                }
                // Under a log-concave law the older stay is best off if both end at once, and under a
                // log-convex one if both last for ever.
                ranks = log_probabilities.clone();
                if let Some(slope) = smooth.convex_limit() {
                    ranks = (0..length).map(|index| slope * index as f64).collect();
                }
            }
            Stay::Hazards(hazards) => {
                let (last, mut survival) = (hazards.len() - 1, 0.0);
                for index in 0..length {
                    let hazard = hazards[index.min(last)];
                    (log_survival[index], log_probabilities[index]) =
                        (survival, survival + hazard.ln());
                    survival += (-hazard).ln_1p();
                }
                // Stays have the same future only once they are under the last hazard.
                ranks = log_probabilities.clone();
                let earlier = ranks.iter_mut().zip(&log_survival).take(last);
                earlier.filter(|(_, log)| log.is_finite()).for_each(|(rank, _)| *rank = f64::NAN);
            }
        }
        let factor = |&log: &f64| if log < LN_LEAST_FACTOR { 0.0 } else { log.exp() };
        let probabilities = log_probabilities.iter().map(factor).collect();
        Self { stay, log_probabilities, probabilities, log_survival, ranks }
    }

    /// Makes room for stays of this many rows, and for two vectors more.
    #[inline]
    pub fn reach(&mut self, rows: usize) {
        if self.ranks.len() < rows + 2 * LANES {
            *self = Self::new(self.stay.clone(), 2 * rows + 2 * LANES);
        }
    }

    /// The chance that a stay ends once it has lasted this many rows.
    pub fn hazard(&mut self, rows: usize) -> f64 {
        self.reach(rows);
        (self.log_probabilities[rows - 1] - self.log_survival[rows - 1]).exp()
    }
}
