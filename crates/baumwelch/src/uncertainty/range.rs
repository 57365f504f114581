//! The scale on which a quantity has no bounds.

use std::f64::consts::PI;

use crate::math::wrapped;
use crate::params::Domain;

/// The values that a quantity may take, and so the scale on which its interval is symmetric.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Range {
    Real,
    Angle,
    Above(f64),
    Share,
}

impl Range {
    pub fn of(domain: Domain) -> Self {
        match domain {
            Domain::Real | Domain::Covariance => Self::Real,
            Domain::Angle => Self::Angle,
            Domain::Positive | Domain::NonNegative => Self::Above(0.0),
            _ => Self::Share,
        }
    }

    /// How far `to` is from `from`, on the scale on which there are no bounds.
    pub fn distance(self, from: f64, to: f64) -> f64 {
        match self {
            _ if from == to => 0.0,
            Self::Real => to - from,
            Self::Angle => wrapped(to - from),
            Self::Above(least) => ((to - least) / (from - least)).ln(),
            Self::Share => (to / from * ((1.0 - from) / (1.0 - to))).ln(),
        }
    }

    /// The value at this `distance` from `value`. An angle goes at most half way round.
    pub fn moved(self, value: f64, distance: f64) -> f64 {
        match self {
            Self::Real => value + distance,
            Self::Angle => value + distance.clamp(-PI, PI),
            Self::Above(least) => least + (value - least) * distance.exp(),
            Self::Share => Domain::Probability.moved(value, distance, 1.0),
        }
    }

    /// The derivative of [`moved`](Self::moved) at a distance of 0.
    pub fn speed(self, value: f64) -> f64 {
        match self {
            Self::Real | Self::Angle => 1.0,
            Self::Above(least) => value - least,
            Self::Share => value * (1.0 - value),
        }
    }
}
