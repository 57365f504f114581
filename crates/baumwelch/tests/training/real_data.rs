//! Default fits to data with the faults of real ones: ties, rare regimes and rare events.

use baumwelch::emission::*;
use baumwelch::{
    Chain, Control, Criterion, Dataset, Engine, Fit, Hmm, Matrix, Observations, Online, Params,
    Training,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng as Rng;
use rand_distr::StandardNormal;

use crate::common::*;

fn shaped(states: usize, emission: baumwelch::Result<impl Into<Emission>>) -> Hmm {
    Hmm::new(Chain::uniform(states).unwrap(), emission.unwrap()).unwrap()
}

fn gaussian(states: usize) -> Hmm {
    shaped(states, Gaussian::blank(states, 1, CovarianceType::Diagonal))
}

fn fit(seed: u64, model: Hmm, data: &Dataset) -> Fit {
    let fit = seeded(seed).fit(&Engine::new(), model, data).unwrap();
    assert_never_falls(&fit.history);
    fit
}

/// Stays of 40 rows in random regimes, each a mean and a standard deviation.
fn regimes(levels: &[(f64, f64)], rows: usize, seed: u64) -> Vec<f64> {
    let (mut rng, mut level) = (Rng::seed_from_u64(seed), levels[0]);
    let draw = |row: usize| {
        if row.is_multiple_of(40) {
            level = levels[rng.random_range(0..levels.len())];
        }
        level.0 + level.1 * rng.sample::<f64, _>(StandardNormal)
    };
    (0..rows).map(draw).collect()
}

fn columns(columns: &[Vec<f64>]) -> Dataset<'static> {
    let rows = Matrix::from_rows(columns).unwrap().transposed();
    Dataset::new(Observations::reals(rows.into_values(), columns.len()).unwrap()).unwrap()
}

fn first_column(table: &Matrix) -> Vec<f64> {
    table.rows().map(|row| row[0]).collect()
}

fn chosen_states(values: Vec<f64>) -> usize {
    let (models, data) = ((1..=5).map(gaussian), reals(values));
    let all =
        seeded(0).compare(&Engine::new(), models, &data, Criterion::Bic, |_| Control::Continue);
    all.unwrap().best + 1
}

#[test]
fn off_and_saturated_are_states_in_every_normal_family_and_any_units() {
    use CovarianceType::*;
    let levels = [(0.0, 0.0), (40.0, 3.0), (100.0, 0.0)];
    for unit in [1e-9, 1.0, 1e9] {
        let column = |noise| {
            regimes(&levels, 2000, 0)
                .iter()
                .enumerate()
                .map(|(row, x)| unit * (x + noise * f64::from(x % 100.0 != 0.0) * (row % 7) as f64))
                .collect()
        };
        let data = columns(&[column(0.0), column(1.0)]);
        let plain =
            [Spherical, Diagonal, Full, Tied].map(|kind| shaped(3, Gaussian::blank(3, 2, kind)));
        let mixed = [Diagonal, Full].map(|kind| shaped(3, GaussianMixture::blank(3, 2, 2, kind)));
        for model in plain.into_iter().chain(mixed) {
            let found = fit(0, model, &data);
            let emission = &found.model.emissions[0];
            assert_near(
                &first_column(&emission.means().map(|x| x / unit)),
                &[0.0, 40.0, 100.0],
                0.01,
            );
            assert!(emission.variances().values().iter().all(|&it| it > 1e-4 * unit * unit));
            assert_eq!(found.collapsed, [0; 0]);
        }
    }
}

#[test]
fn neither_coarse_rounding_nor_a_few_ties_earn_a_state() {
    for deviation in [0.7, 1.5, 4.0] {
        let values = regimes(&[(0.0, deviation), (4.0 * deviation, deviation)], 8000, 1);
        assert_eq!(chosen_states(values.iter().map(|x| x.round()).collect()), 2, "{deviation}");
    }
    let mut values = regimes(&[(0.0, 1.0), (3.0, 1.0)], 2000, 2);
    [100, 900].into_iter().for_each(|row| values[row..row + 4].fill(0.5));
    assert_eq!(chosen_states(values), 2);
}

#[test]
fn a_narrow_state_stays_narrow_however_few_rows_it_has() {
    let mut values = regimes(&[(0.0, 0.0), (5000.0, 300.0)], 6000, 3);
    values[1000..1200].copy_from_slice(&regimes(&[(1.0, 1e-3)], 200, 4));
    let variances = fit(0, gaussian(3), &reals(values)).model.emissions[0].variances();
    assert_near(&[variances[1][0].sqrt() / 1e-3, variances[2][0].sqrt() / 300.0], &[1.0, 1.0], 0.1);
}

#[test]
fn idle_and_constant_columns_neither_choose_the_states_nor_rule_out_new_rows() {
    let signal = regimes(&[(0.0, 1.0), (3.0, 1.0)], 2000, 5);
    let idle = (0..2000).map(|row| f64::from(row % 97 == 0)).collect();
    let data = columns(&[signal, idle, vec![0.0; 2000]]);
    for kind in [CovarianceType::Diagonal, CovarianceType::Full] {
        let model = fit(0, shaped(2, Gaussian::blank(2, 3, kind)), &data).model;
        assert_near(&first_column(&model.emissions[0].means()), &[0.0, 3.0], 0.1);
        assert!(
            Engine::new().score(&model, &columns(&[vec![0.0], vec![1.0], vec![1.0]])).unwrap()
                > -100.0
        );
    }
}

