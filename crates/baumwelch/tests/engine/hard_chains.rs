//! Chains that do not forget, and data that drive scaled arithmetic out of range.

use baumwelch::emission::{Categorical, LogLikelihoods};
use baumwelch::{Chain, Dataset, Engine, Hmm, Isa, Matrix, Observations, Params};
use rand::RngExt;

use crate::cases::*;
use crate::oracle::{assert_close, check};

/// Both a few long sequences, which are cut, and many, which are not.
fn check_shapes(name: &str, model: &Hmm) {
    let name = format!("{name}, {} states", model.n_states());
    let long = 40_000 / model.n_states();
    check(&name, model, &dataset(emitted(model, long, 1), &[long]));
    check(&name, model, &noise(4, &[long, 3, long / 3], 2));
    check(&name, model, &noise(4, &[long / 20; 19], 3));
}

fn from_state_zero(mut model: Hmm) -> Hmm {
    model.chain.start.fill(0.0);
    model.chain.start[0] = 1.0;
    model
}

#[test]
fn left_to_right() {
    for states in [2, 5, 12, 40] {
        let shape = |from, to| if to == from { 1.0 } else { 0.003 * f64::from(to == from + 1) };
        check_shapes("left to right", &from_state_zero(model(states, 4, 4.0, 4, shape)));
    }
}

#[test]
fn one_way_through_states_in_any_order_on_data_that_go_back_and_forth() {
    for (states, contrast) in [(2, 1.0), (4, 2.0), (7, 5.0), (13, 5.0)] {
        let rank = |state: usize| (3 * state + 1) % states;
        let wandering = model(states, 4, contrast, 14, sticky(states, 0.002));
        let onward =
            |from, to| wandering.chain.transitions[from][to] * f64::from(rank(to) >= rank(from));
        let chain = Chain::new(wandering.chain.start.clone(), stochastic(states, states, onward));
        let data = dataset(emitted(&wandering, 60_000, 15), &[40, 59_000, 960]);
        check("one way", &Hmm { chain, ..wandering.clone() }, &data);
    }
}

#[test]
fn a_dead_end_among_many_states_whose_likelihoods_are_not_tabulated() {
    // Only state 0 explains the last row, and no state leads back to it: there is one path.
    let (rows, mut rng) = (6000, rng(16));
    for states in [12, 16, 21] {
        let chain = model(states, 4, 0.0, 17, |from, to| f64::from(to >= from)).chain;
        let mut logs = Matrix::from_fn(rows, states, |_, _| rng.random_range(-30.0..0.0));
        logs[rows - 1][1..].fill(f64::NEG_INFINITY);
        let moves = chain.start[0].ln() + (rows - 1) as f64 * chain.transitions[0][0].ln();
        let only_path = moves + logs.rows().map(|row| row[0]).sum::<f64>();
        let model = Hmm::new(chain, LogLikelihoods { states }).unwrap();
        let data = Dataset::new(Observations::reals(logs.into_values(), states).unwrap()).unwrap();
        for engine in Isa::available().into_iter().map(|isa| Engine::new().with_isa(isa)) {
            let counts = engine.e_step(&model, &data).unwrap();
            assert_close("score", &engine.scores(&model, &data).unwrap(), &[only_path]);
            assert_close("log-likelihood", &[counts.log_likelihood], &[only_path]);
            assert_close("visits", &counts.visits()[..2], &[rows as f64, 0.0]);
        }
    }
}

#[test]
fn rows_after_an_astronomical_outlier_keep_their_digits() {
    let transitions =
        Matrix::from_rows(&[[0.9, 0.1, 0.0], [0.2, 0.8, 0.0], [0.1, 0.1, 0.8]]).unwrap();
    let chain = Chain::new(vec![0.5, 0.5, 0.0], transitions);
    let model = Hmm::new(chain, LogLikelihoods { states: 3 }).unwrap();
    // At the second row only the unreachable state does well, and state 1 far outdoes state 0.
    let posteriors = |depth: f64| {
        let usual = |row: usize| [-0.3 * (row % 3) as f64, -0.4, -1.0];
        let logs =
            (0..12).flat_map(|row| if row == 1 { [-2.0 * depth, -depth, 0.0] } else { usual(row) });
        let data = Dataset::new(Observations::reals(Vec::from_iter(logs), 3).unwrap()).unwrap();
        Engine::new().posteriors(&model, &data).unwrap().into_values()
    };
    assert_close("all rows", &posteriors(1e14), &posteriors(2000.0));
    // At this depth no logarithm has room for the move into that row, so the first row is left out.
    assert_close("later rows", &posteriors(1e30)[3..], &posteriors(2000.0)[3..]);
}

#[test]
fn periodic() {
    for states in [2, 3, 6, 15] {
        check_shapes(
            "cycle",
            &model(states, 4, 0.2, 5, |from, to| f64::from(to == (from + 1) % states)),
        );
        let alternating = model(states, 4, 1.0, 6, |from, to| ((from + to) % 2) as f64);
        check_shapes("alternating", &from_state_zero(alternating));
    }
}

