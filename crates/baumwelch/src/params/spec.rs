//! The description of a parameter, from which its checks, its count and its coordinates follow.

use crate::error::{Error, Result};
use crate::math::{total, wrapped};

bitflags::bitflags! {
    /// A set of kinds of parameter, such as those to update or to initialise.
    /// A [`Selector`](crate::Selector) picks single parameters and states.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Params: u16 {
        /// Start probabilities.
        const START = 1;
        /// Transition probabilities, and end probabilities with them.
        const TRANSITIONS = 1 << 1;
        /// Categorical, Bernoulli and multinomial probabilities.
        const PROBABILITIES = 1 << 2;
        /// Means, and Poisson rates.
        const MEANS = 1 << 3;
        /// Covariances, and any other measure of spread.
        const COVARIANCES = 1 << 4;
        /// Mixture weights.
        const WEIGHTS = 1 << 5;
        /// The slopes of an emission's covariates and lags.
        const SLOPES = 1 << 6;
        /// The parameters of the laws of stays.
        const DURATIONS = 1 << 7;
    }
}

impl Params {
    /// The kinds that belong to the chain.
    pub const CHAIN: Self = Self::START.union(Self::TRANSITIONS).union(Self::DURATIONS);
    /// The kinds that say where a state's observations lie.
    pub(crate) const LOCATIONS: Self = Self::MEANS.union(Self::PROBABILITIES);
}

/// One table of parameters. Its rows fall into an equal run for each state, unless it has a single
/// row that all the states use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spec {
    /// Its name in the model file, in selectors and in messages.
    pub name: &'static str,
    /// Its kind.
    pub kind: Params,
    /// The values that it may take.
    pub domain: Domain,
}

/// The set in which a table of parameters lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Any finite number.
    Real,
    /// A direction, in radians. Training keeps it from -π to π.
    Angle,
    /// Above 0.
    Positive,
    /// 0 or more. A zero is structural: training keeps it, and it is not counted.
    NonNegative,
    /// From 0 to 1. Both ends are structural.
    Probability,
    /// Each row sums to 1. Zeros are structural.
    Distribution,
    /// One column, with a row for each state, that sums to 1. Zeros are structural.
    Shares,
    /// Each row is a symmetric positive-definite matrix.
    Covariance,
}

/// How far from 1 a distribution may sum: enough for values typed or kept in single precision.
const SUM_TOLERANCE: f64 = 1e-5;
/// Training takes no positive probability or rate below this, so an exact 0 is always structural.
/// It is too small for the engine to count, so it changes no other parameter.
const LEAST_POSITIVE: f64 = 1e-200;

impl Domain {
    /// Fails at the first entry of a table `columns` wide that is out of range, or at the first
    /// distribution that does not sum to 1.
    pub(crate) fn check(self, name: &'static str, values: &[f64], columns: usize) -> Result<()> {
        let (range, expected) = match self {
            Self::Real | Self::Angle | Self::Covariance => (f64::MIN..=f64::MAX, "a finite number"),
            Self::NonNegative => (0.0..=f64::MAX, "a finite number, 0 or more"),
            Self::Positive => (f64::from_bits(1)..=f64::MAX, "a finite number above 0"),
            Self::Probability => (0.0..=1.0, "a probability"),
            Self::Distribution | Self::Shares => (0.0..=1.0 + SUM_TOLERANCE, "a probability"),
        };
        check_range(name, values, columns, range, expected)?;
        let Some(outcomes) = self.outcomes(values.len(), columns) else { return Ok(()) };
        let mut sums = values.chunks(outcomes.max(1)).map(total).enumerate();
        match sums.find(|(_, sum)| (sum - 1.0).abs() > SUM_TOLERANCE) {
            Some((row, sum)) => Err(Error::NotNormalised { name, row, sum }),
            None => Ok(()),
        }
    }

    /// The length of each run that sums to 1, in a table of `size` values, if there are such runs.
    pub(crate) fn outcomes(self, size: usize, columns: usize) -> Option<usize> {
        match self {
            Self::Distribution => Some(columns),
            Self::Shares => Some(size),
            _ => None,
        }
    }

    /// Whether an entry can approach a bound at which it would rule observations out.
    pub(crate) fn can_vanish(self) -> bool {
        !matches!(self, Self::Real | Self::Angle | Self::Positive | Self::Covariance)
    }

    /// Whether training leaves this value as it is.
    pub(crate) fn is_structural(self, value: f64) -> bool {
        (self.can_vanish() && value == 0.0) || (self == Self::Probability && value == 1.0)
    }

    /// What `old` becomes where the M-step finds `new`: it is kept off the structural values.
    pub(crate) fn accept(self, old: f64, new: f64) -> f64 {
        match self {
            _ if self.is_structural(old) || !new.is_finite() => old,
            Self::Real | Self::Covariance => new,
            Self::Angle => wrapped(new),
            Self::Probability => new.clamp(LEAST_POSITIVE.min(old), 1f64.next_down()),
            _ => new.max(LEAST_POSITIVE.min(old)),
        }
    }

    /// The number of free parameters in one row. The rows of shares have one less in all.
    pub(crate) fn n_free(self, row: &[f64]) -> usize {
        let entries = row.iter().filter(|&&value| !self.is_structural(value)).count();
        match self {
            Self::Distribution => entries - 1,
            Self::Covariance => (entries + entries.isqrt()) / 2,
            _ => entries,
        }
    }

    /// A valid value for every entry of a row `columns` wide, unless the row is a matrix.
    pub(crate) fn neutral(self, columns: usize) -> f64 {
        match self {
            Self::Real | Self::Angle => 0.0,
            Self::Probability => 0.5,
            Self::Distribution => 1.0 / columns as f64,
            _ => 1.0,
        }
    }

    /// `to` less `from`; for angles, the shorter way round.
    pub(crate) fn difference(self, from: f64, to: f64) -> f64 {
        if self == Self::Angle { wrapped(to - from) } else { to - from }
    }

    /// `value` after a move by `distance` on the scale on which it has no bounds: the logarithm,
    /// the logit, or for real numbers that of `unit`.
    pub(crate) fn moved(self, value: f64, distance: f64, unit: f64) -> f64 {
        match self {
            Self::Real | Self::Angle | Self::Covariance => value + distance * unit,
            Self::Positive | Self::NonNegative => value * distance.exp(),
            _ => value / (value + (1.0 - value) * (-distance).exp()),
        }
    }
}

/// Fails at the first entry of a table `columns` wide that is outside `range`.
pub(crate) fn check_range(
    name: &'static str,
    values: &[f64],
    columns: usize,
    range: std::ops::RangeInclusive<f64>,
    expected: &'static str,
) -> Result<()> {
    // Without an early exit the usual case vectorises.
    let (low, high) = (*range.start(), *range.end());
    if values.iter().fold(true, |valid, &value| valid & (value >= low) & (value <= high)) {
        return Ok(());
    }
    let index = values.iter().position(|value| !range.contains(value)).unwrap_or(0);
    let (row, column) = (index / columns, index % columns);
    Err(Error::InvalidParameter { name, row, column, value: values[index], expected })
}
