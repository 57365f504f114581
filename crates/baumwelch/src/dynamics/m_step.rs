//! The M-step of a chain with covariates or a stationary start.

use super::chain::Chain;
use super::driven::Driven;
use super::effects::have_slopes;
use super::newton::{LARGEST_LOG_ODDS, RUNAWAY_SLOPE, SLOPE_PRECISION};
use super::trained::{Counts, Trained};
use crate::data::{Covariate, Design};
use crate::error::Result;
use crate::params::{Domain, Groups, Update};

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

impl Chain {
    /// The M-step of a valid chain, whose model has `all` these covariates. It never lowers the objective.
    pub(crate) fn m_step(
        &mut self,
        all: &[Covariate],
        counts: Counts,
        update: Update,
    ) -> Result<()> {
        if self.time.is_some() {
            self.maximise_in_time(counts, update);
            return Ok(());
        }
        if self.is_plain() {
            self.maximise(counts.start, counts.moves, counts.end, update);
            return Ok(());
        }
        let (before, mut in_closed_form) = (self.clone(), update.free[..2].to_vec());
        for mut part in Trained::all(&before, all, update)? {
            part.climb(counts);
            part.store(self);
            in_closed_form[usize::from(!part.is_start)].clear();
        }
        self.maximise(
            counts.start,
            counts.moves,
            counts.end,
            Update { free: &in_closed_form, ..update },
        );
        self.start = self.usual_start().into_owned();
        Ok(())
    }

    /// The log density, up to a constant, that any smoothing gives the free slopes of a valid chain.
    pub(crate) fn log_prior_of_slopes(&self, all: &[Covariate], update: Update) -> f64 {
        let mut squares = 0.0;
        for (effects, free) in self.effects().into_iter().zip(self.free_slopes(update.free)) {
            let Some(effects) = effects.filter(|_| update.smoothing.is_some()) else { continue };
            let terms = Design::new(all, &effects.covariates).unwrap_or_default().terms;
            let slopes =
                free.iter().flatten().flat_map(|&row| effects.slopes[row].iter().zip(&terms));
            squares += slopes.map(|(slope, term)| (slope * term.scale).powi(2)).sum::<f64>();
        }
        -0.5 * SLOPE_PRECISION * squares
    }

    /// How many entries in the `free` rows of a valid chain's tables are no parameters: the slopes
    /// that must be 0, and a start that follows from the transitions.
    pub(crate) fn n_implied(&self, free: &[Groups]) -> usize {
        let (states, mut implied) = (self.start.len(), 0);
        if self.stationary_start && !free[0].is_empty() {
            implied += Domain::Distribution.n_free(&self.start);
        }
        let probabilities = [self.transitions.values(), &self.start];
        for ((effects, free), probabilities) in
            self.effects().into_iter().zip(self.free_slopes(free)).zip(probabilities)
        {
            let Some(effects) = effects else { continue };
            let has_slopes: Vec<bool> = have_slopes(probabilities, states).collect();
            implied += effects.slopes.n_columns()
                * free.iter().filter(|rows| !has_slopes[rows[0]]).count();
        }
        implied
    }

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
                    if free.contains(&vec![from * logits.states + to]) && !found.contains(&slope) {
                        found.push(slope);
                    }
                }
            }
        }
        found
    }
}