#[test]
fn reducible() {
    for states in [2, 4, 10] {
        for contrast in [0.05, 5.0] {
            check_shapes(
                "two islands",
                &model(states, 4, contrast, 7, |from, to| f64::from(from % 2 == to % 2)),
            );
        }
    }
}

#[test]
fn nearly_stuck() {
    for states in [2, 7, 20] {
        for (leave, contrast) in
            [(1e-4, 0.1), (1e-12, 0.02), (1e-100, 2.0), (1e-250, 6.0), (1e-315, 6.0)]
        {
            check_shapes(
                &format!("leaving at {leave:e}"),
                &model(states, 4, contrast, 8, sticky(states, leave)),
            );
        }
    }
}

#[test]
fn banded() {
    let near = |from: usize, to: usize| f64::from(from.abs_diff(to) <= 1);
    check_shapes("banded", &model(30, 4, 3.0, 9, near));
}

#[test]
fn a_state_lost_to_underflow_that_becomes_the_only_explanation() {
    // State 1 falls to 1e-3000 of state 0, and then only it can emit symbol 2.
    let emissions = Matrix::from_rows(&[[0.999, 0.001, 0.0], [0.001, 0.5, 0.499]]).unwrap();
    let chain = Chain::new(vec![0.5, 0.5], Matrix::from_rows(&[[1.0, 0.0], [0.0, 1.0]]).unwrap());
    let model = Hmm::new(chain, Categorical::new(emissions)).unwrap();
    let symbols = [vec![0; 1000], vec![2], vec![0; 1000], vec![1; 30]].concat();
    check("late evidence", &model, &dataset(symbols, &[2001, 30]));
}

#[test]
fn an_outlier_that_only_an_unreachable_state_explains() {
    let emissions =
        Matrix::from_rows(&[[0.6, 0.4, 1e-310], [0.3, 0.7, 1e-305], [0.0, 0.0, 1.0]]).unwrap();
    let transitions =
        Matrix::from_rows(&[[0.9, 0.1, 0.0], [0.2, 0.8, 0.0], [0.1, 0.1, 0.8]]).unwrap();
    let mut model =
        Hmm::new(Chain::new(vec![0.5, 0.5, 0.0], transitions), Categorical::new(emissions))
            .unwrap();
    let mut symbols = emitted(&model, 6000, 10);
    symbols[3333] = 2;
    let data = dataset(symbols, &[100, 5900]);
    check("outlier", &model, &data);

    let before = model.clone();
    let report =
        model.m_step(&Engine::new().e_step(&before, &data).unwrap(), Params::all()).unwrap();
    assert_eq!(report.unvisited, [2]);
    assert_eq!(model.chain.transitions[2], before.chain.transitions[2]);
    assert_eq!((model.chain.start[2], model.chain.transitions[0][2]), (0.0, 0.0));
}

#[test]
fn an_unreachable_state_that_fits_better_gets_no_visits() {
    let emissions = Matrix::from_rows(&[[0.1, 0.9], [0.2, 0.8], [0.9, 0.1]]).unwrap();
    let transitions =
        Matrix::from_rows(&[[0.9, 0.1, 0.0], [0.2, 0.8, 0.0], [0.05, 0.05, 0.9]]).unwrap();
    let model = Hmm::new(Chain::new(vec![0.5, 0.5, 0.0], transitions), Categorical::new(emissions))
        .unwrap();
    // The longer the run of zeros, the more the floor under state 2 grows.
    for rows in (1..400).step_by(7) {
        let counts = Engine::new().e_step(&model, &dataset(vec![0; rows], &[rows])).unwrap();
        assert_eq!((counts.visits()[2], counts.emissions[0][4]), (0.0, 0.0), "{rows} rows");
        assert!((counts.visits().iter().sum::<f64>() - rows as f64).abs() < 1e-9);
    }
}

#[test]
fn a_stretch_without_evidence_in_a_chain_that_otherwise_forgets() {
    for (states, gap) in [(3, 2500), (3, 14_000), (12, 2500), (12, 9000)] {
        let model = model(states, 4, 6.0, 11, sticky(states, 1e-3));
        let mut symbols: Vec<u8> = (0..30_000).map(|row| (row * 7 / 3 % 4) as u8).collect();
        // The probe looks at eight places; the gap is everywhere else in a stretch of the data.
        (3000..3000 + gap).filter(|row| row % 3600 > 700).for_each(|row| symbols[row] = u8::MAX);
        check("gap", &model, &dataset(symbols, &[30_000]));
    }
}

#[test]
fn a_cycle_in_which_every_path_ties() {
    let model = model(3, 4, 0.0, 12, |from, to| f64::from(to == (from + 1) % 3));
    let chain = Chain::new(vec![1.0 / 3.0; 3], model.chain.transitions.clone());
    check("tied cycle", &Hmm { chain, ..model }, &noise(4, &[20_003], 13));
}
