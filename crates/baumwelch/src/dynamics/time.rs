//! The parameters of a chain in continuous time.

use serde::{Deserialize, Serialize};

use crate::data::{Channel, Covariate, Dataset};
use crate::error::{Error, Result};
use crate::limits::MAX_TIMED_STATES;
use crate::matrix::Matrix;
use crate::params::{Domain, Params, SMOOTHING_ROWS, Spec, Update};

/// The limit of an intensity. The engine takes the density of a death as a weight, and a larger one
/// could hide an underflow.
const LARGEST_INTENSITY: f64 = 1e30;
/// The longest gap between two values of a covariate.
const LONGEST_GAP: f64 = 2e100;

/// How a chain moves between rows that each have their own time.
///
/// Over a gap of t, the probability of each move is the matrix exponential of t times the generator.
/// That has the intensities off its diagonal, and rows that sum to 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Time {
    /// The name of the model's covariate that holds the time of each row.
    pub column: String,
    /// Row `i`: the rate of jumps from state `i` to each other state, per unit of time. The diagonal
    /// is 0. Zeros stay zeros, even in a fit that initialises the rest.
    pub intensities: Matrix,
    /// The scale of time for smoothing and for the chain's `transitions`. `None` counts as 1, and a
    /// fit that initialises the model replaces it by the median gap between rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usual_gap: Option<f64>,
    /// The absorbing states that are entered at an exactly known time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deaths: Vec<Death>,
    /// The index of a categorical emission whose symbol `s` is a record, right or wrong, of state `s`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded: Option<usize>,
    /// Whether the first row of each sequence records its state without error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact_first: bool,
}

/// An absorbing state that is entered only at the time of a row that says so.
///
/// Such a row has the `symbol`, or has the state as its known state. Its other observations play no
/// part, and so neither do the state's parameters in the other emissions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Death {
    /// The state.
    pub state: usize,
    /// The index of a categorical emission, which is the same for all deaths.
    pub emission: usize,
    /// The symbol that this state always emits there, and no other state does.
    pub symbol: usize,
}

impl Death {
    /// The one among `deaths` that a row of checked data is, if any.
    pub(crate) fn at<'a>(deaths: &'a [Self], data: &Dataset, row: usize) -> Option<&'a Self> {
        let symbol = data.parts()[deaths.first()?.emission].cell(row, 0);
        let known = data.channels().get(&Channel::KnownStates).map(|it| it.cell(row, 0));
        deaths.iter().find(|it| symbol == it.symbol as f64 || known == Some(it.state as f64))
    }
}

impl Time {
    /// The table that takes the place of the transitions among the chain's parameters.
    pub(crate) const SPEC: Spec =
        Spec { name: "intensities", kind: Params::TRANSITIONS, domain: Domain::NonNegative };

    /// These intensities, at the times in this covariate.
    pub fn new(column: impl Into<String>, intensities: Matrix) -> Self {
        let (usual_gap, deaths, recorded, exact_first) = Default::default();
        Self { column: column.into(), intensities, usual_gap, deaths, recorded, exact_first }
    }

    /// The error of something that does not suit continuous time.
    pub(crate) fn fault(reason: impl Into<String>) -> Error {
        Error::invalid("continuous time", reason)
    }

    pub(crate) fn n_states(&self) -> usize {
        self.intensities.n_rows()
    }

    /// The place of its column among `all` the covariates of a valid model.
    pub fn place(&self, all: &[Covariate]) -> usize {
        all.iter().position(|it| it.name == self.column).unwrap_or(0)
    }

    /// The rate at which a state is left.
    pub fn exit_rate(&self, state: usize) -> f64 {
        self.intensities[state].iter().sum()
    }

    /// Whether a state is that of one of the deaths.
    pub fn is_death(&self, state: usize) -> bool {
        self.deaths.iter().any(|death| death.state == state)
    }

    /// Whether an emission records the state or tells of deaths.
    pub(crate) fn reads(&self, emission: usize) -> bool {
        self.recorded == Some(emission) || self.deaths.iter().any(|it| it.emission == emission)
    }

    /// 1 where any number of jumps lead from one state (row) to another, and 0 elsewhere.
    pub(super) fn reachable(&self) -> Matrix {
        let (states, jumps) = (self.n_states(), &self.intensities);
        let mut table =
            Matrix::from_fn(states, states, |i, j| f64::from(i == j || jumps[i][j] > 0.0));
        for via in 0..states {
            let onward = table[via].to_vec();
            for row in table.rows_mut().filter(|row| row[via] > 0.0) {
                row.iter_mut().zip(&onward).for_each(|(entry, other)| *entry = entry.max(*other));
            }
        }
        table
    }

    /// Whether its zeros, its deaths or a recorded state tell one state from another.
    pub(crate) fn has_structure(&self) -> bool {
        let zeros = self.intensities.values().iter().filter(|&&it| it == 0.0).count();
        zeros > self.n_states() || !self.deaths.is_empty() || self.recorded.is_some()
    }

