//! A model, and inference with it.

use std::path::PathBuf;

use baumwelch::plain::{Log, Trellis};
use baumwelch::{Chain, Error, Hmm, Params, Simulation};
use numpy::{IntoPyArray, PyArrayMethods};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Rows, Setting, Table, Vector, copied, filled, rows, vector};
use crate::call::{detached, from_json, raised, to_json};
use crate::data::Data;
use crate::emission;
use crate::statistics::Statistics;
use crate::training::Online;

/// Kinds of parameter, written as letters.
pub(crate) struct Letters(pub Params);

impl<'py> FromPyObject<'_, 'py> for Letters {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let kind = |letter| match letter {
            's' => Params::START,
            't' => Params::TRANSITIONS,
            'e' => Params::PROBABILITIES,
            'm' => Params::MEANS,
            'c' => Params::COVARIANCES,
            'w' => Params::WEIGHTS,
            _ => Params::empty(),
        };
        Ok(Self(object.extract::<&str>()?.chars().map(kind).collect()))
    }
}

/// A model's parameters and priors. Each call validates it.
#[pyclass(frozen, module = "baumwelch._core")]
pub(crate) struct Model(pub Hmm);

#[pymethods]
impl Model {
    #[new]
    fn new(
        start: Table,
        transitions: Table,
        end: Option<Table>,
        start_prior: Setting,
        transition_prior: Setting,
        emissions: Vec<Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let chain = Chain {
            start: start.into_values(),
            transitions: transitions.0,
            end: end.map(Table::into_values),
            start_prior: start_prior.0,
            transition_prior: transition_prior.0,
        };
        Ok(Self(Hmm::unchecked(
            chain,
            emissions.iter().map(emission::read).collect::<PyResult<_>>()?,
        )))
    }

    /// The arguments that make this model.
    #[allow(clippy::type_complexity, reason = "they are those of `new`")]
    fn __getnewargs__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(
        Vector<'py>,
        Rows<'py>,
        Option<Vector<'py>>,
        Setting,
        Setting,
        Vec<Bound<'py, PyDict>>,
    )> {
        let Hmm { chain, emissions, .. } = &self.0;
        Ok((
            vector(py, &chain.start),
            rows(py, &chain.transitions)?,
            chain.end.as_ref().map(|end| vector(py, end)),
            Setting(chain.start_prior.clone()),
            Setting(chain.transition_prior.clone()),
            emissions
                .iter()
                .map(|emission| emission::write(py, emission))
                .collect::<PyResult<_>>()?,
        ))
    }

