//! Chains with covariates or a stationary start, against enumeration and the plain recursions.

use baumwelch::plain::{Log, MaxPlus, Trellis};
use baumwelch::{Dataset, Engine, Filter, Hmm, Isa, Matrix};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::covariate_cases::*;
use crate::oracle::assert_close;

/// Random symbols, a tenth of them missing.
fn noise(lengths: &[usize], rng: &mut ChaCha8Rng) -> (Dataset<'static>, Matrix) {
    let given = covariates(lengths.iter().sum(), rng);
    let symbol =
        |_| if rng.random_bool(0.1) { f64::NAN } else { rng.random_range(0..SYMBOLS) as f64 };
    (dataset((0..given.n_rows()).map(symbol).collect(), &given, lengths), given)
}

/// The start and the transitions at a row, from their definitions.
fn by_definition(model: &Hmm, cells: &[f64]) -> (Vec<f64>, Vec<Vec<f64>>) {
    let (chain, states) = (&model.chain, model.n_states());
    let terms = [cells[0] - CENTRE, f64::from(cells[1] == 1.0), f64::from(cells[1] == 2.0)];
    let [of_moves, of_start] = [&chain.transition_effects, &chain.start_effects]
        .map(|it| it.as_ref().map(|it| &it.slopes));
    let tilted = |usual: &[f64], slopes: Option<&Matrix>, first: usize| {
        let effect = |to| {
            slopes.map_or(0.0, |it| it[first + to].iter().zip(terms).map(|(a, b)| a * b).sum())
        };
        let weights: Vec<f64> = (0..states).map(|to| usual[to] * f64::exp(effect(to))).collect();
        weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect::<Vec<_>>()
    };
    let moves: Vec<_> =
        (0..states).map(|from| tilted(&chain.transitions[from], of_moves, from * states)).collect();
    let mut start = tilted(&chain.start, of_start, 0);
    for _ in 0..5000 * usize::from(chain.stationary_start) {
        start = (0..states)
            .map(|to| (0..states).map(|from| start[from] * moves[from][to]).sum())
            .collect();
    }
    (start, moves)
}

#[test]
fn every_chain_agrees_with_enumeration() {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    for (form, states) in
        FORMS.into_iter().flat_map(|form| (1..=4).map(move |states| (form, states)))
    {
        let (model, rows) = (model(states, form, 1.0, 0.5, rng), 6);
        let (data, given) = noise(&[rows], rng);
        let logs = Engine::new().log_likelihoods(&model, &data).unwrap();
        let chains: Vec<_> = given.rows().map(|cells| by_definition(&model, cells)).collect();
        let (mut total, mut best) = (0.0, (0.0, Vec::new()));
        let (mut posteriors, mut moves) =
            (Matrix::filled(rows, states, 0.0), Matrix::filled(states, states, 0.0));
        for number in 0..states.pow(rows as u32) {
            let path: Vec<usize> =
                (0..rows).map(|row| number / states.pow(row as u32) % states).collect();
            let entering = |row: usize| {
                if row == 0 {
                    chains[0].0[path[0]]
                } else {
                    chains[row].1[path[row - 1]][path[row]]
                }
            };
            let weight: f64 =
                (0..rows).map(|row| entering(row) * logs[row][path[row]].exp()).product();
            total += weight;
            (0..rows).for_each(|row| posteriors[row][path[row]] += weight);
            path.windows(2).for_each(|pair| moves[pair[0]][pair[1]] += weight);
            best = if weight > best.0 { (weight, path) } else { best };
        }
        let [posteriors, moves] =
            [posteriors, moves].map(|table| table.map(|weight| weight / total));
        for engine in Isa::available().into_iter().map(|isa| Engine::new().with_isa(isa)) {
            assert_close("score", &[engine.score(&model, &data).unwrap()], &[total.ln()]);
            assert_close(
                "posteriors",
                engine.posteriors(&model, &data).unwrap().values(),
                posteriors.values(),
            );
            assert_close(
                "moves",
                engine.e_step(&model, &data).unwrap().transitions.values(),
                moves.values(),
            );
            assert_close("best path", &[engine.viterbi(&model, &data).unwrap().1], &[best.0.ln()]);
        }
        assert_close("trellis", &[Trellis::of(&model, &data).unwrap()[0].total().0], &[total.ln()]);

        let (mut filter, symbols) =
            (Filter::new(model.clone()).unwrap(), data.parts()[0].to_matrix());
        for row in 0..rows {
            filter.update(&[&symbols[row], &given[row]].concat()).unwrap();
        }
        assert_close("live filter", &[filter.log_likelihood()], &[total.ln()]);
        let ahead = (0..states).map(|to| {
            (0..states).map(|from| posteriors[rows - 1][from] * chains[0].1[from][to]).sum()
        });
        assert_close(
            "forecast",
            &filter.forecast_given(&given).unwrap().states[0],
            &Vec::from_iter(ahead),
        );

        let count = 4000;
        let paths = Engine::new().sample_paths(&model, &data, count, 0).unwrap();
        for row in 0..rows {
            let share =
                paths.chunks(rows).filter(|path| path[row] == 0).count() as f64 / count as f64;
            assert!(
                (share - posteriors[row][0]).abs() < 0.04,
                "{form:?}: sampled paths at row {row}"
            );
        }
    }
}

