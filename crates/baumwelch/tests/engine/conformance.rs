//! The engine equals the plain recursions on ordinary models of every size and length.

use baumwelch::emission::Categorical;
use baumwelch::emission::LogLikelihoods;
use baumwelch::{Dataset, Engine, Error, Hmm, Matrix, Observations};
use rand::RngExt;

use crate::cases::*;
use crate::oracle::{Oracle, assert_close, check};

#[test]
fn every_number_of_states_up_to_70() {
    for states in 1..=70 {
        let lengths = [1, 2, 33, 70, 5, 9, 17, 3, 8, 260];
        check(
            &format!("{states} states"),
            &dense(states, 5, states as u64),
            &noise(5, &lengths, 1),
        );
    }
}

#[test]
fn lengths_around_every_block_size() {
    for (states, largest) in [(2, 14), (3, 13), (8, 12), (13, 11)] {
        let model = dense(states, 4, 2);
        for length in
            (1..=largest).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1])
        {
            check(&format!("{states} states, {length} rows"), &model, &noise(4, &[length], 3));
        }
    }
}

#[test]
fn sequences_that_end_around_a_window() {
    // With 8 states a window is 768 steps, and a chain that never forgets leaves these uncut.
    let model = model(8, 4, 0.01, 4, sticky(8, 1e-9));
    let lengths = [767, 768, 769, 1535, 1536, 1537, 1600, 799, 800, 801, 31, 32, 33, 1];
    check("windows", &model, &noise(4, &lengths, 5));
}

#[test]
fn ragged_sequences_with_weights_and_end_probabilities() {
    for (states, seed) in [(2, 0), (5, 1), (11, 2)] {
        let (mut model, mut rng) = (dense(states, 6, seed), rng(seed));
        let end: Vec<f64> = (0..states)
            .map(|state| if state == 1 { 0.0 } else { rng.random_range(0.01..0.3) })
            .collect();
        for (row, end) in model.chain.transitions.rows_mut().zip(&end) {
            row.iter_mut().for_each(|entry| *entry *= 1.0 - end);
        }
        model.chain.end = Some(end);
        let lengths: Vec<usize> = (0..2200)
            .map(|index| if index == 7 { 6000 } else { rng.random_range(1..12) })
            .collect();
        let weights: Vec<f64> = (0..lengths.len())
            .map(|index| if index % 9 == 0 { 0.0 } else { rng.random_range(0.0..50.0) })
            .collect();
        check("ragged", &model, &noise(6, &lengths, seed).with_weights(weights).unwrap());
    }
}

#[test]
fn missing_symbols_in_every_storage() {
    let model = model(3, 4, 2.0, 6, sticky(3, 0.02));
    let mut symbols = emitted(&model, 9000, 7);
    symbols[2000..5500].fill(u8::MAX);
    symbols.iter_mut().step_by(7).for_each(|symbol| *symbol = u8::MAX);
    let present = || symbols.iter().map(|&symbol| (symbol != u8::MAX).then_some(symbol));
    let storages = [
        Observations::symbols(&symbols[..]),
        Observations::symbols(
            present().map(|symbol| symbol.map_or(u16::MAX, u16::from)).collect::<Vec<_>>(),
        ),
        Observations::symbols(
            present().map(|symbol| symbol.map_or(u32::MAX, u32::from)).collect::<Vec<_>>(),
        ),
        Observations::reals(
            present().map(|symbol| symbol.map_or(f64::NAN, f64::from)).collect::<Vec<_>>(),
            1,
        )
        .unwrap(),
    ];
    for observations in storages {
        check("missing", &model, &Dataset::new(observations).unwrap());
    }
}

