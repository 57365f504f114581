//! The search for a chain with durations.
//!
//! The plain winner is carried over with the laws that its decoded stays suggest. Its rivals are copies
//! with other laws, and fresh starts, since only their durations may tell some states apart.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::report::{Control, Progress};
use super::search::arena::Arena;
use super::search::population::Finish;
use super::search::starts::Starter;
use super::search::strategy::{Found, SearchData, has_labels};
use super::settings::Training;
use super::staged::Rounds;
use crate::data::Dataset;
use crate::dynamics::{Chain, DurationLaw, Durations, StayCounts};
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::math::{Rng, normalise, total};
use crate::model::{Freedom, Hmm, Objective};
use crate::params::{Params, Selector};

/// The mean stay with which the plain search begins, where the moves are given.
const FIRST_STAY: f64 = 10.0;
/// The rivals in a round, and the rounds in a row that may find nothing better.
const WIDTH: usize = 4;
const PATIENCE: usize = 3;
/// A Poisson law cannot widen to take in other stays, so it has many optima and gets more patience.
const POISSON_PATIENCE: usize = 8;
/// Where the rows' likeliest states have this posterior on average, the plain fit is sure of them.
const CERTAIN: f64 = 0.95;
/// This many stays in a state show its law well.
const MANY_STAYS: usize = 30;
/// The most passes in a round.
const RACE_PASSES: usize = 40;
/// A free law gets hazards until no more than this share of the stays, or half a stay, goes past them.
const TAIL_SHARE: f64 = 0.01;
/// The most hazards that it gets, and the most times that it gets more.
const MOST_HAZARDS: usize = 1000;
const MOST_WIDENINGS: usize = 5;

fn names_durations(selector: &Selector) -> bool {
    selector.kinds() == Params::DURATIONS
        || Durations::SPECS.iter().any(|it| it.name == selector.name)
}

fn names_moves(selector: &Selector) -> bool {
    selector.kinds() == Params::TRANSITIONS
}

/// The model in its full form, and which of its parameters are to be initialised.
struct Carrier<'a> {
    engine: &'a Engine,
    model: &'a Hmm,
    laws: &'a [DurationLaw],
    blanks: Freedom,
    objective: &'a Objective,
}

