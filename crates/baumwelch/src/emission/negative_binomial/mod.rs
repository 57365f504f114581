//! Independent overdispersed counts.

mod rising_factorial;

use rand::distr::Distribution;
use serde::{Deserialize, Serialize};

use super::family::{check_size, check_table, per_state, weighted_sums};
use super::hyperparameter::{Least, is_default};
use super::linear::{
    Slopes, Split, finish, finite_ln, imagined_counts, ln_factorials, smoothed_rates,
};

use super::{CovarianceType, Covariances, Evaluator, Family, Gaussian, Hyperparameter, Sampler};
use crate::data::{Batch, Support};
use crate::model::{Constraint, Parameter, Update};
use crate::simd::*;
use crate::{Error, Matrix, Observations, Params, Result, Rng};
use rising_factorial::RisingFactorial;

/// Training takes no shape above this, which is as good as a Poisson, or below its inverse.
const MAX_SHAPE: f64 = 1e8;
/// The largest factor by which one iteration changes a shape.
const MAX_STEP: f64 = 4.0;
/// The most shapes for which tables of small counts are worth their 3 kB each.
const MAX_TABLES: usize = 4096;

/// Each column is a negative binomial count, independent of the others given the state.
/// With mean μ and shape r its variance is μ + μ²/r.
///
/// Its statistics are four states × columns tables. The first two are those of a
/// [`Poisson`](super::Poisson). The others sum u and u², where u = r / (r + k) for each k below a count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NegativeBinomial {
    /// States × columns: the mean count. Zeros stay zeros in training.
    pub means: Matrix,
    /// States × columns, above 0: the larger, the closer to a Poisson.
    /// [`Params::COVARIANCES`] updates them.
    pub shapes: Matrix,
    /// The prior on `means` and `shapes`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prior: CountPrior,
}

/// The conjugate prior of a negative binomial, as imagined rows: with q = μ / (μ + r), its density
/// is ∝ q^total (1 - q)^(r × rows). The default, 0 and 0, is flat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CountPrior {
    /// The total count in the imagined rows.
    pub total: Hyperparameter,
    /// The number of imagined rows.
    pub rows: Hyperparameter,
}

impl NegativeBinomial {
    /// Counts with these means and shapes, and a flat prior.
    pub fn new(means: Matrix, shapes: Matrix) -> Self {
        Self { means, shapes, prior: CountPrior::default() }
    }

    /// Every mean and shape 1, for training to fill.
    pub fn blank(states: usize, columns: usize) -> Result<Self> {
        check_size(states, columns)?;
        Ok(Self::new(Matrix::filled(states, columns, 1.0), Matrix::filled(states, columns, 1.0)))
    }

    /// The prior or, if it is flat, the smoothing of `update`.
    fn prior(&self, update: Update) -> CountPrior {
        match imagined_counts(update, self.means.n_rows()).filter(|_| is_default(&self.prior)) {
            Some((total, rows)) => CountPrior { total: total.into(), rows: rows.into() },
            None => self.prior.clone(),
        }
    }

    /// States × columns: `entry(mean, shape)`.
    fn table(&self, entry: impl Fn(f64, f64) -> f64) -> Matrix {
        Matrix::from_fn(self.means.n_rows(), self.width(), |i, j| {
            entry(self.means[i][j], self.shapes[i][j])
        })
    }
}

/// r ln(1 - q): the log-likelihood of a count of 0.
fn ln_chance_of_zero(mean: f64, shape: f64) -> f64 {
    let ratio = mean / shape;
    -shape * if ratio.is_finite() { ratio.ln_1p() } else { mean.ln() - shape.ln() }
}

