//! The search for a chain in continuous time.
//!
//! Its first start depends on what tells the states apart. A recorded column labels the rows. Where
//! nothing does, the winner of the much faster search for a plain chain is carried over. Otherwise
//! clusters of the rows are dealt to the states. Since the possible moves give each state a role,
//! later rounds also try the leader with some of its states in another order.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::report::{Control, Progress, Stage};
use super::search::arena::Arena;
use super::search::population::{Contender, Finish};
use super::search::starts::Starter;
use super::search::strategy::{Found, SearchData};
use super::settings::Training;
use super::staged::{MOST_ROUNDS, SOFTENING};
use crate::data::Dataset;
use crate::dynamics::Time;
use crate::emission::Emission;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::math::{Rng, normalise};
use crate::matrix::Matrix;
use crate::model::{Freedom, Hmm, Objective};
use crate::params::Selector;

/// The least and the most jumps out of a state that a start expects in a usual gap.
const JUMPS: [f64; 2] = [1e-6, 3.0];
/// The fruitless rounds that end a search whose starts disagree, without and with distinct states.
const PATIENCE: [f64; 2] = [3.0, 12.0];
/// The most passes in a round.
const RACE_PASSES: usize = 60;

/// The selectors for a model with a plain chain.
fn of_transitions(selectors: &[Selector]) -> Vec<Selector> {
    let renamed = |it: &Selector| match it.name == Time::SPEC.name {
        true => Selector { name: "transitions".into(), ..it.clone() },
        false => it.clone(),
    };
    selectors.iter().map(renamed).collect()
}

/// Makes `shares` the `weights` of the outcomes that it allows, softened.
fn deal(shares: &mut [f64], weights: impl Fn(usize) -> f64) {
    let allowed = Vec::from_iter((0..shares.len()).filter(|&at| shares[at] > 0.0));
    let total: f64 = allowed.iter().map(|&at| weights(at)).sum();
    for &at in &allowed {
        shares[at] = weights(at) / total.max(f64::MIN_POSITIVE) + SOFTENING / allowed.len() as f64;
    }
    if !allowed.is_empty() {
        normalise(shares);
    }
}

/// Makes starts that have the zeros of a model, and the parameters that it holds.
struct Starts<'a> {
    model: &'a Hmm,
    time: &'a Time,
    blanks: Freedom,
    /// The same model with a plain chain, and what is to be initialised in it.
    plain: &'a Hmm,
    plain_blanks: Freedom,
    starter: Starter<'a>,
    trial: &'a Dataset<'a>,
}

