//! The rows of a table of estimates: a model's parameters as users read them, and what follows from them.

use super::listing::{Listing, Quantity};
use super::points::{check_points, completed};
use crate::error::{Error, Result};
use crate::limits::MAX_ESTIMATE_ROWS;
use crate::matrix::Matrix;
use crate::model::Hmm;

impl Listing {
    /// Those of a valid model, with the chain's once more at each row of covariates in `points`.
    pub fn named(model: &Hmm, points: &Matrix) -> Result<Self> {
        let states = model.n_states();
        let entries: usize = model.parameters().iter().map(|it| it.values.values().len()).sum();
        let size = entries.saturating_add(points.n_rows().saturating_mul(states * (states + 3)));
        if size > MAX_ESTIMATE_ROWS {
            return Err(Error::TooLarge {
                what: "rows of estimates",
                size,
                limit: MAX_ESTIMATE_ROWS,
            });
        }
        check_points(model, points)?;
        Self { names: Some(Vec::new()), ..Self::default() }.fill(model, points)
    }

    /// The values alone.
    pub fn values(model: &Hmm, points: &Matrix) -> Result<Vec<f64>> {
        Ok(Self::default().fill(model, points)?.values)
    }

    fn fill(mut self, model: &Hmm, points: &Matrix) -> Result<Self> {
        for (index, columns) in model.column_ranges().enumerate() {
            self.silent = (0..model.n_states()).filter(|&it| model.is_silent(it, index)).collect();
            let names = Vec::from_iter(columns.map(|it| model.column_name(it)));
            self.add_emission(model, index, &names)?;
        }
        self.silent.clear();
        self.add_chain(model)?;
        for (point, given) in points.rows().enumerate() {
            self.add_chain_at(model, point, &completed(model, given))?;
        }
        Ok(self)
    }
}

impl Hmm {
    /// The rows that a table of [`Estimates`](crate::Estimates) would have, each with its value.
    pub fn quantities(&self) -> Result<Vec<(Quantity, f64)>> {
        self.validate()?;
        let Listing { values, names, .. } = Listing::named(self, &Matrix::default())?;
        Ok(names.into_iter().flatten().zip(values).collect())
    }
}
