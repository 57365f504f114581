//! Standard errors, against second differences of the log-likelihood and against formulas.

use baumwelch::emission::{Categorical, CovarianceType, Gaussian, LagForm, Poisson};
use baumwelch::{
    Chain, Dataset, Domain, DurationLaw, Engine, Error, Estimate, Estimates, Estimation, Hmm,
    Matrix, Observations, Panel, Params, Simulation, Status, Time, Training,
};
use nalgebra::DMatrix;

use crate::cases::*;
use crate::gradient::chains;
use crate::regression_cases::{self, regressed_cases};

/// The maximum of the likelihood that is nearest to `model`.
pub fn converged(model: &Hmm, data: &Dataset) -> Hmm {
    let training = Training {
        initialise: Params::empty(),
        accelerate: true,
        tolerance: Some(1e-10),
        ..Training::default()
    };
    training.fit(&Engine::new().with_threads(1), model.clone(), data).unwrap().model
}

fn estimates(model: &Hmm, data: &Dataset) -> Estimates {
    Estimation::default().estimates(&Engine::new(), model, data).unwrap()
}

fn named<'a>(estimates: &'a Estimates, parameter: &str) -> Vec<&'a Estimate> {
    estimates.rows.iter().filter(|it| it.quantity.parameter == parameter).collect()
}

/// A table, and what a change of 1 in one natural parameter adds to some of its entries.
type Change = (usize, Vec<(usize, f64)>);

/// One for each parameter of a model that fixes and shares nothing. Entries of 0 are none.
fn changes(model: &Hmm) -> Vec<Change> {
    let mut all = Vec::new();
    for (table, parameter) in model.parameters().iter().enumerate() {
        let (values, domain) = (parameter.values.values(), parameter.spec.domain);
        let run =
            if domain == Domain::Shares { values.len() } else { parameter.values.n_columns() };
        let is_implied = table == 0 && model.chain.stationary_start;
        for at in (0..values.len()).filter(|&at| values[at] != 0.0 && !is_implied) {
            let (first, width) = (at / run * run, run.isqrt());
            let last = (first..first + run).rfind(|&it| values[it] != 0.0).unwrap();
            let mirror = first + (at - first) % width * width + (at - first) / width;
            all.push(match domain {
                Domain::Shares | Domain::Distribution if at == last => continue,
                Domain::Shares | Domain::Distribution => (table, vec![(at, 1.0), (last, -1.0)]),
                Domain::Covariance if mirror < at => continue,
                Domain::Covariance if mirror > at => (table, vec![(at, 1.0), (mirror, 1.0)]),
                _ => (table, vec![(at, 1.0)]),
            });
        }
    }
    all
}

/// Panics unless each natural parameter is in the table, with the standard error that second
/// differences of the log-likelihood give it.
#[track_caller]
pub fn assert_standard_errors(model: &Hmm, data: &Dataset, context: &str) {
    let (engine, changes) = (Engine::new().with_threads(1), changes(model));
    let tables = Vec::from_iter(model.parameters().into_iter().map(|it| it.values.into_owned()));
    let values = Vec::from_iter(changes.iter().map(|(table, it)| tables[*table].values()[it[0].0]));
    let step = |at: usize| 2e-4 * values[at].abs().max(0.1);
    let score = |moves: [(usize, f64); 2]| {
        let mut tables = tables.clone();
        for (at, sign) in moves {
            for (entry, weight) in &changes[at].1 {
                tables[changes[at].0].values_mut()[*entry] += sign * weight * step(at);
            }
        }
        engine.score(&model.with_parameters(&tables).unwrap(), data).unwrap()
    };
    let mut information = DMatrix::zeros(changes.len(), changes.len());
    for (i, j) in (0..changes.len()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let corners = [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)];
        let total: f64 = corners.map(|(a, b)| a * b * score([(i, a), (j, b)])).iter().sum();
        information[(i, j)] = -total / (4.0 * step(i) * step(j));
        information[(j, i)] = information[(i, j)];
    }
    let (covariance, table) = (information.try_inverse().unwrap(), estimates(model, data));
    assert_eq!(table.merit.parameters, changes.len(), "{context}");
    for (at, &value) in values.iter().enumerate() {
        let error = covariance[(at, at)].sqrt();
        let agrees = |row: &Estimate| {
            (row.estimate - value).abs() < 1e-12 && (row.standard_error / error - 1.0).abs() < 2e-3
        };
        assert!(table.rows.iter().any(agrees), "{context}: no {value} ± {error} in\n{table}");
    }
    for row in table.rows.iter().filter(|it| it.status == Status::Estimated) {
        assert!(row.lower < row.estimate && row.estimate < row.upper, "{context}: {row:?}");
    }
}

