//! Sampling, filtering, forecasting and the long run.

use baumwelch::emission::{Categorical, Poisson};
use baumwelch::{Chain, Engine, Error, Filter, Hmm, Matrix, Simulation};

use crate::common::*;
use crate::models::{FAMILIES, Family};

fn ending() -> Hmm {
    let mut model = coins();
    model.chain.transitions = matrix(&[[0.5, 0.4], [0.2, 0.3]]);
    model.chain.end = Some(vec![0.1, 0.5]);
    model
}

/// State 0 is far the worse for symbol 0, is the only one to emit symbol 1, and is never re-entered.
fn left_to_right() -> Hmm {
    let chain = Chain::new(vec![1.0, 0.0], matrix(&[[0.5, 0.5], [0.0, 1.0]]));
    Hmm::new(chain, Categorical::new(matrix(&[[0.01, 0.99], [1.0, 0.0]]))).unwrap()
}

/// Fails unless `count` of `draws` is within five standard deviations of its expectation.
#[track_caller]
fn assert_frequency(count: usize, draws: usize, probability: f64) {
    let expected = draws as f64 * probability;
    let slack = 5.0 * (expected * (1.0 - probability)).sqrt();
    assert!((count as f64 - expected).abs() <= slack, "{count} against {expected}");
}

#[test]
fn sequences_are_drawn_with_their_probabilities_ends_included() {
    let (model, draws) = (ending(), 100_000);
    let mut simulation = Simulation::new(&model, 0).unwrap();
    let mut draw = |_| {
        simulation.restart(None).unwrap();
        simulation.take(usize::MAX).unwrap()
    };
    let samples: Vec<_> = (0..draws).map(&mut draw).collect();
    for sequence in [&[0][..], &[1], &[0, 1], &[1, 1, 0]] {
        for (path, probability) in enumerate(&model, sequence) {
            let same = samples.iter().filter(|sample| {
                sample.states.iter().map(|&state| usize::from(state)).eq(path.iter().copied())
                    && sample.rows.values().iter().map(|&x| x as u8).eq(sequence.iter().copied())
            });
            assert_frequency(same.count(), draws, probability);
        }
    }
}

#[test]
fn sampling_obeys_the_seed_and_the_first_state() {
    let model = coins();
    assert_eq!(model.sample(50, 1).unwrap(), model.sample(50, 1).unwrap());
    assert_ne!(model.sample(50, 1).unwrap(), model.sample(50, 2).unwrap());
    assert!(model.sample(usize::MAX, 0).is_err());
    let mut simulation = Simulation::new(&model, 0).unwrap();
    for _ in 0..20 {
        simulation.restart(Some(1)).unwrap();
        assert_eq!(simulation.next_row().unwrap().0, 1);
    }
    assert!(simulation.restart(Some(2)).is_err());
}

#[test]
fn the_long_run_of_mixing_periodic_reducible_and_ending_chains() {
    let check =
        |chain: Chain, expected: &[f64]| assert_near(&chain.stationary().unwrap(), expected, 1e-14);
    check(coins().chain, &[5.0 / 9.0, 4.0 / 9.0]);
    let bounce = matrix(&[[0.0, 1.0, 0.0], [0.5, 0.0, 0.5], [0.0, 1.0, 0.0]]);
    check(Chain::new(vec![1.0, 0.0, 0.0], bounce), &[0.25, 0.5, 0.25]);
    check(Chain::new(vec![1.0, 0.0], matrix(&[[1.0, 1e-300], [3e-300, 1.0]])), &[0.75, 0.25]);
    // State 3 leads to the absorbing state 1 a quarter of the time, else to the class of 0 and 2.
    let forks = matrix(&[
        [0.5, 0.0, 0.5, 0.0],
        [0.0, 1.0, 0.0, 0.0],
        [1.0, 0.0, 0.0, 0.0],
        [0.3, 0.1, 0.0, 0.6],
    ]);
    check(Chain::new(vec![0.0, 0.0, 0.0, 1.0], forks), &[0.5, 0.25, 0.25, 0.0]);
    // Visits in a sequence: start · (I - transitions)⁻¹ = (0.60, 0.42) / 0.27.
    check(ending().chain, &[0.6 / 1.02, 0.42 / 1.02]);

    assert_near(&ending().chain.mean_stays().unwrap(), &[2.0, 1.0 / 0.7], 1e-15);
    assert_eq!(left_to_right().chain.mean_stays().unwrap(), [2.0, f64::INFINITY]);
}

#[test]
fn the_long_run_of_sparse_chains_is_the_average_over_time() {
    for seed in 0..200 {
        let mut chain = Family::Categorical(2).model(6, 0.0, seed).chain;
        for row in chain.transitions.rows_mut() {
            let top = row.iter().copied().fold(0.0, f64::max);
            row.iter_mut().filter(|value| **value < 0.7 * top).for_each(|value| *value = 0.0);
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|value| *value /= total);
        }
        // Staying put half the time removes periods and keeps the average.
        let mut shares = chain.start.clone();
        for _ in 0..5000 {
            let inflow =
                |to: usize| (0..6).map(|i| shares[i] * chain.transitions[i][to]).sum::<f64>();
            shares = (0..6).map(|state| 0.5 * (shares[state] + inflow(state))).collect();
        }
        assert_near(&chain.stationary().unwrap(), &shares, 1e-10);
    }
}

