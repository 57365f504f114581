//! Parameters that are fixed for single states, or shared between states, in every family.

use baumwelch::emission::{CovarianceType, Gaussian, Poisson};
use baumwelch::{
    Chain, Dataset, Emission, Engine, Hmm, Matrix, Observations, Params, Selector, Training,
};

use crate::cases::*;

fn selectors(texts: &[&str]) -> Vec<Selector> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

/// The values of one table in one of three states.
fn of_state(model: &Hmm, table: usize, state: usize) -> Vec<f64> {
    let values = model.parameters()[table].values.values().to_vec();
    values.chunks(values.len() / 3).nth(state).unwrap().to_vec()
}

/// Each table that has its own rows for each state, by index and name.
fn tables_by_state(model: &Hmm) -> Vec<(usize, &'static str)> {
    let tables = model.parameters().into_iter().enumerate();
    tables
        .filter(|(_, it)| it.values.n_rows() >= 3)
        .map(|(index, it)| (index, it.spec.name))
        .collect()
}

#[test]
fn a_fixed_state_keeps_its_values_while_the_others_train() {
    let rng = &mut rng(1);
    for case in cases() {
        let (rows, start) = (rows(&case.model(3, 3, rng), 200, 0.1, rng), case.model(3, 3, rng));
        for (table, name) in tables_by_state(&start) {
            let context = format!("{case:?}, {name}");
            let fixed = Hmm { fixed: selectors(&[&format!("{name}:1")]), ..start.clone() };
            let mut climbed = fixed.clone();
            climb(&mut climbed, &dataset(&rows), Params::all(), 6, &context);
            let search = Training {
                accelerate: true,
                starts: Some(2),
                max_iterations: 9,
                ..Training::default()
            };
            let searched = search.fit(&Engine::new(), fixed, &dataset(&rows)).unwrap().model;
            for model in [climbed, searched] {
                assert_eq!(of_state(&model, table, 1), of_state(&start, table, 1), "{context}");
                assert_ne!(of_state(&model, table, 0), of_state(&start, table, 0), "{context}");
            }
        }
    }
}

#[test]
fn shared_values_are_equal_counted_once_and_at_an_optimum() {
    let rng = &mut rng(2);
    for case in cases() {
        let truth = case.model(3, 3, rng);
        let sample = truth.sample(300, 0).unwrap();
        let lengths = [[3; 99].as_slice(), &[1, 2]].concat();
        let data = dataset(&sample.rows)
            .with_known_states(&sample.states[..])
            .unwrap()
            .with_lengths(&lengths)
            .unwrap();
        for (table, name) in tables_by_state(&truth) {
            let context = format!("{case:?}, {name}");
            let mut model = Hmm { shared: selectors(&[&format!("{name}:0+2")]), ..truth.clone() };
            model.m_step(&Engine::new().e_step(&model, &data).unwrap(), Params::all()).unwrap();
            let earlier = model.clone();
            climb(
                &mut model,
                &data,
                Params::all(),
                if matches!(case, Case::Mixture(_)) { 5 } else { 1000 },
                &context,
            );
            assert_eq!(of_state(&model, table, 0), of_state(&model, table, 2), "{context}");
            assert_ne!(of_state(&model, table, 0), of_state(&model, table, 1), "{context}");
            let fixed = Hmm { fixed: selectors(&[&format!("{name}:2")]), ..truth.clone() };
            assert_eq!(
                model.n_parameters(Params::all()),
                fixed.n_parameters(Params::all()),
                "{context}"
            );
            assert!(
                model.n_parameters(Params::all()) < truth.n_parameters(Params::all()),
                "{context}"
            );
            if matches!(case, Case::Mixture(_)) || table < 2 {
                continue;
            }

            // No small move of the shared table that keeps it shared does better.
            let mut other = Hmm { emissions: vec![case.emission(3, 3, rng)], ..earlier };
            other.m_step(&baumwelch::Statistics::zero(&other), Params::all()).unwrap();
            for step in [-1e-4, 1e-4] {
                let mut moved = model.clone();
                let (_, values) =
                    moved.emissions[0].tables_mut().parameters_mut().swap_remove(table - 2);
                let targets = other.parameters()[table].values.values().to_vec();
                values
                    .values_mut()
                    .iter_mut()
                    .zip(targets)
                    .for_each(|(value, to)| *value += step * (to - *value));
                let score = |model| Engine::new().score(model, &data).unwrap();
                assert!(score(&moved) < score(&model), "{context}");
            }
        }
    }
}

