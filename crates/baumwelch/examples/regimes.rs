//! Draws returns from three market regimes, finds them again without being told how many there
//! are, and forecasts the volatility.

use baumwelch::emission::{CovarianceType, Covariances, Gaussian};
use baumwelch::{Chain, Control, Criterion, Engine, Filter, Hmm, Matrix, Result, Training};

fn main() -> Result<()> {
    let moves = Matrix::from_rows(&[[0.9, 0.08, 0.02], [0.02, 0.96, 0.02], [0.0, 0.02, 0.98]])?;
    let kind = CovarianceType::Diagonal;
    let variances = Covariances { kind, values: Matrix::from_rows(&[[9.0], [1.5], [0.25]])? };
    let returns = Gaussian::new(Matrix::from_rows(&[[-0.5], [0.0], [0.1]])?, variances);
    let truth = Hmm::new(Chain::new(vec![0.0, 0.0, 1.0], moves), returns)?;
    let data = truth.sample(10_000, 0)?.to_dataset(&truth)?;

    let blank = |states| Hmm::new(Chain::uniform(states)?, Gaussian::blank(states, 1, kind)?);
    let blanks = (1..=5).map(blank).collect::<Result<Vec<_>>>()?;
    let engine = Engine::new();
    let comparison = Training::default()
        .compare(&engine, blanks, &data, Criterion::Bic, |_| Control::Continue)?;
    for candidate in &comparison.candidates {
        println!("{} states: BIC {:.1}", candidate.fit.model.n_states(), candidate.bic);
    }

    let model = &comparison.candidates[comparison.best].fit.model;
    let (means, variances) = (model.emissions[0].means(), model.emissions[0].variances());
    for (state, stay) in model.chain.mean_stays()?.into_iter().enumerate() {
        let (mean, deviation) = (means[state][0], variances[state][0].sqrt());
        println!("state {state}: {mean:+.2} ± {deviation:.2}, for {stay:.0} steps at a time");
    }
    let forecast = Filter::after(&engine, model.clone(), &data)?.forecast(5)?;
    println!("volatility ahead: {:.2?}", forecast.variances[0].map(f64::sqrt).values());
    Ok(())
}
