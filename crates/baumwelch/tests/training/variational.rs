//! Variational Bayes, against exact evidence and on real data.

use baumwelch::emission::{Conjugate, CovarianceType, Shape};
use baumwelch::{
    Chain, Control, Criterion, Dataset, Emission, Engine, Hmm, Matrix, Observations, Stop, Training,
};
use libm::lgamma;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::common::*;

const FORMS: [(&str, CovarianceType); 7] = [
    ("categorical", CovarianceType::Diagonal),
    ("poisson", CovarianceType::Diagonal),
    ("bernoulli", CovarianceType::Diagonal),
    ("gaussian", CovarianceType::Diagonal),
    ("gaussian", CovarianceType::Spherical),
    ("gaussian", CovarianceType::Full),
    ("gaussian", CovarianceType::Tied),
];
/// The columns of each emission, or the symbols of a categorical one.
const WIDTH: usize = 3;

fn variational(states: usize, columns: usize, forms: &[(&str, CovarianceType)]) -> Hmm {
    let blank = |&(family, covariance): &(&str, _)| {
        Emission::blank(family, Shape { covariance, ..Shape::new(states, columns) }, None).unwrap()
    };
    let emissions = forms.iter().map(blank).collect();
    Hmm::from_parts(Chain::uniform(states).unwrap(), emissions).unwrap().into_variational().unwrap()
}

/// Rows from two regimes that alternate every `stay` rows, with a share of the cells missing.
fn regimes(family: &str, rows: usize, stay: usize, missing: f64, seed: u64) -> Matrix {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    Matrix::from_fn(rows, if family == "categorical" { 1 } else { WIDTH }, |row, _| {
        let level = (row / stay % 2) as f64;
        let mut coin = || f64::from(rng.random_bool(0.1 + 0.8 * level));
        let cell = match family {
            "categorical" => coin() + coin(),
            "poisson" => (0..8).map(|_| coin()).sum(),
            "bernoulli" => coin(),
            _ => 100.0 + 3.0 * level + rng.sample::<f64, _>(StandardNormal),
        };
        if rng.random_bool(missing) { f64::NAN } else { cell }
    })
}

fn dataset(blocks: &[Matrix]) -> Dataset<'static> {
    let block = |it: &Matrix| Observations::reals(it.values().to_vec(), it.n_columns()).unwrap();
    Dataset::from_parts(blocks.iter().map(block).collect()).unwrap()
}

fn fit(model: Hmm, data: &Dataset) -> baumwelch::Fit {
    Training::default().fit(&Engine::new(), model, data).unwrap()
}

/// The log-probability of outcomes that come one at a time from Pólya's urn.
fn urn(concentrations: &[f64], outcomes: impl Iterator<Item = usize>) -> f64 {
    let mut balls = concentrations.to_vec();
    let draw = |outcome: usize| {
        let chance = balls[outcome] / balls.iter().sum::<f64>();
        balls[outcome] += 1.0;
        chance.ln()
    };
    outcomes.map(draw).sum()
}

/// The log density of rows, each with its state, that share one precision: a product of Student's
/// predictive densities. With `spherical`, the precision is a multiple of the identity.
fn students(
    rows: &[(usize, Vec<f64>)],
    (mean, weight): (&[f64], f64),
    (mut dof, mut scale): (f64, nalgebra::DMatrix<f64>),
    spherical: bool,
) -> f64 {
    let width = mean.len() as f64;
    let mut states = vec![(nalgebra::DVector::from_column_slice(mean), weight); 2];
    let mut sum = 0.0;
    for (state, row) in rows {
        let (mean, weight) = &mut states[*state];
        let deviation = nalgebra::DVector::from_column_slice(row) - &*mean;
        let (freedom, times) =
            if spherical { (dof * width, width) } else { (dof - width + 1.0, 1.0) };
        let share = *weight / (*weight + 1.0);
        let spread = &scale * (times / share);
        let distance = deviation.dot(&(spread.clone().try_inverse().unwrap() * &deviation));
        sum += lgamma((freedom + width) / 2.0)
            - lgamma(freedom / 2.0)
            - 0.5 * (width * std::f64::consts::PI.ln() + spread.determinant().ln())
            - (freedom + width) / 2.0 * distance.ln_1p();
        scale += match spherical {
            true => nalgebra::DMatrix::identity(WIDTH, WIDTH) * (deviation.norm_squared() / width),
            false => &deviation * deviation.transpose(),
        } * share;
        (dof, *weight) = (dof + 1.0, *weight + 1.0);
        *mean += deviation / *weight;
    }
    sum
}

