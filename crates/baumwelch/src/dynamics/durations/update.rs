//! The M-step, the smoothing and the gradient of the laws of stays.

use nalgebra::{Matrix2, Vector2};
use serde::{Deserialize, Serialize};

use super::parameters::{BOUNDS, Durations};
use super::smooth::Smooth;
use crate::math::{add, ln_sum};
use crate::matrix::Matrix;
use crate::params::{Domain, Groups, Update};

/// The precision of the normal prior that smoothing puts on the logarithms of means and shapes.
const PRECISION: f64 = 1e-3;
/// The most steps of Fisher scoring in an M-step, and the most times that one is cut.
const MOST_STEPS: usize = 8;
const MOST_CUTS: usize = 6;
/// A step must promise this gain, and this share of what the first did.
const LEAST_PROMISE: f64 = 1e-10;
const LEAST_SHARE: f64 = 1e-2;
/// The information gains this much, and this share of its trace, so that a step is finite even where
/// the stays say nothing.
const RIDGE: f64 = 1e-9;
const RELATIVE_RIDGE: f64 = 1e-12;

/// The expected number of one state's stays of 1, 2, 3 … rows. Each list may stop at any length.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StayCounts {
    pub ended: Vec<f64>,
    /// Those that the end of a sequence cut short.
    pub censored: Vec<f64>,
}

impl StayCounts {
    pub fn add(&mut self, other: &Self) {
        for (ours, theirs) in
            [(&mut self.ended, &other.ended), (&mut self.censored, &other.censored)]
        {
            ours.resize(ours.len().max(theirs.len()), 0.0);
            add(ours, theirs);
        }
    }

    /// For each length: the stays that ended there, and those that went on.
    pub fn outcomes(&self) -> Vec<[f64; 2]> {
        let at = |counts: &[f64], index: usize| counts.get(index).copied().unwrap_or(0.0);
        let mut outcomes = vec![[0.0; 2]; self.ended.len().max(self.censored.len())];
        let mut longer = 0.0;
        for (index, outcome) in outcomes.iter_mut().enumerate().rev() {
            *outcome = [at(&self.ended, index), longer];
            longer += outcome[0] + at(&self.censored, index);
        }
        outcomes
    }

    /// The same for this many hazards, of which the last holds from there on.
    fn by_hazard(&self, hazards: usize) -> Vec<[f64; 2]> {
        let mut sums = vec![[0.0; 2]; hazards];
        for (index, outcome) in self.outcomes().iter().enumerate() {
            add(&mut sums[index.min(hazards - 1)], outcome);
        }
        sums
    }
}

/// The log-likelihood of some stays, with its gradient and its information in the logarithms of a
/// law's mean and shape.
struct Likelihood {
    height: f64,
    gradient: Vector2<f64>,
    information: Matrix2<f64>,
}

impl Likelihood {
    fn new(smooth: Smooth, StayCounts { ended, censored }: &StayCounts) -> Self {
        let whole = smooth.tail(1.0);
        let centre = Vector2::from(whole.scores);
        let terms = Vec::from_iter(smooth.terms(1.0).take(ended.len().max(censored.len())));
        let (mut height, mut gradient) = (0.0, Vector2::zeros());
        for (&count, term) in ended.iter().zip(&terms) {
            height += count * (term.log - whole.log);
            gradient += count * (Vector2::from(term.scores) - centre);
        }
        let covariance = Matrix2::from(whole.products) - centre * centre.transpose();
        let mut information = covariance * ended.iter().sum::<f64>();
        let tail = smooth.tail(censored.len() as f64 + 1.0);
        let (mut log, mut scores) = (tail.log, Vector2::from(tail.scores));
        for (&count, term) in censored.iter().zip(&terms).rev() {
            log = ln_sum(log, term.log);
            scores += (term.log - log).exp() * (Vector2::from(term.scores) - scores);
            height += count * (log - whole.log);
            gradient += count * (scores - centre);
            information += count * (scores - centre) * (scores - centre).transpose();
        }
        Self { height, gradient, information }
    }

    /// The sum over some states' laws and stays, with a normal prior of this `precision`. The mean and
    /// the shape have derivatives only where each `moves`.
    fn of_group<'a>(
        states: impl ExactSizeIterator<Item = (Smooth, &'a StayCounts)>,
        moves: [bool; 2],
        precision: f64,
    ) -> Self {
        let (mask, count) = (Vector2::from(moves.map(f64::from)), states.len() as f64);
        let mut sum =
            Self { height: 0.0, gradient: Vector2::zeros(), information: Matrix2::zeros() };
        for (law, counts) in states {
            let own = Self::new(law, counts);
            let logs = Vector2::new(law.mean.ln(), law.shape.ln());
            sum.height += own.height - 0.5 * precision * logs.norm_squared();
            sum.gradient += (own.gradient - precision * logs).component_mul(&mask);
            sum.information += own.information.component_mul(&(mask * mask.transpose()));
        }
        let ridge = precision * count + RIDGE + RELATIVE_RIDGE * sum.information.trace().abs();
        sum.information += Matrix2::identity() * ridge;
        sum
    }
}

/// What smoothing adds to each outcome of one of this many hazards.
fn pseudocount(hazards: usize, update: Update) -> f64 {
    update.pseudocount(2 * hazards)
}

fn precision(update: Update) -> f64 {
    if update.smoothing.is_some() { PRECISION } else { 0.0 }
}

