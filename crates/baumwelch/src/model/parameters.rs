//! What all tables of parameters share: their kinds, their checks and the Dirichlet prior.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::data::Units;
use crate::{Error, Matrix, Result};

bitflags::bitflags! {
    /// A set of kinds of parameter, such as those to update or to initialise.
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
    }
}

/// The set that a table of parameters lies in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Constraint {
    Finite,
    NonNegative,
    Positive,
    /// Each entry is in [0, 1].
    Probability,
    /// Each row sums to 1.
    Distribution,
    /// Each row is a symmetric positive-definite matrix.
    Covariance,
}

/// One table of an emission, for code that treats all families alike.
pub(crate) struct Parameter<'a> {
    pub kind: Params,
    pub constraint: Constraint,
    /// Whether the values fall into one equal run per state, rather than being shared.
    pub per_state: bool,
    pub values: &'a mut Matrix,
}

/// What an M-step is to do to the chain or to one emission.
#[derive(Clone, Copy)]
pub(crate) struct Update<'a> {
    pub which: Params,
    /// If parameters without a prior are smoothed: the units of the data.
    pub smoothing: Option<&'a Units>,
}

impl Update<'_> {
    pub fn exact(which: Params) -> Self {
        Self { which, smoothing: None }
    }

    /// What smoothing adds to the count of each of a state's `entries` outcomes: a hundredth of a
    /// row in all. That costs at most 0.01 of log-likelihood for each row of a table.
    pub fn pseudocount(self, entries: usize) -> f64 {
        if self.smoothing.is_some() { 0.01 / entries as f64 } else { 0.0 }
    }
}

/// Training takes no positive probability or rate below this, so an exact 0 is always structural.
/// It is too small for the engine to count, so it changes no other parameter.
pub(crate) const LEAST_POSITIVE: f64 = 1e-200;

/// How far from 1 a distribution may sum: enough for values typed or kept in single precision.
const SUM_TOLERANCE: f64 = 1e-5;

/// Fails at the first entry of a table `columns` wide that cannot lie in `constraint`.
pub(crate) fn check_values(
    name: &'static str,
    values: &[f64],
    columns: usize,
    constraint: Constraint,
) -> Result<()> {
    let (range, expected) = match constraint {
        Constraint::Finite | Constraint::Covariance => (f64::MIN..=f64::MAX, "a finite number"),
        Constraint::NonNegative => (0.0..=f64::MAX, "a finite number, 0 or more"),
        Constraint::Positive => (f64::from_bits(1)..=f64::MAX, "a finite number above 0"),
        Constraint::Probability => (0.0..=1.0, "a probability"),
        Constraint::Distribution => (0.0..=1.0 + SUM_TOLERANCE, "a probability"),
    };
    // Without an early exit the usual case vectorises.
    let (low, high) = (*range.start(), *range.end());
    if values.iter().fold(true, |valid, &value| valid & (value >= low) & (value <= high)) {
        return Ok(());
    }
    let index = values.iter().position(|value| !range.contains(value)).unwrap_or(0);
    Err(Error::InvalidParameter {
        name,
        row: index / columns,
        column: index % columns,
        value: values[index],
        expected,
    })
}

/// Fails unless each row of a table `columns` wide is a distribution.
pub(crate) fn check_distributions(
    name: &'static str,
    values: &[f64],
    columns: usize,
) -> Result<()> {
    if columns == 0 {
        return Err(Error::invalid(name, "a distribution needs at least one outcome"));
    }
    check_values(name, values, columns, Constraint::Distribution)?;
    for (row, probabilities) in values.chunks(columns).enumerate() {
        let sum = sum(probabilities);
        if (sum - 1.0).abs() > SUM_TOLERANCE {
            return Err(Error::NotNormalised { name, row, sum });
        }
    }
    Ok(())
}

/// The free parameters in a table of distributions `columns` wide. Zeros are not free.
pub(crate) fn free_probabilities(values: &[f64], columns: usize) -> usize {
    values.iter().filter(|&&value| value > 0.0).count() - values.len() / columns
}

/// A sum in eight independent parts, so that it vectorises.
fn sum(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let rest: f64 = rest.iter().sum();
    if chunks.is_empty() {
        return rest;
    }
    let parts =
        chunks.iter().fold([0.0; 8], |parts, chunk| std::array::from_fn(|i| parts[i] + chunk[i]));
    parts.iter().sum::<f64>() + rest
}

/// A Dirichlet prior on each row of a table of distributions. The default, 1, is flat.
///
/// Below 1 the density has no mode, so such a concentration is refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Dirichlet {
    /// The same concentration for every entry.
    Symmetric(f64),
    /// A concentration for each entry, shaped like the table.
    Each(Matrix),
}

impl Default for Dirichlet {
    fn default() -> Self {
        Self::Symmetric(1.0)
    }
}

impl Dirichlet {
    pub(crate) fn is_flat(&self) -> bool {
        *self == Self::default()
    }

    /// This prior on rows of `columns` outcomes or, if it is flat, the smoothing of `update`.
    pub(crate) fn or_smoothing(&self, update: Update, columns: usize) -> Cow<'_, Self> {
        match self.is_flat() {
            true => Cow::Owned(Self::Symmetric(1.0 + update.pseudocount(columns))),
            false => Cow::Borrowed(self),
        }
    }

    fn pseudocount(&self, index: usize) -> f64 {
        match self {
            Self::Symmetric(concentration) => concentration - 1.0,
            Self::Each(concentrations) => concentrations.values()[index] - 1.0,
        }
    }

    pub(crate) fn validate(&self, name: &'static str, rows: usize, columns: usize) -> Result<()> {
        let values = match self {
            Self::Symmetric(concentration) => std::slice::from_ref(concentration),
            Self::Each(concentrations) => {
                concentrations.expect_shape(name, rows, columns)?;
                concentrations.values()
            }
        };
        let Some(index) = values.iter().position(|value| !(1.0..f64::INFINITY).contains(value))
        else {
            return Ok(());
        };
        let expected = "a finite concentration of 1 or more (below 1 the prior has no mode)";
        Err(Error::InvalidParameter {
            name,
            row: index / columns,
            column: index % columns,
            value: values[index],
            expected,
        })
    }

    /// Replaces each row of a table `columns` wide by its posterior mode given `counts`.
    /// Zeros stay zeros, nothing else becomes one, and a row with nothing to go on stays as it is.
    pub(crate) fn maximise(&self, table: &mut [f64], counts: &[f64], columns: usize) {
        for (row, (current, counts)) in
            table.chunks_mut(columns).zip(counts.chunks(columns)).enumerate()
        {
            let weight = |column: usize, current: f64| {
                if current > 0.0 {
                    counts[column] + self.pseudocount(row * columns + column)
                } else {
                    0.0
                }
            };
            let total: f64 = current.iter().enumerate().map(|(j, &it)| weight(j, it)).sum();
            if total > 0.0 {
                for (column, current) in current.iter_mut().enumerate().filter(|(_, it)| **it > 0.0)
                {
                    *current = (weight(column, *current) / total).max(LEAST_POSITIVE.min(*current));
                }
            }
        }
    }

    /// The log density, up to a constant, of the entries that are not fixed at zero.
    pub(crate) fn log_density(&self, table: &[f64]) -> f64 {
        if self.is_flat() {
            return 0.0;
        }
        let entries = table.iter().enumerate().filter(|&(_, &probability)| probability > 0.0);
        entries.map(|(index, probability)| self.pseudocount(index) * probability.ln()).sum()
    }
}
