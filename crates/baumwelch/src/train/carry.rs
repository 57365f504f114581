//! The search for a chain with covariates or a stationary start, or for lags that are deviations.
//!
//! A plain chain, with lags as regressors, is searched for first, which is much faster. Its winner is carried over and races
//! others: copies with random slopes, since a move that only a covariate brings about may have sunk
//! to nothing, and fresh starts, since only the covariates may tell some states apart.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::report::{Control, Progress};
use super::search::arena::Arena;
use super::search::population::{Contender, Finish};
use super::search::starts::Starter;
use super::search::strategy::{Found, SearchData};
use super::settings::Training;
use crate::data::Design;
use crate::dynamics::Chain;
use crate::emission::{Emission, LagForm};
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::math::Rng;
use crate::model::{Freedom, Hmm, Objective};
use crate::params::Selector;

/// The share of each distribution that a carried chain spreads evenly, so that no outcome has too
/// little weight for a slope to be learnt.
const SOFTENING: f64 = 0.02;
/// The standard deviation of a random slope, per standard deviation of its covariate.
const SLOPE_SPREAD: f64 = 1.0;
/// The search ends once this many rounds in a row have found nothing better, or after that many.
const PATIENCE: f64 = 8.0;
const MOST_ROUNDS: usize = 32;
/// A round in which every start comes back to the leader goes this share of the way.
const RETURN_WORTH: f64 = 0.5;
/// The most passes in a round, and in polishing its winner.
const RACE_PASSES: usize = 60;
const POLISHING_PASSES: usize = 400;

/// Those that a model with a plain chain has a use for.
fn without_slopes(selectors: &[Selector]) -> Vec<Selector> {
    let is_kept = |it: &&Selector| Chain::SLOPE_SPECS.iter().all(|spec| spec.name != it.name);
    selectors.iter().filter(is_kept).cloned().collect()
}

/// The model in its full form, and which of its parameters are to be initialised.
struct Carrier<'a> {
    model: &'a Hmm,
    blanks: &'a Freedom,
}

impl Carrier<'_> {
    /// The full model with the emissions and the probabilities of `from`, which is plain or full.
    fn carry(&self, from: &Hmm) -> Hmm {
        let mut full = Hmm { emissions: from.emissions.clone(), ..self.model.clone() };
        for (emission, own) in full.emissions.iter_mut().zip(&self.model.emissions) {
            if let (Emission::Regression(regression), Some(own)) = (emission, own.regressors()) {
                regression.regressors.lag_form = own.lag_form;
            }
        }
        let Chain { start, transitions, end, .. } = from.chain.clone();
        full.chain = Chain { start, transitions, end, ..full.chain };
        full.chain.slopes_mut().for_each(|(_, slopes)| slopes.values_mut().fill(0.0));
        self.restored(full)
    }

    /// The same with a softer chain, and with slopes drawn at this `spread`.
    fn vary(&self, from: &Hmm, spread: f64, rng: &mut Rng) -> Result<Hmm> {
        let (mut full, states) = (self.carry(from), self.model.n_states());
        let Chain { start, transitions, transition_effects, start_effects, .. } = &mut full.chain;
        for (probabilities, effects) in
            [(transitions.values_mut(), transition_effects), (start, start_effects)]
        {
            for shares in probabilities.chunks_mut(states) {
                let even = shares.iter().sum::<f64>()
                    / shares.iter().filter(|&&it| it > 0.0).count() as f64;
                shares
                    .iter_mut()
                    .filter(|it| **it > 0.0)
                    .for_each(|it| *it += SOFTENING * (even - *it));
            }
            if let Some(effects) = effects {
                let terms = Design::new(&full.covariates, &effects.covariates)?.terms;
                let size = spread / (terms.len() as f64).sqrt();
                effects.fill(probabilities, states, |term| {
                    size * rng.sample::<f64, _>(StandardNormal) / terms[term].scale
                });
            }
        }
        Ok(self.restored(full))
    }

    fn restored(&self, mut full: Hmm) -> Hmm {
        self.blanks.restore(&mut full, self.model);
        full
    }
}

