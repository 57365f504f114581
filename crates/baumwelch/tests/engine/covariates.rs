//! Chains with covariates or a stationary start, against enumeration and the plain recursions.

use baumwelch::emission::{Categorical, Poisson};
use baumwelch::plain::{Log, MaxPlus, Trellis};
use baumwelch::{
    Chain, Covariate, Dataset, Engine, Filter, Hmm, Isa, Matrix, Observations, Online, Params,
    Simulation, Training,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::oracle::assert_close;

const SYMBOLS: usize = 3;
/// The centre of the covariate that holds numbers.
const CENTRE: f64 = 10.0;

/// Whether a chain has transition covariates, start covariates and a stationary start.
type Form = [bool; 3];
const FORMS: [Form; 5] = [
    [true, false, false],
    [false, true, false],
    [true, true, false],
    [false, false, true],
    [true, false, true],
];

fn distributions(
    rows: usize,
    columns: usize,
    rng: &mut ChaCha8Rng,
    weight: impl Fn(usize, usize) -> f64,
) -> Matrix {
    let table = Matrix::from_fn(rows, columns, |i, j| weight(i, j) * rng.random_range(0.2..1.0));
    Matrix::from_fn(rows, columns, |i, j| table[i][j] / table[i].iter().sum::<f64>())
}

/// A random model with slopes up to `steepness`, whose moves between states weigh `leaving`.
/// From three states, one move is impossible and one state is never stayed in.
fn model(
    states: usize,
    [moves, start, stationary]: Form,
    steepness: f64,
    leaving: f64,
    rng: &mut ChaCha8Rng,
) -> Hmm {
    let weight = |from, to| match (from, to) {
        (0, 2) | (2, 2) => 0.0,
        _ if from == to => 1.0,
        _ => leaving,
    };
    let transitions = distributions(states, states, rng, weight);
    let chain = Chain::new(distributions(1, states, rng, |_, _| 1.0).into_values(), transitions);
    let mut model =
        Hmm::new(chain, Categorical::new(distributions(states, SYMBOLS, rng, |_, _| 1.0))).unwrap();
    let levels = ["a", "b", "c"].map(String::from).into();
    model.covariates = vec![
        Covariate { centre: Some(CENTRE), ..Covariate::number("x") },
        Covariate::text("kind", levels),
    ];
    let names = |is_used: bool| {
        Vec::from_iter(["x", "kind"].map(String::from).into_iter().filter(|_| is_used))
    };
    model = model
        .with_transition_covariates(&names(moves))
        .unwrap()
        .with_start_covariates(&names(start))
        .unwrap();
    model.chain.stationary_start = stationary;
    let mut draw =
        |slopes: &mut [f64]| slopes.fill_with(|| steepness * rng.random_range(-1.0..1.0));
    for (row, slopes) in
        model.chain.transition_effects.iter_mut().flat_map(|it| it.slopes.rows_mut()).enumerate()
    {
        let (from, to) = (row / states, row % states);
        if from != to && weight(from, to) > 0.0 && (from, to) != (2, 0) {
            draw(slopes);
        }
    }
    model.chain.start_effects.iter_mut().flat_map(|it| it.slopes.rows_mut().skip(1)).for_each(draw);
    model
}

fn covariates(rows: usize, rng: &mut ChaCha8Rng) -> Matrix {
    Matrix::from_fn(rows, 2, |_, column| match column {
        0 => CENTRE + rng.random_range(-2.0..2.0),
        _ => f64::from(rng.random_range(0..3)),
    })
}

fn dataset(symbols: Vec<f64>, covariates: &Matrix, lengths: &[usize]) -> Dataset<'static> {
    let data = Dataset::new(Observations::narrowest(symbols, 1).unwrap()).unwrap();
    let covariates =
        Observations::reals(covariates.values().to_vec(), covariates.n_columns()).unwrap();
    data.with_lengths(lengths).unwrap().with_covariates(covariates).unwrap()
}

/// Random symbols, a tenth of them missing.
fn noise(lengths: &[usize], rng: &mut ChaCha8Rng) -> (Dataset<'static>, Matrix) {
    let given = covariates(lengths.iter().sum(), rng);
    let symbol =
        |_| if rng.random_bool(0.1) { f64::NAN } else { rng.random_range(0..SYMBOLS) as f64 };
    (dataset((0..given.n_rows()).map(symbol).collect(), &given, lengths), given)
}

/// Sequences of these lengths drawn from a model.
fn simulated(model: &Hmm, given: &Matrix, lengths: &[usize]) -> Dataset<'static> {
    let (mut simulation, mut cells) = (Simulation::given(model, given, 1).unwrap(), Vec::new());
    for &length in lengths {
        cells.extend(simulation.take(length).unwrap().rows.values());
        simulation.restart(None).unwrap();
    }
    dataset(cells, given, lengths)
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
