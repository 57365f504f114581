//! Whether a model is a fit to some data.
//!
//! What an M-step gains is the size of the gradient, measured by the information of the complete
//! data. Unlike a Newton step, it heeds the priors, floors and bounds at which training may stop.

use crate::data::Dataset;
use crate::engine::Statistics;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::model::{Hmm, Objective, Smoothing};
use crate::params::Params;
use crate::train::Training;

/// A fit leaves at most this to gain, or else this many times the default tolerance. Other data from
/// the same source leave up to about 1 for each parameter.
const MOST_GAIN: f64 = 0.1;
const MOST_TOLERANCES: f64 = 10.0;
/// The share by which smoothing must change a spread to count as holding it.
const HELD: f64 = 1e-3;

/// Fails unless training, with smoothing or without, has next to nothing left to gain on `data`.
pub(super) fn check_fitted(
    engine: &Engine,
    model: &Hmm,
    data: &Dataset,
    statistics: &Statistics,
    update: Params,
) -> Result<()> {
    let step = |objective: &Objective| {
        let mut next = model.clone();
        objective.m_step(&mut next, statistics).map(|_| next)
    };
    let gain = |objective: &Objective, next: &Hmm| -> Result<f64> {
        Ok(engine.score(next, data)? - statistics.log_likelihood + objective.log_prior(next)
            - objective.log_prior(model))
    };
    let most = MOST_GAIN.max(MOST_TOLERANCES * Training::default_tolerance(statistics.n_rows()));
    let exact = Objective::new(model, update, None)?;
    let unsmoothed = step(&exact)?;
    let exact_gain = gain(&exact, &unsmoothed)?;
    if exact_gain <= most {
        return Ok(());
    }

    // The fit measured its smoothing on a sample of its own, so the spreads that smoothing holds
    // open cannot be found again exactly. They stay as they are.
    let smoothing = model.on_modelled(engine, data, |it| Ok(Smoothing::new(engine, model, it)))?;
    let mut smoothed = Objective::new(model, update, Some(&smoothing))?;
    let next = step(&smoothed)?;
    let tables = next.parameters().into_iter().zip(unsmoothed.parameters());
    for ((with, without), free) in tables.zip(&mut smoothed.free.tables) {
        let is_held = |row: usize| {
            let mut pairs = with.values[row].iter().zip(&without.values[row]);
            pairs.any(|(with, without)| (with - without).abs() > HELD * with.abs())
        };
        free.retain(|rows| with.spec.kind != Params::COVARIANCES || !is_held(rows[0]));
    }
    match gain(&smoothed, &step(&smoothed)?)?.min(exact_gain) {
        gain if gain <= most => Ok(()),
        gain => Err(Error::NotFitted { gain }),
    }
}
