//! Chains in continuous time, against enumeration with another library's matrix exponential.

use baumwelch::emission::{Categorical, Poisson};
use baumwelch::plain::{Log, Trellis};
use baumwelch::{
    Chain, Covariate, Dataset, Engine, Filter, Given, Hmm, Isa, Matrix, Observations, Panel,
    Params, Simulation, Time, Training,
};
use nalgebra::DMatrix;
use rand::RngExt;

use crate::cases::{Rng, assert_close, rng};
use crate::gradient::assert_gradient;

/// Never change this file: it is what users have saved.
const SAVED: &str = include_str!("version-3-time.json");
const DEAD: usize = 2;

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

/// From no structure to all of it.
fn panels() -> [Panel; 4] {
    let free = Panel { time_column: "time".into(), ..Panel::default() };
    let recorded = Panel { recorded_column: Some("seen".into()), ..free.clone() };
    [
        free.clone(),
        Panel { moves: words("0-1 1-2"), first_state: Some("0".into()), ..free.clone() },
        Panel { exact_death: words("seen=2"), ..free },
        Panel {
            exact_death: words("2"),
            misclassified: words("all"),
            exact_first: true,
            ..recorded
        },
    ]
}

/// Three states that emit a symbol and a count, with intensities of about `pace`.
fn model(panel: &Panel, pace: f64, rng: &mut Rng) -> Hmm {
    let jumps = Matrix::from_fn(3, 3, |i, j| f64::from(i != j) * pace * rng.random_range(0.2..1.0));
    let chain = Chain::in_time(vec![0.5, 0.3, 0.2], Time::new("time", jumps)).unwrap();
    let symbols = Categorical::new(Matrix::from_fn(3, 3, |i, j| if i == j { 0.8 } else { 0.1 }));
    let counts = Poisson::new(Matrix::from_rows(&[[1.0], [6.0], [14.0]]).unwrap());
    let model = Hmm::unchecked(chain, vec![symbols.into(), counts.into()]);
    Hmm { column_names: words("seen count"), ..model }.with_time(panel).unwrap()
}

/// Rows of a symbol, a count and a time, and the lengths of their sequences.
struct Rows(Vec<[f64; 3]>, Vec<usize>);

impl Rows {
    fn drawn(model: &Hmm, lengths: &[usize], mut gap: impl FnMut() -> f64, seed: u64) -> Self {
        let mut all = Self(Vec::new(), Vec::new());
        for (seed, &length) in (seed << 20..).zip(lengths) {
            let mut now = 0.0;
            let times = Matrix::from_fn(length, 1, |_, _| {
                now += gap();
                now
            });
            let sample = Simulation::given(model, &times, seed).unwrap().take(length).unwrap();
            all.0.extend(sample.rows.rows().zip(&sample.times).map(|(it, &at)| [it[0], it[1], at]));
            all.1.push(sample.times.len());
        }
        all
    }

    /// The same, with some cells missing, and with counts at deaths, which must play no part.
    fn untidy(mut self, rng: &mut Rng) -> Self {
        for row in &mut self.0 {
            if row[1].is_nan() {
                row[1] = 999.0;
            } else if rng.random_bool(0.2) {
                row[rng.random_range(0..2)] = f64::NAN;
            }
        }
        self
    }

    fn data(&self) -> Dataset<'static> {
        let column = |at: usize| {
            Observations::narrowest(self.0.iter().map(|it| it[at]).collect(), 1).unwrap()
        };
        let data = Dataset::from_parts(vec![column(0), column(1)]).unwrap();
        data.with_lengths(&self.1).unwrap().with_covariates(column(2)).unwrap()
    }
}

fn generator(model: &Hmm) -> DMatrix<f64> {
    let time = model.chain.time.as_ref().unwrap();
    DMatrix::from_fn(3, 3, |i, j| if i == j { -time.exit_rate(i) } else { time.intensities[i][j] })
}

