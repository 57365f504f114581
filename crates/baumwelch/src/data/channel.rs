//! The inputs that a row may have besides its observations.

use super::support::Support;

/// A block of columns that no emission models. Its cells may be missing, unless they are covariates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Channel {
    /// One column: the state of the row.
    KnownStates,
    /// A column for each state: the weight that multiplies its likelihood.
    StatePriors,
    /// A column for each of the model's [`covariates`](crate::Hmm::covariates), in their order.
    Covariates,
}

impl Channel {
    /// Every channel.
    pub const ALL: [Self; 3] = [Self::KnownStates, Self::StatePriors, Self::Covariates];

    /// Its name in messages, and as a keyword in Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::KnownStates => "known_states",
            Self::StatePriors => "state_priors",
            Self::Covariates => "covariates",
        }
    }

    /// Its number of columns, its values, and what a message calls one, for this many states.
    /// `None` where those do not follow from the states.
    pub(crate) fn form(self, states: usize) -> Option<(usize, Support, &'static str)> {
        match self {
            Self::KnownStates => Some((1, Support::Symbols(states), "a known state: ")),
            Self::StatePriors => Some((states, Support::NonNegative, "a state prior: ")),
            Self::Covariates => None,
        }
    }

    /// Whether these cells of a row favour some states over others.
    pub(crate) fn favours_states(self, cells: &[f64]) -> bool {
        match self {
            Self::KnownStates => !cells[0].is_nan(),
            Self::StatePriors => cells.iter().any(|prior| prior.total_cmp(&cells[0]).is_ne()),
            Self::Covariates => false,
        }
    }
}
