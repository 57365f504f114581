//! Fits to random, often degenerate, data: no panic, NaN, invalid model or falling objective.
//!
//! `BAUMWELCH_SEEDS=0..20000` runs other seeds than the usual ones.

use baumwelch::emission::Emission;
use baumwelch::{Engine, Hmm, Matrix, Params, Training};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::cases::*;

fn pick<T: Copy>(choices: &[T], rng: &mut Rng) -> T {
    *choices.choose(rng).unwrap()
}

/// Spoils rows in one of the ways in which real data are degenerate, and names it.
fn spoil(rows: &mut Matrix, is_real: bool, rng: &mut Rng) -> &'static str {
    let (source, length, last) = (rows.clone(), rows.n_rows(), rows.n_columns() - 1);
    let (name, cell): (_, &dyn Fn(usize, usize) -> f64) =
        match rng.random_range(0..if is_real { 14 } else { 8 }) {
            0 => ("a constant column", &|t, j| source[if j == last { 0 } else { t }][j]),
            1 => ("a column of zeros", &|t, j| if j == last { 0.0 } else { source[t][j] }),
            2 => ("a duplicated column", &|t, j| source[t][if j == last { 0 } else { j }]),
            3 => ("one row repeated", &|_, j| source[0][j]),
            4 => ("three rows repeated", &|t, j| source[t % 3][j]),
            5 => ("a stuck half", &|t, j| source[t.min(length / 2)][j]),
            6 => ("an absent column", &|t, j| if j == last { f64::NAN } else { source[t][j] }),
            7 => ("nothing", &|t, j| source[t][j]),
            8 => ("rounding", &|t, j| source[t][j].round()),
            9 => ("an offset", &|t, j| source[t][j] + 1e9),
            10 => ("a far state", &|t, j| source[t][j] + if 2 * t < length { 0.0 } else { 1e6 }),
            11 => ("an outlier", &|t, j| if t == length / 2 { 1e8 } else { source[t][j] }),
            12 => ("mixed units", &|t, j| source[t][j] * 1e-4f64.powi(j as i32 % 3 - 1)),
            _ => ("a column that sums others", &|t, j| {
                if j == last { source[t][..last].iter().sum() } else { source[t][j] }
            }),
        };
    *rows = Matrix::from_fn(length, last + 1, cell);
    name
}

fn rescale(model: &mut Hmm, scale: f64, min_variance: Option<f64>) {
    let (means, covariances, floor) = match &mut model.emissions[0] {
        Emission::Gaussian(family) => {
            (&mut family.means, &mut family.covariances, &mut family.min_variance)
        }
        Emission::GaussianMixture(family) => {
            (&mut family.means, &mut family.covariances, &mut family.min_variance)
        }
        _ => return,
    };
    *means = means.map(|mean| mean * scale);
    covariances.values = covariances.values.map(|covariance| covariance * scale * scale);
    *floor = min_variance.map(|floor| floor * scale * scale);
}

fn random_fit(seed: u64) {
    let rng = &mut rng(seed);
    let case = pick(&cases(), rng);
    let is_real = normal_cases().contains(&case) || case == Case::StudentT;
    let (states, width) = (pick(&[1, 2, 3, 5, 9], rng), pick(&[1, 2, 3, 6, 11], rng));
    let (length, missing) = (pick(&[1, 2, 7, 40, 300], rng), pick(&[0.0, 0.0, 0.05, 0.5], rng));
    let mut rows = rows(&case.model(3, width, rng), length, 0.0, rng);
    let faults = [spoil(&mut rows, is_real, rng), spoil(&mut rows, is_real, rng)];
    if case == Case::Beta {
        rows = rows.map(|cell| if cell == 0.0 { 1e-300 } else { cell });
    }
    let largest = rows.values().iter().fold(1.0, |largest, cell| cell.abs().max(largest));
    let scale = match case {
        Case::StudentT => pick(&[1.0, 1e-30, 1e30], rng),
        _ if is_real => {
            pick(&[1.0, 1.0, 1e-150, 1e150 / largest, 10f64.powi(rng.random_range(-140..135))], rng)
        }
        Case::Categorical | Case::Bernoulli | Case::Binomial | Case::Beta => 1.0,
        Case::VonMises | Case::WrappedCauchy => 1.0,
        _ => pick(&[1.0, 1.0, 100.0], rng),
    };
    let rows = rows.map(|cell| if rng.random_bool(missing) { f64::NAN } else { cell * scale });
    let mut model = case.model(states, width, rng);
    let (floor, own_start) =
        (pick(&[None, None, Some(1e-3), Some(2.0)], rng), rng.random_bool(0.5));
    rescale(&mut model, scale, floor);
    let with_prior = scale == 1.0 && rng.random_bool(0.3);
    if with_prior {
        add_prior(&mut model, rng);
    }
    let which = pick(
        &[Params::all(), Params::all(), Params::all(), !Params::MEANS, !Params::COVARIANCES],
        rng,
    );
    let context = format!(
        "seed {seed}: {case:?}, {states} states, {length} × {width}, {missing} missing, {faults:?}, scale {scale:e}, floor {floor:?}, prior: {with_prior}, initialised: {own_start}, {which:?}"
    );
    if own_start {
        let training = Training { seed, ..Training::default() };
        model = training.random_start(&Engine::new(), model, &dataset(&rows)).expect(&context);
    }
    climb(&mut model, &dataset(&rows), which, 25, &context);
}

#[test]
fn random_fits_stay_valid_and_never_fall() {
    let seeds = std::env::var("BAUMWELCH_SEEDS").unwrap_or_else(|_| "0..2000".into());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..1000");
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    let failed: Vec<u64> =
        seeds.filter(|&seed| std::panic::catch_unwind(|| random_fit(seed)).is_err()).collect();
    assert!(failed.is_empty(), "seeds {failed:?} failed");
}
