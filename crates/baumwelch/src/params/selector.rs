//! Naming some of a model's parameters, as users write it in all three interfaces.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::spec::Params;
use crate::error::{Error, Result};

/// Some parameters of some states, written `[EMISSION.]NAME[:STATE+STATE…]`.
///
/// `NAME` is that of a table, such as `rates`, or of a kind: `start`, `transitions`, `durations`,
/// `probabilities`, `means`, `covariances` (or `variances`), `weights`, `slopes`, or `emissions` for
/// the last five together. `covariates` and `lags` are short for the tables of their slopes.
/// `EMISSION` is a number from 0, or the name of an emission's only column; without
/// it, all emissions are meant. A `STATE` is a name or a number from 0; without any, all are meant.
///
/// ```
/// let selector: baumwelch::Selector = "flow.means:off+2".parse()?;
/// assert_eq!(selector.states, ["off", "2"]);
/// # Ok::<(), baumwelch::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Selector {
    /// The emission's number or column, or `None` for every one.
    pub emission: Option<String>,
    /// The name of a table or of a kind.
    pub name: String,
    /// The states' names or numbers; none means all.
    pub states: Vec<String>,
}

impl Selector {
    /// The table that the name stands for, unless it is only a kind's.
    pub fn table(&self) -> &str {
        match &self.name[..] {
            "covariates" => "covariate_slopes",
            "lags" => "lag_slopes",
            name => name,
        }
    }

    /// The kinds that the name stands for; none if it is only a table's.
    pub fn kinds(&self) -> Params {
        match &self.name[..] {
            "emissions" => !Params::CHAIN,
            "variances" => Params::COVARIANCES,
            name => Params::from_name(&name.to_uppercase()).unwrap_or(Params::empty()),
        }
    }

    /// The error of a selector that does not suit a model, for this `reason`.
    pub(crate) fn fault(&self, reason: impl fmt::Display) -> Error {
        Error::invalid("parameters", format!("\"{self}\": {reason}"))
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (table, states) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
        let (emission, name) = table.rsplit_once('.').map_or((None, table), |(a, b)| (Some(a), b));
        let states = states.into_iter().flat_map(|states| states.split('+'));
        let selector = Self {
            emission: emission.map(|emission| emission.trim().into()),
            name: name.trim().to_lowercase(),
            states: states.map(|state| state.trim().into()).collect(),
        };
        let mut words = selector.emission.iter().chain(&selector.states);
        if selector.name.is_empty() || words.any(String::is_empty) {
            let reason = format!("{text:?} is not of the form [EMISSION.]NAME[:STATE+STATE]");
            return Err(Error::invalid("parameters", reason));
        }
        Ok(selector)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let emission = self.emission.as_ref().map_or(String::new(), |it| format!("{it}."));
        let colon = if self.states.is_empty() { "" } else { ":" };
        write!(formatter, "{emission}{}{colon}{}", self.name, self.states.join("+"))
    }
}

impl From<Selector> for String {
    fn from(selector: Selector) -> Self {
        selector.to_string()
    }
}

impl TryFrom<String> for Selector {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
