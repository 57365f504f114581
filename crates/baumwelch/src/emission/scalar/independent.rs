//! Any [`Law`] as a family: its columns, its prior, its M-step and its start.

use std::borrow::Cow;

use super::kernels::LawKernels;
use super::law::{Law, Remainder};
use crate::data::{Observations, Resolution, Support, Units};
use crate::emission::evaluator::{Evaluator, Weighted};
use crate::emission::family::{Family, Sampler, Shape};
use crate::emission::linear::Feature;
use crate::error::{Error, Result};
use crate::exec::Isa;
use crate::math::{Rng, add, climb};
use crate::matrix::Matrix;
use crate::params::{Domain, Hyperparameter, Params, Update};

/// The furthest that a numerical M-step moves a parameter, on the scale on which it has no bounds.
const LONGEST_MOVE: f64 = 2.0 * std::f64::consts::LN_2;

/// The share of a bound by which rounding may lower it.
const ROUNDING: f64 = 1e-14;

/// Valid tables of this size, for training to fill.
#[doc(hidden)]
pub fn blank_law<L: Law>(states: usize, columns: usize) -> Result<L> {
    let mut law = L::default();
    law.reset(Shape::new(states, columns)).map(|()| law)
}

/// The parameters of each state and column.
fn entries<L: Law>(law: &L) -> Vec<L::Values> {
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
fn store<L: Law>(law: &mut L, entries: &[L::Values], which: Params) {
    for (parameter, (spec, table)) in law.parameters_mut().into_iter().enumerate() {
        if which.contains(spec.kind) {
            for (value, entry) in table.values_mut().iter_mut().zip(entries) {
                *value = entry.as_ref()[parameter];
            }
        }
    }
}

/// `[state][column][feature]`: what the prior, or else smoothing, adds to the features' sums.
fn imagined_sums<L: Law>(law: &L, size: usize, update: Update) -> Matrix {
    let (priors, width) = (law.priors(), law.width());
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
fn linear_part<L: Law>(values: L::Values, sums: &[f64]) -> f64 {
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
}

impl<L: Law> Entry<'_, L> {
    fn with(&self, parameter: usize, value: f64) -> L::Values {
        let mut values = self.now;
        values.as_mut()[parameter] = value;
        values
    }

    /// A lower bound, up to a constant, on the expected log density at these values.
    fn bound(&self, values: L::Values) -> f64 {
        let own = &self.sums[L::FEATURES.len()..];
        let remainder = L::Remainder::gain(self.before.as_ref(), values.as_ref(), own);
        linear_part::<L>(values, self.sums) + remainder
    }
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
    let (low, high) = L::bounds(parameter);
    let bounded = |value: f64| value.clamp(low.min(old), high.max(old));
    let height =
        |value| entries.iter().map(|entry| entry.bound(entry.with(parameter, value))).sum::<f64>();
    let new = match formula.map(bounded) {
        Some(new) if L::Remainder::SUMS == 0 => new,
        // A remainder's bound may have several peaks, or be flat for a state without rows.
        Some(new) if height(new) > height(old) - ROUNDING * height(old).abs() => new,
        Some(_) => old,
        None => {
            let deviation = L::moments(first.now).1.sqrt();
            let value = |distance| bounded(domain.moved(old, distance, deviation));
            value(climb(|distance| height(value(distance)), -LONGEST_MOVE..=LONGEST_MOVE))
        }
    };
    domain.accept(old, new)
}

impl<L: Law> Family for L {
    fn width(&self) -> usize {
        self.parameters()[0].1.n_columns()
    }

    fn support(&self) -> Support {
        L::SUPPORT
    }

    fn evaluator(&self, isa: Isa) -> Box<dyn Evaluator + '_> {
        Box::new(LawKernels::<L>::new(&entries(self), self.width(), self.least_likelihood(), isa))
    }

    fn n_sums(&self) -> usize {
        (L::FEATURES.len() + L::Remainder::SUMS) * self.parameters()[0].1.values().len()
    }

    fn centre(&self) -> Cow<'_, [f64]> {
        let entries = if L::Remainder::SUMS > 0 { entries(self) } else { Vec::new() };
        entries.iter().flat_map(AsRef::as_ref).copied().collect()
    }

    fn recentre(&self, sums: &mut [f64], from: &[f64]) {
        let entries = entries(self);
        let (size, count) = (entries.len(), L::Remainder::SUMS);
        let from = from.chunks(entries[0].as_ref().len());
        for (index, (to, from)) in entries.iter().zip(from).enumerate() {
            let place = |sum: usize| (L::FEATURES.len() + sum) * size + index;
            let mut own: Vec<f64> = (0..count).map(|sum| sums[place(sum)]).collect();
            L::Remainder::restate(from, to.as_ref(), &mut own);
            own.into_iter().enumerate().for_each(|(sum, value)| sums[place(sum)] = value);
        }
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        let (before, width) = (entries(self), self.width());
        let (mut now, size) = (before.clone(), before.len());
        let imagined = imagined_sums(self, size, update);
        let sums = Matrix::from_fn(size, sums.len() / size, |index, sum| {
            sums[sum * size + index] + imagined[index].get(sum).unwrap_or(&0.0)
        });
        let mut sharing = Vec::new();
        for (parameter, (spec, _)) in self.parameters().into_iter().enumerate() {
            let columns = |states| (0..width).map(move |column| (states, column));
            for (states, column) in update.free[parameter].iter().flat_map(columns) {
                let indices = states.iter().map(|state| state * width + column);
                let entry = |at: usize| Entry { before: before[at], now: now[at], sums: &sums[at] };
                sharing.clear();
                sharing.extend(indices.clone().map(entry));
                let value = better_value::<L>(parameter, spec.domain, &sharing);
                indices.for_each(|index| now[index].as_mut()[parameter] = value);
            }
        }
        store(self, &now, Params::all());
        Vec::new()
    }

    fn initialise(&mut self, rows: Weighted, which: Params, _: &mut Rng) {
        let (states, width) = (rows.shares.n_columns(), self.width());
        let sums_of = |feature: Feature| {
            rows.sums(states * width, |batch, weights, sums, scratch| {
                feature.accumulate(rows.isa, batch, weights, sums, scratch)
            })
        };
        let counts = sums_of(Feature::One);
        let over_states =
            |sums: &[f64], column| sums.iter().skip(column).step_by(width).sum::<f64>();
        // Each state gets one more row, of its column's average. That keeps every value possible,
        // and puts a state without rows amid the data.
        let [means, mean_squares] = [Feature::Value, Feature::Square].map(sums_of).map(|sums| {
            let average = |j| (over_states(&sums, j) + 0.5) / (over_states(&counts, j) + 1.0);
            let averages: Vec<f64> = (0..width).map(average).collect();
            let entries = sums.iter().zip(averages.iter().cycle()).zip(&counts);
            Vec::from_iter(entries.map(|((sum, average), count)| (sum + average) / (count + 1.0)))
        });
        let start = |(mean, mean_square): (f64, f64)| {
            L::start(mean, (mean_square - mean * mean).max(f64::EPSILON * mean_square))
        };
        store(self, &Vec::from_iter(means.into_iter().zip(mean_squares).map(start)), which);
    }

    fn log_prior(&self, update: Update) -> f64 {
        if update.free.iter().all(Vec::is_empty) {
            return 0.0;
        }
        let entries = entries(self);
        let imagined = imagined_sums(self, entries.len(), update);
        let entries = entries.into_iter().zip(imagined.rows());
        let with_prior = entries.filter(|(_, sums)| sums.iter().any(|&sum| sum != 0.0));
        with_prior.map(|(values, sums)| linear_part::<L>(values, sums)).sum()
    }

    fn imagine(&mut self, means: &[f64], rows: f64) -> bool {
        let states = self.parameters()[0].1.n_rows();
        for ((setting, value), feature) in self.priors_mut().into_iter().zip(L::FEATURES) {
            let entry = |_, column: usize| setting.flat + rows * feature.of(means[column]);
            *value = Matrix::from_fn(states, means.len(), entry).into();
        }
        !self.priors().is_empty()
    }

    fn linear_form(&self) -> Option<fn(f64) -> [f64; 2]> {
        let probe = L::start(0.25, 0.25);
        let is_linear = matches!(L::FEATURES, [Feature::Value, Feature::One | Feature::Complement])
            && L::Remainder::SUMS == 0
            && L::SUPPORT.is_discrete();
        (is_linear && probe.as_ref() == [L::moments(probe).0]).then_some(|mean| {
            let mut values = L::Values::default();
            values.as_mut()[0] = mean;
            let mut coefficients = L::coefficients(values).into_iter();
            let [slope, offset] = [(); 2].map(|()| coefficients.next().unwrap_or(0.0));
            [if matches!(L::FEATURES[1], Feature::One) { slope } else { slope - offset }, offset]
        })
    }

    fn units(&self, _: Isa, rows: &Observations) -> Units {
        let columns =
            if L::SUPPORT == Support::Counts { Resolution::means_of(rows) } else { Vec::new() };
        Units { columns, scales: Vec::new() }
    }

    fn moments(&self) -> (Matrix, Matrix) {
        let moments: Vec<[f64; 2]> =
            entries(self).into_iter().map(|it| L::moments(it).into()).collect();
        let (states, width) = (moments.len() / self.width(), self.width());
        [0, 1].map(|it| Matrix::from_fn(states, width, |i, j| moments[i * width + j][it])).into()
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let samplers: Option<Vec<_>> = entries(self).into_iter().map(L::sampler).collect();
        let samplers = samplers
            .ok_or(Error::invalid(self.family(), "a parameter is too extreme to sample from"))?;
        Ok(Box::new(move |state, rng, out| {
            samplers[state * out.len()..].iter().zip(out).for_each(|(draw, out)| *out = draw(rng));
        }))
    }
}
