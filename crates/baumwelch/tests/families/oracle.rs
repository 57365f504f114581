//! Textbook densities and path enumeration, sharing no code with the library.

use std::f64::consts::{PI, TAU};

use baumwelch::emission::{CovarianceType, Covariances, NegativeBinomial, Poisson};
use baumwelch::{Emission, Hmm, Matrix};
use libm::lgamma;

/// x ln y, which is 0 where x is.
fn x_ln(x: f64, y: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x * y.ln() }
}

pub fn log_sum(logs: impl Iterator<Item = f64>) -> f64 {
    let logs: Vec<f64> = logs.collect();
    let top = logs.iter().copied().fold(f64::MIN, f64::max);
    top + logs.iter().map(|log| (log - top).exp()).sum::<f64>().ln()
}

fn poisson(family: &Poisson, state: usize, column: usize, x: f64) -> f64 {
    let rate = family.rates[state][column];
    x_ln(x, rate) - rate - lgamma(x + 1.0)
}

fn negative_binomial(family: &NegativeBinomial, state: usize, column: usize, x: f64) -> f64 {
    let (mean, r) = (family.means[state][column], family.shapes[state][column]);
    lgamma(x + r) - lgamma(r) - lgamma(x + 1.0)
        + x_ln(x, mean / (mean + r))
        + x_ln(r, r / (mean + r))
}

/// The `log` probability of the count x, after an extra `mass` is put at 0.
fn inflated(mass: f64, x: f64, log: f64) -> f64 {
    if x == 0.0 { (mass + (1.0 - mass) * log.exp()).ln() } else { with_mass(mass, x, log) }
}

/// The same for a density, which has no zeros of its own.
fn with_mass(mass: f64, x: f64, log: f64) -> f64 {
    if x == 0.0 { mass.ln() } else { (1.0 - mass).ln() + log }
}

pub fn log_density(emission: &Emission, state: usize, row: &[f64]) -> f64 {
    let present = || row.iter().copied().enumerate().filter(|(_, x)| !x.is_nan());
    let sum = |term: &dyn Fn(usize, f64) -> f64| present().map(|(j, x)| term(j, x)).sum::<f64>();
    match emission {
        Emission::Categorical(family) => sum(&|_, x| family.probabilities[state][x as usize].ln()),
        Emission::Bernoulli(family) => {
            let p = &family.probabilities[state];
            sum(&|j, x| x_ln(x, p[j]) + x_ln(1.0 - x, 1.0 - p[j]))
        }
        Emission::Multinomial(family) => {
            let p = &family.probabilities[state];
            let seen = sum(&|j, _| p[j]).max(f64::MIN_POSITIVE);
            lgamma(sum(&|_, x| x) + 1.0) + sum(&|j, x| x_ln(x, p[j] / seen) - lgamma(x + 1.0))
        }
        Emission::Poisson(family) => sum(&|j, x| poisson(family, state, j, x)),
        Emission::NegativeBinomial(family) => sum(&|j, x| negative_binomial(family, state, j, x)),
        Emission::ZeroInflatedPoisson(family) => sum(&|j, x| {
            inflated(family.zero_masses[state][j], x, poisson(&family.law, state, j, x))
        }),
        Emission::ZeroInflatedNegativeBinomial(family) => sum(&|j, x| {
            inflated(family.zero_masses[state][j], x, negative_binomial(&family.law, state, j, x))
        }),
        Emission::Binomial(family) => sum(&|j, x| {
            let (n, p) = (f64::from(family.trials), family.probabilities[state][j]);
            lgamma(n + 1.0) - lgamma(x + 1.0) - lgamma(n - x + 1.0)
                + x_ln(x, p)
                + x_ln(n - x, 1.0 - p)
        }),
        Emission::StudentT(family) => sum(&|j, x| {
            let (scale, v) = (family.scales[state][j], family.degrees[state][j]);
            let z = (x - family.locations[state][j]) / scale;
            lgamma((v + 1.0) / 2.0)
                - lgamma(v / 2.0)
                - (scale * (v * PI).sqrt()).ln()
                - (v + 1.0) / 2.0 * (z * z / v).ln_1p()
        }),
        Emission::Gamma(family) => sum(&|j, x| {
            let (mean, sd) = (family.law.means[state][j], family.law.deviations[state][j]);
            let (k, scale) = (mean * mean / (sd * sd), sd * sd / mean);
            let log = (k - 1.0) * x.ln() - x / scale - k * scale.ln() - lgamma(k);
            with_mass(family.zero_masses[state][j], x, log)
        }),
        Emission::Exponential(family) => sum(&|j, x| {
            let mean = family.law.means[state][j];
            with_mass(family.zero_masses[state][j], x, -x / mean - mean.ln())
        }),
        Emission::Weibull(family) => sum(&|j, x| {
            let (scale, k) = (family.law.scales[state][j], family.law.shapes[state][j]);
            let log = (k / scale).ln() + (k - 1.0) * (x / scale).ln() - (x / scale).powf(k);
            with_mass(family.zero_masses[state][j], x, log)
        }),
        Emission::LogNormal(family) => sum(&|j, x| {
            let (mean, sd) = (family.law.log_means[state][j], family.law.log_deviations[state][j]);
            let log = -0.5 * ((x.ln() - mean) / sd).powi(2) - (x * sd * TAU.sqrt()).ln();
            with_mass(family.zero_masses[state][j], x, log)
        }),
        Emission::Beta(family) => sum(&|j, x| {
            let (mean, precision) = (family.means[state][j], family.precisions[state][j]);
            let (a, b) = (mean * precision, (1.0 - mean) * precision);
            (a - 1.0) * x.ln() + (b - 1.0) * (-x).ln_1p() + lgamma(a + b) - lgamma(a) - lgamma(b)
        }),
        Emission::VonMises(family) => sum(&|j, x| {
            let log = |angle: f64| family.concentrations[state][j] * angle.cos();
            // The trapezoid rule converges geometrically on a periodic function.
            let total = log_sum((0..64).map(|step| log(TAU * f64::from(step) / 64.0)));
            log(x - family.means[state][j]) - total - (TAU / 64.0).ln()
        }),
        Emission::WrappedCauchy(family) => sum(&|j, x| {
            let (r, turn) = (family.concentrations[state][j], x - family.means[state][j]);
            ((1.0 - r * r) / (TAU * (1.0 + r * r - 2.0 * r * turn.cos()))).ln()
        }),
        Emission::Gaussian(family) => {
            condition(
                &family.means[state],
                covariance(&family.covariances, state, 0, row.len()),
                row,
            )
            .log_density
        }
        Emission::GaussianMixture(family) => {
            let size = family.weights.n_columns();
            log_sum((state * size..).zip(&family.weights[state]).map(|(component, weight)| {
                let covariance = covariance(&family.covariances, component, state, row.len());
                weight.ln() + condition(&family.means[component], covariance, row).log_density
            }))
        }
        _ => row[state],
    }
}

