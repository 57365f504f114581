//! Training chains with covariates or a stationary start.

use baumwelch::emission::{Categorical, Poisson};
use baumwelch::{
    Chain, Covariate, Dataset, Engine, Hmm, Matrix, Observations, Online, Params, Simulation,
    Training,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::covariate_cases::*;

/// Sequences of these lengths drawn from a model.
fn simulated(model: &Hmm, given: &Matrix, lengths: &[usize]) -> Dataset<'static> {
    let (mut simulation, mut cells) = (Simulation::given(model, given, 1).unwrap(), Vec::new());
    for &length in lengths {
        cells.extend(simulation.take(length).unwrap().rows.values());
        simulation.restart(None).unwrap();
    }
    dataset(cells, given, lengths)
}

/// Copies of a model, each with one free log-odds or slope of its chain moved by `change`.
fn nudged(model: &Hmm, change: f64) -> Vec<Hmm> {
    let (states, mut all) = (model.n_states(), Vec::new());
    let mut add = |edit: &dyn Fn(&mut Chain)| {
        let mut copy = model.clone();
        edit(&mut copy.chain);
        all.extend(copy.validate().is_ok().then_some(copy));
    };
    let tilt = |shares: &mut [f64], at: usize| {
        shares[at] *= change.exp();
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
    };
    for at in 0..states * states {
        add(&|chain| tilt(&mut chain.transitions[at / states], at % states));
        add(&|chain| tilt(&mut chain.start, at % states));
        for term in 0..3 {
            add(&|chain| {
                chain.transition_effects.iter_mut().for_each(|it| it.slopes[at][term] += change)
            });
            add(&|chain| {
                chain.start_effects.iter_mut().for_each(|it| it.slopes[at % states][term] += change)
            });
        }
    }
    all
}

#[test]
fn every_m_step_gains_and_they_end_where_the_gradient_is_zero() {
    let (rng, engine) = (&mut ChaCha8Rng::seed_from_u64(3), &Engine::new());
    for (form, states) in FORMS.into_iter().flat_map(|form| [(form, 2), (form, 3)]) {
        let mut truth = model(states, form, 0.7, 0.5, rng);
        let sharp = distributions(
            states,
            SYMBOLS,
            rng,
            |state, symbol| if state == symbol { 30.0 } else { 1.0 },
        );
        truth.emissions = vec![Categorical::new(sharp).into()];
        let data = simulated(&truth, &covariates(3000, rng), &[5; 600]);
        let data = data.with_weights(Vec::from_iter((0..600).map(|it| f64::from(it % 3)))).unwrap();
        // Plain Newton steps would overshoot from so steep a start.
        let mut trained = Hmm { chain: model(states, form, 6.0, 0.01, rng).chain, ..truth };
        let mut before = f64::NEG_INFINITY;
        for iteration in 0.. {
            let statistics = engine.e_step(&trained, &data).unwrap();
            let gain = statistics.log_likelihood
                - std::mem::replace(&mut before, statistics.log_likelihood);
            assert!(
                gain > -1e-9 && iteration < 3000,
                "{form:?}: iteration {iteration} gained {gain}"
            );
            if gain < 1e-10 {
                break;
            }
            trained.m_step(&statistics, Params::CHAIN).unwrap();
        }
        assert_eq!(
            trained.chain.transitions.values().iter().filter(|&&it| it == 0.0).count(),
            2 * (states - 2)
        );
        for (up, down) in nudged(&trained, 1e-4).iter().zip(nudged(&trained, -1e-4)) {
            let slope =
                (engine.score(up, &data).unwrap() - engine.score(&down, &data).unwrap()) / 2e-4;
            assert!(slope.abs() < 1e-3, "{form:?} with {states} states: a derivative is {slope}");
        }
    }
}

/// Two Poisson states with these slopes on leaving each, for one covariate.
fn counts_model(rates: [f64; 2], slopes: [f64; 2]) -> Hmm {
    let chain = Chain::new(vec![0.5; 2], Matrix::from_rows(&[[0.9, 0.1], [0.2, 0.8]]).unwrap());
    let mut model =
        Hmm::new(chain, Poisson::new(Matrix::new(2, 1, rates.into()).unwrap())).unwrap();
    model.covariates = vec![Covariate::number("x")];
    model = model.with_transition_covariates(&["x".into()]).unwrap();
    model.chain.transition_effects.as_mut().unwrap().slopes =
        Matrix::new(4, 1, vec![0.0, slopes[0], slopes[1], 0.0]).unwrap();
    model
}

/// The state with the lower rate, and the other.
fn by_rate(model: &Hmm) -> [usize; 2] {
    let rates = model.emissions[0].means();
    if rates[0][0] < rates[1][0] { [0, 1] } else { [1, 0] }
}

/// The slope on leaving each of those.
fn slopes_of(model: &Hmm) -> [f64; 2] {
    let slopes = &model.chain.transition_effects.as_ref().unwrap().slopes;
    by_rate(model).map(|state| slopes[1 + state][0])
}

