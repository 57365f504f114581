//! Where the training loop gets its statistics.

use crate::data::{CovariateSpread, Dataset};
use crate::engine::Statistics;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::model::{Hmm, Valid};

/// Anything that can run an E-step: files, a cluster, a GPU. A closure will do.
///
/// Wrap failures of your own in [`Error::Source`].
pub trait Source {
    /// The statistics of all the data under `model`.
    fn e_step(&mut self, model: &Hmm) -> Result<Statistics>;

    /// Their log-likelihood alone, for sources that can find it faster.
    fn score(&mut self, model: &Hmm) -> Result<f64> {
        Ok(self.e_step(model)?.log_likelihood)
    }

    /// The [stretches](Engine::worst_stretches) of each part of the data that `model` explains
    /// worst. Without any, a regime that the search's sample lacks may be missed.
    fn worst_stretches(&mut self, _model: &Hmm) -> Result<Vec<Dataset<'static>>> {
        Ok(Vec::new())
    }

    /// The [spread](Engine::covariate_spread) of the model's covariates in all the data. Without
    /// it, that in the search's sample stands in.
    fn covariate_spread(&mut self, _model: &Hmm) -> Result<Option<CovariateSpread>> {
        Ok(None)
    }
}

impl<F: FnMut(&Hmm) -> Result<Statistics>> Source for F {
    fn e_step(&mut self, model: &Hmm) -> Result<Statistics> {
        self(model)
    }
}

/// Data in memory, for the models of an [`EmRun`](super::em::EmRun), which are valid.
pub(crate) struct InMemory<'a> {
    pub engine: &'a Engine,
    pub data: &'a Dataset<'a>,
}

impl Source for InMemory<'_> {
    fn e_step(&mut self, model: &Hmm) -> Result<Statistics> {
        self.engine.check_interrupt()?;
        Valid::after_m_steps(model).e_step(self.engine, self.data)
    }

    fn score(&mut self, model: &Hmm) -> Result<f64> {
        self.engine.score(model, self.data)
    }

    fn worst_stretches(&mut self, model: &Hmm) -> Result<Vec<Dataset<'static>>> {
        Ok(vec![self.engine.worst_stretches(model, self.data)?])
    }

    fn covariate_spread(&mut self, model: &Hmm) -> Result<Option<CovariateSpread>> {
        self.engine.covariate_spread(model, self.data).map(Some)
    }
}

/// A source whose worst stretches have the form of the search's sample: that of modelled rows.
pub(crate) struct ModelledStretches<'a, S>(pub &'a Engine, pub S);

impl<S: Source> Source for ModelledStretches<'_, S> {
    fn e_step(&mut self, model: &Hmm) -> Result<Statistics> {
        self.1.e_step(model)
    }

    fn score(&mut self, model: &Hmm) -> Result<f64> {
        self.1.score(model)
    }

    fn worst_stretches(&mut self, model: &Hmm) -> Result<Vec<Dataset<'static>>> {
        let modelled = |raw| Ok(model.modelled(self.0, &raw)?.map_or(raw, |it| it.data.clone()));
        self.1.worst_stretches(model)?.into_iter().map(modelled).collect()
    }

    fn covariate_spread(&mut self, model: &Hmm) -> Result<Option<CovariateSpread>> {
        self.1.covariate_spread(model)
    }
}

/// Batches that a closure yields again for every pass.
pub(crate) struct Batches<'a, F>(pub &'a Engine, pub F);

impl<'d, B: IntoIterator<Item = Result<Dataset<'d>>>, F: FnMut() -> B> Source for Batches<'_, F> {
    fn e_step(&mut self, model: &Hmm) -> Result<Statistics> {
        self.0.e_step_batches(model, self.1())
    }

    fn worst_stretches(&mut self, model: &Hmm) -> Result<Vec<Dataset<'static>>> {
        let mut worst = Vec::new();
        for_each_batch(self.1(), |batch| {
            worst.push(self.0.worst_stretches(model, batch)?);
            worst = vec![self.0.worst_stretches(model, &Dataset::concat(&worst)?)?];
            Ok(())
        })?;
        Ok(worst)
    }

    fn covariate_spread(&mut self, model: &Hmm) -> Result<Option<CovariateSpread>> {
        let mut total: Option<CovariateSpread> = None;
        for_each_batch(self.1(), |batch| {
            let spread = self.0.covariate_spread(model, batch)?;
            match &mut total {
                Some(total) => total.add(&spread),
                None => total = Some(spread),
            }
            Ok(())
        })?;
        Ok(total)
    }
}

impl Engine {
    /// The E-step on batches of whole sequences, one in memory at a time.
    /// Errors number the sequences across all batches.
    pub fn e_step_batches<'a>(
        &self,
        model: &Hmm,
        batches: impl IntoIterator<Item = Result<Dataset<'a>>>,
    ) -> Result<Statistics> {
        model.validate()?;
        let mut total = Statistics::zero(model);
        for_each_batch(batches, |batch| total.add(&self.e_step(model, batch)?))?;
        Ok(total)
    }
}

/// Visits batches, of which there must be some, numbering sequences in errors across them all.
pub(crate) fn for_each_batch<'a>(
    batches: impl IntoIterator<Item = Result<Dataset<'a>>>,
    mut visit: impl FnMut(&Dataset) -> Result<()>,
) -> Result<()> {
    let mut seen = 0;
    for batch in batches {
        let batch = batch?;
        visit(&batch).map_err(|mut error| {
            if let Error::InvalidObservation { sequence, .. }
            | Error::InvalidCovariate { sequence, .. }
            | Error::Impossible { sequence, .. } = &mut error
            {
                *sequence += seen;
            }
            error
        })?;
        seen += batch.n_sequences();
    }
    if seen == 0 { Err(Error::EmptyData) } else { Ok(()) }
}