/// The exact log evidence for the rows and one path, under a prior that is the same in each state.
fn evidence_with(model: &Hmm, kind: CovarianceType, rows: &Matrix, path: &[usize]) -> f64 {
    let prior = &model.variational.as_ref().unwrap().prior;
    let of_state = |state: usize| {
        let moves = path.windows(2).filter(|pair| pair[0] == state).map(|pair| pair[1]);
        let own = || rows.rows().zip(path).filter(move |(_, it)| **it == state).map(|(row, _)| row);
        let cells = |column: usize| own().map(move |row| row[column]).filter(|it| !it.is_nan());
        let columns = |term: &dyn Fn(usize) -> f64| (0..WIDTH).map(term).sum::<f64>();
        let emitted = match &prior.emissions[0] {
            Conjugate::Dirichlet { concentrations } => {
                urn(&concentrations[0], cells(0).map(|it| it as usize))
            }
            Conjugate::Beta { present, absent } => {
                columns(&|j| urn(&[absent[0][j], present[0][j]], cells(j).map(|it| it as usize)))
            }
            Conjugate::Gamma { shapes, rates } => columns(&|j| {
                let (shape, rate) = (shapes[0][j], rates[0][j]);
                let (total, count) = (shape + cells(j).sum::<f64>(), cells(j).count() as f64);
                lgamma(total) - lgamma(shape) + shape * rate.ln()
                    - total * (rate + count).ln()
                    - cells(j).map(|it| lgamma(it + 1.0)).sum::<f64>()
            }),
            Conjugate::NormalWishart(it) => {
                let (weight, dof, scales) = (it.weights[0][0], it.dof[0][0], &it.scales[0]);
                let square =
                    |width, values| nalgebra::DMatrix::from_row_slice(width, width, values);
                let shares =
                    |other| if kind == CovarianceType::Tied { state == 0 } else { other == state };
                let group = path.iter().copied().zip(rows.rows().map(<[f64]>::to_vec));
                let group: Vec<_> = group.filter(|it| shares(it.0) && !it.1[0].is_nan()).collect();
                match kind {
                    CovarianceType::Diagonal => columns(&|j| {
                        let column: Vec<_> = cells(j).map(|cell| (state, vec![cell])).collect();
                        students(
                            &column,
                            (&it.means[0][j..=j], weight),
                            (dof, square(1, &scales[j..=j])),
                            false,
                        )
                    }),
                    CovarianceType::Spherical => {
                        let scale = nalgebra::DMatrix::identity(WIDTH, WIDTH) * scales[0];
                        students(&group, (&it.means[0], weight), (dof, scale), true)
                    }
                    _ => students(
                        &group,
                        (&it.means[0], weight),
                        (dof, square(WIDTH, scales)),
                        false,
                    ),
                }
            }
            other => panic!("{other:?}"),
        };
        emitted + urn(&prior.transitions[state], moves)
    };
    urn(&prior.start[0], path[..1].iter().copied())
        + (0..model.n_states()).map(of_state).sum::<f64>()
}

