//! What every family must do.

use baumwelch::emission::Support;
use baumwelch::{Dataset, Emission, Engine, Hmm, Isa, Matrix, Observations, Params, Training};
use serde_json::Value;

use crate::cases::*;
use crate::oracle;

fn engines() -> impl Iterator<Item = Engine> {
    Isa::available().into_iter().map(|isa| Engine::new().with_isa(isa))
}

/// States and columns that leave every remainder of the kernels' tiles.
const SIZES: [(usize, usize); 8] =
    [(1, 1), (2, 2), (3, 3), (5, 4), (4, 7), (9, 10), (17, 5), (2, 67)];

#[test]
fn densities_are_the_textbook_ones() {
    let rng = &mut rng(1);
    for case in cases() {
        for (states, width) in SIZES {
            let model = case.model(states, width, rng);
            for missing in [0.0, 0.1, 0.7] {
                let rows = rows(&model, if width > 10 { 11 } else { 181 }, missing, rng);
                let want = oracle::log_densities(&model, &rows);
                for engine in engines() {
                    let got = engine.log_likelihoods(&model, &dataset(&rows)).unwrap();
                    let context =
                        format!("{case:?}, {states} × {width}, {missing} missing, {engine:?}");
                    assert_close(got.values(), want.values(), 1e-12, &context);
                }
            }
        }
    }
}

#[test]
fn integers_read_like_reals() {
    let rng = &mut rng(2);
    for case in cases().into_iter().skip(1).take_while(|case| !CONTINUOUS.contains(case)) {
        for width in [1, 3] {
            let model = case.model(3, width, rng);
            let rows = rows(&model, 3000, 0.1, rng);
            let cells = rows
                .values()
                .iter()
                .map(|&cell| if cell.is_nan() { u16::MAX } else { cell as u16 });
            let integers =
                Dataset::new(Observations::integers(cells.collect::<Vec<_>>(), width).unwrap())
                    .unwrap();
            let want = Engine::new().e_step(&model, &dataset(&rows)).unwrap();
            let got = Engine::new().e_step(&model, &integers.laid_out()).unwrap();
            assert_close(
                &[got.log_likelihood],
                &[want.log_likelihood],
                1e-11,
                &format!("{case:?}"),
            );
            assert_close(&got.emissions[0], &want.emissions[0], 1e-11, &format!("{case:?}"));
        }
    }
}

/// The statistics of each row alone in each state, weighted by `posteriors`.
fn weighted_statistics(model: &Hmm, rows: &Matrix, posteriors: &Matrix) -> Vec<f64> {
    let mut total: Vec<f64> = Vec::new();
    for (row, posteriors) in rows.rows().zip(posteriors.rows()) {
        for (state, posterior) in posteriors.iter().enumerate() {
            let alone = Dataset::new(Observations::reals(row, row.len()).unwrap()).unwrap();
            let alone = alone.with_known_states(vec![state as u8]).unwrap();
            let sums = Engine::new().e_step(model, &alone).unwrap().emissions.remove(0);
            total.resize(sums.len(), 0.0);
            total.iter_mut().zip(sums).for_each(|(total, sum)| *total += posterior * sum);
        }
    }
    total
}

#[test]
fn likelihood_and_statistics_sum_over_all_paths() {
    let rng = &mut rng(3);
    for case in cases() {
        for ((states, width), missing) in SIZES.into_iter().take(6).zip([0.2, 0.0].repeat(3)) {
            let model = case.model(states, width, rng);
            let lengths = [3, 1, 2, 3].repeat(5);
            let rows = rows(&model, lengths.iter().sum(), missing, rng);
            let (likelihood, posteriors) = oracle::enumerate(&model, &rows, &lengths);
            let want = weighted_statistics(&model, &rows, &posteriors);
            for engine in engines() {
                let got =
                    engine.e_step(&model, &dataset(&rows).with_lengths(&lengths).unwrap()).unwrap();
                let context = format!("{case:?}, {states} × {width}, {engine:?}");
                assert_close(&[got.log_likelihood], &[likelihood], 1e-12, &context);
                assert_close(&got.emissions[0], &want, 1e-10, &context);
            }
        }
    }
}