/// A component's covariance as a matrix; `tied` is its row if the covariances are tied.
pub fn covariance(
    covariances: &Covariances,
    component: usize,
    tied: usize,
    width: usize,
) -> Matrix {
    let values = &covariances.values;
    Matrix::from_fn(width, width, |i, j| match covariances.kind {
        CovarianceType::Full => values[component][i * width + j],
        CovarianceType::Tied => values[tied][i * width + j],
        _ if i != j => 0.0,
        CovarianceType::Diagonal => values[component][i],
        CovarianceType::Spherical => values[component][0],
    })
}

/// A normal distribution after seeing the cells of a row.
pub struct Conditional {
    pub log_density: f64,
    pub mean: Vec<f64>,
    pub covariance: Matrix,
}

/// Conditions on one cell after another, as a Kalman filter does.
pub fn condition(mean: &[f64], mut covariance: Matrix, row: &[f64]) -> Conditional {
    let (mut mean, mut log_density) = (mean.to_vec(), 0.0);
    for (k, x) in row.iter().enumerate().filter(|(_, x)| !x.is_nan()) {
        let (surprise, link) = (x - mean[k], covariance[k].to_vec());
        log_density -= 0.5 * ((TAU * link[k]).ln() + surprise * surprise / link[k]);
        for i in 0..row.len() {
            mean[i] += link[i] / link[k] * surprise;
            (0..row.len()).for_each(|j| covariance[i][j] -= link[i] / link[k] * link[j]);
        }
    }
    Conditional { log_density, mean, covariance }
}

pub fn log_densities(model: &Hmm, rows: &Matrix) -> Matrix {
    Matrix::from_fn(rows.n_rows(), model.n_states(), |t, state| {
        log_density(&model.emissions[0], state, &rows[t])
    })
}

/// The log-likelihood and the rows × states posteriors, by summing over every path.
pub fn enumerate(model: &Hmm, rows: &Matrix, lengths: &[usize]) -> (f64, Matrix) {
    let (states, logs, chain) = (model.n_states(), log_densities(model, rows), &model.chain);
    let (mut total, mut posteriors, mut first) = (0.0, logs.map(|_| 0.0), 0);
    for &length in lengths {
        let state = |path: usize, t: usize| path / states.pow(t as u32) % states;
        let weight = |path: usize| {
            let moves =
                (1..length).map(|t| chain.transitions[state(path, t - 1)][state(path, t)].ln());
            let emissions = (0..length).map(|t| logs[first + t][state(path, t)]);
            chain.start[state(path, 0)].ln() + moves.chain(emissions).sum::<f64>()
        };
        let paths = 0..states.pow(length as u32);
        let likelihood = log_sum(paths.clone().map(weight));
        for path in paths {
            (0..length).for_each(|t| {
                posteriors[first + t][state(path, t)] += (weight(path) - likelihood).exp()
            });
        }
        total += likelihood;
        first += length;
    }
    (total, posteriors)
}