/// The weight of one path, from the definition.
fn weight(model: &Hmm, rows: &[[f64; 3]], path: &[usize]) -> f64 {
    let (time, generator) = (model.chain.time.as_ref().unwrap(), generator(model));
    let [symbols, rates] = [0, 1].map(|index| model.emissions[index].means());
    let mut weight = model.chain.start[path[0]];
    for (at, (&[symbol, count, now], &state)) in rows.iter().zip(path).enumerate() {
        let moves = |at: usize| (&generator * (now - rows[at - 1][2])).exp();
        if !time.deaths.is_empty() && (state == DEAD || symbol == DEAD as f64) {
            let is_death = at > 0 && state == DEAD && symbol == DEAD as f64;
            weight *= if is_death { (moves(at) * &generator)[(path[at - 1], DEAD)] } else { 0.0 };
            continue;
        }
        weight *= if at > 0 { moves(at)[(path[at - 1], state)].max(0.0) } else { 1.0 };
        weight *= match symbol.is_nan() {
            true => 1.0,
            false if at == 0 && time.exact_first => f64::from(symbol == state as f64),
            false => symbols[state][symbol as usize],
        };
        if !count.is_nan() {
            let rate = rates[state][0];
            weight *= (1..=count as u32).fold((-rate).exp(), |it, k| it * rate / f64::from(k));
        }
    }
    weight
}

#[test]
fn small_cases_equal_enumeration() {
    let rng = &mut rng(1);
    // The pace, and the unit of time. Long gaps are squared, and small units make densities large.
    let scales = [(0.3, 1.0), (6.0, 1.0), (1e7, 1e-7), (1e-8, 1e8)];
    for (seed, (panel, (pace, unit))) in (0..).zip(
        panels().iter().flat_map(|it| scales.repeat(3).into_iter().map(move |scale| (it, scale))),
    ) {
        let model = model(panel, pace, rng);
        let rows =
            Rows::drawn(&model, &[5], || unit * rng.random_range(0.0..2.0), seed).untidy(rng);
        let (data, length, context) = (rows.data(), rows.0.len(), &format!("{panel:?}, {pace}"));
        let (mut total, mut marginals, mut best) = (0.0, vec![0.0; 3 * length], 0.0_f64);
        for code in 0..3_usize.pow(length as u32) {
            let path = Vec::from_iter((0..length).map(|at| code / 3_usize.pow(at as u32) % 3));
            let weight = weight(&model, &rows.0, &path);
            path.iter().enumerate().for_each(|(at, state)| marginals[3 * at + state] += weight);
            (total, best) = (total + weight, best.max(weight));
        }
        marginals.iter_mut().for_each(|it| *it /= total);
        for engine in Isa::available().into_iter().map(|isa| Engine::new().with_isa(isa)) {
            let found =
                [engine.score(&model, &data).unwrap(), engine.viterbi(&model, &data).unwrap().1];
            assert_close(&found, &[total.ln(), best.ln()], 1e-8, context);
            assert_close(
                engine.posteriors(&model, &data).unwrap().values(),
                &marginals,
                1e-8,
                context,
            );
        }
        let mut filter = Filter::new(model.clone()).unwrap();
        rows.0.iter().for_each(|row| _ = filter.update(row).unwrap());
        let Log(plain) = Trellis::of(&model, &data).unwrap()[0].total();
        assert_close(&[filter.log_likelihood(), plain], &[total.ln(); 2], 1e-8, context);
        assert_close(filter.probabilities(), &marginals[3 * (length - 1)..], 1e-8, context);

        let by_row = Engine::new().row_log_likelihoods(&model, &data, Given::Past).unwrap();
        let ranked = Engine::new().likeliest_paths(&model, &data, 243).unwrap();
        let of_paths = ranked[0].iter().map(|it| it.log_probability.exp()).sum();
        assert_close(&[by_row.iter().sum(), of_paths], &[total.ln(), 1.0], 1e-8, context);

        let mut shares = vec![0.0; 3 * length];
        for (at, &state) in
            (0..length).cycle().zip(&Engine::new().sample_paths(&model, &data, 2000, 0).unwrap())
        {
            shares[3 * at + usize::from(state)] += 1.0 / 2000.0;
        }
        assert_close(&shares, &marginals, 0.04, context);
    }
}