impl Starts<'_> {
    /// The model with the emissions of `from`, and with intensities that move much as its transitions do.
    fn carry(&self, from: &Hmm) -> Hmm {
        let (mut full, mut time) = (self.model.clone(), self.time.clone());
        for (index, (own, other)) in full.emissions.iter_mut().zip(&from.emissions).enumerate() {
            match (own, other) {
                (Emission::Categorical(own), Emission::Categorical(other)) if time.reads(index) => {
                    let rows = own.probabilities.rows_mut().zip(other.probabilities.rows());
                    rows.for_each(|(shares, weights)| deal(shares, |at| weights[at]));
                }
                (own, other) => own.clone_from(other),
            }
        }
        deal(&mut full.chain.start, |state| from.chain.start[state]);
        let gap = time.usual_gap.unwrap_or(1.0);
        for (state, (row, moves)) in
            time.intensities.rows_mut().zip(from.chain.transitions.rows()).enumerate()
        {
            deal(row, |to| moves[to]);
            let exit_rate = (-moves[state].ln()).clamp(JUMPS[0], JUMPS[1]) / gap;
            row.iter_mut().for_each(|share| *share *= exit_rate);
        }
        full.chain.time = Some(time);
        self.blanks.restore(&mut full, self.model);
        full
    }

    /// Start `number`, which may be a variation on the `leader`.
    fn start(&self, number: usize, leader: Option<&Hmm>, rng: &mut Rng) -> Result<Hmm> {
        let states = self.model.n_states();
        let mut living = Vec::from_iter((0..states).filter(|&state| !self.time.is_death(state)));
        let mut order = Vec::from_iter(0..states);
        let is_distinct = self.model.chain.has_distinct_states();
        let mut start = match (self.time.recorded, leader) {
            (Some(recorded), _) => self.as_recorded(recorded, number, rng),
            (None, Some(leader)) if is_distinct && number.is_multiple_of(2) && living.len() > 1 => {
                living.shuffle(rng);
                let (first, last) = (living[0].min(living[1]), living[0].max(living[1]));
                match rng.random_range(0..3) {
                    0 => order.swap(first, last),
                    1 => order[first..=last].rotate_left(1),
                    _ => order[first..=last].rotate_right(1),
                }
                leader.clone()
            }
            (None, _) => {
                let start = self.starter.start(self.plain, &self.plain_blanks, number, rng)?;
                if is_distinct && self.plain_blanks.held_kinds().is_empty() {
                    order.shuffle(rng);
                    self.give_deaths_their_clusters(&start, &mut order);
                }
                start
            }
        };
        start.permute_emissions(&order);
        if is_distinct {
            // A state that cannot be returned to would be lost for good if it were soon left.
            let stay = rng.random_range(0.6..0.98);
            let weight = |from, to| if from == to { stay } else { rng.random_range(0.1..1.0) };
            start.chain.transitions = Matrix::from_fn(states, states, weight);
            start.chain.start.fill(1.0);
        }
        Ok(self.carry(&start))
    }

    /// Changes `order` so that each death gets the state of `start` that most often has its symbol.
    fn give_deaths_their_clusters(&self, start: &Hmm, order: &mut [usize]) {
        for death in &self.time.deaths {
            let shares = start.emissions[death.emission].means();
            let share = |&state: &usize| shares[order[state]][death.symbol];
            let state = (0..order.len()).max_by(|a, b| share(a).total_cmp(&share(b)));
            order.swap(death.state, state.unwrap_or(death.state));
        }
    }

    /// A plain model that takes most records for true.
    fn as_recorded(&self, recorded: usize, number: usize, rng: &mut Rng) -> Hmm {
        let (states, mut start) = (self.model.n_states(), self.plain.clone());
        let errors = if number == 0 { 0.1 } else { rng.random_range(0.02..0.4) } / states as f64;
        let share = |state: usize, symbol: f64| if symbol == state as f64 { 1.0 } else { errors };
        let symbols = self.trial.parts()[recorded].to_matrix().into_values();
        let mut shares = Matrix::from_fn(symbols.len(), states, |row, it| share(it, symbols[row]));
        shares.rows_mut().for_each(normalise);
        self.starter.estimate(&mut start, &self.plain_blanks, self.trial, &shares, rng);
        if let Emission::Categorical(it) = &mut start.emissions[recorded] {
            it.probabilities = Matrix::from_fn(states, states, |i, j| share(i, j as f64));
        }
        start
    }
}

