//! Comparisons, small models, enumeration and the shared data.

use std::path::Path;

use baumwelch::emission::Categorical;
use baumwelch::{Chain, Dataset, Hmm, Matrix, Observations, Params, Training};

#[track_caller]
pub fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (index, (a, b)) in found.iter().zip(expected).enumerate() {
        let near = a == b || (a - b).abs() <= tolerance * b.abs().max(1.0);
        assert!(near, "entry {index}: found {a}, expected {b}");
    }
}

#[track_caller]
pub fn assert_same_model(found: &Hmm, expected: &Hmm, tolerance: f64) {
    let numbers = |model: &Hmm| -> Vec<f64> {
        let text = model.to_json().unwrap();
        text.split([',', '[', ']']).filter_map(|word| word.trim().parse().ok()).collect()
    };
    assert_near(&numbers(found), &numbers(expected), tolerance);
}

#[track_caller]
pub fn assert_never_falls(history: &[f64]) {
    for pair in history.windows(2) {
        assert!(
            pair[1] >= pair[0] - 1e-11 * pair[0].abs().max(1.0),
            "{} fell to {}",
            pair[0],
            pair[1]
        );
    }
}

/// Exactly this many iterations from the model as it is.
pub fn steps(iterations: usize) -> Training {
    Training {
        initialise: Params::empty(),
        max_iterations: iterations,
        tolerance: Some(f64::NEG_INFINITY),
        ..Training::default()
    }
}

pub fn seeded(seed: u64) -> Training {
    Training { seed, ..Training::default() }
}

pub fn matrix<const N: usize>(rows: &[[f64; N]]) -> Matrix {
    Matrix::from_rows(rows).unwrap()
}

pub fn coins() -> Hmm {
    let chain = Chain::new(vec![0.8, 0.2], matrix(&[[0.6, 0.4], [0.5, 0.5]]));
    Hmm::new(chain, Categorical::new(matrix(&[[0.7, 0.3], [0.4, 0.6]]))).unwrap()
}

pub fn blank(states: usize, symbols: usize) -> Hmm {
    Hmm::new(Chain::uniform(states).unwrap(), Categorical::blank(states, symbols).unwrap()).unwrap()
}

pub fn symbols(sequences: &[impl AsRef<[u8]>]) -> Dataset<'static> {
    let sequences: Vec<&[u8]> = sequences.iter().map(AsRef::as_ref).collect();
    let lengths: Vec<usize> = sequences.iter().map(|sequence| sequence.len()).collect();
    Dataset::new(Observations::symbols(sequences.concat())).unwrap().with_lengths(&lengths).unwrap()
}

pub fn reals(values: Vec<f64>) -> Dataset<'static> {
    Dataset::new(Observations::reals(values, 1).unwrap()).unwrap()
}

/// Every path of a categorical model through a sequence, with its joint probability.
pub fn enumerate(model: &Hmm, sequence: &[u8]) -> Vec<(Vec<usize>, f64)> {
    let (chain, emissions, states) = (&model.chain, model.emissions[0].means(), model.n_states());
    let weigh = |number: usize| {
        let digit = |step| number / states.pow(step as u32) % states;
        let path: Vec<usize> = (0..sequence.len()).map(digit).collect();
        let moves: f64 = path.windows(2).map(|pair| chain.transitions[pair[0]][pair[1]]).product();
        let emitted: f64 =
            path.iter().zip(sequence).map(|(&s, &x)| emissions[s][x as usize]).product();
        let end = chain.end.as_ref().map_or(1.0, |end| end[path[path.len() - 1]]);
        let weight = chain.start[path[0]] * moves * emitted * end;
        (path, weight)
    };
    (0..states.pow(sequence.len() as u32)).map(weigh).collect()
}

/// A file of the shared data. Without it the test is skipped, except in CI.
pub fn shared(name: &str) -> Option<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data").join(name);
    let text = std::fs::read_to_string(&path).ok();
    if text.is_none() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{} is missing", path.display());
        eprintln!("skipped: {} is missing", path.display());
    }
    text
}
