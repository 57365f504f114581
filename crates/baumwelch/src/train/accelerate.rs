//! Squared extrapolation of EM (SQUAREM; Varadhan and Roland, 2008).

use crate::model::Constraint;
use crate::{Hmm, Objective, Params};

/// The factor by which the longest allowed step grows when reached, and shrinks after a failure.
const GROWTH: f64 = 4.0;
/// The least share of its size that a coordinate bounded by zero keeps in one extrapolation.
const LEAST_KEPT: f64 = 0.1;

/// Follows three successive iterates and continues their curve.
///
/// Coordinates are square roots of probabilities and rates, and logarithms of variances: there
/// EM's path is straighter, and every point is a model.
pub(super) struct Squarem {
    update: Params,
    trail: Vec<Vec<f64>>,
    longest: f64,
}

impl Squarem {
    pub fn new(update: Params) -> Self {
        Self { update, trail: Vec::new(), longest: GROWTH }
    }

    /// Notes the model that an M-step is about to leave.
    pub fn remember(&mut self, model: &mut Hmm) {
        let point = self.coordinates(model);
        self.trail.push(point);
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
        let (second, first) = (self.trail.pop()?, self.trail.pop()?);
        let mut model = model.clone();
        let third = self.coordinates(&mut model);
        let derivatives =
            |i: usize| (second[i] - first[i], (third[i] - second[i]) - (second[i] - first[i]));

        // Only coordinates without units set the length of the step.
        let (mut speed, mut bend, mut next) = (0.0, 0.0, 0);
        model.visit_tables(|table| {
            if self.update.contains(table.kind) {
                let indices = next..next + table.values.values().len();
                next = indices.end;
                if !matches!(table.constraint, Constraint::Finite | Constraint::Covariance) {
                    for (velocity, acceleration) in indices.map(derivatives) {
                        speed += velocity * velocity;
                        bend += acceleration * acceleration;
                    }
                }
            }
        });
        let length = (speed / bend).sqrt();
        if length.is_nan() || length <= 1.0 {
            return None;
        }
        let length = length.min(self.longest);
        if length == self.longest {
            self.longest *= GROWTH;
        }

        let mut indices = 0..;
        model.visit_tables(|table| {
            if !self.update.contains(table.kind) {
                return;
            }
            for (value, i) in table.values.values_mut().iter_mut().zip(&mut indices) {
                let (velocity, acceleration) = derivatives(i);
                let ahead = first[i] + length * (2.0 * velocity + length * acceleration);
                *value = from_coordinate(ahead, *value, table.constraint);
            }
            if table.constraint == Constraint::Distribution {
                for row in table.values.rows_mut() {
                    let total: f64 = row.iter().sum();
                    row.iter_mut().for_each(|value| *value /= total);
                }
            }
        });
        if model.validate().is_err() {
            self.overshot();
            return None;
        }
        objective.constrain(&mut model);
        Some(model)
    }

    fn coordinates(&self, model: &mut Hmm) -> Vec<f64> {
        let mut point = Vec::new();
        model.visit_tables(|table| {
            if self.update.contains(table.kind) {
                let values = table.values.values().iter();
                point.extend(values.map(|&value| to_coordinate(value, table.constraint)));
            }
        });
        point
    }
}

fn to_coordinate(value: f64, constraint: Constraint) -> f64 {
    match constraint {
        Constraint::Finite | Constraint::Covariance => value,
        Constraint::Positive => 0.5 * value.ln(),
        Constraint::NonNegative | Constraint::Probability | Constraint::Distribution => {
            value.sqrt()
        }
    }
}

/// The value at a coordinate. It stays on a bound where `current` is on one, and else off it.
fn from_coordinate(coordinate: f64, current: f64, constraint: Constraint) -> f64 {
    let squared = || coordinate.max(0.0).powi(2).max(LEAST_KEPT * current);
    match constraint {
        Constraint::Finite | Constraint::Covariance => coordinate,
        Constraint::Positive => (2.0 * coordinate).exp(),
        _ if current == 0.0 => 0.0,
        Constraint::Probability => squared().min(1.0 - LEAST_KEPT * (1.0 - current)),
        Constraint::NonNegative | Constraint::Distribution => squared(),
    }
}
