//! The engine's public calls.

use crate::plain::{Log, MaxPlus, Trellis};
use crate::{Dataset, Engine, Error, Hmm, Matrix, Result, Statistics};

/// An integer type that decoded states can be written as.
pub trait StateIndex: Copy + Send + TryFrom<usize> {}
impl<T: Copy + Send + TryFrom<usize>> StateIndex for T {}

impl Engine {
    /// The log-likelihood of all sequences, each counted by its weight; -∞ if one is impossible.
    pub fn score(&self, model: &Hmm, data: &Dataset) -> Result<f64> {
        Ok(self
            .scores(model, data)?
            .iter()
            .enumerate()
            .map(|(s, score)| data.weight(s) * score)
            .sum())
    }

    /// The log-likelihood of each sequence, without its weight.
    pub fn scores(&self, model: &Hmm, data: &Dataset) -> Result<Vec<f64>> {
        Ok(Trellis::of(model, data)?.iter().map(|trellis| trellis.total().0).collect())
    }

    /// The E-step: the expected counts of `data` under `model`.
    pub fn e_step(&self, model: &Hmm, data: &Dataset) -> Result<Statistics> {
        self.e_step_with_posteriors(model, data, &mut vec![0.0; data.n_rows() * model.n_states()])
    }

    /// The E-step, which also writes what [`posteriors_into`](Self::posteriors_into) does.
    pub fn e_step_with_posteriors(
        &self,
        model: &Hmm,
        data: &Dataset,
        out: &mut [f64],
    ) -> Result<Statistics> {
        let trellises = Trellis::of(model, data)?;
        let (mut counts, k) = (Statistics::zero(model), model.n_states());
        let mut weighted = Matrix::filled(data.n_rows(), k, 0.0);
        for (sequence, (trellis, rows)) in trellises.iter().zip(data.sequences()).enumerate() {
            let (total, weight) = (trellis.total().0, data.weight(sequence));
            if total == f64::NEG_INFINITY {
                return Err(Error::Impossible { sequence, position: 0 });
            }
            counts.log_likelihood += weight * total;
            for (index, Log(marginal)) in (rows.start * k..).zip(trellis.state_marginals()) {
                out[index] = (marginal - total).exp();
                weighted.values_mut()[index] = weight * out[index];
            }
            for state in 0..k {
                counts.start[state] += weighted[rows.start][state];
                counts.end[state] += weighted[rows.end - 1][state];
            }
            for pairs in trellis.pair_marginals() {
                for (count, pair) in counts.transitions.values_mut().iter_mut().zip(pairs) {
                    *count += weight * (pair.0 - total).exp();
                }
            }
        }
        for ((emission, part), sums) in
            model.emissions.iter().zip(data.parts()).zip(&mut counts.emissions)
        {
            emission.family().evaluator().accumulate_rows(
                self.isa,
                part,
                |row| &weighted[row],
                sums,
            );
        }
        Ok(counts)
    }

    /// Rows × states: the probability of each state given the whole sequence.
    pub fn posteriors(&self, model: &Hmm, data: &Dataset) -> Result<Matrix> {
        let mut out = Matrix::filled(data.n_rows(), model.n_states(), 0.0);
        self.posteriors_into(model, data, out.values_mut())?;
        Ok(out)
    }

    /// Writes the [`posteriors`](Self::posteriors) into `out` and returns the log-likelihood.
    pub fn posteriors_into(&self, model: &Hmm, data: &Dataset, out: &mut [f64]) -> Result<f64> {
        Ok(self.e_step_with_posteriors(model, data, out)?.log_likelihood)
    }