#[test]
fn a_default_fit_finds_the_slopes_whatever_the_units_and_the_batches() {
    let (rng, engine) = (&mut ChaCha8Rng::seed_from_u64(4), &Engine::new());
    let (given, lengths) =
        (Matrix::from_fn(20_000, 1, |_, _| rng.random_range(-2.0..2.0)), [5000; 4]);
    let (data, blank) = (
        simulated(&counts_model([2.0, 9.0], [1.0, -0.5]), &given, &lengths),
        counts_model([1.0; 2], [0.0; 2]),
    );
    let fit = Training::default().fit(engine, blank.clone(), &data).unwrap();
    let slopes = slopes_of(&fit.model);
    assert!((slopes[0] - 1.0).abs() < 0.1 && (slopes[1] + 0.5).abs() < 0.1, "{slopes:?}");
    assert!(fit.history.is_sorted_by(|a, b| a - b < 1e-8) && fit.runaway.is_empty());
    assert_eq!(fit.model.n_parameters(Params::all()), 7);
    assert_eq!(by_rate(&fit.model), [0, 1], "the states are sorted");

    let moved = Observations::reals(given.map(|x| 1.7e9 + 1e4 * x).into_values(), 1).unwrap();
    let moved = data.clone().with_covariates(moved).unwrap();
    let batches = || moved.sequences().map(|rows| moved.select(&[rows]));
    let other = Training::default()
        .fit_batches(engine, blank, batches, |_| baumwelch::Control::Continue)
        .unwrap();
    assert!((other.log_likelihood.unwrap() - fit.log_likelihood.unwrap()).abs() < 1e-4);
    assert!((1e4 * slopes_of(&other.model)[0] - slopes[0]).abs() < 1e-3);

    let (mut followed, mut online) = (counts_model([2.0, 9.0], [0.0; 2]), Online::default());
    for first in (0..data.n_rows()).step_by(500) {
        let batch = data.select(std::slice::from_ref(&(first..first + 500))).unwrap();
        online.update(engine, &mut followed, &batch, first > 0, Params::all()).unwrap();
    }
    assert!((slopes_of(&followed)[0] - 1.0).abs() < 0.2, "{:?}", slopes_of(&followed));
}

#[test]
fn slopes_that_run_away_are_named_and_fixed_ones_stay() {
    let (rng, engine) = (&mut ChaCha8Rng::seed_from_u64(5), &Engine::new());
    let given = Matrix::from_fn(600, 1, |_, _| rng.random_range(-2.0..2.0));
    let truth = counts_model([2.0, 30.0], [500.0, 0.0]);
    let (data, blank) = (simulated(&truth, &given, &[600]), counts_model([1.0; 2], [0.0; 2]));
    for smoothing in [true, false] {
        let fit = Training { smoothing, ..Training::default() }
            .fit(engine, blank.clone(), &data)
            .unwrap();
        let named: Vec<_> = fit.runaway.iter().map(|it| (&it.term[..], it.transition)).collect();
        assert_eq!(named, [("x", Some([0, 1]))]);
        assert_eq!(by_rate(&fit.model), [0, 1], "the states are sorted");
    }
    let held = Hmm {
        fixed: vec!["transition_slopes:1".parse().unwrap()],
        ..counts_model([1.0; 2], [0.0, 0.25])
    };
    let fit = Training::default().fit(engine, held, &data).unwrap();
    let slopes = &fit.model.chain.transition_effects.as_ref().unwrap().slopes;
    assert!(slopes[1][0] != 0.0 && slopes[2][0] == 0.25);
    assert_eq!(fit.model.n_parameters(Params::all()), 6);
}

/// Outliers cut the M-step's Newton steps very short, and make up the mean and the standard deviation.
#[test]
fn training_converges_on_a_covariate_with_heavy_tails() {
    let tails: [fn(usize, f64) -> f64; 4] = [
        |_, u| u.powi(-3),
        |_, u| u.abs().powi(-3),
        |_, u| u.recip(),
        |row, u| if row % 500 == 250 { 1e12 } else { 2.0 * u },
    ];
    let (engine, truth) = (&Engine::new(), counts_model([2.0, 9.0], [0.5, -0.3]));
    let supplied =
        Training { initialise: Params::empty(), max_iterations: 100, ..Training::default() };
    for (tail, seed) in (0..tails.len()).flat_map(|tail| (7..12).map(move |seed| (tail, seed))) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let given =
            Matrix::from_fn(2000, 1, |row, _| tails[tail](row, rng.random_range(-1.0..1.0)));
        let data = simulated(&truth, &given, &[2000]);
        for training in [&supplied, &Training::default()] {
            let fit = training.fit(engine, counts_model([2.0, 9.0], [0.0; 2]), &data).unwrap();
            assert!(fit.history.is_sorted_by(|a, b| a - b < 1e-8) && fit.runaway.is_empty());
            assert!(
                fit.log_likelihood.unwrap() > engine.score(&truth, &data).unwrap(),
                "tail {tail}, seed {seed}: {:?}",
                fit.history
            );
        }
    }
}
