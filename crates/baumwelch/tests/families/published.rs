//! Published fits to the real data in `../shared/data`.

use baumwelch::emission::*;
use baumwelch::{Chain, Dataset, Engine, Hmm, Matrix, Observations, Training};

use crate::cases::assert_close;

/// One column of a shared table, or `None`, outside CI, where the tables are absent.
fn column(file: &str, index: usize) -> Option<Vec<String>> {
    let path = format!("{}/../../../shared/data/{file}", env!("CARGO_MANIFEST_DIR"));
    let Ok(text) = std::fs::read_to_string(&path) else {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{path} is missing");
        eprintln!("skipped: {path} is missing");
        return None;
    };
    Some(text.lines().skip(1).map(|line| line.split(',').nth(index).unwrap().to_owned()).collect())
}

fn numbers(file: &str, index: usize) -> Option<Observations<'static>> {
    let values: Vec<f64> = column(file, index)?.iter().map(|cell| cell.parse().unwrap()).collect();
    Observations::reals(values, 1).ok()
}

fn fit(states: usize, blank: impl Into<Emission>, observations: &Observations) -> (f64, Matrix) {
    let blank = Hmm::new(Chain::uniform(states).unwrap(), blank).unwrap();
    let fit = Training { smoothing: false, ..Training::default() }
        .fit(&Engine::new(), blank, &Dataset::new(observations.view()).unwrap())
        .unwrap();
    (fit.log_likelihood.unwrap(), fit.model.emissions[0].means())
}

#[test]
fn earthquakes() {
    let Some(counts) = numbers("earthquakes.csv", 1) else { return };
    for (want, rates) in [(-341.8787, &[15.42, 26.02][..]), (-328.5275, &[13.13, 19.71, 29.71])] {
        let (got, means) = fit(rates.len(), Poisson::blank(rates.len(), 1).unwrap(), &counts);
        assert!((got - want).abs() < 1e-4, "{got}, not {want}");
        assert_close(means.values(), rates, 5e-4, "rates");
    }
}

#[test]
fn response_times() {
    let Some(times) = numbers("speed.csv", 0) else { return };
    let (got, _) = fit(2, Gaussian::blank(2, 1, CovarianceType::Diagonal).unwrap(), &times);
    assert!((got + 88.73).abs() < 5e-3, "{got}");
}

#[test]
fn response_times_with_accuracy() {
    let (Some(times), Some(answers)) = (numbers("speed.csv", 0), column("speed.csv", 1)) else {
        return;
    };
    let correct = Observations::symbols(
        answers.iter().map(|answer| u8::from(answer == "cor")).collect::<Vec<_>>(),
    );
    let data =
        Dataset::from_parts(vec![times, correct]).unwrap().with_lengths(&[168, 134, 137]).unwrap();
    let pair = |first, second| Matrix::from_rows(&[[first], [second]]).unwrap();
    let variances =
        Covariances { kind: CovarianceType::Diagonal, values: pair(0.202 * 0.202, 0.24 * 0.24) };
    let chain =
        Chain::new(vec![0.0, 1.0], Matrix::from_rows(&[[0.899, 0.101], [0.084, 0.916]]).unwrap());
    let emissions = vec![
        Gaussian::new(pair(5.52, 6.39), variances).into(),
        Bernoulli::new(pair(0.528, 0.902)).into(),
    ];
    let got = Engine::new().score(&Hmm::from_parts(chain, emissions).unwrap(), &data).unwrap();
    assert!((got + 296.115107102).abs() < 1e-9, "{got}");
}
