//! The M-step of any [`Law`].

use super::law::{Law, Remainder};
use super::spread::{Guard, has_collapsed};
use crate::data::Support;
use crate::math::{add, climb};
use crate::matrix::Matrix;
use crate::params::{Domain, Hyperparameter, Params, Update};

/// The furthest that a numerical M-step moves a parameter, on the scale on which it has no bounds.
const LONGEST_MOVE: f64 = 2.0 * std::f64::consts::LN_2;
/// The rounds over its parameters that a continuous law gets where no formula serves.
const SWEEPS: usize = 4;

/// The share of a bound by which rounding may lower it.
const ROUNDING: f64 = 1e-14;
/// The share of the terms of a log density that rounding may change it by.
const NOISE: f64 = 8.0 * f64::EPSILON;

/// The parameters of each state and column.
pub(super) fn entries<L: Law>(law: &L) -> Vec<L::Values> {
    let tables = law.parameters();
    let mut entries = vec![L::Values::default(); tables[0].1.values().len()];
    for (parameter, (_, table)) in tables.iter().enumerate() {
        for (entry, &value) in entries.iter_mut().zip(table.values()) {
            entry.as_mut()[parameter] = value;
        }
    }
    entries
}

/// Writes the parameters of the kinds in `which`.
pub(super) fn store<L: Law>(law: &mut L, entries: &[L::Values], which: Params) {
    for (parameter, (spec, table)) in law.parameters_mut().into_iter().enumerate() {
        if which.contains(spec.kind) {
            for (value, entry) in table.values_mut().iter_mut().zip(entries) {
                *value = entry.as_ref()[parameter];
            }
        }
    }
}

/// `[state][column][feature]`: what the prior, or else smoothing, adds to the features' sums.
pub(super) fn imagined_sums<L: Law>(law: &L, size: usize, update: Update) -> Matrix {
    let (priors, width) = (law.priors(), law.parameters()[0].1.n_columns());
    if priors.iter().any(|(setting, value)| **value != Hyperparameter::Same(setting.flat)) {
        let excess = |index, feature: usize| {
            priors.get(feature).map_or(0.0, |(setting, value)| value.at(index) - setting.flat)
        };
        return Matrix::from_fn(size, L::FEATURES.len(), excess);
    }
    // Smoothing imagines a small fraction of a row, with a mark of ½ or its column's average count.
    let columns = update.smoothing.map_or(&[][..], |units| &units.columns);
    Matrix::from_fn(size, L::FEATURES.len(), |index, feature| {
        match (L::SUPPORT, columns.get(index % width)) {
            (Support::Marks, _) => update.pseudocount(width) * L::FEATURES[feature].of(0.5),
            (Support::Counts, Some(column)) => {
                let count = column.mean.max(1.0);
                update.pseudocount(width) / count * L::FEATURES[feature].of(count)
            }
            _ => 0.0,
        }
    })
}

/// Σ coefficient × sum, without the terms that rule an observation out.
pub(super) fn linear_part<L: Law>(values: L::Values, sums: &[f64]) -> f64 {
    let terms = L::coefficients(values).into_iter().zip(sums);
    let finite = terms.filter(|(coefficient, _)| *coefficient > f64::NEG_INFINITY);
    finite.map(|(coefficient, sum)| coefficient * sum).sum()
}

/// One state and column in an M-step.
struct Entry<'a, L: Law> {
    /// The parameters at which the sums were taken, and those so far.
    before: L::Values,
    now: L::Values,
    /// Those of the features, with the prior's, and then those of the remainder.
    sums: &'a [f64],
    guard: Guard,
}