/// The emission whose every parameter is moved by `step` of the way to that of `other`.
fn moved(emission: &Emission, other: &Emission, step: f64) -> Emission {
    fn blend(value: &mut Value, other: &Value, step: f64) {
        match value {
            Value::Array(items) => {
                items.iter_mut().enumerate().for_each(|(i, item)| blend(item, &other[i], step))
            }
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(name, field)| blend(field, &other[name], step))
            }
            _ => {
                if let (true, Some(from), Some(to)) =
                    (value.is_f64(), value.as_f64(), other.as_f64())
                {
                    *value = (from + step * (to - from)).into();
                }
            }
        }
    }
    let mut value = serde_json::to_value(emission).unwrap();
    blend(&mut value, &serde_json::to_value(other).unwrap(), step);
    serde_json::from_value(value).unwrap()
}

#[test]
fn with_the_states_known_training_ends_where_no_neighbour_is_better() {
    let rng = &mut rng(4);
    for case in cases() {
        for (missing, with_prior) in [(0.0, false), (0.2, false), (0.2, true)] {
            let mut model = case.model(2, 3, rng);
            let sample = model.sample(400, 0).unwrap();
            let rows = sample
                .rows
                .map(|cell| if rand::RngExt::random_bool(rng, missing) { f64::NAN } else { cell });
            if with_prior {
                add_prior(&mut model, rng);
            }
            let context = format!("{case:?}, {missing} missing, prior: {with_prior}");
            let data = dataset(&rows).with_known_states(&sample.states[..]).unwrap();
            let iterations =
                if matches!(case, Case::Mixture(_) | Case::StudentT) { 400 } else { 40 };
            climb(&mut model, &data, Params::all(), iterations, &context);
            let objective = |emission: Emission| {
                let densities = rows
                    .rows()
                    .zip(&sample.states)
                    .map(|(row, &state)| oracle::log_density(&emission, state.into(), row));
                densities.sum::<f64>()
                    + Hmm::new(model.chain.clone(), emission).unwrap().log_prior(Params::all())
            };
            let best = objective(model.emissions[0].clone());
            for _ in 0..3 {
                let other = case.emission(2, 3, rng);
                for step in [-1e-5, 1e-5] {
                    assert!(
                        objective(moved(&model.emissions[0], &other, step)) < best,
                        "{context}"
                    );
                }
            }
        }
    }
}

#[test]
fn the_objective_never_falls_whatever_is_updated() {
    let rng = &mut rng(5);
    let subsets = [
        Params::all(),
        Params::PROBABILITIES | Params::MEANS,
        Params::COVARIANCES,
        Params::WEIGHTS,
    ];
    for case in cases() {
        for which in subsets {
            for (missing, with_prior) in [(0.0, false), (0.0, true), (0.3, false), (0.3, true)] {
                let rows = rows(&case.model(3, 4, rng), 150, missing, rng);
                let mut model = case.model(3, 4, rng);
                if with_prior {
                    add_prior(&mut model, rng);
                }
                let start = model.emissions.clone();
                let context =
                    format!("{case:?}, {which:?}, {missing} missing, prior: {with_prior}");
                climb(&mut model, &dataset(&rows), which, 12, &context);
                let chain = Params::START | Params::TRANSITIONS;
                assert_eq!(
                    model.emissions != start,
                    model.n_parameters(which - chain) > 0,
                    "{context}"
                );
            }
        }
    }
}

#[test]
fn a_state_without_rows_keeps_its_parameters() {
    let rng = &mut rng(6);
    for case in cases() {
        let mut model = case.model(3, 3, rng);
        model.chain.start = vec![0.5, 0.5, 0.0];
        model.chain.transitions = Matrix::from_fn(3, 3, |_, j| model.chain.start[j]);
        let (rows, start) = (rows(&model, 200, 0.1, rng), model.emissions[0].clone());
        climb(&mut model, &dataset(&rows), Params::all(), 3, &format!("{case:?}"));
        assert_eq!(model.emissions[0].means()[2], start.means()[2], "{case:?}");
        if case != Case::Gaussian(baumwelch::emission::CovarianceType::Tied) {
            assert_eq!(model.emissions[0].variances()[2], start.variances()[2], "{case:?}");
        }
    }
}

