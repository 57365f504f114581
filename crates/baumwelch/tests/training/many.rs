//! Many fits, and many models' scores, in one call.

use baumwelch::{Dataset, Engine, Error, Hmm};

use crate::common::*;

/// Runs of symbols whose length depends on `number`.
fn runs(number: usize, rows: usize) -> Dataset<'static> {
    symbols(&[Vec::from_iter((0..rows).map(|row| (row / (number + 2) % 3) as u8))])
}

#[test]
fn each_fit_is_the_single_one_and_a_failure_keeps_its_place() {
    let mut data_sets: Vec<_> = (0..6).map(|number| runs(number, 50 + 10 * number)).collect();
    data_sets[1] = runs(40, 70_000);
    data_sets[3] = symbols(&[[0, 7]]);
    let (training, model) = (seeded(3), blank(2, 3));
    let single = |data| training.fit(&Engine::new(), model.clone(), data).ok();
    let expected: Vec<_> = data_sets.iter().map(single).collect();
    assert_eq!(expected.iter().flatten().count(), 5);
    for threads in [1, 3, 16] {
        let fits = training.fit_each(&Engine::new().with_threads(threads), &model, &data_sets);
        assert!(matches!(fits[3], Err(Error::InvalidObservation { position: 1, .. })));
        assert_eq!(Vec::from_iter(fits.into_iter().map(Result::ok)), expected);
    }
}

#[test]
fn an_interruption_ends_both_calls() {
    let (engine, data_sets) = (Engine::new().with_interrupt(|| true), [runs(0, 50), runs(1, 50)]);
    let fits = seeded(0).fit_each(&engine, &blank(2, 3), &data_sets);
    assert!(matches!(fits[..], [Err(Error::Interrupted), Err(Error::Interrupted)]));
    assert!(matches!(engine.score_table([&blank(2, 3)], &data_sets[0]), Err(Error::Interrupted)));
}

#[test]
fn the_table_of_scores_is_that_of_enumeration() {
    let sequences = [&[0, 1, 1, 0][..], &[1], &[1, 1, 0]];
    let data = symbols(&sequences);
    let trained = |steps_taken| steps(steps_taken).fit(&Engine::new(), coins(), &data).unwrap();
    let models: Vec<Hmm> = (0..9).map(|steps_taken| trained(steps_taken).model).collect();
    let score =
        |model, sequence| enumerate(model, sequence).iter().map(|it| it.1).sum::<f64>().ln();
    let row = |sequence| models.iter().map(move |model| score(model, sequence));
    let expected: Vec<f64> = sequences.into_iter().flat_map(row).collect();
    for threads in [1, 2, 8] {
        let table = Engine::new().with_threads(threads).score_table(&models, &data).unwrap();
        assert_eq!((table.n_rows(), table.n_columns()), (3, 9));
        assert_near(table.values(), &expected, 1e-13);
    }
}

#[test]
fn a_model_that_cannot_read_the_data_is_named() {
    let error = Engine::new().score_table([&blank(2, 3), &coins()], &runs(0, 9)).unwrap_err();
    assert!(error.to_string().contains("model 1: sequence 0, position 4"), "{error}");
}
