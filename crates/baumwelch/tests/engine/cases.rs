//! Seeded models and data.

use baumwelch::emission::Categorical;
use baumwelch::{Chain, Dataset, Hmm, Matrix, Observations};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub fn rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

/// Rows in proportion to `weight(row, column)`.
pub fn stochastic(rows: usize, columns: usize, weight: impl FnMut(usize, usize) -> f64) -> Matrix {
    let mut matrix = Matrix::from_fn(rows, columns, weight);
    for row in matrix.rows_mut() {
        let sum: f64 = row.iter().sum();
        row.iter_mut().for_each(|entry| *entry /= sum);
    }
    matrix
}

/// A categorical model whose transitions are `shape(from, to)` times random weights, and whose
/// emission probabilities differ by factors of up to `e^contrast`.
pub fn model(
    states: usize,
    symbols: usize,
    contrast: f64,
    seed: u64,
    shape: impl Fn(usize, usize) -> f64,
) -> Hmm {
    let mut rng = rng(seed);
    let start = stochastic(1, states, |_, _| rng.random_range(0.1..1.0)).into_values();
    let transitions =
        stochastic(states, states, |from, to| shape(from, to) * rng.random_range(0.1..1.0));
    let emissions = stochastic(states, symbols, |_, _| (contrast * rng.random::<f64>()).exp());
    Hmm::new(Chain::new(start, transitions), Categorical::new(emissions)).unwrap()
}

pub fn dense(states: usize, symbols: usize, seed: u64) -> Hmm {
    model(states, symbols, 3.0, seed, |_, _| 1.0)
}

/// Leaves a state with a probability of about `leave`.
pub fn sticky(states: usize, leave: f64) -> impl Fn(usize, usize) -> f64 {
    move |from, to| if from == to { 1.0 } else { leave / states as f64 }
}

pub fn dataset(symbols: Vec<u8>, lengths: &[usize]) -> Dataset<'static> {
    Dataset::new(Observations::symbols(symbols)).unwrap().with_lengths(lengths).unwrap()
}

/// Uniformly random symbols, which no model expects.
pub fn noise(symbols: u8, lengths: &[usize], seed: u64) -> Dataset<'static> {
    let mut rng = rng(seed);
    dataset((0..lengths.iter().sum()).map(|_| rng.random_range(0..symbols)).collect(), lengths)
}

/// Symbols that the model emits.
pub fn emitted(model: &Hmm, rows: usize, seed: u64) -> Vec<u8> {
    model.sample(rows, seed).unwrap().rows.values().iter().map(|&symbol| symbol as u8).collect()
}
