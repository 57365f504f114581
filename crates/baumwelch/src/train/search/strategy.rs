//! The search's plan.
//!
//! Diverse starts race on a small sample. If enough of them agree on the best model, that is it.
//! Otherwise the leaders are split and merged, round after round, until that stops helping. The best
//! few then meet on the whole sample, in exact arithmetic. Effort is counted in passes, never in
//! time, so neither threads nor the machine change the result.

use rand::SeedableRng;

use super::arena::Arena;
use super::explore::{Outcome, Record, Search};
use super::population::Finish;
use super::rare::add_rare_regimes;
use super::starts::{Recipe, Starter};
use crate::data::{Dataset, Support};
use crate::dynamics::Chain;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::math::Rng;
use crate::model::{Freedom, Hmm, Objective};
use crate::params::Params;
use crate::train::report::{Control, Progress};
use crate::train::settings::Training;
use crate::train::source::Source;
use crate::train::subsample::Subsample;

/// The most passes that the winner gets before the iterations that are counted: in all, and for each
/// of those that is allowed.
const POLISHING_PASSES: usize = 400;
const PASSES_PER_ITERATION: usize = 4;
/// A fit that is allowed fewer iterations than this gets that much less of a search.
const FULL_EFFORT_ITERATIONS: f64 = 20.0;
/// From this many states, the winner is revived; and from this many, starts that disagree may all
/// have missed a regime.
const MANY_STATES: usize = 10;
const SEVERAL_STATES: usize = 6;

/// What a search has to go on.
pub(crate) struct SearchData<'a> {
    /// The part of the sample on which starts are made and first tried.
    pub trial: &'a Dataset<'a>,
    pub sample: &'a Dataset<'a>,
    /// All the data.
    pub source: &'a mut dyn Source,
}

/// The outcome of a search.
pub(crate) struct Found {
    pub model: Hmm,
    /// Whether the model has been through EM.
    pub trained: bool,
    pub cancelled: bool,
}

