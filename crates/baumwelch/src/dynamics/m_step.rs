//! The M-step of a chain with covariates or a stationary start.

use super::chain::Chain;
use super::driven::Driven;
use super::effects::{Effects, have_slopes};
use super::logits::Logits;
use super::newton::{SLOPE_PRECISION, Step};
use crate::data::{Covariate, Design};
use crate::error::Result;
use crate::matrix::Matrix;
use crate::params::{Dirichlet, Domain, Groups, Update};

/// Without covariates, the counts hold all that a stationary start needs, so its M-step goes on until
/// a step gains less than this, or for this many steps.
const LEAST_GAIN: f64 = 1e-10;
const MOST_STEPS: usize = 100;

/// What an E-step has learnt of the chain.
#[derive(Clone, Copy)]
pub(crate) struct Counts<'a> {
    pub start: &'a [f64],
    pub moves: &'a Matrix,
    pub end: &'a [f64],
    /// The sums of its logits, and the least and the largest value of each covariate behind them.
    pub sums: &'a [f64],
    pub ranges: &'a [[f64; 2]],
}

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

/// The start or the transitions in training.
struct Trained<'a> {
    logits: Logits,
    prior: Dirichlet<'a>,
    /// Whether each distribution may change at the centres.
    is_free: Vec<bool>,
    /// The rows of the slopes that may change.
    free_slopes: &'a Groups,
    smooths: bool,
    steepness: f64,
}

impl Trained<'_> {
    /// Takes a step in each logit from `sums` and the prior, and returns about what they gain.
    fn climb(&mut self, mut sums: Vec<f64>, ranges: &[[f64; 2]]) -> f64 {
        let (centre, logits) = (self.logits.features(None), &mut self.logits);
        let (states, mut gain) = (logits.states, 0.0);
        for (index, probabilities) in logits.probabilities(&centre).rows().enumerate() {
            // A Dirichlet prior is so many more rows at the centres.
            let count = |to: usize| {
                if probabilities[to] > 0.0 {
                    self.prior.pseudocount(index * states + to)
                } else {
                    0.0
                }
            };
            let counts: Vec<f64> = (0..states).map(count).collect();
            logits.add_counts(&logits.each[index], &centre, &counts, probabilities, &mut sums);
            let step = Step {
                frees_centre: self.is_free[index],
                frees_slopes: &|to| self.free_slopes.contains(&vec![index * states + to]),
                smooths: self.smooths,
                ranges,
                steepness: self.steepness,
            };
            gain += logits.climb(index, &sums, &step);
        }
        gain
    }

    /// One step from the sums that statistics keep.
    fn climb_once(&mut self, sums: &[f64], ranges: &[[f64; 2]]) {
        let mut sums = sums.to_vec();
        self.logits.shift_origin(&mut sums, -1.0);
        self.climb(sums, ranges);
    }

    /// Maximises constant transitions under a stationary start.
    fn climb_to_the_top(&mut self, counts: Counts) {
        for _ in 0..MOST_STEPS {
            let (logits, mut sums) = (&self.logits, vec![0.0; self.logits.n_sums()]);
            let probabilities = logits.probabilities(&[1.0]);
            for ((logit, counts), probabilities) in
                logits.each.iter().zip(counts.moves.rows()).zip(probabilities.rows())
            {
                logits.add_counts(logit, &[1.0], counts, probabilities, &mut sums);
            }
            logits.add_stationary_starts(&[1.0], counts.start, &mut sums);
            if self.climb(sums, &[]) < LEAST_GAIN {
                break;
            }
        }
    }

    fn store(&self, probabilities: &mut [f64], mut effects: Option<&mut Effects>) {
        let (logits, states) = (&self.logits, self.logits.states);
        let fresh = logits.probabilities(&logits.features(None));
        for (index, (logit, probabilities)) in
            logits.each.iter().zip(probabilities.chunks_mut(states)).enumerate()
        {
            for (old, &new) in
                probabilities.iter_mut().zip(&fresh[index]).filter(|_| self.is_free[index])
            {
                *old = Domain::Distribution.accept(*old, new);
            }
            if let Some(Effects { slopes, .. }) = &mut effects {
                for (to, row) in logit.others.iter().zip(logit.rows.clone()) {
                    slopes[index * states + to].copy_from_slice(&logits.coefficients[row][1..]);
                }
            }
        }
    }
}

impl Chain {
    /// The free rows of the slopes of the transitions and of the start, among those of all its tables.
    fn free_slopes<'a>(&self, tables: &'a [Groups]) -> [&'a Groups; 2] {
        const NONE: &Groups = &Vec::new();
        let mut tables = tables.iter().skip(Self::SPECS.len());
        self.effects().map(|effects| effects.and_then(|_| tables.next()).unwrap_or(NONE))
    }

    /// The M-step of a valid chain, whose model has `all` these covariates. It never lowers the objective.
    pub(crate) fn m_step(
        &mut self,
        all: &[Covariate],
        counts: Counts,
        update: Update,
    ) -> Result<()> {
        if self.is_plain() {
            self.maximise(counts.start, counts.moves, counts.end, update);
            return Ok(());
        }
        let (states, driven, [of_moves, of_start]) =
            (self.start.len(), Driven::new(self, all)?, self.free_slopes(update.free));
        let (move_sums, start_sums) = counts.sums.split_at(driven.n_move_sums());
        let (smooths, mut in_closed_form) = (update.smoothing.is_some(), update.free[..2].to_vec());
        // Statistics of no rows have no ranges.
        let ranges =
            if counts.ranges.is_empty() { &vec![[0.0; 2]; all.len()] } else { counts.ranges };
        if let Some(logits) = driven.start {
            let (prior, is_free) =
                (Dirichlet::new(&self.start_prior, states, update), vec![update.changes(0)]);
            let mut start =
                Trained { logits, prior, is_free, free_slopes: of_start, smooths, steepness: 1.0 };
            start.climb_once(start_sums, ranges);
            start.store(&mut self.start, self.start_effects.as_mut());
            in_closed_form[0].clear();
        }
        if self.stationary_start || driven.moves.is_some() {
            let constant = || Logits::new(all, None, self.transitions.values(), states);
            let mut moves = Trained {
                logits: driven.moves.map_or_else(constant, Ok)?,
                prior: Dirichlet::new(&self.transition_prior, states, update),
                is_free: (0..states).map(|from| update.free[1].contains(&vec![from])).collect(),
                free_slopes: of_moves,
                smooths,
                steepness: if self.stationary_start { states as f64 } else { 1.0 },
            };
            match self.transition_effects {
                Some(_) => moves.climb_once(move_sums, ranges),
                None => moves.climb_to_the_top(counts),
            }
            moves.store(self.transitions.values_mut(), self.transition_effects.as_mut());
            in_closed_form[1].clear();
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
