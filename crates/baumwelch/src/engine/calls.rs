//! The engine's public calls.

use super::arithmetic::Arithmetic;
use super::lanes::Smoothing;
use super::likelihoods::ROW_BLOCK;
use super::output::{Output, StateIndex};
use super::passes::Pass;
use crate::simd::{LANES, scalars};
use crate::{Dataset, Engine, Hmm, Matrix, Result, Statistics};

impl Engine {
    /// The log-likelihood of all sequences, each counted by its weight; -∞ if one is impossible.
    pub fn score(&self, model: &Hmm, data: &Dataset) -> Result<f64> {
        Ok(Pass::new(self, model, data)?.weighted().score()?.total())
    }

    /// The log-likelihood of each sequence, without its weight.
    pub fn scores(&self, model: &Hmm, data: &Dataset) -> Result<Vec<f64>> {
        Ok(Pass::new(self, model, data)?.score()?.scores)
    }

    /// The E-step: the expected counts of `data` under `model`.
    pub fn e_step(&self, model: &Hmm, data: &Dataset) -> Result<Statistics> {
        Pass::new(self, model, data)?.weighted().count(Smoothing::Discard)
    }

    /// The E-step, which also writes what [`posteriors_into`](Self::posteriors_into) does.
    pub fn e_step_with_posteriors(
        &self,
        model: &Hmm,
        data: &Dataset,
        out: &mut [f64],
    ) -> Result<Statistics> {
        if (0..data.n_sequences()).any(|sequence| data.weight(sequence) != 1.0) {
            self.posteriors_into(model, data, out)?;
            return self.e_step(model, data);
        }
        let pass = Pass::new(self, model, data)?;
        let out = Output::new(out, data.n_rows(), model.n_states())?;
        pass.count(Smoothing::Posteriors(&|row, values| out.write_values(row, values)))
    }

    /// Rows × states: the probability of each state given the whole sequence.
    pub fn posteriors(&self, model: &Hmm, data: &Dataset) -> Result<Matrix> {
        let mut out = Matrix::filled(data.n_rows(), model.n_states(), 0.0);
        self.posteriors_into(model, data, out.values_mut())?;
        Ok(out)
    }

    /// Writes the [`posteriors`](Self::posteriors) into `out` and returns the log-likelihood.
    pub fn posteriors_into(&self, model: &Hmm, data: &Dataset, out: &mut [f64]) -> Result<f64> {
        let pass = Pass::new(self, model, data)?;
        let out = Output::new(out, data.n_rows(), model.n_states())?;
        Ok(pass
            .smooth(Smoothing::Posteriors(&|row, values| out.write_values(row, values)))?
            .total())
    }

    /// Writes the state with the highest posterior at each row (ties: the lowest) and returns
    /// the sum of the logarithms of those posteriors.
    pub fn likeliest_states_into<T: StateIndex>(
        &self,
        model: &Hmm,
        data: &Dataset,
        out: &mut [T],
    ) -> Result<f64> {
        let pass = Pass::new(self, model, data)?;
        let out = Output::for_states(out, data.n_rows(), model.n_states())?;
        Ok(pass
            .smooth(Smoothing::Likeliest(&|row, states| out.write_states(self.isa, row, states)))?
            .log_peaks)
    }

    /// The likeliest path through each sequence, end to end, and the log-probability of those
    /// paths together with the observations. Exact ties go to the lower state.
    pub fn viterbi(&self, model: &Hmm, data: &Dataset) -> Result<(Vec<u16>, f64)> {
        let mut path = vec![0; data.n_rows()];
        let log_probability = self.viterbi_into(model, data, &mut path)?;
        Ok((path, log_probability))
    }

    /// Writes the [`viterbi`](Self::viterbi) path into `out` and returns its log-probability.
    pub fn viterbi_into<T: StateIndex>(
        &self,
        model: &Hmm,
        data: &Dataset,
        out: &mut [T],
    ) -> Result<f64> {
        let pass = Pass::new(self, model, data)?;
        let out = Output::for_states(out, data.n_rows(), model.n_states())?;
        Ok(pass.viterbi(&|row, states| out.write_states(self.isa, row, states))?.total())
    }

    /// Writes rows × states: the probability of each state given its sequence up to that row,
    /// with no look-ahead. Returns the log-likelihood. End probabilities play no part.
    pub fn filter_into(&self, model: &Hmm, data: &Dataset, out: &mut [f64]) -> Result<f64> {
        let pass = Pass::new(self, model, data)?.unending();
        let out = Output::new(out, data.n_rows(), model.n_states())?;
        Ok(pass.filter(&|row, values| out.write_values(row, values))?.total())
    }

    /// Sequences × states: the natural logarithm of the filter at the last row of each sequence.
    pub fn last_log_filter(&self, model: &Hmm, data: &Dataset) -> Result<Matrix> {
        let filters = Pass::new(self, model, data)?.unending().last_log_filters()?;
        Matrix::new(
            data.n_sequences(),
            model.n_states(),
            filters.into_iter().flatten().flatten().collect(),
        )
    }

    /// Rows × states: the log-likelihood of each row in each state, with any known states and
    /// state priors applied.
    pub fn log_likelihoods(&self, model: &Hmm, data: &Dataset) -> Result<Matrix> {
        let likelihoods = Pass::new(self, model, data)?.kernel(Arithmetic::Log).likelihoods;
        let states = model.n_states();
        let (mut out, mut buffers) =
            (Matrix::filled(data.n_rows(), states, 0.0), Default::default());
        for (block, out) in out.values_mut().chunks_mut(ROW_BLOCK * states).enumerate() {
            let rows = block * ROW_BLOCK..data.n_rows().min((block + 1) * ROW_BLOCK);
            let (logs, _) = likelihoods.fill_rows(rows, &mut buffers);
            for (out, logs) in
                out.chunks_exact_mut(states).zip(logs.chunks_exact(states.div_ceil(LANES)))
            {
                out.copy_from_slice(&scalars(logs)[..states]);
            }
        }
        for index in likelihoods.direct_emissions() {
            let Some(constant) = model.emissions[index].family().log_constant() else { continue };
            let mut cells = vec![0.0; data.parts()[index].width()];
            for (row, logs) in out.rows_mut().enumerate() {
                data.parts()[index].read_row(row, &mut cells);
                let constant = constant(&cells);
                logs.iter_mut().for_each(|log| *log += constant);
            }
        }
        Ok(out)
    }
}