/// A shape that fits better than `shape`, if there is one, given one entry of each table of sums.
///
/// Scaling the shape by 1 + t changes the gamma functions by Σ ln(1 + t u). From Σ u and Σ u² that
/// is bounded below, to second order: for t > 0 by Jensen's inequality, and for t < 0 by a chord.
fn better_shape(mean: f64, shape: f64, [total, rows, first, second]: [f64; 4]) -> Option<f64> {
    let atom = second / first;
    let gain = |new: f64| {
        let t = new / shape - 1.0;
        let gammas = if t > 0.0 {
            first / atom * (t * atom).ln_1p()
        } else {
            second * t.ln_1p() + (first - second) * t
        };
        gammas - total * ((new - shape) / (shape + mean)).ln_1p()
            + rows * (ln_chance_of_zero(mean, new) - ln_chance_of_zero(mean, shape))
    };
    let slope = |new: f64| {
        let t = new / shape - 1.0;
        let gammas =
            if t > 0.0 { first / (1.0 + t * atom) } else { second / (1.0 + t) + first - second };
        gammas / shape + (rows * mean - total) / (new + mean) - rows * (mean / new).ln_1p()
    };
    let (mut low, mut high) = match slope(shape) > 0.0 {
        true => (shape, (shape * MAX_STEP).min(MAX_SHAPE).max(shape)),
        false => ((shape / MAX_STEP).max(MAX_SHAPE.recip()).min(shape), shape),
    };
    for _ in 0..40 {
        let middle = low.midpoint(high);
        *if slope(middle) > 0.0 { &mut low } else { &mut high } = middle;
    }
    (gain(low) > 0.0).then_some(low)
}

impl Family for NegativeBinomial {
    fn width(&self) -> usize {
        self.means.n_columns()
    }

    fn support(&self) -> Support {
        Support::Counts
    }

    fn validate(&self, states: usize) -> Result<()> {
        check_table("means", &self.means, states, Constraint::NonNegative)?;
        self.shapes.expect_shape("the shapes", states, self.width())?;
        check_table("shapes", &self.shapes, states, Constraint::Positive)?;
        self.prior.total.validate("prior total", (states, self.width()), Least::ZERO)?;
        self.prior.rows.validate("prior rows", (states, self.width()), Least::ZERO)
    }

    fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        let on_counts = self.table(|mean, shape| {
            finite_ln(mean) + (RisingFactorial::base(shape) / (mean + shape)).ln()
        });
        let gamma = |&shape: &f64| match self.shapes.values().len() <= MAX_TABLES {
            true => RisingFactorial::new(shape).tabulated(Isa::default()),
            false => RisingFactorial::new(shape),
        };
        Box::new(Counts {
            on_counts: Slopes::new(&on_counts, |slope| slope),
            on_exposures: Slopes::new(&self.table(ln_chance_of_zero), |slope| slope),
            gammas: self.shapes.values().iter().map(gamma).collect(),
            width: self.width(),
        })
    }

    fn log_constant(&self) -> Option<fn(&[f64]) -> f64> {
        Some(|row| -ln_factorials(row))
    }

    fn n_sums(&self) -> usize {
        4 * self.means.values().len()
    }

    fn centre(&self) -> &[f64] {
        self.shapes.values()
    }

    /// Two moments cannot be restated exactly, so this treats every k as their typical one.
    fn recentre(&self, sums: &mut [f64], from: &[f64]) {
        let (firsts, seconds) = sums[2 * from.len()..].split_at_mut(from.len());
        for ((first, second), (from, to)) in
            firsts.iter_mut().zip(seconds).zip(from.iter().zip(self.centre()))
        {
            let atom = (*second / *first).min(1.0);
            let factor = 1.0 / (atom + (1.0 - atom) * from / to);
            (*first, *second) = (*first * factor, *second * factor * factor);
        }
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        let (which, prior) = (update.which, self.prior(update));
        let size = self.means.values().len();
        for (index, (mean, shape)) in
            self.means.values_mut().iter_mut().zip(self.shapes.values_mut()).enumerate()
        {
            let mut sums: [f64; 4] = std::array::from_fn(|table| sums[table * size + index]);
            sums[0] += prior.total.at(index);
            sums[1] += prior.rows.at(index);
            if which.contains(Params::MEANS) && *mean > 0.0 && (sums[0] / sums[1]).is_finite() {
                *mean = (sums[0] / sums[1]).max(crate::model::LEAST_POSITIVE.min(*mean));
            }
            if which.contains(Params::COVARIANCES) && *mean > 0.0 {
                *shape = better_shape(*mean, *shape, sums).unwrap_or(*shape);
            }
        }
        Vec::new()
    }

    fn initialise(&mut self, rows: &Observations, shares: &Matrix, which: Params, rng: &mut Rng) {
        if which.contains(Params::MEANS) {
            let size = self.means.values().len();
            let sums = weighted_sums(&super::Poisson::new(self.means.clone()), rows, shares);
            let means = smoothed_rates(&sums[..size], &sums[size..], self.width());
            self.means.values_mut().copy_from_slice(&means);
        }
        if which.contains(Params::COVARIANCES) {
            let unit =
                Covariances { kind: CovarianceType::Diagonal, values: self.means.map(|_| 1.0) };
            let mut normal = Gaussian::new(self.means.clone(), unit);
            normal.initialise(rows, shares, Params::COVARIANCES, rng);
            // Match the variance, but start clearly apart from a Poisson.
            self.shapes = Matrix::from_fn(self.means.n_rows(), self.width(), |i, j| {
                let (mean, variance) = (self.means[i][j], normal.covariances.values[i][j]);
                (mean / (variance / mean - 1.0).max(0.1)).clamp(0.1, MAX_SHAPE)
            });
        }
    }

    fn log_prior(&self, update: Update) -> f64 {
        let (which, prior) = (update.which, self.prior(update));
        if !which.intersects(Params::MEANS | Params::COVARIANCES) || is_default(&prior) {
            return 0.0;
        }
        let entries = self.means.values().iter().zip(self.shapes.values()).enumerate();
        let density = |(index, (&mean, &shape)): (usize, (&f64, &f64))| {
            prior.total.at(index) * (mean.ln() - (mean + shape).ln())
                + prior.rows.at(index) * ln_chance_of_zero(mean, shape)
        };
        entries.filter(|(_, (mean, _))| **mean > 0.0).map(density).sum()
    }

    fn n_parameters(&self, which: Params) -> usize {
        (which & (Params::MEANS | Params::COVARIANCES)).iter().count()
            * self.means.values().iter().filter(|&&mean| mean > 0.0).count()
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        vec![
            per_state(Params::MEANS, Constraint::NonNegative, &mut self.means),
            per_state(Params::COVARIANCES, Constraint::Positive, &mut self.shapes),
        ]
    }

    fn means(&self) -> Matrix {
        self.means.clone()
    }

    fn variances(&self) -> Matrix {
        self.table(|mean, shape| mean + mean * mean / shape)
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let factors =
            self.shapes.values().iter().map(|&shape| rand_distr::Gamma::new(shape, shape.recip()));
        let factors = factors
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| Error::invalid("shapes", error.to_string()))?;
        Ok(Box::new(move |state, rng, out| {
            for ((factor, mean), out) in
                factors[state * out.len()..].iter().zip(&self.means[state]).zip(out)
            {
                // A rate of 0 is its own count, and so is one too large for Poisson noise to matter.
                let rate = mean * factor.sample(rng);
                *out = rand_distr::Poisson::new(rate).map_or(rate, |poisson| poisson.sample(rng));
            }
        }))
    }
}

