//! The search for a good start.
//!
//! Diverse starts race on a small sample, and the slower ones drop out. The leader is then
//! repaired: its least useful state is dropped and another is split in two, for as long as that
//! helps. The best few meet on the whole sample. Effort is counted in passes, never in time, and
//! every start has a random stream of its own, so threads do not change the result.

use rand::seq::IndexedRandom;
use rand::{Rng as _, SeedableRng};

use super::starts::Starter;
use super::trial::Trial;
use crate::data::Dataset;
use crate::dynamics::Chain;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::math::{Rng, normalise};
use crate::matrix::Matrix;
use crate::model::{Freedom, Hmm, Objective};
use crate::params::Params;
use crate::train::report::{Control, Progress, Stage};
use crate::train::settings::Training;
use crate::train::source::Source;

/// Passes in each round of the race. A third of the trials goes on to the next.
const RACE: [usize; 3] = [9, 18, 45];
/// The most states that one repair tries to drop, and to split.
const REPAIR_CHOICES: usize = 10;
/// Passes after dropping a state, and in the rounds of the race between splits.
const AFTER_DROP: usize = 3;
const AFTER_SPLIT: [usize; 2] = [6, 24];
/// Passes that repairs may spend for each start, and repairs that may fail in a row.
const REPAIR_PASSES: usize = 40;
const PATIENCE: usize = 2;
/// How many trials meet on the whole sample, and for how many passes.
const FINALISTS: usize = 3;
const FINAL: usize = 9;
/// The winner's last passes for each start. They go several times as far as plain ones after them.
const WINNER_PASSES: usize = 18;
/// The most rare regimes that are added from all the data, and the stretches tried for each.
const RARE_REGIMES: usize = 3;
const SEEDS: usize = 4;
/// The memory for all trials together, and the copies of its model that one holds.
const RUNNER_BYTES: usize = 1 << 30;
const RUNNER_COPIES: usize = 6;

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
    /// The part of `sample` on which starts are made and first tried.
    pub(crate) fn trial_data(&self, model: &Hmm, sample: &Dataset) -> Result<Dataset<'static>> {
        in_order(self.trial_sample(model).of(sample)?.as_ref().unwrap_or(sample))
    }

    pub(crate) fn search(
        &self,
        engine: &Engine,
        model: Hmm,
        SearchData { trial, sample, source }: SearchData,
        objective: &Objective,
        progress: &mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Found> {
        let blanks = &self.blanks(&model)?;
        let supplied = blanks.held_kinds();
        let trial = trial.laid_out();
        let mut rng = Rng::seed_from_u64(self.seed);
        let starter = Starter::new(engine, &model, &trial, blanks, &mut rng);
        let room = RUNNER_BYTES / (RUNNER_COPIES * model.bytes());
        if room == 0 {
            return Ok(Found {
                model: starter.start(0, &mut rng),
                trained: false,
                cancelled: false,
            });
        }
        let starts = self
            .starts
            .unwrap_or_else(|| default_starts(engine, &model, blanks.kinds(|_| true), &trial));

        let control = Control::Continue;
        let mut search = Search { engine, objective, progress, rng, passes: 0, rounds: 0, control };
        let mut trials = search.enter(starts.min(room), |index, rng| starter.start(index, rng))?;
        let is_free = Params::CHAIN.contains(supplied)
            && Params::START.contains(objective.free.held_kinds())
            && (supplied.is_empty() || !self.trial_sample(&model).is_positional())
            && room >= starts + 2 * REPAIR_CHOICES;
        let repairs = is_free && supplied.is_empty() && model.n_states() > 2;
        let mut outcome = search.compete(&mut trials, &starter, repairs, &sample.laid_out());
        let is_partial = trial.n_rows() < sample.n_rows()
            || self.trial_sample(&model).may_be_partial(sample.n_rows());
        if outcome.is_ok()
            && is_free
            && is_partial
            && model.n_states() > 1
            && trials[0].is_trained()
        {
            outcome = search.add_rare_regimes(&mut trials[0], &model, &trial, source);
        }
        let cancelled = match outcome {
            Err(Error::Interrupted) => search.control != Control::Finish,
            outcome => outcome.map(|()| false)?,
        };

        // What EM made of the other parameters would not suit supplied emissions. And where no
        // start can explain the sample, the E-step on all the data will say why.
        let winner = trials.swap_remove(0);
        let moved = (0..blanks.tables.len()).skip(Chain::SPECS.len()).any(|table| {
            blanks.held_rows(table) != objective.free.held_rows(table)
                && !blanks.held_rows(table).is_empty()
        });
        let trained = winner.is_trained() && !moved;
        let mut found = if trained { winner.smoothed_model() } else { winner.start };
        objective.constrain(&mut found);
        blanks.restore(&mut found, &model);
        Ok(Found { model: found, trained, cancelled })
    }
}