impl<L: Law> Entry<'_, L> {
    fn with(&self, parameter: usize, value: f64) -> L::Values {
        let mut values = self.now;
        values.as_mut()[parameter] = value;
        values
    }

    /// Whether these values are above the floors or, if the entry began under one, no further under.
    fn allows(&self, values: L::Values) -> bool {
        let room = self.guard.room::<L>(values);
        room >= 1.0 || room >= self.guard.room::<L>(self.before)
    }

    /// Whether a formula that knows nothing of floors and penalties may give these values.
    fn is_clear(&self, values: L::Values) -> bool {
        self.guard.room::<L>(values) >= 1.0 && self.guard.penalty::<L>(values) == 0.0
    }

    /// A lower bound, up to a constant, on the expected log density at these values.
    fn bound(&self, values: L::Values) -> f64 {
        if !self.allows(values) {
            return f64::NEG_INFINITY;
        }
        let own = &self.sums[L::FEATURES.len()..];
        let remainder = L::Remainder::gain(self.before.as_ref(), values.as_ref(), own);
        linear_part::<L>(values, self.sums) + remainder - self.guard.penalty::<L>(values)
    }

    /// What rounding may add to the bound. A narrow density is a difference of large terms, and a
    /// move that gains less than this could lower the likelihood as it is computed.
    fn noise(&self) -> f64 {
        let terms = L::coefficients(self.now).into_iter().zip(self.sums);
        let size: f64 = terms.map(|(coefficient, sum)| (coefficient * sum).abs()).sum();
        if L::SPREAD.is_some() && size.is_finite() { NOISE * size } else { 0.0 }
    }

    /// The law's formula for all its parameters at once, if nothing stands in its way.
    fn best_of_all(&self, domains: &[Domain]) -> Option<L::Values> {
        let mut best = L::best_of_all(self.before, self.sums)?;
        let pairs = best.as_mut().iter_mut().zip(self.before.as_ref());
        for (parameter, ((new, &old), domain)) in pairs.zip(domains).enumerate() {
            if !new.is_finite() || domain.is_structural(old) {
                return None;
            }
            *new = domain.accept(old, bounded::<L>(parameter, old, *new));
        }
        let gains = || self.bound(best) > self.bound(self.before) + self.noise();
        self.is_clear(best).then(|| if gains() { best } else { self.before })
    }
}

/// `new`, kept within the parameter's bounds or no further outside than `old`.
fn bounded<L: Law>(parameter: usize, old: f64, new: f64) -> f64 {
    let (low, high) = L::bounds(parameter);
    new.clamp(low.min(old), high.max(old))
}

/// A value of one parameter, for all the entries that share it, that fits no worse than theirs.
fn better_value<L: Law>(parameter: usize, domain: Domain, entries: &[Entry<L>]) -> f64 {
    let (first, old) = (&entries[0], entries[0].now.as_ref()[parameter]);
    // A formula serves entries that are alike, since they act as one with the total of their sums.
    let differs = |entry: &Entry<L>| entry.with(parameter, old).as_ref() != first.now.as_ref();
    let formula = match entries {
        [only] => L::best(parameter, only.now, only.sums),
        _ if entries.iter().any(differs) => None,
        _ => {
            let mut pooled = vec![0.0; first.sums.len()];
            entries.iter().for_each(|entry| add(&mut pooled, entry.sums));
            L::best(parameter, first.now, &pooled)
        }
    };
    let bounded = |value: f64| bounded::<L>(parameter, old, value);
    let height =
        |value| entries.iter().map(|entry| entry.bound(entry.with(parameter, value))).sum::<f64>();
    let new = match formula.map(bounded).filter(|&new| first.is_clear(first.with(parameter, new))) {
        Some(new) if L::Remainder::SUMS == 0 => new,
        // A remainder's bound may have several peaks, or be flat for a state without rows.
        Some(new) if height(new) > height(old) - ROUNDING * height(old).abs() => new,
        Some(_) => old,
        None => {
            let deviation = L::dispersion(first.now).sqrt();
            let value = |distance| bounded(domain.moved(old, distance, deviation));
            let new =
                value(climb(|distance| height(value(distance)), -LONGEST_MOVE..=LONGEST_MOVE));
            let gains =
                || height(new) > height(old) + entries.iter().map(Entry::noise).sum::<f64>();
            if L::SPREAD.is_none() || gains() { new } else { old }
        }
    };
    domain.accept(old, new)
}

