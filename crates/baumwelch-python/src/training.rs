//! Training: the search for a start, and the loop.

use std::ops::Range;

use baumwelch::{Control, CovariateSpread, Dataset, Hmm, Progress, Source, Stage, Stop, Subsample};
use pyo3::prelude::*;

use crate::call::{Call, detached, from_json};
use crate::data::{Data, Lengths, Piece};
use crate::model::{Model, copy};
use crate::names::{Letters, Selectors};
use crate::online::Online;
use crate::statistics::Statistics;

#[pyclass(frozen, module = "baumwelch._core")]
pub(crate) struct Training(pub baumwelch::Training);

#[pyclass(frozen, get_all, module = "baumwelch._core")]
pub(crate) struct Fit {
    model: Py<Model>,
    history: Vec<f64>,
    reached_cap: bool,
    unvisited: Vec<usize>,
    collapsed: Vec<usize>,
    /// Sentences on any slopes that have run away.
    runaway: Vec<String>,
    /// Where online EM would go on from.
    online: Online,
}

impl Fit {
    pub(crate) fn new(py: Python<'_>, fit: baumwelch::Fit) -> PyResult<Self> {
        let online = Online(baumwelch::Online::default().after_fit(&fit));
        let runaway = fit.runaway_warnings();
        let baumwelch::Fit { model, history, stop, unvisited, collapsed, .. } = fit;
        let (model, reached_cap) = (Py::new(py, Model(model))?, stop == Stop::IterationCap);
        Ok(Self { model, history, reached_cap, unvisited, collapsed, runaway, online })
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
        let model = Model(copy(model)?);
        self.0.python(|py| {
            self.1.bind(py).call_method1("e_step", (model,))?.cast::<Statistics>()?.get().copy()
        })
    }

    fn worst_stretches(&mut self, model: &Hmm) -> baumwelch::Result<Vec<Dataset<'static>>> {
        let model = Model(copy(model)?);
        let found: Vec<Py<Data>> = self
            .0
            .python(|py| self.1.call_method1(py, "worst_stretches", (model,))?.extract(py))?;
        let owned = |data: &Py<Data>| Dataset::concat(std::slice::from_ref(data.get().dataset()));
        found.iter().map(owned).collect()
    }

    fn covariate_spread(&mut self, model: &Hmm) -> baumwelch::Result<Option<CovariateSpread>> {
        let model = Model(copy(model)?);
        let spreads: Vec<CovariateSpread> = self.0.python(|py| {
            let texts = self.1.call_method1(py, "covariate_spreads", (model,))?;
            texts.extract::<Vec<String>>(py)?.iter().map(|text| from_json(text)).collect()
        })?;
        Ok(spreads.into_iter().reduce(|mut total, spread| {
            total.add(&spread);
            total
        }))
    }
}

#[pymethods]
impl Training {
    #[new]
    #[pyo3(signature = (initialise, update, max_iterations, tolerance, seed, supplied=Selectors::default(), starts=None, accelerate=false, smoothing=true, score_last=false))]
    #[allow(clippy::too_many_arguments, reason = "each is a setting")]
    fn new(
        initialise: Letters,
        update: Letters,
        max_iterations: usize,
        tolerance: Option<f64>,
        seed: u64,
        supplied: Selectors,
        starts: Option<usize>,
        accelerate: bool,
        smoothing: bool,
        score_last: bool,
    ) -> Self {
        Self(baumwelch::Training {
            initialise: initialise.0,
            supplied: supplied.0,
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
            self.0.fit_with(engine, copy(&model.0)?, data.dataset(), progress)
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
            self.0.fit_from(engine, copy(&model.0)?, sample, source, progress)
        });
        Fit::new(py, fit?)
    }

    fn first_start(&self, py: Python<'_>, model: &Model, data: &Data) -> PyResult<Model> {
        data.run(py, |engine, data| self.0.first_start(engine, copy(&model.0)?, data)).map(Model)
    }

    fn random_start(&self, py: Python<'_>, model: &Model, data: &Data) -> PyResult<Model> {
        data.run(py, |engine, data| self.0.random_start(engine, copy(&model.0)?, data)).map(Model)
    }

    /// The pieces of each sequence on which the search would compare starts. `counted` marks the
    /// sequences with any weight, and `hints` has the start and the end of each run of rows with
    /// a known state or uneven state priors, in order.
    fn sample_pieces(
        &self,
        model: &Model,
        lengths: Lengths,
        counted: Vec<bool>,
        hints: Vec<Piece>,
    ) -> Vec<Vec<Piece>> {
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