impl Carrier<'_> {
    /// The model with a plain chain, and the settings of its search. Moves that the model fixes are only
    /// supplied there, so that the chances of staying can be learnt.
    fn plain(&self, training: &Training) -> (Hmm, Training) {
        let Hmm { chain, fixed, shared, .. } = self.model;
        let mut chain = Chain { durations: None, ..chain.clone() };
        for (state, row) in chain.transitions.rows_mut().enumerate() {
            if self.laws[state] != DurationLaw::Geometric {
                row[state] = FIRST_STAY - 1.0;
                normalise(row);
            }
        }
        let others = |selectors: &[Selector]| {
            selectors
                .iter()
                .filter(|it| !names_durations(it) && !names_moves(it))
                .cloned()
                .collect()
        };
        let mut supplied: Vec<_> = others(&training.supplied);
        supplied
            .extend(training.supplied.iter().chain(fixed).filter(|it| names_moves(it)).cloned());
        (
            Hmm { chain, fixed: others(fixed), shared: others(shared), ..self.model.clone() },
            Training {
                supplied,
                update: training.update | Params::TRANSITIONS,
                ..training.clone()
            },
        )
    }

    /// The full model with the emissions, the moves and the mean stays of a `plain` one.
    fn carry(&self, plain: &Hmm) -> Result<Hmm> {
        let mut chain = plain.chain.clone().with_durations(self.laws)?;
        if let (Some(new), Some(old)) = (&mut chain.durations, &self.model.chain.durations)
            && !self.finds_hazards()
        {
            new.hazards = old.hazards.clone();
        }
        let mut full = Hmm { chain, emissions: plain.emissions.clone(), ..self.model.clone() };
        self.blanks.restore(&mut full, self.model);
        self.blanks.tie(&mut full);
        Ok(full)
    }

    /// Whether all the hazards are to be initialised, so that their number is open too.
    fn finds_hazards(&self) -> bool {
        // They are the chain's last table.
        self.laws.contains(&DurationLaw::Free)
            && self.blanks.held_rows(self.blanks.of(None).len() - 1).is_empty()
    }

    /// Gives the free laws enough hazards for these stays. Returns whether any got more.
    fn widen(&self, model: &mut Hmm, stays: &[StayCounts]) -> bool {
        let Some(durations) = model.chain.durations.as_mut().filter(|_| self.finds_hazards())
        else {
            return false;
        };
        let needed = |&state: &usize| {
            let bar = (TAIL_SHARE * total(&stays[state].ended)).max(0.5);
            let mut longer = 0.0;
            let is_reached = |count: &f64| {
                longer += count;
                longer > bar
            };
            stays[state]
                .ended
                .iter()
                .rposition(is_reached)
                .map_or(1, |last| last + 1)
                .min(MOST_HAZARDS)
        };
        let ([.., groups], mut has_grown) = (durations.free_groups(self.blanks.of(None)), false);
        for states in groups {
            let hazards = states.iter().map(needed).max().unwrap_or(1);
            if hazards > durations.hazards_of(states[0]).len() {
                states.iter().for_each(|&state| durations.widen(state, hazards));
                has_grown = true;
            }
        }
        has_grown
    }

    /// The carried model with the laws of the stays in the `plain` one's best path.
    fn decoded(&self, plain: &Hmm, data: &Dataset) -> Result<Hmm> {
        let (mut full, (path, _)) = (self.carry(plain)?, self.engine.viterbi(plain, data)?);
        let mut stays = vec![StayCounts::default(); self.laws.len()];
        for rows in data.sequences() {
            let mut runs = path[rows].chunk_by(|one, other| one == other).peekable();
            while let Some(run) = runs.next() {
                let StayCounts { ended, censored } = &mut stays[usize::from(run[0])];
                let counts = if runs.peek().is_some() { ended } else { censored };
                counts.resize(counts.len().max(run.len()), 0.0);
                counts[run.len() - 1] += 1.0;
            }
        }
        self.widen(&mut full, &stays);
        if let Some(durations) = &mut full.chain.durations {
            let hazards = durations.hazards.clone();
            durations.maximise(&stays, self.objective.restricted(&self.blanks));
            // A length that the path lacks would stay all but impossible.
            durations.hazards = hazards;
        }
        Ok(full)
    }

    /// `model`, trained and given more hazards in turn until its stays in `data` need no more.
    fn widened(&self, mut model: Hmm, data: &Dataset, passes: usize) -> Result<Hmm> {
        let arena = Arena::exact(self.engine, self.model, data, self.objective);
        for _ in 0..if self.finds_hazards() { MOST_WIDENINGS } else { 0 } {
            let finish = Finish { tolerance: arena.margin(), ..Finish::after(passes) };
            model = arena.race(vec![model], finish)?.swap_remove(0).model;
            let stays = self.engine.e_step(&model, data)?.stays;
            if !self.widen(&mut model, &stays) {
                break;
            }
        }
        Ok(model)
    }

    /// The carried model with as many hazards as `like`, and with the logarithms of its means and shapes
    /// moved at random by about this `spread`.
    fn varied(&self, plain: &Hmm, like: &Hmm, spread: f64, rng: &mut Rng) -> Result<Hmm> {
        let mut full = self.carry(plain)?;
        if let (Some(durations), Some(like)) = (&mut full.chain.durations, &like.chain.durations) {
            for (table, spread) in
                [(&mut durations.means, 1.5 * spread), (&mut durations.shapes, 2.0 * spread)]
            {
                for value in table.values_mut().iter_mut().filter(|it| **it > 0.0) {
                    *value = (*value * (spread * rng.sample::<f64, _>(StandardNormal)).exp())
                        .clamp(0.05, 1e5);
                }
            }
            for state in (0..self.laws.len()).filter(|&it| self.laws[it] == DurationLaw::Free) {
                durations.widen(state, like.hazards_of(state).len());
            }
        }
        self.blanks.restore(&mut full, self.model);
        Ok(full)
    }
}

