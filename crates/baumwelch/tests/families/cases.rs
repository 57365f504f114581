//! The table of families, and random models and data for each.

use baumwelch::emission::*;
use baumwelch::{
    Chain, Dataset, Engine, Forecast, Hmm, Hyperparameter, Matrix, Observations, Params, Simulation,
};
use rand::{RngExt, SeedableRng};

pub type Rng = rand_chacha::ChaCha8Rng;

pub fn rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Case {
    Categorical,
    Bernoulli,
    Multinomial,
    Poisson,
    NegativeBinomial,
    Binomial,
    InflatedPoisson,
    InflatedNegativeBinomial,
    StudentT,
    Gamma,
    Exponential,
    Weibull,
    LogNormal,
    Beta,
    VonMises,
    WrappedCauchy,
    Gaussian(CovarianceType),
    Mixture(CovarianceType),
}

pub const KINDS: [CovarianceType; 4] = [
    CovarianceType::Spherical,
    CovarianceType::Diagonal,
    CovarianceType::Full,
    CovarianceType::Tied,
];

/// Components in each state of a mixture.
pub const COMPONENTS: usize = 3;

pub fn cases() -> Vec<Case> {
    let counts = [
        Case::Categorical,
        Case::Bernoulli,
        Case::Multinomial,
        Case::Poisson,
        Case::NegativeBinomial,
        Case::Binomial,
        Case::InflatedPoisson,
        Case::InflatedNegativeBinomial,
    ];
    [&counts[..], &CONTINUOUS, &normal_cases()].concat()
}

/// The laws of one continuous column.
pub const CONTINUOUS: [Case; 8] = [
    Case::StudentT,
    Case::Gamma,
    Case::Exponential,
    Case::Weibull,
    Case::LogNormal,
    Case::Beta,
    Case::VonMises,
    Case::WrappedCauchy,
];

pub fn normal_cases() -> Vec<Case> {
    [KINDS.map(Case::Gaussian), KINDS.map(Case::Mixture)].concat()
}

pub fn uniform(rows: usize, columns: usize, low: f64, high: f64, rng: &mut Rng) -> Matrix {
    Matrix::from_fn(rows, columns, |_, _| rng.random_range(low..high))
}

pub fn distributions(rows: usize, columns: usize, rng: &mut Rng) -> Matrix {
    let table = uniform(rows, columns, 0.1, 1.0, rng);
    Matrix::from_fn(rows, columns, |i, j| table[i][j] / table[i].iter().sum::<f64>())
}

fn covariances(
    kind: CovarianceType,
    count: usize,
    tied: usize,
    width: usize,
    rng: &mut Rng,
) -> Covariances {
    let count = if kind == CovarianceType::Tied { tied } else { count };
    let mut values = uniform(count, kind.n_values(width), 0.5, 1.5, rng);
    for matrix in values.rows_mut().filter(|_| kind.is_matrix()) {
        let root = uniform(width, width, -1.0, 1.0, rng);
        for (index, entry) in matrix.iter_mut().enumerate() {
            let (i, j) = (index / width, index % width);
            let product: f64 = root[i].iter().zip(&root[j]).map(|(a, b)| a * b).sum();
            *entry = 3.0 * product / width as f64 + if i == j { 0.3 } else { 0.0 };
        }
    }
    Covariances { kind, values }
}