impl Training {
    /// [`search`](Self::search), where the chain of `model` is not plain.
    pub(super) fn search_and_carry(
        &self,
        engine: &Engine,
        model: &Hmm,
        SearchData { trial, sample, source }: SearchData,
        objective: &Objective,
        progress: &mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Found> {
        let carrier = Carrier { model, blanks: &self.blanks(model)? };
        let plain = Hmm {
            chain: model.chain.plain(),
            fixed: without_slopes(&model.fixed),
            ..model.clone()
        };
        let mut ordinary = plain.clone();
        ordinary.set_lag_form(LagForm::Regressors);
        let training = Self { supplied: without_slopes(&self.supplied), ..self.clone() };
        let plain_objective = Objective::new(&ordinary, self.update, objective.smoothing.as_ref())?;
        let mut report =
            |it: &Progress| progress(&Progress { model: &carrier.carry(it.model), ..*it });
        let data = SearchData { trial, sample, source };
        let found = training.search(engine, ordinary, data, &plain_objective, &mut report)?;
        let carried = Found { model: carrier.carry(&found.model), ..found };
        let (trial, sample) = (&trial.laid_out(), &sample.laid_out());
        let arena = Arena::exact(engine, model, trial, objective);
        if !carried.trained || carried.cancelled || arena.width() == 0 {
            return Ok(carried);
        }

        let mut rng = Rng::seed_from_u64(self.seed);
        let (starter, plain_blanks) =
            (Starter::new(engine, &plain, trial, &mut rng), training.blanks(&plain)?);
        let mut climb = || {
            let finish = Finish { tolerance: arena.margin(), ..Finish::after(RACE_PASSES) };
            let first = carrier.vary(&carried.model, 0.0, &mut rng)?;
            let mut leaders: Vec<Contender> = arena.race(vec![first.clone()], finish)?;
            let (mut confidence, mut has_moved) = (0.0, false);
            for round in 0..if self.starts == Some(1) { 0 } else { MOST_ROUNDS } {
                if confidence >= 1.0 || !arena.can_afford(confidence == 0.0) {
                    break;
                }
                let (bar, leader) = (leaders[0].standing, &leaders[0].model);
                let width = arena.width();
                let starts = arena.make(width, &mut rng, |index, rng| {
                    let number = round * width + index;
                    if number.is_multiple_of(2) && model.chain.has_effects() {
                        return carrier.vary(leader, SLOPE_SPREAD, rng);
                    }
                    carrier.vary(
                        &starter.start(&plain, &plain_blanks, number, rng)?,
                        SLOPE_SPREAD,
                        rng,
                    )
                })?;
                let mut contenders = arena.race(starts, Finish { bar, ..finish })?;
                let returned =
                    contenders.iter().filter(|it| it.standing > bar - arena.margin()).count();
                confidence += if returned == width { RETURN_WORTH } else { PATIENCE.recip() };
                if contenders[0].standing > bar + arena.margin() {
                    (confidence, has_moved) = (0.0, true);
                    leaders = vec![contenders.swap_remove(0)];
                }
            }
            // The plain winner has seen more rows than the others, and may hold a regime that they lack.
            let mut finalists = vec![leaders.swap_remove(0).model];
            if trial.n_rows() < sample.n_rows() {
                finalists.truncate(usize::from(has_moved));
                finalists.push(first);
            }
            let tolerance = self
                .tolerance
                .filter(|&it| it > 0.0)
                .unwrap_or(Self::default_tolerance(sample.n_rows() as f64));
            let passes = POLISHING_PASSES.min(self.max_iterations.saturating_mul(4));
            let (whole, finish) = (
                Arena::exact(engine, model, sample, objective),
                Finish { tolerance, ..Finish::after(passes) },
            );
            let mut finalists = whole.race(finalists, finish)?;
            Ok(finalists.swap_remove(0).model)
        };
        match climb() {
            Err(Error::Interrupted) => Ok(Found { cancelled: true, ..carried }),
            winner => Ok(Found { model: carrier.restored(winner?), ..carried }),
        }
    }
}