    pub(crate) fn check_states(states: usize) -> Result<()> {
        if states > MAX_TIMED_STATES {
            let what = "states, in continuous time,";
            return Err(Error::TooLarge { what, size: states, limit: MAX_TIMED_STATES });
        }
        Ok(())
    }

    /// Fails unless this can be the time from one row to the next.
    pub(crate) fn check_gap(gap: f64) -> Result<()> {
        if !(0.0..=LONGEST_GAP).contains(&gap) {
            let reason = format!("a span of time must be a finite number, 0 or more, not {gap}");
            return Err(Self::fault(reason));
        }
        Ok(())
    }

    /// Fails unless the intensities and the usual gap give moves between this many states.
    pub(super) fn check_intensities(&self, states: usize) -> Result<()> {
        Self::check_states(states)?;
        self.intensities.expect_shape("the intensities", states, states)?;
        if let Some(state) = (0..states).find(|&state| self.intensities[state][state] != 0.0) {
            return Err(Self::fault(format!(
                "the intensity from state {state} to itself must be 0"
            )));
        }
        Domain::NonNegative.check("intensities", self.intensities.values(), states)?;
        if self.intensities.values().iter().any(|&it| it > LARGEST_INTENSITY) {
            return Err(Self::fault(format!("the limit of an intensity is {LARGEST_INTENSITY:e}")));
        }
        match self.usual_gap {
            Some(0.0) => Err(Self::fault("the usual gap must be above 0")),
            gap => gap.map_or(Ok(()), Self::check_gap),
        }
    }

    /// Fails unless it suits a chain of this many states, and `all` the covariates of its model.
    pub(super) fn validate(&self, states: usize, all: &[Covariate]) -> Result<()> {
        self.check_intensities(states)?;
        if !all.iter().any(|it| it.name == self.column && it.levels.is_empty()) {
            let column = &self.column;
            return Err(Self::fault(format!(
                "the time {column:?} must be a covariate of numbers or dates"
            )));
        }
        for (index, &Death { state, emission, .. }) in self.deaths.iter().enumerate() {
            if state >= states || self.exit_rate(state) > 0.0 {
                return Err(Self::fault(
                    "an exact death must be a state that no move leads out of",
                ));
            }
            if self.deaths[..index].iter().any(|it| it.state == state || it.emission != emission) {
                return Err(Self::fault("deaths need a state each, and one column in common"));
            }
        }
        if self.deaths.len() == states {
            return Err(Self::fault("it needs a state besides those of the deaths"));
        }
        if self.exact_first && self.recorded.is_none() {
            return Err(Self::fault("an exact first record needs a recorded column"));
        }
        Ok(())
    }

    /// Gives state `s` the intensities of state `order[s]`.
    pub(super) fn permute(&mut self, order: &[usize]) {
        let intensity = |from: usize, to: usize| self.intensities[order[from]][order[to]];
        self.intensities = Matrix::from_fn(order.len(), order.len(), intensity);
    }

    /// What any smoothing adds to the jumps of each possible move, and to the time in each state.
    /// It counts time in usual gaps, so that the unit does not matter.
    fn smoothing(&self, update: Update) -> Option<[f64; 2]> {
        let gap = self.usual_gap.filter(|_| update.smoothing.is_some())?;
        Some([update.pseudocount(self.n_states()), SMOOTHING_ROWS * gap])
    }

    /// The expected jumps of a move and the expected time in its first state, with any smoothing.
    ///
    /// The `sums` of an E-step are states × states: jumps off the diagonal, and time on it.
    fn exposure(&self, sums: &[f64], [from, to]: [usize; 2], update: Update) -> [f64; 2] {
        let (sums, [jumps, time]) =
            (&sums[from * self.n_states()..], self.smoothing(update).unwrap_or_default());
        [sums[to] + jumps, sums[from] + time]
    }

    /// The M-step: each free intensity becomes its jumps over the time that they had.
    pub(super) fn maximise(&mut self, sums: &[f64], update: Update) {
        for &from in update.free[1].iter().flatten() {
            for to in 0..self.n_states() {
                let [jumps, time] = self.exposure(sums, [from, to], update);
                let intensity = &mut self.intensities[from][to];
                *intensity =
                    Domain::NonNegative.accept(*intensity, jumps / time).min(LARGEST_INTENSITY);
            }
        }
    }

    /// The derivatives of the log-likelihood by the intensities, given the `sums` of their own E-step.
    pub(super) fn gradient(&self, sums: &[f64]) -> Matrix {
        let states = self.n_states();
        Matrix::from_fn(states, states, |from, to| {
            sums[from * states + to] / self.intensities[from][to] - sums[from * states + from]
        })
    }

    /// The log density, up to a constant, that any smoothing gives the free intensities.
    pub(super) fn log_prior(&self, update: Update) -> f64 {
        let Some([jumps, time]) = self.smoothing(update) else { return 0.0 };
        let free = update.free[1].iter().flatten().flat_map(|&from| &self.intensities[from]);
        let term =
            |intensity: &f64| jumps * (intensity * time / SMOOTHING_ROWS).ln() - time * intensity;
        free.filter(|&&intensity| intensity > 0.0).map(term).sum()
    }
}