#[test]
fn with_one_state_the_bound_is_the_evidence() {
    for form @ (family, kind) in FORMS {
        let mut rows = regimes(family, 200, 20, if family == "gaussian" { 0.0 } else { 0.2 }, 1);
        rows[7].fill(f64::NAN);
        let fit = fit(variational(1, WIDTH, &[form]), &dataset(std::slice::from_ref(&rows)));
        let exact = evidence_with(&fit.model, kind, &rows, &[0; 200]);
        assert_near(&[fit.lower_bound().unwrap()], &[exact], 1e-11);
    }
}

#[test]
fn with_every_state_known_the_bound_is_the_evidence() {
    let path: Vec<usize> = (0..60).map(|row| row / 10 % 2).collect();
    let known: Vec<u8> = path.iter().map(|&state| state as u8).collect();
    for form @ (family, kind) in FORMS {
        let rows = regimes(family, 60, 10, 0.0, 2);
        let data = dataset(std::slice::from_ref(&rows)).with_known_states(known.clone()).unwrap();
        let fit = fit(variational(2, WIDTH, &[form]), &data);
        let exact = evidence_with(&fit.model, kind, &rows, &path);
        assert_near(&[fit.lower_bound().unwrap()], &[exact], 1e-11);
    }
}

#[test]
fn the_bound_lies_between_the_best_path_and_the_evidence_of_all_paths() {
    const ROWS: usize = 10;
    for form @ (family, kind) in FORMS {
        for seed in 0..3 {
            let missing = if kind == CovarianceType::Diagonal { 0.1 } else { 0.0 };
            let rows = regimes(family, ROWS, 5, missing, seed);
            let fit = fit(variational(2, WIDTH, &[form]), &dataset(std::slice::from_ref(&rows)));
            let path = |bits: usize| Vec::from_iter((0..ROWS).map(|row| bits >> row & 1));
            let each = |bits| evidence_with(&fit.model, kind, &rows, &path(bits));
            let paths: Vec<f64> = (0..1 << ROWS).map(each).collect();
            let evidence = paths.iter().map(|it| it.exp()).sum::<f64>().ln();
            let bound = fit.lower_bound().unwrap();
            assert!(bound <= evidence, "{form:?}: {bound} > {evidence}");
            // Staying in one state is a path that every fit tries.
            let is_exact = family != "gaussian" || missing == 0.0;
            assert!(!is_exact || bound >= paths[0] - 1e-9, "{form:?}: {bound} < {}", paths[0]);
        }
    }
}

#[test]
fn the_bound_never_falls() {
    let engine = Engine::new();
    for forms in FORMS.chunks(1).chain([&FORMS[..]]) {
        for (seed, missing) in [(0, 0.0), (1, 0.3)] {
            let draw = |rows, stay| {
                Vec::from_iter(forms.iter().map(|it| regimes(it.0, rows, stay, missing, seed)))
            };
            let data = dataset(&draw(300, 15)).with_lengths(&[100, 1, 199]).unwrap();
            let data = data.with_weights(vec![1.0, 3.0, 0.5]).unwrap();
            let mut model = variational(4, WIDTH, forms);
            model.chain = Chain::blank(4, seed == 1).unwrap();
            // A poor start, with every state in use: the fit to a few other rows, labelled in turn.
            let labels: Vec<u8> = (0..24).map(|row| row % 4).collect();
            let other = dataset(&draw(24, 3)).with_known_states(labels).unwrap();
            let fit = steps(60).fit(&engine, fit(model, &other).model, &data).unwrap();
            assert_never_falls(&fit.history);
            assert!(fit.history[60] > fit.history[0] + 1.0);
            assert_near(
                &fit.history[60..],
                &[engine.lower_bound(&fit.model, &data).unwrap()],
                1e-12,
            );
            assert_near(
                &[fit.log_likelihood.unwrap()],
                &[engine.score(&fit.model, &data).unwrap()],
                1e-12,
            );
        }
    }
}

