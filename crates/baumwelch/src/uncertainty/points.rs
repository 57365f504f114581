//! The values of the covariates at which a quantity holds.

use super::listing::Quantity;
use crate::error::{Error, Result};
use crate::matrix::Matrix;
use crate::model::Hmm;

/// A cell for each of a model's covariates: the `given` one, or else its centre or first level.
pub(super) fn completed(model: &Hmm, given: &[f64]) -> Vec<f64> {
    let cells = model.covariates.iter().enumerate().map(|(at, covariate)| {
        let usual = covariate.centre.filter(|_| covariate.levels.is_empty()).unwrap_or(0.0);
        given.get(at).copied().filter(|cell| !cell.is_nan()).unwrap_or(usual)
    });
    cells.collect()
}

/// A quantity that holds where the covariates with these `names` have their `cells`.
pub(super) fn held_at(model: &Hmm, names: &[String], cells: &[f64]) -> Quantity {
    let places = (0..cells.len()).filter(|&at| names.contains(&model.covariates[at].name));
    Quantity { at: places.map(|at| (at, cells[at])).collect(), ..Quantity::default() }
}

/// Fails unless `points` has only values of the covariates that drive the chain.
pub(super) fn check_points(model: &Hmm, points: &Matrix) -> Result<()> {
    if points.n_rows() == 0 {
        return Ok(());
    }
    let drivers = model.chain.drivers().concat();
    if drivers.is_empty() {
        return Err(Error::invalid("at", "no covariate drives this model's transitions or start"));
    }
    points.expect_shape("at", points.n_rows(), model.covariates.len())?;
    for (cell, covariate) in points.values().iter().zip(model.covariates.iter().cycle()) {
        let fault = match cell {
            _ if cell.is_nan() => continue,
            _ if !drivers.contains(&covariate.name) => {
                "drives neither the transitions nor the start".into()
            }
            _ if !covariate.accepts(*cell) => format!("cannot be {cell:e}"),
            _ => continue,
        };
        return Err(Error::invalid("at", format!("{:?} {fault}", covariate.name)));
    }
    Ok(())
}