/// Long sequences are cut at seams. A chain that seldom moves does not forget, and steep slopes with
/// known states need logarithms.
#[test]
fn long_and_hard_sequences_agree_with_the_plain_recursions() {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    let cases = [
        (2, 1.0, 0.2),
        (3, 1.0, 0.2),
        (4, 1.0, 1e-9),
        (9, 0.5, 1e-9),
        (10, 1.0, 0.1),
        (3, 90.0, 1e-3),
        (2, 90.0, 1e-3),
    ];
    for ((states, steepness, leaving), form) in
        cases.into_iter().zip([0, 2, 4, 2, 1, 2, 0].map(|it| FORMS[it]))
    {
        let (model, lengths) =
            (model(states, form, steepness, leaving, rng), [1, 30_000 / states, 2, 70, 333]);
        let mut data = noise(&lengths, rng).0;
        if steepness > 1.0 {
            let known = (0..data.n_rows())
                .map(|row| if row % 1000 < 990 { u8::MAX } else { row as u8 % 2 });
            data = data.clone().with_known_states(known.collect::<Vec<_>>()).unwrap();
        }
        let (mut scores, mut posteriors, mut moves) =
            (Vec::new(), Vec::new(), vec![0.0; states * states]);
        let trellises = Trellis::of(&model, &data).unwrap();
        let shares = |logs: &[Log]| {
            let top = logs.iter().fold(f64::MIN, |top, log| top.max(log.0));
            let total: f64 = logs.iter().map(|log| (log.0 - top).exp()).sum();
            logs.iter().map(|log| (log.0 - top).exp() / total).collect::<Vec<_>>()
        };
        for trellis in &trellises {
            scores.push(trellis.total().0);
            posteriors.extend(trellis.state_marginals().chunks(states).flat_map(shares));
            for pairs in trellis.pair_marginals() {
                moves.iter_mut().zip(shares(&pairs)).for_each(|(sum, share)| *sum += share);
            }
        }
        let best: f64 =
            trellises.iter().map(|it| it.map(|log| MaxPlus(log.0)).viterbi().unwrap().1).sum();
        for engine in Isa::available().into_iter().map(|isa| Engine::new().with_isa(isa)) {
            let what = |part| format!("{part} of {states} states, slopes to {steepness}");
            assert_close(&what("scores"), &engine.scores(&model, &data).unwrap(), &scores);
            assert_close(
                &what("posteriors"),
                engine.posteriors(&model, &data).unwrap().values(),
                &posteriors,
            );
            let statistics = engine.e_step(&model, &data).unwrap();
            assert_close(&what("moves"), statistics.transitions.values(), &moves);
            assert_eq!(engine.clone().with_threads(1).e_step(&model, &data).unwrap(), statistics);
            let (path, log) = engine.viterbi(&model, &data).unwrap();
            let of_path = |(trellis, rows): (&Trellis<Log>, std::ops::Range<usize>)| {
                trellis
                    .path_weight(&Vec::from_iter(path[rows].iter().map(|&it| usize::from(it))))
                    .unwrap()
                    .0
            };
            assert_close(
                &what("best path"),
                &[log, trellises.iter().zip(data.sequences()).map(of_path).sum()],
                &[best; 2],
            );
        }
    }
}

#[test]
fn combinations_without_meaning_are_refused() {
    let refuses = |form: Form, edit: &dyn Fn(&mut Hmm), message: &str| {
        let mut model = model(2, form, 1.0, 0.5, &mut ChaCha8Rng::seed_from_u64(6));
        edit(&mut model);
        let error = model.validate().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    };
    let ends = |model: &mut Hmm| {
        (model.chain.transitions, model.chain.end) =
            (Matrix::filled(2, 2, 0.4), Some(vec![0.2; 2]));
    };
    let never_moves = Matrix::from_fn(2, 2, |from, to| f64::from(from == to));
    refuses(FORMS[0], &ends, "no row follows the end");
    refuses(FORMS[3], &ends, "no long run");
    refuses([false, true, true], &|_| {}, "no covariates of its own");
    refuses(
        FORMS[3],
        &|it| it.chain.transitions = never_moves.clone(),
        "depends on the first state",
    );
    refuses(
        FORMS[3],
        &|it| it.fixed = vec!["start".parse().unwrap()],
        "follows from the transitions",
    );
    refuses(
        FORMS[0],
        &|it| it.shared = vec!["transitions".parse().unwrap()],
        "transitions of its own",
    );
    refuses(
        FORMS[0],
        &|it| it.chain.transition_effects.as_mut().unwrap().slopes[0][0] = 1.0,
        "must be 0",
    );
    refuses(FORMS[1], &|it| it.covariates.truncate(1), "\"kind\" is not among");
}

#[test]
fn a_saved_model_opens_and_scores_the_same() {
    let model =
        Hmm::from_json(include_str!("../families/version-3-chain-covariates.json")).unwrap();
    assert_eq!(Hmm::from_json(&model.to_json().unwrap()).unwrap(), model);
    // At x = 12 and kind = b, the odds of leaving are 1/4 × e and 1 × e⁻², and only state 1 emits 1.
    let (leave, back) = (1.0 / (1.0 + 4.0 / 1f64.exp()), 1.0 / (1.0 + 2f64.exp()));
    let data = dataset(vec![0.0, 1.0], &Matrix::from_rows(&[[12.0, 1.0]; 2]).unwrap(), &[2]);
    assert_close(
        "score",
        &[Engine::new().score(&model, &data).unwrap()],
        &[(back / (leave + back) * leave).ln()],
    );
}
