//! Emissions with covariates and lags, against path enumeration.

use baumwelch::emission::{CovarianceType, Gaussian, Link, LogLikelihoods};
use baumwelch::{
    Control, Dataset, Emission, Engine, Filter, Hmm, Isa, Matrix, Observations, Online, Params,
    Simulation, Training,
};
use rand::RngExt;

use crate::cases::*;
use crate::oracle;
use crate::regression_cases::*;

/// The log density of row `t` in a state: that of the base with its means moved.
fn log_density(model: &Hmm, [rows, given]: &[Matrix; 2], t: usize, state: usize) -> f64 {
    let Emission::Regression(regression) = &model.emissions[0] else { unreachable!() };
    let (mut base, own, width) =
        (regression.base.clone(), &regression.regressors, rows.n_columns());
    let terms = [
        given[t][0] - model.covariates[0].centre.unwrap(),
        f64::from(given[t][1] == 1.0),
        f64::from(given[t][1] == 2.0),
    ];
    let lags = Vec::from_iter(
        (0..own.lags * width)
            .map(|at| rows[t - 1 - at / width][at % width] - own.lag_centres[at % width]),
    );
    if lags.iter().any(|lag| lag.is_nan()) {
        return 0.0;
    }
    let name = base.name();
    for j in 0..width {
        let of_lags =
            (0..lags.len()).map(|at| own.lag_slopes[state][j * lags.len() + at] * lags[at]);
        let shift: f64 = (0..3)
            .map(|at| own.covariate_slopes[state][3 * j + at] * terms[at])
            .chain(of_lags)
            .sum();
        for (_, table) in
            base.tables_mut().parameters_mut().into_iter().take(if name == "gamma" { 2 } else { 1 })
        {
            let mean = table[state][j];
            table[state][j] = match name {
                "gaussian" | "student_t" => mean + shift,
                "bernoulli" | "binomial" => 1.0 / (1.0 + (1.0 - mean) / mean * (-shift).exp()),
                _ => mean * shift.exp(),
            };
        }
    }
    oracle::log_density(&base, state, &rows[t])
}

#[test]
fn inference_sums_over_the_paths_of_the_modelled_rows() {
    let rng = &mut rng(1);
    for case in regressed_cases() {
        for (states, width, lags, missing) in
            [(1, 1, 0, 0.0), (2, 1, 2, 0.0), (3, 3, 1, 0.1), (2, 10, 2, 0.01)]
        {
            let (model, lengths) =
                (model(case, states, width, lags, rng), [5, 1, 2, 6, 3].repeat(4));
            let mut table = table(&model, lengths.iter().sum(), missing, rng);
            // Rows that are only conditioned on need no covariates.
            table[1][0][0] = if lags > 0 { f64::NAN } else { 0.0 };
            let data = data(&table).with_lengths(&lengths).unwrap();
            let modelled = Vec::from_iter(data.sequences().flat_map(|rows| rows.skip(lags)));
            let logs = Matrix::from_fn(modelled.len(), states, |at, state| {
                log_density(&model, &table, modelled[at], state)
            });
            let kept = Vec::from_iter(lengths.iter().filter(|&&it| it > lags).map(|it| it - lags));
            let plain = Hmm::new(model.chain.clone(), LogLikelihoods { states }).unwrap();
            let (likelihood, posteriors) = oracle::enumerate(&plain, &logs, &kept);
            let path = Engine::new()
                .viterbi(&plain, &dataset(&logs).with_lengths(&kept).unwrap())
                .unwrap()
                .0;
            for engine in Isa::available().into_iter().map(|isa| Engine::new().with_isa(isa)) {
                let context = format!("{case:?}, {states} × {width}, {lags} lags, {engine:?}");
                let scores = [
                    engine.score(&model, &data).unwrap(),
                    engine.e_step(&model, &data).unwrap().log_likelihood,
                ];
                assert_close(&scores, &[likelihood; 2], 1e-12, &context);
                let (got, got_path) = (
                    engine.posteriors(&model, &data).unwrap(),
                    engine.viterbi(&model, &data).unwrap().0,
                );
                let densities = engine.log_likelihoods(&model, &data).unwrap();
                for (at, &row) in modelled.iter().enumerate() {
                    assert_close(&densities[row], &logs[at], 1e-11, &context);
                    assert_close(&got[row], &posteriors[at], 1e-10, &context);
                    assert_eq!(got_path[row], path[at], "{context}");
                }
                assert_eq!((&got[0], got_path[0]), (&got[lags], got_path[lags]), "{context}");
                assert_eq!(
                    engine.sample_paths(&model, &data, 2, 0).unwrap().len(),
                    2 * data.n_rows()
                );
            }
            let (mut filter, mut total) = (Filter::new(model.clone()).unwrap(), 0.0);
            for rows in data.sequences() {
                filter.reset();
                rows.for_each(|t| {
                    drop(filter.update(&[&table[0][t], &table[1][t]].concat()).unwrap().to_vec())
                });
                total += filter.log_likelihood();
            }
            assert_close(&[total], &[likelihood], 1e-12, &format!("{case:?}, the live filter"));
        }
    }
}

