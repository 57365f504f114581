//! Bad models and data give errors that say what and where.

use baumwelch::emission::Categorical;
use baumwelch::{Chain, Dataset, Engine, Error, Hmm, Matrix, Observations};

use crate::cases::*;

#[test]
fn an_impossible_sequence_scores_minus_infinity_and_is_otherwise_an_error() {
    let mut model = dense(3, 3, 0);
    model.emissions[0] =
        Categorical::new(stochastic(3, 3, |state, symbol| [1.0 + state as f64, 1.0, 0.0][symbol]))
            .into();
    for (length, position) in [(1, 0), (50, 49), (30_000, 0), (30_000, 4096), (30_000, 17_001)] {
        let mut symbols = emitted(&model, 10 + length, 1);
        symbols[10 + position] = 2;
        let (data, engine) = (dataset(symbols, &[10, length]), Engine::new());
        let scores = engine.scores(&model, &data).unwrap();
        assert!(scores[0].is_finite() && scores[1] == f64::NEG_INFINITY);
        assert_eq!(engine.score(&model, &data).unwrap(), f64::NEG_INFINITY);
        let errors = [
            engine.e_step(&model, &data).err(),
            engine.posteriors(&model, &data).err(),
            engine.viterbi(&model, &data).err(),
            engine.last_log_filter(&model, &data).err(),
            engine.filter_into(&model, &data, &mut vec![0.0; 3 * data.n_rows()]).err(),
        ];
        for error in errors {
            assert!(
                matches!(error, Some(Error::Impossible { sequence: 1, position: at }) if at == position),
                "{error:?}"
            );
        }
        let ignored = data.with_weights(vec![1.0, 0.0]).unwrap();
        assert!(
            (engine.e_step(&model, &ignored).unwrap().log_likelihood - scores[0]).abs() < 1e-12
        );
    }
}

#[test]
fn bad_data_are_located() {
    let (model, engine) = (dense(2, 3, 2), Engine::new());
    let error = engine.score(&model, &dataset(vec![0, 1, 2, 1, 3], &[2, 3])).unwrap_err();
    assert_eq!(
        error.to_string(),
        "sequence 1, position 2, column 0: 3 is not a whole number from 0 to 2"
    );
    for bad in [-1.0, 0.5, f64::INFINITY] {
        let values = [vec![1.0; 20], vec![bad], vec![f64::NAN; 20]].concat();
        let error =
            engine.score(&model, &Dataset::new(Observations::reals(values, 1).unwrap()).unwrap());
        assert!(matches!(error, Err(Error::InvalidObservation { position: 20, .. })), "{error:?}");
    }
    assert!(matches!(Dataset::new(Observations::symbols(Vec::<u8>::new())), Err(Error::EmptyData)));
    assert!(matches!(
        noise(2, &[4], 0).with_lengths(&[4, 0]),
        Err(Error::EmptySequence { sequence: 1 })
    ));
    assert!(matches!(
        noise(2, &[4], 0).with_lengths(&[2, 3]),
        Err(Error::Shape { expected: 4, found: 5, .. })
    ));
    assert!(matches!(
        engine.viterbi_into(&model, &noise(2, &[4], 0), &mut [0u8; 3]),
        Err(Error::Shape { .. })
    ));
}

#[test]
fn bad_models_are_located() {
    assert!(matches!(Chain::uniform(0), Err(Error::ZeroStates)));
    assert!(matches!(Chain::uniform(1_000_000), Err(Error::TooLarge { .. })));
    let with_row = |row: [f64; 2]| {
        let chain = Chain::new(vec![0.5, 0.5], Matrix::from_rows(&[[0.5, 0.5], row]).unwrap());
        Hmm::new(chain, Categorical::blank(2, 2).unwrap()).unwrap_err().to_string()
    };
    assert_eq!(with_row([0.5, 0.25]), "transitions, row 1: the probabilities sum to 0.75, not 1");
    assert_eq!(with_row([0.5, f64::NAN]), "transitions, row 1, column 1: NaN is not a probability");
}

#[test]
fn an_interrupt_stops_a_call() {
    let engine = Engine::new().with_interrupt(|| true);
    assert!(matches!(
        engine.e_step(&dense(2, 2, 3), &noise(2, &[100], 4)),
        Err(Error::Interrupted)
    ));
}