impl Case {
    /// Random parameters and a flat prior. `width` is the number of symbols of a categorical.
    pub fn emission(self, states: usize, width: usize, rng: &mut Rng) -> Emission {
        let components = states * COMPONENTS;
        let mut table = |low, high| uniform(states, width, low, high, rng);
        match self {
            Self::Binomial => Binomial::new(14, table(0.05, 0.95)).into(),
            Self::InflatedPoisson => {
                WithZeros::new(Poisson::new(table(2.0, 9.0)), table(0.1, 0.4)).into()
            }
            Self::InflatedNegativeBinomial => {
                let law = NegativeBinomial::new(table(9.0, 30.0), table(2.0, 5.0));
                WithZeros::new(law, table(0.1, 0.4)).into()
            }
            Self::StudentT => {
                StudentT::new(table(-2.0, 2.0), table(0.5, 1.5), table(4.5, 6.0)).into()
            }
            Self::Gamma => {
                WithZeros::new(GammaLaw::new(table(1.0, 6.0), table(0.8, 2.0)), table(0.1, 0.3))
                    .into()
            }
            Self::Exponential => {
                WithZeros::new(ExponentialLaw::new(table(0.2, 6.0)), table(0.1, 0.3)).into()
            }
            Self::Weibull => {
                WithZeros::new(WeibullLaw::new(table(1.0, 4.0), table(0.7, 2.5)), table(0.1, 0.3))
                    .into()
            }
            Self::LogNormal => WithZeros::new(
                LogNormalLaw::new(table(-1.0, 1.0), table(0.3, 0.8)),
                table(0.1, 0.3),
            )
            .into(),
            Self::Beta => BetaFamily::new(table(0.2, 0.8), table(3.0, 20.0)).into(),
            Self::VonMises => VonMises::new(table(-3.1, 3.1), table(0.5, 25.0)).into(),
            Self::WrappedCauchy => WrappedCauchy::new(table(-3.1, 3.1), table(0.3, 0.9)).into(),
            Self::Categorical => Categorical::new(distributions(states, width, rng)).into(),
            Self::Bernoulli => Bernoulli::new(uniform(states, width, 0.05, 0.95, rng)).into(),
            Self::Multinomial => Multinomial {
                trials: Some(12),
                ..Multinomial::new(distributions(states, width, rng))
            }
            .into(),
            Self::Poisson => Poisson::new(uniform(states, width, 0.3, 9.0, rng)).into(),
            Self::NegativeBinomial => NegativeBinomial::new(
                uniform(states, width, 2.0, 30.0, rng),
                uniform(states, width, 0.5, 5.0, rng),
            )
            .into(),
            Self::Gaussian(kind) => Gaussian::new(
                uniform(states, width, -2.0, 2.0, rng),
                covariances(kind, states, 1, width, rng),
            )
            .into(),
            Self::Mixture(kind) => GaussianMixture::new(
                distributions(states, COMPONENTS, rng),
                uniform(components, width, -5.0, 5.0, rng),
                covariances(kind, components, states, width, rng),
            )
            .into(),
        }
    }

    pub fn model(self, states: usize, width: usize, rng: &mut Rng) -> Hmm {
        let chain = Chain::new(
            distributions(1, states, rng).into_values(),
            distributions(states, states, rng),
        );
        Hmm::new(chain, self.emission(states, width, rng)).unwrap()
    }
}

/// Gives the model's emission a random prior with a value for each entry, if its family has one.
pub fn add_prior(model: &mut Hmm, rng: &mut Rng) {
    let like = |table: &Matrix, least: f64, rng: &mut Rng| {
        table.map(|_| least + rng.random_range(0.5..3.0))
    };
    let normal = |means: &Matrix, Covariances { kind, values }: &Covariances, rng: &mut Rng| {
        let weights = |table: &Matrix, rng: &mut Rng| {
            uniform(
                table.n_rows(),
                if kind.is_matrix() { 1 } else { table.n_columns() },
                0.5,
                3.0,
                rng,
            )
        };
        NormalPrior {
            mean: like(means, -2.0, rng).into(),
            mean_weight: weights(means, rng).into(),
            scatter: covariances(*kind, values.n_rows(), values.n_rows(), means.n_columns(), rng)
                .values
                .into(),
            count: weights(values, rng).into(),
        }
    };
    match &mut model.emissions[0] {
        Emission::Categorical(Categorical { probabilities, prior, .. })
        | Emission::Multinomial(Multinomial { probabilities, prior, .. }) => {
            *prior = Hyperparameter::Each(like(probabilities, 1.0, rng));
        }
        Emission::Bernoulli(Bernoulli { probabilities, prior, .. })
        | Emission::Binomial(Binomial { probabilities, prior, .. }) => {
            *prior = Beta {
                alpha: like(probabilities, 1.0, rng).into(),
                beta: like(probabilities, 1.0, rng).into(),
            };
        }
        Emission::Poisson(Poisson { rates, prior }) => {
            *prior =
                Gamma { shape: like(rates, 1.0, rng).into(), rate: like(rates, 0.0, rng).into() };
        }
        Emission::NegativeBinomial(NegativeBinomial { means, prior, .. }) => {
            *prior = CountPrior {
                total: like(means, 0.0, rng).into(),
                rows: like(means, 0.0, rng).into(),
            };
        }
        Emission::Gaussian(family) => {
            family.prior = normal(&family.means, &family.covariances, rng)
        }
        Emission::GaussianMixture(family) => {
            family.prior = normal(&family.means, &family.covariances, rng);
            family.weight_prior = Hyperparameter::Each(like(&family.weights, 1.0, rng));
        }
        other => {
            let first = other.tables().parameters()[0].1.clone();
            for (setting, value) in other.tables_mut().priors_mut() {
                *value = like(&first, setting.flat, rng).into();
            }
        }
    }
}

