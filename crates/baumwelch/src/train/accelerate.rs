//! Squared extrapolation of EM (SQUAREM; Varadhan and Roland, 2008).

use crate::dynamics::Time;
use crate::math::normalise;
use crate::model::{Hmm, Objective, Parameter};
use crate::params::{Domain, Spec};

/// The factor by which the longest allowed step grows when reached, and shrinks after a failure.
const GROWTH: f64 = 4.0;
/// The least share of its size that a coordinate bounded by zero keeps in one extrapolation.
const LEAST_KEPT: f64 = 0.1;

/// Follows three successive iterates and continues their curve.
///
/// Coordinates are square roots of probabilities and rates, and logarithms of variances: there
/// EM's path is straighter, and every point is a model.
pub(crate) struct Squarem {
    trail: Vec<Vec<f64>>,
    longest: f64,
}

impl Default for Squarem {
    fn default() -> Self {
        Self { trail: Vec::new(), longest: GROWTH }
    }
}

impl Squarem {
    /// Notes the model that an M-step is about to leave.
    pub fn remember(&mut self, model: &Hmm) {
        self.trail.push(coordinates(model));
    }

    /// Shortens the steps after an extrapolation that lowered the objective.
    pub fn overshot(&mut self) {
        self.longest = (self.longest / (GROWTH * GROWTH)).max(2.0);
    }

    /// A valid model further along the way that led to `model`, after every second M-step.
    pub fn extrapolate(&mut self, model: &Hmm, objective: &Objective) -> Option<Hmm> {
        if self.trail.len() < 2 {
            return None;
        }
        let (third, second, first) = (coordinates(model), self.trail.pop()?, self.trail.pop()?);
        let derivatives =
            |i: usize| (second[i] - first[i], (third[i] - second[i]) - (second[i] - first[i]));

        // Only coordinates without units set the length of the step.
        let (mut speed, mut bend, mut indices) = (0.0, 0.0, 0..0);
        for Parameter { spec, values, .. } in model.parameters() {
            indices = indices.end..indices.end + values.values().len();
            if !matches!(spec.domain, Domain::Real | Domain::Covariance) {
                let time = model.chain.time.as_ref().filter(|_| spec == Time::SPEC);
                let unit = time.and_then(|it| it.usual_gap).unwrap_or(1.0);
                for (velocity, acceleration) in indices.clone().map(derivatives) {
                    speed += unit * velocity * velocity;
                    bend += unit * acceleration * acceleration;
                }
            }
        }
        let length = (speed / bend).sqrt();
        if length.is_nan() || length <= 1.0 {
            return None;
        }
        let length = length.min(self.longest);
        if length == self.longest {
            self.longest *= GROWTH;
        }

        let (mut ahead, mut indices) = (model.clone(), 0..);
        ahead.edit(|_, Spec { domain, .. }, table| {
            let outcomes = domain.outcomes(table.values().len(), table.n_columns());
            for (value, i) in table.values_mut().iter_mut().zip(&mut indices) {
                let (velocity, acceleration) = derivatives(i);
                *value = from_coordinate(
                    first[i] + length * (2.0 * velocity + length * acceleration),
                    *value,
                    domain,
                );
            }
            outcomes
                .inspect(|&outcomes| table.values_mut().chunks_mut(outcomes).for_each(normalise));
        });
        if !objective.free.held_kinds().is_empty() {
            objective.free.restore(&mut ahead, model);
        }
        if ahead.validate().is_err() {
            self.overshot();
            return None;
        }
        objective.constrain(&mut ahead);
        Some(ahead)
    }
}

fn coordinates(model: &Hmm) -> Vec<f64> {
    let mut point = Vec::new();
    for Parameter { spec, values, .. } in model.parameters() {
        let values = values.values().iter();
        match spec.domain {
            Domain::Real | Domain::Angle | Domain::Covariance => point.extend(values),
            Domain::Positive => point.extend(values.map(|value| 0.5 * value.ln())),
            _ => point.extend(values.map(|value| value.sqrt())),
        }
    }
    point
}

/// The value at a coordinate. It stays on a bound where `current` is on one, and else off it.
fn from_coordinate(coordinate: f64, current: f64, domain: Domain) -> f64 {
    let squared = || coordinate.max(0.0).powi(2).max(LEAST_KEPT * current);
    let value = match domain {
        Domain::Real | Domain::Angle | Domain::Covariance => coordinate,
        Domain::Positive => (2.0 * coordinate).exp(),
        Domain::Probability => squared().min(1.0 - LEAST_KEPT * (1.0 - current)),
        _ => squared(),
    };
    domain.accept(current, value)
}