#[test]
fn known_states_and_state_priors() {
    for (states, rows) in [(3, 40), (4, 5000), (10, 3000)] {
        let (model, mut rng) = (dense(states, 4, 8), rng(9));
        let known: Vec<u8> = (0..rows)
            .map(|_| if rng.random_bool(0.2) { rng.random_range(0..states as u8) } else { u8::MAX })
            .collect();
        let priors = Matrix::from_fn(rows, states, |_, _| rng.random_range(0.01..3.0));
        let allowed = |row: usize, state: usize| {
            f64::from(known[row] == u8::MAX || usize::from(known[row]) == state)
        };
        let data = noise(4, &[rows - 9, 9], 10).with_known_states(&known[..]).unwrap();
        Oracle::new(&model, &data, allowed).check("known states", &model, &data);
        let data = data.with_state_priors(priors.values()).unwrap();
        Oracle::new(&model, &data, |row, state| allowed(row, state) * priors[row][state]).check(
            "state priors",
            &model,
            &data,
        );
    }
}

#[test]
fn one_dominant_symbol() {
    for (states, leave, lengths) in [
        (2, 0.05, &[9000][..]),
        (5, 0.01, &[7000, 1, 64, 65, 2500]),
        (10, 0.05, &[20_000]),
        (19, 1e-7, &[6000]),
        (35, 0.1, &[5000]),
    ] {
        let (model, mut rng) = (model(states, 4, 3.0, 11, sticky(states, leave)), rng(12));
        let mut busy = false;
        let mut symbol = || {
            busy ^= rng.random_bool(if busy { 0.2 } else { 0.01 });
            if busy { [0, 1, 3, u8::MAX][rng.random_range(0..4)] } else { 2 }
        };
        let data = dataset((0..lengths.iter().sum()).map(|_| symbol()).collect(), lengths);
        check(&format!("runs, {states} states"), &model, &data);
    }
}

#[test]
fn words_of_a_small_alphabet() {
    for (states, symbols) in [(2, 2), (3, 4), (4, 3), (7, 2), (9, 5), (20, 2), (35, 3)] {
        let model = dense(states, symbols, 40);
        let rows = 300_000 / states;
        let data = dataset(emitted(&model, rows, 41), &[1, 2, rows - 1004, 1001]);
        check(&format!("words, {states} states"), &model, &data);
    }
}

#[test]
fn an_impossible_symbol_is_found_at_any_place_in_a_word() {
    let emissions = Matrix::from_rows(&[[0.7, 0.3, 0.0], [0.4, 0.6, 0.0]]).unwrap();
    let model = Hmm::new(dense(2, 3, 42).chain, Categorical::new(emissions)).unwrap();
    for position in 500..508 {
        let mut symbols = emitted(&model, 1500, 43);
        symbols[position] = 2;
        let error = Engine::new().e_step(&model, &dataset(symbols, &[1500])).unwrap_err();
        assert!(matches!(error, Error::Impossible { position: at, .. } if at == position));
    }
}

#[test]
fn a_table_of_log_likelihoods_stands_in_for_any_emission() {
    let (model, data, engine) = (dense(6, 4, 13), noise(4, &[3000, 20], 14), Engine::new());
    let logs = engine.log_likelihoods(&model, &data).unwrap();
    let table = Dataset::new(Observations::reals(logs.values(), 6).unwrap())
        .unwrap()
        .with_lengths(&[3000, 20])
        .unwrap();
    let generic = Hmm::new(model.chain.clone(), LogLikelihoods { states: 6 }).unwrap();
    let mut posteriors = vec![0.0; logs.values().len()];
    let got = engine.e_step_with_posteriors(&generic, &table, &mut posteriors).unwrap();
    let want = engine.e_step(&model, &data).unwrap();
    assert_close("log-likelihood", &[got.log_likelihood], &[want.log_likelihood]);
    assert_close("transitions", got.transitions.values(), want.transitions.values());
    assert_close("posteriors", &posteriors, engine.posteriors(&model, &data).unwrap().values());
}

#[test]
fn exact_ties_go_to_the_lowest_state() {
    for (states, rows) in [(2, 5), (3, 50_000), (9, 20_000)] {
        let emission = baumwelch::emission::Categorical::blank(states, 3).unwrap();
        let model = Hmm::new(baumwelch::Chain::uniform(states).unwrap(), emission).unwrap();
        let (path, _) = Engine::new().viterbi(&model, &noise(3, &[rows], 15)).unwrap();
        assert!(path.iter().all(|&state| state == 0));
    }
}