impl Durations {
    /// For the means, the shapes and the hazards: the free groups of states that use them. `free` has
    /// the tables of a chain, of which these are the last.
    pub(crate) fn free_groups(&self, free: &[Groups]) -> [Groups; 3] {
        let mut own = free[free.len() - self.tables().count()..].iter();
        std::array::from_fn(|table| {
            let uses = |state: usize| self.laws[state].uses()[table];
            let groups = (0..self.laws.len()).any(uses).then(|| own.next()).flatten();
            groups.into_iter().flatten().filter(|states| uses(states[0])).cloned().collect()
        })
    }

    /// The M-step, which never lowers the objective.
    pub(crate) fn maximise(&mut self, counts: &[StayCounts], update: Update) {
        let [means, shapes, hazards] = self.free_groups(update.free);
        // A mean and a shape move together if they belong to the same states.
        for states in &means {
            self.climb(states, [true, shapes.contains(states)], counts, precision(update));
        }
        for states in shapes.iter().filter(|states| !means.contains(states)) {
            self.climb(states, [false, true], counts, precision(update));
        }
        for states in &hazards {
            let (mut pooled, width) = (StayCounts::default(), self.hazards_of(states[0]).len());
            states.iter().for_each(|&state| pooled.add(&counts[state]));
            let extra = pseudocount(width, update) * states.len() as f64;
            for (hazard, [left, stayed]) in
                self.hazards[states[0]].iter_mut().zip(pooled.by_hazard(width))
            {
                *hazard = Domain::Probability
                    .accept(*hazard, (left + extra) / (left + stayed + 2.0 * extra));
            }
            self.hazards.copy_first_of(states);
        }
    }

    /// Fisher scoring in the mean and the shape, where each `moves`, that these states have in common.
    fn climb(&mut self, states: &[usize], moves: [bool; 2], counts: &[StayCounts], precision: f64) {
        let changed = |law: Smooth, step: &Vector2<f64>| {
            let moved = |at: usize, value: f64| {
                (value * step[at].exp()).clamp(BOUNDS[at][0], BOUNDS[at][1])
            };
            Smooth { mean: moved(0, law.mean), shape: moved(1, law.shape), ..law }
        };
        let likelihood = |laws: &[Smooth]| {
            Likelihood::of_group(
                laws.iter().zip(states).map(|(&law, &state)| (law, &counts[state])),
                moves,
                precision,
            )
        };
        let mut laws = Vec::from_iter(states.iter().map(|&state| self.smooth(state)));
        let (mut here, mut least) = (likelihood(&laws), LEAST_PROMISE);
        for _ in 0..MOST_STEPS {
            let Some(step) = here.information.cholesky().map(|it| it.solve(&here.gradient)) else {
                break;
            };
            let promise = step.dot(&here.gradient);
            if promise.is_nan() || promise < least {
                break;
            }
            least = least.max(LEAST_SHARE * promise.min(1.0));
            let longest = step / step.amax().max(1.0);
            let steps =
                std::iter::successors(Some(longest), |step| Some(step / 4.0)).take(MOST_CUTS);
            let mut trials = steps.map(|step| {
                let laws = Vec::from_iter(laws.iter().map(|&law| changed(law, &step)));
                (likelihood(&laws), laws)
            });
            let Some(better) = trials.find(|(there, _)| there.height > here.height) else { break };
            (here, laws) = better;
        }
        for (law, &state) in laws.iter().zip(states) {
            self.means[state][0] = law.mean;
            if moves[1] {
                self.shapes[state][0] = law.shape;
            }
        }
    }

    /// The log density, up to a constant, that any smoothing gives the free parameters.
    pub(crate) fn log_prior(&self, update: Update) -> f64 {
        let [means, shapes, hazards] = self.free_groups(update.free).map(|groups| groups.concat());
        let squares = |table: &Matrix, states: &[usize]| -> f64 {
            states.iter().map(|&state| table[state][0].ln().powi(2)).sum()
        };
        let of_hazards = |&state: &usize| {
            let hazards = self.hazards_of(state);
            let free = hazards.iter().filter(|&&it| !Domain::Probability.is_structural(it));
            pseudocount(hazards.len(), update) * free.map(|it| it.ln() + (-it).ln_1p()).sum::<f64>()
        };
        hazards.iter().map(of_hazards).sum::<f64>()
            - 0.5
                * precision(update)
                * (squares(&self.means, &means) + squares(&self.shapes, &shapes))
    }

    /// The derivatives of the log-likelihood by its [`tables`](Self::tables), given the `counts` of
    /// its own E-step.
    pub(crate) fn gradient(&self, counts: &[StayCounts]) -> Vec<Matrix> {
        let mut out = self.clone();
        for (state, (law, counts)) in self.laws.iter().zip(counts).enumerate() {
            let [has_mean, has_shape, has_hazards] = law.uses();
            if has_mean {
                let by_logs = Likelihood::new(self.smooth(state), counts).gradient;
                out.means[state][0] = by_logs[0] / self.means[state][0];
                if has_shape {
                    out.shapes[state][0] = by_logs[1] / self.shapes[state][0];
                }
            }
            if has_hazards {
                let outcomes = counts.by_hazard(self.hazards_of(state).len());
                for (entry, [left, stayed]) in out.hazards[state].iter_mut().zip(outcomes) {
                    *entry = left / *entry - stayed / (1.0 - *entry);
                }
            }
        }
        out.tables().map(|(_, table)| table.clone()).collect()
    }
}
