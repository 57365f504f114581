//! Many separate fits in one call.

use super::report::Fit;
use super::settings::Training;
use crate::data::Dataset;
use crate::error::Result;
use crate::exec::Engine;
use crate::limits;
use crate::model::Hmm;

/// A fit to this many rows keeps all the threads busy by itself.
const LARGE_ROWS: usize = 1 << 16;

impl Training {
    /// What [`fit`](Self::fit) gives for `model` on each data set, with the same bits.
    ///
    /// A data set that fails has its error in its place. So have those that an interruption
    /// leaves unfitted.
    pub fn fit_each(
        &self,
        engine: &Engine,
        model: &Hmm,
        data_sets: &[Dataset],
    ) -> Vec<Result<Fit>> {
        engine.fit_each(data_sets.iter().map(|data| (self, model, data)))
    }
}

impl Engine {
    /// [`Training::fit_each`], where each data set has settings and a model of its own.
    ///
    /// Small fits run side by side on a thread each, if there are enough to occupy most of the
    /// threads. The others run in turn on all of them.
    pub fn fit_each<'a>(
        &self,
        jobs: impl IntoIterator<Item = (&'a Training, &'a Hmm, &'a Dataset<'a>)>,
    ) -> Vec<Result<Fit>> {
        let fit = |engine: &Self, (training, model, data): (&Training, &Hmm, &Dataset)| {
            engine.check_interrupt()?;
            model.validate()?;
            limits::check_memory(model.bytes())?;
            training.fit(engine, model.clone(), data)
        };
        let (mut small, mut large): (Vec<_>, Vec<_>) =
            jobs.into_iter().enumerate().partition(|(_, (_, _, data))| data.n_rows() < LARGE_ROWS);
        if 2 * small.len() <= self.threads() {
            large.append(&mut small);
        }
        // The longest go first, so that the threads finish close together.
        small.sort_by_key(|(_, (_, _, data))| std::cmp::Reverse(data.n_rows()));
        let alone = self.sequential();
        let mut fits = self.map(small, |(index, job)| (index, fit(&alone, job)));
        fits.extend(large.into_iter().map(|(index, job)| (index, fit(self, job))));
        fits.sort_unstable_by_key(|(index, _)| *index);
        fits.into_iter().map(|(_, fit)| fit).collect()
    }
}
