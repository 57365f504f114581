//! Following the exact gradient of a chain's logits, where EM crawls.
//!
//! The M-step's Newton step is cut short by the most extreme row, and takes the states for known.
//! L-BFGS (Nocedal, 1980) starts from that step at its full length and learns the true curvature.

use nalgebra::DVector;

use super::source::Source;
use crate::dynamics::Ascent;
use crate::engine::Statistics;
use crate::error::{Error, Result};
use crate::model::{Hmm, Objective};

/// EM crawls if its last `SPAN` iterations have gained this share of what the `SPAN` before did.
const SPAN: usize = 4;
const CRAWLING: f64 = 0.05;
/// The M-step was cut short if its whole step promises this many times the latest gain.
const CUT_SHORT: f64 = 20.0;
/// The most passes at a time, and a gain that is never worth one.
const MOST_PASSES: usize = 16;
const LEAST_PROMISE: f64 = 1e-8;
/// What a step that does not gain is cut to.
const BACKTRACKING: f64 = 0.25;
/// After an iteration that gains less than this, training may be about to stop.
const STALLING: f64 = 0.1;

/// What a step must promise to be worth a pass, after this `history` of objectives and then `latest`.
fn least_promise(history: &[f64], latest: f64) -> f64 {
    let ago = |iterations: usize| history.iter().rev().nth(iterations).copied();
    let least = match [2 * SPAN, SPAN, 0].map(ago) {
        [Some(first), Some(middle), Some(last)]
            if history.len() % (2 * SPAN) == 1 && last - middle > CRAWLING * (middle - first) =>
        {
            CRAWLING * (last - middle)
        }
        [.., last] => CUT_SHORT * (latest - last.unwrap_or(f64::NEG_INFINITY)),
    };
    least.max(LEAST_PROMISE)
}

/// A step, and the fall of the gradient over it.
type Secant = (DVector<f64>, DVector<f64>);

fn direction(ascent: &Ascent, secants: &[Secant]) -> DVector<f64> {
    let (mut gradient, mut shares) = (ascent.gradient.clone(), Vec::new());
    for (step, fall) in secants.iter().rev() {
        shares.push(step.dot(&gradient) / step.dot(fall));
        gradient -= fall * shares[shares.len() - 1];
    }
    let mut direction = ascent.step(&gradient);
    for ((step, fall), share) in secants.iter().zip(shares.iter().rev()) {
        direction += step * (share - fall.dot(&direction) / step.dot(fall));
    }
    direction
}

/// Takes each of the [leaps](Ascent::leaps) that gains, at most one for a slope, and returns the passes
/// that it took.
fn leap(
    model: &mut Hmm,
    statistics: &mut Statistics,
    objective: &Objective,
    source: &mut dyn Source,
) -> Result<usize> {
    let (mut passes, mut taken) = (0, None);
    let leaps = objective.ascent(model, statistics)?.leaps(&statistics.ranges);
    for (at, change) in leaps {
        if taken == Some(at) {
            continue;
        }
        let (ascent, mut next) = (objective.ascent(model, statistics)?, model.clone());
        let step =
            DVector::from_fn(ascent.gradient.len(), |it, _| if it == at { change } else { 0.0 });
        if ascent.apply(&step, &mut next.chain) {
            passes += 1;
            if let Some(found) =
                above(height(objective, model, statistics), &next, objective, source)?
            {
                (*model, *statistics, taken) = (next, found, Some(at));
            }
        }
    }
    Ok(passes)
}

fn height(objective: &Objective, model: &Hmm, statistics: &Statistics) -> f64 {
    statistics.log_likelihood + objective.log_prior(model)
}

/// The statistics of `model`, if its objective is above `bar`.
fn above(
    bar: f64,
    model: &Hmm,
    objective: &Objective,
    source: &mut dyn Source,
) -> Result<Option<Statistics>> {
    match source.e_step(model) {
        Ok(found) if height(objective, model, &found) > bar => Ok(Some(found)),
        Ok(_) | Err(Error::Impossible { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Raises the objective in the logits of `model` if EM, with this `history`, is slow to. It keeps
/// `statistics` the model's own, and returns the passes that it took.
pub(super) fn follow_gradient(
    model: &mut Hmm,
    statistics: &mut Statistics,
    objective: &Objective,
    source: &mut dyn Source,
    history: &[f64],
) -> Result<usize> {
    let reached = height(objective, model, statistics);
    let least_promise = least_promise(history, reached);
    let is_due = history.len().is_power_of_two()
        || history.last().is_some_and(|last| reached - last < STALLING);
    let leaps = if is_due { leap(model, statistics, objective, source)? } else { 0 };
    let (mut secants, mut latest, mut passes) = (Vec::new(), None::<Secant>, 0);
    loop {
        let ascent = objective.ascent(model, statistics)?;
        let secant = latest.take().map(|(step, gradient)| (step, gradient - &ascent.gradient));
        secants.extend(secant.filter(|(step, fall)| step.dot(fall) > 0.0));
        let mut step = direction(&ascent, &secants);
        step /= ascent.relative_size(&step).max(1.0);
        let (mut next, now) = (model.clone(), height(objective, model, statistics));
        let gained = loop {
            let is_promising = step.dot(&ascent.gradient) > least_promise;
            if passes == MOST_PASSES || !is_promising {
                return Ok(leaps + passes);
            }
            if ascent.apply(&step, &mut next.chain) {
                passes += 1;
                if let Some(found) = above(now, &next, objective, source)? {
                    break found;
                }
            }
            step *= BACKTRACKING;
        };
        latest = Some((step, ascent.gradient));
        (*model, *statistics) = (next, gained);
    }
}
