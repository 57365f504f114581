//! One EM iteration, a score, a best path and posteriors on typical shapes, per observation.
//!
//! `cargo bench -p baumwelch --bench engine`. Each answer is checked before it is timed.

use std::cell::LazyCell;
use std::time::Duration;

use baumwelch::emission::{Categorical, CovarianceType, Covariances, Gaussian};
use baumwelch::plain::Trellis;
use baumwelch::{Chain, Dataset, Emission, Engine, Hmm, Matrix, Params, Result};
use criterion::{Bencher, Criterion, Throughput};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

#[derive(Clone, Copy)]
enum Emits {
    Symbols(usize),
    /// Symbols, of which the first is nearly all that state 0 emits, and state 0 is where the chain lives.
    Runs(usize),
    Features(usize),
}

/// Name, states, emission, sequences, mean length, probability of staying, band of possible moves.
type Shape = (&'static str, usize, Emits, usize, usize, f64, usize);

const SHAPES: [Shape; 10] = [
    ("tiny", 2, Emits::Symbols(3), 1, 100, 0.9, usize::MAX),
    ("dna", 4, Emits::Symbols(4), 1, 1_000_000, 0.995, usize::MAX),
    ("clicks", 16, Emits::Symbols(64), 10_000, 40, 0.5, usize::MAX),
    ("words", 128, Emits::Symbols(2000), 2000, 25, 0.1, usize::MAX),
    ("regimes", 3, Emits::Features(1), 1, 1_000_000, 0.98, usize::MAX),
    ("sensors", 8, Emits::Features(13), 1000, 300, 0.9, usize::MAX),
    ("marks10", 10, Emits::Runs(500), 1, 700_000, 0.7, usize::MAX),
    ("marks25", 25, Emits::Runs(500), 1, 700_000, 0.7, usize::MAX),
    ("stuck", 40, Emits::Symbols(2), 1, 20_000, 0.9999, usize::MAX),
    ("banded", 1000, Emits::Symbols(50), 100, 200, 0.5, 1),
];

fn distributions(rows: usize, columns: usize, weight: impl FnMut(usize, usize) -> f64) -> Matrix {
    let weights = Matrix::from_fn(rows, columns, weight);
    let sums: Vec<f64> = weights.rows().map(|row| row.iter().sum()).collect();
    Matrix::from_fn(rows, columns, |row, column| weights[row][column] / sums[row])
}

fn workload((_, states, emits, sequences, length, stay, band): Shape) -> (Hmm, Dataset<'static>) {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut draw = || -rng.random::<f64>().ln();
    let moves = distributions(
        states,
        states,
        |from, to| if from.abs_diff(to) <= band { draw() } else { 0.0 },
    );
    let stay =
        |state: usize| if state == 0 && matches!(emits, Emits::Runs(_)) { 0.998 } else { stay };
    let transitions = Matrix::from_fn(states, states, |from, to| {
        f64::from(from == to) * stay(from) + (1.0 - stay(from)) * moves[from][to]
    });
    let emission: Emission = match emits {
        Emits::Symbols(symbols) => {
            Categorical::new(distributions(states, symbols, |_, _| draw())).into()
        }
        Emits::Runs(symbols) => {
            let weight = |state, symbol| {
                if (state, symbol) == (0, 0) { 15.0 * symbols as f64 } else { draw() }
            };
            Categorical::new(distributions(states, symbols, weight)).into()
        }
        Emits::Features(features) => {
            let means = Matrix::from_fn(states, features, |_, _| draw());
            Gaussian::new(
                means,
                Covariances {
                    kind: CovarianceType::Diagonal,
                    values: Matrix::filled(states, features, 1.0),
                },
            )
            .into()
        }
    };
    let model =
        Hmm::new(Chain::new(vec![1.0 / states as f64; states], transitions), emission).unwrap();
    let mut ragged = || {
        if sequences == 1 { length } else { 1 + ((draw() + draw()) * length as f64 / 2.0) as usize }
    };
    let lengths: Vec<usize> = (0..sequences).map(|_| ragged()).collect();
    let data = model.sample(lengths.iter().sum(), 1).unwrap().to_dataset(&model).unwrap();
    (model, data.with_lengths(&lengths).unwrap())
}

/// The engine agrees with the plain recursions on the head of the data, and with itself on all of it.
fn check(engine: &Engine, model: &Hmm, data: &Dataset) {
    let close = |got: f64, want: f64| {
        assert!((got - want).abs() < 1e-10 * want.abs(), "{got} against {want}")
    };
    let head = 0..data.n_rows().min(20_000_000 / model.n_states().pow(2));
    let head = data.select(&[head]).unwrap();
    close(engine.score(model, &head).unwrap(), Trellis::of(model, &head).unwrap()[0].total().0);
    let counts = engine.e_step(model, data).unwrap();
    close(counts.log_likelihood, engine.score(model, data).unwrap());
    close(counts.visits().iter().sum(), data.n_rows() as f64);
}

fn main() {
    let brief = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(100));
    let mut criterion = brief.measurement_time(Duration::from_millis(400)).configure_from_args();
    let engine = Engine::new();
    for shape in SHAPES {
        let (model, data) = workload(shape);
        // Only what is timed is checked, so that a filter saves the wait.
        let checked = LazyCell::new(|| check(&engine, &model, &data));
        let time = |bencher: &mut Bencher, call: &mut dyn FnMut() -> Result<()>| {
            LazyCell::force(&checked);
            bencher.iter(|| call().unwrap());
        };
        let mut group = criterion.benchmark_group(shape.0);
        group.throughput(Throughput::Elements(data.n_rows() as u64));
        for (name, engine) in
            [("iteration", &engine), ("iteration on one thread", &engine.clone().with_threads(1))]
        {
            group.bench_function(name, |bencher| {
                time(bencher, &mut || {
                    model.clone().m_step(&engine.e_step(&model, &data)?, Params::all()).map(drop)
                })
            });
        }
        group.bench_function("score", |bencher| {
            time(bencher, &mut || engine.score(&model, &data).map(drop))
        });
        group.bench_function("viterbi", |bencher| {
            time(bencher, &mut || engine.viterbi(&model, &data).map(drop))
        });
        let mut posteriors = vec![0.0; data.n_rows() * model.n_states()];
        group.bench_function("posteriors", |bencher| {
            time(bencher, &mut || engine.posteriors_into(&model, &data, &mut posteriors).map(drop))
        });
    }
    criterion.final_summary();
}
