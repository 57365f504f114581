//! Drawing data that are shaped like those of a fit.

use std::ops::Range;

use crate::data::{Channel, Dataset, Observations};
use crate::error::{Error, Result};
use crate::inference::{Sample, Simulation};
use crate::limits;
use crate::matrix::Matrix;
use crate::model::Hmm;

/// What the data sets of a bootstrap keep of the original: its sequences and covariates, the rows
/// that are only conditioned on, and the places of missing cells and known states.
///
/// Where lags are deviations, the first rows are drawn too. The original ones would not suit their states.
pub(super) struct Template<'a> {
    model: &'a Hmm,
    data: &'a Dataset<'a>,
    /// The rows of each sequence, as many times as its weight says.
    sequences: Vec<Range<usize>>,
    /// Those of the rows that draw a state, if the model has any.
    covariates: Option<Matrix>,
}

impl<'a> Template<'a> {
    /// `data` have been checked against the model.
    pub fn new(model: &'a Hmm, data: &'a Dataset<'a>) -> Result<Self> {
        let weights = || (0..data.n_sequences()).map(|it| data.weight(it));
        let has_deaths = model.chain.time.as_ref().is_some_and(|it| !it.deaths.is_empty());
        let has_inputs = !model.covariates.is_empty() || model.lags() > 0;
        let faults = [
            (data.channels().contains_key(&Channel::StatePriors), "state priors"),
            (weights().any(|it| it.fract() != 0.0), "weights that are not whole numbers"),
            (
                model.chain.end.is_some() && has_inputs,
                "end probabilities beside covariates or lags",
            ),
            (has_deaths, "exact deaths, since the visits that would have followed are unknown"),
        ];
        if let Some((_, what)) = faults.into_iter().find(|(applies, _)| *applies) {
            return Err(Error::invalid("bootstrap", format!("it cannot draw data with {what}")));
        }
        let width = model.width() + model.covariates.len() + model.n_states();
        limits::check_table_memory((data.weighted_rows() as usize).saturating_mul(width))?;
        let repeated = |(rows, weight)| std::iter::repeat_n(rows, weight as usize);
        let mut sequences = Vec::from_iter(data.sequences().zip(weights()).flat_map(repeated));
        sequences.retain(|rows: &Range<usize>| rows.len() > model.lags());
        let drawn =
            Vec::from_iter(sequences.iter().map(|it| it.start + model.first_hidden_row()..it.end));
        let covariates = data.covariates().filter(|_| !model.covariates.is_empty());
        let covariates = covariates.map(|it| it.select(&drawn).to_matrix());
        Ok(Self { model, data, sequences, covariates })
    }

    /// About the number of rows in each data set.
    pub fn n_rows(&self) -> usize {
        self.sequences.iter().map(Range::len).sum()
    }

    /// A data set from the model, and the state of each of its rows. With end probabilities, the
    /// lengths are drawn too.
    pub fn draw(&self, seed: u64) -> Result<(Dataset<'static>, Vec<u16>)> {
        let (model, lags, width) = (self.model, self.model.first_hidden_row(), self.model.width());
        let mut simulation = match &self.covariates {
            Some(covariates) => Simulation::given(model, covariates, seed)?,
            None => Simulation::new(model, seed)?,
        };
        let (mut cells, mut states, mut lengths, mut known) = (vec![], vec![], vec![], vec![]);
        for rows in &self.sequences {
            simulation.restart(None)?;
            let mut first_rows = Matrix::filled(lags, width, 0.0);
            first_rows
                .rows_mut()
                .zip(rows.clone())
                .for_each(|(out, row)| self.data.read_row(row, out));
            simulation.continue_after(&first_rows)?;
            let most = if model.chain.end.is_some() { self.longest() } else { rows.len() - lags };
            let mut sample = simulation.take(most)?;
            if model.chain.end.is_some() && sample.states.len() == most {
                return Err(Error::invalid("bootstrap", "a sequence from the model does not end"));
            }
            known.extend(std::iter::repeat_n(f64::NAN, lags));
            known.extend(self.hide(&mut sample, rows.start + lags..rows.end));
            lengths.push(lags + sample.states.len());
            cells.extend(first_rows.values().iter().chain(sample.rows.values()));
            states.extend(std::iter::repeat_n(sample.states[0], lags).chain(sample.states));
        }
        let sample =
            Sample { rows: Matrix::new(states.len(), width, cells)?, states, times: Vec::new() };
        let mut data = sample.to_dataset(model)?.with_lengths(&lengths)?;
        if let Some(covariates) = self.data.covariates() {
            data = data.with_covariates(covariates.select(&self.sequences))?;
        }
        if self.data.channels().contains_key(&Channel::KnownStates) {
            data = data.with_channel(Channel::KnownStates, Observations::narrowest(known, 1)?)?;
        }
        Ok((data, sample.states))
    }

    /// Gives a `sample` the missing cells of these original `rows`. Returns its states where those rows
    /// have known ones, and NaN elsewhere.
    fn hide(&self, sample: &mut Sample, rows: Range<usize>) -> Vec<f64> {
        let labels = self.data.channels().get(&Channel::KnownStates);
        let (mut known, mut original) =
            (vec![f64::NAN; sample.states.len()], vec![0.0; self.model.width()]);
        for (index, (cells, row)) in sample.rows.rows_mut().zip(rows).enumerate() {
            self.data.read_row(row, &mut original);
            let missing = cells.iter_mut().zip(&original).filter(|(_, original)| original.is_nan());
            missing.for_each(|(cell, _)| *cell = f64::NAN);
            if labels.is_some_and(|it| !it.cell(row, 0).is_nan()) {
                known[index] = sample.states[index].into();
            }
        }
        known
    }

    /// A sequence that end probabilities let run for this long has fallen into a state without an end.
    fn longest(&self) -> usize {
        const TIMES_THE_DATA: usize = 100;
        const MORE_ROWS: usize = 1000;
        TIMES_THE_DATA * self.data.n_rows() + MORE_ROWS
    }
}