    /// Writes the state with the highest posterior at each row (ties: the lowest) and returns
    /// the sum of the logarithms of those posteriors.
    pub fn likeliest_states_into<T: StateIndex>(
        &self,
        model: &Hmm,
        data: &Dataset,
        out: &mut [T],
    ) -> Result<f64> {
        let mut total = 0.0;
        for (row, out) in self.posteriors(model, data)?.rows().zip(out) {
            let best = (0..row.len())
                .fold(0, |best, state| if row[state] > row[best] { state } else { best });
            *out = T::try_from(best).map_err(|_| Error::invalid("states", "too narrow"))?;
            total += row[best].ln();
        }
        Ok(total)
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
        let mut total = 0.0;
        for (sequence, (trellis, rows)) in
            Trellis::of(model, data)?.iter().zip(data.sequences()).enumerate()
        {
            let best = trellis.map(|weight| MaxPlus(weight.0)).viterbi();
            let (path, weight) = best.ok_or(Error::Impossible { sequence, position: 0 })?;
            for (out, state) in out[rows].iter_mut().zip(path) {
                *out = T::try_from(state).map_err(|_| Error::invalid("states", "too narrow"))?;
            }
            total += data.weight(sequence) * weight;
        }
        Ok(total)
    }

    /// Writes rows × states: the probability of each state given its sequence up to that row,
    /// with no look-ahead. Returns the log-likelihood. End probabilities play no part.
    pub fn filter_into(&self, model: &Hmm, data: &Dataset, out: &mut [f64]) -> Result<f64> {
        let alphas: Vec<Log> =
            Trellis::of(model, data)?.iter().flat_map(Trellis::forward).collect();
        for (alpha, out) in alphas.chunks(model.n_states()).zip(out.chunks_mut(model.n_states())) {
            let top = alpha.iter().fold(f64::MIN, |top, value| top.max(value.0));
            let sum: f64 = alpha.iter().map(|value| (value.0 - top).exp()).sum();
            out.iter_mut().zip(alpha).for_each(|(out, value)| *out = (value.0 - top).exp() / sum);
        }
        self.score(model, data)
    }

    /// Sequences × states: the natural logarithm of the filter at the last row of each sequence.
    pub fn last_log_filter(&self, model: &Hmm, data: &Dataset) -> Result<Matrix> {
        let mut out = Matrix::filled(data.n_rows(), model.n_states(), 0.0);
        self.filter_into(model, data, out.values_mut())?;
        Ok(Matrix::from_rows(&data.sequences().map(|rows| &out[rows.end - 1]).collect::<Vec<_>>())?
            .map(f64::ln))
    }

    /// Rows × states: the log-likelihood of each row in each state, with any known states and
    /// state priors applied.
    pub fn log_likelihoods(&self, model: &Hmm, data: &Dataset) -> Result<Matrix> {
        model.validate()?;
        data.check(model, self)?;
        let k = model.n_states();
        let mut out = Matrix::filled(data.n_rows(), k, 0.0);
        for (emission, part) in model.emissions.iter().zip(data.parts()) {
            let mut cells = vec![0.0; part.width()];
            emission.family().evaluator().tabulate(self.isa, part, k, |first, logs| {
                for row in first..data.n_rows().min(first + 8) {
                    part.read_row(row, &mut cells);
                    let constant =
                        emission.family().log_constant().map_or(0.0, |constant| constant(&cells));
                    (0..k)
                        .for_each(|state| out[row][state] += logs[state].0[row - first] + constant);
                }
            });
        }
        let mut cells = vec![0.0; k];
        for (row, out) in out.rows_mut().enumerate() {
            if let Some(states) = &data.known_states {
                states.read_row(row, &mut cells[..1]);
                (0..k)
                    .filter(|&s| !cells[0].is_nan() && s as f64 != cells[0])
                    .for_each(|s| out[s] = f64::NEG_INFINITY);
            }
            if let Some(priors) = &data.state_priors {
                priors.read_row(row, &mut cells);
                (0..k).filter(|&s| !cells[s].is_nan()).for_each(|s| out[s] += cells[s].ln());
            }
        }
        Ok(out)
    }
}
