//! Lags that are deviations from the past states' means, against path enumeration.

use baumwelch::emission::{CovarianceType, LagForm};
use baumwelch::{Control, Dataset, Emission, Engine, Filter, Hmm, Matrix, Observations, Params};
use baumwelch::{Covariate, Simulation, Training};
use rand::RngExt;

use crate::cases::*;
use crate::gradient::assert_gradient;
use crate::oracle;
use crate::regression_cases::regressors;

const DIAGONAL: Case = Case::Gaussian(CovarianceType::Diagonal);

fn additive_cases() -> impl Iterator<Item = Case> {
    KINDS.map(Case::Gaussian).into_iter().chain([Case::StudentT])
}

fn blank(case: Case, states: usize, width: usize, lags: usize, rng: &mut Rng) -> Hmm {
    let mut model = case.model(states, width, rng);
    model.regress(0, &[], lags).unwrap();
    model.with_lag_form(LagForm::Deviations).unwrap()
}

fn model(case: Case, states: usize, width: usize, lags: usize, rng: &mut Rng) -> Hmm {
    let mut model = blank(case, states, width, lags, rng);
    let own = regressors(&mut model);
    own.lag_slopes = own.lag_slopes.map(|_| rng.random_range(-0.3..0.9) / (width * lags) as f64);
    own.lag_centres = vec![1.0; width];
    model
}

/// The log density of the last of these `states` at its row, given the rows and the states before.
fn log_density(model: &Hmm, rows: &Matrix, states: &[usize]) -> f64 {
    let Emission::Regression(regression) = &model.emissions[0] else { unreachable!() };
    let (own, means, width) = (&regression.regressors, regression.base.means(), rows.n_columns());
    let (t, size) = (states.len() - 1, own.lags * width);
    if t < own.lags {
        return 0.0;
    }
    let deviation = |at: usize| {
        let (earlier, column) = (t - 1 - at / width, at % width);
        rows[earlier][column] - means[states[earlier]][column]
    };
    let shift = |j: usize| -> f64 {
        (0..size).map(|at| own.lag_slopes[states[t]][j * size + at] * deviation(at)).sum()
    };
    let cells = Vec::from_iter((0..width).map(|j| rows[t][j] - shift(j)));
    oracle::log_density(&regression.base, states[t], &cells)
}

/// Every path through the first `length` rows, with the logarithm of its weight.
fn paths(model: &Hmm, rows: &Matrix, length: usize) -> Vec<(Vec<usize>, f64)> {
    let mut paths = vec![(Vec::new(), 0.0)];
    for _ in 0..length {
        let longer = |(path, log): &(Vec<usize>, f64), state: usize| {
            let chances =
                path.last().map_or(&model.chain.start[..], |&it| &model.chain.transitions[it]);
            let path = [path, &[state][..]].concat();
            let log = log + chances[state].ln() + log_density(model, rows, &path);
            (path, log)
        };
        let pairs = paths.iter().flat_map(|it| (0..model.n_states()).map(move |state| (it, state)));
        paths = pairs.map(|(it, state)| longer(it, state)).collect();
    }
    paths
}

/// The log-likelihood of some paths, and the probability of each state at one row.
fn marginal(paths: &[(Vec<usize>, f64)], states: usize, row: usize) -> (f64, Vec<f64>) {
    let total = oracle::log_sum(paths.iter().map(|it| it.1));
    let mut shares = vec![0.0; states];
    paths.iter().for_each(|(path, log)| shares[path[row]] += (log - total).exp());
    (total, shares)
}

#[test]
fn inference_sums_over_the_paths_of_all_the_rows() {
    const LENGTH: usize = 8;
    let (rng, engine) = (&mut rng(1), Engine::new());
    for case in additive_cases() {
        for (states, width, lags, missing) in
            [(1, 1, 2, 0.0), (2, 1, 4, 0.0), (3, 2, 1, 0.15), (2, 3, 2, 0.0)]
        {
            let model = model(case, states, width, lags, rng);
            let (rows, context) =
                (rows(&model, LENGTH, missing, rng), format!("{case:?}, {states}, {lags}"));
            let (data, all) = (dataset(&rows), paths(&model, &rows, LENGTH));
            let likelihood = marginal(&all, states, 0).0;
            assert_close(&[engine.score(&model, &data).unwrap()], &[likelihood], 1e-12, &context);

            let (best, log) = all.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            let (path, got) = engine.viterbi(&model, &data).unwrap();
            assert_eq!(&Vec::from_iter(path.into_iter().map(usize::from)), best, "{context}");
            assert_close(&[got], &[*log], 1e-12, &context);

            let (smoothed, mut filtered) =
                (engine.posteriors(&model, &data).unwrap(), vec![0.0; LENGTH * states]);
            engine.filter_into(&model, &data, &mut filtered).unwrap();
            let (drawn, mut live) = (
                engine.sample_paths(&model, &data, 2000, 0).unwrap(),
                Filter::new(model.clone()).unwrap(),
            );
            for (row, filtered) in filtered.chunks(states).enumerate() {
                assert_close(&smoothed[row], &marginal(&all, states, row).1, 1e-10, &context);
                let want = marginal(&paths(&model, &rows, row + 1), states, row).1;
                assert_close(filtered, &want, 1e-10, &context);
                assert_close(live.update(&rows[row]).unwrap(), &want, 1e-10, &context);
                let share =
                    drawn.chunks(LENGTH).filter(|path| path[row] == 0).count() as f64 / 2000.0;
                assert!((share - smoothed[row][0]).abs() < 0.05, "{context}");
            }
            assert_close(&[live.log_likelihood()], &[likelihood], 1e-12, &context);

            let mut likeliest = [0u8; LENGTH];
            let logs = engine.likeliest_states_into(&model, &data, &mut likeliest).unwrap();
            let peaks =
                Vec::from_iter(smoothed.rows().map(|row| row.iter().copied().fold(0.0, f64::max)));
            let chosen = smoothed.rows().zip(likeliest).map(|(row, it)| row[usize::from(it)]);
            assert_eq!(Vec::from_iter(chosen), peaks, "{context}");
            assert_close(&[logs], &[peaks.iter().map(|it| it.ln()).sum()], 1e-12, &context);
        }
    }
}

