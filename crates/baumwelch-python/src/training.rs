//! Training: the search for a start, the loop, and online EM.

use std::ops::Range;

use baumwelch::{Control, Hmm, Progress, Stage, Stop, Subsample};
use pyo3::prelude::*;

use crate::call::{Call, detached, from_json, raised, to_json};
use crate::data::{Data, Lengths};
use crate::model::{Letters, Model};
use crate::statistics::Statistics;

#[pyclass(frozen, module = "baumwelch._core")]
pub(crate) struct Training(baumwelch::Training);

#[pyclass(frozen, get_all, module = "baumwelch._core")]
pub(crate) struct Fit {
    model: Py<Model>,
    history: Vec<f64>,
    reached_cap: bool,
    unvisited: Vec<usize>,
    collapsed: Vec<usize>,
}

impl Fit {
    fn new(py: Python<'_>, fit: baumwelch::Fit) -> PyResult<Self> {
        let baumwelch::Fit { model, history, stop, unvisited, collapsed, .. } = fit;
        let (model, reached_cap) = (Py::new(py, Model(model))?, stop == Stop::IterationCap);
        Ok(Self { model, history, reached_cap, unvisited, collapsed })
    }
}

/// Passes the objective of each iteration to `monitor`, which answers whether to stop.
fn reporter(call: &Call, monitor: Option<&Py<PyAny>>) -> impl FnMut(&Progress) -> Control {
    move |progress| {
        let Some(monitor) = monitor.filter(|_| progress.stage == Stage::Train) else {
            return Control::Continue;
        };
        match call.python(|py| monitor.bind(py).call1((progress.objective,))?.is_truthy()) {
            Ok(false) => Control::Continue,
            Ok(true) => Control::Finish,
            Err(_) => Control::Cancel,
        }
    }
}

#[pymethods]
impl Training {
    #[new]
    #[pyo3(signature = (initialise, update, max_iterations, tolerance, seed, starts=None, accelerate=false, score_last=false))]
    #[allow(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn new(
        initialise: Letters,
        update: Letters,
        max_iterations: usize,
        tolerance: Option<f64>,
        seed: u64,
        starts: Option<usize>,
        accelerate: bool,
        score_last: bool,
    ) -> Self {
        Self(baumwelch::Training {
            initialise: initialise.0,
            update: update.0,
            max_iterations,
            tolerance,
            seed,
            starts,
            accelerate,
            score_last,
            ..Default::default()
        })
    }

    #[pyo3(signature = (model, data, monitor=None))]
    fn fit(
        &self,
        py: Python<'_>,
        model: &Model,
        data: &Data,
        monitor: Option<Py<PyAny>>,
    ) -> PyResult<Fit> {
        let fit = detached(py, data.threads, |engine, call| {
            let progress = reporter(call, monitor.as_ref());
            self.0.fit_with(engine, model.0.clone(), data.dataset(), progress)
        });
        Fit::new(py, fit?)
    }

    /// Searches for a start on `sample`, then iterates on the statistics that `e_step` returns.
    fn fit_from(
        &self,
        py: Python<'_>,
        model: &Model,
        sample: Option<&Data>,
        e_step: Py<PyAny>,
        monitor: Option<Py<PyAny>>,
    ) -> PyResult<Fit> {
        let fit = detached(py, sample.map_or(1, |sample| sample.threads), |engine, call| {
            let source = |model: &Hmm| {
                call.python(|py| {
                    let statistics = e_step.bind(py).call1((Model(model.clone()),))?;
                    Ok(statistics.cast::<Statistics>()?.get().0.clone())
                })
            };
            let (sample, progress) = (sample.map(Data::dataset), reporter(call, monitor.as_ref()));
            self.0.fit_from(engine, model.0.clone(), sample, source, progress)
        });
        Fit::new(py, fit?)
    }

    fn first_start(&self, py: Python<'_>, model: &Model, data: &Data) -> PyResult<Model> {
        data.run(py, |engine, data| self.0.first_start(engine, model.0.clone(), data)).map(Model)
    }

    fn random_start(&self, py: Python<'_>, model: &Model, data: &Data) -> PyResult<Model> {
        data.run(py, |engine, data| self.0.random_start(engine, model.0.clone(), data)).map(Model)
    }

    /// The pieces of each sequence on which the search would compare starts. `counted` marks the
    /// sequences with any weight, and `hints` has the start and the end of each run of rows with
    /// a known state or uneven state priors, in order.
    fn sample_pieces(
        &self,
        model: &Model,
        lengths: Lengths,
        counted: Vec<bool>,
        hints: Vec<(usize, usize)>,
    ) -> Vec<Vec<(usize, usize)>> {
        let has_hints = |rows: Range<usize>| {
            let next = hints.partition_point(|&(_, end)| end <= rows.start);
            hints.get(next).is_some_and(|&(start, _)| start < rows.end)
        };
        let sample =
            Subsample::pieces(&self.0, &model.0, lengths.0.into_iter().zip(counted), has_hints);
        let bounds = |rows: &Range<usize>| (rows.start, rows.end);
        sample.iter().map(|pieces| pieces.iter().map(bounds).collect()).collect()
    }
}

/// The running average of online EM.
#[pyclass(module = "baumwelch._core")]
pub(crate) struct Online(baumwelch::Online);

#[pymethods]
impl Online {
    /// The model before the first step stands for `rows` rows.
    #[new]
    #[pyo3(signature = (decay=None, rows=1.0))]
    fn new(decay: Option<f64>, rows: f64) -> PyResult<Self> {
        let online = decay.map(baumwelch::Online::new).transpose().map_err(raised)?;
        Ok(Self(online.unwrap_or_default().after(rows)))
    }

    fn __getstate__(&self) -> PyResult<String> {
        to_json(&self.0)
    }

    fn __setstate__(&mut self, json: &str) -> PyResult<()> {
        from_json(json).map(|online| self.0 = online)
    }

    /// The updated model, its unvisited states and its collapsed ones.
    fn step(
        &mut self,
        model: &Model,
        batch: &Statistics,
        update: Letters,
    ) -> PyResult<(Model, Vec<usize>, Vec<usize>)> {
        let mut model = model.0.clone();
        let step = self.0.step(&mut model, &batch.0, update.0).map_err(raised)?;
        Ok((Model(model), step.unvisited, step.collapsed))
    }
}
