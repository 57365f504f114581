//! Training: the search for a start, the loop, and online EM.

use std::ops::Range;

use baumwelch::{Control, Dataset, Hmm, Progress, Source, Stage, Stop, Subsample};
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
    /// Where online EM would go on from.
    online: Online,
}

impl Fit {
    fn new(py: Python<'_>, fit: baumwelch::Fit) -> PyResult<Self> {
        let online = Online(baumwelch::Online::default().after_fit(&fit));
        let baumwelch::Fit { model, history, stop, unvisited, collapsed, .. } = fit;
        let (model, reached_cap) = (Py::new(py, Model(model))?, stop == Stop::IterationCap);
        Ok(Self { model, history, reached_cap, unvisited, collapsed, online })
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

/// Data in parts, as `baumwelch._shards.Shards` has them.
struct Shards<'a>(&'a Call, &'a Py<PyAny>);

impl Source for Shards<'_> {
    fn e_step(&mut self, model: &Hmm) -> baumwelch::Result<baumwelch::Statistics> {
        self.0.python(|py| {
            let statistics = self.1.bind(py).call_method1("e_step", (Model(model.clone()),))?;
            Ok(statistics.cast::<Statistics>()?.get().0.clone())
        })
    }

    fn worst_stretches(&mut self, model: &Hmm) -> baumwelch::Result<Vec<Dataset<'static>>> {
        self.0.python(|py| {
            let found = self.1.bind(py).call_method1("worst_stretches", (Model(model.clone()),))?;
            let copy = |data: &Bound<Data>| {
                Dataset::concat(std::slice::from_ref(data.get().dataset())).map_err(raised)
            };
            found.extract::<Vec<Bound<Data>>>()?.iter().map(copy).collect()
        })
    }
}

#[pymethods]
impl Training {
    #[new]
    #[pyo3(signature = (initialise, update, max_iterations, tolerance, seed, starts=None, accelerate=false, smoothing=true, score_last=false))]
    #[allow(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn new(
        initialise: Letters,
        update: Letters,
        max_iterations: usize,
        tolerance: Option<f64>,
        seed: u64,
        starts: Option<usize>,
        accelerate: bool,
        smoothing: bool,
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
            smoothing,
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

    /// Searches for a start on `sample`, then iterates on the statistics of `shards`.
    fn fit_from(
        &self,
        py: Python<'_>,
        model: &Model,
        sample: Option<&Data>,
        shards: Py<PyAny>,
        monitor: Option<Py<PyAny>>,
    ) -> PyResult<Fit> {
        let fit = detached(py, sample.map_or(1, |sample| sample.threads), |engine, call| {
            let source = Shards(call, &shards);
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

/// The running average of online EM, with the smoothing and the last row that it goes on from.
#[pyclass(frozen, module = "baumwelch._core")]
#[derive(Clone)]
pub(crate) struct Online(pub baumwelch::Online);

#[pymethods]
impl Online {
    #[new]
    #[pyo3(signature = (json=None))]
    fn new(json: Option<&str>) -> PyResult<Self> {
        Ok(Self(json.map(from_json).transpose()?.unwrap_or_default()))
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((to_json(&self.0)?,))
    }

    /// A fresh average, in which the model so far stands for `rows` rows.
    #[pyo3(signature = (rows, sequences=None))]
    fn after(&self, rows: f64, sequences: Option<f64>) -> Self {
        Self(self.0.clone().after_sequences(rows, sequences.unwrap_or(rows)))
    }

    /// The average after one more batch, and the updated model with its unvisited and collapsed states.
    #[allow(clippy::type_complexity, reason = "Python unpacks it")]
    fn update(
        &self,
        py: Python<'_>,
        model: &Model,
        batch: &Data,
        update: Letters,
        decay: Option<f64>,
        continues: bool,
    ) -> PyResult<(Self, (Model, Vec<usize>, Vec<usize>))> {
        let (mut online, mut model) = (self.0.clone(), model.0.clone());
        if let Some(decay) = decay {
            online = online.with_decay(decay).map_err(raised)?;
        }
        let step = batch.run(py, |engine, batch| {
            online.update(engine, &mut model, batch, continues, update.0)
        })?;
        Ok((Self(online), (Model(model), step.unvisited, step.collapsed)))
    }
}
