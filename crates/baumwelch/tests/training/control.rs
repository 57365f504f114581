//! Stopping, cancelling and resuming.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use baumwelch::{Control, Dataset, Engine, Error, Hmm, Progress, Stage, Stop, Training};

use crate::common::*;
use crate::models::{Family, drawn};

fn problem() -> (Hmm, Dataset<'static>) {
    let family = Family::Categorical(5);
    (family.model(3, 0.5, 1), drawn(&family.model(3, 0.8, 2), 600, 0))
}

fn at(stage: Stage, iteration: usize, control: Control) -> impl FnMut(&Progress) -> Control {
    move |now| {
        if (now.stage, now.iteration) == (stage, iteration) { control } else { Control::Continue }
    }
}

#[test]
fn the_tolerance_ends_training_one_m_step_after_a_small_gain() {
    let (model, data) = problem();
    let history = steps(200).fit(&Engine::new(), model.clone(), &data).unwrap().history;
    let small = 1 + history.windows(2).position(|pair| pair[1] - pair[0] < 0.05).unwrap();
    let training = Training { tolerance: Some(0.05), score_last: false, ..steps(200) };
    let fit = training.fit(&Engine::new(), model.clone(), &data).unwrap();
    assert_eq!(
        (&fit.history[..], fit.stop, fit.log_likelihood),
        (&history[..=small], Stop::Converged, None)
    );
    assert_eq!(
        fit.model,
        steps(small + 1).fit(&Engine::new(), model.clone(), &data).unwrap().model
    );

    let finish = at(Stage::Train, small, Control::Finish);
    assert_eq!(steps(200).fit_with(&Engine::new(), model, &data, finish).unwrap().model, fit.model);
}

#[test]
fn a_cancelled_fit_resumes_from_its_file_to_the_same_bits() {
    let (model, data) = problem();
    let training = Training { tolerance: Some(1e-7), max_iterations: 40, ..seeded(4) };
    let whole = training.fit(&Engine::new(), model.clone(), &data).unwrap();
    for iteration in [0, 1, whole.iterations - 1] {
        let cancel = at(Stage::Train, iteration, Control::Cancel);
        let part = training.fit_with(&Engine::new(), model.clone(), &data, cancel).unwrap();
        assert_eq!((part.stop, &part.history[..]), (Stop::Cancelled, &whole.history[..=iteration]));
        let saved = Hmm::from_json(&part.model.to_json().unwrap()).unwrap();
        let resume = Some(part.history[..part.iterations].to_vec());
        let rest =
            Training { resume, ..training.clone() }.fit(&Engine::new(), saved, &data).unwrap();
        assert_eq!(
            (&rest.model, &rest.history, rest.stop),
            (&whole.model, &whole.history, whole.stop)
        );
    }
}

#[test]
fn cancelling_the_search_gives_a_trained_model() {
    let (model, data) = problem();
    let cancel = at(Stage::Search, 0, Control::Cancel);
    let fit = seeded(0).fit_with(&Engine::new(), model.clone(), &data, cancel).unwrap();
    let score = |model| Engine::new().score(model, &data).unwrap();
    let start = seeded(0).first_start(&Engine::new(), model, &data).unwrap();
    assert_eq!(fit.stop, Stop::Cancelled);
    assert!(score(&fit.model) > score(&start));
}

#[test]
fn a_model_reported_during_the_search_allows_symbols_that_its_sample_lacks() {
    let mut symbols: Vec<u8> = (0..400_000).map(|row| (row / 7 % 2) as u8).collect();
    (2..40).for_each(|rare| symbols[usize::from(rare) * 9_973] = rare);
    let data = baumwelch::Dataset::new(baumwelch::Observations::symbols(symbols)).unwrap();
    let (engine, mut scores) = (Engine::new(), Vec::new());
    let score = |now: &Progress| {
        scores.push(engine.score(now.model, &data).unwrap());
        if now.stage == Stage::Search { Control::Continue } else { Control::Finish }
    };
    seeded(0).fit_with(&engine, blank(2, 40), &data, score).unwrap();
    assert!(scores.len() > 1 && scores.iter().all(|score| score.is_finite()), "{scores:?}");
}

