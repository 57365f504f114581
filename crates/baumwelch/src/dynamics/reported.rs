//! What a table of estimates needs to know of a chain, besides its tables and its gradient.

use super::chain::Chain;
use super::effects::{Effects, have_slopes};
use crate::data::{Covariate, Design, Term};
use crate::error::Result;
use crate::params::Spec;

impl Chain {
    /// If this is a table of slopes: its effects, and the probabilities that they move.
    fn effects_in(&self, table: Spec) -> Option<(&Effects, &[f64])> {
        let part = Self::SLOPE_SPECS.iter().position(|it| *it == table)?;
        Some((self.effects()[part]?, [self.transitions.values(), &self.start][part]))
    }

    /// The rows of one of its tables that hold no parameters: slopes that must be 0, and a start
    /// that follows from the rest.
    pub(crate) fn implied_rows(&self, table: Spec) -> Vec<usize> {
        let states = self.start.len();
        if let Some((_, probabilities)) = self.effects_in(table) {
            let rows = have_slopes(probabilities, states).enumerate();
            return rows.filter(|(_, has_slopes)| !has_slopes).map(|(row, _)| row).collect();
        }
        let follows = table == Self::SPECS[0] && self.stationary_start;
        (0..states).filter(|_| follows).collect()
    }

    /// The term of each column of one of its tables; none unless that holds slopes.
    pub(crate) fn terms_of(&self, table: Spec, all: &[Covariate]) -> Result<Vec<Term>> {
        let names = self.effects_in(table).map_or(&[][..], |(effects, _)| &effects.covariates);
        Ok(Design::new(all, names)?.terms)
    }

    /// The names of the covariates on which the moves depend, and those on which the start does.
    pub(crate) fn drivers(&self) -> [&[String]; 2] {
        let [moves, start] = self.effects().map(|it| it.map_or(&[][..], |it| &it.covariates));
        [moves, if self.stationary_start { moves } else { start }]
    }

    /// The lower end of the range of the [`mean_stays`](Self::mean_stays).
    pub(crate) fn shortest_stay(&self) -> f64 {
        if self.time.is_some() { 0.0 } else { 1.0 }
    }
}
