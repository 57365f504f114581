//! Chains with durations, against enumeration and against a sum over every possible stay.

use baumwelch::DurationLaw::{self, *};
use baumwelch::emission::{CovarianceType, Gaussian, LogLikelihoods};
use baumwelch::{
    Chain, Dataset, Engine, Error, Filter, Hmm, Isa, Matrix, Observations, Params, Training,
};
use rand::RngExt;

use crate::cases::{Rng, assert_close, opened_whole, rng};
use crate::gradient::assert_gradient;

const MIXES: [&[DurationLaw]; 5] = [
    &[Poisson, Poisson],
    &[NegativeBinomial, NegativeBinomial, NegativeBinomial],
    &[Gamma, Geometric],
    &[Free, Free],
    &[Free, Gamma, Poisson],
];

fn shares(count: usize, rng: &mut Rng) -> Vec<f64> {
    let weights = Vec::from_iter((0..count).map(|_| rng.random_range(0.1..1.0)));
    weights.iter().map(|it| it / weights.iter().sum::<f64>()).collect()
}

fn plain_chain(states: usize, rng: &mut Rng) -> Chain {
    let moves = Vec::from_iter((0..states).map(|_| shares(states, rng)));
    Chain::new(shares(states, rng), Matrix::from_rows(&moves).unwrap())
}

/// Random parameters, with stays of about this `length`.
fn chain(laws: &[DurationLaw], length: f64, rng: &mut Rng) -> Chain {
    let mut chain = plain_chain(laws.len(), rng).with_durations(laws).unwrap();
    let durations = chain.durations.as_mut().unwrap();
    durations.means =
        durations.means.map(|it| it.min(1.0).ceil() * length * rng.random_range(0.3..1.5));
    durations.shapes = durations.shapes.map(|it| it * rng.random_range(-2.5..3.0f64).exp());
    // The sums in `log_law` must reach the end of the tail.
    durations.shapes = durations.shapes.map(|it| it.max(it.min(1.0).ceil() * length / 900.0));
    let hazards = durations.hazards.n_rows();
    if hazards > 0 {
        let mut hazard = |state: usize| f64::from(laws[state] == Free) * rng.random_range(0.1..0.9);
        durations.hazards = Matrix::from_fn(hazards, 11, |state, _| hazard(state) / length.sqrt());
    }
    chain
}

/// Unit normals whose means are `apart`.
fn model(chain: Chain, apart: f64) -> Hmm {
    let states = chain.start.len();
    let mut gaussian = Gaussian::blank(states, 1, CovarianceType::Diagonal).unwrap();
    gaussian.means = Matrix::from_fn(states, 1, |state, _| apart * state as f64);
    Hmm::new(chain, gaussian).unwrap()
}

fn reals(values: Vec<f64>) -> Dataset<'static> {
    Dataset::new(Observations::reals(values, 1).unwrap()).unwrap()
}

/// The logarithm of the probability of each stay up to 60,000 rows, straight from the definition.
fn log_law(chain: &Chain, state: usize) -> Vec<f64> {
    let (it, stay) = (chain.durations.as_ref().unwrap(), chain.transitions[state][state]);
    let log = |rows: usize| {
        let (count, gamma) = (rows as f64 - 1.0, libm::lgamma);
        match it.laws[state] {
            Geometric => count * stay.ln() + (1.0 - stay).ln(),
            Poisson => count * it.means[state][0].ln() - gamma(count + 1.0),
            NegativeBinomial => {
                let (mean, size) = (it.means[state][0], it.shapes[state][0]);
                gamma(count + size) - gamma(count + 1.0) + count * (mean / (mean + size)).ln()
            }
            Gamma => {
                let (mean, shape) = (it.means[state][0], it.shapes[state][0]);
                (shape - 1.0) * (count + 1.0).ln() - (count + 1.0) * shape / mean
            }
            Free => {
                let row = &it.hazards[state];
                let earlier = &row[..(rows - 1).min(row.len() - 1)];
                let later = (rows - 1 - earlier.len()) as f64 * (1.0 - row[row.len() - 1]).ln();
                earlier.iter().map(|it| (1.0 - it).ln()).sum::<f64>()
                    + later
                    + row[earlier.len()].ln()
            }
        }
    };
    let logs = Vec::from_iter((1..=60_000).map(log));
    let total = log_sum(&logs);
    logs.into_iter().map(|log| log - total).collect()
}

