//! The search for a chain with covariates or a stationary start, or for lags that are deviations.
//!
//! The plain stand-in takes its lags as regressors. The rivals of its winner are copies with random
//! slopes, since a move that only a covariate brings about may have sunk to nothing, and fresh starts,
//! since only the covariates may tell some states apart.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::report::{Control, Progress};
use super::search::arena::Arena;
use super::search::starts::Starter;
use super::search::strategy::{Found, SearchData};
use super::settings::Training;
use super::staged::{Rounds, SOFTENING};
use crate::data::Design;
use crate::dynamics::Chain;
use crate::emission::{Emission, LagForm};
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::math::Rng;
use crate::model::{Freedom, Hmm, Objective};
use crate::params::Selector;

/// The standard deviation of a random slope, per standard deviation of its covariate.
const SLOPE_SPREAD: f64 = 1.0;
/// The rounds in a row that may find nothing better, and the most passes in one.
const PATIENCE: usize = 8;
const RACE_PASSES: usize = 60;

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
        let (data, carry) =
            (SearchData { trial, sample, source }, |it: &Hmm| Ok(carrier.carry(it)));
        let found = training.search_plain(engine, ordinary, carry, data, objective, progress)?;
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
            let first = carrier.vary(&carried.model, 0.0, &mut rng)?;
            let patience = if self.starts == Some(1) { 0 } else { PATIENCE };
            let rounds = Rounds { width: arena.width(), passes: RACE_PASSES, patience, least: 0 };
            let (leader, has_moved) =
                rounds.run(&arena, vec![first.clone()], &mut rng, |number, leader, rng| {
                    if number.is_multiple_of(2) && model.chain.has_effects() {
                        return carrier.vary(leader, SLOPE_SPREAD, rng);
                    }
                    let fresh = starter.start(&plain, &plain_blanks, number, rng)?;
                    carrier.vary(&fresh, SLOPE_SPREAD, rng)
                })?;
            // The plain winner has seen more rows than the others, and may hold a regime that they lack.
            let finalists = match (trial.n_rows() < sample.n_rows(), has_moved) {
                (false, _) => vec![leader],
                (true, true) => vec![leader, first],
                (true, false) => vec![first],
            };
            self.polish(&Arena::exact(engine, model, sample, objective), finalists)
        };
        match climb() {
            Err(Error::Interrupted) => Ok(Found { cancelled: true, ..carried }),
            winner => Ok(Found { model: carrier.restored(winner?), ..carried }),
        }
    }
}
