//! The inputs that a row may have besides its observations.

use super::support::Support;

/// A block of columns that no emission models. Its cells may be missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Channel {
    /// One column: the state of the row.
    KnownStates,
    /// A column for each state: the weight that multiplies its likelihood.
    StatePriors,
}

impl Channel {
    /// Every channel.
    pub const ALL: [Self; 2] = [Self::KnownStates, Self::StatePriors];

    /// Its name in messages, and as a keyword in Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::KnownStates => "known_states",
            Self::StatePriors => "state_priors",
        }
    }

    /// Its number of columns, its values, and what a message calls one, for this many states.
    pub(crate) fn form(self, states: usize) -> (usize, Support, &'static str) {
        match self {
            Self::KnownStates => (1, Support::Symbols(states), "a known state: "),
            Self::StatePriors => (states, Support::NonNegative, "a state prior: "),
        }
    }

    /// Whether these cells of a row favour some states over others.
    pub(crate) fn favours_states(self, cells: &[f64]) -> bool {
        match self {
            Self::KnownStates => !cells[0].is_nan(),
            Self::StatePriors => cells.iter().any(|prior| prior.total_cmp(&cells[0]).is_ne()),
        }
    }
}