#[test]
fn samples_have_the_stated_moments() {
    let rng = &mut rng(7);
    for case in cases() {
        let model = case.model(2, 3, rng);
        let sample = model.sample(60_000, 1).unwrap();
        let (means, variances) = (model.emissions[0].means(), model.emissions[0].variances());
        for (state, column) in (0..2).flat_map(|state| (0..3).map(move |column| (state, column))) {
            let own = sample
                .rows
                .rows()
                .zip(&sample.states)
                .filter(|(_, own)| usize::from(**own) == state);
            let cell = |row: &[f64]| {
                if case == Case::Categorical {
                    f64::from(row[0] == column as f64)
                } else {
                    row[column]
                }
            };
            if model.emissions[0].support() == Support::Angles {
                let turns = Vec::from_iter(own.map(|(row, _)| row[column] - means[state][column]));
                let mean = |of: fn(f64) -> f64| {
                    turns.iter().map(|&it| of(it)).sum::<f64>() / turns.len() as f64
                };
                let want = [(-0.5 * variances[state][column]).exp(), 0.0];
                let error = 3.0 / (turns.len() as f64).sqrt();
                assert_close(&[mean(f64::cos), mean(f64::sin)], &want, error, &format!("{case:?}"));
                continue;
            }
            let scores: Vec<f64> = own
                .map(|(row, _)| {
                    (cell(row) - means[state][column]) / variances[state][column].sqrt()
                })
                .collect();
            let moment = |power| {
                scores.iter().map(|score| score.powi(power)).sum::<f64>() / scores.len() as f64
            };
            let error = 4.5 / (scores.len() as f64).sqrt();
            assert!(moment(1).abs() < error, "{case:?}: mean {}", moment(1));
            assert!(
                (moment(2) - 1.0).abs() < error * moment(4).sqrt(),
                "{case:?}: variance {}",
                moment(2)
            );
        }
    }
}

#[test]
fn training_from_nothing_does_as_well_as_the_truth() {
    let rng = &mut rng(8);
    for case in cases() {
        let mut truth = case.model(2, 4, rng);
        truth.chain.transitions = Matrix::from_rows(&[[0.95, 0.05], [0.05, 0.95]]).unwrap();
        let rows = rows(&truth, 1000, 0.05, rng);
        let fit = Training::default()
            .fit(&Engine::new(), case.model(2, 4, rng), &dataset(&rows))
            .unwrap();
        let want = Engine::new().score(&truth, &dataset(&rows)).unwrap();
        assert!(
            fit.log_likelihood.unwrap() >= want,
            "{case:?}: {:?} below {want}",
            fit.log_likelihood
        );
    }
}

#[test]
fn model_files_keep_everything_and_omit_flat_priors() {
    let rng = &mut rng(9);
    for case in cases() {
        let mut model = case.model(3, 2, rng);
        let text = model.to_json().unwrap();
        assert!(!text.contains("prior"), "{text}");
        assert_eq!(Hmm::from_json(&text).unwrap(), model);
        let error =
            Hmm::from_json(&text.replace("\"family\"", "\"typo\": 1, \"family\"")).unwrap_err();
        assert!(error.to_string().contains("typo"), "{error}");
        add_prior(&mut model, rng);
        assert_eq!(Hmm::from_json(&model.to_json().unwrap()).unwrap(), model);
    }
}

#[test]
fn free_parameters_are_counted() {
    // Two states, four columns or symbols, and three components in a mixture's state.
    let want = [
        [6, 8, 6, 8, 16, 8, 16, 24],
        [24, 24, 16, 24, 24, 16, 16, 16],
        [8 + 2, 8 + 8, 8 + 20, 8 + 10, 28 + 6, 28 + 24, 28 + 60, 28 + 20],
    ]
    .concat();
    let emissions = Params::all() - Params::START - Params::TRANSITIONS;
    let got: Vec<usize> =
        cases().iter().map(|case| case.model(2, 4, &mut rng(0)).n_parameters(emissions)).collect();
    assert_eq!(got, want);
}

#[test]
fn steps_allocate_nothing() {
    let (rng, engine) = (&mut rng(10), Engine::new().with_threads(1));
    for (case, missing) in cases().into_iter().flat_map(|case| [(case, 0.0), (case, 0.2)]) {
        // Eight sequences fill the lanes uncut, so only their length differs.
        let model = case.model(3, 3, rng);
        let rows = rows(&model, 8 * 120, missing, rng);
        let allocations = |length: usize| {
            let data = dataset(&rows)
                .select(&Vec::from_iter((0..8).map(|s| 120 * s..120 * s + length)))
                .unwrap();
            let pass = || {
                drop((
                    engine.e_step(&model, &data).unwrap(),
                    engine.viterbi(&model, &data).unwrap(),
                ))
            };
            (0..20).for_each(|_| pass());
            allocation_counter::measure(pass).count_total
        };
        assert!(allocations(120) <= allocations(10), "{case:?}, {missing} missing");
    }
}
