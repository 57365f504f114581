//! Seeded random models of every family.

use baumwelch::emission::{
    Bernoulli, Categorical, CovarianceType, Covariances, Gaussian, GaussianMixture, Multinomial,
    Poisson,
};
use baumwelch::{Chain, Dataset, Emission, Hmm, Matrix};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng as Rng;
use rand_distr::{Exp1, StandardNormal};

/// A family, with its number of symbols or columns.
#[derive(Clone, Copy, Debug)]
pub enum Family {
    Categorical(usize),
    Bernoulli(usize),
    Multinomial(usize),
    Poisson(usize),
    Diagonal(usize),
    Full(usize),
    Mixture(usize),
}

pub const FAMILIES: [Family; 7] = [
    Family::Categorical(12),
    Family::Bernoulli(6),
    Family::Multinomial(4),
    Family::Poisson(3),
    Family::Diagonal(2),
    Family::Full(3),
    Family::Mixture(2),
];

pub fn distributions(rows: usize, columns: usize, rng: &mut Rng) -> Matrix {
    let mut table = Matrix::from_fn(rows, columns, |_, _| rng.sample(Exp1));
    for row in table.rows_mut() {
        let total: f64 = row.iter().sum();
        row.iter_mut().for_each(|value| *value /= total);
    }
    table
}

fn normals(rows: usize, columns: usize, deviation: f64, rng: &mut Rng) -> Matrix {
    Matrix::from_fn(rows, columns, |_, _| deviation * rng.sample::<f64, _>(StandardNormal))
}

fn diagonal(rows: usize, columns: usize, rng: &mut Rng) -> Covariances {
    let values = Matrix::from_fn(rows, columns, |_, _| rng.random_range(0.5..1.5));
    Covariances { kind: CovarianceType::Diagonal, values }
}

fn full(rows: usize, columns: usize, rng: &mut Rng) -> Covariances {
    let factors = normals(rows * columns, columns, (columns as f64).powf(-0.5), rng);
    let values = Matrix::from_fn(rows, columns * columns, |row, cell| {
        let (i, j) = (cell / columns, cell % columns);
        let pairs = factors[row * columns + i].iter().zip(&factors[row * columns + j]);
        pairs.map(|(a, b)| a * b).sum::<f64>() + 0.5 * f64::from(i == j)
    });
    Covariances { kind: CovarianceType::Full, values }
}

impl Family {
    pub fn emission(self, states: usize, rng: &mut Rng) -> Emission {
        match self {
            Self::Categorical(symbols) => {
                Categorical::new(distributions(states, symbols, rng)).into()
            }
            Self::Bernoulli(marks) => {
                Bernoulli::new(Matrix::from_fn(states, marks, |_, _| rng.random())).into()
            }
            Self::Multinomial(outcomes) => Multinomial {
                trials: Some(10),
                ..Multinomial::new(distributions(states, outcomes, rng))
            }
            .into(),
            Self::Poisson(columns) => {
                Poisson::new(normals(states, columns, 0.7, rng).map(|log| 4.0 * log.exp())).into()
            }
            Self::Diagonal(columns) => {
                Gaussian::new(normals(states, columns, 2.0, rng), diagonal(states, columns, rng))
                    .into()
            }
            Self::Full(columns) => {
                Gaussian::new(normals(states, columns, 1.5, rng), full(states, columns, rng)).into()
            }
            Self::Mixture(columns) => GaussianMixture::new(
                distributions(states, 2, rng).map(|weight| 0.25 + 0.5 * weight),
                normals(2 * states, columns, 2.5, rng),
                diagonal(2 * states, columns, rng),
            )
            .into(),
        }
    }

    /// A model whose chain keeps its state with at least the probability `stay`.
    pub fn model(self, states: usize, stay: f64, seed: u64) -> Hmm {
        let rng = &mut Rng::seed_from_u64(seed);
        let moves = distributions(states, states, rng);
        let transitions = Matrix::from_fn(states, states, |i, j| {
            (1.0 - stay) * moves[i][j] + stay * f64::from(i == j)
        });
        let chain = Chain::new(distributions(1, states, rng).into_values(), transitions);
        Hmm::new(chain, self.emission(states, rng)).unwrap()
    }
}

pub fn drawn(model: &Hmm, rows: usize, seed: u64) -> Dataset<'static> {
    model.sample(rows, seed).unwrap().to_dataset(model).unwrap()
}