#[test]
fn the_gradient_equals_finite_differences() {
    let rng = &mut rng(2);
    // Gaps that repeat are tabulated, and the others are not.
    for (panel, pace, repeats) in panels()
        .iter()
        .flat_map(|it| [(it, 0.1, false), (it, 0.1, true), (it, 4.0, false), (it, 4.0, true)])
    {
        let truth = model(panel, 0.1, rng);
        let gap =
            || if repeats { f64::from(rng.random_range(0..3)) } else { rng.random_range(0.0..3.0) };
        let mut rows = Rows::drawn(&truth, &[12; 60], gap, 0).untidy(rng);
        rows.0.iter_mut().filter(|_| repeats).for_each(|row| row[2] = row[2].ceil());
        let data = rows
            .data()
            .with_weights(Vec::from_iter((1..=60).map(|it| 0.01 * f64::from(it))))
            .unwrap();
        assert_gradient(
            &model(panel, pace, rng),
            &data,
            rng,
            &format!("{panel:?}, {pace}, {repeats}"),
        );
    }
}

#[test]
fn long_sequences_equal_the_plain_recursions_on_any_number_of_threads() {
    let rng = &mut rng(3);
    // The second has gaps over which staying is too unlikely for a double.
    for (panel, longest) in [(&panels()[0], 2.0), (&panels()[1], 0.001), (&panels()[0], 1e5)] {
        let model = model(panel, 0.3, rng);
        let data = Rows::drawn(&model, &[20_000, 1, 700], || rng.random_range(0.0..longest), 0)
            .untidy(rng)
            .data();
        let plain: f64 = Trellis::of(&model, &data).unwrap().iter().map(|it| it.total().0).sum();
        let [one, two] =
            [1, 2].map(|it| Engine::new().with_threads(it).e_step(&model, &data).unwrap());
        assert_close(&[one.log_likelihood], &[plain], 1e-11, &format!("{longest}"));
        assert_eq!(one, two);
    }
}

#[test]
fn a_stay_too_unlikely_for_a_double_is_still_possible() {
    let panel = Panel { recorded_column: Some("seen".into()), ..panels()[1].clone() };
    let model = model(&panel, 1.0, &mut rng(4));
    let data = Rows(vec![[0.0, f64::NAN, 0.0], [0.0, f64::NAN, 1e4]], vec![2]).data();
    let (score, gradient) = Engine::new().gradient(&model, &data).unwrap();
    assert_close(&[score, gradient[1][0][1]], &[1e4 * generator(&model)[(0, 0)], -1e4], 1e-9, "");
}

#[test]
fn equal_gaps_reproduce_the_plain_model() {
    let (engine, rng) = (Engine::new(), &mut rng(5));
    let timed = model(&panels()[0], 0.1, rng);
    let data = Rows::drawn(&timed, &[900, 600], || 1.5, 0).untidy(rng).data();
    let chain = Chain::new(timed.chain.start.clone(), timed.chain.transitions_over(1.5).unwrap());
    let plain = Hmm { chain, ..timed.clone() };
    let [ours, theirs] = [&timed, &plain].map(|it| engine.posteriors(it, &data).unwrap());
    assert_close(ours.values(), theirs.values(), 1e-11, "posteriors");

    let training = Training { smoothing: false, ..Training::default() };
    let [ours, theirs] = [timed, plain].map(|it| training.fit(&engine, it, &data).unwrap());
    assert_close(&[ours.log_likelihood.unwrap()], &[theirs.log_likelihood.unwrap()], 1e-6, "fits");
    let [ours, theirs] = [ours, theirs].map(|fit| fit.model.chain.transitions);
    assert_close(ours.values(), theirs.values(), 1e-3, "transitions");
}

#[test]
fn a_default_fit_recovers_the_intensities_in_any_unit_and_in_batches() {
    let (engine, rng) = (Engine::new(), &mut rng(6));
    for (panel, parameters) in panels().iter().zip([17, 11, 9, 9]) {
        let truth = model(panel, 0.15, rng);
        let mut rows = Rows::drawn(&truth, &[15; 400], || rng.random_range(0.0..2.0), 0);
        let (blank, data) = (model(panel, 1.0, rng), rows.data());
        let fit = Training::default().fit(&engine, blank.clone(), &data).unwrap();
        assert!(fit.log_likelihood.unwrap() > engine.score(&truth, &data).unwrap(), "{panel:?}");
        assert_eq!(fit.model.n_parameters(Params::all()), parameters);
        assert_eq!(fit.model.panel().as_ref().map(|it| &it.moves), Some(&panel.moves));
        // Only their counts tell the living apart in the third, in either order.
        let exits = |model: &Hmm| [generator(model).trace()];
        assert_close(&exits(&fit.model), &exits(&truth), 0.04, &format!("{panel:?}"));

        let sequences = Vec::from_iter(data.sequences());
        let batches = || sequences.chunks(150).map(|it| data.select(it));
        let in_batches = Training::default()
            .fit_batches(&engine, blank.clone(), batches, |_| baumwelch::Control::Continue);
        assert_close(&exits(&in_batches.unwrap().model), &exits(&fit.model), 1e-4, "batches");

        rows.0.iter_mut().for_each(|row| row[2] *= 86_400.0);
        let in_seconds = Training::default().fit(&engine, blank, &rows.data()).unwrap().model;
        assert_close(
            &exits(&in_seconds).map(|it| it * 86_400.0),
            &exits(&fit.model),
            1e-4,
            "seconds",
        );
    }
}