fn two_states(emission: impl Into<baumwelch::Emission>) -> Hmm {
    let moves = Matrix::from_rows(&[[0.9, 0.1], [0.15, 0.85]]).unwrap();
    Hmm::new(Chain::new(vec![0.5, 0.5], moves), emission).unwrap()
}

fn poisson(rates: [f64; 2]) -> Hmm {
    two_states(Poisson::new(Matrix::new(2, 1, rates.to_vec()).unwrap()))
}

/// Rows in 150 sequences, with the state of every other one known, so that all is well determined.
fn half_known<'a>(data: Dataset<'a>, states: &[u16]) -> Dataset<'a> {
    let known =
        states.iter().enumerate().map(|(row, &it)| if row % 2 == 1 { it as u8 } else { u8::MAX });
    data.with_lengths(&[states.len() / 150; 150])
        .unwrap()
        .with_known_states(Vec::from_iter(known))
        .unwrap()
}

#[test]
fn the_errors_of_every_family_equal_second_differences() {
    let rng = &mut rng(1);
    for case in cases() {
        let mut truth = two_states(case.emission(2, 2, rng));
        if let Case::Mixture(_) = case {
            let means = &mut truth.emissions[0].tables_mut().parameters_mut()[0].1;
            means.rows_mut().enumerate().for_each(|(row, it)| it[0] = 4.0 * row as f64);
        }
        let sample = truth.sample(1500, 1).unwrap();
        let data = half_known(dataset(&sample.rows), &sample.states);
        assert_standard_errors(&converged(&truth, &data), &data, &format!("{case:?}"));
    }
}

fn check_regression(truth: &Hmm, rng: &mut Rng, context: &str) {
    let (given, mut endless) = (regression_cases::covariates(1500, rng), truth.clone());
    if endless.chain.end.take().is_some() {
        endless.chain.transitions = endless.chain.transitions.map(|it| it / 0.9);
    }
    let sample = Simulation::given(&endless, &given, 1).unwrap().take(1500).unwrap();
    let table = [sample.rows, given];
    let data = half_known(regression_cases::data(&table), &sample.states);
    assert_standard_errors(&converged(truth, &data), &data, context);
}

#[test]
fn the_errors_of_every_regression_equal_second_differences() {
    let rng = &mut rng(2);
    for case in regressed_cases() {
        check_regression(&regression_cases::model(case, 2, 1, 1, rng), rng, &format!("{case:?}"));
    }
}

/// Each kind of chain, with moves that all happen often.
fn mixing_chains(rng: &mut Rng) -> Vec<(&'static str, Hmm)> {
    let mut all = chains(rng);
    for (_, Hmm { chain, .. }) in &mut all {
        let kept = if chain.end.is_some() { 0.9 } else { 1.0 };
        let moves = Matrix::from_rows(&[[0.6, 0.2, 0.2], [0.0, 0.6, 0.4], [0.35, 0.2, 0.45]]);
        (chain.start, chain.transitions) =
            (vec![0.4, 0.3, 0.3], moves.unwrap().map(|it| kept * it));
    }
    all
}

#[test]
fn the_errors_of_every_chain_equal_second_differences() {
    let rng = &mut rng(3);
    for (name, truth) in mixing_chains(rng) {
        check_regression(&truth, rng, name);
    }
}