/// Plenty, unless there is little to choose or a pass is so dear that they would take long.
fn default_starts(engine: &Engine, model: &Hmm, blank: Params, trial: &Dataset) -> usize {
    /// Multiply-adds in one pass of every start.
    const WORK: usize = 900_000_000;
    let states = model.n_states();
    if states == 1 && !blank.contains(Params::WEIGHTS) {
        return 1;
    }
    if !blank.intersects(Params::LOCATIONS) {
        return 4;
    }
    let emissions =
        model.emissions.iter().map(|emission| emission.family().evaluator(engine.isa()).cost());
    let pass = trial.n_rows() * states * (3 * states + 2 * emissions.sum::<usize>());
    (WORK / pass).clamp(4, 24)
}

/// Runs fields of trials, each kept in order of rank. Any answer but "continue" interrupts it.
struct Search<'a> {
    engine: &'a Engine,
    objective: &'a Objective,
    progress: &'a mut dyn FnMut(&Progress) -> Control,
    rng: Rng,
    passes: usize,
    rounds: usize,
    control: Control,
}

impl<'a> Search<'a> {
    fn compete(
        &mut self,
        trials: &mut Vec<Trial<'a>>,
        starter: &Starter,
        repairs: bool,
        sample: &Dataset,
    ) -> Result<()> {
        let starts = trials.len();
        for (round, passes) in (0..).zip(RACE) {
            self.run(trials, starter.data, starts.div_ceil(3usize.pow(round)), passes)?;
            self.report(trials)?;
        }
        let (last_pass, mut failures) = (self.passes + (starts - 1) * REPAIR_PASSES, 0);
        while repairs && failures < PATIENCE && self.passes < last_pass && trials[0].is_trained() {
            let before = trials[0].standing();
            trials.extend(self.repair(&trials[0], starter, failures)?);
            rank(trials);
            self.run(trials, starter.data, 2, AFTER_SPLIT[1])?;
            self.report(trials)?;
            failures = if trials[0].standing() > before + 1.0 { 0 } else { failures + 1 };
        }
        if starter.data.n_rows() < sample.n_rows() {
            trials.dedup_by(|next, better| better.standing() <= next.standing() + 0.1);
            trials.truncate(FINALISTS);
            trials.iter_mut().try_for_each(Trial::move_on)?;
            self.run(trials, sample, FINALISTS, FINAL)?;
            self.report(trials)?;
        }
        self.run(&mut trials[..1], sample, 1, (starts + 4) * WINNER_PASSES)
    }

