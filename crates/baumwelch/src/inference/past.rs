//! The latest rows of a sequence that is followed or drawn a row at a time.

use crate::error::{Result, expect_size};
use crate::model::{Hmm, Inputs};

/// What a model's regressions need besides the present row.
#[derive(Clone)]
pub(super) struct Past {
    /// For each emission: its first column, and its inputs if it is a regression.
    emissions: Vec<(usize, Option<Inputs>)>,
    /// The model's lags × its columns, the latest row last. NaN is unknown.
    rows: Vec<f64>,
    width: usize,
    /// In continuous time, which has no lags: the time of the latest row. NaN is unknown.
    pub time: Option<f64>,
}

impl Past {
    /// That of a valid model, with no row known.
    pub fn new(model: &Hmm) -> Result<Self> {
        let firsts = model.column_ranges().map(|columns| columns.start);
        let (emissions, width) = (firsts.zip(model.inputs()?).collect(), model.width());
        let time = model.chain.time.as_ref().map(|_| f64::NAN);
        Ok(Self { emissions, rows: vec![f64::NAN; model.lags() * width], width, time })
    }

    pub fn rows(&self) -> &[f64] {
        self.time.as_ref().map_or(&self.rows, std::slice::from_ref)
    }

    pub fn forget(&mut self) {
        self.rows.fill(f64::NAN);
        self.time = self.time.map(|_| f64::NAN);
    }

    /// That of a valid model, with every lag at its centre, where it has no effect.
    pub fn at_centres(model: &Hmm) -> Result<Self> {
        let mut past = Self::new(model)?;
        past.rows.fill(0.0);
        for (emission, &(first, _)) in model.emissions.iter().zip(&past.emissions) {
            let centres = emission.regressors().map_or(&[][..], |it| &it.lag_centres);
            past.rows
                .chunks_exact_mut(past.width)
                .for_each(|row| row[first..][..centres.len()].copy_from_slice(centres));
        }
        Ok(past)
    }

    /// Takes in the observations of the next row.
    pub fn push(&mut self, row: &[f64]) {
        if let Some(last) = self.rows.len().checked_sub(self.width) {
            self.rows.copy_within(self.width.., 0);
            self.rows[last..].copy_from_slice(row);
        }
    }

    /// Restates the latest row, which this `state` drew, for lags that are deviations. They are kept as
    /// far from their centres as they lie from the state's means.
    pub fn deviate(&mut self, model: &Hmm, state: usize) {
        for (emission, &(first, _)) in model.emissions.iter().zip(&self.emissions) {
            let Some(own) = emission.regressors().filter(|it| it.memory() > 0) else { continue };
            let (means, first) =
                (&emission.tables().parameters()[0].1[state], self.rows.len() - self.width + first);
            for (column, (cell, mean)) in self.rows[first..].iter_mut().zip(means).enumerate() {
                *cell += own.lag_centres.get(column).unwrap_or(&0.0) - mean;
            }
        }
    }

    /// Adopts the [`rows`](Self::rows) of another.
    pub fn restore(&mut self, rows: &[f64]) -> Result<()> {
        expect_size("cells of the latest rows", self.rows().len(), rows.len())?;
        self.time.as_mut().map_or(&mut self.rows[..], std::slice::from_mut).copy_from_slice(rows);
        Ok(())
    }

    /// Writes the regressors of an emission after its `cells` in the next row. Says whether it has any.
    pub fn complete(&self, emission: usize, cells: &mut Vec<f64>, covariates: &[f64]) -> bool {
        let (first, Some(inputs)) = &self.emissions[emission] else { return false };
        cells.resize(inputs.row_length(), 0.0);
        inputs.complete(cells, covariates, |lag, out| {
            out.copy_from_slice(
                &self.rows[self.rows.len() - (lag + 1) * self.width + first..][..inputs.width],
            );
        });
        true
    }
}
