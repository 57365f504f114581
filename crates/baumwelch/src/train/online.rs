//! Stepwise online EM: an M-step after every batch.

use serde::{Deserialize, Serialize};

use crate::{Error, Hmm, MStep, Params, Result, Statistics};

/// A running average of the statistics of a stream of batches (Cappé and Moulines, 2009).
///
/// A batch with a share `p` of all rows so far gets the weight `p` to the power of the decay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Online {
    decay: f64,
    /// All rows so far, and the share of the weight that the model before the first step holds.
    rows: f64,
    held: f64,
    /// The average per row of the batches' statistics, and the model before the first step.
    past: Option<(Statistics, Hmm)>,
}

impl Default for Online {
    /// A decay of 0.6.
    fn default() -> Self {
        Self { decay: 0.6, rows: 0.0, held: 1.0, past: None }
    }
}

impl Online {
    /// A decay of 1 weighs all rows alike and 0 keeps only the last batch. Above 0.5 the model
    /// converges; at or below, it goes on tracking a stream that drifts.
    pub fn new(decay: f64) -> Result<Self> {
        if !(0.0..=1.0).contains(&decay) {
            return Err(Error::invalid("decay", format!("{decay} is not from 0 to 1")));
        }
        Ok(Self { decay, ..Self::default() })
    }

    /// Starts afresh from a model that was fitted to this many rows. Its parameters weigh as much
    /// as a batch of that size, and fade as one would.
    pub fn after(self, rows: f64) -> Self {
        let rows = if rows.is_finite() { rows.max(0.0) } else { 0.0 };
        Self { decay: self.decay, rows, ..Self::default() }
    }

    /// Adds the statistics of a batch under `model`, then updates its parameters in `update`.
    ///
    /// The model before the first step keeps the weight of one row, so that a symbol or move
    /// which the early batches lack stays possible. A failure changes nothing.
    pub fn step(&mut self, model: &mut Hmm, batch: &Statistics, update: Params) -> Result<MStep> {
        let mut average = batch.clone();
        average.recentre(model)?;
        if batch.n_rows() == 0.0 {
            return Err(Error::EmptyData);
        }
        let rows = self.rows + batch.n_rows();
        let weight = (batch.n_rows() / rows).powf(self.decay);
        let held = self.held * (1.0 - weight);
        let among_batches = weight / (1.0 - held).max(weight);
        average.scale(among_batches / batch.n_rows());
        if let Some((past, _)) = &self.past {
            let mut past = past.clone();
            past.recentre(model)?;
            past.scale(1.0 - among_batches);
            average.add(&past)?;
        }
        let mut first = self.past.as_ref().map_or(&*model, |(_, first)| first).clone();

        // Priors weigh against all the rows, not against one.
        let mut totals = average.clone();
        totals.scale(rows);
        let repairs = model.m_step(&totals, update)?;
        model.blend(&mut first, held, |table| update.contains(table.kind));
        let one_row = 1.0 / (rows + 1.0);
        model.blend(&mut first, one_row, |table| update.contains(table.kind) && table.can_vanish());
        *self = Self { decay: self.decay, rows, held, past: Some((average, first)) };
        Ok(repairs)
    }
}