impl Training {
    pub(crate) fn search(
        &self,
        engine: &Engine,
        model: Hmm,
        SearchData { trial, sample, source }: SearchData,
        objective: &Objective,
        progress: &mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Found> {
        let (blanks, trial, mut rng) =
            (&self.blanks(&model)?, &trial.laid_out(), Rng::seed_from_u64(self.seed));
        let (supplied, trial_sample) = (blanks.held_kinds(), self.trial_sample(&model));
        // States can be exchanged, added and removed if nothing ties a state to its number.
        let is_free = Params::CHAIN.contains(supplied)
            && Params::START.contains(objective.free.held_kinds())
            && (supplied.is_empty() || !trial_sample.is_positional());
        let can_resize = is_free
            && model.n_states() > 1
            && !has_labels(&model, sample)
            && model.shared.iter().all(|it| it.states.is_empty());
        let effort = (self.max_iterations as f64 / FULL_EFFORT_ITERATIONS).clamp(0.2, 1.0);
        let arena_on = |data| {
            let arena = Arena::exact(engine, &model, data, objective).with_effort(effort);
            let is_wide = is_free && self.starts.is_none_or(|starts| starts > 2);
            if is_wide { arena.with_ensembles() } else { arena }
        };
        let (arena, sample) = (arena_on(trial), &sample.laid_out());
        let starter = Starter::new(engine, &model, trial, &mut rng);
        if arena.width() == 0 {
            return Ok(Found {
                model: starter.start(&model, blanks, 0, &mut rng)?,
                trained: false,
                cancelled: false,
            });
        }

        // The components of a mixture have optima of their own.
        let kinds = blanks.kinds(|_| true);
        let starts = self.starts.unwrap_or(match model.n_states() > 1 && !kinds.is_empty() {
            _ if kinds.contains(Params::WEIGHTS) => 2 * arena.width(),
            true => arena.width(),
            false => 1,
        });
        let mut search = Search {
            model: &model,
            blanks,
            objective,
            starter: &starter,
            progress,
            rng,
            can_resize,
            record: Record::default(),
        };
        let mut run = || {
            let outcome = search.explore(&arena, starts, 2 * trial.n_rows() <= sample.n_rows())?;
            if !search.record.best().is_finite() {
                return Ok(());
            }
            let whole = Arena::exact(engine, &model, sample, objective);
            if outcome == Outcome::NeedsRows {
                let larger = arena_on(sample);
                search.move_to(&larger, &arena)?;
                search.explore(&larger, 0, false)?;
            } else if trial.n_rows() < sample.n_rows() {
                search.move_to(&whole, &arena)?;
            }
            self.conclude(
                &mut search,
                [&arena, &whole],
                source,
                outcome == Outcome::Agreed,
                is_free,
            )
        };
        let (outcome, Record { mut leaders, start, control, .. }) = (run(), search.record);
        let cancelled = match outcome {
            Err(Error::Interrupted) if !leaders.is_empty() => control != Some(Control::Finish),
            outcome => outcome.map(|()| false)?,
        };

        // What EM made of the other parameters would not suit supplied emissions that it moved. And
        // where no start can explain the sample, the E-step on all the data will say why.
        let moved = |table| {
            !blanks.held_rows(table).is_empty()
                && blanks.held_rows(table) != objective.free.held_rows(table)
        };
        let trained = leaders[0].standing.is_finite()
            && !(Chain::SPECS.len()..blanks.tables.len()).any(moved);
        let mut found = start.filter(|_| !trained).unwrap_or_else(|| leaders.swap_remove(0).model);
        objective.constrain(&mut found);
        blanks.restore(&mut found, &model);
        Ok(Found { model: found, trained, cancelled })
    }

    /// Chooses the winner, trains it on the whole sample, and looks for what the sample lacks.
    fn conclude(
        &self,
        search: &mut Search,
        [trial, whole]: [&Arena; 2],
        source: &mut dyn Source,
        agreed: bool,
        is_free: bool,
    ) -> Result<()> {
        let (model, rows) = (search.model, whole.data.n_rows());
        let is_sampled = Subsample::new(self, model).may_be_partial(rows);
        if is_sampled && !agreed {
            search.consult(source, whole)?;
        }
        if is_free && model.n_states() >= MANY_STATES {
            search.revive(whole)?;
        }
        search.polish(whole, self.polishing(rows))?;

        let is_partial =
            trial.data.n_rows() < rows || self.trial_sample(model).may_be_partial(rows);
        let is_unsure = !agreed && model.n_states() >= SEVERAL_STATES;
        if search.can_resize && (is_partial || is_unsure) && search.record.best().is_finite() {
            let leader = &mut search.record.leaders[0].model;
            let changed =
                add_rare_regimes(trial, search.objective, leader, source, &mut search.rng)?;
            // Polishing on a part of the data could lose the new regime again.
            if changed && !is_sampled {
                search.polish(whole, self.polishing(rows))?;
            }
        }
        Ok(())
    }

    /// When the polishing of a winner on this many `rows` ends.
    pub(crate) fn polishing(&self, rows: usize) -> Finish {
        let tolerance = self.tolerance.filter(|&it| it > 0.0);
        let tolerance = tolerance.unwrap_or(Self::default_tolerance(rows as f64));
        let passes = POLISHING_PASSES.min(self.max_iterations.saturating_mul(PASSES_PER_ITERATION));
        Finish { tolerance, ..Finish::after(passes) }
    }

    /// One start from clusters of the rows, with no search and no iterations.
    pub fn first_start(&self, engine: &Engine, model: Hmm, data: &Dataset) -> Result<Hmm> {
        self.one_start(engine, &model, data, |starter, blanks, rng| {
            starter.start(&model, blanks, 0, rng)
        })
    }

    /// One random start, with no search and no iterations.
    pub fn random_start(&self, engine: &Engine, model: Hmm, data: &Dataset) -> Result<Hmm> {
        self.one_start(engine, &model, data, |starter, blanks, rng| {
            starter.by_recipe(&model, blanks, Recipe::Random, false, rng)
        })
    }

    fn one_start(
        &self,
        engine: &Engine,
        model: &Hmm,
        data: &Dataset,
        make: impl Fn(&Starter, &Freedom, &mut Rng) -> Result<Hmm>,
    ) -> Result<Hmm> {
        model.validate()?;
        data.check(model, engine)?;
        let (trial, mut rng) = (self.trial_data(model, data)?, Rng::seed_from_u64(self.seed));
        make(&Starter::new(engine, model, &trial, &mut rng), &self.blanks(model)?, &mut rng)
    }

    /// The smaller sample on which starts are made and first tried.
    fn trial_sample(&self, model: &Hmm) -> Subsample {
        // Sticky states that emit much the same need many rows.
        let rows = (8192 * model.n_states()).min(1 << 15).min((1 << 25) / model.n_states());
        Subsample::of_size(self, model, rows.max(1 << 12))
    }

    /// That sample, with its sequences sorted by their contents so that their order has no bearing.
    pub(crate) fn trial_data(&self, model: &Hmm, sample: &Dataset) -> Result<Dataset<'static>> {
        let trial = self.trial_sample(model).of(sample)?;
        let data = trial.as_ref().unwrap_or(sample);
        let mut sequences: Vec<_> = data.sequences().collect();
        if sequences.len() > 1 {
            let cells = data.parts()[0].to_matrix();
            let bits = |rows: &std::ops::Range<usize>| {
                cells.values()[rows.start * cells.n_columns()..rows.end * cells.n_columns()].iter()
            };
            sequences.sort_by(|a, b| {
                bits(a)
                    .zip(bits(b))
                    .map(|(a, b)| a.total_cmp(b))
                    .find(|order| order.is_ne())
                    .unwrap_or(a.len().cmp(&b.len()))
            });
        }
        data.select(&sequences)
    }
}

/// Whether the data tell one state from another.
pub(crate) fn has_labels(model: &Hmm, data: &Dataset) -> bool {
    model.emissions.iter().any(|emission| emission.support() == Support::Logarithms)
        || data.has_hints()
}