fn log_sum(logs: &[f64]) -> f64 {
    crate::oracle::log_sum(logs.iter().copied())
}

/// For each state, the logarithms of the probability and of the survival of the first lengths.
fn log_laws(chain: &Chain, longest: usize) -> Vec<[Vec<f64>; 2]> {
    let of_state = |state| {
        let law = log_law(chain, state);
        let mut survival = vec![log_sum(&law[longest..]); longest + 1];
        (0..longest).rev().for_each(|at| survival[at] = log_sum(&[survival[at + 1], law[at]]));
        [law[..longest].to_vec(), survival]
    };
    (0..chain.start.len()).map(of_state).collect()
}

fn jump(chain: &Chain, from: usize, to: usize) -> f64 {
    f64::from(from != to) * chain.transitions[from][to] / (1.0 - chain.transitions[from][from])
}

/// Every path through the first `rows` of these log-likelihoods, with its probability.
fn enumerate(
    chain: &Chain,
    laws: &[[Vec<f64>; 2]],
    logs: &Matrix,
    rows: usize,
) -> Vec<(Vec<usize>, f64)> {
    let states = chain.start.len();
    let weigh = |number: usize| {
        let path = Vec::from_iter((0..rows as u32).map(|row| number / states.pow(row) % states));
        let stays = Vec::from_iter(path.chunk_by(|a, b| a == b));
        let mut log =
            chain.start[path[0]].ln() + (0..rows).map(|it| logs[it][path[it]]).sum::<f64>();
        for (index, stay) in stays.iter().enumerate() {
            let next = stays.get(index + 1);
            log += laws[stay[0]][usize::from(next.is_none())][stay.len() - 1];
            log += next.map_or(0.0, |next| jump(chain, stay[0], next[0]).ln());
        }
        (path, log.exp())
    };
    (0..states.pow(rows as u32)).map(weigh).collect()
}

fn marginal(paths: &[(Vec<usize>, f64)], row: usize, states: usize) -> Vec<f64> {
    let total: f64 = paths.iter().map(|it| it.1).sum();
    let share = |state| paths.iter().filter(|it| it.0[row] == state).map(|it| it.1 / total).sum();
    (0..states).map(share).collect()
}

#[test]
fn small_cases_equal_enumeration() {
    let (rng, engine) = (&mut rng(1), Engine::new());
    for (laws, rows) in MIXES.into_iter().flat_map(|laws| [1, 4, 8, 9].map(|rows| (laws, rows))) {
        let (model, states, context) =
            (model(chain(laws, 3.0, rng), 1.0), laws.len(), &format!("{laws:?}, {rows} rows"));
        let mut cells = model.sample(rows + 1, 3).unwrap().rows.into_values();
        (cells[rows / 3], cells[rows]) = (f64::NAN, f64::NAN);
        let (data, logs) = (
            reals(cells[..rows].to_vec()),
            engine.log_likelihoods(&model, &reals(cells.clone())).unwrap(),
        );
        let laws = log_laws(&model.chain, rows + 1);
        let paths = |rows| enumerate(&model.chain, &laws, &logs, rows);
        let all = paths(rows);
        let total: f64 = all.iter().map(|it| it.1).sum();
        assert_close(&[engine.score(&model, &data).unwrap()], &[total.ln()], 1e-11, context);

        let (posteriors, mut filtered) =
            (engine.posteriors(&model, &data).unwrap(), vec![0.0; rows * states]);
        engine.filter_into(&model, &data, &mut filtered).unwrap();
        let mut live = Filter::new(model.clone()).unwrap();
        for row in 0..rows {
            assert_close(&posteriors[row], &marginal(&all, row, states), 1e-11, context);
            let want = marginal(&paths(row + 1), row, states);
            assert_close(&filtered[row * states..][..states], &want, 1e-11, context);
            assert_close(live.update(&cells[row..=row]).unwrap(), &want, 1e-11, context);
        }
        assert_close(&[live.log_likelihood()], &[total.ln()], 1e-11, context);
        let ahead = Filter::after(&engine, model.clone(), &data).unwrap().forecast(1).unwrap();
        assert_close(&ahead.states[0], &marginal(&paths(rows + 1), rows, states), 1e-11, context);

        let (path, log) = engine.viterbi(&model, &data).unwrap();
        let best = all.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        assert_eq!(Vec::from_iter(path.into_iter().map(usize::from)), best.0, "{context}");
        assert_close(&[log], &[best.1.ln()], 1e-11, context);

        let mut moves = Matrix::filled(states, states, 0.0);
        for (path, weight) in &all {
            path.windows(2).for_each(|pair| moves[pair[0]][pair[1]] += weight / total);
        }
        assert_close(
            engine.e_step(&model, &data).unwrap().transitions.values(),
            moves.values(),
            1e-11,
            context,
        );

        let drawn = engine.sample_paths(&model, &data, 4000, 0).unwrap();
        let is_best =
            |path: &&[u16]| path.iter().map(|&it| usize::from(it)).eq(best.0.iter().copied());
        let share = drawn.chunks(rows).filter(is_best).count() as f64 / 4000.0;
        assert!((share - best.1 / total).abs() < 0.03, "{context}: {share}");
    }
}

