//! Slopes that the data do not hold back.

use nalgebra::DMatrix;

use super::chain::Chain;
use super::driven::Driven;
use super::logits::{Logit, Logits};
use super::newton::{LARGEST_LOG_ODDS, solve};
use super::trained::Trained;
use crate::data::Covariate;
use crate::error::Result;
use crate::params::{Groups, Update, is_free_alone};

/// A slope is steep if it is larger than this, for one scale of its covariate.
const RUNAWAY_SLOPE: f64 = 3.0;
/// A steep one has run away if its standard error would exceed this even if the states were known.
const RUNAWAY_ERROR: f64 = 5.0;

/// A slope that the data do not hold back: its covariate tells exactly, or almost, when something
/// happens, so that the likelihood is the higher the steeper it is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Runaway {
    /// The name of its [term](crate::Term).
    pub term: String,
    /// The states from and to which it moves, if it is a slope of the transitions.
    pub transition: Option<[usize; 2]>,
    /// Its column and its state, if it is a slope of an emission. With neither, it is one of the start.
    pub emission: Option<(String, usize)>,
}

impl Runaway {
    /// What has happened and what to do about it, in a sentence. States without names are numbered.
    pub fn describe(&self, state_names: &[String]) -> String {
        let name = |state: usize| state_names.get(state).cloned().unwrap_or(state.to_string());
        let of_move =
            |[from, to]: [usize; 2]| format!("the move from state {} to {}", name(from), name(to));
        let of_column =
            |(column, state): &(String, usize)| format!("{column:?} in state {}", name(*state));
        format!(
            "the slope of {:?} on {} runs away, so its size means nothing: the covariate tells \
             almost exactly what happens there. Leave it out, merge rare levels or use fewer states",
            self.term,
            self.transition
                .map(of_move)
                .or(self.emission.as_ref().map(of_column))
                .unwrap_or("the start".into())
        )
    }
}

/// Whether a slope runs away, given any finite standard error. Both are for one scale of its covariate.
pub(crate) fn runs_away(slope: f64, error: Option<f64>) -> bool {
    slope.abs() > RUNAWAY_SLOPE && error.is_none_or(|it| it > RUNAWAY_ERROR)
}

impl Logits {
    /// The outcome and the term of each slope of a logit that the data do not hold back.
    fn runaway_slopes(&self, logit: &Logit, sums: &[f64]) -> Vec<(usize, usize)> {
        let (now, curvature) =
            (&self.coefficients.values()[self.places(logit)], self.curvature(logit, sums));
        let identity = DMatrix::identity(now.len(), now.len());
        let covariance = solve(&curvature, &identity, &vec![true; now.len()]);
        let has_run_away = |&at: &usize| {
            let variance = covariance.as_ref().map(|it| it[(at, at)]).filter(|&it| it > 0.0);
            self.scale(at).is_some_and(|scale| {
                runs_away(now[at] * scale, variance.map(|it| it.sqrt() * scale))
            })
        };
        let place = |at: usize| (logit.others[at / self.n_features()], at % self.n_features() - 1);
        (0..now.len()).filter(has_run_away).map(place).collect()
    }
}

impl Chain {
    /// For each outcome of a valid chain that has a steep free slope: the steepest, and a copy of the
    /// chain in which the outcome has twice its log-odds at every row.
    pub(crate) fn steepened<'a>(
        &'a self,
        all: &[Covariate],
        update: Update<'a>,
    ) -> Result<impl Iterator<Item = (Runaway, Self)> + use<'a>> {
        let parts = if self.has_effects() { Trained::all(self, all, update)? } else { Vec::new() };
        let mut steep = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            for (from, to, row) in part.free_outcomes() {
                let (terms, coefficients) =
                    (&part.logits.design.terms, &part.logits.coefficients[row]);
                let sizes = terms
                    .iter()
                    .zip(&coefficients[1..])
                    .map(|(term, slope)| (slope.abs() * term.scale, term));
                if let Some((size, term)) = sizes.max_by(|one, other| one.0.total_cmp(&other.0))
                    && size > RUNAWAY_SLOPE
                    && coefficients[0].abs() <= LARGEST_LOG_ODDS
                {
                    let transition = (!part.is_start).then_some([from, to]);
                    steep.push((
                        index,
                        row,
                        Runaway { term: term.name.clone(), transition, emission: None },
                    ));
                }
            }
        }
        Ok(steep.into_iter().map(move |(index, row, slope)| {
            let (mut part, mut chain) = (parts[index].clone(), self.clone());
            part.logits.coefficients[row].iter_mut().for_each(|it| *it *= 2.0);
            part.store(&mut chain);
            chain.start = chain.usual_start().into_owned();
            (slope, chain)
        }))
    }

    /// The `free` slopes of a valid chain that have run away, given the sums of a late E-step.
    pub(crate) fn runaway(&self, all: &[Covariate], sums: &[f64], free: &[Groups]) -> Vec<Runaway> {
        let Some(driven) = Driven::new(self, all).ok().filter(|it| it.n_sums() == sums.len())
        else {
            return Vec::new();
        };
        let ((move_sums, start_sums), [of_moves, of_start]) =
            (sums.split_at(driven.n_move_sums()), self.free_slopes(free));
        let mut found = Vec::new();
        for (logits, sums, free, moves) in
            [(driven.moves, move_sums, of_moves, true), (driven.start, start_sums, of_start, false)]
        {
            let Some(logits) = logits else { continue };
            for (from, logit) in logits.each.iter().enumerate() {
                for (to, term) in logits.runaway_slopes(logit, sums) {
                    let term = logits.design.terms[term].name.clone();
                    let slope =
                        Runaway { term, transition: moves.then_some([from, to]), emission: None };
                    if is_free_alone(free, from * logits.states + to) && !found.contains(&slope) {
                        found.push(slope);
                    }
                }
            }
        }
        found
    }
}
