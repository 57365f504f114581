//! Operations on all of a model's parameters at once, whatever its families.

use super::freedom::Freedom;
use super::hmm::Hmm;
use crate::data::Support;
use crate::matrix::Matrix;
use crate::params::{Domain, Params, Spec};

impl Hmm {
    /// Roughly the memory that the parameters take.
    pub(crate) fn bytes(&self) -> usize {
        let sums = self.emissions.iter().map(|emission| emission.family().n_sums());
        size_of::<f64>() * (self.chain.transitions.values().len() + sums.sum::<usize>())
    }

    /// Moves each table towards that of `anchor`, which has the same shape, by `share(spec, state)`.
    /// The state is `None` for the start, and for a table that all states have in common.
    pub(crate) fn blend(&mut self, anchor: &Self, share: impl Fn(Spec, Option<usize>) -> f64) {
        let (states, anchors) = (self.n_states(), anchor.parameters());
        self.edit(|index, spec, table| {
            let run = if spec.domain == Domain::Shares { 0 } else { table.n_rows() / states };
            for (row, values) in table.rows_mut().enumerate() {
                let share = share(spec, row.checked_div(run));
                for (value, anchor) in values.iter_mut().zip(&anchors[index].values[row]) {
                    *value += share * spec.domain.difference(*value, *anchor);
                }
            }
        });
    }

    /// Renumbers the states by what they emit, unless a prior, a selector or a table that is not
    /// `free` tells them apart. Returns each state's former number.
    pub(crate) fn sort_states(&mut self, free: &Freedom) -> Vec<usize> {
        let keys = self.sort_keys();
        let mut order: Vec<usize> = (0..self.n_states()).collect();
        let is_death = |state| self.chain.time.as_ref().is_some_and(|it| it.is_death(state));
        order.sort_by_key(|&state| (is_death(state).then_some(state), &keys[state]));
        self.reorder_states(order, free)
    }

    /// The same, for any `order` of the states' former numbers.
    pub(crate) fn reorder_states(&mut self, mut order: Vec<usize>, free: &Freedom) -> Vec<usize> {
        if order.is_sorted() || !self.chain.keeps_roles(&order) {
            order.sort_unstable();
            return order;
        }
        let mut sorted = self.clone();
        sorted.permute(&order);
        if self.means_the_same_as(&sorted, free) {
            *self = sorted;
        } else {
            order.sort_unstable();
        }
        order
    }

    /// Whether a copy with its states `permuted` has the same prior, the same laws of stays, and the
    /// same values wherever those are not `free`.
    fn means_the_same_as(&self, permuted: &Self, free: &Freedom) -> bool {
        /// The share of a log prior that the order of its terms may change.
        const ROUNDING: f64 = 1e-10;
        let names_states = self.fixed.iter().chain(&self.shared).any(|it| !it.states.is_empty());
        let keeps_laws = (0..self.n_states())
            .all(|it| self.chain.duration_law(it) == permuted.chain.duration_law(it));
        let mut tables = self.parameters().into_iter().zip(permuted.parameters()).enumerate();
        let keeps_held = tables.all(|(table, (old, new))| {
            free.held_rows(table).iter().all(|&row| old.values[row] == new.values[row])
        });
        let [before, after] = [self, permuted].map(|it| it.log_prior(Params::all()));
        let keeps_prior = (after - before).abs() <= ROUNDING * before.abs().max(1.0);
        !names_states && keeps_laws && keeps_held && keeps_prior
    }

    /// Each state's means and then its standard deviations, in steps coarse enough that what
    /// convergence leaves undone does not decide the order.
    fn sort_keys(&self) -> Vec<Vec<i64>> {
        /// The steps in a typical standard deviation, and the most between any two means.
        const STEPS: f64 = 1000.0;
        const MOST_STEPS: f64 = 1e6;
        let states = self.n_states();
        let (mut keys, mut tie_breakers) = (vec![Vec::new(); states], vec![Vec::new(); states]);
        for emission in &self.emissions {
            // The state that favours the first symbol comes first.
            let sign = if matches!(emission.support(), Support::Symbols(_)) { -1.0 } else { 1.0 };
            let (means, variances) = emission.family().bulk();
            // Angles go by how far they turn, so that -π and π are alike.
            let size =
                |mean: f64| if emission.support() == Support::Angles { mean.abs() } else { mean };
            let (means, deviations) =
                (means.map(size).transposed(), variances.map(f64::sqrt).transposed());
            for (means, deviations) in means.rows().zip(deviations.rows()) {
                let least = means.iter().copied().fold(f64::INFINITY, f64::min);
                let mut widths = deviations.to_vec();
                let step = *widths.select_nth_unstable_by(states / 2, f64::total_cmp).1 / STEPS;
                let range = means.iter().fold(0.0, |top, mean| (mean - least).max(top));
                let step = step.max(range / MOST_STEPS);
                for state in 0..states {
                    keys[state].push((sign * (means[state] - least) / step).round() as i64);
                    tie_breakers[state].push((deviations[state] / step).round() as i64);
                }
            }
        }
        keys.iter_mut().zip(tie_breakers).for_each(|(key, rest)| key.extend(rest));
        keys
    }

    /// Gives state `s` the parameters of state `order[s]`. Names and priors stay in place.
    fn permute(&mut self, order: &[usize]) {
        self.chain.permute(order);
        self.permute_emissions(order);
    }

    /// The same for the emissions alone.
    pub(crate) fn permute_emissions(&mut self, order: &[usize]) {
        self.edit(|_, spec, table| {
            let run = table.n_rows() / order.len();
            if run > 0 && !Params::CHAIN.contains(spec.kind) {
                let entry = |i: usize, j: usize| table[order[i / run] * run + i % run][j];
                *table = Matrix::from_fn(table.n_rows(), table.n_columns(), entry);
            }
        });
    }
}