impl Training {
    /// [`search`](Self::search), where the chain of `model` is in continuous time.
    pub(super) fn search_in_time(
        &self,
        engine: &Engine,
        model: &Hmm,
        SearchData { trial, sample, source }: SearchData,
        objective: &Objective,
        progress: &mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Found> {
        let time = model.chain.time.as_ref().expect("the caller has checked");
        let plain = &Hmm {
            chain: model.chain.plain(),
            fixed: of_transitions(&model.fixed),
            ..model.clone()
        };
        let training = Self { supplied: of_transitions(&self.supplied), ..self.clone() };
        let (laid_out, mut rng) = (&trial.laid_out(), Rng::seed_from_u64(self.seed));
        let starts = Starts {
            model,
            time,
            blanks: self.blanks(model)?,
            plain,
            plain_blanks: training.blanks(plain)?,
            starter: Starter::new(engine, plain, laid_out, &mut rng),
            trial: laid_out,
        };
        let is_distinct = model.chain.has_distinct_states();
        let mut found = if is_distinct {
            Found { model: starts.start(0, None, &mut rng)?, trained: false, cancelled: false }
        } else {
            let (data, carry) =
                (SearchData { trial, sample, source }, |it: &Hmm| Ok(starts.carry(it)));
            let found =
                training.search_plain(engine, plain.clone(), carry, data, objective, progress)?;
            Found { model: starts.carry(&found.model), ..found }
        };
        let arena = Arena::exact(engine, model, laid_out, objective);
        if found.cancelled || arena.width() == 0 {
            return Ok(found);
        }

        let first = found.model.clone();
        let mut climb = || {
            let (mut bar, mut confidence, mut has_moved) = (f64::NEG_INFINITY, 0.0, false);
            let wanted = self.starts.unwrap_or(usize::from(model.n_states() > 1) * 2);
            let width = if wanted < 2 { 1 } else { arena.width() };
            for round in 0.. {
                let leader = (round > 0).then_some(&found.model);
                let models =
                    arena.make(width, &mut rng, |index, rng| match round * width + index {
                        0 => Ok(first.clone()),
                        number => starts.start(number, leader, rng),
                    })?;
                let finish =
                    Finish { tolerance: arena.margin(), bar, ..Finish::after(RACE_PASSES) };
                let mut contenders = arena.race(models, finish)?;
                let (best, is_better) =
                    (contenders[0].standing, contenders[0].standing > bar + arena.margin());
                let is_near = |it: &&Contender| {
                    it.standing + it.hope.min(9.0 * arena.margin()) > best.max(bar) - arena.margin()
                };
                // States with roles leave optima that many starts agree on.
                let agreement = if is_distinct && time.recorded.is_none() {
                    (model.n_states() - time.deaths.len()) as f64
                } else {
                    1.0
                }
                .recip();
                let agree = contenders.iter().filter(is_near).count() >= 3;
                if is_better {
                    has_moved |= round > 0 || contenders[0].index > 0;
                    (found.model, found.trained) = (contenders.swap_remove(0).model, true);
                    (bar, confidence) = (best, 0.0);
                }
                confidence +=
                    if agree { agreement } else { PATIENCE[usize::from(is_distinct)].recip() };
                let log_likelihood = bar - objective.log_prior(&found.model);
                let (stage, model) = (Stage::Search, &found.model);
                let report = Progress {
                    stage,
                    iteration: round,
                    objective: bar,
                    log_likelihood,
                    model,
                    earlier: &[],
                };
                let is_over = wanted < 2
                    || confidence >= 1.0
                    || round >= MOST_ROUNDS
                    || !arena.can_afford(is_better);
                match progress(&report) {
                    Control::Cancel => return Err(Error::Interrupted),
                    Control::Continue if !is_over || (round + 1) * width < wanted => {}
                    _ => break,
                }
            }
            // The plain winner has seen more rows than the others, and may hold a regime that they lack.
            let mut finalists = vec![found.model.clone()];
            finalists.extend(
                (has_moved && !is_distinct && trial.n_rows() < sample.n_rows())
                    .then(|| first.clone()),
            );
            let sample = &sample.laid_out();
            found.model =
                self.polish(&Arena::exact(engine, model, sample, objective), finalists)?;
            Ok(())
        };
        match climb() {
            Err(Error::Interrupted) if found.trained => found.cancelled = true,
            outcome => outcome?,
        }
        starts.blanks.restore(&mut found.model, model);
        Ok(found)
    }
}

impl Hmm {
    /// Gives any chain in continuous time the usual gap of a checked `sample`.
    pub(super) fn adapt_time(&mut self, sample: &Dataset) -> Result<()> {
        if let Some(time) = &mut self.chain.time {
            time.usual_gap = Some(time.median_gap(&self.covariates, sample)?);
            self.chain.follow_intensities();
        }
        Ok(())
    }
}