#[test]
fn the_filter_and_its_forecasts_are_sums_over_paths() {
    let (model, seen) = (Family::Categorical(3).model(3, 0.3, 5), [2, 0, 1, 1]);
    let mut filter = Filter::new(model.clone()).unwrap();
    assert_near(filter.forecast(1).unwrap().states.values(), &model.chain.start, 1e-15);
    // The weight of a sequence with each last state.
    let by_last_state = |sequence: &[u8]| {
        let mut weights = [0.0; 3];
        enumerate(&model, sequence).iter().for_each(|(path, w)| weights[path[path.len() - 1]] += w);
        weights
    };
    let mut total = 1.0;
    for length in 1..=seen.len() {
        let weights = by_last_state(&seen[..length]);
        total = weights.iter().sum();
        let found = filter.update(&[f64::from(seen[length - 1])]).unwrap();
        assert_near(found, &weights.map(|weight| weight / total), 1e-14);
        assert_near(&[filter.log_likelihood()], &[total.ln()], 1e-14);
    }

    let (mut states, mut symbols) = ([0.0; 3], [0.0; 3]);
    for (next, after) in (0..9).map(|both| (both / 3, both % 3)) {
        for (state, weight) in
            by_last_state(&[&seen[..], &[next, after]].concat()).iter().enumerate()
        {
            states[state] += weight / total;
            symbols[usize::from(after)] += weight / total;
        }
    }
    let forecast = filter.forecast(2).unwrap();
    assert_near(&forecast.states[1], &states, 1e-14);
    assert_near(&forecast.means[0][1], &symbols, 1e-14);
}

#[test]
fn a_forecast_has_the_variance_of_the_mixture() {
    let model = Hmm::new(coins().chain, Poisson::new(matrix(&[[2.0], [12.0]]))).unwrap();
    let forecast = Filter::new(model).unwrap().forecast(1).unwrap();
    assert_near(&[forecast.means[0][0][0], forecast.variances[0][0][0]], &[4.0, 4.0 + 16.0], 1e-14);
}

#[test]
fn the_live_filter_agrees_with_the_engine_in_every_family() {
    for (seed, family) in (0..).zip(FAMILIES) {
        let (model, engine) = (family.model(4, 0.6, seed), Engine::new());
        let mut sample = model.sample(60, seed).unwrap();
        sample.rows.values_mut().iter_mut().step_by(7).for_each(|cell| *cell = f64::NAN);
        let (data, mut expected) = (sample.to_dataset(&model).unwrap(), Matrix::filled(60, 4, 0.0));
        let score = engine.filter_into(&model, &data, expected.values_mut()).unwrap();
        let mut filter = Filter::new(model.clone()).unwrap();
        for (row, expected) in sample.rows.rows().zip(expected.rows()) {
            assert_near(filter.update(row).unwrap(), expected, 1e-11);
        }
        assert_near(&[filter.log_likelihood()], &[score], 1e-12);
        assert_near(
            Filter::after(&engine, model, &data).unwrap().probabilities(),
            &expected[59],
            1e-11,
        );
    }
}

#[test]
fn a_state_whose_share_underflows_can_come_back() {
    let (model, engine) = (left_to_right(), Engine::new());
    let mut filter = Filter::after(&engine, model.clone(), &symbols(&[[0; 500]])).unwrap();
    for _ in 0..500 {
        filter.update(&[0.0]).unwrap();
    }
    assert_eq!(filter.probabilities(), [0.0, 1.0]);
    assert_eq!(filter.update(&[1.0]).unwrap(), [1.0, 0.0]);
    let data = symbols(&[[&[0; 1000][..], &[1]].concat()]);
    assert_eq!(engine.sample_paths(&model, &data, 3, 0).unwrap(), [0; 3003]);
}

#[test]
fn a_bad_row_is_named_and_changes_nothing() {
    let mut model = left_to_right();
    model.chain.start = vec![0.0, 1.0];
    let mut filter = Filter::new(model).unwrap();
    filter.update(&[0.0]).unwrap();
    assert!(matches!(filter.update(&[1.0]), Err(Error::Impossible { position: 1, .. })));
    assert!(matches!(filter.update(&[2.0]), Err(Error::InvalidObservation { position: 1, .. })));
    assert!(matches!(filter.update(&[]), Err(Error::Shape { .. })));
    assert!(
        filter.restore(&[f64::NAN, 0.0], 1, 0.0).is_err() && filter.forecast(usize::MAX).is_err()
    );
    assert_eq!((filter.n_rows(), filter.probabilities()), (1, &[0.0, 1.0][..]));
}

#[test]
fn paths_are_drawn_from_the_posterior_on_any_number_of_threads() {
    let (sequences, draws) = ([&[0, 1, 0, 0][..], &[1, 0]], 40_000);
    for model in [coins(), ending(), left_to_right()] {
        let draw = |threads| {
            Engine::new().with_threads(threads).sample_paths(&model, &symbols(&sequences), draws, 7)
        };
        let paths = draw(1).unwrap();
        assert_eq!(paths, draw(3).unwrap());
        for (sequence, rows) in sequences.iter().zip([0..4, 4..6]) {
            let all = enumerate(&model, sequence);
            let total: f64 = all.iter().map(|(_, weight)| weight).sum();
            for (path, weight) in all {
                let same = |drawn: &&[u16]| {
                    drawn[rows.clone()].iter().zip(&path).all(|(&a, &b)| usize::from(a) == b)
                };
                assert_frequency(paths.chunks(6).filter(same).count(), draws, weight / total);
            }
        }
    }
}