/// The log-likelihood and the posteriors of some log-likelihoods, from a weight for every possible stay.
fn by_every_stay(chain: &Chain, logs: &Matrix) -> (f64, Matrix) {
    let (rows, states) = (logs.n_rows(), logs.n_columns());
    let laws = log_laws(chain, rows);
    // For each first row and state, each stay's weight by its length.
    let stays = |first: usize, state: usize| {
        let (mut sum, laws) = (0.0, &laws);
        (first..rows).map(move |last| {
            sum += logs[last][state];
            (last, sum + laws[state][usize::from(last + 1 == rows)][last - first])
        })
    };
    // The weight of what follows a stay's beginning, and its end.
    let (mut begun, mut ended) =
        (Matrix::filled(rows, states, 0.0), Matrix::filled(rows, states, 0.0));
    for first in (0..rows).rev() {
        for state in 0..states {
            begun[first][state] = log_sum(&Vec::from_iter(
                stays(first, state).map(|(last, log)| log + ended[last][state]),
            ));
        }
        for from in (0..states).filter(|_| first > 0) {
            ended[first - 1][from] = log_sum(&Vec::from_iter(
                (0..states).map(|to| jump(chain, from, to).ln() + begun[first][to]),
            ));
        }
    }
    let total = log_sum(&Vec::from_iter((0..states).map(|it| chain.start[it].ln() + begun[0][it])));
    let (mut entering, mut posteriors) =
        (Matrix::filled(rows + 1, states, f64::NEG_INFINITY), ended.map(|_| 0.0));
    (0..states).for_each(|state| entering[0][state] = chain.start[state].ln());
    for (first, state) in (0..rows).flat_map(|row| (0..states).map(move |state| (row, state))) {
        let mut later = 0.0;
        for (last, log) in Vec::from_iter(stays(first, state)).into_iter().rev() {
            let log = entering[first][state] + log;
            later += (log + ended[last][state] - total).exp();
            posteriors[last][state] += later;
            for to in 0..states {
                entering[last + 1][to] =
                    log_sum(&[entering[last + 1][to], log + jump(chain, state, to).ln()]);
            }
        }
    }
    (total, posteriors)
}