#[test]
fn known_states_give_the_textbook_errors_of_shared_and_derived_quantities() {
    let mut truth = poisson([4.0, 4.0]);
    truth.shared = vec!["rates".parse().unwrap()];
    truth.fixed = vec!["start".parse().unwrap()];
    let sample = truth.sample(2000, 5).unwrap();
    let data = dataset(&sample.rows).with_known_states(sample.states.clone()).unwrap();
    let table = estimates(&converged(&truth, &data), &data);
    let errors = |name| Vec::from_iter(named(&table, name).iter().map(|it| it.standard_error));

    let rate = sample.rows.values().iter().sum::<f64>() / 2000.0;
    assert_close(&errors("rates"), &[(rate / 2000.0).sqrt(); 2], 1e-5, "rates");
    let [(a, var_a), (b, var_b)] = [0, 1].map(|state| {
        let moves = sample.states.windows(2).filter(|it| it[0] == state);
        let (all, away) = (moves.clone().count() as f64, moves.filter(|it| it[1] != state).count());
        let share = away as f64 / all;
        (share, share * (1.0 - share) / all)
    });
    assert_close(
        &errors("mean_stays"),
        &[var_a.sqrt() / a / a, var_b.sqrt() / b / b],
        1e-5,
        "stays",
    );
    let of_share = (b * b * var_a + a * a * var_b).sqrt() / (a + b).powi(2);
    assert_close(&errors("long_run_shares"), &[of_share; 2], 1e-5, "shares");
    let reach = 1.959_964 * var_a.sqrt() / (a * (1.0 - a));
    let ends = [-reach, reach].map(|it| 1.0 / (1.0 + (1.0 - a) / a * (-it).exp()));
    let away = named(&table, "transitions")[1];
    assert_close(&[away.lower, away.upper], &ends, 1e-5, "interval");
    assert!(
        named(&table, "start").iter().all(|it| it.status == Status::Fixed && it.lower.is_nan())
    );
}

fn statuses(table: &Estimates, parameter: &str) -> Vec<Status> {
    named(table, parameter).iter().map(|it| it.status).collect()
}

#[test]
fn a_state_that_is_never_left_is_on_the_boundary() {
    let truth = poisson([2.0, 30.0]);
    let rows = Matrix::from_fn(200, 1, |row, _| (row % 3 + row / 100 * 30) as f64);
    let data = dataset(&rows);
    let smoothed = Training::default().fit(&Engine::new(), truth.clone(), &data).unwrap().model;
    for model in [smoothed, converged(&truth, &data)] {
        use Status::{Boundary, Estimated};
        let table = estimates(&model, &data);
        assert_eq!(statuses(&table, "rates"), [Estimated; 2]);
        assert_eq!(statuses(&table, "transitions"), [Estimated, Estimated, Boundary, Boundary]);
        assert_eq!(statuses(&table, "mean_stays"), [Estimated, Boundary]);
        assert_eq!(statuses(&table, "long_run_shares"), [Boundary; 2]);
        assert_eq!(statuses(&table, "start"), [Boundary; 2]);
        let marked = table.rows.iter().filter(|it| it.status == Boundary);
        assert!(marked.flat_map(|it| [it.standard_error, it.lower, it.upper]).all(f64::is_nan));
    }
}

#[test]
fn a_ridge_of_the_likelihood_is_not_identified() {
    // Pairs of binary symbols have three free shares, and the model has five parameters.
    let truth = two_states(Categorical::new(Matrix::from_rows(&[[0.8, 0.2], [0.3, 0.7]]).unwrap()));
    let sample = truth.sample(4000, 1).unwrap();
    let data = dataset(&sample.rows).with_lengths(&[2; 2000]).unwrap();
    let smoothed = Training::default().fit(&Engine::new(), truth.clone(), &data).unwrap().model;
    for model in [smoothed, converged(&truth, &data)] {
        let table = estimates(&model, &data);
        assert_eq!(statuses(&table, "probabilities"), [Status::NotIdentified; 4], "{table}");
        assert_eq!(statuses(&table, "transitions"), [Status::NotIdentified; 4], "{table}");
    }
}