#[test]
fn surplus_states_empty_out() {
    // Sums of coins vary less than Poisson counts, so more states would not explain them better.
    for forms in FORMS.chunks(1).chain([&FORMS[..]]) {
        let blocks = forms.iter().zip(0..).map(|(it, seed)| regimes(it.0, 1000, 25, 0.05, seed));
        let fit = fit(variational(6, WIDTH, forms), &dataset(&Vec::from_iter(blocks)));
        assert_eq!(
            (fit.stop, &fit.unvisited[..]),
            (Stop::Converged, &[2, 3, 4, 5][..]),
            "{forms:?}"
        );
        assert_eq!(fit.model.empty_states(), fit.unvisited);
    }
}

#[test]
fn surplus_states_empty_out_around_a_few_known_ones() {
    let label =
        |row: usize| if row.is_multiple_of(40) { (1 - row / 25 % 2) as f64 } else { f64::NAN };
    let labels = Observations::reals(Vec::from_iter((0..1000).map(label)), 1).unwrap();
    let data = dataset(&[regimes("gaussian", 1000, 25, 0.0, 9)]);
    let data = data.with_channel(baumwelch::Channel::KnownStates, labels).unwrap();
    let fit = fit(variational(6, WIDTH, &[FORMS[3]]), &data);
    assert_eq!(fit.unvisited, [2, 3, 4, 5]);
    assert!(fit.model.emissions[0].means()[0][0] > 102.0);
}

#[test]
fn the_units_of_the_data_change_only_the_constant() {
    let rows = regimes("gaussian", 400, 20, 0.0, 3);
    for form in [FORMS[3], FORMS[5], FORMS[6]] {
        let units = [1e-9, 1.0, 1e12];
        let scaled = Matrix::from_fn(400, WIDTH, |i, j| (rows[i][j] - 7.0) * units[j]);
        let [plain, scaled] =
            [rows.clone(), scaled].map(|it| fit(variational(4, WIDTH, &[form]), &dataset(&[it])));
        let constant = 400.0 * units.iter().product::<f64>().ln();
        assert_near(
            &[scaled.lower_bound().unwrap() + constant],
            &[plain.lower_bound().unwrap()],
            1e-8,
        );
        assert_eq!(scaled.unvisited, plain.unvisited);
    }
}

#[test]
fn constant_and_repeated_columns_hide_no_regime() {
    let rows = regimes("gaussian", 2000, 50, 0.0, 4);
    let rows = Matrix::from_fn(2000, WIDTH, |i, j| [rows[i][0], 5.0, 2.0 * rows[i][0]][j]);
    for form in [FORMS[5], FORMS[6]] {
        let fit = fit(variational(4, WIDTH, &[form]), &dataset(std::slice::from_ref(&rows)));
        assert_eq!(fit.unvisited, [2, 3], "{form:?}");
    }
}

#[test]
fn the_bound_chooses_the_number_of_states_for_earthquakes() {
    let Some(text) = shared("earthquakes.csv") else { return };
    let counts = text.lines().skip(1).map(|line| line.rsplit(',').next().unwrap().parse().unwrap());
    let data = reals(counts.collect());
    let models = (1..=5).map(|states| variational(states, 1, &[FORMS[1]]));
    let comparison = Training::default()
        .compare(&Engine::new(), models, &data, Criterion::LowerBound, |_| Control::Continue)
        .unwrap();
    // BIC chooses 2 or 3 states (Zucchini, MacDonald and Langrock, 2016).
    assert!([1, 2].contains(&comparison.best));
    assert!(comparison.candidates[4].fit.unvisited.len() >= 2);
}

