//! What an iteration computes.

use baumwelch::{Emission, Engine, Hmm, Hyperparameter, Matrix, Params, Stop, Training, plain};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng as Rng;

use crate::common::*;
use crate::models::{FAMILIES, Family, distributions, drawn};

/// A random model of 3 symbols, in every other case with end probabilities.
fn small_model(seed: u64, states: usize, ends: bool) -> Hmm {
    let mut model = Family::Categorical(3).model(states, 0.0, seed);
    if ends {
        let moves = distributions(states, states + 1, &mut Rng::seed_from_u64(!seed));
        model.chain.transitions = Matrix::from_fn(states, states, |i, j| moves[i][j]);
        model.chain.end = Some(moves.rows().map(|row| row[states]).collect());
    }
    model
}

fn small_cases() -> impl Iterator<Item = (Hmm, Vec<Vec<u8>>)> {
    (0..40).map(|seed| {
        let rng = &mut Rng::seed_from_u64(seed);
        let mut sequence =
            |_| (0..rng.random_range(1..6)).map(|_| rng.random_range(0..3)).collect();
        let sequences = (0..3).map(&mut sequence).chain([vec![0, 1, 2]]).collect();
        (small_model(seed, 1 + seed as usize % 3, seed % 2 == 1), sequences)
    })
}

/// The rows of a model's start, moves (with any end) and emissions.
fn rows(model: &Hmm) -> Vec<Vec<f64>> {
    let chain = &model.chain;
    let moves = chain.transitions.rows().enumerate().map(|(state, row)| {
        row.iter().copied().chain(chain.end.as_ref().map(|end| end[state])).collect()
    });
    let emissions = model.emissions[0].means();
    [chain.start.clone()].into_iter().chain(moves).chain(emissions.rows().map(Vec::from)).collect()
}

/// Posterior-weighted counts over all paths, shaped like `rows`.
fn enumerated_counts(model: &Hmm, sequences: &[Vec<u8>]) -> Vec<Vec<f64>> {
    let states = model.n_states();
    let mut counts: Vec<_> = rows(model).iter().map(|row| vec![0.0; row.len()]).collect();
    for sequence in sequences {
        let paths = enumerate(model, sequence);
        let total: f64 = paths.iter().map(|(_, weight)| weight).sum();
        for (path, weight) in paths {
            counts[0][path[0]] += weight / total;
            for (step, (&state, &symbol)) in path.iter().zip(sequence).enumerate() {
                counts[1 + states + state][symbol as usize] += weight / total;
                if let Some(count) =
                    counts[1 + state].get_mut(*path.get(step + 1).unwrap_or(&states))
                {
                    *count += weight / total;
                }
            }
        }
    }
    counts
}

fn normalised(counts: &[Vec<f64>], pseudocount: f64) -> Vec<f64> {
    let row = |row: &Vec<f64>| {
        let total: f64 = row.iter().map(|count| count + pseudocount).sum();
        row.iter().map(|count| (count + pseudocount) / total).collect::<Vec<_>>()
    };
    counts.iter().flat_map(row).collect()
}

fn with_priors(mut model: Hmm, concentration: f64) -> Hmm {
    model.chain.start_prior = Hyperparameter::Same(concentration);
    model.chain.transition_prior = Hyperparameter::Same(concentration);
    if let Emission::Categorical(family) = &mut model.emissions[0] {
        family.prior = Hyperparameter::Same(concentration);
    }
    model
}

/// The EM objective of `other` as a sum over the paths.
fn q(other: &Hmm, model: &Hmm, sequences: &[Vec<u8>]) -> f64 {
    let expectation = |sequence: &Vec<u8>| {
        let (paths, others) = (enumerate(model, sequence), enumerate(other, sequence));
        let total: f64 = paths.iter().map(|(_, weight)| weight).sum();
        paths.iter().zip(others).map(|(path, other)| path.1 / total * other.1.ln()).sum::<f64>()
    };
    sequences.iter().map(expectation).sum()
}

#[test]
fn the_objective_is_linear_in_the_expected_counts() {
    for (seed, (model, sequences)) in (100..).zip(small_cases()) {
        let other = small_model(seed, model.n_states(), model.chain.end.is_some());
        let counts = Engine::new().e_step(&model, &symbols(&sequences)).unwrap();
        let dot = |counts: &[f64], table: &[f64]| -> f64 {
            counts.iter().zip(table).map(|(count, value)| count * value.ln()).sum()
        };
        let linear = dot(&counts.start, &other.chain.start)
            + dot(counts.transitions.values(), other.chain.transitions.values())
            + dot(&counts.end, other.chain.end.as_deref().unwrap_or_default())
            + dot(&counts.emissions[0], other.emissions[0].means().values());
        assert_near(&[linear], &[q(&other, &model, &sequences)], 1e-12);
    }
}

#[test]
fn an_iteration_normalises_the_counts_and_no_model_does_better() {
    for (model, sequences) in small_cases() {
        let next = steps(1).fit(&Engine::new(), model.clone(), &symbols(&sequences)).unwrap().model;
        let expected = normalised(&enumerated_counts(&model, &sequences), 0.0);
        assert_near(&rows(&next).concat(), &expected, 1e-12);
        assert!(rows(&next).concat().iter().all(|&value| value > 0.0));
        let best = q(&next, &model, &sequences);
        for seed in 100..110 {
            let other = small_model(seed, model.n_states(), model.chain.end.is_some());
            assert!(q(&other, &model, &sequences) <= best + 1e-12);
        }
    }
}

