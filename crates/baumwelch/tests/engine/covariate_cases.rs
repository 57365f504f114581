//! Random chains with covariates or a stationary start, and their data.

use baumwelch::emission::Categorical;
use baumwelch::{Chain, Covariate, Dataset, Hmm, Matrix, Observations};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

pub const SYMBOLS: usize = 3;
/// The centre of the covariate that holds numbers.
pub const CENTRE: f64 = 10.0;

/// Whether a chain has transition covariates, start covariates and a stationary start.
pub type Form = [bool; 3];
pub const FORMS: [Form; 5] = [
    [true, false, false],
    [false, true, false],
    [true, true, false],
    [false, false, true],
    [true, false, true],
];

pub fn distributions(
    rows: usize,
    columns: usize,
    rng: &mut ChaCha8Rng,
    weight: impl Fn(usize, usize) -> f64,
) -> Matrix {
    let table = Matrix::from_fn(rows, columns, |i, j| weight(i, j) * rng.random_range(0.2..1.0));
    Matrix::from_fn(rows, columns, |i, j| table[i][j] / table[i].iter().sum::<f64>())
}

/// A random model with slopes up to `steepness`, whose moves between states weigh `leaving`.
/// From three states, one move is impossible and one state is never stayed in.
pub fn model(
    states: usize,
    [moves, start, stationary]: Form,
    steepness: f64,
    leaving: f64,
    rng: &mut ChaCha8Rng,
) -> Hmm {
    let weight = |from, to| match (from, to) {
        (0, 2) | (2, 2) => 0.0,
        _ if from == to => 1.0,
        _ => leaving,
    };
    let transitions = distributions(states, states, rng, weight);
    let chain = Chain::new(distributions(1, states, rng, |_, _| 1.0).into_values(), transitions);
    let mut model =
        Hmm::new(chain, Categorical::new(distributions(states, SYMBOLS, rng, |_, _| 1.0))).unwrap();
    let levels = ["a", "b", "c"].map(String::from).into();
    model.covariates = vec![
        Covariate { centre: Some(CENTRE), ..Covariate::number("x") },
        Covariate::text("kind", levels),
    ];
    let names = |is_used: bool| {
        Vec::from_iter(["x", "kind"].map(String::from).into_iter().filter(|_| is_used))
    };
    model = model
        .with_transition_covariates(&names(moves))
        .unwrap()
        .with_start_covariates(&names(start))
        .unwrap();
    model.chain.stationary_start = stationary;
    let mut draw =
        |slopes: &mut [f64]| slopes.fill_with(|| steepness * rng.random_range(-1.0..1.0));
    for (row, slopes) in
        model.chain.transition_effects.iter_mut().flat_map(|it| it.slopes.rows_mut()).enumerate()
    {
        let (from, to) = (row / states, row % states);
        if from != to && weight(from, to) > 0.0 && (from, to) != (2, 0) {
            draw(slopes);
        }
    }
    model.chain.start_effects.iter_mut().flat_map(|it| it.slopes.rows_mut().skip(1)).for_each(draw);
    model
}

pub fn covariates(rows: usize, rng: &mut ChaCha8Rng) -> Matrix {
    Matrix::from_fn(rows, 2, |_, column| match column {
        0 => CENTRE + rng.random_range(-2.0..2.0),
        _ => f64::from(rng.random_range(0..3)),
    })
}

pub fn dataset(symbols: Vec<f64>, covariates: &Matrix, lengths: &[usize]) -> Dataset<'static> {
    let data = Dataset::new(Observations::narrowest(symbols, 1).unwrap()).unwrap();
    let covariates =
        Observations::reals(covariates.values().to_vec(), covariates.n_columns()).unwrap();
    data.with_lengths(lengths).unwrap().with_covariates(covariates).unwrap()
}
