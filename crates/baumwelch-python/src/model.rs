//! A model, and inference with it.

use std::path::PathBuf;

use baumwelch::plain::{Log, Trellis};
use baumwelch::{Error, Hmm, Simulation, limits};
use numpy::{IntoPyArray, PyArrayMethods};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Numbers, Rows, Vector, copied, filled, rows, vector};
use crate::call::{detached, raised, to_json};
use crate::data::Data;
use crate::dictionary::Fields;
use crate::fields::{read_model, write_model};
use crate::names::{Letters, Selectors};
use crate::statistics::Statistics;

/// A model's parameters and priors. Each call validates it.
#[pyclass(frozen, module = "baumwelch._core")]
pub(crate) struct Model(pub Hmm);

/// The tables as large as the model that an E-step or a sampler may hold at once.
const WORKING_COPIES: usize = 4;

/// Fails unless there is memory for this many copies of a model. A failed allocation would abort
/// the interpreter.
pub(crate) fn check_room(model: &Hmm, copies: usize) -> baumwelch::Result<()> {
    let tables = model.emissions.iter().flat_map(|emission| emission.tables().parameters());
    let numbers: usize = tables.map(|(_, table)| table.values().len()).sum();
    limits::check_table_memory(copies * (numbers + model.chain.transitions.values().len()))
}

pub(crate) fn copy(model: &Hmm) -> baumwelch::Result<Hmm> {
    check_room(model, 1).map(|()| model.clone())
}

#[pymethods]
impl Model {
    #[new]
    fn new(fields: Fields<'_>) -> PyResult<Self> {
        read_model(&fields).map(Self)
    }

