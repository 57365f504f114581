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

/// Raises the objective in the logits of `model` if EM, with this `history`, is slow to. It keeps
/// `statistics` the model's own, and returns the passes that it took.
pub(super) fn follow_gradient(
    model: &mut Hmm,
    statistics: &mut Statistics,
    objective: &Objective,
    source: &mut dyn Source,
    history: &[f64],
) -> Result<usize> {
    let height = |model: &Hmm, of: &Statistics| of.log_likelihood + objective.log_prior(model);
    let least_promise = least_promise(history, height(model, statistics));
    let (mut secants, mut latest, mut passes) = (Vec::new(), None::<Secant>, 0);
    loop {
        let ascent = objective.ascent(model, statistics)?;
        let secant = latest.take().map(|(step, gradient)| (step, gradient - &ascent.gradient));
        secants.extend(secant.filter(|(step, fall)| step.dot(fall) > 0.0));
        let mut step = direction(&ascent, &secants);
        step /= ascent.relative_size(&step).max(1.0);
        let (mut next, now) = (model.clone(), height(model, statistics));
        let gained = loop {
            let is_promising = step.dot(&ascent.gradient) > least_promise;
            if passes == MOST_PASSES || !is_promising {
                return Ok(passes);
            }
            if ascent.apply(&step, &mut next.chain) {
                passes += 1;
                match source.e_step(&next) {
                    Ok(found) if height(&next, &found) > now => break found,
                    Ok(_) | Err(Error::Impossible { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
            step *= BACKTRACKING;
        };
        latest = Some((step, ascent.gradient));
        (*model, *statistics) = (next, gained);
    }
}
