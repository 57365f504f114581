//! One setting of a prior, for a whole table or for each entry.

use serde::{Deserialize, Serialize};

use crate::{Error, Matrix, Result};

/// One setting of a prior: a number for a whole table of parameters, or a number for each entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Hyperparameter {
    /// The same value for every entry.
    Same(f64),
    /// A value for each entry, shaped like the table.
    Each(Matrix),
}

impl Default for Hyperparameter {
    fn default() -> Self {
        Self::Same(0.0)
    }
}

impl From<f64> for Hyperparameter {
    fn from(value: f64) -> Self {
        Self::Same(value)
    }
}

impl From<Matrix> for Hyperparameter {
    fn from(values: Matrix) -> Self {
        Self::Each(values)
    }
}

/// The least value that a hyperparameter may take, and how an error says so.
#[derive(Clone, Copy)]
pub(super) struct Least(f64, &'static str);

impl Least {
    pub const ANY: Self = Self(f64::MIN, "a finite number");
    pub const ZERO: Self = Self(0.0, "a finite number, 0 or more");
    pub const ONE: Self = Self(1.0, "a finite number, 1 or more (below 1 the prior has no mode)");
}

impl Hyperparameter {
    /// The value for entry `index` of the table, counted row after row.
    pub(super) fn at(&self, index: usize) -> f64 {
        match self {
            Self::Same(value) => *value,
            Self::Each(values) => values.values()[index],
        }
    }

    pub(super) fn validate(
        &self,
        name: &'static str,
        (rows, columns): (usize, usize),
        Least(least, expected): Least,
    ) -> Result<()> {
        let values = match self {
            Self::Same(value) => std::slice::from_ref(value),
            Self::Each(values) => {
                values.expect_shape(name, rows, columns)?;
                values.values()
            }
        };
        match values.iter().position(|value| !(least..=f64::MAX).contains(value)) {
            None => Ok(()),
            Some(index) => Err(Error::InvalidParameter {
                name,
                row: index / columns,
                column: index % columns,
                value: values[index],
                expected,
            }),
        }
    }
}

/// Whether a prior is the flat one, which model files leave out.
pub(super) fn is_default<T: Default + PartialEq>(prior: &T) -> bool {
    *prior == T::default()
}