    /// The dictionary that makes this model.
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        write_model(py, &self.0)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyDict>,)> {
        Ok((self.fields(py)?,))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| Hmm::load(path)).map(Self).map_err(raised)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(raised)
    }

    /// See [`Hmm::supply`].
    fn supply(&self, source: &Self, supplied: Selectors) -> PyResult<(Self, Vec<String>)> {
        let mut model = copy(&self.0).map_err(raised)?;
        let supplied = model.supply(&source.0, &supplied.0).map_err(raised)?;
        Ok((Self(model), supplied.into_iter().map(String::from).collect()))
    }

    pub(crate) fn validate(&self) -> PyResult<()> {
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

    fn worst_stretches(&self, py: Python<'_>, data: &Data) -> PyResult<Data> {
        data.derive(py, |engine, data| engine.worst_stretches(&self.0, data))
    }

    /// See [`Hmm::logit_coefficients`].
    fn logit_coefficients<'py>(&self, py: Python<'py>) -> PyResult<Vec<Option<Rows<'py>>>> {
        let tables = self.0.logit_coefficients().map_err(raised)?;
        tables.iter().map(|table| table.as_ref().map(|it| rows(py, it)).transpose()).collect()
    }

    /// See [`Hmm::emission_coefficients`].
    fn emission_coefficients<'py>(
        &self,
        py: Python<'py>,
        emission: usize,
    ) -> PyResult<(Vec<String>, Rows<'py>)> {
        let (names, table) = self.0.emission_coefficients(emission).map_err(raised)?;
        Ok((names, rows(py, &table)?))
    }

    fn explained_rows(&self, py: Python<'_>, data: &Data) -> PyResult<f64> {
        data.run(py, |_, data| Ok(self.0.explained_rows(data)))
    }

    /// The names of the terms of some of its covariates.
    fn terms(&self, names: Vec<String>) -> PyResult<Vec<String>> {
        let design = baumwelch::Design::new(&self.0.covariates, &names).map_err(raised)?;
        Ok(design.terms.into_iter().map(|term| term.name).collect())
    }

    /// As JSON.
    fn covariate_spread(&self, py: Python<'_>, data: &Data) -> PyResult<String> {
        to_json(&data.run(py, |engine, data| engine.covariate_spread(&self.0, data))?)
    }

    fn stationary<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        Ok(vector(py, &py.detach(|| self.0.chain.stationary()).map_err(raised)?))
    }

    fn mean_stays<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        Ok(vector(py, &self.0.chain.mean_stays().map_err(raised)?))
    }

    /// States × lengths of stay.
    fn stay_probabilities<'py>(&self, py: Python<'py>, longest: usize) -> PyResult<Rows<'py>> {
        let states = self.0.n_states();
        limits::check_parameters(&[states, longest]).map_err(raised)?;
        let laws = (0..states).map(|state| self.0.chain.stay_probabilities(state, longest));
        copied(
            py,
            [states, longest],
            &laws.collect::<Result<Vec<_>, _>>().map_err(raised)?.concat(),
        )
    }

    fn transitions_over<'py>(&self, py: Python<'py>, gap: f64) -> PyResult<Rows<'py>> {
        rows(py, &self.0.chain.transitions_over(gap).map_err(raised)?)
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

    fn expected_log_likelihoods<'py>(&self, py: Python<'py>, data: &Data) -> PyResult<Rows<'py>> {
        rows(py, &data.run(py, |engine, data| engine.expected_log_likelihoods(&self.0, data))?)
    }

    /// The start and transition weights of a variational E-step.
    fn expected_chain<'py>(&self, py: Python<'py>) -> PyResult<(Vector<'py>, Rows<'py>)> {
        let chain = self.0.expected_chain().map_err(raised)?;
        Ok((vector(py, &chain.start), rows(py, &chain.transitions)?))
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

    /// The rows and the states of one sequence. In continuous time, each row ends with its time.
    #[pyo3(signature = (length, seed, first_state, covariates=None))]
    fn sample<'py>(
        &self,
        py: Python<'py>,
        length: usize,
        seed: u64,
        first_state: Option<usize>,
        covariates: Option<Numbers>,
    ) -> PyResult<(Rows<'py>, Vector<'py, i64>)> {
        /// Rows between checks for Ctrl-C.
        const BLOCK: usize = 1 << 16;
        let width = self.0.width() + usize::from(self.0.chain.time.is_some());
        let (mut cells, mut states) = (Vec::new(), Vec::new());
        if self.0.chain.end.is_none() {
            (cells.try_reserve_exact(length.saturating_mul(width)))
                .map_err(|_| PyMemoryError::new_err(format!("no room for {length} rows")))?;
        }
        detached(py, 1, |_, call| {
            check_room(&self.0, WORKING_COPIES)?;
            let mut simulation = match &covariates {
                Some(Numbers(covariates)) => Simulation::given(&self.0, covariates, seed)?,
                None => Simulation::new(&self.0, seed)?,
            };
            if first_state.is_some() {
                simulation.restart(first_state)?;
            }
            simulation.check_times(length)?;
            while states.len() < length
                && let Some((state, row)) = simulation.next_row()
            {
                cells.extend_from_slice(row);
                cells.extend(simulation.time());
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
        check_room(&self.0, WORKING_COPIES).map_err(raised)?;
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
        check_room(&self.0, WORKING_COPIES).map_err(raised)?;
        Ok(Statistics(baumwelch::Statistics::zero(&self.0)))
    }

    /// The same statistics, with their moments taken about this model's means.
    fn recentred(&self, statistics: &Statistics) -> PyResult<Statistics> {
        let mut moved = statistics.copy()?;
        moved.recentre(&self.0).map_err(raised)?;
        Ok(Statistics(moved))
    }

    /// The emissions' statistics where the states have these posteriors; the chain's are zero.
    fn emission_statistics(
        &self,
        py: Python<'_>,
        data: &Data,
        posteriors: Numbers,
    ) -> PyResult<Statistics> {
        let posteriors = posteriors.0.values();
        data.run(py, |engine, data| engine.emission_statistics(&self.0, data, posteriors))
            .map(Statistics)
    }
}