#[test]
fn with_priors_it_finds_the_posterior_mode_and_climbs_the_posterior() {
    for (model, sequences) in small_cases() {
        let (model, data) = (with_priors(model, 3.5), symbols(&sequences));
        let next = steps(1).fit(&Engine::new(), model.clone(), &data).unwrap().model;
        let expected = normalised(&enumerated_counts(&model, &sequences), 2.5);
        assert_near(&rows(&next).concat(), &expected, 1e-12);

        let fit = steps(30).fit(&Engine::new(), model, &data).unwrap();
        assert_never_falls(&fit.history);
        let log_prior: f64 = rows(&fit.model).concat().iter().map(|value| 2.5 * value.ln()).sum();
        assert_near(&fit.history[30..], &[fit.log_likelihood.unwrap() + log_prior], 1e-12);
    }
}

#[test]
fn rows_sum_to_one_on_data_without_a_move() {
    let fit = steps(3).fit(&Engine::new(), small_model(0, 3, false), &symbols(&[[1]])).unwrap();
    for row in rows(&fit.model) {
        assert_near(&[row.iter().sum()], &[1.0], 1e-15);
    }
}

#[test]
fn the_objective_never_falls_in_any_family_with_or_without_acceleration() {
    for (seed, family) in (0..).zip(FAMILIES) {
        let data = drawn(&family.model(3, 0.7, seed), 400, seed);
        for accelerate in [false, true] {
            let training = Training { accelerate, ..steps(40) };
            let fit = training.fit(&Engine::new(), family.model(4, 0.3, seed + 50), &data).unwrap();
            assert_eq!(fit.history.len(), 41);
            assert_never_falls(&fit.history);
            assert_near(
                &[fit.log_likelihood.unwrap()],
                &[Engine::new().score(&fit.model, &data).unwrap()],
                1e-12,
            );
        }
    }
}

#[test]
fn acceleration_reaches_the_same_optimum_in_fewer_passes() {
    let truth = Family::Categorical(4).model(2, 0.8, 3);
    let data = drawn(&truth, 5000, 0);
    let training = Training { tolerance: Some(1e-8), ..steps(100_000) };
    let fit = |accelerate| {
        Training { accelerate, ..training.clone() }.fit(&Engine::new(), truth.clone(), &data)
    };
    let (plain, fast) = (fit(false).unwrap(), fit(true).unwrap());
    assert_near(&[fast.log_likelihood.unwrap()], &[plain.log_likelihood.unwrap()], 1e-8);
    assert!(2 * fast.passes < plain.passes, "{} against {}", fast.passes, plain.passes);
}

#[test]
fn the_history_runs_from_the_starting_model_to_the_returned_one() {
    let data = symbols(&[[0, 0, 0, 1, 1, 1].repeat(10)]);
    let fit = steps(25).fit(&Engine::new(), coins(), &data).unwrap();
    let forward = |model| plain::Trellis::of(model, &data).unwrap()[0].total().0;
    assert_eq!((fit.history.len(), fit.iterations, fit.stop), (26, 25, Stop::IterationCap));
    assert_near(
        &[fit.history[0], fit.history[25]],
        &[forward(&coins()), forward(&fit.model)],
        1e-11,
    );
}

#[test]
fn one_repeated_symbol_becomes_certain() {
    let fit = Training { smoothing: false, ..Training::default() }
        .fit(&Engine::new(), blank(2, 2), &symbols(&[[0; 50]]))
        .unwrap();
    assert_near(&[fit.log_likelihood.unwrap()], &[0.0], 1e-6);
}

#[test]
fn known_states_make_training_a_count() {
    let data = symbols(&[&[0, 0, 1, 1, 0, 1][..], &[1, 0, 0]]);
    let data = data.with_known_states(vec![1u8, 1, 1, 0, 0, 1, 0, 0, 1]).unwrap();
    let fit =
        Training { smoothing: false, ..seeded(0) }.fit(&Engine::new(), blank(2, 2), &data).unwrap();
    let expected = [0.5, 0.5, 0.5, 0.5, 1.0 / 3.0, 2.0 / 3.0, 0.5, 0.5, 0.6, 0.4];
    assert_near(&rows(&fit.model).concat(), &expected, 1e-12);
}

#[test]
fn a_weight_is_a_repetition() {
    let (a, b, c) = (&[0, 1, 1, 0][..], &[1, 1][..], &[0][..]);
    let weighted = symbols(&[a, b, c]).with_weights(vec![3.0, 1.0, 0.0]).unwrap();
    let fit = |data| steps(5).fit(&Engine::new(), with_priors(coins(), 2.0), &data).unwrap();
    let (weighted, repeated) = (fit(weighted), fit(symbols(&[a, a, a, b])));
    assert_same_model(&weighted.model, &repeated.model, 1e-12);
    assert_near(&weighted.history, &repeated.history, 1e-12);
}

#[test]
fn only_the_chosen_parameters_change_and_an_unvisited_state_is_reported() {
    let mut model = coins();
    model.chain.start = vec![1.0, 0.0];
    model.chain.transitions = matrix(&[[1.0, 0.0], [0.5, 0.5]]);
    let training = Training { update: Params::PROBABILITIES, accelerate: true, ..steps(5) };
    let fit = training.fit(&Engine::new(), model.clone(), &symbols(&[[0, 1, 1, 1]])).unwrap();
    assert_eq!((&fit.model.chain, &fit.unvisited[..]), (&model.chain, &[1][..]));
    assert_near(fit.model.emissions[0].means().values(), &[0.25, 0.75, 0.4, 0.6], 1e-15);
}
