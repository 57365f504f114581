//! The names of the laws of a stay.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// The law of the number of consecutive rows in one state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DurationLaw {
    /// That of a plain chain: the state's own entry in the transitions is its chance of staying.
    Geometric,
    /// One row, and a Poisson count of further ones.
    Poisson,
    /// One row, and a negative binomial count of further ones. A shape of 1 is geometric.
    NegativeBinomial,
    /// In proportion to a gamma density at 1, 2, 3 and so on. A shape of 1 is geometric.
    Gamma,
    /// A chance of leaving for each length of stay.
    Free,
}

impl DurationLaw {
    /// Every law.
    pub const ALL: [Self; 5] =
        [Self::Geometric, Self::Poisson, Self::NegativeBinomial, Self::Gamma, Self::Free];

    /// Its name in the model file, in Python and in the command.
    pub fn name(self) -> &'static str {
        match self {
            Self::Geometric => "geometric",
            Self::Poisson => "poisson",
            Self::NegativeBinomial => "negative-binomial",
            Self::Gamma => "gamma",
            Self::Free => "free",
        }
    }

    /// Whether it has a mean, a shape and hazards among the parameters.
    pub(super) fn uses(self) -> [bool; 3] {
        let has_shape = matches!(self, Self::NegativeBinomial | Self::Gamma);
        [has_shape || self == Self::Poisson, has_shape, self == Self::Free]
    }
}

impl fmt::Display for DurationLaw {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for DurationLaw {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase().replace(['_', ' '], "-");
        Self::ALL.into_iter().find(|law| law.name() == name).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Error::invalid("durations", format!("{text:?} is none of {names}"))
        })
    }
}
