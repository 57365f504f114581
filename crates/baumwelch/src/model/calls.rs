//! The engine's public calls.

use super::hmm::Hmm;
use super::lower::Valid;
use crate::data::Dataset;
use crate::engine::{Output, Pass, Problem, SharedOutput, Sink, StateIndex, Statistics};
use crate::error::Result;
use crate::exec::Engine;
use crate::limits;
use crate::matrix::Matrix;

impl Engine {
    fn problem<'a>(&'a self, model: &'a Hmm, data: &'a Dataset) -> Result<Problem<'a>> {
        Valid::new(model)?.lower(self, data)
    }

    /// Passes `call` the problem of the modelled rows.
    fn solve<R>(
        &self,
        model: &Hmm,
        data: &Dataset,
        call: impl FnOnce(Problem) -> Result<R>,
    ) -> Result<R> {
        model.on_modelled(self, data, |data| call(self.problem(model, data)?))
    }

    /// The same, with an output for a number for each state in each row.
    fn solve_into<R>(
        &self,
        model: &Hmm,
        data: &Dataset,
        out: &mut [f64],
        call: impl FnOnce(Problem, Sink) -> Result<R>,
    ) -> Result<R> {
        model.for_each_row(self, data, (out, model.n_states()), |data, out| {
            let problem = self.problem(model, data)?;
            let (histories, out) =
                (problem.histories, SharedOutput::new(out, data.n_rows(), model.n_states())?);
            call(problem, &|row, values| out.write_values(row, &histories.fold(values)))
        })
    }

    /// The same, with an output for the state of each row.
    fn solve_into_states<T: StateIndex, R>(
        &self,
        model: &Hmm,
        data: &Dataset,
        out: &mut [T],
        call: impl FnOnce(Problem, Sink) -> Result<R>,
    ) -> Result<R> {
        model.for_each_row(self, data, (out, 1), |data, out| {
            let problem = self.problem(model, data)?;
            let (histories, out) = (
                problem.histories,
                SharedOutput::for_states(out, data.n_rows(), model.n_states())?,
            );
            call(problem, &|row, path| out.write_states(self.isa(), row, &histories.present(path)))
        })
    }

    /// The log-likelihood of all sequences, each counted by its weight; -∞ if one is impossible.
    pub fn score(&self, model: &Hmm, data: &Dataset) -> Result<f64> {
        self.solve(model, data, |problem| Ok(Pass::new(&problem).weighted().score()?.total()))
    }

    /// The log-likelihood of each sequence, without its weight.
    pub fn scores(&self, model: &Hmm, data: &Dataset) -> Result<Vec<f64>> {
        self.solve(model, data, |problem| Ok(Pass::new(&problem).score()?.scores))
    }

    /// The E-step: the expected counts of `data` under `model`. If that is variational, they are
    /// those under its posterior, and their `log_likelihood` is the log normaliser.
    pub fn e_step(&self, model: &Hmm, data: &Dataset) -> Result<Statistics> {
        Valid::new(model)?.e_step(self, data)
    }

    /// The E-step, which also writes what [`posteriors_into`](Self::posteriors_into) does.
    pub fn e_step_with_posteriors(
        &self,
        model: &Hmm,
        data: &Dataset,
        out: &mut [f64],
    ) -> Result<Statistics> {
        let is_weighted = (0..data.n_sequences()).any(|sequence| data.weight(sequence) != 1.0);
        if is_weighted || model.variational.is_some() {
            self.posteriors_into(model, data, out)?;
            return self.e_step(model, data);
        }
        self.solve_into(model, data, out, |problem, out| {
            let counts = Pass::new(&problem).count(Output::Posteriors(out))?;
            Valid::after_m_steps(model).lift_from(counts, problem.data)
        })
    }

    /// Rows × states: the probability of each state given the whole sequence.
    pub fn posteriors(&self, model: &Hmm, data: &Dataset) -> Result<Matrix> {
        limits::check_table_memory(data.n_rows().saturating_mul(model.n_states()))?;
        let mut out = Matrix::filled(data.n_rows(), model.n_states(), 0.0);
        self.posteriors_into(model, data, out.values_mut())?;
        Ok(out)
    }

    /// Writes the [`posteriors`](Self::posteriors) into `out` and returns the log-likelihood.
    pub fn posteriors_into(&self, model: &Hmm, data: &Dataset, out: &mut [f64]) -> Result<f64> {
        self.solve_into(model, data, out, |problem, out| {
            Ok(Pass::new(&problem).smooth(Output::Posteriors(out))?.total())
        })
    }

    /// Writes the state with the highest posterior at each row (ties: the lowest) and returns
    /// the sum of the logarithms of those posteriors.
    pub fn likeliest_states_into<T: StateIndex>(
        &self,
        model: &Hmm,
        data: &Dataset,
        out: &mut [T],
    ) -> Result<f64> {
        if model.memory() == 0 {
            return self.solve_into_states(model, data, out, |problem, out| {
                Ok(Pass::new(&problem).smooth(Output::Likeliest(out))?.log_peaks)
            });
        }
        // The likeliest history need not end in the likeliest state, so the posteriors are folded first.
        let (states, mut peaks) = (model.n_states(), vec![1.0; data.n_rows()]);
        model.for_each_row(self, data, (out, 1), |data, out| {
            let problem = self.problem(model, data)?;
            let (histories, rows) = (problem.histories, data.n_rows());
            let out = SharedOutput::for_states(out, rows, states)?;
            let peaks = SharedOutput::new(&mut peaks[..rows], rows, 1)?;
            let sink = |row: usize, posteriors: &[f64]| {
                let (path, heights): (Vec<_>, Vec<_>) =
                    histories.fold(posteriors).chunks_exact(states).map(peak).unzip();
                out.write_states(self.isa(), row, &path);
                peaks.write_values(row, &heights);
            };
            Pass::new(&problem).smooth(Output::Posteriors(&sink)).map(drop)
        })?;
        Ok(peaks.into_iter().map(f64::ln).sum())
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
        self.solve_into_states(model, data, out, |problem, out| {
            Ok(Pass::new(&problem).viterbi(out)?.total())
        })
    }

    /// Writes rows × states: the probability of each state given its sequence up to that row,
    /// with no look-ahead. Returns the log-likelihood. End probabilities play no part.
    pub fn filter_into(&self, model: &Hmm, data: &Dataset, out: &mut [f64]) -> Result<f64> {
        self.solve_into(model, data, out, |problem, out| {
            Ok(Pass::new(&problem.ignoring_end()).filter(out)?.total())
        })
    }

    /// Sequences × states: the natural logarithm of the filter at the last row of each sequence.
    /// Where lags are deviations, it has a column for each [history](crate::Filter::log_probabilities).
    pub fn last_log_filter(&self, model: &Hmm, data: &Dataset) -> Result<Matrix> {
        let filters = self
            .solve(model, data, |problem| Pass::new(&problem.ignoring_end()).last_log_filters())?;
        let logs = filters.into_iter().flatten().flatten().collect();
        Matrix::new(data.n_sequences(), model.histories().count(), logs)
    }

    /// For each sequence, the [`saved_logs`](crate::Filter::saved_logs) of a filter that has seen it.
    pub fn last_saved_logs(&self, model: &Hmm, data: &Dataset) -> Result<Vec<Vec<f64>>> {
        if model.chain.durations.is_none() {
            return Ok(self.last_log_filter(model, data)?.rows().map(<[f64]>::to_vec).collect());
        }
        self.solve(model, data, |problem| {
            Pass::new(&problem).last_ages(|ages| [&ages.filtered[..], &ages.saved()].concat())
        })
    }

    /// Rows × states: the log-likelihood of each row in each state, with any known states and
    /// state priors applied. A row that is only conditioned on has 0.
    pub fn log_likelihoods(&self, model: &Hmm, data: &Dataset) -> Result<Matrix> {
        model.refuse_memory("log-likelihoods by state")?;
        let Some(modelled) = model.modelled(self, data)? else {
            return Ok(self.problem(model, data)?.log_likelihoods());
        };
        let mut logs = self.log_likelihoods(model, &modelled.data)?.into_values();
        logs.resize(data.n_rows() * model.n_states(), 0.0);
        modelled.spread(data, &mut logs, model.n_states(), Some(0.0));
        Matrix::new(data.n_rows(), model.n_states(), logs)
    }
}

/// The first state with the highest of these posteriors, and that posterior.
fn peak(posteriors: &[f64]) -> (f64, f64) {
    let higher =
        |best: usize, state: usize| if posteriors[state] > posteriors[best] { state } else { best };
    let best = (0..posteriors.len()).fold(0, higher);
    (best as f64, posteriors[best])
}
