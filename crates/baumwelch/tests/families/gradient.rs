//! The gradient, against finite differences of the log-likelihood.

use baumwelch::emission::CovarianceType;
use baumwelch::{Chain, Dataset, Domain, Engine, Hmm, Matrix};
use rand::RngExt;

use crate::cases::*;
use crate::regression_cases::{self, regressed_cases};

/// A random change of one table that keeps it in its domain, and its zeros 0.
fn direction(domain: Domain, values: &Matrix, rng: &mut Rng) -> Matrix {
    let mut change = values.map(|value| value * rng.random_range(-1.0..1.0));
    let run = if domain == Domain::Shares { values.n_rows() } else { values.n_columns() };
    for (change, values) in change.values_mut().chunks_mut(run).zip(values.values().chunks(run)) {
        let (total, width) = (change.iter().sum::<f64>(), run.isqrt());
        for at in 0..run {
            match domain {
                Domain::Distribution | Domain::Shares => change[at] -= total * values[at],
                Domain::Covariance => change[at] = change[at % width * width + at / width],
                _ => {}
            }
        }
    }
    change
}

/// Panics unless the gradient gives the slope of the log-likelihood along random changes of each table.
#[track_caller]
pub fn assert_gradient(model: &Hmm, data: &Dataset, rng: &mut Rng, context: &str) {
    const STEP: f64 = 1e-6;
    let engine = Engine::new().with_threads(1);
    let (_, gradient) = engine.gradient(model, data).unwrap();
    let parameters = model.parameters();
    for (index, parameter) in parameters.iter().enumerate().flat_map(|it| [it; 3]) {
        let change = direction(parameter.spec.domain, &parameter.values, rng);
        let score = |step: f64| {
            let mut tables =
                Vec::from_iter(parameters.iter().map(|it| it.values.clone().into_owned()));
            let entries = tables[index].values_mut().iter_mut().zip(change.values());
            entries.for_each(|(value, change)| *value += step * change);
            engine.score(&model.with_parameters(&tables).unwrap(), data).unwrap()
        };
        let terms = gradient[index].values().iter().zip(change.values());
        assert_close(
            &[terms.map(|(derivative, change)| derivative * change).sum()],
            &[(score(STEP) - score(-STEP)) / (2.0 * STEP)],
            1e-5,
            &format!("{context}, {}", parameter.spec.name),
        );
    }
}

fn weighted(data: Dataset) -> Dataset {
    data.with_lengths(&[70, 1, 49]).unwrap().with_weights(vec![0.5, 2.0, 1.25]).unwrap()
}

#[test]
fn the_gradient_of_every_family_equals_finite_differences() {
    let rng = &mut rng(1);
    for (case, missing) in cases().into_iter().flat_map(|it| [(it, 0.0), (it, 0.2)]) {
        let model = case.model(3, 3, rng);
        // Rows of another model, so that the gradient is far from 0.
        let rows = rows(&case.model(3, 3, rng), 120, missing, rng);
        assert_gradient(&model, &weighted(dataset(&rows)), rng, &format!("{case:?}, {missing}"));
    }
}

#[test]
fn the_gradient_of_every_regression_equals_finite_differences() {
    let rng = &mut rng(2);
    for case in regressed_cases() {
        for (width, lags, missing) in [(1, 0, 0.0), (2, 0, 0.2), (3, 1, 0.0), (2, 2, 0.1)] {
            let model = regression_cases::model(case, 2, width, lags, rng);
            let table = regression_cases::table(&model, 120, missing, rng);
            let data = weighted(regression_cases::data(&table));
            assert_gradient(&model, &data, rng, &format!("{case:?}, {width}, {lags}, {missing}"));
        }
    }
}

/// A model of each kind of chain, with a regression that has a lag and a move that is impossible.
pub fn chains(rng: &mut Rng) -> Vec<(&'static str, Hmm)> {
    let mut plain = regression_cases::model(Case::Gaussian(CovarianceType::Diagonal), 3, 1, 1, rng);
    plain.chain.transitions[1].copy_from_slice(&[0.0, 0.7, 0.3]);
    let names = ["x".into(), "kind".into()];
    let mut driven = plain.clone().with_transition_covariates(&names).unwrap();
    let mut started = plain.clone().with_start_covariates(&names).unwrap();
    for (effects, rows) in [
        (&mut driven.chain.transition_effects, &[1, 2, 5, 6, 7][..]),
        (&mut started.chain.start_effects, &[1, 2]),
    ] {
        for &row in rows {
            effects.as_mut().unwrap().slopes[row].fill_with(|| rng.random_range(-0.6..0.6));
        }
    }
    let with = |model: &Hmm, change: &dyn Fn(&mut Chain)| {
        let mut model = model.clone();
        change(&mut model.chain);
        model
    };
    let ending = |chain: &mut Chain| {
        (chain.transitions, chain.end) = (chain.transitions.map(|it| 0.9 * it), Some(vec![0.1; 3]));
    };
    let stationary = |chain: &mut Chain| chain.stationary_start = true;
    vec![
        ("ends", with(&plain, &ending)),
        ("stationary", with(&plain, &stationary)),
        ("stationary and driven", with(&driven, &stationary)),
        (
            "both driven",
            with(&driven, &|it| it.start_effects = started.chain.start_effects.clone()),
        ),
        ("driven start that ends", with(&started, &ending)),
        ("plain", plain),
        ("driven", driven),
    ]
}

#[test]
fn the_gradient_of_every_chain_equals_finite_differences() {
    let rng = &mut rng(3);
    let chains = chains(rng);
    let table = regression_cases::table(&chains[1].1, 120, 0.1, rng);
    let labels = Vec::from_iter((0..120).map(|row| if row % 9 == 4 { row % 3 } else { u8::MAX }));
    for (name, model) in &chains {
        let data = weighted(regression_cases::data(&table));
        assert_gradient(model, &data, rng, name);
        assert_gradient(model, &data.with_known_states(labels.clone()).unwrap(), rng, name);
    }
}