    /// Looks in all the data for stretches that `leader` explains badly, and gives them a state
    /// if that raises the objective on all the data.
    fn add_rare_regimes(
        &mut self,
        leader: &mut Trial<'a>,
        blank: &Hmm,
        trial: &Dataset,
        source: &mut dyn Source,
    ) -> Result<()> {
        let (engine, objective) = (self.engine, self.objective);
        for _ in 0..RARE_REGIMES {
            let model = leader.smoothed_model();
            let stretches = source.worst_stretches(&model)?;
            if stretches.is_empty() {
                break;
            }
            let stretches = engine.worst_stretches(&model, &Dataset::concat(&stretches)?)?;
            let statistics = source.e_step(&model)?;

            // The trial sample stands for all the other rows.
            let stands_for =
                (statistics.n_rows() - stretches.weighted_rows()) / trial.weighted_rows();
            let weights = (0..trial.n_sequences()).map(|s| stands_for.max(1.0) * trial.weight(s));
            let others = trial.clone().with_weights(weights.collect::<Vec<_>>())?;
            let data = Dataset::concat(&[stretches.clone(), others])?;
            let data = data.laid_out();
            let Some((smaller, spare)) = self.drop_state(leader, &data, 0)? else { break };
            let path = engine.sample_paths(&smaller.em.model, &data, 1, self.rng.next_u64())?;
            let logs = engine.log_likelihoods(&model, &stretches)?;
            let seeds: Vec<_> = stretches.sequences().take(SEEDS).collect();
            let all = Freedom::new(blank, Params::all(), &[])?;
            let starter = Starter::new(engine, blank, &data, &all, &mut self.rng);
            let mut trials = self.enter(seeds.len(), |index, rng| {
                // The regime may fill only a part of its stretch.
                let best = |&row: &usize| logs[row].iter().copied().fold(f64::MIN, f64::max);
                let mut rows: Vec<usize> = seeds[index].clone().collect();
                rows.sort_by(|a, b| best(a).total_cmp(&best(b)));
                starter.seed(&path, &rows[..rows.len().div_ceil(1 + index)], spare, rng)
            })?;
            self.run(&mut trials, &data, SEEDS, AFTER_SPLIT[0])?;
            self.run(&mut trials, &data, 1, AFTER_SPLIT[1])?;
            let challenger = trials.swap_remove(0);
            if challenger.standing() <= engine.score(&model, &data)? + objective.log_prior(&model) {
                break;
            }

            // The two were fitted to samples of different sizes, so each first takes an iteration.
            let mut next_objective = |mut model: Hmm, statistics: Option<_>| {
                let statistics = statistics.map_or_else(|| source.e_step(&model), Ok)?;
                objective.m_step(&mut model, &statistics)?;
                let luck = objective.luck(&model, &statistics.visits());
                Ok::<_, Error>(source.score(&model)? + objective.log_prior(&model) - luck)
            };
            if next_objective(challenger.smoothed_model(), None)?
                <= next_objective(model, Some(statistics))? + 1.0
            {
                break;
            }
            *leader = challenger;
        }
        Ok(())
    }

    /// The leader without the state that it misses least, or with `rank` above 0 one that it
    /// misses more, and that state.
    fn drop_state(
        &mut self,
        leader: &Trial,
        data: &Dataset,
        rank: usize,
    ) -> Result<Option<(Trial<'a>, u16)>> {
        let (visits, model) = (leader.visits(), leader.smoothed_model());
        let mut states: Vec<usize> = (0..visits.len()).collect();
        states.sort_by(|&a, &b| visits[a].total_cmp(&visits[b]));
        let choices = states.len().min(REPAIR_CHOICES);
        let mut drops = self.enter(choices, |index, _| without(&model, states[index]))?;
        self.run(&mut drops, data, choices, AFTER_DROP)?;
        let smaller = drops.into_iter().nth(rank).filter(Trial::is_trained);
        Ok(smaller
            .map(|smaller| (states[smaller.index] as u16, smaller))
            .map(|(state, smaller)| (smaller, state)))
    }

    /// Moves a state of the leader from where it helps least to where it helps more. EM cannot:
    /// it leaves two states sharing one regime while another state covers two.
    fn repair(
        &mut self,
        leader: &Trial,
        starter: &Starter,
        attempt: usize,
    ) -> Result<Option<Trial<'a>>> {
        let data = starter.data;
        let Some((smaller, spare)) = self.drop_state(leader, data, attempt)? else {
            return Ok(None);
        };
        let states: Vec<usize> =
            (0..leader.start.n_states()).filter(|&state| state != usize::from(spare)).collect();
        let path = self.engine.sample_paths(&smaller.em.model, data, 1, self.rng.next_u64())?;

