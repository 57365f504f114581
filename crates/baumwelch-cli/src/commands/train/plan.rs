//! What `train` is to fit, and the fitting itself.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use baumwelch::emission::Link;
use baumwelch::{
    Candidate, Control, Criterion, Engine, Error, Hmm, Params, Progress, Stage, Training,
};

use super::checkpoint::{self, Checkpoint, Point};
use super::{new_model, priors, result, timed};
use crate::arguments::Train;
use crate::bind::{self, Data, Family};
use crate::options::{InputNotes, Kind, Reading};
use crate::output::text::{counted, label, quoted_list};
use crate::read::table::same_name;
use crate::saved::{Notes, Outcome, TrainingNotes};
use crate::session::{Session, style};

/// A model, and how its training went.
pub type Trained = (Hmm, TrainingNotes);

/// The data, and the models to fit to them.
pub struct Plan<'a> {
    options: &'a Train,
    pub data: Data,
    pub states: RangeInclusive<usize>,
    known_states: Vec<String>,
    given: Option<Hmm>,
}

impl<'a> Plan<'a> {
    pub fn read(session: &Session, options: &'a Train) -> Result<Self> {
        let given = options.shape.init.as_ref().map(Hmm::load).transpose()?;
        let (data, known_states) = match &given {
            Some(model) => {
                (bind::load::for_model(session, model, &options.reading, false)?, Vec::new())
            }
            None => {
                let ((reading, families), shape) = (timed::columns(options)?, &options.shape);
                let (covariates, panel) =
                    (shape.covariate_columns()?, shape.timing.panel(str::to_owned));
                bind::load::for_new_model(
                    session,
                    &reading,
                    &families,
                    &covariates,
                    panel.as_ref(),
                )?
            }
        };
        let implied = given.as_ref().map_or(known_states.len(), Hmm::n_states);
        let states = options.states.clone().unwrap_or(implied..=implied);
        ensure!(
            given.is_none() || states == (implied..=implied),
            "the model of --init has {}",
            counted(implied, "state")
        );
        ensure!(*states.start() > 0, "the state column is empty; say --states");
        let parts: Vec<_> = data.parts.iter().map(|part| describe(part, data.kind)).collect();
        session.note(format_args!("Read {}: {}.", data.size(), parts.join("; ")));
        let is_plain = |part: &&bind::Part| {
            let mut of_states = options.shape.timing.categorical_columns();
            Link::of(part.family.name).is_none()
                && !of_states.any(|it| same_name(it, &part.columns[0]))
        };
        let plain = Vec::from_iter(data.parts.iter().filter(is_plain));
        if (options.shape.lags > 0 || !options.shape.covariates.is_empty())
            && (1..data.parts.len()).contains(&plain.len())
        {
            let columns = Vec::from_iter(plain.iter().flat_map(|part| &part.columns));
            session.note(format_args!(
                "Covariates and lags do not apply to {}, whose family has no link.",
                quoted_list(&columns)
            ));
        }
        Ok(Self { options, data, states, known_states, given })
    }

    /// The untrained model of this many states, with all that later commands need to know.
    pub fn model(&self, states: usize) -> Result<Hmm> {
        let Train { reading, shape, priors, choice, .. } = self.options;
        let mut model = match &self.given {
            Some(given) => given.clone(),
            None => new_model::blank(states, &self.known_states, &self.data, shape)
                .map_err(Family::respell)?,
        };
        priors::set(&mut model, &self.data.parts, priors)?;
        model.column_names = self.data.parts.iter().flat_map(|part| part.columns.clone()).collect();
        model = timed::apply(model, self.options)?;
        model.chain.stationary_start |= shape.stationary;
        // A lone state is never left, so at the bottom of a range it stays plain.
        if states > 1 || *self.states.end() == 1 {
            new_model::add_durations(&mut model, &shape.durations)?;
        }
        model.fixed = shape.fix.clone();
        if !shape.shared.is_empty() {
            model.shared = shape.shared.clone();
        }
        if choice.variational {
            model = model.into_variational().map_err(|it| Family::respell(it.into()))?;
        }
        model.validate()?;
        let earlier = InputNotes::of(&model).unwrap_or_default();
        let notes = InputNotes {
            format: Some(self.data.kind),
            by: (self.data.kind == Kind::Text)
                .then(|| reading.by.or(earlier.by).unwrap_or_default()),
            case: reading.case.or(earlier.case),
            sequence_column: self.data.sequence_column.clone(),
            order: reading.order.or(earlier.order),
            decimal: reading.decimal.or(earlier.decimal),
            empty_rows: reading.empty_rows.or(earlier.empty_rows),
        };
        notes.attach(&mut model)?;
        model.metadata.remove(TrainingNotes::KEY);
        checkpoint::strip(&mut model);
        Ok(model)
    }

