//! Textbook densities and path enumeration, sharing no code with the library.

use std::f64::consts::TAU;

use baumwelch::emission::{CovarianceType, Covariances};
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
        Emission::Poisson(family) => {
            let rates = &family.rates[state];
            sum(&|j, x| x_ln(x, rates[j]) - rates[j] - lgamma(x + 1.0))
        }
        Emission::NegativeBinomial(family) => sum(&|j, x| {
            let (mean, r) = (family.means[state][j], family.shapes[state][j]);
            lgamma(x + r) - lgamma(r) - lgamma(x + 1.0)
                + x_ln(x, mean / (mean + r))
                + x_ln(r, r / (mean + r))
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