/// A model of two states, made to stay in each for long.
pub fn sticky(mut model: Hmm) -> Hmm {
    model.chain.transitions = Matrix::from_rows(&[[0.95, 0.05], [0.05, 0.95]]).unwrap();
    model
}

/// The model in the `text` of a file. Panics unless saving it gives the same JSON.
pub fn opened_whole(text: &str) -> Hmm {
    let model = Hmm::from_json(text).unwrap();
    let parsed = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(parsed(&model.to_json().unwrap()), parsed(text));
    model
}

/// Rows sampled from `model`, with about this share of the cells missing.
pub fn rows(model: &Hmm, count: usize, missing: f64, rng: &mut Rng) -> Matrix {
    let sample = model.sample(count, rng.random()).unwrap();
    sample.rows.map(|cell| if rng.random_bool(missing) { f64::NAN } else { cell })
}

pub fn dataset(rows: &Matrix) -> Dataset<'_> {
    Dataset::new(Observations::reals(rows.values(), rows.n_columns()).unwrap()).unwrap()
}

/// Runs Baum-Welch, and panics if a model is invalid or the objective falls by more than rounding.
/// Returns the states that the last M-step found collapsed.
pub fn climb(
    model: &mut Hmm,
    data: &Dataset,
    which: Params,
    iterations: usize,
    context: &str,
) -> Vec<usize> {
    let (engine, mut last, mut collapsed) =
        (Engine::new().with_threads(1), f64::NEG_INFINITY, Vec::new());
    for iteration in 0..iterations {
        let fail = |error| format!("{context}, iteration {iteration}: {error}");
        let statistics = engine.e_step(model, data).map_err(fail).unwrap();
        let objective = statistics.log_likelihood + model.log_prior(which);
        let rounding = 1e-10 * (objective.abs() + data.n_rows() as f64);
        assert!(
            objective >= last - rounding,
            "{context}, iteration {iteration}: {last} fell to {objective}"
        );
        collapsed = model.m_step(&statistics, which).map_err(fail).unwrap().collapsed;
        model.validate().map_err(fail).unwrap();
        last = objective;
    }
    collapsed
}

#[track_caller]
pub fn assert_close(got: &[f64], want: &[f64], tolerance: f64, context: &str) {
    assert_eq!(got.len(), want.len(), "{context}");
    for (index, (got, want)) in got.iter().zip(want).enumerate() {
        let close =
            got == want || (got - want).abs() <= tolerance * (1.0 + want.abs()).min(f64::MAX);
        assert!(close, "{context}: entry {index} is {got}, not {want}");
    }
}

/// The sequences that [`assert_forecast`] draws.
pub const DRAWS: usize = 20_000;

/// Panics unless a forecast of four steps and two columns has the moments of simulated sequences.
pub fn assert_forecast(forecast: &Forecast, mut simulation: Simulation, context: &str) {
    let draw = |_| (simulation.take(4).unwrap().rows, simulation.restart(None)).0;
    let samples = Vec::from_iter((0..DRAWS).map(draw));
    for (step, column) in [(0, 0), (1, 1), (3, 0), (3, 1)] {
        let (mean, variance) =
            (forecast.means[0][step][column], forecast.variances[0][step][column]);
        let scores = || samples.iter().map(|it| (it[step][column] - mean) / variance.sqrt());
        let [first, second, fourth] =
            [1, 2, 4].map(|power| scores().map(|it| it.powi(power)).sum::<f64>() / DRAWS as f64);
        let error = 5.0 / (DRAWS as f64).sqrt();
        assert!(first.abs() < error, "{context}, step {step}: mean {first}");
        assert!((second - 1.0).abs() < error * fourth.sqrt(), "{context}, step {step}: {second}");
    }
}
