//! Stepwise online EM: an M-step after every batch.

use serde::{Deserialize, Serialize};

use crate::{Error, Hmm, MStep, Params, Result, Statistics};

/// A running average of the statistics of a stream of batches (Cappé and Moulines, 2009).
///
/// A batch with a share `p` of all rows so far gets the weight `p` to the power of the decay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Online {
    decay: f64,
    /// The average, scaled to all rows so far so that priors keep their weight, and the model
    /// before the first step.
    past: Option<(Statistics, Hmm)>,
}

impl Default for Online {
    /// A decay of 0.6.
    fn default() -> Self {
        Self { decay: 0.6, past: None }
    }
}

impl Online {
    /// A decay of 1 weighs all rows alike and 0 keeps only the last batch. Above 0.5 the model
    /// converges; at or below, it goes on tracking a stream that drifts.
    pub fn new(decay: f64) -> Result<Self> {
        if !(0.0..=1.0).contains(&decay) {
            return Err(Error::invalid("decay", format!("{decay} is not from 0 to 1")));
        }
        Ok(Self { decay, past: None })
    }

    /// Adds the statistics of a batch under `model`, then updates its parameters in `update`.
    ///
    /// The model before the first step keeps the weight of one row, so that a symbol or move
    /// which the early batches lack stays possible. A failure changes nothing.
    pub fn step(&mut self, model: &mut Hmm, batch: &Statistics, update: Params) -> Result<MStep> {
        let mut average = batch.clone();
        average.recentre(model)?;
        let mut rows = batch.n_rows();
        if rows == 0.0 {
            return Err(Error::EmptyData);
        }
        let mut first = model.clone();
        if let Some((past, original)) = &self.past {
            let (mut past, past_rows) = (past.clone(), past.n_rows());
            past.recentre(model)?;
            let batch_rows = rows;
            rows += past_rows;
            let weight = (batch_rows / rows).powf(self.decay);
            average.scale(weight * rows / batch_rows);
            past.scale((1.0 - weight) * rows / past_rows);
            average.add(&past)?;
            first.clone_from(original);
        }
        let repairs = model.m_step(&average, update)?;
        model.blend(&mut first, update, 1.0 / (rows + 1.0));
        self.past = Some((average, first));
        Ok(repairs)
    }
}