#[test]
fn an_interruption_gives_the_best_model_so_far_but_never_an_untrained_one() {
    let (model, data) = problem();
    let flag = Arc::new(AtomicBool::new(false));
    let seen = flag.clone();
    let engine = Engine::new().with_interrupt(move || seen.load(Ordering::Relaxed));
    let interrupt = |now: &Progress| {
        flag.store(now.iteration == 2, Ordering::Relaxed);
        Control::Continue
    };
    let fit = steps(10).fit_with(&engine, model.clone(), &data, interrupt).unwrap();
    assert_eq!((fit.stop, fit.iterations, fit.log_likelihood), (Stop::Cancelled, 3, None));
    assert_eq!(fit.model, steps(3).fit(&Engine::new(), model.clone(), &data).unwrap().model);

    for training in [steps(10), seeded(0)] {
        assert!(matches!(training.fit(&engine, model.clone(), &data), Err(Error::Interrupted)));
    }
    let cancelled = steps(10).fit_with(&Engine::new(), model, &data, |_| Control::Cancel);
    assert!(matches!(cancelled, Err(Error::Interrupted)));
}

#[test]
fn bad_settings_and_data_are_named() {
    let message = |training: Training, data| {
        training.fit(&Engine::new(), blank(2, 2), &data).unwrap_err().to_string()
    };
    let data = || symbols(&[[0, 1]]);
    assert!(message(Training { starts: Some(0), ..seeded(0) }, data()).starts_with("starts"));
    assert!(message(Training { starts: Some(usize::MAX), ..seeded(0) }, data()).contains("limit"));
    assert!(
        message(Training { tolerance: Some(f64::NAN), ..seeded(0) }, data())
            .starts_with("tolerance")
    );
    assert!(message(seeded(0), symbols(&[[0, 1], [1, 2]])).starts_with("sequence 1, position 1"));

    let mut model = blank(2, 2);
    model.chain.transitions = matrix(&[[1.0, 0.0], [0.0, 1.0]]);
    let training = Training { initialise: baumwelch::Params::PROBABILITIES, ..seeded(0) };
    let impossible =
        training.fit(&Engine::new(), model, &data().with_known_states(vec![0u8, 1]).unwrap());
    assert!(matches!(impossible, Err(Error::Impossible { sequence: 0, position: 1 })));
}

#[test]
fn resuming_on_batches_leaves_known_states_in_their_places() {
    let data = symbols(&[[1, 1, 1, 0, 0, 0]]).with_known_states(vec![0u8, 0, 0, 1, 1, 1]).unwrap();
    let start = Training { max_iterations: 0, ..seeded(0) }
        .fit(&Engine::new(), blank(2, 2), &data)
        .unwrap()
        .model;
    let resumed = Training { resume: Some(Vec::new()), ..seeded(0) };
    let fit =
        resumed.fit_batches(&Engine::new(), start, || [Ok(data.clone())], |_| Control::Continue);
    assert!(fit.unwrap().model.emissions[0].means()[0][1] > 0.99);
}

#[test]
fn a_falling_objective_is_an_error_and_not_convergence() {
    let (data, mut penalty) = (symbols(&[[0, 1, 1, 0]]), 0.0);
    let faulty = |model: &baumwelch::Hmm| {
        let mut statistics = Engine::new().e_step(model, &data)?;
        statistics.log_likelihood -= penalty;
        penalty += 5.0;
        Ok(statistics)
    };
    let fit = Training { tolerance: None, ..steps(9) }.fit_from(
        &Engine::new(),
        coins(),
        None,
        faulty,
        |_| Control::Continue,
    );
    assert!(matches!(fit, Err(Error::ObjectiveFell { iteration: 1, .. })));
}

#[test]
fn a_bad_row_of_a_dictionary_is_an_error_even_if_no_code_uses_it() {
    use baumwelch::{Dataset, Observations};
    let coded = Observations::coded(vec![0u8; 99], Observations::symbols(vec![0u8, 200])).unwrap();
    let error = Engine::new().score(&coins(), &Dataset::new(coded).unwrap()).unwrap_err();
    assert!(error.to_string().contains("dictionary: row 1"), "{error}");
}