/// The M-step. Returns the collapsed states.
pub(super) fn maximise<L: Law>(law: &mut L, sums: &[f64], update: Update) -> Vec<usize> {
    let (before, width) = (entries(law), law.parameters()[0].1.n_columns());
    let (mut now, size) = (before.clone(), before.len());
    let imagined = imagined_sums(law, size, update);
    let sums = Matrix::from_fn(size, sums.len() / size, |index, sum| {
        sums[sum * size + index] + imagined[index].get(sum).unwrap_or(&0.0)
    });
    let domains = Vec::from_iter(law.parameters().iter().map(|(spec, _)| spec.domain));
    let entry = |at: usize, now: &[L::Values]| Entry::<L> {
        before: before[at],
        now: now[at],
        sums: &sums[at],
        guard: Guard::of::<L>(update.smoothing, at % width),
    };

    // An entry that shares nothing and has nothing fixed may be done in one go.
    let mut own_tables = vec![0; size / width];
    update.free.iter().flatten().filter(|it| it.len() == 1).for_each(|it| own_tables[it[0]] += 1);
    let mut is_done = vec![false; size];
    for index in (0..size).filter(|index| own_tables[index / width] == domains.len()) {
        if let Some(best) = entry(index, &now).best_of_all(&domains) {
            (now[index], is_done[index]) = (best, true);
        }
    }

    let mut sharing = Vec::new();
    for _ in 0..if L::SPREAD.is_some() { SWEEPS } else { 1 } {
        for (parameter, &domain) in domains.iter().enumerate() {
            let columns = |states| (0..width).map(move |column| (states, column));
            for (states, column) in update.free[parameter].iter().flat_map(columns) {
                if !is_done[states[0] * width + column] {
                    let indices = states.iter().map(|state| state * width + column);
                    sharing.clear();
                    sharing.extend(indices.clone().map(|index| entry(index, &now)));
                    let value = better_value::<L>(parameter, domain, &sharing);
                    indices.for_each(|index| now[index].as_mut()[parameter] = value);
                }
            }
        }
    }
    store(law, &now, Params::all());
    let narrowed = L::SPREAD.into_iter().flat_map(|it| update.free[it].iter().flatten().copied());
    narrowed
        .filter(|it| now[it * width..][..width].iter().any(|&it| has_collapsed::<L>(it)))
        .collect()
}

/// Brings the free parameters within their bounds, and the laws above their floors.
pub(super) fn constrain<L: Law>(law: &mut L, update: Update) {
    for (parameter, (_, table)) in law.parameters_mut().into_iter().enumerate() {
        let (low, high) = L::bounds(parameter);
        for &state in update.free[parameter].iter().flatten() {
            table[state].iter_mut().for_each(|value| *value = value.clamp(low, high));
        }
    }
    widen(law, update);
}

/// Widens the laws whose spread is free until they are above their floors.
fn widen<L: Law>(law: &mut L, update: Update) {
    /// The length of a move, on the scale on which the parameter has no bounds.
    const MOVE: f64 = 0.05;
    const MOST_MOVES: usize = 2000;
    let Some(spread) = L::SPREAD else { return };
    let (mut all, (spec, table)) = (entries(law), law.parameters()[spread]);
    let width = table.n_columns();
    for (states, column) in
        update.free[spread].iter().flat_map(|it| (0..width).map(move |j| (it, j)))
    {
        let guard = Guard::of::<L>(update.smoothing, column);
        let room = |value: f64| {
            let rooms = states.iter().map(|state| {
                let mut values = all[state * width + column];
                values.as_mut()[spread] = value;
                guard.room::<L>(values)
            });
            rooms.fold(f64::INFINITY, f64::min)
        };
        let mut value = table[states[0]][column];
        for _ in 0..MOST_MOVES {
            if room(value) >= 1.0 {
                break;
            }
            let [up, down] = [MOVE, -MOVE].map(|it| spec.domain.moved(value, it, 1.0));
            value = if room(up) > room(down) { up } else { down };
        }
        states.iter().for_each(|state| all[state * width + column].as_mut()[spread] = value);
    }
    store(law, &all, Params::all());
}