#[test]
fn a_rare_regime_is_found_in_memory_and_in_batches() {
    for seed in 0..4 {
        let mut values = regimes(&[(0.0, 1.0), (5.0, 1.0)], 600_000, seed);
        values[100_017 * (seed as usize + 1)..][..150].copy_from_slice(&regimes(
            &[(20.0, 1.0)],
            150,
            9,
        ));
        let data = reals(values).with_lengths(&[100_000; 6]).unwrap();
        let whole = fit(seed, gaussian(3), &data).model;
        assert_near(whole.emissions[0].means().values(), &[0.0, 5.0, 20.0], 0.02);
        let batches = || data.sequences().map(|rows| data.select(&[rows]));
        let batched =
            seeded(seed).fit_batches(&Engine::new(), gaussian(3), batches, |_| Control::Continue);
        assert_same_model(&batched.unwrap().model, &whole, 1e-8);
    }
}

#[test]
fn nothing_becomes_impossible_unless_smoothing_is_off() {
    let (quiet, loud) = ([0.0, 1.0], [1.0, 0.0]);
    let train = Matrix::from_fn(200, 2, |row, j| if row < 100 { quiet[j] } else { loud[j] });
    let train = Dataset::new(Observations::reals(train.into_values(), 2).unwrap()).unwrap();
    let new = columns(&[vec![1.0, 1.0, 0.0], vec![0.0, 1.0, 1.0]]);
    let models = [
        shaped(2, Bernoulli::blank(2, 2)),
        shaped(2, Multinomial::blank(2, 2)),
        shaped(2, Poisson::blank(2, 2)),
        shaped(2, NegativeBinomial::blank(2, 2)),
    ];
    for model in models {
        let score = |fit: &Fit| Engine::new().score(&fit.model, &new).unwrap();
        let smoothed = fit(0, model.clone(), &train);
        assert!(score(&smoothed) > -60.0, "{}", score(&smoothed));
        assert_eq!(smoothed.absorbing.len(), 1);
        let exact = Training { smoothing: false, ..steps(40) };
        let exact = Training { initialise: Params::all(), ..exact }
            .fit(&Engine::new(), model, &train)
            .unwrap();
        assert!(score(&exact).is_finite() && score(&exact) < score(&smoothed) - 10.0);
        assert_near(
            &[smoothed.log_likelihood.unwrap() - exact.log_likelihood.unwrap()],
            &[0.0],
            0.05,
        );
    }
}

#[test]
fn structural_zeros_are_not_counted() {
    let chain = Chain::new(vec![1.0, 0.0], matrix(&[[0.5, 0.5], [0.0, 1.0]]));
    let model =
        Hmm::new(chain, Categorical::new(matrix(&[[0.5, 0.5, 0.0], [0.2, 0.3, 0.5]]))).unwrap();
    let fitted = steps(200).fit(&Engine::new(), model, &symbols(&[[0, 0, 0, 2, 2]])).unwrap().model;
    assert_eq!(fitted.n_parameters(Params::all()), 1 + 1 + 2);
}

#[test]
fn row_by_row_updates_follow_the_series() {
    let values = regimes(&[(0.0, 0.0), (10.0, 1.0), (10.0, 4.0)], 4000, 6);
    let (engine, all) = (Engine::new(), reals(values.clone()));
    let first = fit(0, gaussian(3), &reals(values[..1000].to_vec()));
    let score = |model: &Hmm| engine.score(model, &all).unwrap();
    for (continues, least) in [(true, score(&first.model)), (false, score(&first.model) - 50.0)] {
        let (mut model, mut online) = (first.model.clone(), Online::default().after_fit(&first));
        for &value in &values[1000..] {
            online
                .update(&engine, &mut model, &reals(vec![value]), continues, Params::all())
                .unwrap();
        }
        assert!(score(&model) > least, "{continues}: {} is under {least}", score(&model));
    }
}

#[test]
fn memory_follows_the_symbols_that_occur() {
    let codes = [7u32, 7, 7, 4_000_000, 900_000, 900_000].repeat(300);
    let data = Dataset::new(Observations::symbols(codes)).unwrap();
    let (model, mut found) = (blank(2, 4_000_001), None);
    let bytes = 2 * 4_000_001 * size_of::<f64>() as u64;
    let used = allocation_counter::measure(|| {
        found = Some(seeded(0).fit(&Engine::new().with_threads(1), model, &data).unwrap());
    });
    assert!(used.bytes_max < bytes / 4, "{used:?}");
    let small = fit(0, blank(2, 3), &symbols(&[[0, 0, 0, 2, 1, 1].repeat(300)]));
    let found = Engine::new().score(&found.unwrap().model, &data).unwrap();
    assert_near(&[found - small.log_likelihood.unwrap()], &[0.0], 0.05);
}