#[test]
fn the_errors_follow_the_units_of_the_data() {
    let blank = two_states(Gaussian::blank(2, 1, CovarianceType::Diagonal).unwrap());
    let counts = poisson([20.0, 35.0]).sample(1000, 2).unwrap().rows;
    let errors = |scale: f64, offset: f64| {
        let rows = counts.map(|it| offset + scale * it);
        let data = dataset(&rows);
        let model = Training::default().fit(&Engine::new(), blank.clone(), &data).unwrap().model;
        let table = estimates(&model, &data);
        Vec::from_iter(named(&table, "means").iter().map(|it| it.standard_error / scale))
    };
    for (scale, offset) in [(1e-12, 0.0), (1e12, 0.0), (1.0, 1e9)] {
        assert_close(
            &errors(scale, offset),
            &errors(1.0, 0.0),
            1e-3,
            &format!("{scale}, {offset}"),
        );
    }
}

#[test]
fn other_data_and_too_many_parameters_are_refused() {
    let (truth, engine) = (poisson([3.0, 9.0]), Engine::new());
    let own = truth.sample(500, 0).unwrap().rows;
    let model = converged(&truth, &dataset(&own));
    for seed in 1..=20 {
        let other = truth.sample(500, seed).unwrap().rows;
        let outcome = Estimation::default().estimates(&engine, &model, &dataset(&other));
        assert!(matches!(outcome, Err(Error::NotFitted { .. })), "{seed}");
    }
    let large = Hmm::new(Chain::uniform(40).unwrap(), Poisson::blank(40, 1).unwrap()).unwrap();
    let outcome = Estimation::default().estimates(&engine, &large, &dataset(&own));
    assert!(matches!(outcome, Err(Error::TooLarge { size: 1639, limit: 1000, .. })));
}

#[test]
fn a_bootstrap_agrees_with_the_information_on_any_number_of_threads() {
    let rng = &mut rng(3);
    let mut truth = regression_cases::model(Case::Gaussian(CovarianceType::Diagonal), 2, 1, 1, rng);
    truth.chain.transitions = Matrix::from_rows(&[[0.7, 0.3], [0.25, 0.75]]).unwrap();
    let truth = truth.with_transition_covariates(&["x".into()]).unwrap();
    let given = regression_cases::covariates(1500, rng);
    let mut sample = Simulation::given(&truth, &given, 1).unwrap().take(1500).unwrap();
    sample.rows.values_mut().iter_mut().step_by(7).for_each(|it| *it = f64::NAN);
    let table = [sample.rows, given];
    let data = half_known(regression_cases::data(&table), &sample.states);
    let model = converged(&truth, &data);
    assert_eq!(
        format!("{:?}", bootstrap(&model, &data, 20, 1)),
        format!("{:?}", bootstrap(&model, &data, 20, 3))
    );
    let names = ["intercepts", "lag_slopes", "variances", "transition_slopes", "long_run_shares"];
    assert_bootstrap(&model, &data, &names);
}

fn bootstrap(model: &Hmm, data: &Dataset, count: usize, threads: usize) -> Estimates {
    let estimation = Estimation { bootstrap: Some(count), ..Estimation::default() };
    estimation.estimates(&Engine::new().with_threads(threads), model, data).unwrap()
}

/// Panics unless a bootstrap gives these parameters about the errors that the information does,
/// and intervals around their estimates.
fn assert_bootstrap(model: &Hmm, data: &Dataset, names: &[&str]) {
    let (drawn, observed) = (bootstrap(model, data, 200, 0), estimates(model, data));
    for name in names {
        assert!(!named(&drawn, name).is_empty(), "{name}");
        for (one, other) in named(&drawn, name).into_iter().zip(named(&observed, name)) {
            let ratio = one.standard_error / other.standard_error;
            let offset = (one.lower.midpoint(one.upper) - one.estimate) / one.standard_error;
            assert!((0.75..1.33).contains(&ratio) && offset.abs() < 1.0, "{one:?}\n{other:?}");
        }
    }
}