        let visits = smaller.visits();
        let weight = |&state: &usize| visits[state] + f64::MIN_POSITIVE;
        let parents = states.sample_weighted(&mut self.rng, REPAIR_CHOICES, weight);
        let parents: Vec<u16> = parents.into_iter().flatten().map(|&state| state as u16).collect();
        let count = parents.len().max(4);
        let mut splits = self.enter(count, |index, rng| {
            starter.split(&path, parents[index % parents.len()], spare, rng)
        })?;
        self.run(&mut splits, data, count, AFTER_SPLIT[0])?;
        self.run(&mut splits, data, 2, AFTER_SPLIT[1])?;
        Ok(splits.into_iter().next())
    }

    /// A trials of `count` trials.
    fn enter(
        &mut self,
        count: usize,
        start: impl Fn(usize, &mut Rng) -> Hmm + Sync,
    ) -> Result<Vec<Trial<'a>>> {
        let (engine, seed, objective) = (self.engine, self.rng.next_u64(), self.objective);
        let trials = engine.map(0..count, |index| {
            engine.check_interrupt()?;
            let mut rng = Rng::seed_from_u64(seed);
            rng.set_stream(index as u64);
            Trial::new(index, start(index, &mut rng), objective)
        });
        trials.into_iter().collect()
    }

    /// Gives each of the first `count` trials about `passes` passes, then ranks them all.
    fn run(
        &mut self,
        trials: &mut [Trial],
        data: &Dataset,
        count: usize,
        passes: usize,
    ) -> Result<()> {
        let total = |trials: &[Trial]| trials.iter().map(|trial| trial.em.passes).sum::<usize>();
        let before = total(trials);
        let running: Vec<_> = trials.iter_mut().take(count).filter(|r| !r.converged).collect();
        let engine = if running.len() > 1 { &self.engine.sequential() } else { self.engine };
        let outcomes = self.engine.map(running, |trial| trial.run(engine, data, passes));
        self.passes += total(trials) - before;
        rank(trials);
        outcomes.into_iter().collect()
    }

    fn report(&mut self, trials: &[Trial]) -> Result<()> {
        self.control = (self.progress)(&Progress {
            stage: Stage::Search,
            iteration: self.rounds,
            objective: trials[0].em.height(),
            log_likelihood: trials[0].em.height() - self.objective.log_prior(&trials[0].em.model),
            model: &trials[0].smoothed_model(),
            earlier: &[],
        });
        self.rounds += 1;
        if self.control == Control::Continue { Ok(()) } else { Err(Error::Interrupted) }
    }
}

/// The sequences sorted by their contents, so that their order has no bearing on the starts.
fn in_order(data: &Dataset) -> Result<Dataset<'static>> {
    let part = &data.parts()[0];
    let mut cells = Matrix::filled(data.n_rows(), part.width(), 0.0);
    cells.rows_mut().enumerate().for_each(|(row, cells)| part.read_row(row, cells));
    let mut sequences: Vec<_> = data.sequences().collect();
    sequences.sort_by(|a, b| {
        let [a, b] =
            [a, b].map(|rows| &cells.values()[rows.start * part.width()..rows.end * part.width()]);
        let first_difference =
            a.iter().zip(b).map(|(a, b)| a.total_cmp(b)).find(|order| order.is_ne());
        first_difference.unwrap_or(a.len().cmp(&b.len()))
    });
    data.select(&sequences)
}

fn rank(trials: &mut [Trial]) {
    // Runners that differ only by what convergence leaves undone keep their order.
    trials.sort_by_cached_key(|trial| (-100.0 * trial.standing()).round() as i64);
}

/// The model in which no path enters `state`: what led there goes where it led.
fn without(model: &Hmm, state: usize) -> Hmm {
    let mut model = model.clone();
    model.chain.edit_moves(|moves| {
        let mut onward = moves[state].to_vec();
        onward[state] = 0.0;
        normalise(&mut onward);
        for row in moves.rows_mut() {
            let inflow = std::mem::take(&mut row[state]);
            row.iter_mut().zip(&onward).for_each(|(to, share)| *to += inflow * share);
        }
    });
    model.chain.start[state] = 0.0;
    normalise(&mut model.chain.start);
    model
}