struct Counts {
    on_counts: Slopes,
    on_exposures: Slopes,
    /// `[state][column]`
    gammas: Vec<RisingFactorial>,
    width: usize,
}

impl Evaluator for Counts {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        let Split { counts, exposures, spare } = Split::new(isa, batch, 0.0, out.len(), scratch);
        self.on_counts.apply(isa, counts, out);
        self.on_exposures.apply(isa, exposures, spare);
        dispatch!(isa, simd => {
            for (counts, sums) in counts.chunks_exact(self.width).zip(spare.chunks_exact_mut(self.gammas.len() / self.width)) {
                for (gammas, sum) in self.gammas.chunks_exact(self.width).zip(sums) {
                    for (gamma, count) in gammas.iter().zip(counts) {
                        sum.store(sum.load(simd) + gamma.ln(simd, count.load(simd)));
                    }
                }
            }
        });
        finish(isa, spare, out);
    }

    fn accumulate(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        let (split, size) = (Split::new(isa, batch, 0.0, 0, scratch), self.gammas.len());
        dispatch!(isa, simd => {
            for (index, gamma) in self.gammas.iter().enumerate() {
                let (state, column) = (index / self.width, index % self.width);
                let (mut first, mut second) = (splat(simd, 0.0), splat(simd, 0.0));
                for (counts, weights) in split.counts.chunks_exact(self.width).zip(weights.chunks_exact(size / self.width)) {
                    let (moments, weight) = (gamma.moments(simd, counts[column].load(simd)), weights[state].load(simd));
                    (first, second) = (weight.mul_add(moments.0, first), weight.mul_add(moments.1, second));
                }
                sums[2 * size + index] += first.reduce_sum();
                sums[3 * size + index] += second.reduce_sum();
            }
        });
        split.accumulate(isa, &self.on_counts, weights, &mut sums[..2 * size]);
    }

    fn cost(&self) -> usize {
        40 * self.width
    }
}