#[test]
fn a_bootstrap_passes_over_covariates_that_the_model_does_not_use() {
    let rows = rows(&poisson([1.0, 9.0]), 200, 0.0, &mut rng(20));
    let (plain, unused) = (dataset(&rows), Observations::reals(vec![0.5; 200], 1).unwrap());
    let model = converged(&poisson([1.0, 9.0]), &plain);
    let [with, without] = [plain.clone().with_covariates(unused).unwrap(), plain]
        .map(|data| bootstrap(&model, &data, 20, 0).to_string());
    assert_eq!(with, without);
}

#[test]
fn laws_of_stays_have_errors() {
    use DurationLaw::{Gamma, Geometric, NegativeBinomial};
    for laws in [[DurationLaw::Poisson, Geometric], [NegativeBinomial, Gamma]] {
        let mut truth = poisson([2.0, 12.0]);
        truth.chain = truth.chain.with_durations(&laws).unwrap();
        let sample = truth.sample(1500, 1).unwrap();
        let data = dataset(&sample.rows).with_lengths(&[100; 15]).unwrap();
        let model = converged(&truth, &data);
        assert_standard_errors(&model, &data, &format!("{laws:?}"));
        if laws[1] == Geometric {
            assert_bootstrap(&model, &data, &["duration_means", "mean_stays"]);
        }
    }
}

#[test]
fn a_law_of_stays_at_the_limit_of_its_shape_is_on_the_boundary() {
    let mut start = poisson([1.0, 30.0]);
    start.chain = start.chain.with_durations(&[DurationLaw::NegativeBinomial; 2]).unwrap();
    let rows = Matrix::from_fn(300, 1, |row, _| (row % 3 + row / 6 % 2 * 30) as f64);
    let mut model = converged(&start, &dataset(&rows));
    model.chain.durations.as_mut().unwrap().shapes.values_mut().fill(1e7);
    let table = estimates(&model, &dataset(&rows));
    assert_eq!(statuses(&table, "duration_shapes"), [Status::Boundary; 2], "{table}");
    assert_eq!(statuses(&table, "mean_stays"), [Status::Estimated; 2], "{table}");
}

#[test]
fn intensities_have_errors() {
    let jumps = Matrix::from_rows(&[[0.0, 2.0], [3.0, 0.0]]).unwrap();
    let chain = Chain::in_time(vec![0.5, 0.5], Time::new("time", jumps)).unwrap();
    let panel = Panel { time_column: "time".into(), ..Panel::default() };
    let truth = Hmm::unchecked(chain, poisson([2.0, 12.0]).emissions).with_time(&panel).unwrap();
    let times = Matrix::from_fn(1500, 1, |row, _| 0.1 * row as f64 + 0.04 * (row % 3) as f64);
    let sample = Simulation::given(&truth, &times, 1).unwrap().take(1500).unwrap();
    let data = dataset(&sample.rows).with_lengths(&[50; 30]).unwrap();
    let data = data.with_covariates(Observations::reals(times.values(), 1).unwrap()).unwrap();
    let model = converged(&truth, &data);
    assert_standard_errors(&model, &data, "continuous time");
    assert_bootstrap(&model, &data, &["intensities", "mean_stays"]);
}

#[test]
fn lags_that_are_deviations_have_errors() {
    let mut emission = Gaussian::blank(2, 1, CovarianceType::Diagonal).unwrap();
    emission.means = Matrix::new(2, 1, vec![10.0, 15.0]).unwrap();
    let mut truth = two_states(emission);
    truth.regress(0, &[], 1).unwrap();
    let mut truth = truth.with_lag_form(LagForm::Deviations).unwrap();
    regression_cases::regressors(&mut truth).lag_slopes.values_mut().fill(0.5);
    // In short sequences, the rows that are only conditioned on matter.
    let sample = truth.sample(1000, 1).unwrap();
    let data = dataset(&sample.rows).with_lengths(&[10; 100]).unwrap();
    let model = converged(&truth, &data);
    assert_standard_errors(&model, &data, "deviations");
    assert_bootstrap(&model, &data, &["means", "variances", "lag_slopes"]);
}