impl Training {
    /// [`search`](Self::search), where the chain of `model` has durations.
    pub(super) fn search_durations(
        &self,
        engine: &Engine,
        model: &Hmm,
        SearchData { trial, sample, source }: SearchData,
        objective: &Objective,
        progress: &mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Found> {
        let laws = &Vec::from_iter((0..model.n_states()).map(|it| model.chain.duration_law(it)));
        let carrier = &Carrier { engine, model, laws, blanks: self.blanks(model)?, objective };
        let (plain, training) = carrier.plain(self);
        let (data, carry) = (SearchData { trial, sample, source }, |it: &Hmm| carrier.carry(it));
        let mut found =
            training.search_plain(engine, plain.clone(), carry, data, objective, progress)?;
        // Laws go to states by their numbers, which are those of the plain fit.
        let plain_blanks = training.blanks(&plain)?;
        if !has_labels(model, sample) {
            found.model.sort_states(&plain_blanks);
        }
        let (winner, carried) =
            (&found.model, Found { model: carrier.carry(&found.model)?, ..found });
        if carried.cancelled {
            return Ok(carried);
        }

        let (trial, sample) = (&trial.laid_out(), &sample.laid_out());
        let climb = || {
            let mut leader = carrier.decoded(winner, sample)?;
            let patience = self.patience(carrier, [winner, &leader], [trial, sample])?;
            let least = self.starts.map_or(0, |starts| (starts - 1).div_ceil(WIDTH));
            // A race would move the emissions that were supplied, and for which nothing was trained.
            if carried.trained && patience + least > 0 {
                let (decoded, rng) = (&leader, &mut Rng::seed_from_u64(self.seed));
                let first = vec![decoded.clone(), carrier.varied(winner, decoded, 0.0, rng)?];
                let starter = Starter::new(engine, &plain, trial, rng);
                // A fresh start would not know which state is to have which law.
                let is_alike = laws.iter().all(|law| *law == laws[0]);
                let rival = |number: usize, _: &Hmm, rng: &mut Rng| {
                    if !is_alike || number.is_multiple_of(2) {
                        return carrier.varied(winner, decoded, 1.0, rng);
                    }
                    let fresh = starter.start(&plain, &plain_blanks, number / 2, rng)?;
                    carrier.varied(&fresh, decoded, 1.0, rng)
                };
                let rounds = Rounds { width: WIDTH, passes: RACE_PASSES, patience, least };
                let arena = Arena::exact(engine, model, trial, objective);
                leader = rounds.run(&arena, first, rng, rival)?.0;
            }
            leader =
                carrier.widened(leader, sample, self.polishing(sample.n_rows()).most_passes)?;
            carrier.blanks.restore(&mut leader, model);
            Ok(leader)
        };
        match climb() {
            Err(Error::Interrupted) => Ok(Found { cancelled: true, ..carried }),
            // The E-step on all the data will say why.
            Err(Error::Impossible { .. }) => Ok(carried),
            leader => Ok(Found { model: leader?, ..carried }),
        }
    }

    /// The rounds in a row that may find nothing better, after this `winner` of the plain search and
    /// the model with its `decoded` stays.
    fn patience(
        &self,
        carrier: &Carrier,
        [winner, decoded]: [&Hmm; 2],
        [trial, sample]: [&Dataset; 2],
    ) -> Result<usize> {
        let (engine, rows) = (carrier.engine, trial.n_rows());
        let mut path = vec![0u16; rows];
        let log_peaks = engine.likeliest_states_into(winner, trial, &mut path)?;
        let is_sure = (log_peaks / trial.weighted_rows()).exp() > CERTAIN;
        if self.starts == Some(1) || is_sure && rows < sample.n_rows() {
            return Ok(0);
        }
        // States that are clear, often seen and well served by their laws leave little for rivals to find.
        let mut stays = vec![0; carrier.laws.len()];
        path.chunk_by(|one, other| one == other).for_each(|run| stays[usize::from(run[0])] += 1);
        let is_settled = is_sure
            && stays.iter().all(|&stays| stays >= MANY_STAYS)
            && engine.score(decoded, trial)? > engine.score(winner, trial)?;
        Ok(match carrier.laws.contains(&DurationLaw::Poisson) {
            _ if is_settled => 0,
            true => POISSON_PATIENCE,
            false => PATIENCE,
        })
    }
}