    pub fn held_out(&self, session: &Session) -> Result<Option<Data>> {
        let files = self.options.choice.held_out.clone();
        if files.is_empty() {
            return Ok(None);
        }
        let reading = Reading { files, columns: Vec::new(), ..self.options.reading.clone() };
        let model = self.model(*self.states.start())?;
        let data = bind::load::for_model(session, &model, &reading, false)?;
        // A fault that came up during a fit would be blamed on the training data.
        session.engine.score(&model, &data.dataset()?).map_err(|error| data.explain(error))?;
        Ok(Some(data))
    }

    pub fn training(&self) -> Training {
        let (effort, usual) = (&self.options.effort, Training::default());
        Training {
            initialise: match self.given {
                None => Params::all(),
                Some(_) if self.options.shape.durations.is_empty() => Params::empty(),
                Some(_) => Params::DURATIONS,
            },
            max_iterations: effort.iterations.map_or(usual.max_iterations, |most| most as usize),
            tolerance: effort.tolerance.map(|it| if it == 0.0 { f64::NEG_INFINITY } else { it }),
            seed: effort.seed,
            starts: effort.starts.map(usize::from),
            smoothing: !self.options.priors.no_smoothing,
            accelerate: effort.accelerate,
            ..usual
        }
    }

    /// The finished fits and, after an interruption, the latest model of the next one.
    pub fn fit_all(
        &self,
        session: &Session,
        engine: &Engine,
        criterion: Criterion,
        checkpoint: &mut Checkpoint,
    ) -> Result<(Vec<Candidate>, Option<Trained>)> {
        let dataset = self.data.dataset()?;
        let mut candidates = Vec::new();
        for (index, states) in self.states.clone().enumerate() {
            let (model, resume) = match checkpoint.points.get(index).cloned() {
                Some(point) => (point.model, Some(point.earlier)),
                None => (self.model(states)?, None),
            };
            let training = Training { resume, ..self.training() };
            let bar = session.spinner("searching for a start");
            bar.set_style(style("{spinner} {elapsed} {prefix} [{bar:20}] {wide_msg}"));
            bar.set_prefix(counted(states, "state"));
            bar.set_length(training.max_iterations as u64);
            // The best start while the search lasts, and then the latest model's scores.
            let (mut best_start, mut objective, mut likelihood) = (None, None, None);
            let mut report = |progress: &Progress| {
                if progress.stage == Stage::Search {
                    best_start = Some(progress.model.clone());
                    return Control::Continue;
                }
                objective = Some(progress.objective);
                likelihood =
                    progress.model.variational.is_none().then_some(progress.log_likelihood);
                bar.set_position(progress.iteration as u64);
                let Progress { iteration, objective, .. } = progress;
                bar.set_message(format!("iteration {iteration}: {objective:.4}"));
                checkpoint.record(index, progress);
                Control::Continue
            };
            match training.candidate(engine, model, &dataset, criterion, &mut report) {
                Ok(candidate) => candidates.push(candidate),
                Err(Error::Interrupted) => {
                    let (model, history) = match checkpoint.points.get(index).cloned() {
                        Some(Point { model, earlier }) => (Some(model), earlier),
                        None => (best_start, Vec::new()),
                    };
                    let history = history.into_iter().chain(objective).collect();
                    let notes = self.notes(Outcome::Interrupted, likelihood, history);
                    return Ok((candidates, model.map(|model| (model, notes))));
                }
                Err(error) => return Err(self.data.explain(error)),
            }
        }
        Ok((candidates, None))
    }

    pub fn finished(&self, Candidate { fit, .. }: &Candidate) -> Trained {
        let converged = fit.stop == baumwelch::Stop::Converged;
        let outcome = if converged { Outcome::Converged } else { Outcome::IterationLimit };
        result::warn(fit, self.options);
        let notes = self.notes(outcome, fit.log_likelihood, fit.history.clone());
        let (lower_bound, absorbing) = (fit.lower_bound(), fit.absorbing.clone());
        (fit.model.clone(), TrainingNotes { lower_bound, absorbing, ..notes })
    }

    fn notes(
        &self,
        outcome: Outcome,
        log_likelihood: Option<f64>,
        history: Vec<f64>,
    ) -> TrainingNotes {
        let (steps, sequences) = (self.data.sequences.steps(), self.data.sequences.lengths.len());
        let (seed, absorbing) = (self.options.effort.seed, Vec::new());
        TrainingNotes {
            steps,
            sequences,
            seed,
            outcome,
            log_likelihood,
            lower_bound: None,
            history,
            absorbing,
        }
    }
}

/// Such as "flow, vibration are gaussian".
fn describe(bind::Part { family, columns, symbols }: &bind::Part, kind: Kind) -> String {
    let symbols = counted(symbols.len(), "symbol");
    if kind != Kind::Table {
        symbols
    } else if family.reads_labels() {
        format!("{} is {family} with {symbols}", label(&columns[0]))
    } else {
        let verb = if columns.len() == 1 { "is" } else { "are" };
        format!("{} {verb} {family}", quoted_list(columns).replace('"', ""))
    }
}
