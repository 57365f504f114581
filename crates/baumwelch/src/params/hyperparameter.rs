//! One setting of a prior, for a whole table or for each entry.

use serde::{Deserialize, Serialize};

use super::spec::check_range;
use crate::error::Result;
use crate::matrix::Matrix;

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

impl Hyperparameter {
    /// The flat concentration of a Dirichlet prior.
    pub(crate) fn one() -> Self {
        Self::Same(1.0)
    }

    pub(crate) fn is_one(&self) -> bool {
        *self == Self::one()
    }

    /// The value for entry `index` of the table, counted row after row.
    #[inline]
    pub(crate) fn at(&self, index: usize) -> f64 {
        match self {
            Self::Same(value) => *value,
            Self::Each(values) => values.values()[index],
        }
    }

    /// Fails unless it suits a table of this shape, and is finite and at least `least`.
    pub(crate) fn validate(
        &self,
        name: &'static str,
        (rows, columns): (usize, usize),
        least: f64,
    ) -> Result<()> {
        let values = match self {
            Self::Same(value) => std::slice::from_ref(value),
            Self::Each(table) => {
                table.expect_shape(name, rows, columns).map(|()| table.values())?
            }
        };
        let expected = match least {
            1.0 => "a finite number, 1 or more (below 1 the prior has no mode)",
            0.0 => "a finite number, 0 or more, as a prior needs",
            _ => "a finite number, as a prior needs",
        };
        check_range(name, values, columns, least..=f64::MAX, expected)
    }
}

/// Whether a prior is the flat one, which model files leave out.
#[doc(hidden)]
pub fn is_default<T: Default + PartialEq>(prior: &T) -> bool {
    *prior == T::default()
}
