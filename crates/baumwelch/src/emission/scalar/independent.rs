//! Any [`Law`] as a family: its columns, its prior and its start.

use std::borrow::Cow;

use super::gradient::gradient;
use super::kernels::LawKernels;
use super::law::{Law, Remainder};
use super::spread::{self, Guard};
use super::update::{self, entries, imagined_sums, linear_part, store};
use crate::data::{Observations, Resolution, Support, Units};
use crate::emission::evaluator::{Evaluator, Weighted};
use crate::emission::family::{Cumulative, Family, Sampler, Shape};
use crate::emission::linear::Feature;
use crate::error::{Error, Result};
use crate::exec::Isa;
use crate::math::Rng;
use crate::matrix::Matrix;
use crate::params::{Params, Update};

/// Valid tables of this size, for training to fill.
#[doc(hidden)]
pub fn blank_law<L: Law>(states: usize, columns: usize) -> Result<L> {
    let mut law = L::default();
    law.reset(Shape::new(states, columns)).map(|()| law)
}

/// The kernels of a law.
pub(super) fn kernels<L: Law>(law: &L, isa: Isa) -> LawKernels<L> {
    LawKernels::new(&entries(law), law.width(), law.impossible_likelihood(), isa)
}

/// The two states × columns tables of a pair of numbers for each entry.
fn tables_of<L: Law>(law: &L, pair: fn(L::Values) -> (f64, f64)) -> (Matrix, Matrix) {
    let pairs: Vec<[f64; 2]> = entries(law).into_iter().map(|it| pair(it).into()).collect();
    let (states, width) = (pairs.len() / law.width(), law.width());
    [0, 1].map(|it| Matrix::from_fn(states, width, |i, j| pairs[i * width + j][it])).into()
}

/// A start for each state and column of a discrete law.
///
/// Each state gets one more row, of its column's average. That keeps every value possible, and puts a
/// state without rows amid the data.
fn discrete_starts<L: Law>(rows: Weighted) -> Vec<L::Values> {
    /// That row is at most this many times a state's own average, so as not to drown small counts.
    const MOST_OVER_OWN: f64 = 30.0;
    let (states, width) = (rows.shares.n_columns(), rows.rows.width());
    let sums_of = |feature: Feature| {
        rows.sums(states * width, |batch, weights, sums, scratch| {
            feature.accumulate(rows.isa, batch, weights, sums, scratch)
        })
    };
    let counts = sums_of(Feature::One);
    let over_states = |sums: &[f64], column| sums.iter().skip(column).step_by(width).sum::<f64>();
    let [means, mean_squares] = [Feature::Value, Feature::Square].map(sums_of).map(|sums| {
        let average = |j| (over_states(&sums, j) + 0.5) / (over_states(&counts, j) + 1.0);
        let averages: Vec<f64> = (0..width).map(average).collect();
        let entries = sums.iter().zip(averages.iter().cycle()).zip(&counts);
        Vec::from_iter(entries.map(|((sum, average), count)| {
            (sum + average.min(MOST_OVER_OWN * (sum / count + 1.0))) / (count + 1.0)
        }))
    });
    let start = |(mean, mean_square): (f64, f64)| {
        L::start(mean, (mean_square - mean * mean).max(f64::EPSILON * mean_square))
    };
    means.into_iter().zip(mean_squares).map(start).collect()
}

impl<L: Law> Family for L {
    fn width(&self) -> usize {
        self.parameters()[0].1.n_columns()
    }

    fn support(&self) -> Support {
        L::SUPPORT
    }

    fn evaluator(&self, isa: Isa) -> Box<dyn Evaluator + '_> {
        Box::new(kernels(self, isa))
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
        update::maximise(self, sums, update)
    }

    fn constrain(&mut self, update: Update) {
        update::constrain(self, update);
    }

    fn gradient(&self, sums: &[f64]) -> Vec<Matrix> {
        gradient(self, sums)
    }

    fn initialise(&mut self, rows: Weighted, which: Params, _: &mut Rng) {
        let starts = if L::SUPPORT.is_discrete() {
            discrete_starts::<L>(rows)
        } else {
            spread::starts::<L>(rows)
        };
        store(self, &starts, which);
    }

    fn log_prior(&self, update: Update) -> f64 {
        if update.free.iter().all(Vec::is_empty) {
            return 0.0;
        }
        let entries = entries(self);
        let imagined = imagined_sums(self, entries.len(), update);
        let penalties = entries.iter().zip((0..self.width()).cycle());
        let penalty: f64 =
            penalties.map(|(&it, j)| Guard::of::<L>(update.smoothing, j).penalty::<L>(it)).sum();
        let entries = entries.into_iter().zip(imagined.rows());
        let with_prior = entries.filter(|(_, sums)| sums.iter().any(|&sum| sum != 0.0));
        with_prior.map(|(values, sums)| linear_part::<L>(values, sums)).sum::<f64>() - penalty
    }

    fn luck(&self, visits: &[f64], update: Update) -> f64 {
        let (width, all) = (self.width(), visits.iter().sum());
        let luck = |(index, values): (usize, L::Values)| {
            Guard::of::<L>(update.smoothing, index % width).luck::<L>(
                values,
                visits[index / width],
                all,
            )
        };
        entries(self).into_iter().enumerate().map(luck).sum()
    }

    fn imagine(&mut self, means: &[f64], rows: f64) -> bool {
        let states = self.parameters()[0].1.n_rows();
        for ((setting, value), feature) in self.priors_mut().into_iter().zip(L::FEATURES) {
            let entry = |_, column: usize| setting.flat + rows * feature.of(means[column]);
            *value = Matrix::from_fn(states, means.len(), entry).into();
        }
        !self.priors().is_empty()
    }

    fn imagined(&self, update: Update) -> Matrix {
        imagined_sums(self, self.parameters()[0].1.values().len(), update)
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
        if !L::SUPPORT.is_discrete() {
            return spread::units::<L>(rows);
        }
        let columns =
            if L::SUPPORT == Support::Counts { Resolution::means_of(rows) } else { Vec::new() };
        Units { columns, scales: Vec::new() }
    }

    fn moments(&self) -> (Matrix, Matrix) {
        tables_of(self, L::moments)
    }

    fn bulk(&self) -> (Matrix, Matrix) {
        tables_of(self, L::bulk)
    }

    fn unit(&self, _: usize) -> Option<Matrix> {
        Some(tables_of(self, |values| (L::dispersion(values).sqrt(), 0.0)).0)
    }

    fn cumulative(&self) -> Option<Cumulative<'_>> {
        let laws: Vec<_> = entries(self).into_iter().map(L::tails).collect::<Option<_>>()?;
        let width = self.width();
        Some(Box::new(move |state, column, value, _| laws[state * width + column](value)))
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