#[test]
fn a_forecast_is_the_filter_times_the_exponential() {
    let model = model(&panels()[3], 0.3, &mut rng(7));
    let rows = Rows(vec![[0.0, 2.0, 10.0], [1.0, 4.0, 10.7]], vec![2]);
    let mut filter = Filter::after(&Engine::new(), model.clone(), &rows.data()).unwrap();
    let (now, forecast) = (
        DMatrix::from_row_slice(1, 3, filter.probabilities()),
        filter.forecast_at(&[0.5, 4.0]).unwrap(),
    );
    for (step, horizon) in [0.5, 4.0].into_iter().enumerate() {
        let states = &now * (generator(&model) * horizon).exp();
        assert_close(&forecast.states[step], states.as_slice(), 1e-10, "states");
        let alive = (states[0] + 6.0 * states[1]) / (states[0] + states[1]);
        assert_close(&forecast.means[1][step], &[alive], 1e-10, "the count of the living");
    }
    let given = filter.forecast_given(&Matrix::from_rows(&[[11.2], [14.7]]).unwrap()).unwrap();
    assert_close(given.states.values(), forecast.states.values(), 1e-12, "at given times");
    assert!(filter.update(&[0.0, 1.0, 10.6]).unwrap_err().to_string().contains("back in time"));
}

#[test]
fn residuals_are_normal_under_the_model() {
    let rng = &mut rng(9);
    let model = model(&panels()[3], 0.1, rng);
    let data = Rows::drawn(&model, &[20; 500], || rng.random_range(0.0..2.0), 0).data();
    for column in Engine::new().diagnose(&model, &data).unwrap().columns {
        assert!(column.is_tested && column.findings.is_empty(), "{:?}", column.findings);
    }
}

#[test]
fn what_does_not_combine_is_refused() {
    let timed = model(&panels()[0], 1.0, &mut rng(8));
    type Change = fn(&mut Hmm);
    let cases: [(Change, &str); 6] = [
        (|it| it.chain.stationary_start = true, "stationary start"),
        (|it| it.chain.transition_prior = 2.0.into(), "prior on the transitions"),
        (|it| it.regress(1, &[], 1).unwrap(), "lags"),
        (|it| it.shared = vec!["transitions".parse().unwrap()], "share their intensities"),
        (|it| *it = it.clone().with_transition_covariates(&words("time")).unwrap(), "covariates"),
        (|it| it.covariates = vec![Covariate::text("time", words("a b"))], "numbers or dates"),
    ];
    for (change, expected) in cases {
        let mut model = timed.clone();
        change(&mut model);
        let message = model.validate().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let backwards =
        Rows(vec![[0.0, 1.0, 5.0], [0.0, 1.0, 2.0], [0.0, 1.0, 1.0]], vec![1, 2]).data();
    let message = Engine::new().score(&timed, &backwards).unwrap_err().to_string();
    assert!(message.starts_with("sequence 1, position 1") && message.contains("back in time"));
}

#[test]
fn stays_have_no_probabilities_by_rows() {
    let chain = model(&panels()[0], 5.0, &mut rng(20)).chain;
    let message = chain.stay_probabilities(0, 3).unwrap_err().to_string();
    assert!(message.contains("span of time"), "{message}");
}

#[test]
fn a_saved_model_opens_whole() {
    let model = Hmm::from_json(SAVED).unwrap();
    assert_eq!(model.to_json().unwrap(), SAVED);
    assert_eq!(model.panel().unwrap().exact_death, ["dead"]);
}
