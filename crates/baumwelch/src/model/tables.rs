//! Operations on all of a model's parameters at once, whatever its families.

use super::{Constraint, Hmm, Parameter, Params};
use crate::{Emission, Matrix};

impl Parameter<'_> {
    /// Whether an entry can reach a bound that EM never leaves, and that rules out observations.
    pub(crate) fn can_vanish(&self) -> bool {
        use Constraint::*;
        matches!(self.constraint, Distribution | Probability | NonNegative)
    }
}

impl Hmm {
    /// Passes `visit` each table of parameters, the chain's first, always in the same order.
    pub(crate) fn visit_tables(&mut self, mut visit: impl FnMut(Parameter)) {
        let mut start = Matrix::from_fn(1, self.n_states(), |_, state| self.chain.start[state]);
        let mut moves = self.chain.moves().into_owned();
        for (kind, values) in [(Params::START, &mut start), (Params::TRANSITIONS, &mut moves)] {
            visit(Parameter {
                kind,
                constraint: Constraint::Distribution,
                per_state: true,
                values,
            });
        }
        self.chain.start = start.into_values();
        self.chain.set_moves(&moves);
        for emission in &mut self.emissions {
            emission.family_mut().parameters().into_iter().for_each(&mut visit);
        }
    }

    fn tables(&mut self, which: Params) -> Vec<Matrix> {
        let mut tables = Vec::new();
        self.visit_tables(|table| {
            tables.extend(which.contains(table.kind).then(|| table.values.clone()))
        });
        tables
    }

    /// Roughly the memory that the parameters take.
    pub(crate) fn bytes(&self) -> usize {
        let sums = self.emissions.iter().map(|emission| emission.family().n_sums());
        size_of::<f64>() * (self.chain.transitions.values().len() + sums.sum::<usize>())
    }

    /// The kinds of parameter that the model has.
    pub(crate) fn kinds(&mut self) -> Params {
        let mut kinds = Params::empty();
        self.visit_tables(|table| kinds |= table.kind);
        kinds
    }

    /// Moves the tables towards those of `anchor`, which has the same shape, by `share(table, state)`.
    /// The state is `None` for the start, and for a table that all states share.
    pub(crate) fn blend(
        &mut self,
        anchor: &mut Self,
        share: impl Fn(&Parameter, Option<usize>) -> f64,
    ) {
        let (states, mut anchors) = (self.n_states(), anchor.tables(Params::all()).into_iter());
        self.visit_tables(|table| {
            let Some(anchor) = anchors.next() else { return };
            let by_state = table.per_state && table.kind != Params::START;
            let runs = if by_state { states } else { 1 };
            let shares: Vec<f64> =
                (0..runs).map(|state| share(&table, by_state.then_some(state))).collect();
            let run = anchor.values().len() / runs;
            for (index, (value, anchor)) in
                table.values.values_mut().iter_mut().zip(anchor.values()).enumerate()
            {
                *value += shares[index / run] * (anchor - *value);
            }
        });
    }

    /// Renumbers the states by what they emit, unless a prior or a table among the `fixed` ones
    /// tells them apart. Returns each state's former number.
    pub(crate) fn sort_states(&mut self, fixed: Params) -> Vec<usize> {
        let keys = self.sort_keys();
        let mut order: Vec<usize> = (0..self.n_states()).collect();
        order.sort_by_key(|&state| &keys[state]);
        let mut sorted = self.clone();
        sorted.permute(&order);
        let (before, after) = (self.log_prior(Params::all()), sorted.log_prior(Params::all()));
        if (after - before).abs() <= 1e-10 * before.abs().max(1.0)
            && sorted.tables(fixed) == self.tables(fixed)
        {
            *self = sorted;
        } else {
            order.sort_unstable();
        }
        order
    }

    /// Each state's means and then its standard deviations, in steps coarse enough that what
    /// convergence leaves undone does not decide the order.
    fn sort_keys(&self) -> Vec<Vec<i64>> {
        const STEPS: f64 = 1000.0;
        let states = self.n_states();
        let (mut keys, mut tie_breakers) = (vec![Vec::new(); states], vec![Vec::new(); states]);
        for emission in &self.emissions {
            // The state that favours the first symbol comes first.
            let sign = if matches!(emission, Emission::Categorical(_)) { -1.0 } else { 1.0 };
            let means = emission.means().transposed();
            let deviations = emission.variances().map(f64::sqrt).transposed();
            for (means, deviations) in means.rows().zip(deviations.rows()) {
                let least = means.iter().copied().fold(f64::INFINITY, f64::min);
                let mut widths = deviations.to_vec();
                let step = *widths.select_nth_unstable_by(states / 2, f64::total_cmp).1 / STEPS;
                let step =
                    step.max(means.iter().fold(0.0, |top, mean| (mean - least).max(top)) / 1e6);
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
        let (chain, states) = (&mut self.chain, order.len());

        for values in std::iter::once(&mut chain.start).chain(&mut chain.end) {
            *values = order.iter().map(|&state| values[state]).collect();
        }
        chain.transitions =
            Matrix::from_fn(states, states, |from, to| chain.transitions[order[from]][order[to]]);
        for emission in &mut self.emissions {
            for table in emission.family_mut().parameters().into_iter().filter(|t| t.per_state) {
                let old = table.values.values().to_vec();
                let run = old.len() / states;
                for (new, &state) in table.values.values_mut().chunks_mut(run).zip(order) {
                    new.copy_from_slice(&old[state * run..][..run]);
                }
            }
        }
    }
}