/// Moves one entry of a table in these states, by a share of its size if it is bounded.
fn nudged(model: &Hmm, table: usize, states: &[usize], column: usize, step: f64) -> Hmm {
    let mut model = model.clone();
    let (spec, values) = model.emissions[0].tables_mut().parameters_mut().swap_remove(table);
    for &state in states {
        let value = &mut values[state][column];
        *value += step * if spec.domain == baumwelch::Domain::Real { 1.0 } else { *value };
    }
    model
}

#[test]
fn training_never_falls_and_ends_where_the_gradient_is_zero() {
    let rng = &mut rng(2);
    let constraints: [(&[&str], &[&str]); 4] = [
        (&[], &[]),
        (&["lags", "variances"], &[]),
        (&["covariates", "means"], &["lags:1"]),
        (&["slopes"], &["means:0"]),
    ];
    for case in regressed_cases() {
        for (index, (shared, fixed)) in constraints.into_iter().enumerate() {
            let truth = model(case, 2, 2, 1, rng);
            let given = covariates(500, rng);
            let sample = Simulation::given(&truth, &given, 0).unwrap().take(500).unwrap();
            let table = [
                sample
                    .rows
                    .map(|it| if index % 2 == 1 && rng.random_bool(0.1) { f64::NAN } else { it }),
                given,
            ];
            let data = data(&table).with_known_states(&sample.states[..]).unwrap();
            let mut model = blank(case, 2, 2, 1, rng);
            let Emission::Regression(regression) = &mut model.emissions[0] else { unreachable!() };
            if index == 3 {
                let mut base = Hmm::new(truth.chain.clone(), regression.base.clone()).unwrap();
                add_prior(&mut base, rng);
                regression.base = base.emissions.remove(0);
            }
            let is_binary = matches!(case, Case::Bernoulli | Case::Binomial);
            let selectors = |names: &[&str]| {
                let names = names
                    .iter()
                    .filter(|&&name| name != "variances" || !is_binary && case != Case::Poisson);
                Vec::from_iter(names.map(|name| {
                    name.replace("means", if is_binary { "probabilities" } else { "means" })
                        .parse()
                        .unwrap()
                }))
            };
            (model.shared, model.fixed) = (selectors(shared), selectors(fixed));
            let context = format!("{case:?}, shared {shared:?}, fixed {fixed:?}");
            model.m_step(&Engine::new().e_step(&model, &data).unwrap(), Params::all()).unwrap();
            climb(&mut model, &data, Params::all(), 500, &context);

            let objective =
                |it: &Hmm| Engine::new().score(it, &data).unwrap() + it.log_prior(Params::all());
            for (table, (spec, values)) in
                model.emissions[0].tables().parameters().into_iter().enumerate()
            {
                let is_held = |state: usize| {
                    fixed.contains(&&*format!(
                        "{}:{state}",
                        match table {
                            0 => "means",
                            _ if spec.name == "lag_slopes" => "lags",
                            _ => "",
                        }
                    ))
                };
                let is_at_bound =
                    spec.name == "degrees" || spec.domain == baumwelch::Domain::Covariance;
                let groups: &[&[usize]] = match values.n_rows() {
                    _ if is_at_bound => &[],
                    _ if values[0] == values[1] => &[&[0, 1]],
                    _ => &[&[0], &[1]],
                };
                for states in groups.iter().filter(|states| !is_held(states[0])) {
                    for column in 0..values.n_columns() {
                        let [down, up] = [-1e-5, 1e-5]
                            .map(|step| objective(&nudged(&model, table, states, column, step)));
                        let slope = (up - down) / 2e-5;
                        assert!(
                            slope.abs() < 0.01,
                            "{context}: {}, {states:?}, {column}: {slope}",
                            spec.name
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn a_default_fit_beats_the_truth_in_any_units_and_in_batches() {
    let (rng, engine) = (&mut rng(3), Engine::new());
    for case in regressed_cases() {
        let (truth, blank) = (sticky(model(case, 2, 2, 1, rng)), blank(case, 2, 2, 1, rng));
        let table = table(&truth, 1500, 0.02, rng);
        let fit = |table: &[Matrix; 2]| {
            let data = data(table).with_lengths(&[500; 3]).unwrap();
            Training::default().fit(&engine, blank.clone(), &data).unwrap().log_likelihood.unwrap()
        };
        let (found, whole) = (fit(&table), data(&table).with_lengths(&[500; 3]).unwrap());
        assert!(found > engine.score(&truth, &whole).unwrap(), "{case:?}");

        let offset =
            if Link::of(truth.emissions[0].name()) == Some(Link::Identity) { 1e7 } else { 0.0 };
        let given = Matrix::from_fn(1500, 2, |t, j| {
            if j == 0 { 1e-6 * table[1][t][0] + 10.0 } else { table[1][t][1] }
        });
        let moved = fit(&[table[0].map(|cell| cell + offset), given]);
        let batches = || [0..500, 500..1000, 1000..1500].map(|rows| whole.select(&[rows]));
        let batched =
            Training::default().fit_batches(&engine, blank.clone(), batches, |_| Control::Continue);
        for other in [moved, batched.unwrap().log_likelihood.unwrap()] {
            assert!((other - found).abs() < 0.02, "{case:?}: {other} for {found}");
        }
    }
}

#[test]
fn online_training_approaches_the_truth() {
    let (rng, engine) = (&mut rng(4), Engine::new());
    for case in regressed_cases() {
        let truth = sticky(model(case, 2, 1, 1, rng));
        let (mut model, mut online) = (truth.clone(), Online::default());
        let own = regressors(&mut model);
        own.covariate_slopes = own.covariate_slopes.map(|slope| 0.5 * slope);
        for _ in 0..60 {
            let batch = table(&truth, 1000, 0.0, rng);
            online.update(&engine, &mut model, &data(&batch), false, Params::all()).unwrap();
        }
        let fresh = table(&truth, 5000, 0.0, rng);
        let [got, want] = [&model, &truth].map(|it| engine.score(it, &data(&fresh)).unwrap());
        assert!(got > want - 10.0, "{case:?}: {got} for {want}");
    }
}

#[test]
fn forecasts_have_the_moments_of_samples() {
    let rng = &mut rng(5);
    for case in regressed_cases() {
        let (model, future) = (model(case, 2, 2, 2, rng), covariates(4, rng));
        // A sample begins with its lags at their centres.
        let mut filter = Filter::new(model.clone()).unwrap();
        (0..2).for_each(|_| drop(filter.update(&[1.0, 1.0, f64::NAN, f64::NAN]).unwrap().to_vec()));
        let forecast = filter.forecast_given(&future).unwrap();
        let given = Matrix::new(4 * DRAWS, 2, future.values().repeat(DRAWS)).unwrap();
        let simulation = Simulation::given(&model, &given, 0).unwrap();
        assert_forecast(&forecast, simulation, &format!("{case:?}"));
    }
}

#[test]
fn weights_that_are_given_after_a_pass_count() {
    let (rng, engine) = (&mut rng(8), Engine::new());
    let model = model(Case::Poisson, 2, 1, 1, rng);
    let table = table(&model, 20, 0.0, rng);
    let data = data(&table).with_lengths(&[10, 10]).unwrap();
    let scores = engine.scores(&model, &data).unwrap();
    let weighted = engine.score(&model, &data.with_weights(vec![3.0, 0.5]).unwrap()).unwrap();
    assert_close(&[weighted], &[3.0 * scores[0] + 0.5 * scores[1]], 1e-12, "score");
}

#[test]
fn degenerate_data_leave_a_valid_model_and_a_rising_objective() {
    let rng = &mut rng(6);
    for case in regressed_cases() {
        for (fault, count) in (0..5).flat_map(|fault| [(fault, 12), (fault, 200)]) {
            let [rows, mut given] = table(&model(case, 2, 2, 0, rng), count, 0.0, rng);
            (0..3).for_each(|level| given[level][1] = level as f64);
            let is_real = matches!(case, Case::StudentT | Case::Gaussian(_));
            let rows = Matrix::from_fn(count, 2, |t, j| match (fault, j) {
                (0, 0) if is_real => 3.0 * given[t][0] + 1.0,
                (0, 0) => f64::from(given[t][0] > 0.0),
                (1, 0) if given[t][1] == 2.0 => 0.0,
                (2, _) => rows[t.min(count / 2)][j],
                (3, 1) => 1.0,
                _ => rows[t][j],
            });
            given[5][0] = if fault == 4 { 1e6 } else { given[5][0] };
            let table = [rows, given];
            for smoothing in [true, false] {
                let training = Training { smoothing, max_iterations: 100, ..Training::default() };
                let fit = training.fit(&Engine::new(), blank(case, 2, 2, 0, rng), &data(&table));
                let context =
                    format!("{case:?}, fault {fault}, {count} rows, smoothing: {smoothing}");
                assert!(fit.expect(&context).log_likelihood.unwrap().is_finite(), "{context}");
            }
        }
    }
}

#[test]
fn what_has_no_meaning_is_refused() {
    let rng = &mut rng(7);
    let error = Case::VonMises.model(2, 1, rng).regress(0, &[], 1).unwrap_err().to_string();
    assert!(error.contains("von_mises emissions take no covariates or lags"), "{error}");
    let chain = baumwelch::Chain::uniform(2).unwrap();
    let error =
        Hmm::new(chain, LogLikelihoods { states: 2 }).unwrap().regress(0, &[], 1).unwrap_err();
    assert!(error.to_string().contains("take no covariates or lags"), "{error}");
    let error =
        blank(Case::Poisson, 2, 1, 1, &mut crate::cases::rng(0)).regress(0, &[], 1).unwrap_err();
    assert!(error.to_string().contains("lags already"), "{error}");

    let fit = |lags: usize, cells: &[f64]| {
        let gaussian = Gaussian::blank(2, 1, CovarianceType::Diagonal).unwrap();
        let mut model = Hmm::new(baumwelch::Chain::uniform(2).unwrap(), gaussian).unwrap();
        model.regress(0, &[], lags)?;
        Training::default().fit(
            &Engine::new(),
            model,
            &Dataset::new(Observations::reals(cells, 1)?)?,
        )
    };
    let ramp = Vec::from_iter((0..50).map(f64::from));
    for (lags, message) in
        [(2, "collinear"), (50, "no observed row follows 50"), (501, "limit of 500")]
    {
        let error = fit(lags, &ramp).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }

    let model = model(Case::Poisson, 2, 1, 2, rng);
    let mut table = table(&model, 20, 0.0, rng);
    table[0][18][0] = f64::NAN;
    let filter = Filter::after(&Engine::new(), model.clone(), &data(&table)).unwrap();
    let error = filter.forecast_given(&covariates(1, rng)).unwrap_err().to_string();
    assert!(error.contains("one among the last 2 is missing"), "{error}");
    let error = filter.forecast_given(&Matrix::filled(3, 0, 0.0)).unwrap_err().to_string();
    assert!(error.contains("columns of covariates"), "{error}");
    table[1][2][0] = f64::NAN;
    let error = Engine::new().score(&model, &data(&table)).unwrap_err().to_string();
    assert!(error.contains("position 2: the covariate \"x\" is missing"), "{error}");
}

/// Never change this file: it is what users have saved.
const VERSION_3: &str = include_str!("version-3-regression.json");

#[test]
fn a_saved_regression_opens_whole_and_scores_the_same() {
    let model = opened_whole(VERSION_3);
    let table = [
        Matrix::from_rows(&[[4.0], [2.0]]).unwrap(),
        Matrix::from_rows(&[[0.0, 0.0], [3.0, 1.0]]).unwrap(),
    ];
    // The rates are 2 exp(0.5 × 2 − 1 + 0.25 × 1) and 5 exp(0 × 2 + 0.5 − 0.5 × 1).
    let chance = |rate: f64| rate * rate / 2.0 * (-rate).exp();
    let want = (0.5 * chance(2.0 * 0.25f64.exp()) + 0.5 * chance(5.0)).ln();
    assert_close(&[Engine::new().score(&model, &data(&table)).unwrap()], &[want], 1e-14, "score");
    assert!(Hmm::from_json(&VERSION_3.replace("\"scales\"", "\"typo\"")).is_err());
}
