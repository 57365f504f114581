//! Expected counts, and the M-step that turns them into a model.

use serde::{Deserialize, Serialize};

use super::{Constraint, Hmm, check_values};
use crate::error::expect_size;
use crate::{Error, Matrix, Result};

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
    /// For each emission, the sums that its family documents.
    pub emissions: Vec<Vec<f64>>,
    /// For each emission, the point about which its moments are taken.
    pub(super) centres: Vec<Vec<f64>>,
}

/// What an M-step had to work around.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MStep {
    /// States with no expected visits, which keep their parameters.
    pub unvisited: Vec<usize>,
    /// States that have collapsed onto tied values, so that only rounding limits their likelihood.
    pub collapsed: Vec<usize>,
}

impl Statistics {
    /// The statistics of no data under a valid model.
    pub fn zero(model: &Hmm) -> Self {
        let states = model.n_states();
        let families = model.emissions.iter().map(|emission| emission.family());
        Self {
            log_likelihood: 0.0,
            start: vec![0.0; states],
            transitions: Matrix::filled(states, states, 0.0),
            end: vec![0.0; states],
            emissions: families.clone().map(|family| vec![0.0; family.n_sums()]).collect(),
            centres: families.map(|family| family.centre().to_vec()).collect(),
        }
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
        ];
        chain.into_iter().chain(self.emissions.iter().map(Vec::as_slice))
    }

    fn tables_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        let chain = [
            std::slice::from_mut(&mut self.log_likelihood),
            &mut self.start,
            self.transitions.values_mut(),
            &mut self.end,
        ];
        chain.into_iter().chain(self.emissions.iter_mut().map(Vec::as_mut_slice))
    }

    /// Adds the statistics of other sequences under the same model.
    /// For those of another model, [`recentre`](Self::recentre) first.
    pub fn add(&mut self, other: &Self) -> Result<()> {
        if self.centres != other.centres
            || !self.tables().map(<[f64]>::len).eq(other.tables().map(<[f64]>::len))
        {
            return Err(Error::invalid("statistics", "they come from different models"));
        }
        for (sums, others) in self.tables_mut().zip(other.tables()) {
            sums.iter_mut().zip(others).for_each(|(sum, other)| *sum += other);
        }
        Ok(())
    }

    /// Multiplies every figure, as if each sequence had weighed `factor` times as much.
    pub fn scale(&mut self, factor: f64) {
        self.tables_mut().flatten().for_each(|sum| *sum *= factor);
    }

    /// Restates the same moments about the means of `model`, so that they add to its statistics.
    pub fn recentre(&mut self, model: &Hmm) -> Result<()> {
        self.check(model)?;
        for ((emission, sums), centre) in
            model.emissions.iter().zip(&mut self.emissions).zip(&mut self.centres)
        {
            emission.family().recentre(sums, centre);
            centre.copy_from_slice(emission.family().centre());
        }
        Ok(())
    }

    pub(super) fn check(&self, model: &Hmm) -> Result<()> {
        model.validate()?;
        let states = model.n_states();
        expect_size("start counts", states, self.start.len())?;
        expect_size("end counts", states, self.end.len())?;
        self.transitions.expect_shape("the transition counts", states, states)?;
        expect_size("emissions in the statistics", model.emissions.len(), self.emissions.len())?;
        expect_size("centres in the statistics", model.emissions.len(), self.centres.len())?;
        for ((emission, sums), centre) in
            model.emissions.iter().zip(&self.emissions).zip(&self.centres)
        {
            expect_size("emission statistics", emission.family().n_sums(), sums.len())?;
            expect_size(
                "centres of the statistics",
                emission.family().centre().len(),
                centre.len(),
            )?;
            check_values("emission statistics", sums, sums.len(), Constraint::Finite)?;
        }
        for counts in [&self.start[..], self.transitions.values(), &self.end] {
            check_values("expected counts", counts, states, Constraint::NonNegative)?;
        }
        Ok(())
    }
}