#[test]
fn a_shared_full_covariance_is_the_tied_one() {
    let rng = &mut rng(3);
    let rows = rows(&Case::Gaussian(CovarianceType::Tied).model(3, 2, rng), 600, 0.0, rng);
    let fit = |kind, shared: &[&str]| {
        let blank =
            Hmm::new(Chain::uniform(3).unwrap(), Gaussian::blank(3, 2, kind).unwrap()).unwrap();
        let fit = Training::default()
            .fit(&Engine::new(), Hmm { shared: selectors(shared), ..blank }, &dataset(&rows))
            .unwrap();
        [fit.log_likelihood.unwrap(), fit.model.n_parameters(Params::all()) as f64]
    };
    assert_close(
        &fit(CovarianceType::Full, &["variances"]),
        &fit(CovarianceType::Tied, &[]),
        1e-6,
        "fits",
    );
}

fn levels(rates: [f64; 3]) -> Emission {
    Poisson::new(Matrix::from_fn(3, 1, |state, _| rates[state])).into()
}

#[test]
fn the_search_builds_around_a_fixed_state_and_a_supplied_emission() {
    let chain = Chain::new(
        vec![1.0 / 3.0; 3],
        Matrix::from_fn(3, 3, |i, j| if i == j { 0.9 } else { 0.05 }),
    );
    let truth =
        Hmm::from_parts(chain, vec![levels([30.0, 2.0, 12.0]), levels([1.0, 20.0, 8.0])]).unwrap();
    let data = truth.sample(3000, 0).unwrap().to_dataset(&truth).unwrap();
    let blank =
        Hmm { emissions: vec![truth.emissions[0].clone(), levels([1.0; 3])], ..truth.clone() };
    let named =
        Hmm { state_names: ["busy", "idle", "other"].map(String::from).into(), ..blank.clone() };
    let one_start = Training { starts: Some(1), ..Training::default() };
    for (training, model) in [
        (Training { supplied: selectors(&["0.rates"]), ..one_start.clone() }, blank),
        (one_start, Hmm { fixed: selectors(&["0.means:busy+idle"]), ..named }),
    ] {
        let found = training.fit(&Engine::new(), model, &data).unwrap().model;
        assert_close(found.emissions[1].means().values(), &[1.0, 20.0, 8.0], 0.05, "rates");
    }
}

#[test]
fn selectors_are_saved_and_bad_ones_are_named() {
    let model = Hmm::new(Chain::uniform(3).unwrap(), levels([1.0, 2.0, 3.0])).unwrap();
    assert!(model.to_json().unwrap().contains("\"version\": 1"));
    let constrained =
        Hmm { fixed: selectors(&["start"]), shared: selectors(&["0.rates:0+1"]), ..model.clone() };
    assert!(constrained.to_json().unwrap().contains("\"version\": 2"));
    assert_eq!(Hmm::from_json(&constrained.to_json().unwrap()).unwrap(), constrained);
    assert_eq!(Hmm::from_json(include_str!("version-2.json")).unwrap(), constrained);
    let data = Dataset::new(Observations::symbols(vec![1u8])).unwrap();
    for (text, cause) in
        [("rats", "start, transitions, rates"), ("rates:3", "no state"), ("1.rates", "emission")]
    {
        let error = Engine::new()
            .score(&Hmm { fixed: selectors(&[text]), ..model.clone() }, &data)
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert!("rates:".parse::<Selector>().is_err());
}