    /// A model, its state names, its column names, and its metadata as JSON.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<(Self, Vec<String>, Vec<String>, String)> {
        let model = py.detach(|| Hmm::load(path)).map_err(raised)?;
        let (states, columns) = (model.state_names.clone(), model.column_names.clone());
        let metadata = to_json(&model.metadata)?;
        Ok((Self(model), states, columns, metadata))
    }

    fn save(
        &self,
        py: Python<'_>,
        path: PathBuf,
        state_names: Vec<String>,
        column_names: Vec<String>,
        metadata: &str,
    ) -> PyResult<()> {
        let model =
            Hmm { state_names, column_names, metadata: from_json(metadata)?, ..self.0.clone() };
        py.detach(|| model.save(path)).map_err(raised)
    }

    fn validate(&self) -> PyResult<()> {
        self.0.validate().map_err(raised)
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    fn n_parameters(&self, which: Letters) -> PyResult<usize> {
        self.validate()?;
        Ok(self.0.n_parameters(which.0))
    }

    #[pyo3(signature = (which, online=None))]
    fn log_prior(&self, which: Letters, online: Option<&Online>) -> PyResult<f64> {
        self.validate()?;
        Ok(self.0.smoothed_log_prior(which.0, online.and_then(|it| it.0.smoothing())))
    }

    fn worst_stretches(&self, py: Python<'_>, data: &Data) -> PyResult<Data> {
        Ok(data.with_rows(data.run(py, |engine, data| engine.worst_stretches(&self.0, data))?))
    }

    fn stationary<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        Ok(vector(py, &py.detach(|| self.0.chain.stationary()).map_err(raised)?))
    }

    /// Fails at the first value of `data` that the model cannot read.
    fn check(&self, py: Python<'_>, data: &Data) -> PyResult<()> {
        self.validate()?;
        data.run(py, |engine, data| data.check(&self.0, engine))
    }

    fn score(&self, py: Python<'_>, data: &Data) -> PyResult<f64> {
        data.run(py, |engine, data| engine.score(&self.0, data))
    }

    fn scores<'py>(&self, py: Python<'py>, data: &Data) -> PyResult<Vector<'py>> {
        Ok(vector(py, &data.run(py, |engine, data| engine.scores(&self.0, data))?))
    }

    fn posteriors<'py>(&self, py: Python<'py>, data: &Data) -> PyResult<(f64, Rows<'py>)> {
        filled(py, [data.n_rows(), self.0.n_states()], |out| {
            data.run(py, |engine, data| engine.posteriors_into(&self.0, data, out))
        })
    }

    fn filter<'py>(&self, py: Python<'py>, data: &Data) -> PyResult<(f64, Rows<'py>)> {
        filled(py, [data.n_rows(), self.0.n_states()], |out| {
            data.run(py, |engine, data| engine.filter_into(&self.0, data, out))
        })
    }

    fn viterbi<'py>(&self, py: Python<'py>, data: &Data) -> PyResult<(f64, Vector<'py, i64>)> {
        filled(py, data.n_rows(), |out| {
            data.run(py, |engine, data| engine.viterbi_into(&self.0, data, out))
        })
    }

    fn likeliest_states<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
    ) -> PyResult<(f64, Vector<'py, i64>)> {
        filled(py, data.n_rows(), |out| {
            data.run(py, |engine, data| engine.likeliest_states_into(&self.0, data, out))
        })
    }

    fn log_likelihoods<'py>(&self, py: Python<'py>, data: &Data) -> PyResult<Rows<'py>> {
        rows(py, &data.run(py, |engine, data| engine.log_likelihoods(&self.0, data))?)
    }

    /// Log α, or log β, of each row, by the plain recursions.
    fn log_lattice<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
        backward: bool,
    ) -> PyResult<Rows<'py>> {
        let pass = if backward { Trellis::<Log>::backward } else { Trellis::forward };
        let logs: Vec<f64> = data.run(py, |_, data| {
            Ok(Trellis::of(&self.0, data)?.iter().flat_map(pass).map(|Log(log)| log).collect())
        })?;
        copied(py, [data.n_rows(), self.0.n_states()], &logs)
    }

    /// The rows and the states of one sequence.
    fn sample<'py>(
        &self,
        py: Python<'py>,
        length: usize,
        seed: u64,
        first_state: Option<usize>,
    ) -> PyResult<(Rows<'py>, Vector<'py, i64>)> {
        /// Rows between checks for Ctrl-C.
        const BLOCK: usize = 1 << 16;
        let (mut cells, mut states, width) = (Vec::new(), Vec::new(), self.0.width());
        if self.0.chain.end.is_none() {
            (cells.try_reserve_exact(length.saturating_mul(width)))
                .map_err(|_| PyMemoryError::new_err(format!("no room for {length} rows")))?;
        }
        detached(py, 1, |_, call| {
            let mut simulation = Simulation::new(&self.0, seed)?;
            if first_state.is_some() {
                simulation.restart(first_state)?;
            }
            while states.len() < length
                && let Some((state, row)) = simulation.next_row()
            {
                cells.extend_from_slice(row);
                states.push(state as i64);
                if states.len().is_multiple_of(BLOCK) && call.interrupted() {
                    return Err(Error::Interrupted);
                }
            }
            Ok(())
        })?;
        Ok((cells.into_pyarray(py).reshape([states.len(), width])?, states.into_pyarray(py)))
    }

    fn sample_paths<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
        count: usize,
        seed: u64,
    ) -> PyResult<Rows<'py, i64>> {
        let paths = data.run(py, |engine, data| engine.sample_paths(&self.0, data, count, seed))?;
        copied(py, [count, data.n_rows()], &paths)
    }

    fn e_step(&self, py: Python<'_>, data: &Data) -> PyResult<Statistics> {
        data.run(py, |engine, data| engine.e_step(&self.0, data)).map(Statistics)
    }

    /// The E-step and the posteriors of a single sequence, which errors call number `sequence`.
    fn e_step_of_sequence<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
        sequence: usize,
    ) -> PyResult<(Statistics, Rows<'py>)> {
        let renumber = |mut error| {
            if let Error::InvalidObservation { sequence: number, .. }
            | Error::Impossible { sequence: number, .. } = &mut error
            {
                *number = sequence;
            }
            error
        };
        filled(py, [data.n_rows(), self.0.n_states()], |out| {
            data.run(py, |engine, data| {
                engine.e_step_with_posteriors(&self.0, data, out).map(Statistics).map_err(renumber)
            })
        })
    }

    /// The statistics of no data.
    fn zero_statistics(&self) -> PyResult<Statistics> {
        self.validate()?;
        Ok(Statistics(baumwelch::Statistics::zero(&self.0)))
    }

    /// The emissions' statistics where the states have these posteriors; the chain's are zero.
    fn emission_statistics(
        &self,
        py: Python<'_>,
        data: &Data,
        posteriors: Table,
    ) -> PyResult<Statistics> {
        let posteriors = posteriors.0.values();
        data.run(py, |engine, data| engine.emission_statistics(&self.0, data, posteriors))
            .map(Statistics)
    }

    /// The updated model, its unvisited states and its collapsed ones. It goes on with any
    /// smoothing of `online`.
    #[pyo3(signature = (statistics, which, online=None))]
    fn m_step(
        &self,
        py: Python<'_>,
        statistics: &Statistics,
        which: Letters,
        online: Option<&Online>,
    ) -> PyResult<(Self, Vec<usize>, Vec<usize>)> {
        let (mut model, smoothing) = (self.0.clone(), online.and_then(|it| it.0.smoothing()));
        let step = py
            .detach(|| model.smoothed_m_step(&statistics.0, which.0, smoothing))
            .map_err(raised)?;
        Ok((Self(model), step.unvisited, step.collapsed))
    }
}
