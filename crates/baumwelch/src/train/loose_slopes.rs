//! Finding the steep slopes of a chain that the data barely hold.
//!
//! The E-step's curvature takes the states for known, and so overrates what the data say of a rare
//! move. The likelihood itself does not.

use super::report::Fit;
use super::source::Source;
use crate::error::{Error, Result};
use crate::model::{Hmm, Objective};

/// The fall in the log-likelihood at the ends of a 95% interval for one parameter.
const SIGNIFICANT_FALL: f64 = 1.92;

/// Lists as runaway each steep slope whose outcome fits about as well with twice its log-odds.
pub(super) fn add_loose_slopes(
    fit: &mut Fit,
    objective: &Objective,
    source: &mut dyn Source,
) -> Result<()> {
    let mut fitted = fit.log_likelihood;
    for (slope, chain) in objective.steepened(&fit.model)? {
        if fit.runaway.iter().any(|it| it.emission.is_none() && it.transition == slope.transition) {
            continue;
        }
        let score = fitted.map_or_else(|| source.score(&fit.model), Ok)?;
        fit.passes += 1 + usize::from(fitted.replace(score).is_none());
        match source.score(&Hmm { chain, ..fit.model.clone() }) {
            Ok(steeper) if steeper > score - SIGNIFICANT_FALL => fit.runaway.push(slope),
            Ok(_) | Err(Error::Impossible { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
