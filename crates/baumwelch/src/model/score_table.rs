//! The log-likelihood of many sequences under each of many models.

use super::hmm::Hmm;
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::limits;
use crate::matrix::Matrix;

/// With this many models for each thread, the threads take a model each and finish close together.
/// With fewer, they divide the sequences of each model.
const MODELS_FOR_EACH_THREAD: usize = 4;

impl Engine {
    /// Sequences × models: each column has the [`scores`](Self::scores) of one model.
    /// An error names the first model that is invalid or cannot read `data`.
    pub fn score_table<'a>(
        &self,
        models: impl IntoIterator<Item = &'a Hmm>,
        data: &Dataset,
    ) -> Result<Matrix> {
        let models: Vec<&Hmm> = models.into_iter().collect();
        for (index, model) in models.iter().enumerate() {
            let blame = |error| Error::invalid("models", format!("model {index}: {error}"));
            model.validate().and_then(|()| data.check(model, self)).map_err(blame)?;
        }
        // The scores are held twice: by model, and then by sequence.
        limits::check_table_memory(models.len().saturating_mul(2 * data.n_sequences()))?;
        let alone = self.sequential();
        let side_by_side = models.len() >= MODELS_FOR_EACH_THREAD * self.threads();
        let (across, within) = if side_by_side { (self, &alone) } else { (&alone, self) };
        let columns = across.map(models, |model| {
            self.check_interrupt()?;
            within.scores(model, data)
        });
        let columns = columns.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Matrix::from_fn(data.n_sequences(), columns.len(), |row, model| columns[model][row]))
    }
}