#[test]
fn dropping_stays_changes_no_answer() {
    let rng = &mut rng(2);
    // The lengths of the model's stays and of the data's, and the distance between the states.
    let kinds = [
        (8.0, 8.0, 0.3),
        (8.0, 8.0, 3.0),
        (2.0, 150.0, 6.0),
        (900.0, 20.0, 60.0),
        (200.0, 200.0, 1.0),
    ];
    for (laws, (length, seen, apart)) in
        MIXES.into_iter().flat_map(|laws| kinds.map(|it| (laws, it)))
    {
        let (chain, context) =
            (chain(laws, length, rng), &format!("{laws:?}, {length}, {seen}, {apart}"));
        let source = model(self::chain(laws, seen, rng), apart);
        let mut cells = source.sample(531, 0).unwrap().rows.into_values();
        cells[200] = 1e4;
        let mut logs = Engine::new().log_likelihoods(&source, &reals(cells)).unwrap();
        for row in logs.rows_mut() {
            let top = row.iter().fold(f64::MIN, |top, &log| top.max(log));
            row.iter_mut().for_each(|log| *log -= top);
        }
        logs[300][0] = f64::NEG_INFINITY;
        let (score, posteriors) = by_every_stay(&chain, &logs);
        let model = Hmm::new(chain, LogLikelihoods { states: laws.len() }).unwrap();
        let data =
            Dataset::new(Observations::reals(logs.values().to_vec(), laws.len()).unwrap()).unwrap();
        for isa in Isa::available() {
            let (engine, mut out) = (Engine::new().with_isa(isa), posteriors.values().to_vec());
            assert_close(
                &[engine.filter_into(&model, &data, &mut out).unwrap()],
                &[score],
                1e-11,
                context,
            );
            assert_close(
                &[engine.posteriors_into(&model, &data, &mut out).unwrap()],
                &[score],
                1e-11,
                context,
            );
            assert_close(&out, posteriors.values(), 1e-9, context);
            assert_eq!(out[300 * laws.len()], 0.0);
            assert_close(
                &[engine.e_step(&model, &data).unwrap().n_rows()],
                &[531.0],
                1e-10,
                context,
            );
        }
    }
}

#[test]
fn geometric_durations_reproduce_the_plain_model() {
    let (rng, engine) = (&mut rng(3), Engine::new());
    let mut chain = plain_chain(3, rng);
    for (state, row) in chain.transitions.rows_mut().enumerate() {
        row.iter_mut().for_each(|it| *it *= 0.1);
        row[state] += 0.9;
    }
    let plain = model(chain, 1.5);
    let data = plain
        .sample(3000, 0)
        .unwrap()
        .to_dataset(&plain)
        .unwrap()
        .with_lengths(&[2000, 1, 999])
        .unwrap();
    for laws in [&[NegativeBinomial][..], &[Gamma], &[Free], &[Gamma, Geometric, Free]] {
        let model =
            Hmm { chain: plain.chain.clone().with_durations(laws).unwrap(), ..plain.clone() };
        let same = |call: &dyn Fn(&Hmm) -> Vec<f64>| {
            assert_close(&call(&model), &call(&plain), 1e-10, &format!("{laws:?}"))
        };
        same(&|it| engine.scores(it, &data).unwrap());
        same(&|it| engine.posteriors(it, &data).unwrap().into_values());
        same(&|it| engine.viterbi(it, &data).unwrap().0.into_iter().map(f64::from).collect());
        same(&|it| engine.e_step(it, &data).unwrap().transitions.into_values());
        same(&|it| engine.e_step(it, &data).unwrap().emissions.concat());
        same(&|it| {
            Filter::after(&engine, it.clone(), &data)
                .unwrap()
                .forecast(30)
                .unwrap()
                .states
                .into_values()
        });
        same(&|it| it.chain.mean_stays().unwrap());
        same(&|it| it.chain.stationary().unwrap());
        same(&|it| it.chain.stay_probabilities(2, 50).unwrap());
    }
}

#[test]
fn the_gradient_equals_finite_differences() {
    let rng = &mut rng(4);
    for (laws, length) in MIXES.into_iter().flat_map(|laws| [(laws, 4.0), (laws, 300.0)]) {
        let model = model(chain(laws, length, rng), 1.0);
        let data = model.sample(120, 0).unwrap().to_dataset(&model).unwrap();
        let data =
            data.with_lengths(&[70, 1, 49]).unwrap().with_weights(vec![0.5, 2.0, 1.25]).unwrap();
        assert_gradient(&model, &data, rng, &format!("{laws:?}, {length}"));
    }
}