#[test]
fn the_gradient_equals_finite_differences() {
    let rng = &mut rng(2);
    for case in additive_cases() {
        for (states, width, lags, missing) in [(2, 1, 3, 0.0), (3, 2, 1, 0.1), (2, 2, 2, 0.0)] {
            let mut model = model(case, states, width, lags, rng);
            let (rows, driver) = (rows(&model, 120, missing, rng), uniform(120, 1, -1.0, 1.0, rng));
            let data = dataset(&rows).with_lengths(&[70, 1, 49]).unwrap();
            let context = format!("{case:?}, {states}, {lags}");
            assert_gradient(&model, &data, rng, &context);

            (model.covariates, model.chain.stationary_start) = (vec![Covariate::number("z")], true);
            let mut model = model.with_transition_covariates(&["z".into()]).unwrap();
            model.chain.transition_effects.as_mut().unwrap().slopes[1][0] = 0.7;
            let data =
                data.with_covariates(Observations::reals(driver.values(), 1).unwrap()).unwrap();
            assert_gradient(&model, &data, rng, &context);
        }
    }
}

#[test]
fn training_never_falls_and_a_default_fit_beats_the_truth() {
    let (rng, engine) = (&mut rng(3), Engine::new());
    for (index, case) in additive_cases().enumerate() {
        let truth = sticky(model(case, 2, 2, 2, rng));
        let rows = rows(&truth, 900, 0.02, rng);
        let (data, context) =
            (dataset(&rows).with_lengths(&[300; 3]).unwrap(), format!("{case:?}"));
        let mut start = blank(case, 2, 2, 2, rng);
        let fit = Training::default().fit(&engine, start.clone(), &data).unwrap();
        let found = fit.log_likelihood.unwrap();
        assert!(found > engine.score(&truth, &data).unwrap(), "{context}");
        let batches = || [0..300, 300..600, 600..900].map(|rows| data.select(&[rows]));
        let batched =
            Training::default().fit_batches(&engine, start.clone(), batches, |_| Control::Continue);
        assert!((batched.unwrap().log_likelihood.unwrap() - found).abs() < 0.02, "{context}");

        start.shared = vec![["lags", "means", "variances"][index % 3].parse().unwrap()];
        start.m_step(&engine.e_step(&start, &data).unwrap(), Params::all()).unwrap();
        climb(&mut start, &data, Params::all(), 60, &context);
    }
}

#[test]
fn forecasts_have_the_moments_of_samples() {
    let rng = &mut rng(4);
    for case in additive_cases() {
        // A sample begins with deviations of 0, as after two rows at the means of the first state.
        let mut model = model(case, 2, 2, 2, rng);
        model.chain.start = vec![1.0, 0.0];
        let rows = Matrix::new(2, 2, model.emissions[0].means()[0].repeat(2)).unwrap();
        let data = dataset(&rows).with_known_states(vec![0u8; 2]).unwrap();
        let forecast =
            Filter::after(&Engine::new(), model.clone(), &data).unwrap().forecast(4).unwrap();
        model.chain.start = model.chain.transitions[0].to_vec();
        assert_forecast(&forecast, Simulation::new(&model, 0).unwrap(), &format!("{case:?}"));
    }
}

#[test]
fn what_deviations_do_not_suit_is_refused() {
    let rng = &mut rng(5);
    for (case, states, covariates, lags, message) in [
        (Case::Poisson, 2, vec![], 1, "not poisson"),
        (DIAGONAL, 2, vec!["x".into()], 0, "need lags"),
        (DIAGONAL, 2, vec!["x".into()], 1, "covariates on the means"),
        (DIAGONAL, 5, vec![], 4, "5^5"),
    ] {
        let mut model = case.model(states, 1, rng);
        model.covariates = vec![Covariate::number("x")];
        model.regress(0, &covariates, lags).unwrap();
        let error = model.with_lag_form(LagForm::Deviations).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

/// Never change this file: it is what users have saved.
const VERSION_3: &str = include_str!("version-3-deviations.json");

#[test]
fn a_saved_model_opens_whole_and_scores_the_same() {
    let model = opened_whole(VERSION_3);
    // The first row is 2 above the first state's mean, so the second is expected 1 above its own.
    let data = Dataset::new(Observations::reals(vec![2.0, 5.0], 1).unwrap()).unwrap();
    let density = |score: f64| (-0.5 * score * score).exp() / std::f64::consts::TAU.sqrt();
    let want = (0.75 * density(4.0) + 0.25 * density(1.0)).ln();
    assert_close(&[Engine::new().score(&model, &data).unwrap()], &[want], 1e-14, "score");
}