#[test]
fn batches_and_a_resumed_fit_give_the_same_posterior() {
    let engine = Engine::new();
    let halves = [5, 6].map(|seed| dataset(&[regimes("gaussian", 300, 10, 0.1, seed)]));
    let (model, whole) = (variational(3, WIDTH, &[FORMS[5]]), Dataset::concat(&halves).unwrap());
    let (training, mut checkpoint) = (Training::default(), None);
    let expected = training
        .fit_with(&engine, model.clone(), &whole, |progress| {
            if progress.earlier.len() == 1 {
                checkpoint = Some((progress.model.to_json().unwrap(), progress.earlier.to_vec()));
            }
            Control::Continue
        })
        .unwrap();
    let batches = || halves.iter().map(|it| Dataset::concat(std::slice::from_ref(it)));
    let batched = training.fit_batches(&engine, model, batches, |_| Control::Continue).unwrap();
    assert_same_model(&batched.model, &expected.model, 1e-8);
    let (text, earlier) = checkpoint.unwrap();
    let resumed = Training { resume: Some(earlier), ..training };
    let resumed = resumed.fit(&engine, Hmm::from_json(&text).unwrap(), &whole).unwrap();
    assert_same_model(&resumed.model, &expected.model, 1e-12);
}

#[test]
fn zeros_in_the_prior_stay_zeros() {
    let mut model = variational(2, WIDTH, &[FORMS[3]]);
    let prior = &mut model.variational.as_mut().unwrap().prior;
    (prior.start, prior.transitions) = (matrix(&[[1.0, 0.0]]), matrix(&[[1.0, 1.0], [0.0, 1.0]]));
    let fit = fit(model, &dataset(&[regimes("gaussian", 100, 50, 0.0, 7)]));
    let posterior = fit.model.variational.unwrap().posterior;
    assert_near(posterior.transitions.values(), &[50.0, 2.0, 0.0, 50.0], 1e-2);
    assert_eq!((posterior.start[0][1], posterior.transitions[1][0]), (0.0, 0.0));
}

#[test]
fn what_it_cannot_do_is_refused() {
    let (engine, data) = (Engine::new(), dataset(&[regimes("poisson", 50, 10, 0.0, 8)]));
    let model = variational(2, WIDTH, &[FORMS[1]]);
    let refuses = |outcome: baumwelch::Result<()>, words: &str| {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    };
    let other = Emission::blank("negative_binomial", Shape::new(2, 1), None).unwrap();
    let other = Hmm::new(model.chain.clone(), other).unwrap();
    refuses(other.into_variational().map(drop), "not negative_binomial");
    refuses(Hmm { shared: vec!["rates".parse().unwrap()], ..model.clone() }.validate(), "share");
    let chain = Chain { stationary_start: true, ..model.chain.clone() };
    refuses(Hmm { chain, ..model.clone() }.validate(), "stationary");
    refuses(engine.lower_bound(&model, &data).map(drop), "lacks its prior or its posterior");
    refuses(
        steps(1).fit(&engine, model.clone(), &data).map(drop),
        "lacks its prior or its posterior",
    );
    let mut trained = fit(model, &data).model;
    let online = baumwelch::Online::default().update(
        &engine,
        &mut trained,
        &data,
        false,
        baumwelch::Params::all(),
    );
    refuses(online.map(drop), "online");
    trained.variational.as_mut().unwrap().prior.transitions[1][0] = -1.0;
    refuses(trained.validate(), "prior: transitions, row 1, column 0");
}

#[test]
fn a_saved_posterior_opens_whole() {
    let text = include_str!("../families/version-3-variational.json");
    let model = Hmm::from_json(text).unwrap();
    assert_eq!(model.to_json().unwrap(), text);
    let rows = [&[0.0, 1.0, 1.0][..], &[2.0, 9.0, 7.0], &[0.0, 1.0, 1.0], &[-0.5, 2.0, 3.5]];
    let data = dataset(&rows.map(|cells| Matrix::new(3, 1, cells.to_vec()).unwrap()));
    let engine = Engine::new();
    let found =
        [engine.score(&model, &data), engine.lower_bound(&model, &data)].map(Result::unwrap);
    // Both come from enumerating the eight paths.
    assert_near(&found, &[-11.7169533108745, -20.6358315328089], 1e-12);
}