#[test]
fn a_default_fit_recovers_each_law_with_the_same_bits_on_any_threads() {
    let rng = &mut rng(5);
    for laws in MIXES {
        let truth = model(chain(laws, 12.0, rng), 3.0);
        let sample = |seed| truth.sample(600, seed).unwrap().to_dataset(&truth).unwrap();
        let data = Dataset::concat(&Vec::from_iter((0..10).map(sample))).unwrap();
        let blank = model(Chain::uniform(laws.len()).unwrap().with_durations(laws).unwrap(), 0.0);
        let [fit, again] = [1, 2].map(|threads| {
            Training::default()
                .fit(&Engine::new().with_threads(threads), blank.clone(), &data)
                .unwrap()
        });
        assert_eq!(fit, again);
        assert!(fit.history.windows(2).all(|pair| pair[1] > pair[0] - 1e-7));
        assert!(
            fit.log_likelihood.unwrap() > Engine::new().score(&truth, &data).unwrap(),
            "{laws:?}"
        );
        let [found, want] = [&fit.model, &truth].map(|it| it.chain.mean_stays().unwrap());
        assert_close(&found, &want, 0.3, &format!("{laws:?}"));
    }
}

#[test]
fn fixed_and_shared_parameters_hold() {
    let truth = model(chain(MIXES[1], 6.0, &mut rng(6)), 3.0);
    let data = truth.sample(2000, 0).unwrap().to_dataset(&truth).unwrap();
    let (fixed, shared) =
        (vec!["duration_means:1".parse().unwrap()], vec!["duration_shapes".parse().unwrap()]);
    let model = Hmm { fixed, shared, ..truth.clone() };
    assert_eq!(model.n_parameters(Params::DURATIONS), 3);
    let fit = Training::default().fit(&Engine::new(), model, &data).unwrap();
    let [found, given] = [&fit.model, &truth].map(|it| it.chain.durations.as_ref().unwrap());
    assert!(found.means[1] == given.means[1] && found.means[0] != given.means[0]);
    assert!(found.shapes[0] == found.shapes[1] && found.shapes[0] == found.shapes[2]);
    let (_, gradient) = Engine::new().gradient(&fit.model, &data).unwrap();
    assert!(gradient[3].values().iter().sum::<f64>().abs() * found.shapes[0][0] < 0.02);
}

#[test]
fn rows_that_are_only_lags_begin_no_stay() {
    let mut model = model(chain(&[Poisson, Poisson], 3.0, &mut rng(20)), 2.0);
    model.regress(0, &[], 2).unwrap();
    let (engine, values) = (Engine::new(), [0.3, 1.9, 0.1, 2.2]);
    let mut filter = Filter::after(&engine, model.clone(), &reals(values[..2].to_vec())).unwrap();
    for value in &values[2..] {
        filter.update(&[*value]).unwrap();
    }
    let score = engine.score(&model, &reals(values.to_vec())).unwrap();
    assert_close(&[filter.log_likelihood()], &[score], 1e-12, "score");
}

#[test]
fn an_impossible_stay_is_located() {
    let mut chain = Chain::uniform(2).unwrap().with_durations(&[Free]).unwrap();
    chain.durations.as_mut().unwrap().hazards = Matrix::from_rows(&[[0.0, 0.5, 1.0]; 2]).unwrap();
    let (model, engine) = (model(chain, 1.0), Engine::new());
    let known = vec![0u8, 0, 1, 1, 1, 0, 0, 1, 1, 0, 0, 0, 0, 1];
    let data =
        reals(vec![0.0; 14]).with_known_states(known).unwrap().with_lengths(&[2, 12]).unwrap();
    assert_eq!(engine.score(&model, &data).unwrap(), f64::NEG_INFINITY);
    for error in
        [engine.e_step(&model, &data).unwrap_err(), engine.viterbi(&model, &data).unwrap_err()]
    {
        assert!(matches!(error, Error::Impossible { sequence: 1, position: 10 }), "{error}");
    }
}

const VERSION_3: &str = include_str!("version-3-durations.json");

#[test]
fn the_model_file_holds_the_laws_and_refuses_what_does_not_suit_them() {
    let model = opened_whole(VERSION_3);
    for (old, new, reason) in [
        ("[0.0, 0.25, 0.75]", "[0.5, 0.25, 0.25]", "its move to itself must be 0"),
        ("[2.5]", "[0.0]", "needs a value from"),
        ("\"gamma\"", "\"poisson\"", "which no law has"),
        ("\"durations\"", "\"stationary_start\": true, \"durations\"", "a stationary start"),
    ] {
        let error = Hmm::from_json(&VERSION_3.replace(old, new)).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    assert!(
        model.into_variational().unwrap().validate().unwrap_err().to_string().contains("durations")
    );
}
